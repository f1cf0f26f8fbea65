// The runtime of the quick check.
#include "barriers.cuh"
#include "linger.cuh"
#include "mbarriers.cuh"
#include "parking.cuh"
