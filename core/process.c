/* posix_spawn, and the wait for its child. */
#include "core/process.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

bool process_run(const char *const *arguments, const char *log)
{
    posix_spawn_file_actions_t actions;
    pid_t child = 0;
    int status = 0, flags = O_WRONLY | O_CREAT | O_APPEND;
    posix_spawn_file_actions_init(&actions); /* which only clears them */
    int error = posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log, flags, 0644);
    error = error ? error : posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    error = error ? error : posix_spawnp(&child, *arguments, &actions, NULL, (char **)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    while (error == 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    errno = error;
    return error == 0 && status == 0;
}
