/* The shallow family, for a k so short that the time goes to writing C. It writes whole aligned vectors
 * wherever C's rows start.
 *
 * A block stages its rows of A and columns of B in shared memory as numbers, and multiplies by FMA. A lane
 * has one vector in each of its warp's rows, and takes cfg.stages rows in a pass. The warps take rows in
 * turn, and their number is a multiple of a vector's elements, so all of a warp's rows are equally
 * misaligned. The warp therefore moves its columns to the left until they start on a vector.
 *
 * That uncovers the last tile's final columns. The first tile's columns that have become negative wrap round,
 * and take those. */
#include "gemm/kernel/epilogue/elements.h"
#include "gemm/kernel/load/scalars.h"
#include "gemm/kernel/schedule/raster.h"

/* ---- Shared memory has a line for each k: the rows of A, warp by warp, and then the columns of B. ---- */

ARCH_DEVICE int warp_rows(void)
{
    return cfg.tile_m / cfg.warps_m;
}

ARCH_DEVICE uint32_t row_place(uint32_t row)
{
    return (row % cfg.warps_m * warp_rows() + row / cfg.warps_m) * cfg.acc_bytes;
}

/* `offset` counts from the tile's first column, and may be up to a vector to its left. Lanes read a vector
 * apart, so a gap of one number after each 128 bytes keeps them on different banks. */
ARCH_DEVICE uint32_t column_place(int offset)
{
    uint32_t byte = (uint32_t)(offset + cfg.frag_n - 1) * cfg.acc_bytes;
    return (cfg.tile_m + byte / 128) * cfg.acc_bytes + byte;
}

/* The column of C that a moved one stands for. It may lie past the edge. */
ARCH_DEVICE int wrapped(const struct gemm_params *p, int col)
{
    return col < 0 ? col + p->raster.cols * cfg.tile_n : col;
}

/* Whole block. Stages `depth` lines from `first_k` on, for a row or a column at a time in each thread. */
ARCH_DEVICE void stage_lines(const struct gemm_params *p, struct work_tile work, int64_t first_k, int depth)
{
    const struct operand *a = &cfg.operands[OPERAND_A], *b = &cfg.operands[OPERAND_B];
    int bytes = arch_type_bytes(input_type()), all = cfg.tile_m + cfg.tile_n + cfg.frag_n - 1;
    ARCH_ROLLED
    for (int line = 0; line < depth; line += SHALLOW_LOADS) {
        uint32_t words[cfg.operands[OPERAND_A].copies][SHALLOW_LOADS][2];
        ARCH_UNROLL
        for (int i = 0; i < a->copies; i++) {
            int index = (int)arch_afresh((uint32_t)arch_thread()) + i * cfg.threads;
            bool is_a = index < cfg.tile_m;
            const struct array *input = &p->operands[is_a ? OPERAND_A : OPERAND_B];
            int row = is_a ? work.m0 + index : wrapped(p, work.n0 + index - cfg.tile_m - (cfg.frag_n - 1));
            int count = index < all && row < (is_a ? work.m_end : work.n_end) ? depth - line : 0;
            int64_t step = input->by_rows ? bytes : input->ld;
            const char *from = batch_start(input, work.batch) +
                               (uint32_t)row * (input->by_rows ? input->ld : bytes) + (first_k + line) * step;
            ARCH_UNROLL
            for (int k = 0; k < SHALLOW_LOADS; k++, from = moved_on(from, step)) {
                clear_words(words[i][k], 2);
                if (k < count && (is_a || a->policy == b->policy))
                    arch_load(load_policy(a), bytes, words[i][k], from);
                else if (k < count)
                    arch_load(load_policy(b), bytes, words[i][k], from);
            }
        }
        ARCH_UNROLL
        for (int i = 0; i < a->copies; i++) {
            int index = (int)arch_afresh((uint32_t)arch_thread()) + i * cfg.threads;
            uint32_t place =
                index < cfg.tile_m ? row_place(index) : column_place(index - cfg.tile_m - (cfg.frag_n - 1));
            ARCH_UNROLL
            for (int k = 0; k < SHALLOW_LOADS && index < all; k++) {
                set_number(words[i][k], 0, input_element(&p->operands[OPERAND_A], words[i][k], 0));
                arch_shared_store(cfg.acc_bytes, arch_shared_base() + (line + k) * a->line_bytes + place,
                                  words[i][k]);
            }
        }
    }
}

/* Adds the products of the warp's rows from number `first` on, and of the lane's columns from `offset` on. */
ARCH_DEVICE void multiply_lines(uint32_t *acc, int first, int offset, int depth)
{
    int words = cfg.acc_bytes / 4;
    arch_shared line = arch_shared_base();
    ARCH_ROLLED
    for (int k = 0; k < depth; k++, line += cfg.operands[OPERAND_A].line_bytes) {
        uint32_t a[2 * cfg.frags_m], b[cfg.frag_words];
        ARCH_UNROLL
        for (int w = 0; w < cfg.frags_m * words; w += VEC_BYTES / 4)
            arch_shared_load(VEC_BYTES, a + w, line + first * cfg.acc_bytes + 4 * w);
        ARCH_UNROLL
        for (int j = 0; j < cfg.frag_n; j++)
            arch_shared_load(cfg.acc_bytes, b + j * words, line + column_place(offset + j));
        ARCH_UNROLL
        for (int i = 0; i < cfg.frags_m * cfg.frag_n; i++)
            set_number(acc, i,
                       times_plus(false, get_number(a, i / cfg.frag_n), get_number(b, i % cfg.frag_n),
                                  get_number(acc, i)));
    }
}

/* ---- C = alpha A B + bias_n + beta addend, with the general epilogue's steps and so its bits ---- */

/* The start of a lane's first vector in a row-major matrix of the inputs' type. It may lie outside. */
ARCH_DEVICE char *lane_start(const struct array *matrix, struct warp_tile at)
{
    return batch_start(matrix, at.batch) + (uint32_t)at.row * matrix->ld +
           (int64_t)at.col * arch_type_bytes(input_type());
}

/* Writes a lane's vector in each row of a pass, or else reads it. */
ARCH_DEVICE void move_vectors(bool writes, const struct gemm_params *p, const struct array *matrix,
                              struct warp_tile at, uint32_t *words)
{
    int bytes = arch_type_bytes(input_type());
    char *start = lane_start(matrix, at), *vector = start;
    bool whole = at.col >= 0 && at.col + cfg.frag_n <= at.n_end && !misalignment(start);
    ARCH_UNROLL
    for (int i = 0; i < cfg.frags_m && whole; i++, vector = moved_on(vector, cfg.warps_m * matrix->ld)) {
        if (at.row + i * cfg.warps_m < at.m_end && writes)
            arch_store(store_policy(), VEC_BYTES, vector, words + 4 * i);
        else if (at.row + i * cfg.warps_m < at.m_end)
            arch_load(ARCH_LOAD_DEFAULT, VEC_BYTES, words + 4 * i, vector);
    }
    ARCH_UNROLL
    for (int j = 0; j < cfg.frag_n && !whole; j++) {
        int col = wrapped(p, at.col + j), rows = col < at.n_end ? at.m_end - at.row : 0;
        char *element = start + (int64_t)(col - at.col) * bytes;
        ARCH_UNROLL
        for (int i = 0; i < cfg.frags_m; i++, element = moved_on(element, cfg.warps_m * matrix->ld)) {
            uint32_t *own = words + 4 * i + j * bytes / 4, half = writes ? *own >> j % 2 * 16 : 0;
            if (i * cfg.warps_m < rows && writes)
                arch_store(store_policy(), bytes, element, bytes == 2 ? &half : own);
            else if (i * cfg.warps_m < rows)
                arch_load(ARCH_LOAD_DEFAULT, bytes, bytes == 2 ? &half : own, element);
            if (bytes == 2 && !writes)
                *own |= half << j % 2 * 16;
        }
    }
}

/* Brings the lane's part of the addend into L2, for every pass. */
ARCH_DEVICE void prefetch_vectors(const struct array *addend, struct warp_tile at)
{
    const char *vector = lane_start(addend, at);
    int rows = at.col >= 0 && at.col < at.n_end ? least(at.m_end - at.row, cfg.tile_m) : 0;
    ARCH_ROLLED
    for (int row = 0; row < rows; row += cfg.warps_m, vector = moved_on(vector, cfg.warps_m * addend->ld))
        arch_prefetch(vector);
}

ARCH_DEVICE void add_column_biases(const struct gemm_params *p, struct warp_tile at, uint32_t *acc)
{
    const struct vector_param *biases = &p->epilogue.biases[0].cols;
    uint32_t words[cfg.frag_n][2];
    ARCH_UNROLL
    for (int j = 0; j < cfg.frag_n; j++)
        load_value(biases, at.batch, wrapped(p, at.col + j), at.n_end - 1, words[j]);
    ARCH_UNROLL
    for (int j = 0; j < cfg.frag_n; j++) {
        number bias = loaded_value(biases->type, words[j]);
        ARCH_UNROLL
        for (int i = j; i < cfg.frags_m * cfg.frag_n; i += cfg.frag_n)
            set_number(acc, i, plus(false, get_number(acc, i), bias));
    }
}

ARCH_DEVICE void store_pass(const struct gemm_params *p, struct warp_tile at, uint32_t *acc)
{
    bool narrow = arch_type_bytes(input_type()) == 2;
    uint32_t words[4 * cfg.frags_m];
    scale_words_if_needed(p, p->alpha, acc, cfg.acc_words);
    if (p->terms & HAS_BIASES)
        add_column_biases(p, at, acc);
    if (p->terms & HAS_ADDEND) {
        clear_words(words, 4 * cfg.frags_m);
        move_vectors(false, p, &p->epilogue.inputs[PASS_LINEAR], at, words);
        ARCH_UNROLL
        for (int i = 0; i < cfg.frags_m * cfg.frag_n; i++)
            set_number(acc, i,
                       times_plus(false, p->beta,
                                  narrow ? widen(cfg.type, words[i / 2] >> i % 2 * 16) : get_number(words, i),
                                  get_number(acc, i)));
    }
    ARCH_UNROLL
    for (int w = 0; w < 4 * cfg.frags_m && narrow; w++)
        words[w] = round_pair(acc[2 * w], acc[2 * w + 1]);
    move_vectors(true, p, array_c(p), at, narrow ? words : acc);
}

/* Whole warp. An epilogue that store_pass lacks takes a row at a time, with columns that have not moved. */
ARCH_DEVICE void finish_pass(const struct gemm_params *p, struct warp_tile at, uint32_t *acc)
{
    struct scalars scalars = read_scalars(p);
    ARCH_ROLLED
    for (int i = 0; i < cfg.frags_m && reaches_c(at); i++, at.row += cfg.warps_m) {
        element_epilogue(p, scalars, at, acc);
        rotate_words(acc, cfg.acc_words, cfg.frag_words);
    }
}

ARCH_KERNEL(cfg.threads, cfg.blocks) gemmlet_shallow(ARCH_GRID_CONSTANT struct gemm_params params)
{
    const struct gemm_params *p = &params;
    struct block_coords alone = {0, 0, 0, 0};
    struct work_tile work = raster_tile(p, alone, arch_block());
    int warp = this_warp(), bytes = arch_type_bytes(input_type());
    struct warp_tile at = {work.batch, work.m0 + warp, work.n0 + this_lane() * cfg.frag_n,
                           1,          work.m_end,     work.n_end};
    bool is_direct = p->way_out == WAY_DIRECT && cfg.epilogue != EPILOGUE_USER;
    if (is_direct)
        at.col -= misalignment(lane_start(array_c(p), at)) / bytes;
    arch_wait_for_predecessor();
    arch_launch_dependents();
    if (is_direct && p->terms & HAS_ADDEND)
        prefetch_vectors(&p->epilogue.inputs[PASS_LINEAR], at);

    int rows = least(work.m_end - work.m0, cfg.tile_m);
    ARCH_ROLLED
    for (int done = 0; done * cfg.warps_m < rows; done += cfg.frags_m, at.row += cfg.frags_m * cfg.warps_m) {
        uint32_t acc[cfg.acc_words];
        clear_words(acc, cfg.acc_words);
        ARCH_ROLLED
        for (int tile = 0; tile < work.k_tiles; tile++) {
            int64_t first_k = (int64_t)tile * cfg.tile_k;
            int depth = clamp(work.k_end - first_k, cfg.tile_k);
            if (done == 0 || work.k_tiles > 1) { /* one tile of k serves every pass */
                arch_shared_sync();              /* the lines before have been read */
                stage_lines(p, work, first_k, depth);
                arch_shared_sync(); /* and these are staged */
            }
            multiply_lines(acc, warp * warp_rows() + done, (int)arch_afresh(at.col - work.n0), depth);
        }
        if (is_direct)
            store_pass(p, at, acc);
        else
            finish_pass(p, at, acc);
    }
}
