/* The emulator: warpgroup products, and moving registers. */
#ifndef GEMMLET_ARCH_EMU_WARPGROUP_H
#define GEMMLET_ARCH_EMU_WARPGROUP_H

void emu_wgmma(enum arch_type type, int n, uint32_t *sums, uint64_t a, bool a_k_major, uint64_t b,
               bool b_k_major, bool accumulate);
void emu_wgmma_fence(void);
void emu_wgmma_commit(void);
void emu_wgmma_wait(int pending);
void emu_set_registers(int count);

ARCH_DEVICE void arch_wgmma(enum arch_type type, int n, uint32_t *sums, uint64_t a, bool a_k_major,
                            uint64_t b, bool b_k_major, bool accumulate)
{
    emu_wgmma(type, n, sums, a, a_k_major, b, b_k_major, accumulate);
}

ARCH_DEVICE void arch_wgmma_fence(void)
{
    emu_wgmma_fence();
}

ARCH_DEVICE void arch_wgmma_commit(void)
{
    emu_wgmma_commit();
}

ARCH_DEVICE void arch_wgmma_wait(int pending)
{
    emu_wgmma_wait(pending);
}

ARCH_DEVICE void arch_wgmma_settle(uint32_t *sums, int count)
{
    /* The wait is a call, above which the host compiler moves no read. */
    (void)sums;
    (void)count;
}

ARCH_DEVICE void arch_set_registers(int count)
{
    emu_set_registers(count);
}

#endif
