/* NVIDIA: wgmma and setmaxnreg. */

/* A ladder of operand lists: each rung adds the four accumulators of eight columns. The descriptors and the
 * flag come first, as %0 to %2, so that their numbers are the same at every width. */
// clang-format off
#define NVIDIA_FOUR(i) "+r"(acc[i]), "+r"(acc[(i) + 1]), "+r"(acc[(i) + 2]), "+r"(acc[(i) + 3])
#define NVIDIA_ACC_8 NVIDIA_FOUR(0)
#define NVIDIA_ACC_16 NVIDIA_ACC_8, NVIDIA_FOUR(4)
#define NVIDIA_ACC_24 NVIDIA_ACC_16, NVIDIA_FOUR(8)
#define NVIDIA_ACC_32 NVIDIA_ACC_24, NVIDIA_FOUR(12)
#define NVIDIA_ACC_40 NVIDIA_ACC_32, NVIDIA_FOUR(16)
#define NVIDIA_ACC_48 NVIDIA_ACC_40, NVIDIA_FOUR(20)
#define NVIDIA_ACC_56 NVIDIA_ACC_48, NVIDIA_FOUR(24)
#define NVIDIA_ACC_64 NVIDIA_ACC_56, NVIDIA_FOUR(28)
#define NVIDIA_ACC_72 NVIDIA_ACC_64, NVIDIA_FOUR(32)
#define NVIDIA_ACC_80 NVIDIA_ACC_72, NVIDIA_FOUR(36)
#define NVIDIA_ACC_88 NVIDIA_ACC_80, NVIDIA_FOUR(40)
#define NVIDIA_ACC_96 NVIDIA_ACC_88, NVIDIA_FOUR(44)
#define NVIDIA_ACC_104 NVIDIA_ACC_96, NVIDIA_FOUR(48)
#define NVIDIA_ACC_112 NVIDIA_ACC_104, NVIDIA_FOUR(52)
#define NVIDIA_ACC_120 NVIDIA_ACC_112, NVIDIA_FOUR(56)
#define NVIDIA_ACC_128 NVIDIA_ACC_120, NVIDIA_FOUR(60)
#define NVIDIA_ACC_136 NVIDIA_ACC_128, NVIDIA_FOUR(64)
#define NVIDIA_ACC_144 NVIDIA_ACC_136, NVIDIA_FOUR(68)
#define NVIDIA_ACC_152 NVIDIA_ACC_144, NVIDIA_FOUR(72)
#define NVIDIA_ACC_160 NVIDIA_ACC_152, NVIDIA_FOUR(76)
#define NVIDIA_ACC_168 NVIDIA_ACC_160, NVIDIA_FOUR(80)
#define NVIDIA_ACC_176 NVIDIA_ACC_168, NVIDIA_FOUR(84)
#define NVIDIA_ACC_184 NVIDIA_ACC_176, NVIDIA_FOUR(88)
#define NVIDIA_ACC_192 NVIDIA_ACC_184, NVIDIA_FOUR(92)
#define NVIDIA_ACC_200 NVIDIA_ACC_192, NVIDIA_FOUR(96)
#define NVIDIA_ACC_208 NVIDIA_ACC_200, NVIDIA_FOUR(100)
#define NVIDIA_ACC_216 NVIDIA_ACC_208, NVIDIA_FOUR(104)
#define NVIDIA_ACC_224 NVIDIA_ACC_216, NVIDIA_FOUR(108)
#define NVIDIA_ACC_232 NVIDIA_ACC_224, NVIDIA_FOUR(112)
#define NVIDIA_ACC_240 NVIDIA_ACC_232, NVIDIA_FOUR(116)
#define NVIDIA_ACC_248 NVIDIA_ACC_240, NVIDIA_FOUR(120)
#define NVIDIA_ACC_256 NVIDIA_ACC_248, NVIDIA_FOUR(124)
#define NVIDIA_SLOTS_8 "%3, %4, %5, %6"
#define NVIDIA_SLOTS_16 NVIDIA_SLOTS_8 ", %7, %8, %9, %10"
#define NVIDIA_SLOTS_24 NVIDIA_SLOTS_16 ", %11, %12, %13, %14"
#define NVIDIA_SLOTS_32 NVIDIA_SLOTS_24 ", %15, %16, %17, %18"
#define NVIDIA_SLOTS_40 NVIDIA_SLOTS_32 ", %19, %20, %21, %22"
#define NVIDIA_SLOTS_48 NVIDIA_SLOTS_40 ", %23, %24, %25, %26"
#define NVIDIA_SLOTS_56 NVIDIA_SLOTS_48 ", %27, %28, %29, %30"
#define NVIDIA_SLOTS_64 NVIDIA_SLOTS_56 ", %31, %32, %33, %34"
#define NVIDIA_SLOTS_72 NVIDIA_SLOTS_64 ", %35, %36, %37, %38"
#define NVIDIA_SLOTS_80 NVIDIA_SLOTS_72 ", %39, %40, %41, %42"
#define NVIDIA_SLOTS_88 NVIDIA_SLOTS_80 ", %43, %44, %45, %46"
#define NVIDIA_SLOTS_96 NVIDIA_SLOTS_88 ", %47, %48, %49, %50"
#define NVIDIA_SLOTS_104 NVIDIA_SLOTS_96 ", %51, %52, %53, %54"
#define NVIDIA_SLOTS_112 NVIDIA_SLOTS_104 ", %55, %56, %57, %58"
#define NVIDIA_SLOTS_120 NVIDIA_SLOTS_112 ", %59, %60, %61, %62"
#define NVIDIA_SLOTS_128 NVIDIA_SLOTS_120 ", %63, %64, %65, %66"
#define NVIDIA_SLOTS_136 NVIDIA_SLOTS_128 ", %67, %68, %69, %70"
#define NVIDIA_SLOTS_144 NVIDIA_SLOTS_136 ", %71, %72, %73, %74"
#define NVIDIA_SLOTS_152 NVIDIA_SLOTS_144 ", %75, %76, %77, %78"
#define NVIDIA_SLOTS_160 NVIDIA_SLOTS_152 ", %79, %80, %81, %82"
#define NVIDIA_SLOTS_168 NVIDIA_SLOTS_160 ", %83, %84, %85, %86"
#define NVIDIA_SLOTS_176 NVIDIA_SLOTS_168 ", %87, %88, %89, %90"
#define NVIDIA_SLOTS_184 NVIDIA_SLOTS_176 ", %91, %92, %93, %94"
#define NVIDIA_SLOTS_192 NVIDIA_SLOTS_184 ", %95, %96, %97, %98"
#define NVIDIA_SLOTS_200 NVIDIA_SLOTS_192 ", %99, %100, %101, %102"
#define NVIDIA_SLOTS_208 NVIDIA_SLOTS_200 ", %103, %104, %105, %106"
#define NVIDIA_SLOTS_216 NVIDIA_SLOTS_208 ", %107, %108, %109, %110"
#define NVIDIA_SLOTS_224 NVIDIA_SLOTS_216 ", %111, %112, %113, %114"
#define NVIDIA_SLOTS_232 NVIDIA_SLOTS_224 ", %115, %116, %117, %118"
#define NVIDIA_SLOTS_240 NVIDIA_SLOTS_232 ", %119, %120, %121, %122"
#define NVIDIA_SLOTS_248 NVIDIA_SLOTS_240 ", %123, %124, %125, %126"
#define NVIDIA_SLOTS_256 NVIDIA_SLOTS_248 ", %127, %128, %129, %130"
#ifndef ARCH_WGMMA_WIDTHS
#define ARCH_WGMMA_WIDTHS(X) X(8); X(16); X(24); X(32); X(40); X(48); X(56); X(64); X(72); X(80); X(88); \
    X(96); X(104); X(112); X(120); X(128); X(136); X(144); X(152); X(160); X(168); X(176); \
    X(184); X(192); X(200); X(208); X(216); X(224); X(232); X(240); X(248); X(256)
#endif
#ifndef ARCH_WGMMA_TYPES
#define ARCH_WGMMA_TYPES ~0U
#endif
// clang-format on

#define NVIDIA_WGMMA(n, form, immediates)                                          \
    asm volatile("{\n"                                                             \
                 ".reg .pred keep;\n"                                              \
                 "setp.ne.b32 keep, %2, 0;\n"                                      \
                 "wgmma.mma_async.sync.aligned.m64n" #n form " {" NVIDIA_SLOTS_##n \
                 "}, %0, %1, keep" immediates ";\n"                                \
                 "}"                                                               \
                 : "+l"(a), "+l"(b), "+r"(keep), NVIDIA_ACC_##n)

#define NVIDIA_WGMMA_LAYOUTS(n, form)          \
    if (a_k_major && b_k_major)                \
        NVIDIA_WGMMA(n, form, ", 1, 1, 0, 0"); \
    else if (a_k_major)                        \
        NVIDIA_WGMMA(n, form, ", 1, 1, 0, 1"); \
    else if (b_k_major)                        \
        NVIDIA_WGMMA(n, form, ", 1, 1, 1, 0"); \
    else                                       \
        NVIDIA_WGMMA(n, form, ", 1, 1, 1, 1")

#define NVIDIA_IS(listed) ((ARCH_WGMMA_TYPES) >> (listed) & 1 && type == (listed))
#define NVIDIA_WGMMA_WIDTH(n)                               \
    case n:                                                 \
        if (NVIDIA_IS(ARCH_F16))                            \
            NVIDIA_WGMMA_LAYOUTS(n, "k16.f32.f16.f16");     \
        else if (NVIDIA_IS(ARCH_BF16))                      \
            NVIDIA_WGMMA_LAYOUTS(n, "k16.f32.bf16.bf16");   \
        else if (NVIDIA_IS(ARCH_TF32))                      \
            NVIDIA_WGMMA(n, "k8.f32.tf32.tf32", ", 1, 1");  \
        else if (NVIDIA_IS(ARCH_I8))                        \
            NVIDIA_WGMMA(n, "k32.s32.s8.s8", "");           \
        else if (NVIDIA_IS(ARCH_E4M3))                      \
            NVIDIA_WGMMA(n, "k32.f32.e4m3.e4m3", ", 1, 1"); \
        else if (NVIDIA_IS(ARCH_E5M2))                      \
            NVIDIA_WGMMA(n, "k32.f32.e5m2.e5m2", ", 1, 1"); \
        else if (NVIDIA_IS(ARCH_E4M3_E5M2))                 \
            NVIDIA_WGMMA(n, "k32.f32.e4m3.e5m2", ", 1, 1"); \
        else if (NVIDIA_IS(ARCH_E5M2_E4M3))                 \
            NVIDIA_WGMMA(n, "k32.f32.e5m2.e4m3", ", 1, 1"); \
        break

/* A's four words come as two operands, so that the accumulators keep their numbers. */
#define NVIDIA_WGMMA_HELD(n, form, immediates)                                     \
    asm volatile("{\n"                                                             \
                 ".reg .b32 a<4>;\n"                                               \
                 "mov.b64 {a0, a1}, %0; mov.b64 {a2, a3}, %1;\n"                   \
                 "wgmma.mma_async.sync.aligned.m64n" #n form " {" NVIDIA_SLOTS_##n \
                 "}, {a0, a1, a2, a3}, %2, " immediates ";\n"                      \
                 "}"                                                               \
                 : "+l"(low), "+l"(high), "+l"(b), NVIDIA_ACC_##n)

#define NVIDIA_WGMMA_HELD_TYPE(width, listed, form, rest)      \
    NVIDIA_IF(n == (width) && NVIDIA_IS(listed) && accumulate, \
              NVIDIA_WGMMA_HELD(width, form, "1, 1, 1" rest)); \
    NVIDIA_IF(n == (width) && NVIDIA_IS(listed), NVIDIA_WGMMA_HELD(width, form, "0, 1, 1" rest))

#define NVIDIA_WGMMA_HELD_WIDTH(width)                                    \
    NVIDIA_WGMMA_HELD_TYPE(width, ARCH_F16, "k16.f32.f16.f16", ", 0");    \
    NVIDIA_WGMMA_HELD_TYPE(width, ARCH_BF16, "k16.f32.bf16.bf16", ", 0"); \
    NVIDIA_WGMMA_HELD_TYPE(width, ARCH_TF32, "k8.f32.tf32.tf32", "")

/* The ladder is slow to parse, so only the target that can use it sees it. */
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
ARCH_DEVICE void arch_wgmma(enum arch_type type, int n, uint32_t *acc, uint64_t a, bool a_k_major, uint64_t b,
                            bool b_k_major, bool accumulate)
{
    if (!arch_wgmma_has_width(type, n))
        NVIDIA_REFUSE(arch_wgmma_takes_a_constant_type_and_n_that_pass_arch_wgmma_has_width);
    if (arch_type_bytes(type) != 2 && !(a_k_major && b_k_major))
        NVIDIA_REFUSE(arch_wgmma_takes_this_type_only_k_major);
    if (!((ARCH_WGMMA_TYPES) >> type & 1))
        NVIDIA_REFUSE(arch_wgmma_takes_a_type_that_is_in_ARCH_WGMMA_TYPES);
    int keep = accumulate;
    switch (n) {
        ARCH_WGMMA_WIDTHS(NVIDIA_WGMMA_WIDTH);
    default:
        NVIDIA_REFUSE(arch_wgmma_takes_an_n_that_is_in_ARCH_WGMMA_WIDTHS);
    }
}

ARCH_DEVICE void arch_wgmma_held(enum arch_type type, int n, uint32_t *acc, const uint32_t *a, uint64_t b,
                                 bool accumulate)
{
    uint64_t low = a[0] | (uint64_t)a[1] << 32, high = a[2] | (uint64_t)a[3] << 32;
    (void)low, (void)high; /* ARCH_WGMMA_TYPES may leave out every use */
    ARCH_WGMMA_WIDTHS(NVIDIA_WGMMA_HELD_WIDTH);
    NVIDIA_REFUSE(arch_wgmma_held_takes_a_constant_f16_bf16_or_tf32_and_an_n_that_is_in_ARCH_WGMMA_WIDTHS);
}
#else
ARCH_DEVICE void arch_wgmma_held(enum arch_type, int, uint32_t *, const uint32_t *, uint64_t, bool)
{
    NVIDIA_REFUSE(arch_wgmma_held_needs_sm_90a);
}

ARCH_DEVICE void arch_wgmma(enum arch_type, int, uint32_t *, uint64_t, bool, uint64_t, bool, bool)
{
    NVIDIA_REFUSE(arch_wgmma_needs_sm_90a);
}
#endif

ARCH_DEVICE void arch_wgmma_fence(void)
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

ARCH_DEVICE void arch_wgmma_commit(void)
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

ARCH_DEVICE void arch_wgmma_wait(int pending)
{
    if (pending == 0)
        asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    else
        asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
}

ARCH_DEVICE void arch_wgmma_settle(uint32_t *acc, int count)
{
    ARCH_UNROLL
    for (int i = 0; i < count; i++)
        asm volatile("" : "+r"(acc[i]));
}

ARCH_DEVICE void arch_warpgroup_sync(int group)
{
    asm volatile("bar.sync %0, 128;" ::"r"(group + 1) : "memory");
}

#define NVIDIA_SET_REGISTERS(direction, n) \
    NVIDIA_IF(count == (n), asm volatile("setmaxnreg." direction ".sync.aligned.u32 " #n ";"))

ARCH_DEVICE void arch_set_registers(int count)
{
    NVIDIA_SET_REGISTERS("dec", 24);
    NVIDIA_SET_REGISTERS("dec", 32);
    NVIDIA_SET_REGISTERS("dec", 40);
    NVIDIA_SET_REGISTERS("dec", 88);
    NVIDIA_SET_REGISTERS("inc", 112);
    NVIDIA_SET_REGISTERS("inc", 160);
    NVIDIA_SET_REGISTERS("inc", 208);
    NVIDIA_SET_REGISTERS("inc", 232);
    NVIDIA_SET_REGISTERS("inc", 240);
    NVIDIA_REFUSE(arch_set_registers_takes_a_constant_24_32_40_88_112_160_208_232_or_240);
}
