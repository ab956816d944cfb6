/* Tests for shared bytes. A byte's offset is a sum of multiples of strides, so each test asks whether a
 * bounded linear Diophantine inequality has a solution.
 *
 * A footprint has under 2^63 bytes, so no sum over two of them overflows a uint64_t. */
#include "gemm/api/validate.h"

/* step * x, for any x from 0 to `most`. */
struct term {
    uint64_t step, most;
};

/* low <= the sum of the terms <= high. The terms are sorted by step, and none is always 0. */
struct inequality {
    uint64_t low, high;
    int size;
    struct term terms[4];
};

static uint64_t minus_or_zero(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static uint64_t reach(struct term term)
{
    return term.step * term.most;
}

static void add_term(struct inequality *q, int64_t step, int64_t count)
{
    if (step == 0 || count == 1)
        return;
    int at = q->size++;
    for (; at > 0 && q->terms[at - 1].step > (uint64_t)step; at--)
        q->terms[at] = q->terms[at - 1];
    q->terms[at] = (struct term){(uint64_t)step, (uint64_t)count - 1};
}

static void remove_term(struct inequality *q, int at)
{
    for (q->size--; at < q->size; at++)
        q->terms[at] = q->terms[at + 1];
}

/* Lets the smallest term take any value up to its reach: no new solution, if its step fits the interval. */
static void absorb_smallest(struct inequality *q)
{
    q->low = minus_or_zero(q->low, reach(q->terms[0]));
    remove_term(q, 0);
}

/* Two terms are one if the smaller fills the gaps between the larger's values, as with equal strides. */
static void merge_terms(struct inequality *q)
{
    for (int i = 0; i < q->size; i++) {
        struct term *small = &q->terms[i];
        for (int j = i + 1; j < q->size; j++) {
            uint64_t ratio = q->terms[j].step / small->step;
            if (ratio * small->step == q->terms[j].step && ratio - 1 <= small->most) {
                small->most += ratio * q->terms[j].most;
                remove_term(q, j--);
            }
        }
    }
}

/* Divides by the steps' greatest common divisor, which may leave the interval empty. */
static void divide_through(struct inequality *q)
{
    uint64_t divisor = q->terms[0].step;
    for (int i = 1; i < q->size; i++) {
        for (uint64_t other = q->terms[i].step; other;) {
            uint64_t rest = divisor % other;
            divisor = other;
            other = rest;
        }
    }
    for (int i = 0; i < q->size; i++)
        q->terms[i].step /= divisor;
    q->low = q->low ? (q->low - 1) / divisor + 1 : 0;
    q->high /= divisor;
}

/* The values of one term's x with which the sum can be both high and low enough. */
struct choices {
    uint64_t first, count;
};

static struct choices choices_for(const struct inequality *q, int at)
{
    struct term term = q->terms[at];
    uint64_t lacking = q->low;
    for (int i = 0; i < q->size; i++)
        lacking = minus_or_zero(lacking, i == at ? 0 : reach(q->terms[i]));
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no step is 0 */
    uint64_t first = lacking ? (lacking - 1) / term.step + 1 : 0;
    uint64_t last = reach(term) <= q->high ? term.most : q->high / term.step;
    return (struct choices){first, minus_or_zero(last + 1, first)};
}

/* Whether (first + step * x) % modulus <= width for some x up to `most`. Remainders are least just after they
 * wrap, and those form such a sequence again, modulo `step`: Euclid's algorithm. */
static bool has_small_remainder(uint64_t first, struct term term, uint64_t modulus, uint64_t width)
{
    while ((first %= modulus) > width) {
        uint64_t step = term.step % modulus, last = first + step * term.most;
        if (step == 0 || last < modulus)
            return false;
        first = last % modulus;
        term = (struct term){modulus, last / modulus - 1};
        modulus = step;
    }
    return true;
}

/* Exact for one or two terms. With more, false is certain. */
static bool largest_two_allow(struct inequality q)
{
    while (q.size > 2)
        absorb_smallest(&q);
    struct choices x = choices_for(&q, q.size - 1);
    if (x.count == 0 || q.size == 1)
        return x.count > 0;
    struct term large = {q.terms[1].step, x.count - 1};
    uint64_t least_left = q.high - large.step * (x.first + large.most);
    return has_small_remainder(least_left, large, q.terms[0].step, q.high - q.low);
}

/* NOLINTNEXTLINE(misc-no-recursion): each call has a term fewer */
static bool has_solution(struct inequality q)
{
    merge_terms(&q);
    while (q.size > 2) {
        divide_through(&q);
        if (q.low > q.high)
            return false;
        if (q.terms[0].step - 1 > q.high - q.low)
            break;
        absorb_smallest(&q);
    }
    if (q.low == 0 || q.size == 0)
        return q.low == 0;
    bool possible = largest_two_allow(q);
    if (!possible || q.size <= 2)
        return possible;

    /* Three or four unrelated strides: try each value of the term that has the fewest. */
    int narrowest = 0;
    struct choices x = choices_for(&q, 0);
    for (int i = 1; i < q.size; i++) {
        struct choices other = choices_for(&q, i);
        if (other.count < x.count)
            x = other, narrowest = i;
    }
    uint64_t step = q.terms[narrowest].step, low = q.low, high = q.high;
    remove_term(&q, narrowest);
    for (uint64_t i = x.first; i < x.first + x.count; i++) {
        q.low = minus_or_zero(low, i * step);
        q.high = high - i * step;
        if (has_solution(q))
            return true;
    }
    return false;
}

struct footprint footprint_of_range(const void *start, size_t bytes)
{
    int64_t length = bytes < INT64_MAX ? (int64_t)bytes : INT64_MAX;
    return (struct footprint){(uintptr_t)start, length, length, 1, 0, 1, 0};
}

/* Only the distance between two entries matters, so the first stands for all. */
bool entries_overlap(const struct footprint *f)
{
    if (f->entries < 2)
        return false;
    struct footprint first = *f, rest = *f;
    first.entries = 1;
    first.bytes -= (f->entries - 1) * f->stride;
    rest.entries--;
    rest.start += (uintptr_t)f->stride;
    rest.bytes -= f->stride;
    return footprints_overlap(&first, &rest);
}

/* A shared byte's distances from a's first byte and from b's last add up to the distance between those. */
bool footprints_overlap(const struct footprint *one, const struct footprint *other)
{
    const struct footprint *a = one->start <= other->start ? one : other, *b = a == one ? other : one;
    if (b->start - a->start >= (uint64_t)a->bytes || b->bytes == 0)
        return false;
    struct inequality q = {.high = b->start - a->start + (uint64_t)b->bytes - 1};
    q.low = minus_or_zero(q.high, (uint64_t)(a->length - 1) + (uint64_t)(b->length - 1));
    add_term(&q, a->ld, a->lines);
    add_term(&q, b->ld, b->lines);
    add_term(&q, a->stride, a->entries);
    add_term(&q, b->stride, b->entries);
    return has_solution(q);
}
