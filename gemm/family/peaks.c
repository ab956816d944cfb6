/* The published rates of the GPUs that the cost model has not been fitted to. */
#include "gemm/family/job.h"

#include <string.h>

#include "core/arithmetic.h"

/* Each is that of the card named. GeForce cards sum floats in f32 at half the rate of their workstation
 * twins. */
static const struct peaks table[] = {
    /* instruction set, GHz, 16-bit, TF32, i8, FP8, f64, f32 */
    {"sm_75", 1.55, 256, 0, 1024, 0, 2, 64},          /* RTX 2080 Ti */
    {"sm_80", 1.41, 1024, 512, 2048, 0, 64, 64},      /* A100 */
    {"sm_86", 1.70, 256, 128, 1024, 0, 2, 128},       /* RTX 3090 */
    {"sm_89", 2.52, 256, 128, 1024, 512, 2, 128},     /* RTX 4090 */
    {"sm_100", 1.97, 1024, 512, 2048, 1024, 64, 128}, /* B200, at about what mma.sync reaches of them */
    {"sm_120", 2.41, 256, 128, 1024, 512, 2, 128},    /* RTX 5090 */
};

const struct peaks *peaks_of(const struct arch_device_info *info, enum arch_target target)
{
    const char *const names[] = {info->isa, arch_target_describe(target).name};
    for (size_t i = 0; i < COUNT_OF(names) && strncmp(info->isa, "sm_90", strlen("sm_90")) != 0; i++)
        for (const struct peaks *peaks = table; peaks < table + COUNT_OF(table); peaks++)
            if (strcmp(peaks->isa, names[i]) == 0)
                return peaks;
    return NULL;
}
