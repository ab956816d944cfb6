/* Puts products on the device, and looks at its memory. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/specs.h"

gemmlet_status enqueue_spec(gemmlet_device *on, const struct check_spec *spec, const gemmlet_args *args)
{
    /* An argument that device memory replaces must not count, least of all by being 0. */
    double alpha = spec->device_alpha ? spec->alpha == 0 : spec->alpha;
    double beta = spec->device_beta ? spec->beta == 0 : spec->beta;
    return gemmlet_gemm_batched(on, spec->count, alpha, beta, args);
}

struct check *make_check(const struct check_spec *spec)
{
    struct check *check;
    MUST(check_create(device, spec, &check));
    return check;
}

void *filled_memory(size_t bytes, int byte)
{
    void *memory;
    MUST(gemmlet_alloc(device, bytes, &memory));
    MUST(device->arch->driver->fill(device->arch, NULL, memory, byte, bytes));
    MUST(gemmlet_sync(device, NULL));
    return memory;
}

unsigned char *fetch_bytes(const void *memory, size_t bytes)
{
    unsigned char *copy = malloc(bytes);
    MUST(copy ? GEMMLET_OK : GEMMLET_ERROR_MEMORY);
    MUST(gemmlet_download(device, copy, memory, bytes));
    return copy;
}

bool still_filled(const void *memory, size_t bytes, int byte)
{
    unsigned char *copy = fetch_bytes(memory, bytes);
    bool filled = copy[0] == byte && memcmp(copy, copy + 1, bytes - 1) == 0;
    free(copy);
    return filled;
}

uint64_t hash_output(const gemmlet_args *args, int64_t count)
{
    bool by_rows = args->c.layout == GEMMLET_ROW_MAJOR;
    int64_t lines = by_rows ? args->m : args->n, width = by_rows ? args->n : args->m;
    size_t bytes = (size_t)((count - 1) * args->c.stride + (lines - 1) * args->c.ld + width) *
                   gemmlet_type_size(args->c.type);
    unsigned char *copy = fetch_bytes(args->c.data, bytes);
    uint64_t hash = 0;
    for (size_t i = 0; i < bytes; i++)
        hash += random_at(copy[i], i);
    free(copy);
    return hash;
}
