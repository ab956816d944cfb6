/* How other projects' shape lists spell types, transposes and flags. Letter case never counts. */
#ifndef GEMMLET_TOOLS_SHAPES_WORDS_H
#define GEMMLET_TOOLS_SHAPES_WORDS_H

#include "gemm/problem/types.h"

/* "bfloat16" for "torch.bfloat16", "f32" for "f32_r", "CUDA_R_32F" and "f32:column". Others stay as they are.
 */
struct spelling word_plain_type(const char *cell);

gemmlet_status word_read_flag(const char *cell, bool *flag);        /* True, no, 1 */
gemmlet_status word_read_transpose(const char *cell, bool *flag);   /* N, T, CUBLAS_OP_T, or a flag */
gemmlet_status word_read_order(const char *cell, bool *by_columns); /* f16:row, f32:column */
gemmlet_status word_read_nonzero(const char *cell, bool *not_zero); /* any real number */

/* These take in types and orders that gemmlet lacks. `column` is the name above the cell. */
bool word_is_type(const char *cell);
bool word_is_transpose(const char *column, const char *cell);

#endif
