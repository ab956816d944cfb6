/* Inputs that try the limits of limbs, and their products. A line is a row of A or a column of B. */
#ifndef GEMMLET_TESTS_GEMM_KERNEL_SCENES_H
#define GEMMLET_TESTS_GEMM_KERNEL_SCENES_H

#include "tests/support/suite/suite.h"

/* The magnitudes in an odd line. Every eighth element is a peak, and meets a zero in the other input. */
struct oddity {
    const char *name;
    double peak, rest;
    double usual; /* the magnitude of all other lines */
    bool fits;    /* its sums are kept, and not left to the fix-up */
    bool alone;   /* two such lines would overflow or underflow each other */
    int spread;   /* the rest are up to this many binades larger */
    double lone;  /* if not 0, it replaces one of the rest */
};

extern const struct oddity oddities[];
extern const int oddity_count;

/* Its results are of the usual size, so that they suit any epilogue. */
extern const struct oddity mild;

enum { IN_A = 1, IN_B = 2, IN_BOTH = 3, NO_LINE = -1 };

/* The one that was set last. */
extern struct scene {
    const struct oddity *oddity;
    int64_t lines[2]; /* the odd one of A, and of B */
    int64_t lone_at;
    uint64_t seed;
} scene;

/* Each gives A and B their values: with an odd line in each of `sides`; with every line scaled by its own
 * power of two; and from 1 to 2. */
void set_scene(struct check_spec *spec, const struct oddity *oddity, int sides);
void set_scaled_scene(struct check_spec *spec);
void set_positive_scene(struct check_spec *spec);

struct check_spec split_spec(int64_t m, int64_t n, int64_t k);

/* More than two cells each way, so that limbs always keep some of C. */
struct check_spec cells_spec(void);

enum { MOST_LIMB_LINES = 16 };
int limb_lines(struct config configs[MOST_LIMB_LINES]); /* returns how many */

/* Any line with limbs, launched in any way. Without `clustered`, its least panel is a tile. */
struct config_text draw_limb_config(int split, bool clustered);

const char *fix_up_config(void);

/* Each gives all of an f32 C, tight and row-major, for the caller to free: as it is; after a checked call;
 * and after one with the plain kernel that limbs fall back on. */
float *fetch_c(struct check *check, const struct check_spec *spec);
float *checked_c(struct check *check, const struct check_spec *spec, struct call call);
float *plain_c(struct check *check, const struct check_spec *spec);

/* The results of an odd line that does not fit must have the plain bits, down to the sign of a zero. */
void compare_with_plain(const struct check_spec *spec, const float *got, const float *plain);

/* Runs both products with a drawn configuration, and compares them. */
void check_scene(const struct check_spec *spec, int split, int withheld_percent);

#endif
