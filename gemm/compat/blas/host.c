/* A product in host memory, and the CPU's ways to compute it. */
#include <string.h>

#include "core/arithmetic.h"
#include "gemm/compat/blas/blas.h"

/* Of element (row, col) of op(X), in elements. */
static int64_t offset_of(struct host_matrix matrix, int64_t row, int64_t col)
{
    return matrix.transposed ? col + row * matrix.ld : row + col * matrix.ld;
}

struct host_product host_part_of(const struct host_product *whole, struct host_box from, struct host_box size)
{
    int64_t bytes = (int64_t)gemmlet_type_size(whole->type);
    struct host_product part = *whole;
    part.m = min64(size.m, whole->m - from.m);
    part.n = min64(size.n, whole->n - from.n);
    part.k = min64(size.k, whole->k - from.k);
    part.beta = from.k == 0 ? whole->beta : 1;
    part.beta_imag = from.k == 0 ? whole->beta_imag : 0;
    part.a.data += offset_of(whole->a, from.m, from.k) * bytes;
    part.b.data += offset_of(whole->b, from.k, from.n) * bytes;
    part.c.data += offset_of(whole->c, from.m, from.n) * bytes;
    return part;
}

/* Adds s z to a sum. A real s takes no product with its imaginary 0, which would turn an Inf into a NaN. */
static void add_product(double sum[2], const double s[2], const double z[2], bool is_real)
{
    sum[0] += s[0] * z[0] - (is_real ? 0 : s[1] * z[1]);
    sum[1] += s[0] * z[1] + (is_real ? 0 : s[1] * z[0]);
}

static double *load(gemmlet_type type, const void *array, int64_t at, bool conjugated, double z[2])
{
    z[0] = host_number(type, array, at << number_is_complex(type));
    z[1] = number_is_complex(type) ? (conjugated ? -1 : 1) * host_number(type, array, 2 * at + 1) : 0;
    return z;
}

/* Sets an element of C to z plus beta times itself. */
static void update(const struct host_product *p, void *c, int64_t at, double z[2])
{
    if (p->beta != 0 || p->beta_imag != 0)
        add_product(z, (double[]){p->beta, p->beta_imag}, load(p->type, c, at, false, (double[2]){0}),
                    p->beta_imag == 0);
    for (int part = 0, parts = 1 + number_is_complex(p->type); part < parts; part++)
        if (number_part_type(p->type) == GEMMLET_F32)
            ((float *)c)[at * parts + part] = (float)z[part];
        else
            ((double *)c)[at * parts + part] = z[part];
}

void host_add(const struct host_product *p, void *restrict c, const void *restrict products, size_t count)
{
    size_t bytes = count * gemmlet_type_size(p->type);
    const double beta = p->beta;
    if (p->beta_imag != 0)
        for (int64_t i = 0; i < (int64_t)count; i++)
            update(p, c, i, load(p->type, products, i, false, (double[2]){0}));
    else if (beta == 0)
        memcpy(c, products, bytes);
    else if (number_part_type(p->type) == GEMMLET_F32)
        for (size_t i = 0; i < bytes / sizeof(float); i++)
            ((float *)c)[i] = ((const float *)products)[i] + (float)beta * ((float *)c)[i];
    else
        for (size_t i = 0; i < bytes / sizeof(double); i++)
            ((double *)c)[i] = ((const double *)products)[i] + beta * ((double *)c)[i];
}

static void multiply_plainly(const struct host_product *p)
{
    int64_t k = p->alpha == 0 && p->alpha_imag == 0 ? 0 : p->k;
    for (int64_t col = 0; col < p->n; col++) {
        for (int64_t row = 0; row < p->m; row++) {
            double sum[2] = {0}, z[2] = {0}, a[2], b[2];
            for (int64_t i = 0; i < k; i++)
                add_product(sum, load(p->type, p->a.data, offset_of(p->a, row, i), p->a.conjugated, a),
                            load(p->type, p->b.data, offset_of(p->b, i, col), p->b.conjugated, b), false);
            if (k > 0)
                add_product(z, (double[]){p->alpha, p->alpha_imag}, sum, p->alpha_imag == 0);
            update(p, p->c.data, offset_of(p->c, row, col), z);
        }
    }
}

void host_multiply(const struct host_product *p)
{
    typedef void fortran_gemm(FORTRAN_PARAMETERS);
    typedef void c_sgemm(CBLAS_PARAMETERS(float));
    typedef void c_dgemm(CBLAS_PARAMETERS(double));
    typedef void c_complex_gemm(CBLAS_PARAMETERS(const void *));
    const double wide[] = {p->alpha, p->alpha_imag, p->beta, p->beta_imag};
    const float narrow[] = {(float)wide[0], (float)wide[1], (float)wide[2], (float)wide[3]};
    bool single = number_part_type(p->type) == GEMMLET_F32;
    const void *alpha = single ? (const void *)narrow : wide,
               *beta = single ? (const void *)&narrow[2] : &wide[2];
    int op_a = p->a.transposed + p->a.conjugated, op_b = p->b.transposed + p->b.conjugated;
#define OPERANDS(alpha, beta)                                                                          \
    CBLAS_COL_MAJOR, CBLAS_NO_TRANS + op_a, CBLAS_NO_TRANS + op_b, p->m, p->n, p->k, alpha, p->a.data, \
        p->a.ld, p->b.data, p->b.ld, beta, p->c.data, p->c.ld
    if (!p->next.function)
        multiply_plainly(p);
    else if (!p->next.is_cblas)
        ((fortran_gemm *)p->next.function)(&"NTC"[op_a], &"NTC"[op_b], &p->m, &p->n, &p->k, alpha, p->a.data,
                                           &p->a.ld, p->b.data, &p->b.ld, beta, p->c.data, &p->c.ld, 1, 1);
    else if (number_is_complex(p->type))
        ((c_complex_gemm *)p->next.function)(OPERANDS(alpha, beta));
    else if (single)
        ((c_sgemm *)p->next.function)(OPERANDS(narrow[0], narrow[2]));
    else
        ((c_dgemm *)p->next.function)(OPERANDS(p->alpha, p->beta));
}
