/* libgemmlet_blas, linked, on $GEMMLET_DEVICE: what it serves and what it passes on. */
#include <cblas.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gemmlet_compat.h"
#include "tests/gemm/compat/host_case.h"
#include "tests/gemm/compat/support.h"

typedef void narrow_gemm(const char *, const char *, const int *, const int *, const int *, const void *,
                         const void *, const int *, const void *, const int *, const void *, void *,
                         const int *);
narrow_gemm sgemm_, dgemm_;
int pilaenv_(const int *context, const char *precision);

enum interface { FORTRAN, BY_COLUMNS, BY_ROWS, INTERFACES };

static struct counts counts;
#define assert_calls(served, passed_on) assert_counted(gemmlet_blas_counts, counts, served, passed_on)

static void call_c(enum CBLAS_ORDER layout, struct host_product p)
{
    enum CBLAS_TRANSPOSE a = p.a.transposed ? CblasTrans : CblasNoTrans;
    enum CBLAS_TRANSPOSE b = p.b.transposed ? CblasConjTrans : CblasNoTrans;
    if (p.type == GEMMLET_F32)
        cblas_sgemm(layout, a, b, p.m, p.n, p.k, p.alpha, (float *)p.a.data, p.a.ld, (float *)p.b.data,
                    p.b.ld, p.beta, (float *)p.c.data, p.c.ld);
    else
        cblas_dgemm(layout, a, b, p.m, p.n, p.k, p.alpha, (double *)p.a.data, p.a.ld, (double *)p.b.data,
                    p.b.ld, p.beta, (double *)p.c.data, p.c.ld);
}

static bool is_right(enum interface interface, struct host_product p)
{
    const int m = p.m, n = p.n, k = p.k, lda = p.a.ld, ldb = p.b.ld, ldc = p.c.ld;
    const float alpha = p.alpha, beta = p.beta;
    const char *a = p.a.transposed ? "c" : "N", *b = p.b.transposed ? "Transpose" : "n";
    if (interface == BY_COLUMNS)
        call_c(CblasColMajor, p);
    else if (interface == BY_ROWS)
        call_c(CblasRowMajor, (struct host_product){p.type, n, m, k, p.alpha, p.beta, p.b, p.a, .c = p.c});
    else if (p.type == GEMMLET_F32)
        sgemm_(a, b, &m, &n, &k, &alpha, p.a.data, &lda, p.b.data, &ldb, &beta, p.c.data, &ldc);
    else
        dgemm_(a, b, &m, &n, &k, &p.alpha, p.a.data, &lda, p.b.data, &ldb, &p.beta, p.c.data, &ldc);
    return host_case_is_right(p);
}

static void every_form(int64_t m, int64_t n, int64_t k, int served)
{
    for (int i = 0; i < 8 * INTERFACES; i++) {
        assert_true(
            is_right(i / 8, host_case(i & 4 ? GEMMLET_F32 : GEMMLET_F64, m, n, k, i & 3, i % 3 * 0.5)));
        assert_calls(served, !served);
    }
}

/* The threshold is 12. */
static void the_harmonic_mean_decides(void **state)
{
    (void)state;
    every_form(12, 12, 12, true);
    every_form(12, 11, 12, false);
    every_form(45, 37, 5, true);
    every_form(200, 200, 4, false);
    every_form(20, 20, 0, false);
    every_form(0, 20, 20, false);
}

enum { THREADS = 4, ROUNDS = 6 };

static void *multiply_often(void *right)
{
    for (int i = 0; i < 2 * ROUNDS; i++)
        *(int *)right +=
            is_right(i % INTERFACES, host_case(GEMMLET_F64, i % 2 ? 2 : 20 + i, 30, 25, i % 4, 1));
    return NULL;
}

static void threads_may_call_at_once(void **state)
{
    (void)state;
    pthread_t threads[THREADS];
    int right[THREADS] = {0};
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, multiply_often, &right[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(right[i], 2 * ROUNDS);
    assert_calls(THREADS * ROUNDS, THREADS * ROUNDS);
}

static void a_forked_child_leaves_the_gpu_alone(void **state)
{
    (void)state;
    pid_t child = fork();
    if (child == 0) {
        uint64_t served;
        bool right = is_right(FORTRAN, host_case(GEMMLET_F64, 20, 20, 20, 0, 1));
        gemmlet_blas_counts(&served, NULL);
        _exit(right && served == counts.served ? 0 : 1);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    every_form(20, 20, 20, true);
}

static void only_real_products_get_the_width_that_is_set(void **state)
{
    (void)state;
    const int context = 0;
    assert_int_equal(pilaenv_(&context, "D"), 100);
    assert_int_equal(pilaenv_(&context, "s"), 100);
    assert_int_equal(pilaenv_(&context, "Z"), 32);
}

int main(void)
{
    gemmlet_device *device;
    if (gemmlet_open(NULL, &device) != GEMMLET_OK) {
        puts(gemmlet_last_error());
        return SKIPPED;
    }
    setenv("GEMMLET_BLAS_THRESHOLD", "12", true);
    setenv("GEMMLET_SCALAPACK_WIDTH", "100", true);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_harmonic_mean_decides),
        cmocka_unit_test(threads_may_call_at_once),
        cmocka_unit_test(a_forked_child_leaves_the_gpu_alone),
        cmocka_unit_test(only_real_products_get_the_width_that_is_set),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    gemmlet_close(device);
    return failures != 0;
}
