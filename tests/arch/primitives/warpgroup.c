/* Conformance: wgmma at every width, type, layout and swizzle, and moving registers between warpgroups. */
#include "tests/arch/primitives/fixture.h"
#include "tests/arch/primitives/warpgroup_kernels.h"

static int8_t a[64][64], b[256][64];

/* Lays out random rows as arch_wgmma_operand describes. */
static void place(int8_t (*matrix)[64], int rows, int start, enum arch_type type, int swizzle, bool k_major)
{
    int line = swizzle / 2; /* in elements; also the depth */
    memcpy(matrix, &input.u8[OPERANDS_BYTES + start], rows * sizeof *matrix);
    for (int row = 0; row < rows; row++)
        for (int k = 0; k < line; k++) {
            int element = k_major ? row * line + k : row / line * line * line + k * line + row % line;
            input.u16[swizzled(start + 2 * element, swizzle) / 2] = small_number(type, matrix[row][k]);
        }
}

static void begin_operands(enum arch_type type, int swizzle, bool a_k_major, bool b_k_major)
{
    begin();
    place(a, 64, 0, type, swizzle, a_k_major);
    place(b, 256, B_START, type, swizzle, b_k_major);
}

static void expect_product(int number, int n, int swizzle, bool accumulate)
{
    for (int i = 0; i < 64; i++)
        for (int j = 0; j < n; j++) {
            int sum = accumulate ? j : 0;
            for (int k = 0; k < swizzle / 2; k++)
                sum += a[i][k] * b[j][k];
            expected.f32[(number * 64 + i) * 256 + j] = (float)sum;
        }
}

static void check_layout(bool a_k_major, bool b_k_major)
{
    int cases = 0;
    for (int swizzle = 32; swizzle <= 128; swizzle *= 2)
        for (enum arch_type type = ARCH_F16; type <= ARCH_BF16; type++)
            for (int n = 16; n <= 256; n += 16) {
                bool accumulate = cases++ % 3 == 0;
                begin_operands(type, swizzle, a_k_major, b_k_major);
                expect_product(0, n, swizzle, accumulate);
                run((struct run){OF(any_product)},
                    (struct params){.count = n,
                                    .form = 4 * (type == ARCH_BF16) + 2 * a_k_major + b_k_major,
                                    .swizzle = swizzle,
                                    .a_k_major = a_k_major,
                                    .b_k_major = b_k_major,
                                    .accumulate = accumulate});
                compare("swizzle %d, %s, n %d, accumulate %d", swizzle, type == ARCH_F16 ? "f16" : "bf16", n,
                        accumulate);
            }
}

static void test_both_k_major(void)
{
    check_layout(true, true);
}

static void test_a_k_major(void)
{
    check_layout(true, false);
}

static void test_b_k_major(void)
{
    check_layout(false, true);
}

static void test_neither_k_major(void)
{
    check_layout(false, false);
}

static void test_groups(void)
{
    begin_operands(ARCH_BF16, 128, true, false);
    expect_product(0, 64, 128, true);
    expect_product(1, 64, 128, false);
    run((struct run){OF(two_products)}, (struct params){0});
    compare("two groups");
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
    check_trade((struct run){OF(trade_32_for_160), .threads = 4 * THREADS}, 128);
}

const struct test warpgroup_tests[] = {
    {.name = "wgmma_both_k_major", .run = test_both_k_major, .features = ARCH_WARPGROUPS},
    {.name = "wgmma_a_k_major", .run = test_a_k_major, .features = ARCH_WARPGROUPS},
    {.name = "wgmma_b_k_major", .run = test_b_k_major, .features = ARCH_WARPGROUPS},
    {.name = "wgmma_neither_k_major", .run = test_neither_k_major, .features = ARCH_WARPGROUPS},
    {.name = "wgmma_groups", .run = test_groups, .features = ARCH_WARPGROUPS},
    {.name = "set_registers", .run = test_set_registers, .features = ARCH_WARPGROUPS},
    {0},
};
