/* What the parts of libgemmlet_blas share. */
#ifndef GEMMLET_GEMM_COMPAT_BLAS_BLAS_H
#define GEMMLET_GEMM_COMPAT_BLAS_BLAS_H

#include "core/number.h"
#include "core/status.h"
#include "gemm/compat/shim.h"

/* ---- host.c ---- */

enum { CBLAS_ROW_MAJOR = 101, CBLAS_COL_MAJOR };
enum { CBLAS_NO_TRANS = 111, CBLAS_TRANS, CBLAS_CONJ_TRANS };

/* C = alpha op(A) op(B) + beta C, with the Fortran BLAS's meanings: every matrix is stored by columns. */
struct host_product {
    gemmlet_type type; /* f32, f64, cf32 or cf64 */
    int64_t m, n, k;
    double alpha, beta;
    struct host_matrix {
        char *data;
        int64_t ld; /* elements */
        bool transposed, conjugated;
    } a, b, c;
    struct host_gemm {          /* the caller's own BLAS */
        shim_function function; /* NULL if there is none */
        bool is_cblas;
    } next;
    double alpha_imag, beta_imag;
};

/* A number of an array of such a type, in which a complex element's two parts both count. */
static inline double host_number(gemmlet_type type, const void *array, int64_t at)
{
    return number_part_type(type) == GEMMLET_F32 ? ((const float *)array)[at] : ((const double *)array)[at];
}

/* Sets `count` elements of C to those of `products` plus the product's beta times themselves. */
void host_add(const struct host_product *product, void *restrict c, const void *restrict products,
              size_t count);

/* A place among a product's multiplications, or the size of a box of them. */
struct host_box {
    int64_t m, n, k;
};

/* The box that starts at `from`, cut short where the product ends. Parts that share some of C must be
 * computed in the order of k, since only the first applies beta. */
struct host_product host_part_of(const struct host_product *whole, struct host_box from,
                                 struct host_box size);

/* GEMM's interfaces, with every integer as a whole 64-bit word. A BLAS with 32-bit integers reads the low
 * half of each, whether from a register, the stack or memory. Fortran passes each string's length last. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == 8, "the low half comes first");
#define FORTRAN_PARAMETERS                                                                                   \
    const char *trans_a, const char *trans_b, const void *m, const void *n, const void *k,                   \
        const void *alpha, const void *a, const void *lda, const void *b, const void *ldb, const void *beta, \
        void *c, const void *ldc, size_t a_length, size_t b_length
#define CBLAS_PARAMETERS(scalar)                                                                     \
    int64_t layout, int64_t trans_a, int64_t trans_b, int64_t m, int64_t n, int64_t k, scalar alpha, \
        const void *a, int64_t lda, const void *b, int64_t ldb, scalar beta, void *c, int64_t ldc

/* Computes a valid product with the next BLAS, or slowly without one. */
void host_multiply(const struct host_product *product);

/* ---- call.c ---- */

enum blas_width { BLAS_UNKNOWN, BLAS_32, BLAS_64 };

struct blas_routine {
    struct shim_symbol symbol;
    gemmlet_type type;
    struct blas_routine *fortran; /* a CBLAS routine's twin, or else NULL */
    _Atomic bool searched;        /* for `system` */
    _Atomic shim_function system;
};

struct blas_call {
    struct blas_routine *routine;
    int layout, trans_a, trans_b; /* CBLAS's numbers, if they are valid */
    const void *m, *n, *k, *alpha, *a, *lda, *b, *ldb, *beta, *c, *ldc; /* integers are of either width */
};

int64_t blas_integer_at(const void *integer, enum blas_width width);

/* Sets all of the product but `next`, as if the integers have this width. NULL, or why it is then invalid. */
const char *blas_read(const struct blas_call *call, enum blas_width width, struct host_product *product);

/* The caller's own BLAS, or else the system's. For want of a CBLAS function, that may be the Fortran one. */
struct host_gemm blas_next_of(const struct blas_call *call, const void *caller);

/* Found by trial each time, since MKL chooses at run time. With no BLAS, integers have 32 bits. */
enum blas_width blas_width_of(struct host_gemm gemm);

/* ---- panels.c ---- */

/* PANELS_IN_FLIGHT products are queued on the GPU while the host copies. */
enum { PANELS_IN_FLIGHT = 3, PANELS_MOST_THREADS = 16, PANELS_LEAST_MEMORY = 16 << 10 };

/* What lasts from one product to the next, and serves one at a time. Set the first two and clear the rest. */
struct panels {
    gemmlet_device *device;
    int64_t memory_limit; /* bytes of the device's */

    void *memory;
    int64_t memory_bytes;
    struct queue {
        void *stream;
        char *pinned;                                 /* what a host thread copies through */
    } queues[PANELS_IN_FLIGHT + PANELS_MOST_THREADS]; /* for the products, and then for the copies */
    char failure[STATUS_MESSAGE_SIZE];
};

/* Computes a valid product whose m, n, k and alpha are not 0. C is right whatever the status: if the GPU
 * fails, the host does what is left, and `failure` says why. */
gemmlet_status panels_multiply(struct panels *panels, const struct host_product *product);

/* Returns all that it holds, but for the device. */
void panels_release(struct panels *panels);

#endif
