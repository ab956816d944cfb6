/* Runs transpose.h's kernel on a GPU. Build it with either of:
 *   nvcc -arch=sm_80 transpose_gpu.cu
 *   hipcc -std=c++17 -x hip --offload-arch=gfx90a transpose_gpu.cu */
#if defined(__HIP__)
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#else
#include <cuda_runtime.h>
#define GPU(name) cuda##name
#endif

#include "transpose.h"

#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 96, COLS = 160 };

static void need(GPU(Error_t) error)
{
    if (error == GPU(Success))
        return;
    fprintf(stderr, "%s\n", GPU(GetErrorString)(error));
    exit(EXIT_FAILURE);
}

int main(void)
{
    static float in[ROWS * COLS], out[COLS * ROWS];
    for (int i = 0; i < ROWS * COLS; i++)
        in[i] = (float)i;

    float *device_in, *device_out;
    need(GPU(Malloc)(&device_in, sizeof in));
    need(GPU(Malloc)(&device_out, sizeof out));
    need(GPU(Memcpy)(device_in, in, sizeof in, GPU(MemcpyHostToDevice)));
    struct transpose_params params = {device_in, device_out, ROWS, COLS};
    transpose<<<ROWS / SIDE *(COLS / SIDE), THREADS, SHARED_BYTES>>>(params);
    need(GPU(GetLastError)());
    need(GPU(Memcpy)(out, device_out, sizeof out, GPU(MemcpyDeviceToHost)));
    need(GPU(Free)(device_in));
    need(GPU(Free)(device_out));

    int wrong = 0;
    for (int i = 0; i < ROWS * COLS; i++)
        wrong += out[i % COLS * ROWS + i / COLS] != in[i];
    printf("%d wrong\n", wrong);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
