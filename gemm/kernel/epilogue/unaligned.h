/* The multistage family's way out for C = alpha A B + bias_n + beta addend, with rows of any alignment. It
 * has the general epilogue's steps, and so its bits.
 *
 * A chunk's accumulators pass through the staging memory once, so that each lane gets a column. It loads all
 * of its addend at once, and stores its own elements. */
#include "gemm/kernel/epilogue/general.h"

/* Of C, whose elements have `bytes`: as many as an accumulator, or as a 16-bit input. */
ARCH_DEVICE number element_value(int bytes, const uint32_t *words)
{
    return bytes == 2 ? arch_float_bits(arch_widen(input_type(), words[0])) : get_number(words, 0);
}

ARCH_DEVICE char *place_in(const struct array *matrix, int bytes, struct warp_tile at, int row, int col)
{
    return matrix->data + (uint32_t)at.batch * matrix->stride + (uint32_t)(at.row + row) * matrix->ld +
           (int64_t)(uint32_t)(at.col + col) * bytes;
}

/* A lane's elements of a staged chunk: those of column `col`, in every `jump`th row from `row` on. */
ARCH_DEVICE void finish_column(const struct gemm_params *p, struct chunk chunk, int bytes, int row, int jump,
                               int col)
{
    const struct array *addend = &p->epilogue.inputs[PASS_LINEAR], *c = array_c(p);
    const struct vector_param *biases = &p->epilogue.biases[0].cols;
    const struct layout layout = {cfg.acc_bytes, cfg.chunk_frags, true, false};
    int rows = col < chunk.cols ? chunk.rows - row : 0;
    uint32_t x[LANE_SPAN][2], bias[2] = {0, 0};
    const char *from = place_in(addend, bytes, chunk.at, row, col);
    ARCH_UNROLL
    for (int y = 0; y < cfg.frag_m; y += jump) {
        clear_words(x[y], 2);
        if (y < (p->terms & HAS_ADDEND ? rows : 0))
            arch_load(ARCH_LOAD_DEFAULT, bytes, x[y], from);
        from = moved_on(from, jump * addend->ld);
    }
    if (p->terms & HAS_BIASES)
        load_value(biases, chunk.at.batch, chunk.at.col + col, chunk.at.n_end - 1, bias);
    /* Adding -0 changes nothing. */
    number term = p->terms & HAS_BIASES ? loaded_value(biases->type, bias) : number_of(-0.0);
    number beta = p->terms & HAS_ADDEND ? p->beta : number_of(-0.0);
    char *to = place_in(c, bytes, chunk.at, row, col);
    uint32_t own = staged_element(layout, row, col);
    ARCH_UNROLL
    for (int y = 0; y < cfg.frag_m; y += jump) {
        uint32_t z[2] = {0, 0};
        arch_shared_load(cfg.acc_bytes, z, chunk.staging + join_offsets(own, staged_element(layout, y, 0)));
        set_number(z, 0,
                   times_plus(false, beta, element_value(bytes, x[y]), plus(false, get_number(z, 0), term)));
        if (bytes == 2)
            z[0] = arch_narrow(input_type(), arch_as_float(z[0]), 0);
        if (y < rows)
            arch_store(store_policy(), bytes, to, z);
        to = moved_on(to, jump * c->ld);
    }
}

/* Whole warp. */
ARCH_DEVICE void unaligned_epilogue(const struct gemm_params *p, uint32_t *acc, struct warp_tile tile,
                                    arch_shared staging)
{
    const struct layout layout = {cfg.acc_bytes, cfg.chunk_frags, true, false};
    int across = least(chunk_cols(), ARCH_LANES), jump = ARCH_LANES / across;
    struct chunk_walk walk = {tile, 0, 0};
    ARCH_ROLLED
    do {
        struct chunk chunk = take_chunk(&walk, tile, acc, staging);
        int lane = fresh_lane();
        scale_words_if_needed(p, p->alpha, acc, chunk_words());
        move_row(true, input_type(), layout, staging, lane, acc);
        arch_warp_sync(); /* the chunk is staged */
        ARCH_ROLLED
        for (int col = lane % across; col < chunk_cols(); col += across) {
            if (arch_type_bytes(input_type()) == 2 && p->c_mapping.type == cfg.type)
                finish_column(p, chunk, 2, lane / across, jump, col);
            else
                finish_column(p, chunk, cfg.acc_bytes, lane / across, jump, col);
        }
        arch_warp_sync(); /* and has been read */
    } while (has_chunk(&walk));
}
