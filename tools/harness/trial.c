/* A trial's lifetime: its three matrices on the device, and its references once they are asked for. */
#include "tools/harness/trial.h"

#include <stdlib.h>

#include "core/status.h"
#include "gemm/device.h"
#include "tools/harness/trial_compare.h"

struct trial {
    struct arch_device *device;
    struct trial_spec spec;
    struct trial_buffer buffers[3]; /* A, B and C */
    struct trial_reference whole, sample;
};

static gemmlet_status place_matrices(struct trial *trial)
{
    struct arch_device *device = trial->device;
    for (int i = 0; i < 3; i++)
        TRY(trial_buffer_plan(&trial->buffers[i], &trial->spec, "ABC"[i]));
    for (int i = 0; i < 3; i++) {
        void *memory;
        TRY(device->driver->allocate(
            device, (size_t)(trial->buffers[i].size * trial->buffers[i].element_bytes), &memory));
        trial->buffers[i].memory = memory;
    }
    TRY(trial_buffer_write(&trial->buffers[0], device));
    TRY(trial_buffer_write(&trial->buffers[1], device));
    return trial_reset(trial);
}

gemmlet_status trial_create(gemmlet_device *device, const struct trial_spec *spec, struct trial **trial)
{
    *trial = calloc(1, sizeof **trial);
    if (!*trial)
        return FAIL(GEMMLET_ERROR_MEMORY, "the host has no room for a trial of %zu bytes", sizeof **trial);
    (*trial)->device = device->arch;
    (*trial)->spec = *spec;
    gemmlet_status status = place_matrices(*trial);
    if (status != GEMMLET_OK) {
        trial_destroy(*trial);
        *trial = NULL;
    }
    return status;
}

void trial_destroy(struct trial *trial)
{
    if (!trial)
        return;
    for (int i = 0; i < 3; i++)
        if (trial->buffers[i].memory)
            trial->device->driver->release(trial->device, trial->buffers[i].memory);
    trial_reference_free(&trial->whole);
    trial_reference_free(&trial->sample);
    free(trial);
}

static gemmlet_input as_input(const struct trial_buffer *buffer, bool shared)
{
    return (gemmlet_input){buffer->memory + buffer->first * buffer->element_bytes, buffer->type,
                           buffer->layout, buffer->ld, shared ? 0 : buffer->stride};
}

gemmlet_args trial_args(const struct trial *trial)
{
    const struct trial_buffer *c = &trial->buffers[2];
    return (gemmlet_args){
        .m = trial->spec.m,
        .n = trial->spec.n,
        .k = trial->spec.k,
        .a = as_input(&trial->buffers[0], trial->spec.a.shared),
        .b = as_input(&trial->buffers[1], trial->spec.b.shared),
        .c = {c->memory + c->first * c->element_bytes, c->type, c->layout, c->ld, c->stride},
    };
}

gemmlet_status trial_reset(struct trial *trial)
{
    TRY(trial_buffer_write(&trial->buffers[2], trial->device));
    return trial->device->driver->stream_sync(trial->device, NULL); /* other streams do not wait for it */
}

static gemmlet_status check(struct trial *trial, bool sample, struct trial_verdict *verdict)
{
    struct trial_reference *reference = sample ? &trial->sample : &trial->whole;
    if (!reference->values) {
        gemmlet_status status = trial_reference_compute(reference, &trial->spec, trial->buffers, sample);
        if (status != GEMMLET_OK) {
            trial_reference_free(reference);
            *verdict = (struct trial_verdict){.right = false};
            return status;
        }
    }
    return trial_compare(trial->device, trial->buffers, reference, verdict);
}

gemmlet_status trial_check(struct trial *trial, struct trial_verdict *verdict)
{
    return check(trial, false, verdict);
}

gemmlet_status trial_check_sample(struct trial *trial, struct trial_verdict *verdict)
{
    return check(trial, true, verdict);
}
