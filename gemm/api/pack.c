/* gemmlet_pack: chooses a checkpoint's packing, with the order that its g_idx calls for, and repacks it. */
#include <inttypes.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/hash.h"
#include "core/status.h"
#include "gemm/api/formats.h"
#include "gemm/family/family.h"
#include "gemm/problem/packing.h"

enum { FIRST_CHECKPOINT = 80 }; /* bytes */
enum { HALF_BRICK = BRICK_K / 2 };

#define MOST_G_IDX ((int64_t)1 << 40) /* entries, so that the sizes of its orders fit 64 bits */

struct layer {
    gemmlet_checkpoint from;
    struct packing packing;
    int block;       /* of k, that has one scale */
    int32_t *orders; /* of each matrix, from malloc, if the packing has them */
};

static gemmlet_status read_checkpoint(const gemmlet_checkpoint *given, size_t size, gemmlet_checkpoint *from)
{
    TRY(read_sized("from_size", "gemmlet_checkpoint", given, size, FIRST_CHECKPOINT, from, sizeof *from));
    if ((unsigned)from->rows > GEMMLET_ROWS_ODD)
        return REFUSE("rows is %d, which is not a gemmlet_rows", (int)from->rows);
    if (from->rows && from->n % 2 != 0)
        return REFUSE("n is %" PRId64 ", but must be even for rows to take half", from->n);
    return GEMMLET_OK;
}

/* ---- Act-order. A key has a group in its high half, and a position along k in its low one. ---- */

static int compare_keys(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* Gives sorted keys their places, each group starting a block. `order` may be NULL. The packing's own `order`
 * is 1 if any position has moved. */
static struct packing place_keys(const int64_t *keys, int64_t k, int block, int32_t *order)
{
    struct packing packing = {0};
    // NOLINTBEGIN(clang-analyzer-security.ArrayBound): it cannot see that each matrix has its k keys
    for (int64_t i = 0; i < k; i++, packing.depth++) {
        if (i > 0 && keys[i] >> 32 != keys[i - 1] >> 32)
            packing.depth = round_up(packing.depth, block);
        packing.order |= packing.depth != (int32_t)keys[i];
        if (order)
            order[packing.depth] = (int32_t)keys[i];
    }
    // NOLINTEND(clang-analyzer-security.ArrayBound)
    packing.depth = round_up(packing.depth, BRICK_K);
    return packing;
}

/* What serves every matrix. */
static struct packing place_all(const int64_t *keys, int64_t count, int64_t k, int block)
{
    struct packing all = {0};
    for (int64_t i = 0; i < count; i++) {
        struct packing own = place_keys(keys + i * k, k, block, NULL);
        all = (struct packing){0, all.order | own.order, max64(all.depth, own.depth)};
    }
    return all;
}

/* `keys` and `g_idx` have room for each matrix's k. */
static gemmlet_status find_orders(gemmlet_device *device, void *stream, int64_t count, struct layer *layer,
                                  int64_t *keys, int32_t *g_idx)
{
    int64_t k = layer->from.k;
    TRY(gemmlet_sync(device, stream));
    TRY(gemmlet_download(device, g_idx, layer->from.g_idx, (size_t)(count * k) * sizeof *g_idx));
    for (int64_t i = 0; i < count * k; i++) {
        if (g_idx[i] < 0 || g_idx[i] >= layer->from.groups)
            return REFUSE("g_idx[%" PRId64 "] is %d, but groups is %" PRId64, i, (int)g_idx[i],
                          layer->from.groups);
        keys[i] = (int64_t)g_idx[i] << 32 | i % k;
    }
    for (int64_t i = 0; i < count; i++)
        qsort(keys + i * k, (size_t)k, sizeof *keys, compare_keys);
    struct packing whole = place_all(keys, count, k, BRICK_K), halves = place_all(keys, count, k, HALF_BRICK);
    layer->block = halves.depth + halves.order < whole.depth + whole.order ? HALF_BRICK : BRICK_K;
    layer->packing = layer->block == BRICK_K ? whole : halves;
    if (layer->packing.depth > DEEPEST_PACKING)
        return UNSUPPORTED("g_idx pads k to %" PRId64 ", but that can be at most %d", layer->packing.depth,
                           DEEPEST_PACKING);
    if (!layer->packing.order)
        return GEMMLET_OK;
    size_t bytes = (size_t)(count * layer->packing.depth) * sizeof *layer->orders;
    ALLOCATE(layer->orders, bytes, "the order of g_idx");
    memset(layer->orders, -1, bytes);
    for (int64_t i = 0; i < count; i++)
        place_keys(keys + i * k, k, layer->block, layer->orders + i * layer->packing.depth);
    layer->packing.order = (int32_t)(1 + hash_bytes(0, layer->orders, bytes) % UINT16_MAX);
    return GEMMLET_OK;
}

/* All but the scaling. */
static gemmlet_status choose_packing(gemmlet_device *device, void *stream, int64_t count, struct layer *layer)
{
    const gemmlet_checkpoint *from = &layer->from;
    layer->block = from->groups == 1 || from->group_size % BRICK_K == 0 ? BRICK_K : HALF_BRICK;
    layer->packing.depth = round_up(from->k, BRICK_K);
    if (!from->g_idx || count == 0)
        return GEMMLET_OK;
    int64_t *keys, entries = count * from->k;
    ALLOCATE(keys, (size_t)entries * (sizeof *keys + sizeof *from->g_idx), "g_idx");
    gemmlet_status status = find_orders(device, stream, count, layer, keys, (int32_t *)(keys + entries));
    free(keys);
    return status;
}

/* ---- The call ---- */

static gemmlet_status repack(gemmlet_device *device, int64_t count, const struct layer *layer,
                             struct repack_params *p, void *stream)
{
    p->g_idx = layer->from.g_idx;
    p->group = divider(layer->from.group_size);
    p->k = (int)layer->from.k;
    p->first_row = layer->from.rows == GEMMLET_ROWS_ODD;
    p->bricks = (int)(layer->packing.depth / BRICK_K);
    p->pieces = (int)divide_up(p->bricks, REPACK_BRICKS);
    p->bands = (int)divide_up(p->n, REPACK_ROWS);
    p->ld = packing_ld(layer->packing);
    p->order_at = layer->orders ? packing_order_at(layer->packing, p->n) : 0;
    for (int64_t i = 0; i < count && layer->orders; i++)
        TRY(gemmlet_upload(device, p->to + i * p->stride + p->order_at,
                           layer->orders + i * layer->packing.depth, (size_t)(p->stride - p->order_at)));
    return conversion_launch(device, SMALL_REPACK, (struct arch_launch){stream, 0, 1, false, p, sizeof *p},
                             count * p->bands * p->pieces, &p->first_block);
}

static gemmlet_status pack_layer(gemmlet_device *device, int64_t count, struct layer *layer, void *to,
                                 size_t *bytes, gemmlet_input *packed, void *stream)
{
    static const int integers[2][2] = {{SCALING_INT4, SCALING_INT4_32}, {SCALING_INT8, SCALING_INT8_32}};
    gemmlet_checkpoint *from = &layer->from;
    struct repack_params p = {.to = to, .row_step = from->rows ? 2 : 1};
    struct named_array arrays[2 + STORED_ARRAYS] = {{"to", to, .alignment = VEC_BYTES},
                                                    {"g_idx", from->g_idx, .alignment = 4}};
    TRY(format_describe(from, count, &p, arrays + 2));
    if (from->g_idx && count > MOST_G_IDX / from->k)
        return REFUSE("count is %" PRId64 ", which gives g_idx more than 2^40 entries", count);
    arrays[1].footprint = footprint_of_range(from->g_idx, from->g_idx ? (size_t)(count * from->k) * 4 : 0);
    TRY(conversion_check(device, &arrays[1], 1, 0));
    TRY(choose_packing(device, stream, count, layer));
    layer->packing.scaling = p.scaling =
        p.scaling ? p.scaling : integers[from->bits == 8][layer->block == HALF_BRICK];
    p.n = (int)(from->n / p.row_step);
    p.stride = packing_bytes(layer->packing, p.n);
    int64_t all;
    if (!checked_multiply_add(count, p.stride, 0, &all))
        return REFUSE("count is %" PRId64 ", which makes the packed matrices overflow 64-bit addresses",
                      count);
    if (to && *bytes < (size_t)all)
        return REFUSE("*bytes is %zu, but the packed matrices take %" PRId64, *bytes, all);
    if (to) {
        NEED(packed);
        arrays[0].footprint = footprint_of_range(to, (size_t)all);
        TRY(conversion_check(device, arrays, COUNT_OF(arrays), 1));
        TRY(repack(device, count, layer, &p, stream));
    }
    *bytes = (size_t)all;
    if (packed)
        *packed = (gemmlet_input){to, GEMMLET_I8, GEMMLET_PACKED,
                                  packing_tag(layer->packing, device->target, p.n, from->k),
                                  count > 1 ? p.stride : 0};
    return GEMMLET_OK;
}

gemmlet_status gemmlet_pack_sized(gemmlet_device *device, int64_t count, const gemmlet_checkpoint *from,
                                  size_t from_size, void *to, size_t *bytes, gemmlet_input *packed,
                                  void *stream)
{
    struct layer layer = {0};
    NEED(device);
    NEED(from);
    NEED(bytes);
    TRY(read_checkpoint(from, from_size, &layer.from));
    if (count < 0)
        return REFUSE("count is %" PRId64 ", but must be at least 0", count);
    if (arch_target_describe(device->target).unit == ARCH_UNIT_NONE)
        return UNSUPPORTED("quantised weights need a matrix instruction, and %s has none",
                           target_name(device->target));
    gemmlet_status status = pack_layer(device, count, &layer, to, bytes, packed, stream);
    free(layer.orders);
    return status;
}
