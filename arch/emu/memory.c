/* Checked accesses to global memory, atomics, and asynchronous copies that land only when waited for. */
#include <string.h>

#include "arch/emu/machine.h"

/* Each of these reads lets other threads run, so a flag that the cluster sets is seen long before. */
enum { MOST_POLLS = 1 << 16 };

struct copy {
    int64_t group;
    const void *from;
    uint32_t offset;
    uint8_t bytes, valid;
};

void emu_fail_shared(const char *what, arch_shared address, int bytes, int alignment)
{
    int offset = (int)(address - EMU_SHARED_BASE);
    if (address % (arch_shared)alignment != 0)
        emu_fail("%s is misaligned: byte %d of shared memory is not a multiple of %d", what, offset,
                 alignment);
    emu_fail("%s is out of range: %d bytes at byte %d of shared memory, which has %u", what, bytes, offset,
             emu_here->shared_bytes);
}

void arch_wait_for_predecessor(void)
{
    emu_self()->early = false;
}

/* Launches never overlap here, so there is only the order to check. */
void arch_launch_dependents(void)
{
    if (emu_self()->early)
        emu_fail("arch_launch_dependents comes before arch_wait_for_predecessor in an early launch");
}

void emu_check_global(const char *what, const void *start, size_t bytes, int alignment)
{
    struct emu_launch *launch = emu_self()->launch;
    uintptr_t address = (uintptr_t)start;
    if (address & (uintptr_t)(alignment - 1))
        emu_fail("%s is misaligned: %p is not a multiple of %d", what, start, alignment);
    if (bytes == 0)
        return;
    if (emu_self()->early)
        emu_fail("%s comes before arch_wait_for_predecessor in an early launch", what);
    for (int i = 0; i < EMU_RANGES; i++)
        if (emu_range_holds(launch->ranges[i], address, bytes))
            return;

    struct emu_range range = emu_heap_find(launch->device, address);
    if (range.bytes == 0)
        emu_fail("%s is out of range: %p is in none of the device's allocations", what, start);
    if (!emu_range_holds(range, address, bytes))
        emu_fail(
            "%s is out of range: %zu bytes at %p, which is byte %zu from the start of an allocation of %zu",
            what, bytes, start, (size_t)(address - range.start), range.bytes);
    launch->ranges[launch->next_range] = range;
    launch->next_range = (launch->next_range + 1) % EMU_RANGES;
}

/* Notes a read that could see another block's write. */
static void poll_word(const void *address, uint32_t value)
{
    struct emu_thread *self = emu_self();
    if (self->polled != address || self->polled_value != value) {
        self->polled = address;
        self->polled_value = value;
        self->polls = 0;
    } else if (++self->polls < MOST_POLLS) {
        emu_yield(NULL);
    } else {
        emu_fail("deadlock: it spins on %p, but no block outside its cluster runs until it exits", address);
    }
}

void arch_load(enum arch_load_policy policy, int bytes, uint32_t *words, const void *global)
{
    emu_check_width(__func__, bytes);
    emu_check_global(__func__, global, (size_t)bytes, bytes);
    words[0] = 0;
    memcpy(words, global, (size_t)bytes);
    if (policy == ARCH_LOAD_CG || policy == ARCH_LOAD_CV || policy == ARCH_LOAD_VOLATILE)
        poll_word(global, words[0]);
    emu_step(emu_here);
}

void arch_store(enum arch_store_policy policy, int bytes, void *global, const uint32_t *words)
{
    (void)policy;
    emu_check_width(__func__, bytes);
    emu_check_global(__func__, global, (size_t)bytes, bytes);
    memcpy(global, words, (size_t)bytes);
    emu_step(emu_here);
}

static uint64_t after_atomic(const uint64_t *at, uint64_t old)
{
    poll_word(at, (uint32_t)(old ^ old >> 32));
    emu_step(emu_here);
    return old;
}

uint64_t arch_atomic_add(uint64_t *at, uint64_t value)
{
    emu_check_global(__func__, at, sizeof *at, sizeof *at);
    return after_atomic(at, __atomic_fetch_add(at, value, __ATOMIC_RELAXED));
}

uint64_t arch_atomic_compare_swap(uint64_t *at, uint64_t expected, uint64_t value)
{
    emu_check_global(__func__, at, sizeof *at, sizeof *at);
    return after_atomic(at, __sync_val_compare_and_swap(at, expected, value));
}

uint32_t arch_atomic_ticket(uint32_t *at, uint32_t count)
{
    emu_check_global(__func__, at, sizeof *at, sizeof *at);
    uint32_t old = __atomic_load_n(at, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(at, &old, old + 1 >= count ? 0 : old + 1, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
        continue;
    emu_step(emu_here);
    return old;
}

void arch_copy(enum arch_load_policy policy, int bytes, arch_shared to, const void *from, int valid)
{
    (void)policy;
    struct emu_thread *self = emu_self();
    emu_require(__func__, ARCH_ASYNC_COPY);
    if ((bytes != 4 && bytes != 8 && bytes != 16) || valid < 0 || valid > bytes)
        emu_fail("arch_copy takes 4, 8 or 16 bytes, of which 0 to all are valid, not %d of %d", valid, bytes);
    uint32_t offset = emu_shared_offset(__func__, to, bytes, bytes);
    emu_check_global(__func__, from, (size_t)valid, bytes);
    memset(self->place.shared + offset, EMU_POISON, (size_t)bytes);
    struct copy *copy = emu_append(&self->copies, sizeof *copy);
    *copy = (struct copy){self->copy_groups, from, offset, (uint8_t)bytes, (uint8_t)valid};
}

void arch_copy_commit(void)
{
    emu_require(__func__, ARCH_ASYNC_COPY);
    emu_self()->copy_groups++;
}

/* Lands this thread's copies of the groups before `end`. */
static void land_copies(int64_t end, bool need_fence)
{
    struct emu_thread *self = emu_self();
    const struct copy *copies = self->copies.items;
    int landed = 0;
    for (; landed < self->copies.count && copies[landed].group < end; landed++) {
        const struct copy *copy = &copies[landed];
        unsigned char *to = self->place.shared + copy->offset;
        if (copy->valid < copy->bytes)
            memset(to, 0, copy->bytes);
        if (copy->valid > 0)
            memcpy(to, copy->from, copy->valid);
        if (need_fence)
            emu_mark(self->place.marks, copy->offset, copy->bytes);
    }
    emu_remove(&self->copies, sizeof *copies, 0, landed);
}

void arch_copy_wait(int pending)
{
    emu_require(__func__, ARCH_ASYNC_COPY);
    if (pending < 0 || pending > 7)
        emu_fail("arch_copy_wait takes 0 to 7 groups, not %d", pending);
    land_copies(emu_self()->copy_groups - pending, true);
}

/* They land at once. Their fence is the reader's to make, which the marks cannot check. */
void arch_barrier_arrive_copied(arch_shared barrier)
{
    emu_require(__func__, ARCH_MBARRIER);
    emu_barrier_check(__func__, emu_self()->block, barrier);
    land_copies(INT64_MAX, false);
    arch_barrier_arrive(barrier);
}
