/* Putting a tuning to use on a device: loading its kernels, then swapping it in beside running products. */
#include "gemm/tuning/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/parallel.h"
#include "core/status.h"
#include "gemm/module/images.h"
#include "gemm/module/kernels.h"

/* A kernel that one or more entries need. */
struct need {
    struct variant variant;
    gemmlet_status status; /* of loading it */
    char fault[STATUS_MESSAGE_SIZE];
};

struct needs {
    gemmlet_device *device;
    struct need *list;
    size_t count;
};

/* Finds or adds the entry's need. NULL if memory runs out. */
static struct need *need_of(struct needs *needs, const struct tuning_entry *entry)
{
    struct need need = {0};
    tuning_entry_variant(entry, &need.variant); /* reading has shown it to be legal */
    for (size_t i = 0; i < needs->count; i++)
        if (memcmp(&needs->list[i].variant, &need.variant, sizeof need.variant) == 0)
            return &needs->list[i];
    struct need *grown = realloc(needs->list, (needs->count + 1) * sizeof *grown);
    if (!grown)
        return NULL;
    needs->list = grown;
    return memcpy(&grown[needs->count++], &need, sizeof need);
}

static void meet_need(void *context, size_t index)
{
    const struct needs *needs = context;
    struct need *need = &needs->list[index];
    need->status = kernel_get(needs->device, NULL, &need->variant, true, &(const struct kernel *){NULL});
    snprintf(need->fault, sizeof need->fault, "%s", gemmlet_last_error());
}

/* Skips the entries whose kernels cannot be had, but never for want of memory: a product's bits must not
 * depend on how much was free. */
static gemmlet_status load_kernels(struct needs *needs, struct tuning *tuning)
{
    size_t kept = 0;
    for (size_t i = 0; i < tuning->count; i++)
        if (tuning->entries[i].config.family && !need_of(needs, &tuning->entries[i]))
            return NO_MEMORY("the kernels of %s", tuning->name);
    parallel_for(needs->count, meet_need, needs);
    for (size_t i = 0; i < tuning->count; i++) {
        const struct tuning_entry *entry = &tuning->entries[i];
        const struct need *need = entry->config.family ? need_of(needs, entry) : NULL;
        if (!need || need->status == GEMMLET_OK)
            tuning->entries[kept++] = *entry;
        else if (need->status == GEMMLET_ERROR_MEMORY)
            return FAIL(need->status, "%s:%d: %s", tuning->name, entry->line, need->fault);
        else
            tuning_skip(tuning, entry->line, need->fault);
    }
    tuning->count = kept;
    if (tuning->report_is_short)
        return NO_MEMORY("the report of what was skipped in %s", tuning->name);
    return GEMMLET_OK;
}

/* Replaces one source's tuning: by the built-in text, or by the file at `path`, or by none. */
static gemmlet_status load(gemmlet_device *device, enum tuned_source source, const char *path)
{
    struct tuning tuning = {0};
    struct needs needs = {.device = device};
    gemmlet_status status = path ? tuning_read(path, device, &tuning) : GEMMLET_OK;
    if (source == TUNED_BUILT_IN)
        status = tuning_parse("built-in tuning", (const char *)built_in()->code, built_in()->tuning_bytes,
                              device, &tuning);
    if (status == GEMMLET_OK)
        status = load_kernels(&needs, &tuning);
    if (status == GEMMLET_OK) {
        const char *verbose = getenv("GEMMLET_VERBOSE");
        if (tuning.name && verbose && *verbose && strcmp(verbose, "0") != 0)
            fprintf(stderr, "%sgemmlet: %s has %zu usable entries for %s\n", tuning.report, tuning.name,
                    tuning.count, device->arch->info.name);
        pthread_mutex_lock(&device->lock);
        struct tuning old = device->tuned[source];
        device->tuned[source] = tuning;
        tuning = old;
        pthread_mutex_unlock(&device->lock);
        atomic_fetch_add(&device->tunings, 1);
    }
    free(needs.list);
    tuning_free(&tuning);
    return status;
}

gemmlet_status gemmlet_load_tuning(gemmlet_device *device, const char *path)
{
    return device ? load(device, TUNED_FILE, path) : REFUSE("device is NULL");
}

gemmlet_status tuned_open(gemmlet_device *device)
{
    ALLOCATE(device->tuned, TUNED_SOURCES * sizeof *device->tuned, "a device");
    if (built_in()->tuning_bytes > 0)
        TRY(load(device, TUNED_BUILT_IN, NULL));
    const char *path = secure_getenv("GEMMLET_TUNING");
    gemmlet_status status = path && *path ? load(device, TUNED_FILE, path) : GEMMLET_OK;
    return status == GEMMLET_OK ? status : FAIL(status, "GEMMLET_TUNING: %s", gemmlet_last_error());
}

void tuned_close(gemmlet_device *device)
{
    for (int source = 0; device->tuned && source < TUNED_SOURCES; source++)
        tuning_free(&device->tuned[source]);
    free(device->tuned);
}

const char *tuned_find(gemmlet_device *device, enum tuned_source source, const struct tuning_key *key,
                       struct tuning_entry *entry)
{
    pthread_mutex_lock(&device->lock);
    const struct tuning_entry *found = tuning_serving(&device->tuned[source], key);
    const char *name = found ? device->tuned[source].name : NULL;
    if (found)
        *entry = *found;
    pthread_mutex_unlock(&device->lock);
    return name;
}

gemmlet_status gemmlet_tuning_report(gemmlet_device *device, char *text, size_t capacity, size_t *length)
{
    if (!device || !length || (!text && capacity > 0))
        return REFUSE("%s is NULL", !device ? "device" : !length ? "length" : "text");
    pthread_mutex_lock(&device->lock);
    const char *file = device->tuned[TUNED_FILE].report, *built_in = device->tuned[TUNED_BUILT_IN].report;
    *length = (size_t)snprintf(text, capacity, "%s%s", file ? file : "", built_in ? built_in : "");
    pthread_mutex_unlock(&device->lock);
    return GEMMLET_OK;
}
