/* From a variant to the source that is compiled: one path for the build and for run-time compilation. */
#ifndef GEMMLET_GEMM_SOURCE_H
#define GEMMLET_GEMM_SOURCE_H

#include <stdbool.h>

#include "arch/compiler.h"
#include "gemm/kernel/variant.h"

/* The device headers, which the build embeds. The list ends with a NULL path. */
struct source_file {
    const char *path; /* from the root of the project */
    const char *text;
};

extern const struct source_file source_files[];

/* Gives text from malloc. With `whole`, it has the headers' text in place of their #include lines. */
gemmlet_status variant_source(const struct variant *variant, bool whole, char **source);

const char *variant_entry_name(const struct variant *variant);
const struct arch_compiler *target_compiler(enum arch_target target);

#endif
