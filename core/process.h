/* Running another program, with no shell between. */
#ifndef GEMMLET_CORE_PROCESS_H
#define GEMMLET_CORE_PROCESS_H

#include <stdbool.h>

/* Runs arguments[0] from the PATH, appends what it prints to the file `log`, and waits. The list ends with
 * NULL. False if it failed; errno then says why it could not start, or is 0. A process that reaps children by
 * itself hides their failures, so look for the program's output too. */
bool process_run(const char *const *arguments, const char *log);

#endif
