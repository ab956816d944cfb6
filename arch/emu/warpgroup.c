/* wgmma, and moving registers between warpgroups.
 *
 * Issuing a product only notes it and takes the thread's accumulators away, leaving poison. It is computed
 * when a thread waits for it, once all 128 have issued it. Each gets its own back at its own wait. */
#include <stdlib.h>
#include <string.h>

#include "arch/emu/machine.h"
#include "core/arithmetic.h"

enum { THREADS = EMU_WARPGROUP_THREADS, SIDE = ARCH_MMA_SIDE, ROWS = 64, MOST_N = 256 };
enum { MOST_TILES = 32 }; /* a thread's registers, in arrays of the narrowest accumulators */

/* One thread's array of accumulators. It is in flight until the thread has waited for `until` products. */
struct loan {
    uint32_t *acc;
    int n;
    int64_t until;
};

/* The accumulators of a whole warpgroup. */
struct tile {
    struct loan loans[THREADS];
    uint32_t acc[ROWS][MOST_N];
};

struct product {
    uint64_t a, b;
    enum arch_type type;
    int n, tile;
    bool a_k_major, b_k_major, accumulate;
    int issuers;
    bool is_held; /* A is not described by `a`, but is here */
    uint32_t held[ROWS][SIDE / 2];
};

/* One thread's counts of products. */
struct progress {
    int64_t issued, committed[2], awaited; /* committed[i] leaves out the latest i groups */
    bool ever_fenced, fenced;              /* the latter since it last got accumulators back */
};

struct emu_warpgroup {
    struct progress progress[THREADS];
    struct tile *tiles[MOST_TILES];
    int64_t computed;
    struct emu_list products; /* those after the computed ones */
    struct emu_thread *queue;
};

static void *allocate_zeroed(size_t bytes, size_t zeroed)
{
    void *memory = malloc(bytes);
    if (!memory)
        emu_fail("no host memory is left for a warpgroup");
    return memset(memory, 0, zeroed);
}

static struct emu_warpgroup *my_group(const char *what)
{
    struct emu_thread *self = emu_self();
    emu_require(what, ARCH_WARPGROUPS);
    int index = self->place.thread / THREADS;
    if ((index + 1) * THREADS > self->launch->image->threads)
        emu_fail("%s needs four warps, but the block ends inside this warpgroup", what);
    struct emu_warpgroup **group = &self->block->warpgroups[index];
    if (!*group)
        *group = allocate_zeroed(sizeof **group, sizeof **group);
    return *group;
}

static int member(void)
{
    return emu_here->thread % THREADS;
}

void emu_warpgroups_free(struct emu_block *block)
{
    for (size_t i = 0; i < COUNT_OF(block->warpgroups); i++) {
        struct emu_warpgroup *group = block->warpgroups[i];
        if (!group)
            continue;
        for (int slot = 0; slot < MOST_TILES; slot++)
            free(group->tiles[slot]);
        free(group->products.items);
        free(group);
    }
}

void emu_warpgroup_thread_exits(void)
{
    const struct emu_warpgroup *group = emu_self()->block->warpgroups[emu_here->thread / THREADS];
    if (group && group->progress[member()].awaited < group->progress[member()].issued)
        emu_fail("it exits with an arch_wgmma in flight; commit it and wait for it");
}

/* ---- Computing ---- */

static int depth_of(enum arch_type type)
{
    return 32 / arch_type_bytes(type);
}

/* Reads 8 or 16 rows of an operand from `first` on, as [row][k] for A and [k][row] for B. */
static void read_operand(enum arch_type type, uint64_t descriptor, bool k_major, enum arch_operand which,
                         int first, int rows, struct emu_operand *operand)
{
    uint32_t start = (descriptor & 0x3fff) << 4, swizzle = 256 >> (descriptor >> 62);
    uint32_t leading = (descriptor >> 16 & 0x3fff) << 4, stride = (descriptor >> 32 & 0x3fff) << 4;
    uint32_t row = (uint32_t)first, box_rows = swizzle / 2;
    start += k_major ? row / 8 * stride : row / box_rows * leading + row % box_rows * 2;

    /* Either way there are 16 lines of 32 bytes, in two sets of eight. */
    uint32_t lines[SIDE * 8] = {0};
    for (uint32_t line = 0; (int)line < (k_major ? rows : SIDE); line++) {
        for (size_t half = 0; (int)half < (k_major ? 2 : rows / 8); half++) {
            arch_shared address = start + line / 8 * stride + line % 8 * swizzle + (uint32_t)half * 16;
            uint32_t offset = emu_shared_offset("arch_wgmma", emu_swizzle(address, (int)swizzle), 16, 16);
            emu_check_fenced("arch_wgmma", offset);
            memcpy(&lines[(size_t)line * 8 + half * 4], emu_here->shared + offset, 16);
        }
    }
    if (k_major == (which == ARCH_A)) {
        emu_widen(type, which, lines, COUNT_OF(lines), operand->at);
        return;
    }
    struct emu_operand unturned;
    emu_widen(type, which, lines, COUNT_OF(lines), unturned.at);
    for (int line = 0, length = depth_of(type); line < SIDE; line++)
        for (int i = 0; i < length; i++)
            operand->at[i * SIDE + line] = unturned.at[line * length + i];
}

static __attribute__((noinline)) void compute(const struct product *product, struct tile *tile)
{
    for (int row = 0; !product->accumulate && row < ROWS; row++)
        memset(tile->acc[row], 0, (size_t)product->n * sizeof(uint32_t));
    struct emu_operand a[ROWS / SIDE], b;
    for (int row = 0; row < ROWS; row += SIDE) {
        uint32_t words[SIDE * SIDE / 2];
        if (product->is_held)
            emu_widen(product->type, ARCH_A, memcpy(words, product->held[row], sizeof words), COUNT_OF(words),
                      a[row / SIDE].at);
        else
            read_operand(product->type, product->a, product->a_k_major, ARCH_A, row, SIDE, &a[row / SIDE]);
    }
    for (int col = 0; col < product->n; col += SIDE) {
        read_operand(product->type, product->b, product->b_k_major, ARCH_B, col,
                     (int)min64(product->n - col, SIDE), &b);
        for (int row = 0; row < ROWS; row += SIDE)
            emu_multiply(ARCH_UNIT_MMA_K16 /* which does not promote */, product->type,
                         depth_of(product->type), (uint32_t *)tile->acc + (size_t)row * MOST_N + col, MOST_N,
                         &a[row / SIDE], &b);
    }
}

/* ---- Lending accumulators ---- */

/* Every type has the same map of accumulators. */
static uint32_t *element_of(struct tile *tile, int thread, int index)
{
    int row = arch_sum_row(ARCH_UNIT_MMA_K16, ARCH_F16, thread % 32, index % 8);
    int col = arch_sum_col(ARCH_UNIT_MMA_K16, ARCH_F16, thread % 32, index % 8);
    return &tile->acc[thread / 32 * SIDE + row][index / 8 * SIDE + col];
}

/* The tile that has these accumulators in flight, or else the first free one, which takes them. Threads
 * that issue the same products choose alike. */
static int lend(struct emu_warpgroup *group, uint32_t *acc, int n, bool accumulate)
{
    int me = member(), vacant = -1, slot = 0;
    const struct progress *progress = &group->progress[me];
    for (; slot < MOST_TILES && group->tiles[slot]; slot++) {
        const struct loan *loan = &group->tiles[slot]->loans[me];
        if (loan->until <= progress->awaited)
            vacant = vacant < 0 ? slot : vacant;
        else if (loan->acc == acc && loan->n == n)
            return slot;
        else if ((uintptr_t)acc < (uintptr_t)(loan->acc + loan->n / 2) &&
                 (uintptr_t)loan->acc < (uintptr_t)(acc + n / 2))
            emu_fail("arch_wgmma's accumulators overlap those of another shape that are in flight");
    }
    if (vacant < 0 && slot == MOST_TILES)
        emu_fail("arch_wgmma has more arrays of accumulators in flight than %d", MOST_TILES);
    if (vacant < 0) {
        vacant = slot;
        group->tiles[slot] = allocate_zeroed(sizeof(struct tile), offsetof(struct tile, acc));
    }

    struct tile *tile = group->tiles[vacant];
    struct loan *loan = &tile->loans[me];
    bool unfenced = !progress->fenced && loan->acc == acc && loan->n == n;
    for (int i = 0; accumulate && i < n / 2; i++) {
        uint32_t *sum = element_of(tile, me, i);
        if (unfenced && *sum != acc[i])
            emu_fail("arch_wgmma needs an arch_wgmma_fence after its accumulators are written");
        *sum = acc[i];
    }
    memset(acc, EMU_POISON, (size_t)n / 2 * sizeof *acc);
    loan->acc = acc;
    loan->n = n;
    return vacant;
}

static void give_back(struct tile *tile, int me)
{
    const struct loan *loan = &tile->loans[me];
    for (int i = 0; i < loan->n / 2; i++) {
        if (loan->acc[i] != UINT32_MAX)
            emu_fail("accumulator %d was written while its arch_wgmma was in flight", i);
        loan->acc[i] = *element_of(tile, me, i);
    }
}

/* ---- The primitives ---- */

static void check_descriptor(const char *name, uint64_t descriptor)
{
    if (descriptor >> 62 == 0 || (descriptor & 0x3fffc000c000c000))
        emu_fail("arch_wgmma's %s is %#llx, which is not a descriptor from arch_wgmma_operand", name,
                 (unsigned long long)descriptor);
}

static bool same_product(const struct product *x, const struct product *y)
{
    return x->a == y->a && x->b == y->b && x->type == y->type && x->n == y->n && x->tile == y->tile &&
           x->a_k_major == y->a_k_major && x->b_k_major == y->b_k_major && x->accumulate == y->accumulate;
}

/* Gives the warpgroup's note of the product. */
static struct product *issue(enum arch_type type, int n, uint32_t *acc, uint64_t a, bool a_k_major,
                             uint64_t b, bool b_k_major, bool accumulate)
{
    struct emu_warpgroup *group = my_group("arch_wgmma");
    struct progress *progress = &group->progress[member()];
    if (!arch_wgmma_has_width(type, n))
        emu_fail(
            "arch_wgmma takes tf32 or a narrower type, and n up to 256 in steps of 8, or 16 for i8, not %s and n = %d",
            emu_type_name(type), n);
    if (arch_type_bytes(type) != 2 && !(a_k_major && b_k_major))
        emu_fail("arch_wgmma takes %s only K-major", emu_type_name(type));
    if (!progress->ever_fenced)
        emu_fail("the first arch_wgmma needs an arch_wgmma_fence before it");
    check_descriptor("a", a);
    check_descriptor("b", b);

    int tile = lend(group, acc, n, accumulate);
    struct product mine = {a, b, type, n, tile, a_k_major, b_k_major, .accumulate = accumulate};
    int64_t index = progress->issued++ - group->computed;
    group->tiles[mine.tile]->loans[member()].until = progress->issued;
    if (index == group->products.count)
        *(struct product *)emu_append(&group->products, sizeof mine) = mine;
    struct product *product = (struct product *)group->products.items + index;
    if (!same_product(product, &mine))
        emu_fail("the warpgroup diverges: this thread's arch_wgmma has other parameters than another's");
    if (++product->issuers == THREADS)
        emu_wake(&group->queue);
    return product;
}

void arch_wgmma(enum arch_type type, int n, uint32_t *acc, uint64_t a, bool a_k_major, uint64_t b,
                bool b_k_major, bool accumulate)
{
    issue(type, n, acc, a, a_k_major, b, b_k_major, accumulate);
}

void arch_wgmma_held(enum arch_type type, int n, uint32_t *acc, const uint32_t *a, uint64_t b,
                     bool accumulate)
{
    if (arch_type_bytes(type) == 1)
        emu_fail("arch_wgmma_held takes f16, bf16 or tf32, not %s", emu_type_name(type));
    struct product *product = issue(type, n, acc, b, true, b, true, accumulate);
    int lane = member() % 32, first = member() / 32 * SIDE;
    product->is_held = true;
    for (int e = 0; e < 4; e++) /* a word's place is the same in every type */
        product->held[first + arch_mma_row(ARCH_UNIT, ARCH_TF32, ARCH_A, lane, e)]
                     [arch_mma_k(ARCH_UNIT, ARCH_TF32, ARCH_A, lane, e)] = a[e];
}

void arch_wgmma_fence(void)
{
    struct progress *progress = &my_group(__func__)->progress[member()];
    progress->ever_fenced = progress->fenced = true;
}

void arch_wgmma_commit(void)
{
    struct progress *progress = &my_group(__func__)->progress[member()];
    progress->committed[1] = progress->committed[0];
    progress->committed[0] = progress->issued;
}

void arch_wgmma_wait(int pending)
{
    struct emu_warpgroup *group = my_group(__func__);
    int me = member();
    struct progress *progress = &group->progress[me];
    if (pending != 0 && pending != 1)
        emu_fail("arch_wgmma_wait takes 0 or 1 groups, not %d", pending);
    emu_gather(__func__, pending); /* so one lane may then speak for its warp */
    int64_t goal = max64(progress->committed[pending], progress->awaited);
    while (group->computed < goal) {
        const struct product *products = group->products.items;
        int count = (int)(goal - group->computed);
        if (products[count - 1].issuers < THREADS) {
            emu_wait(&group->queue, "arch_wgmma_wait, for the rest of its warpgroup to issue the product");
            continue;
        }
        for (int i = 0; i < count; i++)
            compute(&products[i], group->tiles[products[i].tile]);
        emu_remove(&group->products, sizeof *products, 0, count);
        group->computed = goal;
    }
    for (int slot = 0; slot < MOST_TILES && group->tiles[slot]; slot++) {
        int64_t until = group->tiles[slot]->loans[me].until;
        if (until > progress->awaited && until <= goal) {
            give_back(group->tiles[slot], me);
            progress->fenced = false;
        }
    }
    progress->awaited = goal;
}

void arch_set_registers(int count)
{
    struct emu_thread *self = emu_self();
    struct emu_block *block = self->block;
    my_group(__func__);
    if (count != 24 && count != 32 && count != 40 && count != 88 && count != 112 && count != 160 &&
        count != 208 && count != 232 && count != 240)
        emu_fail("arch_set_registers takes 24, 32, 40, 88, 112, 160, 208, 232 or 240, not %d", count);
    if (self->registers == 0) {
        /* The most that a block can start with: all of an SM's, handed out in eights. */
        int share = arch_target_describe(ARCH_TARGET).processor_registers / self->launch->image->threads;
        self->registers = (int)min64(share / 8 * 8, 256);
    }
    while (count - self->registers > block->spare_registers)
        emu_wait(&block->register_queue, "arch_set_registers, for more than the block's other warps give up");
    block->spare_registers -= count - self->registers;
    if (count < self->registers)
        emu_wake(&block->register_queue);
    self->registers = count;
}
