/* A tuning run: which shapes, in what order, for how long each, and saving them as they end. */
#include "tools/tune/tune.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "gemm/family/variant.h"
#include "tools/common/compiler.h"
#include "tools/tune/model.h"
#include "tools/tune/report.h"
#include "tools/tune/save.h"
#include "tools/tune/search.h"
#include "tools/tune/series.h"
#include "tools/tune/text.h"
#include "tools/tune/tuned_shape.h"

/* In seconds. A share under the shortest would go on loading the shape and timing its default. */
#define USUAL_SHARE 10.0
#define SHORTEST_SHARE 1.5
#define USUAL_OVERRUN 0.3 /* of a shape past its share; held back, or the last shapes are never reached */
#define LONGEST_USUAL_BUDGET 600.0
#define REDRAW_SECONDS 0.2

static volatile sig_atomic_t interrupted;

static void note_interrupt(int signal)
{
    interrupted = signal;
}

/* ---- Progress ---- */

static void clear_progress(struct tuner *tuner)
{
    if (tuner->shown > 0)
        fputs("\r\033[K", stderr);
    tuner->shown = 0;
}

static void draw_progress(struct tuner *tuner, double now)
{
    char name[TUNED_NAME_SIZE], best[32] = "", line[TUNED_NAME_SIZE + 128];
    int left = (int)ceil(fmax(0, tuner->deadline - now));
    tuned_shape_name(&tuner->shapes[tuner->progress.shape], name);
    if (tuner->progress.speed_up > 0)
        snprintf(best, sizeof best, ", best %.2fx", tuner->progress.speed_up);
    snprintf(line, sizeof line, "[%zu/%zu] %d:%02d left, %zu tried%s: %s", tuner->progress.shape + 1,
             tuner->count, left / 60, left % 60, tuner->progress.tried, best, name);
    struct winsize window; /* a line that wraps cannot be redrawn */
    int width = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : 80;
    fprintf(stderr, "\r%.*s\033[K", width - 1, line);
    tuner->shown = now;
}

static bool carry_on(void *context)
{
    struct tuner *tuner = context;
    double now = seconds_now();
    if (now - tuner->shown > REDRAW_SECONDS && isatty(STDERR_FILENO))
        draw_progress(tuner, now);
    return !interrupted && now < tuner->cutoff;
}

/* ---- Opening ---- */

gemmlet_status tuner_open(struct tuner *tuner, const struct tune_request *request)
{
    *tuner = (struct tuner){
        .request = *request, .start = seconds_now(), .worker = {.carry_on = carry_on, .context = tuner}};
    TRY(pins_validate(&request->pins));
    /* These are meant for the user's program. The tuner would log its own products over that program's. */
    unsetenv("GEMMLET_LOG");
    unsetenv("GEMMLET_TUNING");
    TRY(worker_start(&tuner->worker, request->device, request->method));
    TRY(gemmlet_open(request->device, &tuner->device));
    tuner->hertz = model_hertz(tuner->device);
    return gemmlet_describe(tuner->device, &tuner->info);
}

void tuner_close(struct tuner *tuner)
{
    worker_stop(&tuner->worker);
    compilers_stop(tuner->compilers);
    for (struct tuned_shape *shape = tuner->shapes; shape && shape < tuner->shapes + tuner->count; shape++) {
        for (size_t i = 0; i < shape->tried_count; i++)
            free(shape->tried[i].note);
        free(shape->tried);
        free(shape->note);
    }
    free(tuner->shapes);
    for (size_t i = 0; i < COUNT_OF(tuner->spaces); i++)
        space_free(&tuner->spaces[i]);
    tuning_free(&tuner->file);
    gemmlet_close(tuner->device);
}

/* ---- Planning ---- */

static void skip(struct tuned_shape *shape)
{
    shape->fate = SHAPE_SKIPPED;
    shape->note = text_of_error();
}

static int by_cost(const void *left, const void *right)
{
    const struct tuned_shape *a = left, *b = right;
    return a->cost != b->cost ? (a->cost < b->cost) - (a->cost > b->cost)
                              : memcmp(&a->key, &b->key, sizeof a->key);
}

static int by_key(const void *left, const void *right)
{
    const struct tuned_shape *a = left, *b = right;
    int keys = memcmp(&a->key, &b->key, sizeof a->key);
    return keys ? keys : by_cost(a, b);
}

/* Shapes that one entry would serve become the most costly of them, with all their calls. */
static void merge_and_order(struct tuner *tuner)
{
    size_t kept = 0;
    qsort(tuner->shapes, tuner->count, sizeof *tuner->shapes, by_key);
    for (struct tuned_shape *shape = tuner->shapes; shape < tuner->shapes + tuner->count; shape++) {
        struct tuned_shape *last = kept ? &tuner->shapes[kept - 1] : NULL;
        if (last && shape->fate != SHAPE_SKIPPED && last->fate != SHAPE_SKIPPED &&
            memcmp(&last->key, &shape->key, sizeof shape->key) == 0) {
            last->cost += shape->cost;
            last->shape.calls += min64(shape->shape.calls, INT64_MAX - last->shape.calls);
        } else {
            tuner->shapes[kept++] = *shape;
        }
    }
    tuner->count = kept;
    qsort(tuner->shapes, tuner->count, sizeof *tuner->shapes, by_cost);
}

static bool is_waiting(const struct tuned_shape *shape)
{
    return shape->fate == SHAPE_NOT_REACHED;
}

static size_t space_index(const struct tuned_shape *shape)
{
    const struct plan_key *plan_key = &shape->plan_key;
    bool gated = plan_key->terms & TERM_GATE;
    return SPACE_KINDS * (size_t)plan_key->type + (plan_key->scaling ? 8 : 0) +
           (key_group_axis(plan_key) ? 4 : 0) + gated +
           (could_wrap(plan_key) || (plan_key->precision == GEMMLET_PRECISION_SPLIT && !gated) ? 2 : 0);
}

/* Pins that suit only some of the list's types skip the other shapes. Those that suit none are a mistake. */
static gemmlet_status fill_spaces(struct tuner *tuner)
{
    gemmlet_status status = GEMMLET_OK;
    bool any = false;
    for (size_t i = SPACE_KINDS * (size_t)ARCH_F16; i < COUNT_OF(tuner->spaces); i++) {
        struct space *space = &tuner->spaces[i];
        gemmlet_status filled = GEMMLET_OK;
        for (struct tuned_shape *shape = tuner->shapes; shape < tuner->shapes + tuner->count; shape++) {
            if (!is_waiting(shape) || space_index(shape) != i)
                continue;
            if (!space->device) {
                *space = (struct space){
                    .device = tuner->device,
                    .type = (enum arch_type)(i / SPACE_KINDS),
                    .gated = i & 1,
                    .grouped = i & 4,
                    .carry = could_wrap(&shape->plan_key),
                    .dequant = is_bricks(shape->plan_key.scaling),
                    .scaled = shape->plan_key.scaling >= SCALING_BLOCKS,
                    .may_split = i % SPACE_KINDS == 2 && shape->plan_key.precision == GEMMLET_PRECISION_SPLIT,
                    .pins = &tuner->request.pins,
                    .catalogue_only = tuner->request.catalogue_only || tuner->request.verify};
                status = filled = space_fill(space);
                any |= filled == GEMMLET_OK;
            }
            if (filled != GEMMLET_OK)
                skip(shape);
        }
    }
    return any ? GEMMLET_OK : status;
}

static bool saves(const struct tuner *tuner)
{
    return tuner->request.file && !tuner->request.verify && !tuner->info.emulated;
}

static gemmlet_status read_file(struct tuner *tuner)
{
    const struct tune_request *request = &tuner->request;
    if (!saves(tuner) && !request->verify)
        return GEMMLET_OK;
    if (saves(tuner))
        TRY(tuning_save(request->file, tuner->device, NULL));
    TRY(tuning_read(request->file, tuner->device, &tuner->file));
    fputs(tuner->file.report, stderr);
    return GEMMLET_OK;
}

/* Finds the shape's entry, and what is left to do for it. A range is verified once for all its shapes. */
static void match_entry(const struct tuner *tuner, struct tuned_shape *shape)
{
    const struct tuning_entry *own = tuning_find(&tuner->file, &shape->key);
    struct tuning_key searched = tuning_key_of(&shape->plan_key);
    const struct tuning_entry *entry = shape->entry = own ? own : tuning_serving(&tuner->file, &searched);
    if (tuner->request.verify && !entry) {
        status_set_message("the file has no entry for it on this device");
        skip(shape);
    } else if (tuner->request.verify) {
        enum tuning_side side = entry->key.side;
        tuning_key_span(&shape->key, side, entry->key.sizes[side], entry->key.last);
    } else if (own && !tuner->request.again) {
        shape->fate = SHAPE_IN_FILE;
        shape->config = own->config.family ? own->config : shape->default_config;
        shape->default_seconds = own->default_us * 1e-6;
        shape->challenger_seconds = own->tuned_us * 1e-6;
    }
}

gemmlet_status tuner_plan(struct tuner *tuner, const struct shape_list *list)
{
    struct tune_request *request = &tuner->request;
    tuner->shapes = calloc(list->count, sizeof *tuner->shapes);
    if (!tuner->shapes)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for %zu shapes", list->count);
    for (; tuner->count < list->count; tuner->count++) {
        struct tuned_shape *shape = &tuner->shapes[tuner->count];
        shape->shape = list->shapes[tuner->count];
        if (tuned_shape_appraise(tuner, shape) != GEMMLET_OK)
            skip(shape);
    }
    merge_and_order(tuner);
    if (!request->catalogue_only && !request->verify && kernels_can_compile(tuner->device) != GEMMLET_OK) {
        fprintf(stderr, "Only the catalogue is searched, for want of a compiler: %s.\n",
                gemmlet_last_error());
        request->catalogue_only = true;
    }
    if (!request->catalogue_only && !request->verify && !tuner->info.emulated && !disk_cache_is_usable())
        fprintf(
            stderr,
            "The search will be slow without the kernel cache: %s. XDG_CACHE_HOME can name another place.\n",
            gemmlet_last_error());
    TRY(fill_spaces(tuner));
    TRY(read_file(tuner));
    if (!request->exact && !request->verify)
        TRY(series_to_ranges(tuner));
    for (size_t i = 0; i < tuner->count; i++)
        if (is_waiting(&tuner->shapes[i]))
            match_entry(tuner, &tuner->shapes[i]);
    merge_and_order(tuner);
    return GEMMLET_OK;
}

/* ---- Running ---- */

/* A container may see all of a machine's cores and have a quota of a few. Threads beyond the quota would get
 * the worker throttled with them. */
static int spare_cores(void)
{
    int64_t cores = core_count();
    char line[64], *rest;
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "r");
    if (file && fgets(line, sizeof line, file)) {
        int64_t quota = strtoll(line, &rest, 10), period = strtoll(rest, NULL, 10);
        cores = quota > 0 && period > 0 ? min64(cores, quota / period) : cores;
    }
    if (file)
        fclose(file);
    return (int)max64(1, cores - 1);
}

/* Half of the time that is left is shared equally, and half by cost. What a shape leaves goes to the rest. */
static double share_of_time(const struct tuner *tuner, const struct tuned_shape *shape)
{
    double count = 0, cost = 0, left = tuner->deadline - seconds_now();
    for (const struct tuned_shape *other = shape; other < tuner->shapes + tuner->count; other++) {
        count += is_waiting(other);
        cost += is_waiting(other) ? other->cost : 0;
    }
    double even = tuner->info.emulated ? 0 : SHORTEST_SHARE;
    even = fmin(fmax(even, left / 2 / count), left);
    double overrun = tuner->info.emulated ? 0 : USUAL_OVERRUN;
    return even + fmax(0, left - (even + overrun) * count) * (cost > 0 ? shape->cost / cost : 1 / count);
}

/* Readies the search for the first waiting shape from `shape` on. Its shape is NULL if there is none. */
static void line_up(struct tuner *tuner, struct tuned_shape *shape, struct search *search)
{
    *search = (struct search){.tuner = tuner};
    for (; shape < tuner->shapes + tuner->count && !search->shape; shape++) {
        if (!is_waiting(shape))
            continue;
        if (frontier_create(&tuner->spaces[space_index(shape)], &shape->plan_key, &shape->default_config,
                            &search->frontier) == GEMMLET_OK)
            search->shape = shape;
        else
            skip(shape);
    }
}

static gemmlet_status finish_shape(struct tuner *tuner, const struct tuned_shape *shape)
{
    clear_progress(tuner);
    report_shape(tuner, shape, stderr);
    if (!saves(tuner) || (shape->fate != SHAPE_TUNED && shape->fate != SHAPE_DEFAULT_KEPT))
        return GEMMLET_OK;
    struct tuning_entry entry = {.key = shape->key,
                                 .default_us = shape->default_seconds * 1e6,
                                 .tuned_us = tuned_seconds(shape) * 1e6};
    if (shape->fate == SHAPE_TUNED)
        entry.config = shape->config;
    return tuning_save(tuner->request.file, tuner->device, &entry);
}

static gemmlet_status run_searches(struct tuner *tuner)
{
    gemmlet_status status = GEMMLET_OK;
    struct search search, next;
    line_up(tuner, tuner->shapes, &search);
    /* A search in the last scraps of time would be saved as finished. Only the first may be that short. */
    double least = 0;
    while (search.shape && status == GEMMLET_OK && !interrupted && seconds_now() + least < tuner->deadline) {
        least = tuner->info.emulated || tuner->request.verify ? 0 : SHORTEST_SHARE / 2;
        line_up(tuner, search.shape + 1, &next);
        search.next = next.shape ? &next : NULL;
        search.end = seconds_now() + share_of_time(tuner, search.shape);
        tuner->progress.shape = (size_t)(search.shape - tuner->shapes);
        tuner->progress.speed_up = 0;
        search_run(&search);
        status = finish_shape(tuner, search.shape);
        frontier_destroy(search.frontier);
        search = next;
    }
    compilers_feed(tuner->compilers, NULL, NULL);
    frontier_destroy(search.frontier);
    return status;
}

gemmlet_status tuner_run(struct tuner *tuner)
{
    struct tune_request *request = &tuner->request;
    double waiting = 0;
    for (size_t i = 0; i < tuner->count; i++)
        waiting += is_waiting(&tuner->shapes[i]);
    if (request->seconds == 0)
        request->seconds = fmin(USUAL_SHARE * fmax(waiting, 2), LONGEST_USUAL_BUDGET);
    tuner->deadline = tuner->start + request->seconds;
    TRY(compilers_start(tuner->device,
                        request->jobs ? (int)min64(request->jobs, MAX_COMPILERS) : spare_cores(),
                        &tuner->compilers));

    /* A second signal has its usual effect. */
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    TRY(run_searches(tuner));
    if (interrupted)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "interrupted%s",
                    saves(tuner) ? "; the finished shapes are saved, and the same command goes on from there"
                                 : "");
    return GEMMLET_OK;
}
