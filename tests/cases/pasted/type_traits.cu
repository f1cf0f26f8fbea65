#include "check.cuh"
#include <type_traits>
using namespace std;

enum class Side : unsigned char { left };
struct Base {};
struct Derived : Base { __device__ Derived(int) {} __device__ Derived(const Derived &) {} };
struct Half { short bits; };
namespace std { template <> struct is_floating_point<Half> : true_type {}; }

template <class T, enable_if_t<is_integral<T>::value, int> = 0> __device__ int pick(T) { return 1; }
template <class T> __device__ typename enable_if<is_floating_point_v<T>, int>::type pick(T) { return 2; }
template <class, class = void> struct HasX : false_type {};
template <class T> struct HasX<T, void_t<decltype(declval<T>().x)>> : true_type {};

CHECKS
{
    CHECK(pick(one) == 1 && pick(1.0f) == 2 && pick(Half()) == 2 && HasX<float2>() && !HasX<int>());
    CHECK(is_integral_v<const bool> && !is_integral_v<Side> && is_signed_v<float> && is_unsigned_v<size_t>);
    CHECK(!is_signed_v<Base> && is_pointer_v<int *const> && !is_pointer_v<int[2]> && is_array_v<int[]>);
    CHECK(is_function_v<int(int)> && !is_function_v<int &> && is_scalar_v<Side> && !is_scalar_v<void>);
    CHECK(is_base_of_v<Base, Derived> && is_convertible_v<int, Derived> && !is_convertible_v<Side, int>);
    CHECK(is_trivially_copyable_v<float4> && !is_trivially_copyable_v<Derived> && is_empty_v<Base>);
    CHECK(is_constructible_v<Derived, int> && !is_default_constructible_v<Derived> && !is_copy_assignable_v<const int>);
    CHECK(rank_v<int[2][3]> == 2 && extent_v<int[2][3], 1> == 3 && alignment_of_v<float4> == 16);
    CHECK(conjunction_v<true_type, true_type> && !conjunction_v<true_type, false_type> && disjunction_v<false_type, true_type>);
    CHECK(is_same_v<decay_t<const int (&)[2]>, const int *> && is_same_v<remove_pointer_t<const int *const>, const int>);
    CHECK(is_same_v<make_unsigned_t<const long long>, const unsigned long long> && is_same_v<make_signed_t<Side>, signed char>);
    CHECK(is_same_v<common_type_t<char, unsigned, float>, float> && is_same_v<underlying_type_t<Side>, unsigned char>);
    CHECK(is_same_v<add_lvalue_reference_t<void>, void> && is_same_v<remove_all_extents_t<int[2][3]>, int>);
    auto twice = [](int n) { return 2.0 * n; };
    CHECK(is_same_v<invoke_result_t<decltype(twice), int>, double> && !is_invocable_v<decltype(twice), Base> && twice(one) == 2);
}
