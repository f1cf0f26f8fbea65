// For each body, the sum of INTERACTION with every body, itself included.
//
// Arithmetic sets the speed, so a thread keeps BODIES bodies in registers, and one read of the shared tile serves them
// all. SLICES threads share each body's partners, which gives a few thousand bodies enough threads to fill the GPU.
// By default BODIES divides a multiprocessor's `share` of the bodies with the least left over, so all finish together.
// clang-format off
#pragma kiln param T = float
#pragma kiln param INTERACTION = sum
#pragma kiln check T == "float" || T == "double" "T must be float or double"
#pragma kiln check min(alignment(result), alignment(bodies)) >= sizeof(T) \
    "a buffer is not aligned to its elements of {sizeof(T)} bytes"
#pragma kiln check n < 1 << 31 "n is {n}, and there must be fewer than 2^31 bodies"
#pragma kiln tolerance 1e-3

#pragma kiln kernel all_pairs(out T result[n][4], in T bodies[n][4], n, softening = 0.01)
#pragma kiln value sms = device.multiprocessors
#pragma kiln tune SLICES = 8, 16, 32 default n <= 48 * sms ? 32 : n < 768 * sms ? 16 : 8
#pragma kiln tune THREADS = 256, 512 default sizeof(T) > 4 && SLICES == 32 ? 512 : 256
#pragma kiln value share = max(1, ceil_div(n, THREADS / SLICES * sms))
#pragma kiln value rounded = min(round_up(share, 4), round_up(share, 5), round_up(share, 6))
#pragma kiln tune BODIES = 4, 1, 2, 3, 5, 6 \
    default sizeof(T) > 4 ? min(share, 2) : share <= 6 ? share : rounded % 6 == 0 ? 6 : rounded % 4 == 0 ? 4 : 5
#pragma kiln tune UNROLL = 16, 8 default BODIES <= 4 && sizeof(T) == 4 ? 16 : 8
#pragma kiln let ALIGNED = alignment(bodies) >= 16 else 0
#pragma kiln require THREADS * BODIES * sizeof(T) <= 8192 && (THREADS == 256 || SLICES == 32)
#pragma kiln block THREADS / SLICES, SLICES
#pragma kiln grid ceil_div(n, THREADS / SLICES * BODIES)
// clang-format on

struct alignas(16) Body {
    T x, y, z, w;

    // An interaction may give four numbers of any type in braces, or a float4 or the like.
    Body() = default;
    template <class X, class Y, class Z, class W> __device__ Body(X x, Y y, Z z, W w) : x(x), y(y), z(z), w(w) {}
    template <class Vector, class = decltype(Vector().w)> __device__ Body(Vector v) : Body(v.x, v.y, v.z, v.w) {}

    template <bool IS_VECTOR> __device__ static Body at(const T *bodies, size_t index)
    {
        if (IS_VECTOR)
            return reinterpret_cast<const Body *>(bodies)[index];
        return {bodies[4 * index], bodies[4 * index + 1], bodies[4 * index + 2], bodies[4 * index + 3]};
    }
    __device__ Body operator+(Body other) const { return {x + other.x, y + other.y, z + other.z, w + other.w}; }
    __device__ Body operator-(Body other) const { return {x - other.x, y - other.y, z - other.z, w - other.w}; }
    __device__ Body operator*(T scale) const { return {x * scale, y * scale, z * scale, w * scale}; }
};

// rsqrtf spends three more instructions on subnormal numbers.
__device__ float inverse_root(float square)
{
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(square));
    return square;
}
__device__ double inverse_root(double square)
{
    return rsqrt(square);
}

// The acceleration towards `other`, whose mass is w. Adding -0 changes nothing, so that lane costs nothing.
template <bool IS_GUARDED> __device__ Body attraction(Body self, Body other, T softening)
{
    const Body gap = other - self;
    const T inverse = inverse_root(fma(gap.z, gap.z, fma(gap.y, gap.y, fma(gap.x, gap.x, softening * softening))));
    const bool coincide = IS_GUARDED && gap.x == 0 && gap.y == 0 && gap.z == 0;
    const T pull = coincide ? 0 : other.w * inverse * (inverse * inverse);
    return {gap.x * pull, gap.y * pull, gap.z * pull, -0.0};
}

template <bool IS_GUARDED> __device__ Body interact(const Body self, const Body other, const T softening)
{
    [[maybe_unused]] const Body sum = other, gravity = attraction<IS_GUARDED>(self, other, softening);
    return INTERACTION;
}

template <bool IS_GUARDED> __device__ void meet(Body (&totals)[BODIES], const Body *selves, Body other, T softening)
{
#pragma unroll
    for (int own = 0; own < BODIES; own++)
        totals[own] = totals[own] + interact<IS_GUARDED>(selves[own], other, softening);
}

__global__ void __launch_bounds__(THREADS, 1)
    all_pairs(T *__restrict__ result, const T *__restrict__ bodies, unsigned n, T softening)
{
    constexpr unsigned tile_size = 1024, across = THREADS / SLICES, per_block = across * BODIES, unroll = UNROLL;
    constexpr unsigned loads = tile_size / THREADS;
    __shared__ Body tile[THREADS * (BODIES > loads ? BODIES : loads)]; // at the end it holds every slice's totals
    const unsigned slice = threadIdx.y, thread = slice * across + threadIdx.x, first = blockIdx.x * per_block;
    // With less softening than this, a body's pull on itself may be zero times infinity.
    const bool is_soft = softening >= T(1e-6);

    // A vector load would put each x here in the register bank of every partner's x, and subtracting them would stall.
    Body selves[BODIES], totals[BODIES] = {};
#pragma unroll
    for (int own = 0; own < BODIES; own++)
        selves[own] = Body::at<false>(bodies, min(first + own * across + threadIdx.x, n - 1));

    // The next tile is on its way to registers while this one is used, as a block may have the multiprocessor to
    // itself. Many doubles gain more from the further block that fits without those registers.
    constexpr bool looks_ahead = sizeof(T) == 4 || SLICES == 32;
    Body next[loads];
    auto fetch = [&](unsigned start) {
#pragma unroll
        for (unsigned load = 0; load < loads; load++)
            next[load] = Body::at<ALIGNED>(bodies, min(start + load * THREADS + thread, n - 1));
    };
    if (looks_ahead)
        fetch(0);
    for (unsigned start = 0; start < n; start += tile_size) {
        if (!looks_ahead)
            fetch(start);
#pragma unroll
        for (unsigned load = 0; load < loads; load++)
            tile[load * THREADS + thread] = next[load];
        __syncthreads();
        if (looks_ahead && start + tile_size < n)
            fetch(start + tile_size);
        const unsigned count = min(n - start, tile_size);
        const Body *other = tile + slice;
        unsigned turns = (count + SLICES - 1 - slice) / SLICES;
#pragma unroll 1
        for (; is_soft && turns >= unroll; turns -= unroll)
#pragma unroll
            for (int turn = 0; turn < unroll; turn++, other += SLICES)
                meet<false>(totals, selves, *other, softening);
#pragma unroll 2
        for (; turns > 0; turns--, other += SLICES)
            meet<true>(totals, selves, *other, softening);
        __syncthreads();
    }

#pragma unroll
    for (int own = 0; own < BODIES; own++)
        tile[slice * per_block + own * across + threadIdx.x] = totals[own];
    __syncthreads();
    for (unsigned component = thread; component < 4 * min(per_block, n - first); component += THREADS) {
        T total = 0;
#pragma unroll
        for (int part = 0; part < SLICES; part++)
            total += reinterpret_cast<const T *>(tile + part * per_block)[component];
        result[size_t(first) * 4 + component] = total;
    }
}
