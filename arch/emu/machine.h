/* The state of a running launch, and what the emulator's primitives need from each other.
 * One cluster exists at a time, and all of it belongs to the host thread that launched it. */
#ifndef GEMMLET_ARCH_EMU_MACHINE_H
#define GEMMLET_ARCH_EMU_MACHINE_H

#include "arch/arch.h"
#include "arch/emu/device.h"

enum {
    EMU_MARK_STEP = EMU_MAX_THREADS * ARCH_MAX_CLUSTER, /* a mark's remainder is its thread in the cluster */
    EMU_FUEL = 1 << 14,
    EMU_BARRIER_QUEUES = 64,
    EMU_WARPGROUP_THREADS = 128,
    EMU_OPERAND_ELEMENTS = ARCH_MMA_SIDE * 64,
    EMU_RANGES = 8
};

/* An array that grows, and that its user gives a type. */
struct emu_list {
    void *items;
    int count, capacity;
};

/* A stack that takes turns with others on one host thread. A zeroed one stands for that thread's own. */
struct emu_fiber {
    void *saved;            /* the stack pointer while another fiber runs */
    struct emu_fiber *next; /* in the pool, or in a list taken from it */
    void *stack;            /* the lowest address */
    size_t stack_bytes;
    void *fake_stack; /* AddressSanitizer's */
};

struct emu_thread {
    struct emu_place place;
    struct emu_launch *launch;
    struct emu_block *block;
    struct emu_warp *warp;
    struct emu_fiber *fiber;
    uint64_t turn; /* its bit in the warp's masks */

    const char *waiting;     /* the primitive where it last stopped */
    arch_shared waiting_on;  /* the barrier, while it is in arch_barrier_wait */
    struct emu_thread *next; /* in a queue */

    /* Its share of a warp-wide instruction, for the last lane to use. */
    uint32_t *out;
    const uint32_t *a, *b;
    uint16_t row[8];

    bool early; /* global memory is still the previous kernel's */
    const void *polled;
    uint32_t polled_value;
    int polls; /* reads of `polled` in a row that gave that value */

    struct emu_list copies;
    int64_t copy_groups;
    int stores;    /* TMA stores in flight */
    int registers; /* 0 until it sets them */
};

struct emu_warp {
    uint64_t ready, live; /* bit i is lane i ^ shuffle, and lanes run in the order of their bits */
    int shuffle, running; /* the latter is the bit that ran last */
    struct emu_thread *threads;

    /* The warp-wide instruction that lanes are gathering at. */
    uint64_t arrived;
    const char *instruction;
    int form;
};

/* A barrier for all the threads of a block or cluster that have not exited. */
struct emu_meeting {
    int arrived, live;
    struct emu_thread *queue;
};

struct emu_block {
    unsigned char *shared;
    uint32_t *marks;
    bool started;
    struct emu_meeting meeting, group_meetings[EMU_MAX_THREADS / EMU_WARPGROUP_THREADS];
    struct emu_thread *barrier_queues[EMU_BARRIER_QUEUES]; /* by address */
    struct emu_warpgroup *warpgroups[EMU_MAX_THREADS / EMU_WARPGROUP_THREADS];
    int spare_registers;
    struct emu_thread *register_queue;
};

/* Where each element of each lane stands in an emu_operand, and each accumulator in its fragment. */
struct emu_lane_maps {
    enum arch_type type; /* that they are for; 0 at first */
    uint16_t operands[2][EMU_OPERAND_ELEMENTS];
    uint8_t acc[256];
};

struct emu_launch {
    struct emu_device *device;
    const struct arch_image *image;
    const void *params;
    uint64_t random;
    double deadline;
    bool failed;
    struct emu_fiber host;

    int cluster, warp_count;
    struct emu_block blocks[ARCH_MAX_CLUSTER];
    struct emu_warp *warps;
    struct emu_thread *threads;
    struct emu_meeting meeting;
    struct emu_list transfers; /* TMA copies in flight, oldest first */

    struct emu_range ranges[EMU_RANGES]; /* allocations that were used lately */
    int next_range;
    struct emu_lane_maps maps;
};

static inline struct emu_thread *emu_self(void)
{
    return (struct emu_thread *)emu_here;
}

/* ---- fiber.c ---- */

/* A list of `count` fibers from the process's pool, or NULL if memory runs out. */
struct emu_fiber *emu_fibers_take(int count);
void emu_fibers_return(struct emu_fiber *list);

/* Abandons whatever the fiber was doing. The next switch to it calls `entry`, which must first call
 * emu_fiber_entered and must never return. */
void emu_fiber_prepare(struct emu_fiber *fiber, void (*entry)(void));
void emu_fiber_entered(struct emu_fiber *fiber);

void emu_fiber_switch(struct emu_fiber *from, struct emu_fiber *to);

/* ---- schedule.c ---- */

uint32_t emu_random(struct emu_launch *launch, uint32_t limit); /* below `limit` */

/* Runs the cluster's threads until all have exited or one has failed. */
void emu_run_cluster(struct emu_launch *launch);

/* Stops this thread until the queue is woken, after which it must look again at what it waits for. */
void emu_wait(struct emu_thread **queue, const char *what);
void emu_wake(struct emu_thread **queue);

/* Lets `warp` run before this thread goes on, or if it is NULL, any warp and any TMA load. */
void emu_yield(struct emu_warp *warp);

/* Waits for every lane to bring the same instruction in the same form. True in the last to come, which
 * carries it out before any other goes on. */
bool emu_gather(const char *instruction, int form);

/* ---- launch.c ---- */

/* Room for one more item at the end. */
void *emu_append(struct emu_list *list, size_t item_bytes);
void emu_remove(struct emu_list *list, size_t item_bytes, int first, int count);

/* ---- memory.c ---- */

void emu_check_global(const char *what, const void *start, size_t bytes, int alignment);

/* ---- mbarrier.c ---- */

struct emu_block *emu_peer(const char *what, int rank);

/* Fails if a thread wrote the 16 bytes at `offset` of this block and has not fenced since. */
void emu_check_fenced(const char *what, uint32_t offset);

/* Fails unless the barrier is ready for a TMA load. */
void emu_barrier_check(const char *what, const struct emu_block *block, arch_shared address);
bool emu_barrier_awaited(struct emu_block *block, arch_shared address);
void emu_barrier_land(struct emu_block *block, arch_shared address, int bytes);
void emu_barrier_describe(const struct emu_block *block, arch_shared address, char *text, size_t capacity);

/* ---- tma.c ---- */

static inline arch_shared emu_swizzle(arch_shared address, int swizzle)
{
    return swizzle ? address ^ (address >> 3 & (arch_shared)(swizzle - 16)) : address;
}

/* Lands the oldest TMA load that a thread waits for. False if there is none. */
bool emu_tensor_land(struct emu_launch *launch);
void emu_tensor_block_exits(void);

/* ---- arithmetic.c ---- */

/* 16 rows of an instruction's depth, as a[row][k] or b[k][row]. */
struct emu_operand {
    double at[EMU_OPERAND_ELEMENTS];
};

/* The values of the elements in `count` words (a multiple of 16) of A or B, in the same order. */
void emu_widen(enum arch_type type, enum arch_operand which, const uint32_t *words, int count,
               double *values);

/* Adds a b to a fragment of accumulators whose rows are `pitch` words apart, rounding as `unit` does. */
void emu_multiply(enum arch_unit unit, enum arch_type type, int depth, uint32_t *acc, size_t pitch,
                  const struct emu_operand *a, const struct emu_operand *b);

/* "f16", "tf32" and so on, for messages. */
const char *emu_type_name(enum arch_type type);

/* ---- warpgroup.c ---- */

void emu_warpgroup_thread_exits(void);
void emu_warpgroups_free(struct emu_block *block);

#endif
