/* Devices, their primary contexts, and the names of errors. */
#include "emulator/driver/exports.h"

#include <stdio.h>
#include <stdlib.h>

enum { CUDA_VERSION = 13000, CONTEXT_STACK_DEPTH = 64, OLDEST_GPU = 75, DEFAULT_GPU = 90 };

struct emulator emulator = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static struct CUctx_st {
    int retained;
} contexts[MAX_DEVICES];
static int device_count;
static char bad_setting[256];

static _Thread_local CUcontext context_stack[CONTEXT_STACK_DEPTH];
static _Thread_local int context_depth;

static bool read_device_count(int *count)
{
    const char *given = getenv("KILN_EMULATOR_DEVICES");
    char *end;
    long number = strtol(given && *given ? given : "1", &end, 10);
    *count = (int)number;
    return !*end && number >= 1 && number <= MAX_DEVICES;
}

/* Appends to the text of CUDA_ERROR_NO_DEVICE. */
PRINTF(1) static void explain_setting(const char *format, ...)
{
    size_t used = strlen(bad_setting);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(bad_setting + used, sizeof bad_setting - used, format, arguments);
    va_end(arguments);
}

static const gpu_model *model_named(bytes word)
{
    for (const gpu_model *model = gpu_model_nearest(OLDEST_GPU); model->compute_capability; model++) {
        char name[16];
        snprintf(name, sizeof name, "sm_%d", model->compute_capability);
        if (bytes_is(word, name))
            return model;
    }
    return NULL;
}

/* An architecture, "no-pools", or both with a comma between. */
static bool read_gpu(void)
{
    emulator.gpu = gpu_model_nearest(DEFAULT_GPU);
    emulator.has_pools = true;
    for (const char *rest = getenv("KILN_EMULATOR_GPU"); rest && *rest;) {
        bytes word = {rest, strcspn(rest, ",")};
        rest += word.size + (rest[word.size] == ',');
        if (bytes_is(word, "no-pools")) {
            emulator.has_pools = false;
        } else if (!(emulator.gpu = model_named(word))) {
            explain_setting("KILN_EMULATOR_GPU has '%.*s', which is not no-pools or one of", (int)MIN(word.size, 40),
                            word.data);
            for (const gpu_model *model = gpu_model_nearest(OLDEST_GPU); model->compute_capability; model++)
                explain_setting(" sm_%d", model->compute_capability);
            return false;
        }
    }
    return true;
}

CUresult cuInit(unsigned flags)
{
    VALID(flags == 0);
    LOCK(&emulator.mutex);
    if (device_count > 0)
        return CUDA_SUCCESS;
    int count;
    *bad_setting = '\0';
    if (!read_device_count(&count))
        explain_setting("KILN_EMULATOR_DEVICES is not a number from 1 to %d", MAX_DEVICES);
    else if (read_gpu())
        device_count = count;
    return device_count > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version)
{
    VALID(version);
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}

#define ERROR(name, text)                \
    {                                    \
        CUDA_##name, "CUDA_" #name, text \
    }
static const struct error {
    CUresult code;
    const char *name, *text;
} errors[] = {
    ERROR(SUCCESS, "no error"),
    ERROR(ERROR_INVALID_VALUE, "an argument is not valid"),
    ERROR(ERROR_OUT_OF_MEMORY, "out of memory"),
    ERROR(ERROR_NOT_INITIALIZED, "cuInit has not been called"),
    ERROR(ERROR_NO_DEVICE, bad_setting),
    ERROR(ERROR_INVALID_DEVICE, "there is no such device"),
    ERROR(ERROR_INVALID_IMAGE, "the image is not valid"),
    ERROR(ERROR_INVALID_CONTEXT, "the context is not valid"),
    ERROR(ERROR_NO_BINARY_FOR_GPU, "the emulator runs PTX, and not machine code"),
    ERROR(ERROR_INVALID_PTX, "the PTX was refused"),
    ERROR(ERROR_INVALID_HANDLE, "the handle is not valid"),
    ERROR(ERROR_NOT_FOUND, "nothing has that name"),
    ERROR(ERROR_ILLEGAL_ADDRESS, "an illegal memory access"),
    ERROR(ERROR_LAUNCH_OUT_OF_RESOURCES, "the block needs more registers than the GPU has"),
    ERROR(ERROR_LAUNCH_TIMEOUT, "the launch cannot end"),
    ERROR(ERROR_ASSERT, "an assertion failed"),
    ERROR(ERROR_ILLEGAL_INSTRUCTION, "an illegal instruction"),
    ERROR(ERROR_MISALIGNED_ADDRESS, "a misaligned address"),
    ERROR(ERROR_INVALID_ADDRESS_SPACE, "an address in the wrong space"),
    ERROR(ERROR_INVALID_PC, "an invalid program counter"),
    ERROR(ERROR_LAUNCH_FAILED, "the launch failed"),
    ERROR(ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "too many blocks for a cooperative launch"),
    ERROR(ERROR_NOT_SUPPORTED, "the emulator does not support this"),
    ERROR(ERROR_INVALID_CLUSTER_SIZE, "the cluster's size is not valid"),
};

static const struct error *find_error(CUresult code)
{
    for (size_t i = 0; i < COUNT(errors); i++)
        if (errors[i].code == code)
            return &errors[i];
    return NULL;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
    const struct error *known = find_error(error);
    VALID(name && (*name = known ? known->name : NULL));
    return CUDA_SUCCESS;
}

/* For the error of a kernel's fault, the text also says what went wrong and where. */
CUresult cuGetErrorString(CUresult error, const char **text)
{
    static char fault_text[FAULT_CAPACITY + 64];
    const struct error *known = find_error(error);
    VALID(text && (*text = known ? known->text : NULL));
    LOCK(&emulator.mutex);
    if (error && error == emulator.fault.code) {
        if (!*fault_text)
            snprintf(fault_text, sizeof fault_text, "%s: %s", *text, emulator.fault.text);
        *text = fault_text;
    }
    return CUDA_SUCCESS;
}

CUresult check_device(CUdevice device)
{
    REQUIRE(device_count > 0, CUDA_ERROR_NOT_INITIALIZED);
    return device >= 0 && device < device_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

#define ON_DEVICE(device)  \
    LOCK(&emulator.mutex); \
    CHECK(check_device(device))

CUresult cuDeviceGetCount(int *count)
{
    ON_DEVICE(0);
    VALID(count);
    *count = device_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ON_DEVICE(ordinal);
    VALID(device);
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int capacity, CUdevice device)
{
    ON_DEVICE(device);
    VALID(name && capacity > 0);
    snprintf(name, (size_t)capacity, "Kiln PTX emulator");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, int attribute, CUdevice device)
{
    ON_DEVICE(device);
    const gpu_model *gpu = emulator.gpu;
    const int attributes[][2] = {
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, GPU_BLOCK_THREADS},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, GPU_BLOCK_THREADS},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, GPU_BLOCK_THREADS},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, GPU_BLOCK_DEPTH},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT32_MAX},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, GPU_GRID_HEIGHT},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, GPU_GRID_HEIGHT},
        {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, GPU_REGISTERS},
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1000000},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, gpu->multiprocessors},
        {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, gpu->l2_mib << 20},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, gpu->threads},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu->compute_capability / 10},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu->compute_capability % 10},
        {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, false},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, gpu->block_shared_kib << 10},
        {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, false},
        {CU_DEVICE_ATTRIBUTE_MPS_ENABLED, false},
        {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, emulator.has_pools},
    };
    for (size_t i = 0; value && i < COUNT(attributes); i++)
        if (attributes[i][0] == attribute) {
            *value = attributes[i][1];
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceTotalMem(size_t *size, CUdevice device)
{
    ON_DEVICE(device);
    VALID(size);
    *size = DEVICE_MEMORY_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    ON_DEVICE(device);
    VALID(context);
    CHECK(emulator.fault.code);
    *context = &contexts[device];
    contexts[device].retained++;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    ON_DEVICE(device);
    REQUIRE(contexts[device].retained > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (--contexts[device].retained == 0) {
        objects_destroy(device);
        heap_free_mallocs(device);
    }
    return CUDA_SUCCESS;
}

static CUcontext current_context(void)
{
    return context_depth > 0 ? context_stack[context_depth - 1] : NULL;
}

CUdevice current_device(void)
{
    return (CUdevice)(current_context() - contexts);
}

static CUresult check_current(void)
{
    CHECK(check_device(0));
    return current_context() && current_context()->retained > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult check_context(void)
{
    CHECK(check_current());
    return emulator.fault.code;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    ON_DEVICE(0);
    VALID(context);
    *context = current_context();
    return CUDA_SUCCESS;
}

/* The heap is the only limit here, and its size is fixed. */
CUresult cuCtxGetLimit(size_t *value, int limit)
{
    IN_CONTEXT();
    REQUIRE(limit == CU_LIMIT_MALLOC_HEAP_SIZE, CUDA_ERROR_NOT_SUPPORTED);
    *value = MALLOC_HEAP_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(int limit, size_t value)
{
    IN_CONTEXT();
    REQUIRE(limit == CU_LIMIT_MALLOC_HEAP_SIZE && value == MALLOC_HEAP_BYTES, CUDA_ERROR_NOT_SUPPORTED);
    VALID(heap_used(REGION_MALLOC, current_device()) == 0);
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    ON_DEVICE(0);
    REQUIRE((uintptr_t)context - (uintptr_t)contexts < sizeof contexts, CUDA_ERROR_INVALID_CONTEXT);
    REQUIRE(context_depth < CONTEXT_STACK_DEPTH, CUDA_ERROR_OUT_OF_MEMORY);
    context_stack[context_depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    REQUIRE(context_depth > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (context)
        *context = current_context();
    context_depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    LOCK(&emulator.mutex);
    CHECK(check_current());
    VALID(device);
    *device = current_device();
    return CUDA_SUCCESS;
}

CUresult check_object(const void *handle, object_kind kind)
{
    bool usable = object_is_alive(handle, kind) && ((const object *)handle)->device == current_device();
    return usable ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}
