/* A pretend GPU driver, which the doubles of libcuda and libamdhip64 present under their vendors' names.
 * It records each call, notices misuse, and can be told to fail. It serves one thread. */
#ifndef GEMMLET_TESTS_ARCH_DRIVERS_MODEL_H
#define GEMMLET_TESTS_ARCH_DRIVERS_MODEL_H

#include <stdbool.h>
#include <stddef.h>

enum { MODEL_DEVICES = 2, MODEL_NO_DEVICE = -1, MODEL_FAILURE = 2 /* out of memory, for both vendors */ };

/* A test finds this in the double under the name "model". */
struct model {
    /* What the test may set. */
    int devices;
    unsigned start_result;
    int capability[MODEL_DEVICES];  /* CUDA's: 86 for 8.6 */
    const char *isa[MODEL_DEVICES]; /* HIP's */
    bool lacks_pools;
    int calls_until_failure;    /* 1 fails the next call that can fail; 0 fails none */
    unsigned (*may_fail)(void); /* if set, gives each such call's result instead */
    bool in_own_context;        /* CUDA's current context is not the device's primary one */
    unsigned occupancy_result;  /* of CUDA's question of how many clusters fit */
    bool refuses_modules;       /* as too new */
    bool is_busy;               /* no event has completed */
    size_t params_bytes;        /* CUDA learns this from the kernel */
    int current;                /* device, or MODEL_NO_DEVICE */

    /* As cudaDeviceReset does: destroys all of a device's objects. The next retain makes its context anew,
     * with the same handle and another id. */
    void (*reset)(int device);

    /* What it may look at. */
    char trace[4096]; /* "allocate 64; sync; ", as long as there is room */
    char misuse[256]; /* the first */
    int live_objects, retained_contexts, switches, clock_queries;
    unsigned capture_mode;
    bool capturing;
    const void *captured_stream;
    unsigned long long capture_id;
    void *captured_graph;
    size_t allocated_bytes;
    unsigned long long context_ids[MODEL_DEVICES]; /* 0 while the context is destroyed */
    unsigned char params[256];                     /* the latest launch's */
    int launched_shared_bytes[MODEL_DEVICES];      /* the most that a launch asked for */
};

extern struct model model;

void model_misuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Counts down to the failure. */
unsigned model_may_fail(void);

/* Records a call that needs a current device. Calls that clean up never fail. */
unsigned model_call(const char *format, ...) __attribute__((format(printf, 1, 2)));
void model_record(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Checks that a handle is alive, of this kind and of the current device. Gives its label for the trace. */
const char *model_use(const void *handle, const char *kind);

/* Sets the pointer at `handle`. */
unsigned model_create(void *handle, const char *kind, unsigned flags);
unsigned model_destroy(void *handle, const char *kind);

unsigned model_device_sync(void);
unsigned model_stream_sync(void *stream);
unsigned model_device_name(char *name, int capacity, int device);
unsigned model_device_memory(size_t *bytes, int device);
unsigned model_allocate(void *memory, size_t bytes);
unsigned model_upload(void *to, const void *from, size_t bytes);
unsigned model_download(void *to, const void *from, size_t bytes);
unsigned model_copy(void *to, const void *from, size_t bytes, void *stream);
unsigned model_fill(void *to, int byte, size_t bytes, void *stream);
unsigned model_pinned_allocate(void *memory, size_t bytes, unsigned flags);
unsigned model_pinned_copy(void *to, const void *from, size_t bytes, void *stream, bool up);
unsigned model_pool_create(void *pool, bool pinned_on_device, int device);
unsigned model_pool_keep(void *pool, bool is_release_threshold, const void *value);
unsigned model_pool_take(void *memory, size_t bytes, void *pool, void *stream);
unsigned model_pool_return(void *memory, void *stream);
unsigned model_elapsed(float *milliseconds, void *start, void *end);
unsigned model_capture_mode_swap(unsigned *mode);
unsigned model_capture_begin(void *stream, bool global);
unsigned model_capture_end(void *stream, void *graph);
unsigned model_instantiate(void *ready, void *graph, unsigned long long flags);

unsigned model_capture_info(void *stream, unsigned *status, unsigned long long *id);
unsigned model_stream_wait(void *stream, void *event);
unsigned model_event_query(void *event);

/* A user object's destructor runs when neither its graph nor one instantiated from that is left. */
unsigned model_user_object_create(void *object, void *data, void (*destroy)(void *));
unsigned model_user_object_give(void *graph, void *object);

/* Complains if a capture is going on and the thread has not relaxed its rules. */
void model_unsafe(const char *call);

/* A module is its own only function, and lets it have `shared_bytes` until told otherwise. */
unsigned model_module_load(void *module, const void *image, int shared_bytes);
unsigned model_module_function(void *function, void *module, const char *name);
unsigned model_allow_shared(void *function, int bytes);
unsigned model_launch(void *function, const unsigned grid[3], const unsigned block[3], unsigned shared_bytes,
                      void *stream, const void *params, size_t params_bytes);

#endif
