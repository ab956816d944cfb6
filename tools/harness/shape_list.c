/* Reads a list of shapes: finds the header, and gives each row's cells their meaning. */
#include "tools/harness/shape_list.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "core/text.h"
#include "tools/harness/table.h"

enum { MAX_TITLE_LINES = 1000 };

/* The required ones come first. */
enum column {
    M,
    N,
    K,
    BATCH,
    CALLS,
    LDA,
    LDB,
    LDC,
    GROUP,
    TYPE,
    OUT,
    LAYOUT,
    UNALIGNED,
    SHARED,
    POINTERS,
    EPILOGUE,
    COLUMN_COUNT
};

static const struct {
    const char *names[6];
    const char *doubtful[4]; /* names that may stand for this column, so they cannot be ignored without it */
} columns[COLUMN_COUNT] = {
    [M] = {.names = {"m"}},
    [N] = {.names = {"n"}},
    [K] = {.names = {"k"}},
    [BATCH] = {{"batch", "batches", "batchcount", "batchsize"}, {"count", "b"}},
    [CALLS] = {.names = {"calls", "callcount"}},
    [LDA] = {.names = {"lda"}},
    [LDB] = {.names = {"ldb"}},
    [LDC] = {.names = {"ldc"}},
    [GROUP] = {.names = {"group"}},
    [TYPE] = {{"type", "dtype", "datatype", "inputtype"}, {"precision"}},
    [OUT] = {.names = {"out", "outtype", "outdtype", "outputtype"}},
    [LAYOUT] = {{"layout"}, {"transa", "transb", "trans"}},
    [UNALIGNED] = {.names = {"unaligned"}},
    [SHARED] = {.names = {"shared"}},
    [POINTERS] = {.names = {"pointers", "pointerarrays"}},
    [EPILOGUE] = {{"epilogue", "epilog"}, {"activation", "bias"}},
};

struct reader {
    struct table_cursor cursor;
    int line; /* where the row in hand starts */
    char separator;
    int width;                  /* cells in the header */
    int position[COLUMN_COUNT]; /* -1 for a column that the header lacks */
    struct table_row row;
};

/* ---- The header ---- */

/* Letter case, spaces, hyphens and underscores do not count. */
static bool is_one_of(const char *cell, const char *const *names)
{
    for (; *names; names++) {
        const char *at = cell, *name = *names;
        for (; *name && tolower((unsigned char)*at) == *name; name++)
            at += 1 + strspn(at + 1, " _-");
        if (!*name && !*at)
            return true;
    }
    return false;
}

static int find_cell(const struct table_row *row, const char *const *names, int from)
{
    for (int i = from; i < row->count; i++)
        if (is_one_of(row->cells[i], names))
            return i;
    return -1;
}

static int count_required(const struct table_row *row)
{
    int count = 0;
    for (int column = M; column <= K; column++)
        count += find_cell(row, columns[column].names, 0) >= 0;
    return count;
}

static int count_numbers(const struct table_row *row, char separator)
{
    int count = 0;
    for (int i = 0; i < row->count; i++) {
        int64_t value;
        count += table_read_integer(row->cells[i], separator, &value) == GEMMLET_OK;
    }
    return count;
}

/* How many of m, n and k the line names. Words alone could be a title, such as "Sizes as m n k", so they
 * count only if the next row holds a number. */
static int rate_header(struct table_cursor line, char separator, struct table_row *row)
{
    if (table_read_row(&line, separator, row) != GEMMLET_OK)
        return 0;
    int count = count_required(row);
    if (count < 3 || separator != ' ')
        return count;
    do {
        if (!*line.at || table_read_row(&line, separator, row) != GEMMLET_OK)
            return count;
    } while (!row->count);
    return count_numbers(row, separator) ? count : 0;
}

static gemmlet_status take_header(struct reader *reader)
{
    const struct table_row *row = &reader->row;
    reader->width = row->count;
    for (int column = 0; column < COLUMN_COUNT; column++) {
        const char *name = columns[column].names[0];
        int position = reader->position[column] = find_cell(row, columns[column].names, 0);
        int second = find_cell(row, columns[column].names, position + 1);
        int doubtful = find_cell(row, columns[column].doubtful, 0);
        if (second >= 0)
            return FAIL(GEMMLET_ERROR_FILE, "columns %d and %d both give %s", position + 1, second + 1, name);
        if (position < 0 && column <= K)
            return FAIL(GEMMLET_ERROR_FILE, "the header has no column %s, but m, n and k are required", name);
        if (position < 0 && doubtful >= 0)
            return FAIL(GEMMLET_ERROR_FILE,
                        "column '%.40s' is ambiguous: add a column %s, or rename this one",
                        row->cells[doubtful], name);
    }
    return GEMMLET_OK;
}

/* The header is the first line that some separator splits into cells that name m, n and k. Failing that,
 * it is the first that names two of them, which take_header then refuses. */
static gemmlet_status find_header(struct reader *reader)
{
    struct table_cursor best = {NULL, 1};
    int best_count = 1;
    for (struct table_cursor line = reader->cursor;
         best_count < 3 && *line.at && line.line <= MAX_TITLE_LINES;) {
        for (const char *separator = ",;\t| "; *separator; separator++) {
            int count = rate_header(line, *separator, &reader->row);
            if (count > best_count) {
                best = line;
                best_count = count;
                reader->separator = *separator;
            }
        }
        reader->line = line.line;
        TRY(table_skip_line(&line));
    }
    reader->line = best.line;
    if (!best.at)
        return FAIL(GEMMLET_ERROR_FILE, "no header in the first %d lines: add a line such as m,n,k",
                    MAX_TITLE_LINES);

    /* What stands above it is a title, unless it looks like a shape. */
    while (reader->cursor.line < best.line) {
        struct table_cursor next = reader->cursor;
        reader->line = next.line;
        if (table_read_row(&next, reader->separator, &reader->row) == GEMMLET_OK &&
            count_numbers(&reader->row, reader->separator) >= 3)
            return FAIL(GEMMLET_ERROR_FILE, "a row of numbers stands above the header on line %d", best.line);
        TRY(table_skip_line(&reader->cursor));
    }
    reader->line = best.line;
    TRY(table_read_row(&reader->cursor, reader->separator, &reader->row));
    return take_header(reader);
}

/* ---- Rows ---- */

/* The group leads a benchmark's name, so it is kept as one printable lower-case word. */
static gemmlet_status read_group(const char *cell, char group[SHAPE_GROUP_SIZE])
{
    size_t length = strlen(cell);
    if (length >= SHAPE_GROUP_SIZE)
        return FAIL(GEMMLET_ERROR_FILE, "'%.40s...' has %zu bytes, but the limit is %d", cell, length,
                    SHAPE_GROUP_SIZE - 1);
    for (size_t i = 0; i <= length; i++)
        group[i] =
            (char)(isspace((unsigned char)cell[i]) || cell[i] == '/' ? '_' : tolower((unsigned char)cell[i]));
    text_clean(group);
    return GEMMLET_OK;
}

static gemmlet_status read_cell(const char *cell, char separator, enum column column, struct shape *shape)
{
    if (!*cell)
        return column <= K ? FAIL(GEMMLET_ERROR_FILE, "the cell is empty") : GEMMLET_OK;
    if (column == GROUP)
        return read_group(cell, shape->group);
    if (column == TYPE)
        return input_types_read(cell, &shape->type);
    if (column == OUT)
        return output_type_read(cell, &shape->out);
    if (column == LAYOUT)
        return shape_read_layout(cell, &shape->layout);
    if (column == POINTERS)
        return shape_read_pointers(cell, &shape->pointers);
    if (column == EPILOGUE)
        return epilogue_read(cell, &shape->epilogue);
    if (column == UNALIGNED || column == SHARED)
        return shape_read_matrices(cell, column == SHARED ? &shape->shared : &shape->unaligned);

    int64_t *const numbers[] = {[M] = &shape->m,         [N] = &shape->n,         [K] = &shape->k,
                                [BATCH] = &shape->batch, [CALLS] = &shape->calls, [LDA] = &shape->lda,
                                [LDB] = &shape->ldb,     [LDC] = &shape->ldc};
    int least = column >= LDA ? 0 : 1;
    TRY(table_read_integer(cell, separator, numbers[column]));
    if (*numbers[column] < least)
        return FAIL(GEMMLET_ERROR_FILE, "%" PRId64 " is below the minimum of %d", *numbers[column], least);
    return GEMMLET_OK;
}

static gemmlet_status read_shape(const struct reader *reader, struct shape *shape)
{
    const struct table_row *row = &reader->row;
    static const char *const sums[] = {"total",    "totals", "total:",  "grandtotal",
                                       "subtotal", "sum",    "average", NULL};
    if (is_one_of(row->cells[0], sums))
        return FAIL(GEMMLET_ERROR_FILE,
                    "'%s' looks like a summary, not a shape: remove the row, or rename it", row->cells[0]);
    for (int i = reader->width; i < row->count; i++)
        if (*row->cells[i])
            return FAIL(GEMMLET_ERROR_FILE, "the row has %d cells, but the header has %d", i + 1,
                        reader->width);

    *shape = (struct shape)SHAPE_DEFAULT;
    for (int column = 0; column < COLUMN_COUNT; column++) {
        const char *name = columns[column].names[0];
        int position = reader->position[column];
        if (position >= row->count)
            return FAIL(GEMMLET_ERROR_FILE, "the row ends at cell %d, but the header has %s in cell %d",
                        row->count, name, position + 1);
        if (position >= 0 && read_cell(row->cells[position], reader->separator, column, shape) != GEMMLET_OK)
            return FAIL(GEMMLET_ERROR_FILE, "%s: %s", name, gemmlet_last_error());
    }
    return shape_validate(shape);
}

static gemmlet_status append_shape(const struct reader *reader, struct shape_list *list)
{
    if (list->count == SHAPE_LIST_MAX_ROWS)
        return FAIL(GEMMLET_ERROR_FILE, "the list has more than the limit of %d shapes", SHAPE_LIST_MAX_ROWS);
    if (list->count == 0 || is_power_of_two((int64_t)list->count)) {
        struct shape *grown = realloc(list->shapes, (2 * list->count + 1) * sizeof *grown);
        if (!grown)
            return FAIL(GEMMLET_ERROR_MEMORY, "no memory for %zu shapes", 2 * list->count);
        list->shapes = grown;
    }
    return read_shape(reader, &list->shapes[list->count++]);
}

static gemmlet_status read_list(struct reader *reader, struct shape_list *list)
{
    TRY(find_header(reader));
    while (*reader->cursor.at) {
        reader->line = reader->cursor.line;
        TRY(table_read_row(&reader->cursor, reader->separator, &reader->row));
        if (count_required(&reader->row) == 3) /* lists that were joined repeat their headers */
            TRY(take_header(reader));
        else if (reader->row.count)
            TRY(append_shape(reader, list));
    }
    return list->count ? GEMMLET_OK : FAIL(GEMMLET_ERROR_FILE, "no shape follows the header");
}

gemmlet_status shape_list_parse(const char *name, const char *text, struct shape_list *list)
{
    *list = (struct shape_list){0};
    struct reader reader = {.cursor = {text, 1}};
    gemmlet_status status = read_list(&reader, list);
    if (status == GEMMLET_OK)
        return GEMMLET_OK;
    shape_list_free(list);
    return FAIL(status == GEMMLET_ERROR_MEMORY ? status : GEMMLET_ERROR_FILE, "%s:%d: %s", name, reader.line,
                gemmlet_last_error());
}

gemmlet_status shape_list_read(const char *path, struct shape_list *list)
{
    *list = (struct shape_list){0};
    char *text;
    TRY(table_load(path, &text));
    gemmlet_status status = shape_list_parse(path, text, list);
    free(text);
    return status;
}

void shape_list_free(struct shape_list *list)
{
    free(list->shapes);
    *list = (struct shape_list){0};
}
