/* Computes a trial's result with OpenBLAS in double precision, and how far from it each element may lie. */
#include "tools/harness/trial_reference.h"

#include <cblas.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"

enum {
    SAMPLED_ENTRIES = 4,
    SAMPLED_LINES = 128,      /* rows, and as many columns */
    SAMPLED_INPUTS = 1 << 22, /* elements of each operand: a deep product gets fewer lines */
    PANEL_ELEMENTS = 1 << 20, /* of both operands, held as doubles at a time */
    LEAST_PANEL_DEPTH = 64
};

/* All of `total` indices, or the first, the last, and one from each equal stretch between them. */
static bool pick(struct trial_picks *picks, int64_t total, int64_t most, struct random *random)
{
    picks->count = min64(total, most);
    picks->at = calloc((size_t)picks->count + 1, sizeof *picks->at);
    if (!picks->at || picks->count <= 0)
        return picks->at != NULL;
    int64_t between = picks->count - 2;
    for (int64_t i = 0; i < between; i++)
        picks->at[1 + i] = picks->count == total ? 1 + i
                                                 : random_between(random, 1 + (total - 2) * i / between,
                                                                  (total - 2) * (i + 1) / between);
    picks->at[picks->count - 1] = total - 1;
    return true;
}

/* Adds A B to `sums` for the picked rows and columns, and for random values |A| |B| to `magnitudes`. */
static void multiply(const struct trial_reference *reference, const struct trial_spec *spec,
                     const struct trial_buffer buffers[3], int64_t entry, double *panels, int64_t panel_depth,
                     double *sums, double *magnitudes)
{
    int m = (int)reference->rows.count, n = (int)reference->columns.count;
    for (int64_t start = 0; start < spec->k; start += panel_depth) {
        int depth = (int)min64(panel_depth, spec->k - start);
        double *a = panels, *b = panels + (int64_t)m * depth, *next = panels;
        for (int i = 0; i < m; i++)
            for (int p = 0; p < depth; p++)
                *next++ = trial_buffer_value(&buffers[0], entry, reference->rows.at[i], start + p);
        for (int j = 0; j < n; j++)
            for (int p = 0; p < depth; p++)
                *next++ = trial_buffer_value(&buffers[1], entry, start + p, reference->columns.at[j]);
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, m, n, depth, 1, a, depth, b, depth, 1, sums, n);
        if (spec->fill == TRIAL_INTEGERS)
            continue;
        for (double *value = panels; value < next; value++)
            *value = fabs(*value);
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, m, n, depth, 1, a, depth, b, depth, 1,
                    magnitudes, n);
    }
}

/* The error allowed in a sum of k products, as a share of |A| |B| times the sum's last place.
 *
 * A tensor core truncates its sum after each step of 8 or 16 products, so those errors, of up to one last
 * place of the running sum each, do not cancel. Eight more places cover the products' own truncation. The
 * running sum is at most |A| |B|, but with random signs it is of the order of |A| |B| / sqrt(k); six times
 * that is over six standard deviations of its average. A bound without this factor would pass a missing tile
 * from k = 10,000 on; this one catches it to k = 100,000 and beyond. */
static double sum_error_factor(int64_t k)
{
    return ((double)k / 8 + 8) * fmin(1, 6 / sqrt((double)max64(k, 1)));
}

/* The most that rounding to `type` can change a value of this size. */
static double rounding_error(gemmlet_type type, double size)
{
    switch (type) {
    case GEMMLET_F16:
        return fmax(size, 0x1p-14) * 0x1p-11;
    case GEMMLET_BF16:
        return fmax(size, 0x1p-126) * 0x1p-8;
    case GEMMLET_F32:
        return fmax(size, 0x1p-126) * 0x1p-24;
    default:
        return size * 0x1p-53;
    }
}

/* Whether any whole multiple of the scalar up to 2^14, and the sum of two such, is exact in f32. */
static bool scales_exactly(double scalar)
{
    return fabs(scalar) <= 16 && scalar * 16 == floor(scalar * 16);
}

/* Turns one entry's sums and magnitudes into its values and bounds. */
static void finish(const struct trial_reference *reference, const struct trial_spec *spec,
                   const struct trial_buffer *c, int64_t entry, double *values, double *bounds)
{
    double last_place = spec->a.type == GEMMLET_F64 ? 0x1p-52 : 0x1p-23;
    double sum_error = fabs(spec->alpha) * sum_error_factor(spec->k) * last_place;
    bool exact = spec->fill == TRIAL_INTEGERS && scales_exactly(spec->alpha) && scales_exactly(spec->beta);
    for (int64_t i = 0; i < reference->rows.count; i++)
        for (int64_t j = 0; j < reference->columns.count; j++, values++, bounds++) {
            double product = spec->alpha * *values, old = 0, stored;
            if (spec->beta != 0)
                old = spec->beta *
                      trial_buffer_value(c, entry, reference->rows.at[i], reference->columns.at[j]);
            *values = product + old;
            if (exact) {
                number_store(c->type, &stored, 0, *values);
                *values = number_load(c->type, &stored, 0);
            } else {
                /* Scaling rounds the scalars, the two terms and their sum. */
                *bounds = sum_error * *bounds + 2 * last_place * (fabs(product) + fabs(old));
                *bounds += rounding_error(c->type, fabs(*values) + *bounds);
            }
        }
}

gemmlet_status trial_reference_compute(struct trial_reference *reference, const struct trial_spec *spec,
                                       const struct trial_buffer buffers[3], bool sample)
{
    struct random random = {.seed = spec->seed};
    int64_t entries = spec->m == 0 || spec->n == 0 ? 0
                      : sample                     ? min64(spec->count, SAMPLED_ENTRIES)
                                                   : spec->count;
    int64_t lines = max64(2, min64(SAMPLED_INPUTS / max64(entries, 1) / max64(spec->k, 1), SAMPLED_LINES));
    int64_t m = sample ? min64(spec->m, lines) : spec->m, n = sample ? min64(spec->n, lines) : spec->n;
    if (m > INT_MAX || n > INT_MAX)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "C is %" PRId64 " x %" PRId64 ", but OpenBLAS stops at %d", m,
                    n, INT_MAX);

    int64_t depth = min64(spec->k, max64(PANEL_ELEMENTS / max64(m + n, 1), LEAST_PANEL_DEPTH));
    double *panels = calloc((size_t)((m + n) * depth) + 1, sizeof *panels);
    reference->values = calloc((size_t)(entries * m * n) + 1, sizeof *reference->values);
    reference->bounds = calloc((size_t)(entries * m * n) + 1, sizeof *reference->bounds);
    if (!panels || !reference->values || !reference->bounds ||
        !pick(&reference->entries, spec->count, entries, &random) ||
        !pick(&reference->rows, spec->m, m, &random) || !pick(&reference->columns, spec->n, n, &random)) {
        free(panels);
        return FAIL(GEMMLET_ERROR_MEMORY, "the host has no room for a reference of %" PRId64 " elements",
                    entries * m * n);
    }
    for (int64_t i = 0; i < entries; i++) {
        double *values = reference->values + i * m * n, *bounds = reference->bounds + i * m * n;
        if (spec->alpha != 0)
            multiply(reference, spec, buffers, reference->entries.at[i], panels, depth, values, bounds);
        finish(reference, spec, &buffers[2], reference->entries.at[i], values, bounds);
    }
    free(panels);
    return GEMMLET_OK;
}

void trial_reference_free(struct trial_reference *reference)
{
    free(reference->entries.at);
    free(reference->rows.at);
    free(reference->columns.at);
    free(reference->values);
    free(reference->bounds);
    *reference = (struct trial_reference){0};
}
