/* The multistage family's short way out, for C = alpha A B + beta addend with aligned rows. It is
 * straight-line code, with the general epilogue's steps and so its bits.
 *
 * Where C has the accumulators' type, each lane reads and writes its own in place. A 16-bit C has no addend
 * here, and passes through the warp's staging memory. So does an f32 C from tensor cores if it has none,
 * since in place each store would reach only a quarter of its cache lines. */
#include "gemm/kernel/epilogue/general.h"

/* A lane's way through a matrix. */
struct lane_walk {
    char *at; /* its first element in the row of fragments at hand */
    int64_t ld;
    int rows, cols; /* from its first element of all to the edges */
};

ARCH_DEVICE struct lane_walk open_walk(const struct array *matrix, int bytes, struct warp_tile tile, int row,
                                       int col)
{
    struct lane_walk walk = {matrix->data + (uint32_t)tile.batch * matrix->stride, matrix->ld,
                             tile.m_end - tile.row - row,
                             least(tile.n_end - tile.col, tile.frags * cfg.frag_n) - col};
    walk.at += (uint32_t)(tile.row + row) * walk.ld + (int64_t)(uint32_t)(tile.col + col) * bytes;
    return walk;
}

/* Reads or writes a lane's accumulators in row `i` of fragments, which must be the next. */
ARCH_DEVICE void move_runs(bool writes, struct lane_walk *walk, int i, uint32_t *words)
{
    int bytes = acc_run() * cfg.acc_bytes;
    ARCH_UNROLL
    for (int e = 0; e < cfg.frags_n * frag_accs(); e += acc_run(), words += bytes / 4) {
        int y = acc_row(0, e % frag_accs()), x = e / frag_accs() * cfg.frag_n + acc_col(0, e % frag_accs());
        char *at = walk->at + y * walk->ld + x * cfg.acc_bytes;
        bool inside = x < (i * cfg.frag_pitch + y < walk->rows ? walk->cols : 0);
        if (inside && writes)
            arch_store(store_policy(), bytes, at, words);
        else if (inside)
            arch_load(ARCH_LOAD_DEFAULT, bytes, words, at);
    }
    walk->at = moved_on(walk->at, cfg.frag_pitch * walk->ld);
}

/* The addend may be C itself, so no load can pass a store. Each round therefore loads all that registers can
 * hold. */
ARCH_DEVICE void store_in_place(const struct gemm_params *p, uint32_t *acc, struct warp_tile tile)
{
    int round = ((cfg.acc_words > 64 ? 32 : 64) + fragment_at(1, 0) - 1) / fragment_at(1, 0);
    int lane = fresh_lane(), row = acc_row(lane, 0), col = acc_col(lane, 0);
    struct lane_walk from = open_walk(&p->epilogue.inputs[PASS_LINEAR], cfg.acc_bytes, tile, row, col);
    struct lane_walk to = open_walk(array_c(p), cfg.acc_bytes, tile, row, col);
    ARCH_UNROLL
    for (int first = 0; first < cfg.frags_m; first += round) {
        ARCH_UNROLL
        for (int i = first; i < least(first + round, cfg.frags_m) && p->terms & HAS_ADDEND; i++) {
            uint32_t x[cfg.frags_n * cfg.frag_words], *z = acc + fragment_at(i, 0);
            clear_words(x, fragment_at(1, 0));
            move_runs(false, &from, i, x);
            ARCH_UNROLL
            for (int e = 0; e < cfg.frags_n * frag_accs(); e++)
                set_number(z, e, times_plus(false, p->beta, get_number(x, e), get_number(z, e)));
        }
        ARCH_UNROLL
        for (int i = first; i < least(first + round, cfg.frags_m); i++)
            move_runs(true, &to, i, acc + fragment_at(i, 0));
    }
}

ARCH_DEVICE void store_staged(const struct gemm_params *p, uint32_t *acc, struct warp_tile tile,
                              arch_shared staging)
{
    int bytes = arch_type_bytes(input_type());
    const struct layout layout = {bytes, cfg.frags_n, true, false};
    int lane = fresh_lane(), across = cfg.frags_n * cfg.frag_n * bytes / VEC_BYTES,
        jump = ARCH_LANES / across;
    struct lane_walk to =
        open_walk(array_c(p), bytes, tile, lane / across, lane % across * VEC_BYTES / bytes);
    int rows = to.cols > 0 ? to.rows : 0;
    ARCH_UNROLL
    for (int i = 0; i < cfg.frags_m; i++) {
        move_row(true, input_type(), layout, staging, lane, acc + fragment_at(i, 0));
        arch_warp_sync(); /* the row of fragments is staged */
        ARCH_UNROLL
        for (int y = 0; y < cfg.frag_m; y += jump, to.at += jump * to.ld) {
            uint32_t words[VEC_BYTES / 4];
            arch_shared_load(VEC_BYTES, words,
                             staging + join_offsets(staged_offset(lane * VEC_BYTES),
                                                    staged_offset(y * across * VEC_BYTES)));
            if (i * cfg.frag_pitch + y < rows)
                arch_store(store_policy(), VEC_BYTES, to.at, words);
        }
        arch_warp_sync(); /* and has been read */
    }
}

/* Whole warp. */
ARCH_DEVICE void direct_epilogue(const struct gemm_params *p, uint32_t *acc, struct warp_tile tile,
                                 arch_shared staging)
{
    scale_words_if_needed(p, p->alpha, acc, cfg.acc_words);
    bool may_stage = cfg.uses_mma && cfg.acc_bytes == 4 && cfg.frags_n == cfg.chunk_frags;
    if (adds_directly() && (!may_stage || p->terms & HAS_ADDEND))
        store_in_place(p, acc, tile);
    else
        store_staged(p, acc, tile, staging);
}
