#include "support/bump.h"

static void destroy_context(void *context)
{
    kiln_context_destroy(context);
}

static void destroy_template(void *tpl)
{
    kiln_template_destroy(tpl);
}

kiln_context *test_open_context(const kiln_context_desc *desc)
{
    kiln_context_desc own = desc ? *desc : *KILN_CONTEXT_DESC(.device = 0);
    own.log = test_log;
    own.records_dir = own.records_dir ? own.records_dir : test_folder();
    kiln_context *context;
    assert_ok(kiln_context_create(&context, &own));
    assert_true(arena_defer(&test_arena, destroy_context, context));
    return context;
}

kiln_template *test_open_template(kiln_context *context, const kiln_template_desc *desc)
{
    kiln_template_desc own = desc ? *desc : *KILN_TEMPLATE_DESC(.path = NULL);
    if (!own.source && !own.path && !own.builtin)
        own.path = test_source_path("tests/cases/tuning/bump.cu");
    kiln_template *tpl;
    assert_ok(kiln_template_create(&tpl, context, &own));
    assert_true(arena_defer(&test_arena, destroy_template, tpl));
    if (string_is(kiln_template_get_info(tpl)->name, "bump") && !own.contract)
        assert_ok(kiln_template_set_constant(tpl, "extra", &(unsigned){0}, sizeof(unsigned)));
    return tpl;
}

bumps bumps_resized(const bumps *others, int n)
{
    bumps made = {others->context, others->tpl, .n = n};
    size_t size = (size_t)n * sizeof(unsigned);
    unsigned *values = test_alloc(size, 1);
    for (int i = 0; i < n; i++)
        values[i] = (unsigned)i;
    assert_ok(kiln_memory_alloc(&made.values, made.context, size));
    assert_ok(kiln_memory_copy(made.context, NULL, made.values, values, size));
    return made;
}

bumps bumps_open(kiln_context *context, const kiln_template_desc *desc, int n)
{
    return bumps_resized(&(bumps){context, test_open_template(context, desc)}, n);
}

void bumps_run(bumps *bumps, kiln_stream stream)
{
    assert_ok(kiln_template_run(bumps->tpl, stream, BUMPS_ARGS(bumps)));
    bumps->total++;
}

void bumps_check(const bumps *bumps)
{
    unsigned *values = test_alloc((size_t)bumps->n, sizeof *values);
    assert_ok(kiln_memory_copy(bumps->context, NULL, values, bumps->values, (size_t)bumps->n * sizeof *values));
    for (int i = 0; i < bumps->n; i++)
        assert_int_equal(values[i], (unsigned)i + bumps->total);
}

const char *bumps_choice(const bumps *bumps)
{
    kiln_variant_info *info;
    assert_ok(kiln_template_prepare(&info, bumps->tpl, BUMPS_ARGS(bumps)));
    const char *text = test_format("%s %d", info->config[0].value, info->basis);
    kiln_variant_info_free(info);
    return text;
}
