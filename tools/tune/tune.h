/* Tunes a list of shapes within a budget of time. docs/tuning.md describes the method. */
#ifndef GEMMLET_TOOLS_TUNE_TUNE_H
#define GEMMLET_TOOLS_TUNE_TUNE_H

#include "tools/tune/tuner.h"

/* Starts the worker and opens the device, so call it while the process has one thread and no device. Close
 * the tuner whatever the status. */
gemmlet_status tuner_open(struct tuner *tuner, const struct tune_request *request);
void tuner_close(struct tuner *tuner);

/* Merges equal shapes, makes ranges, orders them, and finds every fault in the request, all without running a
 * kernel. */
gemmlet_status tuner_plan(struct tuner *tuner, const struct shape_list *list);

/* Saves each shape as it ends, and tells of its progress on stderr. SIGINT and SIGTERM end it early, as a
 * failure. Whatever the status, the shapes say how far it came. */
gemmlet_status tuner_run(struct tuner *tuner);

#endif
