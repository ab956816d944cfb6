/* Finds an epilogue by its name or its text. Those that are built in have the first numbers. */
#include "gemm/module/user_code.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/status.h"
#include "gemm/module/images.h"
#include "gemm/problem/types.h"

/* The list grows only at its head, so products read it without a lock. */
struct user_text {
    struct user_text *next;
    struct user_code code;
    int custom;
    uint64_t hash;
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
        return FAIL(GEMMLET_ERROR_UNSUPPORTED,
                    "epilogue_name is \"%s\", which was not built for %s: add that to GEMMLET_EPILOGUE_TYPES",
                    name, kernel_type_name(type));
    }
    status_set_message("epilogue_name is \"%.100s\", but this build's GEMMLET_EPILOGUES has%s", name,
                       built_in()->epilogue_count ? " only" : " none");
    for (int i = 0; i < built_in()->epilogue_count; i++)
        status_set_message("%s%s \"%s\"", gemmlet_last_error(), i ? "," : "", built_in()->epilogues[i].name);
    return GEMMLET_ERROR_UNSUPPORTED;
}

static int find_text(const gemmlet_device *device, const char *text, uint64_t hash)
{
    for (const struct user_text *known = device->texts; known; known = known->next)
        if (known->hash == hash && strcmp(known->text, text) == 0)
            return known->custom;
    return 0;
}

gemmlet_status user_code_number(gemmlet_device *device, const gemmlet_args *args, enum arch_type type,
                                bool may_add, int *custom)
{
    if (args->epilogue_name)
        return find_name(args->epilogue_name, type, custom);
    const char *text = args->epilogue_source;
    size_t bytes = strlen(text) + 1;
    uint64_t hash = hash_bytes(0, text, bytes);
    *custom = find_text(device, text, hash);
    if (*custom || !may_add)
        return GEMMLET_OK;

    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* so that no text gets two numbers */
    pthread_mutex_lock(&lock);
    *custom = find_text(device, text, hash);
    struct user_text *head = device->texts, *fresh = *custom ? NULL : malloc(sizeof *fresh + bytes);
    if (fresh) {
        *custom = 1 + (head ? head->custom : built_in()->epilogue_count);
        *fresh = (struct user_text){head, {.name = "epilogue_source", .text = fresh->text}, *custom, hash};
        memcpy(fresh->text, text, bytes);
        device->texts = fresh;
    }
    pthread_mutex_unlock(&lock);
    return *custom ? GEMMLET_OK
                   : FAIL(GEMMLET_ERROR_MEMORY, "no host memory for the %zu bytes of epilogue_source", bytes);
}

const struct user_code *user_code_of(const gemmlet_device *device, int custom)
{
    if (custom <= built_in()->epilogue_count)
        return custom ? &built_in()->epilogues[custom - 1] : NULL;
    const struct user_text *known = device->texts;
    while (known->custom != custom)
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
