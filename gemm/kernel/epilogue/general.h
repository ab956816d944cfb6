/* The general epilogue: any terms, on any target, in one rolled loop over a warp's chunks.
 *
 * Each warp finishes its own accumulators through its own staging memory, so no barrier wider than a warp is
 * needed. A `boxed` chunk leaves by a TMA store. */
#ifndef GEMMLET_GEMM_KERNEL_EPILOGUE_GENERAL_H
#define GEMMLET_GEMM_KERNEL_EPILOGUE_GENERAL_H

#include "gemm/kernel/epilogue/passes.h"
#include "gemm/kernel/epilogue/store_tma.h"
#include "gemm/kernel/mma/step.h"

/* The clamped gate is G sigmoid(s G) (U + 1), which is SiLU(s G) (U + 1) / s. G is z and U the second
 * product, once they are clamped. */
ARCH_DEVICE void clamp_gate(const struct gemm_params *p, uint32_t *z, bool is_second)
{
    const double steepness = 1.702;
    ARCH_UNROLL
    for (int i = 0; i < cfg.chunk_frags * frag_accs(); i++) {
        double x = get_real(z, i), limit = p->gate_limit;
        number clamped = x > limit                 ? number_of(limit)
                         : is_second && x < -limit ? number_of(-limit)
                                                   : get_number(z, i);
        set_number(z, i,
                   is_second ? times(plus(false, clamped, number_of(1)), number_of(1 / steepness))
                             : times(clamped, number_of(steepness)));
    }
}

/* The gated form: z times the second product, which has scales and biases of its own. */
ARCH_DEVICE void apply_gate(const struct gemm_params *p, struct scalars s, struct chunk chunk, uint32_t *z,
                            uint32_t *gate)
{
    scale_chunk(p, s, chunk, 1, gate);
    if (s.terms & HAS_BIASES << 1)
        add_biases(p, load_pair(&p->epilogue.biases[1], chunk.at), chunk, 1, gate);
    if (p->gate_limit > 0)
        clamp_gate(p, gate, true);
    ARCH_UNROLL
    for (int i = 0; i < cfg.chunk_frags * frag_accs(); i++)
        set_number(z, i, times(get_number(z, i), get_number(gate, i)));
}

/* All that a pass does to z before it is written. */
ARCH_DEVICE void apply_pass(const struct gemm_params *p, struct scalars s, struct chunk chunk, int pass,
                            uint32_t *z)
{
    if (pass == PASS_FINAL && cfg.products > 1 && p->gate_limit > 0)
        clamp_gate(p, z, false);
    if (s.terms & HAS_PARTIAL << pass)
        apply_matrix(p, s.beta, chunk, pass, z);
    else if (pass == PASS_FINAL && s.terms & HAS_ACTIVATION)
        activate_chunk(p, z);
    if (pass == PASS_FINAL && cfg.epilogue == EPILOGUE_USER)
        apply_user_function(p, chunk, z);
    if (pass == PASS_FINAL && cfg.products > 1)
        apply_gate(p, s, chunk, z, z + fragment_at(1, 0));
}

/* The passes share their code for reading a matrix and for writing one. A plain product jumps over all
 * the rest at once, since in a short kernel every jump is a miss in the instruction cache. `biases` holds
 * this chunk's, and is left loading those of the chunk at `next`. */
ARCH_DEVICE void finish_chunk(const struct gemm_params *p, struct target c, struct scalars s,
                              struct chunk chunk, struct warp_tile next, struct pair_values *biases,
                              bool boxed, uint32_t *z)
{
    bool plain = !s.terms && cfg.epilogue != EPILOGUE_USER && cfg.products == 1 && cfg.type != ARCH_I8;
    int scaled = s.terms & (HAS_ADDEND | HAS_SAVE) ? PASS_LINEAR : PASS_FINAL; /* alpha precedes this pass */
    ARCH_ROLLED
    for (int pass = s.terms & HAS_PARTIAL ? PASS_PARTIAL : scaled; pass <= PASS_FINAL;
         pass = pass < scaled ? scaled : pass + 1) {
        if (plain) {
            scale_words_if_needed(p, s.alpha, z, chunk_words());
        } else {
            if (pass == (int)arch_broadcast((uint32_t)scaled)) { /* or that turn would get code of its own */
                scale_chunk(p, s, chunk, 0, z);
                if (s.terms & HAS_BIASES) {
                    add_biases(p, *biases, chunk, 0, z);
                    *biases = load_pair(&p->epilogue.biases[0], next);
                }
            }
            apply_pass(p, s, chunk, pass, z);
        }
        if (boxed && pass == PASS_FINAL) {
            arch_warp_sync(); /* the staging memory is free */
            move_c_box(p, true, input_type(), z, cfg.chunk_frags, chunk.staging);
            send_box(c, chunk.staging, chunk.at.row, chunk.at.col, p->c_mapping.by_rows);
        } else if (pass == PASS_FINAL || (pass == PASS_LINEAR && s.terms & HAS_SAVE)) {
            store_chunk(&p->epilogue.outputs[pass - PASS_LINEAR], chunk, z);
        }
    }
}

/* Whole warp. `c` matters only to a kernel with TMA stores. An empty group's zeros meet no scale, which might
 * be Inf. */
ARCH_DEVICE void general_epilogue(const struct gemm_params *p, struct target c, uint32_t *acc,
                                  struct warp_tile tile, struct pair_values biases, arch_shared staging,
                                  bool is_empty)
{
    if (!mma_convert(p, acc, tile, is_exact(p)))
        return;
    if (cfg.box_frags)
        await_boxes(0); /* the last tile has left the staging memory */
    bool boxed = cfg.box_frags && c.map;
    struct scalars scalars = read_scalars(p);
    if (cfg.grouped && is_empty)
        scalars.terms |= HAS_NO_PRODUCT;
    struct chunk_walk walk = {tile, 0, 0};
    int box = 0; /* its offset in the staging memory */
    ARCH_ROLLED
    do {
        if (boxed)
            await_boxes(1);
        bool skipped = fix_up_skips(p, walk.next, cfg.frag_m, chunk_cols());
        struct chunk chunk = take_chunk(&walk, tile, acc, staging + box);
        chunk.rows = skipped ? 0 : chunk.rows;
        box ^= boxed ? cfg.staging_bytes / 2 : 0;
        finish_chunk(p, c, scalars, chunk, walk.next, &biases, boxed, acc);
    } while (has_chunk(&walk));
}

#endif
