/* Packing f32 inputs as the f16 hi and lo that mma/split_f32.h describes.
 *
 * A block takes a band of rows, and reads it twice: for each row's range, and then, mostly from L2, to scale
 * and split it. A row fits if every element but 0 becomes a normal f16, so hi and lo hold it to 2^-22. */

#include "gemm/kernel/common.h"

enum {
    SPLIT_RUN = 8, /* elements of k, whose hi and lo are a vector each */
    ROW_THREADS = SPLIT_F32_THREADS / SPLIT_F32_BAND,
    RUNS_IN_FLIGHT = 4,
    EXPONENT_BIAS = 127,
    TOP_EXPONENT = 14, /* of a row's largest element once it is scaled; f16's lowest is its negative */
    FAR_EXPONENT = 48  /* of that element before. Within it, no product, sum or scale leaves f32's range. */
};

/* A thread's part of a row: the runs from `run` on, ROW_THREADS apart. */
struct strand {
    const char *from;
    int64_t step;
    int k, run;
    bool has_vecs;
};

/* Pads with zeros. */
ARCH_DEVICE void load_runs(const struct strand *strand, int first, uint32_t words[][SPLIT_RUN])
{
    ARCH_UNROLL
    for (int i = 0; i < RUNS_IN_FLIGHT; i++) {
        int k = (first + i * ROW_THREADS) * SPLIT_RUN;
        clear_words(words[i], SPLIT_RUN);
        if (k >= strand->k)
            continue;
        const char *from = strand->from + k * strand->step;
        if (strand->has_vecs && k + SPLIT_RUN <= strand->k) {
            arch_load(ARCH_LOAD_DEFAULT, VEC_BYTES, words[i], from);
            arch_load(ARCH_LOAD_DEFAULT, VEC_BYTES, words[i] + 4, from + VEC_BYTES);
            continue;
        }
        ARCH_UNROLL
        for (int e = 0; e < SPLIT_RUN; e++)
            if (k + e < strand->k)
                arch_load(ARCH_LOAD_DEFAULT, 4, words[i] + e, from + e * strand->step);
    }
}

/* The bits of magnitudes, which order as the numbers do, with Inf and NaN on top. `least` is one less, so
 * that 0 counts as the largest. */
struct range {
    uint32_t most, least;
};

ARCH_DEVICE void widen_range(struct range *range, uint32_t most, uint32_t least)
{
    range->most = most > range->most ? most : range->most;
    range->least = least < range->least ? least : range->least;
}

/* Whole block. The range of this thread's whole row. */
ARCH_DEVICE struct range find_range(const struct strand *strand, int row)
{
    struct range range = {0, ~0U};
    ARCH_ROLLED
    for (int run = strand->run; run * SPLIT_RUN < strand->k; run += RUNS_IN_FLIGHT * ROW_THREADS) {
        uint32_t words[RUNS_IN_FLIGHT][SPLIT_RUN];
        load_runs(strand, run, words);
        ARCH_UNROLL
        for (int i = 0; i < RUNS_IN_FLIGHT * SPLIT_RUN; i++) {
            uint32_t magnitude = words[i / SPLIT_RUN][i % SPLIT_RUN] & 0x7fffffff;
            widen_range(&range, magnitude, magnitude - 1);
        }
    }
    const uint32_t mine[2] = {range.most, range.least};
    arch_shared ranges = arch_shared_base() + row * 8;
    arch_shared_store(8, ranges + strand->run * SPLIT_F32_BAND * 8, mine);
    arch_shared_sync(); /* every thread's range is there */
    ARCH_UNROLL
    for (int run = 0; run < ROW_THREADS; run++) {
        uint32_t theirs[2];
        arch_shared_load(8, theirs, ranges + run * SPLIT_F32_BAND * 8);
        widen_range(&range, theirs[0], theirs[1]);
    }
    return range;
}

/* Whole block. Whether any row of the band does not fit. */
ARCH_DEVICE uint32_t share_unfitness(int run, int row, uint32_t unfit)
{
    arch_shared flags = arch_shared_base() + SPLIT_F32_THREADS * 8;
    uint32_t words[SPLIT_F32_BAND / 4];
    if (run == 0)
        arch_shared_store(1, flags + row, &unfit);
    arch_shared_sync(); /* every row's flag is there */
    arch_shared_load(SPLIT_F32_BAND, words, flags);
    return words[0] | words[1] | words[2] | words[3];
}

ARCH_DEVICE void store_hi_lo(char *to, const uint32_t *words, float scale)
{
    uint32_t high[SPLIT_RUN / 2], low[SPLIT_RUN / 2];
    ARCH_UNROLL
    for (int w = 0; w < SPLIT_RUN / 2; w++) {
        float x = arch_multiply(arch_as_float(words[2 * w]), scale);
        float y = arch_multiply(arch_as_float(words[2 * w + 1]), scale);
        high[w] = arch_narrow(ARCH_F16, x, y);
        low[w] = arch_narrow(
            ARCH_F16, arch_multiply(arch_add(x, -arch_widen(ARCH_F16, high[w])), (float)SPLIT_F32_LO_SCALE),
            arch_multiply(arch_add(y, -arch_widen(ARCH_F16, high[w] >> 16)), (float)SPLIT_F32_LO_SCALE));
    }
    arch_store(ARCH_STORE_DEFAULT, VEC_BYTES, to, high);
    arch_store(ARCH_STORE_DEFAULT, VEC_BYTES, to + 2 * SPLIT_F32_TILE_K, low);
}

ARCH_DEVICE void split_strand(const struct strand *strand, char *line, int runs, float scale)
{
    enum { TILE_RUNS = SPLIT_F32_TILE_K / SPLIT_RUN };
    ARCH_ROLLED
    for (int first = strand->run; first < runs; first += RUNS_IN_FLIGHT * ROW_THREADS) {
        uint32_t words[RUNS_IN_FLIGHT][SPLIT_RUN];
        load_runs(strand, first, words);
        ARCH_UNROLL
        for (int i = 0; i < RUNS_IN_FLIGHT; i++) {
            uint32_t run = first + i * ROW_THREADS;
            if ((int)run < runs)
                store_hi_lo(line + (run / TILE_RUNS * 2 * TILE_RUNS + run % TILE_RUNS) * VEC_BYTES, words[i],
                            scale);
        }
    }
}

/* Neighbouring threads take whatever is neighbouring in memory. */
ARCH_DEVICE void split_band(const struct pack_job *job, int block)
{
    bool by_rows = job->from.by_rows;
    int rows = by_rows ? job->lines : job->length, k = by_rows ? job->length : job->lines;
    int within = by_rows ? arch_thread() / ROW_THREADS : arch_thread() % SPLIT_F32_BAND;
    int run = by_rows ? arch_thread() % ROW_THREADS : arch_thread() / SPLIT_F32_BAND;
    int batch = quotient(block, job->batch_lines);
    int row = (block - batch * job->batch_lines.by) * SPLIT_F32_BAND + within;
    arch_wait_for_predecessor();
    arch_launch_dependents();
    const char *start = batch_start(&job->from, batch);
    struct strand strand = {start + least(row, rows - 1) * (by_rows ? job->from.ld : 4),
                            by_rows ? 4 : job->from.ld, row < rows ? k : 0, run,
                            by_rows && lines_aligned(&job->from, start)};

    struct range range = find_range(&strand, within);
    int exponent = range.most ? (int)(range.most >> 23) - EXPONENT_BIAS : 0;
    int lowest = (int)((range.least + 1) >> 23) - EXPONENT_BIAS;
    bool fits = exponent >= -FAR_EXPONENT && exponent <= FAR_EXPONENT &&
                (!range.most || lowest >= exponent - 2 * TOP_EXPONENT);
    int shift = fits ? TOP_EXPONENT - exponent : 0;
    const uint32_t tail[2] = {(uint32_t)(EXPONENT_BIAS - shift) << 23, share_unfitness(run, within, !fits)};
    if (row >= rows)
        return;
    char *line = job->to + ((int64_t)batch * rows + row) * job->ld;
    if (run == 0)
        arch_store(ARCH_STORE_DEFAULT, sizeof tail, line + job->ld - SPLIT_F32_TAIL_BYTES, tail);
    split_strand(&strand, line, (int)((job->ld - SPLIT_F32_TAIL_BYTES) / (2 * VEC_BYTES)),
                 arch_as_float((uint32_t)(EXPONENT_BIAS + shift) << 23));
}
