/* A grouped check's ends and indices, on the host and on the device. A token is a place on the group axis. */
#ifndef GEMMLET_TOOLS_CHECK_TOKENS_H
#define GEMMLET_TOOLS_CHECK_TOKENS_H

#include "arch/driver.h"
#include "tools/check/check.h"

/* All zero for a product with no groups. */
struct check_tokens {
    int64_t room;
    int32_t *ends;             /* from malloc, and followed by the arrays below */
    int32_t *gather, *scatter; /* NULL if there is none */
    int32_t *homes;            /* with a scatter: each token's row of C, even if its index strays */
    int32_t *on_device;        /* a copy of them all */
};

/* Free them even if this fails. */
gemmlet_status check_tokens_create(struct check_tokens *tokens, const struct check_spec *spec,
                                   struct arch_device *device);
void check_tokens_free(struct check_tokens *tokens, const struct check_spec *spec,
                       struct arch_device *device);

/* Sets the ends and the indices. */
void check_tokens_pass(const struct check_tokens *tokens, gemmlet_args *args);

/* A token's row through an index, which may be NULL. It is -1 if that is outside the matrix. */
static inline int64_t check_tokens_row(const struct check_tokens *tokens, const int32_t *index, int64_t token)
{
    return !index ? token : index[token] >= 0 && index[token] < tokens->room ? index[token] : -1;
}

#endif
