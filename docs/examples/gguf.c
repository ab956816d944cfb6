/* Multiplies f16 activations by a layer in GGUF's Q4_0, from the bytes that the file has.
 *
 * The layer is repacked once, and then serves any number of tokens. The result is checked on the host. */
#include <gemmlet.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { TOKENS = 5, OUTPUTS = 40, INPUTS = 256, BLOCK = 32 };

/* A tensor's data is these, row after row. Weight j is the low half of codes[j], and j + 16 the high half. */
struct q4_0 {
    uint16_t scale; /* f16 */
    uint8_t codes[BLOCK / 2];
};

static struct q4_0 layer[OUTPUTS][INPUTS / BLOCK];
static uint16_t x[TOKENS][INPUTS]; /* f16 */
static float y[TOKENS][OUTPUTS];
static gemmlet_device *gpu;

static void check(gemmlet_status status)
{
    if (status != GEMMLET_OK) {
        fprintf(stderr, "%s\n", gemmlet_last_error());
        exit(EXIT_FAILURE);
    }
}

static void *on_gpu(const void *host, size_t bytes)
{
    void *memory;
    check(gemmlet_alloc(gpu, bytes, &memory));
    if (host)
        check(gemmlet_upload(gpu, memory, host, bytes));
    return memory;
}

static gemmlet_input load_layer(void)
{
    void *file_bytes = on_gpu(layer, sizeof layer);
    gemmlet_checkpoint from = {
        .n = OUTPUTS, .k = INPUTS, .codes = file_bytes, .format = GEMMLET_FORMAT_GGUF_Q4_0};
    gemmlet_input weights;
    size_t bytes;
    check(gemmlet_pack(gpu, 1, &from, NULL, &bytes, NULL, NULL)); /* asks for the size */
    check(gemmlet_pack(gpu, 1, &from, on_gpu(NULL, bytes), &bytes, &weights, NULL));
    gemmlet_free(gpu, file_bytes); /* which waits for the packing */
    return weights;
}

static void multiply(gemmlet_input weights)
{
    gemmlet_args args = {.m = TOKENS, .n = OUTPUTS, .k = INPUTS, .b = weights};
    args.a = (gemmlet_input){.data = on_gpu(x, sizeof x), .type = GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR};
    args.c =
        (gemmlet_output){.data = on_gpu(NULL, sizeof y), .type = GEMMLET_F32, .layout = GEMMLET_ROW_MAJOR};
    check(gemmlet_gemm(gpu, 1, 0, &args));
    check(gemmlet_download(gpu, y, args.c.data, sizeof y));
    gemmlet_free(gpu, (void *)args.a.data);
    gemmlet_free(gpu, args.c.data);
}

/* ---- Made-up data, and the check ---- */

static uint16_t to_f16(double value)
{
    uint16_t bits;
    check(gemmlet_convert(&bits, GEMMLET_F16, &value, GEMMLET_F64, 1));
    return bits;
}

static double from_f16(uint16_t bits)
{
    double value;
    check(gemmlet_convert(&value, GEMMLET_F64, &bits, GEMMLET_F16, 1));
    return value;
}

static void make_data(void)
{
    for (int p = 0; p < INPUTS; p++) {
        for (int i = 0; i < TOKENS; i++)
            x[i][p] = to_f16(sin(i * INPUTS + p));
        for (int j = 0; j < OUTPUTS; j++) {
            layer[j][p / BLOCK].scale = to_f16(cos(j + p - p % BLOCK) / 8);
            layer[j][p / BLOCK].codes[p % 16] = (uint8_t)(37 * j + 11 * p);
        }
    }
}

static int is_right(int i, int j)
{
    double sum = 0, size = 0;
    for (int p = 0; p < INPUTS; p++) {
        const struct q4_0 *block = &layer[j][p / BLOCK];
        int code = block->codes[p % 16] >> (p % BLOCK < 16 ? 0 : 4) & 15;
        double term = from_f16(x[i][p]) * from_f16(block->scale) * (code - 8);
        sum += term;
        size += fabs(term);
    }
    return fabs(y[i][j] - sum) <= 1e-5 * size;
}

int main(void)
{
    make_data();
    check(gemmlet_open(NULL, &gpu));
    gemmlet_input weights = load_layer();
    multiply(weights);
    gemmlet_free(gpu, (void *)weights.data);
    gemmlet_close(gpu);

    int right = 0;
    for (int i = 0; i < TOKENS; i++)
        for (int j = 0; j < OUTPUTS; j++)
            right += is_right(i, j);
    printf("%d of %d outputs are right\n", right, TOKENS * OUTPUTS);
    return right != TOKENS * OUTPUTS;
}
