/* The user's own epilogues: finding one by its name or its text, and compiling one for the emulator. */
#include "gemm/module/kernels.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/file.h"
#include "core/process.h"
#include "core/status.h"
#include "gemm/module/images.h"
#include "gemm/problem/types.h"

/* ---- Numbers. Those that are built in have the first. ---- */

/* The list grows only at its end, so whoever has a text's number may walk to it without the lock. */
struct user_text {
    struct user_text *next;
    struct user_code code;
    char text[];
};

static gemmlet_status find_name(const char *name, enum arch_type type, int *custom)
{
    for (int i = 0; i < built_in()->epilogue_count; i++) {
        if (strcmp(built_in()->epilogues[i].name, name) != 0)
            continue;
        *custom = i + 1;
        if (built_in()->epilogues[i].types >> type & 1)
            return GEMMLET_OK;
        return UNSUPPORTED("epilogue_name \"%s\" was not built for %s: add that to GEMMLET_EPILOGUE_TYPES",
                           name, kernel_type_name(type));
    }
    status_set_message("epilogue_name is \"%.100s\", but this build's GEMMLET_EPILOGUES has%s", name,
                       built_in()->epilogue_count ? " only" : " none");
    for (int i = 0; i < built_in()->epilogue_count; i++)
        status_set_message("%s%s \"%s\"", gemmlet_last_error(), i ? "," : "", built_in()->epilogues[i].name);
    return GEMMLET_ERROR_UNSUPPORTED;
}

gemmlet_status user_code_number(gemmlet_device *device, const gemmlet_args *args, enum arch_type type,
                                bool may_add, int *custom)
{
    if (args->epilogue_name)
        return find_name(args->epilogue_name, type, custom);
    const char *text = args->epilogue_source;
    size_t bytes = strlen(text) + 1;
    int number = built_in()->epilogue_count + 1;
    pthread_mutex_lock(&device->lock);
    struct user_text **at = &device->texts;
    for (; *at && strcmp((*at)->text, text) != 0; at = &(*at)->next)
        number++;
    if (!*at && may_add) {
        *at = calloc(1, sizeof **at + bytes);
        if (*at)
            (*at)->code = (struct user_code){"epilogue_source", .text = memcpy((*at)->text, text, bytes)};
    }
    *custom = *at ? number : INT_MAX;
    pthread_mutex_unlock(&device->lock);
    return may_add && *custom == INT_MAX ? NO_MEMORY("the %zu bytes of epilogue_source", bytes) : GEMMLET_OK;
}

const struct user_code *user_code_of(const gemmlet_device *device, int custom)
{
    if (custom <= built_in()->epilogue_count)
        return custom ? &built_in()->epilogues[custom - 1] : NULL;
    const struct user_text *known = device->texts;
    while (--custom > built_in()->epilogue_count)
        known = known->next;
    return &known->code;
}

void user_codes_close(gemmlet_device *device)
{
    for (struct user_text *known = device->texts, *next; known; known = next) {
        next = known->next;
        free(known);
    }
}

/* ---- Host code, from the host's C compiler ---- */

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
        return BAD_FILE("cannot write %s: %m", files->source);
    bool ran = process_run(arguments, files->log);
    if (!ran && (errno == ENOMEM || errno == EAGAIN))
        return FAIL(GEMMLET_ERROR_MEMORY, "cannot start \"%s\" to compile epilogue_source: %m", arguments[0]);
    if (!ran && errno != 0)
        return UNSUPPORTED(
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
        return BAD_FILE("cannot make a folder in %s to compile epilogue_source (%m); set TMPDIR", parent);
    snprintf(files.source, sizeof files.source, "%s/epilogue.c", files.folder);
    snprintf(files.library, sizeof files.library, "%s/epilogue.so", files.folder);
    snprintf(files.log, sizeof files.log, "%s/log", files.folder);
    char *source;
    gemmlet_status status = user_host_source(code, wide, ENTRY, &source);
    if (status == GEMMLET_OK)
        status = compile(&files, source);
    *library = status == GEMMLET_OK ? dlopen(files.library, RTLD_NOW | RTLD_LOCAL) : NULL;
    *function = *library ? (user_host_function *)dlsym(*library, ENTRY) : NULL;
    if (status == GEMMLET_OK && !*function)
        status = BAD_FILE("cannot load the epilogue (%s); TMPDIR must allow programs to run", dlerror());
    free(source);
    unlink(files.source);
    unlink(files.library);
    unlink(files.log);
    rmdir(files.folder);
    return status;
}
