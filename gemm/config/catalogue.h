/* The configurations that are built into the library. */
#ifndef GEMMLET_GEMM_CONFIG_CATALOGUE_H
#define GEMMLET_GEMM_CONFIG_CATALOGUE_H

#include "gemm/config/config.h"

/* A line stands for kernels for each of its targets and types, in all four operand layouts, with
 * the linear epilogue if it can have that. It has no launch parameters: any legal cluster, split, band and
 * swap may be added to it. */
struct catalogue_line {
    unsigned targets; /* bit t for enum arch_target t */
    unsigned types;   /* bit t for the kernel type t, an enum arch_type */
    bool general;     /* it has the general epilogue too, and not only the linear one */
    const char *config;
};

extern const struct catalogue_line catalogue[];
extern const int catalogue_size;

static inline bool catalogue_serves(const struct catalogue_line *line, enum arch_target target,
                                    enum arch_type type)
{
    return (line->targets >> target & 1) && (line->types >> type & 1);
}

#endif
