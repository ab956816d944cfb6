/* What the host passes to a kernel. */
#ifndef GEMMLET_GEMM_KERNEL_PARAMS_H
#define GEMMLET_GEMM_KERNEL_PARAMS_H

#include "arch/types.h"

/* Divides numbers under 2^31 by a multiplication. */
struct divider {
    int by;
    uint32_t multiplier, shift;
};

/* Tiles of k dealt to the parts that share them: `each` apiece, and one more for the first `extra`. */
struct k_shares {
    int each, extra;
};

/* A patch is the cluster_m x cluster_n tiles that a cluster works on at once. An item is a patch with
 * all of k or, from `whole_patches` on, with one of `parts` parts of it. */
struct tile_order {
    int items, whole_patches, parts;
    struct divider split_patches;
    struct divider entry_patches, band_patches; /* in a batch entry, and in a full band of it */
    struct divider band_rows, last_band_rows;
    int last_band, patch_rows, patch_cols;
    struct divider cluster, cluster_m, cluster_n;
    int cluster_k;
    int owned_frags; /* columns of fragments that a block keeps when its cluster has added along k */
    struct k_shares whole_k, split_k;
};

/* Lengths are in bytes. `aligned` says that every line starts on a 16-byte boundary. */
struct input {
    const char *data;
    int64_t ld, stride;
    int64_t extent; /* of one batch entry */
    int k_major, aligned;
};

/* How tensor copies bring in a tile. The blocks that need it each copy a share: `pitch` of its rows if it
 * is K-major, else `pitch` of k in every box. */
struct cut {
    int pitch, boxes;
    int rows, bytes; /* that the shares fill between them */
    int map;
};

/* Copies are slow where they lie outside the matrix, so its last tile has a cut of its own. */
struct tensor_input {
    struct cut cuts[2]; /* of the other tiles, and of the last */
    int last_row;       /* where that starts */
    int once;           /* no cache line is read twice, so they should be the first to leave L2 */
};

struct output {
    char *data;
    int64_t ld, stride;
    int type; /* enum arch_type */
    int row_major, aligned;
    int mapped; /* C is alpha A B in the inputs' type, and `c_map` describes it */
};

/* Scratch memory for the items that hold a part of k. split.h explains the tag. */
struct split_space {
    uint64_t *counters;
    char *sums;
    uint64_t tag;
};

enum { SPLIT_COUNT_MASK = 0xff };

struct gemm_params {
    int m, n;
    int64_t k;
    struct tile_order order;
    struct input a, b;
    struct output c;
    double alpha64, beta64;
    float alpha, beta;
    int invariant;
    int adds_c;         /* beta is not 0 */
    int prefetch_tiles; /* of k, which may go to L2 before the previous kernel has finished */
    struct split_space split;
    struct tensor_input a_tensor, b_tensor;
    struct arch_tensor_map a_maps[2], b_maps[2], c_map;
};

enum { PACK_THREADS = 256, PACK_PIECES = 4 }; /* a block packs the product of these */

/* One input to copy to `to`, where lines and entries follow each other and a line is `line_pieces`. */
struct pack_job {
    struct input from;
    char *to;
    int length; /* bytes in a line */
    int pieces; /* in all */
    struct divider line_pieces, entry_lines;
};

struct pack_params {
    struct pack_job jobs[2];
    int first_blocks; /* those that work on the first job */
    int early_blocks; /* those that prefetch while the previous kernel finishes */
};

#endif
