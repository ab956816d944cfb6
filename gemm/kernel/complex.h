/* The kernel that stands round the real products of a complex one (gemm/plan/complex.c). It copies an input,
 * expands one into real 2 x 2 blocks, or finishes C from the sums. With no scratch memory it makes the sums
 * too.
 *
 * Neighbouring threads write neighbouring elements. Each has a few rows, so it reads a whole sector of a
 * matrix that lies the other way. Both types are worked on as doubles. */

#include "gemm/kernel/common.h"
#include "gemm/kernel/complex_params.h"

struct complex_number {
    double re, im;
};

/* Loads `count` elements that are `step` bytes apart. No load is waited for until all are on their way. */
ARCH_DEVICE void load_complex(int bytes, bool tf32, const char *from, int64_t step, int count,
                              struct complex_number *z)
{
    uint32_t words[COMPLEX_ROWS][4];
    ARCH_UNROLL
    for (int i = 0; i < COMPLEX_ROWS; i++) {
        clear_words(words[i], 4);
        if (i < count && bytes == 16)
            arch_load(ARCH_LOAD_DEFAULT, 16, words[i], from + i * step);
        else if (i < count)
            arch_load(ARCH_LOAD_DEFAULT, 8, words[i], from + i * step);
    }
    ARCH_UNROLL
    for (int i = 0; i < COMPLEX_ROWS; i++) {
        const uint32_t *w = words[i];
        z[i].re = bytes == 16 ? arch_as_double(w[0] | (uint64_t)w[1] << 32)
                              : arch_as_float(tf32 ? arch_round_tf32(w[0]) : w[0]);
        z[i].im = bytes == 16 ? arch_as_double(w[2] | (uint64_t)w[3] << 32)
                              : arch_as_float(tf32 ? arch_round_tf32(w[1]) : w[1]);
    }
}

/* Loads `rows` of a column. */
ARCH_DEVICE void load_rows(const struct complex_params *p, const struct array *array, int batch, int row,
                           int rows, int64_t col, struct complex_number *z)
{
    int64_t down = array->by_rows ? array->ld : p->bytes, across = array->by_rows ? p->bytes : array->ld;
    load_complex(p->bytes, p->tf32 && array != &p->addend,
                 batch_start(array, batch) + row * down + col * across, down, rows, z);
}

ARCH_DEVICE void store_complex(int bytes, char *to, double re, double im)
{
    uint64_t x = arch_double_bits(re), y = arch_double_bits(im);
    uint32_t wide[4] = {(uint32_t)x, (uint32_t)(x >> 32), (uint32_t)y, (uint32_t)(y >> 32)};
    uint32_t narrow[2] = {arch_float_bits((float)re), arch_float_bits((float)im)};
    if (bytes == 16)
        arch_store(ARCH_STORE_DEFAULT, 16, to, wide);
    else
        arch_store(ARCH_STORE_DEFAULT, 8, to, narrow);
}

/* Adds s z to each sum. A real s takes no product with its imaginary 0, which would turn an Inf into a NaN.
 */
ARCH_DEVICE void add_products(struct complex_number *sums, struct complex_number s,
                              const struct complex_number *z, bool is_real)
{
    ARCH_UNROLL
    for (int i = 0; i < COMPLEX_ROWS; i++) {
        double re = arch_fma64(s.re, z[i].re, sums[i].re), im = arch_fma64(s.re, z[i].im, sums[i].im);
        sums[i].re = is_real ? re : arch_fma64(-s.im, z[i].im, re);
        sums[i].im = is_real ? im : arch_fma64(s.im, z[i].re, im);
    }
}

ARCH_DEVICE struct complex_number complex_scalar(const struct complex_params *p, int which)
{
    struct complex_number z[COMPLEX_ROWS] = {{p->scalars[which][0], p->scalars[which][1]}};
    if (p->device_scalars[which])
        load_complex(p->bytes, false, p->device_scalars[which], 0, 1, z);
    return z[0];
}

/* Gives `rows` of a column of C. */
ARCH_DEVICE void finish_rows(const struct complex_params *p, int batch, int row, int rows, int col,
                             struct complex_number *c)
{
    struct complex_number alpha = complex_scalar(p, 0), beta = complex_scalar(p, 1);
    struct complex_number sums[COMPLEX_ROWS] = {{0, 0}}, a[COMPLEX_ROWS], b[COMPLEX_ROWS];
    bool multiplies = alpha.re != 0 || alpha.im != 0, adds = beta.re != 0 || beta.im != 0;
    if (multiplies && p->task == COMPLEX_FINISH)
        load_rows(p, &p->from, batch, row, rows, col, sums);
    for (int64_t k = 0; multiplies && p->task == COMPLEX_MULTIPLY && k < p->k; k++) {
        load_rows(p, &p->from, batch, row, rows, k, a);
        load_rows(p, &p->b, batch, col, 1, k, b);
        ARCH_UNROLL
        for (int i = 0; i < COMPLEX_ROWS; i++)
            a[i].im *= p->signs[0];
        b[0].im *= p->signs[1];
        add_products(sums, b[0], a, false);
    }
    ARCH_UNROLL
    for (int i = 0; i < COMPLEX_ROWS; i++) /* -0 lets beta C keep the sign of its zeros */
        c[i].re = c[i].im = adds ? -0.0 : 0.0;
    if (multiplies)
        add_products(c, alpha, sums, alpha.im == 0);
    if (!adds)
        return;
    load_rows(p, &p->addend, batch, row, rows, col, a);
    add_products(c, beta, a, beta.im == 0);
}

ARCH_KERNEL(cfg.threads, cfg.blocks) gemmlet_complex(ARCH_GRID_CONSTANT struct complex_params params)
{
    const struct complex_params *p = &params;
    int unit = p->first_unit + arch_block() * PACK_THREADS + arch_thread();
    if (unit >= p->units)
        return;
    int band = quotient(unit, p->cols), batch = quotient(band, p->bands), col = unit - band * p->cols.by;
    int row = (band - batch * p->bands.by) * COMPLEX_ROWS, rows = p->rows - row;
    struct complex_number z[COMPLEX_ROWS];
    if (p->task < COMPLEX_FINISH)
        load_rows(p, &p->from, batch, row, rows, col, z);
    else
        finish_rows(p, batch, row, rows, col, z);
    bool expands = p->task == COMPLEX_EXPAND;
    int64_t down = p->to.ld << expands;
    char *to = batch_start(&p->to, batch) + row * down + (int64_t)col * p->bytes;
    ARCH_UNROLL
    for (int i = 0; i < COMPLEX_ROWS; i++) {
        if (i < rows)
            store_complex(p->bytes, to + i * down, z[i].re, expands ? p->signs[0] * z[i].im : z[i].im);
        if (i < rows && expands)
            store_complex(p->bytes, to + i * down + p->to.ld, p->signs[1] * z[i].im, p->signs[2] * z[i].re);
    }
}
