/* How much of the device's memory is in use. */
#include "arch/emu/device.h"
#include "arch/host/gpu.h"
#include "core/library.h"
#include "tests/robustness/stress/stress.h"

int64_t device_bytes_in_use(void)
{
    if (emulated)
        return (int64_t)emu_device_of(device->arch)->allocated_bytes;
    bool cuda = device->arch->driver == &arch_cuda_driver;
    const char *const hips[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", NULL};
    const char *const cudas[] = {"libcuda.so.1", NULL};
    void *library = library_open(cuda ? cudas : hips, NULL, NULL);
    gpu_result (*ask)(size_t *spare, size_t *total) = NULL;
    struct library_symbol symbol = {cuda ? "cuMemGetInfo_v2" : "hipMemGetInfo", (void *)&ask};
    if (!library || !library_bind(library, &symbol, 1) || !ask) {
        fault("%s", gemmlet_last_error());
        return 0;
    }
    size_t spare = 0, total = 0;
    struct gpu_visit visit = gpu_enter(device->arch);
    GPU_STEP(visit, ask(&spare, &total));
    MUST(gpu_leave(&visit, "asking how much memory is free"));
    return (int64_t)(total - spare);
}
