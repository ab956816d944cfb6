/* Computes a check's result with OpenBLAS in double precision, and how far from it each element may lie. */
#include "tools/check/reference.h"

#include <cblas.h>
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "gemm/problem/types.h"
#include "tools/check/scaling.h"

enum {
    SAMPLED_ENTRIES = 4,
    SAMPLED_LINES = 128,  /* rows, and as many columns, unless the spec says */
    DEPTH_PER_LINE = 256, /* a sample of L lines reaches a k of L times this: a deeper product gets fewer */
    PANEL_ELEMENTS = 1 << 20, /* of both operands, held as doubles at a time */
    LEAST_PANEL_DEPTH = 64
};

/* All of `total` indices, or the first, the last, and one from each equal stretch between them. */
static bool pick(struct check_picks *picks, int64_t total, int64_t most, struct random *random)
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

/* ---- Sums ---- */

/* One batch entry's work, or one group's. */
struct job {
    const struct check_reference *reference;
    const struct check_spec *spec;
    const struct check_buffer *buffers;
    const struct check_tokens *tokens;
    struct check_picks rows; /* those of the picked rows that it has */
    int64_t entry, first_k, k, panel_depth;
    double share; /* of |A| |B|, that a sum may be off by */
    double *panels;
    double *sums[2], *magnitudes[2]; /* A B and |A| |B|, then the same with B2 or for the imaginary part */
};

static bool sums_are_exact(const struct check_spec *spec)
{
    return (spec->fill == CHECK_INTEGERS && !spec->scaling) || spec->a.type == GEMMLET_I8;
}

/* What the multiplier sees of an f32 input. */
static double narrowed(const struct check_spec *spec, double value)
{
    if (spec->a.type != spec->b.type)
        return check_round(spec->a.type == GEMMLET_F32 ? spec->b.type : spec->a.type, value);
    if (spec->precision != GEMMLET_PRECISION_TF32 || !isfinite(value) || value == 0)
        return value;
    int last_place = (int)max64(ilogb(value), -126) - 10;
    return (float)ldexp(nearbyint(ldexp(value, -last_place)), last_place);
}

/* `line` is a row of A, or a column of B. */
static double operand_at(const struct job *job, enum check_role role, int64_t line, int64_t p, int part)
{
    int64_t row = role == ROLE_A ? line : p;
    if ((role == ROLE_A) == (job->spec->groups.axis == GEMMLET_AXIS_M))
        row = check_tokens_row(job->tokens, job->tokens->gather, row);
    if (row < 0)
        return 0;
    return check_buffer_part(&job->buffers[role], job->entry, row, role == ROLE_A ? p : line, part) *
           check_block_scale(job->spec, job->buffers, role, job->entry, role == ROLE_A ? row : line, p);
}

/* Writes one part of `depth` elements of each picked row of A, or column of B, and returns their end. */
static double *gather(const struct job *job, enum check_role role, int part, int64_t start, int depth,
                      double *to)
{
    const struct check_buffer *buffer = &job->buffers[role];
    const struct check_picks *picks = role == ROLE_A ? &job->rows : &job->reference->columns;
    double sign = part && (role == ROLE_A ? job->spec->a : job->spec->b).conjugated ? -1 : 1;
    for (int64_t i = 0; i < picks->count; i++)
        for (int64_t p = start; p < start + depth; p++) {
            double value = operand_at(job, role, picks->at[i], job->first_k + p, part);
            *to++ =
                sign * (number_part_type(buffer->type) == GEMMLET_F32 ? narrowed(job->spec, value) : value);
        }
    return to;
}

/* Turns an operand's values into those of |A| or |B|.
 *
 * A tensor core aligns products by their exponents without normalising them, so among real data a subnormal
 * input counts as the least normal one. Where the unit flushes it, its whole product may be missing. */
static void take_magnitudes(const struct job *job, enum check_role role, double *value, const double *end)
{
    const struct check_spec *spec = job->spec;
    gemmlet_type own = job->buffers[role].type, other = role == ROLE_A ? spec->b.type : spec->a.type;
    gemmlet_type type = own == GEMMLET_F32 ? other : own;
    double least_normal = spec->fill != CHECK_REAL                      ? 0
                          : type == GEMMLET_E4M3                        ? 0x1p-6
                          : type == GEMMLET_F16 || type == GEMMLET_E5M2 ? 0x1p-14
                                                                        : 0;
    for (; value < end; value++) {
        *value = fabs(*value);
        if (*value < least_normal && *value > 0)
            *value = least_normal + (job->buffers[role].flushed ? *value / job->share : 0);
    }
}

/* Adds the terms that have this part of A to the sums of that half. */
static void multiply(const struct job *job, int half, int a_part)
{
    bool is_complex = number_is_complex(job->spec->c.type);
    int b_part = is_complex ? half ^ a_part : 0;
    int m = (int)job->rows.count, n = (int)job->reference->columns.count;
    for (int64_t start = 0; start < job->k; start += job->panel_depth) {
        int depth = (int)min64(job->panel_depth, job->k - start);
        double *a = job->panels, *b = gather(job, ROLE_A, a_part, start, depth, a);
        double *end = gather(job, half && !is_complex ? ROLE_B2 : ROLE_B, b_part, start, depth, b),
               kept = start > 0 || a_part;
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, m, n, depth, a_part && b_part ? -1 : 1, a, depth,
                    b, depth, kept, job->sums[half], n);
        if (sums_are_exact(job->spec))
            continue;
        take_magnitudes(job, ROLE_A, a, b);
        take_magnitudes(job, ROLE_B, b, end);
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, m, n, depth, 1, a, depth, b, depth, kept,
                    job->magnitudes[half], n);
    }
}

/* The error allowed in a sum of k products, as a share of |A| |B| times the sum's last place.
 *
 * A tensor core truncates its sum after each step of 8 or 16 products, so those errors, of up to one last
 * place of the running sum each, do not cancel. Eight more places cover the products' own truncation. The
 * running sum is at most |A| |B|, but with random signs it is of the order of |A| |B| / sqrt(k); six times
 * that is over six standard deviations of its average. A bound without this factor would pass a missing tile
 * from k = 10,000 on; this one catches it to k = 100,000 and beyond. */
static double sum_error_factor(int64_t k, double tail)
{
    return ((double)k / 8 + 8) * fmin(1, 6 * tail / sqrt((double)max64(k, 1)));
}

/* What an FP8 unit adds to that, as a share of |A| |B|.
 *
 * Within a group of 128 products it cuts each term 13 bits below the largest, running sum included. That is
 * at most the group's part of |A| |B|, and with random signs about 1 / sqrt(128) of it; four times that is
 * allowed. Cuts are towards zero, so the k of them, and one of the sum, have random signs too. This catches a
 * missing group to k = 100,000. */
static double fp8_error_share(int64_t k, double tail)
{
    double terms = (double)max64(k, 1), group = fmin(terms, 128);
    double cuts = fmin(terms + 1, 8 * sqrt(terms)) * fmin(1, 4 / sqrt(group)) * group / terms;
    return 0x1p-13 * fmin(cuts * tail, (terms + 1) * group / terms);
}

/* Both bounds take k terms to add up to 1 / sqrt(k) of their magnitudes. Where a few of A's values outweigh
 * the rest, they add up to this many times more: A's root mean square over its mean magnitude, against that
 * of normal values. The signs are still random, since B's are. */
static double tail_weight(const struct check_spec *spec, const struct check_buffer *a)
{
    if (spec->fill != CHECK_REAL || spec->data == DATA_NORMAL)
        return 1;
    double sum = 0, squares = 0;
    for (int i = 0; i < CHECK_PALETTE_SIZE; i++) {
        double value = a->palette[i] + (a->continuous ? a->widths[i] / 2 : 0);
        sum += fabs(value);
        squares += value * value;
    }
    return sum > 0 ? fmax(1, sqrt(squares * CHECK_PALETTE_SIZE / M_PI_2) / sum) : 1;
}

static double sum_error_share(const struct check_spec *spec, int64_t k, double tail)
{
    bool fp8 = spec->a.type == GEMMLET_E4M3 || spec->a.type == GEMMLET_E5M2;
    return sum_error_factor(k << number_is_complex(spec->a.type), tail) *
               (number_part_type(spec->a.type) == GEMMLET_F64 ? 0x1p-52 : 0x1p-23) +
           (fp8 ? fp8_error_share(k, tail) : 0);
}

/* ---- The epilogue ---- */

struct element {
    const struct job *job;
    int64_t row, column;
    struct estimate sums[2];
};

/* `absent` stands in for a vector that the check lacks. */
static struct estimate vector_at(const struct element *at, enum check_role role, double absent)
{
    const struct check_buffer *buffer = &at->job->buffers[role];
    if (!buffer->type)
        return exactly(absent);
    int64_t index = buffer->width == 1                            ? 0
                    : role == ROLE_SCALE_M || role == ROLE_BIAS_M ? at->row
                                                                  : at->column;
    return exactly(check_buffer_value(buffer, at->job->entry, 0, index));
}

static double matrix_at(const struct element *at, enum check_role role)
{
    const struct job *job = at->job;
    int64_t row = check_tokens_row(job->tokens, role == ROLE_ADDEND ? job->tokens->scatter : NULL, at->row);
    return row < 0 ? 0
                   : check_buffer_value(&job->buffers[check_holder(job->spec, role)], job->entry, row,
                                        at->column);
}

static struct estimate product_term(const struct element *at, gemmlet_type type, int half)
{
    const struct check_spec *spec = at->job->spec;
    if (spec->alpha == 0 || at->job->k == 0)
        return exactly(0);
    struct estimate scale = estimate_product(type, vector_at(at, ROLE_SCALE_M, 1),
                                             vector_at(at, half ? ROLE_SCALE_N2 : ROLE_SCALE_N, 1));
    scale = estimate_product(type, estimate_stored(type, exactly(spec->alpha)), scale);
    struct estimate sum = at->sums[half];
    if (spec->a.type == GEMMLET_I8)
        sum = estimate_stored(
            type, exactly(type == GEMMLET_I32 ? check_wrap((uint64_t)(int64_t)sum.value) : sum.value));
    return estimate_product(type, scale, sum);
}

/* The addend and the biases may join the product in either order. */
static struct estimate z_of(const struct element *at, gemmlet_type type)
{
    const struct check_spec *spec = at->job->spec;
    struct estimate product = product_term(at, type, 0), addend = exactly(0), bias = exactly(0);
    bool adds = spec->beta != 0, biased = spec->bias_m.type || spec->bias_n.type;
    if (adds)
        addend = estimate_product(type, estimate_stored(type, exactly(spec->beta)),
                                  exactly(matrix_at(at, ROLE_ADDEND)));
    if (biased)
        bias = estimate_sum(type, vector_at(at, ROLE_BIAS_M, 0), vector_at(at, ROLE_BIAS_N, 0));
    if (!adds || !biased)
        return adds || biased ? estimate_sum(type, product, adds ? addend : bias) : product;
    struct estimate z = estimate_sum(type, estimate_sum(type, product, bias), addend);
    struct estimate other = estimate_sum(type, estimate_sum(type, product, addend), bias);
    z.bound = fmax(z.bound, other.bound + fabs(other.value - z.value));
    return z;
}

static struct estimate second_factor(const struct element *at, gemmlet_type type)
{
    return estimate_sum(type, product_term(at, type, 1), vector_at(at, ROLE_BIAS_N2, 0));
}

static struct estimate c_of(const struct element *at, gemmlet_type type, struct estimate z)
{
    const struct check_spec *spec = at->job->spec;
    const struct check_function *own = &spec->own;
    struct estimate c;
    if (spec->activation == GEMMLET_ACTIVATION_CLAMPED_SWIGLU)
        return estimate_clamped_gate(type, z, second_factor(at, type));
    if (own->apply) {
        c.value = own->apply(z.value, at->row, at->column, at->job->entry, own->data);
        c.bound = own->slope * z.bound + own->error * fmax(fabs(z.value), fabs(c.value));
    } else if (spec->derivative_at.type || spec->derivative_at.home) {
        struct estimate slope =
            estimate_derivative(type, spec->activation, matrix_at(at, ROLE_DERIVATIVE_AT));
        bool cut = spec->activation == GEMMLET_ACTIVATION_RELU && slope.value == 0;
        c = cut ? exactly(0) : estimate_product(type, z, slope);
    } else {
        c = estimate_activation(type, spec->activation, z);
    }
    if (!spec->b2.type)
        return c;
    return estimate_product(type, c, second_factor(at, type));
}

/* One part of alpha A B + beta C. A scalar that is real takes no product with its imaginary 0. */
static struct estimate complex_part(const struct element *at, gemmlet_type type, int part)
{
    const struct check_spec *spec = at->job->spec;
    const struct check_buffer *addend = &at->job->buffers[check_holder(spec, ROLE_ADDEND)];
    const double sign = part ? 1 : -1;
    const double factors[] = {spec->alpha, sign * spec->alpha_imag, spec->beta, sign * spec->beta_imag};
    struct estimate z = exactly(0);
    for (int i = check_multiplies(spec) ? 0 : 2; i < (check_adds(spec) ? 4 : 2); i++) {
        if (i % 2 && factors[i] == 0)
            continue;
        int taken = part ^ (i % 2);
        struct estimate x =
            i < 2 ? at->sums[taken]
                  : exactly(check_buffer_part(addend, at->job->entry, at->row, at->column, taken));
        x = estimate_product(type, estimate_stored(type, exactly(factors[i])), x);
        if (check_round(type, z.value + x.value) != z.value + x.value)
            x.bound += DBL_MIN; /* the kernel need not round here, so there is more than one right result */
        z = estimate_sum(type, z, x);
    }
    return z;
}

/* Turns one entry's sums into its outputs, which start at `first`. */
static void finish(const struct job *job, int64_t first)
{
    const struct check_reference *reference = job->reference;
    const struct check_spec *spec = job->spec;
    gemmlet_type type = scalar_type(spec->c.type);
    for (int64_t i = 0, index = 0; i < job->rows.count; i++)
        for (int64_t j = 0; j < reference->columns.count; j++, index++) {
            struct element at = {job, job->rows.at[i], reference->columns.at[j], {{0, 0}, {0, 0}}};
            for (int half = 0; half < 2 && job->sums[half]; half++)
                at.sums[half] =
                    (struct estimate){job->sums[half][index],
                                      sums_are_exact(spec) ? 0 : job->share * job->magnitudes[half][index]};
            if (number_is_complex(type)) {
                for (int part = 0; part < 2; part++)
                    reference->outputs[ROLE_C][2 * (first + index) + part] =
                        complex_part(&at, number_part_type(type), part);
                continue;
            }
            struct estimate z = z_of(&at, type);
            reference->outputs[ROLE_C][first + index] = estimate_stored(spec->c.type, c_of(&at, type, z));
            if (spec->save_z.type)
                reference->outputs[ROLE_SAVE_Z][first + index] = estimate_stored(spec->save_z.type, z);
        }
}

static void compute(struct job *job, double tail, int64_t first)
{
    job->share = sum_error_share(job->spec, job->k, tail);
    for (int half = 0; half < 2 && job->sums[half] && check_multiplies(job->spec); half++)
        for (int part = 0; part < job->buffers[ROLE_C].parts; part++)
            multiply(job, half, part);
    finish(job, first);
}

/* ---- Entries and groups ---- */

/* Picked row `i` of an output must still hold what it did before the product. */
static void expect_untouched(const struct job *job, enum check_role role, int64_t i)
{
    const struct check_reference *reference = job->reference;
    const struct check_buffer *buffer = &job->buffers[role];
    int64_t row = reference->rows.at[i];
    if (role == ROLE_C && reference->homes)
        row = reference->homes[row];
    for (int64_t j = 0; j < reference->columns.count && buffer->type; j++)
        reference->outputs[role][i * reference->columns.count + j] =
            exactly(!buffer->blank ? check_buffer_value(buffer, 0, row, reference->columns.at[j])
                    : buffer->type == GEMMLET_I32 ? -1
                                                  : NAN);
}

static void compute_groups_of_rows(struct job *job, double tail)
{
    const struct check_picks *rows = &job->reference->rows;
    int64_t end = 0;
    for (job->entry = 0; job->entry < job->spec->count; job->entry++) {
        int64_t first = end;
        while (end < rows->count && rows->at[end] < job->tokens->ends[job->entry])
            end++;
        job->rows = (struct check_picks){end - first, rows->at + first};
        if (end > first)
            compute(job, tail, first * job->reference->columns.count);
    }
    for (int64_t i = 0; i < rows->count; i++) {
        if (i >= end || check_tokens_row(job->tokens, job->tokens->scatter, rows->at[i]) < 0)
            expect_untouched(job, ROLE_C, i);
        if (i >= end)
            expect_untouched(job, ROLE_SAVE_Z, i);
    }
}

static void compute_entries(struct job *job, double tail)
{
    const struct check_reference *reference = job->reference;
    for (int64_t i = 0; i < reference->entries.count; i++) {
        job->entry = reference->entries.at[i];
        if (job->spec->groups.axis == GEMMLET_AXIS_K) {
            job->first_k = job->entry ? job->tokens->ends[job->entry - 1] : 0;
            job->k = job->tokens->ends[job->entry] - job->first_k;
        }
        compute(job, tail, i * reference->rows.count * reference->columns.count);
    }
}

gemmlet_status check_reference_compute(struct check_reference *reference, const struct check_spec *spec,
                                       const struct check_buffer buffers[CHECK_ROLES],
                                       const struct check_tokens *tokens, bool sample)
{
    struct random random = {.seed = spec->seed};
    int64_t count = buffers[ROLE_C].entries;
    int64_t entries = spec->m == 0 || spec->n == 0 ? 0 : sample ? min64(count, SAMPLED_ENTRIES) : count;
    int64_t most = spec->sampled_lines ? spec->sampled_lines : SAMPLED_LINES;
    int64_t lines =
        max64(2, min64(most * most * DEPTH_PER_LINE / max64(entries, 1) / max64(spec->k, 1), most));
    int64_t m = sample ? min64(spec->m, lines) : spec->m, n = sample ? min64(spec->n, lines) : spec->n;
    if (m > INT_MAX || n > INT_MAX)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "C is %" PRId64 " x %" PRId64 ", but OpenBLAS stops at %d", m,
                    n, INT_MAX);

    int64_t depth = min64(spec->k, max64(PANEL_ELEMENTS / max64(m + n, 1), LEAST_PANEL_DEPTH));
    int parts = buffers[ROLE_C].parts, halves = spec->b2.type ? 2 : parts;
    double *panels = calloc((size_t)((m + n) * depth + m * n * 2 * halves) + 1, sizeof *panels);
    bool has_room = panels && pick(&reference->entries, count, entries, &random) &&
                    pick(&reference->rows, spec->m, m, &random) &&
                    pick(&reference->columns, spec->n, n, &random);
    for (int role = 0; role < CHECK_OUTPUTS && buffers[role].type; role++) {
        reference->outputs[role] = calloc((size_t)(entries * m * n * parts) + 1, sizeof(struct estimate));
        has_room &= reference->outputs[role] != NULL;
    }
    if (!has_room) {
        free(panels);
        return FAIL(GEMMLET_ERROR_MEMORY, "the host has no room for a reference of %" PRId64 " elements",
                    entries * m * n);
    }
    reference->homes = tokens->homes;
    struct job job = {
        reference,       spec, buffers, tokens, reference->rows, .k = spec->k, .panel_depth = depth,
        .panels = panels};
    for (int half = 0; half < halves; half++) {
        job.sums[half] = panels + (m + n) * depth + m * n * 2 * half;
        job.magnitudes[half] = job.sums[half] + m * n;
    }
    double tail = tail_weight(spec, &buffers[ROLE_A]);
    if (spec->groups.axis == GEMMLET_AXIS_M && entries)
        compute_groups_of_rows(&job, tail);
    else
        compute_entries(&job, tail);
    free(panels);
    return GEMMLET_OK;
}

void check_reference_free(struct check_reference *reference)
{
    free(reference->entries.at);
    free(reference->rows.at);
    free(reference->columns.at);
    for (int role = 0; role < CHECK_OUTPUTS; role++)
        free(reference->outputs[role]);
    *reference = (struct check_reference){0};
}
