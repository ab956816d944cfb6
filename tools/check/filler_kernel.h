/* Writes a check's values on the device: bit for bit those that check_buffer_drawn gives on the host. */
#ifndef GEMMLET_TOOLS_CHECK_FILLER_KERNEL_H
#define GEMMLET_TOOLS_CHECK_FILLER_KERNEL_H

#include "arch/arch.h"
#include "tools/common/random_at.h"

enum { FILLER_THREADS = 256, FILLER_BINS = 4096 };

struct filler_bin {
    uint64_t start; /* the bits of an element, or if the values are continuous of a double */
    double width;
};

/* The fields are those of a check_buffer, but count each part of a complex element. */
struct filler_params {
    char *memory;
    const struct filler_bin *bins;
    uint64_t seed;
    int64_t entries, lines, width, ld, stride, first;
    int element_bytes;
    int stagger; /* the step by which entries are staggered, or 0 */
    bool continuous;
};

ARCH_DEVICE uint64_t filler_draw(const struct filler_params *p, int64_t index)
{
    uint64_t bits = random_at(p->seed, (uint64_t)index);
    struct filler_bin bin = p->bins[bits % FILLER_BINS];
    if (!p->continuous)
        return bin.start;
    uint64_t place = bits / FILLER_BINS;
    double value = arch_fma64((double)place * 0x1p-52, bin.width, arch_as_double(bin.start));
    return p->element_bytes == 8 ? arch_double_bits(value) : arch_float_bits((float)value);
}

ARCH_KERNEL(FILLER_THREADS, 4) fill_values(ARCH_GRID_CONSTANT struct filler_params p)
{
    int64_t count = p.entries * p.lines * p.width, step = (int64_t)arch_blocks() * FILLER_THREADS;
    for (int64_t i = (int64_t)arch_block() * FILLER_THREADS + arch_thread(); i < count; i += step) {
        int64_t line = i / p.width, slot = line / p.lines;
        int64_t stagger = p.stagger * (int64_t)((p.seed + (uint64_t)slot) % 4);
        int64_t at = p.first + slot * p.stride + stagger + line % p.lines * p.ld + i % p.width;
        uint64_t bits = filler_draw(&p, i);
        if (p.element_bytes == 1)
            ((uint8_t *)p.memory)[at] = (uint8_t)bits;
        else if (p.element_bytes == 2)
            ((uint16_t *)p.memory)[at] = (uint16_t)bits;
        else if (p.element_bytes == 4)
            ((uint32_t *)p.memory)[at] = (uint32_t)bits;
        else
            ((uint64_t *)p.memory)[at] = bits;
    }
}

#endif
