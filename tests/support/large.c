#include "support/large.h"

#include "support/variants.h"

static const char source[] =
    LARGE_PRELUDE "__global__ void compare_and_clear(int *wrong, u64 *result, const u64 *expected, u64 n) {\n"
                  "    EACH(i, n) { if (result[i] != expected[i]) *wrong = 1; result[i] = 0; }\n"
                  "}\n";

/* With a margin, which a kernel must leave zero. */
static size_t room_for(size_t size)
{
    return (size / 256 + 2) * 256;
}

large_buffers large_allocate(size_t input_size, size_t result_size)
{
    test_need_gpu();
    size_t before = room_for(input_size), room = room_for(result_size), size = before + 2 * room;
    if (kiln_context_get_device(test_context())->memory_bytes < size + size / 4)
        skip();
    char *memory = test_device_alloc(size);
    assert_ok(kiln_memory_fill(test_context(), NULL, memory, 0, size));
    return (large_buffers){memory, memory + before, memory + before + room, result_size};
}

void large_check(large_buffers buffers, const char *builtin, const char *const *defines, const char *section,
                 const kiln_arg *args, size_t count)
{
    kiln_template *tpl;
    assert_ok(kiln_template_create(&tpl, test_context(), KILN_TEMPLATE_DESC(.builtin = builtin, .defines = defines)));
    test_variants variants = test_list_variants(tpl, section, args, count);
    int *wrong = test_upload(&(int){0}, sizeof(int));
    for (const test_variant *variant = variants.items; variant < variants.items + variants.count; variant++) {
        assert_ok(kiln_template_pin(tpl, variant->config));
        assert_ok(kiln_template_run(tpl, NULL, args, count));
        LARGE_LAUNCH(source, "compare_and_clear", wrong, buffers.result, buffers.expected,
                     room_for(buffers.result_size) / 8);
        if (*(int *)test_download(wrong, sizeof(int)))
            test_fail("%s is wrong on a result of %zu bytes", variant->name, buffers.result_size);
    }
    assert_true(variants.count > 0);
    kiln_template_destroy(tpl);
    assert_ok(kiln_memory_free(test_context(), buffers.input));
}
