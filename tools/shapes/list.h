/* Reads a list of shapes. docs/command.md describes the format. */
#ifndef GEMMLET_TOOLS_SHAPES_LIST_H
#define GEMMLET_TOOLS_SHAPES_LIST_H

#include <stdio.h>

#include "tools/shapes/shape.h"

/* The most that ranges or a random draw may make. A file may have any number. */
enum { SHAPE_LIST_MAX_ROWS = 100000 };

struct shape_list {
    struct shape *shapes;
    size_t count;
};

/* Each gives at least one shape, all validated, or nothing and a message of the form "file:line: cause".
 * The first names the columns that it ignores on standard error, the second in `notes`, and the third
 * nowhere. */
gemmlet_status shape_list_read(const char *path, struct shape_list *list);
gemmlet_status shape_list_read_noting(const char *path, FILE *notes, struct shape_list *list);
gemmlet_status shape_list_parse(const char *name, const char *text, struct shape_list *list);

void shape_list_free(struct shape_list *list);

#endif
