/* A pairwise cover: few rows of choices, in which every two values of every two factors meet. */
#ifndef GEMMLET_TESTS_GEMM_KERNEL_COVER_H
#define GEMMLET_TESTS_GEMM_KERNEL_COVER_H

#include "tools/common/random.h"

enum { COVER_FACTORS = 12, COVER_LEVELS = 4, COVER_ROWS = 64 };

struct cover {
    int count;
    int rows[COVER_ROWS][COVER_FACTORS];
};

/* Factor f takes the values from 0 to levels[f] - 1. */
void cover_build(struct cover *cover, int factors, const int levels[], struct random *random);

#endif
