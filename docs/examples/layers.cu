/* A program to tune: steps of a small transformer in bf16, with kernels of its own between the products. It
 * captures one step for each token count in a graph, and prints how long the graph takes.
 *
 *     nvcc layers.cu $(pkg-config --cflags --libs gemmlet) && ./a.out [TOKENS...]
 */
#include <cuda_bf16.h>
#include <cuda_runtime.h>
#include <gemmlet.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 1280, HIDDEN = 4 * WIDTH, LAYERS = 16, MOST_TOKENS = 4096, WORKSPACE_BYTES = 32 << 20 };
enum { THREADS = 256, SAMPLES = 41, REPLAYS = 10, EXIT_USAGE = 2, EXIT_SKIPPED = 77 };

typedef __nv_bfloat16 bf16;

struct model {
    struct layer {
        bf16 qkv[3 * WIDTH * WIDTH], out[WIDTH * WIDTH], up[HIDDEN * WIDTH], down[WIDTH * HIDDEN];
    } layers[LAYERS];
    /* A row for each token. The layers add to x. */
    bf16 x[MOST_TOKENS * WIDTH], narrow[MOST_TOKENS * WIDTH], wide[MOST_TOKENS * HIDDEN];
    char workspace[WORKSPACE_BYTES];
};

static gemmlet_device *gpu;
static cudaStream_t stream;
static model *memory; /* on the device */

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

/* ---- The program's own kernels. Each thread has one element, but in rms_norm. ---- */

static __device__ unsigned element(void)
{
    return blockIdx.x * THREADS + threadIdx.x;
}

/* Nearly normal values. A GPU multiplies zeros faster than it does real data. */
static __global__ void draw(bf16 *values, float deviation)
{
    uint64_t bits = (element() + 1ULL) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    float sum = (float)((bits >> 48) + (bits >> 32 & 0xffff) + (bits >> 16 & 0xffff)) / 65536;
    values[element()] = (2 * sum - 3) * deviation;
}

/* A block for each token. */
static __global__ void rms_norm(bf16 *to, const bf16 *from)
{
    __shared__ float warp_squares[THREADS / 32];
    unsigned row = blockIdx.x * WIDTH;
    float squares = 0;
    for (unsigned i = threadIdx.x; i < WIDTH; i += THREADS)
        squares += (float)from[row + i] * (float)from[row + i];
    for (int lanes = 16; lanes > 0; lanes /= 2)
        squares += __shfl_xor_sync(~0U, squares, lanes);
    if (threadIdx.x % 32 == 0)
        warp_squares[threadIdx.x / 32] = squares;
    __syncthreads();
    squares = 0;
    for (float part : warp_squares)
        squares += part;
    for (unsigned i = threadIdx.x; i < WIDTH; i += THREADS)
        to[row + i] = (float)from[row + i] * rsqrtf(squares / WIDTH + 1e-6F);
}

/* In attention's place: v times the sigmoid of q k. */
static __global__ void mix(bf16 *to, const bf16 *qkv)
{
    unsigned q = element() / WIDTH * 3 * WIDTH + element() % WIDTH, k = q + WIDTH, v = k + WIDTH;
    to[element()] = (float)qkv[v] / (1 + expf(-(float)qkv[q] * (float)qkv[k]));
}

static __global__ void gelu(bf16 *values)
{
    float value = values[element()];
    values[element()] = value * normcdff(value);
}

/* ---- The model ---- */

/* y = x W' + beta y. With `prepare` it only loads the kernel, which is best done before a capture. */
static void linear(bool prepare, int tokens, int n, int k, const bf16 *x, const bf16 *w, double beta, bf16 *y)
{
    gemmlet_args args = {};
    args.m = tokens, args.n = n, args.k = k;
    args.a = {x, GEMMLET_BF16, GEMMLET_ROW_MAJOR, k, 0};
    args.b = {w, GEMMLET_BF16, GEMMLET_COL_MAJOR, k, 0};
    args.c = {y, GEMMLET_BF16, GEMMLET_ROW_MAJOR, n, 0};
    args.stream = stream;
    args.workspace = memory->workspace;
    args.workspace_size = WORKSPACE_BYTES;
    check(prepare ? gemmlet_prepare(gpu, 1, &args, NULL) : gemmlet_gemm(gpu, 1, beta, &args));
}

static void step(bool prepare, int tokens)
{
    bf16 *x = memory->x, *narrow = memory->narrow, *wide = memory->wide;
    draw<<<tokens * WIDTH / THREADS, THREADS, 0, stream>>>(x, 1);
    for (const model::layer &layer : memory->layers) {
        rms_norm<<<tokens, THREADS, 0, stream>>>(narrow, x);
        linear(prepare, tokens, 3 * WIDTH, WIDTH, narrow, layer.qkv, 0, wide);
        mix<<<tokens * WIDTH / THREADS, THREADS, 0, stream>>>(narrow, wide);
        linear(prepare, tokens, WIDTH, WIDTH, narrow, layer.out, 1, x);
        rms_norm<<<tokens, THREADS, 0, stream>>>(narrow, x);
        linear(prepare, tokens, HIDDEN, WIDTH, narrow, layer.up, 0, wide);
        gelu<<<tokens * HIDDEN / THREADS, THREADS, 0, stream>>>(wide);
        linear(prepare, tokens, WIDTH, HIDDEN, wide, layer.down, 1, x);
    }
    check(cudaGetLastError());
}

/* ---- Timing ---- */

static int compare(const void *left, const void *right)
{
    float a = *(const float *)left, b = *(const float *)right;
    return (a > b) - (a < b);
}

/* The first of the two passes warms the GPU. */
static void print_time(cudaGraphExec_t graph)
{
    cudaEvent_t marks[SAMPLES + 1];
    for (cudaEvent_t &mark : marks)
        check(cudaEventCreate(&mark));
    for (int pass = 0; pass < 2; pass++)
        for (cudaEvent_t mark : marks) {
            for (int replay = 0; replay < REPLAYS; replay++)
                check(cudaGraphLaunch(graph, stream));
            check(cudaEventRecord(mark, stream));
        }
    check(cudaStreamSynchronize(stream));

    float times[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        check(cudaEventElapsedTime(&times[i], marks[i], marks[i + 1]));
        times[i] *= 1000.0F / REPLAYS;
    }
    for (cudaEvent_t mark : marks)
        check(cudaEventDestroy(mark));
    qsort(times, SAMPLES, sizeof *times, compare);
    printf("%.1f us (quartiles %.1f and %.1f)", times[SAMPLES / 2], times[SAMPLES / 4],
           times[SAMPLES * 3 / 4]);
}

/* Of the first token's output. Tuning changes only its rounding. */
static double output_rms(void)
{
    bf16 row[WIDTH];
    double squares = 0;
    check(cudaMemcpy(row, memory->x, sizeof row, cudaMemcpyDeviceToHost));
    for (float value : row)
        squares += value * value;
    return sqrt(squares / WIDTH);
}

static int read_tokens(const char *text)
{
    char *end;
    long tokens = strtol(text, &end, 10);
    if (*end || tokens < 1 || tokens > MOST_TOKENS) {
        fprintf(stderr, "'%s' is not a token count from 1 to %d\n", text, (int)MOST_TOKENS);
        exit(EXIT_USAGE);
    }
    return (int)tokens;
}

int main(int argc, const char **argv)
{
    const char *usual[] = {"333", "37"}; /* a prompt, and then a batch that is decoding */
    const char **counts = argc > 1 ? argv + 1 : usual;
    int steps = argc > 1 ? argc - 1 : 2;

    gemmlet_device_info info;
    check(gemmlet_open(NULL, &gpu));
    check(gemmlet_describe(gpu, &info));
    if (strncmp(info.name, "cuda:", 5) != 0) {
        fprintf(stderr, "the device is %s, but this program needs a CUDA one\n", info.name);
        gemmlet_close(gpu);
        return EXIT_SKIPPED;
    }
    check(cudaSetDevice((int)strtol(info.name + 5, NULL, 10)));
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaMalloc(&memory, sizeof *memory));
    size_t weight_bytes = sizeof memory->layers, weights = weight_bytes / sizeof(bf16);
    draw<<<weights / THREADS, THREADS, 0, stream>>>((bf16 *)memory->layers, 0.02F);

    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    for (int i = 0; i < steps; i++)
        step(true, read_tokens(counts[i]));
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < steps; i++)
        step(false, read_tokens(counts[i]));
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&runnable, graph, 0));

    print_time(runnable);
    double rms = output_rms();
    printf(", output RMS %.2f\n", rms);

    check(cudaGraphExecDestroy(runnable));
    check(cudaGraphDestroy(graph));
    check(cudaFree(memory));
    check(cudaStreamDestroy(stream));
    gemmlet_close(gpu); /* after the graph, whose kernels it unloads */
    return isfinite(rms) ? EXIT_SUCCESS : EXIT_FAILURE;
}
