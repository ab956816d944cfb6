/* Conformance: ldmatrix, stmatrix and arch_mma. */
#include "tests/arch/primitives/fixture.h"
#include "tests/arch/primitives/matrix_kernels.h"

static void check_matrices(bool store, int count, bool transposed)
{
    begin();
    for (int thread = 0; thread < THREADS; thread++)
        for (int element = 0; element < 2 * count; element++) {
            int lane = thread % 32, along = lane % 4 * 2 + element % 2, across = lane / 4;
            int giver = thread - lane + element / 2 * 8 + (transposed ? along : across);
            int in_memory = 8 * row_of(giver) + (transposed ? across : along), in_lane = 8 * thread + element;
            expected.u16[store ? in_memory : in_lane] = input.u16[store ? in_lane : in_memory];
        }
    run(store ? (struct run){OF(store_matrices)} : (struct run){OF(load_matrices)},
        (struct params){.count = count, .form = transposed});
    compare("x%d%s", count, transposed ? "_trans" : "");
}

static void test_ldmatrix(void)
{
    for (int form = 0; form < 6; form++)
        check_matrices(false, 1 << form / 2, form % 2);
}

static void test_stmatrix(void)
{
    for (int form = 0; form < 6; form++)
        check_matrices(true, 1 << form / 2, form % 2);
}

static void check_mma(enum arch_type type, bool sliced)
{
    begin();
    for (int warp = 0; warp < THREADS / target.lanes; warp++) {
        int8_t a[16][16], b[16][16];
        struct product product;
        memcpy(a, &input.u8[warp * sizeof product], sizeof a);
        memcpy(b, &input.u8[warp * sizeof product + sizeof a], sizeof b);
        for (int i = 0; i < 16; i++)
            for (int j = 0; j < 16; j++) {
                float sum = (float)(100 * i - j);
                product.a[i][j] = small_number(type, a[i][j]);
                product.b[i][j] = small_number(type, b[i][j]);
                memcpy(&product.sums[i][j], &sum, sizeof sum);
                for (int k = 0; k < 16; k++)
                    sum += (float)(a[i][k] * b[j][k]);
                expected.f32[256 * warp + 16 * i + j] = sum;
            }
        memcpy(&input.u8[warp * sizeof product], &product, sizeof product);
    }
    run((struct run){OF(multiply)}, (struct params){.type = type, .form = sliced});
    compare("%s%s", type == ARCH_F16 ? "f16" : "bf16", sliced ? " in slices" : "");
}

static void test_mma(void)
{
    for (enum arch_type type = ARCH_F16; type <= ARCH_BF16; type++)
        for (int sliced = 0; sliced < 2 && arch_mma_depth(target.unit, type); sliced++)
            check_mma(type, sliced);
}

const struct test matrix_tests[] = {
    {.name = "ldmatrix", .run = test_ldmatrix, .features = ARCH_LDMATRIX},
    {.name = "stmatrix", .run = test_stmatrix, .features = ARCH_STMATRIX},
    {.name = "mma", .run = test_mma, .matrix_unit = true},
    {0},
};
