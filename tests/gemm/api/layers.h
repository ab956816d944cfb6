/* Random layers in each format of checkpoint, and a reader of the packed form. */
#ifndef GEMMLET_TESTS_GEMM_API_LAYERS_H
#define GEMMLET_TESTS_GEMM_API_LAYERS_H

#include "tests/gemm/api/buffers.h"

/* Draws `count` matrices, and sets the arrays of `from` to buffers that have not a byte to spare. `from` has
 * its bits and group size even where the format fixes them. `g_idx` is on the host, or NULL. Returns the
 * weights of the chosen rows, as [count, rows, k], from malloc. */
double *layer_draw(gemmlet_checkpoint *from, int64_t count, const int32_t *g_idx, bool has_zeros);

/* Reports a fault unless the packed matrices hold those weights, and only zeros besides. */
void layer_expect(gemmlet_input packed, int64_t count, int64_t n, int64_t k, const double *weights);

#endif
