/* A method in words. */
#include "tools/timing/method.h"

#include <inttypes.h>
#include <stdio.h>

struct method_spelling method_spell(struct method method)
{
    struct method_spelling spelling;
    int used = snprintf(spelling.text, sizeof spelling.text, "%s, a workspace of %g MiB, %s data",
                        method.back_to_back ? "back to back" : "a kernel between the calls",
                        (double)method.workspace_bytes * 0x1p-20, data_name(method.data));
    if (method.neighbour_sms)
        snprintf(spelling.text + used, sizeof spelling.text - used, ", beside a kernel on %" PRId64 " SMs",
                 method.neighbour_sms);
    return spelling;
}
