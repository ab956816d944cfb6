/* cuBLAS's handles and their settings. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "gemm/compat/cublas.h"
#include "gemm/compat/gemmlet_compat.h"
#include "gemm/device.h"

/* Callers have these from cuBLAS's headers. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

const char shim_name[] = "gemmlet_cublas";

enum { MOST_DEVICES = 64, WORKSPACE_ALIGNMENT = 256 };

shim_function cublas_find_once(_Atomic shim_function *found, const char *name)
{
    if (!*found)
        *found = shim_find(name);
    return *found;
}

cublas_status cublas_lacks_it(void)
{
    return CUBLAS_NOT_SUPPORTED;
}

bool cublas_is_loaded(void)
{
    static _Atomic shim_function create;
    return cublas_find_once(&create, "cublasCreate_v2");
}

/* ---- Devices ---- */

/* In another context, the program's work and gemmlet's would not wait for each other. */
static gemmlet_device *if_usable(gemmlet_device *device)
{
    const struct arch_driver *driver = device ? device->arch->driver : NULL;
    if (!driver || !driver->in_other_context || !driver->in_other_context(device->arch))
        return device;
    if (!cublas_is_loaded())
        shim_warn("refusing a call: the current context is not %s's primary one, in which gemmlet works",
                  device->arch->info.name);
    return NULL;
}

/* Devices are never closed, since a captured graph may outlive every handle and still needs its kernels. One
 * that fails to open is tried again at the next call. */
gemmlet_device *cublas_current_device(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static const struct arch_driver *driver;
    static gemmlet_device *devices[MOST_DEVICES];

    /* The program's memory is on its current GPU, so $GEMMLET_DEVICE can choose only the emulator. */
    const char *asked = getenv("GEMMLET_DEVICE");
    const char *name = asked && strncmp(asked, "emu", 3) == 0 ? asked : "cuda";
    pthread_mutex_lock(&lock);
    gemmlet_device *first = driver ? NULL : shim_open(name);
    driver = first ? first->arch->driver : driver;
    int index = driver ? driver->current() : MOST_DEVICES;
    if (index < MOST_DEVICES && !devices[index])
        devices[index] = first ? first : shim_open(name);
    gemmlet_device *device = index < MOST_DEVICES ? devices[index] : NULL;
    pthread_mutex_unlock(&lock);
    return if_usable(device);
}

/* ---- The table of handles ---- */

struct record {
    struct record *next;
    void *handle; /* the real cuBLAS's, or else the record's own address */
    struct cublas_state state;
};

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static struct record *records;

/* The link to the handle's record, or the null one at the end. The caller holds the lock. */
static struct record **link_to(const void *handle)
{
    struct record **link = &records;
    while (*link && (*link)->handle != handle)
        link = &(*link)->next;
    return link;
}

/* An unknown handle may have come straight from the real cuBLAS. */
static struct cublas_state recall(const void *handle)
{
    pthread_mutex_lock(&table_lock);
    const struct record *record = *link_to(handle);
    struct cublas_state state = record ? record->state : (struct cublas_state){0};
    pthread_mutex_unlock(&table_lock);
    state.real = record ? state.real : cublas_is_loaded();
    return state;
}

/* Locks the table, and gives the state for a call to change: the handle's, only if the call has succeeded.
 * It is changed in place, since another thread may be changing another setting. */
static struct cublas_state *begin_change(const void *handle, cublas_status status)
{
    static struct cublas_state discarded;
    pthread_mutex_lock(&table_lock);
    struct record *record = *link_to(handle);
    return record && status == CUBLAS_SUCCESS ? &record->state : &discarded;
}

static cublas_status end_change(cublas_status status)
{
    pthread_mutex_unlock(&table_lock);
    return status;
}

/* What a call returns when this library stands alone. */
static cublas_status verdict(struct cublas_state state, bool valid)
{
    return !state.device ? CUBLAS_NOT_INITIALIZED : valid ? CUBLAS_SUCCESS : CUBLAS_INVALID_VALUE;
}

static cublas_status give(struct cublas_state state, int *to, int value)
{
    if (state.device && to)
        *to = value;
    return verdict(state, to);
}

static void forget(const void *handle)
{
    pthread_mutex_lock(&table_lock);
    struct record **link = link_to(handle), *record = *link;
    if (record)
        *link = record->next;
    pthread_mutex_unlock(&table_lock);
    free(record);
}

/* ---- cuBLAS's calls ---- */

GEMMLET_API cublas_status cublasCreate_v2(void **handle)
{
    struct record *record = calloc(1, sizeof *record);
    if (!record)
        return CUBLAS_ALLOC_FAILED;
    bool real = record->state.real = cublas_is_loaded();
    cublas_status status = real     ? REAL(cublasCreate_v2)(handle)
                           : handle ? CUBLAS_SUCCESS
                                    : CUBLAS_INVALID_VALUE;
    record->state.device = status == CUBLAS_SUCCESS ? cublas_current_device() : NULL;
    if (status != CUBLAS_SUCCESS || (!real && !record->state.device)) {
        free(record);
        return status != CUBLAS_SUCCESS ? status : CUBLAS_NOT_INITIALIZED;
    }
    record->handle = *handle = real ? *handle : record;
    forget(*handle); /* an earlier one at this address, which was destroyed out of our sight */
    pthread_mutex_lock(&table_lock);
    record->next = records;
    records = record;
    pthread_mutex_unlock(&table_lock);
    return CUBLAS_SUCCESS;
}

GEMMLET_API cublas_status cublasDestroy_v2(void *handle)
{
    struct cublas_state state = recall(handle);
    forget(handle);
    if (state.real)
        return REAL(cublasDestroy_v2)(handle);
    if (state.device)
        state.device->arch->driver->wait(state.device->arch); /* as cuBLAS does */
    return verdict(state, true);
}

GEMMLET_API cublas_status cublasSetStream_v2(void *handle, void *stream)
{
    struct cublas_state state = recall(handle);
    cublas_status status = state.real ? REAL(cublasSetStream_v2)(handle, stream) : verdict(state, true);
    struct cublas_state *kept = begin_change(handle, status);
    kept->stream = stream;
    kept->has_workspace = false; /* as in cuBLAS, even if the stream is the same */
    return end_change(status);
}

GEMMLET_API cublas_status cublasGetStream_v2(void *handle, void **stream)
{
    struct cublas_state state = recall(handle);
    if (state.real)
        return REAL(cublasGetStream_v2)(handle, stream);
    if (state.device && stream)
        *stream = state.stream;
    return verdict(state, stream);
}

GEMMLET_API cublas_status cublasSetWorkspace_v2(void *handle, void *workspace, size_t bytes)
{
    struct cublas_state state = recall(handle);
    cublas_status status = state.real ? REAL(cublasSetWorkspace_v2)(handle, workspace, bytes)
                                      : verdict(state, (uintptr_t)workspace % WORKSPACE_ALIGNMENT == 0);
    struct cublas_state *kept = begin_change(handle, status);
    kept->has_workspace = true;
    kept->workspace = workspace;
    kept->workspace_bytes = workspace ? bytes : 0;
    return end_change(status);
}

GEMMLET_API cublas_status cublasSetPointerMode_v2(void *handle, int mode)
{
    struct cublas_state state = recall(handle);
    bool valid = mode == CUBLAS_POINTERS_ON_HOST || mode == CUBLAS_POINTERS_ON_DEVICE;
    cublas_status status = state.real ? REAL(cublasSetPointerMode_v2)(handle, mode) : verdict(state, valid);
    begin_change(handle, status)->pointer_mode = mode;
    return end_change(status);
}

GEMMLET_API cublas_status cublasGetPointerMode_v2(void *handle, int *mode)
{
    struct cublas_state state = recall(handle);
    return state.real ? REAL(cublasGetPointerMode_v2)(handle, mode) : give(state, mode, state.pointer_mode);
}

GEMMLET_API cublas_status cublasSetMathMode(void *handle, int mode)
{
    struct cublas_state state = recall(handle);
    bool valid = mode >= 0 && (mode & ~CUBLAS_MATH_FLAGS) <= CUBLAS_MATH_BF16X9;
    cublas_status status = state.real ? REAL(cublasSetMathMode)(handle, mode) : verdict(state, valid);
    begin_change(handle, status)->math_mode = mode;
    return end_change(status);
}

GEMMLET_API cublas_status cublasGetMathMode(void *handle, int *mode)
{
    struct cublas_state state = recall(handle);
    return state.real ? REAL(cublasGetMathMode)(handle, mode) : give(state, mode, state.math_mode);
}

/* The mode allows atomics, and gemmlet uses none. */
GEMMLET_API cublas_status cublasSetAtomicsMode(void *handle, int mode)
{
    struct cublas_state state = recall(handle);
    cublas_status status =
        state.real ? REAL(cublasSetAtomicsMode)(handle, mode) : verdict(state, mode == 0 || mode == 1);
    begin_change(handle, status)->atomics_mode = mode;
    return end_change(status);
}

GEMMLET_API cublas_status cublasGetAtomicsMode(void *handle, int *mode)
{
    struct cublas_state state = recall(handle);
    return state.real ? REAL(cublasGetAtomicsMode)(handle, mode) : give(state, mode, state.atomics_mode);
}

/* ---- For products ---- */

/* A real handle is asked each time, since code that opens cuBLAS by name changes it out of our sight. */
struct cublas_state cublas_state_of(void *handle)
{
    struct cublas_state state = recall(handle);
    if (!state.real)
        state.device = if_usable(state.device);
    if (!state.real || !state.device)
        return state;
    void *stream = NULL;
    if (REAL(cublasGetStream_v2)(handle, &stream) != CUBLAS_SUCCESS ||
        REAL(cublasGetPointerMode_v2)(handle, &state.pointer_mode) != CUBLAS_SUCCESS ||
        REAL(cublasGetMathMode)(handle, &state.math_mode) != CUBLAS_SUCCESS ||
        !state.device->arch->driver->is_current(state.device->arch))
        state.device = NULL;
    state.has_workspace = state.has_workspace && stream == state.stream;
    state.stream = stream;
    return state;
}

gemmlet_device *gemmlet_cublas_device(void *handle)
{
    return recall(handle).device;
}

void gemmlet_cublas_counts(uint64_t *served, uint64_t *passed_on)
{
    shim_counts(served, passed_on);
}
