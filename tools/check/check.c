/* A check's lifetime: its arrays on the device, and its references once they are asked for. */
#include "tools/check/check.h"

#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/status.h"
#include "gemm/kernel/bricks.h"
#include "gemm/module/device.h"
#include "tools/check/compare.h"
#include "tools/check/filler.h"
#include "tools/check/scaling.h"
#include "tools/common/arena.h"

struct check {
    struct arch_device *device;
    struct check_spec spec;
    struct check_buffer buffers[CHECK_ROLES];
    struct check_tokens tokens;
    gemmlet_input packed[2];                 /* B and B2, if they are quantised */
    struct check_reference references[2][2]; /* whole or a sample; and for TF32, of rounded inputs or not */
};

static char *entry_address(const struct check_buffer *buffer, int64_t entry)
{
    return buffer->memory +
           check_buffer_start(buffer, check_buffer_slot(buffer, entry)) * buffer->element_bytes;
}

static gemmlet_status place_pointers(const struct check *check, struct check_buffer *buffer)
{
    struct arch_device *device = check->device;
    int64_t count = check->spec.count;
    size_t bytes = (size_t)max64(count, 1) * sizeof(char *);
    TRY(arena_take(check->spec.arena, device, bytes, &buffer->pointers));
    char **pointers = (char **)calloc(1, bytes);
    if (!pointers)
        return FAIL(GEMMLET_ERROR_MEMORY, "the host has no room for %zu bytes of pointers", bytes);
    for (int64_t entry = 0; entry < count; entry++)
        pointers[entry] = entry_address(buffer, entry);
    gemmlet_status status = device->driver->upload(device, buffer->pointers, pointers, bytes);
    free(pointers);
    return status;
}

static gemmlet_status write_buffer(const struct check *check, const struct check_buffer *buffer)
{
    return check->spec.filler && !buffer->blank && !buffer->value && !buffer->codes && !buffer->is_scalar
               ? filler_write(check->spec.filler, buffer)
               : check_buffer_write(buffer, check->device);
}

static gemmlet_status place_arrays(struct check *check, gemmlet_device *owner)
{
    struct arch_device *device = check->device;
    for (enum check_role role = 0; role < CHECK_ROLES; role++)
        TRY(check_buffer_plan(&check->buffers[role], &check->spec, role));
    for (int i = 0; i < 2 && check->buffers[ROLE_CODES + i].type; i++) {
        struct check_buffer *b = &check->buffers[ROLE_B + i];
        b->codes = &check->buffers[ROLE_CODES + i];
        b->scales = &check->buffers[ROLE_SCALE_B + i];
        b->scaling = check->spec.scaling;
    }
    for (int role = 0; role < CHECK_ROLES; role++) {
        struct check_buffer *buffer = &check->buffers[role];
        if (!buffer->type)
            continue;
        void *memory;
        TRY(arena_take(check->spec.arena, device, (size_t)(buffer->size * buffer->element_bytes), &memory));
        buffer->memory = memory;
        TRY(buffer->indirect ? place_pointers(check, buffer) : GEMMLET_OK);
        TRY(role >= CHECK_OUTPUTS ? write_buffer(check, buffer) : GEMMLET_OK);
    }
    for (int i = 0; i < 2 && check->buffers[ROLE_B + i].codes; i++)
        TRY(check_pack(owner, &check->spec, &check->buffers[ROLE_B + i], &check->packed[i]));
    TRY(check_tokens_create(&check->tokens, &check->spec, device));
    return check_reset(check);
}

gemmlet_status check_create(gemmlet_device *device, const struct check_spec *spec, struct check **check)
{
    *check = calloc(1, sizeof **check);
    if (!*check)
        return FAIL(GEMMLET_ERROR_MEMORY, "the host has no room for a check of %zu bytes", sizeof **check);
    (*check)->device = device->arch;
    (*check)->spec = *spec;
    for (int role = ROLE_A; role <= ROLE_B2; role++)
        (*check)->buffers[role].flushed = device->target == ARCH_GFX90A && device->form != ARCH_FORM_HOST;
    gemmlet_status status = place_arrays(*check, device);
    if (status != GEMMLET_OK) {
        check_destroy(*check);
        *check = NULL;
    }
    return status;
}

void check_destroy(struct check *check)
{
    if (!check)
        return;
    for (const struct check_buffer *buffer = check->buffers; buffer < check->buffers + CHECK_ROLES;
         buffer++) {
        arena_return(check->spec.arena, check->device, buffer->memory);
        arena_return(check->spec.arena, check->device, buffer->pointers);
    }
    for (int i = 0; i < 2; i++)
        arena_return(check->spec.arena, check->device, (void *)check->packed[i].data);
    check_tokens_free(&check->tokens, &check->spec, check->device);
    for (int i = 0; i < 4; i++)
        check_reference_free(&check->references[i / 2][i % 2]);
    free(check);
}

static gemmlet_output as_output(const struct check *check, enum check_role role)
{
    const struct check_buffer *buffer = &check->buffers[role];
    if (!buffer->type)
        return (gemmlet_output){0};
    return (gemmlet_output){buffer->indirect ? buffer->pointers : entry_address(buffer, 0), buffer->type,
                            buffer->layout, buffer->ld,
                            buffer->shared || buffer->indirect ? 0 : buffer->stride};
}

static gemmlet_input as_input(const struct check *check, enum check_role role)
{
    gemmlet_output matrix = as_output(check, role);
    return (gemmlet_input){matrix.data, matrix.type, matrix.layout, matrix.ld, matrix.stride};
}

static gemmlet_vector as_vector(const struct check *check, enum check_role role, struct check_vector vector)
{
    gemmlet_output matrix = as_output(check, role);
    return (gemmlet_vector){matrix.data, matrix.type, matrix.type && vector.single, matrix.stride};
}

static uint32_t flags_for(const struct check_spec *spec)
{
    bool rounds = (spec->a.type == GEMMLET_F32) != (spec->b.type == GEMMLET_F32);
    return (rounds ? GEMMLET_ROUND_INPUT : 0) | (spec->batch != CHECK_STRIDED ? GEMMLET_POINTER_ARRAYS : 0) |
           (spec->batch == CHECK_ALIGNED_POINTERS ? GEMMLET_ALIGNED_POINTERS : 0) |
           (spec->a.conjugated ? GEMMLET_CONJUGATE_A : 0) | (spec->b.conjugated ? GEMMLET_CONJUGATE_B : 0);
}

gemmlet_args check_args(const struct check *check)
{
    const struct check_spec *spec = &check->spec;
    gemmlet_args args = {
        .m = spec->m,
        .n = spec->n,
        .k = spec->k,
        .a = as_input(check, ROLE_A),
        .b = as_input(check, ROLE_B),
        .c = as_output(check, ROLE_C),
        .precision = spec->precision,
        .flags = flags_for(spec),
        .scale_m = as_vector(check, ROLE_SCALE_M, spec->scale_m),
        .scale_n = as_vector(check, ROLE_SCALE_N, spec->scale_n),
        .bias_m = as_vector(check, ROLE_BIAS_M, spec->bias_m),
        .bias_n = as_vector(check, ROLE_BIAS_N, spec->bias_n),
        .addend = as_input(check, spec->addend.home ? check_holder(spec, ROLE_ADDEND) : ROLE_ADDEND),
        .save_z = as_output(check, ROLE_SAVE_Z),
        .derivative_at = as_input(check, check_holder(spec, ROLE_DERIVATIVE_AT)),
        .b2 = as_input(check, ROLE_B2),
        .scale_n2 = as_vector(check, ROLE_SCALE_N2, spec->scale_n2),
        .bias_n2 = as_vector(check, ROLE_BIAS_N2, spec->bias_n2),
        .device_alpha = as_input(check, ROLE_ALPHA).data,
        .device_beta = as_input(check, ROLE_BETA).data,
        .activation = spec->activation,
        .alpha_imag = spec->alpha_imag,
        .beta_imag = spec->beta_imag,
        .group_axis = spec->groups.axis,
    };
    check_tokens_pass(&check->tokens, &args);
    if (is_bricks(spec->scaling)) {
        args.b = check->packed[0];
        args.b2 = check->packed[1];
    } else {
        args.scale_a = as_input(check, ROLE_SCALE_A);
        args.scale_b = as_input(check, ROLE_SCALE_B);
        args.scale_b2 = as_input(check, ROLE_SCALE_B2);
        args.block_n = spec->scaling == SCALING_LINES;
    }
    return args;
}

void check_unpack(const struct check *check, gemmlet_args *args)
{
    args->b = as_input(check, ROLE_B);
    args->b2 = as_input(check, ROLE_B2);
}

gemmlet_status check_reset(struct check *check)
{
    for (int role = 0; role < CHECK_OUTPUTS && check->buffers[role].type; role++)
        TRY(write_buffer(check, &check->buffers[role]));
    return check->device->driver->stream_sync(check->device, NULL); /* other streams do not wait for it */
}

static gemmlet_status compare_with(struct check *check, bool sample, bool full, struct check_verdict *verdict)
{
    struct check_reference *reference = &check->references[sample][full];
    struct check_spec spec = check->spec;
    spec.precision = full ? GEMMLET_PRECISION_FULL : spec.precision;
    if (!reference->outputs[ROLE_C]) {
        gemmlet_status status =
            check_reference_compute(reference, &spec, check->buffers, &check->tokens, sample);
        if (status != GEMMLET_OK) {
            check_reference_free(reference);
            *verdict = (struct check_verdict){.right = false};
            return status;
        }
    }
    return check_compare(check->device, check->buffers, reference, verdict);
}

/* TF32 is only a permission: either all of a product's inputs were rounded, or none. */
static gemmlet_status compare(struct check *check, bool sample, struct check_verdict *verdict)
{
    struct check_verdict unrounded;
    TRY(compare_with(check, sample, false, verdict));
    if (verdict->right || check->spec.precision != GEMMLET_PRECISION_TF32)
        return GEMMLET_OK;
    TRY(compare_with(check, sample, true, &unrounded));
    *verdict = unrounded.right ? unrounded : *verdict;
    return GEMMLET_OK;
}

gemmlet_status check_all(struct check *check, struct check_verdict *verdict)
{
    return compare(check, false, verdict);
}

gemmlet_status check_sample(struct check *check, struct check_verdict *verdict)
{
    return compare(check, true, verdict);
}
