/* A layer of experts in bf16, forward and backward. A router has given each token two experts, and a weight
 * for each. With a row for each such pair, sorted by expert e:
 *
 *     z = x[token] W1[e]' + b1[e],   h = GELU(z),   y[token] += weight h W2[e]'
 *
 * Every step is a product, and none needs the host to know the routing. The output and every gradient are
 * checked against the same layer in double precision on the host. */
#include <gemmlet.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { TOKENS = 50, CHOICES = 2, ROWS = TOKENS * CHOICES, EXPERTS = 5, WIDTH = 64, HIDDEN = 96 };
enum { LARGEST = EXPERTS * HIDDEN * WIDTH }; /* of any matrix */

static gemmlet_device *gpu;

static void check(gemmlet_status status)
{
    if (status != GEMMLET_OK) {
        fprintf(stderr, "%s\n", gemmlet_last_error());
        exit(EXIT_FAILURE);
    }
}

/* A row-major matrix on the GPU, or one for each expert, with a twin on the host for the check. */
struct matrix {
    int count, rows, cols;
    gemmlet_type type;
    void *data;
    double *host;
};

/* dy is the gradient of a loss with respect to y, and so on. dlog is that for the logarithm of each row's
 * weight, from which a softmax router's gradient follows. */
static struct matrix x, w1, b1, w2, weights, z, h, parts, y, ones, identity;
static struct matrix dx, dw1, db1, dw2, dlog, dz, dh, dparts, dy;

/* A row's slot is its place in `parts`, where each choice has a matrix like y. */
static struct routing {
    int32_t ends[EXPERTS], tokens[ROWS], slots[ROWS];
} routing, *routing_on_gpu;

/* ---- The layer ---- */

static int64_t stride(struct matrix m)
{
    return m.count > 1 ? m.rows * m.cols : 0;
}

static gemmlet_input in(struct matrix m)
{
    return (gemmlet_input){.data = m.data, .type = m.type, .layout = GEMMLET_ROW_MAJOR, .stride = stride(m)};
}

static gemmlet_input transposed(struct matrix m)
{
    return (gemmlet_input){.data = m.data, .type = m.type, .layout = GEMMLET_COL_MAJOR, .stride = stride(m)};
}

static gemmlet_output out(struct matrix m)
{
    return (gemmlet_output){.data = m.data, .type = m.type, .layout = GEMMLET_ROW_MAJOR, .stride = stride(m)};
}

static gemmlet_vector vector(struct matrix m)
{
    return (gemmlet_vector){.data = m.data, .type = m.type, .stride = stride(m)};
}

/* c = a b for each expert, with sums of k terms, and the epilogue and indices that `args` has. */
static void by_experts(gemmlet_axis axis, struct matrix c, gemmlet_input a, gemmlet_input b, int k,
                       gemmlet_args args)
{
    args.m = c.rows, args.n = c.cols, args.k = k;
    args.a = a, args.b = b, args.c = out(c);
    args.group_axis = axis, args.group_ends = routing_on_gpu->ends;
    check(gemmlet_gemm_batched(gpu, EXPERTS, 1, 0, &args));
}

/* A row of ones adds up each token's parts, always in the same order. */
static void add_parts(struct matrix sum)
{
    gemmlet_args args = {
        .m = 1, .n = (int64_t)TOKENS * WIDTH, .k = CHOICES, .a = in(ones), .b = in(parts), .c = out(sum)};
    check(gemmlet_gemm(gpu, 1, 0, &args));
}

static void forward(gemmlet_index tokens, gemmlet_index slots)
{
    by_experts(GEMMLET_AXIS_M, h, in(x), transposed(w1), WIDTH,
               (gemmlet_args){.gather = tokens,
                              .bias_n = vector(b1),
                              .save_z = out(z),
                              .activation = GEMMLET_ACTIVATION_GELU_ERF});
    by_experts(GEMMLET_AXIS_M, parts, in(h), transposed(w2), HIDDEN,
               (gemmlet_args){.scale_m = vector(weights), .scatter = slots});
    add_parts(y);
}

static void backward(gemmlet_index tokens, gemmlet_index slots)
{
    const gemmlet_args plain = {0};
    /* No term weighs the places along k, so W2's gradient needs the weighted rows of dy written out. */
    by_experts(GEMMLET_AXIS_M, dparts, in(dy), in(identity), WIDTH,
               (gemmlet_args){.gather = tokens, .scale_m = vector(weights)});
    by_experts(
        GEMMLET_AXIS_M, dz, in(dparts), in(w2), WIDTH,
        (gemmlet_args){.save_z = out(dh), .derivative_at = in(z), .activation = GEMMLET_ACTIVATION_GELU_ERF});
    by_experts(GEMMLET_AXIS_M, parts, in(dz), in(w1), HIDDEN, (gemmlet_args){.scatter = slots});
    add_parts(dx);

    by_experts(GEMMLET_AXIS_K, dw2, transposed(dparts), in(h), ROWS, plain);
    by_experts(GEMMLET_AXIS_K, dw1, transposed(dz), in(x), ROWS, (gemmlet_args){.gather = tokens});
    by_experts(GEMMLET_AXIS_K, db1, in(ones), in(dz), ROWS, plain);

    gemmlet_args dots = {.m = 1, .n = 1, .k = HIDDEN, .a = in(dh), .b = transposed(h), .c = out(dlog)};
    dots.a.stride = dots.b.stride = HIDDEN, dots.c.stride = 1;
    check(gemmlet_gemm_batched(gpu, ROWS, 1, 0, &dots));
}

/* ---- The same on the host ---- */

#define AT(m, row, col) (m).host[(row) * (m).cols + (col)]

static double gelu(double v)
{
    return v * erfc(-v / sqrt(2)) / 2;
}

static void reference(int expert, int row)
{
    int token = routing.tokens[row];
    double weight = weights.host[row], step = 1e-5;
    for (int j = 0; j < HIDDEN; j++) {
        double zj = AT(b1, expert, j), dhj = 0;
        for (int i = 0; i < WIDTH; i++) {
            zj += AT(x, token, i) * AT(w1, expert * HIDDEN + j, i);
            dhj += weight * AT(dy, token, i) * AT(w2, expert * WIDTH + i, j);
        }
        double hj = gelu(zj), dzj = dhj * (gelu(zj + step) - gelu(zj - step)) / (2 * step);
        AT(db1, expert, j) += dzj;
        dlog.host[row] += dhj * hj;
        for (int i = 0; i < WIDTH; i++) {
            AT(y, token, i) += weight * hj * AT(w2, expert * WIDTH + i, j);
            AT(dx, token, i) += dzj * AT(w1, expert * HIDDEN + j, i);
            AT(dw1, expert * HIDDEN + j, i) += dzj * AT(x, token, i);
            AT(dw2, expert * WIDTH + i, j) += weight * AT(dy, token, i) * hj;
        }
    }
}

static size_t elements(struct matrix m)
{
    return (size_t)m.count * m.rows * m.cols;
}

/* Rounding to bf16 changes a value by up to 2^-8 of its size. The limit allows that once for the result, and
 * once for the steps on the way, whose errors mostly cancel in the sums. */
static int agrees(const char *name, struct matrix m)
{
    static float raw[LARGEST], values[LARGEST];
    check(gemmlet_download(gpu, raw, m.data, elements(m) * gemmlet_type_size(m.type)));
    check(gemmlet_convert(values, GEMMLET_F32, raw, m.type, elements(m)));
    double largest = 0, error = 0;
    for (size_t i = 0; i < elements(m); i++) {
        largest = fmax(largest, fabs(m.host[i]));
        error = isnan(values[i]) ? INFINITY : fmax(error, fabs(values[i] - m.host[i]));
    }
    int right = error <= 0x1p-7 * largest;
    printf("%-4s %s: errors reach %.1e of the largest value\n", name, right ? "right" : "WRONG",
           error / largest);
    return right;
}

/* ---- Setting up ---- */

static struct matrix empty(int count, int rows, int cols, gemmlet_type type)
{
    struct matrix m = {count, rows, cols, type, NULL, calloc((size_t)count * rows * cols, sizeof(double))};
    if (!m.host)
        abort();
    check(gemmlet_alloc(gpu, gemmlet_type_size(type) * elements(m), &m.data));
    return m;
}

/* The host keeps the same rounded values that the GPU gets. */
static void upload(struct matrix m)
{
    static float rounded[LARGEST];
    check(gemmlet_convert(rounded, m.type, m.host, GEMMLET_F64, elements(m)));
    check(gemmlet_convert(m.host, GEMMLET_F64, rounded, m.type, elements(m)));
    check(gemmlet_upload(gpu, m.data, rounded, elements(m) * gemmlet_type_size(m.type)));
}

/* Random values within `spread` of `mean`. */
static struct matrix filled(int count, int rows, int cols, gemmlet_type type, double mean, double spread)
{
    static uint64_t state = 1;
    struct matrix m = empty(count, rows, cols, type);
    for (size_t i = 0; i < elements(m); i++) {
        state = state * 6364136223846793005U + 1;
        m.host[i] = mean + spread * ((double)(state >> 32) * 0x1p-31 - 1);
    }
    upload(m);
    return m;
}

/* Stands in for a router. Its groups are uneven, and expert 2 gets no token. */
static void route(void)
{
    for (int expert = 0, row = 0; expert < EXPERTS; expert++) {
        for (int slot = 0; slot < ROWS; slot++) {
            int token = slot % TOKENS, chosen = slot < TOKENS ? (token % 7 ? 0 : 3) : (token % 3 ? 4 : 1);
            if (chosen == expert)
                routing.tokens[row] = token, routing.slots[row++] = slot;
        }
        routing.ends[expert] = row;
    }
    void *memory;
    check(gemmlet_alloc(gpu, sizeof routing, &memory));
    check(gemmlet_upload(gpu, memory, &routing, sizeof routing));
    routing_on_gpu = memory;
}

static void make_matrices(void)
{
    const gemmlet_type bf16 = GEMMLET_BF16, f32 = GEMMLET_F32;
    x = filled(1, TOKENS, WIDTH, bf16, 0, 1), dy = filled(1, TOKENS, WIDTH, bf16, 0, 1);
    w1 = filled(EXPERTS, HIDDEN, WIDTH, bf16, 0, 0.4), b1 = filled(EXPERTS, 1, HIDDEN, bf16, 0, 1);
    w2 = filled(EXPERTS, WIDTH, HIDDEN, bf16, 0, 0.1), weights = filled(1, 1, ROWS, f32, 0.5, 0.4);
    ones = filled(1, 1, ROWS, bf16, 1, 0), identity = empty(1, WIDTH, WIDTH, bf16);
    for (int i = 0; i < WIDTH; i++)
        AT(identity, i, i) = 1;
    upload(identity);
    y = empty(1, TOKENS, WIDTH, bf16), dx = empty(1, TOKENS, WIDTH, bf16);
    parts = empty(1, ROWS, WIDTH, bf16), dparts = empty(1, ROWS, WIDTH, bf16);
    z = empty(1, ROWS, HIDDEN, bf16), dz = empty(1, ROWS, HIDDEN, bf16);
    h = empty(1, ROWS, HIDDEN, bf16), dh = empty(1, ROWS, HIDDEN, bf16);
    /* An optimiser wants the parameters' gradients in f32. */
    dw1 = empty(EXPERTS, HIDDEN, WIDTH, f32), db1 = empty(EXPERTS, 1, HIDDEN, f32);
    dw2 = empty(EXPERTS, WIDTH, HIDDEN, f32), dlog = empty(1, 1, ROWS, f32);
}

int main(void)
{
    check(gemmlet_open(NULL, &gpu));
    make_matrices();
    route();

    gemmlet_index tokens = {routing_on_gpu->tokens, TOKENS}, slots = {routing_on_gpu->slots, ROWS};
    forward(tokens, slots);
    backward(tokens, slots);

    for (int expert = 0, row = 0; expert < EXPERTS; expert++)
        for (; row < routing.ends[expert]; row++)
            reference(expert, row);
    int right = agrees("y", y);
    right &= agrees("dx", dx);
    right &= agrees("dW1", dw1);
    right &= agrees("db1", db1);
    right &= agrees("dW2", dw2);
    right &= agrees("dlog", dlog);

    const struct matrix all[] = {x,        w1, b1,  w2,  weights, z,    h,  parts, y,      ones,
                                 identity, dx, dw1, db1, dw2,     dlog, dz, dh,    dparts, dy};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        gemmlet_free(gpu, all[i].data);
        free(all[i].host);
    }
    gemmlet_free(gpu, routing_on_gpu);
    gemmlet_close(gpu);
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
