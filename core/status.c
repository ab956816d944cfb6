/* Cleaning text for messages, each thread's latest error message, status names and the version. */
#include "core/status.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

int text_character_bytes(const char *text)
{
    static const unsigned least[] = {0, 0, 0xa0, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)text;
    if (*at < 0x80)
        return *at >= ' ' && *at != 0x7f;
    int bytes = *at >= 0xf8 ? 0 : *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : *at >= 0xc0 ? 2 : 0;
    unsigned code = *at & (0x7fU >> bytes);
    for (int i = 1; i < bytes; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    bool reserved = (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff || code > 0x10ffff;
    return code >= least[bytes] && !reserved ? bytes : 0;
}

void text_clean(char *text)
{
    while (*text) {
        int bytes = *text == '\n' || *text == '\t' ? 1 : text_character_bytes(text);
        if (bytes == 0)
            *text = '?';
        text += bytes;
    }
}

void text_clean_line(char *text)
{
    text_clean(text);
    while (*(text += strcspn(text, "\n\t")))
        *text = ' ';
}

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
