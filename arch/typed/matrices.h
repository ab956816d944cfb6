/* arch_ldmatrix and arch_stmatrix under PTX's names: _x1, _x2 and _x4, each also with _trans.
 *
 *   void arch_ldmatrix_x4_trans(uint32_t out[4], arch_shared row);
 *   void arch_stmatrix_x4_trans(arch_shared row, const uint32_t in[4]);
 *
 * arch.h says which lane gives and gets what. arch_shared_address turns a pointer into a `row`. */
#ifndef GEMMLET_ARCH_TYPED_MATRICES_H
#define GEMMLET_ARCH_TYPED_MATRICES_H

#include "../arch.h"

#define ARCH_MATRICES(form, count, transposed)                                       \
    ARCH_DEVICE void arch_ldmatrix_##form(uint32_t out[count], arch_shared row)      \
    {                                                                                \
        arch_ldmatrix(count, transposed, out, row);                                  \
    }                                                                                \
    ARCH_DEVICE void arch_stmatrix_##form(arch_shared row, const uint32_t in[count]) \
    {                                                                                \
        arch_stmatrix(count, transposed, row, in);                                   \
    }

ARCH_MATRICES(x1, 1, false)
ARCH_MATRICES(x2, 2, false)
ARCH_MATRICES(x4, 4, false)
ARCH_MATRICES(x1_trans, 1, true)
ARCH_MATRICES(x2_trans, 2, true)
ARCH_MATRICES(x4_trans, 4, true)

#endif
