/* Moving a chunk between a warp's registers and a matrix of any type, layout and alignment.
 *
 * It passes through the warp's staging memory, in the matrix's own type and layout, so that neighbouring
 * lanes reach neighbouring bytes of the matrix. An element is as wide as an accumulator, or half as wide. */
#ifndef GEMMLET_GEMM_KERNEL_EPILOGUE_STORE_SMEM_H
#define GEMMLET_GEMM_KERNEL_EPILOGUE_STORE_SMEM_H

#include "gemm/kernel/epilogue/chunk.h"

/* A lane's accumulators in one fragment. */
ARCH_DEVICE int frag_accs(void)
{
    return cfg.frag_words * 4 / cfg.acc_bytes;
}

/* ---- Types ---- */

ARCH_DEVICE bool is_narrow(int type)
{
    return cfg.acc_bytes == 8 ? type == ARCH_F32 : type == ARCH_F16 || type == ARCH_BF16;
}

/* Rounds `words` of accumulators into half as many. */
ARCH_DEVICE void narrow_accs(enum arch_type type, uint32_t *narrow, const uint32_t *acc, int words)
{
    ARCH_UNROLL
    for (int w = 0; w < words / 2; w++)
        narrow[w] = cfg.acc_bytes == 8
                        ? arch_float_bits((float)get_double(acc + 2 * w))
                        : arch_narrow(type, arch_as_float(acc[2 * w]), arch_as_float(acc[2 * w + 1]));
}

ARCH_DEVICE void widen_element(int type, uint32_t *element, uint32_t bits)
{
    if (cfg.acc_bytes == 8)
        set_double(element, arch_as_float(bits));
    else
        *element =
            arch_float_bits(type == ARCH_F16 ? arch_widen(ARCH_F16, bits) : arch_widen(ARCH_BF16, bits));
}

/* ---- Between registers and the staging memory ---- */

/* Keeps a fragment's accesses on different banks, in either layout and width. */
ARCH_DEVICE uint32_t staged_offset(uint32_t byte)
{
    return byte ^ (byte >> 3 & 0x10) ^ (byte >> 2 & 0x60) ^ (byte >> 4 & 0x20);
}

ARCH_DEVICE uint32_t staged_element(int row, int col, int bytes, bool by_rows)
{
    return staged_offset((by_rows ? row * chunk_cols() + col : col * cfg.frag_m + row) * bytes);
}

/* The line of a fragment, and the byte in it, whose address this lane gives to stmatrix. */
ARCH_DEVICE int stmatrix_line(int lane, bool by_rows)
{
    return by_rows ? lane % 16 : lane / 16 * 8 + lane % 8;
}

ARCH_DEVICE int stmatrix_byte(int lane, bool by_rows)
{
    return (by_rows ? lane / 16 : lane / 8 % 2) * VEC_BYTES;
}

/* Whether stmatrix and ldmatrix move fragments with elements of this size. */
ARCH_DEVICE bool moves_matrices(int bytes)
{
    return bytes == 2 && cfg.uses_mma && ARCH_HAS(ARCH_STMATRIX);
}

/* The swizzled offset that this lane gives them for the first fragment. */
ARCH_DEVICE uint32_t staged_matrix(int lane, bool by_rows)
{
    int line_bytes = 2 * (by_rows ? chunk_cols() : ARCH_MMA_SIDE);
    return staged_offset(stmatrix_line(lane, by_rows) * line_bytes + stmatrix_byte(lane, by_rows));
}

/* `words` are fragment j's elements, side by side. */
ARCH_DEVICE void stage_fragment(arch_shared staging, int lane, const uint32_t *words, int j, int bytes,
                                bool by_rows)
{
    if (moves_matrices(bytes)) {
        uint32_t fixed = staged_element(0, j * ARCH_MMA_SIDE, 2, by_rows);
        arch_stmatrix(4, !by_rows, staging + join_offsets(staged_matrix(lane, by_rows), fixed), words);
        return;
    }
    int run = by_rows ? acc_run() : 1;
    ARCH_UNROLL
    for (int element = 0; element < frag_accs(); element += run) {
        uint32_t fixed =
            staged_element(acc_row(0, element), j * cfg.frag_n + acc_col(0, element), bytes, by_rows);
        uint32_t half = words[element * bytes / 4] >> element % 2 * 16;
        arch_shared_store(
            run * bytes,
            staging + join_offsets(staged_element(acc_row(lane, 0), acc_col(lane, 0), bytes, by_rows), fixed),
            run * bytes == 2 ? &half : words + element * bytes / 4);
    }
}

ARCH_DEVICE void stage_chunk(enum arch_type type, arch_shared staging, const uint32_t *z, bool by_rows)
{
    int lane = fresh_lane();
    ARCH_UNROLL
    for (int j = 0; j < cfg.chunk_frags; j++) {
        uint32_t narrow[cfg.frag_words / 2];
        if (is_narrow(type)) {
            narrow_accs(type, narrow, z + j * cfg.frag_words, cfg.frag_words);
            stage_fragment(staging, lane, narrow, j, cfg.acc_bytes / 2, by_rows);
        } else {
            stage_fragment(staging, lane, z + j * cfg.frag_words, j, cfg.acc_bytes, by_rows);
        }
    }
}

/* Each element goes to the first word of its accumulator. */
ARCH_DEVICE void unstage_as(arch_shared staging, uint32_t *x, int j, int bytes, bool by_rows)
{
    int lane = fresh_lane(), run = by_rows && bytes == cfg.acc_bytes ? acc_run() : 1;
    uint32_t mine = staged_element(acc_row(lane, 0), acc_col(lane, 0), bytes, by_rows) ^
                    staged_element(0, j * cfg.frag_n, bytes, by_rows);
    ARCH_UNROLL
    for (int element = 0; element < frag_accs(); element += run)
        arch_shared_load(
            run * bytes, x + element * cfg.acc_bytes / 4,
            staging + (mine ^ staged_element(acc_row(0, element), acc_col(0, element), bytes, by_rows)));
}

ARCH_DEVICE void unstage_pairs(arch_shared staging, uint32_t *pairs, int j, bool by_rows)
{
    uint32_t fixed = staged_element(0, j * ARCH_MMA_SIDE, 2, by_rows);
    arch_ldmatrix(4, !by_rows, pairs, staging + (staged_matrix(fresh_lane(), by_rows) ^ fixed));
}

ARCH_DEVICE void widen_pairs(enum arch_type type, uint32_t *x, const uint32_t *pairs)
{
    ARCH_UNROLL
    for (int element = 0; element < 8; element++)
        x[element] = arch_float_bits(arch_widen(type, pairs[element / 2] >> element % 2 * 16));
}

/* Reads fragment j of a chunk that fetch_chunk has staged, as accumulators. j need not be a constant. */
ARCH_DEVICE void unstage_fragment(const struct array *matrix, arch_shared staging, uint32_t *x, int j)
{
    bool narrow = is_narrow(matrix->type);
    if (narrow && moves_matrices(cfg.acc_bytes / 2)) {
        uint32_t pairs[4];
        if (matrix->by_rows)
            unstage_pairs(staging, pairs, j, true);
        else
            unstage_pairs(staging, pairs, j, false);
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
    for (int w = 0; w < cfg.frag_words; w += cfg.acc_bytes / 4)
        if (narrow)
            widen_element(matrix->type, x + w, x[w]);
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
    struct window window = {start,
                            matrix->ld,
                            (uint32_t)(by_rows ? chunk.at.row : chunk.at.col),
                            (uint32_t)(by_rows ? chunk.at.col : chunk.at.row),
                            by_rows ? chunk.rows : chunk.cols,
                            by_rows ? chunk.cols : chunk.rows,
                            by_rows ? chunk_cols() : cfg.frag_m};
    return window;
}

ARCH_DEVICE char *window_at(struct window window, int line, int position, int bytes)
{
    return window.start + (window.line + line) * window.ld + (uint64_t)(window.position + position) * bytes;
}

/* A chunk's corner is always a whole number of 16-byte vectors along its line. */
ARCH_DEVICE bool has_vecs_of(struct window window, int bytes)
{
    return ((uint64_t)window.start | (uint64_t)window.ld | (uint32_t)(window.length * bytes)) % VEC_BYTES ==
           0;
}

/* Writes a window in accesses of `width` bytes. Every choice here is a constant, because a warp that has a
 * scheduler to itself takes several clocks over each instruction that waits for the one before. */
ARCH_DEVICE void write_window(struct window window, arch_shared staging, int bytes, int width)
{
    enum { MOST = 8 };                                                       /* accesses in flight */
    int run = width / bytes, across = least(window.pitch / run, ARCH_LANES); /* lanes side by side */
    int jump = ARCH_LANES / across, spans = window.pitch / run / across;     /* the second make up a line */
    int usual = cfg.mma == MMA_PLAIN ? arch_type_bytes(input_type()) : cfg.acc_bytes;
    bool rare = width != VEC_BYTES && arch_type_bytes(input_type()) > 1 &&
                bytes != usual;                                    /* so its code is kept small */
    int all = (chunk_words() * 4 / cfg.acc_bytes + run - 1) / run; /* of a lane, for the whole chunk */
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

ARCH_DEVICE void write_chunk(struct window window, arch_shared staging, int bytes)
{
    arch_warp_sync(); /* the chunk is staged */
    if (has_vecs_of(window, bytes))
        write_window(window, staging, bytes, VEC_BYTES);
    else
        write_window(window, staging, bytes, bytes);
}

ARCH_DEVICE void store_laid_out(const struct array *matrix, char *start, struct chunk chunk,
                                const uint32_t *z, bool by_rows)
{
    struct window window = window_of(matrix, start, chunk, by_rows);
    if (!is_narrow(matrix->type)) {
        stage_chunk(cfg.acc_bytes == 8 ? ARCH_F64 : ARCH_F32, chunk.staging, z, by_rows);
        write_chunk(window, chunk.staging, cfg.acc_bytes);
        return;
    }
    if (cfg.acc_bytes == 8)
        stage_chunk(ARCH_F32, chunk.staging, z, by_rows);
    else if (matrix->type == ARCH_F16)
        stage_chunk(ARCH_F16, chunk.staging, z, by_rows);
    else
        stage_chunk(ARCH_BF16, chunk.staging, z, by_rows);
    write_chunk(window, chunk.staging, cfg.acc_bytes / 2);
}

/* Whole warp. Rounds the accumulators to the matrix's type, and writes them. */
ARCH_DEVICE void store_chunk(const struct array *matrix, struct chunk chunk, const uint32_t *z)
{
    char *start = batch_start(matrix, chunk.at.batch);
    arch_warp_sync(); /* the staging memory is free */
    if (matrix->by_rows)
        store_laid_out(matrix, start, chunk, z, true);
    else
        store_laid_out(matrix, start, chunk, z, false);
}

ARCH_DEVICE int log2_of(int power)
{
    return (power >= 2) + (power >= 4) + (power >= 8) + (power >= 16) + (power >= 32) + (power >= 64);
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
            if (inside[i] && copies)
                arch_copy(ARCH_LOAD_DEFAULT, width, staging + staged_offset(byte),
                          corner + line * window.ld + position, width);
            else if (inside[i])
                arch_load(ARCH_LOAD_DEFAULT, width, words[i], corner + line * window.ld + position);
        }
        ARCH_UNROLL
        for (int i = 0; i < batch && !copies; i++)
            if (inside[i])
                arch_shared_store(
                    width,
                    staging + join_offsets(staged_offset(first), staged_offset(i * ARCH_LANES * width)),
                    words[i]);
    }
}

/* Whole warp. What lies outside the matrix is left as it was staged before. */
ARCH_DEVICE void fetch_chunk(const struct array *matrix, struct chunk chunk)
{
    struct window window = window_of(matrix, batch_start(matrix, chunk.at.batch), chunk, matrix->by_rows);
    bool narrow = is_narrow(matrix->type);
    int bytes = cfg.acc_bytes >> narrow;
    int pitch_bits =
        (matrix->by_rows ? log2_of(chunk_cols()) : log2_of(cfg.frag_m)) + log2_of(cfg.acc_bytes) - narrow;
    arch_warp_sync(); /* the staging memory is free */
    if (has_vecs_of(window, bytes))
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

#endif
