/* One kernel's compile-time parameters: a constant on a GPU, a run-time value on the emulator.
 * Kernels see it as `cfg`. variant_derive fills it in; it holds only ints, and is compiled in as a list. */
#ifndef GEMMLET_GEMM_KERNEL_VARIANT_H
#define GEMMLET_GEMM_KERNEL_VARIANT_H

#include "arch/dialect.h"
#include "arch/targets.h"
#include "arch/types.h"

/* The last is no GEMM and has no configuration: it copies inputs into scratch memory. */
enum family_id {
    FAMILY_MULTISTAGE = 1,
    FAMILY_WARPGROUP,
    FAMILY_STREAMING,
    FAMILY_TINY,
    FAMILY_SHALLOW,
    FAMILY_PACK
};

/* What a main loop does with each stage. Each but the first has a file in mma/. */
enum mma_step {
    MMA_PLAIN,
    MMA_PROMOTED,
    MMA_CARRIED,
    MMA_SPLIT_F32,
    MMA_DEQUANT,
    MMA_ROUNDED,
    MMA_BLOCK_SCALED,
    MMA_WIDENED,
    MMA_STEPS
};

/* The user's kind is the general one, with a call of the user's function. */
enum epilogue_kind { EPILOGUE_GENERAL, EPILOGUE_LINEAR, EPILOGUE_USER };

enum {
    VEC_BYTES = 16,        /* in the widest access, the unit of copies and swizzles */
    SWIZZLE_BITS = 0x70,   /* of an address: a vector's place among the 128 bytes that span the banks */
    WGMMA_ROW_BYTES = 128, /* of a K-major operand in shared memory */
    FMA_SIDE = 4,          /* without tensor cores, a lane's part of a fragment is this square */
    FMA_LANES_N = 8        /* and this many lanes stand side by side */
};

/* A launch of the warpgroup family may use less than its kernel's tile_n, by steps. */
enum { WIDTH_STEP = 8, WIDTHS = 8 };

/* load/copiers.h, schedule/queue.h and load/ring.h explain these. */
enum { COPIER_WARPS = 4, QUEUE_SLOTS = 4, TURN_BARRIERS = 2 };

enum { SHALLOW_LOADS = 8 }; /* elements of k that a thread of the shallow family loads at once */

/* mma/split_f32.h explains these. The threads are those of its packing kernel. */
enum {
    SPLIT_F32_TILE_K = 32,
    SPLIT_F32_TAIL_BYTES = 128,
    SPLIT_F32_BAND = 16,
    SPLIT_F32_CELL = 64,
    SPLIT_F32_THREADS = 512,
    SPLIT_F32_LO_SCALE = 2048
};

/* The side of a product that its groups cut, in the kernel's own terms. Its elements are called tokens. */
enum group_axis { GROUPS_NONE, GROUPS_M, GROUPS_N, GROUPS_K };

/* The operands after A and B each take the place of one of them in a further product. */
enum { OPERAND_A, OPERAND_B, OPERAND_FURTHER, MAX_OPERANDS };

/* Every operand has rows of k: B's rows are C's columns. */
struct operand {
    int type, bits; /* of an element */
    int side;       /* enum arch_operand */
    int rows;       /* in a tile */
    int frag_rows;  /* in a fragment */
    int frags;      /* in a warp's part of the tile */
    int policy;     /* enum arch_load_policy */
    int offset;     /* bytes from the start of a stage */

    /* A line is what is contiguous in memory: a row if K-major, else all rows at one k. */
    int k_major;
    int line_bytes;          /* in shared memory. For TMA, of a box that is not K-major. */
    int key_shift, key_mask; /* the swizzle: offset ^ (offset >> key_shift & key_mask) */
    int paired;              /* 1 if each word in shared memory has one row's elements of two lines */
    int transposed;          /* 1 if each vector there has one row's elements of eight lines */
    /* Vectors of a tile for each thread. For `streaming` they are runs in a step, and for `shallow` the rows
     * of A or columns of B that a thread stages. */
    int copies;
};

struct variant {
    int family;
    int type; /* that is multiplied. ARCH_E4M3 stands for every pair of FP8 formats. */
    int mma;  /* enum mma_step */
    int operand_count;
    struct operand operands[MAX_OPERANDS];
    int products;     /* each row of fragments of accumulators is followed by those of the further products */
    int k_major_only; /* inputs that are not K-major are transposed on their way in */
    int has_strips;   /* 1 if load/transpose.h can do that */
    int turns_a;      /* 1 if mma/turned.h does it for A */
    int rounds;       /* bit o if operand o may be f32 in memory, and is then rounded on its way in */
    int by_elements;  /* 1 if load/elements.h brings every tile, to padded lines that are not K-major */
    int tile_m, tile_n, tile_k;
    int stages, stage_bytes;
    int warps_m, warps_n, team_threads, teams;

    int uses_mma; /* 0 multiplies by FMA, or if it `uses_dot` a word of k at a time */
    int uses_dot;
    int uses_wgmma;
    int narrowest;      /* the least width that has a main loop of its own; 0 if a launch has no width */
    int width_steps[2]; /* between those loops, for other layouts and for two K-major operands */
    int dequant;        /* 1 if A is quantised weights */
    int copiers;        /* 1 if warps load what TMA cannot */
    int grouped;  /* 1 if its tiles come from schedule/grouped.h, and its lines may come through indices */
    int staggers; /* 1 if its warpgroups can finish a tile one after another */
    int step_k, steps;   /* a tile is multiplied in steps */
    int round_steps;     /* of those, how many are unrolled */
    int step_words;      /* of one operand fragment, in each lane */
    int scale_bytes;     /* of shared memory for each stage, in load/scales.h */
    int lookahead;       /* 1 loads a step's fragments during the step before */
    int has_smooth_loop; /* 1 if whole tiles have a main loop of their own, whose copies have no branches */

    int frag_m, frag_n;   /* the sides of a fragment of accumulators */
    int frags_m, frags_n; /* in a warp */
    int frag_pitch;       /* rows from one of a warp's fragments to the one below */
    int acc_bytes;
    int frag_words;  /* of one fragment, in each lane */
    int acc_words;   /* of all a lane's fragments, row after row */
    int acc_threads; /* of a team, that hold accumulators in the epilogue */

    int reduction_bytes; /* of the buffer that receives accumulators from a cluster */
    int never_splits;    /* it has no code for split-K across the grid */
    int gather_loads;    /* vectors that a lane has registers for while it adds the slices of split-K */

    int epilogue;         /* enum epilogue_kind */
    int lean;             /* the linear one is only for the usual layer */
    int activates;        /* the linear one can also save z, and apply an activation or its derivative */
    int has_direct;       /* it also has epilogue/direct.h */
    int has_unaligned;    /* and epilogue/unaligned.h */
    int custom;           /* the number of the user's epilogue, or 0; only the host reads it */
    int prefetches_early; /* the main loop has registers for the epilogue's first loads */
    int store_policy;     /* enum arch_store_policy */
    int box_frags;        /* in a TMA store of the inputs' type; 0 unless that has 16 bits */
    int chunk_frags;      /* a rolled epilogue handles this many neighbouring fragments at a time */
    int strip_frags;      /* and the linear one this many, which make up a row */
    int staging_bytes;    /* for one warp */

    int producer_registers, consumer_registers; /* 0 if warpgroups keep those they start with */
    int threads, shared_bytes;
    int blocks; /* that should fit on an SM */
};

/* ---- An epilogue of the user's own ---- */

/* The maths functions that the user may call are numbered as activations are, and then so. */
enum user_maths { USER_EXP = 16, USER_TANH };

/* The user's function as host code. `maths` is user_maths. */
typedef double user_host_function(double (*maths)(int function, bool wide, double x), double z, int64_t row,
                                  int64_t col, int64_t entry, const void *data);

struct user_params {
    const void *data;         /* gemmlet_args.epilogue_data */
    user_host_function *host; /* on the emulator */
};

#endif
