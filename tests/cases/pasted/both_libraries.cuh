CHECKS
{
    CHECK(cuda::std::numeric_limits<int64_t>::max() == INT64_MAX && std::numeric_limits<float>::max() == FLT_MAX);
    CHECK(std::is_same<cuda::std::uint64_t, std::uint64_t>::value && cuda::std::is_integral<uint8_t>::value);
    const auto [a, b] = std::array<int, 2>{one, 2};
    auto [c, d] = cuda::std::make_pair(3, 4);
    CHECK(a + b + c + d == 10 && std::get<1>(std::make_tuple(a, b)) == 2 && INT_MIN < 0);
}
