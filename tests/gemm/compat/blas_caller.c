/* A program that knows nothing of gemmlet. It prints a product, then makes the call again with too small an
 * ldc, and prints C again. */
#include <cblas.h>
#include <stdio.h>

int main(void)
{
    const double a[2][3] = {{1, 2, 3}, {4, 5, 6}}, b[3][2] = {{7, 8}, {9, 10}, {11, 12}};
    double c[2][2] = {{100, 0}, {0, 0}};
    for (int ldc = 2; ldc > 0; ldc--) {
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 2, 2, 3, 1, *a, 3, *b, 2, 2, *c, ldc);
        printf("%g %g %g %g\n", c[0][0], c[0][1], c[1][0], c[1][1]);
    }
    return 0;
}
