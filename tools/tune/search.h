/* The work on one shape: screening candidates, then timing the fastest against the default. */
#pragma once

#include "tools/tune/search_state.h"

/* Sets the shape's fate and what goes with it. */
void search_run(struct search *search);
