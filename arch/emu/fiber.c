/* Fibers: the pool of their stacks, and the switch between them. */
#include "arch/emu/machine.h"

#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#if defined(__SANITIZE_ADDRESS__)
#define EMU_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define EMU_ASAN
#endif
#endif

#ifdef EMU_ASAN
#include <sanitizer/asan_interface.h>
static _Thread_local struct emu_fiber *leaving;
#define IF_ASAN(...) (__VA_ARGS__)
#else
#define IF_ASAN(...) ((void)0)
#endif

/* A mapping holds a guard, a stack and the fiber itself. The guard is whole pages of any usual size. */
enum { GUARD_BYTES = 64 << 10, STACK_BYTES = 128 << 10, TOP_BYTES = 64 << 10 };
enum { MAPPING_BYTES = GUARD_BYTES + STACK_BYTES + TOP_BYTES };

static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static struct emu_fiber *pool;
static size_t created;

static struct emu_fiber *create(void)
{
    char *start = mmap(NULL, MAPPING_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    char *stack = start + GUARD_BYTES;
    if (mprotect(stack, MAPPING_BYTES - GUARD_BYTES, PROT_READ | PROT_WRITE) != 0) {
        munmap(start, MAPPING_BYTES);
        return NULL;
    }
    /* Staggered, or every lane's frames would fight for the same sets of the cache. */
    size_t stack_bytes = STACK_BYTES + created++ * 17 % 512 * 64;
    struct emu_fiber *fiber = (struct emu_fiber *)(stack + stack_bytes);
    *fiber = (struct emu_fiber){.stack = stack, .stack_bytes = stack_bytes};
    return fiber;
}

struct emu_fiber *emu_fibers_take(int count)
{
    struct emu_fiber *list = NULL;
    pthread_mutex_lock(&pool_lock);
    for (; count > 0; count--) {
        struct emu_fiber *fiber = pool ? pool : create();
        if (!fiber)
            break;
        pool = fiber->next;
        fiber->next = list;
        list = fiber;
    }
    pthread_mutex_unlock(&pool_lock);
    if (count == 0)
        return list;
    emu_fibers_return(list);
    return NULL;
}

void emu_fibers_return(struct emu_fiber *list)
{
    pthread_mutex_lock(&pool_lock);
    while (list) {
        struct emu_fiber *fiber = list;
        list = fiber->next;
        fiber->next = pool;
        pool = fiber;
    }
    pthread_mutex_unlock(&pool_lock);
}

/* Frames that never returned have left AddressSanitizer's red zones behind. */
static void forget_frames(struct emu_fiber *fiber)
{
    if (fiber->saved)
        IF_ASAN(__asan_unpoison_memory_region(fiber->saved, (size_t)((char *)fiber - (char *)fiber->saved)));
}

/* For dlclose. At exit other threads may still run, but on fibers that are out of the pool. In the child of a
 * fork the lock's holder may be gone, so this does not wait for it. */
__attribute__((destructor)) static void empty_pool(void)
{
    if (pthread_mutex_trylock(&pool_lock) != 0)
        return;
    while (pool) {
        struct emu_fiber *fiber = pool;
        pool = fiber->next;
        forget_frames(fiber);
        munmap((char *)fiber->stack - GUARD_BYTES, MAPPING_BYTES);
    }
    pthread_mutex_unlock(&pool_lock);
}

/* Each way of switching defines two functions. `first_frame` fills the top of a fiber's stack so that it
 * resumes at `entry`. The other saves the registers on this stack, and takes them from that of `resume`. */
#if !(defined(__x86_64__) || defined(__aarch64__))
#include <ucontext.h> /* which makes a system call at each switch */

static void *first_frame(struct emu_fiber *fiber, void (*entry)(void))
{
    ucontext_t *context = (ucontext_t *)fiber - 1;
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = fiber->stack_bytes - sizeof *context};
    makecontext(context, entry, 0);
    return context;
}

__attribute__((no_sanitize("address"))) static void emu_exchange_stacks(void **save, void *resume)
{
    ucontext_t context = {0};
    *save = &context;
    swapcontext(&context, resume);
}

#else
void emu_exchange_stacks(void **save, void *resume);

#ifdef __x86_64__
/* Six registers, the return address, and a null one above it that aligns the stack and ends backtraces. */
enum { FRAME_WORDS = 8, RETURN_WORD = 6 };
#define EXCHANGE                                                         \
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n" \
    "mov %rsp, (%rdi); mov %rsi, %rsp\n"                                 \
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"       \
    "ret\n"
#else
enum { FRAME_WORDS = 20, RETURN_WORD = 1 };
#define EXCHANGE                                                                  \
    "stp x29, x30, [sp, -160]!\n"                                                 \
    "stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]; stp x23, x24, [sp, 48]\n"    \
    "stp x25, x26, [sp, 64]; stp x27, x28, [sp, 80]; stp d8, d9, [sp, 96]\n"      \
    "stp d10, d11, [sp, 112]; stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]\n" \
    "mov x2, sp; str x2, [x0]; mov sp, x1\n"                                      \
    "ldp x19, x20, [sp, 16]; ldp x21, x22, [sp, 32]; ldp x23, x24, [sp, 48]\n"    \
    "ldp x25, x26, [sp, 64]; ldp x27, x28, [sp, 80]; ldp d8, d9, [sp, 96]\n"      \
    "ldp d10, d11, [sp, 112]; ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]\n" \
    "ldp x29, x30, [sp], 160\n"                                                   \
    "ret\n"
#endif

__asm__(".pushsection .text\n"
        ".p2align 4\n"
        ".globl emu_exchange_stacks\n"
        ".hidden emu_exchange_stacks\n"
        ".type emu_exchange_stacks, %function\n"
        "emu_exchange_stacks:\n" EXCHANGE ".size emu_exchange_stacks, . - emu_exchange_stacks\n"
        ".popsection");

static void *first_frame(struct emu_fiber *fiber, void (*entry)(void))
{
    uintptr_t *frame = (uintptr_t *)fiber - FRAME_WORDS;
    memset(frame, 0, FRAME_WORDS * sizeof *frame);
    frame[RETURN_WORD] = (uintptr_t)entry;
    return frame;
}
#endif

void emu_fiber_prepare(struct emu_fiber *fiber, void (*entry)(void))
{
    forget_frames(fiber);
    fiber->saved = first_frame(fiber, entry);
}

/* This is also how AddressSanitizer makes the host thread's stack known. */
void emu_fiber_entered(struct emu_fiber *fiber)
{
    (void)fiber;
    IF_ASAN(__sanitizer_finish_switch_fiber(fiber->fake_stack, (const void **)&leaving->stack,
                                            &leaving->stack_bytes));
}

void emu_fiber_switch(struct emu_fiber *from, struct emu_fiber *to)
{
    IF_ASAN(leaving = from, __sanitizer_start_switch_fiber(&from->fake_stack, to->stack, to->stack_bytes));
    emu_exchange_stacks(&from->saved, to->saved);
    emu_fiber_entered(from);
}
