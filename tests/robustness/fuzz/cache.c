/* The input is damage to a cache entry: a byte to add to its length, and then pairs of a position and the
 * bits to flip there. The entry is recalled only if it is whole. */
#include <inttypes.h>
#include <limits.h>

#include "core/disk_cache.h"
#include "tests/robustness/fuzz/fuzz.h"

enum { VALUE_BYTES = 45, ROOM = 128 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static struct file_text whole;
    static char path[PATH_MAX + 32], value[VALUE_BYTES + 1] = "a value that is not a whole number of words..";
    struct cache_key key = cache_key_of((const char *[]){"a key", NULL});
    if (!whole.data) {
        CHECK(setenv("HOME", scratch_folder(), 1) == 0 && setenv("XDG_CACHE_HOME", scratch_folder(), 1) == 0);
        snprintf(path, sizeof path, "%s/gemmlet/%016" PRIx64, scratch_folder(), key.name);
        disk_cache_keep(key, &(struct file_text){value, VALUE_BYTES}, ROOM);
        whole = read_file(path);
    }

    unsigned char entry[ROOM] = {0};
    size_t length = bytes > 0 ? (whole.bytes + data[0]) % ROOM : whole.bytes;
    memcpy(entry, whole.data, whole.bytes);
    for (size_t i = 1; i + 1 < bytes; i += 2)
        entry[data[i] % ROOM] ^= data[i + 1];
    write_file(path, entry, length);

    struct file_text text;
    bool is_whole = length == whole.bytes && memcmp(entry, whole.data, length) == 0;
    CHECK(disk_cache_recall(key, &text) == is_whole);
    CHECK(is_whole ? text.bytes == VALUE_BYTES && strcmp(text.data, value) == 0 : !text.data);
    free(text.data);
    return 0;
}
