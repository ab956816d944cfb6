/* Runs transpose.h's kernel on each of the emulator's targets. Build it with:
 *   cc transpose_emulator.c -lgemmlet_emu -lm -pthread */
#include "transpose.h"

#include <gemmlet/arch/driver.h>

#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 96, COLS = 160 };

static void need(gemmlet_status status)
{
    if (status == GEMMLET_OK)
        return;
    fprintf(stderr, "%s\n", arch_emu_last_error());
    exit(EXIT_FAILURE);
}

/* What each emulated thread runs. */
static void enter(const void *context, const void *params)
{
    (void)context;
    transpose(*(const struct transpose_params *)params);
}

static int count_wrong(enum arch_target target)
{
    static float in[ROWS * COLS], out[COLS * ROWS];
    for (int i = 0; i < ROWS * COLS; i++)
        in[i] = (float)i;

    const struct arch_driver *emu = &arch_emu_driver;
    struct arch_device *device;
    struct arch_kernel *kernel;
    void *device_in, *device_out;
    need(emu->open(target, &device));
    need(emu->allocate(device, sizeof in, &device_in));
    need(emu->allocate(device, sizeof out, &device_out));
    need(emu->upload(device, device_in, in, sizeof in));

    struct arch_image image = {.name = "transpose",
                               .host_entry = enter,
                               .target = target,
                               .threads = THREADS,
                               .shared_bytes = SHARED_BYTES};
    struct transpose_params params = {device_in, device_out, ROWS, COLS};
    struct arch_launch launch = {
        .blocks = ROWS / SIDE * (COLS / SIDE), .params = &params, .params_bytes = sizeof params};
    need(emu->load(device, &image, &kernel));
    need(emu->launch(device, kernel, &launch));
    need(emu->download(device, out, device_out, sizeof out));

    emu->unload(device, kernel);
    emu->release(device, device_in);
    emu->release(device, device_out);
    emu->close(device);

    int wrong = 0;
    for (int i = 0; i < ROWS * COLS; i++)
        wrong += out[i % COLS * ROWS + i / COLS] != in[i];
    printf("%s: %d wrong\n", arch_target_describe(target).name, wrong);
    return wrong;
}

int main(void)
{
    int wrong = 0;
    for (int target = 0; target < ARCH_TARGET_COUNT; target++)
        wrong += count_wrong(target);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
