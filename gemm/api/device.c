/* The device calls of the API: finding, opening and listing devices, and their memory. */
#include "gemm/module/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "gemm/plan/plan.h"
#include "gemm/tuning/file.h"
#include "gemm/tuning/log.h"

static const struct arch_driver *const drivers[] = {&arch_cuda_driver, &arch_hip_driver, &arch_emu_driver};

#define NO_TARGET ARCH_TARGET_COUNT

struct selection {
    const struct arch_driver *driver;
    int index; /* negative for the current device */
    enum arch_target target;
};

static gemmlet_status read_name(const char *name, struct selection *selection)
{
    const char *rest = strchrnul(name, ':');
    size_t length = (size_t)(rest - name), digits = *rest ? strspn(rest + 1, "0123456789") : 0;
    *selection = (struct selection){NULL, -1, NO_TARGET};
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (strlen(drivers[i]->name) == length && strncmp(name, drivers[i]->name, length) == 0)
            selection->driver = drivers[i];
    bool emulated = selection->driver == &arch_emu_driver;
    if (!emulated && digits > 0 && digits < 6) {
        char *end;
        selection->index = (int)strtol(rest + 1, &end, 10);
        rest = end;
    }
    if (*rest == ':')
        selection->target = target_named(rest + 1);
    if (emulated && *rest)
        selection->index = (int)selection->target;
#define TARGET_NAME(id, name, ...) " " name
    if (!selection->driver || (*rest && selection->target == NO_TARGET))
        return REFUSE("the device name is \"%.64s\", but must be like cuda, cuda:0, hip:1, emu, emu:<target> "
                      "or cuda:0:<target>; the targets are" ARCH_TARGETS(TARGET_NAME),
                      name);
    return GEMMLET_OK;
}

/* The wanted target, or else the newest, if the device runs it and, with `built`, the build has it. As PTX a
 * parent comes before its child, whose limits may be lower than the device's. */
static enum arch_target choose_target(const struct arch_device_info *info, enum arch_target wanted,
                                      bool built)
{
    enum arch_target chosen = NO_TARGET;
    for (enum arch_target target = 0; target < ARCH_TARGET_COUNT; target++)
        if ((wanted == NO_TARGET || wanted == target) && info->runs[target] != ARCH_FORM_NONE &&
            (!built || kernels_built(target, info->runs[target])) &&
            (info->runs[target] != ARCH_FORM_PORTABLE || arch_target_describe(target).parent != chosen))
            chosen = target;
    return chosen;
}

static gemmlet_status set_up(gemmlet_device *device, struct selection wanted)
{
    TRY(wanted.driver->open(wanted.index < 0 ? wanted.driver->current() : wanted.index, &device->arch));
    const struct arch_device_info *info = &device->arch->info;
    enum arch_target runs = choose_target(info, wanted.target, false);
    if (runs == NO_TARGET)
        return UNSUPPORTED("%s (%s, %s) cannot run the kernels of %s", info->name, info->model, info->isa,
                           wanted.target == NO_TARGET ? "any target that gemmlet has"
                                                      : target_name(wanted.target));
    device->target = choose_target(info, wanted.target, true);
    if (device->target == NO_TARGET)
        return UNSUPPORTED("this build of gemmlet has no kernels for %s (%s, %s); in its source folder, run: "
                           "cmake -B build -DGEMMLET_ARCHS=%s && cmake --build build --parallel",
                           info->name, info->model, info->isa, target_name(runs));
    device->form = info->runs[device->target];
    TRY(counters_open(device));
    TRY(kernels_open(device));
    TRY(planner_open(device));
    TRY(tuned_open(device));
    return log_open(&device->logs);
}

static gemmlet_status open_named(const char *name, gemmlet_device **device)
{
    struct selection selection;
    TRY(read_name(name, &selection));
    TRY(kernels_match());
    ALLOCATE(*device, sizeof **device, "a device");
    pthread_mutex_init(&(*device)->lock, NULL);
    gemmlet_status status = set_up(*device, selection);
    if (status != GEMMLET_OK) {
        if ((*device)->arch)
            (*device)->arch->owner_waits = true; /* nothing has been launched */
        gemmlet_close(*device);
        *device = NULL;
    }
    return status;
}

gemmlet_status gemmlet_open(const char *name, gemmlet_device **device)
{
    NEED(device);
    *device = NULL;
    if (name)
        return open_named(name, device);
    name = getenv("GEMMLET_DEVICE");
    if (name && *name) {
        gemmlet_status status = open_named(name, device);
        return status == GEMMLET_OK ? status : FAIL(status, "GEMMLET_DEVICE: %s", gemmlet_last_error());
    }
    gemmlet_status status = open_named("cuda", device);
    if (status != GEMMLET_ERROR_NO_DEVICE)
        return status;
    char cuda[STATUS_MESSAGE_SIZE];
    snprintf(cuda, sizeof cuda, "%s", gemmlet_last_error());
    status = open_named("hip", device);
    if (status != GEMMLET_ERROR_NO_DEVICE)
        return status;
    return FAIL(status, "no GPU was found; set GEMMLET_DEVICE=emu to use the emulator. NVIDIA: %s. AMD: %s",
                cuda, gemmlet_last_error());
}

void gemmlet_close(gemmlet_device *device)
{
    if (!device)
        return;
    if (device->logs)
        log_flush();
    if (device->arch) {
        device->arch->driver->wait(device->arch); /* before its kernels are unloaded */
        tuned_close(device);
        planner_close(device);
        kernels_close(device);
        counters_close(device);
        device->arch->driver->close(device->arch);
    }
    pthread_mutex_destroy(&device->lock);
    free(device);
}

static gemmlet_device_info public_info(const struct arch_device_info *info, enum arch_target target)
{
    gemmlet_device_info out = {.memory_bytes = info->memory_bytes,
                               .processors = info->processors,
                               .emulated = target != NO_TARGET && info->runs[target] == ARCH_FORM_HOST};
    snprintf(out.name, sizeof out.name, "%s", info->name);
    snprintf(out.model, sizeof out.model, "%s", info->model);
    snprintf(out.target, sizeof out.target, "%s", target == NO_TARGET ? "" : target_name(target));
    return out;
}

gemmlet_status gemmlet_list_devices(gemmlet_device_info *devices, size_t capacity, size_t *count)
{
    if (!count || (!devices && capacity > 0))
        return REFUSE("%s is NULL", count ? "devices" : "count");
    *count = 0;
    TRY(kernels_match());
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        int present;
        if (drivers[i]->count(&present) != GEMMLET_OK)
            continue; /* opening one of that vendor's devices says why */
        for (int index = 0; index < present; index++, ++*count) {
            struct arch_device_info info;
            if (*count >= capacity)
                continue;
            TRY(drivers[i]->describe(index, &info));
            devices[*count] = public_info(&info, choose_target(&info, NO_TARGET, true));
        }
    }
    return GEMMLET_OK;
}

gemmlet_status gemmlet_describe(const gemmlet_device *device, gemmlet_device_info *info)
{
    NEED(device);
    NEED(info);
    *info = public_info(&device->arch->info, device->target);
    return GEMMLET_OK;
}

gemmlet_status gemmlet_alloc(gemmlet_device *device, size_t bytes, void **memory)
{
    NEED(memory);
    *memory = NULL;
    NEED(device);
    return bytes > 0 ? device->arch->driver->allocate(device->arch, bytes, memory) : GEMMLET_OK;
}

void gemmlet_free(gemmlet_device *device, void *memory)
{
    if (device && memory)
        device->arch->driver->release(device->arch, memory);
}

gemmlet_status gemmlet_upload(gemmlet_device *device, void *to, const void *from, size_t bytes)
{
    NEED(device);
    if (bytes == 0)
        return GEMMLET_OK;
    NEED(to);
    NEED(from);
    return device->arch->driver->upload(device->arch, to, from, bytes);
}

gemmlet_status gemmlet_download(gemmlet_device *device, void *to, const void *from, size_t bytes)
{
    NEED(device);
    if (bytes == 0)
        return GEMMLET_OK;
    NEED(to);
    NEED(from);
    return device->arch->driver->download(device->arch, to, from, bytes);
}

gemmlet_status gemmlet_sync(gemmlet_device *device, void *stream)
{
    NEED(device);
    return device->arch->driver->stream_sync(device->arch, stream);
}
