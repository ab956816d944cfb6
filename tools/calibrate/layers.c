/* Tokens against widths in the three products of large and small layers, batches as attention has them, and
 * cubes. */
#include "tools/calibrate/layers.h"

#include "core/arithmetic.h"
#include "gemm/kernel/bricks.h"

/* Log-uniform: half the time a power of two or three times one, and else a multiple of `step`. */
static int64_t draw_size(struct random *random, double least, double most, int64_t step)
{
    double size = least * pow(most / least, random_uniform(random));
    int64_t power = (int64_t)exp2(floor(log2(size)));
    if (random_one_in(random, 2))
        return size < 1.6 * (double)power ? power : power + power / 2;
    return round_up((int64_t)size, step);
}

static void draw_sizes(struct random *random, struct shape *s)
{
    int64_t tokens = draw_size(random, 1, 32768, 1), in = draw_size(random, 512, 32768, 128),
            out = draw_size(random, 512, 65536, 128);
    int64_t prompt = draw_size(random, 64, 4096, 1), pixels = draw_size(random, 512, 1 << 19, 32);
    int64_t narrow = draw_size(random, 64, 4096, 32), other = draw_size(random, 64, 4096, 32),
            few = draw_size(random, 1, 64, 1);
    int64_t length = draw_size(random, 32, 4096, 8), head = draw_size(random, 16, 256, 16),
            side = draw_size(random, 256, 8192, 16), patches = draw_size(random, 8, 1024, 1);
    int64_t odd = draw_size(random, 700, 6000, 1) | 1, heads = draw_size(random, 4, 512, 1),
            windows = draw_size(random, 16, 8192, 1);
    const char *any = (const char *[]){"nn", "nt", "tn"}[random_between(random, 0, 2)];
    const struct {
        int64_t m, n, k, batch;
        const char *layout;
    } forms[] = {{tokens, out, in, 1, "nt"},
                 {tokens, narrow, in, 1, "nt"},
                 {prompt, out, in, 1, "nt"},
                 {prompt, side, in, 1, "nt"},
                 {tokens, in, out, 1, "nn"},
                 {tokens, narrow, other, 1, any},
                 {prompt, narrow, other, 1, any},
                 {pixels, narrow, other, 1, any},
                 {out, in, round_up(tokens, 256), 1, "tn"},
                 {narrow, other, round_up(tokens, 256), 1, "tn"},
                 {narrow, other, pixels, 1, "tn"},
                 {length, length, head, heads, "nt"},
                 {length, head, length, heads, any},
                 {patches, patches, head, windows, "nt"},
                 {patches, head, patches, windows, any},
                 {few, patches, head, heads, any},
                 {tokens, narrow, few, 1, any},
                 {pixels, head, few, 1, any},
                 {few, draw_size(random, 1, 1024, 1), patches, 1, any},
                 {side, side, side, 1, any},
                 {odd, odd + 2, side + 1, 1, "nn"},
                 {round_up(tokens, 64), out + 1, side, 1, "nt"},
                 {head, length, in * 4, 1, "tn"},
                 {draw_size(random, 1, 256, 1), side, in, 1, "nt"}};
    size_t form = (size_t)random_between(random, 0, COUNT_OF(forms) - 1);
    s->m = forms[form].m, s->n = forms[form].n, s->k = forms[form].k, s->batch = forms[form].batch;
    s->layout.a = forms[form].layout[0] == 'n' ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR;
    s->layout.b = forms[form].layout[1] == 'n' ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR;
}

/* A forward product with quantised weights, or in block-scaled FP8. */
static struct shape scaled_layer(struct random *random)
{
    struct shape s = SHAPE_DEFAULT;
    int scaling = random_one_in(random, 3)   ? SCALING_BLOCKS
                  : random_one_in(random, 2) ? SCALING_INT4
                                             : (int)random_between(random, SCALING_INT4, SCALING_NVFP4);
    s.type =
        (struct input_types){scaling == SCALING_BLOCKS ? GEMMLET_E4M3 : GEMMLET_BF16, .scaling = scaling};
    s.layout.b = GEMMLET_COL_MAJOR;
    do {
        s.m = draw_size(random, random_one_in(random, 2) ? 1 : 32, 4096, 1);
        s.n = draw_size(random, 1024, 32768, 128);
        s.k = draw_size(random, 1024, 16384, 128);
    } while (shape_flops(&s) > 3e11);
    return s;
}

/* One of the three bf16 products of a transformer's layer, on which most programs spend their time. */
static struct shape usual_layer(struct random *random)
{
    struct shape s = SHAPE_DEFAULT;
    do {
        s.m = (int64_t)exp2(7 + 4.5 * random_uniform(random));
        s.n = draw_size(random, 768, 32768, 256);
        s.k = draw_size(random, 768, 16384, 256);
    } while (shape_flops(&s) > 3e11);
    if (!random_one_in(random, 4)) {
        s.layout.b = random_one_in(random, 6) ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR;
        return s;
    }
    int64_t tokens = round_up(4 * s.m, 256); /* of a weight gradient */
    s.m = round_up(s.k / 4, 256), s.n = round_up(s.n / 4, 256), s.k = tokens;
    s.layout.a = GEMMLET_COL_MAJOR;
    s.epilogue.terms = random_one_in(random, 2) ? TERM_ADDEND : 0;
    return s;
}

struct shape layers_draw(struct random *random)
{
    /* With the most operations, which take about a millisecond. Half the draws are of the first. */
    static const struct {
        struct input_types type;
        double flops;
    } types[] = {{{.input = GEMMLET_BF16}, 6e11},
                 {{.input = GEMMLET_F16}, 6e11},
                 {{.input = GEMMLET_F32}, 5e10},
                 {{.input = GEMMLET_F32, .precision = GEMMLET_PRECISION_TF32}, 3e11},
                 {{.input = GEMMLET_F32, .precision = GEMMLET_PRECISION_SPLIT}, 1e11},
                 {{.input = GEMMLET_F64}, 5e10},
                 {{.input = GEMMLET_I8}, 1e12},
                 {{.input = GEMMLET_E4M3}, 1e12}};
    static const struct epilogue_parts epilogues[] = {{.terms = TERM_ADDEND},
                                                      {.terms = TERM_ADDEND},
                                                      {.terms = TERM_BIAS_N},
                                                      {TERM_BIAS_N, GEMMLET_ACTIVATION_GELU_TANH},
                                                      {TERM_DERIVATIVE, GEMMLET_ACTIVATION_GELU_TANH},
                                                      {TERM_GATE, GEMMLET_ACTIVATION_SILU}};
    struct shape shape = SHAPE_DEFAULT;
    if (random_one_in(random, 2))
        return random_one_in(random, 3) ? scaled_layer(random) : usual_layer(random);
    size_t type = random_one_in(random, 2) ? 0 : (size_t)random_between(random, 1, COUNT_OF(types) - 1);
    shape.type = types[type].type;
    if (random_one_in(random, 5))
        shape.epilogue = epilogues[random_between(random, 0, type < 2 ? COUNT_OF(epilogues) - 1 : 2)];
    do
        draw_sizes(random, &shape);
    while (shape_flops(&shape) > types[type].flops || shape_bytes(&shape) > 1e9);
    return shape;
}
