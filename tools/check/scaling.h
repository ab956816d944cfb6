/* The arrays of a check whose inputs are scaled along k: a checkpoint's codes and scales, or FP8's block
 * scales. */
#ifndef GEMMLET_TOOLS_CHECK_SCALING_H
#define GEMMLET_TOOLS_CHECK_SCALING_H

#include "tools/check/buffer.h"

struct check_extent {
    struct check_matrix matrix; /* its type is 0 if the check has no such array */
    int64_t rows, columns;
};

/* Both are for the roles from ROLE_SCALE_A on. */
struct check_extent check_scaling_extent(const struct check_spec *spec, enum check_role role);
void check_scaling_palette(struct check_buffer *buffer, const struct check_spec *spec, enum check_role role);

/* The block scale of an element of A, B or B2, by its row of A or column of B. It is 1 without any. */
double check_block_scale(const struct check_spec *spec, const struct check_buffer buffers[CHECK_ROLES],
                         enum check_role role, int64_t entry, int64_t line, int64_t p);

/* Packs the checkpoint of a quantised B into memory from the spec's arena, and waits. Return `packed->data`
 * even if this fails. */
gemmlet_status check_pack(gemmlet_device *device, const struct check_spec *spec, const struct check_buffer *b,
                          gemmlet_input *packed);

#endif
