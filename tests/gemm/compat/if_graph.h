/* A CUDA graph of one IF node, whose condition is true. Its body may hold no allocation. */
#ifndef GEMMLET_TESTS_GEMM_COMPAT_IF_GRAPH_H
#define GEMMLET_TESTS_GEMM_COMPAT_IF_GRAPH_H

/* Captures the body from a stream of cuda:0, and gives the graph. Skips the test before CUDA 12.3. */
void *if_graph_begin(void *stream);

/* Ends the capture, and gives the graph ready to launch. The original is destroyed. */
void *if_graph_end(void *stream, void *graph);

#endif
