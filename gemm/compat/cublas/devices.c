/* What stands behind cuBLAS's handles: the real cuBLAS, of which a process may have none or several versions,
 * and gemmlet's devices. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "gemm/compat/cublas/cublas.h"

const char shim_name[] = "gemmlet_cublas";

static const char create[] = "cublasCreate_v2";

bool cublas_is_loaded(void)
{
    return shim_definition(create, 0);
}

static bool vendor_is_loaded(void)
{
    return cublas_is_loaded() || shim_definition("cublasLtCreate", 0);
}

/* A handle belongs to the version that made it, whoever seems to be calling. A library that does not make
 * handles, such as a tracer, keeps its place. */
shim_function cublas_next(struct shim_symbol *symbol, shim_function library, const void *caller)
{
    shim_function next = shim_next(symbol, caller).function;
    shim_function its_library = library ? shim_beside(create, next) : NULL;
    bool is_anothers = its_library && its_library != library;
    shim_function own = !next || is_anothers ? shim_beside(symbol->name, library) : NULL;
    return own ? own : next || library ? next : shim_definition(symbol->name, 0);
}

/* A preloaded library is also in every shell and launcher on the way to the program. Those stay quiet. */
__attribute__((destructor)) static void note_silence(void)
{
    uint64_t served, passed_on;
    shim_counts(&served, &passed_on);
    const char *preloads = getenv("LD_PRELOAD");
    bool preloaded = preloads && strstr(preloads, shim_name);
    if (!served && !passed_on && shim_is_on("GEMMLET_VERBOSE") && (!preloaded || vendor_is_loaded()))
        shim_say(SHIM_NOTE, "no GEMM call arrived: calls through dlsym, or to a static cuBLAS, never do");
}

/* ---- Devices ---- */

enum {
    MOST_DEVICES = 64,
    GRAPHS_SHARE = 16 /* of the device's memory. Beyond it, a capture goes to cuBLAS, which needs far less. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static gemmlet_device *open_device(const char *name)
{
    gemmlet_device *device = shim_open(name);
    if (device && vendor_is_loaded())
        device->arch->graph_scratch_limit = device->arch->info.memory_bytes / GRAPHS_SHARE;
    return device;
}

/* Handles and programs hold the device's address. No call is using what is swapped out, since each comes here
 * first, and none may run while the context is destroyed. */
gemmlet_device *cublas_revive(gemmlet_device *device)
{
    pthread_mutex_lock(&lock);
    bool lost = device && shim_is_lost(device);
    gemmlet_device *spare = lost ? open_device(device->arch->info.name) : NULL;
    if (spare) {
        gemmlet_device old = *device;
        *device = *spare;
        *spare = old;
        gemmlet_close(spare);
    }
    pthread_mutex_unlock(&lock);
    return lost && !spare ? NULL : device;
}

bool cublas_is_alive(const gemmlet_device *device)
{
    pthread_mutex_lock(&lock);
    bool alive = !shim_is_lost(device);
    pthread_mutex_unlock(&lock);
    return alive;
}

/* In another context, the program's work and gemmlet's would not wait for each other. */
gemmlet_device *cublas_if_usable(gemmlet_device *device)
{
    const struct arch_driver *driver = device ? device->arch->driver : NULL;
    if (!driver || !driver->in_other_context || !driver->in_other_context(device->arch))
        return device;
    if (!vendor_is_loaded())
        shim_say(SHIM_WARNING,
                 "refusing a call: the current context is not %s's primary one, in which gemmlet works",
                 device->arch->info.name);
    return NULL;
}

gemmlet_device *cublas_if_current(gemmlet_device *device)
{
    const struct arch_driver *driver = device ? device->arch->driver : NULL;
    return !driver || !driver->is_current || driver->is_current(device->arch) ? device : NULL;
}

/* Devices are never closed, since a captured graph may outlive every handle and still needs its kernels. One
 * that fails to open is tried again at the next call. */
gemmlet_device *cublas_current_device(void)
{
    static const struct arch_driver *driver;
    static gemmlet_device *devices[MOST_DEVICES];

    /* The program's memory is on its current GPU, so $GEMMLET_DEVICE can choose only the emulator. */
    const char *asked = getenv("GEMMLET_DEVICE");
    const char *name = asked && strncmp(asked, "emu", 3) == 0 ? asked : "cuda";
    pthread_mutex_lock(&lock);
    gemmlet_device *first = driver ? NULL : open_device(name);
    driver = first ? first->arch->driver : driver;
    int index = driver ? driver->current() : MOST_DEVICES;
    if (index < MOST_DEVICES && !devices[index])
        devices[index] = first ? first : open_device(name);
    gemmlet_device *device = index < MOST_DEVICES ? devices[index] : NULL;
    pthread_mutex_unlock(&lock);
    return cublas_if_usable(cublas_revive(device));
}
