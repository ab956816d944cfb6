/* The warpgroup family's load stage for a grouped product that takes its tokens through an index, which TMA
 * cannot. Four warps copy that operand's lines by cp.async, and lay them out as TMA would have. Lines are
 * aligned, and are whole vectors. */
#include "gemm/kernel/load/ring.h"

enum { GATHER_LINES = COPIER_WARPS * 32 * VEC_BYTES / WGMMA_ROW_BYTES }; /* that they copy at once */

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

/* At a stage's full barrier: a thread for each operand that TMA loads, and one for each warp that copies. */
ARCH_DEVICE int full_arrivals(const struct gemm_params *p)
{
    return is_gathering(p) ? cfg.operand_count - 1 + COPIER_WARPS
                           : producer_warps(p) + cfg.copiers * COPIER_WARPS;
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

/* Reads the index for each of this thread's vectors of a tile. Past the group's end, rows repeat its last,
 * and k gets no line. */
ARCH_DEVICE void find_lines(const struct gemm_params *p, struct work_tile work, int tile, uint32_t *lines)
{
    bool along_k = gathers_along_k(p), is_a = gathered_operand() == OPERAND_A;
    int first = along_k ? work.k_origin + tile * cfg.tile_k : is_a ? work.m0 : work.n0;
    int last = (along_k ? work.k_origin + (int)work.k_end : is_a ? work.m_end : work.n_end) - 1;
    int box_vecs = cfg.tile_k / GATHER_LINES;
    first += gather_thread() / (WGMMA_ROW_BYTES / VEC_BYTES);
    ARCH_UNROLL
    for (int i = 0; i < gathered_vecs(); i++, first += GATHER_LINES) {
        lines[i] = i < box_vecs ? ~0U : lines[i % box_vecs];
        if (!along_k || (i < box_vecs && first <= last))
            arch_load(ARCH_LOAD_DEFAULT, 4, &lines[i],
                      p->operands[gathered_operand()].index + (uint32_t)least(first, last));
    }
}

ARCH_DEVICE void gather_stage(const struct gemm_params *p, struct work_tile work, int tile,
                              const uint32_t *lines, int stage)
{
    const struct operand *operand = &cfg.operands[gathered_operand()];
    const struct array *input = &p->operands[gathered_operand()];
    bool along_k = gathers_along_k(p);
    int bytes = element_bytes(operand), own = gather_thread() * VEC_BYTES;
    int position = (along_k ? work.n0 * bytes : tile * WGMMA_ROW_BYTES) + own % WGMMA_ROW_BYTES;
    int length = (along_k ? p->n : (int)p->k) * bytes;
    arch_shared to = stage_at(stage) + operand->offset + (own ^ (own >> 3 & SWIZZLE_BITS));
    ARCH_UNROLL
    for (int i = 0; i < gathered_vecs(); i++) {
        int byte = position + (along_k ? i / (cfg.tile_k / GATHER_LINES) * WGMMA_ROW_BYTES : 0);
        bool exists = lines[i] < (byte < length ? (uint32_t)input->indexed_lines : 0);
        const char *column = input->data + (uint32_t)least(byte, length - VEC_BYTES);
        arch_copy(ARCH_LOAD_CG, VEC_BYTES, to + i * GATHER_LINES * WGMMA_ROW_BYTES,
                  column + (exists ? lines[i] : 0) * (uint64_t)(uint32_t)input->ld, exists ? VEC_BYTES : 0);
    }
}
