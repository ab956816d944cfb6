/* What a trial's outputs should hold, at all of their elements or at a sample. */
#ifndef GEMMLET_TOOLS_HARNESS_TRIAL_REFERENCE_H
#define GEMMLET_TOOLS_HARNESS_TRIAL_REFERENCE_H

#include "tools/harness/trial_buffer.h"
#include "tools/harness/trial_estimate.h"

/* Ascending indices. */
struct trial_picks {
    int64_t count;
    int64_t *at;
};

struct trial_reference {
    struct trial_picks entries, rows, columns;
    /* By picked entry, then row, then column. NULL for an output that the trial lacks. */
    struct estimate *outputs[TRIAL_OUTPUTS];
};

/* Free the reference even if this fails. */
gemmlet_status trial_reference_compute(struct trial_reference *reference, const struct trial_spec *spec,
                                       const struct trial_buffer buffers[TRIAL_ROLES], bool sample);

/* Leaves it zeroed. */
void trial_reference_free(struct trial_reference *reference);

#endif
