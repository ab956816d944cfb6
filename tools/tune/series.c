/* Finds the series among a run's shapes, and cuts each into ranges. */
#include "tools/tune/series.h"

#include <stdlib.h>

#include "core/arithmetic.h"
#include "tools/tune/tuned_shape.h"

enum { SHORTEST_SERIES = 16, LEAST_TILE = 8, USUAL_TILE = 128 };

#define HEAVY_SHARE 0.1 /* of a series' cost, from which a size is worth an exact entry as well */

struct list {
    struct tuned_shape *shapes;
    size_t count;
};

static gemmlet_status add(struct list *list, const struct tuned_shape *shape)
{
    if (list->count == 0 || is_power_of_two((int64_t)list->count)) {
        struct tuned_shape *grown = realloc(list->shapes, (2 * list->count + 1) * sizeof *grown);
        if (!grown)
            return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for %zu shapes", 2 * list->count);
        list->shapes = grown;
    }
    list->shapes[list->count++] = *shape;
    return GEMMLET_OK;
}

/* ---- One series ---- */

struct bounds {
    int64_t first, last;
};

/* Ranges end where tiles do: at 1, 8, 16, 32, 64 and 128, and then twice in each doubling: 192, 256, 384, 512
 * and so on. The ends do not depend on the log, so a longer log finds its ranges in the file. */
static struct bounds range_around(int64_t size)
{
    if (size <= LEAST_TILE)
        return size == 1 ? (struct bounds){1, 1} : (struct bounds){2, LEAST_TILE};
    int64_t below = INT64_C(1) << (63 - __builtin_clzll((uint64_t)size - 1));
    int64_t width = below < USUAL_TILE ? below : below / 2, last = round_up(size, width);
    return (struct bounds){last - width + 1, last};
}

/* `series` is in order of size. A range is searched at its last size, since a tile that fits that one covers
 * the others with no further row of tiles. */
static gemmlet_status add_ranges(const struct tuner *tuner, struct list series, enum tuning_side side,
                                 struct list *list)
{
    struct tuned_shape *next = series.shapes, *end = series.shapes + series.count, *latest = next;
    double cost = 0;
    for (struct tuned_shape *shape = next; shape < end; shape++) {
        shape->in_series = true;
        cost += shape->cost;
    }
    for (int64_t size = next->key.sizes[side]; next < end;) {
        struct bounds bounds = range_around(size);
        struct tuned_shape range;
        double range_cost = 0;
        int64_t calls = 0;
        for (; next < end && next->key.sizes[side] <= bounds.last; latest = next++) {
            if (bounds.last == 1 || next->cost >= HEAVY_SHARE * cost ||
                tuning_find(&tuner->file, &next->key)) {
                TRY(add(list, next));
            } else {
                range_cost += next->cost;
                calls += min64(next->shape.calls, INT64_MAX - calls);
            }
        }
        size = bounds.last + 1;
        bool resized = bounds.last > 1 && tuned_shape_resize(tuner, latest, side, bounds.last, &range);
        if (!resized && calls == 0)
            continue;
        if (!resized)
            range = *latest;
        tuning_key_span(&range.key, side, bounds.first, bounds.last);
        range.in_series = true;
        range.cost = range_cost;
        range.shape.calls = calls;
        TRY(add(list, &range));
    }
    return GEMMLET_OK;
}

/* ---- Finding them ---- */

static bool is_free(const struct tuned_shape *shape)
{
    return shape->fate == SHAPE_NOT_REACHED && !shape->in_series;
}

static int by_series(const struct tuned_shape *a, const struct tuned_shape *b, enum tuning_side side)
{
    struct tuning_key x = a->key, y = b->key;
    tuning_key_span(&x, side, 0, 0);
    tuning_key_span(&y, side, 0, 0);
    return is_free(a) != is_free(b) ? is_free(a) - is_free(b) : memcmp(&x, &y, sizeof x);
}

static int by_series_and_size(const void *left, const void *right, void *context)
{
    const struct tuned_shape *a = left, *b = right;
    enum tuning_side side = *(enum tuning_side *)context;
    int64_t x = a->key.sizes[side], y = b->key.sizes[side];
    int order = by_series(a, b, side);
    return order ? order : (x > y) - (x < y);
}

static gemmlet_status regroup(const struct tuner *tuner, enum tuning_side side, struct list *list)
{
    struct tuned_shape *end = tuner->shapes + tuner->count;
    qsort_r(tuner->shapes, tuner->count, sizeof *tuner->shapes, by_series_and_size, &side);
    for (struct tuned_shape *first = tuner->shapes, *next = first; first < end; first = next) {
        while (next < end && by_series(first, next, side) == 0)
            next++;
        if (is_free(first) && next - first >= SHORTEST_SERIES)
            TRY(add_ranges(tuner, (struct list){first, (size_t)(next - first)}, side, list));
        else
            for (; first < next; first++)
                TRY(add(list, first));
    }
    return GEMMLET_OK;
}

gemmlet_status series_to_ranges(struct tuner *tuner)
{
    for (enum tuning_side side = SIDE_M; side <= SIDE_K && tuner->count > 0; side++) {
        struct list list = {0};
        gemmlet_status status = regroup(tuner, side, &list);
        if (status != GEMMLET_OK) {
            free(list.shapes);
            return status;
        }
        free(tuner->shapes);
        tuner->shapes = list.shapes;
        tuner->count = list.count;
    }
    return GEMMLET_OK;
}
