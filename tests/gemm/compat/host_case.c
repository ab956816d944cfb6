/* A product of small whole numbers in host memory, with gaps between its columns, and an exact check. */
#include "tests/gemm/compat/host_case.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/gemm/compat/support.h"

enum { GAP = 3 };
enum { SEED_A = 1, SEED_B, SEED_C, SEED_WEIGHTS };

static void *allocate(int64_t count, size_t size)
{
    void *memory = calloc((size_t)count + 1, size);
    if (!memory)
        abort();
    return memory;
}

static double load(gemmlet_type type, const void *array, int64_t at)
{
    return type == GEMMLET_F32 ? ((const float *)array)[at] : ((const double *)array)[at];
}

static struct host_matrix matrix_of(gemmlet_type type, int64_t rows, int64_t cols, bool transposed,
                                    uint64_t seed)
{
    int64_t length = transposed ? cols : rows, lines = transposed ? rows : cols, ld = length + GAP;
    void *data = allocate(ld * lines, gemmlet_type_size(type));
    for (int64_t line = 0; line < lines; line++) {
        for (int64_t at = line * ld; at < (line + 1) * ld; at++) {
            double value = seed && at < line * ld + length ? (double)small_number(seed, at) : NAN;
            if (type == GEMMLET_F32)
                ((float *)data)[at] = (float)value;
            else
                ((double *)data)[at] = value;
        }
    }
    return (struct host_matrix){data, ld, transposed, false};
}

struct host_product host_case(gemmlet_type type, int64_t m, int64_t n, int64_t k, int transposes, double beta)
{
    return (struct host_product){type,
                                 m,
                                 n,
                                 k,
                                 2,
                                 beta,
                                 matrix_of(type, m, k, transposes & 1, SEED_A),
                                 matrix_of(type, k, n, transposes & 2, SEED_B),
                                 .c = matrix_of(type, m, n, false, beta != 0 ? SEED_C : 0)};
}

/* op(X) times a vector. */
static double *times(gemmlet_type type, struct host_matrix matrix, int64_t rows, int64_t cols,
                     const double *x)
{
    double *y = allocate(rows, sizeof *y);
    bool turned = matrix.transposed;
    for (int64_t line = 0; line < (turned ? rows : cols); line++)
        for (int64_t i = 0; i < (turned ? cols : rows); i++)
            y[turned ? line : i] += load(type, matrix.data, line * matrix.ld + i) * x[turned ? i : line];
    return y;
}

/* Both sides are multiplied by a vector with no zeros, which checks every element in quadratic time. */
bool host_case_is_right(struct host_product p)
{
    double *x = allocate(p.n, sizeof *x);
    for (int64_t col = 0; col < p.n; col++)
        x[col] = (double)(random_at(SEED_WEIGHTS, (uint64_t)col) % 100003 + 1);
    struct host_matrix old = matrix_of(p.type, p.m, p.n, false, SEED_C);
    double *bx = times(p.type, p.b, p.k, p.n, x), *abx = times(p.type, p.a, p.m, p.k, bx);
    double *before = times(p.type, old, p.m, p.n, x), *after = times(p.type, p.c, p.m, p.n, x);
    int64_t row = 0, written_gaps = 0;
    while (row < p.m && after[row] == p.alpha * abx[row] + p.beta * before[row])
        row++;
    for (int64_t i = 0; i < GAP * p.n; i++)
        written_gaps += !isnan(load(p.type, p.c.data, i / GAP * p.c.ld + p.m + i % GAP));
    bool right = row == p.m && written_gaps == 0;
    if (!right)
        fprintf(stderr,
                "f%zu %c%c %ld x %ld x %ld, beta %g: %ld right rows come first; %ld gaps were written\n",
                8 * gemmlet_type_size(p.type), "nt"[p.a.transposed], "nt"[p.b.transposed], p.m, p.n, p.k,
                p.beta, row, written_gaps);
    void *memory[] = {x, old.data, bx, abx, before, after};
    for (size_t i = 0; i < COUNT_OF(memory); i++)
        free(memory[i]);
    host_case_free(p);
    return right;
}

void host_case_free(struct host_product product)
{
    free(product.a.data);
    free(product.b.data);
    free(product.c.data);
}
