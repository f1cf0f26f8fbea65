// NULL, size_t and ptrdiff_t are built in.
#pragma once

#define offsetof(type, member) ((size_t)__INTADDR__(&((type *)0)->member))
typedef long double max_align_t;
