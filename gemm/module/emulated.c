/* The kernels as host code for the emulator. `cfg` is a run-time value, so they run every configuration. */
#include "gemm/module/images.h"

static _Thread_local const struct variant *running;
#define cfg (*running)
#define gemmlet_pack pack_entry /* the API has a function of that name too */

#include "gemm/kernel/complex.h"
#include "gemm/kernel/list_groups.h"
#include "gemm/kernel/multistage.h"
#include "gemm/kernel/pack.h"
#include "gemm/kernel/quantise_rows.h"
#include "gemm/kernel/repack.h"
#include "gemm/kernel/shallow.h"
#include "gemm/kernel/streaming.h"
#include "gemm/kernel/tiny.h"
#include "gemm/kernel/warpgroup.h"

void run_emulated(const void *variant, const void *params)
{
    running = variant;
    if (cfg.family == FAMILY_MULTISTAGE)
        gemmlet_multistage(*(const struct gemm_params *)params);
    else if (cfg.family == FAMILY_WARPGROUP)
        gemmlet_warpgroup(*(const struct warpgroup_params *)params);
    else if (cfg.family == FAMILY_STREAMING)
        gemmlet_streaming(*(const struct gemm_params *)params);
    else if (cfg.family == FAMILY_TINY)
        gemmlet_tiny(*(const struct tiny_params *)params);
    else if (cfg.family == FAMILY_SHALLOW)
        gemmlet_shallow(*(const struct gemm_params *)params);
    else if (small_id_of(running) == SMALL_LISTING)
        gemmlet_list_groups(*(const struct listing_params *)params);
    else if (small_id_of(running) == SMALL_COMPLEX)
        gemmlet_complex(*(const struct complex_params *)params);
    else if (small_id_of(running) == SMALL_REPACK)
        gemmlet_repack(*(const struct repack_params *)params);
    else if (small_id_of(running) == SMALL_QUANTISE)
        gemmlet_quantise_rows(*(const struct quantise_params *)params);
    else
        gemmlet_pack(*(const struct pack_params *)params);
}
