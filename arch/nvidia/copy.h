/* NVIDIA: cp.async. */
#ifndef GEMMLET_ARCH_NVIDIA_COPY_H
#define GEMMLET_ARCH_NVIDIA_COPY_H

#define NVIDIA_COPY(cache, bytes)                                                                   \
    asm volatile("cp.async." cache ".shared.global.L2::128B [%0], [%1], " #bytes ", %2;" ::"r"(to), \
                 "l"(from), "r"(valid)                                                              \
                 : "memory")

ARCH_DEVICE void arch_copy(enum arch_load_policy policy, int bytes, arch_shared to, const void *from,
                           int valid)
{
    if (bytes == 4)
        NVIDIA_COPY("ca", 4);
    else if (bytes == 8)
        NVIDIA_COPY("ca", 8);
    else if (bytes != 16)
        NVIDIA_REFUSE(arch_copy_takes_a_constant_4_8_or_16_bytes);
    else if (policy == ARCH_LOAD_CA || policy == ARCH_LOAD_NC)
        NVIDIA_COPY("ca", 16);
    else
        NVIDIA_COPY("cg", 16);
}

ARCH_DEVICE void arch_copy_commit(void)
{
    asm volatile("cp.async.commit_group;" ::: "memory");
}

#define NVIDIA_COPY_WAIT(groups)                                       \
    case groups:                                                       \
        asm volatile("cp.async.wait_group " #groups ";" ::: "memory"); \
        break

ARCH_DEVICE void arch_copy_wait(int pending)
{
    switch (pending) {
        NVIDIA_COPY_WAIT(0);
        NVIDIA_COPY_WAIT(1);
        NVIDIA_COPY_WAIT(2);
        NVIDIA_COPY_WAIT(3);
        NVIDIA_COPY_WAIT(4);
        NVIDIA_COPY_WAIT(5);
        NVIDIA_COPY_WAIT(6);
        NVIDIA_COPY_WAIT(7);
    default:
        NVIDIA_REFUSE(arch_copy_wait_takes_a_constant_from_0_to_7);
    }
}

#endif
