/* From a variant to the source that is compiled: one path for the build and for run-time compilation. */
#ifndef GEMMLET_GEMM_MODULE_SOURCE_H
#define GEMMLET_GEMM_MODULE_SOURCE_H

#include <stdbool.h>

#include "arch/host/compiler.h"
#include "gemm/kernel/variant.h"

/* The device headers, which the build embeds. The list ends with a NULL path. */
struct source_file {
    const char *path; /* from the root of the project */
    const char *text;
};

extern const struct source_file source_files[];

/* Of those headers, and of the host code that decides what an image holds. */
extern const char source_digest[];

/* Kernels that have one variant for each target. They count as packing, and their `steps` is their number. */
enum small_id { SMALL_NONE, SMALL_COMPLEX, SMALL_LISTING, SMALL_REPACK, SMALL_QUANTISE, SMALL_KERNELS };

extern const struct small_kernel {
    const char *name;
    int shared_bytes;
    bool grouped;
    bool loads_vectors; /* so the build checks that its code has 16-byte loads */
} small_kernels[SMALL_KERNELS];

struct variant small_variant(enum small_id id);

static inline enum small_id small_id_of(const struct variant *variant)
{
    return variant->family == FAMILY_PACK ? (enum small_id)variant->steps : SMALL_NONE;
}

/* Of the variant's header and, after "gemmlet_", of its entry point. */
const char *variant_name(const struct variant *variant);

/* An epilogue of the user's own. */
struct user_code {
    const char *name; /* which compilers give as the file's */
    const char *text;
    unsigned types;              /* bit t if kernels for enum arch_type t are built in */
    user_host_function *host[2]; /* on floats and on doubles, if built in */
};

/* Gives text from malloc. With `whole`, it has the headers' text in place of their #include lines.
 * `code` is NULL unless the variant is custom. */
gemmlet_status variant_source(const struct variant *variant, const struct user_code *code, bool whole,
                              char **source);

/* Gives text from malloc, which defines a user_host_function called `symbol`, on doubles if `wide`. */
gemmlet_status user_host_source(const struct user_code *code, bool wide, const char *symbol, char **source);

arch_compiler *target_compiler(enum arch_target target);

#endif
