/* Escapes text for CSV and XML. */
#include "tools/tune/text.h"

#include <string.h>

#include "core/status.h"
#include "gemmlet.h"

char *text_of_error(void)
{
    char *copy = strdup(gemmlet_last_error());
    if (copy)
        text_clean_line(copy);
    return copy;
}

/* Gives the text after it. */
static const char *write_character(FILE *file, const char *text)
{
    int bytes = text_character_bytes(text);
    fprintf(file, "%.*s", bytes ? bytes : 1, bytes ? text : "?");
    return text + (bytes ? bytes : 1);
}

void text_write_cell(FILE *file, const char *text)
{
    fputs(strspn(text + strspn(text, " "), "=+-@") ? "\"'" : "\"", file);
    while (*text) {
        if (*text == '"')
            fputc('"', file);
        text = write_character(file, text);
    }
    fputc('"', file);
}

void text_write_xml(FILE *file, const char *text)
{
    while (*text) {
        if (strchr("<>&\"'", *text))
            fprintf(file, "&#%d;", *text++);
        else
            text = write_character(file, text);
    }
}
