/* Shows that the checks' check bites, on products that are spoiled on purpose. Most are plain loops on the
 * host. */
#include <stdlib.h>
#include <string.h>

#include "core/number.h"
#include "tests/support/suite/suite.h"

/* One entry's elements, row after row. */
static double *fetch_matrix(gemmlet_input matrix, int64_t entry, int64_t rows, int64_t columns)
{
    bool by_rows = matrix.layout == GEMMLET_ROW_MAJOR;
    int64_t row_step = by_rows ? matrix.ld : 1, column_step = by_rows ? 1 : matrix.ld;
    size_t size = gemmlet_type_size(matrix.type);
    size_t bytes = (size_t)((rows - 1) * row_step + (columns - 1) * column_step + 1) * size;
    void *stored = malloc(bytes);
    double *values = malloc((size_t)(rows * columns) * sizeof *values);
    assert_true(stored && values);
    MUST(gemmlet_download(device, stored, (const char *)matrix.data + (size_t)(entry * matrix.stride) * size,
                          bytes));
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            values[i * columns + j] =
                number_load(matrix.type, stored, (size_t)(i * row_step + j * column_step));
    free(stored);
    return values;
}

static void poke(const void *data, gemmlet_type type, int64_t index, double value)
{
    double stored;
    size_t size = gemmlet_type_size(type);
    number_store(type, &stored, 0, value);
    MUST(gemmlet_upload(device, (char *)data + index * (int64_t)size, &stored, size));
}

static double truncated(double value, double unit)
{
    return trunc(value / unit) * unit;
}

/* One step of a coarse tensor core: terms are cut `bits` below the largest, and so is their sum. */
static double add_truncating(double sum, const double *terms, int64_t count, int bits)
{
    double largest = fabs(sum);
    for (int64_t i = 0; i < count; i++)
        largest = fmax(largest, fabs(terms[i]));
    double unit = ldexp(1, ilogb(fmax(largest, 0x1p-100)) - bits);
    sum = truncated(sum, unit);
    for (int64_t i = 0; i < count; i++)
        sum += truncated(terms[i], unit);
    return truncated(sum, ldexp(1, ilogb(fmax(fabs(sum), 0x1p-100)) - bits));
}

/* An FP8 unit takes longer steps and keeps fewer bits, so its sum is moved to an f32 after 128 products. */
static double dot_truncating(const double *a, const double *b, int64_t b_step, int64_t depth, bool fp8)
{
    int64_t step = fp8 ? 32 : 8;
    double promoted = 0, sum = 0, terms[32];
    for (int64_t p = 0; p < depth; p++) {
        terms[p % step] = a[p] * b[p * b_step];
        if (p % step == step - 1 || p == depth - 1)
            sum = add_truncating(sum, terms, p % step + 1, fp8 ? 13 : 23);
        if (fp8 && p % 128 == 127) {
            promoted = (float)(promoted + sum);
            sum = 0;
        }
    }
    return promoted + sum;
}

/* Writes a row-major C from the first `depth` of k. */
static void multiply_on_host(struct check *check, const struct check_spec *spec, int64_t depth)
{
    gemmlet_args args = check_args(check);
    gemmlet_input old = {args.c.data, args.c.type, args.c.layout, args.c.ld, args.c.stride};
    size_t size = gemmlet_type_size(args.c.type);
    void *row = malloc((size_t)spec->n * size);
    assert_non_null(row);
    for (int64_t entry = 0; entry < spec->count; entry++) {
        double *a = fetch_matrix(args.a, entry, spec->m, spec->k),
               *b = fetch_matrix(args.b, entry, spec->k, spec->n);
        double *c = fetch_matrix(old, entry, spec->m, spec->n);
        for (int64_t i = 0; i < spec->m; i++) {
            for (int64_t j = 0; j < spec->n; j++) {
                double sum =
                    dot_truncating(a + i * spec->k, b + j, spec->n, depth, kernel_type(spec) == ARCH_E4M3);
                number_store(args.c.type, row, (size_t)j,
                             spec->alpha * sum + (spec->beta != 0 ? spec->beta * c[i * spec->n + j] : 0));
            }
            MUST(gemmlet_upload(device,
                                (char *)args.c.data + (size_t)(entry * args.c.stride + i * args.c.ld) * size,
                                row, (size_t)spec->n * size));
        }
        free(a);
        free(b);
        free(c);
    }
    free(row);
}

/* Both checks must pass if `words` is NULL, and otherwise fail with them in the fault. */
static struct check_verdict check_verdicts(struct check *check, const char *words)
{
    struct check_verdict verdicts[2];
    MUST(check_all(check, &verdicts[0]));
    MUST(check_sample(check, &verdicts[1]));
    for (int i = 0; i < 2; i++)
        if (verdicts[i].right != !words || (words && !strstr(verdicts[i].fault, words)))
            fault("the %s check should say \"%s\", but says \"%s\"", i ? "sampled" : "whole",
                  words ? words : "", verdicts[i].fault);
    return verdicts[0];
}

/* Spoils one element, sees the fault, and puts the element back. */
static void check_poke(struct check *check, const void *data, int64_t index, double value, const char *words)
{
    uint16_t old;
    MUST(gemmlet_download(device, &old, (const uint16_t *)data + index, sizeof old));
    poke(data, GEMMLET_F16, index, value);
    check_verdicts(check, words);
    MUST(gemmlet_upload(device, (uint16_t *)data + index, &old, sizeof old));
}

static void wrong_elements_padding_and_guards_are_seen(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, 3, 200, 9);
    spec.count = 6;
    spec.alpha = 2;
    spec.beta = -1;
    spec.a.layout = GEMMLET_COL_MAJOR;
    spec.a.pad = spec.c.pad = spec.c.gap = spec.c.offset = 3;
    spec.b.shared = true;
    struct check *check = make_check(&spec);
    gemmlet_args args = check_args(check);
    check_verdicts(check, "should be");
    multiply_on_host(check, &spec, spec.k);
    assert_int_equal(check_verdicts(check, NULL).compared, 6 * 3 * 200);

    int64_t last = 5 * args.c.stride + 2 * args.c.ld + 199;
    check_poke(check, args.c.data, 0, 0.5, "C(0, 0) of entry 0 is 0.5");
    check_poke(check, args.c.data, last, NAN, "C(2, 199) of entry 5");
    check_poke(check, args.c.data, 202, 0, "padding of C");
    check_poke(check, args.c.data, 200, NAN, "padding of C");
    check_poke(check, args.c.data, args.c.stride - 1, 0, "gap of C");
    check_poke(check, args.c.data, -1, 0, "guard of C");
    check_poke(check, args.c.data, last + 1, 0, "guard of C");
    check_poke(check, args.c.data, last + 2000, 0, "guard of C");
    check_poke(check, args.a.data, -2000, 0, "guard of A");
    check_poke(check, args.b.data, spec.k * spec.n, 0, "guard of B");
    check_verdicts(check, NULL);

    struct check_verdict verdict;
    poke(args.c.data, GEMMLET_F16, 3 * args.c.stride + args.c.ld + 77, 0.5);
    MUST(check_all(check, &verdict));
    assert_non_null(strstr(verdict.fault, "C(1, 77) of entry 3"));
    assert_true(!verdict.right && verdict.error >= 0.5 && verdict.bound == 0);
    MUST(check_reset(check));
    check_verdicts(check, "should be");
    check_destroy(check);
}

static void bounds_pass_truncation_and_catch_a_missing_tile(void)
{
    static const int64_t depths[] = {1, 8, 40, 300, 4096, 100000};
    for (size_t i = 0; i < 2 * COUNT_OF(depths); i++) {
        struct check_spec spec = plain_spec(i % 2 ? GEMMLET_F16 : GEMMLET_BF16, 6, 6, depths[i / 2]);
        spec.c.type = i % 2 ? GEMMLET_F32 : GEMMLET_BF16;
        spec.fill = CHECK_RANDOM;
        note("%s with k = %d", number_type_name(spec.a.type), (int)spec.k);
        struct check *check = make_check(&spec);
        multiply_on_host(check, &spec, spec.k);
        struct check_verdict verdict = check_verdicts(check, NULL);
        assert_true(verdict.bound > 0 && verdict.error <= verdict.bound);
        multiply_on_host(check, &spec, max64(spec.k - 32, 0));
        check_verdicts(check, "should be");
        check_destroy(check);
    }
}

static void fp8_bounds_pass_its_unit_and_catch_a_missing_group(void)
{
    static const int64_t depths[] = {1, 2, 8, 40, 128, 300, 4096, 50000};
    for (size_t i = 0; i < 2 * COUNT_OF(depths); i++) {
        int64_t k = depths[i / 2], side = k > 300 ? 6 : 48;
        struct check_spec spec = plain_spec(i % 2 ? GEMMLET_E4M3 : GEMMLET_E5M2, side, side, k);
        spec.c.type = GEMMLET_F32;
        spec.fill = CHECK_RANDOM;
        note("%s with k = %d", number_type_name(spec.a.type), (int)k);
        struct check *check = make_check(&spec);
        multiply_on_host(check, &spec, k);
        check_verdicts(check, NULL);
        multiply_on_host(check, &spec, k > 300 ? k - 128 : k - 1);
        check_verdicts(check, "should be");
        check_destroy(check);
    }
}

/* Runs the library on a check's arguments after `change`, which must show. */
#define SEEN(words, ...)                                             \
    do {                                                             \
        gemmlet_args args = check_args(check);                       \
        __VA_ARGS__;                                                 \
        note("%s", #__VA_ARGS__);                                    \
        MUST(check_reset(check));                                    \
        MUST(gemmlet_gemm_batched(device, spec.count, 1, 1, &args)); \
        check_verdicts(check, words);                                \
    } while (0)

static void each_wrong_term_is_seen(void)
{
    for (int i = 0; i < 4; i++) {
        struct check_spec spec = plain_spec(GEMMLET_F16, 9, 140, 16);
        spec.count = 5;
        spec.fill = i % 2 ? CHECK_RANDOM : CHECK_INTEGERS;
        spec.c.type = GEMMLET_F32;
        spec.alpha = 0.25;
        spec.beta = -0.5;
        spec.device_alpha = spec.device_beta = true;
        spec.activation = GEMMLET_ACTIVATION_GELU_ERF;
        spec.b2 = spec.b;
        spec.addend = spec.save_z = spec.c;
        spec.derivative_at = i / 2 ? spec.c : spec.derivative_at;
        spec.scale_m = spec.scale_n = spec.scale_n2 = spec.bias_m = spec.bias_n = spec.bias_n2 =
            (struct check_vector){.type = GEMMLET_F32};
        struct check *check = make_check(&spec);
        SEEN(NULL, (void)args);
        SEEN("C(", args.scale_m.stride = 0);
        SEEN("C(", args.scale_n.single = 1);
        SEEN("C(", args.scale_n2 = args.scale_n);
        SEEN("C(", args.bias_m = (gemmlet_vector){0});
        SEEN("C(", args.bias_n.stride = 0);
        SEEN("C(", args.bias_n2 = args.bias_n);
        SEEN("C(", args.addend.stride = 0);
        SEEN("C(", args.b2 = args.b);
        SEEN("C(", args.device_alpha = NULL);
        SEEN("C(", args.device_beta = NULL);
        SEEN("C(", args.activation = GEMMLET_ACTIVATION_GELU_TANH);
        SEEN("save_z(", args.save_z = (gemmlet_output){0});
        if (spec.derivative_at.type)
            SEEN("C(", args.derivative_at.stride = 0);
        check_destroy(check);
    }
}

/* TF32 may round all of its inputs or none, and full precision none. */
static void inputs_rounded_in_part_are_seen(void)
{
    struct check_spec spec = typed_spec(ARCH_TF32, 20, 20, 64);
    spec.fill = CHECK_RANDOM;
    spec.beta = 1;
    struct check *check = make_check(&spec);
    gemmlet_args half = check_args(check);
    half.k /= 2;
    half.precision = GEMMLET_PRECISION_FULL;
    MUST(gemmlet_gemm(device, 1, 1, &half));
    half.a.data = (const float *)half.a.data + half.k;
    half.b.data = (const float *)half.b.data + half.k * half.b.ld;
    half.precision = GEMMLET_PRECISION_TF32;
    half.flags = GEMMLET_BATCH_INVARIANT;
    MUST(gemmlet_gemm(device, 1, 1, &half));
    check_verdicts(check, "C(");
    SEEN(NULL, args.precision = GEMMLET_PRECISION_FULL);
    SEEN(NULL, args.flags = GEMMLET_BATCH_INVARIANT);
    check_destroy(check);

    spec.precision = GEMMLET_PRECISION_FULL;
    check = make_check(&spec);
    SEEN("C(", args.precision = GEMMLET_PRECISION_TF32, args.flags = GEMMLET_BATCH_INVARIANT);
    check_destroy(check);
}

static void pointer_arrays_are_staggered_and_guarded(void)
{
    enum { COUNT = 4 };
    for (enum check_batch batch = CHECK_POINTERS; batch <= CHECK_UNPROMISED_POINTERS; batch++) {
        struct check_spec spec = plain_spec(GEMMLET_F16, 4, 8, 8);
        spec.count = COUNT;
        spec.batch = batch;
        spec.beta = 1;
        spec.c.offset = 3;
        spec.c.gap = 4;
        spec.save_z = spec.c;
        spec.bias_n.type = GEMMLET_F16;
        struct check *check = make_check(&spec);
        SEEN(NULL, (void)args);
        gemmlet_args args = check_args(check);
        char *entries[COUNT];
        MUST(gemmlet_download(device, entries, args.save_z.data, sizeof entries));
        char *inputs[COUNT];
        MUST(gemmlet_download(device, inputs, args.a.data, sizeof inputs));
        unsigned offsets = 0, input_offsets = 0;
        for (int i = 0; i < COUNT; i++) {
            offsets |= 1U << (uintptr_t)entries[i] % (batch == CHECK_ALIGNED_POINTERS ? 16 : 8);
            input_offsets |= 1U << (uintptr_t)inputs[i] % (batch == CHECK_POINTERS ? 8 : 16);
        }
        assert_int_equal(offsets, batch == CHECK_ALIGNED_POINTERS ? 1 : 0x55);
        assert_int_equal(input_offsets, batch == CHECK_POINTERS ? 0x55 : 1);
        check_poke(check, entries[1], 9, 0.5, "save_z(1, 1) of entry 1");
        check_poke(check, entries[1], -1, 0, "gap of save_z");
        check_poke(check, entries[2], 32, 0, "gap of save_z");
        check_poke(check, entries[0], 32, 0, "guard of save_z");
        check_poke(check, args.bias_n.data, -1, 0, "guard of bias_n");
        check_destroy(check);
    }
}

static void deep_integer_sums_stay_exact_and_finite(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, 1, 2, 5000000);
    struct check *check = make_check(&spec);
    multiply_on_host(check, &spec, spec.k);
    assert_true(check_verdicts(check, NULL).bound == 0);
    uint16_t c[2];
    MUST(gemmlet_download(device, c, check_args(check).c.data, sizeof c));
    float size = fabsf(number_widen(GEMMLET_F16, c[0])) + fabsf(number_widen(GEMMLET_F16, c[1]));
    assert_true(size > 0 && size < 16384);
    check_destroy(check);
}

static void impossible_checks_are_refused(void)
{
    struct check *check;
    struct check_spec spec = plain_spec(GEMMLET_F16, 4, -5, 6);
    assert_int_equal(check_create(device, &spec, &check), GEMMLET_ERROR_ARGUMENT);
    check_message("-5");
    spec.n = 1LL << 62;
    assert_int_equal(check_create(device, &spec, &check), GEMMLET_ERROR_ARGUMENT);
    spec.n = 1LL << 45;
    assert_int_equal(check_create(device, &spec, &check), GEMMLET_ERROR_MEMORY);
    assert_null(check);
}

void add_checker_tests(void)
{
    ADD_TEST("checker", wrong_elements_padding_and_guards_are_seen);
    ADD_TEST("checker", bounds_pass_truncation_and_catch_a_missing_tile);
    ADD_TEST("checker", fp8_bounds_pass_its_unit_and_catch_a_missing_group);
    ADD_TEST("checker", each_wrong_term_is_seen);
    ADD_TEST("checker", inputs_rounded_in_part_are_seen);
    ADD_TEST("checker", pointer_arrays_are_staggered_and_guarded);
    ADD_TEST("checker", deep_integer_sums_stay_exact_and_finite);
    ADD_TEST("checker", impossible_checks_are_refused);
}
