/* Puts a shape's matrices on the device as a program would have them, with their copies for timing. */
#include "tools/timing/workload.h"

#include <stdlib.h>

#include "core/status.h"
#include "gemm/module/device.h"
#include "gemm/problem/packing.h"
#include "tools/check/shape_spec.h"
#include "tools/timing/spacer.h"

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

static void offer_unpacked(struct workload *workload)
{
    struct product *product = &workload->product;
    gemmlet_args *args = &product->args;
    struct packing packing;
    packing_read(args->b.ld, workload->timer->device->target, args->n, args->k, &packing);
    product->packed[0] = args->b;
    product->packed[1] = args->b2;
    product->packed_bytes = packing_bytes(packing, args->n);
    check_unpack(workload->check, args);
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
    spec.alpha_imag = timer->alpha_imag;
    spec.beta_imag = timer->beta_imag;
    spec.a.conjugated = timer->flags & GEMMLET_CONJUGATE_A;
    spec.b.conjugated = timer->flags & GEMMLET_CONJUGATE_B;
    spec.addend = (struct check_matrix){.home = CHECK_APART}; /* so beta multiplies C itself */
    spec.fill = CHECK_REAL;
    spec.data = timer->method.data;
    spec.seed = timer->seed;
    spec.arena = timer->arena;
    spec.filler = timer->filler.kernel ? &timer->filler : NULL;
    spec.sampled_lines = timer->sampled_lines;
    TRY(check_create(timer->device, &spec, &workload->check));
    workload->product = timer_product(timer, shape, check_args(workload->check));
    if (is_bricks(spec.scaling))
        offer_unpacked(workload);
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

gemmlet_status workload_compare(const struct workload *workload, struct timing_plan plan,
                                const struct routine *routines, int count, struct timing *timings)
{
    const struct timer *timer = workload->timer;
    struct surroundings surroundings = {{timer->method.back_to_back ? NULL : spacer_enqueue, &timer->spacer},
                                        timer->method.neighbour_sms ? &timer->neighbour : NULL};
    return timing_compare(workload->rotation, surroundings, plan, routines, count, timings);
}
