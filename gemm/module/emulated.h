/* The kernels, compiled by the host compiler for the emulator. */
#ifndef GEMMLET_GEMM_MODULE_EMULATED_H
#define GEMMLET_GEMM_MODULE_EMULATED_H

/* What one emulated thread runs: an arch_image's host_entry, whose context is a struct variant. */
void run_emulated(const void *variant, const void *params);

#endif
