/* The names of what only the host has. */
#pragma once

#include "base/bytes.h"

/* Such as `fprintf`, `cudaMalloc` and `cublasSgemm`. */
bool host_has_function(bytes name);

/* Such as `FILE`, `MPI_Comm` and `cublasHandle_t`. */
bool host_has_type(bytes name);

/* Such as `vector` and `cout`, of namespace `std`. */
bool host_has_in_std(bytes name);

/* The size, in pointers, of a library's handle and of a class of `std`; 0 where that is not known. */
int host_handle_size(bytes name);
int host_std_size(bytes name);

/* The functions of CUDA's runtime that device code may call. */
bool device_runtime_has(bytes name);
