/* The rest that small cuBLAS programs call: the version, the names of statuses, and blocking copies. */
#include "gemm/compat/cublas/cublas.h"

/* The properties are the three parts of the version. */
GEMMLET_API cublas_status cublasGetProperty(int property, int *value)
{
    if (cublas_is_loaded())
        return REAL(cublasGetProperty, NULL)(property, value);
    if (property < 0 || property > 2 || !value)
        return CUBLAS_INVALID_VALUE;
    *value = property == 0 ? CUBLAS_MAJOR : 0;
    return CUBLAS_SUCCESS;
}

#define NAME(name, number, meaning) status == (number) ? "CUBLAS_STATUS_" #name:
#define MEANING(name, number, meaning) status == (number) ? (meaning):

static const char *name_of(int status)
{
    return CUBLAS_STATUSES(NAME) "not a cuBLAS status";
}

static const char *meaning_of(int status)
{
    return CUBLAS_STATUSES(MEANING) "not a cuBLAS status";
}

GEMMLET_API const char *cublasGetStatusName(int status)
{
    return REAL_OR(cublasGetStatusName, NULL, name_of)(status);
}

GEMMLET_API const char *cublasGetStatusString(int status)
{
    return REAL_OR(cublasGetStatusString, NULL, meaning_of)(status);
}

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

#define VECTOR(name, integer, up)                                                                          \
    GEMMLET_API cublas_status name(integer n, integer size, const void *from, integer from_step, void *to, \
                                   integer to_step)                                                        \
    {                                                                                                      \
        return cublas_is_loaded() ? REAL(name, NULL)(n, size, from, from_step, to, to_step)                \
                                  : copy(up, 1, n, size, from, from_step, to, to_step);                    \
    }

#define MATRIX(name, integer, up)                                                                \
    GEMMLET_API cublas_status name(integer rows, integer cols, integer size, const void *from,   \
                                   integer from_ld, void *to, integer to_ld)                     \
    {                                                                                            \
        return cublas_is_loaded() ? REAL(name, NULL)(rows, cols, size, from, from_ld, to, to_ld) \
                                  : copy(up, rows, cols, size, from, from_ld, to, to_ld);        \
    }

VECTOR(cublasSetVector, int, true)
VECTOR(cublasGetVector, int, false)
VECTOR(cublasSetVector_64, int64_t, true)
VECTOR(cublasGetVector_64, int64_t, false)
MATRIX(cublasSetMatrix, int, true)
MATRIX(cublasGetMatrix, int, false)
MATRIX(cublasSetMatrix_64, int64_t, true)
MATRIX(cublasGetMatrix_64, int64_t, false)
