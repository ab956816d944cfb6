/* Turns a shape into a check's spec. */
#include "tools/check/shape_spec.h"

/* A type of 0 leaves it out. */
static struct check_matrix matrix_like(struct check_matrix matrix, gemmlet_type type)
{
    matrix.type = type;
    return matrix;
}

static struct check_vector vector_spec(gemmlet_vector vector, bool shared)
{
    return (struct check_vector){.type = vector.type, .shared = shared};
}

struct check_spec shape_check_spec(const struct shape *shape)
{
    static const enum check_batch batches[] = {[SHAPE_STRIDED] = CHECK_STRIDED,
                                               [SHAPE_ANY_POINTERS] = CHECK_UNPROMISED_POINTERS,
                                               [SHAPE_ALIGNED_POINTERS] = CHECK_ALIGNED_POINTERS};
    gemmlet_args x = shape_args(shape);
    struct check_matrix a = {.type = x.a.type,
                             .layout = x.a.layout,
                             .pad = x.a.ld - extent_of(x.a.layout, x.m, x.k).width,
                             .offset = shape->unaligned & 1,
                             .shared = shape->shared & 1};
    struct check_matrix b = {.type = x.b.type,
                             .layout = x.b.layout,
                             .pad = x.b.ld - extent_of(x.b.layout, x.k, x.n).width,
                             .offset = shape->unaligned >> 1 & 1,
                             .shared = shape->shared & 2};
    struct check_matrix c = {.type = x.c.type,
                             .layout = x.c.layout,
                             .pad = x.c.ld - extent_of(x.c.layout, x.m, x.n).width,
                             .offset = shape->unaligned >> 2};
    bool by_expert = x.group_axis == GEMMLET_AXIS_M;
    return (struct check_spec){
        .m = x.m,
        .n = x.n,
        .k = x.k,
        .count = shape->batch,
        .alpha = 1,
        .a = a,
        .b = b,
        .c = c,
        .fill = CHECK_RANDOM,
        .precision = x.precision,
        .batch = batches[shape->pointers],
        .scale_m = vector_spec(x.scale_m, true),
        .scale_n = vector_spec(x.scale_n, !by_expert),
        .bias_m = vector_spec(x.bias_m, true),
        .bias_n = vector_spec(x.bias_n, !by_expert),
        .scale_n2 = vector_spec(x.scale_n2, !by_expert),
        .bias_n2 = vector_spec(x.bias_n2, !by_expert),
        .addend = matrix_like(c, x.addend.type),
        .save_z = matrix_like(c, x.save_z.type),
        .derivative_at = matrix_like(c, x.derivative_at.type),
        .b2 = matrix_like(b, x.b2.type),
        .activation = x.activation,
        .scaling = shape->type.scaling,
        .groups = {.axis = x.group_axis,
                   .sizes = shape_routing(shape, 0).sizes,
                   .gathers = x.gather.rows,
                   .scatters = x.scatter.rows},
    };
}
