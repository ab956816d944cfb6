/* The input is a user's text. As JSON, CSV and XML it is printable UTF-8 that cannot end its string, cell or
 * element, or start a formula. If it was printable, it reads back unchanged. */
#include "core/status.h"
#include "tests/robustness/fuzz/fuzz.h"
#include "tools/cli/json.h"
#include "tools/tune/text.h"

static void write_json(FILE *file, const char *text)
{
    json_text(&(struct json){.file = file}, NULL, text);
}

static char *written(void (*write)(FILE *, const char *), const char *text)
{
    char *output;
    size_t bytes;
    FILE *file = open_memstream(&output, &bytes);
    CHECK(file);
    write(file, text);
    CHECK(fclose(file) == 0 && is_printable(output, ""));
    return output;
}

/* Each of these three undoes its format's escapes in place, and checks its grammar. */

static char *read_json(char *text)
{
    char *to = text;
    const char *at = text;
    CHECK(*at == '"');
    for (at++; *at != '"'; *to++ = *at++) {
        CHECK(*at);
        if (*at != '\\')
            continue;
        at++;
        CHECK(*at == '"' || *at == '\\' || (*at == 'u' && strspn(at + 1, "0123456789abcdef") >= 4));
    }
    CHECK(!at[1]);
    *to = '\0';
    return text;
}

static char *read_cell(char *text)
{
    char *to = text;
    const char *at = text;
    CHECK(*at == '"');
    for (at++; at[0] != '"' || at[1] == '"'; *to++ = *at++) {
        CHECK(*at);
        at += *at == '"';
    }
    CHECK(!at[1]);
    *to = '\0';
    return text;
}

static char *read_xml(char *text)
{
    char *to = text;
    CHECK(!strpbrk(text, "<>\"'"));
    for (char *at = text; *at; at++) {
        if (*at == '&') {
            CHECK(at[1] == '#');
            long code = strtol(at + 2, &at, 10);
            CHECK(*at == ';' && code >= ' ' && code < 0x7f);
            *at = (char)code;
        }
        *to++ = *at;
    }
    *to = '\0';
    return text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    char *text = text_of(data, bytes), *line = text_of(data, bytes);
    char *json = read_json(written(write_json, text)), *cell = read_cell(written(text_write_cell, text)),
         *xml = read_xml(written(text_write_xml, text));
    text_clean_line(line);
    CHECK(is_printable(line, "") && strlen(line) == strlen(text));
    CHECK(strspn(cell + strspn(cell, " "), "=+-@") == 0);
    if (is_printable(text, ""))
        CHECK(strcmp(line, text) == 0 && strcmp(json, text) == 0 && strcmp(xml, text) == 0 &&
              strcmp(cell + (*cell == '\'' && *text != '\''), text) == 0);
    free(text);
    free(line);
    free(json);
    free(cell);
    free(xml);
    return 0;
}
