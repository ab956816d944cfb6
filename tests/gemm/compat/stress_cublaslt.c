/* Random calls of every kind that gemmlet serves through cuBLASLt, beside a stream that is kept busy.
 *
 *     stress_cublaslt COUNT [SEED [FIRST]]
 *
 * Each call's shape depends only on the seed and on its own number. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "gemm/module/device.h"
#include "gemmlet_compat.h"
#include "tests/gemm/compat/cublaslt_case.h"
#include "tools/common/random.h"

static gemmlet_device *device;
static gemmlet_device_info info;
static cublasLtHandle_t handle;
static uint64_t call_count, seed = 1, first;
static struct random dice;

static int draw(int least, int most)
{
    return (int)random_between(&dice, least, most);
}

#define DRAW(array) (array)[draw(0, (int)COUNT_OF(array) - 1)]

/* Short and long, and as often aligned as not. */
static int draw_size(int most)
{
    int size = draw(1, 1 + (most >> draw(0, 5)));
    return draw(0, 1) ? size : (int)round_up(size, 16);
}

static void draw_types(struct lt_case *t)
{
    static const struct {
        gemmlet_type a, b, d;
        cublasComputeType_t compute;
    } kinds[] = {{GEMMLET_F16, GEMMLET_F16, GEMMLET_F16, CUBLAS_COMPUTE_16F},
                 {GEMMLET_F16, GEMMLET_F16, GEMMLET_F16, CUBLAS_COMPUTE_32F},
                 {GEMMLET_BF16, GEMMLET_BF16, GEMMLET_BF16, CUBLAS_COMPUTE_32F},
                 {GEMMLET_BF16, GEMMLET_BF16, GEMMLET_F32, CUBLAS_COMPUTE_32F},
                 {GEMMLET_F32, GEMMLET_F32, GEMMLET_F32, CUBLAS_COMPUTE_32F},
                 {GEMMLET_F32, GEMMLET_F32, GEMMLET_F32, CUBLAS_COMPUTE_32F_FAST_TF32},
                 {GEMMLET_F64, GEMMLET_F64, GEMMLET_F64, CUBLAS_COMPUTE_64F},
                 {GEMMLET_I8, GEMMLET_I8, GEMMLET_I32, CUBLAS_COMPUTE_32I},
                 {GEMMLET_E4M3, GEMMLET_E4M3, GEMMLET_BF16, CUBLAS_COMPUTE_32F},
                 {GEMMLET_E4M3, GEMMLET_E5M2, GEMMLET_F32, CUBLAS_COMPUTE_32F}};
    int kind = draw(0, (int)COUNT_OF(kinds) - 1);
    t->a.type = kinds[kind].a;
    t->b.type = kinds[kind].b;
    t->bias.type = t->d.type = kinds[kind].d;
    t->compute = kinds[kind].compute;
}

static struct lt_case draw_case(uint64_t number)
{
    static const cublasLtEpilogue_t epilogues[] = {
        CUBLASLT_EPILOGUE_BIAS,          CUBLASLT_EPILOGUE_RELU,      CUBLASLT_EPILOGUE_RELU_BIAS,
        CUBLASLT_EPILOGUE_GELU,          CUBLASLT_EPILOGUE_GELU_BIAS, CUBLASLT_EPILOGUE_GELU_AUX,
        CUBLASLT_EPILOGUE_GELU_AUX_BIAS, CUBLASLT_EPILOGUE_DGELU};
    static const int gaps[] = {0, 0, 1, 16};
    static const size_t workspaces[] = {0, 1024, 1 << 20, 32 << 20};
    dice = (struct random){.seed = random_at(seed, number)};
    int most = info.emulated ? 64 : 400;
    struct lt_case t = {0};
    t.m = draw_size(most);
    t.n = draw_size(most);
    t.k = draw_size(3 * most);
    t.count = draw(0, 3) ? 1 : draw(2, 4);
    draw_types(&t);
    t.op_a = draw(0, 1) ? CUBLAS_OP_T : CUBLAS_OP_N;
    t.op_b = draw(0, 1) ? CUBLAS_OP_T : CUBLAS_OP_N;
    t.alpha = draw(0, 1) ? 1 : -2;
    t.beta = draw(0, 1) ? 0 : draw(1, 2);
    t.scalars_on_device = !draw(0, 3);
    t.in_place = draw(0, 1);
    t.workspace_bytes = DRAW(workspaces);
    struct lt_array *arrays[] = {&t.a, &t.b, &t.c, &t.d};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        arrays[i]->gap = DRAW(gaps);
        arrays[i]->by_rows = !draw(0, 3);
        arrays[i]->shared = arrays[i] != &t.d && !draw(0, 5);
    }
    t.by_pointers = t.count > 1 && !draw(0, 3);
    if (t.a.type != GEMMLET_I8 && !t.d.by_rows && !t.by_pointers && draw(0, 1))
        t.epilogue = DRAW(epilogues);
    if (t.a.type == GEMMLET_E4M3)
        t.scales = draw(UNSCALED, t.count > 1 ? TENSOR_SCALES : SQUARES_OF_B);
    if (t.scales >= LINE_SCALES) {
        t.m = (int)round_up(t.m, 4);
        t.n = (int)round_up(t.n, 4);
    }
    return t;
}

/* ---- The busy stream ---- */

static struct {
    gemmlet_args args;
    atomic_bool stop;
    gemmlet_status status;
    int64_t products;
} busy;

static void *keep_busy(void *unused)
{
    while (!busy.stop && busy.status == GEMMLET_OK) {
        busy.status = gemmlet_gemm(device, 1, 0, &busy.args);
        if (++busy.products % 16 == 0 && busy.status == GEMMLET_OK)
            busy.status = gemmlet_sync(device, busy.args.stream);
        if (info.emulated)
            nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    }
    return unused;
}

static void random_calls_are_right(void **state)
{
    (void)state;
    assert_ok(gemmlet_describe(device, &info));
    const struct arch_driver *driver = device->arch->driver;
    int64_t side = info.emulated ? 16 : 2048;
    size_t bytes = (size_t)(side * side) * 2;
    char *memory;
    void *stream, *workspace;
    pthread_t thread;
    assert_ok(gemmlet_alloc(device, 2 * bytes, (void **)&memory));
    assert_ok(gemmlet_alloc(device, 32 << 20, &workspace));
    assert_ok(driver->stream_create(device->arch, &stream));
    gemmlet_input input = {memory, GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR};
    busy.args = (gemmlet_args){side,  side,  side,
                               input, input, .c = {memory + bytes, GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR}};
    assert_ok(driver->stream_create(device->arch, &busy.args.stream));
    assert_int_equal(pthread_create(&thread, NULL, keep_busy, NULL), 0);

    int wrong = 0;
    for (uint64_t number = first; number < first + call_count; number++) {
        struct lt_case t = draw_case(number);
        t.workspace = t.workspace_bytes ? workspace : NULL;
        t.stream = stream;
        lt_open(&t, device, handle);
        cublasStatus_t status = lt_call(&t, NULL);
        assert_ok(gemmlet_sync(device, stream));
        if (status != CUBLAS_STATUS_SUCCESS || !lt_is_right(&t, true)) {
            print_error("call %llu gave status %d, or a wrong result\n", (unsigned long long)number, status);
            wrong++;
        }
        lt_close(&t);
    }

    busy.stop = true;
    pthread_join(thread, NULL);
    print_message("%llu calls, beside %lld products\n", (unsigned long long)call_count,
                  (long long)busy.products);
    assert_ok(gemmlet_sync(device, busy.args.stream));
    driver->stream_destroy(device->arch, busy.args.stream);
    driver->stream_destroy(device->arch, stream);
    gemmlet_free(device, workspace);
    gemmlet_free(device, memory);
    assert_int_equal(busy.status, GEMMLET_OK);
    assert_int_equal(wrong, 0);
}

int main(int count, char **arguments)
{
    uint64_t *const values[] = {&call_count, &seed, &first};
    for (int i = 1; i < count && i <= (int)COUNT_OF(values); i++)
        *values[i - 1] = strtoull(arguments[i], NULL, 10);
    if (call_count == 0) {
        puts("usage: stress_cublaslt COUNT [SEED [FIRST]]");
        return 2;
    }
    cublasHandle_t classic; /* which leads to the device */
    if (gemmlet_open(NULL, &device) != GEMMLET_OK) {
        puts(gemmlet_last_error());
        return SKIPPED;
    }
    gemmlet_close(device);
    if (cublasLtCreate(&handle) != CUBLAS_STATUS_SUCCESS ||
        cublasCreate_v2(&classic) != CUBLAS_STATUS_SUCCESS)
        return 1;
    device = gemmlet_cublas_device(classic);
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_calls_are_right)};
    return cmocka_run_group_tests(tests, NULL, NULL) || cublasLtDestroy(handle) || cublasDestroy_v2(classic);
}
