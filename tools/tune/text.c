/* Cleans and escapes text for terminals, CSV and XML. */
#include "tools/tune/text.h"

#include <stdbool.h>
#include <string.h>

#include "gemmlet.h"

/* The bytes of the printable character that starts here, or 0. */
static int character_length(const unsigned char *text)
{
    static const unsigned least[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (*text < 0x80)
        return *text >= ' ' && *text != 0x7f;
    int length = *text >= 0xf8 ? 0 : *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : *text >= 0xc0 ? 2 : 0;
    unsigned code = *text & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    bool reserved = (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff || code > 0x10ffff;
    return code >= least[length] && !reserved ? length : 0;
}

void text_clean(char *text)
{
    while (*text) {
        int length = character_length((const unsigned char *)text);
        if (length == 0)
            *text = *text == '\n' || *text == '\t' ? ' ' : '?';
        text += length;
    }
}

char *text_of_error(void)
{
    char *copy = strdup(gemmlet_last_error());
    if (copy)
        text_clean(copy);
    return copy;
}

void text_write_cell(FILE *file, const char *text)
{
    fputs(*text && strchr("=+-@", *text) ? "\"'" : "\"", file);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', file);
        fputc(*text, file);
    }
    fputc('"', file);
}

void text_write_xml(FILE *file, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&\"'", *text))
            fprintf(file, "&#%d;", *text);
        else
            fputc(*text, file);
    }
}
