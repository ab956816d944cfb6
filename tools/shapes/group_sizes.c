/* Reads lists of groups' sizes, and stores each distinct one once. */
#include "tools/shapes/group_sizes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/hash.h"
#include "core/status.h"
#include "gemm/problem/problem.h"

static gemmlet_status read_each(const char *text, struct group_sizes *sizes)
{
    do {
        char *end;
        text += strspn(text, " ");
        long long size = strtoll(text, &end, 10);
        if (!isdigit((unsigned char)*text) || !strchr(" ,", *end))
            return FAIL(GEMMLET_ERROR_ARGUMENT,
                        "'%.40s' is not a group's size: give whole numbers, with spaces or commas between",
                        text);
        if (size > MOST_TOKENS - sizes->total)
            return FAIL(GEMMLET_ERROR_ARGUMENT, "the groups' sizes add up to more than 2^30");
        sizes->each[sizes->count++] = (int32_t)size;
        sizes->total += size;
        text = end + strspn(end, " ");
    } while (*text == ',' ? *text++ : *text);
    return GEMMLET_OK;
}

/* Takes over `fresh`. */
static const struct group_sizes *stored(struct group_sizes *fresh)
{
    static const struct group_sizes *store[1024];
    size_t bytes = (size_t)fresh->count * sizeof *fresh->each;
    fresh->hash = hash_bytes(0, fresh->each, bytes);
    const struct group_sizes **chain = &store[fresh->hash % COUNT_OF(store)];
    for (const struct group_sizes *known = *chain; known; known = known->next)
        if (known->count == fresh->count && memcmp(known->each, fresh->each, bytes) == 0) {
            free(fresh);
            return known;
        }
    fresh->next = *chain;
    return *chain = fresh;
}

gemmlet_status group_sizes_read(const char *text, const struct group_sizes **sizes)
{
    struct group_sizes *fresh = calloc(1, sizeof *fresh + (strlen(text) / 2 + 1) * sizeof *fresh->each);
    if (!fresh)
        return FAIL(GEMMLET_ERROR_MEMORY, "no memory for the groups' sizes");
    gemmlet_status status = read_each(text, fresh);
    if (status == GEMMLET_OK)
        *sizes = stored(fresh);
    else
        free(fresh);
    return status;
}
