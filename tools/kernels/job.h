/* One variant for the build to compile. */
#ifndef GEMMLET_TOOLS_KERNELS_JOB_H
#define GEMMLET_TOOLS_KERNELS_JOB_H

#include "arch/host/compiler.h"
#include "gemm/config/config.h"
#include "gemm/module/source.h"

struct options {
    const char *folder;  /* for the output, and for images that later builds can reuse */
    const char *clang;   /* for AMD targets */
    const char *objdump; /* likewise; optional */
    bool strict;         /* a finding fails the build */
};

struct code {
    char *bytes; /* NULL if this form is not embedded */
    size_t size;
};

struct job {
    enum arch_target target;
    struct variant variant;
    const struct user_code *user; /* if the variant is custom */
    char name[GEMMLET_CONFIG_SIZE + 128];
    int line;     /* of the catalogue, from 1; or 0 */
    uint64_t key; /* of the source less its comments, the compiler and the version of PTX */
    struct code binary, portable;
    bool tuned; /* it won its place by measurement, so it is not inspected */
    bool pending, failed;
};

/* Each prints what goes wrong. The first fills in the job's key, and its code if an earlier build kept that.
 * The second is for a job that is then pending. */
void job_recall(struct job *job, const struct options *options);
void job_compile(struct job *job, const struct options *options);

/* Deletes what earlier builds left for variants other than these. */
void jobs_prune(const struct job *jobs, size_t count, const struct options *options);

/* Text that changes with the compiler's file and flags, so that kept code is never another compiler's. */
void clang_identify(const struct options *options, enum arch_target target, char *text, size_t size);

/* As arch_compile. The log has clang's report of registers, and the disassembly. */
gemmlet_status clang_compile(const struct options *options, const struct job *job, const char *source,
                             struct arch_compiled *compiled);

/* Prints each way in which the code is slower or larger than it should be, and returns their number. */
int inspect(const struct job *job, const struct arch_compiled *compiled);

#endif
