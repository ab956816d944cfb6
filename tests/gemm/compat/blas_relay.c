/* A call to BLAS whose return address says nothing of whose BLAS is meant. */
#include "tests/gemm/compat/blas_relay.h"

void relay(any_gemm *gemm, const void *integers, const double *a, const double *b, double *c)
{
    const char *at = integers;
    gemm("N", "N", at, at + 8, at + 16, &(double){1}, a, at + 24, b, at + 32, &(double){0}, c, at + 40);
}
