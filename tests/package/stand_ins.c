/* A product through libgemmlet_blas and one through libgemmlet_cublas, which must both be served. It declares
 * the calls itself, so that it builds with no header but the package's. */
#include <gemmlet_compat.h>
#include <stdio.h>

void cblas_sgemm(int layout, int trans_a, int trans_b, int m, int n, int k, float alpha, const float *a,
                 int lda, const float *b, int ldb, float beta, float *c, int ldc);
int cublasCreate_v2(void **handle);
int cublasDestroy_v2(void *handle);
int cublasSgemm_v2(void *handle, int trans_a, int trans_b, int m, int n, int k, const float *alpha,
                   const float *a, int lda, const float *b, int ldb, const float *beta, float *c, int ldc);

/* Column-major. */
struct product {
    float a[6], b[6], c[4];
};

static int right(const char *library, const struct product *product, void (*counts)(uint64_t *, uint64_t *))
{
    uint64_t served;
    const float *c = product->c;
    counts(&served, NULL);
    printf("%s served %d: %g %g %g %g\n", library, (int)served, c[0], c[2], c[1], c[3]);
    return served == 1 && c[0] == 58 && c[2] == 64 && c[1] == 139 && c[3] == 154;
}

int main(void)
{
    struct product blas = {{1, 4, 2, 5, 3, 6}, {7, 9, 11, 8, 10, 12}, {0}}, cublas = blas;
    cblas_sgemm(102, 111, 111, 2, 2, 3, 1, blas.a, 2, blas.b, 3, 0, blas.c, 2);

    const float one = 1, zero = 0;
    void *handle, *memory;
    if (cublasCreate_v2(&handle))
        return 1;
    gemmlet_device *gpu = gemmlet_cublas_device(handle);
    if (gemmlet_alloc(gpu, sizeof cublas, &memory))
        return 1;
    struct product *device = memory;
    int failed =
        gemmlet_upload(gpu, device, &cublas, sizeof cublas) ||
        cublasSgemm_v2(handle, 0, 0, 2, 2, 3, &one, device->a, 2, device->b, 3, &zero, device->c, 2) ||
        gemmlet_download(gpu, &cublas, device, sizeof cublas);
    gemmlet_free(gpu, memory);
    return cublasDestroy_v2(handle) || failed || !right("BLAS", &blas, gemmlet_blas_counts) ||
           !right("cuBLAS", &cublas, gemmlet_cublas_counts);
}
