/* Where chiplets take blocks in turn, the scheduler gives each of them tiles that share their inputs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "arch/arch.h"
#include "gemm/kernel/variant.h"

static const struct variant cfg = {.tile_m = 1, .tile_n = 1};

#include "gemm/kernel/schedule/raster.h"

static void emulate(enum arch_target target)
{
    static struct emu_place place;
    place = (struct emu_place){.target = target, .features = arch_target_describe(target).features};
    emu_here = &place;
}

static void every_tile_is_taken_once(void **state)
{
    (void)state;
    enum { BLOCKS = 70 };
    emulate(ARCH_GFX942);
    for (int count = 0; count <= BLOCKS; count++) {
        int taken[BLOCKS] = {0};
        for (int block = 0; block < BLOCKS; block++) {
            int tile = by_chiplet(block, count);
            assert_in_range(tile, block < count ? 0 : block, block < count ? count - 1 : block);
            assert_int_equal(taken[tile]++, 0);
        }
    }
}

/* The most panels of A and B that one chiplet reads in the first wave, on an MI300X at 8192^3 with tiles of
 * 256 x 256. */
static int most_panels(enum arch_target target)
{
    enum { SIDE = 32, BAND = 8, CUS = 304 };
    const struct divider one = {1, 0, 0}, band = {BAND, 0, 3}, band_tiles = {BAND * SIDE, 0, 8},
                         all = {SIDE * SIDE, 0, 10};
    const struct gemm_params p = {.raster = {.whole_tiles = SIDE * SIDE,
                                             .batch_tiles = all,
                                             .band_tiles = band_tiles,
                                             .band_rows = band,
                                             .last_band = -1,
                                             .cols = SIDE,
                                             .cluster_m = one,
                                             .cluster_n = one}};
    emulate(target);
    int most = 0;
    for (int chiplet = 0; chiplet < ARCH_CHIPLET_COUNT; chiplet++) {
        uint32_t rows = 0, cols = 0;
        for (int block = chiplet; block < CUS; block += ARCH_CHIPLET_COUNT) {
            struct work_tile work = raster_tile(&p, (struct block_coords){0}, by_chiplet(block, SIDE * SIDE));
            rows |= 1U << work.m0;
            cols |= 1U << work.n0;
        }
        int panels = __builtin_popcount(rows) + __builtin_popcount(cols);
        most = panels > most ? panels : most;
    }
    return most;
}

static void a_chiplet_reads_few_panels(void **state)
{
    (void)state;
    assert_int_equal(most_panels(ARCH_GFX942), 13);
    assert_int_equal(most_panels(ARCH_GFX950), 13);
    assert_int_equal(most_panels(ARCH_GFX90A), 34); /* whose order is the raster's own */
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_tile_is_taken_once),
                                       cmocka_unit_test(a_chiplet_reads_few_panels)};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
