/* The warpgroup family's load stage for 16-bit inputs of any alignment. Four warps, the copiers, look at each
 * matrix's address. TMA loads one that it can reach; they copy any other into the ring as TMA would have laid
 * it out, by cp.async if its lines are made of whole words, and else through their registers. There they also
 * round an input that is f32. */
#include "gemm/kernel/load/tma.h"

enum { BOX_LINES = 64 }; /* of a box that is not K-major. Every line has WGMMA_ROW_BYTES. */

/* Lines to fill, of which the first `bytes` of the first `full_lines` come from memory. The rest become
 * zeros. */
struct box {
    const char *from;
    int64_t ld;
    arch_shared to;
    int lines, full_lines, bytes;
};

ARCH_DEVICE arch_shared box_byte(struct box box, int line, int position)
{
    return box.to + line * WGMMA_ROW_BYTES + (position ^ (line * VEC_BYTES & SWIZZLE_BITS));
}

/* Neighbouring threads take neighbouring runs of `width` bytes. Lines are filled up to a multiple of 32. */
ARCH_DEVICE void copy_runs(struct box box, int thread, int width)
{
    enum { BATCH = 4 };
    int across = WGMMA_ROW_BYTES / width, jump = COPIER_WARPS * ARCH_LANES / across;
    int position = thread % across * width, first = thread / across;
    int full_lines = position < box.bytes ? box.full_lines : 0;
    const char *from = box.from + first * box.ld + position;
    ARCH_ROLLED
    for (int done = 0; done < box.lines; done += BATCH * jump) {
        ARCH_UNROLL
        for (int i = 0; i < BATCH; i++, from += jump * box.ld)
            arch_copy(ARCH_LOAD_CA, width, box_byte(box, first + i * jump, position) + done * WGMMA_ROW_BYTES,
                      from, first + done + i * jump < full_lines ? width : 0);
    }
}

/* A warp takes a line at a time, and each lane two elements of it, which have `size` bytes in memory. Lines
 * are filled up to a multiple of 64. */
ARCH_DEVICE void copy_elements(struct box box, int thread, int size)
{
    enum { BATCH = BOX_LINES / COPIER_WARPS }; /* lines in flight */
    int position = thread % ARCH_LANES * 4, first = thread / ARCH_LANES;
    int lows = position < box.bytes ? box.full_lines : 0,
        highs = position + 2 < box.bytes ? box.full_lines : 0;
    const char *from = box.from + first * box.ld + position * size / 2;
    ARCH_ROLLED
    for (int done = 0; done < box.lines; done += BATCH * COPIER_WARPS) {
        uint32_t low[BATCH], high[BATCH];
        ARCH_UNROLL
        for (int i = 0; i < BATCH; i++, from += COPIER_WARPS * box.ld) {
            low[i] = high[i] = 0;
            if (i * COPIER_WARPS < lows - first - done)
                arch_load(ARCH_LOAD_DEFAULT, size, &low[i], from);
            if (i * COPIER_WARPS < highs - first - done)
                arch_load(ARCH_LOAD_DEFAULT, size, &high[i], from + size);
        }
        ARCH_UNROLL
        for (int i = 0; i < BATCH; i++) {
            uint32_t word = size == 4 ? round_pair(low[i], high[i]) : low[i] | high[i] << 16;
            arch_shared_store(4, box_byte(box, first + i * COPIER_WARPS, position) + done * WGMMA_ROW_BYTES,
                              &word);
        }
    }
    arch_async_fence();
}

/* One matrix of a batch. */
struct copied {
    const char *start;
    int alignment; /* in bytes, of all its lines' starts and ends; VEC_BYTES if TMA loads it, and 0 for f32 */
};

ARCH_DEVICE struct copied look_at(const struct warpgroup_params *w, int operand, struct work_tile work)
{
    const struct array *input = &w->gemm.operands[operand];
    const char *start = batch_start(input, work.batch);
    int64_t length = input->by_rows ? work.k_end : operand == OPERAND_A ? work.m_end : work.n_end;
    uint32_t bits = (uint32_t)((uint64_t)start | input->ld | 2 * length) | VEC_BYTES / 2;
    bool mapped = w->inputs[operand].planes != PLANES_UNMAPPED && misalignment(start) == 0;
    struct copied matrix = {start, needs_rounding(&w->gemm, operand) ? 0
                                   : mapped                          ? VEC_BYTES
                                                                     : (int)(bits & -bits)};
    return matrix;
}

/* Every copier. Rows past the matrix's edge keep what they held, which reaches only sums that are never
 * stored. */
ARCH_DEVICE void copy_operand(const struct warpgroup_params *w, int operand, struct copied matrix,
                              struct work_tile work, int tile, int stage)
{
    const struct array *input = &w->gemm.operands[operand];
    bool is_a = operand == OPERAND_A;
    int row = is_a ? work.m0 : work.n0, rows = is_a ? least(work.m_end - row, cfg.tile_m) : work.n_end - row;
    int k = (work.k_begin + tile) * cfg.tile_k, depth = least((int)work.k_end - k, cfg.tile_k);
    int thread = gather_thread(), size = matrix.alignment ? 2 : 4;
    struct box box = {matrix.start + (input->by_rows ? row : k) * input->ld +
                          size * (int64_t)(input->by_rows ? k : row),
                      input->ld,
                      stage_at(stage) + w->inputs[operand].offset,
                      input->by_rows ? rows : BOX_LINES,
                      input->by_rows ? rows : depth,
                      2 * (input->by_rows ? depth : rows)};
    ARCH_ROLLED
    for (; box.bytes > 0; box.bytes -= WGMMA_ROW_BYTES, box.from += WGMMA_ROW_BYTES / 2 * size,
                          box.to += BOX_LINES * WGMMA_ROW_BYTES) {
        if (matrix.alignment == 8)
            copy_runs(box, thread, 8);
        else if (matrix.alignment == 4)
            copy_runs(box, thread, 4);
        else if (matrix.alignment == 2)
            copy_elements(box, thread, 2);
        else
            copy_elements(box, thread, 4);
    }
}

/* Whole warp. The first two also arrive at a stage's full barrier for TMA's bytes. */
ARCH_DEVICE void copy_tiles(const struct warpgroup_params *w, int warp)
{
    struct scheduler scheduler = cluster_scheduler(&w->gemm);
    struct work_tile work = first_tile(&scheduler);
    struct cursor cursor = {0, 1}; /* every stage starts empty */
    int own = warp & 1;
    await_set_up(w);
    arch_wait_for_predecessor();
    ARCH_ROLLED
    do {
        struct copied a = look_at(w, OPERAND_A, work), b = look_at(w, OPERAND_B, work);
        struct slice slice = find_slice(w, own, 0, work);
        ARCH_ROLLED
        for (int tile = 0; tile < work.k_tiles;
             tile++, slice.x += slice.dx, slice.y += slice.dy, advance(&cursor)) {
            arch_shared full = barrier_at(BARRIER_FULL, cursor.stage);
            arch_barrier_wait(barrier_at(BARRIER_EMPTY, cursor.stage), cursor.parity);
            if (warp < 2 && arch_elect()) {
                if ((own == OPERAND_A ? a.alignment : b.alignment) == VEC_BYTES)
                    load_slice_boxes(slice, w->inputs[own].policy, 0, cursor.stage);
                else
                    arch_barrier_arrive(full);
            }
            ARCH_ROLLED
            for (int o = OPERAND_A; o <= OPERAND_B && a.alignment + b.alignment < 2 * VEC_BYTES; o++) {
                struct copied matrix = {o == OPERAND_A ? a.start : b.start,
                                        o == OPERAND_A ? a.alignment : b.alignment};
                if (matrix.alignment < VEC_BYTES)
                    copy_operand(w, o, matrix, work, tile, cursor.stage);
            }
            arch_barrier_arrive_copied(full);
            arch_warp_sync(); /* every lane has stored its part */
            if (arch_elect())
                arch_barrier_arrive(full);
        }
    } while (next_tile(w, &scheduler, &work));
    arch_launch_dependents();
    arch_copy_commit();
    arch_copy_wait(0);
}
