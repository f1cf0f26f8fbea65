#include "check.cuh"
#include <cuda/std/cstdint>
#include <cuda/std/limits>
#include <cuda/std/utility>

#include "standard_headers.cuh"

#include "both_libraries.cuh"
