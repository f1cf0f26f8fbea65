/* The functions of <kiln/tune.h> that start from a template. */
#include "base/descriptor.h"
#include "dispatch/template.h"
#include "tune/tuner.h"

struct kiln_tuner {
    fork_mark mark;
    arena arena;
    tuner tuner;
    arena collected; /* holds the latest outcome's text */
    bool is_finished;
};

static kiln_status bind_arguments(call *call, arguments *given, arena *arena, template_source *tpl_source,
                                  const kiln_arg *args, size_t count)
{
    kiln_arg *room;
    NEED(room = NEW(arena, kiln_arg, CONTRACT_MAX_OPERANDS));
    TRY(arguments_order(given, room, &tpl_source->contract, args, count));
    return call_bind(call, arena, tpl_source, *given, false);
}

static kiln_status open_tuner(kiln_tuner *opened, kiln_template *tpl, kiln_stream stream,
                              const kiln_tune_desc *given_desc, const kiln_arg *args, size_t count)
{
    ARENA(scratch);
    kiln_tune_desc desc;
    arguments given;
    call call;
    TRY(DESCRIPTOR_READ(&desc, given_desc));
    TRY(bind_arguments(&call, &given, &scratch, tpl->tpl_source, args, count));
    return tuner_create(&opened->tuner, &opened->arena, &call, given, stream, tpl->tag, &desc);
}

kiln_status kiln_tuner_create(kiln_tuner **tuner, kiln_template *tpl, kiln_stream stream, const kiln_tune_desc *desc,
                              const kiln_arg *args, size_t count)
{
    GIVEN(tuner);
    *tuner = NULL;
    GIVEN(tpl);
    arena own = {0};
    kiln_tuner *created;
    NEED(created = NEW(&own, kiln_tuner, 1));
    *created = (kiln_tuner){this_process, own};
    kiln_status status = open_tuner(created, tpl, stream, desc, args, count);
    if (status == KILN_OK)
        *tuner = created;
    else
        kiln_tuner_destroy(created);
    return status;
}

void kiln_tuner_destroy(kiln_tuner *tuner)
{
    if (!tuner || is_inherited(tuner->mark))
        return;
    arena_free(&tuner->collected);
    arena_free(&tuner->arena);
}

static kiln_status check_open(const kiln_tuner *tuner)
{
    if (!tuner || tuner->is_finished)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "the tuner %s. Create one with kiln_tuner_create",
                    tuner ? "has finished" : "is NULL");
    return is_inherited(tuner->mark) ? FAIL_INHERITED("a call of the tuner", "tuner") : KILN_OK;
}

kiln_status kiln_tuner_ask(uint64_t *candidate, kiln_tuner *tuner)
{
    GIVEN(candidate);
    TRY(check_open(tuner));
    return tuner_ask(candidate, &tuner->tuner);
}

kiln_status kiln_tuner_submit(kiln_tuner *tuner, uint64_t candidate)
{
    TRY(check_open(tuner));
    return tuner_submit(&tuner->tuner, candidate);
}

kiln_status kiln_tuner_collect(const char **outcome, kiln_tuner *tuner, double seconds)
{
    GIVEN(outcome);
    *outcome = NULL;
    TRY(check_open(tuner));
    arena_free(&tuner->collected);
    const struct outcome *collected;
    TRY(tuner_collect(&collected, &tuner->collected, &tuner->tuner, seconds));
    return collected ? outcome_format(outcome, &tuner->collected, collected, tuner_journal(&tuner->tuner)->search)
                     : KILN_OK;
}

kiln_status kiln_tuner_tell(kiln_tuner *tuner, const char *outcome)
{
    GIVEN(outcome);
    TRY(check_open(tuner));
    ARENA(scratch);
    struct outcome told;
    TRY(outcome_parse(&told, &scratch, bytes_of(outcome), tuner_journal(&tuner->tuner)->search));
    return tuner_tell(&tuner->tuner, &told);
}

const kiln_tune_result *kiln_tuner_get_result(kiln_tuner *tuner)
{
    return tuner && !tuner->is_finished && !is_inherited(tuner->mark) ? tuner_result(&tuner->tuner) : NULL;
}

/* Finishes the search if `searched` is KILN_OK. The caller gets the result even after a failure. */
static kiln_status conclude(kiln_tune_result **result, kiln_tuner *tuner, kiln_status searched)
{
    kiln_status status = searched == KILN_OK ? tuner_finish(&tuner->tuner) : searched;
    tuner->is_finished = true;
    if (result)
        *result = tuner_take_result(&tuner->tuner);
    return status;
}

kiln_status kiln_tuner_finish(kiln_tune_result **result, kiln_tuner *tuner)
{
    if (result)
        *result = NULL;
    TRY(check_open(tuner));
    return conclude(result, tuner, KILN_OK);
}

kiln_status kiln_template_tune(kiln_tune_result **result, kiln_template *tpl, kiln_stream stream,
                               const kiln_tune_desc *desc, const kiln_arg *args, size_t count)
{
    if (result)
        *result = NULL;
    GIVEN(tpl);
    ARENA(scratch);
    call call;
    TRY(bind_arguments(&call, &(arguments){0}, &scratch, tpl->tpl_source, args, count));
    if (call.is_empty)
        return KILN_OK;
    kiln_tuner *tuner;
    TRY(kiln_tuner_create(&tuner, tpl, stream, desc, args, count));
    kiln_status status = conclude(result, tuner, tuner_search(&tuner->tuner));
    kiln_tuner_destroy(tuner);
    TRY(status);
    return kiln_template_run(tpl, stream, args, count);
}
