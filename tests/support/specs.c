/* Draws the types, layouts and alignments of products, and puts a product into words. */
#include "tests/support/specs.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/number.h"

gemmlet_device *device;
bool emulated, frugal;
_Thread_local struct random dice;

int64_t draw_length(int64_t least, int64_t most)
{
    int64_t length = (int64_t)((double)least * pow((double)most / (double)least, random_uniform(&dice)));
    return length > 16 && draw(0, 1) ? round_up(length, 16) + draw(0, 3) / 3 * draw(-1, 1) : length;
}

struct check_spec plain_spec(gemmlet_type type, int64_t m, int64_t n, int64_t k)
{
    struct check_matrix matrix = {.type = type, .layout = GEMMLET_ROW_MAJOR};
    return (struct check_spec){.m = m,
                               .n = n,
                               .k = k,
                               .count = 1,
                               .alpha = 1,
                               .a = matrix,
                               .b = matrix,
                               .c = matrix,
                               .fill = CHECK_INTEGERS,
                               .seed = random_bits(&dice)};
}

/* Whether the device's target is this one, or descends from it. */
static bool is_like(enum arch_target target)
{
    return arch_target_lineage(device->target) >> target & 1;
}

bool device_takes(enum arch_type type)
{
    if (type == ARCH_TF32)
        return is_like(ARCH_SM_80) || is_like(ARCH_SM_90A) || is_like(ARCH_GFX942);
    if (type == ARCH_E4M3)
        return is_like(ARCH_SM_89) || is_like(ARCH_SM_90A) || is_like(ARCH_GFX950) || is_like(ARCH_GFX1201);
    return type <= ARCH_I8;
}

bool device_has_limbs(void)
{
    return !is_like(ARCH_GFX906) && !is_like(ARCH_GFX1030) && !is_like(ARCH_GFX90A);
}

enum arch_type draw_type(void)
{
    enum arch_type type;
    do
        type = (enum arch_type)draw(ARCH_F16, ARCH_TF32);
    while (!device_takes(type));
    return type;
}

struct check_spec typed_spec(enum arch_type type, int64_t m, int64_t n, int64_t k)
{
    struct check_spec spec = plain_spec(type == ARCH_TF32 ? GEMMLET_F32 : (gemmlet_type)type, m, n, k);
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

enum arch_type kernel_type(const struct check_spec *spec)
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

void align_matrix(struct check_matrix *matrix, int64_t rows, int64_t columns, enum alignment alignment)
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
void align_spec(struct check_spec *spec, enum alignment inputs, enum alignment output)
{
    int64_t spared = inputs == TIGHT ? 0 : draw(0, 3);
    align_matrix(&spec->a, spec->m, spec->k, spared == 1 ? ALIGNED : inputs);
    align_matrix(&spec->b, spec->k, spec->n, spared == 2 ? ALIGNED : inputs);
    align_matrix(&spec->c, spec->m, spec->n, output);
}

static struct check_matrix transposed(struct check_matrix matrix)
{
    matrix.layout = matrix.layout == GEMMLET_ROW_MAJOR ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR;
    return matrix;
}

void transpose_spec(struct check_spec *spec)
{
    struct check_spec old = *spec;
    spec->m = old.n;
    spec->n = old.m;
    spec->a = transposed(old.b);
    spec->b = transposed(old.a);
    spec->c = transposed(old.c);
}

__attribute__((format(printf, 2, 3))) static void say(struct description *description, const char *format,
                                                      ...)
{
    size_t length = strlen(description->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(description->text + length, sizeof description->text - length, format, arguments);
    va_end(arguments);
}

static void say_matrix(struct description *to, const char *name, const struct check_matrix *matrix)
{
    if (matrix->home)
        say(to, "; %s in %s", name, matrix->home == CHECK_IN_C ? "C" : "save_z");
    else if (matrix->type)
        say(to, "; %s %s %s pad %" PRId64 " gap %" PRId64 " offset %" PRId64 "%s%s%s", name,
            number_type_name(matrix->type), matrix->layout == GEMMLET_ROW_MAJOR ? "row" : "col", matrix->pad,
            matrix->gap, matrix->offset, matrix->shared ? " shared" : "", matrix->at_end ? " at end" : "",
            matrix->conjugated ? " conjugated" : "");
}

static void say_vector(struct description *to, const char *name, const struct check_vector *vector)
{
    if (vector->type)
        say(to, "; %s %s gap %" PRId64 " offset %" PRId64 "%s%s%s", name, number_type_name(vector->type),
            vector->gap, vector->offset, vector->single ? " single" : "", vector->shared ? " shared" : "",
            vector->at_end ? " at end" : "");
}

struct description describe_spec(const struct check_spec *spec)
{
    static const char *const precisions[] = {"", ", TF32", ", split"};
    static const char *const batches[] = {"", ", pointers", ", aligned pointers"};
    static const char *const activations[] = {"",           ", ReLU", ", tanh GELU",
                                              ", erf GELU", ", SiLU", ", clamped SwiGLU"};
    struct description all = {""};
    say(&all, "%" PRId64 " of %" PRId64 "x%" PRId64 "x%" PRId64, spec->count, spec->m, spec->n, spec->k);
    say(&all, ", %salpha %g, %sbeta %g, %s%s%s%s", spec->device_alpha ? "device " : "", spec->alpha,
        spec->device_beta ? "device " : "", spec->beta, spec->fill == CHECK_RANDOM ? "random" : "integers",
        precisions[spec->precision], batches[spec->batch], activations[spec->activation]);
    if (number_is_complex(spec->c.type))
        say(&all, "; their imaginary parts %g and %g", spec->alpha_imag, spec->beta_imag);
    if (spec->groups.axis)
        say(&all, "; groups along %c%s%s%s", spec->groups.axis == GEMMLET_AXIS_M ? 'm' : 'k',
            spec->groups.gathers ? ", gathered" : "", spec->groups.scatters ? ", scattered" : "",
            spec->groups.strays ? ", with stray indices" : "");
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
    return all;
}
