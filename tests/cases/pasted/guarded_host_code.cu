#include "check.cuh"
#include <chrono>
#include <cstdio>
#include <iostream>
#include <vector>

constexpr int cube(int n) { return n * n * n; }
struct Span { int low, high; constexpr int length() const { return high - low; } };
__host__ __device__ inline int negated(int n) { return -n; }

CHECKS
{
    const int main = cube(2 * one);
    CHECK(main == 8 && Span{one, 4}.length() == 3 && negated(one) == -1);
}

#ifndef __CUDACC_RTC__
int main()
{
    std::vector<int> tally(2);
    check<<<1, 1>>>(tally.data(), 1);
}
#endif
