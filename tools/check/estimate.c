/* The value and the error bound of each step of an epilogue. */
#include "tools/check/estimate.h"

#include <math.h>
#include <stdbool.h>

#include "core/number.h"

double check_round(gemmlet_type type, double value)
{
    if (type == GEMMLET_F32 || type == GEMMLET_F64)
        return type == GEMMLET_F32 ? (float)value : value;
    union {
        int32_t word;
        uint16_t half;
    } stored;
    number_store(type, &stored, 0, value);
    return number_load(type, &stored, 0);
}

/* Adds the most that rounding to `type` can change the value. The host rounds an f64 too. */
static struct estimate widened(gemmlet_type type, struct estimate x)
{
    if (!isfinite(x.value))
        return exactly(x.value);
    double size = fabs(x.value) + x.bound, least_normal = type == GEMMLET_F16 ? 0x1p-14 : 0x1p-126;
    double share = type == GEMMLET_F32 ? 0x1p-24 : type == GEMMLET_F16 ? 0x1p-11 : 0x1p-8;
    x.bound += type == GEMMLET_F64 ? size * 0x1p-52 : (size > least_normal ? size : least_normal) * share;
    return x;
}

struct estimate estimate_stored(gemmlet_type type, struct estimate x)
{
    return x.bound == 0 ? exactly(check_round(type, x.value)) : widened(type, x);
}

struct estimate estimate_sum(gemmlet_type type, struct estimate x, struct estimate y)
{
    if (type == GEMMLET_I32)
        return exactly(check_wrap((uint64_t)(int64_t)(x.value + y.value)));
    return estimate_stored(type, (struct estimate){x.value + y.value, x.bound + y.bound});
}

struct estimate estimate_product(gemmlet_type type, struct estimate x, struct estimate y)
{
    if (type == GEMMLET_I32)
        return exactly(check_wrap((uint64_t)((int64_t)x.value * (int64_t)y.value)));
    struct estimate product = {x.value * y.value,
                               fabs(x.value) * y.bound + (fabs(y.value) + y.bound) * x.bound};
    bool exact = product.bound == 0 && (type == GEMMLET_F64 ? fma(x.value, y.value, -product.value) == 0
                                                            : (float)product.value == product.value);
    return exact ? product : widened(type, product);
}

#define STEEPEST 1.13 /* slope of any smooth activation */

/* Each smooth activation is x times a step that rises from 0 to 1. */
struct step {
    double height, slope;
};

static struct step logistic(double u, double du)
{
    double height = 1 / (1 + exp(-u));
    return (struct step){height, height * du / (1 + exp(u))};
}

static struct step step_of(gemmlet_activation activation, double x)
{
    double root = M_2_SQRTPI * M_SQRT1_2; /* of 2 / pi */
    if (activation == GEMMLET_ACTIVATION_SILU)
        return logistic(x, 1);
    if (activation == GEMMLET_ACTIVATION_GELU_TANH)
        return logistic(2 * root * x * (1 + 0.044715 * x * x), 2 * root * (1 + 3 * 0.044715 * x * x));
    return (struct step){erfc(-x * M_SQRT1_2) / 2, root / 2 * exp(-x * x / 2)};
}

/* The error that kernels may have in a step's height; a derivative may have twice as much. In f64 the host
 * has half of it. */
static double step_error(gemmlet_type type)
{
    return type == GEMMLET_F64 ? 0x1p-49 : 0x1p-21;
}

struct estimate estimate_activation(gemmlet_type type, gemmlet_activation activation, struct estimate z)
{
    if (activation == GEMMLET_ACTIVATION_NONE)
        return z;
    if (activation == GEMMLET_ACTIVATION_RELU)
        return z.value < 0 ? (struct estimate){0, fmax(z.value + z.bound, 0)} : z;
    double value = z.value * step_of(activation, z.value).height;
    return (struct estimate){value,
                             isfinite(value) ? STEEPEST * z.bound + step_error(type) * fabs(z.value) : 0};
}

struct estimate estimate_derivative(gemmlet_type type, gemmlet_activation activation, double x)
{
    if (activation == GEMMLET_ACTIVATION_RELU)
        return exactly(x > 0);
    struct step step = step_of(activation, x);
    return (struct estimate){step.height + x * step.slope, 2 * step_error(type)};
}

/* What is beyond a limit by more than its bound is that limit exactly. */
static struct estimate clamped(struct estimate x, double least, double most)
{
    double value = x.value < least ? least : x.value > most ? most : x.value;
    return (struct estimate){value, fmax(x.bound - fabs(x.value - value), 0)};
}

struct estimate estimate_clamped_gate(gemmlet_type type, struct estimate z, struct estimate second)
{
    const double limit = 7, steepness = 1.702;
    struct estimate g = clamped(z, -INFINITY, limit), u = clamped(second, -limit, limit);
    double gate = g.value * logistic(steepness * g.value, 0).height, up = fabs(u.value + 1) + u.bound;
    double bound = STEEPEST * g.bound * up + fabs(gate) * u.bound + 2 * step_error(type) * fabs(g.value) * up;
    return (struct estimate){gate * (u.value + 1), isfinite(gate) ? bound : 0};
}
