/* What a kernel takes, in any family: fragments, steps, registers, room on an SM, and waves of a launch. */
#include "gemm/family/family.h"
#include "gemm/problem/types.h"

enum {
    WIDEST_CHUNK = 64,   /* columns */
    CHUNK_WORDS = 32,    /* in a lane, at most */
    BLOCK_RESERVE = 1024 /* bytes of shared memory that NVIDIA's blocks take besides their own */
};

void derive_steps(struct variant *v, const struct arch_target_info *target)
{
    enum arch_type loaded_as = v->mma == MMA_WIDENED ? ARCH_TF32 : (enum arch_type)v->type;
    int depth = arch_mma_depth(target->unit, loaded_as);
    v->uses_mma &= depth > 0;
    if (v->uses_mma) {
        v->frag_m = v->frag_n = ARCH_MMA_SIDE;
        int words = arch_mma_words(target->unit, loaded_as);
        v->step_words = (int)max64(words, VEC_BYTES / 4);
        v->step_k = depth * v->step_words / words;
    } else {
        v->uses_dot = has_dot(target, loaded_as);
        v->frag_m = target->lanes / FMA_LANES_N * FMA_SIDE;
        v->frag_n = FMA_LANES_N * FMA_SIDE;
        v->step_words = FMA_SIDE * VEC_BYTES / 4;
        v->step_k = VEC_BYTES / element_size(v);
    }
    v->steps = v->tile_k / v->step_k;
    v->lookahead = v->uses_mma && v->steps % 2 == 0 && (target->features & ARCH_LDMATRIX);
    v->frag_pitch = v->frag_m;
}

gemmlet_status derive_wgmma(const struct config *c, const struct arch_target_info *target, struct variant *v)
{
    int width = c->tile_n * v->products;
    REQUIRE(c->tile_m % (16 * c->warps_m) == 0 && c->tile_m <= 256,
            "the tile's m is %d, but %d warps need a multiple of %d up to 256", c->tile_m, c->warps_m,
            16 * c->warps_m);
    REQUIRE(c->tile_n % 16 == 0 && width <= 256, "the tile's n is %d, but must be a multiple of 16 up to %d",
            c->tile_n, 256 / v->products);
    REQUIRE(arch_wgmma_has_width((enum arch_type)v->type, width), "wgmma has no width of %d for %s", width,
            kernel_type_name((enum arch_type)v->type));
    REQUIRE(c->tile_k * element_size(v) == WGMMA_ROW_BYTES, "the tile's k is %d, but wgmma needs %d for %s",
            c->tile_k, WGMMA_ROW_BYTES / element_size(v), kernel_type_name((enum arch_type)v->type));
    v->uses_mma = v->uses_wgmma = 1;
    v->mma = v->type == ARCH_E4M3 && v->mma == MMA_PLAIN ? MMA_PROMOTED : v->mma;
    v->steps = 4;
    v->step_words = 1; /* unused, but no array may be empty */
    v->step_k = v->tile_k / v->steps;
    v->frag_m = v->frag_n = ARCH_MMA_SIDE;
    v->frags_m = c->tile_m / c->warps_m / ARCH_MMA_SIDE;
    v->frags_n = c->tile_n / ARCH_MMA_SIDE;
    v->frag_pitch = 4 * ARCH_MMA_SIDE;
    derive_accumulators(v, target->lanes);
    return GEMMLET_OK;
}

void derive_accumulators(struct variant *v, int lanes)
{
    v->frag_words = v->frag_m * v->frag_n * v->acc_bytes / 4 / lanes;
    v->acc_words = mma_kinds[v->mma].acc_copies * v->frags_m * v->products * v->frags_n * v->frag_words;
    if (v->mma == MMA_BLOCK_SCALED) /* slots for its rows, and for each product's columns */
        v->scale_bytes = 4 * (int)(round_up(v->tile_m, lanes) + v->products * round_up(v->tile_n, lanes));
    int64_t most = min64(v->frags_n, min64(WIDEST_CHUNK / v->frag_n, CHUNK_WORDS / v->frag_words));
    /* FMA's fragments are wide, and its main loop needs the room for code. */
    v->chunk_frags = v->uses_mma ? 1 << log2_floor(most) : 1;
    v->staging_bytes = v->frag_m * v->chunk_frags * v->frag_n * v->acc_bytes;
}

int held_accumulators(const struct variant *v)
{
    const struct mma_kind *kind = &mma_kinds[v->mma];
    return (1 + kind->extra_sets) * v->acc_words + kind->extra_rows * v->acc_words / v->frags_m;
}

int register_limit(const struct variant *v, const struct arch_target_info *target)
{
    return (int)min64(target->thread_registers,
                      target->processor_registers / round_up(v->threads, 4L * target->lanes));
}

gemmlet_status fit_registers(struct variant *v, const struct arch_target_info *target, int needed, int spare)
{
    int limit = register_limit(v, target);
    REQUIRE(needed <= limit, "a thread would need about %d registers, but can have %d", needed, limit);
    v->blocks = blocks_that_fit(v, target, needed + spare);
    return GEMMLET_OK;
}

/* An SM has four register files. */
int blocks_that_fit(const struct variant *v, const struct arch_target_info *target, int registers)
{
    int warps = target->processor_registers / 4 / target->lanes / (int)round_up(registers, 8) * 4;
    int reserve = target->vendor == ARCH_NVIDIA ? BLOCK_RESERVE : 0;
    int by_shared = (target->processor_shared_bytes + reserve) / (int)max64(1, v->shared_bytes + reserve);
    int by_threads = (int)min64((int64_t)warps * target->lanes, MAX_BLOCK_THREADS) / v->threads;
    return (int)max64(1, min64(by_shared, by_threads));
}

struct grid grid_of(const struct arch_device *device, const struct config *c, const struct variant *variant,
                    int64_t m, int64_t n, int64_t count, int sm_limit)
{
    const struct arch_device_info *info = &device->info;
    struct grid grid = {.tile_m = c->tile_m * c->cluster_m, .tile_n = tile_width(c) * c->cluster_n};
    grid.rows = divide_up(m, grid.tile_m);
    grid.cols = divide_up(n, grid.tile_n);
    grid.cluster = c->cluster_m * c->cluster_n * c->cluster_k;
    int64_t by_shared =
        info->processor_shared_bytes / max64(1, variant->shared_bytes + info->reserved_shared_bytes);
    int clusters = grid.cluster == 1 ? info->processors : device->resident_clusters[grid.cluster];
    /* The GPU spreads blocks over its SMs, so persistent ones keep to a limit only if there are no more than
     * that. */
    int stacked =
        sm_limit && families[c->family]->uses_tma ? 1 : (int)max64(1, min64(by_shared, variant->blocks));
    grid.wave = stacked * (sm_limit ? (int)min64(clusters, sm_limit / grid.cluster) : clusters);
    grid.tiles = grid.rows * grid.cols * count;
    grid.split_tiles = c->split > 1 && grid.wave > 0 ? grid.tiles % grid.wave : 0;
    grid.work_tiles = grid.tiles + grid.split_tiles * (c->split - 1);
    return grid;
}
