/* Each family's constraints, and the threads, registers and shared memory that follow from them. */
#include "gemm/family/variant.h"

#include "arch/driver.h"
#include "arch/fragments.h"
#include "core/arithmetic.h"
#include "core/status.h"
#include "gemm/kernel/params.h"
#include "gemm/problem/types.h"

#define REQUIRE(condition, ...)                               \
    do {                                                      \
        if (!(condition))                                     \
            return FAIL(GEMMLET_ERROR_ARGUMENT, __VA_ARGS__); \
    } while (0)

enum {
    LONGEST_TILE = 512,
    MOST_THREADS = 1024,
    MOST_SPLIT = 255,
    WIDEST_CHUNK = 64, /* columns */
    CHUNK_WORDS = 32,  /* in a lane, at most */
    WGMMA_ROW_BYTES = 128,
    LONGEST_ROUND = 1024, /* FMA instructions in a loop, which the instruction cache should hold */
    BLOCK_RESERVE = 1024  /* bytes of shared memory that NVIDIA's blocks take besides their own */
};

static int log2_floor(int value)
{
    return 31 - __builtin_clz((unsigned)value);
}

/* Sets what follows from the fragments that a warp holds. */
static void derive_sums(struct variant *v, int lanes)
{
    v->frag_words = v->a.frag_rows * v->b.frag_rows * v->sum_bytes / 4 / lanes;
    v->sum_words = (1 + v->carry) * v->a.frags * v->halves * v->b.frags * v->frag_words;
    v->chunk_frags = 1 << log2_floor((int)min64(
                         v->b.frags, min64(WIDEST_CHUNK / v->b.frag_rows, CHUNK_WORDS / v->frag_words)));
    if (v->family == FAMILY_MULTISTAGE && v->sum_words >= 128) /* which leave few registers */
        v->chunk_frags = (int)min64(v->chunk_frags, 2);
    if (!v->matrix_unit) /* whose fragments are wide, and whose main loop needs the room for code */
        v->chunk_frags = 1;
    v->staging_bytes = v->a.frag_rows * v->chunk_frags * v->b.frag_rows * v->sum_bytes;
}

static int register_limit(const struct variant *v, const struct arch_target_info *target)
{
    return (int)min64(target->thread_registers,
                      target->processor_registers / round_up(v->threads, 4L * target->lanes));
}

static gemmlet_status check_registers(const struct variant *v, const struct arch_target_info *target,
                                      int registers)
{
    int limit = register_limit(v, target);
    REQUIRE(registers <= limit, "a thread would need about %d registers, but can have %d", registers, limit);
    return GEMMLET_OK;
}

/* How many blocks fit on a processor, if a thread needs `registers`. A processor has four register files. */
static int blocks_that_fit(const struct variant *v, const struct arch_target_info *target, int registers)
{
    int warps = target->processor_registers / 4 / target->lanes / (int)round_up(registers, 8) * 4;
    int reserve = target->vendor == ARCH_NVIDIA ? BLOCK_RESERVE : 0;
    int by_shared = (target->processor_shared_bytes + reserve) / (v->shared_bytes + reserve);
    return (int)max64(1,
                      min64(min64(by_shared, warps * target->lanes / v->threads), MOST_THREADS / v->threads));
}

/* Sets what follows from the registers that a thread ends up with. */
static void derive_gather(struct variant *v, const struct arch_target_info *target)
{
    int warps =
        (int)divide_up((int64_t)v->blocks * v->threads, 4L * target->lanes); /* on one register file */
    int registers = v->consumer_registers ? v->consumer_registers
                                          : target->processor_registers / 4 / target->lanes / warps;
    int spare = (int)min64(registers, target->thread_registers) - v->sum_words - 40;
    v->gather_loads = spare >= 144 && v->sum_words <= 64 ? 32
                      : spare >= 64                      ? 16
                      : spare >= 32                      ? 8
                      : spare >= 16                      ? 4
                                                         : 2;
}

/* ---- wgmma ---- */

/* What the warpgroup family shares with multistage's FP8 kernels on sm_90a. */
static gemmlet_status derive_wgmma(const struct config *c, const struct arch_target_info *target,
                                   struct variant *v)
{
    int width = c->tile_n * v->halves;
    REQUIRE(c->tile_m % (16 * c->warps_m) == 0 && c->tile_m <= 256,
            "the tile's m is %d, but %d warps need a multiple of %d up to 256", c->tile_m, c->warps_m,
            16 * c->warps_m);
    REQUIRE(c->tile_n % 16 == 0 && width <= 256, "the tile's n is %d, but must be a multiple of 16 up to %d",
            c->tile_n, 256 / v->halves);
    REQUIRE(arch_wgmma_has_width((enum arch_type)v->type, width), "wgmma has no width of %d for %s", width,
            kernel_type_name((enum arch_type)v->type));
    REQUIRE(c->tile_k * v->element_bytes == WGMMA_ROW_BYTES, "the tile's k is %d, but wgmma needs %d for %s",
            c->tile_k, WGMMA_ROW_BYTES / v->element_bytes, kernel_type_name((enum arch_type)v->type));
    v->matrix_unit = v->uses_wgmma = 1;
    v->promotes = v->type == ARCH_E4M3 || v->limbs > 1;
    v->steps = 4;
    v->step_k = v->tile_k / v->steps;
    v->a.frag_rows = v->b.frag_rows = ARCH_MMA_SIDE;
    v->a.frags = c->tile_m / c->warps_m / ARCH_MMA_SIDE;
    v->b.frags = c->tile_n / ARCH_MMA_SIDE;
    v->frag_pitch = 4 * ARCH_MMA_SIDE;
    derive_sums(v, target->lanes);
    return GEMMLET_OK;
}

/* A thread's sums, and the part that it adds apart. */
static int held_sums(const struct variant *v)
{
    if (v->limbs > 1) /* and the cross products */
        return 3 * v->sum_words;
    return v->sum_words + (v->promotes ? v->sum_words / v->a.frags : 0);
}

/* ---- multistage ---- */

/* The swizzle spreads the lines that are read together over the banks. ldmatrix, and 16-byte reads of a row
 * each, take eight neighbouring lines. FMA takes every fourth row, or else a single line, of which f64 takes
 * every second piece. Slices of k that are read element by element lie eight lines apart, and are 32 bytes
 * wide. A matrix unit takes f64 from four neighbouring lines, 32 bytes of each. */
static void derive_tile_layout(struct operand *operand, const struct variant *v, int features)
{
    operand->line_bytes = (operand->k_major ? v->tile_k : operand->rows) * v->element_bytes;
    operand->copies = operand->rows * v->tile_k * v->element_bytes / PIECE / v->team_threads;
    int line_bits = log2_floor(operand->line_bytes);
    if (v->matrix_unit && v->element_bytes == 8 && (features & ARCH_LDMATRIX)) {
        operand->key_shift = (int)max64(line_bits, 7) - 5;
        operand->key_mask = SWIZZLE_BITS & ~0x1f;
    } else if (operand->k_major || (v->matrix_unit && (features & ARCH_LDMATRIX))) {
        operand->key_shift = (int)max64(line_bits + (v->matrix_unit ? 0 : 2), 7) - 4;
        operand->key_mask = SWIZZLE_BITS;
    } else if (v->matrix_unit) {
        operand->key_shift = line_bits + 3 - 5;
        operand->key_mask = SWIZZLE_BITS & ~0x1f;
    } else if (FMA_SIDE * v->element_bytes > PIECE) {
        operand->key_shift = 7 - 4;
        operand->key_mask = PIECE;
    }
}

static void derive_steps(struct variant *v, const struct arch_target_info *target)
{
    int depth = arch_mma_depth(target->unit, (enum arch_type)v->type);
    v->matrix_unit = depth > 0;
    if (v->matrix_unit) {
        v->a.frag_rows = v->b.frag_rows = ARCH_MMA_SIDE;
        int words = arch_mma_words(target->unit, (enum arch_type)v->type);
        v->step_words = (int)max64(words, PIECE / 4);
        v->step_k = depth * v->step_words / words;
    } else {
        v->a.frag_rows = target->lanes / FMA_LANES_N * FMA_SIDE;
        v->b.frag_rows = FMA_LANES_N * FMA_SIDE;
        v->step_words = FMA_SIDE * PIECE / 4;
        v->step_k = PIECE / v->element_bytes;
    }
    v->steps = v->tile_k / v->step_k;
    v->lookahead = v->matrix_unit && v->steps % 2 == 0 && (target->features & ARCH_LDMATRIX);
    v->frag_pitch = v->a.frag_rows;
}

/* How a multistage kernel's warps share a tile. */
static gemmlet_status derive_warp_parts(const struct config *c, const struct arch_target_info *target,
                                        struct variant *v)
{
    if (v->type == ARCH_E4M3 && (target->features & ARCH_WARPGROUPS)) {
        REQUIRE(c->warps_m % 4 == 0 && c->warps_n == 1 && c->teams == 1,
                "FP8 on %s is multiplied by warpgroups, which needs warps of 4x1 or 8x1 and one team",
                target->name);
        v->step_words = 1; /* no array may be empty */
        return derive_wgmma(c, target, v);
    }
    derive_steps(v, target);
    REQUIRE(v->steps >= 1 && v->steps <= 8, "the tile's k is %d, but must be from %d to %d", c->tile_k,
            v->step_k, 8 * v->step_k);
    v->a.frags = c->tile_m / c->warps_m / v->a.frag_rows;
    v->b.frags = c->tile_n / c->warps_n / v->b.frag_rows;
    REQUIRE(v->a.frags >= 1 && v->b.frags >= 1, "a warp's part of the tile is %dx%d, but a fragment is %dx%d",
            c->tile_m / c->warps_m, c->tile_n / c->warps_n, v->a.frag_rows, v->b.frag_rows);
    derive_sums(v, target->lanes);
    int step_fmas = v->matrix_unit ? 1 : v->sum_words * 4 / v->sum_bytes * v->step_k;
    v->round_steps = (int)min64(v->steps, max64(1, LONGEST_ROUND / step_fmas));
    return GEMMLET_OK;
}

static gemmlet_status derive_multistage(const struct config *c, const struct arch_target_info *target,
                                        struct variant *v)
{
    bool async = target->features & ARCH_ASYNC_COPY;
    REQUIRE(is_power_of_two(c->tile_m) && is_power_of_two(c->tile_n) && is_power_of_two(c->tile_k) &&
                is_power_of_two(c->warps_m) && is_power_of_two(c->warps_n),
            "multistage needs powers of two for tile and warps");
    REQUIRE(c->stages <= (async ? 8 : 2), "stages is %d, but multistage on %s has at most %d", c->stages,
            target->name, async ? 8 : 2);
    TRY(derive_warp_parts(c, target, v));
    int round = v->team_threads * PIECE / v->element_bytes; /* elements that the team copies at once */
    int shortest = (int)min64(c->tile_m, c->tile_n), longest = (int)max64(c->tile_m, c->tile_n);
    REQUIRE(
        shortest * c->tile_k >= round && longest <= round,
        "%d threads copy %d elements at once, which must be whole lines and no more than an operand's tile",
        v->team_threads, round);
    derive_tile_layout(&v->a, v, target->features);
    derive_tile_layout(&v->b, v, target->features);

    v->threads = v->teams * v->team_threads;
    v->shared_bytes =
        v->teams * (int)max64(v->stages * v->stage_bytes, c->warps_m * c->warps_n * v->staging_bytes);
    int operands = (v->a.frags + v->halves * v->b.frags) * v->step_words;
    if (!v->matrix_unit && async) /* its compiler loads a fragment only just before it is needed */
        operands = (int)min64(operands, 4L * v->step_words);
    int registers = held_sums(v) + operands + (async ? 0 : 4 * (v->a.copies + v->halves * v->b.copies)) + 32;
    v->lookahead = v->lookahead && registers + operands <= register_limit(v, target);
    registers += v->lookahead * operands;
    TRY(check_registers(v, target, registers));
    /* Compilers want room to load ahead, except for FMA where it is counted above or arch_compute_now keeps
     * the steps apart. On AMD the epilogue of f64, or of a gate, needs that room all the same. */
    bool lean = target->vendor == ARCH_AMD ? v->sum_bytes == 4 && v->halves == 1 : async;
    v->blocks = blocks_that_fit(v, target, registers + (!v->matrix_unit && lean ? 0 : 32));
    return GEMMLET_OK;
}

/* ---- warpgroup ---- */

/* A warp for each producer is enough, unless the consumers need the registers of a whole warpgroup. */
static gemmlet_status share_registers(struct variant *v, const struct arch_target_info *target, int groups)
{
    static const struct {
        int most_sums;
        int start, producer, consumer; /* registers: of an even share, and after moving them */
    } budgets[] = {[1] = {208, 255, 0, 0},
                   [2] = {208, 168, 40, 232},
                   [3] = {128, 128, 32, 160},
                   [4] = {64, 96, 32, 112}};
    int most = groups == 3 && !v->promotes ? 96 : budgets[groups].most_sums, registers = held_sums(v) + 64;
    REQUIRE(held_sums(v) <= most, "a thread would hold %d sums, but with %d consumer warpgroups can hold %d",
            held_sums(v), groups, most);
    v->threads = (4 * groups + 1 + v->halves) * target->lanes;
    v->blocks = blocks_that_fit(v, target, registers);
    if (groups > 1 && registers > budgets[groups].start) {
        int more = held_sums(v) > 192 ? 8 : 0;
        v->threads = 4 * (groups + 1) * target->lanes;
        v->producer_registers = budgets[groups].producer - 2 * more;
        v->consumer_registers = budgets[groups].consumer + more;
    }
    return GEMMLET_OK;
}

static gemmlet_status derive_warpgroup(const struct config *c, const struct arch_target_info *target,
                                       struct variant *v)
{
    if (!(target->features & ARCH_WARPGROUPS))
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "the warpgroup family needs sm_90a, not %s", target->name);
    if (v->type == ARCH_F32 || v->type == ARCH_F64)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED,
                    "the warpgroup family takes f16, bf16, tf32, i8 and fp8, not %s",
                    kernel_type_name((enum arch_type)v->type));
    int groups = c->teams * c->warps_m / 4;
    REQUIRE(c->warps_m % 4 == 0 && c->warps_n == 1 && c->teams <= 2 && groups <= 2 + c->teams,
            "warpgroup needs warps of 4x1, 8x1 or 12x1, or teams=2 with 4x1 or 8x1");
    TRY(derive_wgmma(c, target, v));
    v->box_frags = v->element_bytes == 2 && v->halves == 1 && v->limbs == 1 ? v->chunk_frags : 0;
    /* Many sums leave few registers, and a gate little room for code. */
    if (v->sum_words > (groups >= 3 ? 64 : 128) || v->halves > 1)
        v->chunk_frags = (int)min64(v->chunk_frags, 2);
    v->chunks_are_boxes = v->box_frags && v->chunk_frags == v->box_frags && v->b.frags % v->box_frags == 0;
    v->a.k_major = v->b.k_major = 0; /* one kernel serves every layout */
    v->a.line_bytes = WGMMA_ROW_BYTES;
    /* The widest box that divides the tile. */
    v->b.line_bytes =
        v->only_k_major ? WGMMA_ROW_BYTES : (int)min64(c->tile_n & -c->tile_n, 64) * v->element_bytes;
    v->shared_bytes =
        v->stages * v->stage_bytes + 4 * groups * v->staging_bytes + (2 * v->stages + v->teams + 1) * 8;

    /* The largest tiles never gain from a cluster along k, whose code would be a tenth of the kernel. */
    v->inbox_bytes = c->teams == 1 && v->sum_words < 96 && v->limbs == 1 ? v->stages * v->stage_bytes : 0;

    return share_registers(v, target, groups);
}

/* ---- streaming ---- */

static gemmlet_status derive_streaming(const struct config *c, const struct arch_target_info *target,
                                       struct variant *v)
{
    if (v->element_bytes != 2)
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "the streaming family takes f16 and bf16, not %s",
                    kernel_type_name((enum arch_type)v->type));
    REQUIRE(is_power_of_two(c->tile_m) && is_power_of_two(c->tile_n) && is_power_of_two(c->tile_k) &&
                c->warps_n == 1 && c->stages == 2 && c->teams == 1,
            "streaming needs powers of two for tile, warps of Nx1, stages=2 and one team");
    derive_steps(v, target);
    int slices = v->matrix_unit ? arch_mma_slices(target->unit) : 1;
    if (v->matrix_unit) { /* a lane's slice of a step is at least one piece of each of its rows */
        int passes = (int)max64(1, slices * PIECE / v->element_bytes / v->step_k);
        v->step_k *= passes;
        v->step_words *= passes;
        v->steps = v->tile_k / v->step_k;
    }
    int frags = c->tile_m / v->a.frag_rows, slice = v->step_k / slices;
    v->a.frags = 1;
    v->b.frags = c->tile_n / v->b.frag_rows;
    REQUIRE(frags >= 1 && v->b.frags >= 1 && v->steps >= 1 && v->steps <= 8,
            "the tile must be at least %dx%dx%d, and its k at most %d", v->a.frag_rows, v->b.frag_rows,
            v->step_k, 8 * v->step_k);
    REQUIRE(c->warps_m >= frags, "the tile's m is %d, which takes at least %d warps", c->tile_m, frags);
    int a_rows = frags * 2 * v->step_words / slice,
        b_rows = v->b.frags * 2 * v->step_words / slice; /* of a lane */
    v->a.copies = a_rows * slice / (int)min64(v->a.k_major ? slice : a_rows, PIECE / 2);
    v->b.copies = b_rows * slice / (int)min64(v->b.k_major ? slice : b_rows, PIECE / 2);
    REQUIRE(min64(a_rows, b_rows) >= 2,
            "a lane must read at least two rows: the tile's m and n must be at least %d", 2 * ARCH_MMA_SIDE);
    derive_sums(v, target->lanes);

    v->threads = v->team_threads;
    v->sum_threads = frags * target->lanes;
    v->stage_bytes = (int)round_up(c->tile_m * (c->tile_n + 1) * 4, 128);
    if (target->features & ARCH_CLUSTERS)
        v->inbox_bytes =
            (int)round_up(v->b.frags, ARCH_MAX_CLUSTER) * v->halves * v->frag_words * 4 * v->sum_threads;
    v->shared_bytes = c->warps_m * v->stage_bytes + frags * v->staging_bytes + v->inbox_bytes + 8;
    int registers = (frags + v->halves - 1) * v->sum_words / v->halves +
                    (int)max64(v->steps, 3) * (frags + v->b.frags) * v->step_words + 40;
    TRY(check_registers(v, target, registers));
    v->blocks = blocks_that_fit(v, target, registers + 16);
    return GEMMLET_OK;
}

/* ---- Every family ---- */

int64_t owned_sum_bytes(const struct variant *v, int cluster_k)
{
    return divide_up(v->b.frags, cluster_k) * (v->sum_words / v->b.frags) * 4 * v->sum_threads;
}

const char *launch_fault(const struct config *c, enum arch_target target, const struct variant *v)
{
    if (c->swap > 1 || c->pack > 1)
        return "swap and pack must be 0 or 1";
    if (c->band < 1 || c->band > 1024)
        return "band must be from 1 to 1024";
    if (c->split < 1 || c->split > MOST_SPLIT)
        return "split must be from 1 to 255";
    if (c->split > 1 && c->family == FAMILY_MULTISTAGE && c->teams > 1)
        return "multistage teams share their barriers, so they cannot split k";
    if (c->cluster_m == 1 && c->cluster_n == 1 && c->cluster_k == 1)
        return NULL;
    if (c->family == FAMILY_MULTISTAGE || !(arch_target_describe(target).features & ARCH_CLUSTERS))
        return "clusters are for warpgroup and streaming, on sm_90a";
    if (c->family == FAMILY_STREAMING && (c->cluster_m != 1 || c->cluster_n != 1))
        return "streaming has clusters only along k";
    if (!is_power_of_two(c->cluster_m) || !is_power_of_two(c->cluster_n) || c->cluster_k < 1 ||
        (double)c->cluster_m * c->cluster_n * c->cluster_k > ARCH_MAX_CLUSTER)
        return "a cluster has at most 8 blocks, and powers of two along m and n";
    if (c->tile_n % (8 * c->cluster_m) != 0)
        return "the blocks of a cluster along m each load a multiple of 8 of the tile's columns";
    if (c->cluster_k > 1 && c->teams > 1)
        return "teams cannot share a cluster along k";
    if (c->cluster_k > 1 && c->cluster_k * owned_sum_bytes(v, c->cluster_k) > v->inbox_bytes)
        return "it has too many sums, or too little shared memory, for a cluster along k";
    return NULL;
}

gemmlet_status target_multiplies(const struct arch_target_info *target, enum arch_type type)
{
    /* Without a matrix unit for them, f16, bf16, f32 and f64 are multiplied by FMA. */
    if (type <= ARCH_F64 || arch_mma_depth(target->unit, type) > 0 || (target->features & ARCH_WARPGROUPS))
        return GEMMLET_OK;
    return FAIL(GEMMLET_ERROR_UNSUPPORTED, "%s has no matrix instruction for %s inputs", target->name,
                type == ARCH_E4M3 ? "fp8 (e4m3 or e5m2)" : kernel_type_name(type));
}

static gemmlet_status check_limbs(const struct config *c, enum arch_target target, const struct variant *v)
{
    struct arch_target_info info = arch_target_describe(target);
    REQUIRE(c->limbs == v->limbs, "limbs must be 1, or 2 for f32");
    if (c->limbs == 1)
        return GEMMLET_OK;
    if (info.unit == ARCH_UNIT_NONE || (info.features & ARCH_FLUSHING_MMA))
        return FAIL(GEMMLET_ERROR_UNSUPPORTED,
                    "limbs need a matrix unit that keeps f16 subnormals, which %s lacks", info.name);
    REQUIRE(
        c->family != FAMILY_STREAMING && !c->gated && c->tile_k == 2 * LIMB_TILE_K &&
            is_power_of_two(c->tile_n),
        "limbs need multistage or warpgroup, no gate, and a tile whose n is a power of two and whose k is %d",
        2 * LIMB_TILE_K);
    REQUIRE(c->family != FAMILY_WARPGROUP || c->tile_m == ARCH_MMA_SIDE * c->warps_m,
            "with limbs, the tile's m must be %d for each warp", ARCH_MMA_SIDE);
    return GEMMLET_OK;
}

static gemmlet_status derive(const struct config *c, enum arch_target target, struct variant *v)
{
    struct arch_target_info info = arch_target_describe(target);
    TRY(target_multiplies(&info, (enum arch_type)v->type));
    REQUIRE(c->gated <= 1, "gated must be 0 or 1");
    REQUIRE(c->carry == v->carry && !(c->carry && c->teams > 1),
            "carry must be 0, or 1 for i8 with one team");
    TRY(check_limbs(c, target, v));
    REQUIRE(min64(min64(c->tile_m, c->tile_n), c->tile_k) >= 1 &&
                max64(max64(c->tile_m, c->tile_n), c->tile_k) <= LONGEST_TILE,
            "a tile's sides must be from 1 to %d", LONGEST_TILE);
    double threads = (double)c->warps_m * c->warps_n * c->teams * info.lanes;
    REQUIRE(threads >= 1 && threads <= MOST_THREADS,
            "warps and teams make %.0f threads, but a block has 1 to %d", threads, MOST_THREADS);
    REQUIRE(c->stages >= 2 && c->stages <= 32, "stages is %d, but must be from 2 to 32", c->stages);
    v->sum_threads = v->team_threads = c->warps_m * c->warps_n * info.lanes;
    v->b.offset = c->tile_m * c->tile_k * v->element_bytes;
    int b_bytes = c->tile_n * c->tile_k * v->element_bytes;
    v->stage_bytes = v->b.offset + v->halves * b_bytes;

    TRY(c->family == FAMILY_WARPGROUP   ? derive_warpgroup(c, &info, v)
        : c->family == FAMILY_STREAMING ? derive_streaming(c, &info, v)
                                        : derive_multistage(c, &info, v));
    REQUIRE(v->shared_bytes <= info.shared_bytes, "it needs %d bytes of shared memory, but %s has %d",
            v->shared_bytes, info.name, info.shared_bytes);
    derive_gather(v, &info);
    v->gate = v->b;
    v->gate.offset += b_bytes;
    const char *fault = launch_fault(c, target, v);
    REQUIRE(!fault, "%s", fault);
    return GEMMLET_OK;
}

bool owns_whole_boxes(const struct variant *v, int cluster_k)
{
    return v->box_frags &&
           (cluster_k == 1 || (v->b.frags | divide_up(v->b.frags, cluster_k)) % v->box_frags == 0);
}

bool only_k_major(const struct config *config, enum arch_type type)
{
    /* Matrix units cannot transpose these types. Gated kernels do without, so that there are fewer of them.
     */
    return type > ARCH_F64 || config->limbs > 1 || (config->gated && config->family != FAMILY_WARPGROUP);
}

bool turns_b(const struct config *config, enum arch_type type, bool a_k_major, bool b_k_major)
{
    return config->pack && type == ARCH_F32 && a_k_major && b_k_major && !only_k_major(config, type);
}

gemmlet_status variant_derive(const struct config *config, enum arch_target target, enum arch_type type,
                              bool a_k_major, bool b_k_major, struct variant *variant)
{
    if (!kernel_type_name(type))
        return FAIL(GEMMLET_ERROR_UNSUPPORTED, "no kernel takes inputs of type %d", (int)type);
    bool turns = only_k_major(config, type), cleaves = config->limbs == 2 && type == ARCH_F32;
    b_k_major = b_k_major && !turns_b(config, type, a_k_major, b_k_major);
    type = cleaves ? ARCH_F16 : type;
    *variant = (struct variant){
        .family = config->family,
        .type = (int)type,
        .element_bytes = arch_type_bytes(type),
        .a = {.rows = config->tile_m, .policy = config->load_a, .k_major = a_k_major || turns},
        .b = {.rows = config->tile_n, .policy = config->load_b, .k_major = b_k_major || turns},
        .halves = config->gated ? 2 : 1,
        .limbs = cleaves ? 2 : 1,
        .carry = config->carry == 1 && type == ARCH_I8,
        .only_k_major = turns,
        .tile_k = config->tile_k,
        .stages = config->stages,
        .warps_m = config->warps_m,
        .warps_n = config->warps_n,
        .teams = config->teams,
        .sum_bytes = arch_type_bytes(arch_sum_type(type)),
        .store_policy = config->store_c,
    };
    gemmlet_status status = derive(config, target, variant);
    if (status == GEMMLET_OK)
        return status;
    char text[GEMMLET_CONFIG_SIZE];
    config_format(config, text);
    return FAIL(status, "config \"%s\": %s", text, gemmlet_last_error());
}

struct variant cleave_variant(void)
{
    return (struct variant){.family = FAMILY_PACK,
                            .element_bytes = 4,
                            .limbs = 2,
                            .frag_words = 1, /* unused, but compilers warn of dividing by 0 */
                            .threads = CLEAVE_THREADS,
                            .shared_bytes = CLEAVE_THREADS * 8 + LIMB_BAND,
                            .blocks = 2};
}

struct variant pack_variant(enum arch_type type, bool reshapes)
{
    /* Only the size matters, except to a kernel that may round. */
    int bytes = arch_type_bytes(type);
    return (struct variant){.family = FAMILY_PACK,
                            .type = reshapes && bytes == 2 ? (int)type : 0,
                            .element_bytes = bytes,
                            .only_k_major = reshapes,
                            .frag_words = 1, /* as above */
                            .threads = PACK_THREADS,
                            .blocks = 1};
}
