/* Fuses a soft cap into a product, and checks it on the host. With an argument, it uses the built-in epilogue
 * of that name. */
#include <gemmlet.h>
#include <math.h>
#include <stdio.h>

static const char soft_cap[] =
    "float gemmlet_epilogue(float z, int64_t row, int64_t col, int64_t entry, const void *data)\n"
    "{\n"
    "    const float *cap = (const float *)data; /* the cap, and its reciprocal */\n"
    "    return cap[0] * gemmlet_tanh(z * cap[1]);\n"
    "}\n";

enum { M = 100, N = 200, K = 64 };

static const float cap[2] = {32, 1.0F / 32};
static float a[M][K], b[N][K], c[M][N];

static int agrees(void)
{
    for (int i = 0; i < M; i++) {
        for (int j = 0; j < N; j++) {
            double z = 0;
            for (int k = 0; k < K; k++)
                z += a[i][k] * b[j][k];
            double capped = cap[0] * tanh(z / cap[0]);
            if (!(fabs(c[i][j] - capped) <= 0x1p-21 * fabs(capped)))
                return 0;
        }
    }
    return 1;
}

static gemmlet_status copy_in(gemmlet_device *gpu, const void *from, size_t bytes, void **memory)
{
    gemmlet_status status = gemmlet_alloc(gpu, bytes, memory);
    return status != GEMMLET_OK ? status : gemmlet_upload(gpu, *memory, from, bytes);
}

int main(int argc, char **argv)
{
    for (int i = 0; i < N * K; i++) {
        a[i / K % M][i % K] = (float)(i * i % 13 - 6);
        b[i / K][i % K] = (float)(i % 7 - 3);
    }
    gemmlet_device *gpu = NULL;
    void *gpu_a = NULL, *gpu_b = NULL, *gpu_c = NULL, *gpu_cap = NULL;
    int failed = gemmlet_open(NULL, &gpu) || copy_in(gpu, a, sizeof a, &gpu_a) ||
                 copy_in(gpu, b, sizeof b, &gpu_b) || copy_in(gpu, c, sizeof c, &gpu_c) ||
                 copy_in(gpu, cap, sizeof cap, &gpu_cap);

    gemmlet_args args = {.m = M, .n = N, .k = K, .epilogue_data = gpu_cap};
    args.a = (gemmlet_input){.data = gpu_a, .type = GEMMLET_F32, .layout = GEMMLET_ROW_MAJOR};
    args.b = (gemmlet_input){.data = gpu_b, .type = GEMMLET_F32, .layout = GEMMLET_COL_MAJOR};
    args.c = (gemmlet_output){.data = gpu_c, .type = GEMMLET_F32, .layout = GEMMLET_ROW_MAJOR};
    if (argc > 1) {
        args.epilogue_name = argv[1];
    } else {
        args.epilogue_source = soft_cap;
        failed = failed || gemmlet_prepare(gpu, 1, &args, NULL); /* compiles it */
    }
    failed = failed || gemmlet_gemm(gpu, 1, 0, &args) || gemmlet_download(gpu, c, gpu_c, sizeof c);
    if (failed) {
        fprintf(stderr, "%s\n", gemmlet_last_error());
    } else {
        failed = !agrees();
        printf("C %s the host\n", failed ? "differs from" : "agrees with");
    }

    gemmlet_free(gpu, gpu_a);
    gemmlet_free(gpu, gpu_b);
    gemmlet_free(gpu, gpu_c);
    gemmlet_free(gpu, gpu_cap);
    gemmlet_close(gpu);
    return failed;
}
