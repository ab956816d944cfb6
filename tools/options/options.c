/* Command-line options, from one table that also gives the help text. */
#include "tools/options/options.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "tools/common/data.h"
#include "tools/shapes/shape.h"

/* Sets `attached` to a value in the same word, or NULL. */
static const struct option_spec *find(const struct option_spec *option, const char *word,
                                      const char **attached)
{
    for (; option && option->name; option++) {
        size_t length = strlen(option->name);
        if (strncmp(word, option->name, length) != 0)
            continue;
        const char *rest = word + length;
        *attached = *rest == '=' ? rest + 1 : *rest ? rest : NULL;
        if (!*rest || *rest == '=' || (length == 2 && option->value))
            return option;
    }
    return NULL;
}

gemmlet_status options_parse(const struct option_spec *options, const struct option_spec *more, int count,
                             char **words)
{
    for (int i = 0; i < count; i++) {
        const char *text = NULL;
        const struct option_spec *option = find(options, words[i], &text);
        if (!option)
            option = find(more, words[i], &text);
        if (!option)
            return FAIL(GEMMLET_ERROR_ARGUMENT, "'%s' is not an option", words[i]);
        if (!option->value && text)
            return FAIL(GEMMLET_ERROR_ARGUMENT, "%s takes no value", option->name);
        if (option->value && !text) {
            if (++i == count)
                return FAIL(GEMMLET_ERROR_ARGUMENT, "%s needs a value", option->name);
            text = words[i];
        }
        if (option->read(text, option->to) != GEMMLET_OK)
            return FAIL(GEMMLET_ERROR_ARGUMENT, "%s: %s", option->name, gemmlet_last_error());
    }
    return GEMMLET_OK;
}

void options_print(const struct option_spec *options, FILE *file)
{
    for (; options->name; options++) {
        char usage[64];
        snprintf(usage, sizeof usage, "%s %s", options->name, options->value ? options->value : "");
        fprintf(file, "  %-17s %s\n", usage, options->help);
    }
}

int program_exit_code(const char *program, gemmlet_status status)
{
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == GEMMLET_OK)
        status = FAIL(GEMMLET_ERROR_FILE, "cannot write the output");
    if (status == GEMMLET_OK)
        return EXIT_SUCCESS;
    fprintf(stderr, "%s: %s\n", program, gemmlet_last_error());
    return status == GEMMLET_ERROR_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
}

gemmlet_status option_switch(const char *text, void *to)
{
    (void)text;
    *(bool *)to = true;
    return GEMMLET_OK;
}

gemmlet_status option_text(const char *text, void *to)
{
    *(const char **)to = text;
    return GEMMLET_OK;
}

static gemmlet_status read_whole(const char *text, int least, int64_t *to)
{
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (end == text || *end || errno || value < least)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "'%s' is not a whole number from %d to 2^63 - 1", text, least);
    *to = value;
    return GEMMLET_OK;
}

gemmlet_status option_positive(const char *text, void *to)
{
    return read_whole(text, 1, to);
}

gemmlet_status option_count(const char *text, void *to)
{
    return read_whole(text, 0, to);
}

/* More than 2^63 - 1 bytes count as that many, which no device has. */
gemmlet_status option_bytes(const char *text, void *to)
{
    static const char *const units[][2] = {{"", "B"}, {"K", "KiB"}, {"M", "MiB"}, {"G", "GiB"}};
    char *unit;
    errno = 0;
    unsigned long long value = strtoull(text, &unit, strncmp(text, "0x", 2) == 0 ? 16 : 10);
    for (size_t i = 0; i < COUNT_OF(units) && isdigit((unsigned char)*text) && !errno; i++)
        if (strcasecmp(unit, units[i][0]) == 0 || strcasecmp(unit, units[i][1]) == 0) {
            *(int64_t *)to = value > (uint64_t)INT64_MAX >> 10 * i ? INT64_MAX : (int64_t)(value << 10 * i);
            return GEMMLET_OK;
        }
    return FAIL(GEMMLET_ERROR_ARGUMENT, "'%s' is not a number of bytes, such as 0, 4096, 64K, 32M or 1G",
                text);
}

gemmlet_status option_bits(const char *text, void *to)
{
    char *end;
    errno = 0;
    unsigned long long value = strtoull(text, &end, strncmp(text, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)*text) || *end || errno)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "'%s' is not a whole number from 0 to 2^64 - 1", text);
    *(uint64_t *)to = value;
    return GEMMLET_OK;
}

gemmlet_status option_real(const char *text, void *to)
{
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !isfinite(value))
        return FAIL(GEMMLET_ERROR_ARGUMENT, "'%s' is not a finite number", text);
    *(double *)to = value;
    return GEMMLET_OK;
}

gemmlet_status option_type(const char *text, void *to)
{
    return input_types_read(text, to);
}

gemmlet_status option_output(const char *text, void *to)
{
    return output_type_read(text, to);
}

gemmlet_status option_layout(const char *text, void *to)
{
    return shape_read_layout(text, to);
}

gemmlet_status option_epilogue(const char *text, void *to)
{
    return epilogue_read(text, to);
}

gemmlet_status option_pointers(const char *text, void *to)
{
    return shape_read_pointers(text, to);
}

gemmlet_status option_matrices(const char *text, void *to)
{
    return shape_read_matrices(text, to);
}

gemmlet_status option_data(const char *text, void *to)
{
    return data_read(text, to);
}

gemmlet_status option_group_sizes(const char *text, void *to)
{
    return group_sizes_read(text, (const struct group_sizes **)to);
}
