// result[i] = start + i * step. Integers are exact, and wrap; other types are rounded from one fma in double.
// Each thread stores whole 16-byte vectors, counted from a line's start, so a warp fills whole lines at any alignment.
// clang-format off
#pragma kiln kernel iota(out T result[n], n, start = 0, step = 1)
#pragma kiln param T = int
#pragma kiln check T != "bool" && T != "float2" && T != "double2" && sizeof(T) <= 8 "iota takes integers and real numbers"
#pragma kiln check alignment(result) >= sizeof(T) "result is not aligned to its elements of {sizeof(T)} bytes"
#pragma kiln tune THREADS = 256, 128, 512
#pragma kiln tune STORES = 2, 1, 4
#pragma kiln let SIZE = sizeof(T)
#pragma kiln block THREADS
#pragma kiln grid ceil_div(n + 128 / SIZE - 1, THREADS * STORES * 16 / SIZE)
// clang-format on

#include <kiln/staging.cuh>

struct __half;
struct __nv_bfloat16;

using S = kiln::Staging<SIZE, 16, unsigned long long>;

// The types of the arguments, and the bits of the element `offset` after element `i`.
template <class Integer> struct Sequence {
    using Start = Integer;
    using Step = long long;

    static __device__ S::Element at(long long i, int offset, Start start, Step step)
    {
        using Wrapping = kiln::Bits<(SIZE < 8 ? 4 : 8)>;
        return Wrapping(start) + (Wrapping(i) + Wrapping(offset)) * Wrapping(step);
    }
};

template <class Real> __device__ S::Element rounded(double value)
{
    return kiln::bit_cast<kiln::Bits<sizeof(Real)>>(Real(value));
}

template <> __device__ S::Element rounded<__half>(double value)
{
    unsigned short bits;
    asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(value));
    return bits;
}

template <> __device__ S::Element rounded<__nv_bfloat16>(double value)
{
#if __CUDA_ARCH__ >= 900
    unsigned short bits;
    asm("cvt.rn.bf16.f64 %0, %1;" : "=h"(bits) : "d"(value));
    return bits;
#else
    // Cut to ten bits, the last of which is set if anything was lost, it fits a float and still rounds the same way.
    int high = __double2hiint(value), is_inexact = (high & 0x3ff) || __double2loint(value);
    unsigned bits = __float_as_uint(float(__hiloint2double((high & ~0x3ff) | is_inexact << 10, 0)));
    return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

template <class Real> struct RealSequence {
    using Start = double;
    using Step = double;

    static __device__ S::Element at(long long i, int offset, Start start, Step step)
    {
        return rounded<Real>(fma(double(i) + offset, step, start));
    }
};
template <> struct Sequence<__half> : RealSequence<__half> {
};
template <> struct Sequence<__nv_bfloat16> : RealSequence<__nv_bfloat16> {
};
template <> struct Sequence<float> : RealSequence<float> {
};
template <> struct Sequence<double> : RealSequence<double> {
};

__global__ void __launch_bounds__(THREADS)
    iota(T *result, long long n, Sequence<T>::Start start, Sequence<T>::Step step)
{
    constexpr int PER_VECTOR = S::PER_VECTOR;
    S::Element *to = reinterpret_cast<S::Element *>(result);
    long long first = (1ll * blockIdx.x * THREADS * STORES + threadIdx.x) * PER_VECTOR - S::phase(to, 128 / SIZE);
#pragma unroll
    for (int store = 0; store < STORES; store++, first += THREADS * PER_VECTOR) {
        auto element = [&](int offset) { return Sequence<T>::at(first, offset, start, step); };
        if (first >= 0 && first + PER_VECTOR <= n) {
            S::Vector vector;
            for (unsigned w = 0; w < S::VECTOR_WORDS; w++)
                vector.word[w] = S::pack([&](unsigned i) { return element(w * S::PER_WORD + i); });
            S::store(to + first, vector);
            continue;
        }
#pragma unroll 1
        for (long long i = max(first, 0ll); i < min(first + PER_VECTOR, n); i++)
            to[i] = element(i - first);
    }
}
