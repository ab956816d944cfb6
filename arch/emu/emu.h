/* The emulator's back end of arch.h, for a host C compiler. What runs once for each element is inline;
 * the rest is in the library. docs/primitives.md lists the checks. */

#include <stddef.h>

/* Not zero, so that an offset mistaken for an address shows. */
enum { EMU_SHARED_BASE = 1024 };

/* What inline code needs to know about the running GPU thread. */
struct emu_place {
    enum arch_target target;
    enum arch_unit unit;
    int lanes, features;
    int thread, block, blocks;
    int fuel; /* primitives left until the thread must let others run */
    unsigned char *shared;
    uint32_t shared_bytes;
    /* Names the thread and counts its async fences. Each word of shared memory keeps its latest
     * writer's mark, so a write is unfenced for as long as the two are equal. */
    uint32_t mark;
    uint32_t *marks;
};

extern _Thread_local struct emu_place *emu_here;

#define ARCH_TARGET ((enum arch_target)emu_here->target)
#define ARCH_PROPERTY(name) (emu_here->name)
#define ARCH_KERNEL(threads, blocks) static __attribute__((unused)) void
#define ARCH_GRID_CONSTANT const
#define ARCH_CONSTANT static const

/* Ends the launch with a message, to which it adds the kernel, block and thread. */
_Noreturn void emu_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void emu_fail_shared(const char *what, arch_shared address, int bytes, int alignment);
void emu_require(const char *what, int feature);
void emu_refuel(void);

static inline void emu_step(struct emu_place *here)
{
    if (--here->fuel < 0)
        emu_refuel();
}

/* Where a range starts in the block's shared memory. `alignment` is a power of two. */
static inline uint32_t emu_shared_offset(const char *what, arch_shared address, int bytes, int alignment)
{
    uint32_t offset = address - EMU_SHARED_BASE;
    if ((uint64_t)offset + (uint32_t)bytes > emu_here->shared_bytes || (address & (uint32_t)(alignment - 1)))
        emu_fail_shared(what, address, bytes, alignment);
    return offset;
}

/* Notes that this thread has written a range of the shared memory that `marks` describes. */
static inline void emu_mark(uint32_t *marks, uint32_t offset, int bytes)
{
    uint32_t mark = emu_here->mark;
    for (int at = 0; at < bytes; at += 4)
        marks[(offset + (uint32_t)at) / 4] = mark;
}

static inline void emu_check_width(const char *what, int bytes)
{
    if (bytes < 1 || bytes > 16 || (bytes & (bytes - 1)))
        emu_fail("%s takes 1, 2, 4, 8 or 16 bytes, not %d", what, bytes);
}

/* ---- Threads ---- */

ARCH_DEVICE int arch_thread(void)
{
    return emu_here->thread;
}

ARCH_DEVICE int arch_block(void)
{
    return emu_here->block;
}

ARCH_DEVICE int arch_blocks(void)
{
    return emu_here->blocks;
}

ARCH_DEVICE void arch_shared_sync(void)
{
    arch_block_sync();
}

ARCH_DEVICE bool arch_elect(void)
{
    return arch_broadcast((uint32_t)arch_thread()) == (uint32_t)arch_thread();
}

ARCH_DEVICE void arch_device_fence(void)
{
    __atomic_thread_fence(__ATOMIC_ACQ_REL);
}

/* ---- Memory ---- */

ARCH_DEVICE void arch_prefetch(const void *global)
{
    (void)global;
}

ARCH_DEVICE arch_shared arch_shared_base(void)
{
    return EMU_SHARED_BASE;
}

ARCH_DEVICE arch_shared arch_shared_address(const void *pointer)
{
    uintptr_t offset = (uintptr_t)pointer - (uintptr_t)emu_here->shared;
    if (offset > emu_here->shared_bytes)
        emu_fail("arch_shared_address: %p is not in this block's shared memory", pointer);
    return EMU_SHARED_BASE + (arch_shared)offset;
}

ARCH_DEVICE void *arch_shared_pointer(arch_shared address)
{
    return emu_here->shared + emu_shared_offset("arch_shared_pointer", address, 0, 1);
}

ARCH_DEVICE void arch_shared_load(int bytes, uint32_t *words, arch_shared from)
{
    struct emu_place *here = emu_here;
    emu_check_width("arch_shared_load", bytes);
    uint32_t offset = emu_shared_offset("arch_shared_load", from, bytes, bytes);
    words[0] = 0;
    __builtin_memcpy(words, here->shared + offset, (size_t)bytes);
    emu_step(here);
}

ARCH_DEVICE void arch_shared_store(int bytes, arch_shared to, const uint32_t *words)
{
    struct emu_place *here = emu_here;
    emu_check_width("arch_shared_store", bytes);
    uint32_t offset = emu_shared_offset("arch_shared_store", to, bytes, bytes);
    __builtin_memcpy(here->shared + offset, words, (size_t)bytes);
    emu_mark(here->marks, offset, bytes);
    emu_step(here);
}

/* ---- Numbers ---- */

ARCH_DEVICE float arch_widen(enum arch_type type, uint32_t bits)
{
    if (type == ARCH_BF16)
        return arch_as_float(bits << 16);
    /* Masks in place of branches, so that loops of this vectorise. */
    int32_t magnitude = (int32_t)(bits & 0x7fff);
    uint32_t tiny = -(uint32_t)(magnitude < 0x400), infinite = -(uint32_t)(magnitude >= 0x7c00);
    uint32_t normal = (((uint32_t)magnitude << 13) + (112U << 23)) | (infinite & 0x7f800000);
    uint32_t subnormal = arch_float_bits((float)magnitude * 0x1p-24F);
    return arch_as_float((bits & 0x8000) << 16 | (tiny & subnormal) | (~tiny & normal));
}

ARCH_DEVICE uint32_t arch_widen_fp8(enum arch_type type, uint32_t bits)
{
    return arch_fp8_halves(type, bits);
}

ARCH_DEVICE uint32_t arch_select_bits(uint32_t mask, uint32_t a, uint32_t b)
{
    return (a & mask) | (b & ~mask);
}

ARCH_DEVICE uint32_t arch_fma_pairs(enum arch_type type, uint32_t a, uint32_t b, uint32_t c)
{
    if (!ARCH_HAS(ARCH_WARPGROUPS))
        return arch_fma_halves(type, a, b, c);
    return arch_narrow(
        type, arch_fma(arch_widen(type, a), arch_widen(type, b), arch_widen(type, c)),
        arch_fma(arch_widen(type, a >> 16), arch_widen(type, b >> 16), arch_widen(type, c >> 16)));
}

ARCH_DEVICE uint32_t arch_round_tf32(uint32_t bits)
{
    return arch_nearest_tf32(bits);
}

static inline float emu_flush(float x)
{
    uint32_t bits = arch_float_bits(x);
    return arch_as_float(bits & 0x7f800000 ? bits : bits & 0x80000000);
}

ARCH_DEVICE float arch_exp2(float x)
{
    return emu_flush(__builtin_exp2f(x));
}

ARCH_DEVICE float arch_reciprocal(float x)
{
    return emu_flush(1 / emu_flush(x));
}

/* No compiler contracts across a volatile. */
ARCH_DEVICE float arch_multiply(float a, float b)
{
    volatile float product = a * b;
    return product;
}

ARCH_DEVICE float arch_add(float a, float b)
{
    volatile float x = a, y = b;
    return x + y;
}

ARCH_DEVICE double arch_multiply64(double a, double b)
{
    volatile double product = a * b;
    return product;
}

ARCH_DEVICE double arch_add64(double a, double b)
{
    volatile double x = a, y = b;
    return x + y;
}

ARCH_DEVICE uint32_t arch_afresh(uint32_t value)
{
    return value;
}

ARCH_DEVICE void arch_compute_now(const uint32_t *words, int count)
{
    (void)words, (void)count;
}

/* The wait is a call, above which the host compiler moves no read. */
ARCH_DEVICE void arch_wgmma_settle(uint32_t *acc, int count)
{
    (void)acc, (void)count;
}
