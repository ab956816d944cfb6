/* The code is a series of steps. A step's first byte holds a count of literals and a match length, four
 * bits each; 15 means that a number follows with the rest. Then come the literals and, unless the length
 * is 0, the distance back to the match. Numbers take seven bits a byte, low bits first. */
#include "core/compress.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SHORTEST = 4, ESCAPE = 15, HASH_BITS = 16, TRIES = 48 };

static unsigned char *put_number(unsigned char *at, size_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (unsigned char)(number | 0x80);
    *at++ = (unsigned char)number;
    return at;
}

static unsigned char *put_step(unsigned char *at, const unsigned char *literals, size_t count, size_t length,
                               size_t distance)
{
    size_t coded = length ? length - SHORTEST + 1 : 0;
    *at++ = (unsigned char)((count < ESCAPE ? count : ESCAPE) << 4 | (coded < ESCAPE ? coded : ESCAPE));
    if (count >= ESCAPE)
        at = put_number(at, count - ESCAPE);
    if (coded >= ESCAPE)
        at = put_number(at, coded - ESCAPE);
    memcpy(at, literals, count);
    return length ? put_number(at + count, distance) : at + count;
}

unsigned char *compress_bytes(const void *data, size_t bytes, size_t *code_bytes)
{
    const unsigned char *in = data;
    unsigned char *code = malloc(3 * bytes + 16), *at = code;
    /* Chains of the positions, plus one, whose first four bytes hash alike. */
    size_t *latest = calloc((1 << HASH_BITS) + bytes, sizeof *latest), written = 0;
    if (!code || !latest) {
        free(code);
        free(latest);
        return NULL;
    }
    size_t *earlier = latest + (1 << HASH_BITS);
    for (size_t i = 0; i + SHORTEST <= bytes; i++) {
        uint32_t word;
        memcpy(&word, in + i, sizeof word);
        size_t *head = &latest[word * 2654435761U >> (32 - HASH_BITS)], best = 0, distance = 0;
        earlier[i] = *head;
        *head = i + 1;
        for (size_t link = earlier[i], tries = 0; i >= written && link && tries < TRIES; tries++) {
            size_t length = 0;
            while (i + length < bytes && in[link - 1 + length] == in[i + length])
                length++;
            if (length > best) {
                best = length;
                distance = i - (link - 1);
            }
            link = earlier[link - 1];
        }
        if (best >= SHORTEST) {
            at = put_step(at, in + written, i - written, best, distance);
            written = i + best;
        }
    }
    *code_bytes = (size_t)(put_step(at, in + written, bytes - written, 0, 0) - code);
    free(latest);
    return code;
}

/* Adds the next number to `total`. */
static bool get_number(const unsigned char **at, const unsigned char *end, size_t *total)
{
    for (int shift = 0; *at < end && shift < 56; shift += 7) {
        *total += (size_t)(**at & 0x7f) << shift;
        if (*(*at)++ < 0x80)
            return true;
    }
    return false;
}

bool expand_bytes(const unsigned char *code, size_t code_bytes, void *data, size_t bytes)
{
    const unsigned char *end = code + code_bytes;
    unsigned char *out = data;
    size_t done = 0;
    while (code < end) {
        size_t count = *code >> 4, length = *code & ESCAPE, distance = 0;
        code++;
        if ((count == ESCAPE && !get_number(&code, end, &count)) ||
            (length == ESCAPE && !get_number(&code, end, &length)) || count > (size_t)(end - code) ||
            count > bytes - done)
            return false;
        memcpy(out + done, code, count);
        code += count;
        done += count;
        if (length == 0)
            continue;
        length += SHORTEST - 1;
        if (!get_number(&code, end, &distance) || distance == 0 || distance > done || length > bytes - done)
            return false;
        for (; length > 0; length--, done++)
            out[done] = out[done - distance];
    }
    return done == bytes;
}
