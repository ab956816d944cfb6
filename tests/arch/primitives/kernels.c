/* Every conformance kernel, for a GPU. For the emulator, each file of tests includes its own kernels. */
#include "tests/arch/primitives/cluster_kernels.h"
#include "tests/arch/primitives/matrix_kernels.h"
#include "tests/arch/primitives/memory_kernels.h"
#include "tests/arch/primitives/numbers_kernels.h"
#include "tests/arch/primitives/threads_kernels.h"
#include "tests/arch/primitives/typed_kernels.h"
#include "tests/arch/primitives/warpgroup_kernels.h"
