/* Describes products, runs them, and judges their results and refusals. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/number.h"
#include "core/status.h"
#include "tests/gemm/workers.h"

enum { WORKSPACE_GUARD = 1024 };

void must(gemmlet_status status, const char *call, const char *file, int line)
{
    if (status == GEMMLET_OK)
        return;
    fault("%s: %s: %s", call, gemmlet_status_string(status), gemmlet_last_error());
    _fail(file, line);
}

struct trial_spec plain_spec(gemmlet_type type, int64_t m, int64_t n, int64_t k)
{
    struct trial_matrix matrix = {.type = type, .layout = GEMMLET_ROW_MAJOR};
    return (struct trial_spec){.m = m,
                               .n = n,
                               .k = k,
                               .count = 1,
                               .alpha = 1,
                               .a = matrix,
                               .b = matrix,
                               .c = matrix,
                               .fill = TRIAL_INTEGERS,
                               .seed = random_bits(&dice)};
}

bool device_takes(enum arch_type type)
{
    enum arch_target target = device->target;
    if (type == ARCH_I8)
        return target != ARCH_GFX906;
    if (type == ARCH_TF32)
        return target == ARCH_SM_80 || target == ARCH_SM_90A || target == ARCH_GFX942;
    if (type == ARCH_E4M3)
        return target == ARCH_SM_90A || target == ARCH_GFX1201;
    return type <= ARCH_F64;
}

bool device_has_limbs(void)
{
    return device->target != ARCH_GFX906 && device->target != ARCH_GFX90A;
}

enum arch_type draw_type(void)
{
    enum arch_type type;
    do
        type = (enum arch_type)draw(ARCH_F16, ARCH_TF32);
    while (!device_takes(type));
    return type;
}

struct trial_spec typed_spec(enum arch_type type, int64_t m, int64_t n, int64_t k)
{
    struct trial_spec spec = plain_spec(type == ARCH_TF32 ? GEMMLET_F32 : (gemmlet_type)type, m, n, k);
    if (type == ARCH_TF32)
        spec.precision = GEMMLET_PRECISION_TF32;
    if (type == ARCH_I8)
        spec.c.type = GEMMLET_I32;
    if (type == ARCH_E4M3) {
        spec.a.type = draw(0, 1) ? GEMMLET_E4M3 : GEMMLET_E5M2;
        spec.b.type = draw(0, 1) ? GEMMLET_E4M3 : GEMMLET_E5M2;
        spec.c.type = draw(0, 1) ? GEMMLET_F16 : GEMMLET_BF16;
    }
    return spec;
}

enum arch_type kernel_type(const struct trial_spec *spec)
{
    gemmlet_type type = spec->a.type == GEMMLET_F32 ? spec->b.type : spec->a.type;
    if (type == GEMMLET_F32 && spec->precision == GEMMLET_PRECISION_TF32)
        return ARCH_TF32;
    return type == GEMMLET_E5M2 ? ARCH_E4M3 : (enum arch_type)type;
}

double all_ones(int64_t row, int64_t column)
{
    (void)row, (void)column;
    return 1;
}

void align_matrix(struct trial_matrix *matrix, int64_t rows, int64_t columns, enum alignment alignment)
{
    int64_t unit = 16 / (int64_t)gemmlet_type_size(matrix->type);
    int64_t width = matrix->layout == GEMMLET_ROW_MAJOR ? columns : rows;
    matrix->at_end = alignment == TIGHT || draw(0, 2) == 0;
    if (alignment == TIGHT) {
        matrix->pad = matrix->gap = matrix->offset = 0;
    } else if (alignment == RAGGED) {
        matrix->pad = draw(0, 9);
        matrix->gap = draw(0, 9);
        matrix->offset = draw(0, 9);
    } else {
        matrix->pad = round_up(width, unit) - width + unit * draw(0, 2);
        matrix->gap = unit * draw(0, 2);
        matrix->offset = alignment == SHIFTED ? draw(1, unit - 1) : unit * draw(0, 3);
    }
}

/* At times only one input is out of line, since each has its own path. */
void align_spec(struct trial_spec *spec, enum alignment inputs, enum alignment output)
{
    int64_t spared = inputs == TIGHT ? 0 : draw(0, 3);
    align_matrix(&spec->a, spec->m, spec->k, spared == 1 ? ALIGNED : inputs);
    align_matrix(&spec->b, spec->k, spec->n, spared == 2 ? ALIGNED : inputs);
    align_matrix(&spec->c, spec->m, spec->n, output);
}

static struct trial_matrix transposed(struct trial_matrix matrix)
{
    matrix.layout = matrix.layout == GEMMLET_ROW_MAJOR ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
    return matrix;
}

void transpose_spec(struct trial_spec *spec)
{
    struct trial_spec old = *spec;
    spec->m = old.n;
    spec->n = old.m;
    spec->a = transposed(old.b);
    spec->b = transposed(old.a);
    spec->c = transposed(old.c);
}

struct trial *make_trial(const struct trial_spec *spec)
{
    struct trial *trial;
    MUST(trial_create(device, spec, &trial));
    return trial;
}

void *filled_memory(size_t bytes, int byte)
{
    void *memory;
    MUST(gemmlet_alloc(device, bytes, &memory));
    MUST(device->arch->driver->fill(device->arch, NULL, memory, byte, bytes));
    MUST(gemmlet_sync(device, NULL));
    return memory;
}

static unsigned char *fetch_bytes(const void *memory, size_t bytes)
{
    unsigned char *copy = malloc(bytes);
    assert_non_null(copy);
    MUST(gemmlet_download(device, copy, memory, bytes));
    return copy;
}

bool still_filled(const void *memory, size_t bytes, int byte)
{
    unsigned char *copy = fetch_bytes(memory, bytes);
    bool filled = copy[0] == byte && memcmp(copy, copy + 1, bytes - 1) == 0;
    free(copy);
    return filled;
}

uint64_t hash_output(const gemmlet_args *args, int64_t count)
{
    bool by_rows = args->c.layout == GEMMLET_ROW_MAJOR;
    int64_t lines = by_rows ? args->m : args->n, width = by_rows ? args->n : args->m;
    size_t bytes = (size_t)((count - 1) * args->c.stride + (lines - 1) * args->c.ld + width) *
                   gemmlet_type_size(args->c.type);
    unsigned char *copy = fetch_bytes(args->c.data, bytes);
    uint64_t hash = 0;
    for (size_t i = 0; i < bytes; i++)
        hash += random_at(copy[i], i);
    free(copy);
    return hash;
}

struct description {
    char text[NOTE_SIZE];
};

__attribute__((format(printf, 2, 3))) static void say(struct description *description, const char *format,
                                                      ...)
{
    size_t length = strlen(description->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(description->text + length, sizeof description->text - length, format, arguments);
    va_end(arguments);
}

static void say_matrix(struct description *to, const char *name, const struct trial_matrix *matrix)
{
    if (matrix->home)
        say(to, "; %s in %s", name, matrix->home == TRIAL_IN_C ? "C" : "save_z");
    else if (matrix->type)
        say(to, "; %s %s %s pad %" PRId64 " gap %" PRId64 " offset %" PRId64 "%s%s", name,
            number_type_name(matrix->type), matrix->layout == GEMMLET_ROW_MAJOR ? "row" : "col", matrix->pad,
            matrix->gap, matrix->offset, matrix->shared ? " shared" : "", matrix->at_end ? " at end" : "");
}

static void say_vector(struct description *to, const char *name, const struct trial_vector *vector)
{
    if (vector->type)
        say(to, "; %s %s gap %" PRId64 " offset %" PRId64 "%s%s%s", name, number_type_name(vector->type),
            vector->gap, vector->offset, vector->single ? " single" : "", vector->shared ? " shared" : "",
            vector->at_end ? " at end" : "");
}

static void note_product(const struct trial_spec *spec, const gemmlet_args *args, struct call call)
{
    static const char *const precisions[] = {"", ", TF32", ", split"};
    static const char *const batches[] = {"", ", pointers", ", aligned pointers"};
    static const char *const activations[] = {"", ", ReLU", ", tanh GELU", ", erf GELU", ", SiLU"};
    struct spelling chosen = {""};
    if (!call.config && gemmlet_chosen_config(device, spec->count, args, chosen.text) != GEMMLET_OK)
        chosen.text[0] = '\0';
    struct description all = {""};
    say(&all, "%s%s%s%s: %" PRId64 " of %" PRId64 "x%" PRId64 "x%" PRId64,
        call.config ? call.config : "planned ", chosen.text, call.workspace ? " +workspace" : "",
        call.flags & GEMMLET_NO_SCRATCH ? " +no scratch" : "", spec->count, spec->m, spec->n, spec->k);
    say(&all, ", %salpha %g, %sbeta %g, %s%s%s%s", spec->device_alpha ? "device " : "", spec->alpha,
        spec->device_beta ? "device " : "", spec->beta, spec->fill == TRIAL_RANDOM ? "random" : "integers",
        precisions[spec->precision], batches[spec->batch], activations[spec->activation]);
    say_matrix(&all, "A", &spec->a);
    say_matrix(&all, "B", &spec->b);
    say_matrix(&all, "C", &spec->c);
    say_matrix(&all, "B2", &spec->b2);
    say_matrix(&all, "addend", &spec->addend);
    say_matrix(&all, "save_z", &spec->save_z);
    say_matrix(&all, "derivative_at", &spec->derivative_at);
    say_vector(&all, "scale_m", &spec->scale_m);
    say_vector(&all, "scale_n", &spec->scale_n);
    say_vector(&all, "scale_n2", &spec->scale_n2);
    say_vector(&all, "bias_m", &spec->bias_m);
    say_vector(&all, "bias_n", &spec->bias_n);
    say_vector(&all, "bias_n2", &spec->bias_n2);
    note("%s", all.text);
}

void check_element(struct trial *trial, int64_t row, int64_t column, double expected, double bound)
{
    gemmlet_output c = trial_args(trial).c;
    size_t size = gemmlet_type_size(c.type);
    int64_t index = c.layout == GEMMLET_ROW_MAJOR ? row * c.ld + column : column * c.ld + row;
    unsigned char *stored = fetch_bytes((char *)c.data + (size_t)index * size, size);
    double value = number_load(c.type, stored, 0);
    free(stored);
    if (value != expected && !(fabs(value - expected) <= bound))
        fault("C(%" PRId64 ", %" PRId64 ") is %.17g, but should be %.17g within %g", row, column, value,
              expected, bound);
}

gemmlet_status copy_by_kernel(void *stream, void *to, const void *from, gemmlet_type type, int64_t count,
                              const void *zeros)
{
    assert_in_range(count, 1, COPY_VALUES);
    gemmlet_input zero = {.data = zeros, .type = type, .layout = GEMMLET_ROW_MAJOR};
    gemmlet_args args = {.m = 1,
                         .n = count,
                         .k = COPY_DEPTH,
                         .a = zero,
                         .b = zero,
                         .c = {.data = to, .type = type, .layout = GEMMLET_ROW_MAJOR},
                         .addend = {.data = from, .type = type, .layout = GEMMLET_ROW_MAJOR},
                         .stream = stream,
                         .flags = GEMMLET_NO_SCRATCH};
    return gemmlet_gemm(device, 1, 1, &args);
}

void check_result(struct trial *trial, bool sample)
{
    struct trial_verdict verdict;
    MUST(sample ? trial_check_sample(trial, &verdict) : trial_check(trial, &verdict));
    progress->products++;
    if (!verdict.right)
        fault("%s (worst error %g, bound %g)", verdict.fault, verdict.error, verdict.bound);
}

static bool refuses_config(gemmlet_status status)
{
    return status == GEMMLET_ERROR_ARGUMENT || status == GEMMLET_ERROR_UNSUPPORTED;
}

void check_trial(struct trial *trial, const struct trial_spec *spec, struct call call)
{
    static const int junks[] = {0xff, 0x01, 0x7b, 0x80};
    int junk = DRAW(junks);
    gemmlet_args args = trial_args(trial);
    args.config = call.config;
    args.flags |= call.flags;
    args.epilogue_source = spec->own.data;
    call.prepare |= args.epilogue_source != NULL;
    note_product(spec, &args, call);

    gemmlet_status status = call.prepare ? gemmlet_prepare(device, spec->count, &args, NULL) : GEMMLET_OK;
    char *memory = NULL;
    if (call.workspace) {
        size_t size = 0, offset = (size_t)(draw(0, 1) * draw(1, 255));
        status = gemmlet_prepare(device, spec->count, &args, &size);
        size -= call.withheld;
        memory = filled_memory(offset + size + WORKSPACE_GUARD, junk);
        args.workspace = memory + offset;
        args.workspace_size = size;
    }
    /* An argument that device memory replaces must not count, least of all by being 0. */
    double alpha = spec->device_alpha ? spec->alpha == 0 : spec->alpha;
    double beta = spec->device_beta ? spec->beta == 0 : spec->beta;
    if (status == GEMMLET_OK)
        status = gemmlet_gemm_batched(device, spec->count, alpha, beta, &args);
    if (status == GEMMLET_OK) {
        MUST(gemmlet_sync(device, NULL));
        check_result(trial, call.sample);
    } else {
        fault("%s: %s", gemmlet_status_string(status), gemmlet_last_error());
    }
    if (call.workspace && !still_filled((char *)args.workspace + args.workspace_size, WORKSPACE_GUARD, junk))
        fault("the bytes after the workspace of %zu were overwritten", args.workspace_size);
    gemmlet_free(device, memory);
}

void check_product(const struct trial_spec *spec, struct call call)
{
    struct trial *trial = make_trial(spec);
    check_trial(trial, spec, call);
    trial_destroy(trial);
}

void check_message(const char *words)
{
    if (!gemmlet_last_error()[0])
        fault("there is no message");
    for (const char *word = words; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        if (!memmem(gemmlet_last_error(), strlen(gemmlet_last_error()), word, length))
            fault("the message lacks \"%.*s\": %s", (int)length, word, gemmlet_last_error());
        word += length;
    }
}

void check_refusal(struct trial *trial, int64_t count, const gemmlet_args *args, gemmlet_status expected,
                   const char *words)
{
    gemmlet_args own = trial_args(trial);
    if (own.flags & GEMMLET_POINTER_ARRAYS)
        MUST(gemmlet_download(device, &own.c.data, own.c.data, sizeof own.c.data));
    uint64_t before = hash_output(&own, 1);
    status_set_message("%s", "");
    gemmlet_status status = gemmlet_gemm_batched(device, count, 1, 0, args);
    if (expected == GEMMLET_OK ? !refuses_config(status) : status != expected)
        fault("the status is \"%s\": %s", gemmlet_status_string(status), gemmlet_last_error());
    else
        check_message(words);
    MUST(gemmlet_sync(device, args->stream));
    if (status != GEMMLET_OK && hash_output(&own, 1) != before)
        fault("C changed, though the call was refused");
}
