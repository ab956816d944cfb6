/* The streaming family's load stage: operands from global memory straight into fragments.
 *
 * The order of k does not matter, nor which rows share a fragment, so a lane takes a patch of neighbouring
 * rows and neighbouring k, reads it along whichever way is contiguous, and rearranges it in registers. */

#include "gemm/kernel/load/fragments.h"
#include "gemm/kernel/load/unaligned.h"
#include "gemm/kernel/schedule/scheduler.h"

/* One lane's view of one operand. */
struct stream {
    const struct operand *operand;
    const struct array *input;
    const char *patch; /* this lane's first row, at its slice of the first step */
    int rows_left;     /* from that row to the end of the matrix */
    bool quick;        /* the tile's rows can be read in whole aligned runs */
    bool rounds;       /* its elements are f32 in memory */
};

/* FMA's fragment is 32 columns wide. In a narrower tile each lane has a row of squares, as wide as the tile,
 * and the lanes that are left over split k. */
ARCH_DEVICE bool is_narrow_tile(void)
{
    return cfg.tile_n < cfg.frag_n;
}

ARCH_DEVICE int lane_slices(void)
{
    return is_narrow_tile() ? ARCH_LANES * FMA_SIDE / cfg.tile_m : 1;
}

/* Neighbouring lanes read neighbouring vectors of A. */
ARCH_DEVICE int lane_slice(void)
{
    return cfg.operands[OPERAND_A].k_major ? this_lane() % lane_slices()
                                           : this_lane() / (ARCH_LANES / lane_slices());
}

ARCH_DEVICE int square_row(void)
{
    return FMA_SIDE * (cfg.operands[OPERAND_A].k_major ? this_lane() / lane_slices()
                                                       : this_lane() % (ARCH_LANES / lane_slices()));
}

/* The k of a warp's step, and where this lane's part of it starts. */
ARCH_DEVICE int step_depth(void)
{
    return cfg.step_k * lane_slices();
}

ARCH_DEVICE int patch_k(void)
{
    return slice_start() + lane_slice() * cfg.step_k;
}

ARCH_DEVICE int input_bytes(void)
{
    return element_bytes(cfg.operands);
}

ARCH_DEVICE int full_run(void)
{
    return VEC_BYTES / input_bytes();
}

/* A lane's rows in one fragment, and in all of them. */
ARCH_DEVICE int fragment_share(void)
{
    return cfg.step_words * 4 / input_bytes() / slice_k();
}

ARCH_DEVICE int patch_rows(const struct operand *operand)
{
    return operand->frags * fragment_share();
}

/* The row of the tile that stands as row `row` of fragment `frag`. */
ARCH_DEVICE int tile_row(const struct operand *operand, int frag, int row)
{
    int patches = operand->frag_rows / fragment_share();
    int patch = cfg.uses_mma ? row % patches : row / fragment_share();
    return patch * patch_rows(operand) + frag * fragment_share() +
           (cfg.uses_mma ? row / patches : row % fragment_share());
}

/* A patch is read line after line, in operand->copies runs of at most a vector. */
ARCH_DEVICE int run_elements(const struct operand *operand)
{
    return least(operand->k_major ? slice_k() : patch_rows(operand), full_run());
}

ARCH_DEVICE int run_row(const struct operand *operand, int run)
{
    int first = run * run_elements(operand);
    return operand->k_major ? first / slice_k() : first % patch_rows(operand);
}

ARCH_DEVICE int run_k(const struct operand *operand, int run)
{
    int first = run * run_elements(operand);
    return operand->k_major ? first % slice_k() : first / patch_rows(operand);
}

/* Among elements of `bytes`. */
ARCH_DEVICE int64_t offset_among(const struct stream *stream, int bytes, int64_t row, int64_t k)
{
    return stream->operand->k_major ? row * stream->input->ld + bytes * k
                                    : k * stream->input->ld + bytes * row;
}

ARCH_DEVICE int64_t stream_offset(const struct stream *stream, int64_t row, int64_t k)
{
    return offset_among(stream, input_bytes(), row, k);
}

/* Bytes from a patch to a run of the patch that is `k` further on. */
ARCH_DEVICE int64_t run_offset(const struct stream *stream, int run, int64_t k)
{
    return stream_offset(stream, run_row(stream->operand, run), k + run_k(stream->operand, run));
}

ARCH_DEVICE struct stream open_stream(const struct gemm_params *p, int o, struct work_tile work)
{
    const struct operand *operand = &cfg.operands[o];
    const struct array *input = &p->operands[o];
    bool is_a = operand->side == ARCH_A;
    int first_row = is_a ? work.m0 : work.n0, rows = is_a ? work.m_end : work.n_end;
    int row = first_row + (is_narrow_tile() ? is_a * square_row()
                                            : tile_row(operand, 0, operand_row(operand, this_lane(), 0)));
    bool whole = operand->k_major || least(rows - first_row, operand->rows) % run_elements(operand) == 0;
    const char *start = batch_start(input, work.batch);
    struct stream stream = {
        operand, input, 0, rows - row, lines_aligned(input, start) && whole, needs_rounding(p, o)};
    stream.patch = start + offset_among(&stream, stream.rounds ? 4 : input_bytes(), row, patch_k());
    return stream;
}

/* `runs` has a vector for each run. Those of rows past the edge keep what they held, which does no harm. */
ARCH_DEVICE void load_quickly(const struct stream *stream, uint32_t *runs, const char *patch, int k)
{
    const struct operand *operand = stream->operand;
    ARCH_UNROLL
    for (int run = 0; run < operand->copies; run++)
        if (run_row(operand, run) < stream->rows_left)
            arch_load(load_policy(operand), input_bytes() * run_elements(operand), runs + 4 * run,
                      patch + run_offset(stream, run, k));
}

/* For narrow elements at any alignment, where k is at least a step from both its ends, so that the aligned
 * vectors around a run lie inside the matrix. Fills two vectors for each run. No load is waited for until
 * align_runs. */
ARCH_DEVICE void load_unaligned(const struct stream *stream, uint32_t *pairs, int64_t k)
{
    const struct operand *operand = stream->operand;
    const char *patch = stream->patch + stream_offset(stream, 0, k);
    ARCH_UNROLL
    for (int run = 0; run < operand->copies; run++, pairs += 8) {
        const char *from = patch + run_offset(stream, run, 0);
        clear_words(pairs, 8);
        if (run_row(operand, run) < stream->rows_left && run_elements(operand) == full_run())
            load_straddle(pairs, from);
        ARCH_UNROLL
        for (int e = 0; e < run_elements(operand) && run_elements(operand) < full_run(); e++)
            if (run_row(operand, run) + e < stream->rows_left)
                arch_load(ARCH_LOAD_DEFAULT, input_bytes(), pairs + e, from + input_bytes() * e);
    }
}

ARCH_DEVICE void align_runs(const struct stream *stream, uint32_t *runs, const uint32_t *pairs)
{
    const struct operand *operand = stream->operand;
    ARCH_UNROLL
    for (int run = 0; run < operand->copies; run++, pairs += 8) {
        if (run_elements(operand) == full_run()) /* whole steps leave the misalignment as it is */
            shift_straddle(runs + 4 * run, pairs, misalignment(stream->patch + run_offset(stream, run, 0)),
                           input_bytes());
        ARCH_UNROLL
        for (int w = 0; w < 2 && run_elements(operand) < full_run(); w++)
            // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): `runs` has four words for each run
            runs[4 * run + w] =
                input_bytes() == 2 ? pairs[2 * w] | pairs[2 * w + 1] << 16 : join_bytes(pairs + 4 * w, 1, 0);
    }
}

/* The elements of a run that the matrix has, if `k_left` of the lane's slice lie inside it. */
ARCH_DEVICE int run_length(const struct stream *stream, int run, int k_left)
{
    const struct operand *operand = stream->operand;
    int rows = stream->rows_left - run_row(operand, run), depth = k_left - run_k(operand, run);
    return rows <= 0 || depth <= 0 ? 0 : least(operand->k_major ? depth : rows, run_elements(operand));
}

/* For the ends of k, and for wide elements at any alignment. Reads only the matrix's own elements, and pads
 * with zeros. */
ARCH_DEVICE void load_carefully(const struct stream *stream, uint32_t *runs, int64_t k, int64_t k_size)
{
    const struct operand *operand = stream->operand;
    int k_left = clamp(k_size - k - patch_k(), slice_k());
    ARCH_UNROLL
    for (int run = 0; run < operand->copies; run++)
        load_elements(runs + 4 * run, stream->patch + run_offset(stream, run, k), input_bytes(),
                      input_bytes(), run_length(stream, run, k_left));
}

/* For an f32 input that is to be rounded. Fills two vectors for each run. */
ARCH_DEVICE void load_unrounded(const struct stream *stream, uint32_t *pairs, int64_t k, int64_t k_size,
                                bool quick)
{
    const struct operand *operand = stream->operand;
    int k_left = clamp(k_size - k - patch_k(), slice_k()), width = least(run_elements(operand), 4);
    const char *patch = stream->patch + offset_among(stream, 4, 0, k);
    clear_words(pairs, 8 * operand->copies);
    ARCH_UNROLL
    for (int i = 0; i < 2 * operand->copies && quick; i++)
        if (i % 2 * 4 < run_elements(operand) && run_row(operand, i / 2) < stream->rows_left)
            arch_load(ARCH_LOAD_DEFAULT, 4 * width, pairs + 4 * i,
                      patch + offset_among(stream, 4, run_row(operand, i / 2), run_k(operand, i / 2)) +
                          i % 2 * VEC_BYTES);
    ARCH_UNROLL
    for (int i = 0; i < 2 * operand->copies && !quick; i++)
        load_elements(pairs + 4 * i,
                      patch + offset_among(stream, 4, run_row(operand, i / 2), run_k(operand, i / 2)) +
                          i % 2 * VEC_BYTES,
                      4, 4, run_length(stream, i / 2, k_left) - i % 2 * 4);
}

/* Starts the loads of a step of narrow elements, which is `inner` if it is at least a step from both ends of
 * k. */
ARCH_DEVICE void start_step(const struct stream *stream, uint32_t *pairs, int64_t k, int64_t k_size,
                            bool inner)
{
    if (stream->rounds)
        load_unrounded(stream, pairs, k, k_size, inner && stream->quick);
    else if (inner)
        load_unaligned(stream, pairs, k);
    else
        load_carefully(stream, pairs, k, k_size);
}

ARCH_DEVICE void finish_step(const struct stream *stream, uint32_t *runs, const uint32_t *pairs, bool inner)
{
    ARCH_UNROLL
    for (int w = 0; w < 4 * stream->operand->copies; w++)
        runs[w] = stream->rounds ? round_pair(pairs[2 * w], pairs[2 * w + 1]) : pairs[w];
    if (inner && !stream->rounds)
        align_runs(stream, runs, pairs);
}

/* A word of one row of a patch, as it would be if the patch were K-major. */
ARCH_DEVICE uint32_t patch_word(const struct operand *operand, const uint32_t *runs, int row, int word)
{
    int bytes = input_bytes(), run = run_elements(operand), pitch = 4 * (patch_rows(operand) / run);
    if (operand->k_major)
        return runs[row * slice_k() * bytes / 4 + word];
    runs += word * 4 / bytes * pitch + 4 * (row / run) + row % run * bytes / 4;
    if (bytes == 2)
        return row % 2 ? runs[0] >> 16 | (runs[pitch] & 0xffff0000) : (runs[0] & 0xffff) | runs[pitch] << 16;
    return bytes == 1 ? join_bytes(runs, pitch, row % 4 * 8) : runs[word % (bytes / 4)];
}

ARCH_DEVICE void arrange_fragments(const struct stream *stream, uint32_t *frags, const uint32_t *runs)
{
    const struct operand *operand = stream->operand;
    int unit = input_bytes() == 8 ? 2 : 1; /* words that stay together */
    int words = cfg.uses_mma ? arch_mma_words(ARCH_UNIT, input_type()) : cfg.step_words; /* of one MMA */
    int row_units = words / unit / fragment_share();
    /* NVIDIA's A alternates between its two rows; everything else has one row after another. */
    bool alternates = operand_row(operand, 0, arch_nvidia_run(input_type())) != 0;
    ARCH_UNROLL
    for (int w = 0; w < cfg.step_words; w++) {
        int u = w % words / unit, pass = w / words;
        int row = alternates ? u % fragment_share() : u / row_units;
        int along = pass * row_units + (alternates ? u / fragment_share() : u % row_units);
        ARCH_UNROLL
        for (int i = 0; i < operand->frags; i++) {
            uint32_t word = patch_word(operand, runs, i * fragment_share() + row, along * unit + w % unit);
            frags[i * cfg.step_words + w] = cfg.type == ARCH_TF32 ? arch_round_tf32(word) : word;
        }
    }
}
