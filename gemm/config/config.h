/* A tile configuration, and its one spelling: "warpgroup:tile=128x256x64,warps=8x1,stages=4,cluster=2x1x1".
 * docs/tuning.md describes it. */
#ifndef GEMMLET_GEMM_CONFIG_CONFIG_H
#define GEMMLET_GEMM_CONFIG_CONFIG_H

#include <stdbool.h>

#include "gemm/kernel/variant.h"
#include "gemmlet.h"

enum { CONFIG_USUAL_BAND = 16 };

struct config {
    /* These choose the kernel. */
    int family; /* enum family_id */
    int tile_m, tile_n, tile_k;
    int warps_m, warps_n; /* that share a tile */
    int stages;
    int teams;          /* sets of warps in a block, each with tiles of its own */
    int load_a, load_b; /* enum arch_load_policy */
    int store_c;        /* enum arch_store_policy */
    int gated;          /* 1 makes the two products of the gated form, and serves nothing else */
    int grouped; /* 1 takes its tiles from the groups of a product that has them, and serves no other */
    int limbs;   /* 2 multiplies f32 as f16 hi and lo, for GEMMLET_PRECISION_SPLIT */
    int carry;   /* 1 keeps i8 sums from wrapping, at any k */
    int dequant; /* takes quantised weights as its A, and serves nothing else; 2 rounds them */
    int scaled;  /* 1 multiplies block-scaled FP8, and nothing else */
    int lean;    /* 1 gives the room of rare epilogues to a main loop for each width, or to activations */
    int copiers; /* 1 has warps that load what TMA cannot, so nothing need be packed */
    int full;    /* 1 serves TF32 with f32's kernel, which does not round */
    int tensor;  /* 1 multiplies f32 on tensor cores: NVIDIA's for f64, or MFMA */

    /* These choose how it is launched. */
    int cluster_m, cluster_n; /* neighbouring tiles that share their loads */
    int cluster_k;            /* blocks that share a tile's k and add their accumulators in shared memory */
    int split;                /* slices of split-K for each tile of the last wave, added in scratch memory */
    int band;                 /* rows of tiles that are finished together */
    int width;                /* the columns of a tile, if fewer than tile_n; else 0 */
    int swap;                 /* 1 computes the transpose of C, so that tile_m runs along n */
    int pack; /* 1 first copies unaligned inputs to scratch memory, as TMA alone always needs */
};

static inline int operand_count(const struct config *config)
{
    return config->gated ? 3 : 2;
}

static inline int tile_width(const struct config *config)
{
    return config->width ? config->width : config->tile_n;
}

const char *family_name(int family);

/* Reads the spelling alone; variant_derive judges the values. A parameter left out takes its default. */
gemmlet_status config_parse(const char *text, struct config *config);

/* Leaves out the parameters that have their defaults. */
void config_format(const struct config *config, char text[GEMMLET_CONFIG_SIZE]);

/* Whether the two differ only in how they are launched. */
bool config_same_kernel(const struct config *a, const struct config *b);

/* ---- catalogue.c: those that are built into the library ---- */

/* A line stands for kernels for each of its targets and types, in all four operand layouts, with
 * the linear epilogue if it can have that. It has no launch parameters: any legal cluster, split, band,
 * width and swap may be added to it. */
struct catalogue_line {
    unsigned targets; /* bit t for enum arch_target t */
    unsigned types;   /* bit t for the kernel type t, an enum arch_type */
    bool general;     /* it has the general epilogue too, and not only the linear one */
    const char *config;
};

extern const struct catalogue_line catalogue[];
extern const int catalogue_size;

#endif
