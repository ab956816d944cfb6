/* Taking the timings that the cost model is fitted to. */
#ifndef GEMMLET_TOOLS_CALIBRATE_MEASURE_H
#define GEMMLET_TOOLS_CALIBRATE_MEASURE_H

#include <stdio.h>

#include "gemmlet.h"

/* Writes the card's line, and a table with the likely launches of `count` shapes drawn at random. It stops
 * early after `seconds`. */
gemmlet_status measure_launches(const char *device, int64_t count, int64_t seed, int64_t seconds, FILE *out);

#endif
