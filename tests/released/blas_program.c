/* One call to each part of libgemmlet_blas that reads an environment variable. */
#include <stdio.h>

void cblas_dgemm(int layout, int trans_a, int trans_b, int m, int n, int k, double alpha, const double *a,
                 int lda, const double *b, int ldb, double beta, double *c, int ldc);
int pilaenv_(const int *context, const char *precision);

int main(void)
{
    double a = 2, b = 3, c = 0;
    cblas_dgemm(102, 111, 111, 1, 1, 1, 1, &a, 1, &b, 1, 0, &c, 1);
    printf("width %d\n", pilaenv_(&(int){0}, "D"));
    return c != 6;
}
