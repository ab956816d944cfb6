/* The input is a configuration. Its spelling reads back equal. On every target and type it is refused with a
 * reason, or gives a kernel that fits the target and whose source holds only numbers from it. */
#include "arch/driver.h"
#include "core/arithmetic.h"
#include "gemm/family/variant.h"
#include "gemm/module/source.h"
#include "gemm/problem/types.h"
#include "tests/robustness/fuzz/fuzz.h"

static void check_operand(const struct operand *x, const struct variant *v)
{
    CHECK(x->frags >= 1 && x->frag_rows >= 1 && x->policy <= ARCH_LOAD_NO_ALLOCATE);
    if (v->family == FAMILY_MULTISTAGE &&
        (v->mma != MMA_DEQUANT || x->side == ARCH_B)) /* the threads' pieces make up the tile */
        CHECK(x->copies * v->team_threads * VEC_BYTES == x->rows * v->tile_k * x->bits / 8);
    if (v->family == FAMILY_STREAMING)
        CHECK(x->copies >= 1);
}

static void check_variant(const struct config *c, enum arch_target target, const struct variant *v)
{
    struct arch_target_info info = arch_target_describe(target);
    CHECK(v->threads >= 1 && v->threads <= 1024 && v->threads % info.lanes == 0);
    CHECK(v->shared_bytes >= 0 && v->shared_bytes <= info.shared_bytes && v->blocks >= 1);
    CHECK(v->acc_words >= 1 && v->acc_words < info.thread_registers && v->chunk_frags >= 1);
    CHECK(min64(min64(c->cluster_m, c->cluster_n), min64(c->cluster_k, min64(c->split, c->band))) >= 1);
    CHECK(c->cluster_m * c->cluster_n * c->cluster_k <= ARCH_MAX_CLUSTER && c->swap <= 1 && c->pack <= 1);
    if (v->family ==
        FAMILY_TINY) { /* whose teams are the few threads that share a tile, and each holds it all */
        CHECK(v->teams * c->tile_k == v->threads && v->acc_words * 4 >= c->tile_m * c->tile_n * v->acc_bytes);
        return;
    }
    if (v->family == FAMILY_SHALLOW) { /* whose accumulators make up the tile in whole passes */
        CHECK(c->tile_m * c->tile_n * v->acc_bytes % (v->acc_words * 4 * v->threads) == 0);
        CHECK(v->operands->copies * v->threads >= c->tile_m + c->tile_n + v->frag_n - 1);
        return;
    }
    CHECK(v->threads >= v->teams * v->team_threads && v->shared_bytes > 0);
    /* In a streaming tile that is narrower than FMA's fragment, lanes split k, and the sums end in whole
     * fragments. */
    bool narrow = v->family == FAMILY_STREAMING && !v->uses_mma && c->tile_n < v->frag_n;
    int slices = narrow ? info.lanes * FMA_SIDE / c->tile_m : 1;
    int64_t sums = narrow ? round_up(c->tile_m, v->frag_m) * v->frag_n : c->tile_m * c->tile_n;
    CHECK(v->steps >= 1 && v->steps * v->step_k * slices == c->tile_k);
    /* The sums in the threads' registers make up the tile. */
    CHECK(v->acc_words * 4 * v->acc_threads == sums * v->products * v->acc_bytes * (1 + c->carry));
    CHECK(v->family == FAMILY_STREAMING || v->stages * v->stage_bytes <= v->shared_bytes);
    for (int o = 0; o < v->operand_count; o++)
        check_operand(&v->operands[o], v);
}

static void check_source(const struct variant *variant)
{
    static const char start[] =
        "#include \"arch/arch.h\"\n#include \"gemm/kernel/variant.h\"\nARCH_CONSTANT struct variant cfg = {";
    static const char widths[] = "#define ARCH_WGMMA_WIDTHS(X) X(", types[] = "#define ARCH_WGMMA_TYPES ";
    char *source, end[64];
    CHECK(variant_source(variant, NULL, false, &source) == GEMMLET_OK);
    CHECK(strncmp(source, widths, strlen(widths)) == 0);
    const char *second = strchr(source, '\n') + 1;
    CHECK(strncmp(second, types, strlen(types)) == 0);
    const char *third = strchr(second, '\n') + 1;
    CHECK(strncmp(third, start, strlen(start)) == 0);
    const char *numbers = third + strlen(start);
    snprintf(end, sizeof end, "};\n#include \"gemm/kernel/%s.h\"\n", family_name(variant->family));
    CHECK(strcmp(numbers + strspn(numbers, "0123456789, "), end) == 0);
    free(source);
}

static void check_kernels(const struct config *config, enum arch_target target, enum arch_type type)
{
    struct variant variant;
    if (!ACCEPTED(variant_derive(config, target, type, true, true, &variant)))
        return;
    check_source(&variant);
    for (int layout = 0; layout < 4; layout++) {
        CHECK(variant_derive(config, target, type, layout & 1, layout & 2, &variant) == GEMMLET_OK);
        check_variant(config, target, &variant);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    struct config config, again;
    char *text = text_of(data, bytes), spelling[GEMMLET_CONFIG_SIZE];
    if (ACCEPTED(config_parse(text, &config))) {
        config_format(&config, spelling);
        CHECK(config_parse(spelling, &again) == GEMMLET_OK && memcmp(&config, &again, sizeof config) == 0);
        for (int target = 0; target < ARCH_TARGET_COUNT; target++)
            for (int type = ARCH_F16; type <= ARCH_TF32; type++)
                if (kernel_type_name((enum arch_type)type))
                    check_kernels(&config, (enum arch_target)target, (enum arch_type)type);
    }
    free(text);
    return 0;
}

/* Weak, since only libFuzzer defines the first and calls the second. */
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t bytes, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t bytes, size_t room, unsigned seed);

/* Changes to bytes seldom give another legal kernel, so most of the time this changes one number instead. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t bytes, size_t room, unsigned seed)
{
    struct config c;
    char *text = text_of(data, bytes), spelling[GEMMLET_CONFIG_SIZE];
    bool parsed =
        seed % 4 != 0 && bytes < 200 && room >= sizeof spelling && config_parse(text, &c) == GEMMLET_OK;
    free(text);
    if (!parsed)
        return LLVMFuzzerMutate(data, bytes, room);
    int *numbers[] = {&c.tile_m,  &c.tile_n, &c.tile_k,    &c.warps_m,   &c.warps_n,   &c.stages, &c.teams,
                      &c.gated,   &c.limbs,  &c.cluster_m, &c.cluster_n, &c.cluster_k, &c.split,  &c.band,
                      &c.swap,    &c.pack,   &c.carry,     &c.grouped,   &c.dequant,   &c.scaled, &c.lean,
                      &c.copiers, &c.full,   &c.tensor,    &c.width};
    int *number = numbers[seed / 4 % COUNT_OF(numbers)];
    int64_t old = *number,
            values[] = {2 * old, old / 2, old + 1, old - 1, old + 16, 4 * old, old / 4, old << 12};
    *number = (int)min64(max64(values[seed / 64 % COUNT_OF(values)], 0), 9999999);
    config_format(&c, spelling);
    return (size_t)((uint8_t *)mempcpy(data, spelling, strlen(spelling)) - data);
}
