/* Wide panels for ScaLAPACK's psgemm and pdgemm, so that their local products are worth a GPU.
 *
 * PBLAS asks pilaenv_ for the width, and counts a panel's bytes in an int. Only within these two calls is it
 * known how long a panel can be. Every rank must get the same width, so it depends on their global arguments
 * alone, and not on whether a rank has a GPU. */
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "gemm/compat/blas/blas.h"

enum {
    DEFAULT_WIDTH = 2048,
    SCALAPACKS_WIDTH = 32,
    /* BLACS sums a panel in a buffer of twice its size and a header, which it counts in an int too. */
    MOST_PANEL_BYTES = (1 << 30) - (1 << 12)
};

static _Thread_local int64_t gemms_width; /* 0 for ScaLAPACK's own */

static int64_t setting_or(int64_t fallback)
{
    return shim_setting("GEMMLET_SCALAPACK_WIDTH", 1, 1 << 16, fallback);
}

/* Of 3 rows on two ranks, the first has 2 if the block size is read as 1, and all if as 2^32 + 1. */
static enum blas_width integers_of(shim_function gemm)
{
    typedef int count_rows(const void *, const void *, const void *, const void *, const void *);
    count_rows *numroc = (count_rows *)shim_beside("numroc_", gemm);
    const int64_t rows = 3, block = ((int64_t)1 << 32) + 1, first = 0, ranks = 2;
    return !numroc ? BLAS_UNKNOWN : numroc(&rows, &block, &first, &first, &ranks) == 2 ? BLAS_32 : BLAS_64;
}

/* The most that a rank can have of so many rows or columns of a matrix: all, unless it is block-cyclic. */
static int64_t share_of(int64_t length, shim_function gemm, const char *descriptor, enum blas_width integers)
{
    enum { KIND, CONTEXT, ROWS, COLS, ROW_BLOCK, COL_BLOCK, FIRST_GRID_ROW, FIRST_GRID_COL, ENTRIES };
    typedef void describe_grid(const int64_t *, int64_t *, int64_t *, int64_t *, int64_t *);
    describe_grid *gridinfo = (describe_grid *)shim_beside("blacs_gridinfo_", gemm);
    int64_t entries[ENTRIES], rows = 0, cols = 0, row, col;
    for (size_t i = 0; i < ENTRIES; i++)
        entries[i] = blas_integer_at(descriptor + i * (integers == BLAS_64 ? 8 : 4), integers);
    if (!gridinfo || entries[KIND] != 1 || entries[FIRST_GRID_ROW] < 0 || entries[FIRST_GRID_COL] < 0)
        return length;
    gridinfo(&entries[CONTEXT], &rows, &cols, &row, &col);
    int64_t ranks = min64(blas_integer_at(&rows, BLAS_32), blas_integer_at(&cols, BLAS_32));
    int64_t block = max64(entries[ROW_BLOCK], entries[COL_BLOCK]);
    return ranks > 1 && block < length ? min64(length, length / ranks + block) : length;
}

/* A panel runs along any of the three sizes, and either side of the grid. */
static int64_t width_for(gemmlet_type type, shim_function gemm, void *sizes[3], void *descriptors[3])
{
    enum blas_width integers = integers_of(gemm);
    if (integers == BLAS_UNKNOWN)
        return 0;
    int64_t length = 1, longest = 1;
    for (int i = 0; i < 3; i++)
        length = max64(length, blas_integer_at(sizes[i], integers));
    for (int i = 0; i < 3; i++)
        longest = max64(longest, share_of(length, gemm, descriptors[i], integers));
    int64_t fits = MOST_PANEL_BYTES / (int64_t)gemmlet_type_size(type) / longest;
    int64_t wanted = setting_or(DEFAULT_WIDTH);
    return wanted <= max64(fits, SCALAPACKS_WIDTH) ? wanted : fits > SCALAPACKS_WIDTH ? fits : 0;
}

/* This library stands in front of psgemm_ and pdgemm_, but cannot stand in for them. As a version that is not
 * the default, each is bound by the loader and unseen by the linker, which still takes ScaLAPACK's. */
#if __has_attribute(symver) /* which, unlike the assembly, survives link-time optimisation */
#define LOADER_ONLY(name) __attribute__((symver(#name "@GEMMLET_0")))
#else
#define LOADER_ONLY(name) __asm__(".symver gemmlet_" #name ", " #name "@GEMMLET_0");
#endif

/* A matrix is its data, first row, first column and descriptor. */
#define MATRIX(x) void *x##_data, void *x##_row, void *x##_col, void *x##_descriptor
#define WORDS(x) x##_data, x##_row, x##_col, x##_descriptor
#define PARALLEL_GEMM(name, type)                                                                         \
    LOADER_ONLY(name)                                                                                     \
    GEMMLET_API void gemmlet_##name(void *trans_a, void *trans_b, void *m, void *n, void *k, void *alpha, \
                                    MATRIX(a), MATRIX(b), void *beta, MATRIX(c), size_t a_length,         \
                                    size_t b_length)                                                      \
    {                                                                                                     \
        static struct shim_symbol symbol = {#name, NULL};                                                 \
        shim_function next = scalapacks(&symbol, SHIM_CALLER);                                            \
        gemms_width = width_for(type, next, (void *[]){m, n, k},                                          \
                                (void *[]){a_descriptor, b_descriptor, c_descriptor});                    \
        ((__typeof__(&gemmlet_##name))next)(trans_a, trans_b, m, n, k, alpha, WORDS(a), WORDS(b), beta,   \
                                            WORDS(c), a_length, b_length);                                \
        gemms_width = 0;                                                                                  \
    }

/* Without this library, the loader would have ended the program. */
static shim_function scalapacks(struct shim_symbol *symbol, const void *caller)
{
    shim_function next = shim_next(symbol, caller).function;
    if (next)
        return next;
    shim_say(SHIM_WARNING, "%s was called, but no ScaLAPACK is loaded", symbol->name);
    abort();
}

PARALLEL_GEMM(psgemm_, GEMMLET_F32)
PARALLEL_GEMM(pdgemm_, GEMMLET_F64)

/* The result is a whole word, for a ScaLAPACK with integers of either width. One that was linked statically
 * has no pilaenv_ of its own, and its products are out of sight: it gets wide panels only on request. */
GEMMLET_API int64_t pilaenv_(const void *context, const char *precision, size_t length)
{
    static struct shim_symbol symbol = {"pilaenv_", NULL};
    if (gemms_width)
        return gemms_width;
    __typeof__(&pilaenv_) next = (__typeof__(&pilaenv_))shim_next(&symbol, SHIM_CALLER).function;
    if (next)
        return next(context, precision, length);
    return *precision && strchr("SsDd", *precision) ? setting_or(SCALAPACKS_WIDTH) : SCALAPACKS_WIDTH;
}
