/* Writing tuning files, which the library only reads. docs/tuning.md has the format. */
#ifndef GEMMLET_TOOLS_TUNE_SAVE_H
#define GEMMLET_TOOLS_TUNE_SAVE_H

#include "gemm/tuning/file.h"

enum { TUNING_KEY_SIZE = 640 };

/* As an entry spells it: "type=bf16 out=bf16 layout=nt m=64 n=4096 k=4096 batch=1 epilogue=relu". */
void tuning_key_format(const struct tuning_key *key, char text[TUNING_KEY_SIZE]);

/* Up to and with the semicolon, which is the line's first. */
void tuning_entry_format(const struct tuning_entry *entry, const gemmlet_device *device,
                         char line[TUNING_MAX_LINE]);

/* Adds an entry for `device`, or replaces the one with the same key, and keeps every other line. The file is
 * created if need be, and is on disk on return. Any number of threads and processes may save at once.
 * The entry's `target`, `line` and `offset` are ignored. A NULL `entry` adds nothing, and so tests early
 * whether saving will work. A file that tuning_read would refuse is left alone. */
gemmlet_status tuning_save(const char *path, const gemmlet_device *device, const struct tuning_entry *entry);

#endif
