/* The packing kernel: copies 16-bit inputs into scratch memory in which every line is aligned.
 * What it leaves after the end of a line is arbitrary, like any padding. */
#ifndef GEMMLET_GEMM_KERNEL_PACK_H
#define GEMMLET_GEMM_KERNEL_PACK_H

#include "gemm/kernel/unaligned.h"

/* Where a piece of the packed copy comes from. */
struct origin {
    const char *start, *from; /* its batch entry, and itself */
    int bytes;                /* from there to the end of its line; 0 or less for padding */
};

ARCH_DEVICE struct origin find_origin(const struct pack_job *job, int piece)
{
    int line = quotient(piece, job->line_pieces), entry = quotient(line, job->entry_lines);
    int byte = (piece - line * job->line_pieces.by) * PIECE;
    struct origin origin = {0, 0, piece < job->pieces ? job->length - byte : 0};
    if (origin.bytes > 0) {
        origin.start = job->from.data + entry * job->from.stride;
        origin.from = origin.start + (line - entry * job->entry_lines.by) * job->from.ld + byte;
    }
    return origin;
}

ARCH_KERNEL(PACK_THREADS, 1) gemmlet_pack(ARCH_GRID_CONSTANT struct pack_params params)
{
    bool second = arch_block() >= params.first_blocks;
    const struct pack_job *job = &params.jobs[second];
    int first =
        (arch_block() - (second ? params.first_blocks : 0)) * PACK_THREADS * PACK_PIECES + arch_thread();
    uint32_t pairs[PACK_PIECES][2 * PIECE / 4];
    int skips[PACK_PIECES];
    struct origin origins[PACK_PIECES];
    arch_launch_dependents();
    ARCH_UNROLL
    for (int i = 0; i < PACK_PIECES; i++) {
        origins[i] = find_origin(job, first + i * PACK_THREADS);
        if (arch_block() < params.early_blocks && origins[i].bytes > 0)
            arch_prefetch(origins[i].from);
    }
    arch_wait_for_predecessor();

    ARCH_UNROLL
    for (int i = 0; i < PACK_PIECES; i++) {
        const char *from = origins[i].from;
        skips[i] = -1;
        if (origins[i].bytes <= 0)
            continue;
        if (straddle_fits(from, origins[i].start, job->from.extent)) {
            skips[i] = misalignment(from);
            load_straddle(pairs[i], from);
        } else {
            skips[i] = 0;
            load_elements(pairs[i], from, origins[i].bytes / cfg.element_bytes);
            pairs[i][4] = pairs[i][5] = pairs[i][6] = pairs[i][7] = 0;
        }
    }
    ARCH_UNROLL
    for (int i = 0; i < PACK_PIECES; i++) {
        if (skips[i] < 0)
            continue;
        uint32_t words[PIECE / 4];
        shift_straddle(words, pairs[i], skips[i]);
        arch_store(ARCH_STORE_DEFAULT, PIECE, job->to + (int64_t)(first + i * PACK_THREADS) * PIECE, words);
    }
}

#endif
