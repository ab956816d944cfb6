/* The linear epilogue's addend, usually the old C. TMA brings it through the ring after the tile's operands,
 * so that it arrives while the main loop runs.
 *
 * It comes in slabs: 128 bytes of each of the tile's lines. A stage holds as many slabs as fit, and all of a
 * tile's stages are in the ring at once. */
#ifndef GEMMLET_GEMM_KERNEL_LOAD_ADDEND_H
#define GEMMLET_GEMM_KERNEL_LOAD_ADDEND_H

#include "gemm/kernel/accumulator.h"
#include "gemm/kernel/load/ring.h"

ARCH_DEVICE int addend_stages(const struct warpgroup_params *w)
{
    return cfg.epilogue == EPILOGUE_LINEAR ? w->addend.stages : 0;
}

ARCH_DEVICE int slab_bytes(bool by_rows)
{
    return (by_rows ? cfg.tile_m : cfg.tile_n) * WGMMA_ROW_BYTES;
}

ARCH_DEVICE int stage_slabs(bool by_rows)
{
    return by_rows ? cfg.stage_bytes / slab_bytes(true) : cfg.stage_bytes / slab_bytes(false);
}

/* The slabs of a work tile that reach into C. */
struct slabs {
    int x, y; /* the corner of the first */
    int width, count;
    int64_t plane;
};

ARCH_DEVICE struct slabs find_slabs(const struct warpgroup_params *w, struct work_tile work)
{
    struct mapping c = w->gemm.c_mapping;
    int rows = least(work.m_end - work.m0, cfg.tile_m), cols = least(work.n_end - work.n0, cfg.tile_n);
    int shift = c.type == ARCH_F16 || c.type == ARCH_BF16 ? 6 : 5;
    struct slabs slabs = {c.by_rows ? work.n0 : work.m0, c.by_rows ? work.m0 : work.n0, 1 << shift,
                          least(rows, cols) > 0 ? (((c.by_rows ? cols : rows) - 1) >> shift) + 1 : 0,
                          batch_plane(w->addend.planes, &w->gemm.epilogue.inputs[PASS_LINEAR], work.batch)};
    return slabs;
}

/* Whole warp. After a long main loop every block would ask memory at once, so the slabs go to L2 before it.
 */
ARCH_DEVICE void prefetch_addend(const struct warpgroup_params *w, struct work_tile work, int warp)
{
    if (!w->addend.prefetches || !arch_elect())
        return;
    struct slabs slabs = find_slabs(w, work);
    ARCH_ROLLED
    for (int slab = warp; slab < slabs.count; slab += cfg.warps_m)
        arch_tensor_prefetch_box(&w->addend_map, slabs.x + slab * slabs.width, slabs.y, slabs.plane);
}

/* Each producer. They take a stage's slabs in turn. */
ARCH_DEVICE void load_addend(const struct warpgroup_params *w, struct work_tile work, int producer,
                             struct cursor *cursor)
{
    struct slabs slabs = find_slabs(w, work);
    bool by_rows = w->gemm.c_mapping.by_rows;
    ARCH_ROLLED
    for (int stage = 0; stage < addend_stages(w); stage++, advance(cursor)) {
        int count = clamp(slabs.count - stage * stage_slabs(by_rows), stage_slabs(by_rows));
        int x = slabs.x + stage * stage_slabs(by_rows) * slabs.width;
        arch_barrier_wait(empty_barrier(cursor->stage), cursor->parity);
        arch_barrier_expect(full_barrier(cursor->stage), (count - producer + cfg.operand_count - 1) /
                                                             cfg.operand_count * w->addend.box_bytes);
        ARCH_ROLLED
        for (int slab = producer; slab < count; slab += cfg.operand_count)
            arch_tensor_load(ARCH_LOAD_DEFAULT, stage_at(cursor->stage) + slab * slab_bytes(by_rows),
                             &w->addend_map, x + slab * slabs.width, slabs.y, slabs.plane,
                             full_barrier(cursor->stage), 0);
    }
}

/* Whole warp. `cursor` stands at the addend's first stage. */
ARCH_DEVICE void await_addend(const struct warpgroup_params *w, struct cursor cursor)
{
    ARCH_ROLLED
    for (int stage = 0; stage < addend_stages(w); stage++, advance(&cursor))
        arch_barrier_wait(full_barrier(cursor.stage), cursor.parity);
}

/* Whole warp, once every lane has read it. */
ARCH_DEVICE void release_addend(const struct warpgroup_params *w, struct cursor *cursor, int peer)
{
    ARCH_ROLLED
    for (int stage = 0; stage < addend_stages(w); stage++, advance(cursor))
        release_stage(peer, cursor->stage);
}

/* Where a slab lies, if the addend starts in stage `first`. */
ARCH_DEVICE arch_shared slab_at(int first, uint32_t slab, bool by_rows)
{
    int stage = first + (int)(slab / stage_slabs(by_rows));
    return stage_at(stage < cfg.stages ? stage : stage - cfg.stages) +
           slab % stage_slabs(by_rows) * slab_bytes(by_rows);
}

#endif
