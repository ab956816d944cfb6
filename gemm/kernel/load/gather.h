/* The warpgroup family's load stage for a grouped product that takes its tokens through an index, which TMA
 * cannot. Four warps copy that operand's lines by cp.async, and lay them out as TMA would have. Lines are
 * aligned, and are whole vectors. */
#include "gemm/kernel/load/ring.h"

enum { GATHER_LINES = COPIER_WARPS * 32 * VEC_BYTES / WGMMA_ROW_BYTES }; /* that they copy at once */
enum { BOX_VECS = WGMMA_ROW_BYTES / 2 / GATHER_LINES }; /* of a thread, in a box of 16-bit elements */

/* Tokens stand on wgmma's n side, unless a gate needs that for its two weights. */
ARCH_DEVICE int gathered_operand(void)
{
    return gate_is_beside_b() ? OPERAND_A : OPERAND_B;
}

ARCH_DEVICE bool is_gathering(const struct gemm_params *p)
{
    return is_indexed(&p->operands[gathered_operand()]);
}

ARCH_DEVICE int producer_warps(const struct gemm_params *p)
{
    return is_gathering(p) ? COPIER_WARPS : cfg.operand_count + (cfg.scale_bytes > 0);
}

/* At a stage's full barrier: a thread for each operand that TMA loads, and every lane that copies. A warp of
 * copiers arrives once more, for what it has stored. */
ARCH_DEVICE int full_arrivals(const struct gemm_params *p)
{
    if (is_gathering(p))
        return cfg.operand_count - 1 + COPIER_WARPS * ARCH_LANES;
    return cfg.operand_count + (cfg.scale_bytes > 0) * ARCH_LANES +
           cfg.copiers * COPIER_WARPS * (ARCH_LANES + 1);
}

/* A thread's vectors of a tile. If the groups run along k, they fill one box of tile_k lines after another.
 */
ARCH_DEVICE int gathered_vecs(void)
{
    return cfg.operands[gathered_operand()].rows / GATHER_LINES;
}

ARCH_DEVICE bool gathers_along_k(const struct gemm_params *p)
{
    return !cfg.k_major_only && cfg.products == 1 && p->groups.axis == GROUPS_K;
}

ARCH_DEVICE int gather_thread(void)
{
    return (int)((uint32_t)arch_thread() % (COPIER_WARPS * ARCH_LANES));
}

/* Of a work tile whose groups do not run along k. */
ARCH_DEVICE int first_token(struct work_tile work)
{
    return gathered_operand() == OPERAND_A ? work.m0 : work.n0;
}

ARCH_DEVICE int tokens_end(struct work_tile work)
{
    return gathered_operand() == OPERAND_A ? work.m_end : work.n_end;
}

/* Reads the index for `count` of this thread's lines, from token `first` on. From `end` on there are none. */
ARCH_DEVICE void find_lines(const struct gemm_params *p, int first, int end, int count, uint32_t *lines)
{
    first += gather_thread() / (WGMMA_ROW_BYTES / VEC_BYTES);
    const int32_t *index = p->operands[gathered_operand()].index + (uint32_t)first;
    ARCH_UNROLL
    for (int i = 0; i < count; i++) {
        lines[i] = ~0U;
        if (i * GATHER_LINES < end - first)
            arch_load(ARCH_LOAD_DEFAULT, 4, &lines[i], index + i * GATHER_LINES);
    }
}

/* The lines of this thread's vectors. Along k they change with each tile, and are read one tile `ahead`. */
struct gathering {
    uint32_t *lines, ahead[BOX_VECS];
};

ARCH_DEVICE void open_gathering(const struct gemm_params *p, struct work_tile work, struct gathering *g)
{
    bool along_k = gathers_along_k(p);
    find_lines(p, along_k ? work.k_origin : first_token(work),
               along_k ? work.k_origin + least((int)work.k_end, cfg.tile_k) : tokens_end(work),
               gathered_vecs(), g->lines);
    ARCH_UNROLL
    for (int i = 0; i < least(BOX_VECS, gathered_vecs()); i++)
        g->ahead[i] = g->lines[i];
}

/* Before each gather_stage. */
ARCH_DEVICE void advance_gathering(const struct gemm_params *p, struct work_tile work, int tile,
                                   struct gathering *g)
{
    if (!gathers_along_k(p))
        return;
    ARCH_UNROLL
    for (int i = 0; i < gathered_vecs(); i++)
        g->lines[i] = g->ahead[i % BOX_VECS];
    find_lines(p, work.k_origin + (tile + 1) * cfg.tile_k, work.k_origin + (int)work.k_end, BOX_VECS,
               g->ahead);
}

/* Whole boxes past the group's end keep what they held, which reaches only sums that are never stored. */
ARCH_DEVICE void gather_stage(const struct gemm_params *p, struct work_tile work, int tile,
                              const uint32_t *lines, int stage)
{
    const struct operand *operand = &cfg.operands[gathered_operand()];
    const struct array *input = &p->operands[gathered_operand()];
    bool along_k = gathers_along_k(p);
    int bytes = element_bytes(operand), own = gather_thread() * VEC_BYTES;
    int position = (along_k ? work.n0 * bytes : tile * WGMMA_ROW_BYTES) + own % WGMMA_ROW_BYTES;
    int length = (along_k ? p->n : (int)p->k) * bytes;
    int rows = along_k ? operand->rows : tokens_end(work) - first_token(work);
    arch_shared to = stage_at(stage) + operand->offset + (own ^ (own >> 3 & SWIZZLE_BITS));
    ARCH_UNROLL
    for (int first = 0; first < gathered_vecs(); first += BOX_VECS, position += along_k * WGMMA_ROW_BYTES) {
        uint32_t end = position < length ? (uint32_t)input->indexed_lines : 0;
        const char *column = input->data + (uint32_t)position;
        if (first * GATHER_LINES >= rows)
            break;
        ARCH_UNROLL
        for (int i = first; i < least(first + BOX_VECS, gathered_vecs()); i++)
            arch_copy(ARCH_LOAD_CG, VEC_BYTES, to + i * GATHER_LINES * WGMMA_ROW_BYTES,
                      column + lines[i] * (uint64_t)(uint32_t)input->ld, lines[i] < end ? VEC_BYTES : 0);
    }
}
