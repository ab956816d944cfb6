/* The distributions that programs' matrices have. */
#ifndef GEMMLET_TOOLS_COMMON_DATA_H
#define GEMMLET_TOOLS_COMMON_DATA_H

#include "gemmlet.h"

enum data_kind {
    DATA_NORMAL,
    DATA_RELU,
    DATA_GELU,
    DATA_SOFTMAX,
    DATA_GRADIENT,
    DATA_SILU,
    DATA_GAUSSIAN,
    DATA_SPECKS,
    DATA_MINUTE
};

/* A distribution is cut into this many equally likely bins. */
enum { DATA_BINS = 4096 };

const char *data_name(enum data_kind kind);
gemmlet_status data_read(const char *text, enum data_kind *kind);

/* Bin i runs from starts[i] to starts[i] + widths[i], and a width may be negative. The values suit the range
 * of `type`, but are not rounded to it. In a symmetric distribution, bins 2i and 2i + 1 mirror each other. */
void data_bins(enum data_kind kind, gemmlet_type type, double starts[DATA_BINS], double widths[DATA_BINS]);

#endif
