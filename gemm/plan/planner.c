/* From a plan key to a plan that is ready to launch, through a cache of recent plans. */
#include "gemm/plan/plan.h"

#include <pthread.h>
#include <stdlib.h>

#include "core/hash.h"
#include "core/status.h"
#include "gemm/module/images.h"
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
    device->peaks = peaks_of(&device->arch->info, device->target);
    ALLOCATE(device->plans, sizeof *device->plans, "a device");
    pthread_mutex_init(&device->plans->lock, NULL);
    return GEMMLET_OK;
}

void planner_close(gemmlet_device *device)
{
    if (device->plans)
        pthread_mutex_destroy(&device->plans->lock);
    free(device->plans);
}

/* A forced configuration is used or refused. A tuned one gives way if it cannot serve this call. */
static gemmlet_status decide(gemmlet_device *device, const struct plan_key *key, struct config config,
                             struct code_wanted code, struct draft *draft, struct origin *origin)
{
    *origin = (struct origin){.kind = config.family ? ORIGIN_FORCED : ORIGIN_COST_MODEL};
    struct tuning_key wanted = tuning_key_of(key);
    struct tuning_entry entry = {0};
    for (enum tuned_source source = 0; source < TUNED_SOURCES && !config.family && !origin->file; source++) {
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
        gemmlet_status status = draft_plan(device, key, &entry.config, draft);
        status = status == GEMMLET_OK ? list_steps(device, tuned, draft) : status;
        origin->refusal = draft->fault;
        if (!origin->refusal) {
            origin->kind = source == TUNED_FILE ? ORIGIN_TUNING_FILE : ORIGIN_BUILT_IN;
            return status;
        }
    }
    if (!config.family)
        TRY(search_cheapest(device, key, &config));
    TRY(draft_plan(device, key, &config, draft));
    return list_steps(device, code, draft);
}

gemmlet_status planner_choose(gemmlet_device *device, const struct plan_key *key, const char *forced,
                              struct code_wanted code, struct plan *plan, struct origin *origin)
{
    struct request request;
    memset(&request, 0, sizeof request);
    request.key = *key;
    request.custom = code.custom;
    request.tunings = atomic_load(&device->tunings);
    if (forced)
        TRY(config_parse(forced, &request.forced));

    struct plan_cache *cache = device->plans;
    struct cached *set = cache->sets[hash_bytes(0, &request, sizeof request) % CACHE_SETS];
    int way = 0;
    pthread_mutex_lock(&cache->lock);
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c): any padding is cleared
    while (way < CACHE_WAYS && memcmp(&set[way].request, &request, sizeof request) != 0)
        way++;
    if (way < CACHE_WAYS)
        *plan = set[way].plan;
    pthread_mutex_unlock(&cache->lock);
    if (way < CACHE_WAYS && !origin)
        return GEMMLET_OK;

    /* Panels grow to fill the room that they are given, so fitting a plan to its own size need not give it
     * back. Any workspace that holds the plan made with ample room therefore gets that plan. */
    struct draft draft;
    struct origin unasked;
    struct plan_key ample = *key;
    ample.scratch_limit = SCRATCH_CAP;
    TRY(decide(device, &ample, request.forced, code, &draft, origin ? origin : &unasked));
    if (draft.plan.scratch_bytes > key->scratch_limit)
        TRY(decide(device, key, request.forced, code, &draft, origin ? origin : &unasked));
    *plan = draft.plan;

    pthread_mutex_lock(&cache->lock);
    struct cached *slot = &set[cache->victim++ % CACHE_WAYS];
    memcpy(&slot->request, &request, sizeof request);
    slot->plan = *plan;
    pthread_mutex_unlock(&cache->lock);
    return GEMMLET_OK;
}
