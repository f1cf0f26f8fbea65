// A call as reduce_layers sees it, and whether that section takes it.
//
// The array is values[stacks][high][middle][low][layer]. `high` and `low` are the *far* reduced axes, and count the
// `layers` that are added element by element. Where the array ends in short rows, its last reduced axis is *near*: a
// layer is then slabs of `near_length` rows of `near_inner` columns. With no near axis, each slab is one element.
#pragma once

// clang-format off
#pragma kiln value has_near_axis = len(reduced) > 2 || kept[-1] * SIZE < 64 && reduced[-1] * kept[-1] * SIZE <= 2048
#pragma kiln value far_axes = len(reduced) - has_near_axis
#pragma kiln value layers = product(reduced[:far_axes])
#pragma kiln value near_length = has_near_axis ? reduced[-1] : 1
#pragma kiln value near_inner = has_near_axis ? kept[-1] : 1
#pragma kiln value near_area = near_length * near_inner
#pragma kiln value layer = kept[far_axes] * near_area

// Many layers are cut into up to four `shares`, each for its own threads, as a long walk leaves memory idle at the end
// of the grid. Four shares of large totals would not fit in shared memory.
#pragma kiln value most_shares = IS_EXTREME || column_bytes > 4 * SIZE ? 1 : 4
#pragma kiln value share_layers = round_up(ceil_div(layers, min(max(layers / 24, 1), most_shares)), 4)
#pragma kiln value shares = ceil_div(layers, share_layers)

// One pass pays where the first of two would leave about a tenth of the bytes or more. There must be few layers to a
// thread, or threads enough to fill the GPU. Slabs that are a multiple of 31 columns apart would meet in one bank of
// shared memory, and ragged rows of over 32 bytes are added sooner in reduce_tiny's registers.
#pragma kiln value leaves_much = len(reduced) > 1 && length > 0 && length <= (SIZE == 1 ? 64 : SIZE == 2 ? 52 : 32)
#pragma kiln value has_threads = share_layers <= 32 || \
                                 layers <= 256 && product(kept) * near_length * SIZE * shares >= 16 * 384 * sms
#pragma kiln value is_slow_near = near_length % 31 == 0 || \
                                  SIZE == 1 && near_inner == 1 && near_length > 32 && near_length % 16 != 0
#pragma kiln value suits_layers = leaves_much && far_axes <= 2 && has_threads && layer * SIZE >= 16 && \
                                  near_area * SIZE <= 2048 && !is_slow_near
// clang-format on
