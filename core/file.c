/* Reading and replacing whole files. */
#include "core/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "core/hash.h"

bool file_read_open(int file, size_t limit, struct file_text *text)
{
    *text = (struct file_text){0};
    for (size_t room = 0; text->bytes <= limit;) {
        if (text->bytes == room) {
            room = 2 * room + 65536;
            char *grown = realloc(text->data, room + 1);
            if (!grown)
                break;
            text->data = grown;
        }
        ssize_t got = TEMP_FAILURE_RETRY(read(file, text->data + text->bytes, room - text->bytes));
        if (got < 0)
            break;
        text->bytes += (size_t)got;
        text->data[text->bytes] = '\0';
        if (got == 0)
            return true;
    }
    int cause = text->bytes > limit ? EFBIG : errno;
    free(text->data);
    *text = (struct file_text){0};
    errno = cause;
    return false;
}

bool file_read(const char *path, size_t limit, struct file_text *text)
{
    *text = (struct file_text){0};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool done = file_read_open(file, limit, text);
    close(file);
    return done;
}

size_t file_write(int file, const void *data, size_t bytes)
{
    sigset_t too_large, blocked, pending;
    sigemptyset(&too_large);
    sigaddset(&too_large, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &too_large, &blocked);
    sigpending(&pending);
    size_t done = 0;
    for (ssize_t put; done < bytes; done += (size_t)put) {
        put = TEMP_FAILURE_RETRY(write(file, (const char *)data + done, bytes - done));
        if (put < 0)
            break;
    }
    if (done < bytes && errno == EFBIG && !sigismember(&pending, SIGXFSZ)) {
        sigtimedwait(&too_large, NULL, &(struct timespec){0});
        errno = EFBIG;
    }
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    return done;
}

bool file_publish(int folder, const char *name, mode_t mode, const void *data, size_t bytes)
{
    char draft[PATH_MAX + 32];
    struct timespec now = {0};
    timespec_get(&now, TIME_UTC);
    snprintf(draft, sizeof draft, "%s.%016" PRIx64, name, hash_bytes((uint64_t)gettid(), &now, sizeof now));
    int file = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return false;
    fchmod(file, mode); /* some file systems have no modes */
    bool written = file_write(file, data, bytes) == bytes && fsync(file) == 0;
    if (close(file) != 0 || !written || renameat(folder, draft, folder, name) != 0) {
        int cause = errno;
        unlinkat(folder, draft, 0);
        errno = cause;
        return false;
    }
    if (folder != AT_FDCWD)
        fsync(folder);
    return true;
}
