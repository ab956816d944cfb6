/* The types and attributes that let one C source pass NVRTC, nvcc, clang for AMD and a host compiler. */
#ifndef GEMMLET_ARCH_DIALECT_H
#define GEMMLET_ARCH_DIALECT_H

/* Run-time compilers have no standard headers; ARCH_FREESTANDING says the same of a build's clang. */
#if defined(__CUDACC_RTC__) || defined(__HIPCC_RTC__) || defined(ARCH_FREESTANDING)
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
#if defined(__HIPCC_RTC__) /* which may have declared these two already */
typedef long long int64_t;
typedef unsigned long long uint64_t;
#else
typedef long int64_t;
typedef unsigned long uint64_t;
#endif
#else
#include <stdbool.h>
#include <stdint.h>
#endif

/* ARCH_DEVICE marks a function that kernels call.
 * ARCH_CHECKED declares one that is not inline on the emulator, whose library checks each call.
 * ARCH_CONST marks a pure function for host and device, which on a GPU may size an array.
 * ARCH_UNROLL and ARCH_ROLLED stand before a loop. */
#if defined(__HIP__)
#define ARCH_DEVICE static inline __attribute__((device, always_inline, unused))
#define ARCH_CONST static constexpr __attribute__((host, device, always_inline, unused))
#elif defined(__CUDACC__)
#define ARCH_DEVICE static __device__ __forceinline__ __attribute__((unused))
#define ARCH_CONST static constexpr __host__ __device__ __forceinline__ __attribute__((unused))
#else
#define ARCH_DEVICE static inline __attribute__((unused))
#define ARCH_CONST static inline __attribute__((unused))
#endif

#if defined(__HIP__) || defined(__CUDACC__)
#define ARCH_CHECKED ARCH_DEVICE
#define ARCH_UNROLL _Pragma("unroll")
#define ARCH_ROLLED _Pragma("unroll 1")
#else
#define ARCH_CHECKED extern
#define ARCH_UNROLL
#define ARCH_ROLLED
#endif

/* A function of the C library. CUDA's compilers know its plain name; others would need a header for that. */
#if defined(__CUDACC__) && !defined(__HIP__)
#define ARCH_LIBC(name) name
#else
#define ARCH_LIBC(name) __builtin_##name
#endif

#define ARCH_ALIGNED(bytes) __attribute__((aligned(bytes)))

#endif
