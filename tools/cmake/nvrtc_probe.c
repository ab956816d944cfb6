/* For archs.cmake: prints why NVRTC cannot compile for the target that is named, and fails; or succeeds. */
#include <stdio.h>
#include <string.h>

#include "arch/host/compiler.h"

int main(int argc, char **argv)
{
    char identity[512];
    for (enum arch_target target = 0; target < ARCH_TARGET_COUNT; target++)
        if (strcmp(argv[argc - 1], arch_target_describe(target).name) == 0 &&
            arch_compiler_identify(&arch_nvrtc, target, identity, sizeof identity) == GEMMLET_OK)
            return 0;
    fputs(gemmlet_last_error(), stdout);
    return 1;
}
