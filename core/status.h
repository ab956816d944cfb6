/* Failing with a message, and passing a failure up. */
#ifndef GEMMLET_CORE_STATUS_H
#define GEMMLET_CORE_STATUS_H

#include "gemmlet.h"

enum { STATUS_MESSAGE_SIZE = 1024 };

/* Sets this thread's gemmlet_last_error(). The arguments may include the previous message, and any bytes of a
 * user's: the message is cleaned as by text_clean. */
void status_set_message(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Sets the message and yields `status`: `return FAIL(GEMMLET_ERROR_ARGUMENT, "m is %d, ...", m);` */
#define FAIL(status, ...) (status_set_message(__VA_ARGS__), (status))

/* Returns from the calling function if `call` fails. */
#define TRY(call)                       \
    do {                                \
        gemmlet_status tried_ = (call); \
        if (tried_ != GEMMLET_OK)       \
            return tried_;              \
    } while (0)

#endif
