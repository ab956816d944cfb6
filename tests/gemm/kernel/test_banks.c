/* The main loop of each multistage kernel in the catalogue is free of shared-memory bank conflicts.
 *
 * The kernel's own loop runs here one thread after another, on primitives that only note their addresses.
 * Every target has 32 banks of 4 bytes, and serves a warp's access in phases of up to 128 bytes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "arch/arch.h"
#include "gemm/config/config.h"
#include "gemm/family/variant.h"

enum { BANKS = 32, MOST_LANES = 64, MOST_ACCESSES = 1024 };

/* One instruction of a warp. */
struct access {
    int bytes;
    bool reads;
    arch_shared addresses[MOST_LANES];
};

static struct variant cfg;
static bool row_major[2]; /* of A and of B, if the kernel takes either */
static struct access accesses[MOST_ACCESSES];
static int access_count;

static void note(int bytes, arch_shared address, uint32_t *result)
{
    struct access *access = &accesses[access_count++ % MOST_ACCESSES]; /* trace_thread checks the count */
    access->bytes = bytes;
    access->reads = result != NULL;
    access->addresses[arch_thread() % ARCH_LANES] = address;
    if (result)
        memset(result, 0, bytes < 4 ? 4 : (size_t)bytes);
}

#define arch_shared_load(bytes, words, from) note(bytes, from, words)
#define arch_shared_store(bytes, to, words) ((void)(words), note(bytes, to, NULL))
#define arch_ldmatrix(count, transposed, out, row) note(VEC_BYTES, row, out)
#define arch_copy(policy, bytes, to, from, valid) ((void)(valid), note(bytes, to, NULL))
#define arch_load(policy, bytes, words, global) ((void)(global), memset(words, 0, bytes))
#define arch_load_transposed(words, global) arch_load(0, VEC_BYTES, words, global)
#define arch_mma(type, sums, a, b) ((void)(sums), (void)(a), (void)(b))
#define arch_subnormal_lanes(type, words, count) ((void)(type), (void)(words), (void)(count), 0)
#define arch_copy_commit() (void)0
#define arch_copy_wait(pending) (void)0
#define arch_shared_sync() (void)0
#define arch_broadcast(value) (value)

#include "gemm/kernel/multistage.h"
#include "tools/common/catalogue.h"

/* Takes the thread that `emu_here` names once round the ring, on whole aligned tiles. */
static void trace_thread(void)
{
    static _Alignas(VEC_BYTES) char matrix[1 << 16];
    const struct array input = {.data = matrix, .by_rows = 1, .type = ARCH_E4M3};
    struct gemm_params params = {.operands = {input, input, input}};
    for (int o = OPERAND_A; o <= OPERAND_B && cfg.by_elements; o++)
        params.operands[o].by_rows = row_major[o];
    struct work_tile work = {.m_end = cfg.tile_m,
                             .n_end = cfg.tile_n,
                             .k_end = (int64_t)cfg.stages * cfg.tile_k,
                             .k_tiles = cfg.stages};
    uint32_t acc[512] = {0}, held[1024] = {0};
    struct feed feed;
    open_feed(&feed, &params, work, held);
    access_count = 0;
    fill_ring(&feed, 0);
    multiply_work(&params, acc, &feed, 0, work.k_tiles, own_part(0));
    assert_true(access_count <= MOST_ACCESSES);
}

/* A phase takes neighbouring lanes. But in a 16-byte read gfx942 and gfx1100 pair lanes 0-3 with 20-23, 4-7
 * with 16-19, and so on, which is `crossed`. */
static int phase_of(int lane, int bytes, bool crossed)
{
    if (crossed)
        return lane / 32 * 4 + (lane / 4 % 4 ^ lane / 16 % 2);
    return lane / (bytes <= 4 ? BANKS : 4 * BANKS / bytes);
}

/* Whether two lanes of a phase want different words from one bank. Accesses are aligned to their size, so
 * their first words decide. */
static bool conflicts(const struct access *access, int lanes, bool crossed)
{
    for (int i = 0; i < lanes; i++) {
        for (int j = 0; j < i; j++) {
            uint32_t mine = access->addresses[i] / 4, theirs = access->addresses[j] / 4;
            if (mine != theirs && mine % BANKS == theirs % BANKS &&
                phase_of(i, access->bytes, crossed) == phase_of(j, access->bytes, crossed))
                return true;
        }
    }
    return false;
}

/* Of a team's instructions. AMD's phases are not published for every target, so each must pass both kinds. */
static int count_conflicts(enum arch_target target)
{
    struct arch_target_info info = arch_target_describe(target);
    static struct emu_place place;
    place = (struct emu_place){
        .target = target, .unit = info.unit, .lanes = info.lanes, .features = info.features};
    emu_here = &place;
    int found = 0;
    for (int first = 0; first < cfg.team_threads; first += info.lanes) {
        int reads = 0, lane_0_count = 0;
        for (place.thread = first; place.thread < first + info.lanes; place.thread++) {
            trace_thread();
            if (place.thread == first)
                lane_0_count = access_count;
            assert_int_equal(access_count, lane_0_count);
        }
        for (const struct access *access = accesses; access < accesses + access_count; access++) {
            bool may_cross = info.vendor == ARCH_AMD && access->reads && access->bytes == VEC_BYTES;
            found +=
                conflicts(access, info.lanes, false) || (may_cross && conflicts(access, info.lanes, true));
            reads += access->reads;
        }
        assert_true(reads > 0);
        int vectors = cfg.operands[OPERAND_A].copies + cfg.products * cfg.operands[OPERAND_B].copies;
        /* By elements, each tile past the last is filled too. */
        assert_int_equal(access_count - reads,
                         vectors * (cfg.by_elements ? 4 * (2 * cfg.stages - 1) : cfg.stages));
    }
    return found;
}

/* Returns the number of its layouts that conflict. */
static int check_line(const char *text, enum arch_target target, enum arch_type type, bool swizzled)
{
    struct config config;
    int faulty = 0;
    assert_int_equal(config_parse(text, &config), GEMMLET_OK);
    for (int layout = 0; layout < 4; layout++) {
        row_major[OPERAND_A] = layout / 2 == 0;
        row_major[OPERAND_B] = layout % 2 == 1;
        assert_int_equal(
            variant_derive(&config, target, type, row_major[OPERAND_A], row_major[OPERAND_B], &cfg),
            GEMMLET_OK);
        for (int o = 0; o < MAX_OPERANDS && !swizzled; o++) {
            cfg.operands[o].key_mask = 0;
            cfg.operands[o].line_bytes -= cfg.by_elements * VEC_BYTES;
        }
        int found = count_conflicts(target);
        if (found > 0 && swizzled)
            print_error("%s, %d-byte elements, %s, %c%c: %d instructions conflict\n",
                        arch_target_describe(target).name, element_size(&cfg), text, "nt"[layout / 2],
                        "nt"[layout % 2], found);
        faulty += found > 0;
    }
    return faulty;
}

/* With its swizzle or padding no line may conflict, and without it every line must. */
static void check_catalogue(bool swizzled)
{
    int wrong = 0;
    for (enum arch_target target = 0; target < ARCH_TARGET_COUNT; target++) {
        int checked = 0;
        for (const struct catalogue_line *line = catalogue; line < catalogue + catalogue_size; line++) {
            for (enum arch_type type = ARCH_F16; type <= ARCH_TF32; type++) {
                bool by_wgmma =
                    type == ARCH_E4M3 && target == ARCH_SM_90A; /* which reads the stages itself */
                /* Lanes copy unequal shares of bricks and scales, so their traces cannot be lined up. */
                bool is_scaled = strstr(line->config, "dequant=1") || strstr(line->config, "scaled=1");
                if (by_wgmma || is_scaled || !catalogue_serves(line, target, type) ||
                    strstr(line->config, "multistage:") != line->config)
                    continue;
                wrong += (check_line(line->config, target, type, swizzled) == 0) != swizzled;
                checked++;
            }
        }
        assert_true(checked > 0);
    }
    assert_int_equal(wrong, 0);
}

static void no_line_conflicts(void **state)
{
    (void)state;
    check_catalogue(true);
}

static void every_line_would_without_its_swizzle(void **state)
{
    (void)state;
    check_catalogue(false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_line_conflicts),
                                       cmocka_unit_test(every_line_would_without_its_swizzle)};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
