/* The rest that small cuBLAS programs call: the version, the names of statuses, and blocking copies. */
#include "gemm/compat/cublas/cublas.h"

enum { MAJOR = 13 }; /* the version whose interface this is */

static cublas_status give(int *to, int value, bool valid)
{
    if (to && valid)
        *to = value;
    return to && valid ? CUBLAS_SUCCESS : CUBLAS_INVALID_VALUE;
}

GEMMLET_API cublas_status cublasGetVersion_v2(void *handle, int *version)
{
    return REAL_OR(give(version, MAJOR * 10000, true), cublasGetVersion_v2, cublas_recall(handle).library,
                   handle, version);
}

GEMMLET_API size_t cublasLtGetVersion(void)
{
    return REAL_OR((size_t)MAJOR * 10000, cublasLtGetVersion, NULL, );
}

#define NAME(name, number, meaning) status == (number) ? "CUBLAS_STATUS_" #name:
#define MEANING(name, number, meaning) status == (number) ? (meaning):

/* cuBLAS and cuBLASLt each have these. The properties are the three parts of the version. */
#define DESCRIPTIONS(library)                                                                              \
    GEMMLET_API cublas_status library##GetProperty(int part, int *value)                                   \
    {                                                                                                      \
        return REAL_OR(give(value, part == 0 ? MAJOR : 0, part >= 0 && part <= 2), library##GetProperty,   \
                       NULL, part, value);                                                                 \
    }                                                                                                      \
    GEMMLET_API const char *library##GetStatusName(int status)                                             \
    {                                                                                                      \
        return REAL_OR(CUBLAS_STATUSES(NAME) "not a cuBLAS status", library##GetStatusName, NULL, status); \
    }                                                                                                      \
    GEMMLET_API const char *library##GetStatusString(int status)                                           \
    {                                                                                                      \
        return REAL_OR(CUBLAS_STATUSES(MEANING) "not a cuBLAS status", library##GetStatusString, NULL,     \
                       status);                                                                            \
    }

DESCRIPTIONS(cublas)
DESCRIPTIONS(cublasLt)

/* ---- Copies ---- */

/* A vector is a matrix of one row. Columns that have gaps between them are copied one by one. */
static cublas_status copy(bool up, int64_t rows, int64_t cols, int64_t size, const char *from,
                          int64_t from_ld, char *to, int64_t to_ld)
{
    if (rows < 0 || cols < 0 || size <= 0 || from_ld <= 0 || to_ld <= 0)
        return CUBLAS_INVALID_VALUE;
    gemmlet_device *device = cublas_current_device();
    if (!device)
        return CUBLAS_NOT_INITIALIZED;
    int64_t together = from_ld == rows && to_ld == rows ? cols : 1;
    for (int64_t col = 0; col < cols; col += together)
        if ((up ? gemmlet_upload : gemmlet_download)(device, to + col * to_ld * size,
                                                     from + col * from_ld * size,
                                                     (size_t)(together * rows * size)) != GEMMLET_OK)
            return CUBLAS_MAPPING_ERROR;
    return CUBLAS_SUCCESS;
}

#define VECTOR(name, integer, up)                                                                      \
    GEMMLET_API cublas_status name(integer n, integer size, const void *x, integer incx, void *y,      \
                                   integer incy)                                                       \
    {                                                                                                  \
        return REAL_OR(copy(up, 1, n, size, x, incx, y, incy), name, NULL, n, size, x, incx, y, incy); \
    }

#define MATRIX(name, integer, up)                                                                           \
    GEMMLET_API cublas_status name(integer m, integer n, integer size, const void *a, integer lda, void *b, \
                                   integer ldb)                                                             \
    {                                                                                                       \
        return REAL_OR(copy(up, m, n, size, a, lda, b, ldb), name, NULL, m, n, size, a, lda, b, ldb);       \
    }

VECTOR(cublasSetVector, int, true)
VECTOR(cublasGetVector, int, false)
VECTOR(cublasSetVector_64, int64_t, true)
VECTOR(cublasGetVector_64, int64_t, false)
MATRIX(cublasSetMatrix, int, true)
MATRIX(cublasGetMatrix, int, false)
MATRIX(cublasSetMatrix_64, int64_t, true)
MATRIX(cublasGetMatrix_64, int64_t, false)
