/* The measured launches that the cost model is fitted to. */
#ifndef GEMMLET_TOOLS_CALIBRATE_TIMINGS_H
#define GEMMLET_TOOLS_CALIBRATE_TIMINGS_H

#include "tools/tune/model.h"

/* Times are logarithms of clocks throughout. */
struct sample {
    struct draft draft;
    double measured;
    double regret; /* over the fastest of its shape */
};

/* The launches of one shape. */
struct heat {
    struct plan_key plan_key;
    struct sample *samples;
    size_t count;
};

enum { MOST_FRAMES = 64 };

struct timings {
    struct heat *heats;
    size_t count;
    size_t samples, unusable; /* the second are timed rows that this library cannot plan on the device */
    gemmlet_device *cards[MOST_FRAMES]; /* that timings_load has opened */
};

/* Adds the timed rows of one or more tables, as measure_launches and `gemmlet tune --csv` write them. `name`
 * is for messages. The caller frees the timings even after a failure. */
gemmlet_status timings_parse(gemmlet_device *device, double hertz, int64_t workspace_bytes, const char *name,
                             const char *text, struct timings *timings);
void timings_free(struct timings *timings);

/* A file of timings is zstd frames of measure_launches' text. Each is planned for the card that its first
 * line describes. */
gemmlet_status timings_load(const char *path, struct timings *timings);
gemmlet_status timings_append(const char *path, const char *text, size_t bytes);

#endif
