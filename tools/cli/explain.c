/* gemmlet explain: which configuration a product gets and why, what limits it, and what would help. */
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/planner.h"
#include "gemm/tuning_entry.h"
#include "tools/cli/command.h"
#include "tools/tune/model.h"
#include "tools/tune/text.h"

enum { MAX_ADVICE = 12, SENTENCE_SIZE = 512 };

#define WORTH_TELLING 1.05 /* a predicted speed-up */

static struct {
    struct shape shape;
    const char *config, *device, *tuning;
    uint64_t workspace;
} request = {.shape = SHAPE_DEFAULT, .workspace = SCRATCH_CAP};

static gemmlet_status option_matrices(const char *text, void *to)
{
    return shape_read_matrices(text, to);
}

static const struct option_spec options[] = {
    {"-m", "N", "rows of C", option_positive, &request.shape.m},
    {"-n", "N", "columns of C", option_positive, &request.shape.n},
    {"-k", "N", "the length of each sum", option_positive, &request.shape.k},
    {"--batch", "N", "products in a batch (default: 1)", option_positive, &request.shape.batch},
    SHAPE_KIND_OPTIONS(request.shape),
    {"--lda", "N", "elements from one line of A to the next (default: no padding)", option_positive,
     &request.shape.lda},
    {"--ldb", "N", "the same for B", option_positive, &request.shape.ldb},
    {"--ldc", "N", "the same for C", option_positive, &request.shape.ldc},
    {"--unaligned", "ABC", "the matrices whose addresses are not multiples of 16 bytes", option_matrices,
     &request.shape.unaligned},
    {"--shared", "A|B", "the input that the whole batch shares", option_matrices, &request.shape.shared},
    {"--workspace", "BYTES", "the most scratch memory to use; 0 for none (default: no limit)", option_bits,
     &request.workspace},
    {"--tuning", "FILE", "a tuning file (default: $GEMMLET_TUNING)", option_text, (void *)&request.tuning},
    {"--config", "TEXT", "explain this configuration instead", option_text, (void *)&request.config},
    {"--device", "NAME", "such as cuda:0 or emu:sm_80 (default: $GEMMLET_DEVICE, else a GPU)", option_text,
     (void *)&request.device},
    {0}};

struct explanation {
    gemmlet_device *device;
    struct outline outline;
    struct origin origin;
    struct prediction chosen;
    struct plan usual; /* the cost model's */
    double hertz;
    char reason[SENTENCE_SIZE];
    char advice[MAX_ADVICE][SENTENCE_SIZE];
    int advice_count;
};

static void give_reason(struct explanation *x)
{
    const struct origin *origin = &x->origin;
    if (origin->kind == ORIGIN_FORCED)
        snprintf(x->reason, sizeof x->reason, "--config forces it");
    else if (origin->kind != ORIGIN_COST_MODEL)
        snprintf(x->reason, sizeof x->reason, "line %d of %s names it", origin->line, origin->file);
    else if (origin->refusal)
        snprintf(x->reason, sizeof x->reason, "the cost model chose it, since line %d of %s cannot serve: %s",
                 origin->line, origin->file, origin->refusal);
    else if (origin->file)
        snprintf(x->reason, sizeof x->reason,
                 "the cost model chose it, and line %d of %s found nothing faster", origin->line,
                 origin->file);
    else
        snprintf(x->reason, sizeof x->reason, "the cost model chose it, and no tuning file has this product");
    text_clean(x->reason);
}

static const char *limit_of(struct cost cost)
{
    if (fmax(cost.arithmetic, cost.traffic) < cost.total / 2)
        return "latency";
    return cost.arithmetic >= cost.traffic ? "compute" : "bandwidth";
}

/* ---- Advice ---- */

__attribute__((format(printf, 2, 3))) static void advise(struct explanation *x, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (x->advice_count < MAX_ADVICE)
        vsnprintf(x->advice[x->advice_count++], SENTENCE_SIZE, format, arguments);
    va_end(arguments);
}

/* The cost of the model's own choice for a variation of the request. Infinite if it has none. */
static double cost_if(const struct explanation *x, const struct shape *shape, int64_t scratch_limit)
{
    struct outline outline;
    struct plan plan;
    struct prediction prediction;
    if (shape_validate(shape) != GEMMLET_OK ||
        model_outline(x->device, shape, scratch_limit, &outline) != GEMMLET_OK ||
        planner_default(x->device, &outline, &plan) != GEMMLET_OK ||
        model_predict(x->device, &outline, &plan.config, &prediction) != GEMMLET_OK)
        return INFINITY;
    return prediction.cost.total;
}

static double speed_up_if(const struct explanation *x, const struct shape *shape, int64_t scratch_limit)
{
    return cost_if(x, &request.shape, x->outline.scratch_limit) / cost_if(x, shape, scratch_limit);
}

static void advise_alignment(struct explanation *x)
{
    struct shape aligned = request.shape;
    gemmlet_args args = shape_args(&aligned);
    const int64_t given[] = {args.a.ld, args.b.ld, args.c.ld};
    const gemmlet_type types[] = {args.a.type, args.b.type, args.c.type};
    int64_t *lds[] = {&aligned.lda, &aligned.ldb, &aligned.ldc};
    int before = x->advice_count;
    for (int i = 0; i < 3; i++) {
        *lds[i] = round_up(given[i], PIECE / (int64_t)gemmlet_type_size(types[i]));
        if (*lds[i] != given[i])
            advise(x,
                   "Pad ld%c from %" PRId64 " to %" PRId64
                   ", so that every line of %c is aligned to %d bytes.",
                   "abc"[i], given[i], *lds[i], "ABC"[i], PIECE);
        if (aligned.unaligned >> i & 1)
            advise(x, "Start %c at an address that is a multiple of %d bytes.", "ABC"[i], PIECE);
    }
    if (aligned.pointers == SHAPE_ANY_POINTERS) {
        advise(x, "Align every pointer to %d bytes, and promise it with GEMMLET_ALIGNED_POINTERS.", PIECE);
        aligned.pointers = SHAPE_ALIGNED_POINTERS;
    }
    aligned.unaligned = 0;
    double speed_up = speed_up_if(x, &aligned, x->outline.scratch_limit);
    if (x->advice_count > before && speed_up >= WORTH_TELLING)
        advise(x, "With everything aligned, the model predicts %.2f times the speed.", speed_up);
}

/* A size that is just past a multiple of the tile may cost a whole extra wave. */
static void advise_sizes(struct explanation *x)
{
    const struct config *config = &x->chosen.plan.config;
    for (int i = 0; i < 2; i++) {
        struct shape trimmed = request.shape;
        int64_t *size = i ? &trimmed.n : &trimmed.m, given = *size;
        int64_t tile = i == config->swap ? config->tile_m : config->tile_n;
        *size = given / tile * tile;
        if (*size == 0 || *size == given)
            continue;
        gemmlet_args args = shape_args(&request.shape);
        trimmed.lda = args.a.ld;
        trimmed.ldb = args.b.ld;
        trimmed.ldc = args.c.ld;
        double speed_up = speed_up_if(x, &trimmed, x->outline.scratch_limit) * (double)*size / (double)given;
        if (speed_up >= WORTH_TELLING)
            advise(x,
                   "%c = %" PRId64 " leaves the last tiles partly empty. At %" PRId64
                   " the model predicts %.2f times the speed for each element.",
                   "mn"[i], given, *size, speed_up);
    }
}

/* Some types and layouts are packed even when they are aligned. */
static void advise_inputs(struct explanation *x)
{
    struct shape changed = request.shape;
    if (shape_args(&changed).flags & GEMMLET_ROUND_INPUT) {
        advise(x, "Every call rounds the f32 input in scratch memory: store it as %s if it is used again.",
               number_type_name(usual_output(changed.type)));
        return;
    }
    if (changed.layout.a == GEMMLET_ROW_MAJOR && changed.layout.b == GEMMLET_COL_MAJOR)
        return;
    changed.layout.a = GEMMLET_ROW_MAJOR;
    changed.layout.b = GEMMLET_COL_MAJOR;
    changed.lda = changed.ldb = 0;
    double speed_up = speed_up_if(x, &changed, x->outline.scratch_limit);
    if (speed_up >= WORTH_TELLING && x->outline.a.aligned && x->outline.b.aligned)
        advise(x, "In layout nt, whose lines run along k, the model predicts %.2f times the speed.",
               speed_up);
}

static void advise_precision(struct explanation *x)
{
    struct shape split = request.shape;
    if (x->outline.type != ARCH_F32 || split.type.precision != GEMMLET_PRECISION_FULL)
        return;
    split.type.precision = GEMMLET_PRECISION_SPLIT;
    double speed_up = speed_up_if(x, &split, x->outline.scratch_limit);
    if (speed_up >= WORTH_TELLING)
        advise(x,
               "With GEMMLET_PRECISION_SPLIT, which is as accurate, the model predicts %.2f times the speed.",
               speed_up);
}

static void gather_advice(struct explanation *x)
{
    const struct shape *shape = &request.shape;
    advise_alignment(x);
    advise_inputs(x);
    advise_precision(x);
    double speed_up = speed_up_if(x, shape, SCRATCH_CAP);
    if (speed_up >= WORTH_TELLING)
        advise(x, "With more workspace, the model predicts %.2f times the speed.", speed_up);
    advise_sizes(x);
    if (shape->batch > 1 && shape->shared == 2 && shape->layout.a == GEMMLET_ROW_MAJOR &&
        !shape->layout.c_by_columns && !(shape->epilogue.terms & (TERM_SCALE_M | TERM_BIAS_M)))
        advise(x, "The batch shares B, so it can be one product with m = %" PRId64 ".",
               shape->m * shape->batch);
    const char *limit = limit_of(x->chosen.cost);
    if (strcmp(limit, "bandwidth") == 0)
        advise(
            x,
            "Moving the matrices takes longer than multiplying them: use a narrower type, or do more with each "
            "read by joining products that share an input.");
    else if (strcmp(limit, "latency") == 0 || x->chosen.grid.items < x->chosen.grid.wave / 2)
        advise(
            x,
            "It leaves much of the device idle: batch it with others, or run several on different streams.");
    else if (!x->chosen.variant.matrix_unit && x->chosen.variant.element_bytes > 2 &&
             arch_target_describe(x->device->target).unit != ARCH_UNIT_NONE)
        advise(x, "It runs without the matrix units, which f16 inputs would use.");
    if (!x->origin.file && x->origin.kind == ORIGIN_COST_MODEL)
        advise(x, "'gemmlet tune' may find a faster configuration by measuring.");
}

/* ---- Output ---- */

static double waves_of(const struct grid *grid)
{
    return (double)grid->items / grid->wave;
}

static int64_t launches_of(const struct prediction *p)
{
    return divide_up(p->outline.m, p->plan.panel_m) * divide_up(p->outline.n, p->plan.panel_n) *
           divide_up(p->outline.count, p->plan.panel_count);
}

/* As gemmlet_prepare reports it. */
static int64_t workspace_of(const struct plan *plan)
{
    return plan->scratch_bytes ? plan->scratch_bytes + SCRATCH_ALIGNMENT : 0;
}

static bool packs(const struct plan *plan, char matrix)
{
    return (matrix == 'A') != plan->config.swap ? plan->packs_a : plan->packs_b;
}

static void print_time(const struct explanation *x, const char *before, double clocks)
{
    if (isfinite(x->hertz))
        printf("%s%.1f us", before, clocks / x->hertz * 1e6);
    else
        printf("%s%.0f clocks", before, clocks);
}

static void print_text(const struct explanation *x, const gemmlet_device_info *info, const char *product,
                       const char *config, const char *usual)
{
    const struct prediction *p = &x->chosen;
    const struct plan *plan = &p->plan;
    bool cleaves = plan->config.limbs > 1;
    printf("device     %s (%s, %s kernels)\n", info->name, info->model, info->target);
    printf("product    %s\nconfig     %s\nwhy        %s\n", product, config, x->reason);
    if (strcmp(config, usual) != 0)
        printf("default    %s\n", usual);
    printf("kernel     %s; %d threads and %.1f KiB of shared memory in a block\n",
           model_built_in(x->device, &plan->config, (enum arch_type)x->outline.type)
               ? "in the catalogue"
               : "outside the catalogue",
           p->variant.threads, p->variant.shared_bytes / 1024.0);
    printf("waves      %.2f: %" PRId64 " blocks' work, %d at a time on %d processors\n", waves_of(&p->grid),
           p->grid.items * p->grid.cluster, p->grid.wave * p->grid.cluster, info->processors);
    if (plan->scratch_bytes == 0)
        puts("workspace  none");
    else
        printf("workspace  %" PRId64 " bytes%s%s%s\n", workspace_of(plan),
               plan->a_at ? ", for the parts of a split k" : "",
               !packs(plan, 'A') ? ""
               : cleaves         ? ", for the limbs of A"
                                 : ", for a packed copy of A",
               !packs(plan, 'B') ? ""
               : cleaves         ? ", for the limbs of B"
                                 : ", for a packed copy of B");
    if (launches_of(p) > 1)
        printf("panels     %" PRId64 ", each a launch of its own\n", launches_of(p));
    double intensity = shape_flops(&request.shape) / shape_bytes(&request.shape);
    printf("limit      %s; %.*f operations for each byte\n", limit_of(p->cost), intensity < 10 ? 1 : 0,
           intensity);
    print_time(x, "predicted  ", p->cost.total);
    print_time(x, "; arithmetic alone ", p->cost.arithmetic);
    print_time(x, ", memory traffic alone ", p->cost.traffic);
    putchar('\n');
    for (int i = 0; i < x->advice_count; i++)
        printf("%-10s %s\n", i == 0 ? "advice" : "", x->advice[i]);
}

static void print_json(struct json *json, const struct explanation *x, const gemmlet_device_info *info,
                       const char *product, const char *config, const char *usual)
{
    static const char *const origins[] = {[ORIGIN_COST_MODEL] = "cost model",
                                          [ORIGIN_FORCED] = "forced",
                                          [ORIGIN_TUNING_FILE] = "tuning file",
                                          [ORIGIN_BUILT_IN] = "built-in tuning"};
    const struct prediction *p = &x->chosen;
    json_text(json, "device", info->name);
    json_text(json, "model", info->model);
    json_text(json, "target", info->target);
    json_text(json, "product", product);
    json_text(json, "config", config);
    json_text(json, "origin", origins[x->origin.kind]);
    json_text(json, "reason", x->reason);
    json_text(json, "default_config", usual);
    json_bool(json, "built_in", model_built_in(x->device, &p->plan.config, (enum arch_type)x->outline.type));
    json_integer(json, "threads", p->variant.threads);
    json_integer(json, "shared_bytes", p->variant.shared_bytes);
    json_integer(json, "blocks", p->grid.items * p->grid.cluster);
    json_integer(json, "blocks_at_once", (int64_t)p->grid.wave * p->grid.cluster);
    json_real(json, "waves", waves_of(&p->grid));
    json_integer(json, "panels", launches_of(p));
    json_integer(json, "workspace_bytes", workspace_of(&p->plan));
    json_bool(json, "packs_a", packs(&p->plan, 'A'));
    json_bool(json, "packs_b", packs(&p->plan, 'B'));
    json_text(json, "limit", limit_of(p->cost));
    json_real(json, "predicted_clocks", p->cost.total);
    json_real(json, "arithmetic_clocks", p->cost.arithmetic);
    json_real(json, "traffic_clocks", p->cost.traffic);
    json_real(json, "predicted_us", p->cost.total / x->hertz * 1e6);
    json_open(json, "advice", '[');
    for (int i = 0; i < x->advice_count; i++)
        json_text(json, NULL, x->advice[i]);
    json_close(json, ']');
}

/* A skipped entry is the usual reason why a product does not get its tuning. */
static gemmlet_status warn_of_skipped_entries(gemmlet_device *device)
{
    char report[4096];
    size_t length;
    TRY(gemmlet_tuning_report(device, report, sizeof report, &length));
    fprintf(stderr, "%s%s", report, length < sizeof report ? "" : "...\n");
    return GEMMLET_OK;
}

static gemmlet_status explain(struct explanation *x, struct json *json)
{
    gemmlet_device_info info;
    struct plan plan;
    int64_t limit = request.workspace < SCRATCH_CAP ? (int64_t)request.workspace : SCRATCH_CAP;
    TRY(gemmlet_describe(x->device, &info));
    if (request.tuning)
        TRY(gemmlet_load_tuning(x->device, request.tuning));
    TRY(warn_of_skipped_entries(x->device));
    TRY(model_outline(x->device, &request.shape, limit, &x->outline));
    TRY(planner_explain(x->device, &x->outline, request.config, &plan, &x->origin));
    TRY(planner_default(x->device, &x->outline, &x->usual));
    TRY(model_predict(x->device, &x->outline, &plan.config, &x->chosen));
    x->hertz = model_hertz(x->device);
    give_reason(x);
    gather_advice(x);

    char product[TUNING_KEY_SIZE], config[GEMMLET_CONFIG_SIZE], usual[GEMMLET_CONFIG_SIZE];
    struct tuning_key key = tuning_key_of(&x->outline);
    tuning_key_format(&key, product);
    config_format(&plan.config, config);
    config_format(&x->usual.config, usual);
    if (json)
        print_json(json, x, &info, product, config, usual);
    else
        print_text(x, &info, product, config, usual);
    return GEMMLET_OK;
}

static gemmlet_status run(struct json *json)
{
    const int64_t sizes[] = {request.shape.m, request.shape.n, request.shape.k};
    for (int i = 0; i < 3; i++)
        if (sizes[i] == 0)
            return FAIL(GEMMLET_ERROR_ARGUMENT, "-%c is missing", "mnk"[i]);
    TRY(shape_validate(&request.shape));
    unsetenv("GEMMLET_LOG"); /* which is meant for the user's program */
    if (request.tuning)
        unsetenv("GEMMLET_TUNING");
    struct explanation explanation = {0};
    TRY(gemmlet_open(request.device, &explanation.device));
    gemmlet_status status = explain(&explanation, json);
    gemmlet_close(explanation.device);
    return status;
}

const struct command explain_command = {
    "explain", "Say which configuration a product gets and why, and what would make it faster.",
    "gemmlet explain -m 2048 -n 50257 -k 768 --tuning app.tuning", options, run};
