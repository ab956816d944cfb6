/* Many threads on one handle, for ThreadSanitizer. In each phase all start the same work at once.
 * Usage: test_threads emu|cuda, the latter on hollow_cuda.c. The emulator's results are checked too. */
#include <dlfcn.h>
#include <ftw.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/file.h"
#include "gemm/compat/gemmlet_compat.h"
#include "tests/gemm/compat/host_case.h"
#include "tests/robustness/faults/check.h"
#include "tests/robustness/faults/interfaces.h"
#include "tests/robustness/faults/pretend_images.h"
#include "tests/robustness/faults/product.h"

enum { THREADS = 8 };

static const char *device_name;
static bool emulated;
static int rounds;
static gemmlet_device *device; /* opened for each phase, so that it has nothing loaded or cached */
static void *shared_handle;
static pthread_barrier_t barrier;

static void meet(void)
{
    pthread_barrier_wait(&barrier);
}

static void multiply(struct product *product)
{
    CHECK_OK(gemmlet_gemm(product->device, 1, 1, &product->args));
    product->done++;
}

static void finish(struct product *product)
{
    product_check(product);
    product_destroy(product);
}

/* ---- The API ---- */

static void open_and_list(int thread)
{
    gemmlet_device *own;
    gemmlet_device_info info;
    size_t count;
    if (thread % 2)
        CHECK_OK(gemmlet_list_devices(&info, 1, &count));
    CHECK_OK(gemmlet_open(device_name, &own));
    gemmlet_close(own);
}

/* Pairs of threads have the same shapes, and all need the same few kernels. */
static void plan_and_load(int thread)
{
    for (int round = 0; round < rounds; round++) {
        struct product product =
            product_create(device, round % 2 ? GEMMLET_F32 : GEMMLET_F16, 8 + thread / 2, 8 + round, 32);
        meet();
        multiply(&product);
        finish(&product);
    }
}

static void compile_and_take_scratch(int thread)
{
    struct product product = product_create(device, GEMMLET_F16, 8 + thread, 8, 128);
    product.args.config = UNBUILT ",split=2";
    CHECK_OK(device->arch->driver->stream_create(device->arch, &product.args.stream));
    meet();
    CHECK_OK(gemmlet_prepare(device, 1, &product.args, NULL));
    meet();
    for (int round = 0; round < rounds; round++)
        multiply(&product);
    device->arch->driver->stream_destroy(device->arch, product.args.stream);
    finish(&product);
}

/* Pairs of threads have the same text. */
static void add_epilogues(int thread)
{
    char text[256];
    snprintf(text, sizeof text, IDENTITY_EPILOGUE " /* %d */", thread / 2);
    struct product product = product_create(device, GEMMLET_F16, 8, 8, 32);
    product.args.config = UNBUILT;
    product.args.epilogue_source = text;
    meet();
    CHECK_OK(gemmlet_prepare(device, 1, &product.args, NULL));
    multiply(&product);
    finish(&product);
}

static void reload_tuning(int thread)
{
    struct product product = product_create(device, GEMMLET_F16, 16, 8, 32);
    for (int round = 0; round < rounds; round++) {
        char report[256];
        size_t length;
        meet();
        if (thread % 4 == 0)
            CHECK_OK(gemmlet_load_tuning(device, round % 3 == 2 ? NULL : "a.tuning"));
        else if (thread % 4 == 1)
            CHECK_OK(gemmlet_tuning_report(device, report, sizeof report, &length));
        multiply(&product);
    }
    finish(&product);
}

/* Each handle opens the log, and flushes it when it is closed. */
static void write_log(int thread)
{
    gemmlet_device *own;
    CHECK_OK(gemmlet_open(device_name, &own));
    struct product product = product_create(thread % 2 ? own : device, GEMMLET_F16, 8, 8, 32);
    meet();
    for (int round = 0; round < rounds; round++)
        multiply(&product);
    finish(&product);
    gemmlet_close(own);
}

/* ---- The two libraries ---- */

static void use_cublas(int thread)
{
    void *own;
    float one = 1;
    CHECK(cublasCreate_v2(&own) == CUBLAS_SUCCESS);
    if (thread == 0)
        shared_handle = own;
    struct product p = product_create(gemmlet_cublas_device(own), GEMMLET_F32, 8, 8, 8);
    for (; p.done < rounds; p.done++) {
        meet();
        void *handle = thread % 2 ? own : shared_handle;
        CHECK((thread % 4 ? cublasSetMathMode(handle, 0) : cublasSetStream_v2(handle, NULL)) ==
              CUBLAS_SUCCESS);
        CHECK(cublasSgemm_v2(handle, CUBLAS_OP_N, CUBLAS_OP_N, 8, 8, 8, &one, p.args.a.data, 8, p.args.b.data,
                             8, &one, p.args.c.data, 8) == CUBLAS_SUCCESS);
    }
    finish(&p);
    meet();
    CHECK(cublasDestroy_v2(own) == CUBLAS_SUCCESS);
}

/* On the double, the first thread's product is large enough to be copied in several lanes. */
static void use_blas(int thread)
{
    int side = thread == 0 && !emulated ? 600 : 20;
    struct host_product p = host_case(GEMMLET_F64, side, side, 8, thread % 4, 1);
    meet();
    cblas_dgemm(GEMMLET_COL_MAJOR, CBLAS_NO_TRANS + p.a.transposed, CBLAS_NO_TRANS + p.b.transposed, side,
                side, (int)p.k, p.alpha, p.a.data, (int)p.a.ld, p.b.data, (int)p.b.ld, p.beta, p.c.data,
                (int)p.c.ld);
    if (emulated)
        CHECK(host_case_is_right(p));
    else
        host_case_free(p);
}

/* ---- The program ---- */

static void (*work)(int thread);

static void *run_thread(void *number)
{
    meet();
    work((int)(intptr_t)number);
    return NULL;
}

static void run_threads(void (*phase)(int thread))
{
    pthread_t threads[THREADS];
    work = phase;
    for (intptr_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, run_thread, (void *)i) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

static void run_on_device(void (*phase)(int thread))
{
    CHECK_OK(gemmlet_open(device_name, &device));
    product_write_tuning(device, "a.tuning");
    run_threads(phase);
    gemmlet_close(device);
    CHECK(emulated || *(atomic_int *)dlsym(dlopen("libcuda.so.1", RTLD_NOW), "live_objects") == 0);
}

static void check_counts(void)
{
    struct file_text log;
    uint64_t served, passed_on;
    CHECK(file_read("log.csv", SIZE_MAX, &log) && strrchr(log.data, ','));
    CHECK(strtol(strrchr(log.data, ',') + 1, NULL, 10) == (long)THREADS * rounds);
    free(log.data);
    gemmlet_blas_counts(&served, &passed_on); /* which in this program has cuBLAS's too */
    CHECK(served == THREADS * (uint64_t)(rounds + 1) && passed_on == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int main(int argc, char **argv)
{
    char folder[] = "/tmp/gemmlet-threads-XXXXXX";
    CHECK(argc == 2 && mkdtemp(folder) && chdir(folder) == 0);
    device_name = argv[1];
    emulated = strncmp(device_name, "emu", 3) == 0;
    rounds = emulated ? 3 : 40;
    pretend_images(ARCH_SM_90A, ARCH_FORM_BINARY);
    CHECK(setenv("XDG_CACHE_HOME", folder, 1) == 0 && setenv("GEMMLET_DEVICE", device_name, 1) == 0 &&
          setenv("GEMMLET_BLAS_THRESHOLD", "0", 1) == 0 &&
          pthread_barrier_init(&barrier, NULL, THREADS) == 0);

    run_threads(open_and_list);
    run_on_device(plan_and_load);
    run_on_device(compile_and_take_scratch);
    run_on_device(add_epilogues);
    run_on_device(reload_tuning);
    CHECK(setenv("GEMMLET_LOG", "log.csv", 1) == 0); /* only here, since its lock orders all products */
    run_on_device(write_log);
    CHECK(unsetenv("GEMMLET_LOG") == 0);
    run_threads(use_cublas);
    run_threads(use_blas);
    check_counts();
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
