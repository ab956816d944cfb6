/* What the planner and its cost model make of a shape, without running anything. */
#ifndef GEMMLET_TOOLS_TUNE_MODEL_H
#define GEMMLET_TOOLS_TUNE_MODEL_H

#include "gemm/plan/complex.h"
#include "tools/shapes/shape.h"

/* `forced` may be NULL. A complex shape that would run no real product, is refused. */
gemmlet_status model_complex_plan(gemmlet_device *device, const struct shape *shape, int64_t scratch_limit,
                                  const char *forced, struct complex_plan *plan);

/* How many real products of the key's size make up the shape: 1, unless it is complex. */
double model_products(const struct shape *shape, const struct plan_key *plan_key);

/* For a complex shape, that of its first real product. */
gemmlet_status model_plan_key(gemmlet_device *device, const struct shape *shape, int64_t scratch_limit,
                              struct plan_key *plan_key);

/* Whether the configuration serves the key with a kernel of the catalogue. */
bool model_built_in(const gemmlet_device *device, const struct plan_key *plan_key,
                    const struct config *config);

/* The device's peak clock, which turns a cost into a time. NaN on the emulator, or if the driver is silent.
 */
double model_hertz(const gemmlet_device *device);

#endif
