/* Checked launches of `free`, textures and surfaces. Each wrong launch is followed by others, which shows that it did
 * not lose the context. */
#include "support/kernel.h"

#include "runtime/context.h"
#include "support/raw_driver.h"

#define RUN(module, name, threads, ...) \
    KILN_LAUNCH(test_kernel(module, name), KILN_LAUNCH_DESC(.grid = {1}, .block = {threads}), __VA_ARGS__)

static const char heap_kernels[] =
    "__device__ int variable[4];\n"
    "__device__ void *volatile held;\n"
    "__global__ void shares(int freers) {\n"
    "    if (threadIdx.x == 0) held = malloc(100);\n"
    "    __syncthreads();\n"
    "    if (threadIdx.x < freers) free(held);\n"
    "}\n"
    "__global__ void frees(int *given, int which) {\n"
    "    __shared__ int tile[4];\n"
    "    held = which == 0 ? given : which == 1 ? variable : which == 2 ? tile : which "
    "== 3 ? (int *)0xCDCDCDCDCD : nullptr;\n"
    "    free(held);\n"
    "}\n"
    "__global__ void churns(int turns) { while (turns--) { int *volatile own = new "
    "int[4]; *own = 1; delete[] own; } }\n"
    "__global__ void aligns(int to) { void *volatile own = __nv_aligned_device_malloc(8, to); "
    "assert((size_t)own % to == 0); free(own); }\n"
    "__global__ void gives(int **block) { *block = new int(5); }\n"
    "__global__ void takes(int *block, int *out) { *out = *block; delete block; }\n"
    "__global__ void gives_much(char **block, size_t size) { *block = (char *)malloc(size); }\n"
    "__global__ void links(int ***block, int *data) { *block = new int *(data); }\n"
    "__global__ void stores(int **const *block, long long i) { (**block)[i] = 1; }\n"
    "__global__ void overruns(long long i) { char *volatile own = (char *)malloc(8); own[i] = 1; free(own); }\n"
    "__global__ void frees_at(char *block, long long offset) { free(block + offset); }\n";

static const char reading_kernels[] = "__global__ void reads(const int *block, int *out) { *out = *block; }\n"
                                      "__global__ void follows(int *const *blocks, int *out) { *out = **blocks; }\n";

TEST(free_takes_only_what_malloc_gave_and_only_once)
{
    for (int quick = 0; quick < 2; quick++) {
        kiln_module *module =
            test_module(KILN_MODULE_DESC(.source = heap_kernels, .check = quick ? KILN_BOUNDS_ONLY : KILN_ON));
        assert_fails(RUN(module, "shares", 64, 64), KILN_ERROR_INVALID_ARGUMENT,
                     "source.cu:6: error: shares freed a block that had been freed already");
        assert_contains(kiln_last_error(), "62 more");
        for (int which = 0; which < 4; which++)
            assert_fails(RUN(module, "frees", 1, test_device_alloc(16), which), KILN_ERROR_INVALID_ARGUMENT,
                         "did not come from malloc");
        assert_ok(RUN(module, "frees", 1, test_device_alloc(16), 4));
        assert_ok(RUN(module, "shares", 64, 1));
        assert_ok(RUN(module, "churns", 128, 20));
        assert_ok(RUN(module, "aligns", 8, 64));
    }
}

TEST(a_block_from_malloc_may_be_a_later_launchs_argument)
{
    kiln_module *module = test_module(KILN_MODULE_DESC(.source = heap_kernels, .check = KILN_ON));
    int *block, out;
    assert_ok(RUN(module, "gives", 1, KILN_OUT(&block, 1)));
    assert_ok(RUN(module, "takes", 1, block, KILN_OUT(&out, 1)));
    assert_int_equal(out, 5);
}

TEST(a_freed_argument_is_refused_though_the_module_has_malloc)
{
    kiln_module *module = test_module(KILN_MODULE_DESC(.source = heap_kernels, .check = KILN_ON));
    int *freed, out;
    assert_ok(kiln_memory_alloc((void **)&freed, test_context(), 64 << 20));
    kiln_memory_free(test_context(), freed);
    assert_fails(RUN(module, "takes", 1, freed, KILN_OUT(&out, 1)), KILN_ERROR_NOT_DEVICE_MEMORY,
                 "may have been freed");
}

TEST(a_module_with_no_malloc_may_read_a_block_from_another)
{
    kiln_module *giver = test_module(KILN_MODULE_DESC(.source = heap_kernels, .check = KILN_OFF));
    kiln_module *reader = test_module(KILN_MODULE_DESC(.source = reading_kernels, .check = KILN_ON));
    int *block, out[2];
    assert_ok(RUN(giver, "gives", 1, KILN_OUT(&block, 1)));
    assert_ok(RUN(reader, "follows", 1, test_upload(&block, sizeof block), KILN_OUT(&out[1], 1)));
    assert_ok(RUN(reader, "reads", 1, block, KILN_OUT(&out[0], 1)));
    assert_true(out[0] == 5 && out[1] == 5);
    if (!test_has_gpu())
        assert_fails(RUN(reader, "reads", 1, block + 1, KILN_OUT(&out[0], 1)), KILN_ERROR_OUT_OF_BOUNDS, "reads read");
}

TEST(an_access_may_not_leave_the_heap_or_what_its_blocks_point_to)
{
    kiln_module *module = test_module(KILN_MODULE_DESC(.source = heap_kernels, .check = KILN_ON));
    CUdeviceptr data;
    ENTER_TO_RELEASE(test_context());
    RAW(cuMemAlloc_v2, &data, 10 * sizeof(int));
    void *block = test_device_alloc(sizeof block);
    assert_ok(RUN(module, "overruns", 1, 7LL));
    for (long long far = 8 << 20; far < 1LL << 33; far *= 4) {
        assert_fails(RUN(module, "overruns", 1, far), KILN_ERROR_OUT_OF_BOUNDS, "overruns wrote");
        assert_int_not_equal(RUN(module, "overruns", 1, -far), KILN_OK); /* the driver's pinned memory may be there */
        assert_contains(kiln_last_error(), "overruns wrote");
    }
    assert_string_equal(test_logged(), "");
    assert_ok(RUN(module, "links", 1, block, (int *)data));
    assert_ok(RUN(module, "stores", 1, block, 9LL));
    if (test_has_gpu()) {
        assert_fails(RUN(module, "stores", 1, block, 10LL), KILN_ERROR_OUT_OF_BOUNDS, "stores wrote");
        assert_fails(RUN(module, "stores", 1, block, 1LL << 38), KILN_ERROR_OUT_OF_BOUNDS, "stores wrote");
        assert_string_equal(test_logged(), "");
    } else {
        assert_contains(test_logged(), "stores has addresses that come from no argument or variable");
    }
    RAW(cuMemFree_v2, data);
}

/* An unchecked kernel gives the blocks, so the check knows nothing of them but what the heap shows. */
TEST(free_takes_no_wild_pointer_nor_a_block_that_an_earlier_launch_freed)
{
    kiln_module *unchecked = test_module(KILN_MODULE_DESC(.source = heap_kernels, .check = KILN_OFF));
    kiln_module *module = test_module(KILN_MODULE_DESC(.source = heap_kernels, .check = KILN_BOUNDS_ONLY));
    for (size_t size = 40; size < 3 << 20; size *= 3) {
        char *block;
        assert_ok(RUN(unchecked, "gives_much", 1, KILN_OUT(&block, 1), size));
        assert_non_null(block);
        assert_fails(RUN(module, "frees_at", 1, block, -(1LL << 49)), KILN_ERROR_INVALID_ARGUMENT,
                     "did not come from malloc");
        assert_fails(RUN(module, "frees_at", 1, block, 24LL), KILN_ERROR_INVALID_ARGUMENT, "not to an allocated block");
        assert_ok(RUN(module, "frees_at", 1, block, 0LL));
        assert_fails(RUN(module, "frees_at", 1, block, 0LL), KILN_ERROR_INVALID_ARGUMENT, "not to an allocated block");
    }
}

/* Textures and surfaces. The emulator has none. */

static const char image_kernels[] =
    "struct Image { int unused; cudaTextureObject_t texture; };\n"
    "__device__ __noinline__ float sample(cudaTextureObject_t texture) { return tex2DLayered<float2>(texture, 9, 6, "
    "4).y; }\n"
    "__global__ void samples(Image image, float *out, int does) { *out = does ? sample(image.texture) : 0; }\n"
    "__global__ void paints(cudaSurfaceObject_t surface, int x, int y, int layer, int clamps) {\n"
    "    if (clamps) surf2DLayeredwrite(make_float2(1, 3), surface, x, y, layer, cudaBoundaryModeZero);\n"
    "    else surf2DLayeredwrite(make_float2(1, 2), surface, x, y, layer);\n"
    "}\n"
    "__global__ void looks(cudaSurfaceObject_t surface, int x, float *out) { *out = surf2DLayeredread<float2>(surface, "
    "x, 6, 4).y; }\n"
    "__global__ void steps(cudaSurfaceObject_t first, int step, float *out) { *out = surf2DLayeredread<float2>(first + "
    "step, 72, 6, 4).y; }\n"
    "__constant__ cudaSurfaceObject_t kept;\n"
    "__global__ void picks(const Image *images, int which, int x, int step, float *out) {\n"
    "    *out = sample(images[which].texture + step) + surf2DLayeredread<float2>(kept, x, 6, 4).y;\n"
    "}\n";

typedef struct image {
    int unused;
    unsigned long long texture;
} image;

static void test_surface(kiln_module *module, unsigned long long surface)
{
    float out;
    assert_fails(RUN(module, "paints", 1, surface, 80, 6, 4, 0), KILN_ERROR_OUT_OF_BOUNDS,
                 "wrote at byte 80 of a surface's row, which has 80");
    assert_fails(RUN(module, "paints", 1, surface, 0, -1, 4, 0), KILN_ERROR_OUT_OF_BOUNDS,
                 "wrote row -1 of a surface, which has 7");
    assert_fails(RUN(module, "paints", 1, surface, 0, 6, 5, 0), KILN_ERROR_OUT_OF_BOUNDS,
                 "wrote layer 5 of a surface, which has 5");
    assert_fails(RUN(module, "paints", 1, surface, 9, 6, 4, 1), KILN_ERROR_MISALIGNED,
                 "8 bytes at byte 9 of a surface's row");
    assert_fails(RUN(module, "paints", 1, 0ull, 0, 0, 0, 1), KILN_ERROR_INVALID_ARGUMENT, "used 0 as a surface");
    assert_fails(RUN(module, "looks", 1, surface, -8, KILN_OUT(&out, 1)), KILN_ERROR_OUT_OF_BOUNDS, "read at byte -8");
    assert_ok(RUN(module, "paints", 1, surface, 72, 6, 4, 0));
    assert_ok(RUN(module, "paints", 1, surface, 80, 7, 5, 1));
    assert_ok(RUN(module, "looks", 1, surface, 72, KILN_OUT(&out, 1)));
    assert_true(out == 2);
}

static void test_texture(kiln_module *module, unsigned long long texture)
{
    float out;
    image right = {0, texture}, wild = {0, 0x7FFFFFFF};
    assert_fails(RUN(module, "samples", 1, wild, KILN_OUT(&out, 1), 1), KILN_ERROR_INVALID_ARGUMENT,
                 "used 2147483647 as a texture");
    assert_ok(RUN(module, "samples", 1, wild, KILN_OUT(&out, 1), 0));
    assert_ok(RUN(module, "samples", 1, right, KILN_OUT(&out, 1), 1));
    assert_true(out == 2);
}

static void test_loaded_handles(kiln_module *module, unsigned long long texture, unsigned long long surface)
{
    float out;
    image *images = test_upload((image[]){{0, texture}, {0, 0xFFFFF}}, 2 * sizeof(image));
    assert_ok(kiln_module_write(module, NULL, "kept", &surface, sizeof surface));
    assert_fails(RUN(module, "picks", 1, images, 1, 72, 0, KILN_OUT(&out, 1)), KILN_ERROR_INVALID_ARGUMENT,
                 "used 1048575 as a texture");
    assert_fails(RUN(module, "picks", 1, images, 0, 80, 0, KILN_OUT(&out, 1)), KILN_ERROR_OUT_OF_BOUNDS,
                 "read at byte 80");
    assert_ok(RUN(module, "picks", 1, images, 0, 72, 0, KILN_OUT(&out, 1)));
    assert_true(out == 4);
}

/* The last of many surfaces is far from every other handle. */
static void test_computed_handles(kiln_module *module, const CUDA_RESOURCE_DESC *resource, unsigned long long first)
{
    float out;
    unsigned long long last;
    for (int left = 5000; left >= 0; left--) {
        RAW(cuSurfObjectCreate, &last, resource);
        if (left > 0)
            RAW(cuSurfObjectDestroy, last);
    }
    assert_fails(RUN(module, "steps", 1, first, 500000, KILN_OUT(&out, 1)), KILN_ERROR_INVALID_ARGUMENT,
                 "as a surface");
    assert_ok(RUN(module, "steps", 1, first, (int)(last - first), KILN_OUT(&out, 1)));
    assert_true(out == 2);
    RAW(cuSurfObjectDestroy, last);
}

/* The driver's numbers start again after the last, and then the newest handle says nothing of the others. */
static void test_missed_handle(kiln_module *module, const CUDA_RESOURCE_DESC *resource, unsigned long long first)
{
    float out;
    unsigned long long kept = 0, made = first, before;
    do {
        before = made;
        RAW(cuSurfObjectCreate, &made, resource);
        if (!kept && made > 100000)
            kept = made;
        else
            RAW(cuSurfObjectDestroy, made);
    } while (made > before);
    if (!kept) /* this driver uses a freed number again at once */
        return;
    assert_fails(RUN(module, "steps", 1, first, (int)(kept - first), KILN_OUT(&out, 1)), KILN_ERROR_LIMIT,
                 "had not listed");
    assert_ok(RUN(module, "steps", 1, first, (int)(kept - first), KILN_OUT(&out, 1)));
    assert_true(out == 2);
    RAW(cuSurfObjectDestroy, kept);
}

TEST(a_handle_must_be_an_objects_and_an_access_inside_its_surface)
{
    enum { FLOAT = 0x20, LAYERS_AND_SURFACE = 3 };
    test_need_gpu();
    ENTER_TO_RELEASE(test_context());
    CUDA_RESOURCE_DESC resource = {0};
    unsigned long long surface, texture, sampler[32] = {0};
    RAW(cuArray3DCreate_v2, &resource.res.array.hArray,
        &(CUDA_ARRAY3D_DESCRIPTOR){10, 7, 5, FLOAT, 2, LAYERS_AND_SURFACE});
    RAW(cuSurfObjectCreate, &surface, &resource);
    RAW(cuTexObjectCreate, &texture, &resource, sampler, NULL);
    kiln_module *module = NULL;
    for (int quick = 0; quick < 2; quick++) {
        module = test_module(KILN_MODULE_DESC(.source = image_kernels, .check = quick ? KILN_BOUNDS_ONLY : KILN_ON));
        test_surface(module, surface);
        test_texture(module, texture);
        test_loaded_handles(module, texture, surface);
    }
    test_computed_handles(module, &resource, surface);
    test_missed_handle(module, &resource, surface);
    assert_string_equal(test_logged(), "");

    float out;
    RAW(cuArrayDestroy, resource.res.array.hArray);
    assert_fails(RUN(module, "paints", 1, surface, 0, 0, 0, 0), KILN_ERROR_INVALID_ARGUMENT, "as a surface");
    assert_fails(RUN(module, "samples", 1, ((image){0, texture}), KILN_OUT(&out, 1), 1), KILN_ERROR_INVALID_ARGUMENT,
                 "as a texture");
    RAW(cuTexObjectDestroy, texture);
    RAW(cuSurfObjectDestroy, surface);
}

/* Code that the assembler refused would have no guards. */
TEST(their_guards_assemble_with_no_gpu)
{
    const char *path = test_write(test_folder(), "images.cu", image_kernels);
    for (const char *const *level = KILN_LIST("KILN_CHECK=bounds", "KILN_CHECK=1"); *level; level++) {
        const char *ptx = test_run(NULL, *level, "kiln", "compile", path, "--arch", "sm_90", "--emit", "ptx").out;
        assert_contains(ptx, "kiln_guard_decide_surface");
        assert_contains(ptx, "kiln_guard_decide_texture");
    }
}
