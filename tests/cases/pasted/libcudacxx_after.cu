#include "check.cuh"
#include "standard_headers.cuh"

#include <cuda/std/cstdint>
#include <cuda/std/limits>
#include <cuda/std/utility>

#include "both_libraries.cuh"
