/* From a table of timings to plans and their times, shape by shape. */
#include "tools/calibrate/timings.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "tools/shapes/list.h"
#include "tools/shapes/table.h"

enum column { CONFIG, STATUS, MEASURED, COLUMNS };

struct reader {
    struct timings *timings;
    gemmlet_device *device;
    size_t first_heat; /* of this device */
    double hertz;
    int64_t workspace_bytes;
    const char *header;
    int header_bytes;
    int position[COLUMNS];
    struct table_row row;
};

static void skip_comments(struct table_cursor *cursor)
{
    for (; *cursor->at == '#'; cursor->line++) {
        cursor->at += strcspn(cursor->at, "\n");
        cursor->at += *cursor->at != '\0';
    }
}

static gemmlet_status read_header(struct reader *r, struct table_cursor *cursor)
{
    static const char *const names[COLUMNS] = {"config", "status", "measured_us"};
    skip_comments(cursor);
    r->header = cursor->at;
    TRY(table_read_row(cursor, ',', &r->row));
    r->header_bytes = (int)(cursor->at - r->header);
    for (int column = 0; column < COLUMNS; column++) {
        int at = 0;
        while (at < r->row.count && strcmp(r->row.cells[at], names[column]) != 0)
            at++;
        if (at == r->row.count)
            return FAIL(GEMMLET_ERROR_FILE, "the header has no column %s", names[column]);
        r->position[column] = at;
    }
    return GEMMLET_OK;
}

/* The header and one row make a shape list. */
static gemmlet_status read_plan_key(const struct reader *r, const char *row, int bytes,
                                    struct plan_key *plan_key)
{
    char *text;
    if (asprintf(&text, "%.*s%.*s", r->header_bytes, r->header, bytes, row) < 0)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for a row");
    struct shape_list list;
    gemmlet_status status = shape_list_parse("", text, &list);
    free(text);
    if (status != GEMMLET_OK) {
        const char *cause = strchr(gemmlet_last_error(), ' '); /* after that list's name and line */
        return FAIL(status, "%s", cause ? cause + 1 : gemmlet_last_error());
    }
    status = model_plan_key(r->device, list.shapes, r->workspace_bytes, plan_key);
    shape_list_free(&list);
    return status;
}

/* Room for one more, in an array that doubles. NULL leaves the array as it was. */
static void *with_room(void *array, size_t count, size_t size)
{
    return count == 0 || is_power_of_two((int64_t)count) ? realloc(array, (2 * count + 1) * size) : array;
}

static gemmlet_status add_sample(const struct reader *r, const struct plan_key *plan_key,
                                 const struct sample *sample)
{
    struct timings *t = r->timings;
    size_t at = t->count;
    while (at > r->first_heat && memcmp(&t->heats[at - 1].plan_key, plan_key, sizeof *plan_key) != 0)
        at--;
    if (at == r->first_heat) {
        struct heat *heats = with_room(t->heats, t->count, sizeof *heats);
        if (!heats)
            return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for %zu shapes", t->count);
        t->heats = heats;
        t->heats[t->count] = (struct heat){.plan_key = *plan_key};
        at = ++t->count;
    }
    struct heat *heat = &t->heats[at - 1];
    struct sample *samples = with_room(heat->samples, heat->count, sizeof *samples);
    if (!samples)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for %zu timings", t->samples);
    heat->samples = samples;
    heat->samples[heat->count++] = *sample;
    t->samples++;
    return GEMMLET_OK;
}

static gemmlet_status read_row(struct reader *r, struct table_cursor *cursor)
{
    const char *start = cursor->at, *cells[COLUMNS];
    TRY(table_read_row(cursor, ',', &r->row));
    if (r->row.count == 0)
        return GEMMLET_OK;
    for (int column = 0; column < COLUMNS; column++) {
        if (r->position[column] >= r->row.count)
            return FAIL(GEMMLET_ERROR_FILE, "the row ends at cell %d, but needs %d", r->row.count,
                        r->position[column] + 1);
        cells[column] = r->row.cells[r->position[column]];
    }
    if (strcmp(cells[STATUS], "timed") != 0)
        return GEMMLET_OK;
    char *end;
    double clocks = strtod(cells[MEASURED], &end) * 1e-6 * r->hertz;
    if (*end || !isfinite(clocks) || clocks <= 0)
        return FAIL(GEMMLET_ERROR_FILE, "measured_us is '%.40s', but must be a number above 0",
                    cells[MEASURED]);

    struct config config;
    struct plan_key plan_key;
    struct draft p;
    TRY(config_parse(cells[CONFIG], &config));
    TRY(read_plan_key(r, start, (int)(cursor->at - start), &plan_key));
    if (draft_plan(r->device, &plan_key, &config, &p) == GEMMLET_OK)
        return add_sample(r, &plan_key, &(struct sample){p, log(clocks), 0});
    r->timings->unusable++;
    return GEMMLET_OK;
}

static void set_regrets(struct heat *heat)
{
    double best = INFINITY;
    for (size_t i = 0; i < heat->count; i++)
        best = fmin(best, heat->samples[i].measured);
    for (size_t i = 0; i < heat->count; i++)
        heat->samples[i].regret = heat->samples[i].measured - best;
}

gemmlet_status timings_parse(gemmlet_device *device, double hertz, int64_t workspace_bytes, const char *name,
                             const char *text, struct timings *timings)
{
    struct reader reader = {timings, device, timings->count, hertz, .workspace_bytes = workspace_bytes};
    struct table_cursor cursor = {text, 1};
    int line = 1;
    gemmlet_status status = read_header(&reader, &cursor);
    while (status == GEMMLET_OK && *cursor.at) {
        skip_comments(&cursor);
        line = cursor.line;
        status = read_row(&reader, &cursor);
    }
    if (status != GEMMLET_OK)
        return FAIL(status, "%s:%d: %s", name, line, gemmlet_last_error());
    for (size_t i = 0; i < timings->count; i++)
        set_regrets(&timings->heats[i]);
    return GEMMLET_OK;
}

void timings_free(struct timings *timings)
{
    for (size_t i = 0; i < timings->count; i++)
        free(timings->heats[i].samples);
    free(timings->heats);
    for (int i = 0; i < MOST_FRAMES; i++)
        gemmlet_close(timings->cards[i]);
    *timings = (struct timings){0};
}
