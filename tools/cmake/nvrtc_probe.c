/* For archs.cmake: prints why NVRTC cannot compile for the target that is named, and fails; or succeeds. */
#include <stdio.h>
#include <string.h>

#include "arch/host/compiler.h"

int main(int argc, char **argv)
{
    char identity[512];
    enum arch_target target = 0;
    while (target + 1 < ARCH_TARGET_COUNT && strcmp(argv[argc - 1], arch_target_describe(target).name) != 0)
        target++;
    if (arch_compiler_identify(&arch_nvrtc, target, identity, sizeof identity) != GEMMLET_OK)
        fputs(gemmlet_last_error(), stdout);
    else if (target == ARCH_SM_89 &&
             strverscmp(identity, "NVRTC 12.4") < 0) /* the other types would compile */
        fputs("its FP8 needs CUDA 12.4 or later", stdout);
    else
        return 0;
    return 1;
}
