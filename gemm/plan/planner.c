/* From a plan key to a plan that is ready to launch, through a cache of recent plans. */
#include "gemm/plan/planner.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/hash.h"
#include "core/status.h"
#include "gemm/module/images.h"
#include "gemm/plan/cost.h"
#include "gemm/plan/plan.h"
#include "gemm/tuning/file.h"

enum { CACHE_SETS = 4096, CACHE_WAYS = 4 };

struct request {
    struct plan_key key;
    struct config forced; /* all zero if none is */
    int custom;
    uint64_t tunings; /* plans made under an earlier tuning never match again */
};

struct plan_cache {
    pthread_mutex_t lock;
    unsigned victim;
    struct cached {
        struct request request;
        struct plan plan;
    } sets[CACHE_SETS][CACHE_WAYS];
};

gemmlet_status planner_open(gemmlet_device *device)
{
    device->plans = calloc(1, sizeof *device->plans);
    if (!device->plans)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for a device");
    pthread_mutex_init(&device->plans->lock, NULL);
    return GEMMLET_OK;
}

void planner_close(gemmlet_device *device)
{
    if (device->plans)
        pthread_mutex_destroy(&device->plans->lock);
    free(device->plans);
}

/* Sets `fault` if the configuration cannot serve this call, though another might. */
static gemmlet_status make_plan(gemmlet_device *device, const struct plan_key *given,
                                const struct config *config, struct code_wanted code, struct plan *plan,
                                const char **fault)
{
    struct plan_key key = plan_key_for(given, config->swap);
    struct variant variant;
    TRY(variant_for(&key, config, device->target, &variant));
    *fault = plan_fit(device, &key, config, &variant, plan);
    if (!*fault)
        return plan_list_steps(device, &key, code, plan, fault);
    char text[GEMMLET_CONFIG_SIZE];
    config_format(config, text);
    return FAIL(GEMMLET_ERROR_UNSUPPORTED,
                "config \"%s\" cannot serve this product, with %" PRId64 " bytes of workspace or scratch: %s",
                text, key.scratch_limit, *fault);
}

static gemmlet_status cheapest_plan(gemmlet_device *device, const struct plan_key *key,
                                    struct code_wanted code, struct plan *plan)
{
    struct config config;
    const char *fault;
    TRY(search_cheapest(device, key, &config));
    return make_plan(device, key, &config, code, plan, &fault);
}

gemmlet_status planner_default(gemmlet_device *device, const struct plan_key *key, struct plan *plan)
{
    return cheapest_plan(device, key, (struct code_wanted){0}, plan);
}

/* A forced configuration is used or refused. A tuned one gives way if it cannot serve this call. */
static gemmlet_status decide(gemmlet_device *device, const struct plan_key *key, const struct config *forced,
                             struct code_wanted code, struct plan *plan, struct origin *origin)
{
    *origin = (struct origin){.kind = forced->family ? ORIGIN_FORCED : ORIGIN_COST_MODEL};
    if (forced->family)
        return make_plan(device, key, forced, code, plan, &origin->refusal);
    struct tuning_key wanted = tuning_key_of(key);
    struct tuning_entry entry = {0};
    for (enum tuned_source source = 0; source < TUNED_SOURCES && !origin->file; source++) {
        origin->file = tuned_find(device, source, &wanted, &entry);
        origin->line = entry.line;
        origin->key = entry.key;
        if (!entry.config.family)
            continue;
        /* The plan must not depend on what has been compiled, so it may need only what loading the entry did,
         * unless it has the text of an epilogue, which is always compiled. */
        struct variant loaded;
        struct code_wanted tuned = code;
        TRY(tuning_entry_variant(&entry, &loaded));
        tuned.only = code.custom > built_in()->epilogue_count ? NULL : &loaded;
        gemmlet_status status = make_plan(device, key, &entry.config, tuned, plan, &origin->refusal);
        if (!origin->refusal) {
            origin->kind = source == TUNED_FILE ? ORIGIN_TUNING_FILE : ORIGIN_BUILT_IN;
            return status;
        }
    }
    return cheapest_plan(device, key, code, plan);
}

/* Panels grow to fill the room that they are given, so fitting a plan to its own size need not give it back.
 * Any workspace that holds the plan made with ample room therefore gets that plan. */
static gemmlet_status decide_within(gemmlet_device *device, const struct plan_key *key,
                                    const struct config *forced, struct code_wanted code, struct plan *plan,
                                    struct origin *origin)
{
    if (key->scratch_limit > 0 && key->scratch_limit < SCRATCH_CAP) {
        struct plan_key ample = *key;
        ample.scratch_limit = SCRATCH_CAP;
        TRY(decide(device, &ample, forced, code, plan, origin));
        if (plan->scratch_bytes <= key->scratch_limit)
            return GEMMLET_OK;
    }
    return decide(device, key, forced, code, plan, origin);
}

gemmlet_status planner_explain(gemmlet_device *device, const struct plan_key *key, const char *forced,
                               struct plan *plan, struct origin *origin)
{
    struct config config = {0};
    if (forced)
        TRY(config_parse(forced, &config));
    return decide_within(device, key, &config, (struct code_wanted){.may_compile = true}, plan, origin);
}

gemmlet_status planner_choose(gemmlet_device *device, const struct plan_key *key, const char *forced,
                              int custom, bool may_compile, struct plan *plan)
{
    struct request request;
    memset(&request, 0, sizeof request);
    request.key = *key;
    request.custom = custom;
    request.tunings = atomic_load(&device->tunings);
    if (forced)
        TRY(config_parse(forced, &request.forced));

    struct plan_cache *cache = device->plans;
    struct cached *set = cache->sets[hash_bytes(0, &request, sizeof request) % CACHE_SETS];
    pthread_mutex_lock(&cache->lock);
    int way = 0;
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c): any padding is cleared
    while (way < CACHE_WAYS && memcmp(&set[way].request, &request, sizeof request) != 0)
        way++;
    if (way < CACHE_WAYS)
        *plan = set[way].plan;
    pthread_mutex_unlock(&cache->lock);
    if (way < CACHE_WAYS)
        return GEMMLET_OK;

    struct origin origin;
    TRY(decide_within(device, key, &request.forced, (struct code_wanted){custom, may_compile, NULL}, plan,
                      &origin));
    pthread_mutex_lock(&cache->lock);
    struct cached *slot = &set[cache->victim++ % CACHE_WAYS];
    memcpy(&slot->request, &request, sizeof request);
    slot->plan = *plan;
    pthread_mutex_unlock(&cache->lock);
    return GEMMLET_OK;
}
