/* Three processes share one socket: the tuner, the nursery and the worker. The nursery is forked while the
 * tuner has no GPU state, and does nothing but fork each worker and announce it. */
#include "tools/tune/worker.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/tune/clock.h"

enum { POLL_MILLISECONDS = 100, SAMPLED_LINES = 128 /* of each candidate's result */ };

struct request {
    unsigned serial;
    struct task task;
};

struct reply {
    /* From the nursery: the new worker, and the wait status of the one before. */
    pid_t born;
    int death;

    /* From the worker. */
    unsigned serial;
    gemmlet_status status;
    char message[STATUS_MESSAGE_SIZE];
    struct answer answer;
};

/* ---- The worker ---- */

struct bench {
    const char *device;
    struct method method;
    struct timer timer;
    struct peer *peer;
    struct workload *workload;
};

static gemmlet_status load(struct bench *bench, const struct shape *shape)
{
    if (!bench->timer.device) {
        TRY(timer_open(bench->device, bench->method, &bench->timer));
        bench->timer.sampled_lines = SAMPLED_LINES;
        if (peer_open(bench->timer.device, &bench->peer) != GEMMLET_OK)
            bench->peer = NULL;
    }
    workload_close(bench->workload);
    return workload_open(&bench->timer, shape, &bench->workload);
}

static gemmlet_status perform(struct bench *bench, const struct task *task, struct answer *answer)
{
    if (task->kind == TASK_LOAD)
        return load(bench, &task->shape);
    if (!bench->workload)
        return FAIL(GEMMLET_ERROR_ARGUMENT, "the worker has no shape");
    bench->timer.full_check = task->full_check;
    if (task->kind == TASK_CHECK)
        return evaluate_check(bench->workload, task->configs[0], answer->results);

    const char *configs[MAX_GROUP];
    for (int i = 0; i < task->count; i++) {
        configs[i] = task->configs[i];
        answer->results[i].outcome = OUTCOME_TIMED;
    }
    bench->timer.plan = task->plan;
    bench->timer.peer = task->with_peer ? bench->peer : NULL;
    snprintf(answer->peer, sizeof answer->peer, "%s", bench->timer.peer ? bench->peer->name : "");
    return evaluate_time(bench->workload, configs, task->count, answer->results);
}

static _Noreturn void work(int socket, const char *device, struct method method)
{
    static struct bench bench;
    static struct request request;
    static struct reply reply;
    bench.device = device;
    bench.method = method;
    while (recv(socket, &request, sizeof request, 0) == sizeof request) {
        reply = (struct reply){.serial = request.serial};
        reply.status = perform(&bench, &request.task, &reply.answer);
        if (reply.status != GEMMLET_OK)
            snprintf(reply.message, sizeof reply.message, "%s", gemmlet_last_error());
        send(socket, &reply, sizeof reply, MSG_NOSIGNAL);
    }
    _exit(0);
}

/* ---- The nursery ---- */

/* A child that dies with its parent, even if that is killed, so that nothing is left to hold the GPU. */
static pid_t fork_dependent(void)
{
    pid_t parent = getpid(), child = fork();
    if (child == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() != parent)
        _exit(1);
    return child;
}

static _Noreturn void nurse(int socket, const char *device, struct method method)
{
    /* Ctrl-C reaches the whole group, and the tuner alone decides what it means. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    static struct reply news;
    while ((news.born = fork_dependent()) >= 0) {
        if (news.born == 0)
            work(socket, device, method);
        if (send(socket, &news, sizeof news, MSG_NOSIGNAL) < 0 || waitpid(news.born, &news.death, 0) < 0)
            break;
    }
    _exit(1);
}

/* ---- The tuner's side ---- */

gemmlet_status worker_start(struct worker *worker, const char *device, struct method method)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL(GEMMLET_ERROR_MEMORY, "cannot make a socket for the worker: %s", strerror(errno));
    signal(SIGCHLD, SIG_DFL); /* if it was inherited as ignored, no child could be waited for */
    fflush(NULL);
    pid_t nursery = fork_dependent();
    if (nursery == 0) {
        close(ends[0]);
        nurse(ends[1], device, method);
    }
    int error = errno;
    close(ends[1]);
    if (nursery < 0) {
        close(ends[0]);
        return FAIL(GEMMLET_ERROR_MEMORY, "cannot start the worker process: %s", strerror(error));
    }
    worker->socket = ends[0];
    worker->nursery = nursery;
    return GEMMLET_OK;
}

void worker_stop(struct worker *worker)
{
    if (!worker->nursery)
        return;
    kill(worker->nursery, SIGKILL);
    while (waitpid(worker->nursery, NULL, 0) < 0 && errno == EINTR)
        continue;
    close(worker->socket);
    worker->nursery = worker->pid = 0;
}

/* Waits for an announcement, or for the reply to the latest request. */
static enum ending receive(struct worker *worker, double patience, struct reply *reply)
{
    for (double start = seconds_now();;) {
        struct pollfd readable = {.fd = worker->socket, .events = POLLIN};
        if (poll(&readable, 1, POLL_MILLISECONDS) > 0) {
            if (recv(worker->socket, reply, sizeof *reply, 0) != sizeof *reply)
                return FAIL(TASK_FAULTED, "no worker process can be started");
            if (reply->born || (worker->pid && reply->serial == worker->serial))
                return TASK_DONE;
        }
        if (!worker->carry_on(worker->context))
            return FAIL(TASK_ABANDONED, "it was cut short");
        if (seconds_now() - start > patience)
            return FAIL(TASK_HUNG, "it had not finished after %.1f s", patience);
    }
}

enum ending worker_run(struct worker *worker, const struct task *task, double patience, struct answer *answer)
{
    struct reply reply;
    enum ending ending = worker->pid ? TASK_DONE : receive(worker, patience, &reply);
    if (ending != TASK_DONE)
        return ending;
    if (!worker->pid)
        worker->pid = reply.born;

    struct request request = {++worker->serial, *task};
    send(worker->socket, &request, sizeof request, MSG_NOSIGNAL); /* a failure shows in the reply */
    ending = receive(worker, patience, &reply);
    if (ending == TASK_DONE && reply.born) {
        worker->pid = reply.born;
        return WIFSIGNALED(reply.death)
                   ? FAIL(TASK_FAULTED, "the worker died: %s", strsignal(WTERMSIG(reply.death)))
                   : FAIL(TASK_FAULTED, "the worker exited with status %d", WEXITSTATUS(reply.death));
    }
    if (ending == TASK_DONE && reply.status == GEMMLET_OK) {
        *answer = reply.answer;
        return TASK_DONE;
    }
    if (ending == TASK_DONE && reply.status == GEMMLET_ERROR_MEMORY && task->kind == TASK_LOAD)
        return FAIL(TASK_NO_ROOM, "%s", reply.message);
    kill(worker->pid, SIGKILL);
    worker->pid = 0;
    return ending == TASK_DONE ? FAIL(TASK_FAULTED, "%s", reply.message) : ending;
}
