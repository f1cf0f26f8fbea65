// A call as reduce_layers sees it, and whether that section takes it.
//
// The array is values[stacks][high][middle][low][layer]. `high` and `low` are the *far* reduced axes, and count the
// `layers` that are added element by element. Where the array ends in short rows, its last reduced axis is *near*: a
// layer is then slabs of `near_length` rows of `near_inner` columns. With no near axis, each slab is one element.
#pragma once

// clang-format off
#pragma kiln value has_near_axis = len(reduced) > 2 || kept[-1] * SIZE < 64 && reduced[-1] * kept[-1] * SIZE <= 1024
#pragma kiln value far_axes = len(reduced) - has_near_axis
#pragma kiln value layers = product(reduced[:far_axes])
#pragma kiln value near_length = has_near_axis ? reduced[-1] : 1
#pragma kiln value near_inner = has_near_axis ? kept[-1] : 1
#pragma kiln value near_area = near_length * near_inner
#pragma kiln value layer = kept[far_axes] * near_area

// One pass pays where the first of two would leave a sixteenth of the bytes or more. Each thread reads every layer, so
// there must be few of those, or threads enough to fill the GPU. Slabs that are a multiple of 31 columns apart would
// meet in one bank of shared memory, and ragged rows of over 32 bytes are added sooner in reduce_tiny's registers.
#pragma kiln value leaves_much = len(reduced) > 1 && length > 0 && length <= (SIZE < 4 ? 64 / SIZE : 16)
#pragma kiln value has_threads = layers <= 32 || layers <= 256 && product(kept) * near_length * SIZE >= 16 * 384 * sms
#pragma kiln value is_slow_near = near_length % 31 == 0 || near_inner == 1 && near_length > 32 && near_length % 16 != 0
#pragma kiln value suits_layers = leaves_much && far_axes <= 2 && has_threads && layer * SIZE >= 16 && \
                                  near_area * SIZE <= 1024 && !is_slow_near
// clang-format on
