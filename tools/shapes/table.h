/* Splits text that a person typed or a spreadsheet saved into rows of cells. */
#ifndef GEMMLET_TOOLS_SHAPES_TABLE_H
#define GEMMLET_TOOLS_SHAPES_TABLE_H

#include <stdbool.h>

#include "gemmlet.h"

enum { TABLE_MAX_ROW_BYTES = 65536, TABLE_MAX_CELLS = 1024 };

/* Reads a file as text, from UTF-16 if its byte-order mark says so. The caller frees `text`. */
gemmlet_status table_load(const char *path, char **text);

struct table_cursor {
    const char *at; /* the start of a line */
    int line;       /* from 1 */
};

/* Cells have no quotes and no blanks round them. An empty row, a comment and a ruled line have none. */
struct table_row {
    int count;
    const char *cells[TABLE_MAX_CELLS];
    char text[TABLE_MAX_ROW_BYTES + TABLE_MAX_CELLS];
};

/* Reads one row, which spans lines if a quoted cell does. The separator ' ' means any run of blanks,
 * and 'x' also X and the sign for times. On failure the cursor stays where it was. */
gemmlet_status table_read_row(struct table_cursor *cursor, char separator, struct table_row *row);

/* Moves to the next line, whatever this one holds. */
gemmlet_status table_skip_line(struct table_cursor *cursor);

/* A cell that holds a whole number, perhaps with grouped digits or a fraction of zeros. */
gemmlet_status table_read_integer(const char *cell, char separator, int64_t *value);

#endif
