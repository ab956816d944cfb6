/* Prints how cuBLASLt's descriptors answer, which needs no GPU. The text must be the same from any library.
 */
#include <cublasLt.h>
#include <inttypes.h>
#include <stdio.h>

/* NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange): wrong values are the point */

enum { NUMBERS = 39 }; /* of attributes, in the header of CUDA 13.0 */

/* `hidden` is an attribute that the header leaves out, and `fixed` one that cannot be set without a GPU. */
#define PROBE(Kind, descriptor, hidden, fixed)                                                           \
    for (int number = -1; number < NUMBERS; number++) {                                                  \
        int64_t value[2] = {0, 0}, other[2] = {3, 0};                                                    \
        size_t size = 0, written = 0;                                                                    \
        if (number == (hidden))                                                                          \
            continue;                                                                                    \
        printf(#Kind " %d: sizing %d", number,                                                           \
               cublasLt##Kind##GetAttribute(descriptor, number, NULL, 0, &size));                        \
        printf(", getting %d", cublasLt##Kind##GetAttribute(descriptor, number, value, size, &written)); \
        printf(" gives %" PRIx64 " in %zu of %zu bytes", value[0], written, size);                       \
        printf(", too wide %d", cublasLt##Kind##GetAttribute(descriptor, number, value, 16, NULL));      \
        printf(", nowhere %d %d", cublasLt##Kind##GetAttribute(descriptor, number, NULL, 4, &written),   \
               cublasLt##Kind##GetAttribute(descriptor, number, NULL, 0, NULL));                         \
        if (number != (fixed)) {                                                                         \
            printf(", setting %d", cublasLt##Kind##SetAttribute(descriptor, number, other, size));       \
            printf(" %d", cublasLt##Kind##SetAttribute(descriptor, number, other, size == 4 ? 8 : 4));   \
            printf(" %d", cublasLt##Kind##SetAttribute(descriptor, number, NULL, size));                 \
        }                                                                                                \
        printf(", then %d", cublasLt##Kind##GetAttribute(descriptor, number, value, size, NULL));        \
        printf(" gives %" PRIx64 "\n", value[0]);                                                        \
    }                                                                                                    \
    printf(#Kind " of NULL: %d %d %d\n", cublasLt##Kind##GetAttribute(NULL, 0, &(int){0}, 4, NULL),      \
           cublasLt##Kind##SetAttribute(NULL, 0, &(int){0}, 4), cublasLt##Kind##Destroy(NULL))

int main(void)
{
    cublasLtMatmulDescOpaque_t own_product;
    cublasLtMatrixLayoutOpaque_t own_matrix;
    cublasLtMatmulPreferenceOpaque_t own_preference;
    cublasLtMatmulDesc_t products[2] = {&own_product};
    cublasLtMatrixLayout_t matrices[2] = {&own_matrix};
    cublasLtMatmulPreference_t preferences[2] = {&own_preference};
    if (cublasLtMatmulDescInit(products[0], CUBLAS_COMPUTE_16F, CUDA_R_32F) ||
        cublasLtMatmulDescCreate(&products[1], CUBLAS_COMPUTE_64F, CUDA_R_64F) ||
        cublasLtMatrixLayoutInit(matrices[0], CUDA_R_16BF, 3, 5, 0) ||
        cublasLtMatrixLayoutCreate(&matrices[1], CUDA_R_8I, 1ULL << 40, 0, 7) ||
        cublasLtMatmulPreferenceInit(preferences[0]) || cublasLtMatmulPreferenceCreate(&preferences[1]))
        return 1;
    for (int i = 0; i < 2; i++) {
        PROBE(MatmulDesc, products[i], 16, CUBLASLT_MATMUL_DESC_SCALE_TYPE);
        PROBE(MatrixLayout, matrices[i], NUMBERS, NUMBERS);
        PROBE(MatmulPreference, preferences[i], NUMBERS, NUMBERS);
    }
    printf("nowhere to make one: %d %d %d\n", cublasLtMatmulDescCreate(NULL, CUBLAS_COMPUTE_32F, CUDA_R_32F),
           cublasLtMatrixLayoutCreate(NULL, CUDA_R_32F, 1, 1, 1), cublasLtMatmulPreferenceCreate(NULL));
    printf("too little room: %d %d %d\n",
           cublasLtMatmulDescInit_internal(products[0], 8, CUBLAS_COMPUTE_32F, CUDA_R_32F),
           cublasLtMatrixLayoutInit_internal(matrices[0], 8, CUDA_R_32F, 1, 1, 1),
           cublasLtMatmulPreferenceInit_internal(preferences[0], 8));
    printf("%s, from version 12 on: %d\n", cublasLtGetStatusName(CUBLAS_STATUS_NOT_SUPPORTED),
           cublasLtGetVersion() >= 120000);
    return cublasLtMatmulDescDestroy(products[1]) || cublasLtMatrixLayoutDestroy(matrices[1]) ||
           cublasLtMatmulPreferenceDestroy(preferences[1]);
}

/* NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange) */
