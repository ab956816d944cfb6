/* Judges a peer's approximate result by its likeness to a right one. gemmlet's own results never pass here.
 */
#ifndef GEMMLET_TOOLS_TIMING_LIKENESS_H
#define GEMMLET_TOOLS_TIMING_LIKENESS_H

#include "tools/check/check.h"
#include "tools/common/product.h"

struct likeness;

/* Keeps up to `lines` of what the product's C and save_z hold now, the first and the last included. */
gemmlet_status likeness_take(gemmlet_device *device, const struct product *product, int lines,
                             struct likeness **likeness);
void likeness_free(struct likeness *likeness);

/* Reads those lines again. An element may differ by 1/64 of itself plus 1/128 of its matrix's root mean
 * square. That is room for three roundings to bf16, but not for a missing bias or a missing tile. */
gemmlet_status likeness_check(const struct likeness *likeness, struct check_verdict *verdict);

#endif
