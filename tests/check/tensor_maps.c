/* Checked launches of copies by a tensor map. Each wrong launch is followed by others, which shows that it neither hung
 * nor lost the context. */
#include "transfers.h"

#include "runtime/context.h"

enum { INT32 = 3, SWIZZLE_32 = 1, SWIZZLE_128 = 3 };

typedef struct tensor {
    void *address;
    uint32_t rank;
    uint64_t extents[5], strides[4];
    uint32_t box[5], steps[5];
    int swizzle, interleave;
} tensor;

static kiln_status encode_into(CUtensorMap *map, tensor tensor)
{
    ENTER(test_context());
    DRIVER(test_context(), cuTensorMapEncodeTiled, map, INT32, tensor.rank, tensor.address, tensor.extents,
           tensor.strides, tensor.box, tensor.steps, tensor.interleave, tensor.swizzle, 0, 0);
    return KILN_OK;
}

static CUtensorMap encode(tensor tensor)
{
    CUtensorMap map;
    assert_ok(encode_into(&map, tensor));
    return map;
}

enum { WIDTH = 12, HEIGHT = 7, AREA = WIDTH * HEIGHT };

static tensor matrix(void *address, uint64_t height)
{
    return (tensor){address, 2, {WIDTH, height}, {WIDTH * sizeof(int)}, {8, 4}, {1, 1}};
}

/* A launch of `boxes`, whose 2x2 blocks reach past both edges of the matrix. */
typedef struct boxes {
    kiln_switch check;
    tensor from, to;
    const char *elsewhere;
    kiln_array out;
    int side, x, y, shift, mode;
} boxes;

static boxes right_boxes(kiln_switch check)
{
    module_at(check);
    int *out = counting(AREA);
    return (boxes){check, matrix(counting(AREA), HEIGHT), matrix(out, HEIGHT), .out = output(out, AREA), .side = 2};
}

static kiln_status run_boxes(const boxes *run)
{
    CUtensorMap from = encode(run->from), to = encode(run->to);
    return KILN_LAUNCH(test_kernel(module_at(run->check), "boxes"),
                       KILN_LAUNCH_DESC(.grid = {run->side, run->side}, .block = {32}), from, to,
                       (const void *)run->elsewhere, run->out, run->x, run->y, run->shift, run->mode);
}

/* Runs `right` after a change to the copy `run`. */
#define BOXES(change)      \
    __extension__({        \
        boxes run = right; \
        change;            \
        run_boxes(&run);   \
    })

static const char *upload_map(tensor tensor, size_t offset)
{
    CUtensorMap map = encode(tensor);
    char *copy = test_alloc(1, offset + sizeof map);
    memcpy(copy + offset, &map, sizeof map);
    return (char *)test_upload(copy, offset + sizeof map) + offset;
}

TEST(boxes_may_reach_past_their_tensor_wherever_its_map_is)
{
    boxes right = right_boxes(KILN_ON);
    CUtensorMap constant = encode(right.from);
    assert_ok(kiln_module_write(module_at(KILN_ON), NULL, "constant_map", &constant, sizeof constant));
    assert_ok(BOXES(run.check = KILN_BOUNDS_ONLY));
    assert_ok(BOXES(run.mode = BY_COPY));
    assert_ok(BOXES(run.elsewhere = upload_map(right.from, 64)));
    assert_ok(BOXES(run.from.swizzle = run.to.swizzle = SWIZZLE_32));
    assert_int_equal(number_at(right.out.data, AREA - 1), AREA);
    assert_ok(BOXES(run.mode = ADDS));
    assert_ok(BOXES(run.mode = BLANK)); /* it is replayed */
    assert_int_equal(number_at(right.out.data, AREA - 1), 3 * AREA);
    assert_ok(BOXES(run.from = run.to));
    assert_string_equal(test_logged(), "");
}

TEST(a_box_must_lie_in_its_buffer_and_in_shared_memory)
{
    for (int quick = 0; quick < 2; quick++) {
        boxes right = right_boxes(quick ? KILN_BOUNDS_ONLY : KILN_ON);
        assert_fails(BOXES(run.from.extents[1]++), KILN_ERROR_OUT_OF_BOUNDS,
                     "read 16-byte element 21 of the pointer at byte 0 of argument 1, which has 21");
        assert_contains(kiln_last_error(), "the tensor map says that its tensor goes on there");
        assert_fails(BOXES(run.out.shape[0]--), KILN_ERROR_OUT_OF_BOUNDS, "wrote element 83 of argument 4");
        assert_fails(BOXES(run.to.extents[1]--), KILN_ERROR_UNWRITTEN_OUTPUT, "72 to 83");
        assert_fails(BOXES(run.from.address = (void *)4096), KILN_ERROR_NOT_DEVICE_MEMORY, "through a null pointer");
        assert_fails(BOXES(run.shift = 256), KILN_ERROR_OUT_OF_BOUNDS, "element 16 of __shared__ `box`");
        assert_fails(BOXES(run.shift = 64), KILN_ERROR_MISALIGNED, "whose address is not a multiple of 128");
        assert_fails(BOXES(run.x = 1), KILN_ERROR_MISALIGNED, "first coordinate is 1, with 4-byte elements");
        assert_fails(BOXES(run.y = -1), KILN_ERROR_OUT_OF_BOUNDS, "wrote a box whose coordinate on axis 1 is -1");
        assert_lacks(kiln_last_error(), "read a box");
    }
}

TEST(a_map_that_would_fault_is_named_and_its_wait_ends)
{
    boxes right = right_boxes(KILN_BOUNDS_ONLY);
    right.side = 1; /* each block waits before it gives up */
    assert_fails(BOXES(run.from.rank = 1), KILN_ERROR_INVALID_ARGUMENT, "a tensor map of rank 1 for a copy of rank 2");
    assert_fails(BOXES(run.elsewhere = test_upload(test_alloc(1, 128), 128)), KILN_ERROR_INVALID_ARGUMENT,
                 "that cuTensorMapEncodeTiled did not make");
    assert_fails(BOXES(run.elsewhere = upload_map(right.from, 16)), KILN_ERROR_MISALIGNED, "not a multiple of 64");
    assert_fails(BOXES(run.elsewhere = upload_map(right.from, 0) + 64), KILN_ERROR_OUT_OF_BOUNDS, "of argument 3");
}

TEST(boxes_race_like_other_copies)
{
    boxes right = right_boxes(KILN_ON);
    assert_fails(BOXES(run.mode = NO_WAIT), KILN_ERROR_DATA_RACE, "that write is an asynchronous copy");
    assert_fails(BOXES((run.from = matrix((int *)run.out.data + WIDTH, HEIGHT - 1))), KILN_ERROR_DATA_RACE,
                 "wrote element 48 of argument 4");
}

static kiln_status run_deep_box(tensor tensor, int *out, int count, int mode)
{
    CUtensorMap map = encode(tensor);
    return IN_PAIRS(KILN_ON, "deep_box", 2, 32, map, output(out, 2 * (int64_t)count), -1, 768, count, mode);
}

/* Its rows are at the indices -1, 1 and 3 of axis 1, and -1 and 0 of axis 4. */
TEST(a_box_may_have_five_axes_steps_and_a_multicast)
{
    module_at(KILN_ON);
    tensor deep = {counting(128),   5,          {32, 4, 1, 1, 1}, {128, 512, 512, 512}, {32, 5, 1, 1, 2},
                   {1, 2, 1, 1, 1}, SWIZZLE_128};
    int *out = counting(512);
    assert_fails(run_deep_box(deep, out, 192, BY_COPY), KILN_ERROR_NOT_DEVICE_MEMORY, "a tensor map in local memory");
    assert_fails(run_deep_box(deep, out, 193, RIGHT), KILN_ERROR_UNINITIALISED_READ, "element 192 of __shared__ `box`");
    assert_ok(run_deep_box(deep, out, 192, RIGHT));
    assert_true(number_at(out, 192) == 0 && number_at(out, 192 + 128) == 48 && number_at(out, 160) == 116);
    deep.address = counting(124);
    assert_fails(run_deep_box(deep, out, 192, RIGHT), KILN_ERROR_OUT_OF_BOUNDS, "element 31 of the pointer at byte 0");
    assert_string_equal(test_logged(), "");
}

static kiln_status echo_box(int swizzle, uint32_t width, int differs)
{
    tensor from = {NULL, 2, {width - 4, 13}, {(width - 4) * sizeof(int)}, {width, 512 / width}, {1, 1}, swizzle},
           to = from;
    int count = (int)(from.extents[0] * from.extents[1]);
    from.address = counting(count);
    to.address = counting(count);
    CUtensorMap source = encode(from), target = encode(to);
    return IN_PAIRS(KILN_ON, "echoed_box", 2, 32, source, target, (const int *)from.address, output(to.address, count),
                    count, differs);
}

TEST(a_box_that_stores_the_same_values_as_a_thread_is_in_no_race)
{
    module_at(KILN_ON);
    for (int swizzle = 0; swizzle <= SWIZZLE_128; swizzle++) {
        uint32_t width = swizzle ? 4u << swizzle : 16;
        assert_ok(echo_box(swizzle, width, -1));
        assert_fails(echo_box(swizzle, width, 45), KILN_ERROR_DATA_RACE, "wrote element 45 of argument 4");
    }
}

/* im2col maps. */

enum { CHANNELS = 4, SIDE = 3, PIXELS = 40, PIXEL_WORDS = PIXELS * CHANNELS };

/* Images that have SIDE pixels along each axis. The bounding box has the same corners on each. */
typedef struct images {
    int *address;
    uint32_t rank, count, step;
    int lower, upper;
} images;

static int count_words(images images)
{
    int words = CHANNELS * (int)images.count;
    for (uint32_t axis = 2; axis < images.rank; axis++)
        words *= SIDE;
    return words;
}

static kiln_status encode_images(CUtensorMap *map, images images)
{
    uint64_t extents[] = {CHANNELS, SIDE, SIDE, SIDE, SIDE}, strides[] = {16, 48, 144, 432};
    int lower[] = {images.lower, images.lower, images.lower}, upper[] = {images.upper, images.upper, images.upper};
    extents[images.rank - 1] = images.count;
    ENTER(test_context());
    DRIVER(test_context(), cuTensorMapEncodeIm2col, map, INT32, images.rank, images.address, extents, strides, lower,
           upper, CHANNELS, PIXELS, (uint32_t[]){1, images.step, 1, 1, 1}, 0, 0, 0, 0);
    return KILN_OK;
}

static kiln_status copy_pixels(kiln_switch check, images from, images to, kiln_array out, int start, short shift,
                               int mode)
{
    CUtensorMap source, target;
    assert_ok(encode_images(&source, from));
    assert_ok(encode_images(&target, to));
    return IN_PAIRS(check, "pixels", 1, 32, source, target, out, PIXEL_WORDS, (int)from.rank, start, shift, mode);
}

/* Steps from pixel to pixel as the PTX manual describes it. The kernel starts at 1, with an offset of 1, on later axes.
 */
static void assert_pixels(const int *out, images from, int start, int shift)
{
    const int *got = test_download(out, PIXEL_WORDS * sizeof(int));
    int at[] = {start, 1, 1}, image = 0, axes = (int)from.rank - 2;
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        int number = image, axis;
        bool is_inside = image < (int)from.count;
        for (axis = axes - 1; axis >= 0; axis--) {
            int index = at[axis] + (axis == 0 ? shift : 1);
            is_inside &= index >= 0 && index < SIDE;
            number = number * SIDE + index;
        }
        assert_int_equal(got[pixel * CHANNELS + 1], is_inside ? number * CHANNELS + 1 : 0);
        for (axis = 0; axis < axes && (at[axis] += axis == 0 ? (int)from.step : 1) >= SIDE + from.upper; axis++)
            at[axis] = from.lower;
        image += axis == axes;
    }
}

TEST(an_im2col_box_goes_through_its_bounding_box_and_on_to_the_next_image)
{
    module_at(KILN_ON);
    int *out = counting(PIXEL_WORDS);
    for (uint32_t rank = 3; rank <= 5; rank++) {
        for (int form = 0; form < 4; form++) {
            images from = {NULL, rank, 3, form % 2 ? 2 : 1, -form / 2, form == 1 ? 1 : -1};
            from.address = counting(count_words(from));
            assert_ok(copy_pixels(KILN_ON, from, from, output(out, PIXEL_WORDS), form / 2, (short)(form % 3), RIGHT));
            assert_pixels(out, from, form / 2, form % 3);
        }
    }
    assert_string_equal(test_logged(), "");
}

TEST(an_im2col_copy_is_tested_like_a_tiled_one)
{
    for (int quick = 0; quick < 2; quick++) {
        kiln_switch check = quick ? KILN_BOUNDS_ONLY : KILN_ON;
        module_at(check);
        images from = {counting(144), 4, 4, 1, -1, -1}, to = {counting(144), 4, 4, 1}, longer = from;
        kiln_array out = output(counting(PIXEL_WORDS), PIXEL_WORDS), stored = output(to.address, 144);
        longer.count++;
        assert_fails(copy_pixels(check, longer, to, out, 0, 1, RIGHT), KILN_ERROR_OUT_OF_BOUNDS,
                     "read 16-byte element 36 of");
        assert_fails(copy_pixels(check, from, to, out, 2, 1, RIGHT), KILN_ERROR_OUT_OF_BOUNDS,
                     "on axis 1 is 2, outside its map's bounding box");
        assert_fails(copy_pixels(check, from, from, stored, 0, 1, BY_COPY), KILN_ERROR_INVALID_ARGUMENT,
                     "is larger than its tensor");
        assert_ok(copy_pixels(check, from, to, stored, 0, 1, BY_COPY));
        assert_int_equal(number_at(to.address, 1), 7 * CHANNELS + 1);
        to.step = 2;
        assert_fails(copy_pixels(check, from, to, stored, 0, 1, BY_COPY), KILN_ERROR_UNWRITTEN_OUTPUT, "4 to 7");
        if (!quick)
            assert_fails(copy_pixels(check, from, to, out, 0, 1, NO_WAIT), KILN_ERROR_DATA_RACE,
                         "that write is an asynchronous copy");
    }
    CUtensorMap tiled = encode(matrix(counting(AREA), HEIGHT));
    assert_fails(IN_PAIRS(KILN_BOUNDS_ONLY, "pixels", 1, 32, tiled, tiled, counting(PIXEL_WORDS), PIXEL_WORDS, 4, 0,
                          (short)0, RIGHT),
                 KILN_ERROR_INVALID_ARGUMENT, "that cuTensorMapEncodeIm2col did not make");
}

/* Four images of three slices, each of five pixels. The box starts at the first pixel of `slice`, in the first image.
 */
static kiln_status copy_slice(int *out, kiln_switch check, int words, int lower, int slice)
{
    CUtensorMap map;
    ENTER(test_context());
    DRIVER(test_context(), cuTensorMapEncodeIm2col, &map, INT32, 3, counting(words), (uint64_t[]){5, 3, 4},
           (uint64_t[]){80, 240}, &lower, (int[]){-1}, CHANNELS, PIXELS, (uint32_t[]){1, 1, 1}, 1, 0, 0, 0);
    return IN_PAIRS(check, "pixels", 1, 32, map, map, KILN_OUT(out, PIXEL_WORDS), PIXEL_WORDS, 3, slice, (short)1,
                    RIGHT);
}

TEST(an_interleaved_im2col_box_stays_in_its_slice)
{
    for (int quick = 0; quick < 2; quick++) {
        kiln_switch check = quick ? KILN_BOUNDS_ONLY : KILN_ON;
        int out[PIXEL_WORDS];
        module_at(check);
        assert_fails(copy_slice(out, check, 240, 1, 1), KILN_ERROR_OUT_OF_BOUNDS, "on axis 0 is 0, outside its map's");
        assert_fails(copy_slice(out, check, 236, 0, 2), KILN_ERROR_OUT_OF_BOUNDS, "read 16-byte element 59 of");
        assert_ok(copy_slice(out, check, 236, 0, 1));
        for (int pixel = 0; pixel < PIXELS; pixel++)
            assert_int_equal(out[(size_t)pixel * CHANNELS],
                             pixel < 16 ? (pixel / 4 * 15 + 5 + pixel % 4 + 1) * CHANNELS : 0);
    }
    assert_string_equal(test_logged(), "");
}

/* Maps that a kernel changes, and boxes that are not whole rows. */

enum { MOVED_WORDS = 512 }; /* as in the kernels */

static kiln_module *maps_at(kiln_switch check)
{
    module_at(check);
    test_need_hopper();
    return test_module(KILN_MODULE_DESC(.path = test_source_path("tests/cases/checks/maps.cu"),
                                        .options = KILN_LIST("-arch=sm_90a"), .check = check));
}

#define IN_A_WARP(module, name, ...) \
    KILN_LAUNCH(test_kernel(module, name), KILN_LAUNCH_DESC(.grid = {1}, .block = {32}), __VA_ARGS__)

TEST(a_map_that_its_kernel_changes_is_tested_and_so_are_the_changes)
{
    for (int quick = 0; quick < 2; quick++) {
        kiln_module *module = maps_at(quick ? KILN_BOUNDS_ONLY : KILN_ON);
        CUtensorMap any = encode((tensor){counting(4), 2, {64, 9}, {256}, {32, 7}, {1, 3}, SWIZZLE_128});
        void *made = test_device_alloc(sizeof any);
        int out[MOVED_WORDS];
#define REMAKE(map, words, depth, shift) \
    IN_A_WARP(module, "remakes", any, map, (const int *)counting(words), KILN_OUT(out, MOVED_WORDS), depth, shift)
        assert_fails(REMAKE(made, 72, 3, 128), KILN_ERROR_INVALID_ARGUMENT,
                     "element 8 of __shared__ `own`"); /* it keeps its rank */
        assert_fails(REMAKE(test_device_alloc(64), 72, 3, 0), KILN_ERROR_OUT_OF_BOUNDS,
                     "maps.cu:59: error: remakes wrote");
        assert_fails(REMAKE(made, 48, 3, 0), KILN_ERROR_OUT_OF_BOUNDS, "of argument 3");
        assert_ok(REMAKE(made, 48, 2, 0));
        assert_true(out[0] == 36 && out[7] == 47 && out[8] == 0 && out[16] == -1);
        assert_ok(
            KILN_LAUNCH(test_kernel(module, "wild_hints"), KILN_LAUNCH_DESC(.grid = {1}, .block = {1}), 0x123400000LL));
    }
    assert_string_equal(test_logged(), "");
}

TEST(blocks_that_put_different_maps_in_one_place_race)
{
    kiln_module *module = maps_at(KILN_ON);
    void *made = test_device_alloc(sizeof(CUtensorMap));
    for (const char *const *name = KILN_LIST("publishes", "resizes"); *name; name++) {
        kiln_kernel *kernel = test_kernel(module, *name);
        assert_ok(KILN_LAUNCH(kernel, KILN_LAUNCH_DESC(.grid = {2}, .block = {32}), made, 0));
        assert_fails(KILN_LAUNCH(kernel, KILN_LAUNCH_DESC(.grid = {2}, .block = {32}), made, 1), KILN_ERROR_DATA_RACE,
                     "of argument 1");
    }
}

/* A box at (x, 1, 1, ...) of a tensor of counted numbers. `last` is the highest that it has, and is at `place`. */
typedef struct odd_box {
    tensor tensor;
    int x, bytes, last, place;
} odd_box;

static kiln_status move_box(int *out, kiln_module *module, odd_box box, int words, int stored_words)
{
    tensor to = box.tensor;
    box.tensor.address = counting(words);
    to.address = test_upload(test_alloc(4096, sizeof(int)), (size_t)MAX(stored_words, 1) * sizeof(int));
    CUtensorMap source = encode(box.tensor), target = encode(to);
    TRY(IN_A_WARP(module, "moves", source, target, KILN_OUT(out, MOVED_WORDS), stored_words ? (int *)to.address : NULL,
                  (int)to.rank, box.x, box.bytes));
    assert_true(!stored_words || number_at(to.address, box.last) == box.last);
    return KILN_OK;
}

TEST(a_box_may_be_interleaved_or_have_rows_that_are_shorter_than_its_swizzle)
{
    static const odd_box boxes[] = {
        {{NULL, 3, {20, 3, 3}, {80, 240}, {8, 2, 2}, {2, 1, 1}}, 4, 128, 171, 31},
        {{NULL, 3, {20, 3, 3}, {80, 240}, {8, 2, 2}, {1, 1, 1}, SWIZZLE_128}, 4, 128, 171, 107},
        {{NULL, 3, {6, 3, 3}, {96, 288}, {8, 2, 2}, {1, 1, 1}, 0, 1}, 1, 256, 191, 51},
        {{NULL, 3, {9, 3, 3}, {288, 864}, {4, 2, 2}, {2, 1, 1}, SWIZZLE_32, 2}, 1, 128, 535, 31},
        {{NULL, 4, {5, 4, 3, 3}, {80, 320, 960}, {4, 3, 2, 2}, {1, 1, 1, 1}, 0, 1}, 1, 384, 639, 95},
        {{NULL, 5, {5, 3, 3, 3, 3}, {80, 240, 720, 2160}, {4, 2, 2, 2, 2}, {1, 1, 1, 1, 1}, 0, 1}, 1, 512, 1439, 127},
    };
    for (int quick = 0; quick < 2; quick++) {
        kiln_module *module = maps_at(quick ? KILN_BOUNDS_ONLY : KILN_ON);
        for (const odd_box *box = boxes; box < boxes + COUNT(boxes); box++) {
            int out[MOVED_WORDS], words = box->last + 1, stored = box->tensor.rank == 3 ? words : 0;
            assert_ok(move_box(out, module, *box, words, stored));
            assert_int_equal(out[box->place], box->last);
            assert_fails(move_box(out, module, *box, words - 4, stored), KILN_ERROR_OUT_OF_BOUNDS, "of argument 1");
            if (stored)
                assert_fails(move_box(out, module, *box, words, words - 4), KILN_ERROR_OUT_OF_BOUNDS, "wrote");
        }
    }
    assert_string_equal(test_logged(), "");
}

/* wgmma. */

enum { BOX_WIDTH = 32, BOX_HEIGHT = 16, BOX_WORDS = BOX_WIDTH * BOX_HEIGHT };

/* The tensor is one box of ones, of which its buffer holds only `words`. */
static kiln_status multiply_box(float *out, kiln_module *module, size_t words)
{
    const uint64_t unswizzled = 8 << 16 | (uint64_t)16 << 32;
    uint32_t ones[BOX_WORDS];
    for (size_t i = 0; i < COUNT(ones); i++)
        ones[i] = 0x3C003C00;
    void *buffer = test_upload(ones, words * sizeof *ones);
    CUtensorMap map = encode(
        (tensor){buffer, 2, {BOX_WIDTH, BOX_HEIGHT}, {BOX_WIDTH * sizeof *ones}, {BOX_WIDTH, BOX_HEIGHT}, {1, 1}});
    return KILN_LAUNCH(test_kernel(module, "product_of_box"),
                       KILN_LAUNCH_DESC(.grid = {1}, .block = {128}, .shared_bytes = sizeof ones + sizeof(uint64_t)),
                       map, KILN_OUT(out, 2048), unswizzled);
}

TEST(wgmma_on_a_box_gets_the_full_check)
{
    test_need_hopper();
    kiln_module *module = test_module(KILN_MODULE_DESC(.path = test_source_path("tests/cases/checks/wgmma.cu"),
                                                       .options = KILN_LIST("-arch=sm_90a"), .check = KILN_ON));
    float out[2048];
    assert_ok(multiply_box(out, module, BOX_WORDS));
    assert_true(out[0] == 16 && out[2047] == 16);
    assert_lacks(test_logged(), "only for bounds");
    assert_fails(multiply_box(out, module, BOX_WORDS - BOX_WIDTH), KILN_ERROR_OUT_OF_BOUNDS,
                 "the tensor map says that its tensor goes on there");
}
