/* A subcommand of gemmlet. Each has a file of its own, and a line in main.c's table. */
#ifndef GEMMLET_TOOLS_CLI_COMMAND_H
#define GEMMLET_TOOLS_CLI_COMMAND_H

#include "tools/cli/json.h"
#include "tools/options/options.h"

struct command {
    const char *name, *summary, *example;
    const struct option_spec *options; /* all but --json and --help, which main.c handles */

    /* Prints text, or with --json adds members to the object that `json` has open. A failure leaves its
     * message to main.c, and GEMMLET_ERROR_ARGUMENT ends the program with EXIT_USAGE. */
    gemmlet_status (*run)(struct json *json);
};

extern const struct command run_command, tune_command, explain_command, devices_command, configs_command;

#endif
