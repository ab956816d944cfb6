/* A program to tune: ten bf16 products like those of a transformer's layers. It prints how long a pass takes.
 */
#include <gemmlet.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Each multiplies m rows of activations by n rows of weights. */
static const struct {
    int64_t m, n, k;
} layers[] = {{16, 6144, 4096},  {48, 4096, 4096}, {96, 14336, 4096}, {192, 4096, 14336}, {320, 5120, 5120},
              {577, 3072, 1024}, {768, 768, 3072}, {1200, 2304, 768}, {1536, 1536, 1536}, {2304, 4608, 1152}};

enum { LAYERS = sizeof layers / sizeof layers[0], PASSES = 200 };

static void check(gemmlet_status status)
{
    if (status != GEMMLET_OK) {
        fprintf(stderr, "%s\n", gemmlet_last_error());
        exit(EXIT_FAILURE);
    }
}

/* Values of either sign, from 1/2 to 1 in size. A GPU multiplies zeros faster than it does real data. */
static void *make_matrix(gemmlet_device *gpu, int64_t elements)
{
    size_t bytes = (size_t)elements * sizeof(uint16_t);
    uint16_t *values = malloc(bytes);
    void *matrix;
    if (!values)
        abort();
    for (int64_t i = 0; i < elements; i++)
        values[i] = 0x3f00 | ((uint64_t)i * i * 0x9e3779b97f4a7c15 >> 48 & 0x807f);
    check(gemmlet_alloc(gpu, bytes, &matrix));
    check(gemmlet_upload(gpu, matrix, values, bytes));
    free(values);
    return matrix;
}

static double run_passes(gemmlet_device *gpu, const gemmlet_args *products, int passes)
{
    struct timespec start, end;
    timespec_get(&start, TIME_UTC);
    for (int i = 0; i < passes * LAYERS; i++)
        check(gemmlet_gemm(gpu, 1, 0, &products[i % LAYERS]));
    check(gemmlet_sync(gpu, NULL));
    timespec_get(&end, TIME_UTC);
    return (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) * 1e-9;
}

int main(void)
{
    gemmlet_device *gpu;
    gemmlet_args products[LAYERS];
    check(gemmlet_open(NULL, &gpu));
    for (int i = 0; i < LAYERS; i++) {
        int64_t m = layers[i].m, n = layers[i].n, k = layers[i].k;
        products[i] = (gemmlet_args){
            .m = m,
            .n = n,
            .k = k,
            .a = {.data = make_matrix(gpu, m * k), .type = GEMMLET_BF16, .layout = GEMMLET_ROW_MAJOR},
            .b = {.data = make_matrix(gpu, n * k), .type = GEMMLET_BF16, .layout = GEMMLET_COL_MAJOR},
            .c = {.data = make_matrix(gpu, m * n), .type = GEMMLET_BF16, .layout = GEMMLET_ROW_MAJOR}};
    }

    run_passes(gpu, products, PASSES); /* loads the kernels and warms the GPU */
    printf("%.1f us for each pass\n", run_passes(gpu, products, PASSES) / PASSES * 1e6);

    for (int i = 0; i < LAYERS; i++) {
        gemmlet_free(gpu, (void *)products[i].a.data);
        gemmlet_free(gpu, (void *)products[i].b.data);
        gemmlet_free(gpu, products[i].c.data);
    }
    gemmlet_close(gpu);
    return EXIT_SUCCESS;
}
