/* Times dgemm_ on ordinary host memory, whichever library provides it, and checks the result. Prints a line
 * for each product: its arguments, the first call's seconds, the best later call's, TFLOP/s, and a verdict.
 * Usage: gemmlet-host-speed MxNxK[+]..., where + makes beta 1 in place of 0. */
#include <cblas.h>
#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "core/parallel.h"
#include "tools/common/random_at.h"

void dgemm_(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k,
            const double *alpha, const double *a, const int *lda, const double *b, const int *ldb,
            const double *beta, double *c, const int *ldc, size_t trans_a_length, size_t trans_b_length);

enum { LEAST_CALLS = 3, MOST_CALLS = 50 }; /* after the first */
#define ENOUGH_SECONDS 0.03
#define PATIENCE_SECONDS 1.5 /* after which one call will do */

struct matrix {
    double *data;
    int rows, cols;
    uint64_t seed;
};

static void fill_column(void *context, size_t col)
{
    const struct matrix *matrix = context;
    for (size_t i = col * (size_t)matrix->rows; i < (col + 1) * (size_t)matrix->rows; i++)
        matrix->data[i] = (double)(random_at(random_at(matrix->seed, i), 1) >> 11) * 0x1p-52 - 1;
}

/* Uniform from -1 to 1. */
static struct matrix random_matrix(int rows, int cols)
{
    static uint64_t seed;
    struct matrix matrix = {malloc((size_t)rows * (size_t)cols * sizeof(double)), rows, cols, ++seed << 40};
    if (!matrix.data) {
        fprintf(stderr, "no memory for a matrix of %d x %d\n", rows, cols);
        exit(2);
    }
    parallel_for((size_t)cols, fill_column, &matrix);
    return matrix;
}

static struct matrix times(struct matrix matrix, struct matrix x)
{
    struct matrix y = random_matrix(matrix.rows, 1);
    cblas_dgemv(CblasColMajor, CblasNoTrans, matrix.rows, matrix.cols, 1, matrix.data, matrix.rows, x.data, 1,
                0, y.data, 1);
    return y;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Every element of C is checked, through its product with a random vector. That comes after the timing, since
 * a BLAS's threads go on spinning for a while after a call. */
static bool measure(int m, int n, int k, double beta)
{
    struct matrix a = random_matrix(m, k), b = random_matrix(k, n), c = random_matrix(m, n),
                  x = random_matrix(n, 1);
    const double alpha = 1;
    double first = 0, best = INFINITY, total = 0;
    int calls = 0;
    while (calls <= MOST_CALLS && total < (calls <= LEAST_CALLS ? PATIENCE_SECONDS : ENOUGH_SECONDS)) {
        double start = now();
        dgemm_("N", "N", &m, &n, &k, &alpha, a.data, &m, b.data, &k, &beta, c.data, &m, 1, 1);
        double seconds = now() - start;
        if (calls++ == 0) {
            first = seconds;
        } else {
            best = fmin(best, seconds);
            total += seconds;
        }
    }

    struct matrix bx = times(b, x), abx = times(a, bx), after = times(c, x);
    parallel_for((size_t)n, fill_column, &c);
    struct matrix before = times(c, x);
    double added = beta != 0 ? calls : 1;
    double limit = 4 * DBL_EPSILON * added * sqrt((double)n * k) * (sqrt(n) + sqrt(k));
    int wrong = 0;
    for (int row = 0; row < m; row++)
        wrong += !(fabs(after.data[row] - added * abx.data[row] - beta * before.data[row]) <= limit);
    printf("%dx%dx%d%s %.6f %.6f %.3f ", m, n, k, beta != 0 ? "+" : "", first, best,
           2e-12 * m * n * k / best);
    printf(wrong ? "WRONG in %d rows\n" : "right\n", wrong);
    fflush(stdout);

    double *memory[] = {a.data, b.data, c.data, x.data, bx.data, abx.data, after.data, before.data};
    for (size_t i = 0; i < sizeof memory / sizeof *memory; i++)
        free(memory[i]);
    return !wrong;
}

int main(int count, char **arguments)
{
    bool right = true;
    for (int i = 1; i < count; i++) {
        char *rest = arguments[i];
        long sizes[3];
        for (int j = 0; j < 3; j++) {
            sizes[j] = strtol(rest + (j > 0 && *rest == 'x'), &rest, 10);
            if (sizes[j] < 1 || sizes[j] > INT32_MAX || (j == 2 && *rest && *rest != '+')) {
                fprintf(stderr, "\"%s\" must be like 4096x4096x512 or 4096x4096x512+\n", arguments[i]);
                return 2;
            }
        }
        right &= measure((int)sizes[0], (int)sizes[1], (int)sizes[2], *rest == '+');
    }
    return !right;
}
