/* AMD: MFMA, WMMA and dot products. */

/* The type, the elements of the builtin's operands and accumulators, and its call on x, y and z. A builtin
 * that the target lacks fails even in a dead branch, so the preprocessor chooses. */
// clang-format off
#if defined(__gfx90a__)
#define AMD_PRODUCTS(X) \
    X(ARCH_F16, _Float16, float, mfma_f32_16x16x16f16(x, y, z, 0, 0, 0)) \
    X(ARCH_BF16, short, float, mfma_f32_16x16x16bf16_1k(x, y, z, 0, 0, 0)) \
    X(ARCH_F32, float, float, mfma_f32_16x16x4f32(x[0], y[0], z, 0, 0, 0)) \
    X(ARCH_F64, double, double, mfma_f64_16x16x4f64(x[0], y[0], z, 0, 0, 0)) \
    X(ARCH_I8, int, int, mfma_i32_16x16x16i8(x[0], y[0], z, 0, 0, 0))
#elif defined(__gfx942__)
#define AMD_PRODUCTS(X) \
    X(ARCH_F16, _Float16, float, mfma_f32_16x16x16f16(x, y, z, 0, 0, 0)) \
    X(ARCH_BF16, short, float, mfma_f32_16x16x16bf16_1k(x, y, z, 0, 0, 0)) \
    X(ARCH_TF32, float, float, mfma_f32_16x16x8_xf32(x, y, z, 0, 0, 0)) \
    X(ARCH_F32, float, float, mfma_f32_16x16x4f32(x[0], y[0], z, 0, 0, 0)) \
    X(ARCH_F64, double, double, mfma_f64_16x16x4f64(x[0], y[0], z, 0, 0, 0)) \
    X(ARCH_I8, long, int, mfma_i32_16x16x32_i8(x[0], y[0], z, 0, 0, 0))
#elif defined(__gfx950__)
#define AMD_PRODUCTS(X) \
    X(ARCH_F16, _Float16, float, mfma_f32_16x16x32_f16(x, y, z, 0, 0, 0)) \
    X(ARCH_BF16, __bf16, float, mfma_f32_16x16x32_bf16(x, y, z, 0, 0, 0)) \
    X(ARCH_F32, float, float, mfma_f32_16x16x4f32(x[0], y[0], z, 0, 0, 0)) \
    X(ARCH_F64, double, double, mfma_f64_16x16x4f64(x[0], y[0], z, 0, 0, 0)) \
    X(ARCH_I8, int, int, mfma_i32_16x16x64_i8(x, y, z, 0, 0, 0)) \
    X(ARCH_E4M3, long, float, mfma_f32_16x16x32_fp8_fp8(x[0], y[0], z, 0, 0, 0)) \
    X(ARCH_E5M2, long, float, mfma_f32_16x16x32_bf8_bf8(x[0], y[0], z, 0, 0, 0)) \
    X(ARCH_E4M3_E5M2, long, float, mfma_f32_16x16x32_fp8_bf8(x[0], y[0], z, 0, 0, 0)) \
    X(ARCH_E5M2_E4M3, long, float, mfma_f32_16x16x32_bf8_fp8(x[0], y[0], z, 0, 0, 0))
#elif defined(__GFX11__)
#define AMD_PRODUCTS(X) \
    X(ARCH_F16, _Float16, float, wmma_f32_16x16x16_f16_w32(x, y, z)) \
    X(ARCH_BF16, short, float, wmma_f32_16x16x16_bf16_w32(x, y, z)) \
    X(ARCH_I8, int, int, wmma_i32_16x16x16_iu8_w32(true, x, true, y, z, false))
#elif defined(__GFX12__)
#define AMD_PRODUCTS(X) \
    X(ARCH_F16, _Float16, float, wmma_f32_16x16x16_f16_w32_gfx12(x, y, z)) \
    X(ARCH_BF16, short, float, wmma_f32_16x16x16_bf16_w32_gfx12(x, y, z)) \
    X(ARCH_I8, int, int, wmma_i32_16x16x16_iu8_w32_gfx12(true, x, true, y, z, false)) \
    X(ARCH_E4M3, int, float, wmma_f32_16x16x16_fp8_fp8_w32_gfx12(x, y, z)) \
    X(ARCH_E5M2, int, float, wmma_f32_16x16x16_bf8_bf8_w32_gfx12(x, y, z)) \
    X(ARCH_E4M3_E5M2, int, float, wmma_f32_16x16x16_fp8_bf8_w32_gfx12(x, y, z)) \
    X(ARCH_E5M2_E4M3, int, float, wmma_f32_16x16x16_bf8_fp8_w32_gfx12(x, y, z))
#else
#define AMD_PRODUCTS(X)
#endif
// clang-format on

/* Declares `name`, a vector of `element` that holds `count` words, and `name_words`, its bits as words. */
#define AMD_VECTOR(name, element, words, count)                                                    \
    typedef element name##_vector __attribute__((ext_vector_type(4 * (count) / sizeof(element)))); \
    typedef uint32_t name##_bits __attribute__((ext_vector_type(count)));                          \
    name##_bits name##_words;                                                                      \
    ARCH_UNROLL                                                                                    \
    for (int i = 0; i < (count); i++)                                                              \
        name##_words[i] = (words)[i];                                                              \
    name##_vector name = __builtin_bit_cast(name##_vector, name##_words)

/* The compiler leaves MFMA where it stands, but would put WMMA off. */
#define AMD_PRODUCT(id, element, acc_type, call)                                             \
    case id: {                                                                               \
        const int count = ARCH_MMA_SIDE * ARCH_MMA_SIDE / ARCH_LANES * sizeof(acc_type) / 4; \
        AMD_VECTOR(x, element, a, arch_mma_words(ARCH_UNIT, id));                            \
        AMD_VECTOR(y, element, b, arch_mma_words(ARCH_UNIT, id));                            \
        AMD_VECTOR(z, acc_type, acc, count);                                                 \
        z = __builtin_amdgcn_##call;                                                         \
        if (!arch_unit_is_mfma(ARCH_UNIT))                                                   \
            AMD_COMPUTE_NOW(z);                                                              \
        z_words = __builtin_bit_cast(z_bits, z);                                             \
        ARCH_UNROLL                                                                          \
        for (int i = 0; i < count; i++)                                                      \
            acc[i] = z_words[i];                                                             \
        break;                                                                               \
    }

ARCH_DEVICE void arch_mma(enum arch_type type, uint32_t *acc, const uint32_t *a, const uint32_t *b)
{
    (void)acc, (void)a, (void)b;
    switch (type) {
        AMD_PRODUCTS(AMD_PRODUCT)
    default:
        AMD_REFUSE(mma, "arch_mma needs a constant type that this target's MMA takes");
    }
}

/* Doubling drops an element's sign, and taking 1 off then makes zero the largest: two instructions a word. */
ARCH_DEVICE uint64_t arch_subnormal_lanes(enum arch_type type, const uint32_t *words, int count)
{
    (void)type, (void)words, (void)count;
#if defined(__gfx90a__)
    uint32_t least = ~0U, doubled_normal = type == ARCH_F16 ? 0x800 : 0x100;
    ARCH_UNROLL
    for (int w = 0; w < count; w++) {
        uint32_t keys;
        asm("v_pk_mad_u16 %1, %2, 2, -1 op_sel_hi:[1,0,0]\n\tv_pk_min_u16 %0, %0, %1"
            : "+v"(least), "=&v"(keys)
            : "v"(words[w]));
    }
    return __builtin_amdgcn_uicmp(least >> 16 < (least & 0xffff) ? least >> 16 : least & 0xffff,
                                  doubled_normal - 1, 36 /* unsigned less than */);
#else
    AMD_REFUSE(subnormal_lanes, "arch_subnormal_lanes needs ARCH_FLUSHING_MMA, which this target lacks");
    return 0;
#endif
}

ARCH_DEVICE uint32_t arch_dot(enum arch_type type, uint32_t a, uint32_t b, uint32_t acc)
{
    (void)type, (void)a, (void)b;
#if defined(__gfx906__) || defined(__gfx1030__)
    typedef _Float16 pair __attribute__((ext_vector_type(2)));
    if (type == ARCH_I8)
        return (uint32_t)__builtin_amdgcn_sdot4((int)a, (int)b, (int)acc, false);
    if (type == ARCH_F16)
        return arch_float_bits(__builtin_amdgcn_fdot2(
            __builtin_bit_cast(pair, a), __builtin_bit_cast(pair, b), arch_as_float(acc), false));
#endif
    AMD_REFUSE(dot, "arch_dot needs ARCH_DOT, and a constant f16 or i8");
    return acc;
}
