/* Status names, the version, and each thread's latest error message. */
#include "core/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/text.h"

static _Thread_local char message[STATUS_MESSAGE_SIZE];

void status_set_message(const char *format, ...)
{
    char text[STATUS_MESSAGE_SIZE]; /* apart from `message`, which may be an argument */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_clean(text);
    memcpy(message, text, strlen(text) + 1);
}

const char *gemmlet_last_error(void)
{
    return message;
}

const char *gemmlet_status_string(gemmlet_status status)
{
    static const char *const names[] = {
        [GEMMLET_OK] = "success",
        [GEMMLET_ERROR_ARGUMENT] = "invalid argument",
        [GEMMLET_ERROR_UNSUPPORTED] = "not supported",
        [GEMMLET_ERROR_NO_DEVICE] = "no device",
        [GEMMLET_ERROR_MEMORY] = "out of memory",
        [GEMMLET_ERROR_DRIVER] = "driver error",
        [GEMMLET_ERROR_FILE] = "file error",
    };
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "unknown status";
}

const char *gemmlet_version(void)
{
    return GEMMLET_VERSION;
}
