/* Packing an input transposed. */

#include "gemm/kernel/pack/copy.h"

/* Word `w` of a square's column. */
ARCH_DEVICE uint32_t column_word(const uint32_t *square, int column, int w)
{
    int bytes = packed_bytes();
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
    int unit = block * PACK_THREADS + arch_thread(), side = vec_elements();
    int band = quotient(unit / PACK_SQUARES, job->line_vecs), batch = quotient(band, job->batch_lines);
    int vec = unit / PACK_SQUARES - band * job->line_vecs.by;
    int first = ((band - batch * job->batch_lines.by) * PACK_SQUARES + unit % PACK_SQUARES) * side;
    uint32_t square[4 * (8 * VEC_BYTES / cfg.operands[OPERAND_A].bits + PACK_VECS)];
    ARCH_UNROLL
    for (int line = 0; line < side; line += PACK_VECS) {
        struct origin origins[PACK_VECS];
        ARCH_UNROLL
        for (int i = 0; i < PACK_VECS; i++)
            origins[i] =
                find_origin(job, unit < job->units && line + i < side && first + line + i < job->lines, batch,
                            first + line + i, vec);
        if (line == 0)
            await_inputs(origins, early);
        read_vecs(job, origins, square + 4 * line);
    }
    if (unit >= job->units || first >= job->lines)
        return;
    char *to = job->to + ((int64_t)batch * job->length + vec * side) * job->ld + first * packed_bytes();
    ARCH_UNROLL
    for (int column = 0; column < side; column++) {
        uint32_t words[VEC_BYTES / 4];
        ARCH_UNROLL
        for (int w = 0; w < VEC_BYTES / 4; w++)
            words[w] = column_word(square, column, w);
        if (vec * side + column < job->length)
            arch_store(ARCH_STORE_DEFAULT, VEC_BYTES, to + column * job->ld, words);
    }
}
