/* Fibers: stacks that take turns on one host thread. */
#ifndef GEMMLET_ARCH_EMU_FIBER_H
#define GEMMLET_ARCH_EMU_FIBER_H

#include <stddef.h>

#if !defined(EMU_UCONTEXT) && !(defined(__ELF__) && (defined(__x86_64__) || defined(__aarch64__)))
#define EMU_UCONTEXT
#endif
#ifdef EMU_UCONTEXT
#include <ucontext.h>
#endif

/* A zeroed one stands for the host thread's own stack. */
struct emu_fiber {
    void *saved;            /* the stack pointer while another fiber runs */
    struct emu_fiber *next; /* in the pool, or in a list taken from it */
    void *stack;            /* the lowest address */
    size_t stack_bytes;
    void *fake_stack; /* AddressSanitizer's */
#ifdef EMU_UCONTEXT
    ucontext_t context;
#endif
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
