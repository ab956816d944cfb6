/* One entry of a tuning file: a problem's key, its configuration, and their spelling on a line. */
#ifndef GEMMLET_GEMM_TUNING_ENTRY_H
#define GEMMLET_GEMM_TUNING_ENTRY_H

#include "gemm/config/config.h"
#include "gemm/module/device.h"
#include "gemm/problem/key.h"
#include "gemm/problem/spelling.h"

enum { TUNING_KEY_SIZE = 352, TUNING_MAX_LINE = 4096 };

enum tuning_side { SIDE_M, SIDE_N, SIDE_K };

/* What tells one tuned problem from another. It is compared by its bytes, so it has no padding. */
struct tuning_key {
    int64_t m, n, k, batch;
    struct input_types type;
    gemmlet_type output_type;
    struct epilogue_parts epilogue;
    int32_t layout;            /* bits 1, 0 and 2 for a column-major A, B and C; only a gated C can be */
    int16_t unaligned, shared; /* bits 0, 1 and 2 for A, B and C */
    /* A key may cover a range: every size of one side, from the one above up to `last`. Else both are 0. */
    int64_t last;
    enum tuning_side side;
    int32_t zero;
};

static inline int64_t tuning_key_size(const struct tuning_key *key, enum tuning_side side)
{
    return side == SIDE_M ? key->m : side == SIDE_N ? key->n : key->k;
}

/* Gives one side those sizes, in place of any range that the key had. */
void tuning_key_span(struct tuning_key *key, enum tuning_side side, int64_t first, int64_t last);

/* "nn", "nt", "tn", "tt", then "nnt" and so on; "", "a", "b", "ab", "c" and so on; and the kinds of batch:
 * "" if it is strided, and "any" or "aligned" for arrays of pointers. */
extern const char *const tuning_layouts[8], *const tuning_matrices[8], *const tuning_pointers[3];

/* problem_from_call and plan_key_of lead from a call's arguments to its plan key. */
struct tuning_key tuning_key_of(const struct plan_key *plan_key);

/* As an entry spells it: "type=bf16 out=bf16 layout=nt m=64 n=4096 k=4096 batch=1 epilogue=relu". */
void tuning_key_format(const struct tuning_key *key, char text[TUNING_KEY_SIZE]);

struct tuning_entry {
    struct tuning_key key;
    struct config config;        /* all zero records that the cost model's choice was best */
    double default_us, tuned_us; /* for people to read; 0 if not measured */
    enum arch_target target;
    int line;
    size_t offset; /* of its line in the file */
};

/* The kernel of an entry that has a configuration, or why that is illegal. */
gemmlet_status tuning_entry_variant(const struct tuning_entry *entry, struct variant *variant);

/* Reads a line, which it overwrites. Refuses an entry that is illegal, or is for another GPU than a `device`
 * that is not NULL. */
gemmlet_status tuning_entry_parse(char *line, const gemmlet_device *device, struct tuning_entry *entry);

/* Up to and with the semicolon, which is the line's first. */
void tuning_entry_format(const struct tuning_entry *entry, const gemmlet_device *device,
                         char line[TUNING_MAX_LINE]);

#endif
