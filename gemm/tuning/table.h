/* The tuning that a device uses: its tuning file, and what was built into the library. */
#ifndef GEMMLET_GEMM_TUNING_TABLE_H
#define GEMMLET_GEMM_TUNING_TABLE_H

#include "gemm/tuning/file.h"

/* In the order in which they are consulted. */
enum tuned_source { TUNED_FILE, TUNED_BUILT_IN, TUNED_SOURCES };

/* Loads the built-in tuning and $GEMMLET_TUNING. */
gemmlet_status tuned_open(gemmlet_device *device);
void tuned_close(gemmlet_device *device);

/* Copies the problem's entry, whose kernel is loaded, and gives its file's name, which lasts until another
 * file is loaded. NULL if there is none. */
const char *tuned_find(gemmlet_device *device, enum tuned_source source, const struct tuning_key *key,
                       struct tuning_entry *entry);

#endif
