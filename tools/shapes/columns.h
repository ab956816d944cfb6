/* What a shape list's columns mean: from a header and a row of cells to a shape. */
#ifndef GEMMLET_TOOLS_SHAPES_COLUMNS_H
#define GEMMLET_TOOLS_SHAPES_COLUMNS_H

#include <stdio.h>

#include "tools/shapes/shape.h"
#include "tools/shapes/table.h"

/* A header, and what has been seen under it. */
struct shape_columns {
    struct table_row header;
    struct shape_column {
        int meaning;                   /* 0 if the column is ignored */
        int filled, types, transposes; /* counts of an ignored column's cells */
    } list[TABLE_MAX_CELLS];
    unsigned present; /* a bit for each meaning */
};

/* How many of m, n and k the row names. */
int shape_columns_required(const struct table_row *row);

/* Gives the cells of `columns->header` their meanings. The row after it tells a B that is a matrix from a B
 * that is a batch. */
gemmlet_status shape_columns_begin(struct shape_columns *columns, const struct table_row *next);

gemmlet_status shape_columns_read(struct shape_columns *columns, const struct table_row *row, char separator,
                                  struct shape *shape);

/* After the header's last row. Refuses an ignored column that turned out to hold types or transposes. */
gemmlet_status shape_columns_end(const struct shape_columns *columns);

/* Says which columns were ignored, and whether the rows were restated, in lines that start with `place`. */
void shape_columns_note(const struct shape_columns *columns, const char *place, FILE *notes);

bool shape_columns_count_calls(const struct shape_columns *columns);

#endif
