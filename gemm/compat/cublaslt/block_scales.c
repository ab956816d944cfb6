/* cuBLASLt's scales for each 128 of k, as gemmlet's. */
#include "core/arithmetic.h"
#include "gemm/compat/cublaslt/cublaslt.h"
#include "gemm/kernel/bricks.h"

static gemmlet_layout other_layout(gemmlet_layout layout)
{
    return layout == GEMMLET_ROW_MAJOR   ? GEMMLET_COL_MAJOR
           : layout == GEMMLET_COL_MAJOR ? GEMMLET_ROW_MAJOR
                                         : layout;
}

/* Makes it the product of B's transpose and A's, which fills the same memory. */
static void transpose(gemmlet_args *args)
{
    const gemmlet_args was = *args;
    args->m = was.n;
    args->n = was.m;
    args->a = was.b;
    args->b = was.a;
    args->bias_m = was.bias_n;
    args->bias_n = was.bias_m;
    gemmlet_layout *layouts[] = {&args->a.layout,      &args->b.layout,      &args->c.layout,
                                 &args->addend.layout, &args->save_z.layout, &args->derivative_at.layout};
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        *layouts[i] = other_layout(*layouts[i]);
}

/* Only gemmlet's B can have a scale for 128 x 128. Where either order would do, a D in column order, which is
 * the usual one, is faster transposed. */
void lt_take_block_scales(struct cublas_call *call, const struct lt_product *product)
{
    gemmlet_args *args = &call->args;
    bool turns = product->b_scale_mode == LT_SCALE_LINES;
    int a_mode = turns ? product->b_scale_mode : product->a_scale_mode;
    int b_mode = turns ? product->a_scale_mode : product->b_scale_mode;
    if (a_mode != LT_SCALE_LINES || !lt_scales_blocks(b_mode) || !product->a_scale || !product->b_scale ||
        call->count > 1 || (args->m | args->n) % 4 != 0) {
        call->obstacle =
            "block scales need VEC128 on one input and VEC128 or BLK128x128 on the other, no batch, "
            "and multiples of 4 for m and n";
        return;
    }
    if (turns)
        transpose(args);
    args->scale_a = (gemmlet_input){turns ? product->b_scale : product->a_scale, GEMMLET_F32,
                                    .layout = GEMMLET_COL_MAJOR};
    args->scale_b = (gemmlet_input){turns ? product->a_scale : product->b_scale, GEMMLET_F32,
                                    .layout = GEMMLET_ROW_MAJOR};
    args->block_n = b_mode == LT_SCALE_LINES ? 1 : SCALE_BLOCK;
    if (b_mode == LT_SCALE_SQUARES) {
        args->scale_b.layout = GEMMLET_COL_MAJOR;
        args->scale_b.ld = 4 * ((args->k - 1) / SCALE_BLOCK / 4 + 1);
    }
}
