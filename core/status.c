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
    switch (status) {
    case GEMMLET_OK:
        return "success";
    case GEMMLET_ERROR_ARGUMENT:
        return "invalid argument";
    case GEMMLET_ERROR_UNSUPPORTED:
        return "not supported";
    case GEMMLET_ERROR_NO_DEVICE:
        return "no device";
    case GEMMLET_ERROR_MEMORY:
        return "out of memory";
    case GEMMLET_ERROR_DRIVER:
        return "driver error";
    case GEMMLET_ERROR_FILE:
        return "file error";
    }
    return "unknown status";
}

const char *gemmlet_version(void)
{
    return GEMMLET_VERSION;
}
