/* What the tensor cores compute, and how each of them rounds. */
#include <math.h>
#include <string.h>

#include "arch/emu/machine.h"
#include "core/number.h"

enum { SIDE = ARCH_MMA_SIDE, F32_FRACTION = 23, F64_FRACTION = 52, FP8_SUM_FRACTION = 13 };

/* For loops over the emulator's own fixed arrays, which instrumentation would slow many times. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))

typedef uint16_t half_word __attribute__((may_alias));

const char *emu_type_name(enum arch_type type)
{
    const char *name = type == ARCH_TF32        ? "tf32"
                       : type == ARCH_E4M3_E5M2 ? "e4m3 by e5m2"
                       : type == ARCH_E5M2_E4M3 ? "e5m2 by e4m3"
                                                : number_type_name((gemmlet_type)type);
    return name ? name : "an unknown type";
}

uint32_t arch_narrow(enum arch_type type, float low, float high)
{
    if (type != ARCH_F16 && type != ARCH_BF16)
        emu_fail("arch_narrow takes f16 or bf16, not type %d", (int)type);
    return number_narrow((gemmlet_type)type, low) | number_narrow((gemmlet_type)type, high) << 16;
}

uint32_t arch_dot(enum arch_type type, uint32_t a, uint32_t b, uint32_t acc)
{
    if (!ARCH_HAS(ARCH_DOT) || (type != ARCH_F16 && type != ARCH_I8))
        emu_fail("arch_dot of %s does not exist on %s", emu_type_name(type),
                 arch_target_describe(ARCH_TARGET).name);
    if (type == ARCH_F16)
        return arch_float_bits((float)((double)arch_widen(type, a) * arch_widen(type, b) +
                                       (double)arch_widen(type, a >> 16) * arch_widen(type, b >> 16) +
                                       arch_as_float(acc)));
    for (int shift = 0; shift < 32; shift += 8)
        acc += (uint32_t)((int8_t)(a >> shift) * (int8_t)(b >> shift));
    return acc;
}

UNCHECKED void emu_widen(enum arch_type type, enum arch_operand which, const uint32_t *words, int count,
                         double *values)
{
    if (type == ARCH_E4M3_E5M2 || type == ARCH_E5M2_E4M3)
        type = (type == ARCH_E4M3_E5M2) == (which == ARCH_A) ? ARCH_E4M3 : ARCH_E5M2;
    /* Runs of a known length, which compilers vectorise. */
    for (int run = 0; run < count; run += SIDE, words += SIDE, values += 4 * SIDE / arch_type_bytes(type)) {
        if (type == ARCH_F16)
            for (int i = 0; i < 2 * SIDE; i++)
                values[i] = arch_widen(ARCH_F16, ((const half_word *)words)[i]);
        else if (type == ARCH_BF16)
            for (int i = 0; i < 2 * SIDE; i++)
                values[i] = arch_widen(ARCH_BF16, ((const half_word *)words)[i]);
        else if (type == ARCH_TF32 || type == ARCH_F32)
            for (int i = 0; i < SIDE; i++)
                values[i] = arch_as_float(words[i] & (type == ARCH_TF32 ? 0xffffe000 : ~0U));
        else if (type == ARCH_F64)
            memcpy(values, words, SIDE * sizeof *words);
        else
            for (int i = 0; i < 4 * SIDE; i++)
                values[i] = number_load((gemmlet_type)type, words, (size_t)i);
    }
}

/* Each function below serves one row of accumulators: `a` is that row of A, and `b` is [k][SIDE]. The pragmas
 * keep gcc from unrolling a loop whole before it vectorises it, which would make it four times slower. */

/* A double holds each product exactly, and a group's sum to well below an f32's last place. */
UNCHECKED static inline void add_products(double *restrict totals, int depth, const double *a,
                                          const double *b)
{
    for (int k = 0; k < depth; k++)
#pragma GCC unroll 8
        for (int col = 0; col < SIDE; col++)
            totals[col] += a[k] * b[k * SIDE + col];
}

/* NVIDIA's FP8: the sum and each product lose what lies more than 13 bits below the largest one's first. */
UNCHECKED static void add_aligned_products(double *restrict totals, int depth, const double *a,
                                           const double *b)
{
    double exact[SIDE], scales[SIDE];
    float terms[1 + EMU_OPERAND_ELEMENTS / SIDE][SIDE], largest[SIDE] = {0}; /* which are exact as floats */
    int32_t units[SIDE] = {0};
    memcpy(exact, totals, sizeof exact);
    add_products(exact, depth, a, b);
    for (int k = 0; k < depth; k++)
#pragma GCC unroll 8
        for (int col = 0; col < SIDE; col++)
            terms[k][col] = (float)(a[k] * b[k * SIDE + col]);
    for (int col = 0; col < SIDE; col++)
        terms[depth][col] = (float)totals[col];
    for (int col = 0; col < SIDE; col++) /* what is not finite cannot be converted to units */
        for (int k = 0; !isfinite(exact[col]) && k <= depth; k++)
            terms[k][col] = 0;
    for (int k = 0; k <= depth; k++)
#pragma GCC unroll 8
        for (int col = 0; col < SIDE; col++)
            largest[col] = fabsf(terms[k][col]) > largest[col] ? fabsf(terms[k][col]) : largest[col];
    for (int col = 0; col < SIDE; col++) {
        double leading_bit = arch_as_double(arch_double_bits(largest[col]) & UINT64_MAX << F64_FRACTION);
        scales[col] = leading_bit > 0 ? (1 << FP8_SUM_FRACTION) / leading_bit : 1;
    }
    for (int k = 0; k <= depth; k++)
#pragma GCC unroll 8
        for (int col = 0; col < SIDE; col++)
            units[col] += (int32_t)(terms[k][col] * scales[col]);
    for (int col = 0; col < SIDE; col++)
        totals[col] = isfinite(exact[col]) ? units[col] / scales[col] : exact[col];
}

UNCHECKED static inline void add_to_f32(enum arch_unit unit, enum arch_type type, uint32_t *acc, int depth,
                                        const double *a, const double *b)
{
    /* NVIDIA's units truncate toward zero, and the conversion rounds the others' accumulators to nearest. */
    bool aligned = arch_unit_is_nvidia(unit) && arch_type_is_fp8(type);
    int fraction = aligned ? FP8_SUM_FRACTION : arch_unit_is_nvidia(unit) ? F32_FRACTION : F64_FRACTION;
    uint64_t kept = UINT64_MAX << (F64_FRACTION - fraction);
    double totals[SIDE];
    for (int col = 0; col < SIDE; col++)
        totals[col] = arch_as_float(acc[col]);
    if (aligned)
        add_aligned_products(totals, depth, a, b);
    else
        add_products(totals, depth, a, b);
    for (int col = 0; col < SIDE; col++)
        acc[col] = arch_float_bits((float)arch_as_double(arch_double_bits(totals[col]) & kept));
}

/* As arch/nvidia/matrix.h does with FP8's mma.sync. */
UNCHECKED static void promote_to_f32(enum arch_type type, uint32_t *acc, int depth, const double *a,
                                     const double *b)
{
    uint32_t apart[SIDE] = {0};
    add_to_f32(ARCH_UNIT_MMA_FP8, type, apart, depth, a, b);
    for (int col = 0; col < SIDE; col++)
        acc[col] = arch_float_bits(arch_as_float(acc[col]) + arch_as_float(apart[col]));
}

UNCHECKED static void add_to_i32(uint32_t *acc, int depth, const double *a, const double *b)
{
    double totals[SIDE] = {0};
    add_products(totals, depth, a, b);
    for (int col = 0; col < SIDE; col++)
        acc[col] += (uint32_t)(int32_t)totals[col];
}

UNCHECKED static void add_to_f64(uint32_t *acc, int depth, const double *a, const double *b)
{
    double totals[SIDE];
    memcpy(totals, acc, sizeof totals);
    for (int k = 0; k < depth; k++)
#pragma GCC unroll 8
        for (int col = 0; col < SIDE; col++)
            totals[col] = fma(a[k], b[k * SIDE + col], totals[col]);
    memcpy(acc, totals, sizeof totals);
}

UNCHECKED void emu_multiply(enum arch_unit unit, enum arch_type type, int depth, uint32_t *acc, size_t pitch,
                            const struct emu_operand *a, const struct emu_operand *b)
{
    /* Of k, between two roundings. */
    size_t group = type == ARCH_F32 ? 1 : unit == ARCH_UNIT_MMA_K8 ? 8 : (size_t)depth;
    const double *row = a->at;
    for (int i = 0; i < SIDE; i++, acc += pitch, row += depth) {
        if (type == ARCH_F64)
            add_to_f64(acc, depth, row, b->at);
        else if (type == ARCH_I8)
            add_to_i32(acc, depth, row, b->at);
        else if (unit == ARCH_UNIT_MMA_FP8 && arch_type_is_fp8(type))
            promote_to_f32(type, acc, depth, row, b->at);
        else
            for (size_t k = 0; k < (size_t)depth; k += group)
                add_to_f32(unit, type, acc, (int)group, row + k, b->at + k * SIDE);
    }
}
