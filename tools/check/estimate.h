/* Follows a kernel's arithmetic on the host, with a bound on how far the kernel's own value may lie. */
#ifndef GEMMLET_TOOLS_CHECK_ESTIMATE_H
#define GEMMLET_TOOLS_CHECK_ESTIMATE_H

#include "gemmlet.h"

struct estimate {
    double value;
    double bound; /* stays 0 while every step has only one right result */
};

static inline struct estimate exactly(double value)
{
    return (struct estimate){value, 0};
}

/* The low 32 bits, as a signed number. */
static inline double check_wrap(uint64_t bits)
{
    return (int32_t)(uint32_t)bits;
}

/* The nearest value of a type. */
double check_round(gemmlet_type type, double value);

/* A conversion to any type. */
struct estimate estimate_stored(gemmlet_type type, struct estimate x);

/* Steps in f32, f64 or wrapping i32. The kernel may fuse a product with the sum that follows it. */
struct estimate estimate_sum(gemmlet_type type, struct estimate x, struct estimate y);
struct estimate estimate_product(gemmlet_type type, struct estimate x, struct estimate y);
struct estimate estimate_activation(gemmlet_type type, gemmlet_activation activation, struct estimate z);
struct estimate estimate_derivative(gemmlet_type type, gemmlet_activation activation, double x);

/* GEMMLET_ACTIVATION_CLAMPED_SWIGLU of the two products, with the usual limit. */
struct estimate estimate_clamped_gate(gemmlet_type type, struct estimate z, struct estimate second);

#endif
