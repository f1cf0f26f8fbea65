#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <iterator>
#include <numeric>
#include <tuple>
#include <utility>
#include "types.cuh"
#if __has_include(<cuda/std/algorithm>)
#include <cuda/std/algorithm>
#else
#include <cuda/std/__algorithm_> // its name before it was public
#endif
#include <cuda/std/array>
#include <cuda/std/cstddef>
#include <cuda/std/functional>
#include <cuda/std/iterator>
#include <cuda/std/numeric>
#include <cuda/std/tuple>
#include <cuda/std/utility>

enum { N = 9 };
struct arrays { int a[N], sorted[N], out[2 * N]; };

__device__ long long digest(const arrays &in, long long result)
{
    for (int i = 0; i < N; i++)
        result = ((result * 31 + in.a[i]) * 31 + in.sorted[i] + 7 * in.out[i] + 11 * in.out[N + i]) % 1000000007;
    return result;
}

// Runs the code on its own arrays with each library as `lib`, and compares its value and all that it wrote.
#define WITH(library, ...) [&] { namespace lib = library; arrays own = given; \
    [[maybe_unused]] int *a = own.a, *sorted = own.sorted, *out = own.out; const long long result = [&]() -> long long { __VA_ARGS__; }(); return digest(own, result); }()
#define BOTH(...) CHECK(WITH(std, __VA_ARGS__) == WITH(theirs, __VA_ARGS__))
#define GIVES(...) BOTH(return __VA_ARGS__)
#define DOES(...) BOTH(__VA_ARGS__; return 0)
#define BINARY(name) GIVES(lib::name<int>()(a[0], a[1]) + 3 * lib::name<>()(a[2], (short)a[2]))

__device__ void compare(int *tally, arrays given)
{
    const auto odd = [](int n) { return n & 1; };
    const auto by_tens = [](int x, int y) { return x / 10 < y / 10; };
    GIVES(&lib::min(a[0], a[1], by_tens) - a + 2 * (&lib::max(a[0], a[1], by_tens) - a));
    GIVES(lib::min({a[0], a[1], a[2]}) + 100 * lib::max({a[0], a[1], a[2]}, by_tens) + lib::clamp(a[3], 5, 20));
    GIVES(&lib::minmax(a[0], a[1], by_tens).first - a);
    GIVES(lib::min_element(a, a + N, by_tens) - a + N * (lib::max_element(a, a + N, by_tens) - a));
    DOES(lib::for_each(a, a + N, [](int &n) { n *= 2; }));
    GIVES(lib::find(a, a + N, a[4]) - a + N * (lib::find_if(a, a + N, odd) - lib::find_if_not(a, a + N, odd)));
    GIVES(lib::all_of(a, a + 2, odd) + 2 * lib::any_of(a, a + 2, odd) + 4 * lib::none_of(a, a, odd));
    GIVES(lib::count(a, a + N, a[0]) + N * lib::count_if(a, a + N, odd));
    GIVES(lib::equal(a, a + 2, sorted) + 2 * lib::lexicographical_compare(a, a + 3, a, a + 4) + 4 * lib::is_sorted(a, a + 3));
    BOTH(lib::fill(a, a + 2, 4); lib::generate(a + 5, a + N, [&] { return ++*sorted; }); return lib::fill_n(out, 3, 1) - out);
    GIVES(lib::copy_n(sorted, 2, lib::copy_if(a, a + N, lib::copy(a, a + 3, out), odd)) - out);
    GIVES(lib::copy_backward(a, a + 5, a + 7) - a);
    GIVES(lib::transform(a, a + N, sorted, lib::transform(a, a + N, out, lib::negate<>()), lib::minus<int>()) - out);
    DOES(lib::replace(a, a + N, +a[1], 99));
    BOTH(int *end = lib::remove_if(a, a + N, odd); lib::fill(end, a + N, 0); return end - a);
    BOTH(int *end = lib::unique(sorted, sorted + N); lib::fill(end, sorted + N, 0); return end - sorted);
    BOTH(lib::iter_swap(a, a + 1); lib::reverse(a, a + 6); return lib::swap_ranges(a, a + 2, out) - out);
    GIVES(lib::rotate(a, a + 2, a + N) - a);
    GIVES(lib::lower_bound(sorted, sorted + N, a[0]) - sorted + N * (lib::upper_bound(sorted, sorted + N, a[0], by_tens) - sorted));
    GIVES(lib::equal_range(sorted, sorted + N, a[1]).second - sorted + N * lib::binary_search(sorted, sorted + N, a[1] + 1));
    GIVES(lib::merge(sorted, sorted + N, sorted + 2, sorted + 6, out, by_tens) - out);
    BOTH(lib::partial_sort(a, a + 4, a + N); return lib::fill_n(a + 4, N - 4, 0) - a);

    // libcu++ has no other sort, so these are held to its partial one.
    arrays ours[3] = {given, given, given};
    std::sort(ours[0].a, ours[0].a + N);
    std::stable_sort(ours[1].a, ours[1].a + N);
    std::nth_element(ours[2].a, ours[2].a + 4, ours[2].a + N);
    CHECK(theirs::equal(given.sorted, given.sorted + N, ours[0].a) && theirs::equal(given.sorted, given.sorted + N, ours[1].a));
    CHECK(ours[2].a[4] == given.sorted[4]);

    GIVES(lib::accumulate(a, a + N, 0.5f) * 2 + lib::reduce(a, a + N) + lib::inner_product(a, a + N, sorted, 1LL));
    BOTH(lib::iota(a, a + 3, -1); return lib::partial_sum(a, a + N, out) - out);
    BINARY(plus); BINARY(minus); BINARY(multiplies); BINARY(divides); BINARY(modulus); BINARY(bit_and); BINARY(bit_or);
    BINARY(bit_xor); BINARY(logical_and); BINARY(logical_or); BINARY(equal_to); BINARY(not_equal_to); BINARY(less);
    BINARY(less_equal); BINARY(greater); BINARY(greater_equal);
    GIVES(lib::bit_not<int>()(a[0]) + lib::logical_not<>()(a[1]) + lib::invoke(odd, a[2]));
    BOTH(record r{a[0]}; return lib::invoke(&record::twice, r) + lib::invoke(&record::n, &r));

    BOTH(int *at = a; lib::advance(at, 4); return lib::distance(lib::prev(at), lib::next(at, 2)));
    GIVES(lib::end(own.a) - lib::begin(own.a) + lib::size(own.out) + lib::empty(own.a) + *lib::data(own.sorted));
    GIVES(sizeof(typename lib::iterator_traits<const short *>::value_type) +
          lib::is_base_of_v<lib::input_iterator_tag, lib::iterator_traits<int *>::iterator_category> +
          2 * lib::is_base_of_v<lib::forward_iterator_tag, lib::bidirectional_iterator_tag> +
          4 * lib::is_base_of_v<lib::output_iterator_tag, lib::random_access_iterator_tag>);
    BOTH(lib::array<int, 3> x{a[0], a[1], a[2]}, y; y.fill(a[1]); x.swap(y);
         return (x < y) + 2 * (x >= y) + 4 * (x != y) + y.front() * y.back() + y.at(1) + lib::get<2>(y) + x.size());
    BOTH(auto p = lib::make_pair(a[0], a[1]); lib::pair<long, long> q = lib::make_pair(a[0], a[2]); lib::swap(p.first, p.second);
         return (lib::pair<long, long>(p) < q) + lib::get<1>(p) + lib::exchange(a[3], 0) + *lib::addressof(lib::as_const(a[4])));
    BOTH(auto t = lib::make_tuple(a[0], 2.5f, a[1]); lib::tie(out[0], lib::ignore, out[1]) = t;
         return (t < lib::make_tuple(a[0], 2.5, a[2])) + lib::get<float>(t) * 2 + lib::apply([](int x, float, int y) { return x - y; }, t));
    // The standard has this swap what the tuples refer to, and libcu++ 3.2 does otherwise.
    CHECK(WITH(std, auto x = lib::tie(a[0], a[1]), y = lib::tie(a[2], a[3]); lib::swap(x, y); return 0) ==
          WITH(theirs, lib::swap(a[0], a[2]); lib::swap(a[1], a[3]); return 0));
    GIVES(lib::is_rvalue_reference_v<lib::tuple_element_t<0, decltype(lib::forward_as_tuple(1, a[0]))>> +
          2 * lib::tuple_size_v<lib::tuple<int, char>>);
    GIVES(lib::make_index_sequence<5>::size() + lib::index_sequence_for<int, int>::size() + lib::to_underlying(scoped(3)) +
          lib::is_same_v<lib::make_integer_sequence<size_t, 3>, lib::index_sequence<0, 1, 2>> + lib::integer_sequence<int, 4>::size());
    GIVES(lib::to_integer<int>((~lib::byte(a[0]) << 3 | lib::byte(a[1]) >> 1) ^ (lib::byte(a[2]) & lib::byte(6))));
}

CHECKS
{
    unsigned state = one;
#pragma unroll 1
    for (int round = 0; round < 20 * one; round++) {
        arrays given = {};
        for (int i = 0; i < N; i++)
            given.sorted[i] = given.a[i] = 1 + (state = state * 1664525 + 1013904223) / 65536 % 30;
        theirs::partial_sort(given.sorted, given.sorted + N, given.sorted + N);
        compare(tally, given);
    }
}
