// The runtime of the quick check.
#include "descriptors.cuh"
#include "linger.cuh"
