/* The multistage family's load stage for quantised weights. A tile is a brick of each of its strips, and they
 * follow each other in shared memory. Strips past the edge keep what they held. */
#include "gemm/kernel/schedule/scheduler.h"

/* Starts this thread's vectors of a tile on their way, or without cp.async `finishes` by storing those it
 * holds. */
ARCH_DEVICE void move_bricks(bool finishes, const struct operand *operand, const struct array *input,
                             int scaling, struct work_tile work, uint32_t *held, arch_shared stage, int tile)
{
    int bytes = brick_bytes(scaling);
    const char *first = input->data + work.batch * input->stride + work.m0 * input->ld +
                        (int64_t)(work.k_begin + tile) * bytes;
    ARCH_UNROLL
    for (int copy = 0; copy < operand->copies; copy++) {
        uint32_t place = (copy * cfg.team_threads + arch_thread()) * VEC_BYTES;
        int strip = (int)(place / LARGEST_BRICK), byte = (int)(place % LARGEST_BRICK);
        if (tile >= work.k_tiles || byte >= bytes ||
            strip * BRICK_ROWS >= least(work.m_end - work.m0, operand->rows))
            continue;
        arch_shared to = stage + operand->offset + strip * bytes + byte;
        const char *from = first + strip * BRICK_ROWS * input->ld + byte;
        if (finishes)
            arch_shared_store(VEC_BYTES, to, held + 4 * copy);
        else if (ARCH_HAS(ARCH_ASYNC_COPY))
            arch_copy(load_policy(operand), VEC_BYTES, to, from, VEC_BYTES);
        else
            arch_load(load_policy(operand), VEC_BYTES, held + 4 * copy, from);
    }
}
