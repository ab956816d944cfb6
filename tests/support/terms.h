/* Draws the terms of a product's epilogue. */
#ifndef GEMMLET_TESTS_SUPPORT_TERMS_H
#define GEMMLET_TESTS_SUPPORT_TERMS_H

#include "tests/support/specs.h"

enum {
    WITH_SCALE_M = 1 << 0,
    WITH_SCALE_N = 1 << 1, /* with a gate, this and the next bring their twins, or give way to them */
    WITH_BIAS_N = 1 << 2,
    WITH_BIAS_M = 1 << 3,
    WITH_ADDEND = 1 << 4,
    WITH_SAVE_Z = 1 << 5,
    WITH_ACTIVATION = 1 << 6, /* the spec's, if it has one */
    WITH_DERIVATIVE = 1 << 7,
    WITH_DEVICE_ALPHA = 1 << 8,
    WITH_DEVICE_BETA = 1 << 9,
    WITH_GATE = 1 << 10,
    LINEAR_TERMS = WITH_SAVE_Z - 1,
    UNGATED_TERMS = WITH_GATE - 1
};

/* Some of the ungated terms. */
unsigned draw_terms(void);

/* Adds terms to a product whose sizes, batch, types and layouts are set, and draws all about them. A C of i32
 * leaves out what it cannot have, or becomes f32 for a gate. */
void add_terms(struct check_spec *spec, unsigned terms);

/* Takes from a product, or changes in it, what the linear epilogue does not serve. */
void keep_linear(struct check_spec *spec);

/* The same for a lean kernel, with or without `swap`. */
void keep_usual(struct check_spec *spec, bool swap);

/* Draws their layouts and alignments again. As often as not, all suit the fastest path. */
void arrange_terms(struct check_spec *spec);

/* Scales alpha by a power of two, so that the product term is near 2: there activations bend, nothing
 * overflows, and no other term is lost in rounding. */
void tame_alpha(struct check_spec *spec);

static inline gemmlet_layout draw_layout(void)
{
    return draw(0, 1) ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR;
}

#endif
