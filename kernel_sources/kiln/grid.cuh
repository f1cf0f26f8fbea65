// For a pass that its contract marks `early`. Before sm_90 these do nothing, and the pass starts as usual.
#pragma once

namespace kiln
{

// Lets the stream's next kernel be launched, if that is early too.
__device__ inline void release_next_grid()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Waits until the stream's earlier kernels have ended and their writes can be seen, and then releases the next. Call it
// before any use of global memory.
__device__ inline void await_earlier_grids()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
    release_next_grid();
}

} // namespace kiln
