/* gemmlet_sgemm and its kin: CBLAS's arguments and rules, over the general call. */
#include <inttypes.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"

enum { NO_TRANS = 111, TRANS = 112, CONJ_TRANS = 113 };

/* Sets the layout of a, b or c. `sides` names its rows and columns, after any transposition. */
static gemmlet_status lay_out(char name, const char *sides, int64_t rows, int64_t cols, int layout, int trans,
                              int64_t ld, gemmlet_layout *result)
{
    if (trans < NO_TRANS || trans > CONJ_TRANS)
        return REFUSE("trans_%c is %d, but must be CblasNoTrans, CblasTrans or CblasConjTrans (111 to 113)",
                      name, trans);
    bool by_rows = (layout == GEMMLET_ROW_MAJOR) == (trans == NO_TRANS);
    int64_t least = max64(1, by_rows ? cols : rows);
    if (ld < least)
        return REFUSE("ld%c is %" PRId64 ", but must be at least max(1, %c) = %" PRId64, name, ld,
                      sides[by_rows], least);
    *result = by_rows ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR;
    return GEMMLET_OK;
}

/* Puts CBLAS's names in the general call's message: "a" for "a.data", and "lda" for "a.ld". */
static void rename_fields(void)
{
    char text[STATUS_MESSAGE_SIZE], *to = text;
    for (const char *from = gemmlet_last_error(); *from; from++) {
        bool is_matrix = strchr("abc", *from) && (to == text || to[-1] == ' ');
        char letter = *from;
        if (is_matrix && strncmp(from + 1, ".ld", 3) == 0) {
            to = stpcpy(to, "ld");
            from += 3;
        } else if (is_matrix && strncmp(from + 1, ".data", 5) == 0) {
            from += 5;
        }
        *to++ = letter;
    }
    status_set_message("%.*s", (int)(to - text), text);
}

static gemmlet_status blas_gemm(gemmlet_device *device, gemmlet_type type, int layout, int trans_a,
                                int trans_b, int64_t m, int64_t n, int64_t k, const void *alpha,
                                const void *a, int64_t lda, const void *b, int64_t ldb, const void *beta,
                                void *c, int64_t ldc, void *stream)
{
    if (layout != GEMMLET_ROW_MAJOR && layout != GEMMLET_COL_MAJOR)
        return REFUSE("layout is %d, but must be CblasRowMajor (101) or CblasColMajor (102)", layout);
    gemmlet_args args = {m, n, k, {a, type, .ld = lda}, {b, type, .ld = ldb}, .c = {c, type, .ld = ldc}};
    NEED(alpha);
    NEED(beta);
    args.stream = stream;
    args.flags =
        (trans_a == CONJ_TRANS ? GEMMLET_CONJUGATE_A : 0) | (trans_b == CONJ_TRANS ? GEMMLET_CONJUGATE_B : 0);
    args.alpha_imag = number_is_complex(type) ? number_load(type, alpha, 1) : 0;
    args.beta_imag = number_is_complex(type) ? number_load(type, beta, 1) : 0;
    TRY(lay_out('a', "mk", m, k, layout, trans_a, lda, &args.a.layout));
    TRY(lay_out('b', "kn", k, n, layout, trans_b, ldb, &args.b.layout));
    TRY(lay_out('c', "mn", m, n, layout, NO_TRANS, ldc, &args.c.layout));
    gemmlet_status status =
        gemmlet_gemm(device, number_load(type, alpha, 0), number_load(type, beta, 0), &args);
    if (status == GEMMLET_ERROR_ARGUMENT)
        rename_fields();
    return status;
}

gemmlet_status gemmlet_sgemm(gemmlet_device *device, int layout, int trans_a, int trans_b, int64_t m,
                             int64_t n, int64_t k, float alpha, const float *a, int64_t lda, const float *b,
                             int64_t ldb, float beta, float *c, int64_t ldc, void *stream)
{
    return blas_gemm(device, GEMMLET_F32, layout, trans_a, trans_b, m, n, k, &alpha, a, lda, b, ldb, &beta, c,
                     ldc, stream);
}

gemmlet_status gemmlet_dgemm(gemmlet_device *device, int layout, int trans_a, int trans_b, int64_t m,
                             int64_t n, int64_t k, double alpha, const double *a, int64_t lda,
                             const double *b, int64_t ldb, double beta, double *c, int64_t ldc, void *stream)
{
    return blas_gemm(device, GEMMLET_F64, layout, trans_a, trans_b, m, n, k, &alpha, a, lda, b, ldb, &beta, c,
                     ldc, stream);
}

gemmlet_status gemmlet_cgemm(gemmlet_device *device, int layout, int trans_a, int trans_b, int64_t m,
                             int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda,
                             const void *b, int64_t ldb, const void *beta, void *c, int64_t ldc, void *stream)
{
    return blas_gemm(device, GEMMLET_CF32, layout, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c,
                     ldc, stream);
}

gemmlet_status gemmlet_zgemm(gemmlet_device *device, int layout, int trans_a, int trans_b, int64_t m,
                             int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda,
                             const void *b, int64_t ldb, const void *beta, void *c, int64_t ldc, void *stream)
{
    return blas_gemm(device, GEMMLET_CF64, layout, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c,
                     ldc, stream);
}
