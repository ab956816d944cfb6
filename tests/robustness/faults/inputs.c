/* The scenarios of complex, quantised and block-scaled inputs. Each act writes `out` afresh from constant
 * inputs. */
#include <string.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "tests/robustness/faults/bench.h"

enum { M = 8, N = 16, K = 128, GROUP = 32, BYTES = 32 << 10 };

static gemmlet_device *device;
static char *in, *out, *packed;
static int32_t *g_idx;

static gemmlet_args product_of(gemmlet_type input, gemmlet_type output)
{
    return (gemmlet_args){M,
                          N,
                          K,
                          .a = {in, input, GEMMLET_ROW_MAJOR, 0, 0},
                          .b = {in, input, GEMMLET_COL_MAJOR, 0, 0},
                          .c = {out, output, GEMMLET_ROW_MAJOR, 0, 0}};
}

/* It expands B, copies A, multiplies them, and applies alpha. */
static gemmlet_status multiply_complex(void)
{
    gemmlet_args args = product_of(GEMMLET_CF32, GEMMLET_CF32);
    args.a.layout = GEMMLET_COL_MAJOR;
    args.alpha_imag = 2;
    args.flags = GEMMLET_BATCH_INVARIANT; /* or so small a product might need no real one */
    return gemmlet_gemm(device, 1, 0, &args);
}

/* With act-order, packing reads g_idx back and uploads an order, and the product permutes A. */
static gemmlet_status pack_and_multiply(void)
{
    const gemmlet_checkpoint from = {
        N, K, in, in, in, g_idx, GROUP, .format = GEMMLET_FORMAT_GPTQ, .bits = 4, .scale_type = GEMMLET_F16};
    gemmlet_args args = product_of(GEMMLET_F16, GEMMLET_F32);
    TRY(gemmlet_pack(device, 1, &from, packed, &(size_t){BYTES}, &args.b, NULL));
    return gemmlet_gemm(device, 1, 0, &args);
}

static gemmlet_status quantise(void)
{
    return gemmlet_quantise(device, M, K, &(gemmlet_input){in, GEMMLET_F16, GEMMLET_ROW_MAJOR, 0, 0},
                            &(gemmlet_output){out, GEMMLET_E4M3, GEMMLET_ROW_MAJOR, 0, 0},
                            &(gemmlet_output){out + M * K, GEMMLET_F32, GEMMLET_ROW_MAJOR, 0, 0}, 0, NULL);
}

/* Every byte of the inputs is 0x3c, which is a modest number in each type. */
static void set_up(void)
{
    static char bytes[BYTES];
    int32_t groups[K];
    CHECK_OK(gemmlet_open(device_name, &device));
    watch(device);
    char **arrays[] = {&out, &packed, &in};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        CHECK_OK(gemmlet_alloc(device, BYTES, (void **)arrays[i]));
        memset(bytes, arrays[i] == &in ? 0x3c : 0, BYTES);
        CHECK_OK(gemmlet_upload(device, *arrays[i], bytes, BYTES));
    }
    for (int i = 0; i < K; i++)
        groups[i] = i % (K / GROUP);
    CHECK_OK(gemmlet_alloc(device, sizeof groups, (void **)&g_idx));
    CHECK_OK(gemmlet_upload(device, g_idx, groups, sizeof groups));
}

/* Only GEMMLET_ERROR_DRIVER may leave the output partly written. A double computes nothing. */
static void judge(gemmlet_status status)
{
    static const char zeros[BYTES];
    static char result[BYTES];
    if (gpu_double || status == GEMMLET_ERROR_DRIVER)
        return;
    CHECK_OK(gemmlet_download(device, result, out, BYTES));
    CHECK((memcmp(result, zeros, BYTES) != 0) == (status == GEMMLET_OK));
    if (status == GEMMLET_OK)
        expect_usual("the output", result, M * K + M * sizeof(float));
}

struct scenario {
    const char *name;
    gemmlet_status (*act)(void);
};

static void run_scenario(const void *context)
{
    const struct scenario *scenario = context;
    set_up();
    status_set_message("%s", "");
    arm();
    gemmlet_status status = scenario->act();
    enum fault fault = disarm();
    CHECK(status == GEMMLET_OK || (fault != FAULT_NONE && *gemmlet_last_error() &&
                                   (status == GEMMLET_ERROR_MEMORY || status == GEMMLET_ERROR_DRIVER)));
    check_driver();
    judge(status);
    CHECK_OK(scenario->act());
    judge(GEMMLET_OK);

    void *arrays[] = {in, out, packed, g_idx};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        gemmlet_free(device, arrays[i]);
    gemmlet_close(device);
    check_driver_at_end();
    CHECK(!gpu_double || (gpu_double->live_objects == 0 && gpu_double->retained_contexts == 0));
}

int fail_input_calls(void)
{
    static const struct scenario scenarios[] = {{"a complex product", multiply_complex},
                                                {"quantised weights", pack_and_multiply},
                                                {"quantising activations", quantise}};
    int failed = 0;
    for (size_t i = 0; i < COUNT_OF(scenarios); i++)
        failed += !fail_each_call(scenarios[i].name, run_scenario, &scenarios[i]);
    return failed;
}
