/* NVIDIA: mbarrier. */
#ifndef GEMMLET_ARCH_NVIDIA_MBARRIER_H
#define GEMMLET_ARCH_NVIDIA_MBARRIER_H

ARCH_DEVICE void arch_barrier_init(arch_shared barrier, int arrivals)
{
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

ARCH_DEVICE void arch_barrier_publish(void)
{
    asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::: "memory");
}

ARCH_DEVICE void arch_barrier_arrive(arch_shared barrier)
{
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

ARCH_DEVICE void arch_barrier_expect(arch_shared barrier, int bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

ARCH_DEVICE void arch_barrier_wait(arch_shared barrier, int parity)
{
    asm volatile("{\n"
                 ".reg .pred over;\n"
                 "retry: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1;\n"
                 "@!over bra retry;\n"
                 "}" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}

#endif
