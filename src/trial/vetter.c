#include "trial/vetter.h"

#include "trial/variation.h"
#include "variant/fit.h"

kiln_status vetter_create(vetter *vetter, arena *arena, judge *judge, kiln_context *context)
{
    *vetter = (struct vetter){judge, arena};
    return pool_create(&vetter->pool, arena, context->lookup, &context->settings, INFINITY);
}

/* The variants of one configuration that could serve a call: the special one, and the generic one if it is another. */
typedef struct serving_variants {
    variant_choice items[2];
    size_t count;
} serving_variants;

static kiln_status key_of(digest *key, const call *call, const variant_choice *choice)
{
    ARENA(scratch);
    request request;
    TRY(variant_request(&request, &scratch, call, choice));
    return request_key(key, &request);
}

static kiln_status list_serving(serving_variants *serving, const call *call, const configuration *config,
                                check_level level)
{
    variant_choice *chosen = &serving->items[0], *generic = &serving->items[1];
    TRY(variant_choose(chosen, call, config));
    *generic = (variant_choice){*config, true};
    bool has_generic = choice_is_allowed(call, generic);
    if (has_generic && !lookup_can_compile(call->context->lookup))
        TRY(variant_is_ready(&has_generic, call, generic));
    digest keys[2] = {0};
    if (has_generic) {
        TRY(key_of(&keys[0], call, chosen));
        TRY(key_of(&keys[1], call, generic));
    }
    serving->count = digest_equal(keys[0], keys[1]) ? 1 : 2;
    chosen->check = generic->check = level;
    return KILN_OK;
}

static kiln_status submit_once(vetter *vetter, const call *call, const variant_choice *choice)
{
    digest key;
    request request;
    TRY(key_of(&key, call, choice));
    if (table_find(&vetter->submitted, digest_bytes(&key)))
        return KILN_OK;
    NEED(table_put(&vetter->submitted, vetter->arena, digest_bytes(&key), vetter));
    TRY(variant_request(&request, vetter->arena, call, choice));
    return pool_submit(vetter->pool, &request, NULL);
}

static bool is_default(const call_snapshot *snapshot, const configuration *config)
{
    return config_equal(config, &snapshot->terms.baseline.config);
}

kiln_status vetter_compile_ahead(vetter *vetter, const call_snapshot *snapshot, const configuration *config,
                                 check_level level)
{
    const call *call = &snapshot->call;
    /* The default is checked on the caller's own call alone. */
    if (!lookup_can_compile(call->context->lookup) ||
        (is_default(snapshot, config) && (snapshot->base || level != CHECK_FULL)))
        return KILN_OK;
    serving_variants serving;
    variant_choice reference = variation_choose(call, snapshot->terms.reference.config);
    reference.check = CHECK_BOUNDS;
    TRY(list_serving(&serving, call, config, level));
    for (size_t i = 0; i < serving.count; i++)
        TRY(submit_once(vetter, call, &serving.items[i]));
    /* Each variation runs the reference with its bounds checked first. */
    return is_default(snapshot, config) ? KILN_OK : submit_once(vetter, call, &reference);
}

/* A variant that does not compile or fit is never launched. */
static bool gives_way(const judge *judge)
{
    return judge->refusal == KILN_ERROR_COMPILE || fit_failed(judge->refusal);
}

kiln_status vetter_check(outcome *outcome, arena *arena, vetter *vetter, const call_snapshot *snapshot,
                         const configuration *config, check_level level)
{
    judge *judge = vetter->judge;
    serving_variants serving;
    isolated_runner_select(&judge->isolated, snapshot);
    TRY(list_serving(&serving, &snapshot->call, config, level));
    TRY(judge_check_closely(outcome, arena, judge, &serving.items[0]));
    if (outcome->verdict != KILN_VERDICT_OK || serving.count == 1)
        return KILN_OK;
    struct outcome generic = {0};
    TRY(judge_check_closely(&generic, arena, judge, &serving.items[1]));
    if (generic.verdict == KILN_VERDICT_OK || gives_way(judge))
        return KILN_OK;
    outcome->verdict = generic.verdict;
    NEED(outcome->message = arena_format(arena, "with each `let` at its `else`, %s", generic.message));
    return KILN_OK;
}

/* Arrays that the caller expects hold for its own call alone, so elsewhere all depends on the reference variant. */
static kiln_status check_reference(variation_result *result, arena *arena, judge *judge, const call_snapshot *base)
{
    outcome reference = {0};
    bool has_expected = false;
    for (size_t i = 0; i < base->blocks.count; i++)
        has_expected |= base->blocks.items[i].has_expected;
    isolated_runner_select(&judge->isolated, base);
    if (has_expected)
        TRY(judge_check(&reference, arena, judge, &base->terms.reference));
    if (reference.verdict != KILN_VERDICT_OK)
        *result = (variation_result){VARIATION_UNTRIED, "only the expected arrays say what is right"};
    return KILN_OK;
}

/* `*failure` says why the reference cannot run there, or is NULL. That is remembered, as it may have cost a timeout and
 * a new worker, and holds for every candidate. */
static kiln_status prepare_reference(const char **failure, vetter *vetter, const call_snapshot *varied)
{
    judge *judge = vetter->judge;
    bytes whole = {(const char *)&varied->variation, sizeof varied->variation};
    bytes scalar = {(const char *)&varied->variation.scalar, sizeof varied->variation.scalar};
    judge->reference_verdict = KILN_VERDICT_OK;
    if ((*failure = table_find(&vetter->untriable, whole)) || (*failure = table_find(&vetter->untriable, scalar)))
        return KILN_OK;
    isolated_runner_select(&judge->isolated, varied);
    kiln_status status = judge_prepare(judge);
    if (status == KILN_OK || (judge->reference_verdict == KILN_VERDICT_OK && status != KILN_ERROR_DEVICE_MEMORY))
        return status;
    bool hangs = judge->reference_verdict == KILN_VERDICT_TIMEOUT && varied->variation.scalar.type != KILN_UNKNOWN;
    NEED(*failure = arena_string(vetter->arena, error_text()));
    vetter->has_lacked_memory |= status == KILN_ERROR_DEVICE_MEMORY;
    NEED(status == KILN_ERROR_DEVICE_MEMORY ||
         table_put(&vetter->untriable, vetter->arena, hangs ? scalar : whole, (void *)*failure));
    return KILN_OK;
}

/* Changed integers or buffers may make a call that no program would, as a stride of 0 does. The sign of that is a
 * default with more findings than it has on the caller's own call. */
static kiln_status is_misuse(bool *is_misuse, judge *judge, const call_snapshot *varied)
{
    const call_variation *variation = &varied->variation;
    size_t here = 0, usual = 0;
    if (variation->toggled || variation->cleared || variation->raised || variation->scalar.type != KILN_UNKNOWN ||
        variation->untyped.how != RUNS_KEPT || variation->has_other_integers || variation->tests_overflow)
        TRY(judge_count_default_findings(&here, judge));
    isolated_runner_select(&judge->isolated, varied->base);
    if (here > 0)
        TRY(judge_count_default_findings(&usual, judge));
    *is_misuse = here > usual;
    return KILN_OK;
}

static kiln_status try_varied(variation_result *result, arena *arena, vetter *vetter, const call_snapshot *varied,
                              const configuration *config, check_level level, bool is_doubt_fine)
{
    judge *judge = vetter->judge;
    *result = (variation_result){VARIATION_UNTRIED};
    TRY(prepare_reference(&result->why, vetter, varied));
    if (!result->why && !is_doubt_fine && *judge_doubt(judge))
        NEED(result->why = arena_string(arena, judge_doubt(judge)));
    if (result->why)
        return KILN_OK;
    outcome outcome = {0};
    TRY(vetter_check(&outcome, arena, vetter, varied, config, level));
    result->why = outcome.message;
    if (outcome.verdict == KILN_VERDICT_OK || gives_way(judge)) {
        result->end = VARIATION_PASSED;
        return KILN_OK;
    }
    vetter->has_lacked_memory |= judge->refusal == KILN_ERROR_DEVICE_MEMORY;
    bool is_excused = outcome.verdict == KILN_VERDICT_REFUSED;
    if (!is_excused)
        TRY(is_misuse(&is_excused, judge, varied));
    result->end = is_excused ? VARIATION_UNTRIED : VARIATION_FAILED;
    return KILN_OK;
}

kiln_status vetter_try(variation_result *result, arena *arena, vetter *vetter, const call_snapshot *varied,
                       const configuration *config, check_level level, bool is_doubt_fine)
{
    *result = (variation_result){VARIATION_PASSED};
    if (is_default(varied, config))
        return KILN_OK;
    TRY(check_reference(result, arena, vetter->judge, varied->base));
    if (result->end != VARIATION_PASSED)
        return KILN_OK;
    kiln_status status = try_varied(result, arena, vetter, varied, config, level, is_doubt_fine);
    isolated_runner_select(&vetter->judge->isolated, varied->base);
    return status;
}
