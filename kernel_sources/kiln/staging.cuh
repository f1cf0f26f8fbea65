// Moving elements of 1 to 16 bytes between global and shared memory with wide, aligned accesses, wherever the buffers
// start and end. Elements are plain bits here. A word is an element, or 4 bytes of smaller ones.
#pragma once

namespace kiln
{

// Constants are enums, as NVRTC gives a constexpr outside a function device memory, which slows the module's load.
enum : unsigned { WARP = 32 };

template <int BYTES> struct BitsOf;
template <> struct BitsOf<1> {
    using Type = unsigned char;
};
template <> struct BitsOf<2> {
    using Type = unsigned short;
};
template <> struct BitsOf<4> {
    using Type = unsigned;
};
template <> struct BitsOf<8> {
    using Type = unsigned long long;
};
template <> struct BitsOf<16> {
    using Type = uint4;
};
template <int BYTES> using Bits = typename BitsOf<BYTES>::Type;

template <class To, class From> __device__ To bit_cast(From from)
{
    static_assert(sizeof(To) == sizeof(From));
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

// By value, it is one instruction; `?:` on an array's elements becomes branches and moves.
template <class Word> __device__ Word choose(bool is_first, Word first, Word second)
{
    return is_first ? first : second;
}

// Divides by the number whose `reciprocal` the contract has worked out, as 0x7FFFFFFFFFFFFFFF / number. Exact for `n`
// below 2^31 - 1 and a number below 2^32.
__device__ inline unsigned divide(unsigned n, long long reciprocal)
{
    unsigned doubled = 2 * n + 2;
    return (doubled * Bits<8>(unsigned(reciprocal >> 32)) + __umulhi(doubled, unsigned(reciprocal))) >> 32;
}

// The same in one multiplication. Exact while (n + 1) * number is below 2^31.
__device__ inline unsigned divide_small(unsigned n, long long reciprocal)
{
    return __umulhi(2 * n + 2, unsigned(reciprocal >> 32));
}

// Divides by a number that is not known until run time, with one multiplication. Exact while n * divisor < 2^31.
struct Divisor {
    unsigned reciprocal;

    __device__ explicit Divisor(unsigned divisor) : reciprocal(~0u / divisor) {}

    __device__ friend unsigned operator/(unsigned n, Divisor divisor) { return __umulhi(n + 1, divisor.reciprocal); }
};

// How soon L2 gives up a line that was loaded.
enum Eviction { EVICT_NORMAL, EVICT_LAST };

template <Eviction EVICTION> __device__ unsigned long long policy()
{
    unsigned long long made = 0;
#if __CUDA_ARCH__ >= 800
    if (EVICTION == EVICT_LAST)
        asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(made));
    else
        asm("createpolicy.fractional.L2::evict_normal.b64 %0, 1.0;" : "=l"(made));
#endif
    return made;
}

// With LOOKS_AHEAD, L2 fetches the whole 256 bytes around a load, so that DRAM sees long bursts even where a tile's
// edge cuts them.
#if __CUDA_ARCH__ >= 800
#define KILN_LOAD_(operands, policy, ...)                                                       \
    if constexpr (LOOKS_AHEAD)                                                                  \
        asm volatile("ld.global.L2::cache_hint.L2::256B" operands ", " policy ";" __VA_ARGS__); \
    else                                                                                        \
        asm volatile("ld.global.L2::cache_hint" operands ", " policy ";" __VA_ARGS__)
#else
#define KILN_LOAD_(operands, policy, ...) asm volatile("ld.global" operands ";" __VA_ARGS__)
#endif

template <bool LOOKS_AHEAD = true> __device__ void fetch(unsigned &to, const void *from, unsigned long long policy)
{
    KILN_LOAD_(".u32 %0, [%1]", "%2", : "=r"(to) : "l"(from), "l"(policy));
}

template <bool LOOKS_AHEAD = true>
__device__ void fetch(unsigned long long &to, const void *from, unsigned long long policy)
{
    KILN_LOAD_(".u64 %0, [%1]", "%2", : "=l"(to) : "l"(from), "l"(policy));
}

template <bool LOOKS_AHEAD = true> __device__ void fetch(uint4 &to, const void *from, unsigned long long policy)
{
    KILN_LOAD_(".v4.u32 {%0, %1, %2, %3}, [%4]", "%5",
               : "=r"(to.x), "=r"(to.y), "=r"(to.z), "=r"(to.w)
               : "l"(from), "l"(policy));
}

#undef KILN_LOAD_

// For elements of ELEMENT_BYTES bytes, which are read VECTOR_BYTES at a time and counted in the unsigned type `Index`.
template <int ELEMENT_BYTES, int VECTOR_BYTES, class Index, Eviction EVICTION = EVICT_NORMAL> struct Staging {
    using Element = Bits<ELEMENT_BYTES>;
    using Word = Bits<(ELEMENT_BYTES < 4 ? 4 : ELEMENT_BYTES)>;
    enum : unsigned {
        PER_WORD = sizeof(Word) / ELEMENT_BYTES,
        PER_VECTOR = VECTOR_BYTES / ELEMENT_BYTES,
        VECTOR_WORDS = PER_VECTOR / PER_WORD
    };

    struct alignas(VECTOR_BYTES) Vector {
        Word word[VECTOR_WORDS];
    };

    // How many elements `address` is past a multiple of `period` elements.
    static __device__ unsigned phase(const void *address, unsigned period)
    {
        return unsigned(size_t(address)) / ELEMENT_BYTES % period;
    }

    static __device__ Element unpack(Word word, unsigned i)
    {
        if constexpr (PER_WORD == 1)
            return word;
        else
            return Element(word >> i * ELEMENT_BYTES * 8);
    }

    // The word of element(0), element(1) ...
    template <class Get> static __device__ Word pack(Get element)
    {
        if constexpr (PER_WORD == 1)
            return element(0);
        else if constexpr (PER_WORD == 2)
            return __byte_perm(element(0), element(1), 0x5410);
        else
            return __byte_perm(__byte_perm(element(0), element(1), 0x40), __byte_perm(element(2), element(3), 0x40),
                               0x5410);
    }

    // Transposes the square of elements whose rows are these words.
    static __device__ void flip(Word (&row)[PER_WORD])
    {
        for (unsigned round = 1; round < PER_WORD; round *= 2) {
            Word mixed[PER_WORD];
            for (unsigned i = 0; i < PER_WORD; i++) {
                unsigned halves = ELEMENT_BYTES == 1 ? 0x5140 : 0x5410;
                if constexpr (PER_WORD > 1)
                    mixed[i] = __byte_perm(row[i / 2], row[i / 2 + PER_WORD / 2], halves + i % 2 * 0x2222);
            }
            for (unsigned i = 0; i < PER_WORD; i++)
                row[i] = mixed[i];
        }
    }

    static __device__ Vector load(const Element *from)
    {
        Bits<VECTOR_BYTES> bits;
        fetch(bits, from, policy<EVICTION>());
        return bit_cast<Vector>(bits);
    }

    // One instruction, where the compiler may split an assignment into words.
    static __device__ void store(Element *to, Vector vector)
    {
        __stwb(reinterpret_cast<Bits<VECTOR_BYTES> *>(to), bit_cast<Bits<VECTOR_BYTES>>(vector));
    }

    // A buffer, seen as whole vectors: places count elements from the aligned address at or before its start.
    struct Source {
        const Element *origin;
        Index begin, end;

        __device__ Source(const void *buffer, Index count) : begin(phase(buffer, PER_VECTOR))
        {
            origin = static_cast<const Element *>(buffer) - begin;
            end = begin + count;
        }

        // Calls put(n, vector) for each n below COUNT, with the vector that holds the place find(n). A place that is
        // not from `low` to `high` gives any bits: moving it inside is cheaper than a branch, and so all the loads are
        // in flight together. Nothing outside the buffer is read.
        template <unsigned COUNT, class Find, class Put>
        __device__ void stage(Index low, Index high, Find find, Put put) const
        {
            Index first = low / PER_VECTOR * PER_VECTOR, last = (high - 1) / PER_VECTOR * PER_VECTOR;
            auto offset = [&](unsigned n) { return min(find(n) - first, last - first) / PER_VECTOR * PER_VECTOR; };
            if (PER_VECTOR > 1 && (first < begin || last + PER_VECTOR > end)) {
#pragma unroll 1
                for (unsigned n = 0; n < COUNT; n++)
                    put(n, load_cut(first + offset(n)));
                return;
            }
            Vector vector[COUNT];
#pragma unroll
            for (unsigned n = 0; n < COUNT; n++)
                vector[n] = load(origin + first + offset(n));
            __syncwarp(__activemask()); // or the assembler saves registers by holding some loads back
#pragma unroll
            for (unsigned n = 0; n < COUNT; n++)
                put(n, vector[n]);
        }

        // A vector that an end of the buffer may cut.
        __device__ Vector load_cut(Index at) const
        {
            Vector vector;
            for (unsigned w = 0; w < VECTOR_WORDS; w++)
                vector.word[w] =
                    pack([&](unsigned i) { return origin[max(begin, min(at + w * PER_WORD + i, end - 1))]; });
            return vector;
        }
    };

    // Contiguous data in shared memory that a warp reads or writes in steps of `period` words. A word of padding after
    // each even period makes the step odd, and so puts every lane on a bank of its own.
    struct Strip {
        Word *words;
        unsigned reciprocal;
        unsigned step; // in elements, between places that are `period` words apart

        __device__ Strip(void *shared, unsigned period)
            : words(static_cast<Word *>(shared)), reciprocal(period % 2 ? 0 : ~0u / period + 1),
              step((period | 1) * PER_WORD)
        {
        }

        __device__ Word &word(unsigned i) const { return words[i + __umulhi(i, reciprocal)]; }

        // The word that starts at any element.
        __device__ Word word_from(unsigned i) const
        {
            if constexpr (PER_WORD == 1)
                return word(i);
            else
                return __funnelshift_r(word(i / PER_WORD), word(i / PER_WORD + 1), i * ELEMENT_BYTES * 8);
        }

        __device__ Element *element(unsigned i) const
        {
            return reinterpret_cast<Element *>(words) + i + __umulhi(i / PER_WORD, reciprocal) * PER_WORD;
        }

        // The block's threads copy the places from `low` to `high`. element(0) is the start of the vector at `low`.
        template <unsigned BLOCK_SIZE, unsigned LOADS>
        __device__ void fill(const Source &source, Index low, Index high) const
        {
            Index start = low / PER_VECTOR * PER_VECTOR;
            unsigned vectors = unsigned(high - start + PER_VECTOR - 1) / PER_VECTOR;
            auto find = [&](unsigned n) { return start + (threadIdx.x + n * BLOCK_SIZE) * PER_VECTOR; };
            source.template stage<LOADS>(low, high, find, [&](unsigned n, const Vector &vector) {
                unsigned i = threadIdx.x + n * BLOCK_SIZE;
                for (unsigned w = 0; w < VECTOR_WORDS; w++)
                    if (i < vectors)
                        word(i * VECTOR_WORDS + w) = vector.word[w];
            });
        }
    };

    // Stores the word at `to`, which is element `at` of a row: all of it, or what falls inside the row's `length`.
    static __device__ void store_clipped(Element *to, Word word, Index at, Index length)
    {
        if (at < length && at + PER_WORD <= length)
            *reinterpret_cast<Word *>(to) = word;
        else if (PER_WORD > 1)
            for (unsigned i = 0; i < PER_WORD; i++)
                if (at + i < length)
                    to[i] = unpack(word, i);
    }

    // The block's threads store `count` elements, with each warp on whole lines. word(i) gives the word that starts at
    // element i, and element(i) serves for the few before the first aligned word and after the last.
    template <unsigned BLOCK_SIZE, class GetWord, class GetElement>
    static __device__ void store_range(Element *to, unsigned count, GetWord word, GetElement element)
    {
        unsigned head = min(-phase(to, PER_WORD) % PER_WORD, count), words = (count - head) / PER_WORD;
        unsigned skew = phase(to + head, WARP * PER_WORD) / PER_WORD, tail = head + words * PER_WORD + threadIdx.x;
#pragma unroll 4
        for (int w = (threadIdx.x - skew) % BLOCK_SIZE; w < int(words); w += BLOCK_SIZE)
            reinterpret_cast<Word *>(to + head)[w] = word(head + w * PER_WORD);
        if (threadIdx.x < head)
            to[threadIdx.x] = element(threadIdx.x);
        if (PER_WORD > 1 && tail < count)
            to[tail] = element(tail);
    }
};

} // namespace kiln
