/* NVIDIA: ldmatrix, stmatrix and mma.sync. */
#ifndef GEMMLET_ARCH_NVIDIA_MATRIX_H
#define GEMMLET_ARCH_NVIDIA_MATRIX_H

#define NVIDIA_LDMATRIX(op)                                                                 \
    if (count == 1)                                                                         \
        asm volatile(op ".x1.shared.b16 {%0}, [%1];" : "=r"(out[0]) : "r"(row) : "memory"); \
    else if (count == 2)                                                                    \
        asm volatile(op ".x2.shared.b16 {%0, %1}, [%2];"                                    \
                     : "=r"(out[0]), "=r"(out[1])                                           \
                     : "r"(row)                                                             \
                     : "memory");                                                           \
    else if (count == 4)                                                                    \
        asm volatile(op ".x4.shared.b16 {%0, %1, %2, %3}, [%4];"                            \
                     : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])               \
                     : "r"(row)                                                             \
                     : "memory");                                                           \
    else                                                                                    \
        NVIDIA_REFUSE(arch_ldmatrix_takes_a_constant_1_2_or_4_matrices)

ARCH_DEVICE void arch_ldmatrix(int count, bool transposed, uint32_t *out, arch_shared row)
{
    if (transposed) {
        NVIDIA_LDMATRIX("ldmatrix.sync.aligned.m8n8.trans");
    } else {
        NVIDIA_LDMATRIX("ldmatrix.sync.aligned.m8n8");
    }
}

#define NVIDIA_STMATRIX(op)                                                                              \
    if (count == 1)                                                                                      \
        asm volatile(op ".x1.shared.b16 [%0], {%1};" ::"r"(row), "r"(in[0]) : "memory");                 \
    else if (count == 2)                                                                                 \
        asm volatile(op ".x2.shared.b16 [%0], {%1, %2};" ::"r"(row), "r"(in[0]), "r"(in[1]) : "memory"); \
    else if (count == 4)                                                                                 \
        asm volatile(op ".x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row), "r"(in[0]), "r"(in[1]),     \
                     "r"(in[2]), "r"(in[3])                                                              \
                     : "memory");                                                                        \
    else                                                                                                 \
        NVIDIA_REFUSE(arch_stmatrix_takes_a_constant_1_2_or_4_matrices)

ARCH_DEVICE void arch_stmatrix(int count, bool transposed, arch_shared row, const uint32_t *in)
{
    if (transposed) {
        NVIDIA_STMATRIX("stmatrix.sync.aligned.m8n8.trans");
    } else {
        NVIDIA_STMATRIX("stmatrix.sync.aligned.m8n8");
    }
}

#define NVIDIA_MMA_K8(type, d, a, b)                                           \
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32." type "." type ".f32 " \
                 "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"         \
                 : "+r"((d)[0]), "+r"((d)[1]), "+r"((d)[2]), "+r"((d)[3])      \
                 : "r"((a)[0]), "r"((a)[1]), "r"((b)[0]))

#define NVIDIA_MMA_K16(type, d, a, b)                                              \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "    \
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : "+r"((d)[0]), "+r"((d)[1]), "+r"((d)[2]), "+r"((d)[3])          \
                 : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "r"((b)[0]), "r"((b)[1]))

ARCH_DEVICE void arch_mma(enum arch_type type, uint32_t *sums, const uint32_t *a, const uint32_t *b)
{
    if (type == ARCH_BF16) {
        NVIDIA_MMA_K16("bf16", sums, a, b);
        NVIDIA_MMA_K16("bf16", sums + 4, a, b + 2);
    } else if (type != ARCH_F16) {
        NVIDIA_REFUSE(arch_mma_takes_a_constant_f16_or_bf16);
    } else if (NVIDIA_SM >= 800) {
        NVIDIA_MMA_K16("f16", sums, a, b);
        NVIDIA_MMA_K16("f16", sums + 4, a, b + 2);
    } else {
        NVIDIA_MMA_K8("f16", sums, a, b);
        NVIDIA_MMA_K8("f16", sums + 4, a, b + 2);
        NVIDIA_MMA_K8("f16", sums, a + 2, b + 1);
        NVIDIA_MMA_K8("f16", sums + 4, a + 2, b + 3);
    }
}

#endif
