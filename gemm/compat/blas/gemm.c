/* libgemmlet_blas's entry points: which calls go to the GPU, and to which one. */
#include <fenv.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "gemm/compat/blas/blas.h"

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
static int64_t misses;              /* large products in a row that the GPU has not computed */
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

/* False if there is no GPU, and C is untouched. A forked child cannot use its parent's GPU, and may have
 * inherited the lock while it was held. */
static bool multiply_on_gpu(const struct host_product *product)
{
    static _Atomic pid_t first_user;
    pid_t user = 0;
    if (!atomic_compare_exchange_strong(&first_user, &user, getpid()) && user != getpid())
        return false;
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
    threshold = shim_setting("GEMMLET_BLAS_THRESHOLD", 0, INT32_MAX,
                             THRESHOLD_BASE + THRESHOLD_PER_CORE * core_count());
    shim_say(SHIM_NOTE, "the threshold is %" PRId64, threshold);
}

/* NULL, or why a valid product is not for the GPU. Its size is the harmonic mean of m, n and k, which is 1.5
 * times the operations for each element copied. */
static const char *obstacle_of(const struct host_product *p)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (p->m == 0 || p->n == 0 || p->k == 0 || (p->alpha == 0 && p->alpha_imag == 0))
        return "there is nothing to multiply";
    pthread_once(&once, read_threshold);
    double m = (double)p->m, n = (double)p->n, k = (double)p->k;
    if (3 * m * n * k < (double)threshold * (m * n + n * k + k * m))
        return "the product is below GEMMLET_BLAS_THRESHOLD";
    return p->c.data == p->a.data || p->c.data == p->b.data ? "C is also A or B" : NULL;
}

/* NULL if the GPU has computed the call, or else why not. */
static const char *try_gpu(const struct blas_call *call, struct host_gemm next)
{
    struct host_product product = {.next = next};
    enum blas_width width = blas_width_of(next);
    if (width == BLAS_UNKNOWN)
        return "the width of the next BLAS's integers is unknown";
    const char *why = blas_read(call, width, &product);
    why = why ? why : obstacle_of(&product);
    return why || multiply_on_gpu(&product) ? why : "there is no GPU";
}

/* The reference CBLAS calls the Fortran function, which is ours. That call has been judged and counted. */
static _Thread_local bool in_next_cblas;

/* Gives the function to which the call is to be handed on, or NULL if it is done. */
static shim_function serve(const struct blas_call *call, const void *caller)
{
    struct host_product product = {.next = blas_next_of(call, caller)};
    bool is_cblas = call->routine->fortran, judged = has_lock || (in_next_cblas && !is_cblas);
    shim_function next = product.next.is_cblas == is_cblas ? product.next.function : NULL;
    in_next_cblas = false; /* now, since an error handler may never return */
    if (judged && next)
        return next;
    /* The low halves of the integers rule out most calls, which then need not know their width. */
    const char *fault = blas_read(call, BLAS_32, &product), *why = fault ? fault : obstacle_of(&product);
    why = why ? why : judged ? "there is no GPU" : try_gpu(call, product.next);
    if (!why)
        return NULL;
    shim_count(why);
    if (!next && fault)
        shim_say(SHIM_WARNING, "a call to %cgemm was invalid, and did nothing: %s",
                 *(is_cblas ? call->routine->fortran : call->routine)->symbol.name, fault);
    else if (!next)
        host_multiply(&product);
    return next;
}

/* ---- The interfaces, which hand on every word as it came ---- */

static int transpose_of(char letter)
{
    int capital = letter & ~('a' - 'A');
    return capital == 'N'   ? CBLAS_NO_TRANS
           : capital == 'T' ? CBLAS_TRANS
           : capital == 'C' ? CBLAS_CONJ_TRANS
                            : 0;
}

#define OPERANDS m, n, k, alpha, a, lda, b, ldb, beta, c, ldc
#define ADDRESSES(at) \
    &m, &n, &k, at alpha, a, &lda, b, &ldb, at beta, c, &ldc // NOLINT(bugprone-macro-parentheses)

/* A type's Fortran and CBLAS functions. The second takes a `scalar`, whose address `at` gives. */
#define GEMMS(fortran, cblas, type, scalar, at)                                                     \
    static struct blas_routine fortran##routine = {.symbol = {#fortran, NULL}, type};               \
    GEMMLET_API void fortran(FORTRAN_PARAMETERS)                                                    \
    {                                                                                               \
        struct blas_call call = {&fortran##routine, CBLAS_COL_MAJOR, transpose_of(*trans_a),        \
                                 transpose_of(*trans_b), OPERANDS};                                 \
        __typeof__(&(fortran)) next = (__typeof__(next))serve(&call, SHIM_CALLER);                  \
        if (next)                                                                                   \
            next(trans_a, trans_b, OPERANDS, a_length, b_length);                                   \
    }                                                                                               \
    GEMMLET_API void cblas(CBLAS_PARAMETERS(scalar))                                                \
    {                                                                                               \
        static struct blas_routine routine = {.symbol = {#cblas, NULL}, type, &fortran##routine};   \
        struct blas_call call = {&routine, (int)layout, (int)trans_a, (int)trans_b, ADDRESSES(at)}; \
        __typeof__(&(cblas)) next = (__typeof__(next))serve(&call, SHIM_CALLER);                    \
        in_next_cblas = next;                                                                       \
        if (next)                                                                                   \
            next(layout, trans_a, trans_b, OPERANDS);                                               \
        in_next_cblas = false;                                                                      \
    }

GEMMS(sgemm_, cblas_sgemm, GEMMLET_F32, float, &)
GEMMS(dgemm_, cblas_dgemm, GEMMLET_F64, double, &)
GEMMS(cgemm_, cblas_cgemm, GEMMLET_CF32, const void *, )
GEMMS(zgemm_, cblas_zgemm, GEMMLET_CF64, const void *, )

void gemmlet_blas_counts(uint64_t *served, uint64_t *passed_on)
{
    shim_counts(served, passed_on);
}
