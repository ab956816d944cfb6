/* The peer's gating kernel: C = activation(Z1) Z2 on 16-bit matrices. Each thread moves 16 bytes of each. */
#ifndef GEMMLET_TOOLS_PEER_GATING_KERNEL_H
#define GEMMLET_TOOLS_PEER_GATING_KERNEL_H

#include "arch/arch.h"

enum { GATING_THREADS = 256, GATING_VECTOR = 16 };

/* Lengths count 16-byte vectors. The activation is x / (1 + 2^(linear x + cubic x^3)), as SiLU and GELU's
 * tanh form are. */
struct gating_params {
    const char *z1, *z2;
    char *c;
    int64_t z_ld, c_ld;
    uint32_t row_vectors, vectors;
    float linear, cubic;
    bool is_bf16;
};

ARCH_DEVICE float gate_one(const struct gating_params *p, float x, float gate)
{
    return x * arch_reciprocal(1 + arch_exp2(x * (p->linear + p->cubic * x * x))) * gate;
}

ARCH_DEVICE void gate_vector(const struct gating_params *p, enum arch_type type, int64_t row, int64_t column)
{
    uint32_t x[4], gate[4];
    arch_load(ARCH_LOAD_NC, GATING_VECTOR, x, p->z1 + (row * p->z_ld + column) * GATING_VECTOR);
    arch_load(ARCH_LOAD_NC, GATING_VECTOR, gate, p->z2 + (row * p->z_ld + column) * GATING_VECTOR);
    ARCH_UNROLL
    for (int i = 0; i < 4; i++)
        x[i] = arch_narrow(type, gate_one(p, arch_widen(type, x[i]), arch_widen(type, gate[i])),
                           gate_one(p, arch_widen(type, x[i] >> 16), arch_widen(type, gate[i] >> 16)));
    arch_store(ARCH_STORE_DEFAULT, GATING_VECTOR, p->c + (row * p->c_ld + column) * GATING_VECTOR, x);
}

ARCH_KERNEL(GATING_THREADS, 4) gate_products(ARCH_GRID_CONSTANT struct gating_params p)
{
    uint32_t vector = (uint32_t)arch_block() * GATING_THREADS + (uint32_t)arch_thread();
    if (vector >= p.vectors)
        return;
    if (p.is_bf16)
        gate_vector(&p, ARCH_BF16, vector / p.row_vectors, vector % p.row_vectors);
    else
        gate_vector(&p, ARCH_F16, vector / p.row_vectors, vector % p.row_vectors);
}

#endif
