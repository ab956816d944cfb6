/* A pool of compiling threads, with a short queue that the search keeps rewriting. */
#include "tools/tune/compilers.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/status.h"
#include "tools/tune/clock.h"

enum {
    BUCKETS = 4096,
    QUEUED_PER_THREAD = 4,   /* so that threads that find their kernels cached do not run dry */
    NEIGHBOURS_PER_TURN = 3, /* the model has every thread until its shape has timings */
    NICENESS = 10            /* the worker must never wait for a core while it feeds the GPU */
};

#define CACHE_HIT_SECONDS 0.2

struct errand {
    uint64_t kernel;
    enum readiness readiness;
    struct shape shape;
    char config[GEMMLET_CONFIG_SIZE];
    char *failure;
    struct errand *next; /* in its bucket */
};

struct compilers {
    gemmlet_device *device;
    pthread_t threads[MAX_COMPILERS];
    int thread_count;

    pthread_mutex_t lock; /* guards the rest, and each job's readiness and failure */
    pthread_cond_t fed;
    bool stopping;
    double seconds;
    struct errand *buckets[BUCKETS];
    struct errand *queue[MAX_COMPILERS * QUEUED_PER_THREAD];
    int head, tail;
    const struct shape *shape; /* being fed */
};

/* Called with the lock held, which it gives up meanwhile. */
static void compile(struct compilers *pool, struct errand *job)
{
    job->readiness = KERNEL_COMPILING;
    pthread_mutex_unlock(&pool->lock);
    gemmlet_args args = shape_call(&job->shape, pool->device->target);
    args.config = job->config;
    double start = seconds_now();
    gemmlet_status status = gemmlet_prepare(pool->device, job->shape.batch, &args, NULL);
    double seconds = seconds_now() - start;
    pthread_mutex_lock(&pool->lock);
    job->readiness = status == GEMMLET_OK ? KERNEL_READY : KERNEL_FAILED;
    job->failure = status == GEMMLET_OK ? NULL : strdup(gemmlet_last_error());
    if (seconds > CACHE_HIT_SECONDS)
        pool->seconds = pool->seconds > 0 ? 0.8 * pool->seconds + 0.2 * seconds : seconds;
}

static void *serve(void *argument)
{
    struct compilers *pool = argument;
    setpriority(PRIO_PROCESS, (id_t)gettid(), NICENESS); /* Linux keeps one for each thread */
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping) {
        if (pool->head < pool->tail)
            compile(pool, pool->queue[pool->head++]);
        else
            pthread_cond_wait(&pool->fed, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

gemmlet_status compilers_start(gemmlet_device *device, int threads, struct compilers **compilers)
{
    struct compilers *pool = *compilers = calloc(1, sizeof *pool);
    if (!pool)
        return FAIL(GEMMLET_ERROR_MEMORY, "no host memory for the compiling threads");
    pool->device = device;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->fed, NULL);
    while (pool->thread_count < threads && pool->thread_count < MAX_COMPILERS &&
           pthread_create(&pool->threads[pool->thread_count], NULL, serve, pool) == 0)
        pool->thread_count++;
    if (pool->thread_count > 0)
        return GEMMLET_OK;
    compilers_stop(pool);
    *compilers = NULL;
    return FAIL(GEMMLET_ERROR_MEMORY, "cannot start a thread to compile kernels");
}

void compilers_stop(struct compilers *compilers)
{
    if (!compilers)
        return;
    pthread_mutex_lock(&compilers->lock);
    compilers->stopping = true;
    pthread_cond_broadcast(&compilers->fed);
    pthread_mutex_unlock(&compilers->lock);
    for (int i = 0; i < compilers->thread_count; i++)
        pthread_join(compilers->threads[i], NULL);
    for (int i = 0; i < BUCKETS; i++) {
        for (struct errand *job = compilers->buckets[i], *next; job; job = next) {
            next = job->next;
            free(job->failure);
            free(job);
        }
    }
    pthread_cond_destroy(&compilers->fed);
    pthread_mutex_destroy(&compilers->lock);
    free(compilers);
}

/* The link that points at the kernel's job, or that ends its bucket. */
static struct errand **find(struct compilers *pool, uint64_t kernel)
{
    struct errand **link = &pool->buckets[kernel % BUCKETS];
    while (*link && (*link)->kernel != kernel)
        link = &(*link)->next;
    return link;
}

static bool enqueue(void *context, struct candidate *candidate, enum source source)
{
    (void)source;
    struct compilers *pool = context;
    if (candidate->built_in)
        return false;
    struct errand **link = find(pool, candidate->kernel);
    if (!*link)
        *link = calloc(1, sizeof **link);
    struct errand *job = *link;
    if (!job || job->readiness != KERNEL_ABSENT)
        return false;
    for (int i = 0; i < pool->tail; i++)
        if (pool->queue[i] == job)
            return false;
    job->kernel = candidate->kernel;
    job->shape = *pool->shape;
    config_format(&candidate->config, job->config);
    pool->queue[pool->tail++] = job;
    return true;
}

void compilers_feed(struct compilers *compilers, const struct shape *shape, struct frontier *frontier)
{
    pthread_mutex_lock(&compilers->lock);
    compilers->head = compilers->tail = 0;
    compilers->shape = shape;
    if (frontier)
        frontier_offer(frontier, compilers->thread_count * QUEUED_PER_THREAD, NEIGHBOURS_PER_TURN, enqueue,
                       compilers);
    pthread_cond_broadcast(&compilers->fed);
    pthread_mutex_unlock(&compilers->lock);
}

enum readiness compilers_readiness(struct compilers *compilers, const struct candidate *candidate)
{
    if (candidate->built_in)
        return KERNEL_READY;
    pthread_mutex_lock(&compilers->lock);
    const struct errand *job = *find(compilers, candidate->kernel);
    enum readiness readiness = job ? job->readiness : KERNEL_ABSENT;
    if (readiness == KERNEL_FAILED)
        status_set_message("%s", job->failure ? job->failure : "it could not be compiled");
    pthread_mutex_unlock(&compilers->lock);
    return readiness;
}

double compilers_seconds(struct compilers *compilers)
{
    pthread_mutex_lock(&compilers->lock);
    double seconds = compilers->seconds;
    pthread_mutex_unlock(&compilers->lock);
    return seconds;
}
