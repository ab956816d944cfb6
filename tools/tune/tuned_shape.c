/* Appraising, resizing and naming the shapes of a tuning run. */
#include "tools/tune/tuned_shape.h"

#include <inttypes.h>
#include <stdio.h>

#include "gemm/plan/plan.h"
#include "tools/tune/model.h"

gemmlet_status tuned_shape_appraise(const struct tuner *tuner, struct tuned_shape *shape)
{
    struct draft draft;
    TRY(model_plan_key(tuner->device, &shape->shape, tuner->request.method.workspace_bytes,
                       &shape->plan_key));
    if (shape_bytes(&shape->shape) > (double)tuner->info.memory_bytes)
        return FAIL(GEMMLET_ERROR_MEMORY, "the matrices take %.1f GB, but the device has %.1f",
                    shape_bytes(&shape->shape) * 1e-9, (double)tuner->info.memory_bytes * 1e-9);
    TRY(search_cheapest(tuner->device, &shape->plan_key, &shape->default_config));
    TRY(draft_plan(tuner->device, &shape->plan_key, &shape->default_config, &draft));
    shape->key = tuning_key_of(&shape->plan_key);
    shape->config = shape->default_config;
    shape->cost =
        draft.cost.total * model_products(&shape->shape, &shape->plan_key) * (double)shape->shape.calls;
    return GEMMLET_OK;
}

/* A matrix whose lines change their length keeps its ld if that is padded and long enough. Otherwise it is
 * tight, or with `pads` has lines that are aligned as they were. */
static struct shape with_size(struct shape shape, enum tuning_side side, int64_t size, bool pads)
{
    int64_t *own = side == SIDE_M ? &shape.m : side == SIDE_N ? &shape.n : &shape.k;
    int64_t *lds[] = {&shape.lda, &shape.ldb, &shape.ldc};
    const enum tuning_side widths[] = {shape.layout.a == GEMMLET_ROW_MAJOR ? SIDE_K : SIDE_M,
                                       shape.layout.b == GEMMLET_ROW_MAJOR ? SIDE_N : SIDE_K,
                                       shape.layout.c_by_columns ? SIDE_M : SIDE_N};
    for (int i = 0; i < 3; i++) {
        int64_t ld = *lds[i] ? *lds[i] : *own;
        if (widths[i] == side && (ld == *own || ld < size))
            *lds[i] = size + (pads ? (ld - size) & (CACHE_LINE - 1) : 0);
    }
    if (size != *own && side == (shape_axis(&shape) == GEMMLET_AXIS_K ? SIDE_K : SIDE_M))
        shape.group_sizes = NULL; /* they were for another room */
    *own = size;
    shape.calls = 1;
    return shape;
}

bool tuned_shape_resize(const struct tuner *tuner, const struct tuned_shape *like, enum tuning_side side,
                        int64_t size, struct tuned_shape *resized)
{
    struct tuning_key wanted = tuning_key_of(&like->plan_key);
    tuning_key_span(&wanted, side, size, size);
    /* A key may have the shape's m as its n. */
    const enum tuning_side sides[] = {side, side == SIDE_M ? SIDE_N : SIDE_M};
    for (int attempt = 0; attempt < 4; attempt++) {
        *resized =
            (struct tuned_shape){.shape = with_size(like->shape, sides[attempt % 2], size, attempt / 2)};
        if (shape_validate(&resized->shape) == GEMMLET_OK &&
            tuned_shape_appraise(tuner, resized) == GEMMLET_OK &&
            memcmp(&resized->key, &wanted, sizeof wanted) == 0)
            return true;
    }
    return false;
}

struct spelling tuned_shape_range(const struct tuned_shape *shape)
{
    struct spelling range = {""};
    const struct tuning_key *key = &shape->key;
    if (key->last)
        snprintf(range.text, sizeof range.text, "%c=%" PRId64 ":%" PRId64, "mnk"[key->side],
                 key->sizes[key->side], key->last);
    return range;
}

void tuned_shape_name(const struct tuned_shape *shape, char name[TUNED_NAME_SIZE])
{
    shape_name(&shape->shape, name);
    size_t used = strlen(name);
    if (shape->key.last)
        snprintf(name + used, TUNED_NAME_SIZE - used, "/%.46s", tuned_shape_range(shape).text);
}
