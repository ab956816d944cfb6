/* The emulator bites: faults in clusters, transaction barriers, tensor copies and warpgroup products. */
#include "tests/arch/emu/rig.h"

enum { BOX_WORDS = RIG_BOX_BYTES / 4, ROUNDS = 32 };

static arch_shared barrier(int index)
{
    return arch_shared_base() + RIG_SHARED - 64 + 8 * (arch_shared)index;
}

enum { NO_WAIT = 1, WRONG_PARITY, EARLY_RELEASE, EXTRA_BYTES, NO_PUBLISH, NO_INIT };

/* Thread 0 feeds one buffer, and exits with its last load in flight. Thread 32 reads each box. */
static void pipeline(const struct params *p)
{
    arch_shared full = barrier(0), empty = barrier(1);
    if (arch_thread() == 0) {
        arch_barrier_init(full, 1);
        if (p->fault != NO_INIT)
            arch_barrier_init(empty, 1);
        if (p->fault != NO_PUBLISH)
            arch_barrier_publish();
    }
    arch_block_sync();
    for (int round = 0; round < ROUNDS; round++) {
        int box = round % 4, parity = round % 2;
        if (arch_thread() == 0) {
            arch_barrier_wait(empty, p->fault == WRONG_PARITY ? parity : parity ^ 1);
            arch_barrier_expect(full, RIG_BOX_BYTES + (p->fault == EXTRA_BYTES ? 16 : 0));
            arch_tensor_load(ARCH_LOAD_DEFAULT, arch_shared_base(), &p->in_map, 0, box * RIG_BOX_LINES, 0,
                             full, 0);
        } else if (arch_thread() == 32) {
            if (p->fault != NO_WAIT)
                arch_barrier_wait(full, parity);
            if (p->fault == EARLY_RELEASE)
                arch_barrier_arrive(empty);
            rig_expect(get_shared(7) == (uint32_t)(box * BOX_WORDS + 7));
            if (p->fault == NO_WAIT)
                arch_barrier_wait(full, parity);
            if (p->fault != EARLY_RELEASE)
                arch_barrier_arrive(empty);
        }
    }
}

static void one_load(const struct params *p)
{
    static const struct arch_tensor_map blank;
    if (arch_thread() != 0)
        return;
    arch_shared to = arch_shared_base() + (p->fault == 1 ? 64 : p->fault == 2 ? RIG_SHARED - 896 : 0);
    arch_barrier_init(barrier(0), 1);
    arch_barrier_publish();
    arch_barrier_expect(barrier(0), RIG_BOX_BYTES);
    arch_tensor_prefetch(&p->in_map);
    if (p->fault != 3)
        arch_wait_for_predecessor();
    arch_tensor_load(ARCH_LOAD_DEFAULT, to, p->fault == 4 ? &blank : &p->in_map, p->fault == 5 ? -2 : -4, -1,
                     0, barrier(0), p->fault == 6 ? 3 : 1);
    if (p->fault == 7)
        arch_barrier_arrive(barrier(0));
    if (p->fault == 8)
        return;
    arch_barrier_wait(barrier(0), 0);
    rig_expect(get_shared(5) == 0 && get_shared(RIG_LINE_WORDS + 3) == 0 &&
               get_shared(RIG_LINE_WORDS + 5) == 1);
}

/* The last box of `in`, through a map that reaches anywhere. */
static void load_anywhere(const struct params *p)
{
    if (arch_thread() != 0)
        return;
    const uint32_t *start = p->in + RIG_WORDS - BOX_WORDS + (p->fault == 1 ? 4 : 0);
    int64_t plane = p->fault == 2 ? 1 << 28 : p->fault == 3 ? 0 : arch_tensor_plane(start);
    arch_barrier_init(barrier(0), 1);
    arch_barrier_publish();
    arch_barrier_expect(barrier(0), RIG_BOX_BYTES);
    arch_tensor_load(ARCH_LOAD_DEFAULT, arch_shared_base(), &p->anywhere_map, 0, 0, plane, barrier(0), 0);
    arch_barrier_wait(barrier(0), 0);
    rig_expect(get_shared(BOX_WORDS - 1) == 0);
    if (p->fault == 4)
        arch_tensor_store(ARCH_STORE_DEFAULT, &p->anywhere_map, 0, 0, plane, arch_shared_base());
}

static void one_store(const struct params *p)
{
    int me = arch_thread();
    set_shared(me, (uint32_t)me + 1);
    if (p->fault != 1 || me != 70)
        arch_async_fence();
    arch_block_sync();
    if (me != 0)
        return;
    arch_tensor_store(ARCH_STORE_DEFAULT, p->fault == 2 ? &p->ragged_map : &p->out_map, 0,
                      p->fault == 3 ? -1 : 28, 0, arch_shared_base());
    if (p->fault == 4)
        set_shared(3, 0);
    if (p->fault == 5)
        return;
    arch_tensor_store_wait(p->fault == 6 ? 1 : 0);
    rig_expect(load_word(p->out + RIG_WORDS - 1) == 4 * RIG_LINE_WORDS);
}

static void reach_peer(const struct params *p)
{
    int rank = arch_block() % 2;
    uint32_t words[4] = {(uint32_t)rank};
    if (arch_thread() != 0)
        return;
    arch_barrier_init(barrier(0), 1);
    arch_barrier_publish();
    arch_barrier_expect(barrier(0), 16);
    if (p->fault != 1)
        arch_cluster_meet();
    arch_cluster_store(p->fault == 2 ? 2 : rank ^ 1, arch_shared_base(), words, barrier(0));
    if (p->fault == 3)
        return;
    arch_barrier_wait(barrier(0), 0);
    rig_expect(get_shared(0) == (uint32_t)(rank ^ 1));
}

/* Each block loads one box for both. */
static void multicast(const struct params *p)
{
    int rank = arch_block() % 2;
    if (arch_thread() != 0)
        return;
    arch_barrier_init(barrier(0), 1);
    arch_barrier_publish();
    arch_cluster_sync();
    arch_barrier_expect(barrier(0), (p->fault ? 1 : 2) * RIG_BOX_BYTES);
    arch_tensor_load(ARCH_LOAD_DEFAULT, shared_word(rank * BOX_WORDS), &p->in_map, 0, rank * RIG_BOX_LINES, 0,
                     barrier(0), 3);
    arch_barrier_wait(barrier(0), 0);
    rig_expect(get_shared(9) == 9 && get_shared(BOX_WORDS + 9) == BOX_WORDS + 9);
    arch_cluster_meet();
}

enum {
    NO_ASYNC_FENCE = 1,
    NO_FIRST_FENCE,
    NO_LATER_FENCE,
    SHORT_WAIT,
    NO_LAST_WAIT,
    EARLY_REUSE,
    WRITTEN_SUMS,
    OTHER_OPERAND,
    ABSENT_WARP,
    FAR_OPERAND,
    NOT_A_DESCRIPTOR,
    TURNED_TF32,
    WIDE_TYPE
};

/* Products of ones: each adds 16 to every sum. */
static void products(const struct params *p)
{
    int me = arch_thread(), fault = p->fault;
    for (int i = me; i < 512; i += 128)
        set_shared(i, 0x3c003c00);
    if (fault != NO_ASYNC_FENCE)
        arch_async_fence();
    arch_block_sync();
    if (fault == ABSENT_WARP && me >= 96)
        return;
    uint64_t ones = arch_wgmma_operand(arch_shared_base(), 32, 0), a = ones;
    if (fault == OTHER_OPERAND && me == 50)
        a += 16;
    if (fault == FAR_OPERAND)
        a += RIG_SHARED / 16 - 64;
    if (fault == NOT_A_DESCRIPTOR)
        a = arch_shared_base();

    uint32_t sums[8];
    if (fault != NO_FIRST_FENCE)
        arch_wgmma_fence();
    if (fault == TURNED_TF32 || fault == WIDE_TYPE)
        arch_wgmma(fault == WIDE_TYPE ? ARCH_F64 : ARCH_TF32, 16, sums, a, true, ones, false, false);
    for (int i = 0; i < 2; i++) {
        arch_wgmma(ARCH_F16, 16, sums, a, true, ones, true, i > 0);
        arch_wgmma_commit();
    }
    if (fault == EARLY_REUSE) {
        set_shared(me, 0);
        arch_async_fence();
    }
    if (fault == WRITTEN_SUMS)
        sums[2] = 0;
    arch_wgmma_wait(fault == SHORT_WAIT ? 1 : 0);
    rig_expect(arch_as_float(sums[0]) == 32);
    arch_wgmma_wait(0);

    sums[0] = arch_float_bits(1);
    if (fault != NO_LATER_FENCE)
        arch_wgmma_fence();
    arch_wgmma(ARCH_F16, 16, sums, a, true, ones, true, true);
    arch_wgmma_commit();
    if (fault == NO_LAST_WAIT)
        return;
    arch_wgmma_wait(0);
    arch_wgmma_settle(sums, 8);
    rig_expect(arch_as_float(sums[0]) == 17 && arch_as_float(sums[7]) == 48);
}

/* Three warpgroups share 504 registers. */
static void trade_registers(const struct params *p)
{
    if (arch_thread() < 128)
        arch_set_registers(p->fault == 2 ? 48 : 40);
    else
        arch_set_registers(p->fault == 1 ? 240 : 232);
}

static void meet_in_groups(const struct params *p)
{
    if (p->fault != 1 || arch_thread() >= 32)
        arch_warpgroup_sync(p->fault == 2 ? 0 : arch_thread() / 128);
}

#define PAIRS {.blocks = 32, .cluster = 2}
#define GROUP {.threads = 128}

static const struct fault faults[] = {
    {"a missing barrier wait", pipeline, NO_WAIT, NULL, {0}},
    {"a wrong parity",
     pipeline,
     WRONG_PARITY,
     "deadlock: thread 0 of block 0 waits in arch_barrier_wait",
     {0}},
    {"a buffer released before it is read", pipeline, EARLY_RELEASE, NULL, {0}},
    {"too many bytes expected", pipeline, EXTRA_BYTES, "lacks 0 arrivals and 16 bytes", {0}},
    {"an unpublished barrier", pipeline, NO_PUBLISH, "no arch_barrier_publish", {0}},
    {"an uninitialised barrier", pipeline, NO_INIT, "not initialised", {0}},
    {"a misaligned box", one_load, 1, "not a multiple of 128", {0}},
    {"a box past shared memory", one_load, 2, "arch_tensor_load is out of range", {0}},
    {"a tensor load before the predecessor ends",
     one_load,
     3,
     "arch_tensor_load comes before",
     {.early = true}},
    {"a blank map", one_load, 4, "did not fill in", {0}},
    {"a misaligned corner", one_load, 5, "x is -2", {0}},
    {"a multicast outside the cluster", one_load, 6, "names rank 1", {0}},
    {"an arrival too many", one_load, 7, "one arrival too many", {0}},
    {"an exit under a load", one_load, 8, "arch_tensor_load still writes", {0}},
    {"a plane that ends past its allocation", load_anywhere, 1, "arch_tensor_load is out of range", {0}},
    {"a plane that is no address", load_anywhere, 2, "not from arch_tensor_plane", {0}},
    {"a plane's number in place of its address",
     load_anywhere,
     3,
     "in none of the device's allocations",
     {0}},
    {"a store through a map that rounds", load_anywhere, 4, "only loads take", {0}},
    {"a store with no fence", one_store, 1, "thread 70 wrote with no arch_async_fence", {.threads = 256}},
    {"a store across a ragged end", one_store, 2, "a line of 120 bytes", {.threads = 256}},
    {"a store at a negative corner", one_store, 3, "only a load's may be negative", {.threads = 256}},
    {"a box reused under a store", one_store, 4, "changed while", {.threads = 256}},
    {"an exit under a store", one_store, 5, "arch_tensor_store still reads", {.threads = 256}},
    {"a store wait that leaves one", one_store, 6, "arch_tensor_store still reads", {.threads = 256}},
    {"a peer that has not started", reach_peer, 1, "has not started", PAIRS},
    {"a rank outside the cluster", reach_peer, 2, "names rank 2", PAIRS},
    {"a peer that has exited", reach_peer, 3, "has exited", PAIRS},
    {"a peer's bytes not expected", multicast, 1, "arch_tensor_load still writes", PAIRS},
    {"a product with no async fence", products, NO_ASYNC_FENCE, "arch_wgmma reads byte", GROUP},
    {"a first product with no fence", products, NO_FIRST_FENCE, "the first arch_wgmma", GROUP},
    {"written sums with no fence", products, NO_LATER_FENCE, "after its accumulators are written", GROUP},
    {"sums read in flight", products, SHORT_WAIT, NULL, GROUP},
    {"an exit under a product", products, NO_LAST_WAIT, "arch_wgmma in flight", GROUP},
    {"an operand reused under a product", products, EARLY_REUSE, NULL, GROUP},
    {"sums written in flight", products, WRITTEN_SUMS, "accumulator 2 was written", GROUP},
    {"threads with different operands", products, OTHER_OPERAND, "the warpgroup diverges", GROUP},
    {"a warp that issues no product", products, ABSENT_WARP, "waits in arch_wgmma_wait", GROUP},
    {"an operand past shared memory", products, FAR_OPERAND, "arch_wgmma is out of range", GROUP},
    {"an address as a descriptor", products, NOT_A_DESCRIPTOR, "not a descriptor", GROUP},
    {"a TF32 operand that is not K-major", products, TURNED_TF32, "tf32 only K-major", GROUP},
    {"a product of f64", products, WIDE_TYPE, "not f64", GROUP},
    {"a warp that leaves its warpgroup", meet_in_groups, 1, "waits in arch_warpgroup_sync", {.threads = 256}},
    {"another warpgroup's barrier", meet_in_groups, 2, "another warpgroup's", {.threads = 256}},
    {"too many registers", trade_registers, 1, "waits in arch_set_registers", {.threads = 384}},
    {"a count of registers that is not offered", trade_registers, 2, "not 48", {.threads = 384}},
};

int main(void)
{
    return rig_run_faults("asynchronous faults", faults, COUNT_OF(faults));
}
