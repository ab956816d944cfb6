/* Stand-ins for the C library's calls that can fail.
 *
 * The allocator is replaced, not wrapped, so that the C library's own allocations fail too. The rest are
 * wrapped by the linker, and CMakeLists.txt lists them. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/robustness/faults/inject.h"

enum { MOST_BLOCKS = 4096 };

/* ---- The allocator ---- */

/* AddressSanitizer's, if it is there. It calls these before it is ready for code that it instruments. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))
#define REPLACES __attribute__((visibility("default"))) UNCHECKED
#define UNDERNEATH(name)                                                                       \
    extern __typeof__(name) asan_##name __asm__("__interceptor_" #name) __attribute__((weak)); \
    extern __typeof__(name) libc_##name __asm__("__libc_" #name)
#define NEXT(name) (asan_##name ? asan_##name : libc_##name)

void *memalign(size_t alignment, size_t bytes);
UNDERNEATH(malloc);
UNDERNEATH(calloc);
UNDERNEATH(realloc);
UNDERNEATH(memalign);
UNDERNEATH(free);

void lsan_ignore(const void *memory) __asm__("__lsan_ignore_object") __attribute__((weak));

static bool counting;
static struct holdings held;
static struct block {
    uintptr_t hidden; /* inverted, or LeakSanitizer would take it for a reference */
    size_t bytes;
} blocks[MOST_BLOCKS];

struct holdings take_holdings(void)
{
    struct holdings taken = held;
    held = (struct holdings){0};
    counting = true;
    return taken;
}

UNCHECKED static bool is_refused(void)
{
    if (!counting || !strikes(FAULT_MEMORY))
        return false;
    errno = ENOMEM;
    return true;
}

UNCHECKED static void *note(void *memory, size_t bytes)
{
    if (memory && counting && !faults_paused()) {
        CHECK(held.blocks < MOST_BLOCKS);
        blocks[held.blocks++] = (struct block){~(uintptr_t)memory, bytes};
        held.bytes += bytes;
    } else if (memory && counting && lsan_ignore) {
        lsan_ignore(memory); /* as it would by itself for the loader, if it could see who called */
    }
    return memory;
}

UNCHECKED static void strike_off(uintptr_t address)
{
    for (size_t i = held.blocks; i-- > 0;) {
        if (blocks[i].hidden == ~address) {
            held.bytes -= blocks[i].bytes;
            blocks[i] = blocks[--held.blocks];
            return;
        }
    }
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

REPLACES void *malloc(size_t bytes)
{
    return is_refused() ? NULL : note(NEXT(malloc)(bytes), bytes);
}

REPLACES void *calloc(size_t count, size_t bytes)
{
    return is_refused() ? NULL : note(NEXT(calloc)(count, bytes), count * bytes);
}

REPLACES void *realloc(void *old, size_t bytes)
{
    if (is_refused())
        return NULL;
    strike_off((uintptr_t)old);
    return note(NEXT(realloc)(old, bytes), bytes);
}

REPLACES int posix_memalign(void **memory, size_t alignment, size_t bytes)
{
    if (is_refused())
        return ENOMEM;
    *memory = note(NEXT(memalign)(alignment, bytes), bytes);
    return *memory ? 0 : ENOMEM;
}

/* AddressSanitizer's does not call malloc. */
REPLACES char *strdup(const char *text)
{
    size_t bytes = strlen(text) + 1;
    char *copy = malloc(bytes);
    return copy ? memcpy(copy, text, bytes) : NULL;
}

REPLACES void free(void *memory)
{
    strike_off((uintptr_t)memory);
    NEXT(free)(memory);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* ---- The rest ---- */

#define WRAPS(type, name, parameters)                     \
    type real_##name parameters __asm__("__real_" #name); \
    type wrap_##name parameters __asm__("__wrap_" #name); \
    type wrap_##name parameters

/* A function that gives `failure` and sets errno to `error`, or else makes the call. */
#define FAILS(type, name, parameters, arguments, failure, error)      \
    WRAPS(type, name, parameters)                                     \
    {                                                                 \
        if (!strikes((error) == ENOMEM ? FAULT_MEMORY : FAULT_OTHER)) \
            return real_##name arguments;                             \
        errno = error;                                                \
        return failure;                                               \
    }

FAILS(int, open, (const char *path, int flags, mode_t mode), (path, flags, mode), -1, EMFILE)
FAILS(int, openat, (int folder, const char *path, int flags, mode_t mode), (folder, path, flags, mode), -1,
      EMFILE)
FAILS(ssize_t, read, (int file, void *to, size_t bytes), (file, to, bytes), -1, EIO)
FAILS(ssize_t, pread, (int file, void *to, size_t bytes, off_t at), (file, to, bytes, at), -1, EIO)
FAILS(ssize_t, write, (int file, const void *from, size_t bytes), (file, from, bytes), -1, ENOSPC)
FAILS(ssize_t, pwrite, (int file, const void *from, size_t bytes, off_t at), (file, from, bytes, at), -1,
      ENOSPC)
FAILS(int, renameat, (int from, const char *old, int to, const char *name), (from, old, to, name), -1, EIO)
FAILS(int, flock, (int file, int operation), (file, operation), -1, ENOLCK)
FAILS(char *, mkdtemp, (char *pattern), (pattern), NULL, ENOSPC)
FAILS(int, memfd_create, (const char *name, unsigned flags), (name, flags), -1, EMFILE)
FAILS(int, ftruncate, (int file, off_t bytes), (file, bytes), -1, ENOMEM)
FAILS(int, mprotect, (void *start, size_t bytes, int access), (start, bytes, access), -1, ENOMEM)
FAILS(int, posix_spawnp,
      (pid_t * child, const char *program, const void *actions, const void *attributes, char **words,
       char **variables),
      (child, program, actions, attributes, words, variables), ENOMEM, ENOMEM)

/* No scenario outlives a crash, so none need wait for the disk. */
WRAPS(int, fsync, (int file))
{
    (void)file;
    if (!strikes(FAULT_OTHER))
        return 0;
    errno = EIO;
    return -1;
}

WRAPS(void *, mmap, (void *start, size_t bytes, int access, int flags, int file, off_t at))
{
    if (is_refused())
        return MAP_FAILED;
    held.mapped_bytes += flags & MAP_FIXED ? 0 : bytes;
    return real_mmap(start, bytes, access, flags, file, at);
}

WRAPS(int, munmap, (void *start, size_t bytes))
{
    held.mapped_bytes -= bytes;
    return real_munmap(start, bytes);
}

/* The loader fails as a whole, and what it keeps is its own. The real compilers stay out of reach. */
WRAPS(void *, dlopen, (const char *path, int flags))
{
    bool refused = strikes(FAULT_OTHER) || strstr(path, "/usr/local/cuda/") == path ||
                   strstr(path, "/opt/rocm/") == path;
    pause_faults(true);
    void *library = real_dlopen(refused ? "/a planted failure" : path, flags);
    pause_faults(false);
    return library;
}

WRAPS(void *, dlsym, (void *library, const char *name))
{
    pause_faults(true);
    void *address = real_dlsym(library, name);
    pause_faults(false);
    return address;
}

WRAPS(char *, dlerror, (void))
{
    pause_faults(true);
    char *text = real_dlerror();
    pause_faults(false);
    return text;
}

/* With no second thread, the nth call is the same in every run. */
WRAPS(int, pthread_create, (pthread_t * thread, const void *attributes, void *(*job)(void *), void *context))
{
    (void)thread, (void)attributes, (void)job, (void)context;
    return EAGAIN;
}
