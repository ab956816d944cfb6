/* A launch: its threads, stacks, lists and shared memory, reused by one cluster after another. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "arch/emu/machine.h"

double emu_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void *emu_append(struct emu_list *list, size_t item_bytes)
{
    if (list->count == list->capacity) {
        int capacity = list->capacity ? 2 * list->capacity : 16;
        void *items = capacity <= 1 << 20 ? realloc(list->items, (size_t)capacity * item_bytes) : NULL;
        if (!items)
            emu_fail("no room for more than %d operations in flight", list->count);
        list->items = items;
        list->capacity = capacity;
    }
    return (char *)list->items + (size_t)list->count++ * item_bytes;
}

void emu_remove(struct emu_list *list, size_t item_bytes, int first, int count)
{
    if (count == 0)
        return;
    char *gap = (char *)list->items + (size_t)first * item_bytes;
    list->count -= count;
    memmove(gap, gap + (size_t)count * item_bytes, (size_t)(list->count - first) * item_bytes);
}

static bool create(struct emu_launch *launch)
{
    const struct arch_image *image = launch->image;
    launch->warps = calloc((size_t)launch->warp_count, sizeof *launch->warps);
    launch->threads = calloc((size_t)launch->cluster * (size_t)image->threads, sizeof *launch->threads);
    for (int rank = 0; rank < launch->cluster; rank++) {
        /* Of the exact size, so that AddressSanitizer checks accesses through pointers. */
        void *shared;
        if (posix_memalign(&shared, 1024, image->shared_bytes ? (size_t)image->shared_bytes : 1) != 0)
            return false;
        launch->blocks[rank].shared = shared;
        launch->blocks[rank].marks = malloc((size_t)image->shared_bytes + sizeof(uint32_t));
        if (!launch->blocks[rank].marks)
            return false;
    }
    return launch->warps && launch->threads;
}

static void destroy(struct emu_launch *launch)
{
    for (int i = 0; launch->threads && i < launch->cluster * launch->image->threads; i++)
        free(launch->threads[i].copies.items);
    for (int rank = 0; rank < launch->cluster; rank++) {
        emu_warpgroups_free(&launch->blocks[rank]);
        free(launch->blocks[rank].shared);
        free(launch->blocks[rank].marks);
    }
    free(launch->transfers.items);
    free(launch->threads);
    free(launch->warps);
}

static void reset_cluster(struct emu_launch *launch, const struct arch_launch *request, int first_block,
                          struct emu_fiber *fibers)
{
    const struct arch_image *image = launch->image;
    struct arch_target_info target = arch_target_describe(image->target);
    launch->meeting = (struct emu_meeting){.live = launch->cluster * image->threads};
    for (struct emu_block *block = launch->blocks; block < launch->blocks + launch->cluster; block++) {
        emu_warpgroups_free(block);
        *block = (struct emu_block){.shared = block->shared, .marks = block->marks};
        block->meeting.live = image->threads;
        memset(block->shared, EMU_POISON, (size_t)image->shared_bytes);
        memset(block->marks, 0, (size_t)image->shared_bytes + sizeof(uint32_t));
    }

    for (int w = 0; w < launch->warp_count; w++) {
        int first = w * target.lanes, rank = first / image->threads;
        uint64_t all = UINT64_MAX >> (64 - target.lanes);
        struct emu_block *block = &launch->blocks[rank];
        struct emu_warp *warp = &launch->warps[w];
        *warp = (struct emu_warp){.ready = all,
                                  .live = all,
                                  .shuffle = (int)emu_random(launch, (uint32_t)target.lanes),
                                  .running = target.lanes - 1,
                                  .threads = &launch->threads[first]};
        for (int lane = 0; lane < target.lanes; lane++, fibers = fibers->next) {
            struct emu_thread *thread = &warp->threads[lane];
            struct emu_list copies = {thread->copies.items, 0, thread->copies.capacity};
            *thread = (struct emu_thread){
                .place = {.target = image->target,
                          .unit = target.unit,
                          .lanes = target.lanes,
                          .features = target.features,
                          .thread = first - rank * image->threads + lane,
                          .block = first_block + rank,
                          .blocks = request->blocks,
                          .fuel = EMU_FUEL,
                          .shared = block->shared,
                          .shared_bytes = (uint32_t)image->shared_bytes,
                          .mark = (uint32_t)(EMU_MARK_STEP + first + lane),
                          .marks = block->marks},
                .launch = launch,
                .block = block,
                .warp = warp,
                .fiber = fibers,
                .turn = (uint64_t)1 << (lane ^ warp->shuffle),
                .early = request->early,
                .copies = copies,
            };
        }
    }
}

gemmlet_status emu_run(struct emu_device *device, const struct arch_image *image,
                       const struct arch_launch *request)
{
    _Alignas(128) char params[EMU_MAX_PARAMS];
    if (request->params_bytes > 0)
        memcpy(params, request->params, request->params_bytes);
    int cluster = request->cluster > 1 ? request->cluster : 1, threads = cluster * image->threads;
    struct emu_launch launch = {
        .device = device,
        .image = image,
        .params = params,
        .random = device->seed * 0xd1342543de82ef95 + atomic_fetch_add(&device->launches, 1),
        .deadline = device->timeout > 0 ? emu_now() + device->timeout : INFINITY,
        .cluster = cluster,
        .warp_count = threads / arch_target_describe(image->target).lanes,
    };
    struct emu_fiber *fibers = create(&launch) ? emu_fibers_take(threads) : NULL;
    int count = request->blocks / cluster, order[EMU_MAX_BLOCKS];
    for (int i = 0; i < count; i++) { /* a random order of the clusters */
        int other = (int)emu_random(&launch, (uint32_t)i + 1);
        order[i] = other < i ? order[other] : i;
        order[other] = i;
    }
    for (int i = 0; fibers && i < count && !launch.failed; i++) {
        reset_cluster(&launch, request, order[i] * cluster, fibers);
        emu_run_cluster(&launch);
    }
    destroy(&launch);
    if (!fibers)
        return NO_MEMORY("%d emulated threads of %s", threads, image->name);
    emu_fibers_return(fibers);
    return launch.failed ? GEMMLET_ERROR_DRIVER : GEMMLET_OK;
}
