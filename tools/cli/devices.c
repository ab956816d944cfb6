/* gemmlet devices: lists the GPUs and the emulator's targets, and says why a vendor has no device. */
#include <stdlib.h>

#include "arch/driver.h"
#include "core/arithmetic.h"
#include "core/status.h"
#include "tools/cli/command.h"

static const struct option_spec options[] = {{0}};

static void print_device(struct json *json, const gemmlet_device_info *device)
{
    if (!json) {
        printf("%-12s %-8s %10d %6.1f GiB  %s%s\n", device->name, *device->target ? device->target : "none",
               device->processors, (double)device->memory_bytes / (1 << 30), device->model,
               *device->target ? "" : " (this build has no kernels for it)");
        return;
    }
    json_open(json, NULL, '{');
    json_text(json, "name", device->name);
    json_text(json, "model", device->model);
    json_text(json, "target", device->target);
    json_integer(json, "processors", device->processors);
    json_integer(json, "memory_bytes", device->memory_bytes);
    json_bool(json, "emulated", device->emulated);
    json_close(json, '}');
}

static void print_absent_vendors(struct json *json)
{
    static const struct arch_driver *const drivers[] = {&arch_cuda_driver, &arch_hip_driver};
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        int count;
        if (drivers[i]->count(&count) == GEMMLET_OK)
            continue;
        if (json)
            json_text(json, drivers[i]->name, gemmlet_last_error());
        else
            printf("\nNo %s device: %s\n", drivers[i]->name, gemmlet_last_error());
    }
}

static void print_list(struct json *json, const gemmlet_device_info *devices, size_t count)
{
    if (json)
        json_open(json, "devices", '[');
    else
        printf("%-12s %-8s %10s %10s  %s\n", "name", "target", "processors", "memory", "model");
    for (size_t i = 0; i < count; i++)
        print_device(json, &devices[i]);
    if (json) {
        json_close(json, ']');
        json_open(json, "absent", '{');
    }
    print_absent_vendors(json);
    if (json)
        json_close(json, '}');
}

static gemmlet_status run(struct json *json)
{
    size_t capacity, count;
    TRY(gemmlet_list_devices(NULL, 0, &capacity));
    gemmlet_device_info *devices = calloc(capacity, sizeof *devices);
    if (!devices)
        return FAIL(GEMMLET_ERROR_MEMORY, "no memory for %zu devices", capacity);
    gemmlet_status status = gemmlet_list_devices(devices, capacity, &count);
    if (status == GEMMLET_OK)
        print_list(json, devices, count < capacity ? count : capacity);
    free(devices);
    return status;
}

const struct command devices_command = {"devices", "List the GPUs and the emulator's targets.",
                                        "gemmlet devices --json", options, run};
