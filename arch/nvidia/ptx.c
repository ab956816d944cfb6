/* The version of PTX. A driver refuses a later one than its own, and NVRTC writes its toolkit's whatever the
 * kernel needs. */
#include <stdlib.h>
#include <string.h>

#include "arch/host/compiler.h"

enum {
    KERNELS_NEED = 74,        /* for ld's hints to the caches */
    OLDEST_DRIVER_TAKES = 80, /* 525 */
    /* What later toolkits make of plain C is unknown. To raise this, run drivers.cuda.ptx with one. */
    NEWEST_CHECKED = 95
};

int arch_ptx_version(enum arch_target target, const char *user_text)
{
    if (target != ARCH_SM_75 && target != ARCH_SM_80)
        return 0;
    if (!user_text)
        return KERNELS_NEED;
    /* Assembly and intrinsics may be of any version. */
    return strstr(user_text, "asm") || strstr(user_text, "__") ? 0 : OLDEST_DRIVER_TAKES;
}

void arch_ptx_relabel(char *ptx, int version)
{
    static const char directive[] = "\n.version ";
    char *label = strstr(ptx, directive);
    if (!label || version == 0)
        return;
    label += strlen(directive);
    char *end;
    long given = 10 * strtol(label, &end, 10);
    given += *end == '.' ? strtol(end + 1, &end, 10) : 0;
    if (end - label != 3 || given <= version || given > NEWEST_CHECKED)
        return;
    label[0] = (char)('0' + version / 10);
    label[2] = (char)('0' + version % 10);

    /* This pragma is of version 8.3, and only tells ptxas which bytes of a load go unused. */
    for (char *at = label; (at = strstr(at, ".pragma \"used_bytes_mask "));)
        memset(at, ' ', strcspn(at, "\n"));
}
