/* The epilogue of a thread that holds a whole fragment, cfg.frag_m rows of cfg.frag_n elements, and reaches
 * memory by itself. The steps and their roundings are the general epilogue's. */
#ifndef GEMMLET_GEMM_KERNEL_EPILOGUE_ELEMENTS_H
#define GEMMLET_GEMM_KERNEL_EPILOGUE_ELEMENTS_H

#include "gemm/kernel/epilogue/passes.h"

ARCH_DEVICE int tile_elements(void)
{
    return cfg.frag_m * cfg.frag_n;
}

ARCH_DEVICE bool holds_element(struct warp_tile at, int i)
{
    return at.row + i / cfg.frag_n < at.m_end && at.col + i % cfg.frag_n < at.n_end;
}

/* An output or an input that is shaped like C. */
ARCH_DEVICE struct strided strided_matrix(const struct array *matrix, int batch)
{
    int64_t bytes = cfg.acc_bytes >> is_narrow(matrix->type);
    struct strided seen = {batch_start(matrix, batch), matrix->by_rows ? matrix->ld : bytes,
                           matrix->by_rows ? bytes : matrix->ld, 0};
    return seen;
}

ARCH_DEVICE char *element_at(struct strided matrix, int row, int col)
{
    return matrix.data + (uint32_t)row * matrix.row_step + (uint32_t)col * matrix.step;
}

/* Past C's edge it reads the last row or column. */
ARCH_DEVICE void read_elements(struct strided matrix, int type, struct warp_tile at, uint32_t *x)
{
    ARCH_UNROLL
    for (int i = 0; i < tile_elements(); i++) {
        const char *from = element_at(matrix, least(at.row + i / cfg.frag_n, at.m_end - 1),
                                      least(at.col + i % cfg.frag_n, at.n_end - 1));
        if (is_narrow(type))
            arch_load(ARCH_LOAD_DEFAULT, cfg.acc_bytes / 2, x + i * cfg.acc_bytes / 4, from);
        else
            arch_load(ARCH_LOAD_DEFAULT, cfg.acc_bytes, x + i * cfg.acc_bytes / 4, from);
    }
    ARCH_UNROLL
    for (int i = 0; i < tile_elements() && is_narrow(type); i++)
        set_number(x, i, widen(type, x[i * cfg.acc_bytes / 4]));
}

/* `type` is a constant. A whole row that is aligned goes in vectors. */
ARCH_DEVICE void write_as(struct strided matrix, enum arch_type type, struct warp_tile at, const uint32_t *z)
{
    int bytes = arch_type_bytes(type), width = least(cfg.frag_n * bytes, VEC_BYTES);
    char *corner = element_at(matrix, at.row, at.col);
    bool whole = matrix.step == bytes && at.col + cfg.frag_n <= at.n_end &&
                 ((uint64_t)corner | matrix.row_step) % width == 0;
    ARCH_UNROLL
    for (int row = 0; row < cfg.frag_m;
         row++, corner += matrix.row_step, z += cfg.frag_n * cfg.acc_bytes / 4) {
        uint32_t words[2 * VEC_BYTES / 4];
        ARCH_UNROLL
        for (int w = 0; w < (cfg.frag_n * bytes + 3) / 4; w++)
            words[w] = bytes == cfg.acc_bytes ? z[w]
                       : bytes == 4 ? arch_float_bits((float)get_real(z, w))
                                    : arch_narrow(type, arch_as_float(z[2 * w]),
                                                  arch_as_float(z[least(2 * w + 1, cfg.frag_n - 1)]));
        if (at.row + row >= at.m_end)
            break;
        ARCH_UNROLL
        for (int byte = 0; byte < cfg.frag_n * bytes && whole; byte += width)
            arch_store(store_policy(), width, corner + byte, words + byte / 4);
        ARCH_UNROLL
        for (int col = 0; col < cfg.frag_n && !whole; col++) {
            uint32_t half = words[col * bytes / 4] >> col % 2 * 16;
            if (at.col + col < at.n_end)
                arch_store(store_policy(), bytes, corner + col * matrix.step,
                           bytes == 2 ? &half : words + col * bytes / 4);
        }
    }
}

ARCH_DEVICE void write_elements(struct strided matrix, int type, struct warp_tile at, const uint32_t *z)
{
    if (cfg.acc_bytes == 8 && type == ARCH_F64)
        write_as(matrix, ARCH_F64, at, z);
    else if (cfg.acc_bytes == 4 && type == ARCH_BF16)
        write_as(matrix, ARCH_BF16, at, z);
    else if (cfg.acc_bytes == 4 && type == ARCH_F16)
        write_as(matrix, ARCH_F16, at, z);
    else
        write_as(matrix, ARCH_F32, at, z);
}

/* Each element's product of its two scales, or sum of its two biases. */
ARCH_DEVICE void read_pair_elements(const struct vector_pair *pair, bool scales, bool exact,
                                    struct warp_tile at, uint32_t *x)
{
    ARCH_UNROLL
    for (int i = 0; i < tile_elements(); i++)
        set_number(x, i, exact ? 0 : number_of(scales ? 1 : -0.0));
    ARCH_ROLLED
    for (int side = 0; side < 2; side++) {
        const struct vector_param *vector = side ? &pair->cols : &pair->rows;
        struct strided spread = {(char *)vector->data + (uint32_t)at.batch * vector->stride,
                                 side ? 0 : vector->step, side ? vector->step : 0, 0};
        uint32_t values[cfg.frag_words];
        if (!vector->type)
            continue;
        read_elements(spread, vector->type, at, values);
        ARCH_UNROLL
        for (int i = 0; i < tile_elements(); i++)
            set_number(x, i,
                       scales ? times(get_number(x, i), get_number(values, i))
                              : plus(exact, get_number(x, i), get_number(values, i)));
    }
}

/* For floats: alpha and the scales. */
ARCH_DEVICE void scale_elements(const struct gemm_params *p, struct scalars s, struct warp_tile at,
                                uint32_t *z)
{
    uint32_t x[cfg.frag_words];
    integers_to_floats(z, tile_elements());
    read_pair_elements(&p->epilogue.scales[0], true, false, at, x);
    ARCH_UNROLL
    for (int i = 0; i < tile_elements(); i++) /* -0 lets beta C keep the sign of its zeros */
        set_number(z, i,
                   s.terms & HAS_NO_PRODUCT
                       ? number_of(s.terms & HAS_ADDEND ? -0.0 : 0.0)
                       : times_plus(false, times(s.alpha, get_number(x, i)), get_number(z, i), p->zero));
}

/* alpha, the scales and the biases. */
ARCH_DEVICE void apply_element_vectors(const struct gemm_params *p, struct scalars s, struct warp_tile at,
                                       uint32_t *z)
{
    uint32_t x[cfg.frag_words];
    if (is_exact(p))
        scale_words(true, s.alpha, 0, z, tile_elements());
    else
        scale_elements(p, s, at, z);
    read_pair_elements(&p->epilogue.biases[0], false, is_exact(p), at, x);
    ARCH_UNROLL
    for (int i = 0; i < tile_elements(); i++)
        set_number(z, i, plus(is_exact(p), get_number(z, i), get_number(x, i)));
}

ARCH_DEVICE void apply_element_user(const struct epilogue_params *f, struct warp_tile at, uint32_t *z)
{
    ARCH_UNROLL
    for (int i = 0; i < tile_elements(); i++)
        if (holds_element(at, i))
            set_number(
                z, i,
                user_element(f, get_real(z, i), at.batch, at.row + i / cfg.frag_n, at.col + i % cfg.frag_n));
}

/* Every term, in the general epilogue's passes. */
ARCH_DEVICE void element_epilogue(const struct gemm_params *p, struct scalars s, struct warp_tile at,
                                  uint32_t *z)
{
    const struct epilogue_params *f = &p->epilogue;
    ARCH_ROLLED
    for (int pass = s.terms & HAS_PARTIAL ? PASS_PARTIAL : PASS_LINEAR; pass <= PASS_FINAL; pass++) {
        if (pass == PASS_LINEAR)
            apply_element_vectors(p, s, at, z);
        if (s.terms & HAS_PARTIAL << pass) {
            uint32_t x[cfg.frag_words + 1]; /* with a spare word, as in apply_matrix */
            clear_words(x, cfg.frag_words);
            read_elements(strided_matrix(&f->inputs[pass], at.batch), f->inputs[pass].type, at, x);
            join_matrix(p, s.beta, pass, z, x);
        } else if (pass == PASS_FINAL && s.terms & HAS_ACTIVATION) {
            activate_chunk(p, z);
        }
        if (pass == PASS_FINAL && cfg.epilogue == EPILOGUE_USER)
            apply_element_user(f, at, z);
        if (pass == PASS_FINAL || (pass == PASS_LINEAR && s.terms & HAS_SAVE))
            write_elements(strided_matrix(&f->outputs[pass - PASS_LINEAR], at.batch),
                           f->outputs[pass - PASS_LINEAR].type, at, z);
    }
}

#endif
