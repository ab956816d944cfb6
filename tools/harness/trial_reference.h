/* What a trial's C should hold, at all of its elements or at a sample. */
#ifndef GEMMLET_TOOLS_HARNESS_TRIAL_REFERENCE_H
#define GEMMLET_TOOLS_HARNESS_TRIAL_REFERENCE_H

#include "tools/harness/trial_buffer.h"

/* Ascending indices. */
struct trial_picks {
    int64_t count;
    int64_t *at;
};

struct trial_reference {
    struct trial_picks entries, rows, columns;
    double *values, *bounds; /* by picked entry, then row, then column */
};

/* `buffers` are A, B and C. Free the reference even if this fails. */
gemmlet_status trial_reference_compute(struct trial_reference *reference, const struct trial_spec *spec,
                                       const struct trial_buffer buffers[3], bool sample);

/* Leaves it zeroed. */
void trial_reference_free(struct trial_reference *reference);

#endif
