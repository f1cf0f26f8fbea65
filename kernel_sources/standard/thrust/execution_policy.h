// Thrust's algorithms as one thread runs them. Its own headers need the host's library, so this stands in for them all.
#pragma once
#include <standard/algorithm>
#include <standard/iterator>
#include <standard/numeric>
#include <standard/tuple>

namespace __kiln_thrust
{
using std::distance;
using std::divides;
using std::equal_to;
using std::get;
using std::greater;
using std::greater_equal;
using std::less;
using std::less_equal;
using std::make_pair;
using std::make_tuple;
using std::max;
using std::min;
using std::minus;
using std::multiplies;
using std::negate;
using std::pair;
using std::plus;
using std::swap;
using std::tie;
using std::tuple;

template <class _Tp = void> struct minimum {
    constexpr _Tp operator()(const _Tp &__a, const _Tp &__b) const { return std::min(__a, __b); }
};
template <> struct minimum<void> {
    template <class _Up> constexpr _Up operator()(const _Up &__a, const _Up &__b) const { return std::min(__a, __b); }
};
template <class _Tp = void> struct maximum {
    constexpr _Tp operator()(const _Tp &__a, const _Tp &__b) const { return std::max(__a, __b); }
};
template <> struct maximum<void> {
    template <class _Up> constexpr _Up operator()(const _Up &__a, const _Up &__b) const { return std::max(__a, __b); }
};

enum __policy { seq, device };

#define __KILN_SEQUENTIAL(__name, __as)                                                                        \
    template <class... _Args> auto __name(__policy, _Args... __arguments)->decltype(std::__as(__arguments...)) \
    {                                                                                                          \
        return std::__as(__arguments...);                                                                      \
    }
#define __KILN_SAME(__name) __KILN_SEQUENTIAL(__name, __name)
__KILN_SAME(all_of);
__KILN_SAME(any_of);
__KILN_SAME(binary_search);
__KILN_SAME(copy);
__KILN_SAME(copy_if);
__KILN_SAME(copy_n);
__KILN_SAME(count);
__KILN_SAME(count_if);
__KILN_SAME(equal);
__KILN_SAME(equal_range);
__KILN_SAME(fill);
__KILN_SAME(fill_n);
__KILN_SAME(find);
__KILN_SAME(find_if);
__KILN_SAME(for_each);
__KILN_SAME(generate);
__KILN_SAME(inner_product);
__KILN_SAME(is_sorted);
__KILN_SAME(lower_bound);
__KILN_SAME(max_element);
__KILN_SAME(merge);
__KILN_SAME(min_element);
__KILN_SAME(none_of);
__KILN_SAME(reduce);
__KILN_SAME(remove_if);
__KILN_SAME(replace);
__KILN_SAME(reverse);
__KILN_SAME(sort);
__KILN_SAME(stable_sort);
__KILN_SAME(swap_ranges);
__KILN_SAME(transform);
__KILN_SAME(unique);
__KILN_SAME(upper_bound);
__KILN_SEQUENTIAL(inclusive_scan, partial_sum);
#undef __KILN_SAME
#undef __KILN_SEQUENTIAL

template <class _It> using __value_t = typename std::iterator_traits<_It>::value_type;

template <class _It, class _Tp = __value_t<_It>>
void sequence(__policy, _It __first, _It __last, _Tp __start = 0, _Tp __step = 1)
{
    for (ptrdiff_t __i = 0; __i < __last - __first; __i++)
        __first[__i] = __start + __step * _Tp(__i);
}

template <class _It, class _Out, class _Tp = __value_t<_It>, class _Add = plus<>>
_Out exclusive_scan(__policy, _It __first, _It __last, _Out __out, _Tp __sum = {}, _Add __add = {})
{
    while (__first != __last) {
        _Tp __before = std::exchange(__sum, __add(__sum, *__first++));
        *__out++ = __before;
    }
    return __out;
}

template <class _It, class _Fn, class _Tp, class _Add>
_Tp transform_reduce(__policy, _It __first, _It __last, _Fn __f, _Tp __sum, _Add __add)
{
    while (__first != __last)
        __sum = __add(__sum, __f(*__first++));
    return __sum;
}

template <class _It, class _Other, class _Less = less<>>
void stable_sort_by_key(__policy, _It __keys, _It __last, _Other __values, _Less __less = {})
{
    for (ptrdiff_t __i = 1; __i < __last - __keys; __i++)
        for (ptrdiff_t __k = __i; __k > 0 && __less(__keys[__k], __keys[__k - 1]); __k--) {
            swap(__keys[__k], __keys[__k - 1]);
            swap(__values[__k], __values[__k - 1]);
        }
}
template <class... _Args> void sort_by_key(__policy __how, _Args... __arguments)
{
    stable_sort_by_key(__how, __arguments...);
}
} // namespace __kiln_thrust

// Where CUB brings in a part of the real Thrust, look-up finds that first.
namespace thrust
{
using namespace __kiln_thrust;
}
