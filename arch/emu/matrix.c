/* Warp-wide matrix loads, stores and products, and the arithmetic that warpgroups share. */
#include <string.h>

#include "arch/emu/machine.h"
#include "core/number.h"

enum { SIDE = ARCH_MMA_SIDE, AREA = SIDE * SIDE };

/* For loops over the emulator's own fixed arrays, which instrumentation would slow many times. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))

uint32_t emu_narrow(enum arch_type type, float low, float high)
{
    if (type != ARCH_F16 && type != ARCH_BF16)
        emu_fail("arch_narrow takes f16 or bf16, not type %d", (int)type);
    return number_narrow((gemmlet_type)type, low) | number_narrow((gemmlet_type)type, high) << 16;
}

void emu_widen(enum arch_type type, const uint16_t *bits, struct emu_operand *operand)
{
    if (type == ARCH_F16)
        for (int i = 0; i < AREA; i++)
            operand->at[i] = arch_widen(ARCH_F16, bits[i]);
    else
        for (int i = 0; i < AREA; i++)
            operand->at[i] = arch_widen(ARCH_BF16, bits[i]);
}

/* A double holds each product exactly, and a group's sum to well below an f32's last place. */
UNCHECKED void emu_multiply(enum arch_unit unit, float *sums, size_t pitch, const struct emu_operand *a,
                            const struct emu_operand *b)
{
    int group = unit == ARCH_UNIT_MMA_K8 ? 8 : 16;
    /* Dropping the 29 bits that an f32 lacks truncates toward zero. */
    uint64_t kept = arch_unit_is_nvidia(unit) ? UINT64_MAX << 29 : UINT64_MAX;
    for (int row = 0; row < SIDE; row++, sums += pitch) {
        for (int first = 0; first < SIDE; first += group) {
            union {
                double value[SIDE];
                uint64_t bits[SIDE];
            } total;
            for (int col = 0; col < SIDE; col++)
                total.value[col] = sums[col];
            for (int k = first; k < first + group; k++)
                for (int col = 0; col < SIDE; col++)
                    total.value[col] += a->at[row * SIDE + k] * b->at[k * SIDE + col];
            for (int col = 0; col < SIDE; col++)
                total.bits[col] &= kept;
            for (int col = 0; col < SIDE; col++)
                sums[col] = (float)total.value[col];
        }
    }
}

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

void emu_ldmatrix(int count, bool transposed, uint32_t *out, arch_shared row)
{
    static const char what[] = "arch_ldmatrix";
    struct emu_thread *self = emu_self(), *lanes = self->warp->threads;
    int offset = row_offset(what, ARCH_LDMATRIX, count, row);
    if (offset >= 0)
        memcpy(self->row, self->place.shared + offset, sizeof self->row);
    self->out = out;
    if (emu_gather(what, 2 * count + transposed))
        for (int lane = 0; lane < 32; lane++)
            for (int i = 0; i < count; i++)
                lanes[lane].out[i] = *element_of(lanes, transposed, i, lane, 0) |
                                     (uint32_t)*element_of(lanes, transposed, i, lane, 1) << 16;
}

void emu_stmatrix(int count, bool transposed, arch_shared row, const uint32_t *in)
{
    static const char what[] = "arch_stmatrix";
    struct emu_thread *self = emu_self(), *lanes = self->warp->threads;
    int offset = row_offset(what, ARCH_STMATRIX, count, row);
    self->a = in;
    if (emu_gather(what, 2 * count + transposed))
        for (int lane = 0; lane < 32; lane++)
            for (int i = 0; i < 2 * count; i++)
                *element_of(lanes, transposed, i / 2, lane, i % 2) =
                    (uint16_t)(lanes[lane].a[i / 2] >> i % 2 * 16);
    if (offset >= 0) {
        memcpy(self->place.shared + offset, self->row, sizeof self->row);
        emu_mark(self->place.marks, (uint32_t)offset, sizeof self->row);
    }
}

/* ---- mma ---- */

static void find_maps(struct emu_lane_maps *maps, enum arch_unit unit, int lanes)
{
    int elements = 2 * arch_mma_words(unit), sums = AREA / lanes;
    for (int lane = 0; lane < lanes; lane++) {
        for (int e = 0; e < elements; e++) {
            maps->a[lane * elements + e] =
                (uint8_t)(arch_mma_row(unit, ARCH_A, lane, e) * SIDE + arch_mma_k(unit, ARCH_A, lane, e));
            maps->b[lane * elements + e] =
                (uint8_t)(arch_mma_k(unit, ARCH_B, lane, e) * SIDE + arch_mma_row(unit, ARCH_B, lane, e));
        }
        for (int s = 0; s < sums; s++)
            maps->sums[lane * sums + s] =
                (uint8_t)(arch_sum_row(unit, lane, s) * SIDE + arch_sum_col(unit, lane, s));
    }
    maps->known = true;
}

static void check_half_waves(const struct emu_thread *lanes)
{
    size_t bytes = (size_t)arch_mma_words(ARCH_UNIT_WMMA_11) * sizeof(uint32_t);
    for (int lane = 0; lane < 16; lane++)
        if (memcmp(lanes[lane].a, lanes[lane + 16].a, bytes) != 0 ||
            memcmp(lanes[lane].b, lanes[lane + 16].b, bytes) != 0)
            emu_fail("arch_mma needs lanes %d and %d to hold the same operands on this target", lane,
                     lane + 16);
}

static __attribute__((noinline)) void multiply_warp(enum arch_type type, const struct emu_thread *lanes)
{
    enum arch_unit unit = ARCH_UNIT;
    int lane_count = ARCH_LANES, words = arch_mma_words(unit), count = AREA / lane_count;
    struct emu_lane_maps *maps = &lanes->launch->maps;
    if (!maps->known)
        find_maps(maps, unit, lane_count);
    if (unit == ARCH_UNIT_WMMA_11)
        check_half_waves(lanes);

    uint16_t a_bits[AREA] = {0}, b_bits[AREA] = {0};
    float sums[AREA] = {0};
    const uint8_t *a_at = maps->a, *b_at = maps->b, *sum_at = maps->sums;
    for (int lane = 0; lane < lane_count; lane++) {
        for (int w = 0; w < words; w++) {
            uint32_t a = lanes[lane].a[w], b = lanes[lane].b[w];
            a_bits[*a_at++] = (uint16_t)a;
            a_bits[*a_at++] = (uint16_t)(a >> 16);
            b_bits[*b_at++] = (uint16_t)b;
            b_bits[*b_at++] = (uint16_t)(b >> 16);
        }
        for (int s = 0; s < count; s++)
            sums[*sum_at++] = arch_as_float(lanes[lane].out[s]);
    }
    struct emu_operand a, b;
    emu_widen(type, a_bits, &a);
    emu_widen(type, b_bits, &b);
    emu_multiply(unit, sums, SIDE, &a, &b);
    sum_at = maps->sums;
    for (int lane = 0; lane < lane_count; lane++)
        for (int s = 0; s < count; s++)
            lanes[lane].out[s] = arch_float_bits(sums[*sum_at++]);
}

void emu_mma(enum arch_type type, uint32_t *sums, const uint32_t *a, const uint32_t *b)
{
    struct emu_thread *self = emu_self();
    if (arch_mma_depth(ARCH_UNIT, type) == 0) {
        const char *name = number_type_name((gemmlet_type)type);
        emu_fail("arch_mma of %s does not exist on %s", name ? name : "an unknown type",
                 arch_target_describe(ARCH_TARGET).name);
    }
    self->out = sums;
    self->a = a;
    self->b = b;
    if (emu_gather("arch_mma", (int)type))
        multiply_warp(type, self->warp->threads);
}
