/* What a tuning run found, for people and for spreadsheets. */
#ifndef GEMMLET_TOOLS_TUNE_REPORT_H
#define GEMMLET_TOOLS_TUNE_REPORT_H

#include <stdio.h>

#include "tools/tune/tuner.h"

struct summary {
    size_t fates[SHAPE_FAILED + 1]; /* shapes with each */
    size_t tried, bad;              /* candidates; the bad were wrong, faulted or hung */
    size_t timed, outside;          /* shapes that had a final, and winners from outside the catalogue */
    /* Geometric means over the timed shapes, or NaN. `best` counts the wins that were too narrow to keep. */
    double default_over_tuned, default_over_best, peer_over_tuned;
    /* The calls of the shapes that have both times, from this run or the file, and what they take in all. */
    double calls, calls_default_seconds, calls_tuned_seconds;
    double seconds;
};

struct summary report_summarise(const struct tuner *tuner);

const char *fate_name(enum fate fate);
const char *standing_name(enum standing standing);
const char *source_name(enum source source);

/* One line on a shape that has ended, after one for each of its candidates that went wrong. */
void report_shape(const struct tuner *tuner, const struct tuned_shape *shape, FILE *file);

void report_table(const struct tuner *tuner, FILE *file);
void report_csv(const struct tuner *tuner, FILE *file); /* a row for each candidate that was tried */
void report_plot(const struct tuner *tuner, FILE *file);

#endif
