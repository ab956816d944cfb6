/* Puts new values into the text of gemm/family/rates_sm_90a.h, and leaves its comments where they stand. */
#include "tools/calibrate/rates_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/status.h"

enum { ENTRY_SIZE = 80 };

#define RATE_OPENING(name, value) "X(" #name ",",
static const char *const openings[RATE_COUNT] = {RATES(RATE_OPENING)};

void rates_round(union rate_list *rates)
{
    for (int i = 0; i < RATE_COUNT; i++) {
        char digits[ENTRY_SIZE];
        snprintf(digits, sizeof digits, "%.3g", rates->at[i]);
        rates->at[i] = strtod(digits, NULL);
    }
}

static gemmlet_status write_entries(const char *text, const union rate_list *rates, char *to)
{
    for (int i = 0; i < RATE_COUNT; i++) {
        const char *start = strstr(text, openings[i]), *end = start ? strchr(start, ')') : NULL;
        if (!end)
            return FAIL(GEMMLET_ERROR_FILE, "it lacks '%s ...)', so this program was built from another list",
                        openings[i]);
        end += 1 + strspn(end + 1, " ");
        char entry[ENTRY_SIZE];
        snprintf(entry, sizeof entry, "%s %g)%s", openings[i], rates->at[i], *end == '\n' ? "" : " ");
        int width = *end == '/' ? (int)(end - start) : 0; /* up to a comment */
        to += sprintf(to, "%.*s%-*s", (int)(start - text), text, width, entry);
        text = end;
    }
    memcpy(to, text, strlen(text) + 1);
    return GEMMLET_OK;
}

gemmlet_status rates_rewrite(const char *text, const union rate_list *rates, char **result)
{
    /* A new entry is as wide as the old one, or else under ENTRY_SIZE. */
    *result = malloc(strlen(text) + 1 + (size_t)RATE_COUNT * ENTRY_SIZE);
    if (!*result)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for the new rates");
    gemmlet_status status = write_entries(text, rates, *result);
    if (status != GEMMLET_OK) {
        free(*result);
        *result = NULL;
    }
    return status;
}
