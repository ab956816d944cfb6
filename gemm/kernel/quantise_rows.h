/* The kernel of gemmlet_quantise. A thread makes one 16-byte vector of e4m3, and the neighbours that share a
 * scale find their largest magnitude through shared memory. */

#include "gemm/kernel/common.h"
#include "gemm/kernel/quantise_params.h"

enum { F32_INFINITY = 0x7f800000, F32_MAGNITUDE = 0x7fffffff };

/* Rounds to nearest even. A finite `value` must not round beyond 448, and any other gives NaN. */
ARCH_DEVICE uint32_t round_to_e4m3(float value)
{
    uint32_t bits = arch_float_bits(value), size = bits & F32_MAGNITUDE;
    /* The last place of 2^14 is that of e4m3's subnormals. */
    uint32_t subnormal = arch_float_bits(arch_add(arch_as_float(size), 16384.0F)) & 15;
    uint32_t normal = ((size + 0x7ffff + (size >> 20 & 1)) >> 20) - ((127 - 7) << 3);
    return size >= F32_INFINITY ? 0x7f : (bits >> 31 << 7) | (size < (127 - 6) << 23 ? subnormal : normal);
}

/* The first `count` of a thread's elements, and zeros for the rest. */
ARCH_DEVICE void load_activations(const struct quantise_params *p, const char *from, int count, float *x)
{
    uint32_t pairs[VEC_BYTES / 2];
    clear_words(pairs, VEC_BYTES / 2);
    if (count == VEC_BYTES && p->from.across == 2 && !misalignment(from)) {
        arch_load(ARCH_LOAD_DEFAULT, VEC_BYTES, pairs, from);
        arch_load(ARCH_LOAD_DEFAULT, VEC_BYTES, pairs + 4, from + VEC_BYTES);
    } else {
        ARCH_UNROLL
        for (int i = 0; i < VEC_BYTES; i++) {
            uint32_t half = 0;
            if (i < count)
                arch_load(ARCH_LOAD_DEFAULT, 2, &half, from + i * p->from.across);
            pairs[i / 2] |= half << i % 2 * 16;
        }
    }
    ARCH_UNROLL
    for (int i = 0; i < VEC_BYTES; i++) {
        uint32_t half = pairs[i / 2] >> i % 2 * 16;
        x[i] = p->type == ARCH_F16 ? arch_widen(ARCH_F16, half) : arch_widen(ARCH_BF16, half);
    }
}

/* Whole warp. The scale of this thread's elements and its neighbours'. Magnitudes compare as their bits do.
 */
ARCH_DEVICE float shared_scale(const struct quantise_params *p, const float *x)
{
    uint32_t largest = arch_float_bits(1e-4F), others[QUANTISE_THREADS];
    ARCH_UNROLL
    for (int i = 0; i < VEC_BYTES; i++) {
        uint32_t size = arch_float_bits(x[i]) & F32_MAGNITUDE;
        largest = size > largest && size < F32_INFINITY ? size : largest;
    }
    arch_shared_store(4, arch_shared_base() + 4 * arch_thread(), &largest);
    arch_warp_sync(); /* the neighbours' are there */
    arch_shared first = arch_shared_base() + 4 * (arch_thread() & -QUANTISE_THREADS);
    arch_shared_load(VEC_BYTES, others, first);
    arch_shared_load(VEC_BYTES, others + 4, first + VEC_BYTES);
    ARCH_UNROLL
    for (int i = 0; i < QUANTISE_THREADS; i++)
        largest = others[i] > largest ? others[i] : largest;
    uint32_t scale = arch_float_bits(arch_as_float(largest) / 448.0F);
    return arch_as_float(p->powers_of_two ? (scale + 0x7fffff) & F32_INFINITY : scale);
}

ARCH_KERNEL(cfg.threads, cfg.blocks) gemmlet_quantise_rows(ARCH_GRID_CONSTANT struct quantise_params params)
{
    const struct quantise_params *p = &params;
    int64_t unit = ((p->first_block + arch_block()) * PACK_THREADS + arch_thread()) / QUANTISE_THREADS;
    int64_t row = unit / p->row_scales, block = unit - row * p->row_scales;
    int64_t col = block * SCALE_BLOCK + (int64_t)(arch_thread() % QUANTISE_THREADS * VEC_BYTES);
    int count = row < p->m ? clamp(p->k - col, VEC_BYTES) : 0;
    float x[VEC_BYTES];
    arch_wait_for_predecessor();
    arch_launch_dependents();
    load_activations(p, p->from.data + (count ? row * p->from.down + col * p->from.across : 0), count, x);
    float scale = shared_scale(p, x);
    if (count == 0)
        return;
    uint32_t words[4] = {0, 0, 0, 0}, scale_bits = arch_float_bits(scale);
    ARCH_UNROLL
    for (int i = 0; i < VEC_BYTES; i++)
        words[i / 4] |= round_to_e4m3(x[i] / scale) << i % 4 * 8;
    if (col % SCALE_BLOCK == 0)
        arch_store(ARCH_STORE_DEFAULT, 4, p->scales.data + row * p->scales.down + block * p->scales.across,
                   &scale_bits);
    char *to = p->values.data + row * p->values.down + col * p->values.across;
    if (count == VEC_BYTES && p->values.across == 1 && !misalignment(to)) {
        arch_store(ARCH_STORE_DEFAULT, VEC_BYTES, to, words);
        return;
    }
    ARCH_UNROLL
    for (int i = 0; i < VEC_BYTES; i++) {
        uint32_t byte = words[i / 4] >> i % 4 * 8;
        if (i < count)
            arch_store(ARCH_STORE_DEFAULT, 1, to + i * p->values.across, &byte);
    }
}
