/* gemmlet in a CUDA program that has its own memory, streams and graph. The graph uploads X, multiplies it by
 * two sets of weights on two streams, and downloads both results. It is replayed with new values of X.
 *
 *     nvcc graph.cu $(pkg-config --cflags --libs gemmlet)
 */
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <gemmlet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { M = 16, N = 128, K = 4096, BRANCHES = 2, REPLAYS = 3, EXIT_SKIPPED = 77 };

static void check(gemmlet_status status)
{
    if (status != GEMMLET_OK) {
        fprintf(stderr, "%s\n", gemmlet_last_error());
        exit(status == GEMMLET_ERROR_NO_DEVICE ? EXIT_SKIPPED : EXIT_FAILURE);
    }
}

static void check(cudaError_t error)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
        exit(EXIT_FAILURE);
    }
}

struct arrays {
    __half x[M][K], w[BRANCHES][N][K];
    float y[BRANCHES][M][N];
};

/* Small whole numbers, so that every sum is exact. */
static int value(int matrix, int row, int i)
{
    return (int)(((unsigned)(matrix * N + row) * K + i) * 2654435761U % 1009 % 7) - 3;
}

static int count_wrong(const arrays *host, int replay)
{
    int wrong = 0;
    for (int i = 0; i < BRANCHES * M * N; i++) {
        int branch = i / (M * N), row = i / N % M, col = i % N, sum = 0;
        for (int k = 0; k < K; k++)
            sum += value(BRANCHES + replay, row, k) * value(branch, col, k);
        wrong += host->y[branch][row][col] != (float)sum;
    }
    return wrong;
}

int main(void)
{
    /* This follows GEMMLET_DEVICE. A program that has called cudaSetDevice opens "cuda" instead. */
    gemmlet_device *gpu;
    gemmlet_device_info info;
    check(gemmlet_open(NULL, &gpu));
    check(gemmlet_describe(gpu, &info));
    if (strncmp(info.name, "cuda:", 5) != 0) {
        fprintf(stderr, "the device is %s, but this program needs a CUDA one\n", info.name);
        gemmlet_close(gpu);
        return EXIT_SKIPPED;
    }
    check(cudaSetDevice((int)strtol(info.name + 5, NULL, 10)));

    arrays *host, *device;
    check(cudaMallocHost(&host, sizeof *host));
    check(cudaMalloc(&device, sizeof *device));

    cudaStream_t streams[BRANCHES];
    gemmlet_args products[BRANCHES] = {};
    for (int branch = 0; branch < BRANCHES; branch++) {
        check(cudaStreamCreateWithFlags(&streams[branch], cudaStreamNonBlocking));
        gemmlet_args &args = products[branch];
        args.m = M, args.n = N, args.k = K;
        args.a = {device->x, GEMMLET_F16, GEMMLET_ROW_MAJOR, K, 0};
        args.b = {device->w[branch], GEMMLET_F16, GEMMLET_COL_MAJOR, K, 0};
        args.c = {device->y[branch], GEMMLET_F32, GEMMLET_ROW_MAJOR, N, 0};
        args.stream = streams[branch];

        /* A workspace keeps allocations out of the graph. Products that run at once need one each. */
        size_t bytes;
        check(gemmlet_prepare(gpu, 1, &args, &bytes));
        if (bytes)
            check(cudaMalloc(&args.workspace, bytes));
        args.workspace_size = bytes;

        for (int i = 0; i < N * K; i++)
            host->w[branch][i / K][i % K] = __float2half((float)value(branch, i / K, i % K));
    }
    check(cudaMemcpyAsync(device->w, host->w, sizeof host->w, cudaMemcpyHostToDevice, streams[0]));
    check(cudaStreamSynchronize(streams[0]));

    cudaEvent_t uploaded, multiplied;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    check(cudaEventCreateWithFlags(&uploaded, cudaEventDisableTiming));
    check(cudaEventCreateWithFlags(&multiplied, cudaEventDisableTiming));
    check(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
    check(cudaMemcpyAsync(device->x, host->x, sizeof host->x, cudaMemcpyHostToDevice, streams[0]));
    check(cudaEventRecord(uploaded, streams[0]));
    check(cudaStreamWaitEvent(streams[1], uploaded));
    check(gemmlet_gemm(gpu, 1, 0, &products[0]));
    check(gemmlet_gemm(gpu, 1, 0, &products[1]));
    check(cudaEventRecord(multiplied, streams[1]));
    check(cudaStreamWaitEvent(streams[0], multiplied));
    check(cudaMemcpyAsync(host->y, device->y, sizeof host->y, cudaMemcpyDeviceToHost, streams[0]));
    check(cudaStreamEndCapture(streams[0], &graph));
    check(cudaGraphInstantiate(&runnable, graph, 0));

    int wrong = 0;
    for (int replay = 0; replay < REPLAYS; replay++) {
        for (int i = 0; i < M * K; i++)
            host->x[i / K][i % K] = __float2half((float)value(BRANCHES + replay, i / K, i % K));
        check(cudaGraphLaunch(runnable, streams[0]));
        check(cudaStreamSynchronize(streams[0]));
        wrong += count_wrong(host, replay);
    }
    printf("%d wrong in %d replays\n", wrong, (int)REPLAYS);

    check(cudaGraphExecDestroy(runnable));
    check(cudaGraphDestroy(graph));
    check(cudaEventDestroy(uploaded));
    check(cudaEventDestroy(multiplied));
    for (int branch = 0; branch < BRANCHES; branch++) {
        check(cudaFree(products[branch].workspace));
        check(cudaStreamDestroy(streams[branch]));
    }
    check(cudaFree(device));
    check(cudaFreeHost(host));
    gemmlet_close(gpu); /* after the graph, whose kernels it unloads */
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
