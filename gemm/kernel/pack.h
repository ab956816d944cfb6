/* The packing kernel: copies inputs into scratch memory in which every line is aligned, transposing them or
 * rounding them from f32 if it must. What follows the end of a line is arbitrary, like any padding. */

#include "gemm/kernel/pack/permute.h"
#include "gemm/kernel/pack/split_f32.h"
#include "gemm/kernel/pack/transpose.h"

ARCH_KERNEL(cfg.threads, cfg.blocks) gemmlet_pack(ARCH_GRID_CONSTANT struct pack_params params)
{
    int block = arch_block();
    const struct pack_job *job =
        &params.jobs[(block >= params.jobs[1].first_block) + (block >= params.jobs[2].first_block)];
    if (cfg.mma == MMA_SPLIT_F32)
        split_band(job, block - job->first_block);
    else if (cfg.type && job->order)
        permute_vecs(job, &params.groups, block - job->first_block);
    else if (cfg.k_major_only && job->transposes)
        transpose_square(job, block - job->first_block, block < params.early_blocks);
    else
        copy_vecs(job, block - job->first_block, block < params.early_blocks);
}
