/* Reading one line of a tuning file. All that is kept of a line is numbers, so none of its text
 * can reach a compiler or a path. */
#include "gemm/tuning/entry.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "core/number.h"
#include "core/status.h"
#include "gemm/family/variant.h"

#define BLANKS " \t"

const char *const tuning_layouts[] = {"nn", "nt", "tn", "tt", "nnt", "ntt", "tnt", "ttt"};
const char *const tuning_matrices[] = {"", "a", "b", "ab", "c", "ac", "bc", "abc"};
const char *const tuning_pointers[] = {"", "any", "aligned"};

enum { GPU, TARGET, TYPE, CONFIG, M, N, K, REQUIRED_FIELDS };
enum { BATCH = REQUIRED_FIELDS, OUT, LAYOUT, UNALIGNED, SHARED, EPILOGUE, DEFAULT_US, TUNED_US, FIELDS };
static const char *const names[FIELDS] = {"gpu",       "target", "type",     "config",     "m",
                                          "n",         "k",      "batch",    "out",        "layout",
                                          "unaligned", "shared", "epilogue", "default_us", "tuned_us"};

struct tuning_key tuning_key_of(const struct plan_key *key)
{
    struct input_types type = {(gemmlet_type)key->a.type, .precision = (gemmlet_precision)key->precision,
                               .scaling = key->scaling};
    if (key->b.type != key->a.type)
        type.second = (gemmlet_type)key->b.type;
    const struct tuned_as *as = &key->tuned_as;
    if (as->type)
        return (struct tuning_key){.sizes = {as->sizes[0], as->sizes[1], as->sizes[2], as->sizes[3]},
                                   .type = {(gemmlet_type)as->type, .precision = type.precision},
                                   .output_type = (gemmlet_type)as->type,
                                   .epilogue = {(unsigned)as->terms},
                                   .layout = as->layout,
                                   .unaligned = as->unaligned,
                                   .shared = as->shared};
    return (struct tuning_key){.sizes = {key->m, key->n, key->k, key->count},
                               .type = type,
                               .output_type = (gemmlet_type)key->c.type,
                               .epilogue = {(unsigned)key->terms, (gemmlet_activation)key->activation},
                               .layout = 2 * !key->a.by_rows + key->b.by_rows + 4 * !key->c.by_rows,
                               .unaligned = !key->a.aligned + 2 * !key->b.aligned + 4 * !key->c.aligned,
                               .shared = key->count > 1 ? key->a.shared + 2 * key->b.shared : 0};
}

void tuning_key_span(struct tuning_key *key, enum tuning_side side, int64_t first, int64_t last)
{
    key->sizes[side] = first;
    key->last = last > first ? last : 0;
    key->side = last > first ? side : SIDE_M;
}

gemmlet_status tuning_entry_variant(const struct tuning_entry *entry, struct variant *variant)
{
    const struct tuning_key *given = &entry->key;
    enum arch_type type;
    TRY(check_types(given->type, given->output_type, true, &type));
    struct plan_key key = {.m = given->m,
                           .n = given->n,
                           .type = (int16_t)type,
                           .terms = (int16_t)given->epilogue.terms,
                           .activation = (int16_t)given->epilogue.activation,
                           .precision = (int16_t)given->type.precision,
                           .scaling = given->type.scaling,
                           .odd_matrix =
                               (given->epilogue.terms & (TERM_ADDEND | TERM_SAVE | TERM_DERIVATIVE)) &&
                               ((given->unaligned & 4) || (given->epilogue.terms & TERM_GROUPS_M)),
                           .inputs = {{.by_rows = !(given->layout & 2)}, {.by_rows = given->layout & 1}},
                           .c = {(int32_t)given->output_type, .by_rows = !(given->layout & 4),
                                 .aligned = !(given->unaligned & 4), .mappable = true}};
    if (number_is_complex(given->output_type)) { /* the kernel is its real products' */
        if (key.activation || (key.terms & ~TERM_ADDEND))
            return BAD_FILE("a complex product's only epilogue is addend");
        key.a.by_rows = true;
        key.b.by_rows = expands_k_major(type, given->type.precision);
        key.c.type = (int32_t)number_part_type(given->output_type);
    }
    key = plan_key_for(&key, entry->config.swap);
    TRY(variant_for(&key, &entry->config, entry->target, variant));
    const char *fault = product_fault(&key, &entry->config, variant);
    return fault ? BAD_FILE("%s", fault) : GEMMLET_OK;
}

gemmlet_device_info tuning_gpu(const gemmlet_device *device)
{
    gemmlet_device_info info;
    snprintf(info.model, sizeof info.model, "%s", device->arch->info.model);
    for (char *at = info.model; *(at += strcspn(at, "\";\r\n"));)
        *at = ' ';
    return info;
}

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
        return BAD_FILE("the line does not end with a semicolon, so it may have been cut short");
    *end++ = '\0';
    end += strspn(end, BLANKS);
    if (*end && *end != '#')
        return BAD_FILE("\"%.40s\" follows the semicolon, but only a # comment may", end);
    for (; *(at += strspn(at, BLANKS)); at = end) {
        char *name_end = at + strcspn(at, "=" BLANKS), *value = name_end + strspn(name_end, BLANKS);
        bool assigns = *value == '=';
        *name_end = '\0';
        int field = find_word(at, names, FIELDS);
        if (field == FIELDS && assigns)
            return BAD_FILE("\"%.40s\" is not a field that this release knows", at);
        if (!assigns)
            return BAD_FILE(
                "\"%.40s\" is not a field with a value, such as m=4096; quote a value that has spaces", at);
        if (values[field])
            return BAD_FILE("%s is given twice", names[field]);
        value += 1 + strspn(value + 1, BLANKS);
        bool quoted = *value == '"';
        values[field] = value + quoted;
        end = value + quoted + strcspn(value + quoted, quoted ? "\"" : BLANKS);
        if (quoted && !*end)
            return BAD_FILE("%s has no closing quote", names[field]);
        if (*end)
            *end++ = '\0';
    }
    for (int field = 0; field < REQUIRED_FIELDS; field++)
        if (!values[field])
            return BAD_FILE("%s is missing", names[field]);
    return GEMMLET_OK;
}

/* Gives the text after the digits, of which it takes no more than fit. */
static const char *read_digits(const char *at, int64_t *number)
{
    for (*number = 0; *at >= '0' && *at <= '9' && *number < INT64_MAX / 10; at++)
        *number = *number * 10 + (*at - '0');
    return at;
}

/* One of m, n and k may be a range, first:last. */
static gemmlet_status read_size(int field, const char *text, struct tuning_key *key)
{
    int64_t first, last;
    const char *rest = read_digits(text, &first);
    bool is_range = field != BATCH && *rest == ':';
    if (*read_digits(is_range ? rest + 1 : text, &last) || !first || last < first || last > INT64_C(1) << 62)
        return BAD_FILE("%s is \"%.40s\", but %s", names[field], text,
                        is_range ? "a range is first:last, with 1 <= first <= last <= 2^62"
                                 : "must be a whole number from 1 to 2^62, in digits alone");
    if (is_range && key->last)
        return BAD_FILE("%s and %s are both ranges, but only one may be", names[M + key->side], names[field]);
    key->sizes[field - M] = first;
    if (is_range)
        tuning_key_span(key, (enum tuning_side)(field - M), first, last);
    return GEMMLET_OK;
}

/* Not by strtod, which follows the program's locale. */
static gemmlet_status read_time(const char *const *values, int field, double *microseconds)
{
    int64_t whole, fraction = 0;
    const char *point = read_digits(values[field] ? values[field] : "", &whole);
    const char *end = *point == '.' ? read_digits(point + 1, &fraction) : point;
    *microseconds = (double)fraction;
    while (++point < end)
        *microseconds /= 10;
    *microseconds += (double)whole;
    return *end ? BAD_FILE("%s is \"%.40s\", but must be a number such as 12.5", names[field], values[field])
                : GEMMLET_OK;
}

static gemmlet_status in_field(int field, gemmlet_status status)
{
    return status == GEMMLET_OK ? status : BAD_FILE("%s: %s", names[field], gemmlet_last_error());
}

/* A field that is left out has the first of the words. */
static gemmlet_status read_word(const char *const *values, int field, const char *const *words, int count,
                                const char *choices, int *index)
{
    *index = values[field] ? find_word(values[field], words, count) : 0;
    return *index < count ? GEMMLET_OK
                          : BAD_FILE("%s is \"%.40s\", but must be %s", names[field], values[field], choices);
}

static gemmlet_status read_key(const char *const *values, struct tuning_key *key)
{
    for (int field = M; field <= BATCH; field++)
        TRY(read_size(field, values[field] ? values[field] : "1", key));
    TRY(in_field(TYPE, input_types_read(values[TYPE], &key->type)));
    key->output_type = usual_output(key->type);
    if (values[OUT])
        TRY(in_field(OUT, output_type_read(values[OUT], &key->output_type)));
    if (values[EPILOGUE])
        TRY(in_field(EPILOGUE, epilogue_read(values[EPILOGUE], &key->epilogue)));
    TRY(read_word(values, LAYOUT, tuning_layouts,
                  key->epilogue.terms & (TERM_GATE | GROUP_TERMS) || key->type.scaling ? 8 : 4,
                  "nn, nt, tn or tt, and then t if a gated, grouped or scaled product's C is column-major",
                  &key->layout));
    TRY(read_word(values, UNALIGNED, tuning_matrices, 8, "some of abc, in that order", &key->unaligned));
    TRY(read_word(values, SHARED, tuning_matrices, key->epilogue.terms & GROUP_TERMS ? 4 : 3,
                  "a or b, or with groups ab", &key->shared));
    key->shared = key->batch > 1 ? key->shared : 0;
    return GEMMLET_OK;
}

gemmlet_status tuning_entry_parse(char *line, const gemmlet_device *device, struct tuning_entry *entry)
{
    const char *values[FIELDS] = {0};
    TRY(split_fields(line, values));
    *entry = (struct tuning_entry){.target = target_named(values[TARGET])};
    if (device && (arch_target_lineage(device->target) >> entry->target & 1))
        entry->target = device->target;
    if (device && (entry->target != device->target || strcasecmp(values[GPU], tuning_gpu(device).model) != 0))
        return BAD_FILE("the entry is for \"%.127s\" (%.16s), but this GPU is \"%s\" (%s)", values[GPU],
                        values[TARGET], tuning_gpu(device).model, target_name(device->target));
    if (entry->target == ARCH_TARGET_COUNT)
        return BAD_FILE("target is \"%.40s\", which this release does not have", values[TARGET]);
    TRY(read_key(values, &entry->key));
    TRY(read_time(values, DEFAULT_US, &entry->default_us));
    TRY(read_time(values, TUNED_US, &entry->tuned_us));
    if (strcasecmp(values[CONFIG], "default") == 0)
        return GEMMLET_OK;
    TRY(config_parse(values[CONFIG], &entry->config));
    return tuning_entry_variant(entry, &(struct variant){0});
}
