/* One shape's matrices on the device, and checking a routine's result on them. */
#include "tools/timing/workload.h"

#include <stdio.h>
#include <stdlib.h>

#include "gemm/module/device.h"

/* A type of 0 leaves it out. */
static struct check_matrix matrix_like(struct check_matrix matrix, gemmlet_type type)
{
    matrix.type = type;
    return matrix;
}

static struct check_vector vector_spec(gemmlet_vector vector)
{
    return (struct check_vector){.type = vector.type, .shared = true};
}

struct check_spec shape_check_spec(const struct shape *shape)
{
    static const enum check_batch batches[] = {[SHAPE_STRIDED] = CHECK_STRIDED,
                                               [SHAPE_ANY_POINTERS] = CHECK_POINTERS,
                                               [SHAPE_ALIGNED_POINTERS] = CHECK_ALIGNED_POINTERS};
    gemmlet_args x = shape_args(shape);
    struct check_matrix a = {.type = x.a.type,
                             .layout = x.a.layout,
                             .pad = x.a.ld - extent_of(x.a.layout, x.m, x.k).width,
                             .offset = shape->unaligned & 1,
                             .shared = shape->shared & 1};
    struct check_matrix b = {.type = x.b.type,
                             .layout = x.b.layout,
                             .pad = x.b.ld - extent_of(x.b.layout, x.k, x.n).width,
                             .offset = shape->unaligned >> 1 & 1,
                             .shared = shape->shared & 2};
    struct check_matrix c = {.type = x.c.type,
                             .layout = x.c.layout,
                             .pad = x.c.ld - extent_of(x.c.layout, x.m, x.n).width,
                             .offset = shape->unaligned >> 2};
    return (struct check_spec){
        .m = x.m,
        .n = x.n,
        .k = x.k,
        .count = shape->batch,
        .alpha = 1,
        .a = a,
        .b = b,
        .c = c,
        .fill = CHECK_RANDOM,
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

struct product timer_product(const struct timer *timer, const struct shape *shape, gemmlet_args args)
{
    args.stream = timer->stream;
    args.workspace = timer->workspace;
    args.workspace_size = (size_t)timer->method.workspace_bytes;
    args.flags |= timer->flags;
    return (struct product){args, shape->batch, timer->alpha, timer_beta(timer, shape)};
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
static gemmlet_status join_gate(struct workload *workload)
{
    gemmlet_args *args = &workload->product.args;
    struct arch_device *arch = workload->timer->device->arch;
    size_t size = gemmlet_type_size(args->b.type), apart = (size_t)(args->n * args->b.ld) * size;
    size_t bytes = apart - (size_t)(args->b.ld - args->k) * size;
    if (!args->b2.type || workload->product.count > 1 || (args->flags & GEMMLET_POINTER_ARRAYS) ||
        args->b.layout != GEMMLET_COL_MAJOR || ((uintptr_t)args->b.data | apart) % 16 != 0)
        return GEMMLET_OK;
    TRY(arena_take(workload->timer->arena, arch, 2 * apart, &workload->weights));
    char *second = (char *)workload->weights + apart;
    TRY(arch->driver->copy(arch, args->stream, workload->weights, args->b.data, bytes));
    TRY(arch->driver->copy(arch, args->stream, second, args->b2.data, bytes));
    args->b.data = workload->weights;
    args->b2.data = second;
    return gemmlet_sync(workload->timer->device, args->stream);
}

static gemmlet_status create_check(struct workload *workload, const struct shape *shape)
{
    const struct timer *timer = workload->timer;
    if (shape_bytes(shape) > (double)timer->info.memory_bytes)
        return FAIL(GEMMLET_ERROR_MEMORY, "the matrices take %.1f GB, but the device has %.1f",
                    shape_bytes(shape) * 1e-9, (double)timer->info.memory_bytes * 1e-9);
    struct check_spec spec = shape_check_spec(shape);
    spec.alpha = timer->alpha;
    spec.beta = timer_beta(timer, shape);
    spec.addend = (struct check_matrix){0}; /* so beta multiplies C itself */
    spec.fill = CHECK_REAL;
    spec.data = timer->method.data;
    spec.seed = timer->seed;
    spec.arena = timer->arena;
    spec.filler = timer->filler.kernel ? &timer->filler : NULL;
    spec.sampled_lines = timer->sampled_lines;
    TRY(check_create(timer->device, &spec, &workload->check));
    workload->product = timer_product(timer, shape, check_args(workload->check));
    TRY(join_gate(workload));
    return rotation_create(timer->device, timer->arena, &workload->product, timer->rotation_bytes,
                           &workload->rotation);
}

gemmlet_status workload_open(const struct timer *timer, const struct shape *shape, struct workload **workload)
{
    *workload = calloc(1, sizeof **workload);
    if (!*workload)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for a workload");
    (*workload)->timer = timer;
    gemmlet_status status = create_check(*workload, shape);
    if (status != GEMMLET_OK) {
        workload_close(*workload);
        *workload = NULL;
    }
    return status;
}

void workload_close(struct workload *workload)
{
    if (!workload)
        return;
    rotation_destroy(workload->rotation);
    arena_return(workload->timer->arena, workload->timer->device->arch, workload->weights);
    check_destroy(workload->check);
    free(workload);
}

gemmlet_status workload_run(const struct workload *workload, struct routine routine)
{
    TRY(check_reset(workload->check));
    TRY(routine.enqueue(routine.context, &workload->product));
    return gemmlet_sync(workload->timer->device, workload->timer->stream);
}

static gemmlet_status check_entrant(const struct workload *workload, const struct entrant *entrant,
                                    struct result *result)
{
    gemmlet_args args = args_to_plan(&workload->product, entrant->config);
    TRY(product_prepare(entrant->device, &workload->product, entrant->config));
    TRY(gemmlet_chosen_config(entrant->device, workload->product.count, &args, result->label));
    TRY(workload_run(workload, (struct routine){entrant_enqueue, entrant}));
    TRY(workload->timer->full_check ? check_all(workload->check, &result->verdict)
                                    : check_sample(workload->check, &result->verdict));
    result->outcome = result->verdict.right ? OUTCOME_TIMED : OUTCOME_WRONG;
    if (!result->verdict.right)
        snprintf(result->note, sizeof result->note, "%s", result->verdict.fault);
    return GEMMLET_OK;
}

gemmlet_status workload_check(const struct workload *workload, const char *config, struct result *result)
{
    *result = (struct result){.outcome = OUTCOME_SKIPPED};
    return result_skip_if_refused(
        check_entrant(workload, &(struct entrant){workload->timer->device, config}, result), result);
}
