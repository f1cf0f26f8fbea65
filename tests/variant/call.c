/* Binding calls. Nothing here compiles. */
#include "variant/call.h"

#include "base/random.h"
#include "base/type.h"
#include "support/test.h"

/* Any address will do. */
static float *const somewhere = (float *)0x10000;
#define ARRAY(...) KILN_ARRAY(somewhere, __VA_ARGS__)

static template_source *template_source_with(const char *contract, const char *define)
{
    template_source *made;
    assert_ok(
        template_source_create(&made, &test_arena, test_context(),
                               KILN_TEMPLATE_DESC(.source = "", .contract = contract, .defines = KILN_LIST(define))));
    return made;
}

static call bound;

static kiln_status bind(template_source *tpl_source, bool may_lack, const kiln_arg *args, size_t count)
{
    kiln_arg room[CONTRACT_MAX_OPERANDS];
    arguments given;
    TRY(arguments_order(&given, room, &tpl_source->contract, args, count));
    return call_bind(&bound, &test_arena, tpl_source, given, may_lack);
}
#define BIND(tpl_source, ...) bind(tpl_source, false, KILN_ARGS(__VA_ARGS__))
#define BIND_NAMED(tpl_source, may_lack, ...) \
    bind(tpl_source, may_lack, (kiln_arg[]){__VA_ARGS__}, sizeof((kiln_arg[]){__VA_ARGS__}) / sizeof(kiln_arg))

static const char *sizes(void)
{
    const char *text = "";
    for (size_t i = 0; i < bound.sizes.count; i++)
        text = test_format("%s%s%s=%lld", text, i ? " " : "", bound.sizes.items[i].name,
                           (long long)bound.sizes.items[i].value);
    return text;
}

static const char *shape_of(size_t operand)
{
    return test_format("%s", shape_format(bound.layouts[operand].shape, bound.layouts[operand].rank).text);
}

static const char flip[] = "kernel flip(out result[cols][rows], in matrix[rows][cols], rows, cols)";

TEST(sizes_follow_from_shapes_and_contradictions_are_explained)
{
    template_source *job = template_source_with(flip, NULL);
    assert_ok(BIND(job, somewhere, ARRAY(347, 260)));
    assert_string_equal(sizes(), "rows=347 cols=260");
    assert_string_equal(shape_of(0), "260x347");
    assert_fails(BIND(job, somewhere, ARRAY(347, 260), 260, 347), KILN_ERROR_SHAPE_MISMATCH,
                 "`matrix` is 347x260, and flip needs 260x347 there: matrix[rows][cols] with rows=260, cols=347. Two "
                 "sides are swapped");
    assert_fails(BIND(job, ARRAY(3, 9), ARRAY(3, 4)), KILN_ERROR_SHAPE_MISMATCH,
                 "`result` is 3x9, and flip needs 4x3 there: result[cols][rows] with cols=4 (from `matrix`)");
    assert_lacks(kiln_last_error(), "swapped");
    assert_fails(BIND(job, somewhere, ARRAY(12)), KILN_ERROR_SHAPE_MISMATCH, "`matrix` is 12, with 1 axis");
    assert_fails(BIND(job, somewhere, ARRAY(3, -4)), KILN_ERROR_SHAPE_MISMATCH, "negative extent -4");
    assert_fails(BIND(job, somewhere, somewhere, -3, 4), KILN_ERROR_SHAPE_MISMATCH, "rows=-3");
    assert_fails(BIND(job, somewhere, somewhere, 1ll << 32, 1ll << 32), KILN_ERROR_SHAPE_MISMATCH, "overflows");
}

TEST(wrong_arguments_are_named)
{
    template_source *job = template_source_with(flip, NULL);
    assert_fails(BIND(job, somewhere), KILN_ERROR_ARGUMENT_COUNT,
                 "flip(result, matrix, rows, cols) was not given `mat");
    assert_fails(BIND(job, somewhere, somewhere, 3), KILN_ERROR_ARGUMENT_COUNT, "`cols`. Pass it, or an array");
    assert_fails(BIND(job, somewhere, somewhere, 3, 4, 5), KILN_ERROR_ARGUMENT_COUNT, "4 arguments, and was given 5");
    assert_fails(BIND(job, somewhere, somewhere, 3, 4.5), KILN_ERROR_ARGUMENT_TYPE,
                 "(`cols`) of flip is a size, and 4.5");
    assert_fails(BIND(job, 3, 4, somewhere, somewhere), KILN_ERROR_ARGUMENT_TYPE, "`rows`");
    assert_fails(BIND(job, 1, somewhere, 3, 4), KILN_ERROR_ARGUMENT_TYPE, "(`result`) of flip takes a pointer");
    assert_fails(BIND(job, NULL, somewhere, 3, 4), KILN_ERROR_INVALID_ARGUMENT, "is NULL, and should hold 12 elements");
    assert_fails(BIND_NAMED(job, true, KILN_NAMED("colls", 1)), KILN_ERROR_UNKNOWN_PARAMETER, "Did you mean `cols`?");
    assert_fails(BIND_NAMED(job, true, KILN_NAMED("rows", 1), KILN_ARG(2), KILN_NAMED("cols", 3)),
                 KILN_ERROR_ARGUMENT_COUNT, "`cols` twice");
    assert_fails(BIND_NAMED(job, true, KILN_NAMED("cols", 1), KILN_ARG(2)), KILN_ERROR_ARGUMENT_COUNT, "takes 4");
}

TEST(a_call_may_be_empty_or_partial)
{
    template_source *job = template_source_with(flip, NULL);
    assert_ok(BIND(job, NULL, NULL, 0, 4));
    assert_true(bound.is_empty && !bound.is_partial);
    assert_ok(BIND_NAMED(job, true, KILN_NAMED("cols", 5)));
    assert_true(bound.is_partial && !bound.is_empty);
    assert_string_equal(shape_of(1), "*x5");
}

TEST(a_size_is_solved_from_a_sum_or_a_product)
{
    template_source *job =
        template_source_with("kernel k(in padded[rows + 2 * halo][width], in starts[1 + n], rows, cols, n, halo = 1)\n"
                             "value width = 3 * (cols - 1)",
                             NULL);
    assert_ok(BIND(job, ARRAY(12, 9), ARRAY(6)));
    assert_string_equal(sizes(), "rows=10 cols=4 n=5 halo=1");
    assert_ok(BIND(job, ARRAY(12, 9), ARRAY(6), 8));
    assert_string_equal(sizes(), "rows=8 cols=4 n=5 halo=2");
    assert_fails(BIND(job, ARRAY(12, 10), ARRAY(6)), KILN_ERROR_SHAPE_MISMATCH, "needs 12x9");
}

TEST(a_constant_gives_a_call_only_its_shape)
{
    template_source *job = template_source_with("kernel k(taps)\nconstant filter[taps]", NULL);
    assert_ok(BIND_NAMED(job, false, KILN_NAMED("filter", KILN_ARRAY(NULL, 5))));
    assert_string_equal(sizes(), "taps=5");
    assert_fails(BIND_NAMED(job, false, KILN_NAMED("filter", ARRAY(5))), KILN_ERROR_INVALID_ARGUMENT,
                 "kiln_template_set_constant");
}

TEST(groups_take_any_axes_and_keep_them)
{
    static const char lowest[] = "kernel k(out result[outer...][inner...], in values[outer... axes AXIS][length]"
                                 "[inner...], outer, length, inner)\nparam AXIS = 0\nsize values[z][y][x]\n"
                                 "check AXIS < rank(values) \"AXIS is {AXIS} of {rank(values)}\"";
    template_source *job = template_source_with(lowest, "AXIS=2");
    assert_ok(BIND(job, somewhere, ARRAY(2, 3, 5, 7, 11)));
    assert_string_equal(sizes(), "outer=6 length=5 inner=77");
    assert_string_equal(shape_of(0), "2x3x7x11");
    assert_fails(BIND(job, ARRAY(3, 2), ARRAY(2, 3, 5)), KILN_ERROR_SHAPE_MISMATCH, "swapped");
    assert_fails(BIND(job, somewhere, ARRAY(2, 3)), KILN_ERROR_INVALID_ARGUMENT, "k: AXIS is 2 of 2");
    assert_ok(BIND_NAMED(job, true, KILN_NAMED("z", 4), KILN_NAMED("y", 5), KILN_NAMED("x", 6)));
    assert_string_equal(shape_of(0), "4x5");
    assert_fails(BIND_NAMED(job, true, KILN_NAMED("values", ARRAY(2, 3, 5)), KILN_NAMED("z", 4)),
                 KILN_ERROR_SHAPE_MISMATCH, "z=4 says otherwise");
    assert_ok(BIND(template_source_with(lowest, NULL), ARRAY(1), ARRAY(9)));
    assert_int_equal(bound.layouts[0].span, 1);
}

TEST(lanes_and_unknown_extents_come_from_the_array)
{
    template_source *job =
        template_source_with("kernel k(in float4 items[n], in float flat[m][4], in any[*], in rows[*][2], n, m)", NULL);
    kiln_array vectors = {somewhere, KILN_UNKNOWN, 16, .rank = 1, .shape = {7}};
    assert_ok(BIND(job, ARRAY(100, 4), vectors, ARRAY(2, 3, 4), ARRAY(5, 2)));
    assert_string_equal(sizes(), "n=100 m=7");
    assert_true(bound.layouts[2].span == 24 && bound.layouts[3].span == 10);
    assert_ok(BIND(job, somewhere, somewhere, somewhere, somewhere, 1, 1));
    assert_int_equal(bound.layouts[2].span, -1);
    assert_fails(BIND(job, ARRAY(100, 3), vectors, somewhere, somewhere), KILN_ERROR_SHAPE_MISMATCH, "100x3");
}

TEST(random_strides_give_a_span_and_rows_that_hold_every_element)
{
    template_source *job = template_source_with("kernel k(in x[a stride p][b stride q][c], a, b, c, p, q)", NULL);
    uint64_t seed = 4;
    for (int round = 0; round < 500; round++) {
        int64_t n[5];
        for (int i = 0; i < 5; i++)
            n[i] = (int64_t)(i < 3 ? 1 + random_below(&seed, 4) : random_below(&seed, i == 3 ? 30 : 8));
        assert_ok(BIND(job, somewhere, n[0], n[1], n[2], n[3], n[4]));
        layout layout = bound.layouts[0];
        int64_t last = 0;
        for (int64_t i = 0; i < n[0] * n[1] * n[2]; i++) {
            int64_t offset = i / n[2] / n[1] * n[3] + i / n[2] % n[1] * n[4] + i % n[2];
            assert_true(layout.pitch == 0 || offset % layout.pitch < layout.row);
            last = MAX(last, offset);
        }
        assert_int_equal(layout.span, last + 1);
    }
    assert_ok(BIND(job, ARRAY(2, 3, 8), 2, 3, 5, 24, 8));
    assert_fails(BIND(job, ARRAY(2, 3, 5), 2, 3, 5, 24, 8), KILN_ERROR_SHAPE_MISMATCH, "needs 45 elements");
}

TEST(a_stored_list_is_still_a_list)
{
    template_source *job = template_source_with("list order\nkernel k(order)", NULL);
    arguments given = {KILN_ARGS(KILN_INTEGERS(((const int64_t[]){2, 0, 1}), 3))}, again;
    builder out = {.arena = &test_arena};
    reader in = {0};
    arguments_put(&out, &job->contract, given);
    assert_ok(builder_finish(&out, &in.rest));
    assert_ok(arguments_get(&again, &test_arena, &in));
    assert_ok(call_bind(&bound, &test_arena, job, again, false));
    const char *text;
    assert_ok(call_format_sizes(&text, &test_arena, &bound, NULL));
    assert_string_equal(text, "order=2,0,1");
}

TEST(a_template_source_and_its_arguments_survive_storage)
{
    template_source *job = template_source_with(
                        "kernel k(out y[n], in x[n][m], optional in z[1], n, m, gain)\nconstant int c[2]\n"
                        "param T = float\nlet A = alignment(y)",
                        "T=int"),
                    *copy;
    assert_ok(template_source_set_constant(job, "c", (int[]){5, 6}, 8));
    arguments given = {KILN_ARGS(somewhere + 2, ARRAY(3, 4), NULL, 3, 4, 2.5f)}, again;
    assert_ok(call_bind(&bound, &test_arena, job, given, false));
    builder out = {.arena = &test_arena};
    bytes stored, value;
    template_source_put(&out, job);
    arguments_put(&out, &job->contract, given);
    assert_ok(builder_finish(&out, &stored));

    reader in = {.rest = stored};
    call rebound;
    assert_ok(template_source_get(&copy, &test_arena, test_context(), &in));
    assert_ok(arguments_get(&again, &test_arena, &in));
    assert_ok(call_bind(&rebound, &test_arena, copy, again, false));
    assert_ok(call_copy(&bound, &test_arena, &rebound));
    assert_true(digest_equal(job->key, copy->key));
    assert_string_equal(sizes(), "n=3 m=4");
    assert_int_equal(bound.scope.bindings[copy->contract.operands.items[0]->index].alignment, 8);
    assert_false(bound.scope.bindings[copy->contract.operands.items[2]->index].is_given);
    assert_true(kiln_number_get(again.items[5].type, again.items[5].value) == 2.5);
    assert_ok(template_source_get_constant(&value, &test_arena, copy, 6));
    assert_memory_equal(value.data, ((int[]){5, 6}), 8);

    for (size_t size = 0; size < stored.size; size++) {
        ARENA(own);
        in = (reader){.rest = {stored.data, size}};
        kiln_status status = template_source_get(&copy, &own, test_context(), &in);
        assert_int_equal(status ? status : arguments_get(&again, &own, &in), KILN_ERROR_BAD_FORMAT);
    }
}
