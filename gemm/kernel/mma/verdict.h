/* Which sums of split f32 are kept. The rest are left to a plain f32 kernel, the fix-up, which is launched
 * next.
 *
 * hi and lo hold a tiny element, one 2^28 or more below its row's largest, only to an absolute error. That
 * does no harm where (|A| |B|)[i,j], which plain f32's error bound multiplies, is large enough; and the sum's
 * own magnitude is a lower bound of that. So packing gives each row a doubt, and a sum is kept if it is at
 * least its row's doubt plus its column's. docs/precision.md derives the figures.
 *
 * Each warp judges its own totals, and writes a verdict for each patch of C that it holds. */
#ifndef GEMMLET_GEMM_KERNEL_MMA_VERDICT_H
#define GEMMLET_GEMM_KERNEL_MMA_VERDICT_H

#include "gemm/kernel/accumulator.h"

/* A row's tail has the exponent that undoes its scale, and its doubt; and for leaves_all, whether any row of
 * its band has an Inf or a NaN, and where its large elements lie. That is a bit for each of up to PEAK_PARTS
 * equal parts of k, and then one for each remainder of k over 8. */
enum { TAIL_EXPONENT, TAIL_DOUBT, TAIL_BAND_UNFIT, TAIL_PEAKS, TAIL_WORDS };
enum { PEAK_PARTS = 24 };

enum {
    MAGNITUDE = 0x7fffffff,
    EXPONENT_BIAS = 127,
    MOST_EXPONENT = 60,      /* of a row and a column together. Above it, plain f32's sums could overflow. */
    UNFIT_EXPONENT = 1 << 10 /* of a row with an Inf or a NaN */
};

#define NO_DOUBT (-1e30F) /* of a row of zeros, whose sums are exact whatever the column */

ARCH_DEVICE uint32_t power_of_two(int exponent)
{
    return (uint32_t)(exponent + EXPONENT_BIAS) << 23;
}

ARCH_DEVICE float row_doubt(uint32_t tiny_elements, int k)
{
    return arch_multiply((float)tiny_elements, arch_fma(arch_reciprocal((float)k), 1024, 1.0F / 32));
}

/* Past the edge it reads the last row's. */
ARCH_DEVICE void load_tail(const struct gemm_params *p, int operand, int batch, int row, int words,
                           uint32_t *tail)
{
    const struct row_tails *tails = &p->form.tails[operand];
    uint32_t inside = least(row, (operand == OPERAND_A ? p->m : p->n) - 1);
    arch_load(ARCH_LOAD_DEFAULT, 4 * words, tail,
              tails->data + batch * tails->stride + inside * (uint64_t)tails->ld);
}

/* ---- Patches ---- */

ARCH_DEVICE int patch_height(void)
{
    return ARCH_LANES / FMA_LANES_N * FMA_SIDE;
}

/* This lane's verdict, of those of the patches that start in so many rows and columns; or NULL. */
ARCH_DEVICE char *lane_verdict(const struct gemm_params *p, struct warp_tile at, int rows, int cols)
{
    int across = (cols + PATCH_COLS - 1) / PATCH_COLS, lane = fresh_lane();
    int down = lane / across * patch_height(), row = at.row + down, col = at.col + lane % across * PATCH_COLS;
    if (down >= rows || row >= p->m || col >= p->n || at.row % patch_height() != 0 ||
        at.col % PATCH_COLS != 0)
        return 0;
    return p->form.verdicts +
           ((int64_t)at.batch * p->form.patch_rows + row / patch_height()) * p->form.patch_cols +
           col / PATCH_COLS;
}

/* Whole warp, in the fix-up. */
ARCH_DEVICE bool any_is_left(const struct gemm_params *p, struct warp_tile at, int rows, int cols)
{
    const char *verdict = lane_verdict(p, at, rows, cols);
    uint32_t all, own = 0;
    arch_wait_for_predecessor();
    arch_load(ARCH_LOAD_DEFAULT, 1, &all, p->form.verdicts - 1);
    if (verdict && !all)
        arch_load(ARCH_LOAD_DEFAULT, 1, &own, verdict);
    return arch_count_lanes(all || own) > 0;
}

/* ---- Judging ---- */

/* A warp that holds only part of a patch must agree with the others unseen. So it goes by the patch's rows
 * and columns alone, of which each lane looks at one. */
ARCH_DEVICE bool doubts_patch(const struct gemm_params *p, struct warp_tile at, int rows, int cols)
{
    bool doubts = false;
    ARCH_ROLLED
    for (int o = OPERAND_A; o <= OPERAND_B; o++) {
        int side = o == OPERAND_A ? patch_height() : PATCH_COLS, length = o == OPERAND_A ? rows : cols;
        ARCH_ROLLED
        for (int i = fresh_lane(); i < (length > side ? length : side); i += ARCH_LANES) {
            uint32_t tail[2];
            load_tail(p, o, at.batch, ((o == OPERAND_A ? at.row : at.col) & -side) + i, 2, tail);
            doubts |= (int)tail[TAIL_EXPONENT] > MOST_EXPONENT / 2 || arch_as_float(tail[TAIL_DOUBT]) > 0;
        }
    }
    return doubts;
}

/* What a row's or a column's tail says of its sums. The power of two that undoes its scale comes as two
 * factors, since a row's times a column's may be beyond f32. Only a subnormal result is rounded. */
struct line_terms {
    number factors[2];
    float doubt;
};

/* Raises `most` to the line's exponent. */
ARCH_DEVICE struct line_terms terms_of_line(const struct gemm_params *p, int operand, int batch, int line,
                                            int *most)
{
    uint32_t tail[2];
    load_tail(p, operand, batch, line, 2, tail);
    int exponent = (int)tail[TAIL_EXPONENT];
    *most = exponent > *most ? exponent : *most;
    struct line_terms terms = {{power_of_two(exponent >> 1), power_of_two(exponent - (exponent >> 1))},
                               line < (operand == OPERAND_A ? p->m : p->n) ? arch_as_float(tail[TAIL_DOUBT])
                                                                           : NO_DOUBT};
    return terms;
}

/* Whole warp. Undoes the scales of its totals, and gives whether they are all kept. */
ARCH_DEVICE bool unscale_and_judge(const struct gemm_params *p, uint32_t *acc, struct warp_tile at)
{
    int lane = fresh_lane(), first_row = at.row + acc_row(lane, 0), first_col = at.col + acc_col(lane, 0);
    int most_row = -UNFIT_EXPONENT, most_col = -UNFIT_EXPONENT;
    bool fails = false;
    ARCH_UNROLL
    for (int i = 0; i < cfg.frags_m; i++) {
        struct line_terms rows[LANE_SPAN], cols[LANE_SPAN];
        ARCH_UNROLL
        for (int index = 0; index < cfg.frags_n * cfg.frag_words; index++) {
            int j = index / cfg.frag_words, w = fragment_at(i, 0) + index;
            int y = acc_row(0, index % cfg.frag_words), x = acc_col(0, index % cfg.frag_words);
            if (j == 0 && x == 0)
                rows[y] =
                    terms_of_line(p, OPERAND_A, at.batch, first_row + i * cfg.frag_pitch + y, &most_row);
            if (y == 0)
                cols[x] = terms_of_line(p, OPERAND_B, at.batch, first_col + j * cfg.frag_n + x, &most_col);
            fails |= arch_as_float(acc[w] & MAGNITUDE) < arch_add(rows[y].doubt, cols[x].doubt);
            acc[w] = (uint32_t)times(times(acc[w], times(rows[y].factors[0], cols[x].factors[0])),
                                     times(rows[y].factors[1], cols[x].factors[1]));
        }
    }
    fails |= most_row + most_col > MOST_EXPONENT;
    int rows = cfg.frags_m * cfg.frag_m, cols = cfg.frags_n * cfg.frag_n;
    if (rows < patch_height() || cols < PATCH_COLS)
        fails = doubts_patch(p, at, rows, cols);
    uint32_t left = arch_count_lanes(fails) > 0;
    char *verdict = lane_verdict(p, at, rows, cols);
    if (verdict)
        arch_store(ARCH_STORE_DEFAULT, 1, verdict, &left);
    return !left;
}

/* Whole warp. If the fix-up is likely to compute most of C anyway, the product is not worth making. Each lane
 * looks at one cell of a lattice over the batch, so every warp of the launch finds the same. */
ARCH_DEVICE bool leaves_all(const struct gemm_params *p)
{
    enum { SAMPLES = 32, MOST_LEFT = 25 };
    int sample = this_lane() % SAMPLES,
        batch = (int)((int64_t)p->form.count * (sample * 7 % SAMPLES) / SAMPLES);
    int row = (int)((int64_t)p->m * (2 * sample + 1) / (2 * SAMPLES));
    int col = (int)((int64_t)p->n * (2 * (sample * 13 % SAMPLES) + 1) / (2 * SAMPLES));
    uint32_t a[TAIL_WORDS], b[TAIL_WORDS], left = 0;
    arch_wait_for_predecessor();
    ARCH_UNROLL
    for (int band = 0; band < SPLIT_F32_CELL; band += SPLIT_F32_BAND) {
        load_tail(p, OPERAND_A, batch, (row & -SPLIT_F32_CELL) + band + row % SPLIT_F32_BAND, TAIL_WORDS, a);
        /* Both odd and even columns are seen, since a complex product's differ. */
        load_tail(p, OPERAND_B, batch,
                  (col & -SPLIT_F32_CELL) + band + (col + band / SPLIT_F32_BAND) % SPLIT_F32_BAND, TAIL_WORDS,
                  b);
        uint32_t both = a[TAIL_PEAKS] & b[TAIL_PEAKS];
        bool apart = (both >> PEAK_PARTS == 0 || both % (1U << PEAK_PARTS) == 0) &&
                     arch_add(arch_as_float(a[TAIL_DOUBT]), arch_as_float(b[TAIL_DOUBT])) > 0;
        left |= a[TAIL_BAND_UNFIT] | b[TAIL_BAND_UNFIT] | apart |
                ((int)(a[TAIL_EXPONENT] + b[TAIL_EXPONENT]) > MOST_EXPONENT);
    }
    left = arch_count_lanes(left) > MOST_LEFT * (ARCH_LANES / SAMPLES);
    if (arch_block() == 0 && arch_thread() == 0)
        arch_store(ARCH_STORE_DEFAULT, 1, p->form.verdicts - 1, &left);
    return left;
}

#endif
