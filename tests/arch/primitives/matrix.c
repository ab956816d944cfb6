/* Conformance: loads and stores of matrices, arch_mma and arch_dot. */
#include "tests/arch/primitives/fixture.h"
#include "tests/arch/primitives/matrix_kernels.h"

#include "core/arithmetic.h"

#include <math.h>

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

/* Integer sums start near the top, so that many wrap. */
static uint64_t sum_bits(enum arch_type type, double sum)
{
    if (type == ARCH_F64)
        return arch_double_bits(sum);
    return type == ARCH_I8 ? (uint32_t)(INT32_MAX + (int64_t)sum) : arch_float_bits((float)sum);
}

static void check_mma(const struct multiplied *kind, bool sliced)
{
    enum arch_type type = kind->type;
    begin();
    for (int warp = 0; warp < THREADS / target.lanes; warp++) {
        struct product product = {0};
        const int8_t *random = (const int8_t *)&input.u8[warp * sizeof product];
        double a[16][64], b[16][64];
        for (int i = 0; i < 16; i++)
            for (int k = 0; k < 64; k++) {
                a[i][k] = put_element(kind, ARCH_A, *random++, &product.a[i][k]);
                b[i][k] = put_element(kind, ARCH_B, *random++, &product.b[i][k]);
            }
        for (int i = 0; i < 16; i++)
            for (int j = 0; j < 16; j++) {
                double sum = 100 * i - j;
                product.sums[i][j] = sum_bits(type, sum);
                for (int k = 0; k < arch_mma_depth(target.unit, type); k++)
                    sum += a[i][k] * b[j][k];
                uint64_t bits = sum_bits(type, sum);
                memcpy(&expected.u64[256 * warp + 16 * i + j], &bits, type == ARCH_F64 ? 8 : 4);
            }
        memcpy(&input.u8[warp * sizeof product], &product, sizeof product);
    }
    run((struct run){OF(multiply)}, (struct params){.type = type, .form = sliced});
    compare("%s%s", kind->name, sliced ? " in slices" : "");
}

static void test_mma(void)
{
    for (size_t i = 0; i < COUNT_OF(multiplied_types); i++)
        for (int sliced = 0; sliced < 2 && arch_mma_depth(target.unit, multiplied_types[i].type); sliced++)
            check_mma(&multiplied_types[i], sliced);
}

/* On inexact data, the bits are those of a chain of FMAs in the order of k. */
static void test_mma_f64_order(void)
{
    begin();
    for (int i = 0; i < BUFFER_BYTES / 8; i++)
        input.f64[i] = ldexp((double)(int64_t)input.u64[i], -63);
    for (int warp = 0; warp < THREADS / target.lanes; warp++) {
        struct product product;
        memcpy(&product, &input.u8[warp * sizeof product], sizeof product);
        for (int i = 0; i < 16; i++)
            for (int j = 0; j < 16; j++) {
                double sum = arch_as_double(product.sums[i][j]);
                for (int k = 0; k < arch_mma_depth(target.unit, ARCH_F64); k++)
                    sum = fma(arch_as_double(product.a[i][k]), arch_as_double(product.b[j][k]), sum);
                expected.f64[256 * warp + 16 * i + j] = sum;
            }
    }
    run((struct run){OF(multiply)}, (struct params){.type = ARCH_F64});
    compare("random numbers");
}

static void test_subnormal_lanes(void)
{
    for (enum arch_type type = ARCH_F16; type <= ARCH_BF16; type++) {
        begin();
        const uint16_t normal = type == ARCH_F16 ? 0x400 : 0x80;
        const uint16_t edges[] = {0, 0x8000, 1, 0x8001, normal - 1, normal, 0x8000 | normal, 0xffff};
        memset(expected.u64, 0, sizeof(uint64_t[THREADS]));
        for (int i = 0; i < 8 * THREADS; i++) {
            int thread = i / 8, lane = thread % target.lanes;
            input.u16[i] = input.u16[i] % 4 ? input.u16[i] : edges[input.u16[i] >> 13];
            int size = input.u16[i] & 0x7fff;
            for (int other = 0; other < target.lanes && size > 0 && size < normal; other++)
                expected.u64[thread - lane + other] |= (uint64_t)1 << lane;
        }
        run((struct run){OF(find_subnormals)}, (struct params){.type = type});
        compare("%s", type == ARCH_F16 ? "f16" : "bf16");
    }
}

/* A's elements are subnormal. */
static void test_mma_f32(void)
{
    begin();
    for (int i = 0; i < 2 * THREADS; i++)
        input.f32[i] = ldexpf((int8_t)input.u32[i], i % 2 ? 100 : -140);
    for (int i = 0; i < 4 * THREADS; i++) {
        const float *lanes = &input.f32[i / 256 * 128];
        expected.f32[i] = 0;
        for (int first = 0; first < 64; first += 16)
            expected.f32[i] += lanes[2 * (first + i % 256 / 16)] * lanes[2 * (first + i % 16) + 1];
    }
    run((struct run){OF(multiply_f32)}, (struct params){0});
    compare("f32");
}

static void test_dot_i8(void)
{
    begin();
    for (int thread = 0; thread < THREADS; thread++) {
        const int8_t *bytes = (const int8_t *)&input.u32[3 * thread];
        input.u32[3 * thread + 2] = expected.u32[thread] = INT32_MAX - thread; /* so that many wrap */
        for (int e = 0; e < 4; e++)
            expected.u32[thread] += (uint32_t)(bytes[e] * bytes[4 + e]);
    }
    run((struct run){OF(multiply_words)}, (struct params){.type = ARCH_I8});
    compare("i8");
}

/* A's elements are subnormal: the bits of n stand for n 2^-24. B's are 2^14 and -2^13. */
static void test_dot_f16(void)
{
    begin();
    for (int thread = 0; thread < THREADS; thread++) {
        uint32_t a = input.u32[3 * thread] &= 0x03ff03ff;
        input.u32[3 * thread + 1] = 0xf0007400;
        input.f32[3 * thread + 2] = (float)thread;
        expected.f32[thread] =
            (float)thread + ldexpf((float)(a & 0xffff), -10) - ldexpf((float)(a >> 16), -11);
    }
    run((struct run){OF(multiply_words)}, (struct params){.type = ARCH_F16});
    compare("f16");
}

static void test_load_transposed(void)
{
    begin();
    for (int i = 0; i < 8 * THREADS; i++)
        expected.u16[i] = input.u16[8 * row_of(i / 64 * 8 + i % 8) + i / 8 % 8];
    run((struct run){OF(load_transposed)}, (struct params){0});
    compare("16-bit elements");
}

const struct test matrix_tests[] = {
    {.name = "ldmatrix", .run = test_ldmatrix, .features = ARCH_LDMATRIX},
    {.name = "stmatrix", .run = test_stmatrix, .features = ARCH_STMATRIX},
    {.name = "mma", .run = test_mma, .mma_type = ARCH_F16},
    {.name = "mma_f64_order", .run = test_mma_f64_order, .mma_type = ARCH_F64},
    {.name = "subnormal_lanes", .run = test_subnormal_lanes, .features = ARCH_FLUSHING_MMA},
    {.name = "mma_f32", .run = test_mma_f32, .mma_type = ARCH_F32},
    {.name = "dot_i8", .run = test_dot_i8, .features = ARCH_DOT},
    {.name = "dot_f16", .run = test_dot_f16, .features = ARCH_DOT},
    {.name = "load_transposed", .run = test_load_transposed, .features = ARCH_TRANSPOSING_LOAD},
    {0},
};
