/* The values that a user allows for each parameter of a configuration. */
#ifndef GEMMLET_TOOLS_TUNE_PINS_H
#define GEMMLET_TOOLS_TUNE_PINS_H

#include "gemm/config/config.h"
#include "tools/tune/range.h"

enum parameter {
    PIN_FAMILY,
    PIN_TILE,
    PIN_WARPS,
    PIN_STAGES,
    PIN_TEAMS,
    PIN_LOAD_A,
    PIN_LOAD_B,
    PIN_STORE_C,
    PIN_LIMBS,
    PIN_LEAN,
    PIN_COPIERS,
    PIN_FULL, /* only a whole configuration pins these two */
    PIN_TENSOR,
    PIN_CLUSTER, /* the first that chooses how a kernel is launched */
    PIN_SPLIT,
    PIN_BAND,
    PIN_WIDTH,
    PIN_SWAP,
    PIN_PACK,
    PIN_COUNT
};

enum { MAX_PARTS = 3, MAX_CHOICES = 64, MAX_PINNED_COMBINATIONS = 4096 };

/* A parameter has up to three parts, like the m, n and k of a tile. A part that was not given is free. */
struct choice {
    struct range parts[MAX_PARTS];
};

/* With no choices, the parameter is free. */
struct pin {
    int count;
    struct choice choices[MAX_CHOICES];
};

struct pins {
    struct pin of[PIN_COUNT];
};

/* These add choices to a struct pins that starts as zeros. The first reads a list, such as
 * "64x128,128x16:256:16x64" or "ca,cs". The second pins every parameter to a configuration's. */
gemmlet_status pins_read(struct pins *pins, enum parameter parameter, const char *text);
gemmlet_status pins_read_config(struct pins *pins, const char *text);

/* Refuses more than MAX_PINNED_COMBINATIONS. */
gemmlet_status pins_validate(const struct pins *pins);

/* Whether `config` has allowed values for the parameters before `end`. */
bool pins_allow(const struct pins *pins, const struct config *config, enum parameter end);

/* Calls `visit` with `config` changed in every allowed way in the parameters from `first` to before `end`.
 * A free part takes each value of `usual[parameter]`, or where that gives none, stays as it is. */
typedef void config_visitor(void *context, const struct config *config);
void pins_walk(const struct pins *pins, const struct choice usual[PIN_COUNT], enum parameter first,
               enum parameter end, struct config config, config_visitor *visit, void *context);

/* Gives `config` the first allowed value of each pinned parameter. */
void pins_impose(const struct pins *pins, struct config *config);

#endif
