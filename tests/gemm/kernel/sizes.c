/* Sizes and offsets past 32 bits and past a grid's limits, and the alignments and strides that trip libraries
 * up. */
#include <stdlib.h>
#include <string.h>

#include "core/number.h"
#include "tests/support/suite/workers.h"

static void need_gpu_with(int64_t gigabytes)
{
    if (emulated || device->arch->info.memory_bytes < gigabytes << 30)
        skip();
    workers_take_turn();
}

/* Compares all of a tight f16 C, where a sample might miss one tile. Each run of `run` elements holds one
 * value. */
static void check_runs(const struct check_spec *spec, int64_t run,
                       double (*value)(int64_t row, int64_t column))
{
    struct check *check = make_check(spec);
    run_check(check, spec, (struct call){.sample = true});
    for (int64_t row = 0; row < spec->m * spec->n / run; row++) {
        uint16_t expected;
        number_store(GEMMLET_F16, &expected, 0, value(row, 0));
        unsigned char *got = fetch_bytes((uint16_t *)check_args(check).c.data + row * run, (size_t)run * 2);
        if (memcmp(got, &expected, 2) != 0 || memcmp(got, got + 2, (size_t)(run - 1) * 2) != 0)
            fault("not all of run %d is %g", (int)row, value(row, 0));
        free(got);
    }
    check_destroy(check);
}

PATTERN(row_mod_7, (double)(row % 7))
PATTERN(eight_times_that, 8 * row_mod_7(row, column))
PATTERN(nine, 9)

/* Only the last row lies past element 2^31, and a sample always has it. */
static void output_past_2_to_the_31_elements(void)
{
    need_gpu_with(6);
    struct check_spec spec = plain_spec(GEMMLET_F16, 65537, 32768, 8);
    check_every_way(&spec, (struct call){.sample = true}, false);
    spec.a.value = row_mod_7;
    spec.b.value = all_ones;
    check_runs(&spec, spec.n, eight_times_that);
}

/* Copies a batch of row-major f16 matrices, `width` wide, between two arrangements. */
static void copy_rows(gemmlet_output to, gemmlet_input from, int64_t count, int64_t rows, int64_t width)
{
    for (int64_t entry = 0; entry < count; entry++)
        for (int64_t row = 0; row < rows; row++)
            MUST(device->arch->driver->copy(
                device->arch, NULL, (uint16_t *)to.data + entry * to.stride + row * to.ld,
                (const uint16_t *)from.data + entry * from.stride + row * from.ld, (size_t)width * 2));
}

static gemmlet_input as_input(gemmlet_output matrix)
{
    return (gemmlet_input){matrix.data, matrix.type, matrix.layout, matrix.ld, matrix.stride};
}

/* Moves each matrix in turn to a vast allocation, of which only its rows are touched. */
static void check_spread(int64_t count, int64_t side, int64_t ld, int64_t stride)
{
    need_gpu_with(6);
    struct check_spec spec = plain_spec(GEMMLET_F16, side, 16, side);
    spec.count = count;
    spec.a.pad = 16 - side;
    struct check *check = make_check(&spec);
    gemmlet_args near = check_args(check);
    gemmlet_output far = {NULL, GEMMLET_F16, GEMMLET_ROW_MAJOR, ld, stride};
    MUST(gemmlet_alloc(device, (size_t)((count - 1) * stride + (side - 1) * ld + 16) * 2, &far.data));
    struct config configs[MAX_FAMILIES];
    for (int i = -1, families = smallest_configs(ARCH_F16, configs); i < families; i++)
        for (const char *name = "ABC"; *name; name++) {
            struct config_text spelling = i < 0 ? (struct config_text){"planned"} : spell(&configs[i]);
            note("%s, with %c spread out", spelling.text, *name);
            gemmlet_args args = near;
            args.config = i < 0 ? NULL : spelling.text;
            MUST(check_reset(check));
            copy_rows(far, *name == 'A' ? near.a : *name == 'B' ? near.b : as_input(near.c), count, side, 16);
            if (*name == 'C')
                args.c = far;
            else
                *(*name == 'A' ? &args.a : &args.b) = as_input(far);
            MUST(gemmlet_gemm_batched(device, count, 1, 0, &args));
            if (*name == 'C')
                copy_rows(near.c, as_input(far), count, side, 16);
            check_result(check, false);
        }
    gemmlet_free(device, far.data);
    check_destroy(check);
}

static void entries_over_2_to_the_31_apart(void)
{
    check_spread(2, 16, 16, (1LL << 31) + 16);
}

static void rows_2_to_the_28_apart(void)
{
    check_spread(1, 9, 1 << 28, 0);
}

static void check_counts_near_65536(int64_t m, int64_t n, int64_t k)
{
    need_gpu_with(1);
    struct check_spec spec = plain_spec(GEMMLET_F16, m, n, k);
    for (spec.count = 65535; spec.count <= 65537; spec.count++)
        check_every_way(&spec, (struct call){.sample = spec.count < 65537}, false);
}

static void batches_past_65535_squares(void)
{
    check_counts_near_65536(16, 16, 8);
}

static void batches_past_65535_rows(void)
{
    check_counts_near_65536(1, 225, 4);
}

/* With beta 1, a tile that is visited twice is as wrong as one that is missed. */
static void check_long_side(int64_t m, int64_t n)
{
    need_gpu_with(2);
    struct check_spec spec = plain_spec(GEMMLET_F16, m, n, 8);
    spec.beta = 1;
    check_every_way(&spec, (struct call){.sample = true}, false);
    spec.a.value = spec.b.value = spec.c.value = all_ones;
    check_runs(&spec, max64(m, n), nine);
}

static void over_2_to_the_24_rows(void)
{
    check_long_side(16777217, 8);
}

static void over_2_to_the_24_columns(void)
{
    check_long_side(8, 16777217);
}

/* No memory holds enough tiles to pass a real grid's limit, so this handle is told of a lower one. */
static void products_beyond_one_grid(void)
{
    gemmlet_device *usual = device;
    MUST(gemmlet_open(NULL, &device));
    device->arch->info.max_blocks = 6;
    struct config configs[MAX_FAMILIES];
    for (int i = 0, families = smallest_configs(ARCH_F16, configs); i < families * sized(12, 4); i++) {
        struct config config = configs[i % families];
        config.split = (int)draw(1, 2);
        config.swap = (int)draw(0, 1);
        int traits[TRAITS];
        draw_traits(traits);
        int64_t rows = draw(1, 4), columns = draw(8, 9) / rows;
        check_forced(&config, ARCH_F16, rows * config.tile_m - 1, columns * config.tile_n - 3,
                     config.tile_k + 8, traits);
    }
    gemmlet_close(device);
    device = usual;
}

/* The aligned call comes first, so that its plan is there to be reused wrongly. */
static void offset_pointers_after_aligned_ones(void)
{
    static const int offsets[] = {0, 1, 2, 4};
    for (int i = 0; i < 64; i++) {
        struct check_spec spec = plain_spec(GEMMLET_F16, 128, 128, 128);
        spec.a.offset = offsets[i % 4];
        spec.b.offset = offsets[i / 4 % 4];
        spec.c.offset = offsets[i / 16];
        int moved = (spec.a.offset != 0) + (spec.b.offset != 0) + (spec.c.offset != 0);
        if (!emulated || moved <= 1)
            check_every_way(&spec, (struct call){0}, false);
    }
}

static void odd_width_inside_aligned_rows(void)
{
    struct check_spec spec = plain_spec(GEMMLET_BF16, 64, sized(50257, 337), 64);
    spec.c.pad = 47;
    check_every_way(&spec, (struct call){0}, false);
    spec.b.pad = 47;
    check_every_way(&spec, (struct call){0}, false);
}

/* The emulator faults on the first byte too many; a GPU needs compute-sanitizer to see it. */
static void odd_rows_that_end_their_allocation(void)
{
    for (int i = 0; i < 16; i++) {
        struct check_spec spec = plain_spec(GEMMLET_F16, 35, 19, 43);
        spec.a.layout += i & 1;
        spec.b.layout += i >> 1 & 1;
        spec.c.layout += i >> 2 & 1;
        spec.beta = 1;
        align_spec(&spec, i & 8 ? ALIGNED : TIGHT, i & 8 ? ALIGNED : TIGHT);
        spec.a.at_end = spec.b.at_end = spec.c.at_end = true;
        check_every_way(&spec, (struct call){0}, false);
    }
}

/* Eight entries that share A, side by side in B and in C, are one wide product. */
static void interleaved_outputs(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, 32, 512, 128);
    spec.beta = 1;
    struct check *check = make_check(&spec);
    struct config configs[MAX_FAMILIES];
    for (int i = -1, families = smallest_configs(ARCH_F16, configs); i < families; i++) {
        struct config_text spelling = i < 0 ? (struct config_text){"planned"} : spell(&configs[i]);
        note("%s", spelling.text);
        gemmlet_args args = check_args(check);
        args.config = i < 0 ? NULL : spelling.text;
        args.n = args.b.stride = args.c.stride = 64;
        args.a.stride = 0;
        MUST(check_reset(check));
        MUST(gemmlet_gemm_batched(device, 8, 1, 1, &args));
        check_result(check, false);
    }
    check_destroy(check);
}

static void ld_0_means_tight(void)
{
    for (int i = 0; i < 8; i++) {
        struct check_spec spec = plain_spec(GEMMLET_F16, 24, 40, 56);
        spec.a.layout += i & 1;
        spec.b.layout += i >> 1 & 1;
        spec.c.layout += i >> 2;
        struct check *check = make_check(&spec);
        gemmlet_args args = check_args(check);
        args.a.ld = args.b.ld = args.c.ld = args.a.stride = args.b.stride = args.c.stride = 0;
        MUST(gemmlet_gemm(device, 1, 0, &args));
        check_result(check, false);
        check_destroy(check);
    }
}

/* Copies the two lines of a matrix, each of `length` elements, between two arrangements. */
static void copy_lines(gemmlet_input to, gemmlet_input from, int64_t length)
{
    int64_t size = (int64_t)gemmlet_type_size(from.type);
    for (int line = 0; line < 2; line++)
        MUST(device->arch->driver->copy(device->arch, NULL, (char *)to.data + line * to.ld * size,
                                        (const char *)from.data + line * from.ld * size,
                                        (size_t)(length * size)));
}

/* Every matrix has two lines, and all are moved to the two ends of one vast allocation. */
static void lines_over_2_to_the_32_bytes_apart(void)
{
    enum { ROOM = 4096, INPUTS = 5 }; /* the first in bytes, for a line */
    const int64_t apart = ((int64_t)1 << 32) + 2 * (INPUTS + 2) * ROOM;
    char *vast;
    if (device->arch->info.memory_bytes < 2 * apart)
        skip();
    workers_take_turn();
    MUST(gemmlet_alloc(device, (size_t)apart + (INPUTS + 2) * ROOM, (void **)&vast));
    for (int i = 0; i < 8; i++) {
        struct check_spec spec = typed_spec(this_test->type, 2, 2, i & 1 ? 264 : 2);
        (i & 1 ? &spec.b : &spec.a)->layout = GEMMLET_COL_MAJOR;
        spec.c.layout = draw_layout();
        spec.beta = 1;
        add_terms(&spec, WITH_ADDEND | WITH_SAVE_Z | WITH_DERIVATIVE | (i & 2 ? WITH_GATE : 0));
        spec.addend.home = spec.derivative_at.home = CHECK_APART;
        struct check *check = make_check(&spec);
        const gemmlet_args near = check_args(check);
        gemmlet_args args = near;
        gemmlet_input *inputs[INPUTS] = {&args.a, &args.b, &args.b2, &args.addend, &args.derivative_at};
        gemmlet_output *outputs[] = {&args.c, &args.save_z};
        int64_t odd = i >> 2; /* elements by which the second lines miss their alignment */
        for (int j = 0; j < INPUTS; j++) {
            gemmlet_input old = *inputs[j];
            if (!old.type)
                continue;
            inputs[j]->data = vast + j * ROOM;
            inputs[j]->ld = apart / (int64_t)gemmlet_type_size(old.type) + odd;
            copy_lines(*inputs[j], old, j < 3 ? spec.k : 2);
        }
        for (int j = 0; j < 2; j++) {
            outputs[j]->data = vast + (INPUTS + j) * ROOM;
            outputs[j]->ld = apart / (int64_t)gemmlet_type_size(outputs[j]->type) + odd;
        }
        struct launches launches = draw_launches(&spec);
        for (int launch = 0; launch < launches.count; launch++) {
            args.config = take_launch(&launches, launch);
            MUST(check_reset(check));
            copy_lines(as_input(args.c), as_input(near.c), 2);
            copy_lines(as_input(args.save_z), as_input(near.save_z), 2);
            MUST(gemmlet_gemm(device, spec.alpha, spec.beta, &args));
            copy_lines(as_input(near.c), as_input(args.c), 2);
            copy_lines(as_input(near.save_z), as_input(args.save_z), 2);
            check_result(check, false);
        }
        check_destroy(check);
    }
    gemmlet_free(device, vast);
}

/* A tight matrix with one row or column is restated in the other layout, each on its own. */
static void sides_of_one_with_every_term(void)
{
    static const int64_t sides[] = {1, 1, 2, 19}, depths[] = {1, 1, 3, 70};
    for (int i = 0; i < sized(24, 6); i++) {
        struct check_spec spec = typed_spec(this_test->type, DRAW(sides), DRAW(sides), DRAW(depths));
        spec.a.layout = draw_layout(), spec.b.layout = draw_layout(), spec.c.layout = draw_layout();
        spec.count = draw(1, 3);
        spec.batch = (enum check_batch)draw(CHECK_STRIDED, CHECK_ALIGNED_POINTERS);
        spec.beta = (double)draw(0, 1);
        align_spec(&spec, TIGHT, TIGHT);
        add_terms(&spec, draw_terms() | (i % 2 ? WITH_GATE : 0));
        check_launches(&spec);
    }
}

void add_size_tests(void)
{
    ADD_TEST("huge", output_past_2_to_the_31_elements);
    ADD_TEST("huge", entries_over_2_to_the_31_apart);
    ADD_TEST("huge", rows_2_to_the_28_apart);
    ADD_TEST("huge", batches_past_65535_squares);
    ADD_TEST("huge", batches_past_65535_rows);
    ADD_TEST("huge", over_2_to_the_24_rows);
    ADD_TEST("huge", over_2_to_the_24_columns);
    ADD_TEST("memory", products_beyond_one_grid);
    ADD_TEST("memory", offset_pointers_after_aligned_ones);
    ADD_TEST("memory", odd_width_inside_aligned_rows);
    ADD_TEST("memory", odd_rows_that_end_their_allocation);
    ADD_TEST("memory", interleaved_outputs);
    ADD_TEST("memory", ld_0_means_tight);
    ADD_TYPED_TESTS("memory", lines_over_2_to_the_32_bytes_apart);
    ADD_TYPED_TESTS("memory", sides_of_one_with_every_term);
}
