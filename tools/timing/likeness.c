/* Samples a product's outputs, and compares a later result with the sample. */
#include "tools/timing/likeness.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "tools/shapes/shape.h"

enum { USUAL_WIDTH = 2048 }; /* of a line; a wider matrix gets fewer */

#define OWN_SHARE 0x1p-6
#define COMMON_SHARE 0x1p-7

struct likeness {
    gemmlet_device *device;
    struct product product;
    struct sample {
        const char *name;
        gemmlet_output matrix;
        struct extent extent; /* whose width counts each part of a complex element */
        int64_t lines;        /* that are sampled; 0 if there is no such output */
        double *values;       /* [line][place], and then room for one line as it is stored */
        double root_mean_square;
    } samples[2];
};

/* Counts through all the batch's entries. */
static int64_t line_number(const struct likeness *likeness, const struct sample *sample, int64_t index)
{
    return (sample->extent.lines * likeness->product.count - 1) * index / max64(sample->lines - 1, 1);
}

static gemmlet_status fetch_line(const struct likeness *likeness, const struct sample *sample, int64_t index,
                                 const void **line)
{
    const gemmlet_output *matrix = &sample->matrix;
    int64_t number = line_number(likeness, sample, index), entry = number / sample->extent.lines;
    int64_t size = (int64_t)gemmlet_type_size(matrix->type);
    char *start = (char *)matrix->data + entry * matrix->stride * size;
    if (likeness->product.args.flags & GEMMLET_POINTER_ARRAYS)
        TRY(gemmlet_download(likeness->device, (void *)&start, (const void *)((char **)matrix->data + entry),
                             sizeof start));
    double *room = sample->values + sample->lines * sample->extent.width;
    *line = room;
    return gemmlet_download(likeness->device, room, start + number % sample->extent.lines * matrix->ld * size,
                            (size_t)(sample->extent.width * size) >> number_is_complex(matrix->type));
}

static gemmlet_status take_sample(const struct likeness *likeness, int64_t lines, struct sample *sample)
{
    if (!sample->matrix.type)
        return GEMMLET_OK;
    sample->extent = extent_of(sample->matrix.layout, likeness->product.args.m, likeness->product.args.n);
    int64_t width = sample->extent.width <<= number_is_complex(sample->matrix.type);
    lines = max64(2, min64(lines, lines * USUAL_WIDTH / width));
    sample->lines = min64(lines, sample->extent.lines * likeness->product.count);
    sample->values = calloc((size_t)((sample->lines + 1) * width), sizeof *sample->values);
    if (!sample->values)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for a sample of %s", sample->name);
    double squares = 0;
    for (int64_t i = 0; i < sample->lines; i++) {
        const void *line;
        TRY(fetch_line(likeness, sample, i, &line));
        for (int64_t j = 0; j < width; j++) {
            double value = sample->values[i * width + j] = number_load(sample->matrix.type, line, (size_t)j);
            squares += isfinite(value) ? value * value : 0;
        }
    }
    sample->root_mean_square = sqrt(squares / (double)(sample->lines * width));
    return GEMMLET_OK;
}

gemmlet_status likeness_take(gemmlet_device *device, const struct product *product, int lines,
                             struct likeness **likeness)
{
    struct likeness *fresh = malloc(sizeof *fresh);
    if (!fresh)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for a sample");
    *fresh = (struct likeness){
        device,
        *product,
        {{.name = "C", .matrix = product->args.c}, {.name = "save_z", .matrix = product->args.save_z}}};
    gemmlet_status status = take_sample(fresh, lines, &fresh->samples[0]);
    if (status == GEMMLET_OK)
        status = take_sample(fresh, lines, &fresh->samples[1]);
    if (status == GEMMLET_OK)
        *likeness = fresh;
    else
        likeness_free(fresh);
    return status;
}

void likeness_free(struct likeness *likeness)
{
    free(likeness->samples[0].values);
    free(likeness->samples[1].values);
    free(likeness);
}

static gemmlet_status check_line(const struct likeness *likeness, const struct sample *sample, int64_t index,
                                 struct check_verdict *verdict)
{
    const void *line;
    TRY(fetch_line(likeness, sample, index, &line));
    for (int64_t j = 0; j < sample->extent.width && verdict->right; j++) {
        double right = sample->values[index * sample->extent.width + j];
        double value = number_load(sample->matrix.type, line, (size_t)j);
        double error = value == right ? 0 : fabs(value - right);
        double bound =
            (isfinite(right) ? OWN_SHARE * fabs(right) : 0) + COMMON_SHARE * sample->root_mean_square;
        verdict->compared++;
        verdict->right = error <= bound;
        if (!verdict->right || error * verdict->bound >= verdict->error * bound) {
            verdict->error = error;
            verdict->bound = bound;
        }
        if (!verdict->right)
            snprintf(verdict->fault, sizeof verdict->fault,
                     "%s has %g at place %" PRId64 " of line %" PRId64
                     ", but gemmlet's has %g, and the bound is %.3g",
                     sample->name, value, j, line_number(likeness, sample, index), right, bound);
    }
    return GEMMLET_OK;
}

gemmlet_status likeness_check(const struct likeness *likeness, struct check_verdict *verdict)
{
    *verdict = (struct check_verdict){.right = true};
    for (const struct sample *sample = likeness->samples; sample < likeness->samples + 2; sample++)
        for (int64_t i = 0; i < sample->lines && verdict->right; i++)
            TRY(check_line(likeness, sample, i, verdict));
    return GEMMLET_OK;
}
