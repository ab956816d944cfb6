/* NVIDIA: ldmatrix, stmatrix and mma.sync. */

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

/* Each of these adds to 8 columns of accumulators. The numbers count A's and B's registers. */
#define NVIDIA_MMA_1_1(form, d, a, b)                                        \
    asm volatile("mma.sync.aligned." form " {%0, %1}, {%2}, {%3}, {%0, %1};" \
                 : "+r"((d)[0]), "+r"((d)[1])                                \
                 : "r"((a)[0]), "r"((b)[0]))

#define NVIDIA_MMA_2_1(form, d, a, b)                                                            \
    asm volatile("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};" \
                 : "+r"((d)[0]), "+r"((d)[1]), "+r"((d)[2]), "+r"((d)[3])                        \
                 : "r"((a)[0]), "r"((a)[1]), "r"((b)[0]))

#define NVIDIA_MMA_4_2(form, d, a, b)                                                                        \
    asm volatile("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : "+r"((d)[0]), "+r"((d)[1]), "+r"((d)[2]), "+r"((d)[3])                                    \
                 : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "r"((b)[0]), "r"((b)[1]))

#define NVIDIA_MMA(form)             \
    NVIDIA_MMA_4_2(form, acc, a, b); \
    NVIDIA_MMA_4_2(form, acc + 4, a, b + 2)

ARCH_DEVICE void nvidia_mma_f64(uint32_t *acc, const uint32_t *a_words, const uint32_t *b_words)
{
    double a[4], b[4], d[8];
    ARCH_UNROLL
    for (int i = 0; i < 8; i++)
        d[i] = ((nvidia_word_pair *)acc)[i];
    ARCH_UNROLL
    for (int i = 0; i < 4; i++) {
        a[i] = ((const nvidia_word_pair *)a_words)[i];
        b[i] = ((const nvidia_word_pair *)b_words)[i];
    }
#if NVIDIA_SM >= 900
    ARCH_UNROLL
    for (int i = 0; i < 8; i += 4)
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
                     "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+d"(d[i]), "+d"(d[i + 1]), "+d"(d[i + 2]), "+d"(d[i + 3])
                     : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[i / 2]), "d"(b[i / 2 + 1]));
#else
    ARCH_UNROLL
    for (int i = 0; i < 8; i++) /* the four quarters of the accumulators, for each half of k */
        asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                     : "+d"(d[i % 4 * 2]), "+d"(d[i % 4 * 2 + 1])
                     : "d"(a[i % 2 + i / 4 * 2]), "d"(b[(i & 2) + i / 4]));
#endif
    ARCH_UNROLL
    for (int i = 0; i < 8; i++)
        ((nvidia_word_pair *)acc)[i] = d[i];
}

/* Ada adds FP8's products with about 13 bits of fraction. So they are added apart, and promoted in f32. */
ARCH_DEVICE void nvidia_mma_fp8(enum arch_type type, uint32_t *sums, const uint32_t *a, const uint32_t *b)
{
    uint32_t acc[8] = {0};
    if (type == ARCH_E4M3) {
        NVIDIA_MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32");
    } else if (type == ARCH_E5M2) {
        NVIDIA_MMA("m16n8k32.row.col.f32.e5m2.e5m2.f32");
    } else if (type == ARCH_E4M3_E5M2) {
        NVIDIA_MMA("m16n8k32.row.col.f32.e4m3.e5m2.f32");
    } else {
        NVIDIA_MMA("m16n8k32.row.col.f32.e5m2.e4m3.f32");
    }
    ARCH_UNROLL
    for (int i = 0; i < 8; i++)
        sums[i] = arch_float_bits(arch_add(arch_as_float(sums[i]), arch_as_float(acc[i])));
}

ARCH_DEVICE void arch_mma(enum arch_type type, uint32_t *acc, const uint32_t *a, const uint32_t *b)
{
    if (type == ARCH_F16 && NVIDIA_SM < 800) {
        ARCH_UNROLL
        for (int i = 0; i < 4; i++) /* the two halves of the accumulators, for each half of k */
            NVIDIA_MMA_2_1("m16n8k8.row.col.f32.f16.f16.f32", acc + i % 2 * 4, a + (i & 2),
                           b + i % 2 * 2 + i / 2);
    } else if (type == ARCH_I8 && NVIDIA_SM < 800) {
        ARCH_UNROLL
        for (int i = 0; i < 8; i++) /* the four quarters */
            NVIDIA_MMA_1_1("m8n8k16.row.col.s32.s8.s8.s32", acc + i % 4 * 2, a + i % 2 + i / 4 * 2,
                           b + (i & 2) + i / 4);
    } else if (type == ARCH_F16) {
        NVIDIA_MMA("m16n8k16.row.col.f32.f16.f16.f32");
    } else if (type == ARCH_BF16) {
        NVIDIA_MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
    } else if (type == ARCH_TF32) {
        NVIDIA_MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
    } else if (type == ARCH_I8) {
        NVIDIA_MMA("m16n8k32.row.col.s32.s8.s8.s32");
    } else if (type == ARCH_F64) {
        nvidia_mma_f64(acc, a, b);
    } else if (arch_type_is_fp8(type) && ARCH_UNIT == ARCH_UNIT_MMA_FP8) {
        nvidia_mma_fp8(type, acc, a, b);
    } else {
        NVIDIA_REFUSE(arch_mma_takes_a_constant_type_that_the_target_has);
    }
}

ARCH_DEVICE uint64_t arch_subnormal_lanes(enum arch_type, const uint32_t *, int)
{
    NVIDIA_REFUSE(arch_subnormal_lanes_needs_ARCH_FLUSHING_MMA);
    return 0;
}

ARCH_DEVICE uint32_t arch_dot(enum arch_type, uint32_t, uint32_t, uint32_t)
{
    NVIDIA_REFUSE(arch_dot_needs_ARCH_DOT);
    return 0;
}

ARCH_DEVICE void arch_load_transposed(uint32_t *, const void *)
{
    NVIDIA_REFUSE(arch_load_transposed_needs_ARCH_TRANSPOSING_LOAD);
}
