// The runtime of the quick check, and of a tuner's screen, which also watches barriers.
#include "barriers.cuh"
#include "linger.cuh"
#include "mbarriers.cuh"
#include "parking.cuh"
