/* C source without the parts that cannot change its machine code. */
#include "tools/kernels/strip.h"

#include <ctype.h>
#include <string.h>

static void join_lines(char *text)
{
    char *to = text;
    for (const char *at = text; *at; at++) {
        if (at[0] == '\\' && at[1] == '\n')
            at++;
        else
            *to++ = *at;
    }
    *to = '\0';
}

/* Of the comment, blank or #line directive at `at`; 0 if there is none. None includes its line's end. */
static size_t blank_length(const char *at, char before)
{
    if (at[0] == '/' && at[1] == '*') {
        const char *end = strstr(at + 2, "*/");
        return end ? (size_t)(end + 2 - at) : 0;
    }
    if ((at[0] == '/' && at[1] == '/') || (before == '\n' && strncmp(at, "#line ", 6) == 0))
        return strcspn(at, "\n");
    return isblank((unsigned char)*at) ? 1 : 0;
}

/* Of the string or character constant at `at`; 1 for any other character. */
static size_t token_length(const char *at)
{
    if (*at != '"' && *at != '\'')
        return 1;
    size_t length = 1;
    while (at[length] && at[length] != *at && at[length] != '\n')
        length += at[length] == '\\' && at[length + 1] ? 2 : 1;
    return length + (at[length] == *at);
}

void strip_source(char *source)
{
    join_lines(source);
    char *to = source,
         gap = '\n'; /* what parts the last token from the next: a newline, a space or nothing */
    for (const char *at = source; *at;) {
        size_t length = blank_length(at, gap);
        if (*at == '\n') {
            gap = *at++;
        } else if (length) {
            gap = gap == '\n' ? '\n' : ' ';
            at += length;
        } else {
            length = token_length(at);
            if (gap && to > source)
                *to++ = gap;
            gap = '\0';
            memmove(to, at, length);
            to += length;
            at += length;
        }
    }
    *to = '\0';
}
