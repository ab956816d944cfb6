/* The state of a tuning run: its request, its shapes and how each has fared. */
#ifndef GEMMLET_TOOLS_TUNE_TUNER_H
#define GEMMLET_TOOLS_TUNE_TUNER_H

#include <string.h>

#include "gemm/tuning/file.h"
#include "tools/shapes/list.h"
#include "tools/tune/clock.h"
#include "tools/tune/compilers.h"
#include "tools/tune/worker.h"

struct tune_request {
    const char *device; /* as for gemmlet_open */
    const char *file;   /* the tuning file, or NULL to save nothing */
    double seconds;     /* 0 for a default that suits the number of shapes */
    double patience;    /* seconds after which a candidate has hung, plus an allowance for a long product */
    int64_t jobs;       /* compiling threads; 0 for all cores but one */
    bool catalogue_only;
    bool again;  /* also tunes the shapes that the file has */
    bool verify; /* only times the file's entries beside the default */
    bool exact;  /* makes no ranges */
    struct pins pins;
    struct method method;
};

enum fate {
    SHAPE_NOT_REACHED, /* or not finished */
    SHAPE_TUNED,
    SHAPE_DEFAULT_KEPT,
    SHAPE_CHECKED, /* on the emulator */
    SHAPE_IN_FILE, /* already */
    SHAPE_SKIPPED, /* unsupported, or too large */
    SHAPE_SLOWER,  /* its entry is, when verified */
    SHAPE_FAILED   /* the default went wrong, or the entry that was verified */
};

struct tuned_shape {
    struct shape shape;
    struct plan_key plan_key;
    struct tuning_key key;            /* of its entry. With a range, `shape` has the size that is searched. */
    const struct tuning_entry *entry; /* the one that serves it in the tuner's file, or NULL */
    bool in_series;
    struct config default_config;
    double cost; /* predicted clocks, for all its calls */

    enum fate fate;
    char *note;           /* from malloc, or NULL */
    struct config config; /* what the shape gets */
    /* From the final, or the file; else 0. The challenger is the fastest candidate but for the default.
     */
    double default_seconds, challenger_seconds, peer_seconds;
    double margin; /* the share by which the challenger had to win */

    struct candidate *tried; /* in order, the default first */
    size_t tried_count, untried_count;
    double seconds_spent;
};

struct tuner {
    struct tune_request request;
    gemmlet_device *device;
    gemmlet_device_info info;
    double hertz;
    struct worker worker;
    struct compilers *compilers;
    struct space spaces[SPACE_KINDS * (ARCH_TF32 + 1)];
    struct tuning file; /* as it was at the start */
    char peer[64];

    struct tuned_shape *shapes; /* most costly first */
    size_t count;

    /* Times are seconds_now(). */
    double start, deadline;
    double cutoff; /* when the worker's task is abandoned */
    double shown;  /* when the progress line was last drawn; 0 if there is none */
    struct {
        size_t shape, tried;
        double speed_up;
    } progress;
};

static inline double tuned_seconds(const struct tuned_shape *shape)
{
    bool changed = memcmp(&shape->config, &shape->default_config, sizeof shape->config) != 0;
    return changed ? shape->challenger_seconds : shape->default_seconds;
}

#endif
