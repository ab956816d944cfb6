/* The device-side contract, and the one #if that picks a back end: NVIDIA, AMD or the emulator.
 *
 * Data travels as 32-bit words. Parameters that choose an instruction (a policy, a width, a type)
 * should be constants where the call is inlined. A primitive that the target lacks is a compile-time
 * error if a call to it survives, so `if (ARCH_HAS(feature))` is guard enough.
 *
 * Each back end also defines:
 *   ARCH_TARGET                   the enum arch_target being compiled for, or emulated
 *   ARCH_PROPERTY(name)           its lanes, unit or features, without a search of the table at each use
 *   ARCH_KERNEL(threads, blocks)  starts a kernel's definition; `blocks` should fit on one SM or CU
 *   ARCH_GRID_CONSTANT            qualifies a kernel's read-only parameter whose address is taken
 *   ARCH_CONSTANT                 declares a file-scope constant that kernels read */
#ifndef GEMMLET_ARCH_ARCH_H
#define GEMMLET_ARCH_ARCH_H

#include "dialect.h"
#include "fragments.h"
#include "targets.h"
#include "types.h"

/* Constants on a GPU; run-time values on the emulator. */
#define ARCH_LANES ARCH_PROPERTY(lanes)
#define ARCH_UNIT ARCH_PROPERTY(unit)
#define ARCH_HAS(feature) ((ARCH_PROPERTY(features) & (feature)) != 0)

/* ---- Threads. Grids and blocks have one dimension, and a block is whole warps. ---- */

ARCH_DEVICE int arch_thread(void);
ARCH_DEVICE int arch_block(void);
ARCH_DEVICE int arch_blocks(void);

/* Barriers. Each orders the memory accesses of the threads that meet at it. A block's warps may come to
 * theirs from different calls. */
ARCH_CHECKED void arch_block_sync(void);
ARCH_CHECKED void arch_warp_sync(void);

/* A block's barrier that orders shared memory alone, so it need not wait for global accesses. Every warp
 * comes from the same call. */
ARCH_DEVICE void arch_shared_sync(void);

/* Whole warp. Every lane receives lane 0's value, which the compiler then knows to be uniform. */
ARCH_CHECKED uint32_t arch_broadcast(uint32_t value);

/* Whole warp. How many lanes give true. */
ARCH_CHECKED int arch_count_lanes(bool vote);

/* Whole warp. True in one lane, always the same. TMA copies issued under it take fewer instructions. */
ARCH_DEVICE bool arch_elect(void);

/* Orders this thread's global accesses, and those it has synchronised with, for the whole device. */
ARCH_DEVICE void arch_device_fence(void);

/* Device-wide, on global memory. Each returns the old value. Only the addition releases and acquires. */
ARCH_CHECKED uint64_t arch_atomic_add(uint64_t *at, uint64_t value);
ARCH_CHECKED uint64_t arch_atomic_compare_swap(uint64_t *at, uint64_t expected, uint64_t value);

/* Device-wide, and orders nothing. Returns the count, and moves it on by 1, or from `count - 1` back to 0. */
ARCH_CHECKED uint32_t arch_atomic_ticket(uint32_t *at, uint32_t count);

/* Programmatic dependent launch; both do nothing without ARCH_DEPENDENT_LAUNCH. The second lets the stream's
 * next kernel start early. In a kernel that was launched early, each thread calls the first before it touches
 * global memory, and before it calls the second: or the next kernel could overtake the one before. */
ARCH_CHECKED void arch_wait_for_predecessor(void);
ARCH_CHECKED void arch_launch_dependents(void);

/* ---- Memory. `bytes` is 1, 2, 4, 8 or 16, and the address is aligned to it. Bits move unchanged.
 * One or two bytes occupy the low bits of words[0], and loads clear the rest. ---- */

ARCH_CHECKED void arch_load(enum arch_load_policy policy, int bytes, uint32_t *words, const void *global);
ARCH_CHECKED void arch_store(enum arch_store_policy policy, int bytes, void *global, const uint32_t *words);

/* Hints that the cache line at `global` will be read. It may precede arch_wait_for_predecessor. */
ARCH_DEVICE void arch_prefetch(const void *global);

/* The start of the launch's shared memory, aligned to 1024 bytes if the kernel declares no other. */
ARCH_DEVICE arch_shared arch_shared_base(void);
ARCH_DEVICE arch_shared arch_shared_address(const void *pointer);
ARCH_DEVICE void *arch_shared_pointer(arch_shared address);
ARCH_DEVICE void arch_shared_load(int bytes, uint32_t *words, arch_shared from);
ARCH_DEVICE void arch_shared_store(int bytes, arch_shared to, const uint32_t *words);

/* ---- Numbers ---- */

#define ARCH_BIT_CAST(to, name, from)                  \
    ARCH_DEVICE to name(from value)                    \
    {                                                  \
        to same;                                       \
        ARCH_LIBC(memcpy)(&same, &value, sizeof same); \
        return same;                                   \
    }
ARCH_BIT_CAST(float, arch_as_float, uint32_t)
ARCH_BIT_CAST(uint32_t, arch_float_bits, float)
ARCH_BIT_CAST(double, arch_as_double, uint64_t)
ARCH_BIT_CAST(uint64_t, arch_double_bits, double)

/* The f16 or bf16 in the low half of `bits`. The high half is ignored. */
ARCH_DEVICE float arch_widen(enum arch_type type, uint32_t bits);

/* Two values rounded to the nearest even f16 or bf16, in the halves of one word. */
ARCH_CHECKED uint32_t arch_narrow(enum arch_type type, float low, float high);

/* The two e4m3 or e5m2 in the low half of `bits`, as the f16 halves of a word. One instruction from sm_89 on.
 */
ARCH_DEVICE uint32_t arch_widen_fp8(enum arch_type type, uint32_t bits);

/* a b + c on the f16 or bf16 in each half of the words, subnormals included. The result must be exact,
 * since targets round in different ways. With wgmma it need only be so in f32, and goes to the nearest even.
 */
ARCH_DEVICE uint32_t arch_fma_pairs(enum arch_type type, uint32_t a, uint32_t b, uint32_t c);

/* The bits of a where the mask has ones, and else those of b, in one instruction. */
ARCH_DEVICE uint32_t arch_select_bits(uint32_t mask, uint32_t a, uint32_t b);

/* The bits of an f32 rounded to the nearest even TF32, whose low 13 bits are zero. A NaN stays one. */
ARCH_DEVICE uint32_t arch_round_tf32(uint32_t bits);

/* 2^x and 1 / x in one instruction, to 2 ulp. Subnormal arguments and results are zero. */
ARCH_DEVICE float arch_exp2(float x);
ARCH_DEVICE float arch_reciprocal(float x);

/* a b and a + b, which are never contracted with a neighbour into a fused multiply-add. */
ARCH_DEVICE float arch_multiply(float a, float b);
ARCH_DEVICE float arch_add(float a, float b);
ARCH_DEVICE double arch_multiply64(double a, double b);
ARCH_DEVICE double arch_add64(double a, double b);

/* a b + c, rounded once. */
ARCH_DEVICE float arch_fma(float a, float b, float c)
{
    return ARCH_LIBC(fmaf)(a, b, c);
}

ARCH_DEVICE double arch_fma64(double a, double b, double c)
{
    return ARCH_LIBC(fma)(a, b, c);
}

/* e5m2 is the high byte of an f16. With its exponent a bit lower, e4m3 is an f16 over 256, except for its
 * NaN. */
ARCH_DEVICE float arch_fp8_value(int type, uint32_t byte)
{
    if (type == ARCH_E5M2)
        return arch_widen(ARCH_F16, byte << 8);
    return 256 * arch_widen(ARCH_F16, (byte & 0x7f) == 0x7f ? 0x7fff : (byte + (byte & 0x80)) << 7);
}

/* arch_widen_fp8 for a target that has no instruction for it. */
ARCH_DEVICE uint32_t arch_fp8_halves(enum arch_type type, uint32_t bits)
{
    return arch_narrow(ARCH_F16, arch_fp8_value(type, bits & 0xff), arch_fp8_value(type, bits >> 8 & 0xff));
}

/* arch_fma_pairs for a target that has no instruction for it. */
ARCH_DEVICE uint32_t arch_fma_halves(enum arch_type type, uint32_t a, uint32_t b, uint32_t c)
{
    float low = arch_fma(arch_widen(type, a), arch_widen(type, b), arch_widen(type, c));
    float high = arch_fma(arch_widen(type, a >> 16), arch_widen(type, b >> 16), arch_widen(type, c >> 16));
    return type == ARCH_BF16 ? arch_float_bits(low) >> 16 | (arch_float_bits(high) & 0xffff0000)
                             : arch_narrow(type, low, high);
}

/* Hint that these words should be computed, or loaded, by now. AMD's compiler otherwise puts arithmetic off
 * until its result is used, even past a wait for memory, and holds its operands in registers meanwhile. */
ARCH_DEVICE void arch_compute_now(const uint32_t *words, int count);

/* An optimisation barrier. Gives `value`, but hides it from the compiler, which then cannot move what depends
 * on it out of a loop, into registers that the loop does not have. */
ARCH_DEVICE uint32_t arch_afresh(uint32_t value);

/* ---- Asynchronous copies from global to shared memory: ARCH_ASYNC_COPY ---- */

/* Copies `valid` bytes and fills the rest of `bytes` (4, 8 or 16) with zeros. Both addresses are
 * aligned to `bytes`; nothing past `valid` is read. ARCH_LOAD_CA and ARCH_LOAD_NC use the nearest
 * cache, as every copy under 16 bytes must; the other policies pass it by. */
ARCH_CHECKED void arch_copy(enum arch_load_policy policy, int bytes, arch_shared to, const void *from,
                            int valid);

/* Closes a group of this thread's copies; waits until at most `pending` (0 to 7) groups are in flight. */
ARCH_CHECKED void arch_copy_commit(void);
ARCH_CHECKED void arch_copy_wait(int pending);

/* ---- Matrices ---- */

/* ARCH_LDMATRIX. Whole warp. Loads `count` (1, 2 or 4) 8 x 8 matrices of 16-bit elements. Lane 8i + r
 * gives the 16-byte-aligned address of row r of matrix i. Lane l receives, in out[i], elements
 * 2(l % 4) and 2(l % 4) + 1 of that matrix's row l / 4, or if `transposed` of its column l / 4. */
ARCH_CHECKED void arch_ldmatrix(int count, bool transposed, uint32_t *out, arch_shared row);

/* ARCH_STMATRIX. Whole warp. The reverse of arch_ldmatrix. */
ARCH_CHECKED void arch_stmatrix(int count, bool transposed, arch_shared row, const uint32_t *in);

/* Whole warp, where arch_mma_depth is not 0. Adds A B^T to the accumulators, which hold the bits of
 * arch_sum_type(type), an f64's low word first. Integers wrap. fragments.h has the lane maps. */
ARCH_CHECKED void arch_mma(enum arch_type type, uint32_t *acc, const uint32_t *a, const uint32_t *b);

/* ARCH_FLUSHING_MMA. Whole warp. Bit l is set if lane l's words hold a subnormal f16 or bf16. */
ARCH_CHECKED uint64_t arch_subnormal_lanes(enum arch_type type, const uint32_t *words, int count);

/* ARCH_DOT. Adds the products of two words' f16 or i8 elements to the bits of an f32 or an i32. Integers
 * wrap. */
ARCH_CHECKED uint32_t arch_dot(enum arch_type type, uint32_t a, uint32_t b, uint32_t acc);

/* ARCH_TRANSPOSING_LOAD. Whole warp. Lane 8i + r gives the 16-byte-aligned address of row r of an 8 x 8
 * matrix i of 16-bit elements, and receives its column r in four words. */
ARCH_CHECKED void arch_load_transposed(uint32_t *words, const void *global);

/* ---- mbarriers: ARCH_MBARRIER ---- */

/* An mbarrier is 8 aligned bytes. A phase ends when `arrivals` have come and every expected byte has
 * landed. After initialising its barriers a thread publishes them; then the block or cluster meets. */
ARCH_CHECKED void arch_barrier_init(arch_shared barrier, int arrivals);
ARCH_CHECKED void arch_barrier_publish(void);

/* Arrive; arrive and expect `bytes` more in this phase. */
ARCH_CHECKED void arch_barrier_arrive(arch_shared barrier);
ARCH_CHECKED void arch_barrier_expect(arch_shared barrier, int bytes);

/* Arrives once this thread's arch_copy calls so far have landed. It orders no other access. */
ARCH_CHECKED void arch_barrier_arrive_copied(arch_shared barrier);

/* Waits until the current phase's parity differs from `parity`. The first phase has parity 0. */
ARCH_CHECKED void arch_barrier_wait(arch_shared barrier, int parity);

/* ---- Clusters: ARCH_CLUSTERS ----
 * A cluster is neighbouring blocks, ranked from 0. A block must not exit while a peer can reach it. */

/* Every thread of the cluster that has not exited. The first orders memory; the second only waits. */
ARCH_CHECKED void arch_cluster_sync(void);
ARCH_CHECKED void arch_cluster_meet(void);

/* Arrives at the mbarrier in block `rank`. */
ARCH_CHECKED void arch_barrier_arrive_at(int rank, arch_shared barrier);

/* Sends 16 bytes to `to` in the shared memory of block `rank`. They count on that block's `barrier`. */
ARCH_CHECKED void arch_cluster_store(int rank, arch_shared to, const uint32_t *words, arch_shared barrier);

/* ---- The tensor memory accelerator: ARCH_TMA ---- */

/* The `plane` that starts at a global address, which is aligned to 16 bytes, in a map made `anywhere`.
 * A box of such a map must not lie wholly outside the array: that faults. */
ARCH_DEVICE int64_t arch_tensor_plane(const void *address)
{
    uint64_t offset = (uint64_t)address - ARCH_TENSOR_ORIGIN;
    return (int64_t)(offset >> 32 << 32 | (uint32_t)offset >> 4);
}

/* Hint that a map, or one of its boxes, will be read. Both may precede arch_wait_for_predecessor. */
ARCH_CHECKED void arch_tensor_prefetch(const struct arch_tensor_map *map);
ARCH_CHECKED void arch_tensor_prefetch_box(const struct arch_tensor_map *map, int x, int y, int64_t plane);

/* Copies the box whose corner is element x of line y of `plane` to `to`, which is aligned to 128
 * bytes, with zeros for what lies outside the array; x is a multiple of 16 bytes. The whole box's
 * bytes count on `barrier`. A non-zero `ranks` needs ARCH_CLUSTERS: it is the multicast mask of the
 * blocks that each get the box and the count, at the same addresses. ARCH_LOAD_CS and ARCH_LOAD_NO_ALLOCATE
 * mark the lines evict-first, and the policy need not be a constant.
 *
 * A swizzle of s bytes XORs bits 4 and up of each shared address with its bits 7 and up, log2(s / 16)
 * bits of each. */
ARCH_CHECKED void arch_tensor_load(enum arch_load_policy policy, arch_shared to,
                                   const struct arch_tensor_map *map, int x, int y, int64_t plane,
                                   arch_shared barrier, int ranks);

/* Shows this thread's earlier shared-memory writes to TMA stores and to wgmma. */
ARCH_CHECKED void arch_async_fence(void);

/* The reverse copy, clipped to the array, as a group of its own. Lines are clipped to whole 16-byte
 * vectors at best, so a box must not cross the end of a line that is not made of them. Only the
 * issuing thread can wait, until at most `pending` (0 or 1) of its stores still read shared memory. */
ARCH_CHECKED void arch_tensor_store(enum arch_store_policy policy, const struct arch_tensor_map *map, int x,
                                    int y, int64_t plane, arch_shared from);
ARCH_CHECKED void arch_tensor_store_wait(int pending);

/* ---- Warpgroups: ARCH_WARPGROUPS. Four warps, starting at a multiple of four, call these together. ---- */

/* A barrier for the block's warpgroup number `group`. Unless that is a constant, at most four blocks fit an
 * SM. */
ARCH_CHECKED void arch_warpgroup_sync(int group);

/* Describes a swizzled operand in shared memory, whose lines are `swizzle` (32, 64 or 128) bytes and
 * follow each other. K-major, a line is one row's k, and `box_bytes` is unused. Otherwise a line is
 * neighbouring rows at one k, and the next rows are `box_bytes` on. Adding 1 moves on 16 bytes. */
ARCH_DEVICE uint64_t arch_wgmma_operand(arch_shared start, int swizzle, int box_bytes)
{
    uint64_t mode = swizzle == 128 ? 1 : swizzle == 64 ? 2 : 3;
    return mode << 62 | (uint64_t)(8 * swizzle >> 4) << 32 | (uint32_t)box_bytes >> 4 << 16 |
           (start & 0x3ffff) >> 4;
}

/* Starts acc = A B^T, plus the old acc if `accumulate`, where A has 64 rows and B has `n` (see
 * arch_wgmma_has_width) of 32 bytes each. Warp w holds rows 16w and on, as n / 16 of arch_mma's fragments,
 * of which the last may be the first half alone.
 * All types but f16 and bf16 must be K-major. FP8 products and their sums keep 13 fraction bits below the
 * largest of them, so a long sum must be moved into f32 now and then.
 *
 * A file compiles faster if it first lists the widths and the types that it uses:
 *     #define ARCH_WGMMA_WIDTHS(X) X(64); X(72)
 *     #define ARCH_WGMMA_TYPES (1 << ARCH_F16 | 1 << ARCH_BF16)
 *
 * A fence precedes the first product, and any that follows another use of its accumulators. Commit closes a
 * group; wait returns when at most `pending` (0 or 1) groups are in flight. After the wait that ends
 * its last product, pass each array of accumulators to arch_wgmma_settle, the operand fence, which no access
 * to them moves across. */
ARCH_CHECKED void arch_wgmma(enum arch_type type, int n, uint32_t *acc, uint64_t a, bool a_k_major,
                             uint64_t b, bool b_k_major, bool accumulate);
/* The same for f16, bf16 and TF32, with A in registers as each warp's fragment for arch_mma, and a K-major B.
 * Settle `a` before the fence. */
ARCH_CHECKED void arch_wgmma_held(enum arch_type type, int n, uint32_t *acc, const uint32_t *a, uint64_t b,
                                  bool accumulate);
ARCH_CHECKED void arch_wgmma_fence(void);
ARCH_CHECKED void arch_wgmma_commit(void);
ARCH_CHECKED void arch_wgmma_wait(int pending);
ARCH_DEVICE void arch_wgmma_settle(uint32_t *acc, int count);

/* Sets the registers of each thread of this warpgroup: down to 24, 32, 40 or 88, or up to 112, 160, 208, 232
 * or 240. Growing waits for others to shrink, for ever if the block's total would pass what it started with.
 */
ARCH_CHECKED void arch_set_registers(int count);

/* A back end is the rest of this file, and is included from nowhere else. */
#if defined(__HIP__)
#include "amd/amd.h"
#elif defined(__CUDACC__)
#include "nvidia/nvidia.h"
#else
#include "emu/emu.h"
#endif

#endif
