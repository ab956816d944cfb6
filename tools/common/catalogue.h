/* Which targets and types a catalogue line has kernels for. */
#pragma once

#include "gemm/config/config.h"

static inline bool catalogue_serves(const struct catalogue_line *line, enum arch_target target,
                                    enum arch_type type)
{
    return (line->targets >> target & 1) && (line->types >> type & 1);
}
