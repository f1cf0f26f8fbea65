#include "check.cuh"
#include <algorithm>
#include <functional>
#include <iterator>
#include <numeric>

CHECKS
{
    CHECK(std::min(one, 0) == 0 && std::max({1, 9 * one, 4}) == 9 && std::clamp(7 * one, 0, 5) == 5);
    CHECK(std::minmax(one, tally[1]).second == 1 && std::gcd(12 * one, -18) == 6 && std::lcm(4 * one, 6) == 12);

    int v[20], w[20];
    int *const end = std::end(v);
    std::iota(v, end, 0);
    std::transform(v, end, v, [=](int n) { return n * 7 * one % 20; });
    CHECK(*std::max_element(v, end) == 19 && std::min_element(v, end) == v && std::find(v, end, 14) == v + 2);
    std::copy(v, end, w);
    std::nth_element(w, w + 10, w + 20);
    CHECK(w[10] == 10);
    std::sort(v, end, std::greater<int>());
    std::reverse(v, end);
    CHECK(std::is_sorted(v, end) && v[7] == 7 && std::accumulate(v, end, 0) == 190 && std::size(v) == 20);
    CHECK(std::lower_bound(v, end, 4.5) == v + 5 && std::upper_bound(v, end, 19) == end && !std::binary_search(v, end, 20));
    CHECK(std::count_if(v, end, [](int n) { return n % 3 == 0; }) == 7 && std::inner_product(v, v + 4, v, 0) == 14);
    std::partial_sum(v, end, w);
    CHECK(w[4] == 10 && std::all_of(w, w + 20, [](int n) { return n >= 0; }));
    CHECK(std::rotate(v, v + 3, end) == end - 3 && v[0] == 3 && v[19] == 2);
    std::fill(v, v + 5, one);
    CHECK(std::unique(v, v + 7) == v + 3 && v[1] == 8 && std::distance(v, end) == 20);
    std::swap(v[0], v[1]);
    CHECK(v[0] == 8 && std::exchange(v[1], 5) == 1 && v[1] == 5);
}
