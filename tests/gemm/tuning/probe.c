/* A user's program: prints the configurations of f16 products of 40 to 42 rows, then the tuning's report.
 * An argument is a configuration to force. */
#include <gemmlet.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    char text[4096];
    size_t length;
    gemmlet_device *device = NULL;
    gemmlet_args args = {.n = 24,
                         .k = 128,
                         .a = {.type = GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR},
                         .b = {.type = GEMMLET_F16, .layout = GEMMLET_COL_MAJOR},
                         .c = {.type = GEMMLET_F16, .layout = GEMMLET_ROW_MAJOR},
                         .config = argc > 1 ? argv[1] : NULL};
    int failed = gemmlet_open(NULL, &device) != GEMMLET_OK;
    for (args.m = 40; args.m <= 42 && !failed; args.m++) {
        failed = (args.config && gemmlet_prepare(device, 1, &args, NULL)) ||
                 gemmlet_chosen_config(device, 1, &args, text);
        printf("%d %s\n", (int)args.m, failed ? "failed" : text);
    }
    failed = failed || gemmlet_tuning_report(device, text, sizeof text, &length);
    puts(failed ? gemmlet_last_error() : text);
    gemmlet_close(device);
    return failed;
}
