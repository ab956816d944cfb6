/* A kernel of your own on gemmlet's arch layer: a transpose that streams past the caches.
 * transpose_gpu.cu runs it under CUDA or HIP, and transpose_emulator.c with no GPU at all. */
#ifndef TRANSPOSE_H
#define TRANSPOSE_H

#include <gemmlet/arch/primitives.h>

/* A block turns one square tile. A spare column in shared memory puts a column's elements in different banks.
 */
enum { SIDE = 32, PITCH = SIDE + 1, THREADS = SIDE * SIDE / 4, SHARED_BYTES = SIDE * PITCH * sizeof(float) };

struct transpose_params {
    const float *in; /* rows x cols; both are multiples of SIDE */
    float *out;      /* cols x rows */
    int64_t rows, cols;
};

ARCH_KERNEL(THREADS, 2) transpose(ARCH_GRID_CONSTANT struct transpose_params p)
{
    int64_t top = arch_block() / (p.cols / SIDE) * SIDE, left = arch_block() % (p.cols / SIDE) * SIDE;
    int line = arch_thread() / (SIDE / 4), quad = arch_thread() % (SIDE / 4);

    /* One 16-byte load. The tile's odd pitch calls for the store that needs only a float's alignment. */
    arch_f32x4 four = arch_vloada4_f32(ARCH_LOAD_CS, quad, p.in + (top + line) * p.cols + left);
    arch_vstore4_shared_f32(four, quad, arch_shared_base() + line * PITCH * sizeof(float));
    arch_block_sync();

    const float *tile = (const float *)arch_shared_pointer(arch_shared_base());
    for (int i = 0; i < 4; i++)
        four.e[i] = tile[(4 * quad + i) * PITCH + line];
    arch_vstorea4_f32(ARCH_STORE_CS, four, quad, p.out + (left + line) * p.rows + top);
}

#endif
