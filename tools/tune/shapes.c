/* Makes shape lists from ranges of sizes, and at random. */
#include "tools/tune/shapes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "tools/shapes/regimes.h"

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

/* `base` with every m, n, k and batch of the four `sizes`. One that has none stays as in `base`. */
static gemmlet_status combine(const struct shape *base, const struct sizes sizes[4], struct shape_list *list)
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
        shape_count_groups(shape);
        gemmlet_status status = shape_validate(shape);
        if (status != GEMMLET_OK) {
            shape_list_free(list);
            return status;
        }
    }
    return GEMMLET_OK;
}

bool shapes_are_sized(const struct shape_source *source)
{
    const struct sizes *sizes = source->sizes;
    return sizes[0].count || sizes[1].count || sizes[2].count || sizes[3].count;
}

gemmlet_status shapes_check(const struct shape_source *source, bool has_default)
{
    const struct shape *base = &source->base;
    bool sized = shapes_are_sized(source), listed = !sized && !source->random;
    int ways = (source->list != NULL) + sized + (source->random > 0);
    if (ways > 1 || (ways == 0 && !has_default))
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "give the shapes in one way: --shapes FILE, or -m, -n and -k, or --random N");
    for (int i = 0; sized && i < 3; i++)
        if (source->sizes[i].count == 0)
            return FAIL(GEMMLET_ERROR_ARGUMENT, "-%c is missing", "mnk"[i]);
    if (listed && (base->type.input || base->out))
        return FAIL(GEMMLET_ERROR_ARGUMENT, "a shape list gives its own types, in the columns type and out");
    bool has_terms = base->epilogue.terms && base->epilogue.terms != TERMS_NOT_GIVEN;
    if (listed && (has_terms || base->epilogue.activation || base->pointers || !isnan(source->beta)))
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "a shape list has its own columns epilogue and pointers, and its addend is beta");
    const char *flag = base->layout.a                  ? "--layout"
                       : base->lda                     ? "--lda"
                       : base->ldb                     ? "--ldb"
                       : base->ldc                     ? "--ldc"
                       : base->unaligned               ? "--unaligned"
                       : base->shared                  ? "--shared"
                       : base->group_sizes             ? "--group-sizes"
                       : has_terms && shape_axis(base) ? "an epilogue with groups"
                                                       : NULL;
    if (flag && !sized)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "%s goes with -m, -n and -k only", flag);
    return GEMMLET_OK;
}

/* With the defaults for what the flags left out. */
static struct shape base_shape(const struct shape_source *source)
{
    struct shape usual = SHAPE_DEFAULT, base = source->base;
    memcpy(base.group, usual.group, sizeof base.group);
    base.batch = base.calls = 1;
    base.type = base.type.input ? base.type : usual.type;
    base.layout = base.layout.a ? base.layout : usual.layout;
    base.epilogue = base.epilogue.terms != TERMS_NOT_GIVEN ? base.epilogue : usual.epilogue;
    shape_set_beta(&base, source->beta);
    return base;
}

gemmlet_status shapes_read(const struct shape_source *source, struct shape_list *list)
{
    struct shape base = base_shape(source);
    if (source->list)
        return shape_list_read(source->list, list);
    return shapes_are_sized(source) ? combine(&base, source->sizes, list) : GEMMLET_OK;
}

gemmlet_status shapes_draw(const struct shape_source *source, bool every_kind, bool small,
                           struct shape_list *list)
{
    struct random random = {.seed = source->seed};
    struct shape base = base_shape(source);
    bool draws_terms = every_kind && source->base.epilogue.terms == TERMS_NOT_GIVEN;
    struct regime_choices choices = {.types = every_kind && !source->base.type.input && !base.out,
                                     .addend = draws_terms && isnan(source->beta),
                                     .bias = draws_terms,
                                     .small = small};
    TRY(make_list((double)source->random, list));
    for (struct shape *shape = list->shapes; shape < list->shapes + list->count; shape++) {
        *shape = regimes_draw(&random, &base, choices);
        if (!every_kind)
            snprintf(shape->group, sizeof shape->group, "random");
    }
    return GEMMLET_OK;
}
