/* What became of one candidate, and the line of JSON that carries it to another process or a later run. */
#pragma once

#include "base/digest.h"
#include "search/search.h"
#include <kiln/tune.h>

enum { VERDICT_COUNT = KILN_VERDICT_REFUSED + 1 };

typedef struct outcome {
    config_id id;
    const char *message;
    double ms, compile_seconds;
    kiln_verdict verdict;
    int registers, spill_bytes, static_shared_bytes;
    bool may_pass;              /* its failure was the machine's or the moment's */
    const char *doubt;          /* why the reference that it was held to proves nothing; else NULL or "" */
    const char *shared_finding; /* of a checked launch, which the default has too; or NULL. It is not in the line */
} outcome;

static inline bool outcome_has_doubt(const outcome *outcome)
{
    return outcome->doubt && *outcome->doubt;
}

/* `search` tells apart the searches whose outcomes mean different things. The line has no newline. */
kiln_status outcome_format(const char **line, arena *arena, const outcome *outcome, digest search);

/* Fails with `bad-format`, or with `invalid-argument` where it is another search's. */
kiln_status outcome_parse(outcome *outcome, arena *arena, bytes line, digest search);

/* What the vetting of a candidate, which may be the default itself, shows to be wrong with the default; or NULL. */
static inline const char *outcome_default_finding(const outcome *outcome, bool is_default)
{
    bool has_failed = outcome->verdict != KILN_VERDICT_OK && outcome->verdict != KILN_VERDICT_REFUSED &&
                      outcome->verdict != KILN_VERDICT_COMPILE_ERROR;
    return outcome->shared_finding ? outcome->shared_finding : is_default && has_failed ? outcome->message : NULL;
}
