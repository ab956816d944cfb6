/* One shape's matrices on the device, and checking a contestant's result on them. */
#include "tools/harness/match.h"

#include <stdio.h>
#include <stdlib.h>

#include "gemm/module/device.h"

/* A type of 0 leaves it out. */
static struct trial_matrix matrix_like(struct trial_matrix matrix, gemmlet_type type)
{
    matrix.type = type;
    return matrix;
}

static struct trial_vector vector_spec(gemmlet_vector vector)
{
    return (struct trial_vector){.type = vector.type, .shared = true};
}

struct trial_spec contest_trial_spec(const struct shape *shape)
{
    static const enum trial_batch batches[] = {[SHAPE_STRIDED] = TRIAL_STRIDED,
                                               [SHAPE_ANY_POINTERS] = TRIAL_POINTERS,
                                               [SHAPE_ALIGNED_POINTERS] = TRIAL_ALIGNED_POINTERS};
    gemmlet_args x = shape_args(shape);
    struct trial_matrix a = {.type = x.a.type,
                             .layout = x.a.layout,
                             .pad = x.a.ld - extent_of(x.a.layout, x.m, x.k).width,
                             .offset = shape->unaligned & 1,
                             .shared = shape->shared & 1};
    struct trial_matrix b = {.type = x.b.type,
                             .layout = x.b.layout,
                             .pad = x.b.ld - extent_of(x.b.layout, x.k, x.n).width,
                             .offset = shape->unaligned >> 1 & 1,
                             .shared = shape->shared & 2};
    struct trial_matrix c = {.type = x.c.type,
                             .layout = x.c.layout,
                             .pad = x.c.ld - extent_of(x.c.layout, x.m, x.n).width,
                             .offset = shape->unaligned >> 2};
    return (struct trial_spec){
        .m = x.m,
        .n = x.n,
        .k = x.k,
        .count = shape->batch,
        .alpha = 1,
        .a = a,
        .b = b,
        .c = c,
        .fill = TRIAL_RANDOM,
        .precision = x.precision,
        .batch = batches[shape->pointers],
        .scale_m = vector_spec(x.scale_m),
        .scale_n = vector_spec(x.scale_n),
        .bias_m = vector_spec(x.bias_m),
        .bias_n = vector_spec(x.bias_n),
        .scale_n2 = vector_spec(x.scale_n2),
        .bias_n2 = vector_spec(x.bias_n2),
        .addend = matrix_like(c, x.addend.type),
        .save_z = matrix_like(c, x.save_z.type),
        .derivative_at = matrix_like(c, x.derivative_at.type),
        .b2 = matrix_like(b, x.b2.type),
        .activation = x.activation,
    };
}

gemmlet_status entrant_enqueue(const void *context, const struct product *product)
{
    const struct entrant *entrant = context;
    gemmlet_args args = product->args;
    args.config = entrant->config;
    return gemmlet_gemm_batched(entrant->device, product->count, product->alpha, product->beta, &args);
}

void result_skip(struct result *result)
{
    result->outcome = OUTCOME_SKIPPED;
    snprintf(result->note, sizeof result->note, "%s", gemmlet_last_error());
}

gemmlet_status result_skip_if_refused(gemmlet_status status, struct result *result)
{
    if (status != GEMMLET_ERROR_ARGUMENT && status != GEMMLET_ERROR_UNSUPPORTED)
        return status;
    result_skip(result);
    return GEMMLET_OK;
}

struct product contest_product(const struct contest *contest, const struct shape *shape, gemmlet_args args)
{
    args.stream = contest->stream;
    args.workspace = contest->workspace;
    args.workspace_size = (size_t)contest->method.workspace_bytes;
    args.flags |= contest->flags;
    return (struct product){args, shape->batch, contest->alpha, contest_beta(contest, shape)};
}

/* For the calls that take no beta: naming C as the addend tells them that the product reads it. */
static gemmlet_args args_to_plan(const struct product *product, const char *config)
{
    gemmlet_args args = product->args;
    gemmlet_output c = args.c;
    args.config = config;
    args.addend = (gemmlet_input){0};
    if (product->beta != 0)
        args.addend = (gemmlet_input){c.data, c.type, c.layout, c.ld, c.stride};
    return args;
}

gemmlet_status product_prepare(gemmlet_device *device, const struct product *product, const char *config)
{
    gemmlet_args args = args_to_plan(product, config);
    return gemmlet_prepare(device, product->count, &args, NULL);
}

/* Moves B2 to just after B where that makes one aligned matrix, as a program does so that the vendor's
 * library can make both products in one call. */
static gemmlet_status join_gate(struct match *match)
{
    gemmlet_args *args = &match->product.args;
    struct arch_device *arch = match->contest->device->arch;
    size_t size = gemmlet_type_size(args->b.type), apart = (size_t)(args->n * args->b.ld) * size;
    size_t bytes = apart - (size_t)(args->b.ld - args->k) * size;
    if (!args->b2.type || match->product.count > 1 || (args->flags & GEMMLET_POINTER_ARRAYS) ||
        args->b.layout != GEMMLET_COL_MAJOR || ((uintptr_t)args->b.data | apart) % 16 != 0)
        return GEMMLET_OK;
    TRY(arena_take(match->contest->arena, arch, 2 * apart, &match->weights));
    char *second = (char *)match->weights + apart;
    TRY(arch->driver->copy(arch, args->stream, match->weights, args->b.data, bytes));
    TRY(arch->driver->copy(arch, args->stream, second, args->b2.data, bytes));
    args->b.data = match->weights;
    args->b2.data = second;
    return gemmlet_sync(match->contest->device, args->stream);
}

static gemmlet_status create_trial(struct match *match, const struct shape *shape)
{
    const struct contest *contest = match->contest;
    if (shape_bytes(shape) > (double)contest->info.memory_bytes)
        return FAIL(GEMMLET_ERROR_MEMORY, "the matrices take %.1f GB, but the device has %.1f",
                    shape_bytes(shape) * 1e-9, (double)contest->info.memory_bytes * 1e-9);
    struct trial_spec spec = contest_trial_spec(shape);
    spec.alpha = contest->alpha;
    spec.beta = contest_beta(contest, shape);
    spec.addend = (struct trial_matrix){0}; /* so beta multiplies C itself */
    spec.fill = TRIAL_REAL;
    spec.data = contest->method.data;
    spec.seed = contest->seed;
    spec.arena = contest->arena;
    spec.filler = contest->filler.kernel ? &contest->filler : NULL;
    spec.sampled_lines = contest->sampled_lines;
    TRY(trial_create(contest->device, &spec, &match->trial));
    match->product = contest_product(contest, shape, trial_args(match->trial));
    TRY(join_gate(match));
    return rotation_create(contest->device, contest->arena, &match->product, contest->rotation_bytes,
                           &match->rotation);
}

gemmlet_status match_open(const struct contest *contest, const struct shape *shape, struct match **match)
{
    *match = calloc(1, sizeof **match);
    if (!*match)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for a match");
    (*match)->contest = contest;
    gemmlet_status status = create_trial(*match, shape);
    if (status != GEMMLET_OK) {
        match_close(*match);
        *match = NULL;
    }
    return status;
}

void match_close(struct match *match)
{
    if (!match)
        return;
    rotation_destroy(match->rotation);
    arena_return(match->contest->arena, match->contest->device->arch, match->weights);
    trial_destroy(match->trial);
    free(match);
}

gemmlet_status match_run(const struct match *match, struct contestant contestant)
{
    TRY(trial_reset(match->trial));
    TRY(contestant.enqueue(contestant.context, &match->product));
    return gemmlet_sync(match->contest->device, match->contest->stream);
}

static gemmlet_status check_entrant(const struct match *match, const struct entrant *entrant,
                                    struct result *result)
{
    gemmlet_args args = args_to_plan(&match->product, entrant->config);
    TRY(product_prepare(entrant->device, &match->product, entrant->config));
    TRY(gemmlet_chosen_config(entrant->device, match->product.count, &args, result->label));
    TRY(match_run(match, (struct contestant){entrant_enqueue, entrant}));
    TRY(match->contest->full_check ? trial_check(match->trial, &result->verdict)
                                   : trial_check_sample(match->trial, &result->verdict));
    result->outcome = result->verdict.right ? OUTCOME_TIMED : OUTCOME_WRONG;
    if (!result->verdict.right)
        snprintf(result->note, sizeof result->note, "%s", result->verdict.fault);
    return GEMMLET_OK;
}

gemmlet_status match_check(const struct match *match, const char *config, struct result *result)
{
    *result = (struct result){.outcome = OUTCOME_SKIPPED};
    return result_skip_if_refused(
        check_entrant(match, &(struct entrant){match->contest->device, config}, result), result);
}
