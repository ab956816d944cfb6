/* Conformance: wgmma at every width, type, layout and swizzle, and moving registers between warpgroups. */
#include "tests/arch/primitives/fixture.h"
#include "tests/arch/primitives/warpgroup_kernels.h"

#include "core/number.h"

#include <math.h>

static double a[64][128], b[256][128];
static const struct multiplied *kind; /* of those */

/* Where an element stands in the input, as arch_wgmma_operand describes. */
static void *element_at(enum arch_operand which, int row, int k, int swizzle, bool k_major)
{
    int bytes = arch_type_bytes(kind->type), line = swizzle / bytes; /* in elements; also the depth */
    int element = k_major ? row * line + k : row / line * line * line + k * line + row % line;
    return &input.u8[swizzled((which == ARCH_A ? 0 : B_START) + bytes * element, swizzle)];
}

static void begin_operands(enum arch_type type, int swizzle, bool a_k_major, bool b_k_major)
{
    begin();
    for (kind = multiplied_types; kind->type != type;)
        kind++;
    const int8_t *random = (const int8_t *)&input.u8[OPERANDS_BYTES];
    for (int k = 0; k < swizzle / arch_type_bytes(type); k++) {
        for (int row = 0; row < 64; row++)
            a[row][k] = put_element(kind, ARCH_A, *random++, element_at(ARCH_A, row, k, swizzle, a_k_major));
        for (int row = 0; row < 256; row++)
            b[row][k] = put_element(kind, ARCH_B, *random++, element_at(ARCH_B, row, k, swizzle, b_k_major));
    }
}

static void expect_product(int number, int n, int swizzle, bool accumulate)
{
    for (int i = 0; i < 64; i++)
        for (int j = 0; j < n; j++) {
            float start = accumulate ? (float)j : 0;
            double sum = 0;
            for (int k = 0; k < swizzle / arch_type_bytes(kind->type); k++)
                sum += a[i][k] * b[j][k];
            expected.u32[(number * 64 + i) * 256 + j] = kind->type == ARCH_I8
                                                            ? arch_float_bits(start) + (uint32_t)(int)sum
                                                            : arch_float_bits(start + (float)sum);
        }
}

static void check_forms(int first, int end)
{
    int cases = 0;
    for (int form = first; form < end; form++)
        for (int swizzle = 32; swizzle <= 128; swizzle *= 2)
            for (int n = 16; n <= 256; n += 16) {
                bool accumulate = cases++ % 3 == 0, a_k_major = is_k_major(form, ARCH_A),
                     b_k_major = is_k_major(form, ARCH_B);
                begin_operands(type_of_form(form), swizzle, a_k_major, b_k_major);
                expect_product(0, n, swizzle, accumulate);
                run((struct run){OF(any_product)},
                    (struct params){.count = n, .form = form, .swizzle = swizzle, .accumulate = accumulate});
                compare("%s, K-major %d and %d, swizzle %d, n %d, accumulate %d", kind->name, a_k_major,
                        b_k_major, swizzle, n, accumulate);
            }
}

static void test_f16(void)
{
    check_forms(0, 4);
}

static void test_bf16(void)
{
    check_forms(4, 8);
}

static void test_tf32(void)
{
    check_forms(8, 9);
}

static void test_i8(void)
{
    check_forms(9, 10);
}

static void test_fp8(void)
{
    check_forms(10, FORMS);
}

/* 2^e and then 127 ones, which count only up to e = 13. Sum (i, j) has e = i % 9 + j % 9. */
static void test_fp8_precision(void)
{
    begin_operands(ARCH_E4M3, 128, true, true);
    for (enum arch_operand which = ARCH_A; which <= ARCH_B; which++)
        for (int row = 0; row < 64; row++)
            for (int k = 0; k < 128; k++)
                number_store(GEMMLET_E4M3, element_at(which, row, k, 128, true), 0, k ? 1 : 1 << row % 9);
    for (int i = 0; i < 64; i++)
        for (int j = 0; j < 16; j++) {
            int e = i % 9 + j % 9;
            expected.f32[256 * i + j] = (float)((1 << e) + (e <= 13 ? 127 : 0));
        }
    run((struct run){OF(any_product)}, (struct params){.count = 16, .form = 10, .swizzle = 128});
    compare("a power of two and 127 ones");
}

/* On inexact data of many sizes, which one of the two runs a product does not show in its bits. */
static void test_tf32_like_mma(void)
{
    for (int spread = 1; spread <= 16; spread *= 4) {
        begin_operands(ARCH_TF32, 128, true, true);
        const uint32_t *random = &input.u32[OPERANDS_BYTES / 4];
        for (int i = 0; i < (64 + 128) * 32; i++) {
            int row = i / 32 < 64 ? i / 32 : i / 32 - 64, k = i % 32;
            enum arch_operand which = i / 32 < 64 ? ARCH_A : ARCH_B;
            float value = ldexpf((float)(int32_t)random[i], (int)(random[i] % spread) - 31);
            memcpy(element_at(which, row, k, 128, true), &value, sizeof value);
            (which == ARCH_A ? a : b)[row][k] = arch_as_float(arch_float_bits(value) & 0xffffe000);
        }
        expect_product(0, 128, 128, true);
        run((struct run){OF(both_units)}, (struct params){0});
        for (int i = 0; i < 64; i++)
            for (int j = 0; j < 128; j++) {
                int at = 256 * i + j;
                double size = j;
                for (int k = 0; k < 32; k++)
                    size += fabs(a[i][k] * b[j][k]);
                if (fabsf(output.f32[at] - expected.f32[at]) <= 32 * 0x1p-23 * size)
                    expected.f32[at] = output.f32[at];
                expected.f32[64 * 256 + at] = output.f32[at];
            }
        compare("over %d binades; arch_mma's sums start at word %d", spread, 64 * 256);
    }
}

static void test_held(void)
{
    for (int i = 0; i < 24; i++) {
        begin_operands(i < 8 ? ARCH_F16 : i < 16 ? ARCH_BF16 : ARCH_TF32, 128, true, true);
        expect_product(0, 16 << i / 2 % 4, 128, i % 2);
        run((struct run){OF(held_product)}, (struct params){.form = i / 2, .accumulate = i % 2});
        compare("%s with A in registers, n %d, accumulate %d", kind->name, 16 << i / 2 % 4, i % 2);
    }
}

static void test_groups(void)
{
    begin_operands(ARCH_BF16, 128, true, false);
    expect_product(0, 64, 128, true);
    expect_product(1, 64, 128, false);
    run((struct run){OF(two_products)}, (struct params){0});
    compare("two groups");
}

static void test_sync(void)
{
    begin();
    for (int thread = 0; thread < 3 * THREADS; thread++) {
        int group = thread / THREADS;
        expected.u32[thread] = input.u32[group * THREADS + (thread + 32 * (group + 1)) % THREADS];
    }
    run((struct run){OF(pass_round), .threads = 3 * THREADS}, (struct params){0});
    compare("each warpgroup's own barrier");
}

static void check_trade(struct run how, int n)
{
    begin_operands(ARCH_F16, 128, true, true);
    for (int group = 1; group < how.threads / THREADS; group++)
        expect_product(group - 1, n, 128, false);
    run(how, (struct params){0});
    compare("%s", how.name);
}

static void test_set_registers(void)
{
    check_trade((struct run){OF(trade_24_for_240), .threads = 3 * THREADS}, 256);
    check_trade((struct run){OF(trade_40_for_232), .threads = 3 * THREADS}, 256);
    check_trade((struct run){OF(trade_88_for_208), .threads = 3 * THREADS}, 256);
    check_trade((struct run){OF(trade_32_for_160), .threads = 4 * THREADS}, 128);
}

const struct test warpgroup_tests[] = {
    {.name = "wgmma_f16", .run = test_f16, .features = ARCH_WARPGROUPS},
    {.name = "wgmma_bf16", .run = test_bf16, .features = ARCH_WARPGROUPS},
    {.name = "wgmma_tf32", .run = test_tf32, .features = ARCH_WARPGROUPS},
    {.name = "wgmma_i8", .run = test_i8, .features = ARCH_WARPGROUPS},
    {.name = "wgmma_fp8", .run = test_fp8, .features = ARCH_WARPGROUPS},
    {.name = "wgmma_fp8_precision", .run = test_fp8_precision, .features = ARCH_WARPGROUPS},
    {.name = "wgmma_tf32_like_mma", .run = test_tf32_like_mma, .features = ARCH_WARPGROUPS},
    {.name = "wgmma_held", .run = test_held, .features = ARCH_WARPGROUPS},
    {.name = "wgmma_groups", .run = test_groups, .features = ARCH_WARPGROUPS},
    {.name = "warpgroup_sync", .run = test_sync, .features = ARCH_WARPGROUPS},
    {.name = "set_registers", .run = test_set_registers, .features = ARCH_WARPGROUPS},
    {0},
};
