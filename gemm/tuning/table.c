/* Putting a tuning to use on a device: loading its kernels, then swapping it in beside running products. */
#include "gemm/tuning/table.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/parallel.h"
#include "core/status.h"
#include "gemm/module/images.h"
#include "gemm/module/kernels.h"

struct tuned {
    pthread_mutex_t lock;
    struct tuning sources[TUNED_SOURCES];
};

/* A kernel that one or more entries need. */
struct need {
    gemmlet_device *device;
    struct variant variant;
    gemmlet_status status; /* of loading it */
    char fault[STATUS_MESSAGE_SIZE];
};

struct needs {
    struct need *list;
    size_t count;
};

/* Finds or adds the entry's need. NULL if memory runs out. */
static struct need *need_of(struct needs *needs, gemmlet_device *device, const struct tuning_entry *entry)
{
    struct variant variant;
    if (tuning_entry_variant(entry, &variant) != GEMMLET_OK)
        return NULL;
    for (size_t i = 0; i < needs->count; i++)
        if (memcmp(&needs->list[i].variant, &variant, sizeof variant) == 0)
            return &needs->list[i];
    struct need *grown = realloc(needs->list, (needs->count + 1) * sizeof *grown);
    if (!grown)
        return NULL;
    needs->list = grown;
    grown[needs->count] = (struct need){device, variant, GEMMLET_OK, ""};
    return &grown[needs->count++];
}

static void meet_need(void *context, size_t index)
{
    struct need *need = (struct need *)context + index;
    const struct kernel *kernel;
    need->status = kernel_get(need->device, NULL, &need->variant, true, &kernel);
    if (need->status != GEMMLET_OK)
        snprintf(need->fault, sizeof need->fault, "%s", gemmlet_last_error());
}

/* Skips the entries whose kernels cannot be had, but never for want of memory: a product's bits must not
 * depend on how much was free. */
static gemmlet_status load_kernels(gemmlet_device *device, struct tuning *tuning)
{
    struct needs needs = {0};
    const struct tuning_entry *end = tuning->count ? tuning->entries + tuning->count : tuning->entries;
    for (const struct tuning_entry *entry = tuning->entries; entry != end; entry++) {
        if (entry->config.family && !need_of(&needs, device, entry)) {
            free(needs.list);
            return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for the kernels of %s", tuning->name);
        }
    }
    parallel_for(needs.count, meet_need, needs.list);
    gemmlet_status status = GEMMLET_OK;
    tuning->count = 0;
    for (const struct tuning_entry *entry = tuning->entries; entry != end; entry++) {
        const struct need *need = entry->config.family ? need_of(&needs, device, entry) : NULL;
        if (need && need->status == GEMMLET_ERROR_MEMORY)
            status = FAIL(need->status, "%s:%d: %s", tuning->name, entry->line, need->fault);
        else if (need && need->status != GEMMLET_OK)
            tuning_skip(tuning, entry->line, need->fault);
        else
            tuning->entries[tuning->count++] = *entry;
    }
    free(needs.list);
    return status;
}

/* Leaves the tuning that was in use in `tuning`. */
static gemmlet_status swap_in(gemmlet_device *device, enum tuned_source source, struct tuning *tuning)
{
    TRY(load_kernels(device, tuning));
    if (tuning->report_is_short)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory to report what was skipped in %s", tuning->name);
    const char *verbose = getenv("GEMMLET_VERBOSE");
    if (tuning->name && verbose && *verbose && strcmp(verbose, "0") != 0)
        fprintf(stderr, "%sgemmlet: %s has %zu usable entries for %s\n", tuning->report, tuning->name,
                tuning->count, device->arch->info.name);
    struct tuned *tuned = device->tuned;
    pthread_mutex_lock(&tuned->lock);
    struct tuning old = tuned->sources[source];
    tuned->sources[source] = *tuning;
    *tuning = old;
    pthread_mutex_unlock(&tuned->lock);
    atomic_fetch_add(&device->tunings, 1);
    return GEMMLET_OK;
}

gemmlet_status gemmlet_load_tuning(gemmlet_device *device, const char *path)
{
    if (!device)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "device is NULL");
    struct tuning tuning = {0};
    gemmlet_status status = path ? tuning_read(path, device, &tuning) : GEMMLET_OK;
    if (status == GEMMLET_OK)
        status = swap_in(device, TUNED_FILE, &tuning);
    tuning_free(&tuning);
    return status;
}

static gemmlet_status load_built_in(gemmlet_device *device)
{
    struct tuning tuning;
    gemmlet_status status = tuning_parse("built-in tuning", (const char *)built_in()->code,
                                         built_in()->tuning_bytes, device, &tuning);
    if (status == GEMMLET_OK)
        status = swap_in(device, TUNED_BUILT_IN, &tuning);
    tuning_free(&tuning);
    return status;
}

gemmlet_status tuned_open(gemmlet_device *device)
{
    device->tuned = calloc(1, sizeof *device->tuned);
    if (!device->tuned)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for a device");
    pthread_mutex_init(&device->tuned->lock, NULL);
    if (built_in()->tuning_bytes > 0)
        TRY(load_built_in(device));
    const char *path = secure_getenv("GEMMLET_TUNING");
    gemmlet_status status = path && *path ? gemmlet_load_tuning(device, path) : GEMMLET_OK;
    return status == GEMMLET_OK ? status : FAIL(status, "GEMMLET_TUNING: %s", gemmlet_last_error());
}

void tuned_close(gemmlet_device *device)
{
    if (!device->tuned)
        return;
    for (int source = 0; source < TUNED_SOURCES; source++)
        tuning_free(&device->tuned->sources[source]);
    pthread_mutex_destroy(&device->tuned->lock);
    free(device->tuned);
}

const char *tuned_find(const gemmlet_device *device, enum tuned_source source, const struct tuning_key *key,
                       struct tuning_entry *entry)
{
    struct tuned *tuned = device->tuned;
    pthread_mutex_lock(&tuned->lock);
    const struct tuning_entry *found = tuning_serving(&tuned->sources[source], key);
    const char *name = found ? tuned->sources[source].name : NULL;
    if (found)
        *entry = *found;
    pthread_mutex_unlock(&tuned->lock);
    return name;
}

gemmlet_status gemmlet_tuning_report(gemmlet_device *device, char *text, size_t capacity, size_t *length)
{
    if (!device || !length || (!text && capacity > 0))
        return FAIL(GEMMLET_ERROR_ARGUMENT, "%s is NULL", !device ? "device" : !length ? "length" : "text");
    struct tuned *tuned = device->tuned;
    pthread_mutex_lock(&tuned->lock);
    const char *file = tuned->sources[TUNED_FILE].report, *built_in = tuned->sources[TUNED_BUILT_IN].report;
    *length = (size_t)snprintf(text, capacity, "%s%s", file ? file : "", built_in ? built_in : "");
    pthread_mutex_unlock(&tuned->lock);
    return GEMMLET_OK;
}
