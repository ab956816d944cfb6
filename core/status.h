/* Failing with a message, passing a failure up, and making text from outside safe to print. */
#ifndef GEMMLET_CORE_STATUS_H
#define GEMMLET_CORE_STATUS_H

#include <stdlib.h>

#include "gemmlet.h"

enum { STATUS_MESSAGE_SIZE = 1024 };

/* Sets this thread's gemmlet_last_error(). The arguments may include the previous message, and any bytes of a
 * user's: the message is cleaned as by text_clean. */
void status_set_message(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Sets the message and yields `status`: `return FAIL(GEMMLET_ERROR_DRIVER, "%s failed", what);` */
#define FAIL(status, ...) (status_set_message(__VA_ARGS__), (status))
#define REFUSE(...) FAIL(GEMMLET_ERROR_ARGUMENT, __VA_ARGS__)
#define UNSUPPORTED(...) FAIL(GEMMLET_ERROR_UNSUPPORTED, __VA_ARGS__)
#define BAD_FILE(...) FAIL(GEMMLET_ERROR_FILE, __VA_ARGS__)
#define NO_MEMORY(...) FAIL(GEMMLET_ERROR_MEMORY, "no host memory for " __VA_ARGS__)

/* Returns from the calling function if `call` fails. */
#define TRY(call)                       \
    do {                                \
        gemmlet_status tried_ = (call); \
        if (tried_ != GEMMLET_OK)       \
            return tried_;              \
    } while (0)

/* These return likewise: if an argument is NULL, and if calloc has no `bytes` for the thing that is named. */
#define NEED(pointer) TRY((pointer) ? GEMMLET_OK : REFUSE(#pointer " is NULL"))
#define ALLOCATE(pointer, bytes, ...) \
    TRY(((pointer) = calloc(1, bytes)) ? GEMMLET_OK : NO_MEMORY(__VA_ARGS__))

/* ---- Safe text: valid UTF-8, with nothing that steers a terminal, whatever the program's locale ---- */

/* The bytes of the character that starts here. 0 for a control, and for what UTF-8 or XML forbids. */
int text_character_bytes(const char *text);

/* Puts a question mark for each byte that is no part of such a character, but keeps newlines and tabs. */
void text_clean(char *text);

/* The same, with spaces for the newlines and tabs. */
void text_clean_line(char *text);

#endif
