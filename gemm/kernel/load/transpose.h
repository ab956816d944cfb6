/* The multistage family's load stage for an 8-bit input that is not K-major, as tensor cores need it.
 *
 * A thread takes a strip: one word, which is four rows, of each of 16 lines. It transposes that in its
 * registers, and stores a vector for each row. A warp reads whole sectors, and spreads its stores over the
 * banks. */
#include "gemm/kernel/load/unaligned.h"

/* Whether a tile, with `rows` of the matrix from its corner on, is made of whole aligned words. */
ARCH_DEVICE bool is_whole_strips(const struct operand *operand, const struct array *input, const char *corner,
                                 int rows)
{
    return !input->by_rows && ((uint64_t)corner | input->ld | least(rows, operand->rows)) % 4 == 0;
}

/* Whole team. The matrix has `rows` by `depth` from `corner` on. The rest of k becomes zeros, and the other
 * rows keep what they held. */
ARCH_DEVICE void fetch_strips(const struct operand *operand, int64_t ld, const char *corner, int rows,
                              int depth, arch_shared stage, uint32_t thread)
{
    uint32_t across = operand->rows / 4, down = cfg.tile_k / VEC_BYTES, near = least((int)down, 4);
    ARCH_ROLLED
    for (uint32_t strip = thread; strip < across * down; strip += cfg.team_threads) {
        int row = 4 * (int)(strip % 2 + strip / (2 * near) % (across / 2) * 2);
        int k = VEC_BYTES * (int)(strip / 2 % near + strip / (near * across) * near);
        if (row >= rows)
            continue;
        const char *from = corner + k * ld + row;
        uint32_t lines[VEC_BYTES];
        ARCH_UNROLL
        for (int line = 0; line < VEC_BYTES; line++, from = moved_on(from, ld)) {
            lines[line] = 0;
            if (line < depth - k)
                arch_load(load_policy(operand), 4, &lines[line], from);
        }
        ARCH_UNROLL
        for (int i = 0; i < 4; i++) {
            uint32_t words[VEC_BYTES / 4];
            ARCH_UNROLL
            for (int w = 0; w < VEC_BYTES / 4; w++)
                words[w] = join_bytes(lines + 4 * w, 1, 8 * i);
            arch_shared_store(VEC_BYTES, stage + operand->offset + element_offset(operand, row + i, k),
                              words);
        }
    }
}
