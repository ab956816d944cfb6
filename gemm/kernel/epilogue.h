/* The one epilogue: C = alpha sums + beta C, rounded once.
 *
 * Each warp finishes its own sums, a chunk at a time, through its own staging memory, so no barrier wider
 * than a warp is needed. With tensor stores a plain product takes a fast path from the registers.
 * All else is staged as sums and finished by one rolled loop, which keeps the code small. */
#ifndef GEMMLET_GEMM_KERNEL_EPILOGUE_H
#define GEMMLET_GEMM_KERNEL_EPILOGUE_H

#include "gemm/kernel/split.h"

enum { RUN_WORDS = 8 }; /* of sums, which a lane finishes together */

ARCH_DEVICE int chunk_cols(void)
{
    return cfg.chunk_frags * cfg.b.frag_rows;
}

ARCH_DEVICE int row_chunks(void)
{
    return (cfg.b.frags + cfg.chunk_frags - 1) / cfg.chunk_frags;
}

ARCH_DEVICE void scale_sums(const struct gemm_params *p, uint32_t *sums, int words)
{
    ARCH_UNROLL
    for (int w = 0; w < words; w += cfg.sum_bytes / 4) {
        if (cfg.sum_bytes == 8)
            set_double(sums + w, p->alpha64 * get_double(sums + w));
        else
            sums[w] = arch_float_bits(p->alpha * arch_as_float(sums[w]));
    }
}

/* ---- The fast path ---- */

/* A byte's offset in a tensor box whose swizzle is as long as its lines. */
ARCH_DEVICE uint32_t box_offset(int line_bytes, int line, int byte)
{
    uint32_t offset = line * line_bytes + byte;
    return offset ^ (offset >> 3 & (line_bytes - PIECE));
}

ARCH_DEVICE void box_fragment(const uint32_t *sums, arch_shared box, int j, bool row_major)
{
    uint32_t pairs[4];
    ARCH_UNROLL
    for (int w = 0; w < 4; w++)
        pairs[w] = arch_narrow(input_type(), arch_as_float(sums[2 * w]), arch_as_float(sums[2 * w + 1]));
    int lane = this_lane(), line_bytes = 2 * (row_major ? chunk_cols() : ARCH_MMA_SIDE);
    if (row_major)
        arch_stmatrix(4, false,
                      box + join_offsets(box_offset(line_bytes, lane % 16, lane / 16 * PIECE), j * 2 * PIECE),
                      pairs);
    else
        arch_stmatrix(4, true,
                      box + box_offset(line_bytes, lane / 16 * 8 + lane % 8, lane / 8 % 2 * PIECE) +
                          j * ARCH_MMA_SIDE * line_bytes,
                      pairs);
}

/* The staging memory holds two boxes, so that one fills while the other is read. A last chunk that
 * would pass the end of the tile moves left, and stores some columns a second time. */
ARCH_DEVICE void store_boxes(const struct gemm_params *p, const uint32_t *sums, struct place place,
                             arch_shared staging, bool row_major)
{
    /* Boxes outside C are not stored, and then the count of stores no longer tells the two apart. */
    bool every_box = place.col + cfg.b.rows <= p->n && place.row + (cfg.a.frags - 1) * cfg.frag_pitch < p->m;
    ARCH_UNROLL
    for (int chunk = 0; chunk < cfg.a.frags * row_chunks(); chunk++) {
        int i = chunk / row_chunks();
        int first = least(chunk % row_chunks() * cfg.chunk_frags, cfg.b.frags - cfg.chunk_frags);
        arch_shared box = staging + chunk % 2 * cfg.staging_bytes / 2;
        if (chunk >= 2) {
            if (arch_elect())
                arch_tensor_store_wait(every_box ? 1 : 0);
            arch_warp_sync(); /* the box's last store has read it */
        }
        ARCH_UNROLL
        for (int j = 0; j < cfg.chunk_frags; j++)
            box_fragment(sums + fragment_at(i, first + j), box, j, row_major);
        arch_async_fence();
        arch_warp_sync(); /* the box is full */
        int row = place.row + i * cfg.frag_pitch, col = place.col + first * ARCH_MMA_SIDE;
        if (arch_elect() && row < p->m && col < p->n)
            arch_tensor_store(store_policy(), &p->c_map, row_major ? col : row, row_major ? row : col,
                              place.entry, box);
    }
}

ARCH_DEVICE bool boxes_serve(const struct gemm_params *p, struct place place)
{
    int length = p->c.row_major ? p->n : p->m;
    int end = p->c.row_major ? place.col + cfg.b.rows : place.row + cfg.a.frags * cfg.frag_pitch;
    return p->c.mapped && (end <= length || length % (PIECE / 2) == 0);
}

/* ---- The rolled path. A staged chunk has C's own layout: its lines are rows or columns. ---- */

/* Keeps a fragment's stores, in either layout, and a run's loads on different banks. */
ARCH_DEVICE uint32_t staged_offset(int element)
{
    uint32_t offset = element * cfg.sum_bytes;
    return offset ^ (offset >> 3 & 0x10) ^ (offset >> 2 & 0x60) ^ (offset >> 4 & 0x20);
}

ARCH_DEVICE uint32_t staged_sum_offset(int row, int col, bool row_major)
{
    return staged_offset(row_major ? row * chunk_cols() + col : col * cfg.a.frag_rows + row);
}

ARCH_DEVICE void stage_chunk(const uint32_t *sums, int chunk, arch_shared staging, bool row_major)
{
    int i = chunk / row_chunks(), first = chunk % row_chunks() * cfg.chunk_frags;
    int run = row_major ? sum_run() : 1, words = cfg.sum_bytes / 4;
    uint32_t mine = staged_sum_offset(sum_row(this_lane(), 0), sum_col(this_lane(), 0), row_major);
    ARCH_UNROLL
    for (int j = 0; j < least(cfg.chunk_frags, cfg.b.frags - first); j++) {
        ARCH_UNROLL
        for (int sum = 0; sum < cfg.frag_words / words; sum += run) {
            uint32_t fixed =
                staged_sum_offset(sum_row(0, sum), j * cfg.b.frag_rows + sum_col(0, sum), row_major);
            arch_shared_store(run * cfg.sum_bytes, staging + join_offsets(mine, fixed),
                              sums + fragment_at(i, first + j) + sum * words);
        }
    }
}

/* The elements that a lane finishes together. Along a line they are whole aligned pieces of C. Otherwise
 * they lie on neighbouring lines, and neighbouring lanes make the accesses contiguous. */
struct run {
    char *at;
    int64_t ld;
    bool along;
    int count; /* inside C */
};

ARCH_DEVICE int run_length(void)
{
    return RUN_WORDS * 4 / cfg.sum_bytes;
}

/* Reads a run of C, whose elements are `bytes` wide, as sums. */
ARCH_DEVICE void load_run(struct run run, int bytes, uint32_t *values)
{
    uint32_t raw[RUN_WORDS] = {0, 0, 0, 0, 0, 0, 0, 0};
    if (run.along) {
        ARCH_UNROLL
        for (int byte = 0; byte < run_length() * bytes; byte += PIECE)
            arch_load(ARCH_LOAD_DEFAULT, PIECE, raw + byte / 4, run.at + byte);
    } else {
        ARCH_UNROLL
        for (int e = 0; e < run_length();
             e++, run.at += e < run.count ? run.ld : 0) /* the last stands for those past it */
            arch_load(ARCH_LOAD_DEFAULT, bytes, raw + e * cfg.sum_bytes / 4, run.at);
    }
    ARCH_UNROLL
    for (int w = 0; w < RUN_WORDS; w++) {
        if (bytes == 2)
            values[w] =
                arch_float_bits(arch_widen(input_type(), run.along ? raw[w / 2] >> w % 2 * 16 : raw[w]));
        else
            values[w] = raw[w];
    }
}

ARCH_DEVICE void store_elements(struct run run, int bytes, const uint32_t *raw, int count)
{
    ARCH_UNROLL
    for (int e = 0; e < run_length(); e++, run.at += run.ld) {
        uint32_t half = raw[e * bytes / 4] >> e % 2 * 16;
        if (e < count) /* with a `break`, clang would index `raw` at run time */
            arch_store(store_policy(), bytes, run.at, bytes == 2 ? &half : raw + e * bytes / 4);
    }
}

ARCH_DEVICE void store_run(struct run run, int bytes, const uint32_t *values)
{
    uint32_t raw[RUN_WORDS];
    ARCH_UNROLL
    for (int w = 0; w < run_length() * bytes / 4; w++)
        raw[w] = bytes == 2 ? arch_narrow(input_type(), arch_as_float(values[2 * w]),
                                          arch_as_float(values[2 * w + 1]))
                            : values[w];
    if (run.along) {
        ARCH_UNROLL
        for (int byte = 0; byte < run_length() * bytes; byte += PIECE)
            arch_store(store_policy(), PIECE, run.at + byte, raw + byte / 4);
        return;
    }
    if (run.count >= run_length())
        store_elements(run, bytes, raw, run_length()); /* the usual case, with no test between the stores */
    else
        store_elements(run, bytes, raw, run.count);
}

ARCH_DEVICE bool narrow_output(const struct gemm_params *p)
{
    return cfg.element_bytes == 2 && p->c.type == cfg.type;
}

/* The arithmetic of the epilogue, on the sums of one run. */
ARCH_DEVICE void finish_run(const struct gemm_params *p, struct run run, uint32_t *z)
{
    scale_sums(p, z, RUN_WORDS);
    if (p->adds_c) {
        uint32_t old[RUN_WORDS];
        if (narrow_output(p))
            load_run(run, 2, old);
        else
            load_run(run, cfg.sum_bytes, old);
        ARCH_UNROLL
        for (int w = 0; w < RUN_WORDS; w += cfg.sum_bytes / 4) {
            if (cfg.sum_bytes == 8)
                set_double(z + w, arch_fma64(p->beta64, get_double(old + w), get_double(z + w)));
            else
                z[w] = arch_float_bits(arch_fma(p->beta, arch_as_float(old[w]), arch_as_float(z[w])));
        }
    }
    if (narrow_output(p))
        store_run(run, 2, z);
    else
        store_run(run, cfg.sum_bytes, z);
}

/* The part of a staged chunk that lies inside C. */
struct window {
    char *corner;
    int lines, length;
};

/* A staged line has 2^pitch_bits elements. */
ARCH_DEVICE void finish_window(const struct gemm_params *p, struct window window, int pitch_bits,
                               arch_shared staging, bool along)
{
    int bytes = narrow_output(p) ? 2 : cfg.sum_bytes, pitch = 1 << pitch_bits;
    int lines = along ? window.lines : (window.lines + run_length() - 1) & -run_length();
    ARCH_ROLLED
    for (int index = this_lane(); index * run_length() < lines * pitch; index += ARCH_LANES) {
        int element = along ? index * run_length() : index;
        int line = (element >> pitch_bits) * (along ? 1 : run_length()), position = element & (pitch - 1);
        if (position >= window.length)
            continue;
        uint32_t z[RUN_WORDS], first = staged_offset(line * pitch + position);
        ARCH_UNROLL
        for (int e = 0; e < run_length(); e += along ? PIECE / cfg.sum_bytes : 1)
            arch_shared_load(along ? PIECE : cfg.sum_bytes, z + e * cfg.sum_bytes / 4,
                             staging + (first ^ staged_offset(along ? e : e * pitch)));
        struct run run = {window.corner + line * p->c.ld + position * bytes, p->c.ld, along,
                          window.lines - line};
        finish_run(p, run, z);
    }
}

ARCH_DEVICE int log2_of(int power)
{
    return (power >= 2) + (power >= 4) + (power >= 8) + (power >= 16) + (power >= 32) + (power >= 64);
}

ARCH_DEVICE void store_staged(const struct gemm_params *p, const uint32_t *sums, struct place place,
                              arch_shared staging)
{
    int bytes = narrow_output(p) ? 2 : cfg.sum_bytes;
    int end = least(p->n, place.col + place.frags * cfg.b.frag_rows);
    ARCH_ROLLED
    for (int chunk = 0; chunk < cfg.a.frags * row_chunks(); chunk++) {
        int row = place.row + chunk / row_chunks() * cfg.frag_pitch;
        int col = place.col + chunk % row_chunks() * chunk_cols();
        int rows = least(p->m - row, cfg.a.frag_rows), cols = least(end - col, chunk_cols());
        if (rows <= 0 || cols <= 0)
            continue;
        /* Or the compiler would work out every address before the loop, in registers that it does not have.
         */
        staging = arch_broadcast(staging);
        /* Registers can be named only by constants, so each chunk has stores of its own. */
        ARCH_UNROLL
        for (int which = 0; which < cfg.a.frags * row_chunks(); which++) {
            if (which == chunk && p->c.row_major)
                stage_chunk(sums, which, staging, true);
            else if (which == chunk)
                stage_chunk(sums, which, staging, false);
        }
        arch_warp_sync(); /* the chunk is staged */

        struct window window = {p->c.data + place.entry * p->c.stride, cols, rows};
        if (p->c.row_major) {
            window.lines = rows;
            window.length = cols;
        }
        window.corner +=
            (p->c.row_major ? row : col) * p->c.ld + (int64_t)(p->c.row_major ? col : row) * bytes;
        if (p->c.aligned && window.length % run_length() == 0)
            finish_window(p, window, p->c.row_major ? log2_of(chunk_cols()) : log2_of(cfg.a.frag_rows),
                          staging, true);
        else if (p->c.row_major) /* single elements take many more addresses, so each pitch has its own loop
                                  */
            finish_window(p, window, log2_of(chunk_cols()), staging, false);
        else
            finish_window(p, window, log2_of(cfg.a.frag_rows), staging, false);
        arch_warp_sync(); /* and may be overwritten */
    }
}

/* ---- The way in ---- */

/* A sum that has underflowed to -0 keeps that sign only if no padding follows it along k. */
ARCH_DEVICE void make_zeros_positive(uint32_t *sums)
{
    const uint32_t zeros[PIECE / 4] = {0, 0, 0, 0};
    ARCH_UNROLL
    for (int w = 0; w < cfg.sum_words; w += PIECE / 4)
        add_piece(sums + w, zeros);
}

/* Whole warp; `warp` counts within the team. Adds the other parts of k, if any, and writes C. */
ARCH_DEVICE void epilogue(const struct gemm_params *p, struct seat seat, struct work work, int warp,
                          uint32_t *sums, struct place place, arch_shared staging)
{
    if (!reaches_c(p, place))
        return;
    if (cfg.family != FAMILY_WARPGROUP) /* whose consumers do it while they wait for their first stage */
        claim_counter(p, seat, work, warp, place);
    if (work.split_patch >= 0 && !add_across_grid(p, seat, work, warp, sums, place))
        return;
    if (p->invariant)
        make_zeros_positive(sums);
    if (cfg.family == FAMILY_WARPGROUP) {
        if (arch_elect())
            arch_tensor_store_wait(0);
        arch_warp_sync(); /* the last tile has left the staging memory */
        if (boxes_serve(p, place)) {
            if (p->alpha != 1)
                scale_sums(p, sums, cfg.sum_words);
            if (p->c.row_major)
                store_boxes(p, sums, place, staging, true);
            else
                store_boxes(p, sums, place, staging, false);
            return;
        }
    }
    store_staged(p, sums, place, staging);
}

#endif
