/* One of a check's arrays in device memory. Its values are a function of a seed and their position, so any of
 * them can be had on the host without keeping a copy. */
#ifndef GEMMLET_TOOLS_CHECK_BUFFER_H
#define GEMMLET_TOOLS_CHECK_BUFFER_H

#include "arch/driver.h"
#include "core/number.h"
#include "tools/check/check.h"
#include "tools/common/random.h"

enum {
    CHECK_PALETTE_SIZE = DATA_BINS,
    CHECK_BLANK = 0xff /* the byte of guards and padding, which makes a NaN in every floating-point type */
};

/* The outputs, the other matrices, the vectors and scalars, which are matrices of one row, and then the
 * arrays of scaling.h. */
enum check_role {
    ROLE_C,
    ROLE_SAVE_Z,
    ROLE_A,
    ROLE_B,
    ROLE_B2,
    ROLE_ADDEND,
    ROLE_DERIVATIVE_AT,
    ROLE_SCALE_M,
    ROLE_SCALE_N,
    ROLE_SCALE_N2,
    ROLE_BIAS_M,
    ROLE_BIAS_N,
    ROLE_BIAS_N2,
    ROLE_ALPHA,
    ROLE_BETA,
    ROLE_SCALE_A,
    ROLE_SCALE_B,
    ROLE_SCALE_B2,
    ROLE_CODES,
    ROLE_CODES2,
    CHECK_ROLES
};

enum { CHECK_OUTPUTS = ROLE_A, CHECK_MATRICES = ROLE_SCALE_M };

struct check_buffer {
    const char *name;
    gemmlet_type type; /* 0 if the check has no such array, or keeps it in an output */
    gemmlet_layout layout;
    int64_t element_bytes;
    int parts;                     /* of an element: 2 if it is complex */
    int64_t entries, lines, width; /* a line is a row or a column, whichever is contiguous */
    int64_t ld, stride;            /* the second from one slot, which holds an entry, to the next */
    int64_t first, end, size; /* in elements from `memory`: the first slot, past the last, past the guard */
    bool shared;
    bool indirect; /* its entries fill the slots from the last one down */
    bool staggered;
    bool blank;                                   /* the product must not read it, so it holds NaN */
    double (*value)(int64_t row, int64_t column); /* or NULL to draw from the palette */
    double (*imaginary)(int64_t row, int64_t column);
    int64_t only_entry;
    /* Quantised weights are what these stand for. NULL otherwise. */
    const struct check_buffer *codes, *scales;
    int scaling;
    bool is_scalar; /* its parts are the palette's first values */
    uint64_t seed;
    double palette[CHECK_PALETTE_SIZE]; /* the values to draw from, each exact in `type` */
    /* A continuous buffer's values lie anywhere from one of the palette's to that plus its width, so that f32
     * and f64 have all their bits and come as near to 0 as real data does. */
    bool continuous;
    double widths[CHECK_PALETTE_SIZE];
    bool flushed; /* the device's tensor cores take subnormal f16 inputs for 0 */
    char *memory;
    void *pointers; /* on the device, if it is indirect */
};

/* The role of the buffer that holds this role's values. */
enum check_role check_holder(const struct check_spec *spec, enum check_role role);

/* Lays out a zeroed buffer, and chooses its values. Leaves `memory` and `pointers` to the caller. */
gemmlet_status check_buffer_plan(struct check_buffer *buffer, const struct check_spec *spec,
                                 enum check_role role);

/* Writes all of `memory`, on the default stream. */
gemmlet_status check_buffer_write(const struct check_buffer *buffer, struct arch_device *device);

/* The slot of an entry, and also the entry in a slot. */
static inline int64_t check_buffer_slot(const struct check_buffer *buffer, int64_t entry)
{
    return buffer->shared ? 0 : buffer->indirect ? buffer->entries - 1 - entry : entry;
}

/* Elements from `memory` to the first one of the entry in a slot. */
static inline int64_t check_buffer_start(const struct check_buffer *buffer, int64_t slot)
{
    int64_t stagger = buffer->staggered ? (int64_t)((buffer->seed + (uint64_t)slot) % 4) : 0;
    return buffer->first + slot * buffer->stride + stagger;
}

/* Which of the palette's values stands at an index that counts the parts in their stored order. */
static inline int check_buffer_draw(const struct check_buffer *buffer, int64_t index)
{
    return buffer->is_scalar ? (int)index
                             : (int)(random_at(buffer->seed, (uint64_t)index) % CHECK_PALETTE_SIZE);
}

/* The value at such an index. */
static inline double check_buffer_drawn(const struct check_buffer *buffer, int64_t index)
{
    int bin = check_buffer_draw(buffer, index);
    if (!buffer->continuous)
        return buffer->palette[bin];
    uint64_t place = random_at(buffer->seed, (uint64_t)index) / CHECK_PALETTE_SIZE;
    double value = fma((double)place * 0x1p-52, buffer->widths[bin], buffer->palette[bin]);
    return number_part_type(buffer->type) == GEMMLET_F32 ? (float)value : value;
}

static inline bool check_buffer_computes(const struct check_buffer *buffer, int64_t entry)
{
    return buffer->codes || (buffer->value && (buffer->only_entry == 0 || buffer->only_entry == entry));
}

/* Counts elements in their stored order. */
static inline int64_t check_buffer_index(const struct check_buffer *buffer, int64_t entry, int64_t row,
                                         int64_t column)
{
    bool by_rows = buffer->layout == GEMMLET_ROW_MAJOR;
    int64_t line = check_buffer_slot(buffer, entry) * buffer->lines + (by_rows ? row : column);
    return line * buffer->width + (by_rows ? column : row);
}

/* An element of a buffer that has codes. It is in scaling.c. */
double check_weight(const struct check_buffer *b, int64_t entry, int64_t p, int64_t column);

/* Part 0 is the real one. */
static inline double check_buffer_part(const struct check_buffer *buffer, int64_t entry, int64_t row,
                                       int64_t column, int part)
{
    if (buffer->codes)
        return check_weight(buffer, entry, row, column);
    if (check_buffer_computes(buffer, entry))
        return !part ? buffer->value(row, column) : buffer->imaginary ? buffer->imaginary(row, column) : 0;
    return check_buffer_drawn(buffer, check_buffer_index(buffer, entry, row, column) * buffer->parts + part);
}

static inline double check_buffer_value(const struct check_buffer *buffer, int64_t entry, int64_t row,
                                        int64_t column)
{
    return check_buffer_part(buffer, entry, row, column, 0);
}

#endif
