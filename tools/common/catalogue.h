/* Which targets and types a catalogue line has kernels for. */
#ifndef GEMMLET_TOOLS_COMMON_CATALOGUE_H
#define GEMMLET_TOOLS_COMMON_CATALOGUE_H

#include "gemm/config/config.h"

static inline bool catalogue_serves(const struct catalogue_line *line, enum arch_target target,
                                    enum arch_type type)
{
    return (line->targets >> target & 1) && (line->types >> type & 1);
}

#endif
