/* The tiny family, for products with a side of a few elements, where tensor cores would mostly multiply
 * padding.
 *
 * A thread has a small tile to itself, reads its operands from global memory in any layout, and multiplies by
 * FMA. With a tile_k above 1, that many neighbouring lanes share the tile and take turns along k.
 * Neighbouring threads have neighbouring tiles, through the whole batch. Nothing is set up first, so it is
 * also the quickest to start.
 *
 * A deep tile is shared by a whole block, and split-K can cut it into thousands of slices. */
#include "gemm/kernel/epilogue/elements.h"
#include "gemm/kernel/load/scalars.h"
#include "gemm/kernel/load/unaligned.h"
#include "gemm/kernel/schedule/raster.h"

ARCH_DEVICE bool is_deep(void)
{
    return cfg.tile_k > ARCH_LANES;
}

/* Where a tile's first row starts, at this lane's first k. */
ARCH_DEVICE const char *first_element(const struct strided *operand, const struct array *array, int batch,
                                      int row, int k)
{
    const char *start =
        operand->data ? operand->data + (uint32_t)batch * operand->stride : batch_start(array, batch);
    return start + (uint32_t)row * operand->row_step + (uint32_t)k * operand->step;
}

/* Adds the products of `count` of this lane's k, up to cfg.stages, whose loads are all in flight at once.
 * Rows past the edge, and k past the end, are zeros. A tile's row of B is one element or one vector. */
ARCH_DEVICE void multiply_some(const struct tiny_params *t, const char *a, const char *b, int rows, int cols,
                               bool has_vecs, bool rounds, int count, uint32_t *acc)
{
    int bytes = arch_type_bytes(input_type());
    int64_t a_step = cfg.tile_k * t->a.step, b_step = cfg.tile_k * t->b.step;
    uint32_t x[cfg.stages][cfg.tile_m][2], y[cfg.stages][VEC_BYTES / 4];
    ARCH_UNROLL
    for (int s = 0; s < cfg.stages; s++) {
        clear_words(y[s], VEC_BYTES / 4);
        ARCH_UNROLL
        for (int i = 0; i < cfg.tile_m; i++) {
            clear_words(x[s][i], 2);
            if (s < count && (i == 0 || i < rows))
                arch_load(load_policy(&cfg.operands[OPERAND_A]), rounds ? 4 : bytes, x[s][i],
                          a + s * a_step + i * t->a.row_step);
        }
    }
    ARCH_UNROLL
    for (int s = 0; s < cfg.stages && has_vecs; s++)
        if (s < count)
            arch_load(load_policy(&cfg.operands[OPERAND_B]), cfg.tile_n * bytes, y[s], b + s * b_step);
    ARCH_UNROLL
    for (int s = 0; s < cfg.stages && !has_vecs; s++)
        load_elements(y[s], b + s * b_step, bytes, t->b.row_step, s < count ? cols : 0);
    ARCH_UNROLL
    for (int s = 0; s < cfg.stages; s++) {
        ARCH_UNROLL
        for (int i = 0; i < cfg.tile_m && rounds; i++)
            x[s][i][0] = round_pair(x[s][i][0], 0);
        ARCH_UNROLL
        for (int i = 0; i < tile_elements(); i++)
            set_number(acc, i,
                       times_plus(cfg.type == ARCH_I8,
                                  input_element(&t->gemm.operands[OPERAND_A], x[s][i / cfg.tile_n], 0),
                                  input_element(&t->gemm.operands[OPERAND_B], y[s], i % cfg.tile_n),
                                  get_number(acc, i)));
    }
}

/* The main loop. One that `rounds` reads A as f32. */
ARCH_DEVICE void multiply_all(const struct tiny_params *t, const char *a, const char *b, struct warp_tile at,
                              bool has_vecs, bool rounds, int count, uint32_t *acc)
{
    ARCH_ROLLED
    for (; count > 0; count -= cfg.stages) {
        multiply_some(t, a, b, t->m - at.row, t->n - at.col, has_vecs, rounds, count, acc);
        a += cfg.stages * cfg.tile_k * t->a.step;
        b += cfg.stages * cfg.tile_k * t->b.step;
    }
}

/* Whole warp. Leaves each tile's totals in the first of its lanes. Lane i adds up element i, in four chains.
 */
ARCH_DEVICE void add_across_lanes(uint32_t *acc, int slice)
{
    int bytes = cfg.acc_bytes, pitch = cfg.threads * bytes + VEC_BYTES, words = bytes / 4;
    arch_shared first = arch_shared_base() + (arch_thread() - slice) * bytes;
    ARCH_UNROLL
    for (int i = 0; i < tile_elements(); i++)
        arch_shared_store(bytes, first + i * pitch + slice * bytes, acc + i * words);
    arch_warp_sync(); /* every lane's sums are there */
    uint32_t sums[VEC_BYTES / 4], more[VEC_BYTES / 4];
    arch_shared own = first + least(slice, tile_elements() - 1) * pitch;
    arch_shared_load(VEC_BYTES, sums, own);
    ARCH_UNROLL
    for (int byte = VEC_BYTES; byte < cfg.tile_k * bytes; byte += VEC_BYTES) {
        arch_shared_load(VEC_BYTES, more, own + byte);
        add_words(sums, more, VEC_BYTES / 4);
    }
    add_words(sums, sums + 2, 2);
    if (bytes == 4)
        add_words(sums, sums + 1, 1);
    set_number(acc, 0, get_number(sums, 0));
    if (tile_elements() == 1)
        return;
    arch_warp_sync(); /* they have been read */
    if (slice < tile_elements())
        arch_shared_store(bytes, own, sums);
    arch_warp_sync(); /* and the totals are in their place */
    ARCH_UNROLL
    for (int i = 1; i < tile_elements(); i++)
        arch_shared_load(bytes, acc + i * words, first + i * pitch);
}

enum { BLOCK_ADDERS = 8 }; /* of each element of a deep tile */

ARCH_DEVICE void add_shared(uint32_t *sum, arch_shared from, int count, int step)
{
    arch_shared_load(cfg.acc_bytes, sum, from);
    ARCH_UNROLL
    for (int i = 1; i < count; i++) {
        uint32_t more[2];
        arch_shared_load(cfg.acc_bytes, more, from + i * step);
        add_words(sum, more, cfg.acc_bytes / 4);
    }
}

/* Whole block. The same for a deep tile: a few threads add a share of each element, and then thread 0 adds
 * theirs. */
ARCH_DEVICE void add_across_block(uint32_t *acc)
{
    int bytes = cfg.acc_bytes, thread = arch_thread();
    arch_shared first = arch_shared_base(), pitch = cfg.threads * bytes + VEC_BYTES;
    ARCH_UNROLL
    for (int i = 0; i < tile_elements(); i++)
        arch_shared_store(bytes, first + i * pitch + thread * bytes, acc + i * bytes / 4);
    arch_shared_sync(); /* every thread's sums are there */
    arch_shared own = first + thread / BLOCK_ADDERS * pitch + thread % BLOCK_ADDERS * bytes;
    if (thread < tile_elements() * BLOCK_ADDERS) {
        add_shared(acc, own, cfg.threads / BLOCK_ADDERS, BLOCK_ADDERS * bytes);
        arch_shared_store(bytes, own, acc);
    }
    arch_shared_sync(); /* and so are the adders' */
    ARCH_UNROLL
    for (int i = 0; i < tile_elements() && thread == 0; i++)
        add_shared(acc + i * bytes / 4, first + i * pitch, BLOCK_ADDERS, bytes);
}

/* Whole block. True if thread 0's sums are now totals that belong in C. As in reduce_in_grid, the last slice
 * to arrive adds them all: here each thread takes every so many, so their order is fixed. */
ARCH_DEVICE bool add_across_slices(const struct gemm_params *p, uint32_t *acc)
{
    const struct raster *r = &p->raster;
    int index = arch_block() - r->whole_tiles, bytes = cfg.acc_words * 4;
    if (index < 0)
        return true;
    int slice = quotient(index, r->split_tiles), slot = index - slice * r->split_tiles.by;
    char *slices = p->split.accs + (uint32_t)(slot * r->slices * bytes);
    arch_shared flag = arch_shared_base() + cfg.shared_bytes - VEC_BYTES;
    uint32_t earlier = 0;
    if (arch_thread() == 0) {
        ARCH_UNROLL
        for (int byte = 0; byte < bytes; byte += VEC_BYTES)
            arch_store(ARCH_STORE_CG, VEC_BYTES, slices + slice * bytes + byte, acc + byte / 4);
        earlier = (uint32_t)arch_atomic_add(p->split.counters + slot, 1);
        arch_shared_store(4, flag, &earlier);
    }
    arch_block_sync(); /* thread 0's addition acquires the other slices for every thread */
    arch_shared_load(4, &earlier, flag);
    if ((int)earlier != r->slices - 1)
        return false;
    clear_words(acc, cfg.acc_words);
    if (arch_thread() == 0)
        arch_store(ARCH_STORE_CG, 8, p->split.counters + slot, acc);
    ARCH_ROLLED
    for (slice = arch_thread(); slice < r->slices; slice += cfg.threads) {
        uint32_t more[cfg.acc_words];
        ARCH_UNROLL
        for (int byte = 0; byte < bytes; byte += VEC_BYTES)
            arch_load(ARCH_LOAD_CG, VEC_BYTES, more + byte / 4, slices + slice * bytes + byte);
        add_words(acc, more, cfg.acc_words);
    }
    add_across_block(acc);
    return true;
}

ARCH_KERNEL(cfg.threads, cfg.blocks) gemmlet_tiny(ARCH_GRID_CONSTANT struct tiny_params params)
{
    const struct tiny_params *t = &params;
    int slice = (int)((uint32_t)arch_thread() % cfg.tile_k);
    int tile = arch_block() * cfg.teams + (int)((uint32_t)arch_thread() / cfg.tile_k);
    int index = least(tile, t->tiles - 1), batch = quotient(index, t->batch_tiles);
    index -= batch * t->batch_tiles.by;
    int row = quotient(index, t->row_tiles), col = index - row * t->row_tiles.by;
    struct warp_tile at = {batch, row * cfg.tile_m, col * cfg.tile_n, 1, t->m, t->n};
    struct work_tile work = {0};
    if (is_deep()) { /* the raster knows which tiles are split */
        struct block_coords alone = {0, 0, 0, 0};
        work = raster_tile(&t->gemm, alone, tile);
        at.batch = batch = work.batch, at.row = work.m0, at.col = work.n0;
    }
    const char *a = first_element(&t->a, &t->gemm.operands[OPERAND_A], batch, at.row, slice);
    const char *b = first_element(&t->b, &t->gemm.operands[OPERAND_B], batch, at.col, slice);
    a += (int64_t)work.k_begin * cfg.tile_k * t->a.step;
    b += (int64_t)work.k_begin * cfg.tile_k * t->b.step;
    bool has_vecs =
        cfg.tile_n == 1 || (t->b.row_step * cfg.tile_n == VEC_BYTES && at.col + cfg.tile_n <= t->n &&
                            ((uint64_t)b | t->b.step) % VEC_BYTES == 0);
    uint32_t acc[cfg.acc_words];
    clear_words(acc, cfg.acc_words);
    arch_wait_for_predecessor();
    arch_launch_dependents();

    int own_k = t->k_each + (slice < t->k_extra);
    own_k = is_deep() ? least(own_k - work.k_begin, work.k_tiles) : own_k;
    if (cfg.rounds && t->rounds)
        multiply_all(t, a, b, at, has_vecs, true, own_k, acc);
    else
        multiply_all(t, a, b, at, has_vecs, false, own_k, acc);
    if (is_deep())
        add_across_block(acc);
    else if (cfg.tile_k > 1)
        add_across_lanes(acc, slice);
    bool stores = (is_deep() ? add_across_slices(&t->gemm, acc) : tile < t->tiles) && slice == 0;
    if (t->is_plain && cfg.epilogue != EPILOGUE_USER) {
        struct strided c = {t->c.data + (uint32_t)batch * t->c.stride, t->c.row_step, t->c.step, 0};
        if (stores)
            write_as(c, arch_type_bytes(input_type()) == 2 ? input_type() : arch_sum_type(input_type()), at,
                     acc);
        return;
    }
    struct scalars scalars = read_scalars(&t->gemm); /* which takes the whole warp */
    if (stores)
        element_epilogue(&t->gemm, scalars, at, acc);
}
