/* gemmlet_sgemm and gemmlet_dgemm against OpenBLAS, on whole numbers, so that every bit must agree. */
#include <cblas.h>
#include <math.h>

#include "core/arithmetic.h"
#include "tests/gemm/kernel/epilogue/support.h"
#include "tools/common/random.h"

enum { ROOM = 80 * 80, ROW = CblasRowMajor, COL = CblasColMajor, N = CblasNoTrans, T = CblasTrans };

struct call {
    int layout, trans_a, trans_b, m, n, k, padding;
    double alpha, beta;
};

static int ld_of(const struct call *call, int trans, int rows, int cols)
{
    return (int)max64(1, (call->layout == ROW) == (trans == N) ? cols : rows) + call->padding;
}

static void compare(gemmlet_type type, const struct call *call)
{
    static double a[ROOM], b[ROOM], c[ROOM], got[ROOM];
    static struct random random;
    int m = call->m, n = call->n, k = call->k;
    int lda = ld_of(call, call->trans_a, m, k), ldb = ld_of(call, call->trans_b, k, n),
        ldc = ld_of(call, N, m, n);
    for (int i = 0; i < ROOM; i++) {
        a[i] = (double)random_between(&random, -9, 9);
        b[i] = (double)random_between(&random, -9, 9);
        c[i] = call->beta == 0 ? NAN : (double)random_between(&random, -9, 9);
    }
    bool reads = call->alpha != 0 && k > 0;
    void *on_a = reads ? to_device(type, a, ROOM) : NULL, *on_b = reads ? to_device(type, b, ROOM) : NULL;
    void *on_c = to_device(type, c, ROOM);
    if (type == GEMMLET_F32)
        assert_ok(gemmlet_sgemm(device, call->layout, call->trans_a, call->trans_b, m, n, k,
                                (float)call->alpha, on_a, lda, on_b, ldb, (float)call->beta, on_c, ldc,
                                NULL));
    else
        assert_ok(gemmlet_dgemm(device, call->layout, call->trans_a, call->trans_b, m, n, k, call->alpha,
                                on_a, lda, on_b, ldb, call->beta, on_c, ldc, NULL));
    from_device(got, type, on_c, ROOM);
    free_memory(NULL);
    cblas_dgemm(call->layout, call->trans_a, call->trans_b, m, n, k, call->alpha, a, lda, b, ldb, call->beta,
                c, ldc);
    for (int i = 0; i < ROOM; i++)
        if (got[i] != c[i] && !(isnan(got[i]) && isnan(c[i])))
            fail_msg("%d %d %d, %d x %d x %d: c[%d] is %g, not %g", call->layout, call->trans_a,
                     call->trans_b, m, n, k, i, got[i], c[i]);
}

static void agrees_with_openblas(void **state)
{
    (void)state;
    static const struct call calls[] = {{.m = 67, .n = 45, .k = 29, .padding = 3, .alpha = 2, .beta = -3},
                                        {.m = 32, .n = 72, .k = 16, .alpha = 1},
                                        {.m = 1, .n = 9, .k = 5, .alpha = -1, .beta = 1},
                                        {.m = 9, .n = 1, .k = 1, .padding = 2, .alpha = 0.5, .beta = 1},
                                        {.m = 7, .n = 5, .k = 0, .alpha = 1, .beta = 2},
                                        {.m = 7, .n = 5, .k = 3, .padding = 1},
                                        {.m = 0, .n = 5, .k = 3, .alpha = 1}};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        for (int choice = 0; choice < 2 * 3 * 3; choice++) {
            struct call call = calls[i];
            call.layout = ROW + choice % 2;
            call.trans_a = N + choice / 2 % 3;
            call.trans_b = N + choice / 6;
            compare(GEMMLET_F32, &call);
            compare(GEMMLET_F64, &call);
        }
    }
}

static void errors_name_the_argument(void **state)
{
    (void)state;
    static const double zeros[64];
    float *a = to_device(GEMMLET_F32, zeros, 64), *b = to_device(GEMMLET_F32, zeros, 64),
          *c = to_device(GEMMLET_F32, zeros, 64);
    const struct {
        int layout, trans_a, trans_b;
        int64_t m, n, k, lda, ldb, ldc;
        const char *words;
    } calls[] = {{0, N, N, 2, 3, 4, 8, 8, 8, "layout is 0, but must be CblasRowMajor"},
                 {ROW, 'N', N, 2, 3, 4, 8, 8, 8, "trans_a is 78, but"},
                 {ROW, N, 114, 2, 3, 4, 8, 8, 8, "trans_b is 114, but"},
                 {ROW, N, N, -1, 3, 4, 8, 8, 8, "m is -1, but must be at least 0"},
                 {ROW, N, N, 2, 3, -4, 8, 8, 8, "k is -4, but must be at least 0"},
                 {ROW, N, N, 2, 3, 4, 3, 8, 8, "lda is 3, but must be at least max(1, k) = 4"},
                 {ROW, T, N, 2, 3, 4, 1, 8, 8, "lda is 1, but must be at least max(1, m) = 2"},
                 {COL, N, N, 2, 3, 4, 8, 3, 8, "ldb is 3, but must be at least max(1, k) = 4"},
                 {COL, N, T, 2, 3, 4, 8, 2, 8, "ldb is 2, but must be at least max(1, n) = 3"},
                 {ROW, N, N, 2, 3, 4, 8, 8, 0, "ldc is 0, but must be at least max(1, n) = 3"},
                 {COL, N, N, 0, 0, 0, 0, 1, 1, "lda is 0, but must be at least max(1, m) = 1"},
                 {ROW, N, N, 2, 3, 4, INT64_MAX, 8, 8, ", lda = 9223372036854775807,"}};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_fails(gemmlet_sgemm(device, calls[i].layout, calls[i].trans_a, calls[i].trans_b, calls[i].m,
                                   calls[i].n, calls[i].k, 1, a, calls[i].lda, b, calls[i].ldb, 0, c,
                                   calls[i].ldc, NULL),
                     GEMMLET_ERROR_ARGUMENT, calls[i].words);
    assert_fails(gemmlet_sgemm(device, ROW, N, N, 2, 3, 4, 1, a, 4, NULL, 3, 0, c, 3, NULL),
                 GEMMLET_ERROR_ARGUMENT, "b is NULL");
    assert_fails(gemmlet_sgemm(device, ROW, N, N, 2, 3, 4, 1, a, 4, b, 3, 0, a, 3, NULL),
                 GEMMLET_ERROR_ARGUMENT, "which makes C overlap A");
    assert_fails(gemmlet_dgemm(NULL, ROW, N, N, 0, 0, 0, 1, NULL, 1, NULL, 1, 0, NULL, 1, NULL),
                 GEMMLET_ERROR_ARGUMENT, "device is NULL");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {TEST(agrees_with_openblas), TEST(errors_name_the_argument)};
    open_device(argc, argv);
    return cmocka_run_group_tests(tests, NULL, close_device);
}
