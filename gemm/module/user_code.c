/* Finds an epilogue by its name or its text. Those that are built in have the first numbers. */
#include "gemm/module/kernels.h"

#include <limits.h>
#include <stdlib.h>

#include "core/status.h"
#include "gemm/module/images.h"
#include "gemm/problem/types.h"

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

gemmlet_status user_code_number(gemmlet_device *device, const gemmlet_args *args, enum arch_type type,
                                bool may_add, int *custom)
{
    if (args->epilogue_name)
        return find_name(args->epilogue_name, type, custom);
    const char *text = args->epilogue_source;
    int number = built_in()->epilogue_count + 1;
    pthread_mutex_lock(&device->lock);
    struct user_text **at = &device->texts;
    for (; *at && strcmp((*at)->text, text) != 0; at = &(*at)->next)
        number++;
    struct user_text *fresh = !*at && may_add ? calloc(1, sizeof *fresh + strlen(text) + 1) : NULL;
    if (fresh) {
        fresh->code =
            (struct user_code){"epilogue_source", .text = memcpy(fresh->text, text, strlen(text) + 1)};
        *at = fresh;
    }
    *custom = *at ? number : INT_MAX;
    pthread_mutex_unlock(&device->lock);
    if (may_add && *custom == INT_MAX)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for the %zu bytes of epilogue_source",
                    strlen(text));
    return GEMMLET_OK;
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
