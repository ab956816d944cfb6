/* The tuner's results, as gemmlet tune --json prints them. */
#include "tools/cli/tune_json.h"

#include <math.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "tools/tune/report.h"
#include "tools/tune/tuned_shape.h"

static void json_config(struct json *json, const char *key, const struct config *config)
{
    char text[GEMMLET_CONFIG_SIZE] = "";
    if (config->family)
        config_format(config, text);
    json_text(json, key, text);
}

/* Null for a figure that was not measured. */
static void json_figure(struct json *json, const char *key, double value)
{
    json_real(json, key, value > 0 ? value : NAN);
}

static void json_candidate(struct json *json, const struct tuner *tuner, const struct candidate *candidate)
{
    json_open(json, NULL, '{');
    json_config(json, "config", &candidate->config);
    json_bool(json, "built_in", candidate->built_in);
    json_text(json, "source", source_name(candidate->source));
    json_text(json, "status", standing_name(candidate->standing));
    json_figure(json, "predicted_clocks", candidate->predicted);
    json_figure(json, "predicted_us", candidate->predicted / tuner->hertz * 1e6);
    json_figure(json, "measured_us", candidate->times[SCREENING].seconds * 1e6);
    json_figure(json, "over_default", candidate->times[SCREENING].relative);
    json_figure(json, "semifinal_us", candidate->times[SEMIFINAL].seconds * 1e6);
    json_figure(json, "final_us", candidate->times[FINAL].seconds * 1e6);
    if (candidate->worst.size) {
        json_real(json, "worst_over_default", candidate->worst.relative);
        json_integer(json, "worst_at", candidate->worst.size);
    }
    if (candidate->note)
        json_text(json, "note", candidate->note);
    json_close(json, '}');
}

static void json_shape(struct json *json, const struct tuner *tuner, const struct tuned_shape *tuned)
{
    const struct shape *shape = &tuned->shape;
    gemmlet_args args = shape_args(shape);
    static const char *const keys[] = {"m", "n", "k", "batch", "lda", "ldb", "ldc", "calls"};
    const int64_t sizes[] = {args.m,    args.n,    args.k,    shape->batch,
                             args.a.ld, args.b.ld, args.c.ld, shape->calls};
    json_open(json, NULL, '{');
    json_text(json, "group", shape->group);
    json_text(json, "type", input_types_spell(shape->type).text);
    json_text(json, "out", number_type_name(args.c.type));
    json_text(json, "layout", shape_layout_name(shape->layout));
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_integer(json, keys[i], sizes[i]);
    json_text(json, "unaligned", tuning_matrices[shape->unaligned]);
    json_text(json, "shared", tuning_matrices[shape->shared]);
    json_text(json, "pointers", tuning_pointers[shape->pointers]);
    json_text(json, "epilogue", epilogue_spell(shape->epilogue).text);
    json_text(json, "range", tuned_shape_range(tuned).text);
    json_text(json, "status", fate_name(tuned->fate));
    if (tuned->note)
        json_text(json, "note", tuned->note);
    json_config(json, "default_config", &tuned->default_config);
    json_config(json, "config", &tuned->config);
    json_figure(json, "default_us", tuned->default_seconds * 1e6);
    json_figure(json, "tuned_us", tuned_seconds(tuned) * 1e6);
    json_figure(json, "speed_up", tuned->default_seconds / tuned_seconds(tuned));
    json_figure(json, "margin", tuned->margin);
    json_figure(json, "vendor_us", tuned->peer_seconds * 1e6);
    json_integer(json, "untried", (int64_t)tuned->untried_count);
    json_open(json, "candidates", '[');
    for (size_t i = 0; i < tuned->tried_count; i++)
        json_candidate(json, tuner, &tuned->tried[i]);
    json_close(json, ']');
    json_close(json, '}');
}

void tuner_to_json(struct json *json, const struct tuner *tuner)
{
    struct summary summary = report_summarise(tuner);
    json_text(json, "device", tuner->info.name);
    json_text(json, "model", tuner->info.model);
    json_text(json, "target", tuner->info.target);
    json_bool(json, "emulated", tuner->info.emulated);
    json_text(json, "vendor", tuner->peer);
    json_bool(json, "catalogue_only", tuner->request.catalogue_only);
    json_real(json, "seconds", summary.seconds);
    json_integer(json, "tried", (int64_t)summary.tried);
    json_integer(json, "went_wrong", (int64_t)summary.bad);
    json_integer(json, "winners_outside_catalogue", (int64_t)summary.outside);
    json_real(json, "default_over_tuned", summary.default_over_tuned);
    json_real(json, "default_over_best", summary.default_over_best);
    json_real(json, "vendor_over_tuned", summary.peer_over_tuned);
    json_real(json, "timed_calls", summary.calls);
    json_figure(json, "calls_default_us", summary.calls_default_seconds * 1e6);
    json_figure(json, "calls_tuned_us", summary.calls_tuned_seconds * 1e6);
    json_open(json, "shapes", '[');
    for (size_t i = 0; i < tuner->count; i++)
        json_shape(json, tuner, &tuner->shapes[i]);
    json_close(json, ']');
}
