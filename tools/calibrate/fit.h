/* Fitting the cost model's rates to timings, and judging them. */
#ifndef GEMMLET_TOOLS_CALIBRATE_FIT_H
#define GEMMLET_TOOLS_CALIBRATE_FIT_H

#include "tools/calibrate/rates_file.h"
#include "tools/calibrate/timings.h"

enum { HELD_OUT_EVERY = 8 }; /* one shape in so many takes no part in a fit */

/* The first brings the predicted times near the measured ones. The second starts from there, and makes the
 * launch that is predicted to be fastest a fast one. */
enum fit_stage { FIT_TIMES, FIT_CHOICES };

/* Takes at most `steps` steps. A rate that no timing depends on keeps its value. */
gemmlet_status fit_rates(const struct timings *timings, enum fit_stage stage, int64_t steps,
                         union rate_list *rates);

struct score {
    double regret; /* the time of the model's choice over the best, as a geometric mean */
    double error;  /* the root mean square of log(predicted / measured), for launches near the best */
};

struct score fit_score(const struct timings *timings, bool held_out, const union rate_list *rates);

#endif
