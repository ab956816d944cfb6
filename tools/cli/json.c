/* Writes indented JSON. */
#include "tools/cli/json.h"

#include <inttypes.h>
#include <math.h>

#include "core/status.h"

/* JSON is UTF-8, so a byte that is not becomes the replacement character. */
static void write_string(FILE *file, const char *text)
{
    fputc('"', file);
    while (*text) {
        int bytes = text_character_bytes(text);
        if (bytes > 0)
            fprintf(file, "%s%.*s", *text == '"' || *text == '\\' ? "\\" : "", bytes, text);
        else
            fprintf(file, "\\u%04x", (unsigned char)*text < 0x80 ? (unsigned)*text : 0xfffd);
        text += bytes ? bytes : 1;
    }
    fputc('"', file);
}

static FILE *begin_value(struct json *json, const char *key)
{
    if (json->depth > 0)
        fprintf(json->file, "%s\n%*s", json->has_members ? "," : "", 2 * json->depth, "");
    if (key) {
        write_string(json->file, key);
        fputs(": ", json->file);
    }
    json->has_members = true;
    return json->file;
}

void json_open(struct json *json, const char *key, char bracket)
{
    fputc(bracket, begin_value(json, key));
    json->depth++;
    json->has_members = false;
}

void json_close(struct json *json, char bracket)
{
    json->depth--;
    if (json->has_members)
        fprintf(json->file, "\n%*s", 2 * json->depth, "");
    fprintf(json->file, "%c%s", bracket, json->depth ? "" : "\n");
    json->has_members = true;
}

void json_text(struct json *json, const char *key, const char *text)
{
    write_string(begin_value(json, key), text);
}

void json_integer(struct json *json, const char *key, int64_t value)
{
    fprintf(begin_value(json, key), "%" PRId64, value);
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
    fprintf(begin_value(json, key), "%" PRIu64, value);
}

void json_real(struct json *json, const char *key, double value)
{
    if (isfinite(value))
        fprintf(begin_value(json, key), "%.15g", value);
    else
        fputs("null", begin_value(json, key));
}

void json_bool(struct json *json, const char *key, bool value)
{
    fputs(value ? "true" : "false", begin_value(json, key));
}
