#include "runtime/image.h"

#include "base/embedded.h"
#include "cuda/fatbin.h"
#include "cuda/gpu_model.h"
#include "ptx/symbol.h"
#include <elf.h>

typedef struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t body_size;
} fatbin_header;

typedef struct loaded_image {
    const kiln_context *context;
    CUmodule handle;
} loaded_image;

static void unload(void *resource)
{
    const loaded_image *loaded = resource;
    ENTER_TO_RELEASE(loaded->context);
    BESIDE_CAPTURE(loaded->context);
    loaded->context->driver.cuModuleUnload(loaded->handle);
}

static bool is_refusal(CUresult result)
{
    return result == CUDA_ERROR_NO_BINARY_FOR_GPU || result == CUDA_ERROR_INVALID_IMAGE ||
           result == CUDA_ERROR_INVALID_PTX || result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION ||
           result == CUDA_ERROR_NOT_SUPPORTED || result == CUDA_ERROR_INVALID_SOURCE;
}

static kiln_status load_ptx(CUmodule *handle, kiln_context *context, bytes ptx, const char *name)
{
    const kiln_device_info *device = &context->device;
    char log[4096] = "";
    int options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)(sizeof log - 1)};
    CUresult result = context->driver.cuModuleLoadDataEx(handle, ptx.data, COUNT(options), options, values);
    if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
        return FAIL(KILN_ERROR_DRIVER,
                    "the PTX of %s is newer than this driver, which runs CUDA %d.%d. Update the driver, or compile "
                    "with an NVRTC that old",
                    name, device->driver_version / 1000, device->driver_version % 1000 / 10);
    if (is_refusal(result))
        return FAIL(KILN_ERROR_DRIVER, "%s refused the PTX of %s: %s", device->name, name,
                    *log ? log : driver_describe(&context->driver, result).text);
    return context_check(context, result, "cuModuleLoadDataEx");
}

kiln_status image_load(CUmodule *handle, arena *arena, kiln_context *context, const artifact *artifact,
                       relocations wanted, const char *name)
{
    BESIDE_CAPTURE(context);
    ARENA(temporary);
    loaded_image *loaded;
    bytes cubin = artifact->cubin, ptx = artifact->ptx;
    NEED(loaded = NEW(arena, loaded_image, 1));
    if (wanted.count > 0)
        TRY(relocate_cubin(&cubin, &temporary, cubin, wanted));
    CUresult result = cubin.size > 0 ? context->driver.cuModuleLoadDataEx(handle, cubin.data, 0, NULL, NULL)
                                     : CUDA_ERROR_NO_BINARY_FOR_GPU;
    if (!is_refusal(result)) {
        TRY(context_check(context, result, "cuModuleLoadDataEx"));
    } else if (ptx.size > 0) {
        if (wanted.count > 0)
            TRY(relocate_ptx(&ptx, &temporary, ptx, wanted));
        TRY(load_ptx(handle, context, ptx, name));
    } else if (cubin.size < artifact->cubin.size) {
        return FAIL(KILN_ERROR_VARIABLE_MISMATCH,
                    "the cubin of %s cannot be made to share `%s` with the code loaded before it. Give its PTX too",
                    name, wanted.items[0].symbol);
    } else {
        return FAIL(KILN_ERROR_UNKNOWN_ARCHITECTURE, "%s cannot run %s: %s. Build it for %s, or give its PTX",
                    context->device.name, name, driver_describe(&context->driver, result).text,
                    context->device.architecture);
    }
    *loaded = (loaded_image){context, *handle};
    NEED(arena_defer(arena, unload, loaded));
    return KILN_OK;
}

kiln_status image_load_embedded(CUfunction *kernel, arena *arena, kiln_context *context, const char *path,
                                const char *name)
{
    CUmodule module;
    TRY(image_load(&module, arena, context, &(artifact){.ptx = embedded_find(path)->text}, (relocations){0}, path));
    DRIVER(context, cuModuleGetFunction, kernel, module, name);
    return KILN_OK;
}

bool image_is_binary(bytes image)
{
    return code_format_of(image) != FORMAT_TEXT;
}

static bool holds(bytes image, uint64_t offset, uint64_t size)
{
    return offset <= image.size && size <= image.size - offset;
}

static bool is_whole(bytes image)
{
    union {
        fatbin_header fatbin;
        Elf64_Ehdr elf;
    } header;
    if (image.size < sizeof header)
        return false;
    memcpy(&header, image.data, sizeof header);
    if (code_format_of(image) == FORMAT_FATBIN)
        return holds(image, header.fatbin.header_size, header.fatbin.body_size);
    return holds(image, header.elf.e_shoff, (uint64_t)header.elf.e_shnum * header.elf.e_shentsize) &&
           holds(image, header.elf.e_phoff, (uint64_t)header.elf.e_phnum * header.elf.e_phentsize);
}

kiln_status image_check_whole(bytes image, const char *name)
{
    if (code_format_of(image) == FORMAT_LTO_IR || code_format_of(image) == FORMAT_ARCHIVE)
        return FAIL(KILN_ERROR_BAD_FORMAT, "%s must be linked before it can run. Give it in `link`", name);
    if (!is_whole(image))
        return FAIL(KILN_ERROR_BAD_FORMAT,
                    "%s ends after %zu bytes, short of what its header promises. Give all of it, with its size", name,
                    image.size);
    return KILN_OK;
}

static kiln_status list_parameters(kiln_kernel_info *info, arena *arena, kiln_context *context, CUfunction function)
{
    LIST(kiln_parameter) parameters = {0};
    size_t offset, size;
    while (context->driver.cuFuncGetParamInfo(function, parameters.count, &offset, &size) == CUDA_SUCCESS)
        NEED(PUSH(arena, &parameters, (kiln_parameter){.name = "", .size = (uint32_t)size}));
    info->parameters = parameters.items;
    info->parameter_count = parameters.count;
    return KILN_OK;
}

/* Asking for a function by name is what loads it, where the driver loads lazily. */
static kiln_status measure_kernel(CUfunction *function, kiln_kernel_info *info, kiln_context *context, CUmodule handle)
{
    DRIVER(context, cuModuleGetFunction, function, handle, info->symbol);
    DRIVER(context, cuFuncGetAttribute, &info->registers, CU_FUNC_ATTRIBUTE_NUM_REGS, *function);
    DRIVER(context, cuFuncGetAttribute, &info->local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, *function);
    DRIVER(context, cuFuncGetAttribute, &info->static_shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, *function);
    return KILN_OK;
}

kiln_status image_measure_kernels(artifact *artifact, kiln_context *context, CUmodule handle)
{
    ENTER(context);
    BESIDE_CAPTURE(context);
    for (size_t i = 0; i < artifact->kernels.count; i++)
        TRY(measure_kernel(&(CUfunction){NULL}, &artifact->kernels.items[i].info, context, handle));
    return KILN_OK;
}

/* Only __block_size__ gives a cluster's size and does not also demand a cluster. */
static kiln_status find_cluster_rules(kernel_facts *facts, kiln_context *context, CUfunction function)
{
    int is_needed, width, height, depth;
    facts->cluster_rules.are_inferred = true;
    if (context->device.compute_capability < GPU_FIRST_WITH_CLUSTERS)
        return KILN_OK;
    DRIVER(context, cuFuncGetAttribute, &is_needed, CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET, function);
    DRIVER(context, cuFuncGetAttribute, &width, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, function);
    DRIVER(context, cuFuncGetAttribute, &height, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, function);
    DRIVER(context, cuFuncGetAttribute, &depth, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH, function);
    facts->required_cluster = (kiln_dim){width, height, depth};
    facts->cluster_rules.is_needed = is_needed;
    facts->cluster_rules.grid_counts_clusters = width > 0 && !is_needed;
    return KILN_OK;
}

static kiln_status describe_kernel(artifact_kernel *kernel, arena *arena, kiln_context *context, CUmodule handle,
                                   CUfunction function)
{
    kiln_kernel_info *info = &kernel->info;
    const char *symbol;
    DRIVER(context, cuFuncGetName, &symbol, function);
    NEED(info->symbol = arena_string(arena, symbol));
    TRY(symbol_name(&info->name, arena, info->symbol));
    TRY(measure_kernel(&function, info, context, handle));
    TRY(find_cluster_rules(&kernel->facts, context, function));
    kernel->facts.dynamic_shared = "";
    return list_parameters(info, arena, context, function);
}

kiln_status image_list_kernels(artifact *artifact, arena *arena, kiln_context *context, CUmodule handle,
                               const char *name)
{
    const driver *driver = &context->driver;
    if (!driver->cuModuleGetFunctionCount || !driver->cuModuleEnumerateFunctions || !driver->cuFuncGetName ||
        !driver->cuFuncGetParamInfo)
        return FAIL(KILN_ERROR_DRIVER,
                    "listing the kernels of %s needs a driver for CUDA 12.4 or later. Update it, or give the PTX",
                    name);
    unsigned count;
    CUfunction *functions;
    DRIVER(context, cuModuleGetFunctionCount, &count, handle);
    NEED(functions = NEW(arena, CUfunction, count));
    if (count > 0)
        DRIVER(context, cuModuleEnumerateFunctions, functions, count, handle);
    for (unsigned i = 0; i < count; i++) {
        artifact_kernel kernel = {0};
        TRY(describe_kernel(&kernel, arena, context, handle, functions[i]));
        NEED(PUSH(arena, &artifact->kernels, kernel));
    }
    return KILN_OK;
}
