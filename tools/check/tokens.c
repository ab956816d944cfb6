/* Draws a grouped check's ends and indices, and uploads them. */
#include "tools/check/tokens.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "gemm/problem/problem.h"
#include "tools/common/arena.h"
#include "tools/common/random.h"
#include "tools/common/routing.h"

static void shuffle(struct random *random, int32_t *rows, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        int64_t other = random_between(random, 0, i);
        rows[i] = rows[other];
        rows[other] = (int32_t)i;
    }
}

static int32_t maybe_outside(struct random *random, int32_t row, int64_t rows)
{
    const int32_t outside[] = {-1, (int32_t)rows, INT32_MIN, INT32_MAX};
    return random_one_in(random, 8) ? outside[random_between(random, 0, COUNT_OF(outside) - 1)] : row;
}

static void draw_indices(const struct check_tokens *tokens, const struct check_spec *spec)
{
    struct random random = {.seed = ~spec->seed};
    int64_t room = tokens->room;
    if (tokens->gather) {
        shuffle(&random, tokens->gather, room);
        for (int64_t i = 0; i < room && spec->groups.strays; i++)
            tokens->gather[i] = maybe_outside(&random, (int32_t)random_between(&random, 0, room - 1), room);
    }
    if (tokens->scatter) {
        shuffle(&random, tokens->homes, room);
        for (int64_t i = 0; i < room; i++)
            tokens->scatter[i] =
                spec->groups.strays ? maybe_outside(&random, tokens->homes[i], room) : tokens->homes[i];
    }
}

gemmlet_status check_tokens_create(struct check_tokens *tokens, const struct check_spec *spec,
                                   struct arch_device *device)
{
    const struct check_groups *groups = &spec->groups;
    if (!groups->axis)
        return GEMMLET_OK;
    int64_t room = tokens->room = groups->axis == GEMMLET_AXIS_M ? spec->m : spec->k;
    if (spec->count < 1 || max64(room, spec->count) > MOST_TOKENS)
        return FAIL(GEMMLET_ERROR_ARGUMENT,
                    "a check has %" PRId64 " groups and %" PRId64 " tokens, but takes 1 to 2^30 of each",
                    spec->count, room);
    size_t bytes = (size_t)(spec->count + room * (groups->gathers + 2 * groups->scatters)) * sizeof(int32_t);
    tokens->ends = calloc(1, bytes);
    if (!tokens->ends)
        return FAIL(GEMMLET_ERROR_MEMORY, "the host has no room for %zu bytes of indices", bytes);
    int32_t *indices = tokens->ends + spec->count;
    tokens->gather = groups->gathers ? indices : NULL;
    tokens->homes = groups->scatters ? indices + room * groups->gathers : NULL;
    tokens->scatter = groups->scatters ? tokens->homes + room : NULL;
    routing_ends((struct routing){spec->count, room, groups->sizes, spec->seed}, tokens->ends);
    if (tokens->ends[spec->count - 1] > room)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "a check's groups have more than its %" PRId64 " tokens", room);
    draw_indices(tokens, spec);
    void *memory;
    TRY(arena_take(spec->arena, device, bytes, &memory));
    tokens->on_device = memory;
    return device->driver->upload(device, memory, tokens->ends, bytes);
}

void check_tokens_free(struct check_tokens *tokens, const struct check_spec *spec, struct arch_device *device)
{
    arena_return(spec->arena, device, tokens->on_device);
    free(tokens->ends);
}

static gemmlet_index as_index(const struct check_tokens *tokens, const int32_t *index)
{
    return index && tokens->room ? (gemmlet_index){tokens->on_device + (index - tokens->ends), tokens->room}
                                 : (gemmlet_index){0};
}

void check_tokens_pass(const struct check_tokens *tokens, gemmlet_args *args)
{
    args->group_ends = tokens->on_device;
    args->gather = as_index(tokens, tokens->gather);
    args->scatter = as_index(tokens, tokens->scatter);
}
