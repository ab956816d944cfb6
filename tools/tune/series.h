/* A series is many shapes that differ only in one size, such as a server's count of tokens. It is tuned as a
 * few ranges of that size. */
#ifndef GEMMLET_TOOLS_TUNE_SERIES_H
#define GEMMLET_TOOLS_TUNE_SERIES_H

#include "tools/tune/tuner.h"

/* Replaces each series among the tuner's shapes, whose keys must all differ, by ranges that leave no gap from
 * its least size to its greatest. The shapes are left in no order. */
gemmlet_status series_to_ranges(struct tuner *tuner);

#endif
