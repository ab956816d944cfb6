/* gemmlet_pack: every format, what it makes of a g_idx, and the calls that it refuses. */
#include <stdlib.h>
#include <string.h>

#include "core/number.h"
#include "gemm/problem/packing.h"
#include "tests/gemm/api/layers.h"

#define FORMAT(name) GEMMLET_FORMAT_##name

static const struct kind {
    const char *name;
    gemmlet_format format;
    int bits, block;
    gemmlet_type scale_type; /* f16 or bf16 is drawn, unless the format has blocks */
    bool has_zeros;
} kinds[] = {{"gptq4", FORMAT(GPTQ), 4, .has_zeros = true},
             {"gptq8", FORMAT(GPTQ), 8, .has_zeros = true},
             {"gptq4_v2", FORMAT(GPTQ_V2), 4, .has_zeros = true},
             {"gptq8_v2", FORMAT(GPTQ_V2), 8, .has_zeros = true},
             {"compressed4", FORMAT(COMPRESSED_TENSORS), 4, .has_zeros = true},
             {"compressed8", FORMAT(COMPRESSED_TENSORS), 8, .has_zeros = true},
             {"symmetric4", FORMAT(COMPRESSED_TENSORS), 4, .has_zeros = false},
             {"symmetric8", FORMAT(COMPRESSED_TENSORS), 8, .has_zeros = false},
             {"awq", FORMAT(AWQ), 4, .has_zeros = true},
             {"q4_0", FORMAT(GGUF_Q4_0), 4, 32, .scale_type = GEMMLET_F16},
             {"q8_0", FORMAT(GGUF_Q8_0), 8, 32, .scale_type = GEMMLET_F16},
             {"gguf_mxfp4", FORMAT(GGUF_MXFP4), 4, .block = 32},
             {"mxfp4", FORMAT(MXFP4), 4, .block = 32},
             {"nvfp4", FORMAT(NVFP4), 4, 16, .scale_type = GEMMLET_E4M3}};

enum { KINDS_WITH_G_IDX = 8 }; /* the first ones */

static bool multiplies(gemmlet_type type)
{
    return arch_mma_depth(arch_target_describe(device->target).unit, (enum arch_type)type) != 0;
}

static gemmlet_input pack(const gemmlet_checkpoint *from, int64_t count)
{
    size_t bytes;
    gemmlet_input promised, packed;
    MUST(gemmlet_pack(device, count, from, NULL, &bytes, &promised, NULL));
    MUST(gemmlet_pack(device, count, from, buffer_of(NULL, bytes), &bytes, &packed, NULL));
    assert_true(promised.ld == packed.ld && promised.stride == packed.stride);
    return packed;
}

static gemmlet_args product(int64_t m, int64_t n, int64_t k, gemmlet_type type, const void *a,
                            gemmlet_input b, int64_t count)
{
    return (gemmlet_args){
        m,
        n,
        k,
        {a, type, .layout = GEMMLET_ROW_MAJOR},
        b,
        .c = {buffer_of(NULL, (size_t)(count * m * n) * sizeof(float)), GEMMLET_F32, GEMMLET_ROW_MAJOR, 0, m * n}};
}

/* Each row of A picks one position along k, so C has those weights: exactly under batch invariance, and
 * rounded once by a kernel that does. A short k has an identity. */
static void multiply_back(gemmlet_input packed, int scaling, int64_t count, int64_t n, int64_t k,
                          const double *weights)
{
    gemmlet_type type = multiplies(GEMMLET_BF16) && draw(0, 1) ? GEMMLET_BF16 : GEMMLET_F16;
    int64_t step = k > 320 ? 37 : 1, m = divide_up(k, step);
    double *a = calloc((size_t)(m * k + count * m * n), sizeof *a);
    assert_non_null(a);
    double *c = a + m * k;
    for (int64_t i = 0; i < m; i++) {
        a[i * k + i * step] = 1;
        for (int64_t line = 0; line < count * n; line++)
            c[(line / n * m + i) * n + line % n] = weights[line * k + i * step];
    }
    gemmlet_args args = product(m, n, k, type, buffer_of_runs(type, m * k, 1, a, m * k), packed, count);
    args.flags = GEMMLET_BATCH_INVARIANT;
    MUST(gemmlet_gemm_batched(device, count, 1, 0, &args));
    buffer_expect(args.c.data, GEMMLET_F32, count * m * n, c);
    bool in_range = type == GEMMLET_BF16 || scaling != SCALING_MXFP4;
    for (int64_t i = 0; i < count * n * k; i++)
        in_range &= isfinite(number_widen(type, number_narrow(type, weights[i])));
    if (device->target == ARCH_SM_90A && in_range) {
        for (int64_t i = 0; i < count * m * n; i++)
            c[i] = number_widen(type, number_narrow(type, c[i]));
        args.flags = 0;
        args.config = "warpgroup:tile=128x128x64,warps=8x1,stages=7,dequant=2,swap=1";
        MUST(gemmlet_gemm_batched(device, count, 1, 0, &args));
        buffer_expect(args.c.data, GEMMLET_F32, count * m * n, c);
    }
    free(a);
}

/* Returns the packing that was chosen. */
static struct packing check_layer(const struct kind *kind, gemmlet_checkpoint from, int64_t count,
                                  const int32_t *g_idx)
{
    from.format = kind->format;
    from.bits = kind->bits;
    from.group_size = kind->block ? kind->block : from.group_size;
    from.scale_type = kind->block ? kind->scale_type : draw(0, 1) ? GEMMLET_F16 : GEMMLET_BF16;
    note("%d of %s, %d x %d, groups of %d, rows %d", (int)count, kind->name, (int)from.n, (int)from.k,
         (int)from.group_size, from.rows);
    double *weights = layer_draw(&from, count, g_idx, kind->has_zeros);
    if (kind->block && draw(0, 1))
        from = (gemmlet_checkpoint){from.n,           from.k, from.codes, from.scales, .format = from.format,
                                    .rows = from.rows};
    int64_t n = from.rows ? from.n / 2 : from.n;
    gemmlet_input packed = pack(&from, count);
    layer_expect(packed, count, n, from.k, weights);
    struct packing packing;
    assert_true(packing_read(packed.ld, device->target, n, from.k, &packing));
    multiply_back(packed, packing.scaling, count, n, from.k, weights);
    free(weights);
    buffers_release();
    return packing;
}

static void weights_survive(void)
{
    static const int sizes[] = {32, 64, 96, 128, -1, 1 << 30};
    const struct kind *kind = &kinds[this_test->variation];
    int unit = kind->block ? kind->block : 1;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        gemmlet_checkpoint from = {draw_length(1, 40), round_up(draw_length(1, 300), unit),
                                   .group_size = sizes[i], .rows = i % 3};
        from.n *= from.rows ? 2 : 1;
        struct packing packing = check_layer(kind, from, draw(1, 3), NULL);
        int size = kind->block ? kind->block : sizes[i];
        bool halves = size > 0 && size % 64 != 0 && from.k > size;
        assert_true(packing.order == 0 && packing.depth == round_up(from.k, 64));
        assert_true(packing.scaling >= SCALING_MXFP4 || brick_scale_sets(packing.scaling) == 1 + halves);
    }
}

static void a_deep_layer_in_small_launches(void)
{
    const struct arch_device_info usual = device->arch->info;
    device->arch->info.max_blocks = 3;
    check_layer(&DRAW(kinds), (gemmlet_checkpoint){33, 1120, .group_size = 128}, 2, NULL);
    device->arch->info = usual;
}

static void scattered_groups_are_sorted(void)
{
    int32_t g_idx[3 * 300];
    for (int i = 0; i < KINDS_WITH_G_IDX; i++) {
        gemmlet_checkpoint from = {2 * draw(1, 20), draw(100, 300), .group_size = draw(1, 200),
                                   .groups = draw(2, 7), .rows = i % 3};
        int64_t count = draw(1, 3);
        for (int at = 0; at < count * from.k; at++) /* which leaves out the first group, if there are three */
            g_idx[at] = (int32_t)(at == 0 ? from.groups - 1 : draw(from.groups > 2, from.groups - 1));
        assert_true(check_layer(&kinds[i], from, count, g_idx).order != 0);
    }
}

static void an_order_is_kept_only_if_needed(void)
{
    /* A shard that starts so far into a group; whether that needs an order; its depth and scales in a brick.
     */
    static const int shards[][4] = {
        {0, false, 256, 1}, {64, false, 256, 1}, {32, false, 256, 2}, {8, true, 320, 1}, {104, true, 320, 1}};
    int32_t g_idx[256];
    for (size_t i = 0; i < COUNT_OF(shards); i++) {
        for (int at = 0; at < 256; at++)
            g_idx[at] = (shards[i][0] + at) / 128;
        gemmlet_checkpoint from = {8, 256, .group_size = 128, .groups = shards[i][0] ? 3 : 0};
        struct packing packing = check_layer(&kinds[0], from, 1, g_idx);
        assert_int_equal(packing.order != 0, shards[i][1]);
        assert_int_equal(packing.depth, shards[i][2]);
        assert_int_equal(brick_scale_sets(packing.scaling), shards[i][3]);
    }
    for (int at = 0; at < 256; at++) /* of two matrices, only the second is out of order */
        g_idx[at] = at < 128 ? at / 64 : at % 2;
    assert_true(check_layer(&kinds[0], (gemmlet_checkpoint){8, 128, .group_size = 64}, 2, g_idx).order != 0);
}

static void every_byte_is_written(void)
{
    gemmlet_checkpoint from = {19, 96, .format = FORMAT(MXFP4), .bits = 4, .group_size = 32};
    free(layer_draw(&from, 1, NULL, false));
    size_t bytes;
    gemmlet_input packed;
    unsigned char *results[2];
    MUST(gemmlet_pack(device, 1, &from, NULL, &bytes, NULL, NULL));
    for (int i = 0; i < 2; i++) {
        char *to = RUNS(GEMMLET_I8, (int64_t)bytes + 32, 1, i);
        size_t room = bytes + 16;
        MUST(gemmlet_pack(device, 1, &from, to + 16, &room, &packed, NULL));
        assert_true(room == bytes && still_filled(to, 16, i) && still_filled(to + 16 + bytes, 16, i));
        results[i] = fetch_bytes(packed.data, bytes);
    }
    assert_memory_equal(results[0], results[1], bytes);
    free(results[0]);
    free(results[1]);
    buffers_release();
}

/* ---- Products whose results are known ---- */

/* `count` times the same bytes. */
static void *repeated(int64_t count, const void *bytes, size_t size)
{
    char *host = malloc((size_t)count * size);
    assert_non_null(host);
    for (int64_t i = 0; i < count; i++)
        memcpy(host + (size_t)i * size, bytes, size);
    void *memory = buffer_of(host, (size_t)count * size);
    free(host);
    return memory;
}

#define WORDS(count, word) repeated(count, &(uint32_t){word}, 4)
#define BYTES(count, byte) repeated(count, &(uint8_t){byte}, 1)

/* One row of A, whose elements take the values in turn, gives `wanted` in every column. */
static void expect_sum(const gemmlet_checkpoint *from, gemmlet_type type, const double *a, int64_t values,
                       double wanted)
{
    if (!multiplies(type))
        return;
    note("format %d, k = %d, an A of %s, and a sum of %g", from->format, (int)from->k, number_type_name(type),
         wanted);
    gemmlet_args args =
        product(1, from->n, from->k, type, buffer_of_runs(type, from->k, 1, a, values), pack(from, 1), 1);
    MUST(gemmlet_gemm(device, 1, 0, &args));
    buffer_expect(args.c.data, GEMMLET_F32, from->n,
                  (double[]){wanted, wanted, wanted, wanted, wanted, wanted, wanted, wanted});
}

static void expect_of_ones(const gemmlet_checkpoint *from, double wanted)
{
    expect_sum(from, GEMMLET_F16, &(double){1}, 1, wanted);
    expect_sum(from, GEMMLET_BF16, &(double){1}, 1, wanted);
}

/* Eight outputs and groups of 128, with one word for all the codes and one for all the zero points. */
static gemmlet_checkpoint of_words(gemmlet_format format, int64_t k, uint32_t codes, uint32_t zeros,
                                   const double *scales, int64_t groups)
{
    return (gemmlet_checkpoint){8,
                                k,
                                WORDS(k, codes),
                                buffer_of_runs(GEMMLET_F16, 8 * groups, 8, scales, groups),
                                WORDS(groups, zeros),
                                .group_size = 128,
                                .groups = groups,
                                .format = format,
                                .bits = 4,
                                .scale_type = GEMMLET_F16};
}

static void zero_points_follow_the_format(void)
{
    gemmlet_checkpoint from = of_words(FORMAT(GPTQ), 128, 0x99999999, 0x77777777, &(double){0.5}, 1);
    expect_of_ones(&from, 64);
    from.format = FORMAT(GPTQ_V2);
    expect_of_ones(&from, 128);
    from = of_words(FORMAT(AWQ), 128, 0x33333333, 0, &(double){1}, 1);
    expect_of_ones(&from, 384);
    from = of_words(FORMAT(GPTQ), 128, 0x33333333, 0xffffffff, &(double){1}, 1);
    expect_of_ones(&from, 384);
    buffers_release();
}

static void act_order_and_its_shards(void)
{
    for (int k = 256; k >= 128; k /= 2) {
        gemmlet_checkpoint from = of_words(FORMAT(GPTQ), k, 0x99999999, 0x77777777, (double[]){1, 4}, 2);
        from.g_idx = RUNS(GEMMLET_I32, k, 1, 0, 1);
        expect_sum(&from, GEMMLET_F16, (double[]){1, 0}, 2, k == 256 ? 128 : 64);
        expect_sum(&from, GEMMLET_BF16, (double[]){0, 1}, 2, k == 256 ? 512 : 256);
    }
    buffers_release();
}

static void shards_end_and_start_inside_a_group(void)
{
    enum { K = 2752, GROUPS = 22 };
    double scales[2 * GROUPS];
    for (int group = 0; group < 2 * GROUPS; group++)
        scales[group] = group + 1;
    gemmlet_checkpoint from = of_words(FORMAT(GPTQ), K, 0x99999999, 0x77777777, scales, GROUPS);
    from.groups = 0;
    expect_of_ones(&from, 30976);
    int32_t g_idx[K];
    for (int at = 0; at < K; at++)
        g_idx[at] = (K + at) / 128;
    from = of_words(FORMAT(GPTQ), K, 0x99999999, 0x77777777, scales, 2 * GROUPS - 1);
    from.g_idx = buffer_of(g_idx, sizeof g_idx);
    expect_of_ones(&from, 90112);
    buffers_release();
}

static void awq_interleaves_its_columns(void)
{
    for (int zeros = 0; zeros < 2; zeros++) {
        gemmlet_checkpoint from = of_words(FORMAT(AWQ), 128, zeros ? 0 : 0x76543210, zeros ? 0x76543210 : 0,
                                           &(double){zeros ? -1 : 1}, 1);
        gemmlet_args args = product(1, 8, 128, GEMMLET_F16, RUNS(GEMMLET_F16, 128, 1, 1), pack(&from, 1), 1);
        MUST(gemmlet_gemm(device, 1, 0, &args));
        buffer_expect(args.c.data, GEMMLET_F32, 8, (double[]){0, 512, 128, 640, 256, 768, 384, 896});
    }
    gemmlet_checkpoint from = of_words(FORMAT(GPTQ_V2), 128, 0x76543210, 0, &(double){1}, 1);
    expect_sum(&from, GEMMLET_F16, (double[]){0, 1, 0, 0, 0, 0, 0, 0}, 8, 16);
    buffers_release();
}

static gemmlet_checkpoint q4_0(int64_t n, uint16_t scale, uint8_t codes)
{
    uint16_t block[9] = {scale};
    memset(block + 1, codes, 16);
    return (gemmlet_checkpoint){n, 32, repeated(n, block, sizeof block), .format = FORMAT(GGUF_Q4_0)};
}

static void q4_0_has_halves_and_takes_large_activations(void)
{
    double a[32];
    for (int at = 0; at < 32; at++)
        a[at] = at;
    for (int n = 1; n <= 3; n += 2) {
        gemmlet_checkpoint from = q4_0(n, 0xb800, 0xf0);
        expect_sum(&from, GEMMLET_F16, a, 32, -836);
    }
    gemmlet_checkpoint from = q4_0(1, 0x2400, 0x99);
    expect_sum(&from, GEMMLET_F16, &(double){4096}, 1, 2048);
    expect_sum(&from, GEMMLET_BF16, &(double){4096}, 1, 2048);
    expect_sum(&from, GEMMLET_BF16, &(double){0x1p20}, 1, 524288);
    buffers_release();
}

static void mxfp4_has_its_whole_range(void)
{
    static const struct {
        uint8_t scale, codes;
        gemmlet_type type;
        double a, sum;
    } cases[] = {{0, 0x22, GEMMLET_BF16, 0x1p120, 0.25},
                 {255, 0x22, GEMMLET_BF16, 1, NAN},
                 {255, 0x22, GEMMLET_F16, 1, NAN},
                 {143, 0x77, GEMMLET_F16, 0x1p-14, 768},
                 {100, 0x11, GEMMLET_F16, 0x1p15, 0x1p-8}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        gemmlet_checkpoint from = {1, 32, BYTES(16, cases[i].codes), BYTES(1, cases[i].scale),
                                   .format = FORMAT(MXFP4)};
        expect_sum(&from, cases[i].type, &cases[i].a, 1, cases[i].sum);
    }
    buffers_release();
}

static void nvfp4_is_scaled_before_it_is_narrowed(void)
{
    gemmlet_checkpoint from = {1, 64, BYTES(32, 0x77), RUNS(GEMMLET_E4M3, 4, 1, 448),
                               .format = FORMAT(NVFP4)};
    gemmlet_args args = product(1, 1, 64, GEMMLET_F16, RUNS(GEMMLET_F16, 64, 1, 64), pack(&from, 1), 1);
    args.c.type = GEMMLET_F16;
    args.scale_n = (gemmlet_vector){RUNS(GEMMLET_F32, 1, 1, 0x1p-12), GEMMLET_F32, .single = 1};
    MUST(gemmlet_gemm(device, 1, 0, &args));
    buffer_expect(args.c.data, GEMMLET_F16, 1, &(double){2688});
    from = (gemmlet_checkpoint){1, 16, BYTES(8, 0x22), BYTES(1, 1), .format = FORMAT(NVFP4)};
    expect_of_ones(&from, 0x1p-5);
    buffers_release();
}

/* gpt-oss's layer: experts whose even rows are the gate's, and whose odd rows multiply it. */
static void interleaved_experts_feed_the_gate(void)
{
    enum { K = 96 };
    gemmlet_checkpoint from = {2,
                               K,
                               BYTES(2L * K, 0x22),
                               RUNS(GEMMLET_I8, 12, 3, 121, 122, 123, 125),
                               .format = FORMAT(MXFP4),
                               .rows = GEMMLET_ROWS_EVEN};
    gemmlet_args args = product(3, 1, K, GEMMLET_F16, RUNS(GEMMLET_F16, 3L * K, 1, 1), pack(&from, 2), 1);
    from.rows = GEMMLET_ROWS_ODD;
    args.b2 = pack(&from, 2);
    args.c.stride = 0;
    args.group_axis = GEMMLET_AXIS_M;
    args.group_ends = RUNS(GEMMLET_I32, 2, 1, 1, 3);
    args.bias_n2 = (gemmlet_vector){RUNS(GEMMLET_F32, 1, 1, 1), .type = GEMMLET_F32};
    MUST(gemmlet_gemm_batched(device, 2, 1, 0, &args));
    buffer_expect(args.c.data, GEMMLET_F32, 3, (double[]){1.5 * 4, 6 * 25, 6 * 25});
    buffers_release();
}

/* ---- Refusals ---- */

struct request {
    gemmlet_checkpoint from;
    char later[8]; /* the fields of a later release */
    size_t size, bytes;
    int64_t count;
    char *to;
};

static void refused(struct request r, gemmlet_status status, const char *words)
{
    gemmlet_input packed;
    note("%s", words);
    assert_int_equal(gemmlet_pack_sized(device, r.count, &r.from, r.size, r.to, &r.bytes, &packed, NULL),
                     status);
    check_message(words);
}

#define REFUSED(base, change, status, words)       \
    do {                                           \
        struct request r = (base);                 \
        change;                                    \
        refused(r, GEMMLET_ERROR_##status, words); \
    } while (0)

/* NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange): wrong values are the point */
static void wrong_calls_name_their_cause(void)
{
    enum { ROOM = 8192 };
    char *in = buffer_of(NULL, ROOM), *to = buffer_of(NULL, ROOM);
    const struct request gptq = {
        {16, 128, in, in, in, .group_size = 64, .format = FORMAT(GPTQ), .bits = 4, .scale_type = GEMMLET_F16},
        .size = sizeof gptq.from,
        .bytes = ROOM,
        .count = 1,
        .to = to};
    struct request gguf = gptq;
    gguf.from = (gemmlet_checkpoint){16, 128, in, .format = FORMAT(GGUF_Q4_0)};
    REFUSED(gptq, r.from.format = 0, ARGUMENT, "format 0");
    REFUSED(gptq, r.from.format = FORMAT(NVFP4) + 1, ARGUMENT, "format 10");
    REFUSED(gptq, r.from.bits = 3, UNSUPPORTED, "bits 3 GPTQ 4 8");
    REFUSED(gptq, r.from.bits = 0, UNSUPPORTED, "bits 0 GPTQ");
    REFUSED(gptq, r.from.bits = 12, UNSUPPORTED, "bits 12");
    REFUSED(gptq, (r.from.format = FORMAT(AWQ), r.from.bits = 8), UNSUPPORTED, "bits 8 AWQ");
    REFUSED(gptq, r.from.scale_type = 0, ARGUMENT, "scale_type 0");
    REFUSED(gptq, r.from.scale_type = GEMMLET_F32, UNSUPPORTED, "scale_type f32 bf16");
    REFUSED(gptq, r.from.group_size = 0, ARGUMENT, "group_size 0 GPTQ");
    REFUSED(gptq, r.from.group_size = 48, UNSUPPORTED, "group_size 48 32");
    REFUSED(gptq, r.from.groups = 3, ARGUMENT, "groups 3 2");
    REFUSED(gptq, r.from.n = 0, ARGUMENT, "n 0");
    REFUSED(gptq, r.from.k = INT64_MAX, ARGUMENT, "k 67108864");
    REFUSED(gptq, r.from.rows = 3, ARGUMENT, "rows 3");
    REFUSED(gptq, (r.from.rows = GEMMLET_ROWS_ODD, r.from.n = 15), ARGUMENT, "n 15 even");
    REFUSED(gptq, r.from.zeros = NULL, ARGUMENT, "zeros NULL");
    REFUSED(gptq, r.from.scales = in + 1, ARGUMENT, "scales aligned 2");
    REFUSED(gptq, r.from.g_idx = RUNS(GEMMLET_I32, 128, 127, 1, 2), ARGUMENT, "g_idx[127] 2 groups");
    REFUSED(gptq, r.from.g_idx = RUNS(GEMMLET_I32, 128, 5, 0, -1), ARGUMENT, "g_idx[5] -1");
    REFUSED(gptq, r.from.zeros = to + 64, ARGUMENT, "to overlap zeros");
    REFUSED(gptq, r.to += 8, ARGUMENT, "to aligned 16");
    REFUSED(gptq, r.bytes = 1279, ARGUMENT, "bytes 1279 1280");
    REFUSED(gptq, r.count = -1, ARGUMENT, "count -1");
    REFUSED(gptq, r.count = INT64_MAX / 4, ARGUMENT, "count overflow");
    REFUSED(gptq, r.size = 8, ARGUMENT, "from_size 8");
    REFUSED(gptq, (r.size += 8, r.later[2] = 1), ARGUMENT, "from_size byte 82");
    REFUSED(gguf, r.from.k = 48, ARGUMENT, "k 48 Q4_0 32");
    REFUSED(gguf, r.from.group_size = 64, UNSUPPORTED, "group_size 64 Q4_0 32");
    REFUSED(gguf, r.from.scale_type = GEMMLET_BF16, UNSUPPORTED, "scale_type bf16 Q4_0");
    REFUSED(gguf, r.from.scales = in, ARGUMENT, "scales Q4_0");
    REFUSED(gguf, r.from.zeros = in, ARGUMENT, "zeros Q4_0");
    REFUSED(gguf, r.from.g_idx = (const int32_t *)in, ARGUMENT, "g_idx Q4_0");
    REFUSED(gguf, r.from.codes = NULL, ARGUMENT, "codes NULL");
    if (emulated)
        REFUSED(gguf, r.from.codes = in + ROOM - 2, ARGUMENT, "codes 1152 memory");
    assert_true(still_filled(to, ROOM, 0xff));
    buffers_release();
}
/* NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange) */

static void a_target_without_mma_is_refused(void)
{
    struct request r = {{16, 32, .format = FORMAT(GGUF_Q4_0)}, .size = sizeof r.from, .count = 1};
    refused(r, GEMMLET_ERROR_UNSUPPORTED, "matrix instruction gfx");
}

void add_checkpoint_tests(void)
{
    if (!multiplies(GEMMLET_F16)) {
        ADD_TEST("checkpoints", a_target_without_mma_is_refused);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        add_test(weights_survive, "checkpoints/weights_survive/%s", kinds[i].name)->variation = (int)i;
    ADD_TEST("checkpoints", a_deep_layer_in_small_launches);
    ADD_TEST("checkpoints", scattered_groups_are_sorted);
    ADD_TEST("checkpoints", an_order_is_kept_only_if_needed);
    ADD_TEST("checkpoints", every_byte_is_written);
    ADD_TEST("checkpoints", zero_points_follow_the_format);
    ADD_TEST("checkpoints", act_order_and_its_shards);
    ADD_TEST("checkpoints", shards_end_and_start_inside_a_group);
    ADD_TEST("checkpoints", awq_interleaves_its_columns);
    ADD_TEST("checkpoints", q4_0_has_halves_and_takes_large_activations);
    ADD_TEST("checkpoints", mxfp4_has_its_whole_range);
    ADD_TEST("checkpoints", nvfp4_is_scaled_before_it_is_narrowed);
    ADD_TEST("checkpoints", interleaved_experts_feed_the_gate);
    ADD_TEST("checkpoints", wrong_calls_name_their_cause);
}
