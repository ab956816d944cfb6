/* The buffers, launches and comparisons behind every conformance test. */
#include "tests/arch/primitives/fixture.h"

#include "core/number.h"
#include "core/status.h"
#include "tools/rig/rig.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SHOWN_CASES = 12, SHOWN_WORDS = 4 };

union buffer input, expected, output;
struct arch_target_info target;

static struct arch_device *device;
static void *device_in, *device_out;
static enum arch_target target_id;
static int failed_cases;

/* The latest kernel stays loaded, because a test runs it many times and PTX is slow to load. */
static struct arch_kernel *loaded;
static struct run loaded_for;

/* A fault leaves a GPU unusable by this process, so main.c goes on in a new one. */
static void need(gemmlet_status status)
{
    if (status == GEMMLET_OK)
        return;
    printf("    %s\n", gemmlet_last_error());
    _exit(EXIT_FAILURE);
}

static void unload(void)
{
    if (loaded)
        device->driver->unload(device, loaded);
    loaded = NULL;
}

gemmlet_status fixture_open(struct arch_device **opened)
{
    TRY(rig_open(getenv("GEMMLET_DEVICE"), &device));
    *opened = device;
    TRY(device->driver->allocate(device, BUFFER_BYTES, &device_in));
    return device->driver->allocate(device, BUFFER_BYTES, &device_out);
}

void fixture_close(void)
{
    device->driver->release(device, device_in);
    device->driver->release(device, device_out);
    device->driver->close(device);
}

int fixture_try(const struct test *test, enum arch_target on)
{
    target_id = on;
    target = arch_target_describe(on);
    failed_cases = 0;
    test->run();
    unload();
    return failed_cases;
}

void begin(void)
{
    static uint64_t state = 1;
    for (int i = 0; i < BUFFER_BYTES / 4; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        input.u32[i] = (uint32_t)(state >> 32);
    }
    memset(&expected, POISON, sizeof expected);
}

static void enter(const void *context, const void *params)
{
    const struct run *how = context;
    how->kernel(*(const struct params *)params);
}

void run(struct run how, struct params params)
{
    const struct arch_driver *driver = device->driver;
    if (!loaded || loaded_for.kernel != how.kernel) {
        unload();
        loaded_for = how;
        struct arch_image image = {.name = how.name,
                                   .host_entry = enter,
                                   .context = &loaded_for,
                                   .target = target_id,
                                   .threads = how.threads ? how.threads : THREADS,
                                   .shared_bytes = SHARED_BYTES};
        need(rig_load(device, image, &loaded));
    }
    params.in = device_in;
    params.out = device_out;
    if (how.tensor) {
        struct arch_tensor tensor = *how.tensor;
        if (tensor.anywhere)
            tensor.planes = tensor.plane_bytes = 0;
        else
            tensor.base = how.tensor_is_output ? device_out : device_in;
        need(driver->tensor_map(device, &tensor, &params.map));
    }
    need(driver->upload(device, device_in, &input, BUFFER_BYTES));
    need(driver->fill(device, NULL, device_out, POISON, BUFFER_BYTES));
    for (int i = 0; i == 0 || i < how.launches; i++) {
        struct arch_launch launch = {.blocks = how.blocks ? how.blocks : 1,
                                     .cluster = how.cluster,
                                     .early = how.early,
                                     .params = &params,
                                     .params_bytes = sizeof params};
        need(driver->launch(device, loaded, &launch));
    }
    need(driver->stream_sync(device, NULL));
    need(driver->download(device, &output, device_out, BUFFER_BYTES));
}

void compare(const char *format, ...)
{
    if (memcmp(output.u8, expected.u8, BUFFER_BYTES) == 0 || ++failed_cases > SHOWN_CASES)
        return;
    va_list arguments;
    va_start(arguments, format);
    printf("    ");
    vprintf(format, arguments);
    va_end(arguments);

    int wrong = 0;
    for (int i = 0; i < BUFFER_BYTES / 4; i++)
        if (output.u32[i] != expected.u32[i] && ++wrong <= SHOWN_WORDS)
            printf("%s word %d is %08x, not %08x", wrong == 1 ? ":" : ";", i, output.u32[i], expected.u32[i]);
    printf(" (%d differ)\n", wrong);
}

const struct multiplied multiplied_types[] = {
    {"f16", ARCH_F16, {GEMMLET_F16, GEMMLET_F16}},
    {"bf16", ARCH_BF16, {GEMMLET_BF16, GEMMLET_BF16}},
    {"tf32", ARCH_TF32, {GEMMLET_F32, GEMMLET_F32}},
    {"f64", ARCH_F64, {GEMMLET_F64, GEMMLET_F64}},
    {"i8", ARCH_I8, {GEMMLET_I8, GEMMLET_I8}},
    {"e4m3", ARCH_E4M3, {GEMMLET_E4M3, GEMMLET_E4M3}},
    {"e5m2", ARCH_E5M2, {GEMMLET_E5M2, GEMMLET_E5M2}},
    {"e4m3 by e5m2", ARCH_E4M3_E5M2, {GEMMLET_E4M3, GEMMLET_E5M2}},
    {"e5m2 by e4m3", ARCH_E5M2_E4M3, {GEMMLET_E5M2, GEMMLET_E4M3}},
};

double put_element(const struct multiplied *kind, enum arch_operand operand, int8_t byte, void *to)
{
    int value = arch_type_is_fp8(kind->type) ? byte % 8 : kind->type == ARCH_F64 ? byte * 0x10001 : byte;
    number_store(kind->stored[operand], to, 0, value);
    if (kind->type == ARCH_TF32) {
        uint32_t bits = arch_float_bits((float)value) | (0x1fff - (uint8_t)byte);
        memcpy(to, &bits, sizeof bits);
    }
    return value;
}

int swizzled(int address, int swizzle)
{
    return swizzle ? address ^ (address / 128 % (swizzle / 16) * 16) : address;
}
