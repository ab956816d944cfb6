/* Command-line options, from one table that also gives the help text. */
#ifndef GEMMLET_TOOLS_HARNESS_OPTIONS_H
#define GEMMLET_TOOLS_HARNESS_OPTIONS_H

#include <stdio.h>

#include "gemmlet.h"

/* Besides EXIT_SUCCESS, and EXIT_FAILURE for a wrong result or a request that could not be served. */
enum { EXIT_USAGE = 2 };

/* A table ends with a NULL name. */
struct option_spec {
    const char *name;  /* "-m" or "--type" */
    const char *value; /* its name in the help, or NULL for a switch */
    const char *help;
    gemmlet_status (*read)(const char *text, void *to);
    void *to;
};

/* Reads `count` words: "--name value", "--name=value", "-m value" or "-mvalue". `more` is a second table, or
 * NULL. */
gemmlet_status options_parse(const struct option_spec *options, const struct option_spec *more, int count,
                             char **words);
void options_print(const struct option_spec *options, FILE *file);

/* Readers, with what `to` points at. */
gemmlet_status option_switch(const char *text, void *to);   /* bool */
gemmlet_status option_text(const char *text, void *to);     /* const char * */
gemmlet_status option_positive(const char *text, void *to); /* int64_t */
gemmlet_status option_bits(const char *text, void *to);     /* uint64_t, in decimal or after 0x */
gemmlet_status option_real(const char *text, void *to);     /* double, finite */
gemmlet_status option_type(const char *text, void *to);     /* struct input_types */
gemmlet_status option_output(const char *text, void *to);   /* gemmlet_type */
gemmlet_status option_layout(const char *text, void *to);   /* struct shape_layout */
gemmlet_status option_epilogue(const char *text, void *to); /* struct epilogue_parts */
gemmlet_status option_pointers(const char *text, void *to); /* enum shape_pointers */

#endif
