#include "check.cuh"
#include <array>
#include <cstddef>
#include <tuple>
#include <utility>

__device__ std::tuple<int, float> split(float x) { return {int(x), x - int(x)}; }
template <size_t... i> __device__ int sum_of(std::index_sequence<i...>) { return (0 + ... + i); }
constexpr std::array<int, 3> primes = {2, 3, 5};

CHECKS
{
    std::array<int, 4> values{{one, 2}};
    values.back() = 7;
    int sum = 0;
    for (int value : values)
        sum += value;
    CHECK(sum == 10 && values.size() == 4 && values[2] == 0 && std::get<3>(values) == 7 && sizeof values == 16);
    const auto [a, b, c, d] = values;
    constexpr int last = primes[2];
    CHECK(a + b + c + d == 10 && last == 5 && std::tuple_size<decltype(values)>::value == 4);

    auto [whole, part] = split(2.5f * one);
    CHECK(whole == 2 && part == 0.5f);
    std::tie(whole, std::ignore) = split(7);
    std::tie(sum, part) = std::make_pair(3, 4.0f);
    CHECK(whole == 7 && sum == 3 && part == 4 && std::get<float>(split(1.25f)) == 0.25f);
    CHECK(std::make_tuple(1, 2) < std::make_tuple(one, 3) && std::make_tuple(1, 2.0) != std::make_tuple(one, 2.5));
    CHECK(std::apply([](int x, float y) { return x + y; }, split(1.5f)) == 1.5f);
    std::tuple<char, int> laid_out;
    CHECK((char *)&std::get<0>(laid_out) - (char *)&laid_out == 4 && std::get<1>(laid_out) == 0);

    std::pair<int, float> entry = std::make_pair(one, 2);
    CHECK(entry.first == 1 && std::get<1>(entry) == 2 && entry <= entry && !(entry > entry));
    CHECK(sum_of(std::make_index_sequence<101>()) == 5050 && sum_of(std::index_sequence_for<>()) == 0);
    CHECK(std::to_integer<int>(std::byte(one) << 3 | std::byte(1)) == 9);
}
