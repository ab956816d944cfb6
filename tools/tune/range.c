/* Reads ranges of whole numbers. */
#include "tools/tune/range.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/status.h"

static gemmlet_status read_number(const char **text, int64_t least, int64_t most, int64_t *value)
{
    char *end;
    if (!isdigit((unsigned char)**text))
        return **text ? FAIL(GEMMLET_ERROR_ARGUMENT, "a whole number is missing before '%.40s'", *text)
                      : FAIL(GEMMLET_ERROR_ARGUMENT, "a whole number is missing at the end");
    *value = strtoll(*text, &end, 10);
    if (*value < least || *value > most)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "%.*s is not from %" PRId64 " to %" PRId64, (int)(end - *text),
                    *text, least, most);
    *text = end;
    return GEMMLET_OK;
}

gemmlet_status range_read(const char **text, int64_t least, int64_t most, struct range *range)
{
    TRY(read_number(text, least, most, &range->first));
    *range = (struct range){range->first, range->first, 1};
    if (**text != ':')
        return GEMMLET_OK;
    ++*text;
    TRY(read_number(text, least, most, &range->last));
    if (range->last < range->first)
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "the range %" PRId64 ":%" PRId64 " is empty; write first:last:step", range->first,
                    range->last);
    if (**text != ':')
        return GEMMLET_OK;
    ++*text;
    return read_number(text, 1, most, &range->step);
}
