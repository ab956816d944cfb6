/* Runs the emulator tests' kernels. */
#include "tests/arch/emu/rig.h"

#include <string.h>

static _Thread_local int wrong;

void rig_expect(bool right)
{
    wrong += !right;
}

int rig_take_wrong(void)
{
    int count = wrong;
    wrong = 0;
    return count;
}

void rig_check(gemmlet_status status, gemmlet_status expected, const char *text, int line)
{
    if (status != expected || !strstr(gemmlet_last_error(), text))
        fail_msg("line %d: expected status %d with \"%s\", but got %d with \"%s\"", line, expected, text,
                 status, status == GEMMLET_OK ? "" : gemmlet_last_error());
}

/* With no `words`, the map reaches anywhere and rounds. */
static void map_words(struct rig *rig, const uint32_t *words, int width, struct arch_tensor_map *map)
{
    struct arch_tensor tensor = {.base = words,
                                 .element_bytes = 4,
                                 .width = width,
                                 .lines = RIG_WORDS / RIG_LINE_WORDS,
                                 .planes = 1,
                                 .line_bytes = 4 * RIG_LINE_WORDS,
                                 .plane_bytes = 4 * RIG_WORDS,
                                 .box_width = RIG_LINE_WORDS,
                                 .box_lines = RIG_BOX_LINES,
                                 .rounds_to_tf32 = !words,
                                 .anywhere = !words};
    assert_ok(EMU.tensor_map(rig->device, &tensor, map));
}

void rig_open(struct rig *rig, const char *target)
{
    *rig = (struct rig){.target = ARCH_SM_90A};
    for (int i = 0; target && i < ARCH_TARGET_COUNT; i++)
        if (strcmp(arch_target_describe((enum arch_target)i).name, target) == 0)
            rig->target = (enum arch_target)i;
    assert_ok(EMU.open((int)rig->target, &rig->device));

    uint32_t words[RIG_WORDS];
    void *in, *out;
    for (uint32_t i = 0; i < RIG_WORDS; i++)
        words[i] = i;
    assert_ok(EMU.allocate(rig->device, sizeof words, &in));
    assert_ok(EMU.allocate(rig->device, sizeof words, &out));
    assert_ok(EMU.upload(rig->device, in, words, sizeof words));
    assert_ok(EMU.fill(rig->device, NULL, out, 0, sizeof words));
    rig->params.in = in;
    rig->params.out = out;
    if (rig->target == ARCH_SM_90A) {
        map_words(rig, in, RIG_LINE_WORDS, &rig->params.in_map);
        map_words(rig, out, RIG_LINE_WORDS, &rig->params.out_map);
        map_words(rig, out, RIG_LINE_WORDS - 2, &rig->params.ragged_map);
        map_words(rig, NULL, RIG_LINE_WORDS, &rig->params.anywhere_map);
    }
}

static void enter(const void *context, const void *params)
{
    (*(rig_kernel *const *)context)(params);
}

struct arch_image rig_image(const struct rig *rig, rig_kernel *const *kernel, int threads)
{
    return (struct arch_image){.name = "probe",
                               .host_entry = enter,
                               .context = kernel,
                               .target = rig->target,
                               .threads = threads,
                               .shared_bytes = RIG_SHARED};
}

gemmlet_status rig_launch(const struct rig *rig, rig_kernel *kernel, struct shape shape, void *stream)
{
    int threads = shape.threads ? shape.threads : 2 * arch_target_describe(rig->target).lanes;
    struct arch_image image = rig_image(rig, &kernel, threads);
    struct arch_launch launch = {.stream = stream,
                                 .blocks = shape.blocks ? shape.blocks : 1,
                                 .cluster = shape.cluster,
                                 .early = shape.early,
                                 .params = &rig->params,
                                 .params_bytes = sizeof rig->params};
    struct arch_kernel *loaded;
    gemmlet_status status = EMU.load(rig->device, &image, &loaded);
    if (status != GEMMLET_OK)
        return status;
    status = EMU.launch(rig->device, loaded, &launch);
    EMU.unload(rig->device, loaded);
    return status;
}

static gemmlet_status launch_afresh(struct rig *rig, const struct fault *fault, int which)
{
    rig->params.fault = which;
    assert_ok(EMU.fill(rig->device, NULL, rig->params.out, 0, 4 * RIG_WORDS));
    rig_take_wrong();
    return rig_launch(rig, fault->kernel, fault->shape, NULL);
}

/* Each launch has another order, and no order may let the fault through or fail the twin. */
static void fault_is_caught(void **state)
{
    const struct fault *fault = *state;
    struct rig rig;
    rig_open(&rig, fault->shape.target);
    for (int round = 0; round < 4; round++) {
        gemmlet_status status = launch_afresh(&rig, fault, fault->fault);
        if (fault->message) {
            assert_refused(status, GEMMLET_ERROR_DRIVER, fault->message);
            assert_refused(status, GEMMLET_ERROR_DRIVER, "probe on emu:");
        } else {
            assert_ok(status);
            assert_int_not_equal(rig_take_wrong(), 0);
        }
        assert_ok(launch_afresh(&rig, fault, 0));
        assert_int_equal(rig_take_wrong(), 0);
    }
    EMU.close(rig.device);
}

int rig_run_faults(const char *name, const struct fault *faults, size_t count)
{
    struct CMUnitTest tests[count];
    for (size_t i = 0; i < count; i++)
        tests[i] = (struct CMUnitTest){
            .name = faults[i].name, .test_func = fault_is_caught, .initial_state = (void *)&faults[i]};
    return _cmocka_run_group_tests(name, tests, count, NULL, NULL) != 0;
}
