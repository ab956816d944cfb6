/* Runs a grouped product and its dense twins, and compares them. */
#include "tests/gemm/kernel/twins.h"

#include <stdlib.h>
#include <string.h>

/* A batch of matrices on the host and on the device. All that is not an element is 0xff, which is NaN. */
struct pair {
    gemmlet_input matrix; /* on the device */
    int64_t rows, cols, count;
    size_t size, offset, bytes;
    unsigned char *host;
    void *memory;
};

enum { A, B, B2, C, ADDEND, SAVE_Z, DERIVATIVE_AT, MATRICES };
enum { SCALE_M = MATRICES, BIAS_M, SCALE_N, BIAS_N, SCALE_N2, BIAS_N2, PAIRS };

struct product {
    struct pair pairs[PAIRS];
    gemmlet_args args;
};

static unsigned char *element_of(const struct pair *pair, int64_t entry, int64_t row, int64_t col)
{
    const gemmlet_input *m = &pair->matrix;
    int64_t within = m->layout == GEMMLET_ROW_MAJOR ? row * m->ld + col : col * m->ld + row;
    return pair->host + pair->offset + (size_t)(entry * m->stride + within) * pair->size;
}

static struct pair make_pair(gemmlet_type type, gemmlet_layout layout, int64_t rows, int64_t cols,
                             int64_t count, bool aligned)
{
    if (!type)
        return (struct pair){.size = 0};
    struct pair pair = {{NULL, type, .layout = layout}, rows, cols, count, .size = gemmlet_type_size(type)};
    int64_t length = max64(1, layout == GEMMLET_ROW_MAJOR ? cols : rows),
            lines = layout == GEMMLET_ROW_MAJOR ? rows : cols;
    pair.matrix.ld = aligned ? round_up(length, 16) : length + draw(0, 3);
    pair.matrix.stride = count > 1 ? max64(lines, 1) * pair.matrix.ld + (aligned ? 16 : draw(0, 3)) : 0;
    pair.offset = aligned ? 0 : pair.size * (size_t)draw(0, 3);
    pair.bytes = pair.offset + pair.size * (size_t)((count - 1) * pair.matrix.stride +
                                                    max64(lines - 1, 0) * pair.matrix.ld + length);
    pair.host = memset(test_malloc(pair.bytes), 0xff, pair.bytes);
    MUST(gemmlet_alloc(device, pair.bytes, &pair.memory));
    pair.matrix.data = (char *)pair.memory + pair.offset;
    enum { VALUES = 251 };
    unsigned char values[VALUES][sizeof(double)];
    for (int i = 0; i < VALUES; i++) {
        double value = (double)draw(-1000, 1000) / (type == GEMMLET_I8 ? 200 : 997);
        MUST(gemmlet_convert(values[i], type, &value, GEMMLET_F64, 1));
    }
    uint64_t seed = (uint64_t)draw(0, INT32_MAX), number = 0;
    for (int64_t line = 0; line < count * rows; line++)
        for (int64_t entry = line / rows, row = line % rows, col = 0; col < cols; col++)
            memcpy(element_of(&pair, entry, row, col), values[random_at(seed, number++) % VALUES], pair.size);
    return pair;
}

static void upload(const struct product *product)
{
    for (const struct pair *pair = product->pairs; pair < product->pairs + PAIRS; pair++)
        MUST(pair->host ? gemmlet_upload(device, pair->memory, pair->host, pair->bytes) : GEMMLET_OK);
}

static void *on_device(const int32_t *values, int64_t count)
{
    void *memory;
    MUST(gemmlet_alloc(device, (size_t)max64(count, 1) * sizeof *values, &memory));
    MUST(gemmlet_upload(device, memory, values, (size_t)count * sizeof *values));
    return memory;
}

/* ---- The two products ---- */

static gemmlet_output as_output(gemmlet_input m)
{
    return (gemmlet_output){(void *)m.data, m.type, m.layout, m.ld, m.stride};
}

/* With every matrix and vector moved on to that group, and to that row of C and that k. */
static gemmlet_args args_at(const struct grouping *g, const struct pair *pairs, int64_t group, int64_t row,
                            int64_t k)
{
    const struct check_spec *s = &g->spec;
    const struct check_vector *given[] = {&s->scale_m, &s->bias_m,   &s->scale_n,
                                          &s->bias_n,  &s->scale_n2, &s->bias_n2};
    gemmlet_input m[PAIRS];
    gemmlet_vector v[PAIRS];
    for (int i = 0; i < PAIRS; i++) {
        bool is_b = i == B || i == B2, is_vector = i >= MATRICES,
             single = is_vector && given[i - MATRICES]->single;
        int64_t down = is_vector ? 0
                       : is_b    ? k
                                 : row,
                across = i == A                                ? k
                         : is_vector && i <= BIAS_M && !single ? row
                                                               : 0;
        m[i] = pairs[i].matrix;
        if (m[i].type)
            m[i].data =
                (char *)pairs[i].memory + (element_of(&pairs[i], group, down, across) - pairs[i].host);
        v[i] = (gemmlet_vector){m[i].data, m[i].type, single && m[i].type, m[i].stride};
    }
    return (gemmlet_args){s->m,
                          s->n,
                          s->k,
                          m[A],
                          m[B],
                          as_output(m[C]),
                          .precision = s->precision,
                          .flags = GEMMLET_BATCH_INVARIANT,
                          .scale_m = v[SCALE_M],
                          .scale_n = v[SCALE_N],
                          .bias_m = v[BIAS_M],
                          .bias_n = v[BIAS_N],
                          .addend = m[ADDEND],
                          .save_z = as_output(m[SAVE_Z]),
                          .derivative_at = m[DERIVATIVE_AT],
                          .b2 = m[B2],
                          .scale_n2 = v[SCALE_N2],
                          .bias_n2 = v[BIAS_N2],
                          .activation = s->activation};
}

/* The indexed matrices have `gathered` and `scattered` rows. */
static struct product make_product(const struct grouping *g, int64_t gathered, int64_t scattered, bool tidy)
{
    const struct check_spec *s = &g->spec;
    bool along_m = g->axis == GEMMLET_AXIS_M;
    int64_t outputs = along_m ? 1 : s->count, weights = along_m ? s->count : 1;
    struct product p;
    p.pairs[A] = make_pair(s->a.type, s->a.layout, along_m ? gathered : s->m, s->k, 1, g->aligned);
    p.pairs[B] = make_pair(s->b.type, s->b.layout, along_m ? s->k : gathered, s->n, weights, g->aligned);
    p.pairs[B2] = make_pair(s->b2.type, s->b.layout, along_m ? s->k : gathered, s->n, weights, g->aligned);
    const struct check_matrix *like_c[] = {&s->c, &s->addend, &s->save_z, &s->derivative_at};
    for (int i = C; i < MATRICES; i++) {
        const struct check_matrix *given = like_c[i - C];
        gemmlet_layout layout = g->scatters && i <= ADDEND ? GEMMLET_ROW_MAJOR : given->layout;
        p.pairs[i] =
            given->home ? (struct pair){.size = 0}
                        : make_pair(given->type, layout, i <= ADDEND ? scattered : s->m, s->n, outputs, tidy);
    }
    const struct check_vector *vectors[] = {&s->scale_m, &s->bias_m,   &s->scale_n,
                                            &s->bias_n,  &s->scale_n2, &s->bias_n2};
    for (int i = MATRICES; i < PAIRS; i++) {
        const struct check_vector *given = vectors[i - MATRICES];
        p.pairs[i] = make_pair(given->type, GEMMLET_ROW_MAJOR, 1,
                               given->single ? 1
                               : i <= BIAS_M ? s->m
                                             : s->n,
                               given->shared ? 1 : s->count, tidy);
    }
    p.args = args_at(g, p.pairs, 0, 0, 0);
    return p;
}

static void free_product(struct product *product)
{
    for (struct pair *pair = product->pairs; pair < product->pairs + PAIRS; pair++) {
        gemmlet_free(device, pair->memory);
        if (pair->host)
            test_free(pair->host);
    }
}

/* Row `to_row` of every entry becomes `from_row`, or zeros if there is no such row. */
static void copy_row(struct pair *to, int64_t to_row, const struct pair *from, int64_t from_row)
{
    static const unsigned char zero[sizeof(double)];
    bool exists = from_row >= 0 && from_row < from->rows;
    for (int64_t entry = 0; entry < to->count; entry++)
        for (int64_t col = 0; col < to->cols; col++)
            memcpy(element_of(to, entry, to_row, col), exists ? element_of(from, entry, from_row, col) : zero,
                   to->size);
}

/* Distinct rows, but for those that point outside. */
static int32_t *draw_index(int64_t tokens, int64_t rows, bool repeats)
{
    int32_t *index = test_malloc((size_t)max64(max64(tokens, rows), 1) * sizeof *index);
    for (int64_t i = 0; i < max64(tokens, rows); i++) {
        int64_t other = draw(0, i);
        index[i] = index[other];
        index[other] = (int32_t)(repeats ? draw(0, rows - 1) : i);
    }
    const int32_t outside[] = {-1, (int32_t)rows, INT32_MAX, INT32_MIN};
    for (int64_t i = 0; i < tokens; i++)
        index[i] = draw(0, 19) ? index[i] : DRAW(outside);
    return index;
}

/* Runs each group's dense product. Gives the tokens that are in some group. */
static int64_t run_twins(const struct grouping *g, const struct product *twin)
{
    bool along_m = g->axis == GEMMLET_AXIS_M;
    int64_t begin = 0;
    upload(twin);
    for (int64_t group = 0; group < g->spec.count; group++) {
        int64_t end = max64(begin, min64(g->ends[group], along_m ? g->spec.m : g->spec.k));
        gemmlet_args args = args_at(g, twin->pairs, group, along_m ? begin : 0, along_m ? 0 : begin);
        *(along_m ? &args.m : &args.k) = end - begin;
        MUST(gemmlet_gemm(device, g->spec.alpha, g->spec.beta, &args));
        begin = end;
    }
    for (int i = C; i <= SAVE_Z; i += SAVE_Z - C)
        if (twin->pairs[i].host)
            MUST(gemmlet_download(device, twin->pairs[i].host, twin->pairs[i].memory, twin->pairs[i].bytes));
    return begin;
}

/* A group with no tokens along k has sums of 0 where its twin has no product, so their zeros' signs may
 * differ. */
static void compare_output(const struct pair *pair, const char *name)
{
    unsigned char *got = fetch_bytes(pair->memory, pair->bytes);
    bool differs = memcmp(got, pair->host, pair->bytes) != 0;
    for (size_t at = 0; at < pair->bytes && differs; at += pair->size) {
        double is, wanted;
        MUST(gemmlet_convert(&is, GEMMLET_F64, got + at, pair->matrix.type, 1));
        MUST(gemmlet_convert(&wanted, GEMMLET_F64, pair->host + at, pair->matrix.type, 1));
        if (is != wanted && memcmp(got + at, pair->host + at, pair->size) != 0) {
            int64_t element = ((int64_t)at - (int64_t)pair->offset) / (int64_t)pair->size;
            fault("%s has %g, not %g, at element %d, with an ld of %d and a stride of %d", name, is, wanted,
                  (int)element, (int)pair->matrix.ld, (int)pair->matrix.stride);
            break;
        }
    }
    free(got);
}

void check_grouping(const struct grouping *g)
{
    const struct check_spec *s = &g->spec;
    bool along_m = g->axis == GEMMLET_AXIS_M;
    int64_t room = along_m ? s->m : s->k, gathered = g->gathers ? draw(1, room + 3) : room,
            scattered = g->scatters ? s->m + draw(0, 5) : s->m;
    note("%s: groups along %c that end at %d, %d ... %d%s%s; %s", g->config ? g->config : "planned",
         along_m ? 'm' : 'k', g->ends[0], g->ends[s->count > 1], g->ends[s->count - 1],
         g->gathers ? ", gathered" : "", g->scatters ? ", scattered" : "", describe_spec(s).text);
    struct product p = make_product(g, gathered, scattered, g->aligned && draw(0, 2)),
                   twin = make_product(g, room, s->m, true);
    int32_t *gather = draw_index(room, gathered, true), *scatter = draw_index(room, scattered, false);
    const int32_t *indices[PAIRS] = {NULL};
    indices[along_m ? A : B] = indices[along_m ? A : B2] = g->gathers ? gather : NULL;
    indices[C] = indices[ADDEND] = g->scatters ? scatter : NULL;
    for (int i = 0; i < PAIRS; i++)
        for (int64_t row = 0; row < twin.pairs[i].rows; row++)
            copy_row(&twin.pairs[i], row, &p.pairs[i], indices[i] ? indices[i][row] : row);

    p.args.group_axis = g->axis;
    p.args.group_ends = on_device(g->ends, s->count);
    p.args.gather = g->gathers ? (gemmlet_index){on_device(gather, room), gathered} : p.args.gather;
    p.args.scatter = g->scatters ? (gemmlet_index){on_device(scatter, room), scattered} : p.args.scatter;
    p.args.config = g->config;
    p.args.sm_limit = g->sm_limit;
    upload(&p);
    if (gemmlet_gemm_batched(device, s->count, s->alpha, s->beta, &p.args) != GEMMLET_OK ||
        gemmlet_sync(device, NULL) != GEMMLET_OK) {
        fault("%s", gemmlet_last_error());
    } else {
        int64_t tokens = run_twins(g, &twin);
        for (int i = C; i <= SAVE_Z && p.pairs[i].host; i += SAVE_Z - C) {
            for (int64_t row = 0; row < (along_m ? tokens : s->m); row++)
                if (!indices[i] || (indices[i][row] >= 0 && indices[i][row] < scattered))
                    copy_row(&p.pairs[i], indices[i] ? indices[i][row] : row, &twin.pairs[i], row);
            compare_output(&p.pairs[i], i == C ? "C" : "save_z");
        }
    }
    gemmlet_free(device, (void *)p.args.group_ends);
    gemmlet_free(device, (void *)p.args.gather.data);
    gemmlet_free(device, (void *)p.args.scatter.data);
    test_free(gather);
    test_free(scatter);
    free_product(&p);
    free_product(&twin);
}

void draw_ends(struct grouping *g, int64_t count, int64_t most)
{
    int64_t end = 0;
    for (int64_t group = 0; group < count; group++) {
        end += draw(0, 4) == 0 ? 0 : draw(0, 1) ? draw(1, most) : draw_length(1, most);
        g->ends[group] = (int32_t)end;
    }
    g->spec.count = count;
    *(g->axis == GEMMLET_AXIS_M ? &g->spec.m : &g->spec.k) = max64(1, end + draw(0, 1) * draw(0, 20));
}
