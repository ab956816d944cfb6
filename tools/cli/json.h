/* Writes indented JSON. */
#ifndef GEMMLET_TOOLS_CLI_JSON_H
#define GEMMLET_TOOLS_CLI_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
    FILE *file;
    int depth;
    bool has_members; /* the innermost object or array does */
};

/* `key` is NULL for the outermost value and for an array's elements. `bracket` is one of {} and []. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

void json_text(struct json *json, const char *key, const char *text); /* any bytes */
void json_integer(struct json *json, const char *key, int64_t value);
void json_unsigned(struct json *json, const char *key, uint64_t value);
void json_real(struct json *json, const char *key, double value); /* null unless it is finite */
void json_bool(struct json *json, const char *key, bool value);

#endif
