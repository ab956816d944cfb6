/* The kernels of threads.c. */
#ifndef GEMMLET_TESTS_ARCH_PRIMITIVES_THREADS_KERNELS_H
#define GEMMLET_TESTS_ARCH_PRIMITIVES_THREADS_KERNELS_H

#include "tests/arch/primitives/params.h"

KERNEL(number_threads)
{
    word *out = OUT + 4 * (arch_block() * THREADS + arch_thread());
    out[0] = arch_thread();
    out[1] = arch_block();
    out[2] = arch_blocks();
    out[3] = ARCH_TARGET;
}

KERNEL(broadcast)
{
    OUT[arch_thread()] = arch_broadcast(IN[arch_thread()]);
}

KERNEL(count_lanes)
{
    OUT[arch_thread()] = arch_count_lanes(IN[arch_thread()] & 1) | arch_count_lanes(true) << 16;
}

/* Each warp elects twice, and counts the lanes that won and, in the high half, those whose answers differed.
 */
KERNEL(elect)
{
    int thread = arch_thread();
    bool first = arch_elect();
    arch_block_sync();
    SHARED[thread] = first | (first != arch_elect()) << 16;
    arch_block_sync();
    uint32_t total = 0;
    for (int lane = 0; lane < ARCH_LANES; lane++)
        total += SHARED[thread - thread % ARCH_LANES + lane];
    OUT[thread] = total;
}

enum { BLOCK_SYNC, WARP_SYNC, SHARED_SYNC };

ARCH_DEVICE void meet(int form)
{
    if (form == WARP_SYNC)
        arch_warp_sync();
    else if (form == SHARED_SYNC)
        arch_shared_sync();
    else
        arch_block_sync();
}

/* `count` rounds, in each of which a thread takes its partner's value. The partner is `offset` threads on
 * among those that meet at the barrier which `form` names. */
KERNEL(exchange)
{
    int thread = arch_thread(), group = p.form == WARP_SYNC ? ARCH_LANES : THREADS;
    uint32_t value = IN[thread];
    for (int round = 0; round < p.count; round++) {
        SHARED[thread] = value;
        meet(p.form);
        value = SHARED[thread / group * group + (thread + p.offset) % group];
        arch_compute_now(&value, 1); /* a hint, which must leave the value alone */
        meet(p.form);
    }
    OUT[thread] = value;
}

/* Carries into the high word at every other step. */
#define TICKET_STEP 0x80000001UL

/* Each thread takes a ticket from a counter, by compare-and-swap if `form` is set, and files it in order. */
KERNEL(take_tickets)
{
    uint64_t *counter = (uint64_t *)p.out, ticket = 0;
    if (p.form) {
        for (uint64_t seen;
             (seen = arch_atomic_compare_swap(counter, ticket, ticket + TICKET_STEP)) != ticket;)
            ticket = seen;
    } else {
        ticket = arch_atomic_add(counter, TICKET_STEP);
    }
    counter[1 + (ticket - POISON_64) / TICKET_STEP % 4096] = ticket;
}

/* Each thread draws a ticket from a counter that starts as poison, and marks its number. The counter goes to
 * 0 at the first, which is past any count, and then once round. */
KERNEL(draw_tickets)
{
    uint32_t ticket = arch_atomic_ticket((uint32_t *)p.out, p.count);
    OUT[1 + (ticket < (uint32_t)p.count ? (int)ticket : p.count)] = 1;
}

/* Each block publishes its part, and the last one to arrive adds them all. */
KERNEL(last_block_sums)
{
    int thread = arch_thread();
    word *sums = OUT + 2, *parts = sums + THREADS;
    parts[arch_block() * THREADS + thread] = IN[arch_block() * THREADS + thread];
    arch_block_sync();
    if (thread == 0) {
        arch_device_fence();
        SHARED[0] = arch_atomic_add((uint64_t *)p.out, 1) == POISON_64 + arch_blocks() - 1;
        arch_device_fence();
    }
    arch_block_sync();
    if (!SHARED[0])
        return;
    uint32_t sum = 0;
    for (int block = 0; block < arch_blocks(); block++)
        sum += arch_load_u32(ARCH_LOAD_CG, &parts[block * THREADS + thread]);
    sums[thread] = sum;
}

/* Slow between its read and its write, so that a successor which did not wait would read too soon. */
KERNEL(chain)
{
    arch_wait_for_predecessor();
    arch_launch_dependents();
    uint32_t value = OUT[arch_thread()];
    for (int i = 0; i < p.count; i++)
        value = value * 33 + (value >> 7);
    OUT[arch_thread()] = value;
}

#endif
