/* libgemmlet_blas's entry points: which calls go to the GPU, and to which one. */
#include <fenv.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "gemm/compat/blas/blas.h"
#include "gemm/module/device.h"

const char shim_name[] = "gemmlet_blas";

enum {
    /* A line through the sizes at which an H100 overtakes 1 and 16 cores: see docs/porting.md. */
    THRESHOLD_BASE = 160,
    THRESHOLD_PER_CORE = 22,
    MOST_DEVICES = 64
};
#define DEFAULT_MEMORY ((int64_t)4 << 30)

/* ---- The GPU ---- */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct panels panels;
static int64_t misses; /* large products in a row that the GPU has not computed */
static atomic_bool forked;
static _Thread_local bool has_lock; /* while the next BLAS finishes a product, and perhaps calls us */

/* This process's number among those of its job on this machine, as its launcher gives it; or -1. */
static int64_t local_rank(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK",
                                            "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "SLURM_LOCALID"};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (getenv(variables[i]))
            return shim_setting(variables[i], 0, INT32_MAX, 0);
    return -1;
}

static gemmlet_device *open_device(void)
{
    const char *asked = getenv("GEMMLET_DEVICE");
    int64_t rank = asked && *asked ? -1 : local_rank();
    gemmlet_device_info devices[MOST_DEVICES];
    size_t count = 0, gpus = 0;
    if (rank >= 0 && gemmlet_list_devices(devices, MOST_DEVICES, &count) == GEMMLET_OK)
        for (size_t i = 0; i < count && i < MOST_DEVICES; i++)
            if (!devices[i].emulated && *devices[i].target)
                devices[gpus++] = devices[i];
    return shim_open(gpus ? devices[(size_t)rank % gpus].name : NULL);
}

/* A forked child cannot use its parent's GPU, and may have inherited the lock while it was held. */
static void give_up_gpu(void)
{
    forked = true;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, give_up_gpu);
}

/* A failure may pass, as when the card is full for a while. If it lasts, the GPU is tried ever more rarely.
 * The caller holds the lock. */
static bool has_gpu(void)
{
    if (panels.device && shim_is_lost(panels.device)) {
        panels_release(&panels);
        gemmlet_close(panels.device);
        panels.device = NULL;
        misses = 0;
    }
    if (misses > 0 && !is_power_of_two(misses))
        return false;
    if (panels.device)
        return true;
    panels.device = open_device();
    if (!panels.device)
        return false;
    panels.device->arch->owner_waits = true;
    panels.memory_limit = shim_setting("GEMMLET_BLAS_MEMORY", PANELS_LEAST_MEMORY, (int64_t)1 << 50,
                                       min64(panels.device->arch->info.memory_bytes / 4, DEFAULT_MEMORY));
    return true;
}

/* False if there is no GPU, and C is untouched. */
static bool multiply_on_gpu(const struct host_product *product)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lock);
    has_lock = true;
    fenv_t environment; /* the program's traps are for its own arithmetic, not for the driver's */
    feholdexcept(&environment);
    bool done = has_gpu(), served = done && panels_multiply(&panels, product) == GEMMLET_OK;
    fesetenv(&environment);
    has_lock = false;
    misses = served ? 0 : misses + 1;
    if (done && !served)
        shim_say(SHIM_WARNING, "the GPU failed, so the CPU finished a product: %s", panels.failure);
    if (done)
        shim_count(served ? NULL : "the GPU failed");
    pthread_mutex_unlock(&lock);
    return done;
}

/* ---- Choosing ---- */

static int64_t threshold;

/* While the copies limit it, the GPU's rate grows with a product's size. The CPU's grows with its cores. */
static void read_threshold(void)
{
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    threshold =
        shim_setting("GEMMLET_BLAS_THRESHOLD", 0, INT32_MAX, THRESHOLD_BASE + THRESHOLD_PER_CORE * count);
    shim_say(SHIM_NOTE, "the threshold is %" PRId64, threshold);
}

/* Compares the harmonic mean of m, n and k, which is 1.5 times the operations for each element copied. */
static bool is_large(const struct host_product *p)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_threshold);
    double m = (double)p->m, n = (double)p->n, k = (double)p->k;
    return 3 * m * n * k >= (double)threshold * (m * n + n * k + k * m);
}

/* NULL, or why a product is not for the GPU. */
static const char *obstacle_of(const struct blas_call *call, const struct host_product *p)
{
    const char *fault = blas_fault_of(call, p);
    if (fault)
        return fault;
    if (p->m == 0 || p->n == 0 || p->k == 0)
        return "there is nothing to multiply";
    if (!is_large(p))
        return "the product is below GEMMLET_BLAS_THRESHOLD";
    return p->c.data == p->a.data || p->c.data == p->b.data ? "C is also A or B" : NULL;
}

/* Only once the call is known to be valid. */
static void read_scalars(const struct blas_call *call, struct host_product *p)
{
    bool single = p->type == GEMMLET_F32;
    p->alpha = single ? *(const float *)call->alpha : *(const double *)call->alpha;
    p->beta = single ? *(const float *)call->beta : *(const double *)call->beta;
}

/* NULL if the GPU has computed the product, or else why not. The low halves of the integers rule out most
 * calls, which then need not know their width. */
static const char *try_gpu(const struct blas_call *call, struct host_product *p)
{
    const char *why = obstacle_of(call, p);
    if (why)
        return why;
    struct host_gemm next = p->next;
    enum blas_width width = blas_width_of(next);
    if (width == BLAS_UNKNOWN)
        return "the width of the next BLAS's integers is unknown";
    *p = blas_product_of(call, width);
    p->next = next;
    why = obstacle_of(call, p);
    if (why)
        return why;
    read_scalars(call, p);
    if (p->alpha == 0)
        return "there is nothing to multiply";
    return !forked && multiply_on_gpu(p) ? NULL : "there is no GPU";
}

/* The reference CBLAS calls the Fortran function, which is ours. That call has been judged and counted. */
static _Thread_local bool in_next_cblas;

/* Gives the function to which the call is to be handed on, or NULL if it is done. */
static shim_function serve(const struct blas_call *call, const void *caller)
{
    shim_function next = blas_next_of(call, caller);
    bool judged = has_lock || (in_next_cblas && !call->routine->is_cblas);
    in_next_cblas = false; /* now, since an error handler may never return */
    if (judged && next)
        return next;
    struct host_product product = blas_product_of(call, BLAS_32);
    product.next = blas_host_gemm(call->routine, next);
    const char *why = judged ? "there is no GPU" : try_gpu(call, &product);
    if (!why)
        return NULL;
    shim_count(why);
    if (next)
        return next;
    const char *fault = blas_fault_of(call, &product);
    if (fault) {
        shim_say(SHIM_WARNING, "a call to %cgemm was invalid, and did nothing: %s",
                 product.type == GEMMLET_F32 ? 's' : 'd', fault);
    } else {
        read_scalars(call, &product);
        host_multiply(&product);
    }
    return NULL;
}

/* ---- The interfaces, which hand on every word as it came ---- */

static int transpose_of(char letter)
{
    int capital = letter & ~('a' - 'A');
    return capital == 'N' ? CBLAS_NO_TRANS : capital == 'T' || capital == 'C' ? CBLAS_TRANS : 0;
}

#define FORTRAN_GEMM(name, type)                                                                      \
    GEMMLET_API void name(FORTRAN_PARAMETERS)                                                         \
    {                                                                                                 \
        static struct blas_routine routine = {.symbol = {#name, NULL}, type, .is_cblas = false};      \
        struct blas_call call = {&routine,                                                            \
                                 CBLAS_COL_MAJOR,                                                     \
                                 transpose_of(*trans_a),                                              \
                                 transpose_of(*trans_b),                                              \
                                 .alpha = alpha,                                                      \
                                 beta,                                                                \
                                 a,                                                                   \
                                 b,                                                                   \
                                 c,                                                                   \
                                 {m, n, k, lda, ldb, ldc}};                                           \
        __typeof__(&(name)) next = (__typeof__(&(name)))serve(&call, SHIM_CALLER);                    \
        if (next)                                                                                     \
            next(trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, a_length, b_length); \
    }

#define CBLAS_GEMM(name, type, real)                                                            \
    GEMMLET_API void name(CBLAS_PARAMETERS(real))                                               \
    {                                                                                           \
        static struct blas_routine routine = {.symbol = {#name, NULL}, type, .is_cblas = true}; \
        struct blas_call call = {&routine,                                                      \
                                 (int)layout,                                                   \
                                 (int)trans_a,                                                  \
                                 (int)trans_b,                                                  \
                                 .alpha = &alpha,                                               \
                                 &beta,                                                         \
                                 a,                                                             \
                                 b,                                                             \
                                 c,                                                             \
                                 {&m, &n, &k, &lda, &ldb, &ldc}};                               \
        __typeof__(&(name)) next = (__typeof__(&(name)))serve(&call, SHIM_CALLER);              \
        in_next_cblas = next;                                                                   \
        if (next)                                                                               \
            next(layout, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);       \
        in_next_cblas = false;                                                                  \
    }

FORTRAN_GEMM(sgemm_, GEMMLET_F32)
FORTRAN_GEMM(dgemm_, GEMMLET_F64)
CBLAS_GEMM(cblas_sgemm, GEMMLET_F32, float)
CBLAS_GEMM(cblas_dgemm, GEMMLET_F64, double)

void gemmlet_blas_counts(uint64_t *served, uint64_t *passed_on)
{
    shim_counts(served, passed_on);
}
