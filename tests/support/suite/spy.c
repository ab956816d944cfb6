/* Stands between the library and its driver for the length of one product. */
#include "tests/support/suite/spy.h"

#include "core/status.h"

struct spy spy;

static gemmlet_status spy_allocate(struct arch_device *on, size_t bytes, void **memory)
{
    spy.allocations++;
    return spy.real->allocate(on, bytes, memory);
}

static gemmlet_status spy_take(struct arch_device *on, void *stream, size_t bytes, void **memory)
{
    if (spy.exhausted)
        return FAIL(GEMMLET_ERROR_MEMORY, "the pool has no room for %zu bytes", bytes);
    spy.takes++;
    return spy.real->scratch_take(on, stream, bytes, memory);
}

static gemmlet_status spy_return(struct arch_device *on, void *stream, void *memory)
{
    spy.returns++;
    return spy.real->scratch_return(on, stream, memory);
}

static gemmlet_status spy_load(struct arch_device *on, const struct arch_image *image,
                               struct arch_kernel **kernel)
{
    spy.loads++;
    return spy.real->load(on, image, kernel);
}

static gemmlet_status spy_launch(struct arch_device *on, const struct arch_kernel *kernel,
                                 const struct arch_launch *launch)
{
    spy.early_launches += launch->early;
    return spy.real->launch(on, kernel, launch);
}

static gemmlet_status spy_sync(struct arch_device *on, void *stream)
{
    spy.syncs++;
    return spy.real->stream_sync(on, stream);
}

gemmlet_status watch_product(const gemmlet_args *args, bool exhausted)
{
    spy = (struct spy){.driver = *device->arch->driver, .real = device->arch->driver, .exhausted = exhausted};
    spy.driver.allocate = spy_allocate;
    spy.driver.scratch_take = spy_take;
    spy.driver.scratch_return = spy_return;
    spy.driver.load = spy_load;
    spy.driver.launch = spy_launch;
    spy.driver.stream_sync = spy_sync;
    device->arch->driver = &spy.driver;
    gemmlet_status status = gemmlet_gemm(device, 1, 0, args);
    device->arch->driver = spy.real;
    if (spy.allocations > 0 || spy.syncs > 0 || spy.takes != spy.returns)
        fault("the call allocated %d times, waited %d times, took scratch %d times and returned it %d times",
              spy.allocations, spy.syncs, spy.takes, spy.returns);
    if (spy.takes > 0 && (args->workspace || args->flags & GEMMLET_NO_SCRATCH))
        fault("the call took scratch memory from the pool");
    return status;
}

struct check_spec hungry_spec(int which)
{
    struct check_spec spec =
        which == 0 ? plain_spec(GEMMLET_F16, sized(128, 32), sized(128, 32), sized(100000, 2048))
                   : plain_spec(GEMMLET_F16, sized(1501, 131), sized(1503, 133), sized(1505, 135));
    spec.fill = CHECK_RANDOM;
    spec.c.type = GEMMLET_F32;
    note("%d x %d x %d", (int)spec.m, (int)spec.n, (int)spec.k);
    return spec;
}
