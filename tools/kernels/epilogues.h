/* The epilogues of the user's own that a build is to embed. */
#ifndef GEMMLET_TOOLS_KERNELS_EPILOGUES_H
#define GEMMLET_TOOLS_KERNELS_EPILOGUES_H

#include <stdio.h>

#include "gemm/module/source.h"

enum { MOST_EPILOGUES = 64 };

/* list[i] has the number i + 1. */
struct epilogues {
    struct user_code list[MOST_EPILOGUES];
    int count;
    unsigned types; /* bit t for enum arch_type t */
};

gemmlet_status epilogues_add(struct epilogues *epilogues, const char *name, const char *path);

/* Adds the array `epilogues` to `table`, and writes each one's host code to NAME.f32.c and NAME.f64.c in
 * `folder`. */
gemmlet_status epilogues_write(const struct epilogues *epilogues, const char *folder, FILE *table);

#endif
