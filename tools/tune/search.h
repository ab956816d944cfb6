/* The work on one shape: screening candidates, then timing the fastest against the default. */
#ifndef GEMMLET_TOOLS_TUNE_SEARCH_H
#define GEMMLET_TOOLS_TUNE_SEARCH_H

#include "tools/tune/search_state.h"

/* Sets the shape's fate and what goes with it. */
void search_run(struct search *search);

#endif
