#include "check.cuh"
#include <thrust/complex.h>

typedef thrust::complex<double> Z;
#define CHECK_IS(z, x, y) CHECK(thrust::abs((z) - Z(x, y)) < 1e-6)

CHECKS
{
    const Z z(0.5 * one, -1.5);
    CHECK(sizeof(thrust::complex<float>) == 8 && alignof(thrust::complex<float>) == 8 && alignof(Z) == 16);
    CHECK(z * z == Z(-2, -1.5) && z + 1.0 == Z(1.5, -1.5) && 2.0 * z != z && thrust::norm(z) == 2.5 && conj(z).imag() == 1.5);
    CHECK_IS(Z(1, 2) / z, -1, 1);
    CHECK_IS(Z(1e300, 1e300) / Z(2e300 * one, 1e300), 0.6, 0.2);
    CHECK_IS(sqrt(Z(-4 * one, 0)), 0, 2);
    CHECK_IS(thrust::polar(2.0, M_PI / 2 * one), 0, 2);
    CHECK_IS(pow(z, 3), -3.25, 2.25);
    CHECK_IS(exp(z), 0.11662593, -1.64459120);
    CHECK_IS(log(z), 0.45814537, -1.24904577);
    CHECK_IS(log10(z), 0.19897000, -0.54245369);
    CHECK_IS(sqrt(z), 1.02008304, -0.73523426);
    CHECK_IS(sin(z), 1.12780525, -1.86861852);
    CHECK_IS(cos(z), 2.06443366, 1.02083095);
    CHECK_IS(tan(z), 0.07932445, -0.94437299);
    CHECK_IS(sinh(z), 0.03686082, -1.12480125);
    CHECK_IS(cosh(z), 0.07976511, -0.51978995);
    CHECK_IS(tanh(z), 2.12479913, -0.25514922);
    CHECK_IS(asin(z), 0.27348729, -1.22645687);
    CHECK_IS(acos(z), 1.29730904, 1.22645687);
    CHECK_IS(atan(z), 1.27679503, -0.64123734);
    CHECK_IS(asinh(z), 1.06931104, -1.17115726);
    CHECK_IS(acosh(z), 1.22645687, -1.29730904);
    CHECK_IS(atanh(z), 0.14694667, -1.01722197);
    CHECK_IS(pow(z, z), 0.04946849, -0.18666626);
    thrust::complex<float> narrow = z;
    narrow *= thrust::complex<float>(0, 1);
    narrow /= 0.5f;
    narrow.imag(narrow.imag() + 1);
    CHECK_IS(narrow + z, 3.5, 0.5);
    __shared__ thrust::complex<float> shared[2];
    shared[one] = 3.0f;
    CHECK(shared[1].real() == 3);
}
