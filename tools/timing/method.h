/* The conditions under which products are timed, and the options that every timing command has for them. */
#ifndef GEMMLET_TOOLS_TIMING_METHOD_H
#define GEMMLET_TOOLS_TIMING_METHOD_H

#include <stdbool.h>

#include "tools/common/data.h"

/* What programs give cuBLAS. */
#define METHOD_WORKSPACE_BYTES ((int64_t)32 << 20)

struct method {
    bool back_to_back;       /* with no spacer kernel between the calls */
    int64_t workspace_bytes; /* for gemmlet and the peer alike */
    enum data_kind data;     /* of A; everything else is normal */
    int64_t neighbour_sms;   /* that a kernel on another stream holds */
};

#define METHOD_DEFAULT {.workspace_bytes = METHOD_WORKSPACE_BYTES, .data = DATA_NORMAL}

/* Returned by value, so `.text` can be an argument of printf. */
struct method_spelling {
    char text[160];
};

/* "a kernel between the calls, a workspace of 32 MiB, normal data" */
struct method_spelling method_spell(struct method method);

// clang-format off
#define METHOD_OPTIONS(method) \
    {"--back-to-back", NULL, "time each call straight after the last, with no other kernel between", \
     option_switch, &(method).back_to_back}, \
    {"--workspace", "BYTES", "for gemmlet and the vendor's library alike, such as 0 or 1M (default: 32M)", \
     option_bytes, &(method).workspace_bytes}, \
    {"--data", "KIND", "of A: normal (the default), relu, gelu, silu, softmax, gradient, gaussian, " \
     "specks or minute", \
     option_data, &(method).data}, \
    {"--neighbour", "N", "time beside a kernel that holds this many SMs (default: 0)", \
     option_count, &(method).neighbour_sms}
// clang-format on

#endif
