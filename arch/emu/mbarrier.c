/* mbarriers, in this block or a peer, and the fences that show shared memory to TMA. */
#include <stdio.h>
#include <string.h>

#include "arch/emu/machine.h"

enum { MOST_COUNT = (1 << 20) - 1 }; /* of a barrier's arrivals, and of its bytes */

/* It lives in its 8 bytes of shared memory, where poison reads as `junk`. */
struct __attribute__((may_alias)) barrier {
    __extension__ int64_t bytes : 22; /* still expected; negative if they land before arch_barrier_expect */
    __extension__ uint64_t missing : 20, arrivals : 20, parity : 1, junk : 1;
};

struct emu_block *emu_peer(const char *what, int rank)
{
    struct emu_launch *launch = emu_self()->launch;
    if (rank < 0 || rank >= launch->cluster)
        emu_fail("%s names rank %d, but the cluster's ranks are 0 to %d", what, rank, launch->cluster - 1);
    struct emu_block *peer = &launch->blocks[rank];
    if (!peer->started)
        emu_fail("%s reaches rank %d, which has not started; the cluster must meet first", what, rank);
    if (peer->meeting.live == 0)
        emu_fail("%s reaches rank %d, which has exited", what, rank);
    return peer;
}

void arch_cluster_store(int rank, arch_shared to, const uint32_t *words, arch_shared barrier)
{
    emu_require(__func__, ARCH_CLUSTERS);
    uint32_t offset = emu_shared_offset(__func__, to, 16, 16);
    struct emu_block *peer = emu_peer(__func__, rank);
    memcpy(peer->shared + offset, words, 16);
    emu_barrier_check(__func__, peer, barrier);
    emu_barrier_land(peer, barrier, 16);
}

void arch_async_fence(void)
{
    emu_require(__func__, ARCH_TMA);
    emu_here->mark += EMU_MARK_STEP;
}

void arch_barrier_publish(void)
{
    emu_require(__func__, ARCH_MBARRIER);
    emu_here->mark += EMU_MARK_STEP;
}

/* The thread whose write to the word at `offset` is not yet fenced, or NULL. */
static const struct emu_place *unfenced_writer(const struct emu_block *block, uint32_t offset)
{
    uint32_t mark = block->marks[offset / 4];
    const struct emu_place *writer = &emu_self()->launch->threads[mark % EMU_MARK_STEP].place;
    return mark && writer->mark == mark ? writer : NULL;
}

void emu_check_fenced(const char *what, uint32_t offset)
{
    const struct emu_block *block = emu_self()->block;
    const uint32_t *marks = block->marks + offset / 4;
    if ((marks[0] | marks[1] | marks[2] | marks[3]) == 0)
        return;
    for (uint32_t at = offset; at < offset + 16; at += 4) {
        const struct emu_place *writer = unfenced_writer(block, at);
        if (writer)
            emu_fail(
                "%s reads byte %u of shared memory, which thread %d wrote with no arch_async_fence after it",
                what, at, writer->thread);
    }
}

static struct barrier *barrier_at(const char *what, const struct emu_block *block, arch_shared address)
{
    uint32_t offset = emu_shared_offset(what, address, 8, 8);
    struct barrier *barrier = (struct barrier *)(block->shared + offset);
    if (barrier->junk || barrier->arrivals == 0)
        emu_fail("%s uses the barrier at byte %u of rank %d, which is not initialised", what, offset,
                 (int)(block - emu_self()->launch->blocks));
    return barrier;
}

static struct emu_thread **queue_of(struct emu_block *block, arch_shared address)
{
    return &block->barrier_queues[address / 8 % EMU_BARRIER_QUEUES];
}

/* Ends the phase if nothing is missing. Returns a warp that this wakes, or NULL. */
static struct emu_warp *advance(struct emu_block *block, arch_shared address, struct barrier *barrier)
{
    if (barrier->missing != 0 || barrier->bytes != 0)
        return NULL;
    barrier->parity ^= 1;
    barrier->missing = barrier->arrivals;
    struct emu_thread **queue = queue_of(block, address);
    struct emu_warp *woken = *queue ? (*queue)->warp : NULL;
    emu_wake(queue);
    return woken;
}

void arch_barrier_init(arch_shared barrier, int arrivals)
{
    emu_require(__func__, ARCH_MBARRIER);
    if (arrivals < 1 || arrivals > MOST_COUNT)
        emu_fail("%s takes 1 to %d arrivals, not %d", __func__, MOST_COUNT, arrivals);
    uint32_t offset = emu_shared_offset(__func__, barrier, 8, 8);
    *(struct barrier *)(emu_here->shared + offset) =
        (struct barrier){.missing = (uint64_t)arrivals, .arrivals = (uint64_t)arrivals};
    emu_mark(emu_here->marks, offset, 8);
}

static void arrive(const char *what, struct emu_block *block, arch_shared address, int bytes)
{
    struct barrier *barrier = barrier_at(what, block, address);
    if (bytes < 0 || bytes > MOST_COUNT - barrier->bytes)
        emu_fail("%s expects %d bytes, but a phase takes 0 to %d in all", what, bytes, MOST_COUNT);
    if (barrier->missing == 0)
        emu_fail("%s is one arrival too many: the barrier at byte %u has all %d for this phase", what,
                 address - EMU_SHARED_BASE, (int)barrier->arrivals);
    barrier->bytes += bytes;
    barrier->missing--;
    /* Either side may be the quicker. When the woken one is, a buffer released too soon is overwritten. */
    struct emu_warp *woken = advance(block, address, barrier);
    if (woken && emu_random(emu_self()->launch, 2))
        emu_yield(woken);
}

void arch_barrier_arrive(arch_shared barrier)
{
    emu_require(__func__, ARCH_MBARRIER);
    arrive(__func__, emu_self()->block, barrier, 0);
}

void arch_barrier_expect(arch_shared barrier, int bytes)
{
    emu_require(__func__, ARCH_MBARRIER);
    arrive(__func__, emu_self()->block, barrier, bytes);
}

void arch_barrier_arrive_at(int rank, arch_shared barrier)
{
    emu_require(__func__, ARCH_CLUSTERS);
    arrive(__func__, emu_peer(__func__, rank), barrier, 0);
}

void arch_barrier_wait(arch_shared barrier, int parity)
{
    struct emu_thread *self = emu_self();
    emu_require(__func__, ARCH_MBARRIER);
    if (parity != 0 && parity != 1)
        emu_fail("%s takes parity 0 or 1, not %d", __func__, parity);
    self->waiting_on = barrier;
    while (barrier_at(__func__, self->block, barrier)->parity == parity)
        emu_wait(queue_of(self->block, barrier), __func__);
    self->waiting_on = 0;
}

void emu_barrier_check(const char *what, const struct emu_block *block, arch_shared address)
{
    barrier_at(what, block, address);
    const struct emu_place *writer = unfenced_writer(block, address - EMU_SHARED_BASE);
    if (writer)
        emu_fail("%s uses the barrier at byte %u, which thread %d initialised with no arch_barrier_publish",
                 what, address - EMU_SHARED_BASE, writer->thread);
}

bool emu_barrier_awaited(struct emu_block *block, arch_shared address)
{
    for (const struct emu_thread *thread = *queue_of(block, address); thread; thread = thread->next)
        if (thread->waiting_on == address)
            return true;
    return false;
}

void emu_barrier_land(struct emu_block *block, arch_shared address, int bytes)
{
    struct barrier *barrier = barrier_at("a TMA load", block, address);
    barrier->bytes -= bytes;
    advance(block, address, barrier);
}

void emu_barrier_describe(const struct emu_block *block, arch_shared address, char *text, size_t capacity)
{
    const struct barrier *barrier = (const struct barrier *)(block->shared + (address - EMU_SHARED_BASE));
    snprintf(text, capacity, " at byte %u, whose phase of parity %d lacks %d arrivals and %d bytes",
             address - EMU_SHARED_BASE, (int)barrier->parity, (int)barrier->missing, (int)barrier->bytes);
}
