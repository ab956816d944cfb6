/* Fails each allocation, system call and driver call in turn, through every entry point.
 * Usage: test_failures DEVICE [PART OF A SCENARIO'S NAME]
 * The device is emu:TARGET, or cuda:0:TARGET or hip:0:TARGET on a double. */
#include "tests/robustness/faults/bench.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/host/compiler.h"
#include "gemm/kernel/params.h"
#include "tests/robustness/faults/pretend_images.h"

const char *device_name;
struct model *gpu_double;
int writes;

/* ---- The driver ---- */

static int callers_device;

void check_driver(void)
{
    if (!gpu_double)
        return;
    if (*gpu_double->misuse)
        FAIL_TEST("the driver was misused: %s", gpu_double->misuse);
    CHECK(gpu_double->current == callers_device && gpu_double->capture_mode == 0);
}

void check_driver_at_end(void)
{
    check_driver();
    if (!gpu_double)
        return;
    expect_usual("the driver's objects", &gpu_double->live_objects, sizeof(int));
    expect_usual("the holds on its contexts", &gpu_double->retained_contexts, sizeof(int));
}

static const struct arch_driver *real;

static gemmlet_status launch(struct arch_device *device, const struct arch_kernel *kernel,
                             const struct arch_launch *request)
{
    gemmlet_status status = real->launch(device, kernel, request);
    /* The emulator gives GEMMLET_ERROR_DRIVER for a kernel that it has begun. */
    bool began = status == GEMMLET_OK || (!gpu_double && status == GEMMLET_ERROR_DRIVER);
    writes += began && request->params_bytes != sizeof(struct pack_params) &&
              request->params_bytes != sizeof(struct listing_params);
    return status;
}

/* What the driver refuses to take back is no leak of the library's. */
static gemmlet_status scratch_return(struct arch_device *device, void *stream, void *memory)
{
    gemmlet_status status = real->scratch_return(device, stream, memory);
    pause_faults(true);
    CHECK(status == GEMMLET_OK || real->scratch_return(device, stream, memory) == GEMMLET_OK);
    pause_faults(false);
    return status;
}

void watch(gemmlet_device *device)
{
    static struct arch_driver watching;
    real = device->arch->driver;
    watching = *real;
    watching.launch = launch;
    watching.scratch_return = scratch_return;
    device->arch->driver = &watching;
}

/* A source that lost a part for want of memory might still compile. */
__typeof__(arch_compile) real_compile __asm__("__real_arch_compile"), wrap_compile
    __asm__("__wrap_arch_compile");

gemmlet_status wrap_compile(arch_compiler *compiler, enum arch_target target, const char *source,
                            struct arch_compiled *compiled)
{
    expect_usual("a kernel's source", source, strlen(source));
    return real_compile(compiler, target, source, compiled);
}

/* ---- The program ---- */

static void *find(const char *soname, const char *name)
{
    void *library = dlopen(soname, RTLD_NOW), *address = library ? dlsym(library, name) : NULL;
    if (!address)
        FAIL_TEST("LD_LIBRARY_PATH leads to no double of %s", soname);
    return address;
}

/* The caller has another device current, or none. */
static void set_up_doubles(enum arch_target target)
{
    struct arch_target_info info = arch_target_describe(target);
    bool is_cuda = info.vendor == ARCH_NVIDIA;
    pretend_images(target, target == ARCH_SM_75 ? ARCH_FORM_PORTABLE : ARCH_FORM_BINARY);
    gpu_double = find(is_cuda ? "libcuda.so.1" : "libamdhip64.so.7", "model");
    gpu_double->isa[0] = info.name;
    gpu_double->current = callers_device = is_cuda ? MODEL_NO_DEVICE : 1;
    gpu_double->may_fail = driver_strikes;
    *(unsigned (**)(void))find(is_cuda ? "libnvrtc.so.13" : "libhiprtc.so.7", "compiler_may_fail") =
        driver_strikes;
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2 && strchr(argv[1], ':'));
    wanted_scenarios = argv[2] ? argv[2] : "";
    device_name = argv[1];
    for (int target = 0; target < ARCH_TARGET_COUNT && strncmp(device_name, "emu", 3) != 0; target++)
        if (strcmp(strrchr(device_name, ':') + 1, arch_target_describe((enum arch_target)target).name) == 0)
            set_up_doubles((enum arch_target)target);
    int failed = fail_api_calls(); /* first, since it maps the emulator's stacks for the rest */
    return failed + fail_input_calls() + fail_compat_calls() > 0 || scenarios_run == 0;
}
