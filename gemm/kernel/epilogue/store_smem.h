/* Moving a chunk between a warp's registers and a matrix of any type, layout and alignment.
 *
 * It passes through the warp's staging memory, in the matrix's own type and layout, so that neighbouring
 * lanes reach neighbouring bytes of the matrix. An element is as wide as an accumulator, or half as wide. */
#ifndef GEMMLET_GEMM_KERNEL_EPILOGUE_STORE_SMEM_H
#define GEMMLET_GEMM_KERNEL_EPILOGUE_STORE_SMEM_H

#include "gemm/kernel/epilogue/chunk.h"

/* ---- Types ---- */

ARCH_DEVICE bool is_narrow(int type)
{
    return cfg.acc_bytes == 8 ? type == ARCH_F32 : type == ARCH_F16 || type == ARCH_BF16;
}

/* A lean kernel's matrices all have the inputs' type. */
ARCH_DEVICE int matrix_type(int type)
{
    return cfg.lean ? cfg.type : type;
}

/* The element of a narrow type in the low bits of a word. */
ARCH_DEVICE number widen(int type, uint32_t bits)
{
    if (cfg.acc_bytes == 8)
        return number_of(arch_as_float(bits));
    return arch_float_bits(type == ARCH_F16 ? arch_widen(ARCH_F16, bits) : arch_widen(ARCH_BF16, bits));
}

/* ---- Between registers and the staging memory ---- */

/* How a row of fragments lies there. Every field must be a constant. */
struct layout {
    int bytes, frags; /* bytes of an element, and fragments in the row */
    bool by_rows;
    bool is_box; /* it has TMA's swizzle, which is as long as a line, and not staged_offset's */
};

/* Keeps a fragment's accesses on different banks, in either layout and width. */
ARCH_DEVICE uint32_t staged_offset(uint32_t byte)
{
    return byte ^ (byte >> 3 & 0x10) ^ (byte >> 2 & 0x60) ^ (byte >> 4 & 0x20);
}

ARCH_DEVICE uint32_t staged_element(struct layout layout, int row, int col)
{
    int line_bytes = layout.bytes * (layout.by_rows ? layout.frags * cfg.frag_n : cfg.frag_m);
    uint32_t byte = (layout.by_rows ? row : col) * line_bytes + (layout.by_rows ? col : row) * layout.bytes;
    return layout.is_box ? byte ^ (byte >> 3 & (line_bytes - VEC_BYTES)) : staged_offset(byte);
}

/* Whether stmatrix and ldmatrix move fragments with elements of this size. */
ARCH_DEVICE bool moves_matrices(int bytes)
{
    return bytes == 2 && cfg.uses_mma && ARCH_HAS(ARCH_STMATRIX);
}

/* A lane's part of its offsets: that of its first accumulator, or of the line that it gives stmatrix. */
ARCH_DEVICE uint32_t staged_lane(struct layout layout, int lane)
{
    if (!moves_matrices(layout.bytes))
        return staged_element(layout, acc_row(lane, 0), acc_col(lane, 0));
    return layout.by_rows ? staged_element(layout, lane % 16, lane / 16 * 8)
                          : staged_element(layout, lane / 8 % 2 * 8, lane / 16 * 8 + lane % 8);
}

/* Whole warp. Writes fragment j from its elements, which stand side by side in `x`, or else reads it. Only
 * ldmatrix leaves them so; other loads put each in the first word of its accumulator. */
ARCH_DEVICE void move_fragment(bool writes, struct layout layout, arch_shared staging, uint32_t lane_part,
                               int j, uint32_t *x)
{
    int bytes = layout.bytes, run = layout.by_rows && (writes || bytes == cfg.acc_bytes) ? acc_run() : 1;
    bool joins = writes || layout.is_box; /* ptxas would merge a chunk's loads, and then move every word */
    ARCH_UNROLL
    for (int e = 0; e < frag_accs(); e += moves_matrices(bytes) ? frag_accs() : run) {
        uint32_t fixed = staged_element(layout, acc_row(0, e), j * cfg.frag_n + acc_col(0, e));
        arch_shared at = staging + (joins ? join_offsets(lane_part, fixed) : lane_part ^ fixed);
        uint32_t half = writes ? x[e * bytes / 4] >> e % 2 * 16 : 0;
        if (moves_matrices(bytes) && writes)
            arch_stmatrix(4, !layout.by_rows, at, x);
        else if (moves_matrices(bytes))
            arch_ldmatrix(4, !layout.by_rows, x, at);
        else if (writes)
            arch_shared_store(run * bytes, at, run * bytes == 2 ? &half : x + e * bytes / 4);
        else
            arch_shared_load(run * bytes, x + e * cfg.acc_bytes / 4, at);
    }
}

ARCH_DEVICE void widen_pairs(enum arch_type type, uint32_t *x, const uint32_t *pairs)
{
    ARCH_UNROLL
    for (int element = 0; element < 8; element++)
        x[element] = arch_float_bits(arch_widen(type, pairs[element / 2] >> element % 2 * 16));
}

/* Whole warp. Writes a row of fragments of accumulators, rounded to `type`; or else reads a box's. */
ARCH_DEVICE void move_row(bool writes, enum arch_type type, struct layout layout, arch_shared staging,
                          int lane, uint32_t *acc)
{
    bool narrow = layout.bytes < cfg.acc_bytes;
    uint32_t lane_part = staged_lane(layout, lane), rounded[cfg.frag_words / 2];
    ARCH_UNROLL
    for (int j = 0; j < layout.frags; j++, acc += cfg.frag_words) {
        ARCH_UNROLL
        for (int w = 0; w < cfg.frag_words / 2 && narrow && writes; w++)
            rounded[w] = cfg.acc_bytes == 8
                             ? arch_float_bits((float)get_real(acc, w))
                             : arch_narrow(type, arch_as_float(acc[2 * w]), arch_as_float(acc[2 * w + 1]));
        move_fragment(writes, layout, staging, lane_part, j, narrow ? rounded : acc);
        if (narrow && !writes)
            widen_pairs(type, acc, rounded);
    }
}

ARCH_DEVICE void unstage_as(arch_shared staging, uint32_t *x, int j, int bytes, bool by_rows)
{
    const struct layout layout = {bytes, cfg.chunk_frags, by_rows, false};
    uint32_t lane_part = staged_lane(layout, fresh_lane()) ^ staged_element(layout, 0, j * cfg.frag_n);
    move_fragment(false, layout, staging, lane_part, 0, x);
}

/* Reads fragment j of a chunk that fetch_chunk has staged, as accumulators. j need not be a constant. */
ARCH_DEVICE void unstage_fragment(const struct array *matrix, arch_shared staging, uint32_t *x, int j)
{
    bool narrow = is_narrow(matrix->type);
    if (narrow && moves_matrices(cfg.acc_bytes / 2)) {
        uint32_t pairs[4];
        if (matrix->by_rows)
            unstage_as(staging, pairs, j, 2, true);
        else
            unstage_as(staging, pairs, j, 2, false);
        if (matrix->type == ARCH_F16)
            widen_pairs(ARCH_F16, x, pairs);
        else
            widen_pairs(ARCH_BF16, x, pairs);
        return;
    }
    if (narrow && matrix->by_rows)
        unstage_as(staging, x, j, cfg.acc_bytes / 2, true);
    else if (narrow)
        unstage_as(staging, x, j, cfg.acc_bytes / 2, false);
    else if (matrix->by_rows)
        unstage_as(staging, x, j, cfg.acc_bytes, true);
    else
        unstage_as(staging, x, j, cfg.acc_bytes, false);
    ARCH_UNROLL
    for (int i = 0; i < frag_accs(); i++)
        if (narrow)
            set_number(x, i, widen(matrix->type, x[i * cfg.acc_bytes / 4]));
}

/* ---- Between the staging memory and the matrix ---- */

/* The part of a chunk that lies inside a matrix. */
struct window {
    char *start; /* of one matrix of the batch */
    int64_t ld;
    uint32_t line, position; /* of the corner */
    int lines, length;
    int pitch; /* of a staged line. This, `position` and `length` count elements. */
};

ARCH_DEVICE struct window window_of(const struct array *matrix, char *start, struct chunk chunk, bool by_rows)
{
    uint32_t row = chunk.at.row, col = chunk.at.col;
    struct window rows = {start, matrix->ld, row, col, chunk.rows, chunk.cols, chunk_cols()};
    struct window cols = {start, matrix->ld, col, row, chunk.cols, chunk.rows, cfg.frag_m};
    return by_rows ? rows : cols;
}

ARCH_DEVICE char *window_at(struct window window, int line, int position, int bytes)
{
    return window.start + (window.line + line) * window.ld + (uint64_t)(window.position + position) * bytes;
}

/* Except in a group, a chunk's corner is a whole number of 16-byte vectors along its line. */
ARCH_DEVICE bool has_vecs_of(struct window window, int bytes)
{
    uint32_t ends = (window.length | (cfg.grouped ? window.position : 0)) * bytes;
    return ((uint64_t)window.start | window.ld | ends) % VEC_BYTES == 0;
}

/* Writes a window in accesses of `width` bytes. Every choice here is a constant, because a warp that has a
 * scheduler to itself takes several clocks over each instruction that waits for the one before. */
ARCH_DEVICE void write_window(struct window window, arch_shared staging, int bytes, int width)
{
    enum { MOST = 8 };                                                       /* accesses in flight */
    int run = width / bytes, across = least(window.pitch / run, ARCH_LANES); /* lanes side by side */
    int jump = ARCH_LANES / across, spans = window.pitch / run / across;     /* spans make up a line */
    int input = arch_type_bytes(input_type()), usual = cfg.mma == MMA_PLAIN ? input : cfg.acc_bytes;
    bool rare =
        width != VEC_BYTES && (cfg.grouped || (input > 1 && bytes != usual)); /* so its code is kept small */
    int all = (cfg.chunk_frags * frag_accs() + run - 1) / run; /* of a lane, for the whole chunk */
    int batch = least(all, rare ? 2 : width == VEC_BYTES ? least(4, cfg.gather_loads) : MOST);
    int lane = fresh_lane(), position = lane % across * run;
    char *far = window_at(window, lane / across, position, bytes);
    ARCH_ROLLED
    for (int line = lane / across; line < window.lines; line += batch / spans * jump) {
        uint32_t words[MOST][VEC_BYTES / 4], first = staged_offset((line * window.pitch + position) * bytes);
        ARCH_UNROLL
        for (int i = 0; i < batch; i++) /* what lies past the window does no harm */
            arch_shared_load(width, words[i],
                             staging + join_offsets(first, staged_offset(i * ARCH_LANES * width)));
        ARCH_UNROLL
        for (int i = 0; i < batch; i++) {
            if (line + i / spans * jump < window.lines &&
                position + i % spans * ARCH_LANES * run < window.length)
                arch_store(store_policy(), width, far + i % spans * ARCH_LANES * width, words[i]);
            far += (i + 1) % spans == 0 ? jump * window.ld : 0;
        }
    }
}

ARCH_DEVICE void store_as(const struct array *matrix, char *start, struct chunk chunk, uint32_t *z, int bytes,
                          bool by_rows)
{
    struct window window = window_of(matrix, start, chunk, by_rows);
    const struct layout layout = {bytes, cfg.chunk_frags, by_rows, false};
    if (bytes == 2 && matrix_type(matrix->type) == ARCH_F16)
        move_row(true, ARCH_F16, layout, chunk.staging, fresh_lane(), z);
    else
        move_row(true, bytes == 2 ? ARCH_BF16 : ARCH_F32, layout, chunk.staging, fresh_lane(), z);
    arch_warp_sync(); /* the chunk is staged */
    if (is_indexed(matrix))
        return;
    if (has_vecs_of(window, bytes))
        write_window(window, chunk.staging, bytes, VEC_BYTES);
    else
        write_window(window, chunk.staging, bytes, bytes);
}

ARCH_DEVICE int log2_of(int power)
{
    return (power >= 2) + (power >= 4) + (power >= 8) + (power >= 16) + (power >= 32) + (power >= 64);
}

/* A staged line of a chunk of the matrix has 2 to the power of this many bytes. */
ARCH_DEVICE int pitch_bits_of(const struct array *matrix)
{
    int line_bits = matrix->by_rows ? log2_of(chunk_cols()) : log2_of(cfg.frag_m);
    return line_bits + log2_of(cfg.acc_bytes) - is_narrow(matrix->type);
}

ARCH_DEVICE void move_piece(bool writes, int width, char *far, arch_shared near)
{
    uint32_t words[VEC_BYTES / 4] = {0, 0, 0, 0};
    if (writes)
        arch_shared_load(width, words, near);
    if (far && writes)
        arch_store(store_policy(), width, far, words);
    if (far && !writes)
        arch_load(ARCH_LOAD_DEFAULT, width, words, far);
    if (!writes)
        arch_shared_store(width, near, words);
}

/* Whole warp. Writes a staged chunk to a matrix whose lines come through an index, or else stages it, with
 * zeros for a line that is not there. One small loop serves every type and layout. */
ARCH_DEVICE void move_indexed(bool writes, const struct array *matrix, struct chunk chunk)
{
    struct window window = window_of(matrix, matrix->data, chunk, matrix->by_rows);
    int bytes = cfg.acc_bytes >> is_narrow(matrix->type), pitch_bits = pitch_bits_of(matrix);
    int width = has_vecs_of(window, bytes) ? VEC_BYTES : bytes;
    ARCH_ROLLED
    for (int byte = fresh_lane() * width; byte < window.lines << pitch_bits; byte += ARCH_LANES * width) {
        int line = byte >> pitch_bits, position = byte - (line << pitch_bits);
        int found = memory_line(matrix, (int)window.line + line);
        if (position >= window.length * bytes)
            continue;
        char *far =
            found < 0 ? 0 : window.start + found * window.ld + ((int64_t)window.position * bytes + position);
        arch_shared near = chunk.staging + staged_offset(byte);
        if (width == VEC_BYTES)
            move_piece(writes, VEC_BYTES, far, near);
        else if (width == cfg.acc_bytes)
            move_piece(writes, cfg.acc_bytes, far, near);
        else
            move_piece(writes, cfg.acc_bytes / 2, far, near);
    }
}

/* Whole warp. Rounds the accumulators to the matrix's type, and writes them. */
ARCH_DEVICE void store_chunk(const struct array *matrix, struct chunk chunk, uint32_t *z)
{
    char *start = batch_start(matrix, chunk.at.batch);
    arch_warp_sync(); /* the staging memory is free */
    if (matrix->by_rows && !is_narrow(matrix_type(matrix->type)))
        store_as(matrix, start, chunk, z, cfg.acc_bytes, true);
    else if (matrix->by_rows)
        store_as(matrix, start, chunk, z, cfg.acc_bytes / 2, true);
    else if (!is_narrow(matrix_type(matrix->type)))
        store_as(matrix, start, chunk, z, cfg.acc_bytes, false);
    else
        store_as(matrix, start, chunk, z, cfg.acc_bytes / 2, false);
    if (is_indexed(matrix))
        move_indexed(true, matrix, chunk);
}

/* Reads a window in accesses of `width` bytes. Its time goes to waiting for memory, so this code is small
 * rather than quick. A staged line has 2^pitch_bits bytes. */
ARCH_DEVICE void read_window(struct window window, arch_shared staging, int bytes, int pitch_bits, int width)
{
    enum { MOST = 4 };                                     /* accesses in flight */
    bool copies = width >= 4 && ARCH_HAS(ARCH_ASYNC_COPY); /* which need no registers */
    int batch = copies ? 1 : width == VEC_BYTES ? 2 : MOST;
    const char *corner = window_at(window, 0, 0, bytes);
    ARCH_ROLLED
    for (int first = fresh_lane() * width; first < window.lines << pitch_bits;
         first += batch * ARCH_LANES * width) {
        uint32_t words[MOST][VEC_BYTES / 4];
        bool inside[MOST];
        ARCH_UNROLL
        for (int i = 0; i < batch; i++) {
            uint32_t byte = first + i * ARCH_LANES * width, line = byte >> pitch_bits;
            uint32_t position = byte - (line << pitch_bits);
            inside[i] = (int)line < window.lines && (int)position < window.length * bytes;
            clear_words(words[i], VEC_BYTES / 4);
            const char *from = corner + line * window.ld + position;
            if (inside[i] && copies)
                arch_copy(ARCH_LOAD_DEFAULT, width, staging + staged_offset(byte), from, width);
            else if (inside[i])
                arch_load(ARCH_LOAD_DEFAULT, width, words[i], from);
        }
        ARCH_UNROLL
        for (int i = 0; i < batch && !copies; i++) {
            uint32_t offset = join_offsets(staged_offset(first), staged_offset(i * ARCH_LANES * width));
            if (inside[i])
                arch_shared_store(width, staging + offset, words[i]);
        }
    }
}

/* Whole warp. What lies outside the matrix is left as it was staged before. */
ARCH_DEVICE void fetch_chunk(const struct array *matrix, struct chunk chunk)
{
    struct window window = window_of(matrix, batch_start(matrix, chunk.at.batch), chunk, matrix->by_rows);
    bool narrow = is_narrow(matrix->type);
    int bytes = cfg.acc_bytes >> narrow, pitch_bits = pitch_bits_of(matrix);
    arch_warp_sync(); /* the staging memory is free */
    if (is_indexed(matrix))
        move_indexed(false, matrix, chunk);
    else if (has_vecs_of(window, bytes))
        read_window(window, chunk.staging, bytes, pitch_bits, VEC_BYTES);
    else if (narrow)
        read_window(window, chunk.staging, bytes, pitch_bits, cfg.acc_bytes / 2);
    else
        read_window(window, chunk.staging, bytes, pitch_bits, cfg.acc_bytes);
    if (ARCH_HAS(ARCH_ASYNC_COPY)) {
        arch_copy_commit();
        arch_copy_wait(0);
    }
    arch_warp_sync(); /* the chunk is staged */
}

/* Whole warp. Brings its part of a matrix into L2. */
ARCH_DEVICE void prefetch_matrix(const struct array *matrix, struct warp_tile tile)
{
    ARCH_ROLLED
    for (int i = 0; i < cfg.frags_m && !is_indexed(matrix); i++, tile.row += cfg.frag_pitch) {
        struct chunk strip = {tile, least(tile.m_end - tile.row, cfg.frag_m),
                              least(tile.n_end - tile.col, tile.frags * cfg.frag_n), 0};
        struct window window = window_of(matrix, batch_start(matrix, tile.batch), strip, matrix->by_rows);
        int bytes = cfg.acc_bytes >> is_narrow(matrix->type), step = 128 / cfg.acc_bytes;
        ARCH_ROLLED
        for (int line = fresh_lane(); line < window.lines && window.length > 0; line += ARCH_LANES) {
            ARCH_ROLLED
            for (int position = 0; position < window.length + step - 1;
                 position += step) /* and its last element */
                arch_prefetch(window_at(window, line, least(position, window.length - 1), bytes));
        }
    }
}

#endif
