/* A thread for each core that the process may use, all taking jobs from one counter. */
#include "core/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MOST_HELPERS = 63 };

struct queue {
    void (*job)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next;
};

static void *work(void *context)
{
    struct queue *queue = context;
    for (size_t i; (i = atomic_fetch_add(&queue->next, 1)) < queue->count;)
        queue->job(queue->context, i);
    return NULL;
}

void parallel_for(size_t count, void (*job)(void *context, size_t index), void *context)
{
    struct queue queue = {job, context, count, 0};
    pthread_t helpers[MOST_HELPERS];
    size_t threads = (size_t)core_count(), started = 0;
    while (started + 1 < threads && started + 1 < count && started < MOST_HELPERS &&
           pthread_create(&helpers[started], NULL, work, &queue) == 0)
        started++;
    work(&queue);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}
