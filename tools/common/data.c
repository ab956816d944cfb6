/* Each distribution is a function of a standard normal variable, taken at that variable's quantiles. */
#include "tools/common/data.h"

#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <strings.h>

#include "core/arithmetic.h"
#include "core/status.h"

/* Where the outermost bins end, in standard deviations. They begin at 3.49. */
#define FURTHEST 4.0

static double identity(double z)
{
    return z;
}

static double relu(double z)
{
    return fmax(z, 0);
}

/* Of values with a standard deviation of 2. */
static double gelu(double z)
{
    return z * erfc(-2 * z * M_SQRT1_2);
}

/* Of logits with a standard deviation of 4, over the largest. */
static double softmax(double z)
{
    return exp(4 * (z - FURTHEST));
}

/* Log-normal, from 1e-12 to 1. */
static double gradient(double z)
{
    return pow(10, 1.5 * (z - FURTHEST));
}

/* Of values with a standard deviation of 2. */
static double silu(double z)
{
    return 2 * z / (1 + exp(-2 * z));
}

/* A kernel matrix, of distances with a standard deviation of 8. */
static double gaussian(double z)
{
    return exp(-64 * z * z);
}

static double minute(double z)
{
    return 1e-16 * z;
}

static const struct distribution {
    const char *name;
    double (*of)(double z);
    enum { AS_IT_IS, ODD, EITHER_SIGN } symmetry;
    double i8_scale, fp8_scale; /* as a program quantises */
} distributions[] = {[DATA_NORMAL] = {"normal", identity, ODD, 40, 1},
                     [DATA_RELU] = {"relu", relu, AS_IT_IS, 40, 1},
                     [DATA_GELU] = {"gelu", gelu, AS_IT_IS, 20, 1},
                     [DATA_SOFTMAX] = {"softmax", softmax, AS_IT_IS, 127, 127},
                     [DATA_GRADIENT] = {"gradient", gradient, EITHER_SIGN, 127, 127},
                     [DATA_SILU] = {"silu", silu, AS_IT_IS, 20, 1},
                     [DATA_GAUSSIAN] = {"gaussian", gaussian, AS_IT_IS, 127, 127},
                     [DATA_SPECKS] = {"specks", identity, ODD, 40, 1},
                     [DATA_MINUTE] = {"minute", minute, ODD, 40e16, 1e16}};

const char *data_name(enum data_kind kind)
{
    return distributions[kind].name;
}

gemmlet_status data_read(const char *text, enum data_kind *kind)
{
    for (size_t i = 0; i < COUNT_OF(distributions); i++)
        if (strcasecmp(text, distributions[i].name) == 0) {
            *kind = (enum data_kind)i;
            return GEMMLET_OK;
        }
    return FAIL(
        GEMMLET_ERROR_ARGUMENT,
        "'%.40s' is not a kind of data: use normal, relu, gelu, softmax, gradient, silu, gaussian, specks or minute",
        text);
}

static double quantiles[DATA_BINS + 1];

/* Newton's method, from the quantile before. The middle one is exactly 0. */
static void find_quantiles(void)
{
    const int middle = DATA_BINS / 2;
    double z = 0;
    for (int i = 1; i <= middle; i++) {
        for (int step = 0; step < 6 && i < middle; step++)
            z -= (erf(z * M_SQRT1_2) - (double)i / middle) / (M_2_SQRTPI * M_SQRT1_2 * exp(-z * z / 2));
        quantiles[middle + i] = i < middle ? z : FURTHEST;
        quantiles[middle - i] = -quantiles[middle + i];
    }
}

void data_bins(enum data_kind kind, gemmlet_type type, double starts[DATA_BINS], double widths[DATA_BINS])
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_quantiles);
    const struct distribution *d = &distributions[kind];
    double scale = type == GEMMLET_I32            ? 0x1p16
                   : type == GEMMLET_I8           ? d->i8_scale
                   : gemmlet_type_size(type) == 1 ? d->fp8_scale
                                                  : 1;
    for (int i = 0; i < DATA_BINS; i++) {
        int first = d->symmetry == ODD ? (DATA_BINS + i) / 2 : d->symmetry == EITHER_SIGN ? i - i % 2 : i;
        int last = first + (d->symmetry == EITHER_SIGN ? 2 : 1);
        double factor = d->symmetry != AS_IT_IS && i % 2 ? -scale : scale;
        starts[i] = factor * d->of(quantiles[first]);
        widths[i] = factor * d->of(quantiles[last]) - starts[i];
    }
    /* The pair of bins at the median magnitude gives way to the specks. */
    for (int i = DATA_BINS / 2; kind == DATA_SPECKS && i < DATA_BINS / 2 + 2; i++) {
        starts[i] = copysign(1e-20, starts[i]);
        widths[i] = 0;
    }
}
