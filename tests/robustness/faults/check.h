/* Assertions that end the process, from any thread, and even while nothing can be allocated. */
#ifndef GEMMLET_TESTS_ROBUSTNESS_FAULTS_CHECK_H
#define GEMMLET_TESTS_ROBUSTNESS_FAULTS_CHECK_H

#include <stdio.h>
#include <stdlib.h>

#include "gemmlet.h"

#define FAIL_TEST(format, ...)                                                                         \
    (printf(format "\nthe last error is \"%s\"\n", __VA_ARGS__, gemmlet_last_error()), fflush(stdout), \
     _Exit(EXIT_FAILURE))

#define CHECK(condition) ((condition) ? (void)0 : FAIL_TEST("%s:%d: not %s", __FILE__, __LINE__, #condition))
#define CHECK_OK(call) CHECK((call) == GEMMLET_OK)

#endif
