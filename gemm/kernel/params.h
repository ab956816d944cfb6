/* What the host passes to a kernel: a common head, and a part for the epilogue and for the family. */
#ifndef GEMMLET_GEMM_KERNEL_PARAMS_H
#define GEMMLET_GEMM_KERNEL_PARAMS_H

#include "gemm/kernel/bricks.h"
#include "gemm/kernel/variant.h"

/* Divides numbers under 2^31 by a multiplication. */
struct divider {
    int by;
    uint32_t multiplier, shift;
};

/* Tiles of k dealt to the slices that share them: `each` apiece, and one more for the first `extra`. */
struct k_shares {
    int each, extra;
};

/* A cluster tile is the cluster_m x cluster_n tiles that a cluster works on at once. A work tile is one of
 * those with all of k or, from `whole_tiles` on, with one of `slices` slices of it. */
struct raster {
    int work_tiles, whole_tiles, slices;
    struct divider split_tiles;
    struct divider batch_tiles, band_tiles; /* cluster tiles in one C, and in a full band of it */
    struct divider band_rows, last_band_rows;
    int last_band, rows, cols; /* the last two count cluster tiles */
    struct divider cluster, cluster_m, cluster_n;
    int cluster_k;
    int width;       /* of a tile, along n */
    int owned_frags; /* columns of fragments that a block keeps when its cluster has added along k */
    struct k_shares whole_k, split_k;
};

/* A batch of matrices. Lengths are in bytes. */
struct array {
    char *data; /* NULL if there is none */
    int64_t ld, stride;
    int by_rows;       /* its lines are rows: for an input, it is K-major */
    int type;          /* enum arch_type */
    int indirect;      /* `data` holds pointers, and a matrix starts `shift` past its own */
    int indexed_lines; /* if not 0, the lines in memory, of which line i of the product is number index[i] */
    union {
        int64_t shift;
        const int32_t *index;
    };
    int64_t extent; /* of one matrix */
};

struct vector_param {
    const char *data;
    int64_t stride;
    int step, type; /* type is 0 if the vector is absent */
};

/* A factor or a term for each row of C, and one for each column. */
struct vector_pair {
    struct vector_param rows, cols;
};

/* All that TMA needs to know of an array, unless that holds pointers. */
struct mapping {
    uint8_t by_rows, type;
    uint8_t planes; /* enum planes */
};

/* The last slides the matrix along its lines until a group's end is the map's, so that TMA clips there. */
enum planes { PLANES_UNMAPPED, PLANES_ONE, PLANES_STRIDED, PLANES_POINTED, PLANES_SLID };

/* Where the slices of split-K meet. */
struct split_space {
    uint64_t *counters;
    char *accs;
};

/* Words that packing has left after each row of an operand. */
struct row_tails {
    const char *data;
    int64_t stride;
    uint32_t ld;
};

/* What an MMA step with a form of its own shares with its packing and its fix-up. */
struct form_params {
    struct row_tails tails[2]; /* of A and of B */
    /* A byte for each patch of each C, row after row: 1 if the patch is left to the fix-up. The byte before
     * them is 1 if all are. NULL if there is no fix-up. */
    char *verdicts;
    int patch_rows, patch_cols, count;
};

/* schedule/grouped.h describes the table. */
struct group_params {
    char *table;
    int axis;              /* enum group_axis */
    struct divider tile;   /* its length along that axis; or along m, if that is k */
    struct divider band;   /* rows of those that are finished together */
    struct divider across; /* work tiles in a row */
    struct divider slot_rows;
};

enum { GROUP_SLOT_BYTES = 16 };

/* An operand's scales for block-scaled FP8. Its row r has those of row (first + r) >> shift. Steps count
 * bytes. */
struct block_scales {
    const char *data;
    int64_t row_step, step, stride; /* `step` goes along k */
    int first, shift;
};

/* A patch is a fragment of the fix-up, which multiplies by FMA. This is its height with 32 lanes. */
enum { PATCH_COLS = FMA_LANES_N * FMA_SIDE, LEAST_PATCH_ROWS = 32 / FMA_LANES_N * FMA_SIDE };

/* The general epilogue makes passes, each with a matrix that it may read and one that it may write. */
enum pass { PASS_PARTIAL, PASS_LINEAR, PASS_FINAL, PASSES };

/* What an epilogue does besides C = alpha A B. */
enum {
    HAS_SCALES = 1 << 0,
    HAS_BIASES = 1 << 2,  /* both move up a bit for a second product */
    HAS_PARTIAL = 1 << 4, /* moved up by a pass's number, it says that the pass reads its matrix */
    HAS_ADDEND = HAS_PARTIAL << PASS_LINEAR,
    HAS_DERIVATIVE = HAS_PARTIAL << PASS_FINAL,
    HAS_SAVE = 1 << 7,
    HAS_ACTIVATION = 1 << 8,
    HAS_DEVICE_SCALARS = 1 << 9,
    HAS_NO_PRODUCT = 1 << 10 /* set by the kernel, if alpha turns out to be 0 */
};

/* What takes the general epilogue's place in a launch of the multistage or the shallow family. */
enum way_out { WAY_GENERAL, WAY_DIRECT, WAY_UNALIGNED };

struct epilogue_params {
    struct vector_pair biases[2], scales[2]; /* by product */
    struct array outputs[PASSES - 1];        /* from PASS_LINEAR on: the saved z, and C */
    struct array inputs[PASSES];             /* earlier panels' sums, the addend, and derivative_at */
    int activation;
    int swapped; /* rows are the caller's columns */
    const void *device_alpha, *device_beta;
    int64_t first_batch, first_row, first_col; /* of this launch, in the whole product */
    struct user_params user;
};

/* What every product needs comes first, since each 64 bytes of parameters cost a miss of about 0.1 us. */
struct gemm_params {
    int m, n;
    int64_t k;
    struct raster raster;
    int terms;                /* bits */
    struct mapping c_mapping; /* unmapped unless C leaves by TMA stores */
    uint8_t way_out;          /* enum way_out */
    uint64_t alpha, beta;     /* bits of the epilogue's numbers, as is the next */
    /* Added to alpha times a sum. It is -0, which changes nothing, except for batch invariance: a sum that
     * has underflowed to -0 keeps that sign only if no padding follows it along k. */
    uint64_t zero;
    struct split_space split;
    struct array operands[MAX_OPERANDS];
    struct epilogue_params epilogue;
    struct form_params form;
    struct group_params groups;
    float gate_limit; /* if not 0, the activation is SiLU, of which the epilogue makes the clamped gate */
    int scaling;      /* enum scaling */
    struct block_scales block_scales[MAX_OPERANDS];
};

/* ---- The warpgroup family ---- */

/* How TMA brings in a tile. The blocks that need it each multicast a slice: `pitch` of its rows if it is
 * K-major, else `pitch` of k in every box. For groups along k, `pitch` counts rows, and the last slice starts
 * at `rows`. */
struct tma_slicing {
    int pitch, boxes, rows;
    int bytes; /* that the slices fill between them */
};

/* One line of the parameters. */
struct ARCH_ALIGNED(64) tma_input {
    struct tma_slicing slicings[2]; /* [1] is the last tile's, since TMA is slow outside the matrix */
    int last_row;                   /* where that tile starts */
    int offset;                     /* bytes from the start of a stage */
    int box_rows;                   /* of a box that is not K-major */
    int sharers; /* the multicast mask, shifted to rank 0; or 0 if each block copies for itself */
    int policy;  /* enum arch_load_policy */
    int k_major;
    int planes; /* enum planes */
};

/* The fragments in a box of the epilogue's matrix. Its lines are at most 128 bytes long. */
ARCH_CONST int matrix_box_frags(int strip_frags, bool narrow)
{
    return strip_frags < 4 || narrow ? strip_frags : 2;
}

/* Cache lines that the first tiles will read, as runs of `run.by` lines that are `step` bytes apart. */
struct warm_up {
    const char *start;
    int64_t step, run_step;
    int lines;
    struct divider run;
};

struct warpgroup_params {
    struct gemm_params gemm;
    struct warm_up warm_ups[2]; /* of A and of B */
    uint32_t *queue;            /* the counter that hands out tiles; NULL for the static order */
    int peers;         /* blocks that share tiles with one, itself included: its cluster row and column */
    int meets;         /* the blocks of a cluster signal each other from the start */
    int lag;           /* tiles of k by which each warpgroup finishes after the one before */
    int is_plain;      /* a whole tile's sums need only be rounded and stored */
    int is_narrowed;   /* the tiles are narrower than the kernel's, so outputs are mapped tile by tile */
    int matrix_planes; /* enum planes, of `matrix_map` */
    uint8_t saved_planes;
    struct tma_input inputs[MAX_OPERANDS];
    /* A second map is for the last tile. The matrix is the addend or derivative_at, with C's type and layout.
     */
    struct arch_tensor_map maps[MAX_OPERANDS][2], c_maps[2], saved_maps[2], matrix_map;
};

/* ---- The tiny family ---- */

/* An operand, or C. Steps count bytes. */
struct strided {
    char *data;                     /* NULL if the batch is an array of pointers */
    int64_t row_step, step, stride; /* `step` goes along k, or along n for C */
};

/* All that a plain product needs is here, in few lines. */
struct tiny_params {
    struct gemm_params gemm;
    ARCH_ALIGNED(64) int tiles;
    int m, n;
    int k_each, k_extra; /* elements of k for each lane, and one more for the first `k_extra` */
    struct divider batch_tiles, row_tiles; /* in one C, and in a row of them */
    int is_plain; /* the sums need only be stored in a strided C: of the inputs' type if that has 16 bits,
                     else of their own */
    int rounds;   /* A is f32, and the kernel takes 16 bits */
    struct strided a, b, c;
};

/* ---- The kernel that lists groups ---- */

struct listing_params {
    struct group_params groups;
    const int32_t *ends;
    int count, room; /* of groups, and of tokens */
    int first;       /* the token of the whole product with which this panel starts */
    /* C, if the lines after the last group are to be cleared; else `length` is 0. These count bytes. */
    char *c;
    int64_t ld, length;
};

/* ---- Packing ---- */

enum {
    PACK_THREADS = 256,
    PACK_VECS = 4,   /* that a thread copies */
    PACK_SQUARES = 8 /* that neighbouring threads transpose, side by side along k */
};

/* One input to copy to `to`, where lines and matrices follow each other. A unit of work is a vector of the
 * copy or, if the job transposes, a square whose lines are vectors. */
struct pack_job {
    struct array from;
    char *to;
    int64_t ld;        /* of the copy */
    int lines, length; /* of a matrix of `from`, in elements */
    int transposes;
    /* Unless NULL, the position along k of each element of a line of the copy, or -1. Each matrix of the
     * batch, or each group, has its own. */
    const char *order;
    int64_t order_stride;
    int units, first_block;
    struct divider line_vecs, batch_lines; /* batch_lines counts bands, unless the job is a plain copy */
};

struct pack_params {
    int early_blocks; /* those that prefetch while the previous kernel finishes */
    struct pack_job jobs[MAX_OPERANDS];
    struct group_params groups; /* of a job with an order */
};

#endif
