/* The activations, their derivatives and the user's maths functions, swept against libm's long doubles.
 * A product with k = 0 carries the arguments to the epilogue unchanged. */
#include <float.h>
#include <math.h>
#include <stdio.h>

#include "core/arithmetic.h"
#include "tests/gemm/kernel/epilogue/support.h"

enum { SIDE = 512, COUNT = SIDE * SIDE };

static const gemmlet_type types[] = {GEMMLET_F32, GEMMLET_F64};
static double x[COUNT], y[COUNT];

/* Special values; every magnitude; and even steps over three ranges. */
static void choose_arguments(gemmlet_type type)
{
    const double largest = type == GEMMLET_F32 ? FLT_MAX : DBL_MAX, twos = type == GEMMLET_F32 ? 120 : 1000;
    const double special[] = {0, INFINITY, NAN, largest, 88.72, 88.73, 128, 708, 709.78, 709.79, 1024};
    const double ranges[] = {8, 100, 750};
    for (int i = 0; i < COUNT; i += 2) {
        int kind = i / 2 % 4;
        double part = (double)i / COUNT;
        double value = kind == 3 ? exp2(twos * (2 * part - 1)) : ranges[kind] * part * (1 + 0x1p-30 / 3);
        value = (size_t)i / 2 < COUNT_OF(special) ? special[i / 2] : value;
        x[i] = type == GEMMLET_F32 ? (float)value : value;
        x[i + 1] = -x[i];
    }
}

/* Sets y to the function of x that `args` describes. */
static void evaluate(gemmlet_type type, bool derivative, gemmlet_args args)
{
    gemmlet_input given = {to_device(type, x, COUNT), type, GEMMLET_ROW_MAJOR, 0, 0};
    args.m = args.n = SIDE;
    args.a = args.b = (gemmlet_input){.type = type, .layout = GEMMLET_ROW_MAJOR};
    args.c = (gemmlet_output){to_device(type, x, COUNT), type, GEMMLET_ROW_MAJOR, 0, 0};
    if (derivative) {
        args.derivative_at = given;
        args.bias_n = (gemmlet_vector){to_device(type, &(double){1}, 1), type, .single = 1};
    }
    assert_ok(gemmlet_prepare(device, 1, &args, NULL));
    assert_ok(gemmlet_gemm(device, 1, derivative ? 0 : 1, &args));
    from_device(y, type, args.c.data, COUNT);
    free_memory(NULL);
}

static long double exact_activation(gemmlet_activation activation, bool derivative, long double at)
{
    if (activation == GEMMLET_ACTIVATION_RELU && derivative)
        return at > 0;
    if (activation == GEMMLET_ACTIVATION_RELU || isinf(at))
        return at < 0 ? 0 : derivative ? 1 : at;
    long double scale = sqrtl(8 / M_PIl), gate, slope;
    if (activation == GEMMLET_ACTIVATION_GELU_ERF) {
        gate = erfcl(-at / sqrtl(2)) / 2;
        slope = expl(-at * at / 2) * scale / 4;
    } else {
        bool is_silu = activation == GEMMLET_ACTIVATION_SILU;
        long double logit = is_silu ? at : scale * at * (1 + 0.044715L * at * at);
        gate = 1 / (1 + expl(-logit));
        slope = gate / (1 + expl(logit)) * (is_silu ? 1 : scale * (1 + 3 * 0.044715L * at * at));
    }
    return derivative ? gate + at * slope : at * gate;
}

/* The error of y[i] in units of `unit`. An infinity or NaN must be met exactly. */
static double error_at(int i, gemmlet_type type, long double exact, long double unit)
{
    double rounded = type == GEMMLET_F32 ? (float)exact : (double)exact;
    if (y[i] == rounded || (isnan(y[i]) && isnan(rounded)))
        return 0;
    return isfinite(y[i]) && isfinite(rounded) && isfinite(unit) ? (double)(fabsl(y[i] - exact) / unit)
                                                                 : INFINITY;
}

struct worst {
    double error;
    int at;
};

static void note(struct worst *worst, int i, double error)
{
    if (error > worst->error)
        *worst = (struct worst){error, i};
}

static void judge(const char *name, gemmlet_type type, struct worst worst, double limit)
{
    print_message("%s, %s: 2^%.1f at %.17g, which gave %.17g\n", name, type == GEMMLET_F32 ? "f32" : "f64",
                  log2(worst.error), x[worst.at], y[worst.at]);
    assert_true(worst.error <= limit);
}

static void judge_activation(gemmlet_activation activation, bool derivative, gemmlet_type type)
{
    static const char *const names[] = {"", "relu", "gelu_tanh", "gelu_erf", "silu"};
    struct worst worst = {0};
    for (int i = 0; i < COUNT; i++)
        note(&worst, i,
             error_at(i, type, exact_activation(activation, derivative, x[i]), derivative ? 1 : fabs(x[i])));
    double limit = type == GEMMLET_F32 ? 0x1p-21 : 0x1p-50;
    judge(names[activation], type, worst,
          activation == GEMMLET_ACTIVATION_RELU ? 0
          : derivative                          ? 2 * limit
                                                : limit);
}

static void sweep(bool derivative)
{
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        choose_arguments(types[t]);
        for (gemmlet_activation a = GEMMLET_ACTIVATION_RELU; a <= GEMMLET_ACTIVATION_SILU; a++) {
            evaluate(types[t], derivative, (gemmlet_args){.activation = a});
            judge_activation(a, derivative, types[t]);
        }
    }
}

static void activations(void **state)
{
    (void)state;
    sweep(false);
}

static void derivatives(void **state)
{
    (void)state;
    sweep(true);
}

/* The two forms differ in the fourth digit, and each is met to the seventh, give or take an f32's last bit.
 */
static void the_forms_of_gelu_differ(void **state)
{
    (void)state;
    const double at[] = {-3, 1, 2.7},
                 values[2][3] = {{-0.0036374, 0.8411920, 2.6911124}, {-0.0040497, 0.8413447, 2.6906392}};
    for (int i = 0; i < COUNT; i++)
        x[i] = at[i % 3];
    for (int form = 0; form < 2; form++) {
        evaluate(
            GEMMLET_F32, false,
            (gemmlet_args){.activation = form ? GEMMLET_ACTIVATION_GELU_ERF : GEMMLET_ACTIVATION_GELU_TANH});
        for (int i = 0; i < 3; i++)
            if (!(fabs(y[i] - values[form][i]) <= 5e-8 + FLT_EPSILON * fabs(values[form][i])))
                fail_msg("form %d gives %.9f at %g, not %.7f", form, y[i], at[i], values[form][i]);
    }
}

static void evaluate_own(gemmlet_type type, const char *name)
{
    char text[256];
    snprintf(
        text, sizeof text,
        "gemmlet_real gemmlet_epilogue(gemmlet_real z, int64_t i, int64_t j, int64_t e, const void *data)\n"
        "{ return gemmlet_%s(z); }",
        name);
    evaluate(type, false, (gemmlet_args){.epilogue_source = text});
}

/* Errors are relative, down to where a result may be flushed to zero. */
static void judge_relative(const char *name, gemmlet_type type, long double (*exact)(long double))
{
    double limit = type == GEMMLET_F32 ? 0x1p-21 : 0x1p-50,
           tiny = 2 * (type == GEMMLET_F32 ? FLT_MIN : DBL_MIN);
    struct worst worst = {0};
    evaluate_own(type, name);
    for (int i = 0; i < COUNT; i++)
        note(&worst, i, error_at(i, type, exact(x[i]), fabsl(exact(x[i])) + tiny / limit));
    judge(name, type, worst, limit);
}

static void the_users_functions(void **state)
{
    (void)state;
    static const char *const names[] = {"gelu_tanh", "gelu_erf", "silu"};
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        choose_arguments(types[t]);
        judge_relative("exp", types[t], expl);
        judge_relative("tanh", types[t], tanhl);
        for (gemmlet_activation a = GEMMLET_ACTIVATION_GELU_TANH; a <= GEMMLET_ACTIVATION_SILU; a++) {
            evaluate_own(types[t], names[a - GEMMLET_ACTIVATION_GELU_TANH]);
            judge_activation(a, false, types[t]);
        }
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {TEST(activations), TEST(derivatives), TEST(the_forms_of_gelu_differ),
                                       TEST(the_users_functions)};
    open_device(argc, argv);
    return cmocka_run_group_tests(tests, NULL, close_device);
}
