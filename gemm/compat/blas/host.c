/* A product in host memory, and the CPU's ways to compute it. */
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
    part.a.data += offset_of(whole->a, from.m, from.k) * bytes;
    part.b.data += offset_of(whole->b, from.k, from.n) * bytes;
    part.c.data += offset_of(whole->c, from.m, from.n) * bytes;
    return part;
}

static double element(gemmlet_type type, struct host_matrix matrix, int64_t row, int64_t col)
{
    int64_t at = offset_of(matrix, row, col);
    return type == GEMMLET_F32 ? ((const float *)matrix.data)[at] : ((const double *)matrix.data)[at];
}

static void multiply_plainly(const struct host_product *p)
{
    int64_t k = p->alpha == 0 ? 0 : p->k;
    for (int64_t col = 0; col < p->n; col++) {
        for (int64_t row = 0; row < p->m; row++) {
            double sum = 0;
            for (int64_t i = 0; i < k; i++)
                sum += element(p->type, p->a, row, i) * element(p->type, p->b, i, col);
            sum = (k > 0 ? p->alpha * sum : 0) +
                  (p->beta != 0 ? p->beta * element(p->type, p->c, row, col) : 0);
            if (p->type == GEMMLET_F32)
                ((float *)p->c.data)[offset_of(p->c, row, col)] = (float)sum;
            else
                ((double *)p->c.data)[offset_of(p->c, row, col)] = sum;
        }
    }
}

void host_multiply(const struct host_product *p)
{
    typedef void fortran_gemm(FORTRAN_PARAMETERS);
    typedef void c_sgemm(CBLAS_PARAMETERS(float));
    typedef void c_dgemm(CBLAS_PARAMETERS(double));
    const float alpha = (float)p->alpha, beta = (float)p->beta;
    bool single = p->type == GEMMLET_F32;
    int trans_a = CBLAS_NO_TRANS + p->a.transposed, trans_b = CBLAS_NO_TRANS + p->b.transposed;
    if (!p->next.function)
        multiply_plainly(p);
    else if (!p->next.is_cblas)
        ((fortran_gemm *)p->next.function)(
            p->a.transposed ? "T" : "N", p->b.transposed ? "T" : "N", &p->m, &p->n, &p->k,
            single ? (const void *)&alpha : &p->alpha, p->a.data, &p->a.ld, p->b.data, &p->b.ld,
            single ? (const void *)&beta : &p->beta, p->c.data, &p->c.ld, 1, 1);
    else if (single)
        ((c_sgemm *)p->next.function)(CBLAS_COL_MAJOR, trans_a, trans_b, p->m, p->n, p->k, alpha, p->a.data,
                                      p->a.ld, p->b.data, p->b.ld, beta, p->c.data, p->c.ld);
    else
        ((c_dgemm *)p->next.function)(CBLAS_COL_MAJOR, trans_a, trans_b, p->m, p->n, p->k, p->alpha,
                                      p->a.data, p->a.ld, p->b.data, p->b.ld, p->beta, p->c.data, p->c.ld);
}
