/* gemmlet explain: which configuration a product gets and why, what limits it, and what would help. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/tuning/entry.h"
#include "tools/cli/advice.h"
#include "tools/cli/command.h"
#include "tools/tune/save.h"

static struct {
    struct shape shape;
    const char *config, *device, *tuning;
    double beta;
    int64_t workspace;
} request = {.shape = SHAPE_DEFAULT, .beta = NAN, .workspace = SCRATCH_CAP};

static const struct option_spec options[] = {
    {"-m", "N", "rows of C", option_positive, &request.shape.m},
    {"-n", "N", "columns of C", option_positive, &request.shape.n},
    {"-k", "N", "the length of each sum", option_positive, &request.shape.k},
    {"--batch", "N", "products in a batch (default: 1)", option_positive, &request.shape.batch},
    SHAPE_OPTIONS(request.shape, request.beta),
    {"--workspace", "BYTES", "the most scratch memory to use, such as 0 or 32M (default: no limit)",
     option_bytes, &request.workspace},
    {"--tuning", "FILE", "a tuning file (default: $GEMMLET_TUNING)", option_text, (void *)&request.tuning},
    {"--config", "TEXT", "explain this configuration instead", option_text, (void *)&request.config},
    {"--device", "NAME", "such as cuda:0 or emu:sm_80 (default: $GEMMLET_DEVICE, else a GPU)", option_text,
     (void *)&request.device},
    {0}};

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
    struct tuning_key own = tuning_key_of(&x->plan_key);
    if (origin->file && memcmp(&origin->key, &own, sizeof own) != 0) {
        char key[TUNING_KEY_SIZE];
        size_t used = strlen(x->reason);
        tuning_key_format(&origin->key, key);
        snprintf(x->reason + used, sizeof x->reason - used, "; its entry is for %s", key);
    }
    text_clean_line(x->reason);
}

static double waves_of(const struct grid *grid)
{
    return (double)grid->work_tiles / grid->wave;
}

static int64_t launches_of(const struct draft *p)
{
    return divide_up(p->key.m, p->plan.panel_m) * divide_up(p->key.n, p->plan.panel_n) *
           divide_up(p->key.count, p->plan.panel_count) * divide_up(p->key.k, p->plan.panel_k);
}

/* As gemmlet_prepare reports it. */
static int64_t workspace_of(const struct explanation *x)
{
    int64_t bytes = x->complex_plan.real_at ? x->complex_plan.scratch_bytes : x->chosen.plan.scratch_bytes;
    return bytes ? bytes + SCRATCH_ALIGNMENT : 0;
}

static bool packs(const struct plan *plan, char matrix)
{
    return plan->packs[(matrix == 'A') != plan->config.swap ? OPERAND_A : OPERAND_B];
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
    const struct draft *p = &x->chosen;
    const struct plan *plan = &p->plan;
    bool splits = plan->config.limbs > 1;
    printf("device     %s (%s, %s kernels)\n", info->name, info->model, info->target);
    printf("product    %s\nconfig     %s\nwhy        %s\n", product, config, x->reason);
    if (x->complex_plan.real_at)
        printf("complex    %.3g real products like %" PRId64 " x %" PRId64 " x %" PRId64 ", batch %" PRId64
               "; the kernel, waves and prediction are one's\n",
               model_products(&request.shape, &x->plan_key), x->plan_key.m, x->plan_key.n, x->plan_key.k,
               x->plan_key.count);
    if (strcmp(config, usual) != 0)
        printf("default    %s\n", usual);
    printf("kernel     %s; %s epilogue; %d threads and %.1f KiB of shared memory in a block\n",
           kernels_built_in(x->device, &plan->config, &p->variant) ? "in the catalogue"
                                                                   : "outside the catalogue",
           p->variant.epilogue == EPILOGUE_LINEAR ? "linear" : "general", p->variant.threads,
           p->variant.shared_bytes / 1024.0);
    printf("waves      %.2f: %" PRId64 " blocks' work%s, %d at a time on %d SMs\n", waves_of(&p->grid),
           p->grid.work_tiles * p->grid.cluster,
           shape_axis(&request.shape) == GEMMLET_AXIS_M ? " at most" : "", p->grid.wave * p->grid.cluster,
           info->processors);
    if (plan->scratch_bytes == 0 && !x->complex_plan.real_at)
        puts("workspace  none");
    else if (x->complex_plan.real_at)
        printf("workspace  %" PRId64 " bytes, of which %" PRId64 " hold complex copies and sums\n",
               workspace_of(x), x->complex_plan.real_at);
    else
        printf("workspace  %" PRId64 " bytes%s%s%s%s\n", workspace_of(x),
               plan->config.grouped ? ", for the list of the groups' tiles"
               : plan->partial_at   ? ", for the slices of split-K"
                                    : "",
               plan->packed_at[OPERAND_A] > plan->partial_at ? ", for the partial sums of panels along k"
                                                             : "",
               !packs(plan, 'A') ? ""
               : splits          ? ", for the limbs of A"
                                 : ", for a packed copy of A",
               !packs(plan, 'B') ? ""
               : splits          ? ", for the limbs of B"
                                 : ", for a packed copy of B");
    if (launches_of(p) > 1)
        printf("panels     %" PRId64 ", each a launch of its own\n", launches_of(p));
    double intensity = shape_flops(&request.shape) / shape_traffic(&request.shape, 1);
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
    const struct draft *p = &x->chosen;
    json_text(json, "device", info->name);
    json_text(json, "model", info->model);
    json_text(json, "target", info->target);
    json_text(json, "product", product);
    json_text(json, "config", config);
    json_text(json, "origin", origins[x->origin.kind]);
    json_text(json, "reason", x->reason);
    json_text(json, "default_config", usual);
    json_bool(json, "built_in", kernels_built_in(x->device, &p->plan.config, &p->variant));
    json_integer(json, "threads", p->variant.threads);
    json_integer(json, "shared_bytes", p->variant.shared_bytes);
    json_integer(json, "blocks", p->grid.work_tiles * p->grid.cluster);
    json_integer(json, "blocks_at_once", (int64_t)p->grid.wave * p->grid.cluster);
    json_real(json, "waves", waves_of(&p->grid));
    json_real(json, "real_products", model_products(&request.shape, &x->plan_key));
    json_integer(json, "panels", launches_of(p));
    json_integer(json, "workspace_bytes", workspace_of(x));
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
    const struct code_wanted code = {.may_compile = true};
    x->scratch_limit = min64(request.workspace, SCRATCH_CAP);
    TRY(gemmlet_describe(x->device, &info));
    if (request.tuning)
        TRY(gemmlet_load_tuning(x->device, request.tuning));
    TRY(warn_of_skipped_entries(x->device));
    if (number_is_complex(request.shape.type.input)) {
        TRY(model_complex_plan(x->device, &request.shape, x->scratch_limit, request.config,
                               &x->complex_plan));
        x->plan_key = x->complex_plan.key;
    } else {
        TRY(model_plan_key(x->device, &request.shape, x->scratch_limit, &x->plan_key));
    }
    TRY(planner_choose(x->device, &x->plan_key, request.config, code, &plan, &x->origin));
    TRY(search_cheapest(x->device, &x->plan_key, &x->usual));
    TRY(draft_plan(x->device, &x->plan_key, &plan.config, &x->chosen));
    x->hertz = model_hertz(x->device);
    give_reason(x);
    gather_advice(x);

    char product[TUNING_KEY_SIZE], config[GEMMLET_CONFIG_SIZE], usual[GEMMLET_CONFIG_SIZE];
    struct tuning_key key = tuning_key_of(&x->plan_key);
    tuning_key_format(&key, product);
    config_format(&plan.config, config);
    config_format(&x->usual, usual);
    if (json)
        print_json(json, x, &info, product, config, usual);
    else
        print_text(x, &info, product, config, usual);
    return GEMMLET_OK;
}

static gemmlet_status run(struct json *json)
{
    shape_count_groups(&request.shape);
    const int64_t sizes[] = {request.shape.m, request.shape.n, request.shape.k};
    for (int i = 0; i < 3; i++)
        if (sizes[i] == 0)
            return FAIL(GEMMLET_ERROR_ARGUMENT, "-%c is missing", "mnk"[i]);
    shape_set_beta(&request.shape, request.beta);
    TRY(shape_validate(&request.shape));
    unsetenv("GEMMLET_LOG"); /* which is meant for the user's program */
    if (request.tuning)
        unsetenv("GEMMLET_TUNING");
    struct explanation explanation = {.shape = &request.shape};
    TRY(gemmlet_open(request.device, &explanation.device));
    gemmlet_status status = explain(&explanation, json);
    gemmlet_close(explanation.device);
    return status;
}

const struct command explain_command = {
    "explain", "Say which configuration a product gets and why, and what would make it faster.",
    "gemmlet explain -m 2048 -n 50257 -k 768 --tuning app.tuning", options, run};
