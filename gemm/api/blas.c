/* gemmlet_sgemm and gemmlet_dgemm: CBLAS's arguments and rules, over the general call. */
#include <inttypes.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/status.h"

enum { NO_TRANS = 111, TRANS = 112, CONJ_TRANS = 113 };

/* `name` is "a", "b" or "c", and `rows` and `cols` are the sizes after any transposition. */
struct blas_matrix {
    const char *name;
    const void *data;
    int trans;
    int64_t ld;
    char rows_name, cols_name;
    int64_t rows, cols;
};

static gemmlet_status describe(int layout, gemmlet_type type, struct blas_matrix given, gemmlet_input *matrix)
{
    if (given.trans < NO_TRANS || given.trans > CONJ_TRANS)
        return FAIL(
            GEMMLET_ERROR_ARGUMENT,
            "trans_%s is %d, but must be CblasNoTrans (111), CblasTrans (112) or CblasConjTrans (113)",
            given.name, given.trans);
    bool by_rows = (layout == GEMMLET_ROW_MAJOR) == (given.trans == NO_TRANS);
    int64_t least = max64(1, by_rows ? given.cols : given.rows);
    if (given.ld < least)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "ld%s is %" PRId64 ", but must be at least max(1, %c) = %" PRId64,
                    given.name, given.ld, by_rows ? given.cols_name : given.rows_name, least);
    *matrix = (gemmlet_input){given.data, type, by_rows ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR, given.ld, 0};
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
                                int trans_b, int64_t m, int64_t n, int64_t k, double alpha, const void *a,
                                int64_t lda, const void *b, int64_t ldb, double beta, void *c, int64_t ldc,
                                void *stream)
{
    if (layout != GEMMLET_ROW_MAJOR && layout != GEMMLET_COL_MAJOR)
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "layout is %d, but must be CblasRowMajor (101) or CblasColMajor (102)", layout);
    gemmlet_args args = {.m = m, .n = n, .k = k, .stream = stream};
    gemmlet_input output;
    TRY(describe(layout, type, (struct blas_matrix){"a", a, trans_a, lda, 'm', 'k', m, k}, &args.a));
    TRY(describe(layout, type, (struct blas_matrix){"b", b, trans_b, ldb, 'k', 'n', k, n}, &args.b));
    TRY(describe(layout, type, (struct blas_matrix){"c", c, NO_TRANS, ldc, 'm', 'n', m, n}, &output));
    args.c = (gemmlet_output){c, type, output.layout, ldc, 0};
    gemmlet_status status = gemmlet_gemm(device, alpha, beta, &args);
    if (status == GEMMLET_ERROR_ARGUMENT)
        rename_fields();
    return status;
}

gemmlet_status gemmlet_sgemm(gemmlet_device *device, int layout, int trans_a, int trans_b, int64_t m,
                             int64_t n, int64_t k, float alpha, const float *a, int64_t lda, const float *b,
                             int64_t ldb, float beta, float *c, int64_t ldc, void *stream)
{
    return blas_gemm(device, GEMMLET_F32, layout, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c,
                     ldc, stream);
}

gemmlet_status gemmlet_dgemm(gemmlet_device *device, int layout, int trans_a, int trans_b, int64_t m,
                             int64_t n, int64_t k, double alpha, const double *a, int64_t lda,
                             const double *b, int64_t ldb, double beta, double *c, int64_t ldc, void *stream)
{
    return blas_gemm(device, GEMMLET_F64, layout, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c,
                     ldc, stream);
}
