/* Reads a list of shapes. docs/shape-lists.md describes the format. */
#ifndef GEMMLET_TOOLS_HARNESS_SHAPE_LIST_H
#define GEMMLET_TOOLS_HARNESS_SHAPE_LIST_H

#include "tools/harness/shape.h"

enum { SHAPE_LIST_MAX_ROWS = 100000 };

struct shape_list {
    struct shape *shapes;
    size_t count;
};

/* Each gives at least one shape, all validated, or nothing and a message of the form "file:line: cause". */
gemmlet_status shape_list_read(const char *path, struct shape_list *list);
gemmlet_status shape_list_parse(const char *name, const char *text, struct shape_list *list);

void shape_list_free(struct shape_list *list);

#endif
