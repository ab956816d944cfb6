/* The emulator bites: faults in accesses, barriers, warp-wide instructions and asynchronous copies. */
#include "tests/arch/emu/rig.h"

static void swap_between_warps(const struct params *p)
{
    int me = arch_thread(), other = me ^ ARCH_LANES;
    set_shared(me, (uint32_t)me);
    if (p->fault != 1)
        arch_block_sync();
    rig_expect(get_shared(other) == (uint32_t)other);
    if (p->fault != 2)
        arch_block_sync();
    set_shared(me, 5000);
}

static void swap_between_lanes(const struct params *p)
{
    int me = arch_thread();
    set_shared(me, (uint32_t)me);
    if (!p->fault)
        arch_warp_sync();
    rig_expect(get_shared(me ^ 1) == (uint32_t)(me ^ 1));
}

static void matrices_through_shared(const struct params *p)
{
    int me = arch_thread();
    uint32_t word;
    set_shared(me, (uint32_t)me);
    if (p->fault != 1)
        arch_warp_sync();
    arch_ldmatrix(1, false, &word, shared_word(me % 8 * 4 + (p->fault == 3)));
    rig_expect(word == (uint32_t)me);
    arch_stmatrix(1, false, shared_word(32 + me % 8 * 4), &word);
    if (p->fault != 2)
        arch_warp_sync();
    rig_expect(get_shared(32 + me) == (uint32_t)me);
}

/* Every block after the first would find the last one's zeros if they were kept. */
static void read_fresh_shared(const struct params *p)
{
    if (!p->fault)
        set_shared(arch_thread(), 0);
    uint32_t word = get_shared(arch_thread());
    bool all_nan = __builtin_isnan(arch_as_float(word)) && __builtin_isnan(arch_widen(ARCH_F16, word)) &&
                   __builtin_isnan(arch_widen(ARCH_BF16, word)) &&
                   __builtin_isnan(arch_as_double((uint64_t)word << 32));
    rig_expect(!all_nan || arch_block() != 1 || arch_thread() != 0);
    set_shared(arch_thread(), 0);
}

static void copy_in_groups(const struct params *p)
{
    int me = arch_thread();
    set_shared(me, (uint32_t)me); /* the right value, which a copy in flight must hide */
    arch_copy(ARCH_LOAD_CA, 4, shared_word(me), p->in + me, 4);
    if (p->fault != 3)
        arch_copy_commit();
    arch_copy(ARCH_LOAD_CA, 8, shared_word(128 + 2 * me), p->in + RIG_WORDS - 2, 4);
    arch_copy_commit();
    if (p->fault == 2)
        arch_copy_wait(2);
    else if (p->fault != 1)
        arch_copy_wait(1);
    rig_expect(get_shared(me) == (uint32_t)me);
    arch_copy_wait(0);
    rig_expect(get_shared(128 + 2 * me) == RIG_WORDS - 2 && get_shared(129 + 2 * me) == 0);
}

static void access_edges(const struct params *p)
{
    if (arch_block() != 2 || arch_thread() != 37)
        return;
    char *end = (char *)(p->out + RIG_WORDS);
    uint32_t words[4] = {0};
    arch_store(ARCH_STORE_DEFAULT, 1, end - 1 + (p->fault == 1), words);
    arch_load(ARCH_LOAD_DEFAULT, 1, words, (const void *)((uintptr_t)p->in - (p->fault == 2)));
    arch_load(ARCH_LOAD_DEFAULT, 16, words, p->in + (p->fault == 3 ? 2 : 4));
    arch_load(ARCH_LOAD_DEFAULT, 4, words, p->fault == 4 ? words : p->in);
    arch_shared_store(1, arch_shared_base() + RIG_SHARED - 1 + (p->fault == 5), words);
    arch_shared_load(4, words, p->fault == 6 ? 0 : arch_shared_base());
    arch_shared_load(8, words, shared_word(p->fault == 7 ? 1 : 2));
    arch_copy(ARCH_LOAD_CG, 16, arch_shared_base(), end, p->fault == 8);
    arch_atomic_add((uint64_t *)end - (p->fault != 9), 1);
    arch_load(ARCH_LOAD_DEFAULT, p->fault == 10 ? 3 : 2, words, p->in);
    rig_expect(arch_shared_address(p->fault == 11 ? end : arch_shared_pointer(shared_word(3))) ==
               shared_word(3));
}

static void launched_early(const struct params *p)
{
    if (p->fault == 2)
        arch_launch_dependents();
    if (p->fault != 1 || arch_thread() != 9)
        arch_wait_for_predecessor();
    rig_expect(load_word(p->in + 1) == 1);
}

static void use_if_present(const struct params *p)
{
    uint32_t sums[8] = {0}, zeros[8] = {0};
    if (ARCH_HAS(ARCH_ASYNC_COPY) || p->fault == 1)
        arch_copy_commit();
    if (ARCH_HAS(ARCH_LDMATRIX) || p->fault == 2)
        arch_ldmatrix(1, false, sums, arch_shared_base());
    if (ARCH_HAS(ARCH_STMATRIX) || p->fault == 3)
        arch_stmatrix(1, false, arch_shared_base(), zeros);
    if (ARCH_HAS(ARCH_CLUSTERS) || p->fault == 4)
        arch_cluster_sync();
    if (ARCH_HAS(ARCH_WARPGROUPS) || p->fault == 5)
        arch_wgmma_fence();
    if (arch_mma_depth(ARCH_UNIT, ARCH_BF16) != 0 || p->fault == 6)
        arch_mma(ARCH_BF16, sums, zeros, zeros);
}

/* No target has some of these features without the others, so the thread takes away the one that `fault`
 * names. */
static void use_each_feature(const struct params *p)
{
    arch_shared barrier = shared_word(RIG_BOX_BYTES / 4);
    if (arch_thread() != 0)
        return;
    emu_here->features &= ~p->fault;
    arch_barrier_init(barrier, 2);
    arch_barrier_publish();
    arch_barrier_expect(barrier, RIG_BOX_BYTES);
    arch_tensor_load(ARCH_LOAD_DEFAULT, arch_shared_base(), &p->in_map, 0, 0, 0, barrier, 0);
    arch_barrier_arrive_at(0, barrier);
    arch_barrier_wait(barrier, 0);
}

static void whole_warp(const struct params *p)
{
    uint32_t sums[8] = {0}, operand[8] = {p->fault == 3 && arch_thread() == 20};
    if (p->fault == 1 && arch_thread() == 3)
        return;
    if (p->fault == 2 && arch_thread() == 3)
        arch_warp_sync();
    arch_mma(ARCH_F16, sums, operand, operand);
}

static void leave_early(const struct params *p)
{
    int me = arch_thread();
    if (me >= 32 || me % 2)
        return;
    if (!p->fault || me != 4)
        arch_warp_sync();
    arch_block_sync();
}

/* Block 0 waits for block 1 and the reverse, which is safe only inside a cluster. */
static void spin_on_blocks(const struct params *p)
{
    if (arch_thread() != 0)
        return;
    store_word(p->out + arch_block(), 1);
    while (load_word(p->out + (arch_block() ^ (p->fault ? 2 : 1))) == 0) {
    }
}

static const struct fault faults[] = {
    {"a missing barrier before a read", swap_between_warps, 1, NULL, {0}},
    {"a missing barrier before a write", swap_between_warps, 2, NULL, {0}},
    {"a missing barrier among 64 lanes", swap_between_warps, 1, NULL, {.target = "gfx942"}},
    {"a missing warp barrier", swap_between_lanes, 1, NULL, {0}},
    {"a missing warp barrier before ldmatrix",
     matrices_through_shared,
     1,
     NULL,
     {.threads = 32, .blocks = 8}},
    {"a missing warp barrier after stmatrix", matrices_through_shared, 2, NULL, {.threads = 32, .blocks = 8}},
    {"a misaligned matrix row", matrices_through_shared, 3, "arch_ldmatrix is misaligned", {.threads = 32}},
    {"shared memory that nobody wrote", read_fresh_shared, 1, NULL, {.blocks = 16}},
    {"a missing copy wait", copy_in_groups, 1, NULL, {.target = "sm_80"}},
    {"a wait that leaves one group too many", copy_in_groups, 2, NULL, {0}},
    {"a missing commit", copy_in_groups, 3, NULL, {0}},
    {"a store one byte past the end",
     access_edges,
     1,
     "block 2, thread 37: arch_store is out of range",
     {.blocks = 4}},
    {"a load one byte before the start", access_edges, 2, "arch_load is out of range", {.blocks = 4}},
    {"a misaligned load", access_edges, 3, "arch_load is misaligned", {.blocks = 4}},
    {"a host pointer", access_edges, 4, "arch_load is out of range", {.blocks = 4}},
    {"a store past shared memory", access_edges, 5, "at byte 16384 of shared memory", {.blocks = 4}},
    {"an offset used as an address", access_edges, 6, "arch_shared_load is out of range", {.blocks = 4}},
    {"a misaligned shared load", access_edges, 7, "arch_shared_load is misaligned", {.blocks = 4}},
    {"a copy past the end", access_edges, 8, "arch_copy is out of range", {.blocks = 4}},
    {"an atomic past the end", access_edges, 9, "arch_atomic_add is out of range", {.blocks = 4}},
    {"a width that no load has", access_edges, 10, "not 3", {.blocks = 4}},
    {"a global pointer as a shared one", access_edges, 11, "not in this block's shared", {.blocks = 4}},
    {"a missing wait for the predecessor",
     launched_early,
     1,
     "thread 9: arch_load comes before",
     {.early = true}},
    {"a trigger before the wait", launched_early, 2, "arch_launch_dependents comes before", {.early = true}},
    {"cp.async on sm_75", use_if_present, 1, "arch_copy_commit does not exist on sm_75", {.target = "sm_75"}},
    {"ldmatrix on AMD", use_if_present, 2, "arch_ldmatrix does not exist", {.target = "gfx1201"}},
    {"stmatrix on sm_80", use_if_present, 3, "arch_stmatrix does not exist", {.target = "sm_80"}},
    {"clusters on sm_80", use_if_present, 4, "arch_cluster_sync does not exist", {.target = "sm_80"}},
    {"no mbarriers", use_each_feature, ARCH_MBARRIER, "arch_barrier_init does not exist", {0}},
    {"mbarriers without TMA", use_each_feature, ARCH_TMA, "arch_tensor_load does not exist", {0}},
    {"TMA without clusters", use_each_feature, ARCH_CLUSTERS, "arch_barrier_arrive_at does not exist", {0}},
    {"wgmma on AMD", use_if_present, 5, "arch_wgmma_fence does not exist", {.target = "gfx90a"}},
    {"bf16 on sm_75", use_if_present, 6, "arch_mma of bf16 does not exist", {.target = "sm_75"}},
    {"mma on gfx906", use_if_present, 6, "does not exist on gfx906", {.target = "gfx906"}},
    {"mma after a lane's exit", whole_warp, 1, "some lanes have exited", {0}},
    {"lanes at different instructions", whole_warp, 2, "the warp diverges", {0}},
    {"half-waves that differ", whole_warp, 3, "lanes 4 and 20", {.target = "gfx1100"}},
    {"lanes at different barriers", leave_early, 1, "thread 4 of block 0 waits in arch_block_sync", {0}},
    {"a spin on another cluster", spin_on_blocks, 1, "deadlock: it spins", {.blocks = 4, .cluster = 2}},
};

int main(void)
{
    return rig_run_faults("faults", faults, COUNT_OF(faults));
}
