/* What a shape list's columns mean: gemmlet's own, and those of lists that other projects publish. */
#include "tools/shapes/columns.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "core/arithmetic.h"
#include "core/number.h"
#include "core/status.h"
#include "tools/shapes/words.h"

#define BIT(meaning) (1U << (meaning))

enum meaning {
    IGNORED,
    M,
    N,
    K,
    BATCH,
    CALLS,
    LDA,
    LDB,
    LDC,
    GROUP,
    TYPE,
    OUT,
    LAYOUT,
    UNALIGNED,
    SHARED,
    POINTERS,
    EPILOGUE,
    GROUP_SIZES,
    /* Other projects' ways to say the same. */
    MATRIX_A,
    MATRIX_B,
    MATRIX_C,
    A_TYPE,
    B_TYPE,
    COMPUTE_TYPE,
    TRANS_A,
    TRANS_B,
    BETA,
    BIAS,
    ACTIVATION,
    ALONG,
    MEANINGS
};

enum {
    MATRICES = BIT(MATRIX_A) | BIT(MATRIX_B) | BIT(MATRIX_C),
    TRANSPOSES = BIT(TRANS_A) | BIT(TRANS_B),
    INPUT_TYPES = BIT(TYPE) | BIT(A_TYPE) | BIT(MATRIX_A)
};

static const struct {
    const char *names[5];       /* of which a header may have only one */
    const char *others[7];      /* failing those, the first of these that it has */
    const char *doubtful[2];    /* may stand for this column, so it cannot be ignored without it */
    unsigned unless, only_with; /* any of these columns */
} meanings[MEANINGS] = {
    [M] = {.names = {"m"}},
    [N] = {.names = {"n"}},
    [K] = {.names = {"k"}},
    [BATCH] = {.names = {"batch", "batches", "batchcount", "batchsize"},
               .others = {"bs", "numbatches", "b"},
               .doubtful = {"count"}},
    [CALLS] = {.names = {"calls", "callcount"}, .others = {"counts", "numcalls"}},
    [LDA] = {.names = {"lda"}},
    [LDB] = {.names = {"ldb"}},
    [LDC] = {.names = {"ldc"}},
    [GROUP] = {.names = {"group"}},
    [TYPE] = {.names = {"type", "dtype", "datatype", "inputtype"},
              .others = {"indtype", "intype", "inputdtype", "precision"}},
    [OUT] = {.names = {"out", "outtype", "outdtype", "outputtype"},
             .others = {"outputdtype", "ctype", "cdtype", "typec", "dtypec"}},
    [LAYOUT] = {.names = {"layout"}, .doubtful = {"trans"}},
    [UNALIGNED] = {.names = {"unaligned"}},
    [SHARED] = {.names = {"shared"}},
    [POINTERS] = {.names = {"pointers", "pointerarrays"}},
    [EPILOGUE] = {.names = {"epilogue", "epilog"}},
    [GROUP_SIZES] = {.names = {"groupsizes"}},
    [MATRIX_A] = {.names = {"a"}},
    [MATRIX_B] = {.names = {"b"}},
    [MATRIX_C] = {.names = {"c"}, .others = {"d"}},
    [A_TYPE] = {.names = {"atype", "adtype", "typea", "dtypea"}, .unless = INPUT_TYPES},
    [B_TYPE] = {.names = {"btype", "bdtype", "typeb", "dtypeb"},
                .unless = MATRICES,
                .only_with = BIT(A_TYPE)},
    [COMPUTE_TYPE] = {.names = {"computetype"},
                      .others = {"accum", "acctype", "accdtype", "accumtype"},
                      .only_with = INPUT_TYPES},
    [TRANS_A] = {.names = {"transa", "transposea", "at", "opa"}, .unless = BIT(LAYOUT) | MATRICES},
    [TRANS_B] = {.names = {"transb", "transposeb", "bt", "opb"}, .unless = BIT(LAYOUT) | MATRICES},
    [BETA] = {.names = {"beta"}},
    [BIAS] = {.names = {"bias", "hasbias", "usebias", "biasvector"}, .unless = BIT(EPILOGUE)},
    [ACTIVATION] = {.names = {"activation", "activationtype"}, .unless = BIT(EPILOGUE)},
    [ALONG] = {.names = {"along"}, .only_with = BIT(ALONG)}, /* which only find_layers assigns */
};

/* ---- The header ---- */

/* Letter case, spaces, hyphens and underscores do not count. */
static bool is_one_of(const char *cell, const char *const *names)
{
    for (; *names; names++) {
        const char *at = cell, *name = *names;
        for (; *name && tolower((unsigned char)*at) == *name; name++)
            at += 1 + strspn(at + 1, " _-");
        if (!*name && !*at)
            return true;
    }
    return false;
}

/* The first column from `from` on that has one of the names and no meaning yet, or -1. */
static int find_free(const struct shape_columns *columns, const char *const *names, int from)
{
    for (int i = from; i < columns->header.count; i++)
        if (!columns->list[i].meaning && is_one_of(columns->header.cells[i], names))
            return i;
    return -1;
}

static int find_named(const struct shape_columns *columns, const char *name)
{
    return find_free(columns, (const char *const[]){name, NULL}, 0);
}

/* A list of layers of experts has no m. Its n and k are the weights', `rows` lists each expert's tokens, and
 * `along` is m for the forward product or k for the weights' gradient. */
static bool lists_layers(const struct table_row *row)
{
    bool along = false, rows = false;
    for (int i = 0; i < row->count; i++) {
        along |= strcasecmp(row->cells[i], "along") == 0;
        rows |= strcasecmp(row->cells[i], "rows") == 0;
    }
    return along && rows;
}

int shape_columns_required(const struct table_row *row)
{
    unsigned named = lists_layers(row) ? BIT(M) : 0;
    for (int i = 0; i < row->count; i++)
        for (int meaning = M; meaning <= K; meaning++)
            named |= is_one_of(row->cells[i], meanings[meaning].names) ? BIT(meaning) : 0;
    return __builtin_popcount(named);
}

static void assign(struct shape_columns *columns, int position, enum meaning meaning)
{
    if (position >= 0) {
        columns->list[position].meaning = (int)meaning;
        columns->present |= BIT(meaning);
    }
}

static gemmlet_status find_meaning(struct shape_columns *columns, enum meaning meaning)
{
    const char *name = meanings[meaning].names[0];
    unsigned needed = meanings[meaning].only_with;
    if ((columns->present & (BIT(meaning) | meanings[meaning].unless)) ||
        (needed && !(columns->present & needed)))
        return GEMMLET_OK;
    int position = find_free(columns, meanings[meaning].names, 0);
    int second = find_free(columns, meanings[meaning].names, position + 1);
    int doubtful = find_free(columns, meanings[meaning].doubtful, 0);
    for (const char *const *other = meanings[meaning].others; *other && position < 0; other++)
        position = find_named(columns, *other);
    if (second >= 0)
        return BAD_FILE("columns %d and %d both give %s", position + 1, second + 1, name);
    if (position < 0 && meaning <= K && !(meaning == M && (columns->present & BIT(ALONG))))
        return BAD_FILE("the header has no column %s, but m, n and k are required", name);
    if (position < 0 && doubtful >= 0)
        return BAD_FILE("column '%.40s' is ambiguous: add a column %s, or rename this one",
                        columns->header.cells[doubtful], name);
    assign(columns, position, meaning);
    return GEMMLET_OK;
}

/* The CUTLASS profiler's columns, with cells such as f16:column. Where there is a D, C is only its addend. */
static void find_matrices(struct shape_columns *columns, const struct table_row *next)
{
    static const struct {
        const char *name;
        enum meaning meaning;
    } matrices[] = {{"a", MATRIX_A}, {"b", MATRIX_B}, {"d", MATRIX_C}, {"c", MATRIX_C}};
    for (size_t i = 0; i < COUNT_OF(matrices); i++) {
        int at = find_named(columns, matrices[i].name);
        bool by_columns;
        if (at >= 0 && at < next->count && !(columns->present & BIT(matrices[i].meaning)) &&
            word_read_order(next->cells[at], &by_columns) == GEMMLET_OK)
            assign(columns, at, matrices[i].meaning);
    }
}

static gemmlet_status find_layers(struct shape_columns *columns)
{
    if (!lists_layers(&columns->header))
        return GEMMLET_OK;
    if (find_named(columns, "m") >= 0 || find_named(columns, "groupsizes") >= 0)
        return BAD_FILE(
            "columns along and rows give a grouped product, and so do m and group_sizes: keep one kind");
    assign(columns, find_named(columns, "along"), ALONG);
    assign(columns, find_named(columns, "rows"), GROUP_SIZES);
    return GEMMLET_OK;
}

gemmlet_status shape_columns_begin(struct shape_columns *columns, const struct table_row *next)
{
    const struct table_row *header = &columns->header;
    memset(columns->list, 0, (size_t)header->count * sizeof *columns->list);
    columns->present = 0;
    find_matrices(columns, next);
    TRY(find_layers(columns));
    /* Beside rocBLAS's a_type, d_type is the output's, and no way to write dtype. */
    for (int i = 0; i < header->count && !(columns->present & BIT(OUT)); i++)
        if (strcasecmp(header->cells[i], "d_type") == 0 && find_named(columns, "atype") >= 0)
            assign(columns, i, OUT);
    for (enum meaning meaning = M; meaning < MEANINGS; meaning++)
        TRY(BIT(meaning) & MATRICES ? GEMMLET_OK : find_meaning(columns, meaning));
    if ((columns->present & MATRICES) && (columns->present & (BIT(TYPE) | BIT(OUT) | BIT(LAYOUT))))
        return BAD_FILE(
            "columns such as A give types and layouts, and so does type, out or layout: keep one kind");
    return GEMMLET_OK;
}

bool shape_columns_count_calls(const struct shape_columns *columns)
{
    return columns->present & BIT(CALLS);
}

/* ---- Ignored columns ---- */

/* A column that repeats the inputs' type, as another has given it, changes nothing. */
static bool repeats_type(const struct shape_columns *columns, const char *cell, struct input_types type)
{
    struct input_types again;
    return (columns->present & INPUT_TYPES) &&
           input_types_read(word_plain_type(cell).text, &again) == GEMMLET_OK && again.input == type.input &&
           again.second == type.second && again.precision == type.precision && again.scaling == type.scaling;
}

static void count_ignored(struct shape_columns *columns, const struct table_row *row,
                          const struct shape *shape)
{
    for (int i = 0; i < columns->header.count && i < row->count; i++) {
        struct shape_column *column = &columns->list[i];
        const char *cell = row->cells[i];
        if (column->meaning || !*cell || repeats_type(columns, cell, shape->type))
            continue;
        column->filled++;
        column->types += word_is_type(cell);
        column->transposes += word_is_transpose(columns->header.cells[i], cell);
    }
}

/* Whether a column of types or transposes says nothing that the list's other columns leave open. */
static bool is_harmless(const struct shape_columns *columns, const char *name)
{
    static const char *const always[] = {"transa",    "transb",  "trans", "biastype",
                                         "scaletype", "auxtype", NULL};
    static const char *const addend[] = {"c", "ctype", NULL};
    return is_one_of(name, always) ||
           ((columns->present & (BIT(OUT) | BIT(MATRIX_C))) && is_one_of(name, addend));
}

gemmlet_status shape_columns_end(const struct shape_columns *columns)
{
    for (int i = 0; i < columns->header.count; i++) {
        const struct shape_column *column = &columns->list[i];
        const char *name = columns->header.cells[i];
        if (!column->filled || is_harmless(columns, name))
            continue;
        if (column->types > column->filled / 2)
            return BAD_FILE(
                "column %d, '%.40s', holds types, which would be ignored: give them as type or out, or remove it",
                i + 1, name);
        if (column->transposes == column->filled) /* all of them, since N is also the opposite of Y */
            return BAD_FILE(
                "column %d, '%.40s', holds transposes, which would be ignored: give them as layout, or as transA and transB, or remove it",
                i + 1, name);
    }
    return GEMMLET_OK;
}

void shape_columns_note(const struct shape_columns *columns, const char *place, FILE *notes)
{
    int ignored = 0;
    for (int i = 0; i < columns->header.count; i++) {
        char name[64];
        snprintf(name, sizeof name, "%s", columns->header.cells[i]);
        text_clean_line(name);
        if (columns->list[i].meaning || (!*name && !columns->list[i].filled))
            continue;
        fprintf(notes, ignored++ ? "," : "%s: note: ignoring the columns:", place);
        if (*name)
            fprintf(notes, " %s", name);
        else
            fprintf(notes, " number %d", i + 1);
    }
    if (ignored)
        fputc('\n', notes);
    if (columns->present & TRANSPOSES)
        fprintf(
            notes,
            "%s: note: transposes mean column-major, as in BLAS, so m and n change places, as do A and B\n",
            place);
}

/* ---- Rows ---- */

/* A row as it is written. What other projects' columns say joins the shape once all are read. */
struct reading {
    struct shape shape;
    struct spelling a_type, b_type, compute_type;
    bool transposed[3]; /* of A and B; or with MATRICES, whether A, B and C are column-major */
    bool beta, bias;
    unsigned along; /* TERM_GROUPS_M or TERM_GROUPS_K */
};

/* The group leads a benchmark's name, so it is kept as one printable lower-case word. */
static gemmlet_status read_group(const char *cell, char group[SHAPE_GROUP_SIZE])
{
    size_t length = strlen(cell);
    if (length >= SHAPE_GROUP_SIZE)
        return FAIL(GEMMLET_ERROR_FILE, "'%.40s...' has %zu bytes, but the limit is %d", cell, length,
                    SHAPE_GROUP_SIZE - 1);
    for (size_t i = 0; i <= length; i++)
        group[i] =
            (char)(isspace((unsigned char)cell[i]) || cell[i] == '/' ? '_' : tolower((unsigned char)cell[i]));
    text_clean(group);
    return GEMMLET_OK;
}

static gemmlet_status read_number(const char *cell, char separator, enum meaning meaning, struct shape *shape)
{
    int64_t *const numbers[] = {[M] = &shape->m,         [N] = &shape->n,         [K] = &shape->k,
                                [BATCH] = &shape->batch, [CALLS] = &shape->calls, [LDA] = &shape->lda,
                                [LDB] = &shape->ldb,     [LDC] = &shape->ldc};
    int least = meaning >= LDA ? 0 : 1;
    TRY(table_read_integer(cell, separator, numbers[meaning]));
    if (*numbers[meaning] < least)
        return BAD_FILE("%" PRId64 " is below the minimum of %d", *numbers[meaning], least);
    return GEMMLET_OK;
}

static gemmlet_status read_cell(const char *cell, char separator, enum meaning meaning, struct reading *to)
{
    struct shape *shape = &to->shape;
    if (!*cell)
        return meaning <= K || meaning == ALONG ? BAD_FILE("the cell is empty") : GEMMLET_OK;
    if (BIT(meaning) & MATRICES)
        TRY(word_read_order(cell, &to->transposed[meaning - MATRIX_A]));
    switch (meaning) {
    case GROUP:
        return read_group(cell, shape->group);
    case TYPE:
        return input_types_read(word_plain_type(cell).text, &shape->type);
    case OUT:
    case MATRIX_C:
        return output_type_read(word_plain_type(cell).text, &shape->out);
    case LAYOUT:
        return shape_read_layout(cell, &shape->layout);
    case UNALIGNED:
    case SHARED:
        return shape_read_matrices(cell, meaning == SHARED ? &shape->shared : &shape->unaligned);
    case POINTERS:
        return shape_read_pointers(cell, &shape->pointers);
    case EPILOGUE:
    case ACTIVATION:
        return epilogue_read(cell, &shape->epilogue);
    case GROUP_SIZES:
        return group_sizes_read(cell, &shape->group_sizes);
    case ALONG:
        to->along = strcasecmp(cell, "m") == 0   ? TERM_GROUPS_M
                    : strcasecmp(cell, "k") == 0 ? TERM_GROUPS_K
                                                 : 0;
        return to->along ? GEMMLET_OK : BAD_FILE("'%.40s' is neither m nor k", cell);
    case A_TYPE:
    case MATRIX_A:
        to->a_type = word_plain_type(cell);
        return GEMMLET_OK;
    case B_TYPE:
    case MATRIX_B:
        to->b_type = word_plain_type(cell);
        return GEMMLET_OK;
    case COMPUTE_TYPE:
        to->compute_type = word_plain_type(cell);
        return GEMMLET_OK;
    case TRANS_A:
    case TRANS_B:
        return word_read_transpose(cell, &to->transposed[meaning - TRANS_A]);
    case BETA:
        return word_read_nonzero(cell, &to->beta);
    case BIAS:
        return word_read_flag(cell, &to->bias);
    default:
        return read_number(cell, separator, meaning, shape);
    }
}

/* Either input's type serves for both. A compute type is TF32's permission, or else must be no news. */
static gemmlet_status join_types(struct reading *reading)
{
    struct input_types *type = &reading->shape.type, compute;
    const char *a = reading->a_type.text, *b = reading->b_type.text, *sums = reading->compute_type.text;
    if (*a || *b) {
        char pair[2 * sizeof(struct spelling)];
        bool differ = *a && *b && strcasecmp(a, b) != 0; /* "complex64" has an x of its own */
        snprintf(pair, sizeof pair, "%s%s%s", *a ? a : b, differ ? "x" : "", differ ? b : "");
        TRY(input_types_read(pair, type));
    }
    gemmlet_type named, part = number_part_type(type->input);
    gemmlet_type own = part == GEMMLET_I8 ? GEMMLET_I32 : part == GEMMLET_F64 ? GEMMLET_F64 : GEMMLET_F32;
    if (!*sums || (output_type_read(sums, &named) == GEMMLET_OK && (named == own || named == type->input)))
        return GEMMLET_OK;
    if (input_types_read(sums, &compute) != GEMMLET_OK || compute.input != part || type->second)
        return BAD_FILE("gemmlet has no compute type '%.40s' for %s", sums, input_types_spell(*type).text);
    type->precision = compute.precision;
    return GEMMLET_OK;
}

static unsigned swap_bits(unsigned bits, unsigned one, unsigned other)
{
    return !(bits & one) == !(bits & other) ? bits : bits ^ one ^ other;
}

/* C = A B by columns is the same memory as C' = B' A' by rows, which is the form that the peers take. */
static void restate_by_rows(struct shape *shape)
{
    const struct shape given = *shape;
    shape->m = given.n, shape->n = given.m;
    shape->lda = given.ldb, shape->ldb = given.lda;
    shape->layout = (struct shape_layout){
        given.layout.b == GEMMLET_COL_MAJOR ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR,
        given.layout.a == GEMMLET_COL_MAJOR ? GEMMLET_ROW_MAJOR : GEMMLET_COL_MAJOR, false};
    if (given.type.second)
        shape->type.input = given.type.second, shape->type.second = given.type.input;
    shape->unaligned = swap_bits(given.unaligned, 1, 2);
    shape->shared = swap_bits(given.shared, 1, 2);
    shape->epilogue.terms =
        swap_bits(swap_bits(given.epilogue.terms, TERM_SCALE_M, TERM_SCALE_N), TERM_BIAS_M, TERM_BIAS_N);
}

/* The weights are n x k, by rows, and so is their gradient. */
static gemmlet_status restate_layer(unsigned present, struct reading *reading)
{
    struct shape *shape = &reading->shape;
    bool forward = reading->along == TERM_GROUPS_M;
    if (!shape->group_sizes)
        return BAD_FILE("rows: the cell is empty");
    if (shape->epilogue.terms & (forward ? TERM_GROUPS_K : TERM_GROUPS_M))
        return BAD_FILE("along and epilogue name different axes");
    shape->epilogue.terms |= reading->along;
    if (!forward)
        shape->m = shape->n, shape->n = shape->k, shape->k = 0;
    if (!(present & BIT(LAYOUT)))
        *(forward ? &shape->layout.b : &shape->layout.a) = GEMMLET_COL_MAJOR;
    return GEMMLET_OK;
}

static gemmlet_status finish_reading(unsigned present, struct reading *reading)
{
    struct shape *shape = &reading->shape;
    const bool *transposed = reading->transposed;
    bool as_blas = present & TRANSPOSES, foreign_layout = present & (TRANSPOSES | MATRICES);
    TRY(join_types(reading));
    TRY(reading->along ? restate_layer(present, reading) : GEMMLET_OK);
    shape_count_groups(shape);
    if (foreign_layout)
        shape->layout = (struct shape_layout){
            transposed[0] != as_blas ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR,
            transposed[1] != as_blas ? GEMMLET_COL_MAJOR : GEMMLET_ROW_MAJOR, transposed[2] != as_blas};
    shape->epilogue.terms |= reading->beta ? TERM_ADDEND : 0;
    /* A bias runs along C's lines in memory, in PyTorch and in cuBLASLt alike. */
    if (reading->bias)
        shape->epilogue.terms |= shape->layout.c_by_columns ? TERM_BIAS_M : TERM_BIAS_N;
    TRY(shape_validate(shape));
    if (foreign_layout && shape->layout.c_by_columns && !shape->type.scaling &&
        !(shape->epilogue.terms & (TERM_GATE | GROUP_TERMS)))
        restate_by_rows(shape);
    return GEMMLET_OK;
}

gemmlet_status shape_columns_read(struct shape_columns *columns, const struct table_row *row, char separator,
                                  struct shape *shape)
{
    static const char *const sums[] = {"total",    "totals", "total:",  "grandtotal",
                                       "subtotal", "sum",    "average", NULL};
    const struct table_row *header = &columns->header;
    if (is_one_of(row->cells[0], sums))
        return BAD_FILE("'%s' looks like a summary, not a shape: remove the row, or rename it",
                        row->cells[0]);
    for (int i = header->count; i < row->count; i++)
        if (*row->cells[i])
            return BAD_FILE("the row has %d cells, but the header has %d", i + 1, header->count);

    struct reading reading = {.shape = SHAPE_DEFAULT};
    for (int i = 0; i < header->count; i++) {
        enum meaning meaning = (enum meaning)columns->list[i].meaning;
        if (meaning && i >= row->count)
            return BAD_FILE("the row ends at cell %d, but the header has %.40s in cell %d", row->count,
                            header->cells[i], i + 1);
        if (meaning && read_cell(row->cells[i], separator, meaning, &reading) != GEMMLET_OK)
            return BAD_FILE("%.40s: %s", header->cells[i], gemmlet_last_error());
    }
    TRY(finish_reading(columns->present, &reading));
    count_ignored(columns, row, &reading.shape);
    *shape = reading.shape;
    return GEMMLET_OK;
}
