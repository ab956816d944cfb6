/* Five regimes, equally likely, in each of which the sizes are log-uniform. */
#include "tools/shapes/regimes.h"

#include <stdio.h>

#include "core/arithmetic.h"
#include "tools/common/weights.h"

struct span {
    int64_t least, most;
};

/* m and n change places half the time. */
static const struct regime {
    const char *name;
    struct span sizes[4], small_sizes[4]; /* m, n, k and the batch; a batch from 1 is usually 1 */
    int cubes;                            /* in 4, whose sides are all equal */
    int any_sides;                        /* in 4, whose sides go down to 1 */
} regimes[] = {
    {"thin", {{1, 16}, {1024, 32768}, {512, 16384}, {1, 64}}, {{1, 16}, {64, 256}, {32, 128}, {1, 3}}, 0, 0},
    {"shallow",
     {{1024, 16384}, {1024, 16384}, {1, 256}, {1, 16}},
     {{64, 128}, {64, 128}, {1, 16}, {1, 3}},
     0,
     0},
    {"deep", {{4, 256}, {4, 256}, {32768, 2097152}, {1, 1}}, {{1, 16}, {1, 16}, {256, 1024}, {1, 1}}, 0, 1},
    {"tiny-batch", {{4, 64}, {4, 64}, {4, 64}, {2048, 65536}}, {{1, 16}, {1, 16}, {1, 16}, {4, 16}}, 2, 1},
    {"general",
     {{128, 8192}, {128, 8192}, {128, 8192}, {1, 256}},
     {{8, 128}, {8, 128}, {8, 128}, {1, 4}},
     0,
     1},
};

/* Each of the usual types is as likely as all the rare ones together. */
static const struct input_types usual_types[] = {{.input = GEMMLET_F16},
                                                 {.input = GEMMLET_BF16},
                                                 {.input = GEMMLET_F32},
                                                 {.input = GEMMLET_F32, .precision = GEMMLET_PRECISION_TF32},
                                                 {.input = GEMMLET_F32, .precision = GEMMLET_PRECISION_SPLIT},
                                                 {.input = GEMMLET_F64},
                                                 {.input = GEMMLET_I8},
                                                 {.input = GEMMLET_E4M3}};
static const struct input_types rare_types[] = {{.input = GEMMLET_E5M2},
                                                {.input = GEMMLET_E4M3, .second = GEMMLET_E5M2},
                                                {.input = GEMMLET_E5M2, .second = GEMMLET_E4M3},
                                                {.input = GEMMLET_F32, .second = GEMMLET_F16},
                                                {.input = GEMMLET_F32, .second = GEMMLET_BF16},
                                                {.input = GEMMLET_F16, .second = GEMMLET_F32},
                                                {.input = GEMMLET_BF16, .second = GEMMLET_F32}};

static int64_t log_uniform(struct random *random, struct span span)
{
    double ratio = (double)(span.most + 1) / (double)span.least;
    return min64((int64_t)((double)span.least * pow(ratio, random_uniform(random))), span.most);
}

static void draw_types(struct random *random, struct shape *shape)
{
    shape->type = random_one_in(random, COUNT_OF(usual_types) + 1)
                      ? rare_types[random_between(random, 0, COUNT_OF(rare_types) - 1)]
                      : usual_types[random_between(random, 0, COUNT_OF(usual_types) - 1)];
    if (gemmlet_type_size(usual_output(shape->type)) == 2 && random_one_in(random, 8))
        shape->out = GEMMLET_F32;
}

/* A side that is a multiple of `step` elements gives aligned lines. Thin sides stay as they fall. */
static void draw_sizes(struct random *random, const struct regime *regime, bool small, int64_t step,
                       struct shape *shape)
{
    const struct span *spans = small ? regime->small_sizes : regime->sizes;
    bool any_sides = random_between(random, 0, 3) < regime->any_sides;
    int64_t sides[3];
    for (int i = 0; i < 3; i++) {
        bool from_one = any_sides && (i < 2 || spans[i].least <= spans[0].most);
        sides[i] = log_uniform(random, (struct span){from_one ? 1 : spans[i].least, spans[i].most});
        if (!any_sides && spans[i].most > 16)
            sides[i] = round_up(sides[i], step);
    }
    if (random_between(random, 0, 3) < regime->cubes)
        sides[1] = sides[2] = sides[0];
    bool swapped = random_one_in(random, 2);
    shape->m = sides[swapped];
    shape->n = sides[!swapped];
    shape->k = round_up(sides[2], max64(weight_form(shape->type.scaling).k_step, 1));
    shape->batch = spans[3].least > 1 || random_one_in(random, 5) ? log_uniform(random, spans[3]) : 1;
}

/* Larger products take a millisecond, and show nothing that smaller ones do not. */
static bool is_too_large(const struct shape *shape)
{
    bool narrow = gemmlet_type_size(shape->type.input) <= 2 || shape->type.second;
    double most_flops = narrow ? 4e11 : shape->type.precision == GEMMLET_PRECISION_FULL ? 3e10 : 1e11;
    return shape_flops(shape) > most_flops || shape_bytes(shape) > 1e9;
}

static void pad_lines(struct random *random, int64_t step, struct shape *shape)
{
    gemmlet_args tight = shape_args(shape);
    shape->lda = tight.a.ld + step * random_between(random, 0, 4);
    shape->ldb = tight.b.ld + step * random_between(random, 0, 4);
    shape->ldc = tight.c.ld + step * random_between(random, 0, 4);
}

struct shape regimes_draw(struct random *random, const struct shape *base, struct regime_choices choices)
{
    struct shape shape = *base;
    const struct regime *regime = &regimes[random_between(random, 0, COUNT_OF(regimes) - 1)];
    snprintf(shape.group, sizeof shape.group, "%s", regime->name);
    if (choices.types)
        draw_types(random, &shape);
    shape.epilogue.terms |= choices.addend && random_one_in(random, 3) ? TERM_ADDEND : 0;
    shape.epilogue.terms |= choices.bias && random_one_in(random, 5) ? TERM_BIAS_N : 0;

    /* Programs mostly give 8-bit inputs in the one form that the vendors' libraries take. */
    bool is_8_bit = gemmlet_type_size(shape.type.input) == 1,
         is_usual = is_8_bit && !random_one_in(random, 4);
    shape.layout.a = is_usual || random_one_in(random, 2) ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR;
    shape.layout.b = is_usual || random_one_in(random, 2) ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
    int64_t step = !is_usual && random_one_in(random, 3) ? 1 : is_8_bit ? 16 : 8;
    do
        draw_sizes(random, regime, choices.small, step, &shape);
    while (is_too_large(&shape));
    if (random_one_in(random, 10))
        pad_lines(random, step, &shape);
    if (step == 1 && shape.pointers != SHAPE_ALIGNED_POINTERS && random_one_in(random, 4))
        shape.unaligned = (unsigned)random_between(random, 1, 7);
    return shape;
}
