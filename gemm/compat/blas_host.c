/* A product in host memory, and the CPU's ways to compute it. */
#include "gemm/compat/blas_host.h"

#include <dlfcn.h>
#include <pthread.h>

#include "core/arithmetic.h"

/* Of element (row, col) of op(X), in elements. */
static int64_t offset_of(struct host_matrix matrix, int64_t row, int64_t col)
{
    return matrix.transposed ? col + row * matrix.ld : row + col * matrix.ld;
}

struct host_product host_part_of(const struct host_product *whole, struct host_part part)
{
    int64_t size = (int64_t)gemmlet_type_size(whole->type);
    struct host_product product = *whole;
    product.m = part.m;
    product.n = part.n;
    product.k = part.k;
    product.beta = part.start == 0 ? whole->beta : 1;
    product.a.data += offset_of(whole->a, part.row, part.start) * size;
    product.b.data += offset_of(whole->b, part.start, part.col) * size;
    product.c.data += offset_of(whole->c, part.row, part.col) * size;
    return product;
}

/* ---- The next BLAS ---- */

static struct next_blas next_f32, next_f64;

static void find_next(void)
{
    /* The linker drops a BLAS that comes after this library if the program calls nothing else in it. */
    static const char *const usual[] = {"libblas.so.3", "libopenblas.so.0"};
    for (size_t i = 0; i < COUNT_OF(usual) && !shim_find("dgemm_") && !shim_find("cblas_dgemm"); i++)
        (void)dlopen(usual[i], RTLD_LAZY | RTLD_LOCAL);
    next_f32 = (struct next_blas){shim_find("sgemm_"), shim_find("cblas_sgemm")};
    next_f64 = (struct next_blas){shim_find("dgemm_"), shim_find("cblas_dgemm")};
}

struct next_blas host_next_blas(gemmlet_type type)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_next);
    return type == GEMMLET_F32 ? next_f32 : next_f64;
}

void host_call_fortran(gemmlet_type type, const char *trans_a, const char *trans_b, const int *m,
                       const int *n, const int *k, const void *alpha, const void *a, const int *lda,
                       const void *b, const int *ldb, const void *beta, void *c, const int *ldc)
{
    /* Fortran passes the length of each string after the other arguments. */
    typedef void (*gemm)(const char *, const char *, const int *, const int *, const int *, const void *,
                         const void *, const int *, const void *, const int *, const void *, void *,
                         const int *, size_t, size_t);
    ((gemm)host_next_blas(type).fortran)(trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, 1,
                                         1);
}

/* ---- Without one ---- */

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
    if (!host_next_blas(p->type).fortran) {
        multiply_plainly(p);
        return;
    }
    const int m = (int)p->m, n = (int)p->n, k = (int)p->k;
    const int lda = (int)p->a.ld, ldb = (int)p->b.ld, ldc = (int)p->c.ld;
    const float alpha = (float)p->alpha, beta = (float)p->beta;
    bool single = p->type == GEMMLET_F32;
    host_call_fortran(p->type, p->a.transposed ? "T" : "N", p->b.transposed ? "T" : "N", &m, &n, &k,
                      single ? (const void *)&alpha : &p->alpha, p->a.data, &lda, p->b.data, &ldb,
                      single ? (const void *)&beta : &p->beta, p->c.data, &ldc);
}
