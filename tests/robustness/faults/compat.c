/* The scenarios of libgemmlet_blas and libgemmlet_cublas, whose sources are part of this program. */
#include <dlfcn.h>
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gemm/compat/cublas/cublas.h"
#include "gemm/compat/gemmlet_compat.h"
#include "tests/gemm/compat/host_case.h"
#include "tests/robustness/faults/bench.h"
#include "tests/robustness/faults/interfaces.h"

static char warnings[4096];

static void use_device(void)
{
    CHECK(setenv("GEMMLET_DEVICE", device_name, 1) == 0);
    CHECK(setenv("GEMMLET_SERVE", "all", 1) == 0);
    stderr = fmemopen(warnings, sizeof warnings, "w");
    CHECK(stderr && setvbuf(stderr, NULL, _IONBF, 0) == 0);
}

/* ---- BLAS ---- */

static void use_blas(void)
{
    CHECK(setenv("GEMMLET_BLAS_THRESHOLD", "0", 1) == 0);
    use_device();
}

/* Gives whether the GPU served it. */
static bool multiply_rows_on_host(int64_t m, bool failing)
{
    uint64_t before, after;
    gemmlet_blas_counts(&before, NULL);
    struct host_product p = host_case(GEMMLET_F64, m, 32, 24, 0, -3);
    if (failing)
        arm();
    cblas_dgemm(GEMMLET_COL_MAJOR, CBLAS_NO_TRANS, CBLAS_NO_TRANS, (int)p.m, (int)p.n, (int)p.k, p.alpha,
                p.a.data, (int)p.a.ld, p.b.data, (int)p.b.ld, p.beta, p.c.data, (int)p.c.ld);
    disarm();
    gemmlet_blas_counts(&after, NULL);
    if (gpu_double)
        host_case_free(p);
    else
        CHECK(host_case_is_right(p));
    check_driver();
    return after > before;
}

static bool multiply_on_host(bool failing)
{
    return multiply_rows_on_host(32, failing);
}

/* C is right whatever fails, and the next call has the GPU again, with as much memory as ever. */
static void try_blas(const void *context)
{
    (void)context;
    use_blas();
    CHECK(multiply_on_host(true) || *warnings);
    CHECK(multiply_on_host(false));
    check_driver_at_end();
}

static int refusals;

static unsigned refuse(void)
{
    refusals++;
    return MODEL_FAILURE;
}

/* While the GPU keeps failing, it is tried for products 1, 2, 3, 5, 9, 17 and so on, and reported once. */
static void try_lasting_failure(const void *context)
{
    (void)context;
    use_blas();
    CHECK(multiply_on_host(false));
    gpu_double->may_fail = refuse;
    int tries = 0;
    for (int product = 1; product <= 12; product++) {
        refusals = 0;
        CHECK(!multiply_on_host(false));
        tries += refusals > 0;
    }
    CHECK(tries == 5 && strstr(warnings, "the GPU failed"));
    size_t length = strlen(warnings);
    for (int product = 13; product <= 17; product++)
        CHECK(!multiply_on_host(false) && strlen(warnings) == length);
    gpu_double->may_fail = NULL;
    for (int product = 18; product <= 34; product++)
        CHECK(multiply_on_host(false) == (product >= 33));
}

static void try_blas_after_reset(const void *context)
{
    (void)context;
    use_blas();
    CHECK(multiply_on_host(false));
    gpu_double->reset(0);
    CHECK(multiply_on_host(true) || *warnings);
    CHECK(multiply_on_host(false));
    check_driver_at_end();
}

/* The driver's double objects to whatever would invalidate the program's capture. The first product opens the
 * device, and the second needs more memory. */
static void try_blas_during_capture(const void *context)
{
    (void)context;
    use_blas();
    gpu_double->capturing = true;
    CHECK(multiply_rows_on_host(32, true) || *warnings);
    CHECK(multiply_rows_on_host(64, false));
}

static unsigned divide_by_zero(void)
{
    feraiseexcept(FE_DIVBYZERO);
    return 0;
}

/* As after gfortran's -ffpe-trap. */
static void try_blas_with_traps(const void *context)
{
    (void)context;
    enum { TRAPS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };
    use_blas();
    gpu_double->may_fail = divide_by_zero;
    bool can_trap = feenableexcept(TRAPS) != -1;
    CHECK(multiply_on_host(false) && !fetestexcept(TRAPS));
    CHECK(!can_trap || fegetexcept() == TRAPS);
}

/* ---- cuBLAS ---- */

/* What the double of cuBLAS gives for a product. */
#define PASSED_ON CUBLAS_LICENSE_ERROR

static void try_handles(const void *context)
{
    (void)context;
    void *handle = NULL, *memory;
    float value = 0;
    use_device();
    arm();
    cublas_status status = cublasCreate_v2(&handle);
    CHECK(status == CUBLAS_SUCCESS ? cublasDestroy_v2(handle) == CUBLAS_SUCCESS : !handle);
    CHECK(disarm() != FAULT_NONE || status == CUBLAS_SUCCESS);

    CHECK(cublasCreate_v2(&handle) == CUBLAS_SUCCESS);
    CHECK_OK(gemmlet_alloc(gemmlet_cublas_device(handle), sizeof value, &memory));
    arm();
    status = cublasSetVector(1, sizeof value, &(float){7}, 1, memory, 1);
    status = status ? status : cublasGetVector(1, sizeof value, memory, 1, &value, 1);
    CHECK(status == CUBLAS_SUCCESS ? value == 7 : status == CUBLAS_MAPPING_ERROR && disarm() != FAULT_NONE);
    disarm();
    gemmlet_free(gemmlet_cublas_device(handle), memory);
    CHECK(cublasDestroy_v2(handle) == CUBLAS_SUCCESS);
    check_driver_at_end();
}

/* Only CUBLAS_STATUS_EXECUTION_FAILED may leave C changed. Above all, cuBLAS must not then start again. */
static void judge(cublas_status status, struct product *product, int entries)
{
    if (status == CUBLAS_SUCCESS) {
        expect_usual("the number of launches", &writes, sizeof writes);
        product->done += entries;
    } else if (status == CUBLAS_EXECUTION_FAILED) {
        product_reset(product);
    } else {
        CHECK(writes == 0);
    }
    product_check(product);
    writes = 0;
}

struct cublas_scenario {
    const char *name;
    bool in_front; /* of the double of cuBLAS */
    int entries;   /* which all add to one C, and so take a launch each */
};

static cublas_status multiply(void *handle, const gemmlet_args *args, int entries)
{
    int m = (int)args->m, n = (int)args->n, k = (int)args->k;
    float one = 1;
    if (entries == 1)
        return cublasSgemm_v2(handle, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &one, args->a.data, m, args->b.data,
                              k, &one, args->c.data, m);
    return cublasSgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &one, args->a.data, m, 0,
                                     args->b.data, k, 0, &one, args->c.data, m, 0, entries);
}

/* On a GPU, the long k is split, in scratch memory. */
static void try_product(const void *context)
{
    const struct cublas_scenario *scenario = context;
    void *handle;
    use_device();
    CHECK(!scenario->in_front || dlopen("libcublas_double.so", RTLD_NOW));
    CHECK(cublasCreate_v2(&handle) == CUBLAS_SUCCESS);
    gemmlet_device *device = gemmlet_cublas_device(handle);
    struct product product = product_create(device, GEMMLET_F32, 8, 8, gpu_double ? 1 << 16 : 16);
    watch(device);
    if (gpu_double)
        gpu_double->current = 0;

    arm();
    cublas_status status = multiply(handle, &product.args, scenario->entries);
    enum fault fault = disarm();
    CHECK(status == CUBLAS_SUCCESS || status == CUBLAS_EXECUTION_FAILED ||
          status == (scenario->in_front ? PASSED_ON : CUBLAS_ALLOC_FAILED) ||
          (scenario->in_front && status == CUBLAS_NOT_SUPPORTED)); /* if the loader fails */
    CHECK(fault != FAULT_NONE || status == CUBLAS_SUCCESS);
    judge(status, &product, scenario->entries);
    CHECK(multiply(handle, &product.args, scenario->entries) == CUBLAS_SUCCESS);
    judge(CUBLAS_SUCCESS, &product, scenario->entries);

    if (gpu_double) {
        CHECK(gpu_double->current == 0 && strstr(gpu_double->trace, "take "));
        gpu_double->current = MODEL_NO_DEVICE;
    }
    product_destroy(&product);
    CHECK(cublasDestroy_v2(handle) == CUBLAS_SUCCESS);
    check_driver_at_end();
}

/* From the handle and the descriptors to the product. Whatever was made is destroyed. */
static cublas_status multiply_by_lt(const gemmlet_args *args)
{
    enum { REAL_32F = 0 };
    const int64_t sides[][2] = {{args->m, args->k}, {args->k, args->n}, {args->m, args->n}};
    void *handle = NULL, *product = NULL, *layouts[3] = {NULL};
    float one = 1;
    cublas_status status = cublasLtCreate(&handle);
    status = status ? status : cublasLtMatmulDescCreate(&product, COMPUTE_32F, REAL_32F);
    for (int i = 0; i < 3 && !status; i++)
        status = cublasLtMatrixLayoutCreate(&layouts[i], REAL_32F, sides[i][0], sides[i][1], sides[i][0]);
    if (!status)
        status = cublasLtMatmul(handle, product, &one, args->a.data, layouts[0], args->b.data, layouts[1],
                                &one, args->c.data, layouts[2], args->c.data, layouts[2], NULL,
                                args->workspace, args->workspace_size, NULL);
    for (int i = 0; i < 3; i++)
        CHECK(!layouts[i] || cublasLtMatrixLayoutDestroy(layouts[i]) == CUBLAS_SUCCESS);
    CHECK(!product || cublasLtMatmulDescDestroy(product) == CUBLAS_SUCCESS);
    CHECK(!handle || cublasLtDestroy(handle) == CUBLAS_SUCCESS);
    return status;
}

static void try_lt_product(const void *context)
{
    (void)context;
    void *handle;
    use_device();
    CHECK(cublasCreate_v2(&handle) == CUBLAS_SUCCESS);
    struct product product =
        product_create(gemmlet_cublas_device(handle), GEMMLET_F32, 8, 8, gpu_double ? 1 << 16 : 16);
    product.args.workspace_size = 32 << 20; /* with less, a want of memory would bring another kernel */
    CHECK_OK(gemmlet_alloc(product.device, product.args.workspace_size, &product.args.workspace));
    watch(product.device);
    if (gpu_double)
        gpu_double->current = 0;

    arm();
    cublas_status status = multiply_by_lt(&product.args);
    CHECK(disarm() != FAULT_NONE || status == CUBLAS_SUCCESS);
    CHECK(status == CUBLAS_SUCCESS || status == CUBLAS_EXECUTION_FAILED || status == CUBLAS_ALLOC_FAILED);
    judge(status, &product, 1);
    CHECK(multiply_by_lt(&product.args) == CUBLAS_SUCCESS);
    judge(CUBLAS_SUCCESS, &product, 1);

    if (gpu_double)
        gpu_double->current = MODEL_NO_DEVICE;
    gemmlet_free(product.device, product.args.workspace);
    product_destroy(&product);
    CHECK(cublasDestroy_v2(handle) == CUBLAS_SUCCESS);
    check_driver_at_end();
}

/* Two launches widen alpha and beta into scratch memory, and the third writes C. */
static void try_device_halves(const void *context)
{
    (void)context;
    void *handle;
    use_device();
    CHECK(cublasCreate_v2(&handle) == CUBLAS_SUCCESS &&
          cublasSetPointerMode_v2(handle, CUBLAS_POINTERS_ON_DEVICE) == CUBLAS_SUCCESS);
    struct product product = product_create(gemmlet_cublas_device(handle), GEMMLET_F16, 8, 8, 8);
    const gemmlet_args *args = &product.args;
    watch(product.device);
    arm();
    cublas_status status = cublasHgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 8, 8, 8, args->a.data, args->a.data,
                                       8, args->b.data, 8, args->b.data, args->c.data, 8);
    CHECK(disarm() != FAULT_NONE || status == CUBLAS_SUCCESS);
    CHECK(status == CUBLAS_EXECUTION_FAILED || (status == CUBLAS_SUCCESS) == (writes == 3));
    CHECK(cublasHgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 8, 8, 8, args->a.data, args->a.data, 8, args->b.data,
                      8, args->b.data, args->c.data, 8) == CUBLAS_SUCCESS);
    product_destroy(&product);
    CHECK(cublasDestroy_v2(handle) == CUBLAS_SUCCESS);
    check_driver_at_end();
}

/* gemmlet's work in the primary context would not be in order with the program's. */
static void try_other_context(const void *context)
{
    (void)context;
    void *handle, *refused = NULL;
    use_device();
    CHECK(cublasCreate_v2(&handle) == CUBLAS_SUCCESS);
    struct product product = product_create(gemmlet_cublas_device(handle), GEMMLET_F32, 8, 8, 8);
    gpu_double->current = 0;
    gpu_double->in_own_context = true;
    CHECK(multiply(handle, &product.args, 1) == CUBLAS_NOT_INITIALIZED &&
          strstr(warnings, "not cuda:0's primary"));
    CHECK(cublasSetVector(1, sizeof(float), &(float){7}, 1, product.args.c.data, 1) ==
          CUBLAS_NOT_INITIALIZED);
    CHECK(cublasCreate_v2(&refused) == CUBLAS_NOT_INITIALIZED && !refused);
    gpu_double->in_own_context = false;
    for (gpu_double->current = MODEL_NO_DEVICE; gpu_double->current < MODEL_DEVICES; gpu_double->current++)
        CHECK(multiply(handle, &product.args, 1) == CUBLAS_SUCCESS);
}

static void *start_product(bool in_front, struct product *product)
{
    void *handle;
    CHECK(!in_front || dlopen("libcublas_double.so", RTLD_NOW));
    CHECK(cublasCreate_v2(&handle) == CUBLAS_SUCCESS);
    *product = product_create(gemmlet_cublas_device(handle), GEMMLET_F32, 8, 8, 1 << 16);
    gpu_double->current = 0;
    return handle;
}

/* The driver's double objects to any kernel or memory of the context that was destroyed. */
static void try_reset(const void *context)
{
    const struct cublas_scenario *scenario = context;
    struct product product;
    use_device();
    void *handle = start_product(scenario->in_front, &product);
    gemmlet_device *device = product.device;
    CHECK(multiply(handle, &product.args, 1) == CUBLAS_SUCCESS);
    gpu_double->reset(0);
    CHECK(cublasDestroy_v2(handle) == CUBLAS_SUCCESS && !gpu_double->context_ids[0]);

    arm();
    cublas_status status = cublasCreate_v2(&handle);
    CHECK(disarm() != FAULT_NONE || status == CUBLAS_SUCCESS);
    CHECK(status != CUBLAS_SUCCESS || cublasDestroy_v2(handle) == CUBLAS_SUCCESS);

    handle = start_product(scenario->in_front, &product);
    CHECK(product.device == device);
    watch(device);
    CHECK(multiply(handle, &product.args, 1) == CUBLAS_SUCCESS && writes == 1);
    gpu_double->current = MODEL_NO_DEVICE;
    product_destroy(&product);
    CHECK(cublasDestroy_v2(handle) == CUBLAS_SUCCESS);
    check_driver_at_end();
}

#ifdef HAS_CUBLAS_DOUBLE

/* C is intact, so cuBLAS can have the call even though beta is 1. */
static void try_refused_kernel(const void *context)
{
    (void)context;
    struct product product;
    use_device();
    void *handle = start_product(true, &product);
    gpu_double->refuses_modules = true;
    CHECK(multiply(handle, &product.args, 1) == PASSED_ON && strstr(warnings, "a product failed"));
    size_t length = strlen(warnings);
    CHECK(multiply(handle, &product.args, 1) == PASSED_ON && strlen(warnings) == length);
}

static void try_graphs_share(const void *context)
{
    (void)context;
    struct product product;
    void *stream, *graph;
    use_device();
    void *handle = start_product(true, &product);
    struct arch_device *arch = product.device->arch;
    CHECK(arch->graph_scratch_limit == arch->info.memory_bytes / 16);
    CHECK_OK(arch->driver->stream_create(arch, &stream));
    CHECK(cublasSetStream_v2(handle, stream) == CUBLAS_SUCCESS);
    for (int full = 0; full < 2; full++) {
        CHECK_OK(arch->driver->capture_begin(arch, stream));
        CHECK(multiply(handle, &product.args, 1) == (full ? PASSED_ON : CUBLAS_SUCCESS));
        CHECK_OK(arch->driver->capture_end(arch, stream, &graph));
        arch->graph_scratch_limit = 1;
    }
    CHECK(multiply(handle, &product.args, 1) == CUBLAS_SUCCESS);
}

#endif

int fail_compat_calls(void)
{
    static const struct cublas_scenario scenarios[] = {
        {"a cuBLAS product", false, 1},
        {"a cuBLAS batch, an entry at a time", false, 2},
#ifdef HAS_CUBLAS_DOUBLE
        {"a product in front of cuBLAS", true, 1},
#endif
    };
    int failed = !fail_each_call("a BLAS product", try_blas, NULL);
    failed += gpu_double && !fail_each_call("BLAS on a GPU that keeps failing", try_lasting_failure, NULL);
    failed += gpu_double && !fail_each_call("BLAS during a capture", try_blas_during_capture, NULL);
    failed += gpu_double && !fail_each_call("BLAS with traps", try_blas_with_traps, NULL);
    failed += gpu_double && strstr(device_name, "cuda") &&
              !fail_each_call("BLAS after a reset", try_blas_after_reset, NULL);
    if (!strstr(device_name, gpu_double ? "sm_90a" : "emu")) /* that library chooses the target itself */
        return failed;
    failed += !fail_each_call("cuBLAS's handles and copies", try_handles, NULL);
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
        failed += !fail_each_call(scenarios[i].name, try_product, &scenarios[i]);
    failed += !fail_each_call("a cuBLASLt product", try_lt_product, NULL);
    failed += gpu_double && !fail_each_call("f16 scalars on the device", try_device_halves, NULL);
    failed += gpu_double && !fail_each_call("a context of the program's own", try_other_context, NULL);
    failed += gpu_double && !fail_each_call("cuBLAS after a reset", try_reset, &scenarios[0]);
#ifdef HAS_CUBLAS_DOUBLE
    failed += gpu_double && !fail_each_call("a reset in front of cuBLAS", try_reset, &scenarios[2]);
    failed += gpu_double && !fail_each_call("a refused kernel in front of cuBLAS", try_refused_kernel, NULL);
    failed += gpu_double && !fail_each_call("graphs in front of cuBLAS", try_graphs_share, NULL);
#endif
    return failed;
}
