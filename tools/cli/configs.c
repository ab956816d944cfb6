/* gemmlet configs: lists the built-in tile configurations. */
#include <strings.h>

#include "core/status.h"
#include "gemm/config/config.h"
#include "gemm/family/variant.h"
#include "gemm/module/device.h"
#include "gemm/problem/types.h"
#include "tools/cli/command.h"
#include "tools/common/catalogue.h"

static struct {
    const char *device;
    enum arch_type type; /* 0 for all */
    bool may_split;
} request;

/* Takes the name that the list shows, or the input types that such kernels serve. */
static gemmlet_status option_kernel_type(const char *text, void *to)
{
    struct input_types types;
    TRY(input_types_read(strcasecmp(text, kernel_type_name(ARCH_E4M3)) == 0 ? "e4m3" : text, &types));
    request.may_split = types.precision == GEMMLET_PRECISION_SPLIT;
    return check_types(types, usual_output(types), true, to);
}

static const struct option_spec options[] = {
    {"--device", "NAME", "only this device's, such as cuda:0 or emu:gfx942 (default: every target's)",
     option_text, (void *)&request.device},
    {"--type", "TYPE", "only those for these inputs, such as f16, tf32, split or e4m3xe5m2",
     option_kernel_type, &request.type},
    {0}};

static bool is_wanted(const struct catalogue_line *line, enum arch_target target, enum arch_type type)
{
    return catalogue_serves(line, target, type) && (!request.type || request.type == type);
}

static gemmlet_status print_kernel(struct json *json, const struct catalogue_line *line,
                                   enum arch_target target, enum arch_type type)
{
    const char *text = line->config, *epilogues = line->general ? "any" : "linear";
    struct config config;
    struct variant variant;
    TRY(config_parse(text, &config));
    if (config.limbs > 1 && request.type && !request.may_split)
        return GEMMLET_OK;
    const char *type_name = config.limbs > 1 ? "split" : kernel_type_name(type);
    TRY(variant_derive(&config, target, type, true, true, &variant));
    const char *target_name = arch_target_describe(target).name;
    if (!json) {
        printf("%-8s %-5s %7d %8.1f KiB  %-8s  %s\n", target_name, type_name, variant.threads,
               variant.shared_bytes / 1024.0, epilogues, text);
        return GEMMLET_OK;
    }
    json_open(json, NULL, '{');
    json_text(json, "target", target_name);
    json_text(json, "type", type_name);
    json_text(json, "config", text);
    json_text(json, "epilogue", epilogues);
    json_integer(json, "threads", variant.threads);
    json_integer(json, "shared_bytes", variant.shared_bytes);
    json_close(json, '}');
    return GEMMLET_OK;
}

static gemmlet_status print_targets(struct json *json, unsigned targets)
{
    for (int target = 0; target < ARCH_TARGET_COUNT; target++)
        for (enum arch_type type = ARCH_F16; type <= ARCH_TF32; type++)
            for (const struct catalogue_line *line = catalogue; line < catalogue + catalogue_size; line++)
                if ((targets >> target & 1) && is_wanted(line, target, type))
                    TRY(print_kernel(json, line, target, type));
    return GEMMLET_OK;
}

static gemmlet_status run(struct json *json)
{
    unsigned targets = ~0U;
    if (request.device) {
        gemmlet_device *device;
        TRY(gemmlet_open(request.device, &device));
        targets = 1U << device->target;
        gemmlet_close(device);
    }
    if (json)
        json_open(json, "configs", '[');
    else
        printf("%-8s %-5s %7s %12s  %-8s  %s\n", "target", "type", "threads", "shared", "epilogue",
               "configuration");
    gemmlet_status status = print_targets(json, targets);
    if (json)
        json_close(json, ']');
    return status;
}

const struct command configs_command = {"configs", "List the built-in tile configurations.",
                                        "gemmlet configs --device emu:sm_90a --type bf16", options, run};
