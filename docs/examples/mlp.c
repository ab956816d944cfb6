/* A transformer's MLP block in bf16, forward and backward:
 *
 *     z = x W1' + b1,   h = GELU(z),   y = h W2' + b2 + x
 *
 * Biases, GELU, its derivative and the residual are all fused into products, so no other kernel is needed.
 * The output and every gradient are checked against the same block in double precision on the host. */
#include <gemmlet.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { TOKENS = 72, WIDTH = 64, HIDDEN = 256 };

static gemmlet_device *gpu;

static void check(gemmlet_status status)
{
    if (status != GEMMLET_OK) {
        fprintf(stderr, "%s\n", gemmlet_last_error());
        exit(EXIT_FAILURE);
    }
}

/* A row-major matrix on the GPU, with a twin on the host for the check. */
struct matrix {
    int rows, cols;
    gemmlet_type type;
    void *data;
    double *host;
};

/* dy is the gradient of a loss with respect to y, and so on. */
static struct matrix x, w1, b1, w2, b2, z, h, y, ones;
static struct matrix dx, dw1, db1, dw2, db2, dz, dy;

/* ---- The block ---- */

static gemmlet_input in(struct matrix m)
{
    return (gemmlet_input){.data = m.data, .type = m.type, .layout = GEMMLET_ROW_MAJOR};
}

static gemmlet_input transposed(struct matrix m)
{
    return (gemmlet_input){.data = m.data, .type = m.type, .layout = GEMMLET_COL_MAJOR};
}

static gemmlet_output out(struct matrix m)
{
    return (gemmlet_output){.data = m.data, .type = m.type, .layout = GEMMLET_ROW_MAJOR};
}

static gemmlet_vector bias(struct matrix m)
{
    return (gemmlet_vector){.data = m.data, .type = m.type};
}

/* c = a b, with sums of k terms, and the epilogue that `args` has. */
static void multiply(struct matrix c, gemmlet_input a, gemmlet_input b, int k, gemmlet_args args)
{
    args.m = c.rows, args.n = c.cols, args.k = k;
    args.a = a, args.b = b, args.c = out(c);
    check(gemmlet_gemm(gpu, 1, args.addend.data ? 1 : 0, &args));
}

static void forward(void)
{
    multiply(h, in(x), transposed(w1), WIDTH,
             (gemmlet_args){.bias_n = bias(b1), .save_z = out(z), .activation = GEMMLET_ACTIVATION_GELU_ERF});
    multiply(y, in(h), transposed(w2), HIDDEN, (gemmlet_args){.bias_n = bias(b2), .addend = in(x)});
}

static void backward(void)
{
    const gemmlet_args plain = {0};
    multiply(dz, in(dy), in(w2), WIDTH,
             (gemmlet_args){.derivative_at = in(z), .activation = GEMMLET_ACTIVATION_GELU_ERF});
    multiply(dx, in(dz), in(w1), HIDDEN, (gemmlet_args){.addend = in(dy)});
    multiply(dw2, transposed(dy), in(h), TOKENS, plain);
    multiply(dw1, transposed(dz), in(x), TOKENS, plain);
    multiply(db2, in(ones), in(dy), TOKENS, plain); /* a row of ones sums over the tokens */
    multiply(db1, in(ones), in(dz), TOKENS, plain);
}

/* ---- The same on the host ---- */

#define AT(m, row, col) (m).host[(row) * (m).cols + (col)]

static double gelu(double v)
{
    return v * erfc(-v / sqrt(2)) / 2;
}

static void reference(int token)
{
    for (int i = 0; i < WIDTH; i++) {
        AT(y, token, i) = AT(x, token, i) + b2.host[i];
        AT(dx, token, i) = AT(dy, token, i);
        db2.host[i] += AT(dy, token, i);
    }
    for (int j = 0; j < HIDDEN; j++) {
        double zj = b1.host[j], dhj = 0, step = 1e-5;
        for (int i = 0; i < WIDTH; i++) {
            zj += AT(x, token, i) * AT(w1, j, i);
            dhj += AT(dy, token, i) * AT(w2, i, j);
        }
        double hj = gelu(zj), dzj = dhj * (gelu(zj + step) - gelu(zj - step)) / (2 * step);
        db1.host[j] += dzj;
        for (int i = 0; i < WIDTH; i++) {
            AT(y, token, i) += hj * AT(w2, i, j);
            AT(dx, token, i) += dzj * AT(w1, j, i);
            AT(dw1, j, i) += dzj * AT(x, token, i);
            AT(dw2, i, j) += AT(dy, token, i) * hj;
        }
    }
}

/* Rounding to bf16 changes a value by up to 2^-8 of its size. The limit allows that once for the result, and
 * once for z, h and dz, whose errors mostly cancel in the sums. */
static int agrees(const char *name, struct matrix m)
{
    static float raw[HIDDEN * TOKENS], values[HIDDEN * TOKENS]; /* no matrix is larger */
    size_t count = (size_t)m.rows * m.cols;
    check(gemmlet_download(gpu, raw, m.data, count * gemmlet_type_size(m.type)));
    check(gemmlet_convert(values, GEMMLET_F32, raw, m.type, count));
    double largest = 0, error = 0;
    for (size_t i = 0; i < count; i++) {
        largest = fmax(largest, fabs(m.host[i]));
        error = isnan(values[i]) ? INFINITY : fmax(error, fabs(values[i] - m.host[i]));
    }
    int right = error <= 0x1p-7 * largest;
    printf("%-3s %s: errors reach %.1e of the largest value\n", name, right ? "right" : "WRONG",
           error / largest);
    return right;
}

/* ---- Setting up ---- */

static struct matrix empty(int rows, int cols, gemmlet_type type)
{
    struct matrix m = {rows, cols, type, NULL, calloc((size_t)rows * cols, sizeof(double))};
    if (!m.host)
        abort();
    check(gemmlet_alloc(gpu, gemmlet_type_size(type) * rows * cols, &m.data));
    return m;
}

/* Random bf16 values within `spread` of `mean`. The host gets the same rounded ones. */
static struct matrix filled(int rows, int cols, double mean, double spread)
{
    static uint16_t rounded[HIDDEN * TOKENS];
    static uint64_t state = 1;
    struct matrix m = empty(rows, cols, GEMMLET_BF16);
    size_t count = (size_t)rows * cols;
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1;
        m.host[i] = mean + spread * ((double)(state >> 32) * 0x1p-31 - 1);
    }
    check(gemmlet_convert(rounded, GEMMLET_BF16, m.host, GEMMLET_F64, count));
    check(gemmlet_convert(m.host, GEMMLET_F64, rounded, GEMMLET_BF16, count));
    check(gemmlet_upload(gpu, m.data, rounded, count * sizeof *rounded));
    return m;
}

int main(void)
{
    check(gemmlet_open(NULL, &gpu));
    x = filled(TOKENS, WIDTH, 0, 1), dy = filled(TOKENS, WIDTH, 0, 1), ones = filled(1, TOKENS, 1, 0);
    w1 = filled(HIDDEN, WIDTH, 0, 0.4), b1 = filled(1, HIDDEN, 0, 1);
    w2 = filled(WIDTH, HIDDEN, 0, 0.1), b2 = filled(1, WIDTH, 0, 1);
    y = empty(TOKENS, WIDTH, GEMMLET_BF16), dx = empty(TOKENS, WIDTH, GEMMLET_BF16);
    z = empty(TOKENS, HIDDEN, GEMMLET_BF16), dz = empty(TOKENS, HIDDEN, GEMMLET_BF16);
    h = empty(TOKENS, HIDDEN, GEMMLET_BF16);
    /* An optimiser wants the parameters' gradients in f32. */
    dw1 = empty(HIDDEN, WIDTH, GEMMLET_F32), db1 = empty(1, HIDDEN, GEMMLET_F32);
    dw2 = empty(WIDTH, HIDDEN, GEMMLET_F32), db2 = empty(1, WIDTH, GEMMLET_F32);

    forward();
    backward();

    for (int token = 0; token < TOKENS; token++)
        reference(token);
    int right = agrees("y", y);
    right &= agrees("dx", dx);
    right &= agrees("dW1", dw1);
    right &= agrees("db1", db1);
    right &= agrees("dW2", dw2);
    right &= agrees("db2", db2);

    const struct matrix all[] = {x, w1, b1, w2, b2, z, h, y, ones, dx, dw1, db1, dw2, db2, dz, dy};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        gemmlet_free(gpu, all[i].data);
        free(all[i].host);
    }
    gemmlet_close(gpu);
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
