// std::complex, and the headers of PyCUDA and CuPy, which nvcc has only with those packages.
#include "check.cuh"
#include <complex>
#include <cuComplex.h>
#include <cupy/complex.cuh>
#include <pycuda-complex.hpp>

CHECKS
{
    std::complex<float> z(3 * one, 4);
    CHECK(std::abs(z) == 5 && std::abs(-2.0f) == 2 && std::real(z * z) == -7 && alignof(std::complex<float>) == 4);
    CHECK(std::complex<double>() == 0.0);
    pycuda::complex<float> p(z.real(), z.imag());
    CHECK(norm(p) == 25 && (p * conj(p))._M_re == 25 && (2.0f * p)._M_im == 8);
    complex<float> c = z;
    CHECK(abs(c) == 5 && abs(-one) == 1 && sqrt(4.0f) == 2 && imag(c + 1) == 4 && real(sqrt(c)) == 2);
    CHECK(cuCabsf(cuCmulf(make_cuFloatComplex(3, 4), make_cuFloatComplex(0, one))) == 5);
}
