/* A program that knows nothing of gemmlet, on a BLAS whose integers are INTEGER. It multiplies 2 x 4 ones by
 * 4 x 3 ones in three ways, and with 64-bit integers again with an lda that needs them. */
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

#include "tests/gemm/compat/blas_relay.h"

#ifndef INTEGER
#define INTEGER int32_t
#endif

any_gemm dgemm_;
void cblas_dgemm(int layout, int trans_a, int trans_b, INTEGER m, INTEGER n, INTEGER k, double alpha,
                 const double *a, INTEGER lda, const double *b, INTEGER ldb, double beta, double *c,
                 INTEGER ldc);

enum { M = 2, N = 3, K = 4 };

static int multiply(INTEGER lda)
{
    /* Only the pages that are written take memory. */
    size_t bytes = ((K - 1) * (size_t)lda + M) * sizeof(double);
    double *a = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (a == MAP_FAILED) {
        perror("mmap");
        return 1;
    }
    double b[K * N], c[3][M * N] = {{0}};
    for (int i = 0; i < M * K; i++)
        a[i % M + i / M * lda] = 1;
    for (int i = 0; i < K * N; i++)
        b[i] = 1;

    /* A 32-bit integer is followed by a 1, so that it is wrong when read as a wider one. */
    const INTEGER values[] = {M, N, K, lda, K, M};
    union {
        int64_t word;
        INTEGER value;
    } integers[6];
    for (int i = 0; i < 6; i++) {
        integers[i].word = (int64_t)1 << 32;
        integers[i].value = values[i];
    }
    dgemm_("N", "N", integers, integers + 1, integers + 2, &(double){1}, a, integers + 3, b, integers + 4,
           &(double){0}, c[0], integers + 5);
    cblas_dgemm(102, 111, 111, M, N, K, 1, a, lda, b, K, 0, c[1], M);
    relay(dgemm_, integers, a, b, c[2]);
    munmap(a, bytes);

    int wrong = 0;
    for (int i = 0; i < 3 * M * N; i++)
        wrong |= (c[i / (M * N)][i % (M * N)] != K) << i / (M * N);
    printf("%zu bits, lda %lld: %s (%d)\n", 8 * sizeof lda, (long long)lda, wrong ? "WRONG" : "right", wrong);
    return wrong;
}

int main(void)
{
    return multiply(M) || (sizeof(INTEGER) == 8 && multiply((INTEGER)(((int64_t)1 << 32) + 256)));
}
