/* The tuner's results, as gemmlet tune --json prints them. */
#ifndef GEMMLET_TOOLS_CLI_TUNE_JSON_H
#define GEMMLET_TOOLS_CLI_TUNE_JSON_H

#include "tools/cli/json.h"
#include "tools/tune/tune.h"

/* Adds members to the object that `json` has open. */
void tuner_to_json(struct json *json, const struct tuner *tuner);

#endif
