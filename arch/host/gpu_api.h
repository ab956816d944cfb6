/* The functions, constants and structs that CUDA's driver and HIP have in common, under neutral names.
 * Declaring them here lets the library build with neither vendor's headers. */
#ifndef GEMMLET_ARCH_HOST_GPU_API_H
#define GEMMLET_ARCH_HOST_GPU_API_H

#include <stddef.h>

typedef unsigned gpu_result;

/* Makes the call and keeps its result, unless `result` holds an earlier failure. */
#define GPU_THEN(result, call) ((result) = (result) ? (result) : (call))

enum { GPU_SUCCESS = 0, GPU_OUT_OF_MEMORY = 2, GPU_NO_DEVICE = 100, GPU_NOT_SUPPORTED = 801 };
enum {
    GPU_INVALID_IMAGE = 200,
    GPU_NO_BINARY = 209,
    GPU_INVALID_PORTABLE = 218,
    GPU_CONTEXT_DESTROYED = 709
};
enum { GPU_STREAM_NON_BLOCKING = 1, GPU_STREAM_PER_THREAD = 2, GPU_EVENT_UNTIMED = 2 };
enum { GPU_NOT_CAPTURING = 0 };
enum { GPU_CAPTURE_GLOBAL = 0, GPU_CAPTURE_RELAXED = 2 };

/* The test that compares these prototypes with a vendor's header supplies that vendor's types. */
#ifndef GPU_VENDOR_TYPES
typedef void *gpu_address, *gpu_stream, *gpu_event, *gpu_pool, *gpu_graph, *gpu_ready_graph;
typedef void *gpu_module, *gpu_function, *gpu_program;
typedef const void *gpu_host_source;
typedef const char *const *gpu_strings;
#endif

/* A device is its number. */
struct gpu_api {
    gpu_result (*device_count)(int *count);
    gpu_result (*device_name)(char *name, int capacity, int device);
    gpu_result (*device_memory)(size_t *bytes, int device);
    gpu_result (*device_attribute)(int *value, unsigned attribute, int device);
    gpu_result (*device_sync)(void);

    gpu_result (*allocate)(gpu_address *memory, size_t bytes);
    gpu_result (*release)(gpu_address memory);
    gpu_result (*upload)(gpu_address to, gpu_host_source from, size_t bytes);
    gpu_result (*download)(void *to, gpu_address from, size_t bytes);
    gpu_result (*copy)(gpu_address to, gpu_address from, size_t bytes, gpu_stream stream);
    gpu_result (*fill)(gpu_address to, unsigned char byte, size_t bytes, gpu_stream stream);

    gpu_result (*pinned_allocate)(void **memory, size_t bytes, unsigned flags);
    gpu_result (*pinned_release)(void *memory);
    gpu_result (*pinned_upload)(gpu_address to, gpu_host_source from, size_t bytes, gpu_stream stream);
    gpu_result (*pinned_download)(void *to, gpu_address from, size_t bytes, gpu_stream stream);

    gpu_result (*stream_create)(gpu_stream *stream, unsigned flags);
    gpu_result (*stream_destroy)(gpu_stream stream);
    gpu_result (*stream_sync)(gpu_stream stream);
    gpu_result (*stream_wait)(gpu_stream stream, gpu_event event, unsigned flags);

    gpu_result (*event_create)(gpu_event *event, unsigned flags);
    gpu_result (*event_destroy)(gpu_event event);
    gpu_result (*event_record)(gpu_event event, gpu_stream stream);
    gpu_result (*event_query)(gpu_event event);
    gpu_result (*event_sync)(gpu_event event);
    gpu_result (*event_milliseconds)(float *milliseconds, gpu_event start, gpu_event end);

    gpu_result (*capture_mode_swap)(unsigned *mode);
    gpu_result (*capture_begin)(gpu_stream stream, unsigned mode);
    gpu_result (*capture_end)(gpu_stream stream, gpu_graph *graph);
    gpu_result (*graph_destroy)(gpu_graph graph);
    gpu_result (*graph_instantiate)(gpu_ready_graph *ready, gpu_graph graph, unsigned long long flags);
    gpu_result (*ready_graph_launch)(gpu_ready_graph ready, gpu_stream stream);
    gpu_result (*ready_graph_destroy)(gpu_ready_graph ready);

    gpu_result (*module_function)(gpu_function *function, gpu_module module, const char *name);
    gpu_result (*module_unload)(gpu_module module);
};

/* A pool of memory that is taken and given back in stream order. */
struct gpu_pool_api {
    gpu_result (*take)(gpu_address *memory, size_t bytes, gpu_pool pool, gpu_stream stream);
    gpu_result (*give_back)(gpu_address memory, gpu_stream stream);
    gpu_result (*destroy)(gpu_pool pool);
};

/* One of a compiled program's outputs. */
struct rtc_output {
    gpu_result (*size)(gpu_program program, size_t *bytes);
    gpu_result (*get)(gpu_program program, char *to);
};

/* NVRTC and hipRTC. Only NVRTC has `portable`. */
struct rtc_api {
    gpu_result (*version)(int *major, int *minor);
    const char *(*error_string)(gpu_result result);
    gpu_result (*create)(gpu_program *program, const char *source, const char *name, int header_count,
                         gpu_strings headers, gpu_strings header_names);
    gpu_result (*compile)(gpu_program program, int option_count, gpu_strings options);
    gpu_result (*destroy)(gpu_program *program);
    struct rtc_output log, binary, portable;
};

enum { RTC_OUT_OF_MEMORY = 1, RTC_COMPILATION = 6 };

#endif
