/* One entry of a tuning file: a problem's key, its configuration, and their spelling on a line. */
#ifndef GEMMLET_GEMM_TUNING_ENTRY_H
#define GEMMLET_GEMM_TUNING_ENTRY_H

#include "gemm/config/config.h"
#include "gemm/module/device.h"
#include "gemm/problem/types.h"

enum { TUNING_MAX_LINE = 4096 };

enum tuning_side { SIDE_M, SIDE_N, SIDE_K };

/* What tells one tuned problem from another. Keys are sorted by their bytes, so it has no padding. */
struct tuning_key {
    /* A range covers the sizes from sizes[side] to `last`. An exact key has both 0, and so sorts first. */
    int64_t last;
    enum tuning_side side;
    int layout;            /* bits 1, 0 and 2 for a column-major A, B and C */
    int unaligned, shared; /* bits 0, 1 and 2 for A, B and C */
    struct input_types type;
    gemmlet_type output_type;
    struct epilogue_parts epilogue;
    union {
        int64_t sizes[4];
        struct {
            int64_t m, n, k, batch;
        };
    };
};

/* Gives one side those sizes, in place of any range that the key had. */
void tuning_key_span(struct tuning_key *key, enum tuning_side side, int64_t first, int64_t last);

/* "nn", "nt", "tn", "tt", then "nnt" and so on; "", "a", "b", "ab", "c" and so on; and the kinds of batch:
 * "" if it is strided, and "any" or "aligned" for arrays of pointers. */
extern const char *const tuning_layouts[8], *const tuning_matrices[8], *const tuning_pointers[3];

struct tuning_key tuning_key_of(const struct plan_key *plan_key);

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

/* Reads and overwrites a line. Refuses an illegal entry, and if `device` is given, one for another GPU. */
gemmlet_status tuning_entry_parse(char *line, const gemmlet_device *device, struct tuning_entry *entry);

/* Sets only `model`: the device's, less any character that would end its field or its line. */
gemmlet_device_info tuning_gpu(const gemmlet_device *device);

#endif
