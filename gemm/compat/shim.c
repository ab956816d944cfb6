/* What a library needs to stand in for another: messages, settings, a device and counts. */
#include "gemm/compat/shim.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/hash.h"

/* ---- Messages and settings ---- */

enum { MOST_LINES = 16, LONGEST_LINE = 2048 };

static bool verbose;

bool shim_is_on(const char *variable)
{
    const char *text = getenv(variable);
    return text && *text && strcmp(text, "0") != 0;
}

__attribute__((constructor)) static void read_verbose(void)
{
    verbose = shim_is_on("GEMMLET_VERBOSE");
}

/* Whether a line is new, and among the first few. */
static bool is_news(_Atomic uint64_t seen[MOST_LINES], const char *line)
{
    uint64_t hash = hash_bytes(0, line, strlen(line)) | 1;
    for (int i = 0; i < MOST_LINES; i++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&seen[i], &found, hash) || found == hash)
            return found == 0;
    }
    return false;
}

void shim_say(enum shim_message kind, const char *format, ...)
{
    static _Atomic uint64_t seen[SHIM_NOTE][MOST_LINES];
    if (kind != SHIM_WARNING && !verbose)
        return;
    char line[LONGEST_LINE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (kind == SHIM_NOTE || is_news(seen[kind], line)) /* in one write, since ranks may share the stream */
        fprintf(stderr, "%s: %s\n", shim_name, line);
}

int64_t shim_setting(const char *variable, int64_t least, int64_t most, int64_t fallback)
{
    const char *text = getenv(variable);
    if (!text || !*text)
        return fallback;
    char *end;
    double value = strtod(text, &end); /* so that 4e9 will do */
    if (!*end && value >= (double)least && value <= (double)most && value == (double)(int64_t)value)
        return (int64_t)value;
    shim_say(SHIM_WARNING,
             "%s is \"%.64s\", but must be a whole number from %" PRId64 " to %" PRId64 "; using %" PRId64,
             variable, text, least, most, fallback);
    return fallback;
}

gemmlet_device *shim_open(const char *name)
{
    /* A device's insides are no part of libgemmlet's ABI. */
    if (strcmp(gemmlet_version(), GEMMLET_VERSION) != 0) {
        shim_say(SHIM_WARNING, "using no GPU: libgemmlet is version %s, but must be " GEMMLET_VERSION,
                 gemmlet_version());
        return NULL;
    }
    gemmlet_device *device;
    gemmlet_status status = gemmlet_open(name, &device);
    const char *asked = getenv("GEMMLET_DEVICE");
    bool just_absent = status == GEMMLET_ERROR_NO_DEVICE && !(asked && *asked);
    if (status != GEMMLET_OK)
        shim_say(just_absent ? SHIM_NOTE : SHIM_WARNING, "using no GPU: %s", gemmlet_last_error());
    else
        shim_say(SHIM_NOTE, "using %s (%s)", device->arch->info.name, device->arch->info.model);
    return device;
}

bool shim_is_lost(const gemmlet_device *device)
{
    return device->arch->driver->is_lost && device->arch->driver->is_lost(device->arch);
}

/* ---- Counts ---- */

static _Atomic uint64_t served_calls, passed_calls;

void shim_count(const char *reason)
{
    atomic_fetch_add_explicit(reason ? &passed_calls : &served_calls, 1, memory_order_relaxed);
    if (reason)
        shim_say(SHIM_REASON, "not serving a call: %s", reason);
}

void shim_counts(uint64_t *served, uint64_t *passed_on)
{
    if (served)
        *served = served_calls;
    if (passed_on)
        *passed_on = passed_calls;
}

/* A preloaded library is also in every shell and launcher on the way to the program. Those stay quiet. */
__attribute__((destructor)) static void note_counts(void)
{
    if (served_calls || passed_calls)
        shim_say(SHIM_NOTE, "served %" PRIu64 " calls, passed on %" PRIu64, served_calls, passed_calls);
}
