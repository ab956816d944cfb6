/* The input is data, which must come back from its code exactly; and it is a code, which must stay in its
 * buffers. */
#include "core/compress.h"

#include "tests/fuzz/fuzz.h"

static bool expands_to(const unsigned char *code, size_t code_bytes, const uint8_t *expected, size_t bytes)
{
    unsigned char *data = malloc(bytes + (bytes == 0));
    CHECK(data);
    bool sound = expand_bytes(code, code_bytes, data, bytes);
    CHECK(!sound || !expected || memcmp(data, expected, bytes) == 0);
    free(data);
    return sound;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    size_t code_bytes;
    unsigned char *code = compress_bytes(data, bytes, &code_bytes);
    CHECK(code && expands_to(code, code_bytes, data, bytes));
    CHECK(!expands_to(code, code_bytes, NULL, bytes + 1));
    CHECK(bytes == 0 || !expands_to(code, code_bytes, NULL, bytes - 1));
    free(code);
    if (bytes > 0 && expands_to(data + 1, bytes - 1, NULL, data[0]))
        CHECK(!expands_to(data + 1, bytes - 1, NULL, data[0] + 1U));
    return 0;
}
