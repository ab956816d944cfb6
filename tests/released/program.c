/* A program written for version 0.1. Compiled against that version's header, it must keep working with every
 * later library. It makes each call, and sets each field of gemmlet_args. */
#include <gemmlet.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define NEED(call) EXPECT((call) == GEMMLET_OK)
#define FLOATS(...) put((const float[]){__VA_ARGS__}, sizeof((const float[]){__VA_ARGS__}))

enum { ARENA_BYTES = 1 << 16, SLOT_BYTES = 256 };

static gemmlet_device *device;
static char *arena;

static void expect(int holds, const char *text, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: %s is false. The last error was: %s\n", line, text, gemmlet_last_error());
    exit(EXIT_FAILURE);
}

/* A copy in device memory. */
static void *put(const void *values, size_t bytes)
{
    static size_t used;
    void *copy = arena + used;
    used += SLOT_BYTES;
    NEED(gemmlet_upload(device, copy, values, bytes));
    return copy;
}

static int holds(const void *matrix, float w, float x, float y, float z)
{
    float got[4];
    NEED(gemmlet_sync(device, NULL));
    NEED(gemmlet_download(device, got, matrix, sizeof got));
    return got[0] == w && got[1] == x && got[2] == y && got[3] == z;
}

static gemmlet_input input(const void *data)
{
    return (gemmlet_input){data, GEMMLET_F32, GEMMLET_ROW_MAJOR, 0, 0};
}

static gemmlet_output output(void)
{
    return (gemmlet_output){FLOATS(1, 1, 1, 1, 1, 1, 1, 1), GEMMLET_F32, GEMMLET_ROW_MAJOR, 2, 4};
}

static gemmlet_vector vector(const void *data, int single)
{
    return (gemmlet_vector){data, GEMMLET_F32, single, 0};
}

/* A B is 19 22 43 50, and C starts as ones. */
static gemmlet_args product(void)
{
    gemmlet_args args = {.m = 2, .n = 2, .k = 2, .a = input(FLOATS(1, 2, 3, 4, 1, 0, 0, 1)), .c = output()};
    args.b = (gemmlet_input){FLOATS(5, 7, -1, 6, 8), GEMMLET_F32, GEMMLET_COL_MAJOR, 3, 0};
    return args;
}

static void describe(void)
{
    gemmlet_device_info info, listed;
    size_t count = 0, length = 1;
    char report[8];
    NEED(gemmlet_describe(device, &info));
    EXPECT(strcmp(info.name, "emu:sm_90a") == 0 && strcmp(info.target, "sm_90a") == 0 && *info.model);
    EXPECT(info.memory_bytes > 0 && info.processors > 0 && info.emulated == 1);
    NEED(gemmlet_list_devices(&listed, 1, &count));
    EXPECT(count >= 8 && *listed.name);
    EXPECT(strtol(gemmlet_version(), NULL, 10) == GEMMLET_VERSION_MAJOR);
    EXPECT(gemmlet_load_tuning(device, "/absent/app.tuning") == GEMMLET_ERROR_FILE);
    EXPECT(strstr(gemmlet_last_error(), "app.tuning") && *gemmlet_status_string(GEMMLET_ERROR_FILE));
    NEED(gemmlet_tuning_report(device, report, sizeof report, &length));
    EXPECT(length == 0);
}

static void plain_products(void)
{
    gemmlet_args args = product();
    char config[GEMMLET_CONFIG_SIZE];
    args.config = "multistage:tile=64x64x32,warps=2x2,stages=3";
    args.precision = GEMMLET_PRECISION_TF32;
    args.flags = GEMMLET_NO_SCRATCH | GEMMLET_BATCH_INVARIANT;
    args.a.stride = 4;
    NEED(gemmlet_chosen_config(device, 2, &args, config));
    EXPECT(strcmp(config, args.config) == 0);
    NEED(gemmlet_gemm_batched(device, 2, 2, 3, &args));
    EXPECT(holds(args.c.data, 41, 47, 89, 103) && holds((float *)args.c.data + 4, 13, 15, 17, 19));

    args = product();
    const void *pointers[] = {args.a.data, args.b.data, args.c.data};
    void **array = put((const void *)pointers, sizeof pointers);
    args.a.data = (const void *)array;
    args.b.data = (const void *)(array + 1);
    args.c = (gemmlet_output){(void *)(array + 2), GEMMLET_F32, GEMMLET_COL_MAJOR, 0, 0};
    args.flags = GEMMLET_POINTER_ARRAYS | GEMMLET_ALIGNED_POINTERS;
    NEED(gemmlet_gemm(device, 1, 0, &args));
    EXPECT(holds(pointers[2], 19, 43, 22, 50));
    args.m = -1;
    EXPECT(gemmlet_gemm(device, 1, 0, &args) == GEMMLET_ERROR_ARGUMENT);
}

static void mixed_product(void)
{
    gemmlet_args args = product();
    uint16_t halves[4];
    EXPECT(gemmlet_type_size(GEMMLET_BF16) == sizeof *halves);
    NEED(gemmlet_convert(halves, GEMMLET_BF16, (const double[]){5, 6, 7, 8}, GEMMLET_F64, 4));
    args.b = (gemmlet_input){put(halves, sizeof halves), GEMMLET_BF16, GEMMLET_ROW_MAJOR, 0, 0};
    EXPECT(gemmlet_gemm(device, 1, 0, &args) == GEMMLET_ERROR_UNSUPPORTED);
    args.flags = GEMMLET_ROUND_INPUT;
    NEED(gemmlet_prepare(device, 1, &args, &args.workspace_size));
    NEED(gemmlet_alloc(device, args.workspace_size, &args.workspace));
    NEED(gemmlet_gemm(device, 1, 0, &args));
    EXPECT(holds(args.c.data, 19, 22, 43, 50));
    gemmlet_free(device, args.workspace);
}

static void fused_products(void)
{
    gemmlet_args args = product();
    args.scale_m = vector(FLOATS(1, -1), 0);
    args.scale_n = vector(FLOATS(2), 1);
    args.bias_m = vector(FLOATS(1, 2), 0);
    args.bias_n = vector(FLOATS(10, 20), 0);
    args.addend = input(FLOATS(1, 2, 3, 4));
    args.device_alpha = FLOATS(0.5F);
    args.device_beta = FLOATS(3);
    args.save_z = output();
    args.activation = GEMMLET_ACTIVATION_RELU;
    NEED(gemmlet_gemm(device, 7, 7, &args));
    EXPECT(holds(args.save_z.data, 33, 49, -22, -16) && holds(args.c.data, 33, 49, 0, 0));

    args = product();
    args.activation = GEMMLET_ACTIVATION_RELU;
    args.derivative_at = input(FLOATS(1, -1, -1, 1));
    NEED(gemmlet_gemm(device, 1, 0, &args));
    EXPECT(holds(args.c.data, 19, 0, 0, 50));

    args = product();
    args.b2 = args.b;
    args.b2.data = FLOATS(1, 0, -1, 0, 1);
    args.scale_n2 = vector(FLOATS(2, 1), 0);
    args.bias_n2 = vector(FLOATS(0, -1), 0);
    NEED(gemmlet_gemm(device, 1, 0, &args));
    EXPECT(holds(args.c.data, 38, 22, 258, 150));

    args = product();
    args.epilogue_source =
        "float gemmlet_epilogue(float z, int64_t row, int64_t col, int64_t entry, const void *data)\n"
        "{ return z + *(const float *)data * row + col + entry; }\n";
    args.epilogue_data = FLOATS(100);
    NEED(gemmlet_prepare(device, 1, &args, NULL));
    NEED(gemmlet_gemm(device, 1, 0, &args));
    EXPECT(holds(args.c.data, 19, 23, 143, 151));
    args.epilogue_source = NULL;
    args.epilogue_name = "not_built_in";
    EXPECT(gemmlet_gemm(device, 1, 0, &args) != GEMMLET_OK && strstr(gemmlet_last_error(), "not_built_in"));
}

static void blas_products(void)
{
    gemmlet_args args = product();
    NEED(gemmlet_sgemm(device, 101, 111, 112, 2, 2, 2, 2, args.a.data, 2, args.b.data, 3, 3, args.c.data, 2,
                       NULL));
    EXPECT(holds(args.c.data, 41, 47, 89, 103));
    double result, *values = put((const double[]){2, 3, 4}, sizeof(double[3]));
    NEED(gemmlet_dgemm(device, 102, 111, 111, 1, 1, 1, 5, values, 1, values + 1, 1, 7, values + 2, 1, NULL));
    NEED(gemmlet_download(device, &result, values + 2, sizeof result));
    EXPECT(result == 58);
}

int main(void)
{
    void *memory;
    NEED(gemmlet_open("emu", &device));
    NEED(gemmlet_alloc(device, ARENA_BYTES, &memory));
    arena = memory;
    describe();
    plain_products();
    mixed_product();
    fused_products();
    blas_products();
    gemmlet_free(device, memory);
    gemmlet_close(device);
    return EXIT_SUCCESS;
}
