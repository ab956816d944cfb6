/* How the linear epilogue's matrix, the addend or derivative_at, arrives: by TMA, in boxes, into the warp's
 * own staging memory. A round is as many strips as that holds. As the first round loads, any others go to L2.
 */

#include "gemm/kernel/epilogue/store_tma.h"

/* A warp's staging memory, and the barrier whose phase ends when a round has landed in it. */
struct staging {
    arch_shared start, barrier;
    int parity;
};

ARCH_DEVICE int strip_count(void)
{
    return cfg.frags_m * cfg.frags_n / cfg.strip_frags;
}

ARCH_DEVICE int round_strips(bool narrow)
{
    int narrow_strips = cfg.staging_bytes / NARROW_FRAG_BYTES / cfg.strip_frags;
    return narrow ? narrow_strips : narrow_strips / 2;
}

/* Whole warp. Loads the round that starts with strip `first`. A box that lies outside C repeats one inside
 * it, since a map of pointers cannot serve it. */
ARCH_DEVICE void request_round(const struct warpgroup_params *w, struct warp_tile tile,
                               const struct staging *staging, int first)
{
    bool narrow = is_narrow(matrix_type(w->gemm.c_mapping.type)),
         by_rows = cfg.lean || w->gemm.c_mapping.by_rows;
    int frag_bytes = NARROW_FRAG_BYTES * (narrow ? 1 : 2), begin = first * cfg.strip_frags;
    int loaded = least(strip_count() - first, round_strips(narrow)) * cfg.strip_frags;
    int end = first == 0 ? cfg.frags_m * cfg.frags_n : begin + loaded;
    int last_row = (tile.m_end - 1) & -ARCH_MMA_SIDE, last_col = (tile.n_end - 1) & -WIDTH_STEP;
    int pass = cfg.activates && w->gemm.terms & HAS_DERIVATIVE ? PASS_FINAL : PASS_LINEAR;
    int64_t plane = batch_plane(w->matrix_planes, &w->gemm.epilogue.inputs[pass], tile.batch);
    arch_tensor_store_wait(0);
    arch_async_fence();
    arch_warp_sync(); /* the stores and every lane have finished with the staging memory */
    if (!arch_elect())
        return;
    arch_barrier_expect(staging->barrier, loaded * frag_bytes);
    ARCH_ROLLED
    for (uint32_t frag = begin; (int)frag < end; frag += matrix_box_frags(cfg.strip_frags, narrow)) {
        int row = least(tile.row + (int)(frag / cfg.frags_n) * cfg.frag_pitch, last_row);
        int col = least(tile.col + (int)(frag % cfg.frags_n) * ARCH_MMA_SIDE, last_col);
        if ((int)frag < begin + loaded)
            arch_tensor_load(ARCH_LOAD_DEFAULT, staging->start + (frag - begin) * frag_bytes, &w->matrix_map,
                             by_rows ? col : row, by_rows ? row : col, plane, staging->barrier, 0);
        else
            arch_tensor_prefetch_box(&w->matrix_map, by_rows ? col : row, by_rows ? row : col, plane);
    }
}

/* Whole warp. */
ARCH_DEVICE void await_round(struct staging *staging)
{
    arch_barrier_wait(staging->barrier, staging->parity);
    staging->parity ^= 1;
}

/* Whole warp. Reads a strip of the round that has landed, as accumulators. */
ARCH_DEVICE void read_strip(const struct gemm_params *p, enum arch_type type, arch_shared staging,
                            uint32_t strip, uint32_t *x)
{
    int frags = matrix_box_frags(cfg.strip_frags, is_narrow(type)),
        frag_bytes = NARROW_FRAG_BYTES * (is_narrow(type) ? 1 : 2);
    staging += strip % round_strips(is_narrow(type)) * cfg.strip_frags * frag_bytes;
    ARCH_UNROLL
    for (int j = 0; j < cfg.strip_frags; j += frags)
        move_c_box(p, false, type, x + 8 * j, frags, staging + j * frag_bytes);
}
