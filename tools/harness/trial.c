/* A trial's lifetime: its arrays on the device, and its references once they are asked for. */
#include "tools/harness/trial.h"

#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "gemm/module/device.h"
#include "tools/harness/arena.h"
#include "tools/harness/filler.h"
#include "tools/harness/trial_compare.h"

struct trial {
    struct arch_device *device;
    struct trial_spec spec;
    struct trial_buffer buffers[TRIAL_ROLES];
    struct trial_reference whole, sample;
};

static char *entry_address(const struct trial_buffer *buffer, int64_t entry)
{
    return buffer->memory +
           trial_buffer_start(buffer, trial_buffer_slot(buffer, entry)) * buffer->element_bytes;
}

static gemmlet_status place_pointers(const struct trial *trial, struct trial_buffer *buffer)
{
    struct arch_device *device = trial->device;
    int64_t count = trial->spec.count;
    size_t bytes = (size_t)max64(count, 1) * sizeof(char *);
    TRY(arena_take(trial->spec.arena, device, bytes, &buffer->pointers));
    char **pointers = (char **)calloc(1, bytes);
    if (!pointers)
        return FAIL(GEMMLET_ERROR_MEMORY, "the host has no room for %zu bytes of pointers", bytes);
    for (int64_t entry = 0; entry < count; entry++)
        pointers[entry] = entry_address(buffer, entry);
    gemmlet_status status = device->driver->upload(device, buffer->pointers, pointers, bytes);
    free(pointers);
    return status;
}

static gemmlet_status write_buffer(const struct trial *trial, const struct trial_buffer *buffer)
{
    return trial->spec.filler && !buffer->blank && !buffer->value ? filler_write(trial->spec.filler, buffer)
                                                                  : trial_buffer_write(buffer, trial->device);
}

static gemmlet_status place_arrays(struct trial *trial)
{
    struct arch_device *device = trial->device;
    for (enum trial_role role = 0; role < TRIAL_ROLES; role++)
        TRY(trial_buffer_plan(&trial->buffers[role], &trial->spec, role));
    for (int role = 0; role < TRIAL_ROLES; role++) {
        struct trial_buffer *buffer = &trial->buffers[role];
        if (!buffer->type)
            continue;
        void *memory;
        TRY(arena_take(trial->spec.arena, device, (size_t)(buffer->size * buffer->element_bytes), &memory));
        buffer->memory = memory;
        TRY(buffer->indirect ? place_pointers(trial, buffer) : GEMMLET_OK);
        TRY(role >= TRIAL_OUTPUTS ? write_buffer(trial, buffer) : GEMMLET_OK);
    }
    return trial_reset(trial);
}

gemmlet_status trial_create(gemmlet_device *device, const struct trial_spec *spec, struct trial **trial)
{
    *trial = calloc(1, sizeof **trial);
    if (!*trial)
        return FAIL(GEMMLET_ERROR_MEMORY, "the host has no room for a trial of %zu bytes", sizeof **trial);
    (*trial)->device = device->arch;
    (*trial)->spec = *spec;
    for (int role = ROLE_A; role <= ROLE_B2; role++)
        (*trial)->buffers[role].flushed = device->target == ARCH_GFX90A && device->form != ARCH_FORM_HOST;
    gemmlet_status status = place_arrays(*trial);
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
    for (const struct trial_buffer *buffer = trial->buffers; buffer < trial->buffers + TRIAL_ROLES;
         buffer++) {
        arena_return(trial->spec.arena, trial->device, buffer->memory);
        arena_return(trial->spec.arena, trial->device, buffer->pointers);
    }
    trial_reference_free(&trial->whole);
    trial_reference_free(&trial->sample);
    free(trial);
}

static gemmlet_output as_output(const struct trial *trial, enum trial_role role)
{
    const struct trial_buffer *buffer = &trial->buffers[role];
    if (!buffer->type)
        return (gemmlet_output){0};
    return (gemmlet_output){buffer->indirect ? buffer->pointers : entry_address(buffer, 0), buffer->type,
                            buffer->layout, buffer->ld,
                            buffer->shared || buffer->indirect ? 0 : buffer->stride};
}

static gemmlet_input as_input(const struct trial *trial, enum trial_role role)
{
    gemmlet_output matrix = as_output(trial, role);
    return (gemmlet_input){matrix.data, matrix.type, matrix.layout, matrix.ld, matrix.stride};
}

static gemmlet_vector as_vector(const struct trial *trial, enum trial_role role, struct trial_vector vector)
{
    gemmlet_output matrix = as_output(trial, role);
    return (gemmlet_vector){matrix.data, matrix.type, matrix.type && vector.single, matrix.stride};
}

static uint32_t flags_for(const struct trial_spec *spec)
{
    bool rounds = (spec->a.type == GEMMLET_F32) != (spec->b.type == GEMMLET_F32);
    return (rounds ? GEMMLET_ROUND_INPUT : 0) | (spec->batch != TRIAL_STRIDED ? GEMMLET_POINTER_ARRAYS : 0) |
           (spec->batch == TRIAL_ALIGNED_POINTERS ? GEMMLET_ALIGNED_POINTERS : 0);
}

gemmlet_args trial_args(const struct trial *trial)
{
    const struct trial_spec *spec = &trial->spec;
    return (gemmlet_args){
        .m = spec->m,
        .n = spec->n,
        .k = spec->k,
        .a = as_input(trial, ROLE_A),
        .b = as_input(trial, ROLE_B),
        .c = as_output(trial, ROLE_C),
        .precision = spec->precision,
        .flags = flags_for(spec),
        .scale_m = as_vector(trial, ROLE_SCALE_M, spec->scale_m),
        .scale_n = as_vector(trial, ROLE_SCALE_N, spec->scale_n),
        .bias_m = as_vector(trial, ROLE_BIAS_M, spec->bias_m),
        .bias_n = as_vector(trial, ROLE_BIAS_N, spec->bias_n),
        .addend = as_input(trial, spec->addend.home ? trial_holder(spec, ROLE_ADDEND) : ROLE_ADDEND),
        .save_z = as_output(trial, ROLE_SAVE_Z),
        .derivative_at = as_input(trial, trial_holder(spec, ROLE_DERIVATIVE_AT)),
        .b2 = as_input(trial, ROLE_B2),
        .scale_n2 = as_vector(trial, ROLE_SCALE_N2, spec->scale_n2),
        .bias_n2 = as_vector(trial, ROLE_BIAS_N2, spec->bias_n2),
        .device_alpha = as_input(trial, ROLE_ALPHA).data,
        .device_beta = as_input(trial, ROLE_BETA).data,
        .activation = spec->activation,
    };
}

gemmlet_status trial_reset(struct trial *trial)
{
    for (int role = 0; role < TRIAL_OUTPUTS && trial->buffers[role].type; role++)
        TRY(write_buffer(trial, &trial->buffers[role]));
    return trial->device->driver->stream_sync(trial->device, NULL); /* other streams do not wait for it */
}

static gemmlet_status check(struct trial *trial, bool sample, struct trial_verdict *verdict)
{
    struct trial_reference *reference = sample ? &trial->sample : &trial->whole;
    if (!reference->outputs[ROLE_C]) {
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
