/* Opens the compiler and the cache that the library would. */
#include "tools/common/compiler.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/disk_cache.h"
#include "core/status.h"
#include "gemm/module/device.h"
#include "gemm/module/source.h"

gemmlet_status kernels_can_compile(const gemmlet_device *device)
{
    char identity[512];
    if (device->form == ARCH_FORM_HOST)
        return GEMMLET_OK;
    return arch_compiler_identify(target_compiler(device->target), device->target, identity, sizeof identity);
}

bool disk_cache_is_usable(void)
{
    int folder;
    if (!disk_cache_open(&folder))
        return false;
    bool writable = faccessat(folder, ".", W_OK, AT_EACCESS) == 0;
    close(folder);
    return writable || FAIL(false, "its folder is read-only");
}
