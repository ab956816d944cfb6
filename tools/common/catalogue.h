/* Which targets and types a catalogue line has kernels for. */
#ifndef GEMMLET_TOOLS_COMMON_CATALOGUE_H
#define GEMMLET_TOOLS_COMMON_CATALOGUE_H

#include "gemm/config/config.h"

static inline bool catalogue_serves(const struct catalogue_line *line, enum arch_target target,
                                    enum arch_type type)
{
    return (line->targets & arch_target_lineage(target)) && (line->types >> type & 1);
}

/* Whether the kernel is for products that have no groups, and no scales along k. */
static inline bool is_dense(const struct config *config)
{
    return !config->grouped && !config->dequant && !config->scaled;
}

static inline bool dense_line_serves(const struct catalogue_line *line, enum arch_target target,
                                     enum arch_type type)
{
    struct config config;
    return catalogue_serves(line, target, type) && config_parse(line->config, &config) == GEMMLET_OK &&
           is_dense(&config);
}

#endif
