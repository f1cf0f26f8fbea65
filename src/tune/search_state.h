/* One search for one call: what to try next, what became of each candidate, and which wins. It runs no kernel. One
 * thread uses a search state at a time. */
#pragma once

#include "trial/call_snapshot.h"
#include "tune/call_space.h"
#include "tune/journal.h"
#include "tune/result.h"

typedef struct search_state {
    arena *arena;
    const call_snapshot *snapshot;
    record_key key;
    call_space space;
    search *search;
    journal journal;
    owned_result *owned;
    table candidates;           /* by their ids */
    LIST(config_id) first_ids;  /* the default, the standing winner, each other section's default, those suggested */
    size_t owed;                /* how many of those are tried whatever the budget */
    config_id standing;         /* the winner of the record that this search may replace, or KILN_NO_CANDIDATE */
    const char *shared_finding; /* one that a vetted candidate has in common with the default; or NULL */
    size_t opened, budget;
    double start, deadline;
    bool has_baseline; /* false where the default is not in a bundle, and there is no compiler */
    bool is_unasked;
    bool has_begun, is_exhausted, restarts;
} search_state;

/* Refuses a negative budget or timeout. */
kiln_status search_state_check_desc(const kiln_tune_desc *desc);

/* The most candidates that the descriptor lets a search try; SIZE_MAX for no limit. */
size_t search_state_budget(const kiln_tune_desc *desc);

/* The search that the descriptor asks for. Under a limit of time, no count of candidates is sure to be tried. */
kiln_status search_state_create_search(search **search, arena *arena, const search_space *space,
                                       const kiln_tune_desc *desc);

/* It reads `desc`'s budgets, strategy, seed, timeout and `restart`. `manner` tells apart ways of timing whose figures
 * cannot be compared. The snapshot outlives the search state. */
kiln_status search_state_create(search_state **state, arena *arena, const call_snapshot *snapshot, const char *tag,
                                const kiln_tune_desc *desc, const char *manner, double start);

/* Marks a search that the user did not ask for, as at first use or online. Call it before anything else. Such a search
 * ends at once on data that proves nothing. It keeps each `uncompared` tune at its default, since the caller expects
 * the default's outputs. */
kiln_status search_state_mark_unasked(search_state *state, const kiln_tune_desc *desc);

/* Has the configuration tried among the first, if it is allowed. */
kiln_status search_state_suggest(search_state *state, const configuration *config);

/* KILN_NO_CANDIDATE once the space or the budget is spent. The first ask takes up an interrupted search. */
kiln_status search_state_ask(config_id *id, search_state *state);

/* Refuses a number that is not of this space. */
kiln_status search_state_check_id(const search_state *state, config_id id);

static inline kiln_status search_state_refuse_number(uint64_t number)
{
    return FAIL(KILN_ERROR_INVALID_ARGUMENT, "%llu is no candidate of this search. Pass what kiln_tuner_ask gave",
                (unsigned long long)number);
}

/* A configuration that already has a verdict keeps it. */
kiln_status search_state_tell(search_state *state, const outcome *outcome);

static inline bool search_state_is_put_off(const search_state *state)
{
    return state->is_unasked && state->owned->result.doubt;
}

/* NULL where it has no verdict. */
candidate *search_state_find_told(const search_state *state, config_id id);

static inline configuration search_state_config(const search_state *state, config_id id)
{
    return search_config_of(&state->space.searched, id);
}

/* Whether it is the default. */
bool search_state_is_baseline(const search_state *state, config_id id);

/* Whether what is outstanding may be abandoned: the search is put off; or the time is spent, and there is a winner and
 * a verdict on the default and the standing winner. */
bool search_state_is_overdue(const search_state *state);

const kiln_tune_result *search_state_result(search_state *state);

/* Ends the asking and telling. */
kiln_status search_state_close(search_state *state);

/* Gives a told candidate a new verdict and time. The fastest is then the best. */
kiln_status search_state_revise(search_state *state, candidate *candidate, const outcome *outcome);
