/* What follows the linear epilogue in a kernel that `activates`: saving z, and then an activation or its
 * derivative.
 *
 * It is straight-line code for the usual layer. Every matrix is aligned, row-major and of the inputs' 16-bit
 * type, and the activation is not GELU's erf form. The arithmetic is the general epilogue's, so the bits are
 * too. */
#include "gemm/kernel/epilogue/activation.h"
#include "gemm/kernel/epilogue/linear.h"

ARCH_DEVICE void derive_strips(const struct warpgroup_params *w, uint32_t *acc, struct warp_tile tile,
                               struct staging *staging)
{
    int activation = w->gemm.epilogue.activation, words = cfg.strip_frags * 8;
    ARCH_UNROLL
    for (int strip = 0; strip < strip_count(); strip++, acc += words) {
        uint32_t x[MOST_STRIP_WORDS];
        read_usual_strip(w, tile, staging, strip, x);
        if (activation == ACTIVATION_RELU) {
            times_derivative(ACTIVATION_RELU, acc, x, words);
            continue;
        }
        ARCH_UNROLL
        for (int i = 0; i < words; i++)
            acc[i] = arch_float_bits(arch_multiply(
                arch_as_float(acc[i]), smooth_derivative(activation, false, arch_as_float(x[i]))));
    }
    arch_warp_sync(); /* every lane has read the matrix */
}

/* Whole warp. Leaves the staging memory free. */
ARCH_DEVICE void finish_activated(const struct warpgroup_params *w, uint32_t *acc, struct warp_tile tile,
                                  struct staging *staging)
{
    const struct gemm_params *p = &w->gemm;
    if (p->terms & HAS_SAVE)
        store_boxes(find_target(w, w->saved_maps, w->saved_planes, &p->epilogue.outputs[0], tile), acc, tile,
                    staging->start, true);
    if (p->terms & HAS_DERIVATIVE) {
        derive_strips(w, acc, tile, staging);
    } else if (p->epilogue.activation == ACTIVATION_RELU) {
        activate(ACTIVATION_RELU, acc, cfg.acc_words);
    } else if (p->epilogue.activation) {
        ARCH_UNROLL
        for (int i = 0; i < cfg.acc_words; i++)
            acc[i] = smooth_activation(p->epilogue.activation, false, acc[i]);
    }
    await_boxes(0);
}
