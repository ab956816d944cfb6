/* A product as the tools name it: a row of a shape list, or the flags of a command. */
#ifndef GEMMLET_TOOLS_SHAPES_SHAPE_H
#define GEMMLET_TOOLS_SHAPES_SHAPE_H

#include "gemm/problem/types.h"
#include "tools/common/routing.h"
#include "tools/shapes/group_sizes.h"

enum { SHAPE_GROUP_SIZE = 64, SHAPE_NAME_SIZE = 512 };

/* In a layout's name, n is a row-major operand and t a column-major one. A third letter is C's. */
struct shape_layout {
    gemmlet_layout a, b;
    bool c_by_columns;
};

/* Numbered as tuning_pointers is. */
enum shape_pointers { SHAPE_STRIDED, SHAPE_ANY_POINTERS, SHAPE_ALIGNED_POINTERS };

struct shape {
    char group[SHAPE_GROUP_SIZE];
    struct input_types type;
    gemmlet_type out; /* 0 for the type's usual output */
    struct shape_layout layout;
    int64_t m, n, k, batch;
    int64_t lda, ldb, ldc; /* 0 for tight */
    /* Bits 0, 1 and 2 for A, B and C: those that start one element past an aligned address, and the input
     * that the whole batch shares. */
    unsigned unaligned, shared;
    enum shape_pointers pointers;
    /* `addend` is a beta of 1 on C itself. Its other matrices are like C, and B2 is like B. Its vectors are
     * whole, and the batch shares them: scales are f32, and biases have C's type. With a gate, scale_n and
     * bias_n bring their twins. */
    struct epilogue_parts epilogue;
    /* With the part groups_m or groups_k, `batch` counts the groups, and that side is their room. NULL leaves
     * their sizes to a seed. An index is a permutation, and along m each group has its own scale_n and
     * bias_n. */
    const struct group_sizes *group_sizes;
    int64_t calls; /* how often a program makes this product */
};

/* One bf16 product in layout nn, with no sizes yet. */
// NOLINTBEGIN(bugprone-invalid-enum-default-initialization): `out` is meant to be 0
#define SHAPE_DEFAULT                                            \
    {.group = "shapes",                                          \
     .type = {.input = GEMMLET_BF16},                            \
     .layout = {.a = GEMMLET_ROW_MAJOR, .b = GEMMLET_ROW_MAJOR}, \
     .batch = 1,                                                 \
     .calls = 1}
// NOLINTEND(bugprone-invalid-enum-default-initialization)

/* Each takes the usual names, in any letter case. A refusal quotes the text and lists the choices. */
gemmlet_status shape_read_layout(const char *text, struct shape_layout *layout);
gemmlet_status shape_read_matrices(const char *text, unsigned *matrices);
gemmlet_status shape_read_pointers(const char *text, enum shape_pointers *pointers);

/* Refuses a leading dimension that is too short, and matrices whose size overflows. The functions below
 * take only shapes that have passed. */
gemmlet_status shape_validate(const struct shape *shape);

/* A beta other than 0 is the part `addend`. NaN stands for one that was not given. */
void shape_set_beta(struct shape *shape, double beta);

gemmlet_axis shape_axis(const struct shape *shape);

/* Listed sizes give the batch if that is still 1, and the room if that is still 0. */
void shape_count_groups(struct shape *shape);

/* `shared`, and the matrices that lie along the group axis. */
unsigned shape_shared(const struct shape *shape);

/* Of a grouped shape. */
struct routing shape_routing(const struct shape *shape, uint64_t seed);

/* How many groups of rows are empty, so that their B is never read. */
int64_t shape_idle_groups(const struct shape *shape, uint64_t seed);

const char *shape_layout_name(struct shape_layout layout);

/* "square/bf16/nt/512x512x512x1", then "/out:f32", "/lda:520", "/epilogue:relu" and so on where they are
 * unusual. */
void shape_name(const struct shape *shape, char name[SHAPE_NAME_SIZE]);

/* The types, the precision and any flag that they need, with every other field zero. */
gemmlet_args args_of_types(struct input_types types, gemmlet_type output);

/* All but the stream, the workspace and the configuration. The pointers lead nowhere, but have the shape's
 * alignment, which is all that gemmlet_prepare looks at. */
gemmlet_args shape_args(const struct shape *shape);

/* The same as gemmlet is called: shape_args has quantised weights as the matrix that they stand for. */
gemmlet_args shape_call(const struct shape *shape, enum arch_target target);

double shape_flops(const struct shape *shape); /* real operations */
double shape_bytes(const struct shape *shape); /* of its matrices, each moved once */

/* The same, less what the groups leave untouched. */
double shape_traffic(const struct shape *shape, uint64_t seed);

/* A matrix in memory: `lines` rows or columns of `width` elements each. */
struct extent {
    int64_t lines, width;
};

static inline struct extent extent_of(gemmlet_layout layout, int64_t rows, int64_t columns)
{
    return layout == GEMMLET_ROW_MAJOR ? (struct extent){rows, columns} : (struct extent){columns, rows};
}

#endif
