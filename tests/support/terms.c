/* Gives a product an epilogue whose types, layouts and alignments are drawn. */
#include "tests/support/terms.h"

unsigned draw_terms(void)
{
    unsigned terms = (unsigned)draw(1, UNGATED_TERMS);
    if (draw(0, 1)) /* kernels have short cuts for few terms */
        terms &= (unsigned)draw(1, UNGATED_TERMS) | 1U << draw(0, 6);
    return draw(0, 1) ? terms & ~(unsigned)WITH_DERIVATIVE : terms;
}

void tame_alpha(struct check_spec *spec)
{
    int unscaled = !spec->scale_m.type + !spec->scale_n.type;
    double deviation = spec->fill == CHECK_INTEGERS ? 3.5
                       : spec->a.type == GEMMLET_I8 ? pow(40, unscaled)
                                                    : 1;
    if (spec->alpha != 0 && spec->k > 0)
        spec->alpha = ldexp(spec->alpha, -ilogb(spec->alpha * deviation * sqrt((double)spec->k) / 1.5));
}

static struct check_vector draw_vector(gemmlet_type type)
{
    return (struct check_vector){.type = type, .single = draw(0, 4) == 0, .shared = draw(0, 1)};
}

static struct check_vector draw_bias(const struct check_spec *spec)
{
    return draw_vector(spec->c.type == GEMMLET_I32 || draw(0, 1) ? spec->c.type : GEMMLET_F32);
}

static struct check_matrix draw_matrix(const struct check_spec *spec)
{
    gemmlet_type type = spec->c.type;
    if (type != GEMMLET_I32 && draw(0, 1))
        type = type == GEMMLET_F64 ? GEMMLET_F32 : (gemmlet_type)draw(GEMMLET_F16, GEMMLET_F32);
    return (struct check_matrix){.type = type, .shared = draw(0, 3) == 0};
}

static void add_vectors(struct check_spec *spec, unsigned terms)
{
    if (terms & WITH_SCALE_M)
        spec->scale_m = draw_vector(GEMMLET_F32);
    if (terms & WITH_BIAS_M)
        spec->bias_m = draw_bias(spec);
    for (int half = 0; half <= (spec->b2.type != 0); half++) {
        if ((terms & WITH_SCALE_N) && (!spec->b2.type || draw(0, 3)))
            *(half ? &spec->scale_n2 : &spec->scale_n) = draw_vector(GEMMLET_F32);
        if ((terms & WITH_BIAS_N) && (!spec->b2.type || draw(0, 3)))
            *(half ? &spec->bias_n2 : &spec->bias_n) = draw_bias(spec);
    }
}

static void add_matrices(struct check_spec *spec, unsigned terms)
{
    if (terms & WITH_SAVE_Z) {
        spec->save_z = draw_matrix(spec);
        spec->save_z.shared = false;
    }
    if (terms & WITH_ADDEND) {
        spec->addend = draw_matrix(spec);
        if (draw(0, 4) == 0)
            spec->addend.home = spec->save_z.type && draw(0, 2) ? CHECK_IN_SAVE_Z : CHECK_IN_C;
        if (spec->beta == 0 && draw(0, 7))
            spec->beta = draw(0, 1) ? 1 : -2;
    }
    if (terms & WITH_DERIVATIVE) {
        spec->derivative_at = draw_matrix(spec);
        spec->derivative_at.home = draw(0, 4) ? CHECK_APART : CHECK_IN_C;
    }
}

void add_terms(struct check_spec *spec, unsigned terms)
{
    if (terms & WITH_GATE) {
        spec->b2 = spec->b;
        spec->b2.shared = draw(0, 3) ? spec->b.shared : !spec->b.shared;
        spec->c.type = spec->c.type == GEMMLET_I32 ? GEMMLET_F32 : spec->c.type;
    }
    bool whole = spec->c.type == GEMMLET_I32;
    if (whole)
        terms &= ~(unsigned)(WITH_SCALE_M | WITH_SCALE_N | WITH_DERIVATIVE);
    if ((terms & (WITH_ACTIVATION | WITH_DERIVATIVE)) && !spec->activation)
        spec->activation = (gemmlet_activation)draw(GEMMLET_ACTIVATION_RELU, whole ? GEMMLET_ACTIVATION_RELU
                                                                                   : GEMMLET_ACTIVATION_SILU);
    spec->device_alpha |= (terms & WITH_DEVICE_ALPHA) != 0;
    spec->device_beta |= (terms & WITH_DEVICE_BETA) != 0;
    add_vectors(spec, terms);
    add_matrices(spec, terms);
    arrange_terms(spec);
    bool wide = spec->a.type == GEMMLET_I8 && spec->fill == CHECK_RANDOM;
    if (terms && !whole && (spec->activation || spec->b2.type || wide || draw(0, 1)))
        tame_alpha(spec);
}

void keep_linear(struct check_spec *spec)
{
    spec->activation = GEMMLET_ACTIVATION_NONE;
    static const struct check_matrix none;
    spec->save_z = spec->derivative_at = none;
    spec->device_alpha = spec->device_beta = false;
    if (spec->addend.home != CHECK_APART || spec->beta == 0)
        spec->addend = none;
    if (spec->beta == 0)
        return;
    struct check_matrix *addend = spec->addend.type ? &spec->addend : &spec->c;
    addend->type = spec->c.type;
    addend->layout = spec->c.layout;
    align_matrix(addend, spec->m, spec->n, ALIGNED);
    spec->batch = spec->batch == CHECK_POINTERS ? CHECK_ALIGNED_POINTERS : spec->batch;
}

void keep_usual(struct check_spec *spec, bool swap)
{
    static const struct check_vector none;
    spec->c.type = spec->a.type;
    spec->scale_m = spec->scale_n = none;
    if (spec->bias_m.type && spec->bias_n.type)
        *(draw(0, 1) ? &spec->bias_m : &spec->bias_n) = none;
    /* The library sees a C of one line as it likes. */
    spec->beta = swap || spec->m == 1 || spec->n == 1 ? 0 : spec->beta;
    keep_linear(spec);
}

void arrange_terms(struct check_spec *spec)
{
    bool tidy = draw(0, 1);
    struct check_matrix *matrices[] = {&spec->addend, &spec->save_z, &spec->derivative_at};
    for (size_t i = 0; i < COUNT_OF(matrices); i++)
        if (matrices[i]->type) {
            matrices[i]->layout = tidy ? spec->c.layout : draw_layout();
            align_matrix(matrices[i], spec->m, spec->n, tidy ? ALIGNED : draw(0, ALIGNMENTS - 1));
        }
    if (spec->b2.type) {
        spec->b2.layout = spec->b.layout;
        align_matrix(&spec->b2, spec->k, spec->n, tidy ? ALIGNED : draw(0, ALIGNMENTS - 1));
    }
    struct check_vector *vectors[] = {&spec->scale_m,  &spec->bias_m, &spec->scale_n,
                                      &spec->scale_n2, &spec->bias_n, &spec->bias_n2};
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        int64_t length = vectors[i]->single ? 1 : i < 2 ? spec->m : spec->n;
        vectors[i]->offset = tidy ? 0 : draw(0, 3);
        vectors[i]->gap = tidy ? round_up(length, 8) - length : draw(0, 3);
        vectors[i]->at_end = draw(0, 1);
    }
}
