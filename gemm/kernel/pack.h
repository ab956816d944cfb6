/* The packing kernel: copies inputs into scratch memory in which every line is aligned, transposing them or
 * rounding them from f32 if it must. What it leaves after the end of a line is arbitrary, like any padding.
 */
#ifndef GEMMLET_GEMM_KERNEL_PACK_H
#define GEMMLET_GEMM_KERNEL_PACK_H

#include "gemm/kernel/cleave.h"
#include "gemm/kernel/unaligned.h"

/* Where a piece's worth of elements comes from. */
struct origin {
    const char *start, *from; /* its batch entry, and itself */
    int bytes;                /* from there to the end of its line; 0 or less for padding */
};

ARCH_DEVICE int piece_elements(void)
{
    return PIECE / cfg.element_bytes;
}

ARCH_DEVICE bool rounds(const struct pack_job *job)
{
    return cfg.type && job->from.type == ARCH_F32;
}

ARCH_DEVICE struct origin find_origin(const struct pack_job *job, bool exists, int entry, int line, int piece)
{
    int bytes = rounds(job) ? 4 : cfg.element_bytes, position = piece * piece_elements();
    struct origin origin = {0, 0, exists ? (job->length - position) * bytes : 0};
    if (origin.bytes > 0) {
        origin.start = entry_start(&job->from, entry);
        origin.from = origin.start + line * job->from.ld + position * bytes;
    }
    return origin;
}

/* Reads the 16 bytes that stand `skip` past each origin. No load is waited for until all are on their way. */
ARCH_DEVICE void read_bytes(const struct pack_job *job, const struct origin *origins, int skip,
                            uint32_t *words)
{
    uint32_t pairs[PACK_PIECES][2 * PIECE / 4];
    int shifts[PACK_PIECES];
    ARCH_UNROLL
    for (int i = 0; i < PACK_PIECES; i++) {
        shifts[i] = 0;
        ARCH_UNROLL
        for (int w = 0; w < 2 * PIECE / 4; w++)
            pairs[i][w] = 0;
        if (origins[i].bytes <= skip)
            continue;
        const char *from = origins[i].from + skip;
        if (straddle_fits(from, origins[i].start, job->from.extent)) {
            shifts[i] = misalignment(from);
            arch_load(ARCH_LOAD_DEFAULT, PIECE, pairs[i], from - shifts[i]);
            if (shifts[i] > 0)
                arch_load(ARCH_LOAD_DEFAULT, PIECE, pairs[i] + 4, from - shifts[i] + PIECE);
        } else {
            load_elements(pairs[i], from, cfg.element_bytes, (origins[i].bytes - skip) / cfg.element_bytes);
        }
    }
    ARCH_UNROLL
    for (int i = 0; i < PACK_PIECES; i++)
        shift_straddle(words + 4 * i, pairs[i], shifts[i]);
}

/* Fills a piece of the kernel's type for each origin. */
ARCH_DEVICE void read_pieces(const struct pack_job *job, const struct origin *origins, uint32_t *words)
{
    read_bytes(job, origins, 0, words);
    if (!rounds(job))
        return;
    uint32_t more[4 * PACK_PIECES];
    read_bytes(job, origins, PIECE, more);
    ARCH_UNROLL
    for (int w = 0; w < 4 * PACK_PIECES; w++) {
        const uint32_t *pair = (w % 4 < 2 ? words : more) + w / 4 * 4 + w % 2 * 2;
        words[w] = arch_narrow(input_type(), arch_as_float(pair[0]), arch_as_float(pair[1]));
    }
}

ARCH_DEVICE void await_inputs(const struct origin *origins, bool early)
{
    ARCH_UNROLL
    for (int i = 0; i < PACK_PIECES; i++)
        if (early && origins[i].bytes > 0)
            arch_prefetch(origins[i].from);
    arch_wait_for_predecessor();
    arch_launch_dependents();
}

ARCH_DEVICE void copy_pieces(const struct pack_job *job, int block, bool early)
{
    int first = block * PACK_THREADS * PACK_PIECES + arch_thread();
    struct origin origins[PACK_PIECES];
    uint32_t words[4 * PACK_PIECES];
    ARCH_UNROLL
    for (int i = 0; i < PACK_PIECES; i++) {
        int unit = first + i * PACK_THREADS;
        int line = quotient(unit, job->line_pieces), entry = quotient(line, job->entry_lines);
        origins[i] = find_origin(job, unit < job->units, entry, line - entry * job->entry_lines.by,
                                 unit - line * job->line_pieces.by);
    }
    await_inputs(origins, early);
    read_pieces(job, origins, words);
    ARCH_UNROLL
    for (int i = 0; i < PACK_PIECES; i++)
        if (first + i * PACK_THREADS < job->units) /* the padding too, which streaming kernels may read */
            arch_store(ARCH_STORE_DEFAULT, PIECE, job->to + (int64_t)(first + i * PACK_THREADS) * PIECE,
                       words + 4 * i);
}

/* Word `w` of a square's column. */
ARCH_DEVICE uint32_t column_word(const uint32_t *square, int column, int w)
{
    int bytes = cfg.element_bytes;
    if (bytes >= 4)
        return square[4 * (w * 4 / bytes) + column * bytes / 4 + w % (bytes / 4)];
    uint32_t word = 0;
    ARCH_UNROLL
    for (int e = 0; e < 4 / bytes; e++) {
        uint32_t holder = square[4 * (w * 4 / bytes + e) + column * bytes / 4];
        word |= (holder >> column * bytes % 4 * 8 & ((1U << 8 * bytes) - 1)) << e * bytes * 8;
    }
    return word;
}

/* A thread transposes its square in registers. A warp reads whole sectors, and writes whole cache lines. */
ARCH_DEVICE void transpose_square(const struct pack_job *job, int block, bool early)
{
    int unit = block * PACK_THREADS + arch_thread(), side = piece_elements();
    int band = quotient(unit / PACK_SQUARES, job->line_pieces), entry = quotient(band, job->entry_lines);
    int piece = unit / PACK_SQUARES - band * job->line_pieces.by;
    int first = ((band - entry * job->entry_lines.by) * PACK_SQUARES + unit % PACK_SQUARES) * side;
    uint32_t square[4 * (PIECE / cfg.element_bytes + PACK_PIECES)];
    ARCH_UNROLL
    for (int line = 0; line < side; line += PACK_PIECES) {
        struct origin origins[PACK_PIECES];
        ARCH_UNROLL
        for (int i = 0; i < PACK_PIECES; i++)
            origins[i] =
                find_origin(job, unit < job->units && line + i < side && first + line + i < job->lines, entry,
                            first + line + i, piece);
        if (line == 0)
            await_inputs(origins, early);
        read_pieces(job, origins, square + 4 * line);
    }
    if (unit >= job->units || first >= job->lines)
        return;
    char *to = job->to + ((int64_t)entry * job->length + piece * side) * job->ld + first * cfg.element_bytes;
    ARCH_UNROLL
    for (int column = 0; column < side; column++) {
        uint32_t words[PIECE / 4];
        ARCH_UNROLL
        for (int w = 0; w < PIECE / 4; w++)
            words[w] = column_word(square, column, w);
        if (piece * side + column < job->length)
            arch_store(ARCH_STORE_DEFAULT, PIECE, to + column * job->ld, words);
    }
}

ARCH_KERNEL(cfg.threads, cfg.blocks) gemmlet_pack(ARCH_GRID_CONSTANT struct pack_params params)
{
    int block = arch_block();
    const struct pack_job *job =
        &params.jobs[(block >= params.jobs[1].first_block) + (block >= params.jobs[2].first_block)];
    if (cfg.limbs > 1)
        cleave_band(job, block - job->first_block);
    else if (cfg.only_k_major && job->transposes)
        transpose_square(job, block - job->first_block, block < params.early_blocks);
    else
        copy_pieces(job, block - job->first_block, block < params.early_blocks);
}

#endif
