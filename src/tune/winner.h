/* What follows the finals: finding which calls the winner suits, telling the user, and recording it. */
#pragma once

#include "store/record.h"
#include "tune/finals.h"

/* Gives a record the winner's configuration, its time and its compiler. */
kiln_status winner_describe(record *record, arena *arena, const call *call, const configuration *config,
                            const kiln_candidate *winner);

/* Saves the winners of one tuning, and has the context's templates choose again. */
kiln_status winner_save(kiln_tune_result *result, kiln_context *context, const record *winners, size_t count);

/* Tells of what a checked launch found in the default. */
kiln_status winner_warn_of_default(const call_snapshot *snapshot, const char *finding);

/* After finals_hold. It warns of a default that seems faulty, and records nothing where the result has a doubt. Where
 * there is no winner it fails with `no-valid-variant`, and says what ruled out how many. */
kiln_status winner_record(const finals *finals);
