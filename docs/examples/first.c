#include <gemmlet.h>
#include <stdio.h>

int main(void)
{
    float a[2][3] = {{1, 2, 3}, {4, 5, 6}}, b[3][2] = {{7, 8}, {9, 10}, {11, 12}}, c[2][2];
    gemmlet_device *gpu = NULL;
    void *gpu_a = NULL, *gpu_b = NULL, *gpu_c = NULL;
    int failed = gemmlet_open(NULL, &gpu) || gemmlet_alloc(gpu, sizeof a, &gpu_a) ||
                 gemmlet_alloc(gpu, sizeof b, &gpu_b) || gemmlet_alloc(gpu, sizeof c, &gpu_c);

    gemmlet_args args = {.m = 2, .n = 2, .k = 3};
    args.a = (gemmlet_input){.data = gpu_a, .type = GEMMLET_F32, .layout = GEMMLET_ROW_MAJOR};
    args.b = (gemmlet_input){.data = gpu_b, .type = GEMMLET_F32, .layout = GEMMLET_ROW_MAJOR};
    args.c = (gemmlet_output){.data = gpu_c, .type = GEMMLET_F32, .layout = GEMMLET_ROW_MAJOR};
    failed = failed || gemmlet_upload(gpu, gpu_a, a, sizeof a) || gemmlet_upload(gpu, gpu_b, b, sizeof b) ||
             gemmlet_gemm(gpu, 1, 0, &args) || /* C = 1 A B + 0 C */
             gemmlet_download(gpu, c, gpu_c, sizeof c);
    if (failed)
        fprintf(stderr, "%s\n", gemmlet_last_error());
    else
        printf("%g %g\n%g %g\n", c[0][0], c[0][1], c[1][0], c[1][1]);

    gemmlet_free(gpu, gpu_a);
    gemmlet_free(gpu, gpu_b);
    gemmlet_free(gpu, gpu_c);
    gemmlet_close(gpu);
    return failed;
}
