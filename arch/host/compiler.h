/* The vendors' run-time compilers, NVRTC and hipRTC, opened when first asked for. All is thread-safe. */
#ifndef GEMMLET_ARCH_HOST_COMPILER_H
#define GEMMLET_ARCH_HOST_COMPILER_H

#include "arch/targets.h"
#include "gemmlet.h"

/* Each part comes from malloc, or is NULL. */
struct arch_compiled {
    char *binary;
    size_t binary_bytes;
    char *portable;        /* PTX; NULL for AMD */
    size_t portable_bytes; /* with the terminator */
    char *log;             /* with ptxas's report of registers and spills; set on failure too */
    bool rejected;         /* it failed for an error in the source, and not for one of its own */
};

/* A compiler, set up for one target. */
struct rtc_setup {
    const struct rtc_api *api;
    const char *name;       /* with the version */
    char target_option[48]; /* which is also the first of the options */
    const char *options[8]; /* up to a NULL */
};

/* What each vendor adds: opening its library, and its options for a target. */
typedef gemmlet_status arch_compiler(enum arch_target target, struct rtc_setup *setup);
arch_compiler arch_nvrtc, arch_hiprtc;

/* The compiler's name, version and options for `target`: all that shapes its output but the source.
 * GEMMLET_ERROR_UNSUPPORTED, saying what to install, if it is missing or does not know the target. */
gemmlet_status arch_compiler_identify(arch_compiler *compiler, enum arch_target target, char *text,
                                      size_t capacity);

/* `source` includes no file. The caller frees `compiled`'s parts, whatever the status. */
gemmlet_status arch_compile(arch_compiler *compiler, enum arch_target target, const char *source,
                            struct arch_compiled *compiled);

/* arch_compile once the compiler is set up. `compiled` starts empty. */
gemmlet_status rtc_compile(const struct rtc_setup *setup, const char *source, struct arch_compiled *compiled);

/* The lowest version of PTX that serves the target's kernels, such as 74 for 7.4, or 0 if only the toolkit's
 * own is sure to. The build keeps PTX only for targets that have one. `user_text` is the epilogue of the
 * user's own that they hold, or NULL. */
int arch_ptx_version(enum arch_target target, const char *user_text);

/* Lowers PTX to that version, so that older drivers take it. Its length stays the same. */
void arch_ptx_relabel(char *ptx, int version);

#endif
