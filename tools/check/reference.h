/* What a check's outputs should hold, at all of their elements or at a sample. */
#ifndef GEMMLET_TOOLS_CHECK_REFERENCE_H
#define GEMMLET_TOOLS_CHECK_REFERENCE_H

#include "tools/check/buffer.h"
#include "tools/check/estimate.h"
#include "tools/check/tokens.h"

/* Ascending indices. */
struct check_picks {
    int64_t count;
    int64_t *at;
};

struct check_reference {
    struct check_picks entries, rows, columns; /* groups of rows are one entry */
    const int32_t *homes;                      /* if not NULL, where each of those rows is in C */
    /* By picked entry, then row, then column, then part. NULL for an output that the check lacks. */
    struct estimate *outputs[CHECK_OUTPUTS];
};

/* Free the reference even if this fails. */
gemmlet_status check_reference_compute(struct check_reference *reference, const struct check_spec *spec,
                                       const struct check_buffer buffers[CHECK_ROLES],
                                       const struct check_tokens *tokens, bool sample);

/* Leaves it zeroed. */
void check_reference_free(struct check_reference *reference);

#endif
