/* Each pair of input types in every layout and alignment, and the numbers at which each is easily wrong. */
#include <stdlib.h>

#include "core/number.h"
#include "tests/support/suite/suite.h"

static const struct pair {
    const char *name;
    enum arch_type type;
    gemmlet_type a, b;
} pairs[] = {
    {"f16", ARCH_F16, GEMMLET_F16, GEMMLET_F16},
    {"bf16", ARCH_BF16, GEMMLET_BF16, GEMMLET_BF16},
    {"f32", ARCH_F32, GEMMLET_F32, GEMMLET_F32},
    {"f64", ARCH_F64, GEMMLET_F64, GEMMLET_F64},
    {"tf32", ARCH_TF32, GEMMLET_F32, GEMMLET_F32},
    {"i8", ARCH_I8, GEMMLET_I8, GEMMLET_I8},
    {"e4m3", ARCH_E4M3, GEMMLET_E4M3, GEMMLET_E4M3},
    {"e5m2", ARCH_E4M3, GEMMLET_E5M2, GEMMLET_E5M2},
    {"e4m3_e5m2", ARCH_E4M3, GEMMLET_E4M3, GEMMLET_E5M2},
    {"e5m2_e4m3", ARCH_E4M3, GEMMLET_E5M2, GEMMLET_E4M3},
    {"f32_f16", ARCH_F16, GEMMLET_F32, GEMMLET_F16},
    {"f16_f32", ARCH_F16, GEMMLET_F16, GEMMLET_F32},
    {"f32_bf16", ARCH_BF16, GEMMLET_F32, GEMMLET_BF16},
    {"bf16_f32", ARCH_BF16, GEMMLET_BF16, GEMMLET_F32},
};

static const struct pair *this_pair(void)
{
    return &pairs[this_test->variation];
}

static bool has_rounded_input(const struct pair *pair)
{
    return gemmlet_type_size(pair->a) != gemmlet_type_size(pair->b);
}

static void take_pair(struct check_spec *spec)
{
    spec->a.type = this_pair()->a;
    spec->b.type = this_pair()->b;
}

static void set_layouts(struct check_spec *spec, int layouts)
{
    spec->a.layout = layouts & 1 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
    spec->b.layout = layouts & 2 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
}

static void every_layout_and_alignment(void)
{
    for (int i = 0; i < 4 * ALIGNMENTS; i++) {
        struct check_spec spec = small_spec(this_pair()->type);
        take_pair(&spec);
        set_layouts(&spec, i % 4);
        if (has_rounded_input(this_pair()) && draw(0, 1)) /* integers need no rounding */
            spec.fill = CHECK_RANDOM;
        align_spec(&spec, i / 4, draw(0, ALIGNMENTS - 1));
        struct check *check = make_check(&spec);
        run_check(check, &spec, (struct call){.workspace = draw(0, 1)});
        MUST(check_reset(check));
        run_check(check, &spec, (struct call){.flags = GEMMLET_NO_SCRATCH});
        check_destroy(check);
    }
}

static void take_pair_with_extras(struct check_spec *spec)
{
    take_pair(spec);
    if (draw(0, 1))
        add_terms(spec, draw_terms() | (draw(0, 1) ? WITH_GATE : 0));
    spec->batch = draw(0, 3) ? CHECK_STRIDED : CHECK_POINTERS;
}

/* Formats that differ must change places when the operands do. */
static void every_launch_and_panels(void)
{
    for (int i = 0; i < 2; i++) {
        struct check_spec spec = small_spec(this_pair()->type);
        (i ? take_pair_with_extras : take_pair)(&spec);
        check_launches(&spec);
        check_panels(this_pair()->type, i ? take_pair_with_extras : take_pair);
    }
}

static void is_unsupported(void)
{
    struct check_spec spec = typed_spec(this_pair()->type, 40, 40, 64);
    take_pair(&spec);
    struct check *check = make_check(&spec);
    gemmlet_args args = check_args(check);
    check_refusal(check, 1, &args, GEMMLET_ERROR_UNSUPPORTED, kernel_type_name(this_pair()->type));
    check_message(arch_target_describe(device->target).name);
    assert_int_equal(gemmlet_prepare(device, 1, &args, NULL), GEMMLET_ERROR_UNSUPPORTED);
    check_destroy(check);
}

/* ---- Values ---- */

PATTERN(identity, row == column)

/* One operand holds the values and the other is the identity, so C shows what the multiplier saw. */
static void check_seen_as(struct check_spec spec, bool in_b, double (*value)(int64_t, int64_t), double first)
{
    spec.a.value = in_b ? identity : value;
    spec.b.value = in_b ? value : identity;
    spec.c.type = GEMMLET_F32;
    for (int layouts = 0; layouts < 4; layouts++) {
        set_layouts(&spec, layouts);
        align_spec(&spec, layouts == 2 ? ALIGNED : draw(0, ALIGNMENTS - 1), ALIGNED);
        struct check *check = make_check(&spec);
        struct config configs[MAX_FAMILIES];
        for (int i = 0, families = configs_for(&spec, configs); i < families; i++) {
            struct config_text spelling = spell(&configs[i]);
            MUST(check_reset(check));
            run_check(check, &spec, (struct call){.config = spelling.text});
            check_element(check, 0, 0, first, 0);
        }
        check_destroy(check);
    }
}

/* Eighths of a last place above 1, ties included, in both signs and several sizes. The first is over half. */
static double eighths(int64_t row, int64_t column, int fraction_bits)
{
    double value = 1 + ldexp((double)(5 + column), -fraction_bits - 3);
    return ldexp(row % 2 ? -value : value, (int)(row / 2 % 8));
}

PATTERN(eighths_of_10_bits, eighths(row, column, 10))
PATTERN(eighths_of_7_bits, eighths(row, column, 7))

static void rounds_to_nearest_even(void)
{
    const struct pair *pair = this_pair();
    struct check_spec spec = typed_spec(pair->type, 40, 40, 40);
    take_pair(&spec);
    bool bf16 = pair->type == ARCH_BF16;
    for (int in_b = 0; in_b < 2; in_b++)
        if ((in_b ? pair->b : pair->a) == GEMMLET_F32)
            check_seen_as(spec, in_b, bf16 ? eighths_of_7_bits : eighths_of_10_bits,
                          1 + (bf16 ? 0x1p-7 : 0x1p-10));
}

/* Every finite code, the least subnormal first. */
static double fp8_code(gemmlet_type type, int64_t row, int64_t column)
{
    double value = number_widen(type, (uint32_t)(row * 16 + column + 1) % 256);
    return isfinite(value) ? value : 0;
}

PATTERN(e4m3_codes, fp8_code(GEMMLET_E4M3, row, column))
PATTERN(e5m2_codes, fp8_code(GEMMLET_E5M2, row, column))

static void every_code_is_read_right(void)
{
    struct check_spec spec = typed_spec(ARCH_E4M3, 16, 16, 16);
    take_pair(&spec);
    for (int in_b = 0; in_b < 2; in_b++) {
        bool e4m3 = (in_b ? spec.b.type : spec.a.type) == GEMMLET_E4M3;
        check_seen_as(spec, in_b, e4m3 ? e4m3_codes : e5m2_codes, e4m3 ? 0x1p-9 : 0x1p-16);
    }
}

PATTERN(large_first_column, column == 0 ? 256 : 1)
PATTERN(large_first_row, row == 0 ? 256 : 1)

/* A unit that never moves its sum to f32 stays at 65536. */
static void fp8_sums_are_promoted(void)
{
    struct check_spec spec = plain_spec(GEMMLET_E4M3, 16, 16, 8192);
    spec.a.value = large_first_column;
    spec.b.value = large_first_row;
    spec.b.layout = GEMMLET_COL_MAJOR;
    spec.c.type = GEMMLET_F32;
    struct check *check = make_check(&spec);
    struct launches launches = draw_launches(&spec);
    for (int i = 0; i < launches.count; i++) {
        gemmlet_args args = check_args(check);
        args.config = take_launch(&launches, i);
        MUST(check_reset(check));
        MUST(gemmlet_gemm(device, 1, 0, &args));
        check_element(check, 0, 0, 73727, 128);
        check_element(check, 15, 15, 73727, 128);
    }
    check_destroy(check);
}

PATTERN(extreme_rows, row % 2 ? -128 : 127)
PATTERN(extreme_columns, column % 2 ? -128 : 127)

/* Odd sums past 2^24, which f32 cannot hold, and on a GPU past 2^31; then an epilogue that wraps. */
static void i32_is_exact_and_wraps(void)
{
    struct check_spec spec = typed_spec(ARCH_I8, 5, 6, sized(140001, 1101));
    spec.a.value = extreme_rows;
    spec.b.value = extreme_columns;
    spec.b.layout = GEMMLET_COL_MAJOR;
    struct check *check = make_check(&spec);
    run_check(check, &spec, (struct call){0});
    check_element(check, 0, 0, emulated ? 17758029 : 2258076129 - 0x1p32, 0);
    check_destroy(check);
    check_launches(&spec);

    spec.k = 1101;
    spec.fill = CHECK_RANDOM;
    spec.alpha = 2000000011;
    spec.beta = -16777217;
    for (int i = 0; i < 2; i++) {
        add_terms(&spec, i ? UNGATED_TERMS : WITH_BIAS_M | WITH_BIAS_N);
        check_launches(&spec);
    }
}

/* A speech model's vocabulary. */
static void i8_with_an_odd_wide_output(void)
{
    enum { MOST_ROWS = 32, DEPTH = 1280 };
    int64_t narrow = sized(51865, 89);
    size_t bytes = (size_t)(MOST_ROWS * (narrow + 1) + 1) * sizeof(int32_t);
    void *ones = filled_memory((size_t)(narrow + 1) * DEPTH, 1);
    int32_t *c = filled_memory(bytes, 0xff), *results = malloc(bytes);
    assert_non_null(results);
    for (int64_t m = 1; m <= MOST_ROWS; m += sized(1, 10))
        for (int i = 0; i < 4; i++) {
            gemmlet_args args = {.m = m,
                                 .n = narrow + i % 2,
                                 .k = DEPTH,
                                 .a = {ones, GEMMLET_I8, GEMMLET_ROW_MAJOR, 0, 0},
                                 .b = {ones, GEMMLET_I8, i / 2 ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR, 0, 0},
                                 .c = {c, GEMMLET_I32, GEMMLET_ROW_MAJOR, 0, 0}};
            int64_t count = m * args.n, right = 0;
            note("%d x %d, B's layout %d", (int)m, (int)args.n, args.b.layout);
            MUST(device->arch->driver->fill(device->arch, NULL, c, 0xff, bytes));
            MUST(gemmlet_gemm(device, 1, 0, &args));
            MUST(gemmlet_download(device, results, c, (size_t)(count + 1) * sizeof *c));
            while (right < count && results[right] == DEPTH)
                right++;
            if (right < count || results[count] != -1)
                fault("element %d of %d is %d", (int)right, (int)count, results[right]);
        }
    free(results);
    gemmlet_free(device, c);
    gemmlet_free(device, ones);
}

#define ADD_FOR_PAIR(function) (add_test(function, "type/%s/%s", pairs[i].name, #function)->variation = i)

void add_type_tests(void)
{
    for (int i = 0; i < (int)COUNT_OF(pairs); i++) {
        if (!device_takes(pairs[i].type)) {
            ADD_FOR_PAIR(is_unsupported);
            continue;
        }
        ADD_FOR_PAIR(every_layout_and_alignment);
        ADD_FOR_PAIR(every_launch_and_panels);
        if (pairs[i].type == ARCH_TF32 || has_rounded_input(&pairs[i]))
            ADD_FOR_PAIR(rounds_to_nearest_even);
        if (pairs[i].type == ARCH_E4M3)
            ADD_FOR_PAIR(every_code_is_read_right);
    }
    if (device_takes(ARCH_E4M3))
        ADD_TEST("type/e4m3", fp8_sums_are_promoted);
    if (device_takes(ARCH_I8)) {
        ADD_TEST("type/i8", i32_is_exact_and_wraps);
        ADD_TEST("type/i8", i8_with_an_odd_wide_output);
    }
}
