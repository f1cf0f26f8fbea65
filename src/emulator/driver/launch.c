/* Launches. As on a GPU, a launch succeeds even if its kernel faults, and the calls that follow report the fault. */
#include "emulator/driver/exports.h"

/* On one multiprocessor at once, where the launch has clusters. Measured on an H200. */
enum { MOST_CLUSTERED_BLOCKS = 8 };

static bool same_extents(const uint32_t a[3], const uint32_t b[3])
{
    return memcmp(a, b, 3 * sizeof *a) == 0;
}

static bool fits(const uint32_t extents[3], uint32_t x, uint32_t y, uint32_t z)
{
    return extents[0] - 1 < x && extents[1] - 1 < y && extents[2] - 1 < z;
}

static CUresult read_attributes(grid_request *request, const CUlaunchConfig *config)
{
    VALID(config->numAttrs == 0 || config->attrs);
    for (unsigned i = 0; i < config->numAttrs; i++) {
        const CUlaunchAttribute *attribute = &config->attrs[i];
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
            request->cooperative = attribute->value.cooperative;
        } else if (attribute->id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
            REQUIRE(attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, CUDA_ERROR_NOT_SUPPORTED);
            REQUIRE(emulator.gpu->compute_capability >= GPU_FIRST_WITH_CLUSTERS, CUDA_ERROR_INVALID_CLUSTER_SIZE);
            memcpy(request->cluster, &attribute->value.clusterDim, sizeof request->cluster);
            request->explicit_cluster = true;
        }
    }
    return CUDA_SUCCESS;
}

static CUresult settle_cluster(grid_request *request)
{
    const ptx_function *source = request->kernel->source;
    if (source->required_cluster[0]) {
        REQUIRE(!request->explicit_cluster || same_extents(request->cluster, source->required_cluster),
                CUDA_ERROR_INVALID_CLUSTER_SIZE);
        memcpy(request->cluster, source->required_cluster, sizeof request->cluster);
        request->explicit_cluster = true;
    }
    uint32_t most =
        source->max_cluster_blocks ? MIN(source->max_cluster_blocks, GPU_CLUSTER_BLOCKS) : GPU_CLUSTER_BLOCKS;
    bool valid = fits(request->cluster, most, most, most) && volume(request->cluster) <= most &&
                 (request->explicit_cluster || !source->explicit_cluster);
    for (int axis = 0; axis < 3; axis++)
        REQUIRE(valid && request->grid[axis] % request->cluster[axis] == 0, CUDA_ERROR_INVALID_CLUSTER_SIZE);
    return CUDA_SUCCESS;
}

/* Under .blocksareclusters, the grid of a launch counts clusters. NVIDIA's driver then holds the blocks along y and z
 * to the limit as if they were clusters too. */
static CUresult count_blocks(grid_request *request)
{
    const ptx_function *source = request->kernel->source;
    for (int axis = 0; source->blocks_are_clusters && axis < 3; axis++) {
        uint32_t side = source->required_cluster[axis];
        VALID(!__builtin_mul_overflow(request->grid[axis], side, &request->grid[axis]));
        VALID(axis == 0 || (uint64_t)request->grid[axis] * side <= GPU_GRID_HEIGHT);
    }
    return CUDA_SUCCESS;
}

static CUresult check_shape(grid_request *request, CUfunction function)
{
    const uint32_t *required = request->kernel->source->required_threads;
    VALID(fits(request->grid, INT32_MAX, GPU_GRID_HEIGHT, GPU_GRID_HEIGHT));
    VALID(fits(request->block, GPU_BLOCK_THREADS, GPU_BLOCK_THREADS, GPU_BLOCK_DEPTH));
    VALID(!required[0] || same_extents(request->block, required));
    uint32_t threads = volume(request->block);
    REQUIRE(threads > function_launch_bound(function) || threads <= function_max_threads(function),
            CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    uint32_t each = function_blocks_per_multiprocessor(function, threads, request->dynamic_shared_bytes);
    VALID(each > 0);
    CHECK(settle_cluster(request));
    request->resident_blocks =
        (uint32_t)emulator.gpu->multiprocessors * (request->explicit_cluster ? MIN(each, MOST_CLUSTERED_BLOCKS) : each);
    REQUIRE(!request->cooperative ||
                (uint64_t)request->grid[0] * request->grid[1] * request->grid[2] <= request->resident_blocks,
            CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    return CUDA_SUCCESS;
}

static CUresult gather_parameters(grid_request *request, arena *arena, void **parameters)
{
    const signature *signature = &request->kernel->signature;
    REQUIRE(request->parameters = NEW(arena, char, request->kernel->parameter_bytes), CUDA_ERROR_OUT_OF_MEMORY);
    for (size_t i = 0; i < signature->count; i++) {
        VALID(parameters && parameters[i]);
        memcpy(request->parameters + signature->items[i].offset, parameters[i], signature->items[i].size);
    }
    return CUDA_SUCCESS;
}

static bool (*is_interrupted)(void);

/* On the emulator a launch returns only when its kernel ends. A program that handles Ctrl-C itself sets this function
 * to end it sooner. */
__attribute__((visibility("default"))) void kiln_emulator_set_interrupt(bool (*function)(void));
void kiln_emulator_set_interrupt(bool (*function)(void))
{
    LOCK(&emulator.mutex);
    is_interrupted = function;
}

static CUresult run_launch(const command *launch)
{
    count_command(0);
    return grid_run(&launch->request, &emulator.clock, &emulator.fault) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra)
{
    IN_CONTEXT();
    VALID(config);
    REQUIRE(!extra, CUDA_ERROR_NOT_SUPPORTED);
    CHECK(check_object(function, OBJECT_FUNCTION));
    CHECK(check_stream(config->hStream));
    grid_request request = {
        .program = function->program,
        .kernel = function->kernel,
        .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
        .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
        .cluster = {1, 1, 1},
        .dynamic_shared_bytes = config->sharedMemBytes,
        .device = current_device(),
        .is_interrupted = is_interrupted,
    };
    ARENA(scratch);
    CHECK(read_attributes(&request, config));
    CHECK(count_blocks(&request));
    CHECK(check_shape(&request, function));
    CHECK(gather_parameters(&request, &scratch, parameters));
    return stream_submit(config->hStream, &(command){run_launch, request.kernel->parameter_bytes, .function = function,
                                                     .request = request});
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **parameters,
                        void **extra)
{
    CUlaunchConfig config = {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream};
    return cuLaunchKernelEx(&config, function, parameters, extra);
}
