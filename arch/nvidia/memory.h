/* NVIDIA: cache-modified global loads and stores, and shared memory. */

/* One instruction at each width. `address` is an assembly operand. */
#define NVIDIA_LOAD(op, bytes, w, address)                                                            \
    if ((bytes) == 1)                                                                                 \
        asm volatile(op ".u8 %0, [%1];" : "=r"((w)[0]) : address : "memory");                         \
    else if ((bytes) == 2)                                                                            \
        asm volatile(op ".u16 %0, [%1];" : "=r"((w)[0]) : address : "memory");                        \
    else if ((bytes) == 4)                                                                            \
        asm volatile(op ".b32 %0, [%1];" : "=r"((w)[0]) : address : "memory");                        \
    else if ((bytes) == 8)                                                                            \
        asm volatile(op ".v2.b32 {%0, %1}, [%2];" : "=r"((w)[0]), "=r"((w)[1]) : address : "memory"); \
    else if ((bytes) == 16)                                                                           \
        asm volatile(op ".v4.b32 {%0, %1, %2, %3}, [%4];"                                             \
                     : "=r"((w)[0]), "=r"((w)[1]), "=r"((w)[2]), "=r"((w)[3])                         \
                     : address                                                                        \
                     : "memory");                                                                     \
    else                                                                                              \
        NVIDIA_REFUSE(a_load_takes_a_constant_1_2_4_8_or_16_bytes)

#define NVIDIA_STORE(op, bytes, address, w)                                                                 \
    if ((bytes) == 1)                                                                                       \
        asm volatile(op ".u8 [%0], %1;" ::address, "r"((w)[0]) : "memory");                                 \
    else if ((bytes) == 2)                                                                                  \
        asm volatile(op ".u16 [%0], %1;" ::address, "r"((w)[0]) : "memory");                                \
    else if ((bytes) == 4)                                                                                  \
        asm volatile(op ".b32 [%0], %1;" ::address, "r"((w)[0]) : "memory");                                \
    else if ((bytes) == 8)                                                                                  \
        asm volatile(op ".v2.b32 [%0], {%1, %2};" ::address, "r"((w)[0]), "r"((w)[1]) : "memory");          \
    else if ((bytes) == 16)                                                                                 \
        asm volatile(op ".v4.b32 [%0], {%1, %2, %3, %4};" ::address, "r"((w)[0]), "r"((w)[1]), "r"((w)[2]), \
                     "r"((w)[3])                                                                            \
                     : "memory");                                                                           \
    else                                                                                                    \
        NVIDIA_REFUSE(a_store_takes_a_constant_1_2_4_8_or_16_bytes)

/* Data read once is usually read in order, so it also asks L2 for its neighbours. */
#if NVIDIA_SM >= 800
#define NVIDIA_NO_ALLOCATE "ld.global.L1::no_allocate.L2::256B"
#else
#define NVIDIA_NO_ALLOCATE "ld.global.L1::no_allocate.L2::128B"
#endif

ARCH_DEVICE void arch_load(enum arch_load_policy policy, int bytes, uint32_t *words, const void *global)
{
    NVIDIA_IF(policy == ARCH_LOAD_CA, NVIDIA_LOAD("ld.global.ca", bytes, words, "l"(global)));
    NVIDIA_IF(policy == ARCH_LOAD_CG, NVIDIA_LOAD("ld.global.cg", bytes, words, "l"(global)));
    NVIDIA_IF(policy == ARCH_LOAD_CS, NVIDIA_LOAD("ld.global.cs", bytes, words, "l"(global)));
    NVIDIA_IF(policy == ARCH_LOAD_CV, NVIDIA_LOAD("ld.global.cv", bytes, words, "l"(global)));
    NVIDIA_IF(policy == ARCH_LOAD_NC, NVIDIA_LOAD("ld.global.nc", bytes, words, "l"(global)));
    NVIDIA_IF(policy == ARCH_LOAD_VOLATILE, NVIDIA_LOAD("ld.volatile.global", bytes, words, "l"(global)));
    NVIDIA_IF(policy == ARCH_LOAD_NO_ALLOCATE, NVIDIA_LOAD(NVIDIA_NO_ALLOCATE, bytes, words, "l"(global)));
    NVIDIA_LOAD("ld.global", bytes, words, "l"(global));
}

ARCH_DEVICE void arch_store(enum arch_store_policy policy, int bytes, void *global, const uint32_t *words)
{
    NVIDIA_IF(policy == ARCH_STORE_WB, NVIDIA_STORE("st.global.wb", bytes, "l"(global), words));
    NVIDIA_IF(policy == ARCH_STORE_CG, NVIDIA_STORE("st.global.cg", bytes, "l"(global), words));
    NVIDIA_IF(policy == ARCH_STORE_CS, NVIDIA_STORE("st.global.cs", bytes, "l"(global), words));
    NVIDIA_IF(policy == ARCH_STORE_WT, NVIDIA_STORE("st.global.wt", bytes, "l"(global), words));
    NVIDIA_IF(policy == ARCH_STORE_VOLATILE, NVIDIA_STORE("st.volatile.global", bytes, "l"(global), words));
    NVIDIA_STORE("st.global", bytes, "l"(global), words);
}

extern __shared__ ARCH_ALIGNED(1024) char nvidia_shared_memory[];

ARCH_DEVICE void arch_prefetch(const void *global)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}

ARCH_DEVICE arch_shared arch_shared_base(void)
{
    return arch_shared_address(nvidia_shared_memory);
}

ARCH_DEVICE arch_shared arch_shared_address(const void *pointer)
{
    return (arch_shared)__cvta_generic_to_shared(pointer);
}

ARCH_DEVICE void *arch_shared_pointer(arch_shared address)
{
    return __cvta_shared_to_generic(address);
}

ARCH_DEVICE void arch_shared_load(int bytes, uint32_t *words, arch_shared from)
{
    if (bytes == 8) {
        asm volatile("ld.shared.f64 %0, [%1];" : "=d"(*(nvidia_word_pair *)words) : "r"(from) : "memory");
        return;
    }
    NVIDIA_LOAD("ld.shared", bytes, words, "r"(from));
}

ARCH_DEVICE void arch_shared_store(int bytes, arch_shared to, const uint32_t *words)
{
    NVIDIA_STORE("st.shared", bytes, "r"(to), words);
}
