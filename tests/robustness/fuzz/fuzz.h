/* What the fuzz targets share. Each defines LLVMFuzzerTestOneInput, and aborts when a property fails. */
#ifndef GEMMLET_TESTS_ROBUSTNESS_FUZZ_FUZZ_H
#define GEMMLET_TESTS_ROBUSTNESS_FUZZ_FUZZ_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/file.h"
#include "core/status.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

_Noreturn void property_failed(const char *file, int line, const char *condition);
#define CHECK(condition) ((condition) ? (void)0 : property_failed(__FILE__, __LINE__, #condition))

/* Whether the call succeeded. If it did not, it must have left a new message that is safe to print. */
#define ACCEPTED(call) (status_set_message("%s", ""), accepted(call))
bool accepted(gemmlet_status status);

/* Whether it is UTF-8 with no control character but those in `allowed`, as the C library judges. */
bool is_printable(const char *text, const char *allowed);

/* A copy with a terminator, from malloc. */
char *text_of(const uint8_t *data, size_t bytes);

/* A private folder that goes at exit, and a file in it. */
const char *scratch_folder(void);
const char *scratch_file(void);

void write_file(const char *path, const void *data, size_t bytes);
struct file_text read_file(const char *path);

#endif
