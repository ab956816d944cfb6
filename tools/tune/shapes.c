/* Makes shape lists from ranges of sizes, and at random. */
#include "tools/tune/shapes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "tools/harness/random.h"

#define LARGEST_SIZE (INT64_C(1) << 60)

gemmlet_status sizes_read(const char *text, void *to)
{
    struct sizes *sizes = to;
    for (;; text++) {
        if (sizes->count == MAX_SIZE_RANGES)
            return FAIL(GEMMLET_ERROR_ARGUMENT, "a list has at most %d items; use a range or a file",
                        MAX_SIZE_RANGES);
        text += strspn(text, " ");
        TRY(range_read(&text, 1, LARGEST_SIZE, &sizes->ranges[sizes->count++]));
        if (!*text)
            return GEMMLET_OK;
        if (*text != ',')
            return FAIL(GEMMLET_ERROR_ARGUMENT, "a comma or the end should come before '%.40s'", text);
    }
}

static double count_sizes(const struct sizes *sizes)
{
    double count = sizes->count == 0;
    for (int i = 0; i < sizes->count; i++)
        count += (double)range_count(sizes->ranges[i]);
    return count;
}

static int64_t size_at(const struct sizes *sizes, int64_t index)
{
    const struct range *range = sizes->ranges;
    for (; index >= range_count(*range); range++)
        index -= range_count(*range);
    return range->first + index * range->step;
}

static gemmlet_status make_list(double count, struct shape_list *list)
{
    *list = (struct shape_list){0};
    if (count > SHAPE_LIST_MAX_ROWS)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "that makes %.15g shapes, but the limit is %d", count,
                    SHAPE_LIST_MAX_ROWS);
    list->shapes = calloc((size_t)count, sizeof *list->shapes);
    if (!list->shapes)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for %.0f shapes", count);
    list->count = (size_t)count;
    return GEMMLET_OK;
}

gemmlet_status shapes_combine(const struct shape *base, const struct sizes sizes[4], struct shape_list *list)
{
    TRY(make_list(count_sizes(&sizes[0]) * count_sizes(&sizes[1]) * count_sizes(&sizes[2]) *
                      count_sizes(&sizes[3]),
                  list));
    for (size_t i = 0; i < list->count; i++) {
        struct shape *shape = &list->shapes[i];
        int64_t *values[] = {&shape->m, &shape->n, &shape->k, &shape->batch}, index = (int64_t)i;
        *shape = *base;
        for (int j = 3; j >= 0; j--) {
            int64_t count = (int64_t)count_sizes(&sizes[j]);
            if (sizes[j].count)
                *values[j] = size_at(&sizes[j], index % count);
            index /= count;
        }
        gemmlet_status status = shape_validate(shape);
        if (status != GEMMLET_OK) {
            shape_list_free(list);
            return status;
        }
    }
    return GEMMLET_OK;
}

static int64_t log_uniform(struct random *random, int64_t least, int64_t most)
{
    return llround((double)least * pow((double)most / (double)least, random_uniform(random)));
}

static void draw_shape(struct random *random, bool small, struct shape *shape)
{
    int64_t step = gemmlet_type_size(shape->type.input) == 1 ? 16 : 8; /* whole pieces of 16 bytes */
    bool unaligned = random_between(random, 0, 4) == 0, batched = random_between(random, 0, 4) == 0;
    int64_t longest = small ? 128 : batched ? 2048 : 16384;
    int64_t *sizes[] = {&shape->m, &shape->n, &shape->k};
    for (int i = 0; i < 3; i++) {
        *sizes[i] = log_uniform(random, unaligned && i < 2 ? 1 : 8, longest);
        if (!unaligned)
            *sizes[i] = round_up(*sizes[i], *sizes[i] > 512 && random_between(random, 0, 1) ? 128 : step);
    }
    shape->batch = batched ? log_uniform(random, 2, small ? 4 : 256) : 1;
    shape->layout.a = random_between(random, 0, 1) ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR;
    shape->layout.b = random_between(random, 0, 1) ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR;
}

gemmlet_status shapes_draw(const struct shape *base, int64_t count, uint64_t seed, bool small,
                           struct shape_list *list)
{
    /* Larger products would take a search's whole share of time to fill and to run a few times. */
    const double most_flops = 1e12, most_bytes = 1e9;
    struct random random = {.seed = seed};
    TRY(make_list((double)count, list));
    for (struct shape *shape = list->shapes; shape < list->shapes + list->count; shape++) {
        *shape = *base;
        snprintf(shape->group, sizeof shape->group, "random");
        do
            draw_shape(&random, small, shape);
        while (shape_flops(shape) > most_flops || shape_bytes(shape) > most_bytes);
    }
    return GEMMLET_OK;
}
