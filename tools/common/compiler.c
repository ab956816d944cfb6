/* Opens the compiler that the library would. */
#include "tools/common/compiler.h"

#include "gemm/module/device.h"
#include "gemm/module/source.h"

gemmlet_status kernels_can_compile(const gemmlet_device *device)
{
    char identity[512];
    if (device->form == ARCH_FORM_HOST)
        return GEMMLET_OK;
    return arch_compiler_identify(target_compiler(device->target), device->target, identity, sizeof identity);
}
