#pragma once
#include <math.h>

namespace pycuda
{
#define __KILN_COMPLEX_ALIGNMENT alignof(_Tp)
#define __KILN_COMPLEX_DEFAULT complex() = default
#include <kiln/complex.cuh>
} // namespace pycuda
