/* One of a trial's matrices in device memory. Its values are a function of a seed and their position, so any
 * of them can be had on the host without keeping a copy. */
#ifndef GEMMLET_TOOLS_HARNESS_TRIAL_BUFFER_H
#define GEMMLET_TOOLS_HARNESS_TRIAL_BUFFER_H

#include "arch/driver.h"
#include "tools/harness/random.h"
#include "tools/harness/trial.h"

enum {
    TRIAL_PALETTE_SIZE = 4096,
    TRIAL_BLANK = 0xff /* the byte of guards and padding, which makes a NaN in every floating-point type */
};

struct trial_buffer {
    char name; /* 'A', 'B' or 'C' */
    gemmlet_type type;
    gemmlet_layout layout;
    int64_t element_bytes;
    int64_t entries, lines, width; /* a line is a row or a column, whichever is contiguous */
    int64_t ld, stride;
    int64_t first, end, size; /* in elements from `memory`: the first one, past the last, past the guard */
    bool blank;               /* the product must not read it, so it holds NaN */
    double (*value)(int64_t row, int64_t column); /* or NULL to draw from the palette */
    uint64_t seed;
    double palette[TRIAL_PALETTE_SIZE]; /* the values to draw from, each exact in `type` */
    char *memory;
};

/* Lays out matrix `name` of the product, and chooses its values. Leaves `memory` to the caller. */
gemmlet_status trial_buffer_plan(struct trial_buffer *buffer, const struct trial_spec *spec, char name);

/* Writes all of `memory`, on the default stream. */
gemmlet_status trial_buffer_write(const struct trial_buffer *buffer, struct arch_device *device);

/* Which of the palette's values stands at an index that counts the elements in their stored order. */
static inline int trial_buffer_draw(const struct trial_buffer *buffer, int64_t index)
{
    return (int)(random_at(buffer->seed, (uint64_t)index) % TRIAL_PALETTE_SIZE);
}

static inline double trial_buffer_value(const struct trial_buffer *buffer, int64_t entry, int64_t row,
                                        int64_t column)
{
    if (buffer->value)
        return buffer->value(row, column);
    bool by_rows = buffer->layout == GEMMLET_ROW_MAJOR;
    int64_t line = (buffer->entries > 1 ? entry * buffer->lines : 0) + (by_rows ? row : column);
    return buffer->palette[trial_buffer_draw(buffer, line * buffer->width + (by_rows ? column : row))];
}

#endif
