/* Device names, listing and memory. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/suite/suite.h"

enum { MAX_DEVICES = 128 };

static gemmlet_device_info describe(const char *name)
{
    gemmlet_device *opened;
    gemmlet_device_info info;
    note("opening \"%s\"", name ? name : "(NULL)");
    MUST(gemmlet_open(name, &opened));
    MUST(gemmlet_describe(opened, &info));
    gemmlet_close(opened);
    return info;
}

static void a_description_names_the_same_device(void)
{
    gemmlet_device_info info;
    MUST(gemmlet_describe(device, &info));
    assert_string_equal(info.target, arch_target_describe(device->target).name);
    assert_int_equal(info.emulated, emulated);
    assert_true(info.processors > 0 && info.memory_bytes > 0 && info.model[0]);
    char name[sizeof info.name + sizeof info.target];
    snprintf(name, sizeof name, "%s:%s", info.name, info.target);
    gemmlet_device_info again = describe(emulated ? info.name : name);
    assert_string_equal(again.name, info.name);
    assert_string_equal(again.target, info.target);
    assert_string_equal(again.model, info.model);
}

static void the_list_ends_with_every_emulated_target(void)
{
    static gemmlet_device_info list[MAX_DEVICES];
    size_t count, again;
    MUST(gemmlet_list_devices(NULL, 0, &count));
    assert_in_range(count, ARCH_TARGET_COUNT, MAX_DEVICES);
    memset(list, 0, sizeof list);
    MUST(gemmlet_list_devices(list, 2, &again));
    assert_int_equal(again, count);
    assert_true(list[1].name[0] && !list[2].name[0]);

    MUST(gemmlet_list_devices(list, MAX_DEVICES, &count));
    size_t gpus = count - ARCH_TARGET_COUNT;
    assert_true(emulated || gpus > 0);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(list[i].emulated, i >= gpus);
    for (enum arch_target target = 0; target < ARCH_TARGET_COUNT; target++) {
        char name[32];
        snprintf(name, sizeof name, "emu:%s", arch_target_describe(target).name);
        assert_string_equal(list[gpus + target].name, name);
        assert_string_equal(list[gpus + target].target, arch_target_describe(target).name);
        assert_string_equal(describe(name).target, arch_target_describe(target).name);
    }
}

static void a_name_overrides_the_environment(void)
{
    char usual[64];
    snprintf(usual, sizeof usual, "%s", getenv("GEMMLET_DEVICE") ? getenv("GEMMLET_DEVICE") : "");
    setenv("GEMMLET_DEVICE", "emu:gfx90a", 1);
    gemmlet_device *chosen = NULL, *named = NULL, *unasked = NULL;
    gemmlet_status statuses[3] = {gemmlet_open(NULL, &chosen), gemmlet_open("emu", &named)};
    unsetenv("GEMMLET_DEVICE");
    statuses[2] = gemmlet_open(NULL, &unasked);
    if (usual[0])
        setenv("GEMMLET_DEVICE", usual, 1);

    assert_true(statuses[0] == GEMMLET_OK && chosen->target == ARCH_GFX90A);
    assert_true(statuses[1] == GEMMLET_OK && named->target == ARCH_SM_90A);
    if (statuses[2] == GEMMLET_OK)
        assert_ptr_not_equal(unasked->arch->driver, &arch_emu_driver);
    else
        assert_true(statuses[2] == GEMMLET_ERROR_NO_DEVICE || statuses[2] == GEMMLET_ERROR_UNSUPPORTED);
    gemmlet_close(chosen);
    gemmlet_close(named);
    gemmlet_close(unasked);
}

static void wrong_names_are_refused(void)
{
    static const char *const malformed[] = {"gpu",    "emu:sm_7", "emu:sm_80x", "emu:",         "emulator",
                                            "cuda:x", "cuda:-1",  "cuda:0x",    "cuda:0:sm_11", "hip:"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++) {
        gemmlet_device *opened = device;
        note("opening \"%s\"", malformed[i]);
        gemmlet_status status = gemmlet_open(malformed[i], &opened);
        if (status != GEMMLET_ERROR_ARGUMENT || opened)
            fault("the status is \"%s\" and the handle %p", gemmlet_status_string(status), (void *)opened);
        else
            check_message(malformed[i]);
    }
    gemmlet_device *opened;
    assert_int_equal(gemmlet_open("cuda:999", &opened), GEMMLET_ERROR_NO_DEVICE);
    assert_int_equal(gemmlet_open("emu", NULL), GEMMLET_ERROR_ARGUMENT);
    char long_name[2000] = "emu:";
    memset(long_name + 4, 'x', sizeof long_name - 5);
    assert_int_equal(gemmlet_open(long_name, &opened), GEMMLET_ERROR_ARGUMENT);
}

static void memory_holds_what_is_uploaded(void)
{
    unsigned char sent[1001], received[sizeof sent] = {0};
    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = (unsigned char)draw(1, 255);
    char *memory = filled_memory(sizeof sent + 4, 0);
    assert_int_equal((uintptr_t)memory % 256, 0);
    MUST(gemmlet_upload(device, memory + 3, sent, sizeof sent));
    MUST(gemmlet_download(device, received, memory + 3, sizeof received));
    assert_memory_equal(received, sent, sizeof sent);
    assert_true(still_filled(memory, 3, 0) && still_filled(memory + 3 + sizeof sent, 1, 0));
    gemmlet_free(device, memory);
}

static void empty_and_impossible_requests(void)
{
    void *memory;
    char byte = 0;
    MUST(gemmlet_alloc(device, 0, &memory));
    MUST(gemmlet_upload(device, memory, &byte, 0));
    MUST(gemmlet_download(device, &byte, memory, 0));
    gemmlet_free(device, memory);
    gemmlet_free(device, NULL);
    gemmlet_close(NULL);
    assert_int_equal(gemmlet_alloc(device, (size_t)1 << 50, &memory), GEMMLET_ERROR_MEMORY);
    check_message("1125899906842624");
    assert_null(memory);

    gemmlet_device_info info;
    size_t count;
    assert_int_equal(gemmlet_alloc(NULL, 1, &memory), GEMMLET_ERROR_ARGUMENT);
    assert_int_equal(gemmlet_alloc(device, 1, NULL), GEMMLET_ERROR_ARGUMENT);
    assert_int_equal(gemmlet_upload(device, NULL, &byte, 1), GEMMLET_ERROR_ARGUMENT);
    assert_int_equal(gemmlet_download(device, &byte, NULL, 1), GEMMLET_ERROR_ARGUMENT);
    assert_int_equal(gemmlet_sync(NULL, NULL), GEMMLET_ERROR_ARGUMENT);
    assert_int_equal(gemmlet_describe(NULL, &info), GEMMLET_ERROR_ARGUMENT);
    assert_int_equal(gemmlet_describe(device, NULL), GEMMLET_ERROR_ARGUMENT);
    assert_int_equal(gemmlet_list_devices(&info, 1, NULL), GEMMLET_ERROR_ARGUMENT);
    assert_int_equal(gemmlet_list_devices(NULL, 1, &count), GEMMLET_ERROR_ARGUMENT);
}

void add_device_tests(void)
{
    ADD_TEST("devices", a_description_names_the_same_device);
    ADD_TEST("devices", the_list_ends_with_every_emulated_target);
    ADD_TEST("devices", a_name_overrides_the_environment);
    ADD_TEST("devices", wrong_names_are_refused);
    ADD_TEST("devices", memory_holds_what_is_uploaded);
    ADD_TEST("devices", empty_and_impossible_requests);
}
