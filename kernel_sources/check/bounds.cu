// The runtime of the quick check.
#include "descriptors.cuh"
#include "handles.cuh"
#include "linger.cuh"
#include "waits.cuh"
