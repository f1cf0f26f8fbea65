// The kernels of src/runtime/graph_lock.c, each for one thread. The library carries graph_lock.ptx, which is generated
// from this file, so that a machine with no compiler has them: cmake --build build --target device_ptx

// Callers are served in the order of their tickets, so none starves. The lock is free when the two are equal.
struct ticket_lock {
    unsigned issued, served;
};

constexpr unsigned NAP_NANOSECONDS = 500;

static __device__ unsigned long long nanoseconds_now()
{
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// It faults once a single holder has kept it waiting for `patience` nanoseconds. It must not let a dependent launch
// start early, since that would run without the lock.
extern "C" __global__ void kiln_graph_lock(ticket_lock *lock, unsigned long long patience)
{
    const volatile unsigned &served = lock->served;
    unsigned ticket = atomicAdd(&lock->issued, 1);
    for (unsigned holder; (holder = served) != ticket;)
        for (unsigned long long deadline = nanoseconds_now() + patience; served == holder;) {
            if (nanoseconds_now() > deadline)
                __assertfail("another copy of this graph has not finished with a call's scratch memory or constants. "
                             "Launch the copies one after another, or capture once for each",
                             "graph_lock.cu", __LINE__, "kiln_graph_lock", 1);
            __nanosleep(NAP_NANOSECONDS);
        }
}

extern "C" __global__ void kiln_graph_unlock(ticket_lock *lock)
{
    atomicAdd(&lock->served, 1);
}
