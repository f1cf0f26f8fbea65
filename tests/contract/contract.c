#include "contract/space.h"

#include "base/random.h"
#include "base/type.h"
#include "contract/ruled_out.h"
#include "support/test.h"

static const kiln_device_info device = {.multiprocessors = 132,
                                        .max_threads_per_block = 1024,
                                        .max_shared_bytes = 1 << 16,
                                        .max_block = {1024, 1024, 64},
                                        .max_grid = {INT32_MAX, 65535, 65535}};

static kiln_status parse_in(contract *contract, arena *arena, const char *lines)
{
    return contract_parse(contract, arena, (named_text){"k.cu", bytes_of("")}, (named_text){"c", bytes_of(lines)});
}

static contract *parsed(const char *lines)
{
    contract *made = test_alloc(1, sizeof *made);
    assert_ok(parse_in(made, &test_arena, lines));
    return made;
}

static contract *parsed_source(const char *source)
{
    contract *made = test_alloc(1, sizeof *made);
    assert_ok(contract_parse(made, &test_arena, (named_text){"dir/job.cu", bytes_of(source)}, (named_text){0}));
    return made;
}

static symbol *named(const contract *contract, const char *name)
{
    symbol *found = contract_find(contract, 0, bytes_of(name));
    if (!found)
        test_fail("no `%s`", name);
    return found;
}

/* A call with that value for `n`, if the contract has one. */
static scope *call_with(const contract *contract, int64_t n)
{
    scope *call = test_alloc(1, sizeof *call);
    *call = (scope){contract, &device, test_alloc(contract->symbols.count, sizeof(binding))};
    const symbol *size = contract_find(contract, 0, bytes_of("n"));
    if (size)
        call->bindings[size->index] = (binding){n, true};
    return call;
}

static const char *config_of(const contract *contract, const configuration *config)
{
    const char *text;
    assert_ok(config_format(&text, &test_arena, contract, config));
    return text;
}

static const char *default_for(const contract *contract, int64_t n)
{
    configuration config;
    assert_ok(space_default(&config, call_with(contract, n)));
    return config_of(contract, &config);
}

TEST(operands_come_in_order_of_appearance_with_the_declared_types)
{
    const contract *job = parsed_source(
        "#pragma kiln size batch = 1\n"
        "#pragma kiln constant taps[3]\n"
        "#pragma kiln param T = float\n"
        "#pragma kiln kernel first(scratch partial[8], in x[batch][n], n, /* why not */ \\\n gain = 0.5)\n"
        "  #  pragma kiln then ns::second<T>(optional out y[1], in partial, n)\n"
        "// #pragma kiln hidden\n/*\n#pragma kiln hidden */ const char *s = R\"(\n#pragma kiln hidden)\";\n"
        "__constant__ double taps[3];\n"
        "__global__ void __launch_bounds__(32) first(int *p, const T *__restrict__ x, int n, float gain) {}\n"
        "template <class U> __global__ void second(unsigned short y[], const int *p, int n) {}\n");
    const char *const order[] = {"x", "n", "gain", "y", "batch", "taps"};
    assert_int_equal(job->operands.count, COUNT(order));
    assert_int_equal(job->argument_count, COUNT(order) - 1);
    for (size_t i = 0; i < COUNT(order); i++)
        assert_string_equal(job->operands.items[i]->name, order[i]);
    assert_ptr_equal(named(job, "x")->type_param, named(job, "T"));
    assert_string_equal(named(job, "y")->type, "unsigned short");
    assert_string_equal(named(job, "taps")->type, "double");
    assert_true(named(job, "y")->is_optional && named(job, "n")->is_size && !named(job, "gain")->is_size);
    assert_true(named(job, "gain")->decimal == 0.5);
    assert_int_equal(named(job, "gain")->where.line, 5);
    assert_string_equal(job->sections.items[0].passes.items[1].kernel, "ns::second<T>");
}

TEST(sections_share_the_lines_above_and_a_name)
{
    const contract *job = parsed_source("#pragma kiln tune TILE = 8, 16\n#pragma kiln tolerance 1e-3, 0.5\n"
                                        "#pragma kiln kernel job_a(out y[n], n)\n#pragma kiln when n > 9\n"
                                        "#pragma kiln kernel job_a(out y, n)\n#pragma kiln reference\n"
                                        "#pragma kiln kernel job_b(out y, n)\n");
    assert_string_equal(job->name, "job");
    assert_ptr_equal(job->reference, &job->sections.items[1]);
    assert_true(job->relative_tolerance == 1e-3 && job->absolute_tolerance == 0.5);
    assert_string_equal(default_for(job, 10), "job_a TILE=8");
    assert_string_equal(default_for(job, 9), "job_a#2 TILE=8");
}

TEST(each_mistake_is_named_at_its_line_and_column)
{
#define K "kernel k(out y[n], n)\n"
    static const struct {
        const char *lines, *message;
    } mistakes[] = {
        {"", "c: error: there is no `#pragma kiln kernel` line"},
        {K "gird n", "c:2:1: error: a contract has no `gird` line. Did you mean `grid`?"},
        {K "42", "c:2:1: error: expected a word such as `kernel`"},
        {"then j()\n" K, "c:1:1: error: `then` needs a `kernel` line above it"},
        {K "grid ceildiv(n, 2)", "c:2:6: error: there is no function `ceildiv`. Did you mean `ceil_div`?"},
        {K "grid ceil_div(n)", "c:2:6: error: `ceil_div` takes two arguments, and has 1"},
        {K "tune TILE = 1\ngrid n / TIEL", "c:3:10: error: `TIEL` is not defined. Did you mean `TILE`?"},
        {K "grid n * 0.5", "c:2:10: error: `0.5` is not an integer"},
        {K "grid 99999999999999999999", "c:2:6: error: 99999999999999999999 overflows 64 bits"},
        {K "grid (n", "c:2:8: error: expected `)`, and the line ends"},
        {K "grid 1, 2, 3, 4", "c:2:13: error: expected the end of the line, and found `,`"},
        {K "grid 1\ngrid 2", "c:3:1: error: k already has a `grid` line"},
        {K "grid y", "c:2:6: error: `y` is an array"},
        {K "grid device.multiprocesors", "c:2:13: error: `device` has no `multiprocesors`. Did you mean"},
        {K "grid alignment(n)", "c:2:16: error: `n` is not a buffer"},
        {K "value v = 1\ngrid sizeof(v)", "c:3:13: error: `sizeof` takes a type or an argument"},
        {K "grid \"x\"", "c:2:6: error: text can only follow"},
        {K "when n == \"x\"", "c:2:6: error: `n` is no `param` or `tune`"},
        {K "block (32, 8)", "c:2:7: error: write the sides with no brackets"},
        {K "tune A = [1, 2]", "c:2:10: error: write the values with no brackets"},
        {K "tune A = 1, 1", "c:2:13: error: `A` already has the value 1"},
        {K "tune A = 1, 2;", "c:2:14: error: expected the end of the line, and found `;`"},
        {K "tune A = 1,", "c:2:12: error: expected a value"},
        {K "tune A = 8..4", "c:2:10: error: this range is empty"},
        {K "tune A = 0..9999999999", "c:2:10: error: a `tune` has at most"},
        {K "tune A = 1, 2 default 3", "c:2:23: error: the default, 3, is not one of the values"},
        {K "tune A = ROWS, COLS\nrequire A == \"ROW\"", "c:3:14: error: `ROW` is not one of the values of `A`. Did"},
        {K "tune A = 1\nparam A = 2", "c:3:7: error: `A` is already defined on line 2"},
        {K "tune n = 1", "c:2:6: error: `n` becomes a macro, and would replace the argument of that name on line 1"},
        {K "tune A = 1\nwhen A", "c:3:6: error: `when` is the same for every variant"},
        {K "value a = b\nvalue b = a", "c:3:11: error: `a` is defined in terms of itself"},
        {K "tune A = 1\nkernel j(out y, n)\nblock A", "c:4:7: error: `A` belongs to the section of k"},
        {K "reference kk", "c:2:11: error: no `kernel` line names `kk`"},
        {K "tolerance -1", "c:2:1: error: a tolerance cannot be negative"},
        {K "tolerance 1e999", "c:2:11: error: `1e999` is not a finite number"},
        {K "check n > 0 \"n is {n\"", "c:2:21: error: expected `}`"},
        {K "size z[a]", "c:2:6: error: `z` must be a buffer"},
        {K "size y[a + 1]", "c:2:6: error: each axis of `y` here must be a new name"},
        {K "then j(scratch s[n])\nkernel i(in s)", "c:3:13: error: `s` is scratch of another"},
        {K "kernel j(scratch y[n])", "c:2:18: error: `y` is the caller's buffer on line 1"},
        {"kernel k(out y[A])\ntune A = 1", "c:1:16: error: the shape of the caller's output or constant is the"},
        {"kernel k(float *y)", "c:1:10: error: a buffer begins with `in`, `out`, `inout` or `scratch`"},
        {"kernel k(int n)", "a scalar is a bare name with no type; this has `int` [bad-contract]"},
        {"kernel k(out float *y)", "c:1:20: error: a shape takes the place of the `*`"},
        {"kernel k(out y[a, b])", "c:1:17: error: each axis has brackets of its own"},
        {"kernel k(out total[1])\nthen j(in totel)", "c:2:11: error: `totel` needs a shape, such as `[n]`, or `[*]` if "
                                                     "it is not known. Did you mean `total`?"},
        {"kernel k(n, n)", "c:1:13: error: k already has an argument `n`"},
        {"kernel k(n m", "c:1:10: error: a buffer begins"},
        {"kernel k(n", "c:1:11: error: expected `,` or `)`"},
        {"kernel k(scratch s[*])", "c:1:18: error: Kiln allocates `s`, so it needs every extent"},
        {"kernel k(zeroed out y[1])", "c:1:17: error: only the caller's buffers can be `optional`"},
        {"kernel k(out y[2 * n...], n)", "a group of axes is named by a scalar"},
        {"kernel k(out y[1][1][1][1][1][1][1][1][1])", "c:1:39: error: a shape has at most 8 axes"},
        {"kernel k(g = 0.5)\ngrid g", "c:2:6: error: `g` is not an integer"},
        {"kernel k(v = 1)\nvalue v = 2", "c:1:10: error: `v` is defined on line 2, so it has no default"},
    };
    for (size_t i = 0; i < COUNT(mistakes); i++)
        assert_fails(parse_in(&(contract){0}, &test_arena, mistakes[i].lines), KILN_ERROR_BAD_CONTRACT,
                     mistakes[i].message);
}

/* `start`, then `count` pieces, in each of which `#` is its number. */
static const char *repeated(const char *start, const char *piece, int count)
{
    builder out = {.arena = &test_arena};
    builder_string(&out, start);
    for (int i = 0; i < count; i++)
        for (const char *at = piece; *at; at++)
            *at == '#' ? builder_format(&out, "%d", i) : builder_add(&out, at, 1);
    bytes text;
    assert_ok(builder_finish(&out, &text));
    return text.data;
}

TEST(a_contract_past_a_limit_is_refused)
{
    const struct {
        const char *lines, *message;
    } excesses[] = {
        {repeated(K, "require 1\n", 3000), "at most 2048 lines"},
        {repeated(K "grid ", "(", 100000), "more than 200 deep"},
        {repeated(K "grid 1", "+1", 1000), "more than 200 deep"},
        {repeated(K "grid ", "1?1:", 10000), "more than 200 deep"},
        {repeated(K, "require 1+1+1+1+1+1+1+1+1+1+1+1\n", 1000), "more than 16384 terms"},
        {repeated(K, "value v# = 1\n", 1100), "at most 1024 names"},
        {repeated(K, "size s#\n", 70), "at most 64 arguments"},
        {repeated("kernel k(a", ", a#", 70), "at most 64 arguments"},
        {repeated(K, "kernel k#()\n", 40), "at most 32 sections"},
        {repeated(K, "then k#()\n", 8), "at most 8 passes"},
        {repeated(K, "tune A# = 1\n", 33), "at most 32 `tune` names"},
        {repeated(K "tune A = -1", ", #", 1100), "at most 1024 values"},
    };
    for (size_t i = 0; i < COUNT(excesses); i++)
        assert_fails(parse_in(&(contract){0}, &test_arena, excesses[i].lines), KILN_ERROR_BAD_CONTRACT,
                     excesses[i].message);
}

static kiln_status evaluate(int64_t *value, const char *text)
{
    ARENA(own);
    contract contract;
    TRY(parse_in(&contract, &own, test_format("kernel k()\nparam T = uint16_t\nvalue v = %s", text)));
    binding bindings[2] = {0};
    return scope_value(value, &(scope){&contract, &device, bindings}, named(&contract, "v"));
}

TEST(functions_and_literals_have_their_values)
{
    static const struct {
        const char *text;
        int64_t value;
    } cases[] = {{"ceil_div(7, 2)", 4},
                 {"ceil_div(-7, 2)", -3},
                 {"ceil_div(9223372036854775807, 2)", 1ll << 62},
                 {"round_up(33, 32)", 64},
                 {"round_up(-33, 32)", -32},
                 {"ceil_pow2(0) + ceil_pow2(33) + ceil_pow2(64)", 129},
                 {"min(3, 1, 2) * 10 + max(3, 9, 2)", 19},
                 {"0x10 + 010 + 1'000ull + true", 1025},
                 {"sizeof(float4) + sizeof(unsigned short)", 18},
                 {"device.multiprocessors", 132},
                 {"(T == \"unsigned short\") + 2 * (T != \"float\")", 3},
                 {"0 && 1 / 0", 0},
                 {"7 || 1 / 0", 1},
                 {"0 ? 1 / 0 : 1 ? 5 : 6", 5}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        int64_t value = 0;
        assert_ok(evaluate(&value, cases[i].text));
        if (value != cases[i].value)
            test_fail("%s is %lld", cases[i].text, (long long)value);
    }
    assert_fails(evaluate(&(int64_t){0}, "1 + 4 % 0"), KILN_ERROR_BAD_CONTRACT, "c:3:17: error: division by zero");
    assert_fails(evaluate(&(int64_t){0}, "1 << 63"), KILN_ERROR_BAD_CONTRACT, "c:3:13: error: `<<` overflows");
    assert_fails(evaluate(&(int64_t){0}, "1 >> -1"), KILN_ERROR_BAD_CONTRACT, "a shift by -1");
    assert_fails(evaluate(&(int64_t){0}, "T + 1"), KILN_ERROR_BAD_CONTRACT, "`T` is `uint16_t`, and this expression");
}

/* An expression with no more brackets than C needs, and what C makes of it. */
typedef struct sample {
    const char *text;
    int binding;
    int64_t value;
    bool is_undefined;
} sample;

static const char *bracketed(sample operand, int least)
{
    return operand.binding < least ? test_format("(%s)", operand.text) : operand.text;
}

static bool compute(int64_t *result, const char *mark, int64_t a, int64_t b)
{
    if (string_is(mark, "+") || string_is(mark, "-"))
        return !(*mark == '+' ? __builtin_add_overflow(a, b, result) : __builtin_sub_overflow(a, b, result));
    if (string_is(mark, "*"))
        return !__builtin_mul_overflow(a, b, result);
    if (string_is(mark, "/") || string_is(mark, "%")) {
        if (b == 0 || (*mark == '/' && a == INT64_MIN && b == -1))
            return false;
        *result = *mark == '/' ? a / b : b == -1 ? 0 : a % b;
        return true;
    }
    if (string_is(mark, "<<") || string_is(mark, ">>")) {
        if (b < 0 || b > 63)
            return false;
        *result = *mark == '>' ? a >> b : (int64_t)((uint64_t)a << b);
        return *mark == '>' || *result >> b == a;
    }
    const struct {
        const char *mark;
        int64_t value;
    } total[] = {{"||", a || b}, {"&&", a && b}, {"|", a | b}, {"^", a ^ b},   {"&", a & b},  {"==", a == b},
                 {"!=", a != b}, {"<", a < b},   {">", a > b}, {"<=", a <= b}, {">=", a >= b}};
    for (size_t i = 0; i < COUNT(total); i++)
        if (string_is(mark, total[i].mark))
            *result = total[i].value;
    return true;
}

static sample random_expression(uint64_t *seed, int depth)
{
    static const char *const levels[][4] = {
        {"||"},       {"&&"},     {"|"},          {"^"}, {"&"}, {"==", "!="}, {"<", "<=", ">", ">="},
        {"<<", ">>"}, {"+", "-"}, {"*", "/", "%"}};
    int level = (int)random_below(seed, COUNT(levels) + 2);
    if (depth == 0) {
        int64_t number = (int64_t)(random_next(seed) >> (random_below(seed, 4) ? 61 : 1 + random_below(seed, 60)));
        return (sample){test_format("%lld", (long long)number), 11, number};
    }
    sample a = random_expression(seed, depth - 1);
    if (level >= (int)COUNT(levels)) {
        char mark = "-~!"[random_below(seed, 3)];
        bool overflows = mark == '-' && a.value == INT64_MIN;
        int64_t value = mark == '~' ? ~a.value : mark == '!' ? !a.value : overflows ? 0 : -a.value;
        return (sample){test_format("%c %s", mark, bracketed(a, 10)), 10, value, a.is_undefined || overflows};
    }
    const char *mark;
    while (!(mark = levels[level][random_below(seed, 4)]))
        continue;
    sample b = random_expression(seed, (int)random_below(seed, (uint64_t)depth));
    bool compares = level == 5 || level == 6; /* comparisons do not chain */
    sample made = {
        test_format("%s %s %s", bracketed(a, compares ? 7 : level), mark, bracketed(b, compares ? 7 : level + 1)),
        level};
    bool skips_right = level == (a.value ? 0 : 1);
    made.is_undefined =
        !compute(&made.value, mark, a.value, b.value) || a.is_undefined || (b.is_undefined && !skips_right);
    return made;
}

TEST(random_expressions_agree_with_c)
{
    uint64_t seed = 1;
    int undefined = 0;
    for (int round = 0; round < 4000; round++) {
        sample sample = random_expression(&seed, 1 + round % 5);
        int64_t value = 0;
        kiln_status status = evaluate(&value, sample.text);
        if (sample.is_undefined ? status != KILN_ERROR_BAD_CONTRACT : status != KILN_OK || value != sample.value)
            test_fail("%s gave %lld (%s)", sample.text, (long long)value, kiln_status_id(status));
        undefined += sample.is_undefined;
    }
    assert_in_range(undefined, 100, 2000);
}

TEST(a_damaged_contract_is_read_or_refused_at_a_line)
{
    static const char whole[] = "size x[a][b]\nparam T = float\ncheck n > 0 \"n is {n}\"\n"
                                "kernel k(out y[m... stride p][n], in T x[*][n], zeroed scratch s[A], n, m, p = n)\n"
                                "tune A = 1..9 step 2, 16 default n ? 3 : 5\nlet L = n % A == 0 else 0\n"
                                "require min(A, 4) < 9\nblock A, 2\nthen j<T>(in s)\nskip !L\nconstant c[3]\n";
    uint64_t seed = 2;
    for (int round = 0; round < 5000; round++) {
        ARENA(own);
        char *text = arena_string(&own, whole);
        for (int edit = 0; edit <= round % 3; edit++)
            text[random_below(&seed, sizeof whole - 1)] = whole[random_below(&seed, sizeof whole - 1)];
        kiln_status status = parse_in(&(contract){0}, &own, text);
        if (status != KILN_OK && (status != KILN_ERROR_BAD_CONTRACT || !string_starts(kiln_last_error(), "c:")))
            test_fail("%s\n%s", text, kiln_last_error());
    }
}

TEST(defaults_follow_the_sizes_and_give_way_to_requirements)
{
    const contract *job = parsed(K "tune BLOCK = 32..1024 step 32 default n / 10\n"
                                   "tune ORDER = ROWS, DIAGONAL default n == 1000 ? \"DIAGONAL\" : \"ROWS\"\n"
                                   "tune SUM = float, unsigned int, pair<int, int> default unsigned int\n"
                                   "require n != 7 || BLOCK > 100\nrequire n != 8");
    assert_string_equal(default_for(job, 1000), "BLOCK=96 ORDER=DIAGONAL SUM=unsigned int");
    assert_string_equal(default_for(job, 1 << 30), "BLOCK=1024 ORDER=ROWS SUM=unsigned int");
    assert_string_equal(default_for(job, 7), "BLOCK=128 ORDER=ROWS SUM=float");
    assert_fails(space_default(&(configuration){0}, call_with(job, 8)), KILN_ERROR_NO_VARIANT,
                 "c:6:9: error: `require n != 8`");
    assert_fails(space_default(&(configuration){0}, call_with(parsed(K "when n > 5"), 1)), KILN_ERROR_NO_VARIANT,
                 "the last needs `n > 5`");
}

TEST(a_preferred_section_is_the_default_where_it_can_serve)
{
    const contract *job = parsed(K "kernel j(y, n)\nwhen n != 20\nprefer n > 10\nrequire n != 30");
    static const struct {
        int64_t n;
        const char *section;
    } rows[] = {{10, "k"}, {11, "j"}, {20, "k"}, {30, "k"}};
    for (size_t i = 0; i < COUNT(rows); i++)
        assert_string_equal(default_for(job, rows[i].n), rows[i].section);
}

TEST(settings_with_no_section_go_to_the_preferred_one_if_it_has_them)
{
    const contract *job = parsed(K "tune TILE = 8, 16, 32\nkernel j(y, n)\nprefer n > 10\ntune TILE = 8, 16");
    static const struct {
        int64_t n;
        const char *tile;
        uint32_t section;
    } rows[] = {{10, "16", 0}, {11, "16", 1}, {11, "32", 0}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        configuration config;
        assert_ok(
            config_from_settings(&config, call_with(job, rows[i].n), NULL, &(kiln_setting){"TILE", rows[i].tile}, 1));
        assert_int_equal(config.section, rows[i].section);
    }
}

TEST(defaults_give_way_to_the_devices_limits_where_anything_fits)
{
    const contract *job = parsed(K "tune TILE = 8, 16, 32\ngrid 1, n / TILE");
    assert_string_equal(default_for(job, 1000000), "TILE=16");
    assert_string_equal(default_for(job, 9000000), "TILE=8");
}

TEST(random_spaces_allow_exactly_what_their_rules_do)
{
    uint64_t seed = 3;
    for (int round = 0; round < 60; round++) {
        int step = 1 + (int)random_below(&seed, 40), last = 1 + (int)random_below(&seed, 300);
        int divisor = 1 + (int)random_below(&seed, 5), allowed = 0, expected = 0, visited = 0;
        const contract *job = parsed(test_format(
            K "tune A = 1..%d step %d\ntune B = 8, 1, 3\nrequire (A + B) %% %d == 0\nblock A, B", last, step, divisor));
        const scope *call = call_with(job, 1);
        for (int a = 1; a <= last; a += step)
            for (const int *b = (const int[]){8, 1, 3, 0}; *b; b++)
                expected += (a + *b) % divisor == 0 && a * *b <= 1024;
        configuration at = {0}, back;
        do {
            kiln_setting *settings;
            assert_ok(config_settings(&settings, &test_arena, job, &at));
            assert_ok(config_from_settings(&back, call, NULL, settings, 2));
            assert_memory_equal(&at, &back, sizeof at);
            allowed += !config_refusal(call, &at, false).rule;
            visited++;
        } while (config_next(&at, job));
        assert_int_equal(allowed, expected);
        assert_int_equal(visited, space_size(&job->sections.items[0]));
    }
}

TEST(a_billion_points_are_never_listed)
{
    const contract *job = parsed(K "tune A = 1..1000\ntune B = 1..1000\ntune C = 1..1000\n"
                                   "require A > 500 && (A + B + C) % 97 == 0\nrequire n > 0");
    assert_int_equal(space_size(&job->sections.items[0]), 1000000000);
    configuration config;
    assert_ok(space_default(&config, call_with(job, 1)));
    assert_true(config.choices[0] >= 500 && (config.choices[0] + config.choices[1] + config.choices[2] + 3) % 97 == 0);
    assert_fails(space_fail_with_tally(call_with(job, 0), (location){0}, "none"), KILN_ERROR_NO_VARIANT,
                 "ruled out at line 6, by n > 0");
    assert_contains(kiln_last_error(), "about 99");
    assert_true(space_size(&parsed(repeated(K, "tune A# = 1..1000\n", 9))->sections.items[0]) == UINT64_MAX);
}

TEST(each_limit_refuses_its_points)
{
    const contract *job = parsed(K "tune A = 0..5\nlet L = 1 / (A != 1)\nblock A == 2 ? 2000 : A != 5\n"
                                   "grid 1, A == 3 ? 70000 : 1\nshared A == 4 ? 1 << 20 : 0");
    const char *const rules[] = {"a `let`", "a block", "a grid", "shared memory", "a launch line"};
    assert_null(config_refusal(call_with(job, 1), &(configuration){0}, false).rule);
    for (uint32_t i = 0; i < COUNT(rules); i++)
        assert_contains(config_refusal(call_with(job, 1), &(configuration){0, {i + 1}}, false).rule, rules[i]);
}

TEST(settings_and_defines_are_checked_by_name)
{
    contract *job = parsed(K "param T = float\ntune TILE = 8, 16\nlet L = 1");
    const scope *call = call_with(job, 1);
    assert_fails(config_from_settings(&(configuration){0}, call, NULL, &(kiln_setting){"TIEL", "8"}, 1),
                 KILN_ERROR_UNKNOWN_PARAMETER, "Did you mean `TILE`?");
    assert_fails(config_from_settings(&(configuration){0}, call, NULL, &(kiln_setting){"TILE", "9"}, 1),
                 KILN_ERROR_UNKNOWN_PARAMETER, "9 is not one of the values");
    assert_fails(config_from_settings(&(configuration){0}, call, "other", NULL, 0), KILN_ERROR_UNKNOWN_PARAMETER,
                 "no section");
    assert_fails(contract_define(job, &test_arena, "DEBUG"), KILN_ERROR_UNKNOWN_PARAMETER, "it has T, TILE");
    assert_fails(contract_define(job, &test_arena, "L=2"), KILN_ERROR_UNKNOWN_PARAMETER, "worked out from the call");
    assert_ok(contract_define(job, &test_arena, "T=uint16"));
    assert_ok(contract_define(job, &test_arena, "TILE=24"));
    const char *parameters;
    assert_ok(contract_parameters(&parameters, job, &test_arena));
    assert_string_equal(parameters, "T=unsigned short TILE=24");
    assert_int_equal(space_size(&job->sections.items[0]), 1);
}

TEST(a_macro_before_a_quote_opens_no_raw_string)
{
    assert_string_equal(parsed_source("const char *s = ERR\"bad\";\n#pragma kiln kernel k(n)\n")->name, "k");
}

TEST(an_instances_arguments_may_hold_parentheses)
{
    const contract *made = parsed("kernel k<sizeof(int), (2 > (1))>(n)");
    assert_string_equal(made->sections.items[0].passes.items[0].kernel, "k<sizeof(int), (2 > (1))>");
}

/* After each of these, a comment must open where the compiler opens one, and nowhere else. */
TEST(no_literal_or_prose_hides_a_comment_or_a_line)
{
    static const char *const texts[] = {
        "wchar_t c = L'\"';",
        "int c = u'\"' + U'\\'' + u8'\"';",
        "int c = L'/*';",
        "auto s = L\"'\" u8\"/*\" U\"\\\\\";",
        "auto s = R\"(\")\";",
        "auto s = u8R\"x()\"/*\n#pragma kiln param HIDDEN = 1\n)x\";",
        "int n = 1'000 + 0xF'F + .5'0 + '\"';",
        "auto s = \"a\\\n/* b\";",
        "auto s = \"a\\\\\n\" /* b\";",
        "// spliced \\\n#pragma kiln param HIDDEN = 1\n",
        "#define M \\\n#pragma kiln param HIDDEN = 1\n",
        "#error can't do \"this\n",
        "#if 0\nit's prose, from the '90s on, isn't it\n#endif\n",
    };
    for (size_t i = 0; i < COUNT(texts); i++) {
        const char *source = test_format("%s /*\n#pragma kiln param HIDDEN = 1\n#define SHOWN 3\n"
                                         "__global__ void k(char *y);\n*/\n"
                                         "#pragma kiln param SHOWN = 1\n#pragma kiln kernel k(out y[1])\n"
                                         "__global__ void k(float *y) {}\n",
                                         texts[i]);
        const contract *job = parsed_source(source);
        if (contract_find(job, 0, bytes_of("HIDDEN")))
            test_fail("a hidden line was obeyed after %s", texts[i]);
        assert_string_equal(named(job, "y")->type, "float");
        named_text file = {"job.cu", bytes_of(test_format("%s#define SHOWN 2\n", source))};
        assert_ok(contract_override(&file, &test_arena, job, false));
        assert_string_equal(file.text.data, test_format("%s               \n", source));
    }
}

TEST(declared_types_are_found_among_attributes_and_defaults)
{
    const contract *job =
        parsed_source("#pragma kiln constant taps[2]\n#pragma kiln kernel k(in a[1], in b[1], c, d, e)\n"
                      "__device__ __constant__ static std::uint8_t taps[2] = {1, 2};\n"
                      "__global__ void BOUNDS(32) k(pair<int, int> *a, const std::int16_t *, unsigned short,\n"
                      "                             float (&d)[2], long long e = f(1, 2)) __attribute__((used)) {}\n");
    assert_null(named(job, "a")->type);
    assert_string_equal(named(job, "b")->type, "int16_t");
    assert_string_equal(named(job, "c")->type, "unsigned short");
    assert_null(named(job, "d")->type);
    assert_string_equal(named(job, "e")->type, "long long");
    assert_string_equal(named(job, "taps")->type, "uint8_t");
}

TEST(a_constant_that_holds_pointers_has_elements_of_their_size)
{
    const contract *job = parsed_source("#pragma kiln constant one, many[2]\n#pragma kiln kernel k()\n"
                                        "__constant__ float *one;\n__device__ const char *many[2];\n");
    assert_int_equal(element_named(named(job, "one")->type).size, sizeof(void *));
    assert_int_equal(element_named(named(job, "many")->type).size, sizeof(void *));
}
