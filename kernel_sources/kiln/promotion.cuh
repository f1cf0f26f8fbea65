// NVRTC has each maths function for float and for double, so it finds sqrt(2) and pow(1.5f, 2.0) ambiguous. As in the
// host's C++ library, integers and mixed arguments are taken as double.
#pragma once

// Only numbers have a type here. Anything else, such as a __half, is left to its own overloads.
template <class _Tp> struct __kiln_real {
};
#define __KILN_REAL(__number, __real)          \
    template <> struct __kiln_real<__number> { \
        typedef __real __type;                 \
    }
__KILN_REAL(float, float);
__KILN_REAL(double, double);
__KILN_REAL(bool, double);
__KILN_REAL(char, double);
__KILN_REAL(signed char, double);
__KILN_REAL(unsigned char, double);
__KILN_REAL(short, double);
__KILN_REAL(unsigned short, double);
__KILN_REAL(int, double);
__KILN_REAL(unsigned, double);
__KILN_REAL(long, double);
__KILN_REAL(unsigned long, double);
__KILN_REAL(long long, double);
__KILN_REAL(unsigned long long, double);
template <class _Tp> using __kiln_real_t = typename __kiln_real<_Tp>::__type;

// A name in parentheses is safe from a source's own macro, such as round(x).
#define __KILN_UNARY(__f)                                                                       \
    template <class _Tp, class _Real = __kiln_real_t<_Tp>> decltype((::__f)(0.0))(__f)(_Tp __x) \
    {                                                                                           \
        return (__f)(_Real(__x));                                                               \
    }
__KILN_UNARY(acos);
__KILN_UNARY(acosh);
__KILN_UNARY(asin);
__KILN_UNARY(asinh);
__KILN_UNARY(atan);
__KILN_UNARY(atanh);
__KILN_UNARY(cbrt);
__KILN_UNARY(ceil);
__KILN_UNARY(cos);
__KILN_UNARY(cosh);
__KILN_UNARY(erf);
__KILN_UNARY(erfc);
__KILN_UNARY(exp);
__KILN_UNARY(exp2);
__KILN_UNARY(expm1);
__KILN_UNARY(fabs);
__KILN_UNARY(floor);
__KILN_UNARY(ilogb);
__KILN_UNARY(isfinite);
__KILN_UNARY(isinf);
__KILN_UNARY(isnan);
__KILN_UNARY(lgamma);
__KILN_UNARY(llrint);
__KILN_UNARY(llround);
__KILN_UNARY(log);
__KILN_UNARY(log10);
__KILN_UNARY(log1p);
__KILN_UNARY(log2);
__KILN_UNARY(logb);
__KILN_UNARY(lrint);
__KILN_UNARY(lround);
__KILN_UNARY(nearbyint);
__KILN_UNARY(rint);
__KILN_UNARY(round);
__KILN_UNARY(signbit);
__KILN_UNARY(sin);
__KILN_UNARY(sinh);
__KILN_UNARY(sqrt);
__KILN_UNARY(tan);
__KILN_UNARY(tanh);
__KILN_UNARY(tgamma);
__KILN_UNARY(trunc);

#define __KILN_BINARY(__f)                                                                               \
    template <class _Tp, class _Up, class _Real = decltype(__kiln_real_t<_Tp>() + __kiln_real_t<_Up>())> \
    _Real(__f)(_Tp __x, _Up __y)                                                                         \
    {                                                                                                    \
        return (__f)(_Real(__x), _Real(__y));                                                            \
    }
__KILN_BINARY(atan2);
__KILN_BINARY(copysign);
__KILN_BINARY(fdim);
__KILN_BINARY(fmax);
__KILN_BINARY(fmin);
__KILN_BINARY(fmod);
__KILN_BINARY(hypot);
__KILN_BINARY(nextafter);
__KILN_BINARY(pow);
__KILN_BINARY(remainder);

#define __KILN_SCALING(__f, __second)                                                        \
    template <class _Tp, class _Real = __kiln_real_t<_Tp>> _Real(__f)(_Tp __x, __second __y) \
    {                                                                                        \
        return (__f)(_Real(__x), __y);                                                       \
    }
__KILN_SCALING(frexp, int *);
__KILN_SCALING(ldexp, int);
__KILN_SCALING(scalbn, int);
__KILN_SCALING(scalbln, long);

template <class _Tp, class _Up, class _Vp,
          class _Real = decltype(__kiln_real_t<_Tp>() + __kiln_real_t<_Up>() + __kiln_real_t<_Vp>())>
_Real fma(_Tp __x, _Up __y, _Vp __z)
{
    return fma(_Real(__x), _Real(__y), _Real(__z));
}

#undef __KILN_REAL
#undef __KILN_UNARY
#undef __KILN_BINARY
#undef __KILN_SCALING
