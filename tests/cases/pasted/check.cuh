// Each file here is device code as it is written for nvcc (with --expt-relaxed-constexpr), and checks its
// own results. `one` is 1, which the compiler cannot know. The tally is how many checks ran, and the first line to fail.
#pragma once

#define CHECKS __global__ void check(int *tally, int one)
#define CHECK(...) (tally[0]++, tally[1] = tally[1] || (__VA_ARGS__) ? tally[1] : __LINE__)
#define CHECK_NEAR(got, wanted) CHECK((got) - (wanted) <= 2e-5 && (wanted) - (got) <= 2e-5)
#define CHECK_TYPE(value, ...) CHECK(Same<decltype(value), __VA_ARGS__>::holds)

template <class, class> struct Same { enum { holds = 0 }; };
template <class A> struct Same<A, A> { enum { holds = 1 }; };
