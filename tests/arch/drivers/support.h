/* What the tests of the drivers share. */
#ifndef GEMMLET_TESTS_ARCH_DRIVERS_SUPPORT_H
#define GEMMLET_TESTS_ARCH_DRIVERS_SUPPORT_H

#include "gemmlet.h"
#include "tests/arch/drivers/model.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { EXIT_SKIPPED = 77 };

static inline void assert_contains(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_msg("\"%s\" is not in \"%s\"", part, text ? text : "(null)");
}

static inline void assert_ok(gemmlet_status status)
{
    if (status != GEMMLET_OK)
        fail_msg("%s", gemmlet_last_error());
}

static inline void assert_fails(gemmlet_status status, gemmlet_status expected, const char *part)
{
    assert_int_equal(status, expected);
    assert_contains(gemmlet_last_error(), part);
}

/* The state of the double of "cuda" or "hip" that $LD_LIBRARY_PATH leads to. */
static inline struct model *find_double(const char *vendor)
{
    const char *soname = strcmp(vendor, "cuda") == 0 ? "libcuda.so.1" : "libamdhip64.so.7";
    void *library = dlopen(soname, RTLD_NOW);
    struct model *found = library ? dlsym(library, "model") : NULL;
    if (!found) {
        fprintf(stderr, "LD_LIBRARY_PATH leads to no double of %s\n", soname);
        exit(EXIT_FAILURE);
    }
    return found;
}

#endif
