/* Launch features that the emulator lacks. */
#include "support/kernel.h"

#include "support/raw_driver.h"

/* CUDA_RESOURCE_DESC, CUDA_TEXTURE_DESC and CUDA_ARRAY3D_DESCRIPTOR, as far as these tests fill them. */
typedef struct resource_desc {
    int type;
    void *array;
    int reserved[34];
} resource_desc;

typedef struct texture_desc {
    int address_mode[3], filter_mode;
    unsigned reserved[22];
} texture_desc;

typedef struct array_desc {
    size_t width, height, depth;
    int format;
    unsigned channels, flags;
} array_desc;

enum { FORMAT_FLOAT = 0x20, ARRAY_FOR_SURFACES = 2, ADDRESS_CLAMP = 1, FILTER_LINEAR = 1 };

TEST(a_surface_is_written_and_a_texture_filters_it)
{
    test_need_gpu();
    kiln_module *module = test_module(KILN_MODULE_DESC(
            .source =
                "__global__ void paint(cudaSurfaceObject_t surface) {\n"
                "    surf2Dwrite(10.f * threadIdx.x + 100.f * threadIdx.y, surface, 4 * threadIdx.x, threadIdx.y);\n"
                "}\n"
                "__global__ void sample(float *out, cudaTextureObject_t texture) {\n"
                "    out[threadIdx.x] = tex2D<float>(texture, threadIdx.x + 1.f, 2.5f);\n"
                "}\n"));
    raw_enter();
    resource_desc resource = {0};
    unsigned long long surface, texture;
    RAW(cuArray3DCreate_v2, &resource.array, &(array_desc){4, 4, 0, FORMAT_FLOAT, 1, ARRAY_FOR_SURFACES});
    RAW(cuSurfObjectCreate, &surface, &resource);
    RAW(cuTexObjectCreate, &texture, &resource, &(texture_desc){{ADDRESS_CLAMP, ADDRESS_CLAMP}, FILTER_LINEAR}, NULL);

    float out[3];
    assert_ok(KILN_LAUNCH(test_kernel(module, "paint"), KILN_LAUNCH_DESC(.grid = {1}, .block = {4, 4}), surface));
    assert_ok(KILN_LAUNCH(test_kernel(module, "sample"), KILN_LAUNCH_DESC(.threads = {3}), KILN_OUT(out, 3), texture));
    assert_memory_equal(out, ((float[]){205, 215, 225}), sizeof out);
    RAW(cuTexObjectDestroy, texture);
    RAW(cuSurfObjectDestroy, surface);
    RAW(cuArrayDestroy, resource.array);
    raw_leave();
}

#define READ_NEIGHBOUR                                                                                            \
    "(int *out) {\n"                                                                                              \
    "    __shared__ int mine;\n"                                                                                  \
    "    auto cluster = cooperative_groups::this_cluster();\n"                                                    \
    "    mine = blockIdx.x;\n"                                                                                    \
    "    cluster.sync();\n"                                                                                       \
    "    out[blockIdx.x] = *cluster.map_shared_rank(&mine, (cluster.block_rank() + 1) % cluster.num_blocks());\n" \
    "    cluster.sync();\n"                                                                                       \
    "}\n"

TEST(blocks_of_a_cluster_read_each_others_shared_memory)
{
    test_need_gpu();
    if (kiln_context_get_device(test_context())->compute_capability < 90)
        skip();
    kiln_module *module =
        test_module(KILN_MODULE_DESC(.source = "#include <cooperative_groups.h>\n"
                                               "__global__ void any" READ_NEIGHBOUR
                                               "__global__ void __cluster_dims__(2, 1, 1) pairs" READ_NEIGHBOUR));
    int out[8];
    assert_ok(KILN_LAUNCH(test_kernel(module, "any"), KILN_LAUNCH_DESC(.grid = {8}, .cluster = {4}), KILN_OUT(out, 8)));
    assert_memory_equal(out, ((int[]){1, 2, 3, 0, 5, 6, 7, 4}), sizeof out);
    assert_ok(KILN_LAUNCH(test_kernel(module, "pairs"), KILN_LAUNCH_DESC(.grid = {8}), KILN_OUT(out, 8)));
    assert_memory_equal(out, ((int[]){1, 0, 3, 2, 5, 4, 7, 6}), sizeof out);
    assert_fails(KILN_LAUNCH(test_kernel(module, "pairs"), KILN_LAUNCH_DESC(.grid = {7}), KILN_OUT(out, 8)),
                 KILN_ERROR_INVALID_ARGUMENT, "Round x up to a multiple of 2");
}

TEST(a_block_that_needs_too_many_registers_is_refused_with_their_number)
{
    test_need_gpu();
    kiln_module *module = test_module(KILN_MODULE_DESC(
            .source = "__global__ void hungry(volatile float *data) {\n"
                      "    float kept[120];\n"
                      "    _Pragma(\"unroll\") for (int i = 0; i < 120; i++) kept[i] = data[i];\n"
                      "    _Pragma(\"unroll\") for (int i = 0; i < 120; i++) data[120 + threadIdx.x] = kept[119 - i];\n"
                      "}\n"));
    kiln_kernel *hungry = test_kernel(module, "hungry");
    int registers = kiln_kernel_get_info(hungry)->registers, reported;
    float *data = test_device_alloc(2048 * sizeof *data);
    raw_enter();
    RAW(cuFuncGetAttribute, &reported, CU_FUNC_ATTRIBUTE_NUM_REGS, kiln_kernel_get_function(hungry));
    raw_leave();
    assert_int_equal(registers, reported);
    assert_fails(KILN_LAUNCH(hungry, KILN_LAUNCH_DESC(.grid = {1}, .block = {1024}), data), KILN_ERROR_BLOCK_TOO_LARGE,
                 test_format("each takes %d", registers));
    assert_ok(KILN_LAUNCH(hungry, KILN_LAUNCH_DESC(.threads = {1024}), data));
    assert_ok(kiln_stream_wait(test_context(), NULL));
}
