/* Tensor maps, and TMA copies that happen as late as they may. */
#include <inttypes.h>
#include <string.h>

#include "arch/emu/machine.h"
#include "core/arithmetic.h"

typedef uint32_t aliasing_word __attribute__((may_alias));

static const uint64_t map_signature = 0x70616d20756d65; /* "emu map" */

/* A map is this signature, then the description itself. */
_Static_assert(sizeof(uint64_t) + sizeof(struct arch_tensor) <= sizeof(struct arch_tensor_map), "no room");

/* The part of a box that lies inside the array. All is zero if none does. */
struct overlap {
    int first_line, end_line, first_byte, end_byte; /* counted from the box's corner */
    unsigned char *start;                           /* of the first byte of the first line */
};

/* A load into one block, or a store. */
struct transfer {
    struct arch_tensor tensor;
    struct overlap inside;
    struct emu_block *block;
    arch_shared box;
    arch_shared barrier;       /* of a load */
    struct emu_thread *storer; /* of a store */
    uint64_t checksum;         /* of a store's box when it was issued */
};

static gemmlet_status check_field(const char *name, int64_t value, int64_t least, int64_t most, int multiple)
{
    if (value < least || value > most || value % multiple != 0)
        return FAULT("a tensor map's %s is %" PRId64 ", but it must be %" PRId64 " to %" PRId64
                     " in steps of %d",
                     name, value, least, most, multiple);
    return GEMMLET_OK;
}

gemmlet_status emu_tensor_map(struct arch_device *device, const struct arch_tensor *tensor,
                              struct arch_tensor_map *map)
{
    const int64_t most_side = (int64_t)1 << 31, most_stride = ((int64_t)1 << 40) - 16;
    if (!(arch_target_describe(emu_device_of(device)->target).features & ARCH_TMA))
        return UNSUPPORTED("%s has no tensor maps", device->info.name);
    if (!tensor->anywhere && (!tensor->base || (uintptr_t)tensor->base % 16 != 0))
        return FAULT("a tensor map's base is %p, but it must be aligned to 16 bytes", tensor->base);
    int size = tensor->element_bytes;
    if (!is_power_of_two(size) || size > 8)
        return FAULT("a tensor map's element_bytes is %d, but it must be 1, 2, 4 or 8", size);
    if (tensor->rounds_to_tf32 && size != 4)
        return FAULT("a tensor map's element_bytes is %d, but it must be 4 to round to TF32", size);
    TRY(check_field("width", tensor->width, 1, most_side, 1));
    TRY(check_field("lines", tensor->lines, 1, most_side, 1));
    TRY(check_field("line_bytes", tensor->line_bytes, 0, most_stride, 16));
    if (!tensor->anywhere) {
        TRY(check_field("planes", tensor->planes, 1, most_side, 1));
        TRY(check_field("plane_bytes", tensor->plane_bytes, 0, most_stride, 16));
    }
    int vector = 16 / size, swizzle = tensor->swizzle;
    TRY(check_field("box_width", tensor->box_width, vector, 256, vector));
    TRY(check_field("box_lines", tensor->box_lines, 1, 256, 1));
    int line = tensor->box_width * size;
    if (swizzle != 0 && (swizzle != line || (line != 32 && line != 64 && line != 128)))
        return FAULT("a tensor map's swizzle is %d, but must be 0, or a box line (%d bytes) of 32, 64 or 128",
                     swizzle, line);
    *map = (struct arch_tensor_map){{map_signature}};
    memcpy(&map->opaque[1], tensor, sizeof *tensor);
    return GEMMLET_OK;
}

static struct arch_tensor read_map(const char *what, const struct arch_tensor_map *map)
{
    emu_require(what, ARCH_TMA);
    if (!map || map->opaque[0] != map_signature)
        emu_fail("%s is given a map that the driver's tensor_map did not fill in", what);
    struct arch_tensor tensor;
    memcpy(&tensor, &map->opaque[1], sizeof tensor);
    return tensor;
}

void arch_tensor_prefetch(const struct arch_tensor_map *map)
{
    read_map(__func__, map);
}

void arch_tensor_prefetch_box(const struct arch_tensor_map *map, int x, int y, int64_t plane)
{
    (void)x, (void)y, (void)plane;
    read_map(__func__, map);
}

static int box_bytes(const struct arch_tensor *tensor)
{
    return tensor->box_lines * tensor->box_width * tensor->element_bytes;
}

/* Where byte `at` of the box stands in shared memory. */
static uint32_t box_offset(const struct transfer *transfer, int at)
{
    return emu_swizzle(transfer->box + (arch_shared)at, transfer->tensor.swizzle) - EMU_SHARED_BASE;
}

static struct overlap overlap_of(const struct arch_tensor *tensor, int64_t x, int64_t y, int64_t plane)
{
    int64_t size = tensor->element_bytes;
    int64_t left = max64(x, 0), right = min64(x + tensor->box_width, tensor->width);
    int64_t top = max64(y, 0), bottom = min64(y + tensor->box_lines, tensor->lines);
    if (left >= right || top >= bottom || (!tensor->anywhere && (plane < 0 || plane >= tensor->planes)))
        return (struct overlap){0};
    /* Unsigned, since a wrong map may reach past any address. */
    uintptr_t index = (uintptr_t)plane;
    uintptr_t start = tensor->anywhere ? ARCH_TENSOR_ORIGIN + (index >> 32 << 32) + (index & UINT32_MAX) * 16
                                       : (uintptr_t)tensor->base + index * (uintptr_t)tensor->plane_bytes;
    start += (uintptr_t)top * (uintptr_t)tensor->line_bytes + (uintptr_t)(left * size);
    return (struct overlap){(int)(top - y), (int)(bottom - y), (int)((left - x) * size),
                            (int)((right - x) * size), (unsigned char *)start};
}

static struct transfer begin(const char *what, const struct arch_tensor_map *map, int x, int y, int64_t plane,
                             arch_shared box)
{
    const struct arch_tensor tensor = read_map(what, map);
    if (x % (16 / tensor.element_bytes) != 0)
        emu_fail("%s is misaligned: x is %d, which is not a multiple of 16 bytes", what, x);
    if (tensor.anywhere && (uint32_t)plane >> 28 != 0)
        emu_fail("%s has the plane %#" PRIx64 ", which is not from arch_tensor_plane", what, (uint64_t)plane);
    emu_shared_offset(what, box, box_bytes(&tensor), 128);
    struct overlap inside = overlap_of(&tensor, x, y, plane);
    if (tensor.anywhere && inside.end_line == 0)
        emu_fail("%s has a box wholly outside the array, for which a GPU reads the base that this map lacks",
                 what);
    int64_t last_line = (inside.end_line - inside.first_line - 1) * tensor.line_bytes;
    if (inside.end_line > 0)
        emu_check_global(what, inside.start, (size_t)(last_line + inside.end_byte - inside.first_byte), 16);
    return (struct transfer){.tensor = tensor, .inside = inside, .block = emu_self()->block, .box = box};
}

/* Carries out the transfer at `index`, 16 bytes at a time, and forgets it. */
static void finish(struct emu_launch *launch, int index)
{
    const struct transfer *transfer = (struct transfer *)launch->transfers.items + index;
    struct overlap inside = transfer->inside;
    unsigned char *shared = transfer->block->shared;
    int line_bytes = transfer->tensor.box_width * transfer->tensor.element_bytes;
    if (!transfer->storer)
        memset(shared + (transfer->box - EMU_SHARED_BASE), 0, (size_t)box_bytes(&transfer->tensor));
    for (int line = inside.first_line; line < inside.end_line; line++) {
        unsigned char *global = inside.start + (line - inside.first_line) * transfer->tensor.line_bytes;
        for (int at = inside.first_byte; at < inside.end_byte; at += 16, global += 16) {
            unsigned char *vector = shared + box_offset(transfer, line * line_bytes + at);
            if (transfer->storer)
                memcpy(global, vector, 16);
            else if (at + 16 <= inside.end_byte)
                memcpy(vector, global, 16);
            else
                memcpy(vector, global, (size_t)(inside.end_byte - at));
        }
    }
    for (int at = 0; transfer->tensor.rounds_to_tf32 && at < box_bytes(&transfer->tensor); at += 4) {
        aliasing_word *element = (aliasing_word *)(shared + box_offset(transfer, at));
        *element = arch_round_tf32(*element);
    }
    if (!transfer->storer)
        emu_barrier_land(transfer->block, transfer->barrier, box_bytes(&transfer->tensor));
    emu_remove(&launch->transfers, sizeof *transfer, index, 1);
}

void arch_tensor_load(enum arch_load_policy policy, arch_shared to, const struct arch_tensor_map *map, int x,
                      int y, int64_t plane, arch_shared barrier, int ranks)
{
    (void)policy;
    struct transfer load = begin(__func__, map, x, y, plane, to);
    if (ranks && !ARCH_HAS(ARCH_CLUSTERS))
        emu_fail("%s has a multicast mask, but the target has no clusters", __func__);
    load.barrier = barrier;
    size_t offset = to - EMU_SHARED_BASE, bytes = (size_t)box_bytes(&load.tensor);
    unsigned mask = ranks ? (unsigned)ranks : 1U << (load.block - emu_self()->launch->blocks);
    for (; mask; mask &= mask - 1) {
        load.block = emu_peer(__func__, __builtin_ctz(mask));
        emu_barrier_check(__func__, load.block, barrier);
        memset(load.block->shared + offset, EMU_POISON, bytes);
        memset(load.block->marks + offset / 4, 0, bytes);
        *(struct transfer *)emu_append(&emu_self()->launch->transfers, sizeof load) = load;
    }
}

bool emu_tensor_land(struct emu_launch *launch)
{
    const struct transfer *transfers = launch->transfers.items;
    for (int i = 0; i < launch->transfers.count; i++) {
        if (!transfers[i].storer && emu_barrier_awaited(transfers[i].block, transfers[i].barrier)) {
            finish(launch, i);
            return true;
        }
    }
    return false;
}

/* Of what a store reads. When it is being issued, all of that must be fenced. */
static uint64_t checksum(const struct transfer *store, bool issuing)
{
    struct overlap inside = store->inside;
    int line_bytes = store->tensor.box_width * store->tensor.element_bytes;
    uint64_t sum = 0;
    for (int line = inside.first_line; line < inside.end_line; line++) {
        for (int at = inside.first_byte; at < inside.end_byte; at += 8) {
            uint32_t offset = box_offset(store, line * line_bytes + at);
            uint64_t word;
            memcpy(&word, store->block->shared + offset, sizeof word);
            sum = (sum ^ sum >> 29 ^ word) * 0x9e3779b97f4a7c15;
            if (issuing && at % 16 == 0)
                emu_check_fenced("arch_tensor_store", offset);
        }
    }
    return sum;
}

void arch_tensor_store(enum arch_store_policy policy, const struct arch_tensor_map *map, int x, int y,
                       int64_t plane, arch_shared from)
{
    (void)policy;
    struct transfer store = begin(__func__, map, x, y, plane, from);
    if (x < 0 || y < 0 || plane < 0)
        emu_fail("%s has the corner (%d, %d, %" PRId64 "), but only a load's may be negative", __func__, x, y,
                 plane);
    if (store.tensor.rounds_to_tf32)
        emu_fail("%s is given a map that rounds to TF32, which only loads take", __func__);
    if (store.inside.end_byte % 16 != 0)
        emu_fail("%s crosses the end of a line of %" PRId64 " bytes, which is not whole 16-byte vectors",
                 __func__, store.tensor.width * store.tensor.element_bytes);
    store.checksum = checksum(&store, true);
    store.storer = emu_self();
    store.storer->stores++;
    *(struct transfer *)emu_append(&emu_self()->launch->transfers, sizeof store) = store;
}

void arch_tensor_store_wait(int pending)
{
    struct emu_thread *self = emu_self();
    emu_require(__func__, ARCH_TMA);
    if (pending != 0 && pending != 1)
        emu_fail("arch_tensor_store_wait takes 0 or 1 stores, not %d", pending);
    const struct transfer *transfers = self->launch->transfers.items;
    for (int i = 0; self->stores > pending; self->stores--) {
        while (transfers[i].storer != self)
            i++;
        if (checksum(&transfers[i], false) != transfers[i].checksum)
            emu_fail("the box at byte %u of shared memory changed while arch_tensor_store was reading it",
                     transfers[i].box - EMU_SHARED_BASE);
        finish(self->launch, i);
    }
}

void emu_tensor_block_exits(void)
{
    const struct emu_thread *self = emu_self();
    const struct transfer *transfers = self->launch->transfers.items;
    for (int i = 0; i < self->launch->transfers.count; i++)
        if (transfers[i].block == self->block)
            emu_fail("the block exits while %s the box at byte %u of its shared memory",
                     transfers[i].storer ? "arch_tensor_store still reads" : "arch_tensor_load still writes",
                     transfers[i].box - EMU_SHARED_BASE);
}
