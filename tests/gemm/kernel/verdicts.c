/* Split precision on lines with tiny elements: every sum is within the manual's bound, and real data stays on
 * the tensor cores. */
#include <stdlib.h>
#include <string.h>

#include "tests/gemm/kernel/scenes.h"
#include "tools/common/random_at.h"

/* ---- Data. `side` is 0 for A and 1 for B, and p counts along k. ---- */

static struct {
    double (*element[2])(int side, int64_t line, int64_t p);
    uint64_t seed;
    int64_t k;
} data;

static double uniform(int side, int64_t line, int64_t p, int which)
{
    uint64_t bits =
        random_at(random_at(data.seed + (uint64_t)(2 * which + side), (uint64_t)line), (uint64_t)p);
    return ((double)(bits >> 11) + 0.5) * 0x1p-53;
}

static double normal(int side, int64_t line, int64_t p)
{
    return sqrt(-2 * log(uniform(side, line, p, 0))) * cos(2 * M_PI * uniform(side, line, p, 1));
}

static double gelu(int side, int64_t line, int64_t p)
{
    double x = 3 * normal(side, line, p);
    return x * erfc(-x / sqrt(2)) / 2;
}

static double softmax(int side, int64_t line, int64_t p)
{
    return exp(5 * normal(side, line, p) - 15);
}

/* Large only near its diagonal. */
static double gaussian(int side, int64_t line, int64_t p)
{
    double distance = (double)(p - line % data.k) / 2 + uniform(side, line, p, 0);
    return exp(-distance * distance);
}

static double gradient(int side, int64_t line, int64_t p)
{
    return copysign(pow(10, -10 * uniform(side, line, p, 2)), normal(side, line, p));
}

static double one_speck(int side, int64_t line, int64_t p)
{
    return p == line % data.k ? 1e-20 : normal(side, line, p);
}

static double minute(int side, int64_t line, int64_t p)
{
    return 1e-16 * normal(side, line, p);
}

/* A peak and a foothold, which meet the other input's zero and its peak. The rest are tiny, each with the
 * worst rounding that hi and lo can give it. So the foothold alone decides whether the sum may be kept. */
static double on_the_edge(int side, int64_t line, int64_t p)
{
    if (side == 1)
        return p == 0 ? 0 : 2 - uniform(side, line, p, 0) / 8;
    int binade = (int)(line / 32 * 2);
    return p == 0 ? 1 : p == 1 ? ldexp(1 + uniform(side, line, p, 0), -12 - binade) : 0x1.fcp-51;
}

PATTERN(data_a, (float)data.element[0](0, row, column))
PATTERN(data_b, (float)data.element[1](1, column, row))

static const struct kind {
    const char *name;
    double (*a)(int, int64_t, int64_t), (*b)(int, int64_t, int64_t);
    int least_kept, most_kept; /* in percent of C */
} kinds[] = {
    {"gelu", gelu, normal, 95, 100},
    {"softmax", softmax, normal, 90, 100},
    {"gaussian", gaussian, normal, 75, 100},
    {"gradient", gradient, gelu, 90, 100},
    {"one_speck", one_speck, one_speck, 95, 100},
    {"minute", minute, minute, 95, 100},
    {"two_gaussians", gaussian, gaussian, 0, 0},
    {"on_the_edge", on_the_edge, on_the_edge, 10, 50},
};

/* ---- Checks ---- */

static struct check_spec spec_of(const struct kind *kind)
{
    struct check_spec spec = split_spec(384, 70, sized(1000, 130));
    spec.a.layout = draw_layout();
    spec.b.layout = draw_layout();
    spec.a.value = data_a;
    spec.b.value = data_b;
    data.element[0] = kind->a;
    data.element[1] = kind->b;
    data.seed = spec.seed;
    data.k = spec.k;
    return spec;
}

static double *lines_of(int side, int64_t count)
{
    double *lines = malloc((size_t)(count * data.k) * sizeof *lines);
    assert_non_null(lines);
    for (int64_t i = 0; i < count * data.k; i++)
        lines[i] = (float)data.element[side](side, i / data.k, i % data.k);
    return lines;
}

/* The harness's own bound assumes random signs, and results that are not subnormal. */
static float *unchecked_c(struct check *check, const struct check_spec *spec, const char *config)
{
    gemmlet_args args = check_args(check);
    args.config = config;
    note("%s", config);
    MUST(check_reset(check));
    MUST(gemmlet_gemm(device, 1, 0, &args));
    return fetch_c(check, spec);
}

/* Holds each sum to the bound, and gives the share of C, in percent, whose strips of 16 columns have a sum
 * with other bits than the plain one. */
static int check_sums(const struct check_spec *spec, const char *config)
{
    struct check *check = make_check(spec);
    float *plain = unchecked_c(check, spec, fix_up_config()), *got = unchecked_c(check, spec, config);
    double *a = lines_of(0, spec->m), *b = lines_of(1, spec->n);
    int64_t kept = 0, last_strip = -1;
    for (int64_t i = 0; i < spec->m * spec->n; i++) {
        int64_t row = i / spec->n, col = i % spec->n;
        double sum = 0, magnitude = 0;
        for (int64_t p = 0; p < spec->k; p++) {
            sum += a[row * spec->k + p] * b[col * spec->k + p];
            magnitude += fabs(a[row * spec->k + p] * b[col * spec->k + p]);
        }
        if (got[i] == plain[i])
            continue;
        if (!(fabs(got[i] - sum) <= (34 + (double)spec->k / 10) * 0x1p-24 * magnitude + 0x1p-149))
            fault("C[%d, %d] is %a, not %a, and |A| |B| is %a", (int)row, (int)col, got[i], sum, magnitude);
        kept += i - col % 16 == last_strip ? 0 : min64(16, spec->n - col / 16 * 16);
        last_strip = i - col % 16;
    }
    free(a);
    free(b);
    free(plain);
    free(got);
    check_destroy(check);
    return (int)(100 * kept / (spec->m * spec->n));
}

static void tiny_elements(void)
{
    const struct kind *kind = &kinds[this_test->variation];
    struct check_spec spec = spec_of(kind);
    struct config_text config = draw_limb_config((int)draw(1, 2), true);
    int kept = check_sums(&spec, config.text);
    if (kept < kind->least_kept || kept > kind->most_kept)
        fault("%d%% of C came from limbs, not %d%% to %d%%", kept, kind->least_kept, kind->most_kept);
}

/* Two warps share each patch, and an addend in place would show one that was written twice or never. */
static void warps_that_hold_part_of_a_patch(void)
{
    static const char *const configs[] = {"multistage:tile=64x32x64,warps=2x2,stages=2,limbs=2",
                                          "multistage:tile=32x64x64,warps=2x2,stages=2,limbs=2"};
    for (size_t i = 0; i < 2 * COUNT_OF(configs); i++) {
        struct check_spec spec = cells_spec();
        spec.beta = 1;
        set_scene(&spec, &mild, i % 2 ? IN_A : IN_B);
        struct check *check = make_check(&spec);
        float *plain = plain_c(check, &spec);
        float *got = checked_c(check, &spec, (struct call){.config = configs[i / 2], .prepare = true});
        compare_with_plain(&spec, got, plain);
        free(plain);
        free(got);
        check_destroy(check);
    }
}

/* With a NaN in every cell, no sum should come from limbs: the product has left all to the fix-up. */
static double spoiled(int side, int64_t line, int64_t p)
{
    return line % 64 == 5 && p == 3 ? NAN : normal(side, line, p);
}

static void a_hopeless_product_is_not_made(void)
{
    struct check_spec spec = spec_of(&(struct kind){.a = spoiled, .b = normal});
    spec.beta = 1;
    struct config_text config = draw_limb_config((int)draw(1, 2), true);
    struct check *check = make_check(&spec);
    float *plain = plain_c(check, &spec),
          *got = checked_c(check, &spec, (struct call){.config = config.text});
    for (int64_t i = 0; i < spec.m * spec.n; i++)
        if (got[i] != plain[i] && !(isnan(got[i]) && isnan(plain[i])))
            fault("element %d is %a, but plain f32 gives %a", (int)i, got[i], plain[i]);
    free(plain);
    free(got);
    check_destroy(check);
}

void add_verdict_tests(void)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        add_test(tiny_elements, "split/tiny_elements/%s", kinds[i].name)->variation = (int)i;
    ADD_TEST("split", warps_that_hold_part_of_a_patch);
    ADD_TEST("split", a_hopeless_product_is_not_made);
}
