/* Warpgroups that finish a tile one after another, at the depths where that starts. */
#include "gemm/config/config.h"
#include "tests/support/suite/suite.h"

static const char *const configs[] = {
    "warpgroup:tile=128x128x64,warps=8x1,stages=6,lean=1",
    "warpgroup:tile=128x128x64,warps=8x1,stages=6,lean=1,cluster=2x1x1,split=2",
    "warpgroup:tile=192x128x64,warps=12x1,stages=5,lean=1,width=72",
    "warpgroup:tile=192x192x64,warps=12x1,stages=4,lean=1,cluster=1x2x1,width=136"};

/* Two blocks take all the tiles, so each turn is passed many times. The last row of tiles has work for the
 * first warpgroup alone. */
static void staggered_tiles_are_right(void)
{
    struct config config;
    MUST(config_parse(configs[this_test->variation], &config));
    for (int k_tiles = config.stages; k_tiles <= config.stages + sized(4, 1); k_tiles++) {
        struct check_spec spec =
            typed_spec(ARCH_BF16, config.tile_m + 8, (int64_t)sized(9, 2) * config.tile_n,
                       (int64_t)k_tiles * config.split * config.tile_k);
        spec.c.type = spec.a.type;
        align_spec(&spec, ALIGNED, ALIGNED);
        struct check *check = make_check(&spec);
        gemmlet_args args = check_args(check);
        args.config = configs[this_test->variation];
        args.sm_limit = 2;
        note("%s with %d tiles of k", args.config, k_tiles);
        MUST(enqueue_spec(device, &spec, &args));
        MUST(gemmlet_sync(device, NULL));
        check_result(check, false);
        check_destroy(check);
    }
}

void add_stagger_tests(void)
{
    for (int i = 0; i < (int)COUNT_OF(configs) && device_has(ARCH_WARPGROUPS); i++)
        add_test(staggered_tiles_are_right, "stagger/%d", i)->variation = i;
}
