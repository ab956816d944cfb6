/* Real data: its distributions, and the check of products on it. */
#include <math.h>

#include "core/arithmetic.h"
#include "tests/tools/expect.h"
#include "tools/check/buffer.h"
#include "tools/check/shape_spec.h"

enum { DRAWS = 1 << 20 };

struct census {
    double mean, deviation, least, most; /* the last two of the magnitudes that are not 0 */
    double zeros, negatives, odd;        /* shares; an odd value's last bit is set */
    double tiny;                         /* the share under 1e-10 in size */
};

static struct census take_census(enum data_kind data, gemmlet_type type, enum check_role role)
{
    struct check_matrix matrix = {.type = type, .layout = GEMMLET_ROW_MAJOR};
    struct check_spec spec = {.m = 1,
                              .n = 1,
                              .k = DRAWS,
                              .count = 1,
                              .alpha = 1,
                              .a = matrix,
                              .b = matrix,
                              .fill = CHECK_REAL,
                              .data = data};
    struct check_buffer *buffer = test_calloc(1, sizeof *buffer);
    assert_ok(check_buffer_plan(buffer, &spec, role));
    struct census c = {.least = INFINITY};
    for (int64_t i = 0; i < DRAWS; i++) {
        int exponent;
        double value = check_buffer_drawn(buffer, i);
        c.mean += value / DRAWS;
        c.deviation += value * value / DRAWS;
        c.least = value == 0 ? c.least : fmin(c.least, fabs(value));
        c.most = fmax(c.most, fabs(value));
        c.zeros += (double)(value == 0) / DRAWS;
        c.tiny += (double)(fabs(value) < 1e-10) / DRAWS;
        c.negatives += (double)(value < 0) / DRAWS;
        c.odd += fabs(fmod(ldexp(frexp(value, &exponent), type == GEMMLET_F64 ? 53 : 24), 2)) / DRAWS;
    }
    c.deviation = sqrt(c.deviation - c.mean * c.mean);
    test_free(buffer);
    return c;
}

#define assert_about(value, expected) assert_true(fabs((value) - (expected)) < 0.01)

TEST(normal_values_have_every_bit_and_come_near_zero)
{
    for (gemmlet_type type = GEMMLET_F32; type <= GEMMLET_F64; type++) {
        struct census c = take_census(DATA_NORMAL, type, ROLE_A);
        assert_about(c.mean, 0);
        assert_about(c.deviation, 1);
        assert_about(c.odd, 0.5);
        assert_true(c.least < 1e-5); /* about 8 are expected */
    }
}

TEST(a_has_the_data_and_b_stays_normal)
{
    struct census relu = take_census(DATA_RELU, GEMMLET_BF16, ROLE_A);
    assert_about(relu.zeros, 0.5);
    assert_about(relu.mean, 1 / sqrt(2 * M_PI));
    assert_about(take_census(DATA_RELU, GEMMLET_BF16, ROLE_B).deviation, 1);
    for (enum data_kind data = DATA_GELU; data <= DATA_GRADIENT; data++) {
        struct census c = take_census(data, GEMMLET_F32, ROLE_A);
        assert_true(c.most / c.least > 1e11 && c.most <= 8);
        assert_about(c.negatives, data == DATA_SOFTMAX ? 0 : 0.5);
    }
    assert_true(take_census(DATA_GRADIENT, GEMMLET_F16, ROLE_A).least == 0x1p-24);
}

TEST(the_kinds_for_split_precision_have_their_small_values)
{
    struct census silu = take_census(DATA_SILU, GEMMLET_F32, ROLE_A);
    assert_about(silu.negatives, 0.5);
    assert_about(silu.mean, 0.606); /* by quadrature */
    struct census gaussian = take_census(DATA_GAUSSIAN, GEMMLET_F32, ROLE_A);
    assert_about(gaussian.mean, 1 / sqrt(129));
    assert_about(gaussian.tiny, erfc(sqrt(log(1e10) / 128)));
    struct census specks = take_census(DATA_SPECKS, GEMMLET_F32, ROLE_A);
    assert_about(specks.deviation, 1);
    assert_true(specks.least == 1e-20F && specks.tiny > 1.0 / 2400 && specks.tiny < 1.0 / 1700);
    assert_about(take_census(DATA_MINUTE, GEMMLET_F32, ROLE_A).deviation * 1e16, 1);
    assert_about(take_census(DATA_MINUTE, GEMMLET_E4M3, ROLE_A).deviation, 1);
}

/* A product that stops short of k stands for a missing tile. */
static void check_product(gemmlet_device *device, const struct check_spec *spec)
{
    struct check *check;
    struct check_verdict verdict;
    assert_ok(check_create(device, spec, &check));
    gemmlet_args args = check_args(check);
    for (int missing = 0; missing < 2; missing++) {
        args.k -= missing ? min64(spec->k, 32) : 0;
        assert_ok(check_reset(check));
        assert_ok(gemmlet_gemm(device, 1, 0, &args));
        assert_ok(check_all(check, &verdict));
        if (verdict.right == missing)
            fail_msg("%s data, types %d and %d, k = %d: %s", data_name(spec->data), spec->a.type,
                     spec->b.type, (int)spec->k, missing ? "a missing tile passed" : verdict.fault);
    }
    check_destroy(check);
}

TEST(the_bounds_pass_right_results_and_no_missing_tile)
{
    static const char *const types[] = {"f16",  "bf16", "f32",     "tf32", "split", "f64",    "i8",
                                        "e4m3", "e5m2", "f32xf16", "cf32", "ctf32", "csplit", "cf64"};
    gemmlet_device *device;
    assert_ok(gemmlet_open("emu:sm_90a", &device));
    for (size_t i = 0; i < 10 * COUNT_OF(types); i++) {
        struct shape shape = SHAPE_DEFAULT;
        shape.m = 64;
        shape.n = 16;
        shape.k = i % 2 ? 1024 : 16;
        assert_ok(input_types_read(types[i / 10], &shape.type));
        if (gemmlet_type_size(shape.type.input) < 8 && shape.type.input != GEMMLET_I8)
            shape.out = GEMMLET_F32;
        struct check_spec spec = shape_check_spec(&shape);
        spec.fill = CHECK_REAL;
        spec.data = (enum data_kind)(i % 5);
        spec.seed = i;
        check_product(device, &spec);
        spec.data = (enum data_kind)(DATA_SILU + i % 10 / 2);
        bool vanishes = spec.data == DATA_MINUTE && spec.b.type == GEMMLET_F16;
        if (spec.data <= DATA_MINUTE && !vanishes)
            check_product(device, &spec);
    }
    gemmlet_close(device);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(normal_values_have_every_bit_and_come_near_zero),
        cmocka_unit_test(a_has_the_data_and_b_stays_normal),
        cmocka_unit_test(the_kinds_for_split_precision_have_their_small_values),
        cmocka_unit_test(the_bounds_pass_right_results_and_no_missing_tile)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
