/* Tells printable UTF-8 from other bytes, whatever the program's locale. */
#include "core/text.h"

#include <stdbool.h>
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
