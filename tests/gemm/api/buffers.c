/* Small arrays on the device, for tests whose results are known. */
#include "tests/gemm/api/buffers.h"

#include <stdlib.h>

#include "core/number.h"

static void *buffers[64];
static size_t buffer_count;

void *buffer_of(const void *host, size_t bytes)
{
    assert_true(buffer_count < COUNT_OF(buffers));
    void *memory = buffers[buffer_count++] = filled_memory(bytes, 0xff);
    MUST(host ? gemmlet_upload(device, memory, host, bytes) : GEMMLET_OK);
    return memory;
}

void buffers_release(void)
{
    while (buffer_count > 0)
        gemmlet_free(device, buffers[--buffer_count]);
}

void *buffer_of_runs(gemmlet_type type, int64_t count, int64_t run, const double *values, int64_t value_count)
{
    size_t bytes = (size_t)count * gemmlet_type_size(type);
    void *host = malloc(bytes);
    assert_non_null(host);
    for (int64_t i = 0; i < count; i++)
        number_store(type, host, (size_t)i, values[i / run % value_count]);
    void *memory = buffer_of(host, bytes);
    free(host);
    return memory;
}

void buffer_expect(const void *array, gemmlet_type type, int64_t count, const double *values)
{
    MUST(gemmlet_sync(device, NULL));
    void *host = fetch_bytes(array, (size_t)count * gemmlet_type_size(type));
    for (int64_t i = 0; i < count; i++) {
        double got = number_load(type, host, (size_t)i);
        if (got != values[i] && !(isnan(got) && isnan(values[i])))
            fault("element %d is %.9g, not %.9g", (int)i, got, values[i]);
    }
    free(host);
}
