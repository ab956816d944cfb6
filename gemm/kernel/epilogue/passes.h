/* The general epilogue's arithmetic, on the accumulators of one chunk. */
#ifndef GEMMLET_GEMM_KERNEL_EPILOGUE_PASSES_H
#define GEMMLET_GEMM_KERNEL_EPILOGUE_PASSES_H

#include "gemm/kernel/epilogue/terms.h"
#include "gemm/kernel/epilogue/user.h"

struct scalars {
    number alpha, beta;
    int terms; /* the parameters', as a zero on the device changes them */
};

ARCH_DEVICE number load_scalar(const void *from, number otherwise)
{
    uint32_t words[2] = {(uint32_t)otherwise, (uint32_t)(otherwise >> 32)};
    if (from)
        arch_load(ARCH_LOAD_DEFAULT, cfg.acc_bytes, words, from);
    return get_number(words, 0);
}

ARCH_DEVICE bool is_zero(bool exact, number value)
{
    return exact || cfg.acc_bytes == 4 ? (uint32_t)value << !exact == 0 : value << 1 == 0;
}

ARCH_DEVICE struct scalars read_scalars(const struct gemm_params *p)
{
    struct scalars s = {p->alpha, p->beta, p->terms};
    if (!(s.terms & HAS_DEVICE_SCALARS))
        return s;
    s.alpha = load_scalar(p->epilogue.device_alpha, s.alpha);
    s.beta = load_scalar(p->epilogue.device_beta, s.beta);
    if (p->epilogue.device_beta && is_zero(is_exact(p), s.beta))
        s.terms &= ~HAS_ADDEND;
    if (is_zero(is_exact(p), s.alpha))
        s.terms |= HAS_NO_PRODUCT;
    s.terms = (int)arch_broadcast((uint32_t)s.terms);
    return s;
}

/* z times its scales and alpha, or z plus its biases. */
ARCH_DEVICE void apply_pair(const struct gemm_params *p, arch_shared staging, enum pair_join join,
                            number alpha, uint32_t *z)
{
    int lane = fresh_lane();
    ARCH_UNROLL
    for (int j = 0; j < cfg.chunk_frags; j++, z += cfg.frag_words) {
        uint32_t x[cfg.frag_words];
        join_pair(p, staging, lane, 0, j, join, alpha, x);
        ARCH_UNROLL
        for (int i = 0; i < frag_accs(); i++)
            set_number(z, i,
                       join == JOIN_SCALES ? times_plus(false, get_number(x, i), get_number(z, i), p->zero)
                                           : plus(is_exact(p), get_number(z, i), get_number(x, i)));
    }
}

ARCH_DEVICE void scale_chunk(const struct gemm_params *p, struct scalars s, struct chunk chunk, int product,
                             uint32_t *z)
{
    const struct vector_pair *pair = &p->epilogue.scales[product];
    if (is_exact(p)) {
        scale_words(true, s.alpha, 0, z, chunk_words());
        return;
    }
    integers_to_floats(z, chunk_words());
    if (!(s.terms & (HAS_SCALES << product | HAS_NO_PRODUCT))) {
        scale_words_if_needed(p, s.alpha, z, chunk_words());
    } else if (s.terms & HAS_NO_PRODUCT) { /* -0 lets beta C keep the sign of its zeros */
        ARCH_UNROLL
        for (int i = 0; i < cfg.chunk_frags * frag_accs(); i++)
            set_number(z, i, number_of(s.terms & HAS_ADDEND ? -0.0F : 0.0F));
    } else {
        stage_pair(p, pair, load_pair(pair, chunk.at), chunk.staging, true);
        apply_pair(p, chunk.staging, JOIN_SCALES, s.alpha, z);
    }
}

ARCH_DEVICE void add_biases(const struct gemm_params *p, struct pair_values values, struct chunk chunk,
                            int product, uint32_t *z)
{
    const struct vector_pair *pair = &p->epilogue.biases[product];
    stage_pair(p, pair, values, chunk.staging, false);
    if (!pair->rows.type && arch_type_bytes(input_type()) == 2) /* the usual layer */
        apply_pair(p, chunk.staging, JOIN_COLS, 0, z);
    else
        apply_pair(p, chunk.staging, JOIN_BIASES, 0, z);
}

/* For one fragment: z plus the earlier panels' sums, z plus beta times the addend, or z times the derivative
 * at a matrix. `x` has the matrix's values. */
ARCH_DEVICE void join_matrix(const struct gemm_params *p, number beta, int pass, uint32_t *z, uint32_t *x)
{
    bool exact = is_exact(p) || (cfg.type == ARCH_I8 && pass == PASS_PARTIAL);
    if (pass == PASS_PARTIAL)
        beta = exact ? 1 : number_of(1);
    if (pass != PASS_FINAL) {
        ARCH_UNROLL
        for (int i = 0; i < frag_accs(); i++)
            set_number(z, i, times_plus(exact, beta, get_number(x, i), get_number(z, i)));
    } else if (cfg.acc_bytes == 8) {
        ARCH_ROLLED
        for (int turn = 0; turn < frag_accs(); turn++) {
            set_number(x, 0, number_of(derivative64(p->epilogue.activation, get_real(x, 0))));
            rotate_words(x, cfg.frag_words, 2);
        }
        bool is_relu = p->epilogue.activation == ACTIVATION_RELU;
        ARCH_UNROLL
        for (int i = 0; i < frag_accs(); i++)
            set_number(z, i, is_relu && !get_number(x, i) ? 0 : times(get_number(z, i), get_number(x, i)));
    } else {
        times_derivative(p->epilogue.activation, z, x, cfg.frag_words);
    }
}

ARCH_DEVICE void apply_matrix(const struct gemm_params *p, number beta, struct chunk chunk, int pass,
                              uint32_t *z)
{
    const struct array *matrix = &p->epilogue.inputs[pass];
    fetch_chunk(matrix, chunk);
    ARCH_ROLLED
    for (int j = 0; j < cfg.chunk_frags; j++) {
        /* One word is spare, or NVRTC shares local memory between this and an array of the same size. */
        uint32_t x[cfg.frag_words + 1];
        unstage_fragment(matrix, chunk.staging, x, j);
        join_matrix(p, beta, pass, z, x);
        rotate_words(z, chunk_words(), cfg.frag_words);
    }
}

ARCH_DEVICE void activate_chunk(const struct gemm_params *p, uint32_t *z)
{
    if (cfg.acc_bytes == 8) {
        ARCH_ROLLED
        for (int turn = 0; turn < chunk_words() / 2; turn++) {
            set_number(z, 0, number_of(activate64(p->epilogue.activation, get_real(z, 0))));
            rotate_words(z, chunk_words(), 2);
        }
    } else if (is_exact(p)) { /* ReLU is the only one */
        ARCH_UNROLL
        for (int w = 0; w < chunk_words(); w++)
            z[w] = (int32_t)z[w] > 0 ? z[w] : 0;
    } else {
        activate(p->epilogue.activation, z, chunk_words());
    }
}

/* The user's function sees only elements of C, at the caller's own coordinates. */
ARCH_DEVICE number user_element(const struct epilogue_params *f, double z, int batch, int row, int col)
{
    int64_t down = f->first_row + row, across = f->first_col + col;
    return number_of(user_function(&f->user, z, f->swapped ? across : down, f->swapped ? down : across,
                                   f->first_batch + batch));
}

ARCH_DEVICE void apply_user_function(const struct gemm_params *p, struct chunk chunk, uint32_t *z)
{
    int lane = fresh_lane();
    ARCH_ROLLED
    for (int j = 0; j < cfg.chunk_frags; j++) {
        ARCH_UNROLL
        for (int i = 0; i < frag_accs(); i++) {
            int row = acc_row(lane, i), col = j * cfg.frag_n + acc_col(lane, i);
            if (row < chunk.rows && col < chunk.cols)
                set_number(z, i,
                           user_element(&p->epilogue, get_real(z, i), chunk.at.batch, chunk.at.row + row,
                                        chunk.at.col + col));
        }
        rotate_words(z, chunk_words(), cfg.frag_words);
    }
}

#endif
