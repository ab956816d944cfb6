/* AMD: cache-modified global loads and stores, and shared memory (LDS).
 *
 * A policy is stated by its meaning (nontemporal, volatile, or coherent in a scope), and the compiler picks
 * the generation's bits. Unlike assembly, that leaves it to place the waits and to avoid hazards. */

#define AMD_GLOBAL __attribute__((address_space(1)))
#define AMD_SHARED __attribute__((address_space(3)))

typedef uint16_t amd_half_word __attribute__((may_alias));
typedef uint32_t amd_word __attribute__((may_alias));
typedef uint64_t amd_double_word __attribute__((may_alias));

/* One access at each width. `read` and `write` take a typed pointer into `space`; their `_16` forms serve
 * 16 bytes. */
#define AMD_LOAD(read, read_16, space, bytes, w, address)               \
    if ((bytes) == 1)                                                   \
        (w)[0] = read((const space uint8_t *)(address));                \
    else if ((bytes) == 2)                                              \
        (w)[0] = read((const space amd_half_word *)(address));          \
    else if ((bytes) == 4)                                              \
        (w)[0] = read((const space amd_word *)(address));               \
    else if ((bytes) == 8)                                              \
        amd_split_2(w, read((const space amd_double_word *)(address))); \
    else if ((bytes) == 16)                                             \
        amd_split_4(w, read_16((const space amd_words4 *)(address)));   \
    else                                                                \
        AMD_REFUSE(load_width, "a load takes a constant 1, 2, 4, 8 or 16 bytes")

#define AMD_STORE(write, write_16, space, bytes, address, w)                                   \
    if ((bytes) == 1)                                                                          \
        write((uint8_t)(w)[0], (space uint8_t *)(address));                                    \
    else if ((bytes) == 2)                                                                     \
        write((uint16_t)(w)[0], (space amd_half_word *)(address));                             \
    else if ((bytes) == 4)                                                                     \
        write((w)[0], (space amd_word *)(address));                                            \
    else if ((bytes) == 8)                                                                     \
        write(__builtin_bit_cast(uint64_t, (amd_words2{(w)[0], (w)[1]})),                      \
              (space amd_double_word *)(address));                                             \
    else if ((bytes) == 16)                                                                    \
        write_16((amd_words4{(w)[0], (w)[1], (w)[2], (w)[3]}), (space amd_words4 *)(address)); \
    else                                                                                       \
        AMD_REFUSE(store_width, "a store takes a constant 1, 2, 4, 8 or 16 bytes")

ARCH_DEVICE void amd_split_2(uint32_t *words, uint64_t value)
{
    amd_words2 pair = __builtin_bit_cast(amd_words2, value);
    words[0] = pair.x;
    words[1] = pair.y;
}

ARCH_DEVICE void amd_split_4(uint32_t *words, amd_words4 value)
{
    ARCH_UNROLL
    for (int w = 0; w < 4; w++)
        words[w] = value[w];
}

/* A scope belongs to atomic accesses, which stop at 8 bytes. Sixteen go through a buffer instruction, whose
 * cache bits are an operand: glc or sc0 is 1, dlc 4 and sc1 16; gfx12 has the scope in bits 3 and 4.
 * AMD_BUFFER_FORMAT is the last word of a descriptor of plain bytes. */
#if defined(__gfx942__) || defined(__gfx950__)
enum { AMD_DEVICE_LOAD = 16, AMD_DEVICE_STORE = 16, AMD_SYSTEM_STORE = 17, AMD_BUFFER_FORMAT = 0x20000 };
#elif defined(__GFX12__)
enum { AMD_DEVICE_LOAD = 16, AMD_DEVICE_STORE = 16, AMD_SYSTEM_STORE = 24, AMD_BUFFER_FORMAT = 0x31004000 };
#elif defined(__GFX11__)
enum { AMD_DEVICE_LOAD = 1, AMD_DEVICE_STORE = 0, AMD_SYSTEM_STORE = 0, AMD_BUFFER_FORMAT = 0x31004000 };
#elif defined(__gfx1030__)
enum { AMD_DEVICE_LOAD = 5, AMD_DEVICE_STORE = 0, AMD_SYSTEM_STORE = 0, AMD_BUFFER_FORMAT = 0x31014000 };
#else
enum { AMD_DEVICE_LOAD = 1, AMD_DEVICE_STORE = 0, AMD_SYSTEM_STORE = 0, AMD_BUFFER_FORMAT = 0x20000 };
#endif

/* Named as LLVM's intrinsics, because only recent compilers have builtins for them. */
__attribute__((device)) amd_words4 amd_buffer_load(amd_words4 buffer, uint32_t offset, uint32_t scalar_offset,
                                                   int bits) __asm("llvm.amdgcn.raw.buffer.load.v4i32");
__attribute__((device)) void amd_buffer_store(amd_words4 value, amd_words4 buffer, uint32_t offset,
                                              uint32_t scalar_offset,
                                              int bits) __asm("llvm.amdgcn.raw.buffer.store.v4i32");

/* Describes the aligned 2 GiB that hold `address`. A warp shares one descriptor; where its lanes differ,
 * the compiler repeats the access for each. */
ARCH_DEVICE amd_words4 amd_window(uint64_t address)
{
    amd_words4 buffer = {(uint32_t)address & 0x80000000, (uint32_t)(address >> 32) & 0xffff, ~0U,
                         AMD_BUFFER_FORMAT};
    return buffer;
}

/* The compiler cannot see through the result, so it keeps each access, as it does an atomic one. */
ARCH_DEVICE uint32_t amd_window_offset(uint64_t address)
{
    uint32_t offset = (uint32_t)address & 0x7fffffff;
#if defined(__HIP_DEVICE_COMPILE__)
    asm volatile("" : "+v"(offset));
#endif
    return offset;
}

#define AMD_READ(at) (*(at))
#define AMD_READ_DEVICE(at) __hip_atomic_load(at, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)
#define AMD_READ_DEVICE_16(at) \
    amd_buffer_load(amd_window((uint64_t)(at)), amd_window_offset((uint64_t)(at)), 0, AMD_DEVICE_LOAD)

#define AMD_WRITE(value, at) (void)(*(at) = (value))
#define AMD_WRITE_DEVICE(value, at) __hip_atomic_store(at, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)
#define AMD_WRITE_SYSTEM(value, at) __hip_atomic_store(at, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM)
#define AMD_WRITE_16(bits, value, at)                                                                      \
    ((bits) != 0                                                                                           \
         ? amd_buffer_store(value, amd_window((uint64_t)(at)), amd_window_offset((uint64_t)(at)), 0, bits) \
         : AMD_WRITE(value, at))
#define AMD_WRITE_DEVICE_16(value, at) AMD_WRITE_16(AMD_DEVICE_STORE, value, at)
#define AMD_WRITE_SYSTEM_16(value, at) AMD_WRITE_16(AMD_SYSTEM_STORE, value, at)

ARCH_DEVICE void arch_load(enum arch_load_policy policy, int bytes, uint32_t *words, const void *global)
{
    if (policy == ARCH_LOAD_CG) {
        AMD_LOAD(AMD_READ_DEVICE, AMD_READ_DEVICE_16, AMD_GLOBAL, bytes, words, global);
    } else if (policy == ARCH_LOAD_CS || policy == ARCH_LOAD_NO_ALLOCATE) {
        AMD_LOAD(__builtin_nontemporal_load, __builtin_nontemporal_load, AMD_GLOBAL, bytes, words, global);
    } else if (policy == ARCH_LOAD_CV || policy == ARCH_LOAD_VOLATILE) {
        AMD_LOAD(AMD_READ, AMD_READ, volatile AMD_GLOBAL, bytes, words, global);
    } else {
        AMD_LOAD(AMD_READ, AMD_READ, AMD_GLOBAL, bytes, words, global);
    }
}

ARCH_DEVICE void arch_load_transposed(uint32_t *words, const void *global)
{
    (void)words, (void)global;
#if defined(__GFX12__)
    typedef short halves __attribute__((ext_vector_type(8)));
    halves column = __builtin_amdgcn_global_load_tr_b128_v8i16((AMD_GLOBAL halves *)global);
    amd_split_4(words, __builtin_bit_cast(amd_words4, column));
#else
    AMD_REFUSE(load_transposed, "arch_load_transposed needs ARCH_TRANSPOSING_LOAD, which this target lacks");
#endif
}

ARCH_DEVICE void arch_store(enum arch_store_policy policy, int bytes, void *global, const uint32_t *words)
{
    if (policy == ARCH_STORE_CG) {
        AMD_STORE(AMD_WRITE_DEVICE, AMD_WRITE_DEVICE_16, AMD_GLOBAL, bytes, global, words);
    } else if (policy == ARCH_STORE_CS) {
        AMD_STORE(__builtin_nontemporal_store, __builtin_nontemporal_store, AMD_GLOBAL, bytes, global, words);
    } else if (policy == ARCH_STORE_WT) {
        AMD_STORE(AMD_WRITE_SYSTEM, AMD_WRITE_SYSTEM_16, AMD_GLOBAL, bytes, global, words);
    } else if (policy == ARCH_STORE_VOLATILE) {
        AMD_STORE(AMD_WRITE, AMD_WRITE, volatile AMD_GLOBAL, bytes, global, words);
    } else {
        AMD_STORE(AMD_WRITE, AMD_WRITE, AMD_GLOBAL, bytes, global, words);
    }
}

/* NOLINTNEXTLINE(bugprone-dynamic-static-initializers): shared memory has no initial value. */
extern __attribute__((shared)) ARCH_ALIGNED(1024) char amd_shared_memory[];

/* These targets have no such hint for a lane's own address. */
ARCH_DEVICE void arch_prefetch(const void *)
{
}

ARCH_DEVICE arch_shared arch_shared_base(void)
{
    return arch_shared_address(amd_shared_memory);
}

ARCH_DEVICE arch_shared arch_shared_address(const void *pointer)
{
    return (arch_shared)(uint64_t)(const AMD_SHARED void *)pointer;
}

ARCH_DEVICE void *arch_shared_pointer(arch_shared address)
{
    return (void *)(AMD_SHARED void *)(uint64_t)address;
}

ARCH_DEVICE void arch_shared_load(int bytes, uint32_t *words, arch_shared from)
{
    AMD_LOAD(AMD_READ, AMD_READ, AMD_SHARED, bytes, words, (uint64_t)from);
}

ARCH_DEVICE void arch_shared_store(int bytes, arch_shared to, const uint32_t *words)
{
    AMD_STORE(AMD_WRITE, AMD_WRITE, AMD_SHARED, bytes, (uint64_t)to, words);
}
