/* Bytes kept between runs in the user's cache folder. A folder that is missing, full, read-only or not to be
 * trusted only makes every look-up miss. */
#ifndef GEMMLET_CORE_DISK_CACHE_H
#define GEMMLET_CORE_DISK_CACHE_H

#include <stdint.h>

#include "core/file.h"

/* Half of a hash names the entry and half seeds its checksum, so a wrong entry must match all 128 bits. */
struct cache_key {
    uint64_t name, seed;
};

/* `parts` ends with NULL. */
struct cache_key cache_key_of(const char *const *parts);

/* Gives the folder's descriptor, making the folder if need be. On failure, gemmlet_last_error() says why. */
bool disk_cache_open(int *folder);

bool disk_cache_recall(struct cache_key key, struct file_text *value);

/* Stores the value, and drops the least recently used until the folder holds at most `limit` bytes. */
void disk_cache_keep(struct cache_key key, const struct file_text *value, int64_t limit);

#endif
