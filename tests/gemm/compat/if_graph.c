/* A CUDA graph of one IF node. The driver is opened by name, since the tests also run without one. */
#include "tests/gemm/compat/if_graph.h"

#include <cuda.h>
#include <dlfcn.h>

#include "tests/gemm/compat/support.h"

#if CUDA_VERSION >= 12030

static void *find(const char *name)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    return driver ? dlsym(driver, name) : NULL;
}

/* The header's macros turn a name into that of its version. */
#define TEXT(name) #name
#define CUDA(name, ...)                                                            \
    do {                                                                           \
        __typeof__(&(name)) function = (__typeof__(&(name)))find(TEXT(name));      \
        CUresult result = function ? function(__VA_ARGS__) : CUDA_ERROR_NOT_FOUND; \
        if (result != CUDA_SUCCESS)                                                \
            fail_msg("%s gave %d", TEXT(name), result);                            \
    } while (0)

void *if_graph_begin(void *stream)
{
    if (!find("cuGraphConditionalHandleCreate"))
        skip();
    CUgraph graph = NULL;
    CUgraphNode node = NULL;
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL};
    CUDA_CONDITIONAL_NODE_PARAMS *condition = &params.conditional;
    condition->type = CU_GRAPH_COND_TYPE_IF;
    condition->size = 1;
    CUDA(cuDevicePrimaryCtxRetain, &condition->ctx, 0);
    CUDA(cuCtxSetCurrent, condition->ctx);
    CUDA(cuGraphCreate, &graph, 0);
    CUDA(cuGraphConditionalHandleCreate, &condition->handle, graph, condition->ctx, 1,
         CU_GRAPH_COND_ASSIGN_DEFAULT);
    CUDA(cuGraphAddNode_v2, &node, graph, NULL, NULL, 0, &params);
    CUgraph body = condition->phGraph_out ? condition->phGraph_out[0] : NULL;
    CUDA(cuStreamBeginCaptureToGraph, stream, body, NULL, NULL, 0, CU_STREAM_CAPTURE_MODE_GLOBAL);
    return graph;
}

void *if_graph_end(void *stream, void *graph)
{
    CUgraph body = NULL;
    CUgraphExec ready = NULL;
    CUDA(cuStreamEndCapture, stream, &body);
    CUDA(cuGraphInstantiateWithFlags, &ready, graph, 0);
    CUDA(cuGraphDestroy, graph);
    return ready;
}

#else

void *if_graph_begin(void *stream)
{
    skip();
    return stream;
}

void *if_graph_end(void *stream, void *graph)
{
    (void)stream;
    return graph;
}

#endif
