/* The kernel of gemmlet_pack, which turns a checkpoint's arrays into the bricks of bricks.h.
 *
 * It knows no format: the host describes each array by where its elements lie. A thread gathers the eight
 * codes of one word, so stores are whole lines, and the nearest cache joins the narrow loads. */

#include "gemm/kernel/common.h"
#include "gemm/kernel/repack_params.h"

/* One row of one matrix. */
struct stored_row {
    int64_t codes, scales, zeros; /* the bits at which it starts */
    const char *order;            /* NULL if there is none */
    const int32_t *g_idx;         /* and likewise */
    bool exists;
};

ARCH_DEVICE int64_t stored_bit(const struct stored_array *array, const struct stored_side *side,
                               uint32_t index)
{
    uint32_t mask = (1U << side->shift) - 1, within = index & mask;
    uint32_t place = (within << side->turn | within >> (side->shift - side->turn)) & mask;
    return (index >> side->shift) * side->step + (int64_t)(place * array->bits);
}

ARCH_DEVICE int64_t stored_start(const struct stored_array *array, int64_t matrix, int row)
{
    return matrix * array->stride + stored_bit(array, &array->n, row);
}

/* An element of 4 or 8 bits. */
ARCH_DEVICE uint32_t stored_code(const struct stored_array *array, int64_t start, int index)
{
    uint64_t bit = start + stored_bit(array, &array->k, index);
    uint32_t byte;
    arch_load(ARCH_LOAD_DEFAULT, 1, &byte, array->data + bit / 8);
    return byte >> bit % 8 & ((1U << array->bits) - 1);
}

/* The position along k that stands at a place, or -1 for padding. */
ARCH_DEVICE int stored_position(const struct repack_params *p, const struct stored_row *row, int place)
{
    uint32_t position = place < p->k ? place : -1;
    if (row->order)
        arch_load(ARCH_LOAD_DEFAULT, 4, &position, row->order + 4 * (int64_t)place);
    return row->exists ? (int)position : -1;
}

/* The scale of the block that starts at a place, as a brick holds it. */
ARCH_DEVICE uint32_t stored_scale(const struct repack_params *p, const struct stored_row *row, int place)
{
    int position = stored_position(p, row, place);
    if (position < 0)
        return 0;
    uint32_t group = quotient(position, p->group), scale;
    if (row->g_idx)
        arch_load(ARCH_LOAD_DEFAULT, 4, &group, row->g_idx + position);
    if (p->scales.bits == 8)
        return stored_code(&p->scales, row->scales, (int)group);
    uint64_t bit = row->scales + stored_bit(&p->scales, &p->scales.k, group);
    arch_load(ARCH_LOAD_DEFAULT, 2, &scale, p->scales.data + bit / 8);
    float value = p->scale_type == ARCH_F16 ? arch_widen(ARCH_F16, scale) : arch_widen(ARCH_BF16, scale);
    uint32_t zero = p->zero + (p->zeros.data ? stored_code(&p->zeros, row->zeros, (int)group) : 0);
    return (arch_float_bits(value) & ~0xffU) | (zero & ((1U << p->codes.bits) - 1));
}

/* Writes word `word` of row `line` in each plane of the brick that starts at `place`, and some of its scales.
 */
ARCH_DEVICE void repack_word(const struct repack_params *p, const struct stored_row *row, int place, int line,
                             int word, char *brick)
{
    const enum arch_unit unit = ARCH_UNIT;
    int run = brick_run(unit), slices = arch_mma_slices(unit), words = REPACK_WORDS / slices;
    int first = word % words * 8 / run * run * slices + word % words * 8 % run + word / words * run;
    int sets = brick_scale_sets(p->scaling), set = first * sets / BRICK_K;
    bool integers = p->scales.bits == 16;
    /* A word's codes are all in one block, and its zero point is the code that stands for 0. */
    uint32_t scale = integers ? stored_scale(p, row, place + set * (BRICK_K / 2)) : 0, low = 0, high = 0;
    ARCH_UNROLL
    for (int i = 0; i < 8; i++) {
        int k = first + i / run * run * slices + i % run, position = stored_position(p, row, place + k);
        uint32_t code = position < 0 ? scale & 0xff : stored_code(&p->codes, row->codes, position) ^ p->flip;
        int shift = brick_code_at(unit, 0, k - first) % 8 * 4;
        low |= (code & 15) << shift;
        high |= code >> 4 << shift;
    }
    char *codes = brick + brick_code_at(unit, line, first) / 2;
    char *scales = brick + (brick_planes(p->scaling) * PLANE_BYTES + set * SCALE_SET_BYTES + 4 * line);
    arch_store(ARCH_STORE_DEFAULT, 4, codes, &low);
    if (brick_planes(p->scaling) == 2)
        arch_store(ARCH_STORE_DEFAULT, 4, codes + PLANE_BYTES, &high);
    if (integers && first == set * (BRICK_K / 2))
        arch_store(ARCH_STORE_DEFAULT, 4, scales, &scale);
    if (!integers && word < 4) {
        scale = stored_scale(p, row, place + (word * (BRICK_K / 4) & -p->group.by));
        if (p->scaling == SCALING_MXFP4) /* half of a bf16, in which 0 is 2^-127 and 255 is NaN */
            scale = (scale << 7 | (uint32_t)(((scale + 1) & 0xfe) == 0) << 6) >> word % 2 * 8;
        arch_store(ARCH_STORE_DEFAULT, 1, scales + word, &scale);
    }
}

ARCH_KERNEL(cfg.threads, cfg.blocks) gemmlet_repack(ARCH_GRID_CONSTANT struct repack_params params)
{
    const struct repack_params *p = &params;
    int64_t block = p->first_block + arch_block(), band = block / p->pieces, matrix = band / p->bands;
    int piece = (int)(block - band * p->pieces), word = arch_thread() % REPACK_WORDS;
    int n = (int)(band - matrix * p->bands) * REPACK_ROWS + arch_thread() / REPACK_WORDS,
        line = n % BRICK_ROWS;
    if (n - line >= p->n)
        return;
    int stored = p->first_row + least(n, p->n - 1) * p->row_step;
    char *to = p->to + matrix * p->stride, *strip = to + (n - line) * p->ld;
    const struct stored_row row = {
        stored_start(&p->codes, matrix, stored), stored_start(&p->scales, matrix, stored),
        stored_start(&p->zeros, matrix, stored), p->order_at ? to + p->order_at : 0,
        p->g_idx ? p->g_idx + matrix * p->k : 0, n < p->n};
    int64_t bytes = brick_bytes(p->scaling);
    ARCH_ROLLED
    for (int brick = piece * REPACK_BRICKS; brick < least(p->bricks, (piece + 1) * REPACK_BRICKS); brick++)
        repack_word(p, &row, brick * BRICK_K, line, word, strip + brick * bytes);
    const uint32_t nothing = 0;
    int64_t gap = p->bricks * bytes + (int64_t)(4 * (line * REPACK_WORDS + word)); /* before the next strip */
    if (piece == 0 && gap < BRICK_ROWS * p->ld)
        arch_store(ARCH_STORE_DEFAULT, 4, strip + gap, &nothing);
}
