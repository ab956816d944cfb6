/* Warp-wide matrix loads, stores and products. */
#include <string.h>

#include "arch/emu/machine.h"

enum { SIDE = ARCH_MMA_SIDE, AREA = SIDE * SIDE };

/* ---- ldmatrix and stmatrix. Each lane touches its own row in its own turn, so that neither stands in
 * for a missing arch_warp_sync. ---- */

/* Where this lane's row is in shared memory, or -1 if it gives none. */
static int row_offset(const char *what, int feature, int count, arch_shared row)
{
    emu_require(what, feature);
    if (count != 1 && count != 2 && count != 4)
        emu_fail("%s takes 1, 2 or 4 matrices, not %d", what, count);
    return emu_here->thread % 32 < 8 * count ? (int)emu_shared_offset(what, row, 16, 16) : -1;
}

/* Half number `half` of a lane's word of one matrix. */
static uint16_t *element_of(struct emu_thread *lanes, bool transposed, int matrix, int lane, int half)
{
    int major = lane / 4, minor = lane % 4 * 2 + half;
    return transposed ? &lanes[8 * matrix + minor].row[major] : &lanes[8 * matrix + major].row[minor];
}

void arch_ldmatrix(int count, bool transposed, uint32_t *out, arch_shared row)
{
    struct emu_thread *self = emu_self(), *lanes = self->warp->threads;
    int offset = row_offset(__func__, ARCH_LDMATRIX, count, row);
    if (offset >= 0)
        memcpy(self->row, self->place.shared + offset, sizeof self->row);
    self->out = out;
    if (emu_gather(__func__, 2 * count + transposed))
        for (int lane = 0; lane < 32; lane++)
            for (int i = 0; i < count; i++)
                lanes[lane].out[i] = *element_of(lanes, transposed, i, lane, 0) |
                                     (uint32_t)*element_of(lanes, transposed, i, lane, 1) << 16;
}

void arch_stmatrix(int count, bool transposed, arch_shared row, const uint32_t *in)
{
    struct emu_thread *self = emu_self(), *lanes = self->warp->threads;
    int offset = row_offset(__func__, ARCH_STMATRIX, count, row);
    self->a = in;
    if (emu_gather(__func__, 2 * count + transposed))
        for (int lane = 0; lane < 32; lane++)
            for (int i = 0; i < 2 * count; i++)
                *element_of(lanes, transposed, i / 2, lane, i % 2) =
                    (uint16_t)(lanes[lane].a[i / 2] >> i % 2 * 16);
    if (offset >= 0) {
        memcpy(self->place.shared + offset, self->row, sizeof self->row);
        emu_mark(self->place.marks, (uint32_t)offset, sizeof self->row);
    }
}

void arch_load_transposed(uint32_t *words, const void *global)
{
    struct emu_thread *self = emu_self(), *lanes = self->warp->threads;
    emu_require(__func__, ARCH_TRANSPOSING_LOAD);
    arch_load(ARCH_LOAD_DEFAULT, sizeof self->row, words, global);
    memcpy(self->row, words, sizeof self->row);
    self->out = words;
    if (emu_gather(__func__, 0))
        for (int lane = 0; lane < ARCH_LANES; lane++)
            for (int w = 0, first = lane & -8; w < 4; w++, first += 2)
                lanes[lane].out[w] = lanes[first].row[lane % 8] | (uint32_t)lanes[first + 1].row[lane % 8]
                                                                      << 16;
}

/* ---- mma ---- */

/* The lanes that hold distinct operands. */
static int operand_lanes(void)
{
    return ARCH_UNIT == ARCH_UNIT_WMMA_11 ? 16 : ARCH_LANES;
}

static void find_maps(struct emu_lane_maps *maps, enum arch_type type)
{
    enum arch_unit unit = ARCH_UNIT;
    int depth = arch_mma_depth(unit, type), elements = SIDE * depth / operand_lanes();
    for (int i = 0; i < SIDE * depth; i++) {
        int lane = i / elements, e = i % elements;
        maps->operands[ARCH_A][i] = (uint16_t)(arch_mma_row(unit, type, ARCH_A, lane, e) * depth +
                                               arch_mma_k(unit, type, ARCH_A, lane, e));
        maps->operands[ARCH_B][i] = (uint16_t)(arch_mma_k(unit, type, ARCH_B, lane, e) * SIDE +
                                               arch_mma_row(unit, type, ARCH_B, lane, e));
    }
    for (int i = 0, acc = AREA / ARCH_LANES; i < AREA; i++)
        maps->acc[i] = (uint8_t)(arch_sum_row(unit, type, i / acc, i % acc) * SIDE +
                                 arch_sum_col(unit, type, i / acc, i % acc));
    maps->type = type;
}

static void check_half_waves(enum arch_type type, const struct emu_thread *lanes)
{
    size_t bytes = (size_t)arch_mma_words(ARCH_UNIT, type) * sizeof(uint32_t);
    for (int lane = 0; lane < 16; lane++)
        if (memcmp(lanes[lane].a, lanes[lane + 16].a, bytes) != 0 ||
            memcmp(lanes[lane].b, lanes[lane + 16].b, bytes) != 0)
            emu_fail("arch_mma on this target needs the same operands in lanes %d and %d", lane, lane + 16);
}

/* Keeps only the signs of a word's subnormal f16 or bf16 elements. */
static uint32_t flushed(enum arch_type type, uint32_t word)
{
    uint32_t exponent = type == ARCH_F16 ? 0x7c00 : 0x7f80;
    return word & ((word & exponent ? 0xffff : 0x8000) | (word >> 16 & exponent ? 0xffff0000 : 0x80000000));
}

static void gather_operand(enum arch_type type, enum arch_operand which, const struct emu_thread *lanes,
                           struct emu_operand *operand)
{
    int lane_count = operand_lanes(), words = arch_mma_words(ARCH_UNIT, type), count = 0;
    uint32_t bits[AREA];
    bits[0] = 0; /* or gcc fears that there are no lanes */
    for (int lane = 0; lane < lane_count; lane++)
        for (int w = 0; w < words; w++)
            bits[count++] = (which == ARCH_A ? lanes[lane].a : lanes[lane].b)[w];
    for (int i = 0; i < count && ARCH_HAS(ARCH_FLUSHING_MMA) && arch_type_bytes(type) == 2; i++)
        bits[i] = flushed(type, bits[i]);
    struct emu_operand by_lane;
    emu_widen(type, which, bits, count, by_lane.at);
    const uint16_t *at = lanes->launch->maps.operands[which];
    for (int i = 0, elements = 4 * count / arch_type_bytes(type); i < elements; i++)
        operand->at[at[i]] = by_lane.at[i];
}

static __attribute__((noinline)) void multiply_warp(enum arch_type type, const struct emu_thread *lanes)
{
    struct emu_lane_maps *maps = &lanes->launch->maps;
    if (maps->type != type)
        find_maps(maps, type);
    if (ARCH_UNIT == ARCH_UNIT_WMMA_11)
        check_half_waves(type, lanes);
    struct emu_operand a, b;
    gather_operand(type, ARCH_A, lanes, &a);
    gather_operand(type, ARCH_B, lanes, &b);

    int lane_count = ARCH_LANES, count = AREA / lane_count, words = type == ARCH_F64 ? 2 : 1;
    uint32_t acc[2 * AREA];
    for (int w = 0; w < words; w++)
        for (int lane = 0; lane < lane_count; lane++)
            for (int s = 0; s < count; s++)
                acc[maps->acc[lane * count + s] * words + w] = lanes[lane].out[s * words + w];
    emu_multiply(ARCH_UNIT, type, arch_mma_depth(ARCH_UNIT, type), acc, (size_t)words * SIDE, &a, &b);
    for (int w = 0; w < words; w++)
        for (int lane = 0; lane < lane_count; lane++)
            for (int s = 0; s < count; s++)
                lanes[lane].out[s * words + w] = acc[maps->acc[lane * count + s] * words + w];
}

void arch_mma(enum arch_type type, uint32_t *acc, const uint32_t *a, const uint32_t *b)
{
    struct emu_thread *self = emu_self();
    if (arch_mma_depth(ARCH_UNIT, type) == 0)
        emu_fail("arch_mma of %s does not exist on %s", emu_type_name(type),
                 arch_target_describe(ARCH_TARGET).name);
    self->out = acc;
    self->a = a;
    self->b = b;
    if (emu_gather(__func__, (int)type))
        multiply_warp(type, self->warp->threads);
}

/* ---- Mending a unit that flushes ---- */

uint64_t arch_subnormal_lanes(enum arch_type type, const uint32_t *words, int count)
{
    emu_require(__func__, ARCH_FLUSHING_MMA);
    struct emu_thread *self = emu_self(), *lanes = self->warp->threads;
    uint32_t found = 0, halves[2] = {0, 0};
    for (int w = 0; w < count; w++)
        found |= flushed(type, words[w]) != words[w];
    self->a = &found;
    self->out = halves;
    if (emu_gather(__func__, (int)type)) {
        for (int lane = 0; lane < ARCH_LANES; lane++)
            halves[lane / 32] |= *lanes[lane].a << lane % 32;
        for (int lane = 0; lane < ARCH_LANES; lane++)
            memmove(lanes[lane].out, halves, sizeof halves);
    }
    self->a = self->out = NULL;
    return halves[0] | (uint64_t)halves[1] << 32;
}
