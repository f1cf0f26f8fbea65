// Thrust's own needs the host's streams. This has its layout and its interface.
#pragma once
#include <math.h>

namespace thrust
{
#define __KILN_COMPLEX_ALIGNMENT 2 * sizeof(_Tp)
#define __KILN_COMPLEX_DEFAULT complex() = default
#include <kiln/complex.cuh>
} // namespace thrust
