/* Reading and writing one line of a tuning file. All that is kept of a line is numbers, so none of its text
 * can reach a compiler or a path. */
#include "gemm/tuning/entry.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "gemm/family/variant.h"
#include "gemm/problem/types.h"

#define REFUSE(...) FAIL(GEMMLET_ERROR_FILE, __VA_ARGS__)
#define BLANKS " \t"

const char *const tuning_layouts[] = {"nn", "nt", "tn", "tt", "nnt", "ntt", "tnt", "ttt"};
const char *const tuning_matrices[] = {"", "a", "b", "ab", "c", "ac", "bc", "abc"};
const char *const tuning_pointers[] = {"", "any", "aligned"};

/* The required ones come first. */
enum field {
    GPU,
    TARGET,
    TYPE,
    CONFIG,
    M,
    N,
    K,
    BATCH,
    OUT,
    LAYOUT,
    UNALIGNED,
    SHARED,
    EPILOGUE,
    DEFAULT_US,
    TUNED_US,
    FIELDS
};
static const char *const names[FIELDS] = {"gpu",       "target", "type",     "config",     "m",
                                          "n",         "k",      "batch",    "out",        "layout",
                                          "unaligned", "shared", "epilogue", "default_us", "tuned_us"};

struct tuning_key tuning_key_of(const struct plan_key *plan_key)
{
    struct input_types type = {.input = (gemmlet_type)plan_key->a.type,
                               .precision = (gemmlet_precision)plan_key->precision};
    if (plan_key->b.type != plan_key->a.type)
        type.second = (gemmlet_type)plan_key->b.type;
    return (struct tuning_key){
        .m = plan_key->m,
        .n = plan_key->n,
        .k = plan_key->k,
        .batch = plan_key->count,
        .type = type,
        .output_type = (gemmlet_type)plan_key->c.type,
        .epilogue = {(unsigned)plan_key->terms, (gemmlet_activation)plan_key->activation},
        .layout =
            (plan_key->a.by_rows ? 0 : 2) + (plan_key->b.by_rows ? 1 : 0) + (plan_key->c.by_rows ? 0 : 4),
        .unaligned = (int16_t)(!plan_key->a.aligned + 2 * !plan_key->b.aligned + 4 * !plan_key->c.aligned),
        .shared = (int16_t)(plan_key->count > 1 ? plan_key->a.shared + 2 * plan_key->b.shared : 0)};
}

void tuning_key_span(struct tuning_key *key, enum tuning_side side, int64_t first, int64_t last)
{
    *(side == SIDE_M ? &key->m : side == SIDE_N ? &key->n : &key->k) = first;
    key->last = last > first ? last : 0;
    key->side = last > first ? side : SIDE_M;
}

gemmlet_status tuning_entry_variant(const struct tuning_entry *entry, struct variant *variant)
{
    const struct tuning_key *given = &entry->key;
    gemmlet_args args = args_of_types(given->type, given->output_type);
    enum arch_type type;
    TRY(check_types(&args, 1, 0, &type));
    struct plan_key key = {.type = (int32_t)type,
                           .terms = (int32_t)given->epilogue.terms,
                           .activation = (int16_t)given->epilogue.activation,
                           .precision = (int16_t)given->type.precision,
                           .odd_addend = (given->epilogue.terms & TERM_ADDEND) && (given->unaligned & 4),
                           .inputs = {{.by_rows = !(given->layout & 2)}, {.by_rows = given->layout & 1}},
                           .c = {(int32_t)given->output_type, .by_rows = !(given->layout & 4)}};
    key = plan_key_for(&key, entry->config.swap);
    TRY(variant_for(&key, &entry->config, entry->target, variant));
    const char *fault = product_fault(&key, &entry->config, variant);
    return fault ? REFUSE("%s", fault) : GEMMLET_OK;
}

/* ---- Writing ---- */

void tuning_key_format(const struct tuning_key *key, char text[TUNING_KEY_SIZE])
{
    struct spelling epilogue = epilogue_spell(key->epilogue);
    char ends[3][24] = {""};
    if (key->last)
        snprintf(ends[key->side], sizeof *ends, ":%" PRId64, key->last);
    snprintf(text, TUNING_KEY_SIZE,
             "type=%s out=%s layout=%s m=%" PRId64 "%s n=%" PRId64 "%s k=%" PRId64 "%s batch=%" PRId64
             "%s%s%s%s%s%s",
             input_types_spell(key->type).text, number_type_name(key->output_type),
             tuning_layouts[key->layout], key->m, ends[SIDE_M], key->n, ends[SIDE_N], key->k, ends[SIDE_K],
             key->batch, key->unaligned ? " unaligned=" : "", tuning_matrices[key->unaligned],
             key->shared ? " shared=" : "", tuning_matrices[key->shared], *epilogue.text ? " epilogue=" : "",
             epilogue.text);
}

/* The device's model, less any character that would end its field or its line. */
static gemmlet_device_info spelled_model(const gemmlet_device *device)
{
    gemmlet_device_info info;
    snprintf(info.model, sizeof info.model, "%s", device->arch->info.model);
    for (char *at = info.model; *(at += strcspn(at, "\";\r\n"));)
        *at = ' ';
    return info;
}

/* In whole numbers, because %f follows the program's locale. */
static int format_time(char *text, enum field field, double microseconds)
{
    int64_t hundredths = microseconds > 0 && microseconds < 1e15 ? (int64_t)(100 * microseconds + 0.5) : 0;
    return hundredths ? sprintf(text, " %s=%" PRId64 ".%02d", names[field], hundredths / 100,
                                (int)(hundredths % 100))
                      : 0;
}

void tuning_entry_format(const struct tuning_entry *entry, const gemmlet_device *device,
                         char line[TUNING_MAX_LINE])
{
    char key[TUNING_KEY_SIZE], config[GEMMLET_CONFIG_SIZE] = "default";
    tuning_key_format(&entry->key, key);
    if (entry->config.family)
        config_format(&entry->config, config);
    line += sprintf(line, "gpu=\"%s\" target=%s %s config=%s", spelled_model(device).model,
                    arch_target_describe(device->target).name, key, config);
    line += format_time(line, DEFAULT_US, entry->default_us);
    line += format_time(line, TUNED_US, entry->tuned_us);
    sprintf(line, ";");
}

/* ---- Reading ---- */

/* `count` if the word is not in the list. */
static int find_word(const char *word, const char *const *words, int count)
{
    int index = 0;
    while (index < count && strcasecmp(word, words[index]) != 0)
        index++;
    return index;
}

static gemmlet_status split_fields(char *at, const char *values[FIELDS])
{
    char *end = strchr(at, ';');
    if (!end)
        return REFUSE("the line does not end with a semicolon, so it may have been cut short");
    *end++ = '\0';
    end += strspn(end, BLANKS);
    if (*end && *end != '#')
        return REFUSE("\"%.40s\" follows the semicolon, but only a # comment may", end);
    for (; *(at += strspn(at, BLANKS)); at = end) {
        char *name_end = at + strcspn(at, "=" BLANKS), *value = name_end + strspn(name_end, BLANKS);
        bool assigns = *value == '=';
        *name_end = '\0';
        int field = find_word(at, names, FIELDS);
        if (field == FIELDS && assigns)
            return REFUSE("\"%.40s\" is not a field that this release knows", at);
        if (!assigns)
            return REFUSE(
                "\"%.40s\" is not a field with a value, such as m=4096; quote a value that has spaces", at);
        if (values[field])
            return REFUSE("%s is given twice", names[field]);
        value += 1 + strspn(value + 1, BLANKS);
        bool quoted = *value == '"';
        values[field] = value + quoted;
        end = value + quoted + strcspn(value + quoted, quoted ? "\"" : BLANKS);
        if (quoted && !*end)
            return REFUSE("%s has no closing quote", names[field]);
        if (*end)
            *end++ = '\0';
    }
    for (int field = 0; field <= K; field++)
        if (!values[field])
            return REFUSE("%s is missing", names[field]);
    return GEMMLET_OK;
}

/* Gives the text after the digits, of which it takes no more than fit. */
static const char *read_digits(const char *at, int64_t *number)
{
    for (*number = 0; *at >= '0' && *at <= '9' && *number < INT64_MAX / 10; at++)
        *number = *number * 10 + (*at - '0');
    return at;
}

static gemmlet_status read_size(const char *const *values, enum field field, int64_t *size)
{
    if (*read_digits(values[field] ? values[field] : "1", size) || *size == 0 || *size > INT64_C(1) << 62)
        return REFUSE("%s is \"%.40s\", but must be a whole number from 1 to 2^62, in digits alone",
                      names[field], values[field]);
    return GEMMLET_OK;
}

/* A size, or a range first:last. */
static gemmlet_status read_side(const char *const *values, enum tuning_side side, struct tuning_key *key)
{
    enum field field = (enum field)(M + (int)side);
    int64_t first, last;
    const char *rest = read_digits(values[field], &first);
    if (*rest != ':')
        return read_size(values, field, side == SIDE_M ? &key->m : side == SIDE_N ? &key->n : &key->k);
    if (*read_digits(rest + 1, &last) || first == 0 || last < first || last > INT64_C(1) << 62)
        return REFUSE("%s is \"%.40s\", but a range is first:last, with 1 <= first <= last <= 2^62",
                      names[field], values[field]);
    if (key->last)
        return REFUSE("%s and %s are both ranges, but only one may be", names[M + key->side], names[field]);
    tuning_key_span(key, side, first, last);
    return GEMMLET_OK;
}

static gemmlet_status read_time(const char *const *values, enum field field, double *microseconds)
{
    int64_t whole, fraction = 0;
    const char *point = read_digits(values[field] ? values[field] : "", &whole);
    const char *end = *point == '.' ? read_digits(point + 1, &fraction) : point;
    *microseconds = (double)fraction;
    while (++point < end)
        *microseconds /= 10;
    *microseconds += (double)whole;
    return *end ? REFUSE("%s is \"%.40s\", but must be a number such as 12.5", names[field], values[field])
                : GEMMLET_OK;
}

static gemmlet_status in_field(enum field field, gemmlet_status status)
{
    return status == GEMMLET_OK ? status : REFUSE("%s: %s", names[field], gemmlet_last_error());
}

/* A field that is left out has the first of the words. */
static gemmlet_status read_word(const char *const *values, enum field field, const char *const *words,
                                int count, const char *choices, int *index)
{
    *index = values[field] ? find_word(values[field], words, count) : 0;
    return *index < count ? GEMMLET_OK
                          : REFUSE("%s is \"%.40s\", but must be %s", names[field], values[field], choices);
}

static gemmlet_status read_key(const char *const *values, struct tuning_key *key)
{
    int unaligned, shared;
    for (enum tuning_side side = SIDE_M; side <= SIDE_K; side++)
        TRY(read_side(values, side, key));
    TRY(read_size(values, BATCH, &key->batch));
    TRY(in_field(TYPE, input_types_read(values[TYPE], &key->type)));
    key->output_type = usual_output(key->type);
    if (values[OUT])
        TRY(in_field(OUT, output_type_read(values[OUT], &key->output_type)));
    if (values[EPILOGUE])
        TRY(in_field(EPILOGUE, epilogue_read(values[EPILOGUE], &key->epilogue)));
    TRY(read_word(values, LAYOUT, tuning_layouts, key->epilogue.terms & TERM_GATE ? 8 : 4,
                  "nn, nt, tn or tt, and then t if a gated product's C is column-major", &key->layout));
    TRY(read_word(values, UNALIGNED, tuning_matrices, 8, "some of the letters abc, in that order",
                  &unaligned));
    TRY(read_word(values, SHARED, tuning_matrices, 3, "a or b", &shared));
    key->unaligned = (int16_t)unaligned;
    key->shared = (int16_t)(key->batch > 1 ? shared : 0);
    return GEMMLET_OK;
}

gemmlet_status tuning_entry_parse(char *line, const gemmlet_device *device, struct tuning_entry *entry)
{
    const char *values[FIELDS] = {0};
    *entry = (struct tuning_entry){0};
    TRY(split_fields(line, values));
    while (entry->target < ARCH_TARGET_COUNT &&
           strcasecmp(values[TARGET], arch_target_describe(entry->target).name) != 0)
        entry->target++;
    if (device &&
        (entry->target != device->target || strcasecmp(values[GPU], spelled_model(device).model) != 0))
        return REFUSE("the entry is for \"%.127s\" (%.16s), but this GPU is \"%s\" (%s)", values[GPU],
                      values[TARGET], spelled_model(device).model, arch_target_describe(device->target).name);
    if (entry->target == ARCH_TARGET_COUNT)
        return REFUSE("target is \"%.40s\", which this release does not have", values[TARGET]);
    TRY(read_key(values, &entry->key));
    TRY(read_time(values, DEFAULT_US, &entry->default_us));
    TRY(read_time(values, TUNED_US, &entry->tuned_us));
    if (strcasecmp(values[CONFIG], "default") == 0)
        return GEMMLET_OK;
    struct variant variant;
    TRY(config_parse(values[CONFIG], &entry->config));
    return tuning_entry_variant(entry, &variant);
}
