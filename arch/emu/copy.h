/* The emulator: asynchronous copies. */
#ifndef GEMMLET_ARCH_EMU_COPY_H
#define GEMMLET_ARCH_EMU_COPY_H

void emu_copy(int bytes, arch_shared to, const void *from, int valid);
void emu_copy_commit(void);
void emu_copy_wait(int pending);

ARCH_DEVICE void arch_copy(enum arch_load_policy policy, int bytes, arch_shared to, const void *from,
                           int valid)
{
    (void)policy;
    emu_copy(bytes, to, from, valid);
}

ARCH_DEVICE void arch_copy_commit(void)
{
    emu_copy_commit();
}

ARCH_DEVICE void arch_copy_wait(int pending)
{
    emu_copy_wait(pending);
}

#endif
