/* The cache folder. An entry is a file that holds the value and then its checksum. */
#include "core/disk_cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/hash.h"
#include "core/status.h"

enum { NAME_DIGITS = 16, LARGEST_ENTRY = 64 << 20, MOST_LINKS = 16 };

struct cache_key cache_key_of(const char *const *parts)
{
    XXH3_state_t state;
    XXH3_128bits_reset(&state);
    for (; *parts; parts++)
        XXH3_128bits_update(&state, *parts, strlen(*parts) + 1);
    XXH128_hash_t hash = XXH3_128bits_digest(&state);
    return (struct cache_key){hash.high64, hash.low64};
}

/* ---- Trust. Entries are run as code, so only what no one else could have written is used. ---- */

#define DISTRUST(path) FAIL(false, "%.800s belongs to another user, or others can write to it", path)

/* Whether no one else can change where a step on the way to the folder leads. In a sticky folder such as /tmp
 * only an entry's owner can, and a group with the user's own number is by custom that user's alone. */
static bool is_safe_step(const struct stat *status)
{
    uid_t user = geteuid();
    mode_t others = S_IWOTH | (user != 0 && status->st_gid == user && getegid() == user ? 0 : S_IWGRP);
    return (status->st_uid == user || status->st_uid == 0) &&
           (S_ISLNK(status->st_mode) || (status->st_mode & S_ISVTX) || !(status->st_mode & others));
}

/* Checks each step of an absolute path, and of every link on it, and makes the folders that are missing. It
 * starts at `home` if it can: whoever controls the way there controls the account already. */
// NOLINTNEXTLINE(misc-no-recursion): once for each link
static bool make_way(char *path, const char *home, int *links)
{
    size_t length = strlen(home),
           start = length && !strncmp(path, home, length) && path[length] == '/' ? length : 1;
    for (size_t end = start;; end += 1 + strcspn(path + end + 1, "/")) {
        struct stat status;
        char kept = path[end], link[PATH_MAX], target[PATH_MAX];
        path[end] = '\0';
        mkdir(path, S_IRWXU);
        if (fstatat(AT_FDCWD, path, &status, end == start ? 0 : AT_SYMLINK_NOFOLLOW) != 0)
            return FAIL(false, "%.800s cannot be made or reached", path);
        if (!is_safe_step(&status))
            return DISTRUST(path);
        if (S_ISLNK(status.st_mode)) {
            int bytes = (int)readlink(path, link, sizeof link);
            int folder = bytes > 0 && link[0] != '/' ? (int)(strrchr(path, '/') - path) + 1 : 0;
            if (bytes <= 0 || ++*links > MOST_LINKS ||
                snprintf(target, sizeof target, "%.*s%.*s", folder, path, bytes, link) >= PATH_MAX)
                return FAIL(false, "the link %.800s cannot be followed", path);
            if (!make_way(target, home, links))
                return false;
        }
        path[end] = kept;
        if (!kept)
            return true;
    }
}

static bool open_trusted(int folder, const char *name, int flags, int *file)
{
    struct stat status;
    *file = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | flags);
    if (*file < 0)
        return FAIL(false, "cannot open %.800s: %s", name, strerror(errno));
    if (fstat(*file, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH)))
        return true;
    close(*file);
    return DISTRUST(name);
}

static const char *absolute_path_in(const char *variable)
{
    const char *path = secure_getenv(variable);
    return path && path[0] == '/' ? path : "";
}

bool disk_cache_open(int *folder)
{
    const char *cache = absolute_path_in("XDG_CACHE_HOME"), *home = absolute_path_in("HOME");
    char path[PATH_MAX];
    if ((!*cache && !*home) || snprintf(path, sizeof path, "%s%s/gemmlet", *cache ? cache : home,
                                        *cache ? "" : "/.cache") >= PATH_MAX)
        return FAIL(false, "neither XDG_CACHE_HOME nor HOME is an absolute path");
    return make_way(path, home, &(int){0}) && open_trusted(AT_FDCWD, path, O_DIRECTORY, folder);
}

/* ---- Entries ---- */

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
    int folder, file;
    if (!disk_cache_open(&folder))
        return false;
    bool opened = open_trusted(folder, entry_name(key, name), O_NOFOLLOW, &file);
    close(folder);
    if (!opened)
        return false;
    bool sound = file_read_open(file, LARGEST_ENTRY, value) && value->bytes >= sizeof sum;
    futimens(file, NULL); /* its time of change is its time of last use */
    close(file);
    if (sound) {
        value->bytes -= sizeof sum;
        memcpy(&sum, value->data + value->bytes, sizeof sum);
        value->data[value->bytes] = '\0';
        if (sum == XXH3_64bits_withSeed(value->data, value->bytes, key.seed))
            return true;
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
    int folder;
    if (!disk_cache_open(&folder))
        return;
    uint64_t sum = XXH3_64bits_withSeed(value->data, value->bytes, key.seed);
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
