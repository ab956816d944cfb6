/* Makes an epilogue's text into a function that the emulator can call, with the host's C compiler. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/file.h"
#include "core/library.h"
#include "core/process.h"
#include "core/status.h"
#include "gemm/module/kernels.h"

#define ENTRY "gemmlet_host_epilogue"

/* In a folder that only this user can enter. */
struct files {
    char folder[PATH_MAX - sizeof "/epilogue.so"], source[PATH_MAX], library[PATH_MAX], log[PATH_MAX];
};

static const char *variable_or(const char *name, const char *usual)
{
    const char *value = secure_getenv(name);
    return value && value[strspn(value, " ")] ? value : usual;
}

static gemmlet_status compile(const struct files *files, const char *source)
{
    const char *const options[] = {
        "-std=c11",    "-O1", "-ffp-contract=off", "-nostdinc", "-fPIC", "-shared", "-Wl,-z,defs",
        files->source, "-o",  files->library,      NULL};
    char command[PATH_MAX], *rest;
    const char *arguments[sizeof command / 2 + COUNT_OF(options)] = {NULL}, **last = arguments;
    snprintf(command, sizeof command, "%s", variable_or("CC", "cc"));
    for (*last = strtok_r(command, " ", &rest); *last;)
        *++last = strtok_r(NULL, " ", &rest);
    memcpy((void *)last, (const void *)options, sizeof options);

    if (!file_publish(AT_FDCWD, files->source, 0600, source, strlen(source)))
        return FAIL(GEMMLET_ERROR_FILE, "cannot write %s: %m", files->source);
    bool ran = process_run(arguments, files->log);
    if (!ran && (errno == ENOMEM || errno == EAGAIN))
        return FAIL(GEMMLET_ERROR_MEMORY, "cannot start \"%s\" to compile epilogue_source: %m", arguments[0]);
    if (!ran && errno != 0)
        return FAIL(
            GEMMLET_ERROR_UNSUPPORTED,
            "the emulator needs a C compiler for epilogue_source, but \"%s\" cannot be run (%m); install one, or set CC",
            arguments[0]);
    if (ran && access(files->library, F_OK) == 0)
        return GEMMLET_OK;
    struct file_text log;
    file_read(files->log, SIZE_MAX, &log);
    status_set_message("the epilogue does not compile: %s failed: %s", arguments[0],
                       log.bytes ? log.data : "it left no log");
    free(log.data);
    return GEMMLET_ERROR_ARGUMENT;
}

static gemmlet_status open_entry(const struct files *files, void **library, user_host_function **function)
{
    *library = dlopen(files->library, RTLD_NOW | RTLD_LOCAL);
    if (!*library) // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread
        return FAIL(GEMMLET_ERROR_FILE,
                    "cannot load the compiled epilogue (%s); TMPDIR must allow programs to run", dlerror());
    return library_bind(*library, &(struct library_symbol){ENTRY, (void *)function}, 1) ? GEMMLET_OK
                                                                                        : GEMMLET_ERROR_FILE;
}

gemmlet_status user_code_on_host(const struct user_code *code, bool wide, void **library,
                                 user_host_function **function)
{
    *function = code->host[wide];
    if (*function)
        return GEMMLET_OK;
    struct files files;
    const char *parent = variable_or("TMPDIR", "/tmp");
    snprintf(files.folder, sizeof files.folder, "%s/gemmlet-XXXXXX", parent);
    if (!mkdtemp(files.folder))
        return FAIL(GEMMLET_ERROR_FILE,
                    "cannot make a folder in %s to compile epilogue_source (%m); set TMPDIR", parent);
    snprintf(files.source, sizeof files.source, "%s/epilogue.c", files.folder);
    snprintf(files.library, sizeof files.library, "%s/epilogue.so", files.folder);
    snprintf(files.log, sizeof files.log, "%s/log", files.folder);
    char *source;
    gemmlet_status status = user_host_source(code, wide, ENTRY, &source);
    if (status == GEMMLET_OK)
        status = compile(&files, source);
    if (status == GEMMLET_OK)
        status = open_entry(&files, library, function);
    free(source);
    unlink(files.source);
    unlink(files.library);
    unlink(files.log);
    rmdir(files.folder);
    return status;
}
