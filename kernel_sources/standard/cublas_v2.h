// Only the host can call cuBLAS. Kernels that include it rely on the types that it brings.
#pragma once
#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
