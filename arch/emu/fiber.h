/* Fibers: stacks that take turns on one host thread. */
#ifndef GEMMLET_ARCH_EMU_FIBER_H
#define GEMMLET_ARCH_EMU_FIBER_H

#include <stddef.h>

/* A zeroed one stands for the host thread's own stack. */
struct emu_fiber {
    void *saved;            /* the stack pointer while another fiber runs */
    struct emu_fiber *next; /* in the pool, or in a list taken from it */
    void *stack;            /* the lowest address */
    size_t stack_bytes;
    void *fake_stack; /* AddressSanitizer's */
};

/* A list of `count` fibers from the process's pool, or NULL if memory runs out. */
struct emu_fiber *emu_fibers_take(int count);
void emu_fibers_return(struct emu_fiber *list);

/* Abandons whatever the fiber was doing. The next switch to it calls `entry`, which must first call
 * emu_fiber_entered and must never return. */
void emu_fiber_prepare(struct emu_fiber *fiber, void (*entry)(void));
void emu_fiber_entered(struct emu_fiber *fiber);

void emu_fiber_switch(struct emu_fiber *from, struct emu_fiber *to);

#endif
