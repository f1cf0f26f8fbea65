#include "trial/outcome.h"

#include <jansson.h>

const char *kiln_verdict_name(kiln_verdict verdict)
{
    static const char *const names[VERDICT_COUNT] = {"ok", "wrong", "fault", "timeout", "compile-error", "refused"};
    return (size_t)verdict < COUNT(names) ? names[verdict] : "unknown";
}

static int append(const char *text, size_t size, void *out)
{
    builder_add(out, text, size);
    return 0;
}

kiln_status outcome_format(const char **line, arena *arena, const outcome *outcome, digest search)
{
    /* A compiler's message quotes the source, which need not be UTF-8; outcome_parse would refuse that. */
    json_t *message = json_string(outcome->message);
    json_auto_t *object = json_pack(
        "{ss sI ss sf sf si si si so ss* sb}", "search", digest_format(search).hex, "point", (json_int_t)outcome->id,
        "status", kiln_verdict_name(outcome->verdict), "ms", outcome->ms, "compile_seconds", outcome->compile_seconds,
        "registers", outcome->registers, "spill_bytes", outcome->spill_bytes, "static_shared_bytes",
        outcome->static_shared_bytes, "message", message ? message : json_string("(its message is not UTF-8)"), "doubt",
        outcome_has_doubt(outcome) ? outcome->doubt : NULL, "may_pass", outcome->may_pass);
    builder out = {.arena = arena};
    NEED(object && json_dump_callback(object, append, &out, JSON_COMPACT) == 0);
    return builder_finish_string(&out, line);
}

kiln_status outcome_parse(outcome *outcome, arena *arena, bytes line, digest search)
{
    *outcome = (struct outcome){0};
    json_error_t error;
    json_auto_t *object = json_loadb(line.data, line.size, 0, &error);
    const char *key, *status, *message, *doubt = "";
    json_int_t id;
    int may_pass = false;
    if (!object ||
        json_unpack_ex(object, &error, 0, "{ss sI ss sF sF si si si ss s?s s?b}", "search", &key, "point", &id,
                       "status", &status, "ms", &outcome->ms, "compile_seconds", &outcome->compile_seconds, "registers",
                       &outcome->registers, "spill_bytes", &outcome->spill_bytes, "static_shared_bytes",
                       &outcome->static_shared_bytes, "message", &message, "doubt", &doubt, "may_pass", &may_pass) != 0)
        return FAIL(KILN_ERROR_BAD_FORMAT, "this is no outcome of kiln_tuner_collect: %s", error.text);
    if (!string_is(key, digest_format(search).hex))
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "the outcome is of another search. Give every tuner the same source, "
                                                 "parameters, sizes and options, and the same kind of device");
    while ((int)outcome->verdict < VERDICT_COUNT && !string_is(status, kiln_verdict_name(outcome->verdict)))
        outcome->verdict++;
    if ((int)outcome->verdict == VERDICT_COUNT || outcome->ms < 0)
        return FAIL(KILN_ERROR_BAD_FORMAT, "no outcome has the status '%s' and takes %g ms", status, outcome->ms);
    outcome->id = (config_id)id;
    outcome->may_pass = may_pass;
    NEED((outcome->message = arena_string(arena, message)) && (outcome->doubt = arena_string(arena, doubt)));
    return KILN_OK;
}
