/* Writing the compiled kernels as the C file that libgemmlet embeds. */
#ifndef GEMMLET_TOOLS_KERNELS_EMBED_H
#define GEMMLET_TOOLS_KERNELS_EMBED_H

#include "core/file.h"
#include "tools/kernels/epilogues.h"
#include "tools/kernels/job.h"

/* images.c has the table, and has the assembler read the tuning file and the code from images.bin. */
gemmlet_status embed(const char *folder, const struct job *jobs, size_t count, const struct file_text *tuning,
                     const struct epilogues *epilogues);

#endif
