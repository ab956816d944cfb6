/* Which thread runs next, the barriers that stop threads, and the end of a launch that fails.
 *
 * A lane runs until it must wait, and a warp until all its lanes must. Only then does another warp,
 * drawn at random, begin; and only when no warp can run does a TMA load land. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "arch/emu/machine.h"

_Thread_local struct emu_place *emu_here;

static const char warp_sync[] = "arch_warp_sync";

uint32_t emu_random(struct emu_launch *launch, uint32_t limit)
{
    uint64_t bits = launch->random += 0x9e3779b97f4a7c15; /* SplitMix64 */
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (uint32_t)((bits >> 32) * limit >> 32);
}

/* ---- Failing ---- */

static _Noreturn void abandon(const struct emu_thread *culprit, const char *reason)
{
    struct emu_launch *launch = culprit->launch;
    status_set_message("%s on %s, block %d, thread %d: %s (GEMMLET_EMU_SEED=%" PRIu64 ")",
                       launch->image->name, launch->device->base.info.name, culprit->place.block,
                       culprit->place.thread, reason, launch->device->seed);
    launch->failed = true;
    emu_fiber_switch(emu_self()->fiber, &launch->host);
    __builtin_unreachable();
}

void emu_fail(const char *format, ...)
{
    char reason[STATUS_MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    abandon(emu_self(), reason);
}

/* Names the first thread of each run of threads that wait for the same thing. */
static _Noreturn __attribute__((noinline)) void fail_deadlock(const struct emu_launch *launch)
{
    char reason[STATUS_MESSAGE_SIZE * 3 / 4] = "deadlock";
    const struct emu_thread *first = NULL, *previous = NULL;
    for (int i = 0; i < launch->cluster * launch->image->threads; i++) {
        const struct emu_thread *thread = &launch->threads[i];
        if (!(thread->warp->live & thread->turn) ||
            (previous && previous->block == thread->block && previous->waiting == thread->waiting &&
             previous->waiting_on == thread->waiting_on))
            continue;
        char barrier[128] = "";
        if (thread->waiting_on)
            emu_barrier_describe(thread->block, thread->waiting_on, barrier, sizeof barrier);
        size_t used = strlen(reason);
        snprintf(reason + used, sizeof reason - used, "%c thread %d of block %d waits in %s%s",
                 first ? ';' : ':', thread->place.thread, thread->place.block, thread->waiting, barrier);
        first = first ? first : thread;
        previous = thread;
    }
    abandon(first ? first : emu_self(), reason);
}

void emu_require(const char *what, int feature)
{
    if (!ARCH_HAS(feature))
        emu_fail("%s does not exist on %s", what, arch_target_describe(ARCH_TARGET).name);
    emu_step(emu_here);
}

/* ---- Taking turns ---- */

static struct emu_warp *choose_warp(struct emu_launch *launch)
{
    do {
        int at = (int)emu_random(launch, (uint32_t)launch->warp_count);
        for (int i = 0; i < launch->warp_count; i++, at = at + 1 < launch->warp_count ? at + 1 : 0)
            if (launch->warps[at].ready)
                return &launch->warps[at];
    } while (emu_tensor_land(launch));
    fail_deadlock(launch);
}

/* Goes on with the next lane of a warp that has one ready. */
static void resume(struct emu_fiber *from, struct emu_warp *warp)
{
    uint64_t later = warp->ready & ~(uint64_t)1 << warp->running;
    warp->running = __builtin_ctzll(later ? later : warp->ready);
    struct emu_thread *next = &warp->threads[warp->running ^ warp->shuffle];
    emu_here = &next->place;
    if (next->fiber != from)
        emu_fiber_switch(from, next->fiber);
}

static void stop(struct emu_thread *self, const char *what)
{
    self->waiting = what;
    self->warp->ready &= ~self->turn;
    resume(self->fiber, self->warp->ready ? self->warp : choose_warp(self->launch));
}

void emu_wait(struct emu_thread **queue, const char *what)
{
    struct emu_thread *self = emu_self();
    self->next = *queue;
    *queue = self;
    stop(self, what);
}

void emu_wake(struct emu_thread **queue)
{
    for (struct emu_thread *thread = *queue; thread; thread = thread->next)
        thread->warp->ready |= thread->turn;
    *queue = NULL;
}

void emu_yield(struct emu_warp *warp)
{
    struct emu_thread *self = emu_self();
    if (!warp) {
        emu_tensor_land(self->launch);
        warp = choose_warp(self->launch);
    }
    resume(self->fiber, warp);
}

void emu_refuel(void)
{
    struct emu_thread *self = emu_self();
    if (emu_now() > self->launch->deadline)
        emu_fail("still running after %g seconds, the limit in GEMMLET_EMU_TIMEOUT",
                 self->launch->device->timeout);
    self->place.fuel = EMU_FUEL;
    emu_yield(NULL);
}

/* ---- Barriers ---- */

/* Ends the gathering if no live lane is missing. Only arch_warp_sync can do without those that exited. */
static bool release_warp(struct emu_warp *warp)
{
    if (warp->arrived != warp->live || !warp->live)
        return false;
    if (warp->instruction != warp_sync && warp->live != UINT64_MAX >> (64 - ARCH_LANES))
        emu_fail("%s needs the whole warp, but some lanes have exited", warp->instruction);
    warp->ready = warp->live;
    warp->arrived = 0;
    return true;
}

bool emu_gather(const char *instruction, int form)
{
    struct emu_thread *self = emu_self();
    struct emu_warp *warp = self->warp;
    emu_step(&self->place);
    if (warp->arrived && (warp->instruction != instruction || warp->form != form))
        emu_fail("the warp diverges: this lane calls %s while another waits in %s%s", instruction,
                 warp->instruction, warp->instruction == instruction ? " with other parameters" : "");
    warp->instruction = instruction;
    warp->form = form;
    warp->arrived |= self->turn;
    if (release_warp(warp))
        return true;
    stop(self, instruction);
    return false;
}

void arch_warp_sync(void)
{
    emu_gather(warp_sync, 0);
}

uint32_t arch_broadcast(uint32_t value)
{
    struct emu_thread *self = emu_self(), *lanes = self->warp->threads;
    self->out = &value;
    if (emu_gather(__func__, 0))
        for (int lane = 1; lane < ARCH_LANES; lane++)
            *lanes[lane].out = *lanes[0].out;
    self->out = NULL;
    return value;
}

int arch_count_lanes(bool vote)
{
    struct emu_thread *self = emu_self(), *lanes = self->warp->threads;
    uint32_t count = vote;
    self->out = &count;
    if (emu_gather(__func__, 0))
        for (int lane = 1; lane < ARCH_LANES; lane++)
            *lanes[0].out += *lanes[lane].out;
    self->out = NULL;
    return (int)arch_broadcast(count);
}

static void release_meeting(struct emu_meeting *meeting)
{
    if (meeting->arrived == meeting->live) {
        meeting->arrived = 0;
        emu_wake(&meeting->queue);
    }
}

static void meet(struct emu_meeting *meeting, const char *what)
{
    struct emu_thread *self = emu_self();
    emu_step(&self->place);
    if (++meeting->arrived < meeting->live) {
        emu_wait(&meeting->queue, what);
    } else {
        release_meeting(meeting);
        resume(self->fiber, choose_warp(self->launch)); /* or the last warp in would always be first out */
    }
}

void arch_block_sync(void)
{
    meet(&emu_self()->block->meeting, __func__);
}

void arch_warpgroup_sync(int group)
{
    emu_require(__func__, ARCH_WARPGROUPS);
    if (group != arch_thread() / EMU_WARPGROUP_THREADS)
        emu_fail("%s is given the number %d, which is another warpgroup's", __func__, group);
    struct emu_meeting *meeting = &emu_self()->block->group_meetings[group];
    meeting->live = EMU_WARPGROUP_THREADS;
    meet(meeting, __func__);
}

void arch_cluster_sync(void)
{
    emu_require(__func__, ARCH_CLUSTERS);
    meet(&emu_self()->launch->meeting, __func__);
}

void arch_cluster_meet(void)
{
    emu_require(__func__, ARCH_CLUSTERS);
    meet(&emu_self()->launch->meeting, __func__);
}

/* ---- A thread's life ---- */

static void run_thread(void)
{
    struct emu_thread *self = emu_self();
    struct emu_launch *launch = self->launch;
    emu_fiber_entered(self->fiber);
    self->block->started = true;
    launch->image->host_entry(launch->image->context, launch->params);

    emu_warpgroup_thread_exits();
    if (--self->block->meeting.live == 0)
        emu_tensor_block_exits();
    if (--launch->meeting.live == 0)
        emu_fiber_switch(self->fiber, &launch->host);
    self->warp->live &= ~self->turn;
    release_warp(self->warp);
    release_meeting(&self->block->meeting);
    release_meeting(&launch->meeting);
    stop(self, NULL);
}

void emu_run_cluster(struct emu_launch *launch)
{
    for (int i = 0; i < launch->cluster * launch->image->threads; i++)
        emu_fiber_prepare(launch->threads[i].fiber, run_thread);
    resume(&launch->host, choose_warp(launch));
    emu_here = NULL;
}
