/* The counters of split-K, which nothing in a workspace may affect. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "gemm/plan/plan.h"
#include "tests/support/suite/suite.h"

static struct config_text split_config(enum arch_type type, int split)
{
    struct config configs[MAX_FAMILIES];
    smallest_configs(type, configs);
    configs[0].split = split;
    return spell(&configs[0]);
}

struct snapshots {
    char *copies;
    const char *workspace;
    size_t bytes, count;
    atomic_bool done;
};

/* The emulator's memory is the host's, and it runs one stream at a time. So a thread copies in its place,
 * whenever the workspace has changed. */
static void *copy_changes(void *argument)
{
    struct snapshots *s = argument;
    for (size_t last = 0; !s->done && last + 1 < s->count;)
        if (memcmp(s->copies + last * s->bytes, s->workspace, s->bytes) != 0)
            memcpy(s->copies + ++last * s->bytes, s->workspace, s->bytes);
    return NULL;
}

static void copy_during_products(struct snapshots *s, const gemmlet_args *args)
{
    const struct arch_driver *driver = device->arch->driver;
    pthread_t thread;
    void *stream = NULL;
    if (emulated)
        assert_int_equal(pthread_create(&thread, NULL, copy_changes, s), 0);
    else
        MUST(driver->stream_create(device->arch, &stream));
    for (size_t i = 0; i < s->count; i++) {
        MUST(gemmlet_gemm(device, 1, 0, args));
        if (!emulated)
            MUST(driver->copy(device->arch, stream, s->copies + i * s->bytes, s->workspace, s->bytes));
    }
    driver->wait(device->arch);
    s->done = true;
    if (emulated)
        pthread_join(thread, NULL);
    else
        driver->stream_destroy(device->arch, stream);
}

/* As when a program checkpoints its memory, and restores it. */
static void a_copy_of_a_live_workspace_is_harmless(void)
{
    struct check_spec spec = plain_spec(GEMMLET_F16, sized(64, 16), sized(64, 16), sized(65536, 2048));
    struct check *check = make_check(&spec);
    struct config_text config = split_config(ARCH_F16, (int)sized(64, 8));
    for (int forced = emulated; forced < 2; forced++) {
        gemmlet_args args = check_args(check);
        args.config = forced ? config.text : NULL;
        note("%s", forced ? config.text : "planned");
        MUST(gemmlet_prepare(device, 1, &args, &args.workspace_size));
        args.workspace = filled_memory(args.workspace_size + 1, 0);
        struct snapshots s = {NULL, args.workspace, args.workspace_size + 1, (size_t)sized(400, 12), false};
        s.copies = filled_memory(s.count * s.bytes, 0);
        copy_during_products(&s, &args);
        for (size_t i = 0; i < s.count; i++) {
            MUST(device->arch->driver->copy(device->arch, NULL, args.workspace, s.copies + i * s.bytes,
                                            s.bytes));
            MUST(check_reset(check));
            MUST(gemmlet_gemm(device, 1, 0, &args));
            check_result(check, false);
        }
        gemmlet_free(device, s.copies);
        gemmlet_free(device, args.workspace);
    }
    check_destroy(check);
}

/* The device has counters of its own for about a thousand addresses. An error in any round stays in C. */
static void any_number_of_workspaces_serve(void)
{
    enum { WORKSPACES = 1101, PITCH = 256 };
    gemmlet_device *usual = device;
    MUST(gemmlet_open(NULL, &device));
    struct check_spec spec = plain_spec(GEMMLET_F16, 3, 5, 130);
    spec.c.type = GEMMLET_F32;
    spec.beta = 1;
    struct check *check = make_check(&spec);
    struct config_text config = split_config(ARCH_F16, 2);
    gemmlet_args args = check_args(check);
    args.config = config.text;
    MUST(gemmlet_prepare(device, 1, &args, &args.workspace_size));
    char *memory = filled_memory(args.workspace_size + (size_t)WORKSPACES * PITCH, 0x01);
    for (int i = 0; i < WORKSPACES; i++) {
        args.workspace = memory + (size_t)i * PITCH;
        MUST(gemmlet_gemm(device, i % 2 ? -1 : 1, 1, &args));
    }
    check_result(check, false);
    gemmlet_free(device, memory);
    check_destroy(check);
    gemmlet_close(device);
    device = usual;
}

/* Its real products' part of the workspace moves with the shape, and must not count as new each time. */
static void complex_shapes_share_a_workspaces_counters(void)
{
    enum { ROOM = 1 << 20 };
    gemmlet_device *usual = device;
    MUST(gemmlet_open(NULL, &device));
    char *memory = filled_memory(ROOM, 0x01);
    uint64_t *marks[3];
    for (int i = 0; i < 2; i++)
        MUST(counters_take(device, NULL, memory + 1 + i, 0, 8, &marks[i]));
    struct config_text config = split_config(ARCH_F32, 2);
    for (int k = 300; k < 700; k += 100) {
        struct check_spec spec = plain_spec(GEMMLET_CF32, 3, 5, k);
        struct check *check = make_check(&spec);
        gemmlet_args args = check_args(check);
        args.config = config.text;
        args.workspace = memory;
        args.workspace_size = ROOM;
        MUST(gemmlet_gemm(device, 1, 0, &args));
        check_result(check, false);
        check_destroy(check);
    }
    MUST(counters_take(device, NULL, memory + 3, 0, 8, &marks[2]));
    assert_int_equal(marks[2] - marks[1], 2 * (marks[1] - marks[0]));
    gemmlet_free(device, memory);
    gemmlet_close(device);
    device = usual;
}

void add_counter_tests(void)
{
    ADD_TEST("counters", complex_shapes_share_a_workspaces_counters);
    ADD_TEST("counters", a_copy_of_a_live_workspace_is_harmless);
    ADD_TEST("counters", any_number_of_workspaces_serve);
}
