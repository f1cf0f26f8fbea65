/* Works out a launch's shape, and holds it to the device's limits and the kernel's own. */
#include "runtime/launch.h"

#include "cuda/gpu_model.h"
#include <stdio.h>

enum { DEFAULT_THREADS = 256 };

typedef struct launch_extents {
    int64_t at[3];
} launch_extents;

typedef struct extents_text {
    char text[64];
} extents_text;

static launch_extents extents_of(kiln_dim dim)
{
    return (launch_extents){{dim.x, dim.y ? dim.y : 1, dim.z ? dim.z : 1}};
}

static int64_t volume(launch_extents size)
{
    return size.at[0] * size.at[1] * size.at[2];
}

__attribute__((cold)) static extents_text show(launch_extents size)
{
    extents_text out;
    snprintf(out.text, sizeof out.text, "%lldx%lldx%lld", (long long)size.at[0], (long long)size.at[1],
             (long long)size.at[2]);
    return out;
}

static bool is_given(kiln_dim dim)
{
    return (dim.x | dim.y | dim.z) != 0;
}

static inline kiln_status check_sign(const char *name, kiln_dim dim)
{
    if ((dim.x | dim.y | dim.z) < 0)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "%s %s has a negative side. Check the sum that gave it for overflow",
                    name, show(extents_of(dim)).text);
    return KILN_OK;
}

static kiln_status check_signs(const kiln_launch_desc *desc)
{
    TRY(check_sign("grid", desc->grid));
    TRY(check_sign("threads", desc->threads));
    TRY(check_sign("block", desc->block));
    TRY(check_sign("cluster", desc->cluster));
    if (is_given(desc->grid) && is_given(desc->threads))
        return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                    "a launch has both `grid` and `threads`. Give the blocks or the threads that they should cover");
    return KILN_OK;
}

/* The driver's figure for a loaded kernel, and else the compiler's. Only the driver knows those of PTX. */
static kiln_status get_resource(int *amount, const kiln_kernel *kernel, int attribute, int compiled)
{
    *amount = compiled;
    if (kernel->function)
        DRIVER(kernel->context, cuFuncGetAttribute, amount, attribute, kernel->function);
    return KILN_OK;
}

/* The most threads that a block of this kernel may have, for any reason. */
static kiln_status get_max_threads(int *threads, kiln_kernel *kernel)
{
    if ((*threads = atomic_load_explicit(&kernel->max_threads, memory_order_relaxed)))
        return KILN_OK;
    const kiln_kernel_info *info = &kernel->compiled->info;
    int bound = info->launch_bound ? info->launch_bound : GPU_BLOCK_THREADS;
    TRY(get_resource(threads, kernel, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                     MIN(gpu_threads_by_registers(info->registers), bound)));
    atomic_store_explicit(&kernel->max_threads, *threads, memory_order_relaxed);
    return KILN_OK;
}

static launch_extents default_block(const kiln_kernel *kernel, const kiln_launch_desc *desc, int max_threads)
{
    if (is_given(kernel->compiled->facts.required_block))
        return extents_of(kernel->compiled->facts.required_block);
    launch_extents threads = extents_of(desc->threads), block = {{1, 1, 1}};
    int64_t left = MIN(DEFAULT_THREADS, max_threads);
    bool is_flat = threads.at[1] == 1 && threads.at[2] == 1;
    const int64_t widest[3] = {is_flat ? DEFAULT_THREADS : 32, threads.at[2] > 1 ? 4 : DEFAULT_THREADS,
                               kernel->context->device.max_block.z};
    for (int axis = 0; axis < 3; axis++) {
        block.at[axis] = MAX(MIN(MIN(threads.at[axis], widest[axis]), left), 1);
        left /= block.at[axis];
    }
    return block;
}

static kiln_status check_block(const kiln_kernel *kernel, launch_extents block, int max_threads)
{
    const kiln_device_info *device = &kernel->context->device;
    const kiln_kernel_info *info = &kernel->compiled->info;
    launch_extents limit = extents_of(device->max_block), required = extents_of(kernel->compiled->facts.required_block);
    for (int axis = 0; axis < 3; axis++)
        if (block.at[axis] > limit.at[axis])
            return FAIL(KILN_ERROR_BLOCK_TOO_LARGE, "block %s: %c is %lld, and this GPU allows %lld. %s",
                        show(block).text, "xyz"[axis], (long long)block.at[axis], (long long)limit.at[axis],
                        block.at[axis] <= limit.at[0] ? "Put the long side in x" : "Use more blocks of fewer threads");
    long long threads = volume(block);
    if (threads == 0)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "block %s has no threads. Make x at least 1", show(block).text);
    if (required.at[0] && memcmp(&block, &required, sizeof block) != 0)
        return FAIL(threads > volume(required) ? KILN_ERROR_BLOCK_TOO_LARGE : KILN_ERROR_INVALID_ARGUMENT,
                    "block %s: %s is compiled for a block of exactly %s. Launch it with that", show(block).text,
                    info->name, show(required).text);
    if (info->launch_bound && threads > info->launch_bound)
        return FAIL(KILN_ERROR_BLOCK_TOO_LARGE,
                    "block %s has %lld threads, and the __launch_bounds__ of %s allow %d. Use a smaller block, or "
                    "raise the bound",
                    show(block).text, threads, info->name, info->launch_bound);
    if (threads > device->max_threads_per_block)
        return FAIL(KILN_ERROR_BLOCK_TOO_LARGE,
                    "block %s has %lld threads, and this GPU allows %d. Use more blocks of fewer threads",
                    show(block).text, threads, device->max_threads_per_block);
    if (threads <= max_threads)
        return KILN_OK;
    int registers;
    TRY(get_resource(&registers, kernel, CU_FUNC_ATTRIBUTE_NUM_REGS, info->registers));
    if (threads <= gpu_threads_by_registers(registers))
        return FAIL(KILN_ERROR_BLOCK_TOO_LARGE,
                    "block %s has %lld threads, and %s is compiled for at most %d. Use a smaller block",
                    show(block).text, threads, info->name, max_threads);
    return FAIL(KILN_ERROR_BLOCK_TOO_LARGE,
                "block %s has %lld threads, and %s allows %d: each takes %d of a block's %d registers. Use a "
                "smaller block, or give the kernel __launch_bounds__(%lld)",
                show(block).text, threads, info->name, max_threads, registers, device->max_registers_per_block,
                threads);
}

static kiln_status check_cluster(const kiln_kernel *kernel, launch_extents cluster)
{
    const kiln_device_info *device = &kernel->context->device;
    const cluster_rules *rules = &kernel->compiled->facts.cluster_rules;
    launch_extents required = extents_of(kernel->compiled->facts.required_cluster);
    bool is_one_block = cluster.at[0] == 1 && cluster.at[1] == 1 && cluster.at[2] == 1;
    if (device->compute_capability < GPU_FIRST_WITH_CLUSTERS && !is_one_block)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "clusters need sm_%d or later, and this GPU is %s. Launch with none",
                    GPU_FIRST_WITH_CLUSTERS, device->architecture);
    if (required.at[0] && memcmp(&cluster, &required, sizeof cluster) != 0)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                    "cluster %s: the %s of %s gives clusters of %s. Leave the cluster out of the launch",
                    show(cluster).text, rules->grid_counts_clusters ? "__block_size__" : "__cluster_dims__",
                    kernel->compiled->info.name, show(required).text);
    if (cluster.at[0] == 0 || MAX(cluster.at[0], MAX(cluster.at[1], cluster.at[2])) > GPU_CLUSTER_BLOCKS ||
        volume(cluster) > GPU_CLUSTER_BLOCKS)
        return FAIL(KILN_ERROR_GRID_TOO_LARGE, "cluster %s: a cluster has from 1 to %d blocks. Use a smaller one",
                    show(cluster).text, GPU_CLUSTER_BLOCKS);
    if (rules->max_blocks && volume(cluster) > rules->max_blocks)
        return FAIL(KILN_ERROR_GRID_TOO_LARGE,
                    "cluster %s has %lld blocks, and the __launch_bounds__ of %s allow %u. Use a smaller cluster, or "
                    "raise the third bound",
                    show(cluster).text, (long long)volume(cluster), kernel->compiled->info.name, rules->max_blocks);
    return KILN_OK;
}

static kiln_status settle_cluster(launch_extents *cluster, const kiln_kernel *kernel, kiln_dim given)
{
    const kernel_facts *facts = &kernel->compiled->facts;
    kiln_dim wanted = is_given(given) ? given : facts->required_cluster;
    if (is_given(wanted))
        return check_cluster(kernel, *cluster = extents_of(wanted));
    *cluster = (launch_extents){{1, 1, 1}};
    if (facts->cluster_rules.is_needed)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                    "%s has __cluster_dims__ with no sizes, and the launch has no cluster. Give it one (`cluster`, "
                    "--cluster or a `cluster` line)",
                    kernel->compiled->info.name);
    return KILN_OK;
}

/* The fewest whole clusters that cover the threads. */
static launch_extents covering_grid(launch_extents threads, launch_extents block, launch_extents cluster)
{
    launch_extents grid;
    for (int axis = 0; axis < 3; axis++)
        grid.at[axis] =
            threads.at[axis]
                ? (int64_t)MIN((uint64_t)((threads.at[axis] - 1) / (block.at[axis] * cluster.at[axis]) + 1) *
                                   (uint64_t)cluster.at[axis],
                               INT64_MAX)
                : 0;
    return grid;
}

/* In blocks. Under __block_size__ a launch's grid counts clusters, as it does in CUDA C++. */
static launch_extents grid_of(const kiln_launch_desc *desc, launch_extents block, launch_extents cluster,
                              bool counts_clusters)
{
    if (is_given(desc->threads))
        return covering_grid(extents_of(desc->threads), block, cluster);
    launch_extents grid = extents_of(desc->grid);
    for (int axis = 0; counts_clusters && axis < 3; axis++)
        grid.at[axis] = MIN(grid.at[axis], INT64_MAX / GPU_CLUSTER_BLOCKS) * cluster.at[axis];
    return grid;
}

static kiln_status check_grid(const kiln_kernel *kernel, launch_extents grid, launch_extents cluster)
{
    launch_extents limit = extents_of(kernel->context->device.max_grid);
    for (int axis = 0; axis < 3; axis++) {
        if (grid.at[axis] > limit.at[axis])
            return FAIL(KILN_ERROR_GRID_TOO_LARGE, "grid %s: %c is %lld, and this GPU allows %lld. %s", show(grid).text,
                        "xyz"[axis], (long long)grid.at[axis], (long long)limit.at[axis],
                        grid.at[axis] <= limit.at[0] ? "Put the long side in x, or loop over it in the kernel"
                                                     : "Give each block more to do");
        if (cluster.at[axis] > 1 && grid.at[axis] % cluster.at[axis] != 0)
            return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                        "grid %s is not a whole number of %s clusters. Round %c up to a multiple of %lld",
                        show(grid).text, show(cluster).text, "xyz"[axis], (long long)cluster.at[axis]);
    }
    return KILN_OK;
}

static kiln_status allow_shared_memory(kiln_kernel *kernel, size_t dynamic)
{
    if (dynamic <= (size_t)kernel->dynamic_allowed)
        return KILN_OK;
    const kiln_kernel_info *info = &kernel->compiled->info;
    int limit = kernel->context->device.max_shared_bytes, fixed;
    TRY(get_resource(&fixed, kernel, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, info->static_shared_bytes));
    if (dynamic > (size_t)MAX(limit - fixed, 0))
        return FAIL(KILN_ERROR_SHARED_TOO_LARGE,
                    "%s was given %zu bytes of dynamic shared memory and has %d of static, and this GPU allows a block "
                    "%d in all. Use smaller tiles",
                    info->name, dynamic, fixed, limit);
    bool opts_in = (int)dynamic + fixed > GPU_SHARED_WITHOUT_OPT_IN;
    /* It always asks for the most, so that no host thread lowers a limit that another relies on. */
    if (opts_in && kernel->function)
        DRIVER(kernel->context, cuFuncSetAttribute, kernel->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
               limit - fixed);
    kernel->dynamic_allowed = (opts_in ? limit : GPU_SHARED_WITHOUT_OPT_IN) - fixed;
    return KILN_OK;
}

kiln_status launch_move(launch *launch, kiln_kernel *kernel)
{
    launch->kernel = kernel;
    return allow_shared_memory(kernel, launch->shared_bytes);
}

kiln_status kiln_kernel_get_occupancy(int *blocks, kiln_kernel *kernel, int block_threads, size_t shared_bytes)
{
    GIVEN(blocks);
    GIVEN(kernel);
    ENTER(kernel->context);
    if (block_threads < 1)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "a block of %d threads has no occupancy. Ask about 1 or more",
                    block_threads);
    TRY(allow_shared_memory(kernel, shared_bytes));
    DRIVER(kernel->context, cuOccupancyMaxActiveBlocksPerMultiprocessor, blocks, kernel->function, block_threads,
           shared_bytes);
    return KILN_OK;
}

static kiln_status check_all_resident(kiln_kernel *kernel, launch_extents grid, launch_extents block,
                                      size_t shared_bytes)
{
    int each = 0, multiprocessors = kernel->context->device.multiprocessors;
    TRY(kiln_kernel_get_occupancy(&each, kernel, (int)volume(block), shared_bytes));
    if (volume(grid) > (int64_t)each * multiprocessors)
        return FAIL(KILN_ERROR_GRID_TOO_LARGE,
                    "grid %s has %lld blocks, and a cooperative launch needs all of them running at once: %d fit (%d "
                    "on each of %d multiprocessors). Use fewer, and loop in the kernel",
                    show(grid).text, (long long)volume(grid), each * multiprocessors, each, multiprocessors);
    return KILN_OK;
}

kiln_status launch_fit(launch *launch, kiln_kernel *kernel, const kiln_launch_desc *desc)
{
    const kernel_facts *facts = &kernel->compiled->facts;
    int max_threads;
    TRY(check_signs(desc));
    TRY(get_max_threads(&max_threads, kernel));
    launch_extents block = is_given(desc->block) ? extents_of(desc->block) : default_block(kernel, desc, max_threads);
    TRY(check_block(kernel, block, max_threads));

    launch_extents cluster;
    bool counts_clusters = facts->cluster_rules.grid_counts_clusters;
    TRY(settle_cluster(&cluster, kernel, desc->cluster));
    /* Hand-written PTX can give a cubin the same attributes as __block_size__ does, and a grid of blocks. */
    if (counts_clusters && is_given(desc->threads) && facts->cluster_rules.are_inferred && volume(cluster) > 1)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                    "%s has clusters of %s, and without its PTX Kiln cannot tell whether its grid counts them or "
                    "blocks. Give `grid` and not `threads`",
                    kernel->compiled->info.name, show(cluster).text);
    launch_extents grid = grid_of(desc, block, cluster, counts_clusters);
    *launch = (struct launch){.kernel = kernel, .is_empty = grid.at[0] == 0};
    if (launch->is_empty)
        return KILN_OK;

    TRY(check_grid(kernel, grid, cluster));
    TRY(allow_shared_memory(kernel, desc->shared_bytes));
    if (desc->cooperative && kernel->function)
        TRY(check_all_resident(kernel, grid, block, desc->shared_bytes));
    bool states_cluster = is_given(desc->cluster) && !is_given(facts->required_cluster) &&
                          kernel->context->device.compute_capability >= GPU_FIRST_WITH_CLUSTERS;
    for (int axis = 0; axis < 3; axis++) {
        launch->grid[axis] = (unsigned)grid.at[axis];
        launch->driver_grid[axis] = (unsigned)(counts_clusters ? grid.at[axis] / cluster.at[axis] : grid.at[axis]);
        launch->block[axis] = (unsigned)block.at[axis];
        launch->cluster[axis] = states_cluster ? (unsigned)cluster.at[axis] : 0;
    }
    launch->shared_bytes = (unsigned)desc->shared_bytes;
    launch->cooperative = desc->cooperative;
    /* Only a kernel that waits for the previous one may start early. Code that was compiled for a GPU before sm_90 has
     * no such wait, even where the driver compiles it again for this one. Graphs know of early starts from CUDA 12.3.
     */
    launch->early =
        desc->early && facts->awaits_previous != WAITS_NEVER && kernel->context->device.driver_version >= 12030;
    launch->may_overtake = launch->early && facts->awaits_previous != WAITS_AT_ONCE;
    return KILN_OK;
}

/* Turns the thread's diagnostic into a warning, once for each kernel, unless the launch is checked. */
static kiln_status warn_unless_checked(kiln_kernel *kernel, launch_warning warning, kiln_status status)
{
    if (kernel->artifact->guards.size > 0)
        return status;
    if (launch_is_first_warning(kernel, warning))
        log_warning(&kernel->context->settings.logger, kiln_status_id(status), (location){0}, "%s", error_text());
    return KILN_OK;
}

static kiln_status report_unread_axis(kiln_kernel *kernel, launch_extents size, bool is_grid)
{
    const kernel_facts *facts = &kernel->compiled->facts;
    uint32_t unread = is_grid ? facts->unread_block_axes : facts->unread_thread_axes;
    launch_warning warning = is_grid ? WARNED_OF_GRID : WARNED_OF_BLOCK;
    for (int axis = 0; axis < 3 && !(kernel->warned & warning); axis++)
        if (size.at[axis] > 1 && unread >> axis & 1)
            return warn_unless_checked(
                kernel, warning,
                FAIL(KILN_ERROR_UNUSED_DIMENSION,
                     "%s %s: %s never reads %s.%c, so the %lld %s along %c all do the same work. %s",
                     is_grid ? "grid" : "block", show(size).text, kernel->compiled->info.name,
                     is_grid ? "blockIdx" : "threadIdx", "xyz"[axis], (long long)size.at[axis],
                     is_grid ? "blocks" : "threads", "xyz"[axis],
                     axis > 0 && !(unread & 1) ? "Put them in x, or use that index in the kernel"
                                               : "Make that side 1, or use that index in the kernel"));
    return KILN_OK;
}

static kiln_status check_shared_is_given(kiln_kernel *kernel, size_t dynamic)
{
    const char *array = kernel->compiled->facts.dynamic_shared;
    if (dynamic > 0 || !array || !*array || kernel->warned & WARNED_OF_SHARED)
        return KILN_OK;
    return warn_unless_checked(
        kernel, WARNED_OF_SHARED,
        FAIL(KILN_ERROR_NO_SHARED_MEMORY,
             "%s uses `extern __shared__ %s[]`, and the launch gives it 0 bytes. Give the array's size as the launch's "
             "shared memory, or in a contract's `shared` line",
             kernel->compiled->info.name, array));
}

kiln_status launch_plan(launch *launch, kiln_kernel *kernel, const kiln_launch_desc *desc)
{
    TRY(launch_fit(launch, kernel, desc));
    if (launch->is_empty)
        return KILN_OK;
    launch_extents block = {{launch->block[0], launch->block[1], launch->block[2]}};
    launch_extents grid = {{launch->grid[0], launch->grid[1], launch->grid[2]}};
    TRY(report_unread_axis(kernel, block, false));
    TRY(report_unread_axis(kernel, grid, true));
    return check_shared_is_given(kernel, desc->shared_bytes);
}
