/* libgemmlet_blas's entry points: which calls go to the GPU, and to which one. */
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "gemm/compat/blas_panels.h"
#include "gemm/compat/gemmlet_compat.h"

const char shim_name[] = "gemmlet_blas";

enum {
    /* A line through the sizes at which an H100 overtakes 1 and 16 cores: see docs/porting.md. */
    THRESHOLD_BASE = 160,
    THRESHOLD_PER_CORE = 22,
    SCALAPACK_WIDTH = 2048,
    SCALAPACK_OWN_WIDTH = 32,
    MOST_DEVICES = 64
};
#define DEFAULT_MEMORY ((int64_t)4 << 30)

enum { CBLAS_ROW_MAJOR = 101, CBLAS_COL_MAJOR };
enum { CBLAS_NO_TRANS = 111, CBLAS_TRANS, CBLAS_CONJ_TRANS };

/* ---- The GPU ---- */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct panels panels;
static int64_t misses; /* large products in a row that the GPU has not computed */
static atomic_bool forked;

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
    gemmlet_device_info info;
    if (misses > 0 && !is_power_of_two(misses))
        return false;
    if (panels.device)
        return true;
    panels.device = open_device();
    if (!panels.device || gemmlet_describe(panels.device, &info) != GEMMLET_OK)
        return false;
    panels.memory_limit = shim_setting("GEMMLET_BLAS_MEMORY", PANELS_LEAST_MEMORY, (int64_t)1 << 50,
                                       min64(info.memory_bytes / 4, DEFAULT_MEMORY));
    return true;
}

/* False if there is no GPU, and C is untouched. */
static bool multiply_on_gpu(const struct host_product *product)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lock);
    bool done = has_gpu(), served = done && panels_multiply(&panels, product) == GEMMLET_OK;
    misses = served ? 0 : misses + 1;
    if (served) {
        shim_count_served();
    } else if (done) {
        shim_warn("the GPU failed, so the CPU finished a product: %s", panels.failure);
        shim_count_passed("the GPU failed");
    }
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
    shim_note("the threshold is %" PRId64, threshold);
}

/* Compares the harmonic mean of m, n and k, which is 1.5 times the operations for each element copied. */
static bool is_large(const struct host_product *p)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_threshold);
    double m = (double)p->m, n = (double)p->n, k = (double)p->k;
    return 3 * m * n * k >= (double)threshold * (m * n + n * k + k * m);
}

/* NULL, or what is wrong. */
static const char *fault_of(const struct host_product *p)
{
    if (p->m < 0 || p->n < 0 || p->k < 0)
        return "m, n and k must be at least 0";
    if (p->a.ld < max64(1, p->a.transposed ? p->k : p->m) ||
        p->b.ld < max64(1, p->b.transposed ? p->n : p->k) || p->c.ld < max64(1, p->m))
        return "a leading dimension must be at least 1, and at least the length of its matrix's lines";
    return NULL;
}

/* False if the caller is to pass the call on, which it can only if it `has_next`. `fault` is what was wrong
 * with its layout or transposes, if anything. */
static bool serve(const struct host_product *p, const char *fault, bool has_next)
{
    fault = fault ? fault : fault_of(p);
    const char *why = fault;
    if (!why && (p->m == 0 || p->n == 0 || p->k == 0 || p->alpha == 0))
        why = "there is nothing to multiply";
    if (!why && !is_large(p))
        why = "the product is below GEMMLET_BLAS_THRESHOLD";
    if (!why && !forked && multiply_on_gpu(p))
        return true;
    shim_count_passed(why ? why : "there is no GPU");
    if (has_next)
        return false;
    if (fault)
        shim_warn("a call to %cgemm was invalid, and did nothing: %s", p->type == GEMMLET_F32 ? 's' : 'd',
                  fault);
    else
        host_multiply(p);
    return true;
}

/* ---- The interfaces ---- */

/* The reference CBLAS calls the Fortran function, which is ours. That call has been judged and counted. */
static _Thread_local bool in_next_cblas;

static bool is_one_of(char letter, const char *letters)
{
    return letter && strchr(letters, letter);
}

static double scalar_at(gemmlet_type type, const void *scalar)
{
    return type == GEMMLET_F32 ? *(const float *)scalar : *(const double *)scalar;
}

static void fortran_gemm(gemmlet_type type, const char *trans_a, const char *trans_b, const int *m,
                         const int *n, const int *k, const void *alpha, const void *a, const int *lda,
                         const void *b, const int *ldb, const void *beta, void *c, const int *ldc)
{
    struct host_product product = {type,
                                   *m,
                                   *n,
                                   *k,
                                   scalar_at(type, alpha),
                                   scalar_at(type, beta),
                                   .a = {(char *)a, *lda, is_one_of(*trans_a, "TtCc")},
                                   .b = {(char *)b, *ldb, is_one_of(*trans_b, "TtCc")},
                                   .c = {c, *ldc, false}};
    bool known = is_one_of(*trans_a, "NnTtCc") && is_one_of(*trans_b, "NnTtCc");
    bool has_next = host_next_blas(type).fortran, judged = in_next_cblas && has_next;
    in_next_cblas = false; /* now, since an error handler may never return */
    if (judged || !serve(&product, known ? NULL : "a transpose must be N, T or C", has_next))
        host_call_fortran(type, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

static bool is_transpose(int value)
{
    return value >= CBLAS_NO_TRANS && value <= CBLAS_CONJ_TRANS;
}

static void c_gemm(gemmlet_type type, int layout, int trans_a, int trans_b, int m, int n, int k, double alpha,
                   const void *a, int lda, const void *b, int ldb, double beta, void *c, int ldc)
{
    typedef void (*sgemm)(int, int, int, int, int, int, float, const void *, int, const void *, int, float,
                          void *, int);
    typedef void (*dgemm)(int, int, int, int, int, int, double, const void *, int, const void *, int, double,
                          void *, int);
    struct host_matrix left = {(char *)a, lda, trans_a != CBLAS_NO_TRANS};
    struct host_matrix right = {(char *)b, ldb, trans_b != CBLAS_NO_TRANS}, out = {c, ldc, false};
    /* A row-major C, read by columns, is its transpose: the product of B's and A's. */
    struct host_product product = layout == CBLAS_ROW_MAJOR
                                      ? (struct host_product){type, n, m, k, alpha, beta, right, left, out}
                                      : (struct host_product){type, m, n, k, alpha, beta, left, right, out};
    bool known = (layout == CBLAS_ROW_MAJOR || layout == CBLAS_COL_MAJOR) && is_transpose(trans_a) &&
                 is_transpose(trans_b);
    shim_function next = host_next_blas(type).c;
    if (serve(&product, known ? NULL : "the layout must be 101 or 102, and a transpose 111, 112 or 113",
              next))
        return;
    in_next_cblas = true;
    if (type == GEMMLET_F32)
        ((sgemm)next)(layout, trans_a, trans_b, m, n, k, (float)alpha, a, lda, b, ldb, (float)beta, c, ldc);
    else
        ((dgemm)next)(layout, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    in_next_cblas = false;
}

/* Callers have these from their own BLAS's headers. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

GEMMLET_API void sgemm_(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k,
                        const float *alpha, const float *a, const int *lda, const float *b, const int *ldb,
                        const float *beta, float *c, const int *ldc)
{
    fortran_gemm(GEMMLET_F32, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

GEMMLET_API void dgemm_(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k,
                        const double *alpha, const double *a, const int *lda, const double *b, const int *ldb,
                        const double *beta, double *c, const int *ldc)
{
    fortran_gemm(GEMMLET_F64, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

GEMMLET_API void cblas_sgemm(int layout, int trans_a, int trans_b, int m, int n, int k, float alpha,
                             const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc)
{
    c_gemm(GEMMLET_F32, layout, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

GEMMLET_API void cblas_dgemm(int layout, int trans_a, int trans_b, int m, int n, int k, double alpha,
                             const double *a, int lda, const double *b, int ldb, double beta, double *c,
                             int ldc)
{
    c_gemm(GEMMLET_F64, layout, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

static int scalapack_width;

static void read_width(void)
{
    scalapack_width = (int)shim_setting("GEMMLET_SCALAPACK_WIDTH", 1, 1 << 16, SCALAPACK_WIDTH);
}

/* The depth of the local products that ScaLAPACK makes. Every rank must give the same, so it cannot depend on
 * whether this one has a GPU. */
GEMMLET_API int pilaenv_(const int *context, const char *precision)
{
    (void)context;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_width);
    return is_one_of(*precision, "SsDd") ? scalapack_width : SCALAPACK_OWN_WIDTH;
}

void gemmlet_blas_counts(uint64_t *served, uint64_t *passed_on)
{
    shim_counts(served, passed_on);
}
