/* The input is a shape list, such as a log. A refusal names the file, and notes are printable. Every shape
 * that is read has a printable name and sizes that do not overflow, and reads back equal from a plain row. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "core/number.h"
#include "gemm/tuning/entry.h"
#include "tests/robustness/fuzz/fuzz.h"
#include "tools/shapes/list.h"

static void check_shape(const struct shape *shape)
{
    char name[SHAPE_NAME_SIZE], again[SHAPE_NAME_SIZE], text[1024];
    gemmlet_args args = shape_args(shape);
    CHECK(shape_validate(shape) == GEMMLET_OK && isfinite(shape_flops(shape)) && shape_bytes(shape) < 0x1p63);
    CHECK(args.m >= 1 && args.n >= 1 && args.k >= 1 && shape->batch >= 1 && shape->calls >= 1);
    shape_name(shape, name);
    CHECK(is_printable(name, "") && strlen(name) < sizeof name - 1 && *shape->group &&
          strcspn(name, " /") == strlen(shape->group));

    struct shape_list list;
    snprintf(text, sizeof text,
             "type,out,layout,m,n,k,batch,lda,ldb,ldc,unaligned,shared,pointers,epilogue\n%s,%s,%s,%" PRId64
             ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%s,%s,%s,%s\n",
             input_types_spell(shape->type).text, number_type_name(args.c.type),
             shape_layout_name(shape->layout), args.m, args.n, args.k, shape->batch, args.a.ld, args.b.ld,
             args.c.ld, tuning_matrices[shape->unaligned], tuning_matrices[shape->shared],
             tuning_pointers[shape->pointers], epilogue_spell(shape->epilogue).text);
    CHECK(shape_list_parse("row", text, &list) == GEMMLET_OK && list.count == 1);
    list.shapes->group_sizes = shape->group_sizes;
    shape_name(list.shapes, again);
    CHECK(strcmp(name + strlen(shape->group), again + strlen(list.shapes->group)) == 0);
    shape_list_free(&list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    struct shape_list list;
    const char *path = scratch_file();
    write_file(path, data, bytes);
    char *text;
    size_t length;
    FILE *notes = open_memstream(&text, &length);
    CHECK(notes);
    bool read = ACCEPTED(shape_list_read_noting(path, notes, &list));
    CHECK(fclose(notes) == 0 && is_printable(text, "\n"));
    free(text);
    if (read)
        CHECK(list.count >= 1);
    else
        CHECK(!list.shapes && list.count == 0 && strncmp(gemmlet_last_error(), path, strlen(path)) == 0);
    for (size_t i = 0; i < list.count; i++)
        check_shape(&list.shapes[i]);
    shape_list_free(&list);
    return 0;
}
