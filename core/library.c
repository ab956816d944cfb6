/* Opening a shared library at run time, and filling a table of its functions. */
#include "core/library.h"

#include "core/status.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *open_under(const char *root, const char *const *sonames)
{
    void *library = NULL;
    for (; root && *root && *sonames && !library; sonames++) {
        for (int wide = 1; wide >= 0 && !library; wide--) {
            char path[PATH_MAX];
            if (snprintf(path, sizeof path, "%s/%s/%s", root, wide ? "lib64" : "lib", *sonames) < PATH_MAX)
                library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
        }
    }
    return library;
}

void *library_open(const char *const *sonames, const char *const *variables, const char *root)
{
    void *library = NULL;
    for (; variables && *variables && !library; variables++)
        library = open_under(secure_getenv(*variables), sonames);

    char reason[STATUS_MESSAGE_SIZE / 2] = "";
    for (const char *const *soname = sonames; *soname && !library; soname++) {
        library = dlopen(*soname, RTLD_LAZY | RTLD_LOCAL);
        if (!library && soname == sonames)
            snprintf(reason, sizeof reason, "%s", dlerror());
    }

    if (!library)
        library = open_under(root, sonames);
    if (!library)
        status_set_message("%s", reason);
    return library;
}

bool library_bind(void *library, const struct library_symbol *symbols, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address)
            return FAIL(false, "it has no %s", symbols[i].name);
        memcpy(symbols[i].slot, &address, sizeof address);
    }
    return true;
}

bool library_start(_Atomic bool *started, bool (*start)(void))
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (*started)
        return true;
    pthread_mutex_lock(&lock);
    bool ready = *started = *started || start();
    pthread_mutex_unlock(&lock);
    return ready;
}

bool library_path(void *library, char path[PATH_MAX])
{
    struct link_map *map = NULL;
    return dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 && realpath(map->l_name, path);
}
