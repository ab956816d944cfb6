/* cuBLAS's handles and their settings. */
#include <pthread.h>
#include <stdlib.h>

#include "gemm/compat/cublas/cublas.h"

enum { WORKSPACE_ALIGNMENT = 256 };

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
struct cublas_state cublas_recall(const void *handle)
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

/* Puts a record, or for NULL nothing, in place of the handle's. Even a new handle has one, if the real cuBLAS
 * has destroyed another at its address out of our sight. */
static void replace(const void *handle, struct record *record)
{
    pthread_mutex_lock(&table_lock);
    struct record **link = link_to(handle), *old = *link, *rest = old ? old->next : NULL;
    if (record)
        record->next = rest;
    *link = record ? record : rest;
    pthread_mutex_unlock(&table_lock);
    free(old);
}

/* ---- cuBLAS's calls ---- */

/* The status of a call on a handle in this `state`: the real cuBLAS's, or else by whether it is valid. */
#define STATUS_OF(name, valid, ...)                           \
    (state.real      ? REAL(name, state.library, __VA_ARGS__) \
     : !state.device ? CUBLAS_NOT_INITIALIZED                 \
     : (valid)       ? CUBLAS_SUCCESS                         \
                     : CUBLAS_INVALID_VALUE)

GEMMLET_API cublas_status cublasCreate_v2(void **handle)
{
    static struct shim_symbol symbol = {"cublasCreate_v2", NULL};
    struct record *record = malloc(sizeof *record);
    if (!record)
        return CUBLAS_ALLOC_FAILED;
    __typeof__(&cublasCreate_v2) create = (__typeof__(create))cublas_next(&symbol, NULL, SHIM_CALLER);
    cublas_status status = create ? create(handle) : handle ? CUBLAS_SUCCESS : CUBLAS_INVALID_VALUE;
    gemmlet_device *device = status == CUBLAS_SUCCESS ? cublas_current_device() : NULL;
    if (status != CUBLAS_SUCCESS || (!create && !device)) {
        free(record);
        return status != CUBLAS_SUCCESS ? status : CUBLAS_NOT_INITIALIZED;
    }
    *handle = create ? *handle : record;
    *record = (struct record){NULL, *handle, {.real = create, .library = (shim_function)create, device}};
    replace(*handle, record);
    return CUBLAS_SUCCESS;
}

GEMMLET_API cublas_status cublasDestroy_v2(void *handle)
{
    struct cublas_state state = cublas_recall(handle);
    replace(handle, NULL);
    if (!state.real && state.device && cublas_is_alive(state.device))
        state.device->arch->driver->wait(state.device->arch); /* as cuBLAS does */
    return STATUS_OF(cublasDestroy_v2, true, handle);
}

GEMMLET_API cublas_status cublasSetStream_v2(void *handle, void *stream)
{
    struct cublas_state state = cublas_recall(handle);
    cublas_status status = STATUS_OF(cublasSetStream_v2, true, handle, stream);
    struct cublas_state *kept = begin_change(handle, status);
    kept->stream = stream;
    kept->workspace = (struct cublas_workspace){0}; /* as in cuBLAS, even if the stream is the same */
    return end_change(status);
}

GEMMLET_API cublas_status cublasSetWorkspace_v2(void *handle, void *memory, size_t bytes)
{
    struct cublas_state state = cublas_recall(handle);
    bool aligned = (uintptr_t)memory % WORKSPACE_ALIGNMENT == 0;
    cublas_status status = STATUS_OF(cublasSetWorkspace_v2, aligned, handle, memory, bytes);
    struct cublas_workspace given = {memory, bytes, 0}, none = {.flags = GEMMLET_NO_SCRATCH};
    begin_change(handle, status)->workspace = memory && bytes ? given : none;
    return end_change(status);
}

#define SETTER(name, member, valid)                                  \
    GEMMLET_API cublas_status name(void *handle, int mode)           \
    {                                                                \
        struct cublas_state state = cublas_recall(handle);           \
        cublas_status status = STATUS_OF(name, valid, handle, mode); \
        begin_change(handle, status)->member = mode;                 \
        return end_change(status);                                   \
    }

#define GETTER(name, member)                                                                         \
    GEMMLET_API cublas_status name(void *handle, __typeof__((struct cublas_state){0}.member) *value) \
    {                                                                                                \
        struct cublas_state state = cublas_recall(handle);                                           \
        if (!state.real && state.device && value)                                                    \
            *value = state.member;                                                                   \
        return STATUS_OF(name, value, handle, value);                                                \
    }

SETTER(cublasSetPointerMode_v2, pointer_mode,
       mode == CUBLAS_POINTERS_ON_HOST || mode == CUBLAS_POINTERS_ON_DEVICE)
SETTER(cublasSetMathMode, math_mode, mode >= 0 && (mode & ~CUBLAS_MATH_FLAGS) <= CUBLAS_MATH_BF16X9)
SETTER(cublasSetAtomicsMode, atomics_mode, mode == 0 || mode == 1) /* it allows atomics; gemmlet uses none */
SETTER(cublasSetSmCountTarget, sm_target, mode >= 0)
GETTER(cublasGetStream_v2, stream)
GETTER(cublasGetPointerMode_v2, pointer_mode)
GETTER(cublasGetMathMode, math_mode)
GETTER(cublasGetAtomicsMode, atomics_mode)
GETTER(cublasGetSmCountTarget, sm_target)

/* ---- For products ---- */

/* Calls a getter of the library that made the handle. */
static bool ask(const char *name, shim_function library, void *handle, void *value)
{
    cublas_status (*get)(void *, void *) = (cublas_status (*)(void *, void *))shim_beside(name, library);
    return get && get(handle, value) == CUBLAS_SUCCESS;
}

/* A real handle is asked each time, since code that opens cuBLAS by name changes it out of our sight. */
struct cublas_state cublas_state_of(void *handle)
{
    struct cublas_state state = cublas_recall(handle);
    state.device = cublas_revive(state.device);
    if (!state.real)
        state.device = cublas_if_usable(state.device);
    if (!state.real || !state.device)
        return state;
    state.device = cublas_if_current(state.device);
    void *stream = NULL;
    if (!ask("cublasGetStream_v2", state.library, handle, &stream) ||
        !ask("cublasGetPointerMode_v2", state.library, handle, &state.pointer_mode) ||
        !ask("cublasGetMathMode", state.library, handle, &state.math_mode))
        state.device = NULL;
    ask("cublasGetSmCountTarget", state.library, handle, &state.sm_target); /* which an old cuBLAS lacks */
    state.workspace = stream == state.stream ? state.workspace : (struct cublas_workspace){0};
    state.stream = stream;
    return state;
}

gemmlet_device *gemmlet_cublas_device(void *handle)
{
    return cublas_revive(cublas_recall(handle).device);
}

void gemmlet_cublas_counts(uint64_t *served, uint64_t *passed_on)
{
    shim_counts(served, passed_on);
}
