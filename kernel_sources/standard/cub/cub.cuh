// The toolkit's own also has the device-wide algorithms, which only the host can call. This has the parts that the
// source names.
#pragma once
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/thread/thread_load.cuh>
#include <cub/thread/thread_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#ifdef __KILN_NAMES_BlockAdjacentDifference
#include <cub/block/block_adjacent_difference.cuh>
#endif

#ifdef __KILN_NAMES_BlockDiscontinuity
#include <cub/block/block_discontinuity.cuh>
#endif

#ifdef __KILN_NAMES_BlockExchange
#include <cub/block/block_exchange.cuh>
#endif

#ifdef __KILN_NAMES_BlockHistogram
#include <cub/block/block_histogram.cuh>
#endif

#if defined(__KILN_NAMES_BlockLoad) || defined(__KILN_NAMES_LoadDirectBlocked) || \
    defined(__KILN_NAMES_LoadDirectStriped)
#include <cub/block/block_load.cuh>
#endif

#ifdef __KILN_NAMES_BlockMergeSort
#include <cub/block/block_merge_sort.cuh>
#endif

#ifdef __KILN_NAMES_BlockRadixRank
#include <cub/block/block_radix_rank.cuh>
#endif

#ifdef __KILN_NAMES_BlockRadixSort
#include <cub/block/block_radix_sort.cuh>
#endif

#ifdef __KILN_NAMES_BlockRunLengthDecode
#include <cub/block/block_run_length_decode.cuh>
#endif

#ifdef __KILN_NAMES_BlockShuffle
#include <cub/block/block_shuffle.cuh>
#endif

#if defined(__KILN_NAMES_BlockStore) || defined(__KILN_NAMES_StoreDirectBlocked) || \
    defined(__KILN_NAMES_StoreDirectStriped)
#include <cub/block/block_store.cuh>
#endif

#ifdef __KILN_NAMES_WarpExchange
#include <cub/warp/warp_exchange.cuh>
#endif

#ifdef __KILN_NAMES_WarpLoad
#include <cub/warp/warp_load.cuh>
#endif

#ifdef __KILN_NAMES_WarpMergeSort
#include <cub/warp/warp_merge_sort.cuh>
#endif

#ifdef __KILN_NAMES_WarpStore
#include <cub/warp/warp_store.cuh>
#endif
