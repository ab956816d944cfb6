/* One kernel's compile-time parameters: a constant on a GPU, a run-time value on the emulator.
 * Kernels see it as `cfg`. variant_derive fills it in; it holds only ints, and is compiled in as a list. */
#ifndef GEMMLET_GEMM_KERNEL_VARIANT_H
#define GEMMLET_GEMM_KERNEL_VARIANT_H

#include "arch/targets.h"
#include "arch/types.h"

/* The last is no GEMM and has no configuration: it copies inputs into aligned scratch memory. */
enum family { FAMILY_MULTISTAGE = 1, FAMILY_WARPGROUP, FAMILY_STREAMING, FAMILY_PACK };

enum {
    PIECE = 16,          /* bytes in the widest access, the unit of copies and swizzles */
    SWIZZLE_BITS = 0x70, /* of an address: a piece's place among the 128 bytes that span the banks */
    FMA_SIDE = 4,        /* without a matrix unit, a lane's part of a fragment is this square */
    FMA_LANES_N = 8      /* and this many lanes stand side by side */
};

/* A or B. Both have rows of k: B's rows are C's columns. */
struct operand {
    int rows;      /* in a tile */
    int frag_rows; /* in a fragment */
    int frags;     /* in a warp's part of the tile */
    int policy;    /* enum arch_load_policy */
    int offset;    /* bytes from the start of a stage */

    /* A line is what is contiguous in memory: a row if K-major, else all rows at one k. */
    int k_major;
    int line_bytes;          /* in shared memory. For `warpgroup`, of a box that is not K-major. */
    int key_shift, key_mask; /* the swizzle: offset ^ (offset >> key_shift & key_mask) */
    int copies;              /* pieces of a tile for each thread; for `streaming`, runs in a step */
};

struct variant {
    int family;
    int type, element_bytes; /* of A and B. ARCH_E4M3 stands for every pair of FP8 formats. */
    struct operand a, b;
    struct operand gate; /* B's twin, or for `streaming` A's */
    int halves;          /* 2 with a gate: each row of fragments of sums is followed by the gate's */
    int limbs;           /* 2 if its f16 inputs are the limbs of f32 ones */
    int carry;           /* 1 doubles its i8 sums, as carry.h explains */
    int only_k_major;    /* inputs that are not K-major are transposed on their way in */
    int tile_k;
    int stages, stage_bytes;
    int warps_m, warps_n, team_threads, teams;

    int matrix_unit; /* 0 multiplies by FMA */
    int uses_wgmma;
    int promotes;      /* each tile's products are added apart, and then to the sums */
    int step_k, steps; /* a tile is multiplied in steps */
    int round_steps;   /* of those, how many are unrolled */
    int step_words;    /* of one operand fragment, in each lane */
    int lookahead;     /* 1 loads a step's fragments during the step before */

    int sum_bytes;
    int frag_words;  /* of one fragment of sums, in each lane */
    int sum_words;   /* of all a lane's fragments, row after row */
    int sum_threads; /* of a team, that hold sums in the epilogue */
    int frag_pitch;  /* rows from one of a warp's fragments to the one below */

    int inbox_bytes;      /* that can receive sums from a cluster */
    int gather_loads;     /* pieces that a lane has registers for while it adds the parts of a split k */
    int store_policy;     /* enum arch_store_policy */
    int box_frags;        /* in a tensor store of C; 0 if the kernel has none */
    int chunk_frags;      /* the epilogue handles this many neighbouring fragments at a time */
    int chunks_are_boxes; /* so that a fused epilogue can use tensor stores too */
    int staging_bytes;    /* for one warp's chunk */

    int custom; /* not 0 if the epilogue calls a function of the user's own */

    int producer_registers, consumer_registers; /* 0 if warpgroups keep those they start with */
    int threads, shared_bytes;
    int blocks; /* that should fit on a processor */
};

#endif
