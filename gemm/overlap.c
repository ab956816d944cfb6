/* Tests for shared bytes, by arithmetic on strides. */
#include "gemm/overlap.h"

#include "core/arithmetic.h"

enum { MOST_PROBES = 64 };

struct footprint footprint_of_range(const void *start, size_t bytes)
{
    int64_t length = bytes < INT64_MAX / 2 ? (int64_t)bytes : INT64_MAX / 2;
    return (struct footprint){(uintptr_t)start, length, length, 1, 0, 1, 0};
}

static int64_t entry_bytes(const struct footprint *f)
{
    return (f->lines - 1) * f->ld + f->length;
}

/* The first of the spans that are `length` long and `pitch` apart which ends after `from`. */
static int64_t first_reaching(int64_t from, int64_t length, int64_t pitch)
{
    return from < length ? 0 : pitch ? (from - length) / pitch + 1 : 1;
}

/* Whether [from, to), counted from an entry's start, touches one of its lines. */
static bool touches_entry(const struct footprint *f, int64_t from, int64_t to)
{
    int64_t line = first_reaching(from, f->length, f->ld);
    return line < f->lines && line * f->ld < to;
}

bool entries_overlap(const struct footprint *f)
{
    if (f->stride >= f->length && (f->entries - 1) * f->stride + f->length <= f->ld)
        return false; /* side by side within each line */
    for (int64_t apart = 1; apart < f->entries && apart * f->stride < entry_bytes(f); apart++)
        if (touches_entry(f, apart * f->stride, apart * f->stride + f->length))
            return true;
    return false;
}

/* Tries the first of a's lines that reach b against b's entries. */
static bool probe(const struct footprint *a, const struct footprint *b)
{
    int64_t lead = (int64_t)(b->start - a->start), probes = 0;
    for (int64_t entry = first_reaching(lead, entry_bytes(a), a->stride); entry < a->entries; entry++) {
        int64_t start = entry * a->stride - lead;
        for (int64_t line = first_reaching(-start, a->length, a->ld); line < a->lines; line++) {
            int64_t from = start + line * a->ld, to = from + a->length;
            int64_t other = first_reaching(from, entry_bytes(b), b->stride);
            if (other < b->entries && touches_entry(b, from - other * b->stride, to - other * b->stride))
                return true;
            if (++probes == MOST_PROBES)
                return false;
        }
    }
    return false;
}

bool footprints_overlap(const struct footprint *a, const struct footprint *b)
{
    if (a->bytes == 0 || b->bytes == 0 || a->start >= b->start + (uintptr_t)b->bytes ||
        b->start >= a->start + (uintptr_t)a->bytes)
        return false;
    return probe(a, b) || probe(b, a);
}
