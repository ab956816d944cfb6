/* Copies of a product's matrices, which calls use in turn so that none finds its data in the cache. */
#include "tools/timing/rotation.h"

#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "gemm/module/device.h"
#include "tools/shapes/shape.h"

enum {
    ALIGNMENT = 256,
    MEMORY_SHARE = 8 /* the copies take at most this fraction of the device's memory */
};

enum side { M, N, K, K_BLOCKS, N_BLOCKS, ONE, PACKED };

/* Where a product has its matrices. An output starts as an input does, so both are read as inputs. */
static const struct place {
    size_t at;
    enum side rows, columns;
} places[ROTATION_MATRICES] = {
#define AT(field) offsetof(struct product, field)
    {AT(args.a), M, K},
    {AT(args.b), K, N},
    {AT(args.b2), K, N},
    {AT(args.c), M, N},
    {AT(args.addend), M, N},
    {AT(args.save_z), M, N},
    {AT(args.derivative_at), M, N},
    {AT(args.scale_a), M, K_BLOCKS},
    {AT(args.scale_b), K_BLOCKS, N_BLOCKS},
    {AT(args.scale_b2), K_BLOCKS, N_BLOCKS},
    {AT(packed[0]), PACKED, ONE}, /* a column of bytes */
    {AT(packed[1]), PACKED, ONE}};
enum { B = 1, B2 = 2, MATRICES = COUNT_OF(places) };

static gemmlet_input matrix_at(const struct product *product, int index)
{
    gemmlet_input matrix;
    memcpy(&matrix, (const char *)product + places[index].at, sizeof matrix);
    return matrix;
}

/* A matrix's memory. All zero if the product has no such matrix. */
struct footprint {
    uintptr_t start;
    int64_t span_bytes; /* from the first element to the last */
    int64_t used_bytes; /* without padding */
    int64_t offset;     /* in a set */
    uintptr_t *entries; /* from malloc: the host's copy of an array of pointers, or NULL */
};

static gemmlet_status measure(const struct rotation *r, int index, struct footprint *f)
{
    const gemmlet_args *args = &r->product.args;
    gemmlet_input matrix = matrix_at(&r->product, index);
    if (!matrix.type)
        return GEMMLET_OK;
    const int64_t sides[] = {[M] = args->m,
                             [N] = args->n,
                             [K] = args->k,
                             [K_BLOCKS] = divide_up(args->k, SCALE_BLOCK),
                             [N_BLOCKS] = divide_up(args->n, args->block_n ? args->block_n : SCALE_BLOCK),
                             [ONE] = 1,
                             [PACKED] = r->product.packed_bytes};
    int64_t rows = sides[places[index].rows], columns = sides[places[index].columns];
    int64_t size = (int64_t)gemmlet_type_size(matrix.type), count = r->product.count;
    struct extent extent = extent_of(matrix.layout, rows, columns);
    bool indirect = args->flags & GEMMLET_POINTER_ARRAYS;
    f->start = (uintptr_t)matrix.data;
    f->span_bytes = ((count - 1) * matrix.stride + (extent.lines - 1) * matrix.ld + extent.width) * size;
    f->used_bytes =
        rows * columns * (matrix.stride || indirect ? max64(count - r->product.idle_groups, 1) : 1) * size;
    if (!indirect)
        return GEMMLET_OK;

    f->entries = calloc(count, sizeof *f->entries);
    if (!f->entries)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for an array of pointers");
    TRY(r->device->driver->download(r->device, f->entries, matrix.data, count * sizeof *f->entries));
    uintptr_t last = f->start = f->entries[0];
    for (int64_t i = 1; i < count; i++) {
        f->start = f->entries[i] < f->start ? f->entries[i] : f->start;
        last = f->entries[i] > last ? f->entries[i] : last;
    }
    f->span_bytes += (int64_t)(last - f->start);
    return GEMMLET_OK;
}

/* Each copy keeps its matrix's alignment, and a joined gate stays joined. */
static void lay_out_set(struct rotation *r, struct footprint matrices[MATRICES])
{
    for (int i = 0; i < MATRICES; i++) {
        struct footprint *f = &matrices[i];
        f->offset = i == B2 && product_has_joined_gate(&r->product)
                        ? matrices[B].offset + (int64_t)(f->start - matrices[B].start)
                        : r->set_bytes + (int64_t)(f->start % ALIGNMENT);
        r->set_bytes = round_up(f->offset + f->span_bytes, ALIGNMENT);
        r->offsets[i] = f->entries ? r->set_bytes : f->offset;
        if (f->entries)
            r->set_bytes += round_up(r->product.count * (int64_t)sizeof *f->entries, ALIGNMENT);
    }
}

/* Gives each set an array of pointers to its own entries. */
static gemmlet_status point_at_copies(const struct rotation *r, int index, struct footprint *f)
{
    for (int64_t set = 0; f->entries && set < r->sets; set++) {
        char *base = (char *)r->copies + set * r->set_bytes;
        for (int64_t i = 0; i < r->product.count; i++)
            f->entries[i] += (uintptr_t)(base + f->offset) - f->start;
        f->start = (uintptr_t)(base + f->offset);
        TRY(r->device->driver->upload(r->device, base + r->offsets[index], f->entries,
                                      r->product.count * sizeof *f->entries));
    }
    return GEMMLET_OK;
}

static gemmlet_status fill_rotation(struct rotation *r, int64_t bytes, struct footprint matrices[MATRICES])
{
    const struct arch_driver *driver = r->device->driver;
    const gemmlet_args *args = &r->product.args;
    int64_t used_bytes = 0;
    for (int i = 0; i < MATRICES; i++) {
        TRY(measure(r, i, &matrices[i]));
        bool is_the_peers = r->product.packed_bytes && (i == B || i == B2);
        used_bytes += is_the_peers ? 0 : matrices[i].used_bytes;
    }
    lay_out_set(r, matrices);
    int64_t wanted = bytes / used_bytes + 1;
    int64_t affordable = max64(1, r->device->info.memory_bytes / MEMORY_SHARE / r->set_bytes);
    r->sets = min64(wanted, min64(affordable, TIMING_MOST_CALLS));
    r->too_few = r->sets < wanted;
    if (wanted > 1) {
        r->sweep_bytes = bytes;
        TRY(arena_take(r->arena, r->device, bytes, &r->sweep));
    }
    if (r->sets == 1)
        return GEMMLET_OK;

    TRY(arena_take(r->arena, r->device, r->sets * r->set_bytes, &r->copies));
    char *copies = r->copies;
    for (const struct footprint *f = matrices; f < matrices + MATRICES; f++)
        if (f->span_bytes)
            TRY(driver->copy(r->device, args->stream, copies + f->offset, (const void *)f->start,
                             f->span_bytes));
    for (int64_t done = 1; done < r->sets; done *= 2)
        TRY(driver->copy(r->device, args->stream, copies + done * r->set_bytes, copies,
                         min64(done, r->sets - done) * r->set_bytes));
    TRY(driver->stream_sync(r->device, args->stream));
    for (int i = 0; i < MATRICES; i++)
        TRY(point_at_copies(r, i, &matrices[i]));
    return GEMMLET_OK;
}

gemmlet_status rotation_create(gemmlet_device *device, struct arena *arena, const struct product *product,
                               int64_t bytes, struct rotation **rotation)
{
    *rotation = calloc(1, sizeof **rotation);
    if (!*rotation)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for a rotation");
    (*rotation)->device = device->arch;
    (*rotation)->arena = arena;
    (*rotation)->product = *product;
    struct footprint matrices[MATRICES] = {0};
    gemmlet_status status = fill_rotation(*rotation, bytes, matrices);
    for (int i = 0; i < MATRICES; i++)
        free(matrices[i].entries);
    if (status != GEMMLET_OK) {
        rotation_destroy(*rotation);
        *rotation = NULL;
    }
    return status;
}

void rotation_destroy(struct rotation *rotation)
{
    if (!rotation)
        return;
    arena_return(rotation->arena, rotation->device, rotation->copies);
    arena_return(rotation->arena, rotation->device, rotation->sweep);
    free(rotation);
}

struct product rotation_product(const struct rotation *r, int64_t call)
{
    struct product product = r->product;
    for (int i = 0; r->copies && i < MATRICES; i++) {
        gemmlet_input matrix = matrix_at(&product, i);
        matrix.data = (char *)r->copies + call % r->sets * r->set_bytes + r->offsets[i];
        if (matrix.type)
            memcpy((char *)&product + places[i].at, &matrix, sizeof matrix);
    }
    return product;
}
