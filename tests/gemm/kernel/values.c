/* The BLAS rules for zeros, and the precision of sums, on values chosen to break them. */
#include <stdlib.h>

#include "core/number.h"
#include "tests/support/suite/suite.h"

PATTERN(three, 3)
PATTERN(four, 4)
PATTERN(eight, 8)
PATTERN(sixteen, 16)
PATTERN(infinite, INFINITY)
PATTERN(identity, row == column)
PATTERN(finite_in_row_0, row == 0 ? 1 : NAN)
PATTERN(finite_in_column_0, column == 0 ? 1 : NAN)
PATTERN(cancelling, column == 0 ? 129 : column < 4096 ? 128 : -128)
PATTERN(just_over_one, 1 + 0x1p-20)
PATTERN(barely_over_one, 1 + 0x1p-50)
PATTERN(one_between_giants, column == 0 ? 0x1p40 : column == 9 ? 1 : column == 70 ? -0x1p40 : 0)
PATTERN(subnormal_in_f16, 0x1p-15)

static struct check_spec ones_spec(int64_t m, int64_t n, int64_t k)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, m, n, k);
    spec.a.value = spec.b.value = all_ones;
    return spec;
}

/* Besides the reference, holds the first element to a value worked out beforehand. */
static void check_known(const struct check_spec *spec, double first, bool split)
{
    struct check *check = make_check(spec);
    run_check(check, spec, (struct call){0});
    check_element(check, 0, 0, first, 0);
    check_destroy(check);
    check_every_way(spec, (struct call){0}, split);
}

static void beta_0_never_reads_c(void)
{
    for (int i = 0; i < 4; i++) {
        struct check_spec spec = ones_spec(129, 65, 33);
        spec.c.value = i & 1 ? infinite : NULL;
        spec.beta = i & 2 ? -0.0 : 0.0;
        check_known(&spec, 33, false);
    }
}

static void beta_0_never_reads_c_when_k_is_split(void)
{
    for (int i = 0; i < 4; i++) {
        struct check_spec spec = ones_spec(sized(129, 9), sized(65, 9), 1033);
        spec.c.type = GEMMLET_F32;
        spec.c.value = i & 1 ? infinite : NULL;
        spec.beta = i & 2 ? -0.0 : 0.0;
        check_known(&spec, 1033, true);
    }
}

/* With k or alpha 0, A and B may be NULL. */
static void check_scaling_alone(int64_t k, double alpha)
{
    for (int i = 0; i < 8; i++) {
        struct check_spec spec = plain_spec(GEMMLET_F16 + i / 2, 70, 37, k);
        spec.count = 2;
        spec.alpha = alpha;
        spec.beta = i % 2 ? 0.5 : 0;
        spec.c.value = i % 2 ? four : NULL;
        spec.c.layout += draw(0, 1);
        spec.c.pad = draw(0, 3);
        check_every_way(&spec, (struct call){0}, false);

        struct check *check = make_check(&spec);
        gemmlet_args args = check_args(check);
        args.a.data = args.b.data = NULL;
        note("%s with A and B NULL", number_type_name(spec.a.type));
        MUST(gemmlet_gemm_batched(device, spec.count, spec.alpha, spec.beta, &args));
        check_result(check, false);
        check_element(check, 0, 0, i % 2 ? 2 : 0, 0);
        check_destroy(check);
    }
}

static void k_0_scales_c(void)
{
    check_scaling_alone(0, 1);
}

static void alpha_0_scales_c(void)
{
    check_scaling_alone(50, 0);
}

static void alpha_0_never_reads_a_or_b(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, 65, 33, 1033);
    spec.alpha = 0;
    spec.beta = 2;
    spec.b.value = infinite;
    spec.c.value = three;
    check_known(&spec, 6, true);
}

/* Against ones, these rows are sums of 0, of -0, and of terms that cancel. */
PATTERN(sums_to_zero, row == 0 ? 0.0 : row == 1 ? -0.0 : (row + column) % 2 ? 1 : -1)
PATTERN(negative_zero, -0.0)

static void check_sign(const struct check_spec *spec, uint32_t flags, bool negative)
{
    struct check *check = make_check(spec);
    struct launches launches = draw_launches(spec);
    for (int i = 0; i < (flags ? 1 : launches.count); i++) {
        MUST(check_reset(check));
        run_check(check, spec, (struct call){.config = take_launch(&launches, i), .flags = flags});
        size_t count = (size_t)(spec->m * spec->n), right = 0;
        unsigned char *c = fetch_bytes(check_args(check).c.data, count * gemmlet_type_size(spec->c.type));
        while (right < count && !signbit(number_load(spec->c.type, c, right)) != negative)
            right++;
        free(c);
        if (right < count)
            fault("element %d should be %s0", (int)right, negative ? "-" : "+");
    }
    check_destroy(check);
}

/* A sum starts from +0, so one that is exactly 0 is +0, and then takes alpha's sign. A product that is left
 * out adds nothing, not even +0. */
static void zeros_have_their_signs(void)
{
    struct check_spec spec = typed_spec(this_test->type, 4, 8, 130);
    spec.c.type = spec.c.type == GEMMLET_I32 ? GEMMLET_F32 : spec.c.type;
    spec.precision = this_test->type == ARCH_F32 ? GEMMLET_PRECISION_SPLIT : spec.precision;
    spec.a.value = sums_to_zero;
    spec.b.value = all_ones;
    spec.c.value = negative_zero;
    check_sign(&spec, 0, false);
    spec.alpha = -1;
    check_sign(&spec, 0, true);
    check_sign(&spec, GEMMLET_BATCH_INVARIANT, false);
    for (int i = 0; i < 8; i++) {
        spec.alpha = draw(0, 1) ? 0.0 : -0.0;
        spec.beta = i & 1 ? 2 : 0;
        spec.device_alpha = i & 2;
        spec.device_beta = i & 4;
        check_sign(&spec, GEMMLET_NO_SCRATCH, i & 1);
    }
}

static void empty_products_do_nothing(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, 16, 16, 16);
    struct check *check = make_check(&spec);
    const gemmlet_args whole = check_args(check);
    uint64_t before = hash_output(&whole, 1);
    for (int i = 0; i < 6; i++) {
        gemmlet_args args = whole;
        int64_t count = 1;
        *(i % 3 == 0 ? &args.m : i % 3 == 1 ? &args.n : &count) = 0;
        if (i >= 3)
            args.a.data = args.b.data = args.c.data = NULL;
        char config[GEMMLET_CONFIG_SIZE] = "?";
        size_t workspace = 1;
        MUST(gemmlet_gemm_batched(device, count, 1, 0, &args));
        MUST(gemmlet_chosen_config(device, count, &args, config));
        MUST(gemmlet_prepare(device, count, &args, &workspace));
        assert_string_equal(config, "");
        assert_int_equal(workspace, 0);
    }
    assert_int_equal(hash_output(&whole, 1), before);
    check_destroy(check);
}

static void padding_after_k_is_not_summed(void)
{
    struct check_spec spec = ones_spec(24, 24, 33);
    spec.b.layout = GEMMLET_COL_MAJOR;
    spec.a.pad = spec.b.pad = 7;
    check_known(&spec, 33, false);
}

/* Zeros in place of the other operand's missing elements do not cancel a NaN. */
static void the_next_row_is_not_summed(void)
{
    struct check_spec spec = ones_spec(24, 24, 33);
    spec.a.value = finite_in_row_0;
    check_known(&spec, 33, false);
    spec = ones_spec(24, 24, 33);
    spec.b.layout = GEMMLET_COL_MAJOR;
    spec.b.value = finite_in_column_0;
    check_known(&spec, 33, false);
}

static void partial_sums_stay_in_f32(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, 16, 16, 8192);
    spec.a.value = cancelling;
    spec.b.value = sixteen;
    check_known(&spec, 16, true);

    struct check *check = make_check(&spec);
    struct config configs[MAX_FAMILIES];
    for (int i = 0, families = smallest_configs(ARCH_F16, configs); i < families; i++)
        for (configs[i].split = 255; configs[i].split > 8; configs[i].split -= (int)sized(1, 200)) {
            MUST(check_reset(check));
            struct config_text spelling = spell(&configs[i]);
            run_check(check, &spec, (struct call){.config = spelling.text});
        }
    check_destroy(check);
}

static void alpha_applies_before_rounding(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, 16, 16, 4096);
    spec.a.value = spec.b.value = eight;
    spec.alpha = 1.0 / 1024;
    check_known(&spec, 256, false);
    spec.alpha = 1;
    spec.c.type = GEMMLET_F32;
    check_known(&spec, 262144, false);
}

/* 2049 + 1 is an f16, but rounding the sum first gives 2048 + 1, and then 2048. Likewise 257 + 1 in bf16. */
static void beta_applies_before_rounding(void)
{
    struct check_spec spec = ones_spec(16, 16, 2049);
    spec.c.value = all_ones;
    spec.beta = 1;
    check_known(&spec, 2050, false);
    spec.a.type = spec.b.type = spec.c.type = GEMMLET_BF16;
    spec.k = 257;
    check_known(&spec, 258, false);
}

static void overflow_gives_infinity(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, 16, 16, 256);
    spec.a.value = spec.b.value = sixteen;
    check_known(&spec, INFINITY, false);
}

static void f32_and_f64_keep_every_bit(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F32, 64, 64, 64);
    spec.a.value = just_over_one;
    spec.b.value = identity;
    check_known(&spec, 1 + 0x1p-20, false);
    spec.a.type = spec.b.type = spec.c.type = GEMMLET_F64;
    spec.a.value = barely_over_one;
    check_known(&spec, 1 + 0x1p-50, false);
}

static void f16_subnormals_count(void)
{
    struct check_spec spec = ones_spec(64, 64, 64);
    spec.a.value = subnormal_in_f16;
    check_known(&spec, 0x1p-9, false);
}

PATTERN(subnormal_in_bf16, 0x1p-130)
PATTERN(large_in_bf16, 0x1p100)
PATTERN(one_subnormal, row == 0 && column == 37 ? -0x1p-24 : 0)
PATTERN(infinite_in_row_37, row == 37 ? INFINITY : 1)

static void subnormals_count_anywhere(void)
{
    struct check_spec spec = plain_spec(GEMMLET_BF16, 20, 40, 64);
    spec.c.type = GEMMLET_F32;
    spec.a.value = large_in_bf16;
    spec.b.value = subnormal_in_bf16;
    if (device_takes(ARCH_BF16))
        check_known(&spec, 0x1p-24, false);
    spec.a.type = spec.b.type = GEMMLET_F16;
    spec.a.value = one_subnormal;
    spec.b.value = all_ones;
    check_known(&spec, -0x1p-24, false);
    spec.b.value = infinite_in_row_37; /* which a flushed element would turn into NaN */
    check_known(&spec, -INFINITY, false);
}

PATTERN(least_i8, -128)
PATTERN(greatest_i8, 127)

static void a_float_c_from_i8_never_wraps(void)
{
    struct check_spec spec = plain_spec(GEMMLET_I8, 2, 2, LEAST_CARRY_K);
    spec.a.value = spec.b.value = least_i8;
    spec.b.layout = GEMMLET_COL_MAJOR;
    spec.c.type = GEMMLET_F32;
    check_known(&spec, 0x1p31, !emulated);

    const uint32_t flags[] = {GEMMLET_NO_SCRATCH, GEMMLET_BATCH_INVARIANT};
    spec.k = sized(5000003, 140001);
    spec.b.value = greatest_i8;
    spec.fill = CHECK_RANDOM; /* the sum is rounded */
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        check_product(&spec, (struct call){.flags = flags[i]});
    spec.b2 = spec.b;
    check_product(&spec, (struct call){0});
}

/* Each part fits in 32 bits, and their total does not. */
static void i8_parts_add_without_wrapping(void)
{
    struct check_spec spec = plain_spec(GEMMLET_I8, 2, 2, LEAST_CARRY_K + 1024);
    spec.a.value = spec.b.value = least_i8;
    spec.c.type = GEMMLET_BF16;
    struct config configs[MAX_FAMILIES];
    struct check *check = make_check(&spec);
    int families = configs_for(&spec, configs);
    struct config config = configs[families - 1];
    config.split = 5;
    struct config_text spelling = spell(&config);
    run_check(check, &spec, (struct call){.config = spelling.text});
    check_element(check, 1, 1, 0x1p31 + 0x1p24, 0);

    smallest_configs(ARCH_I8, configs);
    spelling = spell(&configs[0]);
    gemmlet_args args = check_args(check);
    args.config = spelling.text;
    check_refusal(check, 1, &args, GEMMLET_OK, "carry=1 wrap");
    check_destroy(check);
}

/* In f32, the 1 would be lost. */
static void wide_sums_are_rounded_once(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F32, 5, 7, 71);
    spec.a.value = one_between_giants;
    spec.b.value = all_ones;
    spec.fill = CHECK_RANDOM;
    struct check *check = make_check(&spec);
    const char *config = "multistage:tile=64x64x32,warps=2x2,stages=3,tensor=1";
    run_check(check, &spec, (struct call){.config = config});
    check_element(check, 4, 6, 1, 0);
    gemmlet_args args = check_args(check);
    args.config = config;
    args.flags = GEMMLET_BATCH_INVARIANT;
    check_refusal(check, 1, &args, GEMMLET_ERROR_UNSUPPORTED, "tensor=1 GEMMLET_BATCH_INVARIANT");
    check_destroy(check);
}

void add_value_tests(void)
{
    ADD_TEST("zeros", beta_0_never_reads_c);
    ADD_TEST("zeros", beta_0_never_reads_c_when_k_is_split);
    ADD_TEST("zeros", k_0_scales_c);
    ADD_TEST("zeros", alpha_0_scales_c);
    ADD_TEST("zeros", alpha_0_never_reads_a_or_b);
    ADD_TYPED_TESTS("zeros", zeros_have_their_signs);
    ADD_TEST("zeros", empty_products_do_nothing);
    ADD_TEST("sums", padding_after_k_is_not_summed);
    ADD_TEST("sums", the_next_row_is_not_summed);
    ADD_TEST("sums", partial_sums_stay_in_f32);
    ADD_TEST("sums", alpha_applies_before_rounding);
    ADD_TEST("sums", beta_applies_before_rounding);
    ADD_TEST("sums", overflow_gives_infinity);
    ADD_TEST("sums", f32_and_f64_keep_every_bit);
    ADD_TEST("sums", f16_subnormals_count);
    ADD_TEST("sums", subnormals_count_anywhere);
    if (device->target == ARCH_SM_90A)
        ADD_TEST("sums", wide_sums_are_rounded_once);
    if (device_takes(ARCH_I8)) {
        ADD_TEST("sums", a_float_c_from_i8_never_wraps);
        ADD_TEST("sums", i8_parts_add_without_wrapping);
    }
}
