/* Compares a check's device memory with its reference, downloading only the parts that it looks at. */
#include "tools/check/compare.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"

/* Downloaded at a time. A sample skips most of what would follow. */
enum { WHOLE_WINDOW_BYTES = 4 << 20, SAMPLE_WINDOW_BYTES = 64 << 10 };

struct reader {
    struct arch_device *device;
    const struct check_buffer *buffer;
    const struct estimate *expected; /* of its picked elements, if it is an output */
    const int32_t *homes;            /* of the picked rows, if they are scattered */
    unsigned char *window;
    int64_t window_bytes;
    int64_t from, end; /* the buffer's elements that are in the window */
    struct check_verdict *verdict;
    double worst; /* the largest share of a bound so far */
};

/* Brings element `at` into the window, with those after it up to `limit`. */
static gemmlet_status fetch(struct reader *reader, int64_t at, int64_t limit)
{
    if (at >= reader->from && at < reader->end)
        return GEMMLET_OK;
    int64_t bytes = reader->buffer->element_bytes;
    reader->from = at;
    reader->end = min64(at + reader->window_bytes / bytes, limit);
    return reader->device->driver->download(reader->device, reader->window,
                                            reader->buffer->memory + at * bytes,
                                            (size_t)((reader->end - at) * bytes));
}

static gemmlet_status check_blank(struct reader *reader, int64_t from, int64_t end, const char *what)
{
    const struct check_buffer *buffer = reader->buffer;
    for (int64_t at = from; at < end && reader->verdict->right; at = reader->end) {
        bool reads_on = reader->expected || buffer->size * buffer->element_bytes <= SAMPLE_WINDOW_BYTES;
        TRY(fetch(reader, at, reads_on ? buffer->size : end));
        int64_t stop = (min64(end, reader->end) - reader->from) * buffer->element_bytes;
        int64_t byte = (at - reader->from) * buffer->element_bytes;
        while (byte < stop && reader->window[byte] == CHECK_BLANK)
            byte++;
        if (byte == stop)
            continue;
        int64_t element = byte / buffer->element_bytes, part = byte * buffer->parts / buffer->element_bytes;
        reader->verdict->right = false;
        snprintf(reader->verdict->fault, sizeof reader->verdict->fault,
                 "the %s of %s was overwritten with %g, %" PRId64 " elements from its first (ld %" PRId64
                 ", stride %" PRId64 ")",
                 what, buffer->name, number_load(buffer->type, reader->window, (size_t)part),
                 reader->from + element - buffer->first, buffer->ld, buffer->stride);
    }
    return GEMMLET_OK;
}

static void judge(struct reader *reader, const struct check_reference *reference, int64_t entry, int64_t row,
                  int64_t column, int part, double value)
{
    struct check_verdict *verdict = reader->verdict;
    int64_t index =
        ((entry * reference->rows.count + row) * reference->columns.count + column) * reader->buffer->parts +
        part;
    gemmlet_type type = number_part_type(reader->buffer->type);
    double expected = reader->expected[index].value, bound = reader->expected[index].bound;
    double error = fabs(value - expected);
    if (isinf(value) && check_round(type, expected + copysign(bound, value)) == value)
        error = 0;    /* the bound reaches past the type's range */
    if (isnan(error)) /* a NaN on either side */
        error = isnan(value) && isnan(expected) ? 0 : INFINITY;
    double share = error == 0 ? 0 : error / bound;
    verdict->compared++;
    if (share > reader->worst || (share == reader->worst && error > verdict->error)) {
        reader->worst = share;
        verdict->error = error;
        verdict->bound = bound;
    }
    if (error <= bound || !verdict->right)
        return;
    verdict->right = false;
    int digits = type == GEMMLET_F64 ? 17 : 10;
    snprintf(verdict->fault, sizeof verdict->fault,
             "%s%s(%" PRId64 ", %" PRId64 ") of entry %" PRId64 " is %.*g, but should be %.*g within %.3g",
             reader->buffer->parts == 1 ? ""
             : part                     ? "Im "
                                        : "Re ",
             reader->buffer->name,
             reader->homes ? reader->homes[reference->rows.at[row]] : reference->rows.at[row],
             reference->columns.at[column], reference->entries.at[entry], digits, value, digits, expected,
             bound);
}

static gemmlet_status check_entry(struct reader *reader, const struct check_reference *reference,
                                  int64_t entry)
{
    const struct check_buffer *c = reader->buffer;
    bool by_rows = c->layout == GEMMLET_ROW_MAJOR;
    const struct check_picks *lines = by_rows ? &reference->rows : &reference->columns;
    const struct check_picks *places = by_rows ? &reference->columns : &reference->rows;
    int64_t slot = check_buffer_slot(c, reference->entries.at[entry]),
            entry_start = check_buffer_start(c, slot);
    int64_t slot_start = c->first + slot * c->stride;
    TRY(check_blank(reader, slot_start, entry_start, "gap"));
    for (int64_t line = 0; line < lines->count; line++) {
        int64_t start =
            entry_start + (reader->homes ? reader->homes[lines->at[line]] : lines->at[line]) * c->ld;
        for (int64_t place = 0; place < places->count; place++) {
            int64_t at = start + places->at[place];
            TRY(fetch(reader, at, reader->homes ? min64(start + c->ld, c->size) : c->size));
            for (int part = 0; part < c->parts; part++)
                judge(reader, reference, entry, by_rows ? line : place, by_rows ? place : line, part,
                      number_load(c->type, reader->window, (size_t)((at - reader->from) * c->parts + part)));
        }
        TRY(check_blank(reader, start + c->width, min64(start + c->ld, c->end), "padding"));
    }
    return check_blank(reader, entry_start + c->lines * c->ld, min64(slot_start + c->stride, c->end), "gap");
}

static gemmlet_status check_buffer(struct reader *reader, const struct check_buffer *buffer,
                                   const struct check_reference *reference)
{
    reader->buffer = buffer;
    reader->from = reader->end = 0;
    TRY(check_blank(reader, 0, buffer->first, "guard"));
    int64_t entries = reader->expected ? reference->entries.count : 0;
    for (int64_t i = 0; i < entries; i++) /* in the order of their addresses */
        TRY(check_entry(reader, reference, buffer->indirect ? entries - 1 - i : i));
    return check_blank(reader, buffer->end, buffer->size, "guard");
}

gemmlet_status check_compare(struct arch_device *device, const struct check_buffer buffers[CHECK_ROLES],
                             const struct check_reference *reference, struct check_verdict *verdict)
{
    const struct check_buffer *c = &buffers[ROLE_C];
    bool whole = reference->entries.count * reference->rows.count * reference->columns.count ==
                 c->entries * c->lines * c->width;
    struct reader reader = {.device = device, .verdict = verdict, .worst = -1};
    reader.window_bytes = whole ? WHOLE_WINDOW_BYTES : SAMPLE_WINDOW_BYTES;
    reader.window = malloc((size_t)reader.window_bytes);
    *verdict = (struct check_verdict){.right = true};
    gemmlet_status status = GEMMLET_OK;
    if (!reader.window)
        status =
            FAIL(GEMMLET_ERROR_MEMORY, "the host has no room for %" PRId64 " bytes", reader.window_bytes);
    for (int role = 0; role < CHECK_ROLES && status == GEMMLET_OK; role++) {
        reader.expected = role < CHECK_OUTPUTS ? reference->outputs[role] : NULL;
        reader.homes = role == ROLE_C && c->layout == GEMMLET_ROW_MAJOR ? reference->homes : NULL;
        if (buffers[role].type)
            status = check_buffer(&reader, &buffers[role], reference);
    }
    free(reader.window);
    verdict->right &= status == GEMMLET_OK;
    return status;
}
