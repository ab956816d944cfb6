/* The cache folder. An entry is a file that holds the value and then its checksum. */
#include "core/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/hash.h"

enum { NAME_DIGITS = 16, LARGEST_ENTRY = 64 << 20 };

struct cache_key cache_key_of(const char *const *parts)
{
    struct cache_key key = {1, 2};
    for (; *parts; parts++)
        key = (struct cache_key){hash_bytes(key.name, *parts, strlen(*parts)),
                                 hash_bytes(key.seed, *parts, strlen(*parts))};
    return key;
}

/* Entries are run as code, so only what no one else could have written is opened. -1 otherwise. */
static int open_trusted(int folder, const char *name, int flags)
{
    struct stat status;
    int file = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | flags);
    if (file < 0 ||
        (fstat(file, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH))))
        return file;
    close(file);
    return -1;
}

static int open_folder(void)
{
    const char *cache = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    bool named = cache && cache[0] == '/';
    char path[PATH_MAX];
    if ((!named && (!home || home[0] != '/')) ||
        snprintf(path, sizeof path, "%s%s/gemmlet", named ? cache : home, named ? "" : "/.cache") >= PATH_MAX)
        return -1;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    mkdir(path, S_IRWXU);
    return open_trusted(AT_FDCWD, path, O_DIRECTORY);
}

static const char *entry_name(struct cache_key key, char name[NAME_DIGITS + 1])
{
    snprintf(name, NAME_DIGITS + 1, "%016" PRIx64, key.name);
    return name;
}

bool disk_cache_recall(struct cache_key key, struct file_text *value)
{
    char name[NAME_DIGITS + 1];
    uint64_t sum;
    *value = (struct file_text){0};
    int folder = open_folder();
    if (folder < 0)
        return false;
    int file = open_trusted(folder, entry_name(key, name), O_NOFOLLOW);
    close(folder);
    if (file < 0)
        return false;
    bool sound = file_read_open(file, LARGEST_ENTRY, value) && value->bytes >= sizeof sum;
    futimens(file, NULL); /* its time of change is its time of last use */
    close(file);
    if (sound) {
        value->bytes -= sizeof sum;
        sum = hash_bytes(key.seed, value->data, value->bytes);
        if (memcmp(value->data + value->bytes, &sum, sizeof sum) == 0) {
            value->data[value->bytes] = '\0';
            return true;
        }
    }
    free(value->data);
    *value = (struct file_text){0};
    return false;
}

/* Drafts that a killed writer left count as entries. False once nothing needs to go, or nothing can. */
static bool drop_oldest(int folder, DIR *listing, int64_t limit)
{
    char oldest[NAME_MAX + 1] = "";
    time_t oldest_time = 0;
    int64_t total = 0;
    rewinddir(listing);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;
        if (strspn(entry->d_name, "0123456789abcdef") != NAME_DIGITS ||
            fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
            continue;
        total += status.st_size;
        if (!oldest[0] || status.st_mtime < oldest_time) {
            snprintf(oldest, sizeof oldest, "%s", entry->d_name);
            oldest_time = status.st_mtime;
        }
    }
    return total > limit && unlinkat(folder, oldest, 0) == 0;
}

void disk_cache_keep(struct cache_key key, const struct file_text *value, int64_t limit)
{
    char name[NAME_DIGITS + 1];
    int folder = open_folder();
    if (folder < 0)
        return;
    uint64_t sum = hash_bytes(key.seed, value->data, value->bytes);
    char *entry = malloc(value->bytes + sizeof sum);
    if (entry) {
        memcpy(mempcpy(entry, value->data, value->bytes), &sum, sizeof sum);
        file_publish(folder, entry_name(key, name), S_IRUSR | S_IWUSR, entry, value->bytes + sizeof sum);
    }
    free(entry);
    DIR *listing = fdopendir(folder);
    if (!listing) {
        close(folder);
        return;
    }
    while (drop_oldest(folder, listing, limit))
        continue;
    closedir(listing);
}
