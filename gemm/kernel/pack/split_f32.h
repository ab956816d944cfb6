/* Packing f32 inputs as the f16 hi and lo that mma/split_f32.h describes.
 *
 * A block takes a band of rows, and reads it twice: for each row's largest element, and then, mostly from L2,
 * to scale and split it. mma/verdict.h says what the rows' tails are for. */

#include "gemm/kernel/mma/verdict.h"

enum {
    SPLIT_RUN = 8, /* elements of k, whose hi and lo are a vector each */
    ROW_THREADS = SPLIT_F32_THREADS / SPLIT_F32_BAND,
    RUNS_IN_FLIGHT = 4,
    RUNS_SPLIT = 2,    /* at a time, since splitting needs registers too */
    TOP_EXPONENT = 14, /* of a row's largest element once it is scaled; f16's lowest is its negative */
    PEAK_EXPONENT = -4 /* below it, a scaled element adds too little to a sum to prove it good */
};

/* A thread's part of a row: the runs from `run` on, ROW_THREADS apart. */
struct strand {
    const char *from;
    int64_t step;
    int k, run;
    bool has_vecs;
};

/* Pads with zeros. */
ARCH_DEVICE void load_runs(const struct strand *strand, int first, int runs, uint32_t words[][SPLIT_RUN])
{
    ARCH_UNROLL
    for (int i = 0; i < runs; i++) {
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
        for (int e = 0; e < SPLIT_RUN; e++, from += strand->step)
            if (k + e < strand->k)
                arch_load(ARCH_LOAD_DEFAULT, 4, words[i] + e, from);
    }
}

/* Magnitudes order as their bits do, with Inf and NaN on top. */
ARCH_DEVICE uint32_t larger_magnitude(uint32_t most, uint32_t bits)
{
    return (bits & MAGNITUDE) > most ? bits & MAGNITUDE : most;
}

/* Where the threads of a row pass each other two words. */
ARCH_DEVICE arch_shared strand_words(int run, int row)
{
    return arch_shared_base() + (run * SPLIT_F32_BAND + row) * 8;
}

/* Whole block. The largest magnitude in this thread's whole row. */
ARCH_DEVICE uint32_t find_largest(const struct strand *strand, int row)
{
    uint32_t most = 0;
    ARCH_ROLLED
    for (int run = strand->run; run * SPLIT_RUN < strand->k; run += RUNS_IN_FLIGHT * ROW_THREADS) {
        uint32_t words[RUNS_IN_FLIGHT][SPLIT_RUN];
        load_runs(strand, run, RUNS_IN_FLIGHT, words);
        ARCH_UNROLL
        for (int i = 0; i < RUNS_IN_FLIGHT * SPLIT_RUN; i++)
            most = larger_magnitude(most, words[i / SPLIT_RUN][i % SPLIT_RUN]);
    }
    arch_shared_store(4, strand_words(strand->run, row), &most);
    arch_shared_sync(); /* every thread's is there */
    ARCH_UNROLL
    for (int run = 0; run < ROW_THREADS; run++) {
        uint32_t theirs;
        arch_shared_load(4, &theirs, strand_words(run, row));
        most = larger_magnitude(most, theirs);
    }
    return most;
}

/* Whole block. Whether any row of the band has an Inf or a NaN. */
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

/* What a thread has seen of its row. */
struct census {
    uint32_t tiny;  /* elements but 0 that are below f16's normal range once they are scaled */
    uint32_t peaks; /* the places that reach PEAK_EXPONENT, as in TAIL_PEAKS */
};

ARCH_DEVICE void count_run(struct census *census, const uint32_t *words, float scale, uint32_t run,
                           int part_bits)
{
    uint32_t peaks = 0;
    ARCH_UNROLL
    for (int e = 0; e < SPLIT_RUN; e++) {
        uint32_t scaled = arch_float_bits(arch_multiply(arch_as_float(words[e]), scale)) & MAGNITUDE;
        census->tiny += (words[e] & MAGNITUDE) != 0 && scaled < power_of_two(-TOP_EXPONENT);
        peaks |= scaled >= power_of_two(PEAK_EXPONENT) ? 1U << e : 0;
    }
    census->peaks |= peaks << PEAK_PARTS | (peaks ? 1U << (run >> part_bits) : 0);
}

ARCH_DEVICE struct census split_strand(const struct strand *strand, char *line, int runs, float scale)
{
    enum { TILE_RUNS = SPLIT_F32_TILE_K / SPLIT_RUN };
    struct census census = {0, 0};
    int part_bits = 0;
    ARCH_ROLLED
    while (runs > PEAK_PARTS << part_bits)
        part_bits++;
    ARCH_ROLLED
    for (int first = strand->run; first < runs; first += RUNS_SPLIT * ROW_THREADS) {
        uint32_t words[RUNS_SPLIT][SPLIT_RUN];
        load_runs(strand, first, RUNS_SPLIT, words);
        ARCH_UNROLL
        for (int i = 0; i < RUNS_SPLIT; i++) {
            uint32_t run = first + i * ROW_THREADS;
            if ((int)run >= runs)
                continue;
            store_hi_lo(line + (run / TILE_RUNS * 2 * TILE_RUNS + run % TILE_RUNS) * VEC_BYTES, words[i],
                        scale);
            count_run(&census, words[i], scale, run, part_bits);
        }
    }
    return census;
}

/* Whole block. The first thread of each row gets that of the whole row. */
ARCH_DEVICE struct census add_censuses(struct census census, int run, int row)
{
    uint32_t words[2] = {census.tiny, census.peaks};
    arch_shared_store(8, strand_words(run, row), words);
    arch_shared_sync(); /* every thread's is there */
    ARCH_UNROLL
    for (int other = 1; other < ROW_THREADS && run == 0; other++) {
        arch_shared_load(8, words, strand_words(other, row));
        census.tiny += words[0];
        census.peaks |= words[1];
    }
    return census;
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

    uint32_t most = find_largest(&strand, within);
    bool unfit = most >= power_of_two(EXPONENT_BIAS + 1);
    int shift = least(TOP_EXPONENT + EXPONENT_BIAS - (int)(most >> 23), EXPONENT_BIAS - 1);
    uint32_t band_unfit = share_unfitness(run, within, unfit);
    char *line = job->to + ((int64_t)batch * rows + least(row, rows - 1)) * job->ld;
    int runs = row < rows ? (int)((job->ld - SPLIT_F32_TAIL_BYTES) / (2 * VEC_BYTES)) : 0;
    struct census census =
        add_censuses(split_strand(&strand, line, runs, arch_as_float(power_of_two(shift))), run, within);
    const uint32_t tail[TAIL_WORDS] = {unfit ? UNFIT_EXPONENT : (uint32_t)-shift,
                                       arch_float_bits(most ? row_doubt(census.tiny, k) : NO_DOUBT),
                                       band_unfit, census.peaks};
    if (run == 0 && row < rows)
        arch_store(ARCH_STORE_DEFAULT, sizeof tail, line + job->ld - SPLIT_F32_TAIL_BYTES, tail);
}
