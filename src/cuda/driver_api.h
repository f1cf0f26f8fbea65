/* The part of the CUDA Driver API that Kiln uses, so that building needs no toolkit. A test holds it to cuda.h. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef int CUresult;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUmemPoolHandle_st *CUmemoryPool;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphNode_st *CUgraphNode;
typedef struct CUuserObject_st *CUuserObject;
typedef struct CUarray_st *CUarray;

#define DRIVER_CONSTANTS(X)                                                  \
    X(CUDA_SUCCESS, 0)                                                       \
    X(CUDA_ERROR_INVALID_VALUE, 1)                                           \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                           \
    X(CUDA_ERROR_NOT_INITIALIZED, 3)                                         \
    X(CUDA_ERROR_STUB_LIBRARY, 34)                                           \
    X(CUDA_ERROR_NO_DEVICE, 100)                                             \
    X(CUDA_ERROR_INVALID_DEVICE, 101)                                        \
    X(CUDA_ERROR_INVALID_IMAGE, 200)                                         \
    X(CUDA_ERROR_INVALID_CONTEXT, 201)                                       \
    X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                                     \
    X(CUDA_ERROR_INVALID_PTX, 218)                                           \
    X(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)                               \
    X(CUDA_ERROR_INVALID_SOURCE, 300)                                        \
    X(CUDA_ERROR_INVALID_HANDLE, 400)                                        \
    X(CUDA_ERROR_NOT_FOUND, 500)                                             \
    X(CUDA_ERROR_NOT_READY, 600)                                             \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                       \
    X(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 701)                               \
    X(CUDA_ERROR_LAUNCH_TIMEOUT, 702)                                        \
    X(CUDA_ERROR_ASSERT, 710)                                                \
    X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                                  \
    X(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715)                                   \
    X(CUDA_ERROR_MISALIGNED_ADDRESS, 716)                                    \
    X(CUDA_ERROR_INVALID_ADDRESS_SPACE, 717)                                 \
    X(CUDA_ERROR_INVALID_PC, 718)                                            \
    X(CUDA_ERROR_LAUNCH_FAILED, 719)                                         \
    X(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, 720)                          \
    X(CUDA_ERROR_NOT_SUPPORTED, 801)                                         \
    X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)                            \
    X(CUDA_ERROR_INVALID_CLUSTER_SIZE, 912)                                  \
    X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)                          \
    X(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 2)                                \
    X(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 3)                                \
    X(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 4)                                \
    X(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)                                 \
    X(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 6)                                 \
    X(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 7)                                 \
    X(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 12)                       \
    X(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13)                                    \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                          \
    X(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                                 \
    X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39)                \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                      \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                      \
    X(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 88)                        \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)             \
    X(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, 100) \
    X(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)                       \
    X(CU_DEVICE_ATTRIBUTE_MPS_ENABLED, 133)                                  \
    X(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                            \
    X(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                                \
    X(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 3)                                 \
    X(CU_FUNC_ATTRIBUTE_NUM_REGS, 4)                                         \
    X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                    \
    X(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET, 10)                        \
    X(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, 11)                          \
    X(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, 12)                         \
    X(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH, 13)                          \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                   \
    X(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)                             \
    X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                                    \
    X(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)                                   \
    X(CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, 10)                   \
    X(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, 17)                               \
    X(CU_POINTER_ATTRIBUTE_MAPPING_SIZE, 18)                                 \
    X(CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, 19)                            \
    X(CU_MEMORYTYPE_HOST, 1)                                                 \
    X(CU_MEMORYTYPE_DEVICE, 2)                                               \
    X(CU_AD_FORMAT_UNSIGNED_INT8, 1)                                         \
    X(CU_AD_FORMAT_UNSIGNED_INT16, 2)                                        \
    X(CU_AD_FORMAT_SIGNED_INT8, 8)                                           \
    X(CU_AD_FORMAT_SIGNED_INT16, 9)                                          \
    X(CU_AD_FORMAT_HALF, 16)                                                 \
    X(CU_JIT_ERROR_LOG_BUFFER, 5)                                            \
    X(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                                 \
    X(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 2)                                    \
    X(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)                              \
    X(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6)              \
    X(CU_MEM_ALLOCATION_TYPE_PINNED, 1)                                      \
    X(CU_MEM_LOCATION_TYPE_DEVICE, 1)                                        \
    X(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)                                  \
    X(CU_EVENT_DISABLE_TIMING, 2)                                            \
    X(CU_LIMIT_STACK_SIZE, 0)                                                \
    X(CU_LIMIT_MALLOC_HEAP_SIZE, 2)                                          \
    X(CU_RESOURCE_TYPE_LINEAR, 2)                                            \
    X(CU_STREAM_NON_BLOCKING, 1)                                             \
    X(CU_STREAM_CAPTURE_STATUS_NONE, 0)                                      \
    X(CU_STREAM_CAPTURE_STATUS_ACTIVE, 1)                                    \
    X(CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, 1)                                  \
    X(CU_GRAPH_USER_OBJECT_MOVE, 1)                                          \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)

#define DRIVER_ENUMERATOR(name, value) name = (value),
enum { DRIVER_CONSTANTS(DRIVER_ENUMERATOR) };

/* Those that CUDA 12.0 lacks. */
#define DRIVER_CONSTANTS_13(X) \
    X(CUDA_ERROR_CONTAINED, 226) X(CUDA_ERROR_TENSOR_MEMORY_LEAK, 721) X(CU_DEV_RESOURCE_TYPE_SM, 1)
enum { DRIVER_CONSTANTS_13(DRIVER_ENUMERATOR) };

typedef struct CUlaunchAttribute {
    int id;
    union {
        _Alignas(8) char pad[64];
        int cooperative;
        int programmaticStreamSerializationAllowed;
        struct {
            unsigned x, y, z;
        } clusterDim;
    } value;
} CUlaunchAttribute;

typedef struct CUlaunchConfig {
    unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
    CUstream hStream;
    CUlaunchAttribute *attrs;
    unsigned numAttrs;
} CUlaunchConfig;

typedef struct CUmemPoolProps {
    int allocType, handleTypes;
    struct {
        int type, id;
    } location;
    void *win32SecurityAttributes;
    unsigned char reserved[64];
} CUmemPoolProps;

typedef struct CUdevResource {
    int type;
    unsigned char padding[92];
    union {
        struct {
            unsigned smCount;
        } sm;
        unsigned char oversize[48];
    };
} CUdevResource;

typedef struct CUDA_RESOURCE_DESC {
    int resType;
    union {
        struct {
            CUarray hArray;
        } array;
        struct {
            CUdeviceptr devPtr;
            int format;
            unsigned numChannels;
            size_t sizeInBytes;
        } linear;
        int reserved[32];
    } res;
    unsigned flags;
} CUDA_RESOURCE_DESC;

/* Zeros are the defaults. */
typedef struct CUDA_TEXTURE_DESC {
    int words[26];
} CUDA_TEXTURE_DESC;

typedef struct CUDA_ARRAY3D_DESCRIPTOR {
    size_t Width, Height, Depth;
    int Format;
    unsigned NumChannels, Flags;
} CUDA_ARRAY3D_DESCRIPTOR;

typedef struct CUtensorMap {
    _Alignas(64) uint64_t opaque[16];
} CUtensorMap;

/* Each function, the suffix of the exported symbol that pins its version, and its parameters. */
/* clang-format off */
#define DRIVER_FUNCTIONS(X) \
    X(cuInit, , REQUIRED, (unsigned flags)) \
    X(cuDriverGetVersion, , REQUIRED, (int *version)) \
    X(cuGetErrorName, , REQUIRED, (CUresult error, const char **name)) \
    X(cuGetErrorString, , REQUIRED, (CUresult error, const char **text)) \
    X(cuDeviceGetCount, , REQUIRED, (int *count)) \
    X(cuDeviceGet, , REQUIRED, (CUdevice *device, int ordinal)) \
    X(cuDeviceGetName, , REQUIRED, (char *name, int capacity, CUdevice device)) \
    X(cuDeviceGetAttribute, , REQUIRED, (int *value, int attribute, CUdevice device)) \
    X(cuDeviceTotalMem, _v2, REQUIRED, (size_t *size, CUdevice device)) \
    X(cuDevicePrimaryCtxRetain, , REQUIRED, (CUcontext *context, CUdevice device)) \
    X(cuDevicePrimaryCtxRelease, _v2, REQUIRED, (CUdevice device)) \
    X(cuCtxGetCurrent, , REQUIRED, (CUcontext *context)) \
    X(cuCtxPushCurrent, _v2, REQUIRED, (CUcontext context)) \
    X(cuCtxPopCurrent, _v2, REQUIRED, (CUcontext *context)) \
    X(cuCtxGetDevice, , REQUIRED, (CUdevice *device)) \
    X(cuCtxSynchronize, , REQUIRED, (void)) \
    X(cuCtxGetLimit, , REQUIRED, (size_t *value, int limit)) \
    X(cuCtxSetLimit, , REQUIRED, (int limit, size_t value)) \
    X(cuCtxGetDevResource, , OPTIONAL, (CUcontext context, CUdevResource *resource, int type)) \
    X(cuMemGetInfo, _v2, REQUIRED, (size_t *available, size_t *total)) \
    X(cuMemAlloc, _v2, REQUIRED, (CUdeviceptr *address, size_t size)) \
    X(cuMemFree, _v2, REQUIRED, (CUdeviceptr address)) \
    X(cuMemAllocHost, _v2, REQUIRED, (void **memory, size_t size)) \
    X(cuMemFreeHost, , REQUIRED, (void *memory)) \
    X(cuMemPoolCreate, , REQUIRED, (CUmemoryPool *pool, const CUmemPoolProps *properties)) \
    X(cuMemPoolSetAttribute, , REQUIRED, (CUmemoryPool pool, int attribute, void *value)) \
    X(cuMemPoolDestroy, , REQUIRED, (CUmemoryPool pool)) \
    X(cuMemAllocFromPoolAsync, , REQUIRED, (CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream)) \
    X(cuMemFreeAsync, , REQUIRED, (CUdeviceptr address, CUstream stream)) \
    X(cuMemcpyAsync, , REQUIRED, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)) \
    X(cuMemsetD8Async, , REQUIRED, (CUdeviceptr address, unsigned char byte, size_t size, CUstream stream)) \
    X(cuPointerGetAttributes, , REQUIRED, (unsigned count, int *attributes, void **values, CUdeviceptr address)) \
    X(cuStreamCreate, , REQUIRED, (CUstream *stream, unsigned flags)) \
    X(cuStreamDestroy, _v2, REQUIRED, (CUstream stream)) \
    X(cuStreamGetFlags, , REQUIRED, (CUstream stream, unsigned *flags)) \
    X(cuStreamGetId, , REQUIRED, (CUstream stream, unsigned long long *id)) \
    X(cuStreamQuery, , REQUIRED, (CUstream stream)) \
    X(cuStreamSynchronize, , REQUIRED, (CUstream stream)) \
    X(cuStreamWaitEvent, , REQUIRED, (CUstream stream, CUevent event, unsigned flags)) \
    X(cuStreamIsCapturing, , REQUIRED, (CUstream stream, int *status)) \
    X(cuThreadExchangeStreamCaptureMode, , REQUIRED, (int *mode)) \
    X(cuStreamGetCaptureInfo, _v2, REQUIRED, \
      (CUstream stream, int *status, uint64_t *id, CUgraph *graph, const CUgraphNode **after, size_t *count)) \
    X(cuUserObjectCreate, , REQUIRED, \
      (CUuserObject *object, void *data, void (*destroy)(void *), unsigned references, unsigned flags)) \
    X(cuGraphRetainUserObject, , REQUIRED, (CUgraph graph, CUuserObject object, unsigned count, unsigned flags)) \
    X(cuEventCreate, , REQUIRED, (CUevent *event, unsigned flags)) \
    X(cuEventDestroy, _v2, REQUIRED, (CUevent event)) \
    X(cuEventRecord, , REQUIRED, (CUevent event, CUstream stream)) \
    X(cuEventQuery, , REQUIRED, (CUevent event)) \
    X(cuEventSynchronize, , REQUIRED, (CUevent event)) \
    X(cuEventElapsedTime, , REQUIRED, (float *ms, CUevent start, CUevent end)) \
    X(cuModuleLoadDataEx, , REQUIRED, (CUmodule *module, const void *image, unsigned count, int *options, void **values)) \
    X(cuModuleUnload, , REQUIRED, (CUmodule module)) \
    X(cuModuleGetFunction, , REQUIRED, (CUfunction *function, CUmodule module, const char *name)) \
    X(cuModuleGetGlobal, _v2, REQUIRED, (CUdeviceptr *address, size_t *size, CUmodule module, const char *name)) \
    X(cuModuleGetFunctionCount, , OPTIONAL, (unsigned *count, CUmodule module)) \
    X(cuModuleEnumerateFunctions, , OPTIONAL, (CUfunction *functions, unsigned count, CUmodule module)) \
    X(cuFuncGetName, , OPTIONAL, (const char **name, CUfunction function)) \
    X(cuFuncGetAttribute, , REQUIRED, (int *value, int attribute, CUfunction function)) \
    X(cuFuncSetAttribute, , REQUIRED, (CUfunction function, int attribute, int value)) \
    X(cuFuncGetParamInfo, , OPTIONAL, (CUfunction function, size_t index, size_t *offset, size_t *size)) \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, , REQUIRED, \
      (int *blocks, CUfunction function, int threads, size_t shared_bytes)) \
    X(cuTensorMapEncodeTiled, , OPTIONAL, \
      (CUtensorMap *map, int type, uint32_t rank, void *address, const uint64_t *extents, const uint64_t *strides, \
       const uint32_t *box, const uint32_t *steps, int interleave, int swizzle, int promotion, int fill)) \
    X(cuTensorMapEncodeIm2col, , OPTIONAL, \
      (CUtensorMap *map, int type, uint32_t rank, void *address, const uint64_t *extents, const uint64_t *strides, \
       const int *lower, const int *upper, uint32_t channels, uint32_t pixels, const uint32_t *steps, int interleave, \
       int swizzle, int promotion, int fill)) \
    X(cuTexObjectCreate, , OPTIONAL, (unsigned long long *texture, const CUDA_RESOURCE_DESC *resource, \
                                     const CUDA_TEXTURE_DESC *sampling, const void *view)) \
    X(cuTexObjectDestroy, , OPTIONAL, (unsigned long long texture)) \
    X(cuTexObjectGetResourceDesc, , OPTIONAL, (CUDA_RESOURCE_DESC *resource, unsigned long long texture)) \
    X(cuSurfObjectGetResourceDesc, , OPTIONAL, (CUDA_RESOURCE_DESC *resource, unsigned long long surface)) \
    X(cuArray3DGetDescriptor, _v2, OPTIONAL, (CUDA_ARRAY3D_DESCRIPTOR *descriptor, CUarray array)) \
    X(cuLaunchKernel, , REQUIRED, \
      (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, \
       unsigned block_z, unsigned shared_bytes, CUstream stream, void **parameters, void **extra)) \
    X(cuLaunchKernelEx, , REQUIRED, (const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra))
/* clang-format on */
