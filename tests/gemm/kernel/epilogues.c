/* The epilogue's terms, alone and mixed, and its rules for zeros, rounding and stream order. */
#include <float.h>

#include "tests/support/suite/suite.h"

/* ---- Terms ---- */

static const struct term {
    const char *name;
    unsigned terms;
    gemmlet_activation activation;
    bool single;
    enum check_home home;
} terms[] = {
    {"scale_m", .terms = WITH_SCALE_M},
    {"scale_n", .terms = WITH_SCALE_N},
    {"single_scales", WITH_SCALE_M | WITH_SCALE_N, .single = true},
    {"bias_m", .terms = WITH_BIAS_M},
    {"bias_n", .terms = WITH_BIAS_N},
    {"single_biases", WITH_BIAS_M | WITH_BIAS_N, .single = true},
    {"addend", .terms = WITH_ADDEND},
    {"addend_in_c", WITH_ADDEND, .home = CHECK_IN_C},
    {"addend_in_save_z", WITH_ADDEND | WITH_SAVE_Z | WITH_ACTIVATION, .home = CHECK_IN_SAVE_Z},
    {"save_z", .terms = WITH_SAVE_Z},
    {"device_alpha", .terms = WITH_DEVICE_ALPHA},
    {"device_beta", .terms = WITH_DEVICE_BETA},
    {"relu", WITH_ACTIVATION, .activation = GEMMLET_ACTIVATION_RELU},
    {"gelu_tanh", WITH_ACTIVATION, .activation = GEMMLET_ACTIVATION_GELU_TANH},
    {"gelu_erf", WITH_ACTIVATION, .activation = GEMMLET_ACTIVATION_GELU_ERF},
    {"silu", WITH_ACTIVATION, .activation = GEMMLET_ACTIVATION_SILU},
    {"derivative", .terms = WITH_DERIVATIVE},
    {"derivative_in_c", WITH_DERIVATIVE, .home = CHECK_IN_C},
    {"gate", .terms = WITH_GATE},
    {"swiglu", WITH_GATE | WITH_ACTIVATION, .activation = GEMMLET_ACTIVATION_SILU},
};

static void term_alone(void)
{
    const struct term *term = &terms[this_test->variation];
    for (int i = 0; i < 3; i++) {
        struct check_spec spec;
        do
            spec = small_spec(i == 0 ? ARCH_BF16 : i == 1 ? ARCH_F16 : draw_type());
        while (spec.c.type == GEMMLET_I32);
        if (i == 0) /* the plainest call, which has the shortest path */
            spec.alpha = 1;
        spec.beta = term->terms & (WITH_ADDEND | WITH_DEVICE_BETA) ? 1 - 1.5 * i : i == 0 ? 0 : spec.beta;
        spec.activation = term->activation;
        add_terms(&spec, term->terms);
        spec.scale_m.single = spec.scale_n.single = spec.bias_m.single = spec.bias_n.single = term->single;
        (term->terms & WITH_ADDEND ? &spec.addend : &spec.derivative_at)->home = term->home;
        check_launches(&spec);
    }
}

static void check_mixtures(unsigned gate, int count)
{
    for (int i = 0; i < count; i++) {
        struct check_spec spec = small_spec(this_test->type);
        add_terms(&spec, (i == 0 ? UNGATED_TERMS : draw_terms()) | gate);
        check_launches(&spec);
    }
}

static void mixtures(void)
{
    check_mixtures(0, 6);
}

static void gated_mixtures(void)
{
    check_mixtures(WITH_GATE, 4);
}

static void add_every_term(struct check_spec *spec)
{
    add_terms(spec, UNGATED_TERMS);
}

static void add_every_term_and_a_gate(struct check_spec *spec)
{
    add_terms(spec, UNGATED_TERMS | WITH_GATE);
}

/* Each panel starts at its own row, column and entry of every term. */
static void panels(void)
{
    for (int i = 0; i < sized(8, 6); i++)
        check_panels(i % 2 ? ARCH_F16 : ARCH_BF16, i % 3 ? add_every_term : add_every_term_and_a_gate);
}

static void vectors_one_element_past_alignment(void)
{
    for (int i = 0; i < 4; i++) {
        struct check_spec spec = plain_spec(GEMMLET_F16, 128, sized(128, 64), 64);
        struct check_vector bias = {.type = i & 1 ? GEMMLET_F32 : GEMMLET_F16};
        *(i & 2 ? &spec.bias_m : &spec.bias_n) = bias;
        if (i & 1)
            *(i & 2 ? &spec.scale_m : &spec.scale_n) = bias;
        check_product(&spec, (struct call){0}); /* whose plan the next call must not misuse */
        spec.bias_m.offset = spec.bias_n.offset = spec.scale_m.offset = spec.scale_n.offset = 1;
        check_launches(&spec);
    }
}

/* ---- Zeros ---- */

PATTERN(five, 5)

/* A, B and the scales hold NaN if alpha is 0, and the addend does if beta is. */
static void zeros_leave_their_terms_unread(void)
{
    for (int i = 0; i < 4; i++) {
        struct check_spec spec = small_spec(this_test->type);
        spec.k = i == 0 ? 0 : spec.k;
        add_terms(&spec,
                  WITH_SCALE_M | WITH_SCALE_N | WITH_BIAS_N | WITH_ADDEND | (draw(0, 2) ? 0 : WITH_GATE));
        spec.device_alpha = i == 2 || (i == 0 && draw(0, 1));
        spec.device_beta = i == 3;
        if (i == 1 || i == 2)
            spec.alpha = draw(0, 1) ? 0.0 : -0.0;
        if (i == 3 || draw(0, 1))
            spec.beta = draw(0, 1) ? 0.0 : -0.0;
        check_launches(&spec);
    }
}

static void unread_terms_may_be_null(void)
{
    for (int i = 0; i < 2; i++) {
        struct check_spec spec = plain_spec(GEMMLET_F16, 70, 37, i ? 50 : 0);
        spec.alpha = !i;
        spec.bias_n = (struct check_vector){.type = GEMMLET_F16, .value = five};
        spec.scale_m.type = GEMMLET_F32;
        spec.addend = spec.c;
        struct check *check = make_check(&spec);
        gemmlet_args args = check_args(check);
        args.a.data = args.b.data = args.scale_m.data = args.addend.data = NULL;
        note("k = %d and alpha = %g", (int)spec.k, spec.alpha);
        MUST(gemmlet_gemm(device, spec.alpha, 0, &args));
        check_result(check, false);
        check_element(check, 69, 36, 5, 0);
        check_destroy(check);
    }
}

/* ---- Numbers ---- */

PATTERN(zeros, 0)
PATTERN(gelu_points, column == 0 ? -3 : column == 1 ? 1 : (double)2.7F)

static void gelu_has_its_known_values(void)
{
    static const double known[2][3] = {{-0.0036374, 0.8411920, 2.6911124},
                                       {-0.0040497, 0.8413447, 2.6906392}};
    for (int i = 0; i < 4; i++) {
        struct check_spec spec = plain_spec(i / 2 ? GEMMLET_F64 : GEMMLET_F16, 1, 3, 16);
        spec.c.type = i / 2 ? GEMMLET_F64 : GEMMLET_F32;
        spec.a.value = zeros;
        spec.bias_n = (struct check_vector){.type = GEMMLET_F32, .value = gelu_points};
        spec.activation = i % 2 ? GEMMLET_ACTIVATION_GELU_ERF : GEMMLET_ACTIVATION_GELU_TANH;
        struct check *check = make_check(&spec);
        run_check(check, &spec, (struct call){0});
        /* The table has seven decimals, 2.7 is rounded to f32, and so is the result. */
        for (int j = 0; j < 3; j++)
            check_element(check, 0, j, known[i % 2][j], 0x1p-21 * fabs(gelu_points(0, j)) + 3e-7);
        check_destroy(check);
    }
}

enum { RANGE_SIDE = 64 };

/* Row 0 has the ends of f32's range and NaN, row 1 powers of two, and the rest a fine grid. */
static double whole_range(int64_t row, int64_t column)
{
    static const float ends[] = {0,   NAN, FLT_MIN, 1e-20F, 20,    50,    88,    89,
                                 104, 200, 1e4F,    1e10F,  1e13F, 1e20F, 1e30F, FLT_MAX / 2};
    double sign = column % 2 ? -1 : 1;
    if (row < 2)
        return sign *
               (row == 0 ? ends[column / 2 % (int64_t)COUNT_OF(ends)] : ldexp(1, (int)column / 2 - 24));
    return (float)((double)(row * RANGE_SIDE + column - 2112) / 151);
}

static void activations_and_derivatives_over_their_range(void)
{
    for (int i = 0; i < 16; i++) {
        struct check_spec spec = plain_spec(i & 1 ? GEMMLET_F64 : GEMMLET_BF16, RANGE_SIDE, RANGE_SIDE, 1);
        spec.c.type = i & 1 ? GEMMLET_F64 : GEMMLET_F32;
        spec.activation = (gemmlet_activation)(GEMMLET_ACTIVATION_RELU + i / 4);
        spec.a.value = i & 2 ? all_ones : zeros;
        spec.b.value = all_ones;
        spec.beta = i & 2 ? 0 : 1;
        struct check_matrix *points = i & 2 ? &spec.derivative_at : &spec.addend;
        *points = spec.c;
        points->value = whole_range;
        check_every_way(&spec, (struct call){0}, false);
    }
}

PATTERN(not_finite, row % 2 ? NAN : INFINITY)
PATTERN(minus_one, -1)

static void relu_backward_chooses(void)
{
    for (int i = 0; i < 2; i++) {
        struct check_spec spec = plain_spec(i ? GEMMLET_F64 : GEMMLET_F16, 16, 16, 16);
        spec.a.value = not_finite;
        spec.b.value = all_ones;
        spec.activation = GEMMLET_ACTIVATION_RELU;
        spec.derivative_at = spec.c;
        spec.derivative_at.value = minus_one;
        struct check *check = make_check(&spec);
        run_check(check, &spec, (struct call){0});
        check_element(check, 0, 0, 0, 0);
        check_element(check, 1, 0, 0, 0);
        check_destroy(check);
        check_launches(&spec);
    }
}

PATTERN(minus_256, -256)

/* z = 257 is 256 as a bf16. Saving it must not round what the activation, or the gate, goes on with; and a
 * bias must meet the sum before it is rounded. */
static void only_the_outputs_are_rounded(void)
{
    for (int i = 0; i < 3; i++) {
        struct check_spec spec = plain_spec(GEMMLET_BF16, 16, 16, 257);
        spec.a.value = spec.b.value = all_ones;
        spec.activation = GEMMLET_ACTIVATION_RELU;
        spec.save_z = spec.c;
        spec.c.type = i == 0 ? GEMMLET_BF16 : GEMMLET_F32;
        if (i == 0)
            spec.bias_n = (struct check_vector){.type = GEMMLET_BF16, .value = minus_256};
        if (i == 2)
            spec.b2 = spec.b;
        struct check *check = make_check(&spec);
        run_check(check, &spec, (struct call){0});
        check_element(check, 0, 0, i == 0 ? 1 : i == 1 ? 257 : 257 * 257, 0);
        check_destroy(check);
        check_launches(&spec);
    }
}

/* ---- Stream order ---- */

/* A kernel writes the term just before the product, which may start early. Until then it is NaN. */
static void terms_are_read_in_stream_order(void)
{
    enum { SIDE = 8, TERMS = 6, BYTES = COPY_VALUES * (int)sizeof(float) };
    struct check_spec spec = plain_spec(GEMMLET_F16, SIDE, SIDE, 64);
    spec.c.type = spec.scale_m.type = spec.scale_n.type = spec.bias_n.type = GEMMLET_F32;
    spec.addend = spec.c;
    spec.alpha = spec.beta = 2;
    spec.device_alpha = spec.device_beta = true;
    struct check *check = make_check(&spec);
    struct launches launches = draw_launches(&spec);
    float *late = filled_memory(BYTES, 0xff);
    void *nothing = filled_memory(COPY_ZEROS, 0);
    for (int i = 0; i < launches.count * TERMS; i++) {
        gemmlet_args args = check_args(check);
        const void **fields[TERMS] = {&args.device_alpha, &args.device_beta, &args.scale_m.data,
                                      &args.scale_n.data, &args.bias_n.data, &args.addend.data};
        static const int64_t lengths[TERMS] = {1, 1, SIDE, SIDE, SIDE, (int64_t)SIDE * SIDE};
        args.config = take_launch(&launches, i / TERMS);
        MUST(device->arch->driver->fill(device->arch, NULL, late, 0xff, BYTES));
        MUST(check_reset(check));
        MUST(copy_by_kernel(NULL, late, *fields[i % TERMS], GEMMLET_F32, lengths[i % TERMS], nothing));
        *fields[i % TERMS] = late;
        MUST(gemmlet_gemm(device, 0, 0, &args));
        check_result(check, false);
    }
    gemmlet_free(device, nothing);
    gemmlet_free(device, late);
    check_destroy(check);
}

void add_epilogue_tests(void)
{
    for (int i = 0; i < (int)COUNT_OF(terms); i++)
        add_test(term_alone, "epilogue/alone/%s", terms[i].name)->variation = i;
    ADD_TYPED_TESTS("epilogue", mixtures);
    ADD_TYPED_TESTS("epilogue", gated_mixtures);
    ADD_TYPED_TESTS("epilogue", zeros_leave_their_terms_unread);
    ADD_TEST("epilogue", panels);
    ADD_TEST("epilogue", vectors_one_element_past_alignment);
    ADD_TEST("epilogue", unread_terms_may_be_null);
    ADD_TEST("epilogue", gelu_has_its_known_values);
    ADD_TEST("epilogue", activations_and_derivatives_over_their_range);
    ADD_TEST("epilogue", relu_backward_chooses);
    ADD_TEST("epilogue", only_the_outputs_are_rounded);
    ADD_TEST("epilogue", terms_are_read_in_stream_order);
}
