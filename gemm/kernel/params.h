/* What the host passes to a kernel. */
#ifndef GEMMLET_GEMM_KERNEL_PARAMS_H
#define GEMMLET_GEMM_KERNEL_PARAMS_H

#include "arch/types.h"
#include "gemm/kernel/user_params.h"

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

/* A batch of matrices. Lengths are in bytes. */
struct array {
    char *data; /* NULL if there is none */
    int64_t ld, stride;
    int by_rows;  /* its lines are rows: for an input, it is K-major */
    int type;     /* enum arch_type */
    int indirect; /* `data` holds pointers, and an entry starts `shift` past its own */
    int64_t shift;
    int64_t extent; /* of one entry */
};

struct vector_param {
    const char *data;
    int64_t stride;
    int step, type; /* the second is 0 if there is no such vector */
};

/* A factor or a term for each row of C, and one for each column. */
struct vector_pair {
    struct vector_param rows, cols;
};

/* How tensor copies bring in a tile. The blocks that need it each copy a share: `pitch` of its rows if it
 * is K-major, else `pitch` of k in every box. */
struct cut {
    int pitch, boxes;
    int rows, bytes; /* that the shares fill between them */
    int map;
};

/* Copies are slow where they lie outside the matrix, so its last tile has a cut of its own. */
struct ARCH_ALIGNED(64) tensor_input {
    struct cut cuts[2]; /* of the other tiles, and of the last */
    int last_row;       /* where that starts */
    int alone;          /* every block copies the whole tile for itself */
    int once;           /* no cache line is read twice, so they should be the first to leave L2 */
};

/* All that a tensor copy needs to know of its array, unless that holds pointers. */
struct mapping {
    uint8_t by_rows;
    uint8_t planes; /* enum planes */
};

enum planes { PLANES_UNMAPPED, PLANES_ONE, PLANES_STRIDED, PLANES_POINTED };

/* Where the items that hold a part of k meet. */
struct split_space {
    uint64_t *counters;
    char *sums;
};

/* f32 inputs as f16 limbs, which limbs.h explains. */
enum {
    LIMB_TILE_K = 32,
    LIMB_TAIL_BYTES = 128, /* which keeps rows on cache lines */
    LIMB_BAND = 16,        /* rows that fit, or do not, together */
    LIMB_CELL = 64,        /* the side of the plain kernel's tile */
    CLEAVE_THREADS = 512
};

enum tail_word { TAIL_SCALE, TAIL_UNFIT }; /* what undoes the row's scale; not 0 if its band does not fit */

struct tails {
    const char *data; /* NULL if the product has no limbs */
    int64_t stride;
    uint32_t ld;
};

/* The epilogue makes two passes, each with a matrix that it may read and one that it may write. */
enum pass { PASS_LINEAR, PASS_FINAL };

/* What an epilogue does besides C = alpha A B. The arrays of two are for the product, and the gate's. */
enum {
    FUSES_SCALES = 1 << 0,
    FUSES_BIASES = 1 << 2, /* both move up a bit for the gate */
    FUSES_ADDEND = 1 << 4,
    FUSES_SAVE = 1 << 5,
    FUSES_DERIVATIVE = 1 << 6,
    FUSES_ACTIVATION = 1 << 7,
    FUSES_DEVICE_SCALARS = 1 << 8,
    FUSES_NO_PRODUCT = 1 << 9 /* set by the kernel, if alpha turns out to be 0 */
};

struct fusion {
    int activation;
    int swapped; /* rows are the caller's columns */
    struct vector_pair biases[2], scales[2];
    struct array inputs[2]; /* by pass: the addend, and where the derivative is taken */
    const void *device_alpha, *device_beta;
    int64_t first_entry, first_row, first_col; /* of this launch, in the whole product */
    struct user_params user;
};

/* What every product needs comes first, since each 64 bytes of parameters cost a miss of about 0.1 us. */
struct gemm_params {
    int m, n;
    int64_t k;
    struct tile_order order;
    int fuses;      /* bits */
    uint64_t alpha; /* bits of one of the epilogue's numbers, as are the next and beta */
    /* Added to alpha times a sum. It is -0, which changes nothing, except for batch invariance: a sum that
     * has underflowed to -0 keeps that sign only if no padding follows it along k. */
    uint64_t zero;
    int16_t prefetch_tiles; /* of k, which may go to L2 before the previous kernel has finished */
    struct mapping a_mapping, b_mapping;
    struct mapping c_mapping; /* unmapped unless C leaves by tensor stores */
    struct tensor_input a_tensor, b_tensor;
    struct split_space split;
    uint64_t beta;
    struct array outputs[2]; /* by pass: the saved z, and C */
    struct array a, b, gate;
    struct mapping gate_mapping;
    struct tails a_tails, b_tails;
    struct fusion fusion;
    struct arch_tensor_map a_maps[2], b_maps[2], c_map, gate_maps[2];
};

enum {
    PACK_THREADS = 256,
    PACK_PIECES = 4, /* that a thread copies */
    PACK_SQUARES = 8 /* that neighbouring threads transpose, side by side along k */
};

/* One input to copy to `to`, where lines and entries follow each other. A unit of work is a piece of the copy
 * or, if the job transposes, a square whose lines are pieces. */
struct pack_job {
    struct array from;
    char *to;
    int64_t ld;        /* of the copy */
    int lines, length; /* of an entry of `from`, in elements */
    int transposes;
    int units, first_block;
    struct divider line_pieces, entry_lines; /* the second counts bands if the job transposes or cleaves */
};

enum { PACK_JOBS = 3 };

struct pack_params {
    int early_blocks; /* those that prefetch while the previous kernel finishes */
    struct pack_job jobs[PACK_JOBS];
};

#endif
