/* Reads a list of shapes: finds its headers, and gathers the rows under them. */
#include "tools/shapes/list.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/hash.h"
#include "core/status.h"
#include "tools/shapes/columns.h"

/* A place in the hash table of shapes that have a count of calls. */
struct slot {
    uint64_t hash;
    size_t number; /* of the shape, from 1; 0 if the place is free */
};

struct reader {
    const char *name;
    FILE *notes;
    struct table_cursor cursor;
    int line; /* where the row in hand starts */
    char separator;
    struct table_row row;
    int header_line;
    struct shape_columns columns;
    struct shape_list *list;
    size_t room;        /* for shapes: a power of two */
    struct slot *slots; /* twice as many */
};

/* ---- Headers ---- */

static int count_numbers(const struct table_row *row, char separator)
{
    int count = 0;
    for (int i = 0; i < row->count; i++) {
        int64_t value;
        count += table_read_integer(row->cells[i], separator, &value) == GEMMLET_OK;
    }
    return count;
}

/* Leaves `row` with no cells if no sound row follows. */
static void peek(struct table_cursor cursor, char separator, struct table_row *row)
{
    for (row->count = 0; !row->count && *cursor.at;) {
        if (table_read_row(&cursor, separator, row) != GEMMLET_OK) {
            row->count = 0;
            return;
        }
    }
}

/* How many of m, n and k the line names. Words alone could be a title, such as "Sizes as m n k", so they
 * count only if the next row holds a number. */
static int rate_header(struct table_cursor line, char separator, struct table_row *row)
{
    if (table_read_row(&line, separator, row) != GEMMLET_OK)
        return 0;
    int count = shape_columns_required(row);
    if (count < 3 || separator != ' ')
        return count;
    peek(line, separator, row);
    return !row->count || count_numbers(row, separator) ? count : 0;
}

/* Whether the line is like 4096x4096x4096. */
static bool is_bare_shape(struct table_cursor line, struct table_row *row)
{
    return table_read_row(&line, 'x', row) == GEMMLET_OK && row->count >= 3 &&
           count_numbers(row, 'x') == row->count;
}

static gemmlet_status begin_columns(struct reader *reader, struct table_cursor *header)
{
    reader->line = reader->header_line = header->line;
    TRY(table_read_row(header, reader->separator, &reader->columns.header));
    peek(reader->cursor, reader->separator, &reader->row);
    return shape_columns_begin(&reader->columns, &reader->row);
}

static gemmlet_status end_columns(struct reader *reader)
{
    reader->line = reader->header_line;
    TRY(shape_columns_end(&reader->columns));
    if (reader->notes) {
        char place[PATH_MAX];
        snprintf(place, sizeof place, "%s:%d", reader->name, reader->line);
        text_clean_line(place);
        shape_columns_note(&reader->columns, place, reader->notes);
    }
    return GEMMLET_OK;
}

/* What stands above the first row is a title, unless it looks like a shape. */
static gemmlet_status skip_title(struct reader *reader, int first_line, bool bare)
{
    while (reader->cursor.line < first_line) {
        struct table_cursor next = reader->cursor;
        const struct table_row *row = &reader->row;
        reader->line = next.line;
        bool split = table_read_row(&next, reader->separator, &reader->row) == GEMMLET_OK && row->count;
        if (split && bare && (count_numbers(row, 'x') > 0 || isdigit((unsigned char)*row->cells[0])))
            return FAIL(GEMMLET_ERROR_FILE,
                        "this is not of the form MxNxK, as line %d is: mend it, or put # before it",
                        first_line);
        if (split && count_numbers(row, reader->separator) >= 3)
            return FAIL(GEMMLET_ERROR_FILE, "a row of numbers stands above the header on line %d",
                        first_line);
        TRY(table_skip_line(&reader->cursor));
    }
    return GEMMLET_OK;
}

/* The header is the first line that some separator splits into cells that name m, n and k, unless a bare
 * shape comes first. Failing both, it is the first that names two of them, which is then refused. */
static gemmlet_status find_header(struct reader *reader)
{
    struct table_cursor best = {NULL, 1}, bare = best;
    int best_count = 1;
    for (struct table_cursor line = reader->cursor; best_count < 3 && !bare.at && *line.at;) {
        for (const char *separator = ",;\t| x"; *separator; separator++) {
            int count = rate_header(line, *separator, &reader->row);
            if (count > best_count) {
                best = line;
                best_count = count;
                reader->separator = *separator;
            }
        }
        bare = is_bare_shape(line, &reader->row) ? line : bare;
        reader->line = line.line;
        TRY(table_skip_line(&line));
    }
    if (bare.at) {
        reader->separator = 'x';
        TRY(skip_title(reader, bare.line, true));
        return begin_columns(reader, &(struct table_cursor){"mxnxk", bare.line});
    }
    reader->line = best.line;
    if (!best.at)
        return FAIL(GEMMLET_ERROR_FILE, "no header: add a line such as m,n,k, or write each shape as MxNxK");
    TRY(skip_title(reader, best.line, false));
    return begin_columns(reader, &reader->cursor);
}

static bool same_cells(const struct table_row *a, const struct table_row *b)
{
    for (int i = 0; i < a->count && a->count == b->count; i++)
        if (strcmp(a->cells[i], b->cells[i]) != 0)
            return false;
    return a->count == b->count;
}

/* ---- Shapes ---- */

/* The place of the shape with this name, or else the free one where it belongs. A NULL name is no shape's. */
static struct slot *find_slot(const struct reader *reader, uint64_t hash, const char *name)
{
    for (size_t at = hash;; at++) {
        struct slot *slot = &reader->slots[at & (2 * reader->room - 1)];
        char known[SHAPE_NAME_SIZE];
        if (!slot->number)
            return slot;
        if (slot->hash != hash || !name)
            continue;
        shape_name(&reader->list->shapes[slot->number - 1], known);
        if (strcmp(known, name) == 0)
            return slot;
    }
}

static gemmlet_status grow(struct reader *reader)
{
    size_t old_room = reader->room, room = old_room ? 2 * old_room : 1;
    struct shape *shapes = realloc(reader->list->shapes, room * sizeof *shapes);
    if (shapes)
        reader->list->shapes = shapes;
    struct slot *old = reader->slots, *slots = shapes ? calloc(2 * room, sizeof *slots) : NULL;
    if (!slots)
        return FAIL(GEMMLET_ERROR_MEMORY, "no memory for %zu shapes", room);
    reader->room = room;
    reader->slots = slots;
    for (size_t i = 0; i < 2 * old_room; i++)
        if (old[i].number)
            *find_slot(reader, old[i].hash, NULL) = old[i];
    free(old);
    return GEMMLET_OK;
}

/* Where a list counts calls, as a log does for each process, rows that differ only in that are one shape. A
 * shape's name says all else about it. */
static gemmlet_status add_row(struct reader *reader)
{
    struct shape_list *list = reader->list;
    TRY(list->count == reader->room ? grow(reader) : GEMMLET_OK);
    struct shape *shape = &list->shapes[list->count];
    TRY(shape_columns_read(&reader->columns, &reader->row, reader->separator, shape));
    if (shape_columns_count_calls(&reader->columns)) {
        char name[SHAPE_NAME_SIZE];
        shape_name(shape, name);
        uint64_t hash = hash_bytes(0, name, strlen(name));
        struct slot *slot = find_slot(reader, hash, name);
        if (slot->number) {
            int64_t *calls = &list->shapes[slot->number - 1].calls;
            *calls += min64(shape->calls, INT64_MAX - *calls);
            return GEMMLET_OK;
        }
        *slot = (struct slot){hash, list->count + 1};
    }
    list->count++;
    return GEMMLET_OK;
}

static gemmlet_status read_list(struct reader *reader)
{
    TRY(find_header(reader));
    while (*reader->cursor.at) {
        struct table_cursor start = reader->cursor;
        reader->line = start.line;
        TRY(table_read_row(&reader->cursor, reader->separator, &reader->row));
        if (shape_columns_required(&reader->row) < 3) {
            TRY(reader->row.count ? add_row(reader) : GEMMLET_OK);
        } else if (!same_cells(&reader->row, &reader->columns.header)) { /* lists that were joined */
            TRY(end_columns(reader));
            TRY(begin_columns(reader, &start));
        }
    }
    return reader->list->count ? end_columns(reader)
                               : FAIL(GEMMLET_ERROR_FILE, "no shape follows the header");
}

static gemmlet_status parse(const char *name, const char *text, FILE *notes, struct shape_list *list)
{
    *list = (struct shape_list){0};
    struct reader reader = {.name = name, .notes = notes, .cursor = {text, 1}, .list = list};
    gemmlet_status status = read_list(&reader);
    free(reader.slots);
    if (status == GEMMLET_OK)
        return GEMMLET_OK;
    shape_list_free(list);
    return FAIL(status == GEMMLET_ERROR_MEMORY ? status : GEMMLET_ERROR_FILE, "%s:%d: %s", name, reader.line,
                gemmlet_last_error());
}

gemmlet_status shape_list_parse(const char *name, const char *text, struct shape_list *list)
{
    return parse(name, text, NULL, list);
}

gemmlet_status shape_list_read_noting(const char *path, FILE *notes, struct shape_list *list)
{
    *list = (struct shape_list){0};
    char *text;
    TRY(table_load(path, &text));
    gemmlet_status status = parse(path, text, notes, list);
    free(text);
    return status;
}

gemmlet_status shape_list_read(const char *path, struct shape_list *list)
{
    return shape_list_read_noting(path, stderr, list);
}

void shape_list_free(struct shape_list *list)
{
    free(list->shapes);
    *list = (struct shape_list){0};
}
