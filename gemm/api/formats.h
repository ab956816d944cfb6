/* The formats of checkpoints: which fields each takes, and where its elements lie. */
#ifndef GEMMLET_GEMM_API_FORMATS_H
#define GEMMLET_GEMM_API_FORMATS_H

#include "gemm/api/conversion.h"
#include "gemm/kernel/repack_params.h"

enum { STORED_CODES, STORED_SCALES, STORED_ZEROS, STORED_ARRAYS };

/* Checks `from` against its format, and fills in the fields that it may leave zero. Sets the part of `p` that
 * says how to read it, but `scaling` only if the format fixes that; and lists the arrays of `count` matrices.
 */
gemmlet_status format_describe(gemmlet_checkpoint *from, int64_t count, struct repack_params *p,
                               struct named_array arrays[STORED_ARRAYS]);

#endif
