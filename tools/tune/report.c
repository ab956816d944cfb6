/* The final table and its summary, and the CSV file of every candidate. */
#include "tools/tune/report.h"

#include <inttypes.h>
#include <math.h>

#include "core/number.h"
#include "tools/tune/model.h"
#include "tools/tune/text.h"
#include "tools/tune/tuned_shape.h"

const char *fate_name(enum fate fate)
{
    static const char *const names[] = {"not reached", "tuned",   "default kept", "checked",
                                        "in the file", "skipped", "slower",       "failed"};
    return names[fate];
}

const char *standing_name(enum standing standing)
{
    static const char *const names[] = {"untried", "checked", "timed", "refused", "wrong", "faulted", "hung"};
    return names[standing];
}

const char *source_name(enum source source)
{
    static const char *const names[] = {"default", "file", "model", "neighbour"};
    return names[source];
}

static bool is_outside(const struct tuner *tuner, const struct tuned_shape *shape)
{
    return shape->config.family && !model_built_in(tuner->device, &shape->plan_key, &shape->config);
}

static double geometric_mean(double sum_of_logs, size_t count)
{
    return count ? exp(sum_of_logs / (double)count) : NAN;
}

static void add_calls(const struct tuned_shape *shape, struct summary *summary)
{
    if (!(shape->default_seconds > 0 && tuned_seconds(shape) > 0))
        return;
    double calls = (double)shape->shape.calls;
    summary->calls += calls;
    summary->calls_default_seconds += calls * shape->default_seconds;
    summary->calls_tuned_seconds += calls * tuned_seconds(shape);
}

struct summary report_summarise(const struct tuner *tuner)
{
    struct summary summary = {.seconds = seconds_now() - tuner->start};
    double tuned = 0, best = 0, peer = 0;
    size_t with_peer = 0;
    for (const struct tuned_shape *shape = tuner->shapes; shape < tuner->shapes + tuner->count; shape++) {
        summary.fates[shape->fate]++;
        summary.tried += shape->tried_count;
        add_calls(shape, &summary);
        for (size_t i = 0; i < shape->tried_count; i++)
            summary.bad += shape->tried[i].standing >= CANDIDATE_WRONG;
        if (shape->fate != SHAPE_TUNED && shape->fate != SHAPE_DEFAULT_KEPT && shape->fate != SHAPE_SLOWER)
            continue;
        summary.timed++;
        summary.outside += is_outside(tuner, shape);
        tuned += log(shape->default_seconds / tuned_seconds(shape));
        if (shape->challenger_seconds > 0)
            best += fmax(0, log(shape->default_seconds / shape->challenger_seconds));
        if (shape->peer_seconds > 0) {
            with_peer++;
            peer += log(shape->peer_seconds / tuned_seconds(shape));
        }
    }
    summary.default_over_tuned = geometric_mean(tuned, summary.timed);
    summary.default_over_best = geometric_mean(best, summary.timed);
    summary.peer_over_tuned = geometric_mean(peer, with_peer);
    return summary;
}

void report_shape(const struct tuner *tuner, const struct tuned_shape *shape, FILE *file)
{
    char name[TUNED_NAME_SIZE], config[GEMMLET_CONFIG_SIZE];
    size_t refused = 0;
    for (const struct candidate *c = shape->tried; c && c < shape->tried + shape->tried_count; c++) {
        /* What makes a compiler refuse one kernel usually makes it refuse many. */
        if (c->standing < CANDIDATE_REFUSED || (c->standing == CANDIDATE_REFUSED && refused++ > 0))
            continue;
        config_format(&c->config, config);
        fprintf(file, "%s: %s: %s\n", standing_name(c->standing), config, c->note ? c->note : "");
    }
    tuned_shape_name(shape, name);
    fprintf(file, "[%zu/%zu] %s: %s", (size_t)(shape - tuner->shapes) + 1, tuner->count, name,
            shape->fate == SHAPE_NOT_REACHED ? "not finished" : fate_name(shape->fate));
    if (shape->fate == SHAPE_TUNED || shape->fate == SHAPE_SLOWER)
        fprintf(file, ", %.2fx", shape->default_seconds / tuned_seconds(shape));
    fprintf(file, " (%zu of %zu candidates in %.1f s", shape->tried_count,
            shape->tried_count + shape->untried_count, shape->seconds_spent);
    if (refused > 1)
        fprintf(file, ", %zu refused", refused);
    fputs(")\n", file);
}

/* ---- The table ---- */

static void print_figure(FILE *file, int width, double value, const char *unit)
{
    if (value > 0 && isfinite(value))
        fprintf(file, " %*.2f%s", width - (int)strlen(unit), value, unit);
    else
        fprintf(file, " %*s", width, "-");
}

static void print_row(const struct tuner *tuner, const struct tuned_shape *shape, int name_width, FILE *file)
{
    char name[TUNED_NAME_SIZE], config[GEMMLET_CONFIG_SIZE];
    tuned_shape_name(shape, name);
    fprintf(file, "%-*s %6zu", name_width, name, shape->tried_count);
    print_figure(file, 11, shape->default_seconds * 1e6, "");
    print_figure(file, 10, tuned_seconds(shape) * 1e6, "");
    print_figure(file, 9, shape->default_seconds / tuned_seconds(shape), "x");
    if (*tuner->peer)
        print_figure(file, 10, shape->peer_seconds * 1e6, "");
    bool changed = memcmp(&shape->config, &shape->default_config, sizeof shape->config) != 0;
    fputs("  ", file);
    if (shape->fate != SHAPE_TUNED)
        fprintf(file, "%s%s", fate_name(shape->fate), changed || shape->note ? ": " : "");
    if (shape->note) {
        fputs(shape->note, file);
    } else if (changed) {
        config_format(&shape->config, config);
        fprintf(file, "%s%s", config, is_outside(tuner, shape) ? " *" : "");
    }
    fputc('\n', file);
}

static void print_summary(const struct tuner *tuner, FILE *file)
{
    struct summary summary = report_summarise(tuner);
    fprintf(file, "\nShapes:");
    for (int fate = 0, listed = 0; fate <= SHAPE_FAILED; fate++)
        if (summary.fates[fate])
            fprintf(file, "%s %zu %s", listed++ ? "," : "", summary.fates[fate], fate_name((enum fate)fate));
    fprintf(file, ". Candidates: %zu in %.1f s, of which %zu went wrong.\n", summary.tried, summary.seconds,
            summary.bad);
    if (summary.timed > 0) {
        fprintf(file, "Geometric means: default over tuned %.3f, default over best %.3f",
                summary.default_over_tuned, summary.default_over_best);
        if (isfinite(summary.peer_over_tuned))
            fprintf(file, ", %s over tuned %.3f", tuner->peer, summary.peer_over_tuned);
        fputs(".\n", file);
    }
    if (summary.calls > 0)
        fprintf(file, "Predicted gain: %.1f us in %.0f call%s, from %.1f us to %.1f us.\n",
                (summary.calls_default_seconds - summary.calls_tuned_seconds) * 1e6, summary.calls,
                summary.calls == 1 ? "" : "s", summary.calls_default_seconds * 1e6,
                summary.calls_tuned_seconds * 1e6);
    if (summary.outside > 0)
        fprintf(file, "* Outside the catalogue: %zu of the winners.\n", summary.outside);
    if (summary.fates[SHAPE_IN_FILE] > 0)
        fputs("The times of shapes in the file are the file's. --again tunes them anew.\n", file);
    if (summary.fates[SHAPE_NOT_REACHED] > 0)
        fputs(
            "With --out, the same command goes on to the shapes that were not reached. --time gives it longer.\n",
            file);
}

void report_table(const struct tuner *tuner, FILE *file)
{
    int width = (int)strlen("shape");
    for (size_t i = 0; i < tuner->count; i++) {
        char name[TUNED_NAME_SIZE];
        tuned_shape_name(&tuner->shapes[i], name);
        width = (int)strlen(name) > width ? (int)strlen(name) : width;
    }
    fprintf(file, "%s (%s, %s kernels)\n", tuner->info.name, tuner->info.model, tuner->info.target);
    fprintf(file, "%-*s %6s %11s %10s %9s%s  configuration\n", width, "shape", "tried", "default us",
            "tuned us", "speed-up", *tuner->peer ? "  vendor us" : "");
    for (size_t i = 0; i < tuner->count; i++)
        print_row(tuner, &tuner->shapes[i], width, file);
    print_summary(tuner, file);
}

/* ---- CSV ---- */

static void write_number(FILE *file, double value)
{
    if (value > 0 && isfinite(value))
        fprintf(file, ",%.6g", value);
    else
        fputc(',', file);
}

static void write_candidate(const struct tuner *tuner, const struct tuned_shape *tuned,
                            const struct candidate *c, FILE *file)
{
    const struct shape *shape = &tuned->shape;
    gemmlet_args args = shape_args(shape);
    char config[GEMMLET_CONFIG_SIZE];
    text_write_cell(file, shape->group);
    fprintf(file, ",%s,%s,%s", input_types_spell(shape->type).text, number_type_name(args.c.type),
            shape_layout_name(shape->layout));
    const int64_t sizes[] = {args.m,    args.n,    args.k,    shape->batch,
                             args.a.ld, args.b.ld, args.c.ld, shape->calls};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        fprintf(file, ",%" PRId64, sizes[i]);
    fprintf(file, ",%s,%s,%s,%s", tuning_matrices[shape->unaligned], tuning_matrices[shape->shared],
            tuning_pointers[shape->pointers], epilogue_spell(shape->epilogue).text);
    config_format(&c->config, config);
    fprintf(file, ",\"%s\",%d,%s,%s,%d", config, c->built_in, source_name(c->source),
            standing_name(c->standing), memcmp(&c->config, &tuned->config, sizeof c->config) == 0);
    write_number(file, c->predicted);
    write_number(file, c->predicted / tuner->hertz * 1e6);
    write_number(file, c->times[SCREENING].seconds * 1e6);
    write_number(file, c->times[SCREENING].relative);
    write_number(file, c->times[SEMIFINAL].seconds * 1e6);
    write_number(file, c->times[FINAL].seconds * 1e6);
    write_number(file, tuned->peer_seconds * 1e6);
    fprintf(file, ",%s", tuned_shape_range(tuned).text);
    write_number(file, c->worst.relative);
    fputc(',', file);
    if (c->worst.size)
        fprintf(file, "%" PRId64, c->worst.size);
    fputc(',', file);
    text_write_cell(file, c->note ? c->note : "");
    fputc('\n', file);
}

void report_csv(const struct tuner *tuner, FILE *file)
{
    fputs(
        "group,type,out,layout,m,n,k,batch,lda,ldb,ldc,calls,unaligned,shared,pointers,epilogue,config,built_in,"
        "source,status,chosen,predicted_clocks,predicted_us,measured_us,over_default,semifinal_us,final_us,vendor_us,"
        "range,worst_over_default,worst_at,note\n",
        file);
    for (const struct tuned_shape *shape = tuner->shapes; shape < tuner->shapes + tuner->count; shape++)
        for (size_t i = 0; i < shape->tried_count; i++)
            write_candidate(tuner, shape, &shape->tried[i], file);
}
