/* Moving a chunk between a warp's registers and a matrix of any type, layout and alignment.
 *
 * It passes through the warp's staging memory, in the matrix's own type and layout, so that neighbouring
 * lanes reach neighbouring bytes of the matrix. An element is as wide as a sum, or half as wide. */
#ifndef GEMMLET_GEMM_KERNEL_STAGING_H
#define GEMMLET_GEMM_KERNEL_STAGING_H

#include "gemm/kernel/sums.h"

/* Neighbouring fragments of one row of them, and how much of that lies inside C. */
struct chunk {
    int entry, row, col;
    int rows, cols;
    arch_shared staging;
};

ARCH_DEVICE int chunk_cols(void)
{
    return cfg.chunk_frags * cfg.b.frag_rows;
}

ARCH_DEVICE int chunk_words(void)
{
    return cfg.chunk_frags * cfg.frag_words;
}

ARCH_DEVICE int row_chunks(void)
{
    return (cfg.b.frags + cfg.chunk_frags - 1) / cfg.chunk_frags;
}

/* A lane's sums in one fragment. */
ARCH_DEVICE int frag_sums(void)
{
    return cfg.frag_words * 4 / cfg.sum_bytes;
}

/* ---- Types ---- */

ARCH_DEVICE bool is_narrow(int type)
{
    return cfg.sum_bytes == 8 ? type == ARCH_F32 : type <= ARCH_BF16;
}

/* Rounds `words` of sums into half as many. */
ARCH_DEVICE void narrow_sums(enum arch_type type, uint32_t *narrow, const uint32_t *sums, int words)
{
    ARCH_UNROLL
    for (int w = 0; w < words / 2; w++)
        narrow[w] = cfg.sum_bytes == 8
                        ? arch_float_bits((float)get_double(sums + 2 * w))
                        : arch_narrow(type, arch_as_float(sums[2 * w]), arch_as_float(sums[2 * w + 1]));
}

ARCH_DEVICE void widen_element(int type, uint32_t *sum, uint32_t bits)
{
    if (cfg.sum_bytes == 8)
        set_double(sum, arch_as_float(bits));
    else
        *sum = arch_float_bits(type == ARCH_F16 ? arch_widen(ARCH_F16, bits) : arch_widen(ARCH_BF16, bits));
}

/* ---- Between registers and the staging memory ---- */

/* Keeps a fragment's accesses on different banks, in either layout and width. */
ARCH_DEVICE uint32_t staged_offset(uint32_t byte)
{
    return byte ^ (byte >> 3 & 0x10) ^ (byte >> 2 & 0x60) ^ (byte >> 4 & 0x20);
}

ARCH_DEVICE uint32_t staged_element(int row, int col, int bytes, bool by_rows)
{
    return staged_offset((by_rows ? row * chunk_cols() + col : col * cfg.a.frag_rows + row) * bytes);
}

/* The swizzled offset of this lane's first sum. */
ARCH_DEVICE uint32_t staged_lane(int lane, int bytes, bool by_rows)
{
    return staged_element(sum_row(lane, 0), sum_col(lane, 0), bytes, by_rows);
}

/* The line of a fragment, and the byte in it, whose address this lane gives to stmatrix. */
ARCH_DEVICE int stmatrix_line(int lane, bool by_rows)
{
    return by_rows ? lane % 16 : lane / 16 * 8 + lane % 8;
}

ARCH_DEVICE int stmatrix_byte(int lane, bool by_rows)
{
    return (by_rows ? lane / 16 : lane / 8 % 2) * PIECE;
}

/* `words` are fragment j's elements, side by side. */
ARCH_DEVICE void stage_fragment(arch_shared staging, int lane, const uint32_t *words, int j, int bytes,
                                bool by_rows)
{
    if (bytes == 2 && cfg.matrix_unit && ARCH_HAS(ARCH_STMATRIX)) {
        int line_bytes = 2 * (by_rows ? chunk_cols() : ARCH_MMA_SIDE);
        uint32_t mine =
            staged_offset(stmatrix_line(lane, by_rows) * line_bytes + stmatrix_byte(lane, by_rows));
        arch_stmatrix(4, !by_rows,
                      staging + join_offsets(mine, staged_element(0, j * ARCH_MMA_SIDE, 2, by_rows)), words);
        return;
    }
    int run = by_rows ? sum_run() : 1;
    ARCH_UNROLL
    for (int sum = 0; sum < frag_sums(); sum += run) {
        uint32_t fixed =
            staged_element(sum_row(0, sum), j * cfg.b.frag_rows + sum_col(0, sum), bytes, by_rows);
        uint32_t half = words[sum * bytes / 4] >> sum % 2 * 16;
        arch_shared_store(run * bytes, staging + join_offsets(staged_lane(lane, bytes, by_rows), fixed),
                          run * bytes == 2 ? &half : words + sum * bytes / 4);
    }
}

ARCH_DEVICE void stage_as(enum arch_type type, arch_shared staging, const uint32_t *z, bool by_rows)
{
    int lane = fresh_lane();
    ARCH_UNROLL
    for (int j = 0; j < cfg.chunk_frags; j++) {
        uint32_t narrow[cfg.frag_words / 2];
        if (is_narrow(type)) {
            narrow_sums(type, narrow, z + j * cfg.frag_words, cfg.frag_words);
            stage_fragment(staging, lane, narrow, j, cfg.sum_bytes / 2, by_rows);
        } else {
            stage_fragment(staging, lane, z + j * cfg.frag_words, j, cfg.sum_bytes, by_rows);
        }
    }
}

ARCH_DEVICE void stage_chunk(int type, arch_shared staging, const uint32_t *z, bool by_rows)
{
    if (!is_narrow(type))
        stage_as(cfg.sum_bytes == 8 ? ARCH_F64 : ARCH_F32, staging, z, by_rows);
    else if (cfg.sum_bytes == 8)
        stage_as(ARCH_F32, staging, z, by_rows);
    else if (type == ARCH_F16)
        stage_as(ARCH_F16, staging, z, by_rows);
    else
        stage_as(ARCH_BF16, staging, z, by_rows);
}

/* Each element goes to the first word of its sum. */
ARCH_DEVICE void unstage_as(arch_shared staging, uint32_t *x, int j, int bytes, bool by_rows)
{
    uint32_t mine =
        staged_lane(fresh_lane(), bytes, by_rows) ^ staged_element(0, j * cfg.b.frag_rows, bytes, by_rows);
    int run = by_rows && bytes == cfg.sum_bytes ? sum_run() : 1;
    ARCH_UNROLL
    for (int sum = 0; sum < frag_sums(); sum += run)
        arch_shared_load(run * bytes, x + sum * cfg.sum_bytes / 4,
                         staging + (mine ^ staged_element(sum_row(0, sum), sum_col(0, sum), bytes, by_rows)));
}

/* Reads fragment j of a chunk that fetch_chunk has staged, as sums. j need not be a constant. */
ARCH_DEVICE void unstage_fragment(const struct array *matrix, arch_shared staging, uint32_t *x, int j)
{
    bool narrow = is_narrow(matrix->type);
    if (narrow && matrix->by_rows)
        unstage_as(staging, x, j, cfg.sum_bytes / 2, true);
    else if (narrow)
        unstage_as(staging, x, j, cfg.sum_bytes / 2, false);
    else if (matrix->by_rows)
        unstage_as(staging, x, j, cfg.sum_bytes, true);
    else
        unstage_as(staging, x, j, cfg.sum_bytes, false);
    ARCH_UNROLL
    for (int w = 0; w < cfg.frag_words; w += cfg.sum_bytes / 4)
        if (narrow)
            widen_element(matrix->type, x + w, x[w]);
}

/* ---- Between the staging memory and the matrix ---- */

/* The part of a staged chunk that lies inside the matrix. */
struct window {
    char *corner;
    int64_t ld;
    int lines, length; /* the second in bytes */
    int pitch_bits;    /* a staged line has 2^pitch_bits bytes */
};

ARCH_DEVICE int log2_of(int power)
{
    return (power >= 2) + (power >= 4) + (power >= 8) + (power >= 16) + (power >= 32) + (power >= 64);
}

ARCH_DEVICE struct window window_of(const struct array *matrix, struct chunk chunk)
{
    int size_bits = log2_of(cfg.sum_bytes) - is_narrow(matrix->type);
    bool by_rows = matrix->by_rows;
    uint32_t line = by_rows ? chunk.row : chunk.col, position = by_rows ? chunk.col : chunk.row;
    struct window window = {
        entry_start(matrix, chunk.entry) + line * matrix->ld + (uint64_t)position * (1U << size_bits),
        matrix->ld, by_rows ? chunk.rows : chunk.cols, (by_rows ? chunk.cols : chunk.rows) << size_bits,
        (by_rows ? log2_of(chunk_cols()) : log2_of(cfg.a.frag_rows)) + size_bits};
    return window;
}

/* Moves this lane's bytes at one position of the lines. Several accesses go at a time, so that their
 * latencies overlap. */
ARCH_DEVICE void move_lines(struct window window, arch_shared staging, int line, int position, int jump,
                            int bytes, bool outward)
{
    enum { MOST = 4 };
    bool copies = !outward && bytes >= 4 && ARCH_HAS(ARCH_ASYNC_COPY); /* which need no registers */
    int fits = cfg.staging_bytes / ARCH_LANES / bytes; /* so that no batch passes the staging memory */
    int batch = copies ? 1 : least(least(MOST, fits), bytes == PIECE ? cfg.gather_loads : MOST);
    uint32_t once = staged_offset(jump << window.pitch_bits),
             twice = staged_offset(2 * jump << window.pitch_bits);
    char *far = window.corner + (uint32_t)line * window.ld + position;
    ARCH_ROLLED
    while (line < window.lines) {
        uint32_t words[MOST][PIECE / 4], first = staged_offset((line << window.pitch_bits) + position);
        ARCH_UNROLL
        for (int turn = 0; turn < 2 * batch; turn++) {
            int i = turn % batch;
            bool loads = turn < batch;
            arch_shared near = staging + (first ^ (i & 1 ? once : 0) ^ (i & 2 ? twice : 0));
            if (loads == outward) { /* in the staging memory, a line past the window does no harm */
                if (outward)
                    arch_shared_load(bytes, words[i], near);
                else if (!copies)
                    arch_shared_store(bytes, near, words[i]);
                continue;
            }
            if (!outward)
                clear_words(words[i], PIECE / 4);
            if (copies)
                arch_copy(ARCH_LOAD_DEFAULT, bytes, near, far, bytes);
            else if (line < window.lines && outward)
                arch_store(store_policy(), bytes, far, words[i]);
            else if (line < window.lines)
                arch_load(ARCH_LOAD_DEFAULT, bytes, words[i], far);
            line = (int)arch_afresh((uint32_t)(line + jump));
            far += (uint32_t)jump * window.ld;
        }
    }
}

/* In whole pieces if the window is made of them, else element by element. Some lanes stand side by side along
 * a line, and the rest take the next lines. */
ARCH_DEVICE void move_chunk(const struct array *matrix, struct chunk chunk, bool outward)
{
    struct window window = window_of(matrix, chunk);
    bool pieces = lines_aligned(matrix, window.corner) && window.length % PIECE == 0;
    int size_bits = pieces ? log2_of(PIECE) : log2_of(cfg.sum_bytes) - is_narrow(matrix->type);
    int lane_bits = least(window.pitch_bits - size_bits, log2_of(ARCH_LANES));
    int lane = fresh_lane(), line = lane >> lane_bits, jump = ARCH_LANES >> lane_bits;
    ARCH_ROLLED
    for (int position = (lane - (line << lane_bits)) << size_bits; position < window.length;
         position += ARCH_LANES << size_bits) {
        if (pieces)
            move_lines(window, chunk.staging, line, position, jump, PIECE, outward);
        else if (is_narrow(matrix->type))
            move_lines(window, chunk.staging, line, position, jump, cfg.sum_bytes / 2, outward);
        else
            move_lines(window, chunk.staging, line, position, jump, cfg.sum_bytes, outward);
    }
}

/* Whole warp. What lies outside the matrix is left as it was staged before. */
ARCH_DEVICE void fetch_chunk(const struct array *matrix, struct chunk chunk)
{
    arch_warp_sync(); /* the staging memory is free */
    move_chunk(matrix, chunk, false);
    if (ARCH_HAS(ARCH_ASYNC_COPY)) {
        arch_copy_commit();
        arch_copy_wait(0);
    }
    arch_warp_sync(); /* the chunk is staged */
}

/* Whole warp. Rounds the sums to the matrix's type, and writes them. */
ARCH_DEVICE void store_chunk(const struct array *matrix, struct chunk chunk, const uint32_t *z)
{
    arch_warp_sync(); /* the staging memory is free */
    if (matrix->by_rows)
        stage_chunk(matrix->type, chunk.staging, z, true);
    else
        stage_chunk(matrix->type, chunk.staging, z, false);
    arch_warp_sync(); /* the chunk is staged */
    move_chunk(matrix, chunk, true);
}

#endif
