/* The sizes of packed weights, and the tag that names their form. */
#include "gemm/problem/packing.h"

#include "core/arithmetic.h"
#include "core/hash.h"

enum { FORM_VERSION = 1 }; /* changes with the form, so that weights packed by another release are refused */
enum { ORDER_SHIFT = 4, DEPTH_SHIFT = 20, CHECK_SHIFT = 41 };

int64_t packing_ld(struct packing packing)
{
    return round_up(packing.depth / BRICK_K * brick_bytes(packing.scaling) / BRICK_ROWS, 16);
}

int64_t packing_order_at(struct packing packing, int64_t n)
{
    return round_up(n, BRICK_ROWS) * packing_ld(packing);
}

int64_t packing_bytes(struct packing packing, int64_t n)
{
    return packing_order_at(packing, n) + (packing.order ? 4 * packing.depth : 0);
}

int64_t packing_tag(struct packing packing, enum arch_target target, int64_t n, int64_t k)
{
    int64_t fields =
        packing.scaling | (int64_t)packing.order << ORDER_SHIFT | packing.depth / BRICK_K << DEPTH_SHIFT;
    const int64_t checked[] = {fields,
                               FORM_VERSION,
                               brick_run(arch_target_describe(target).unit),
                               arch_mma_slices(arch_target_describe(target).unit),
                               n,
                               k};
    return fields | (int64_t)(hash_bytes(0, checked, sizeof checked) >> (CHECK_SHIFT + 1) << CHECK_SHIFT);
}

bool packing_read(int64_t tag, enum arch_target target, int64_t n, int64_t k, struct packing *packing)
{
    uint64_t fields = (uint64_t)tag % (1ULL << CHECK_SHIFT);
    *packing = (struct packing){(int32_t)(fields % (1 << ORDER_SHIFT)),
                                (int32_t)(fields % (1 << DEPTH_SHIFT) >> ORDER_SHIFT),
                                (int64_t)(fields >> DEPTH_SHIFT) * BRICK_K};
    return is_bricks(packing->scaling) && tag == packing_tag(*packing, target, n, k);
}
