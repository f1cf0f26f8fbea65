/* Choosing which configurations of a space to try, by asking and telling. It knows nothing of kernels, so the same
 * search runs over a contract and over recorded timings. One thread uses a search at a time. */
#pragma once

#include "search/space.h"

typedef struct search search;

/* `strategy` is "exhaustive", "random" or "model". `assured` is how many configurations the budget is sure to cover; if
 * no more than that are allowed, a NULL strategy means exhaustive. The space outlives the search, and is listed only if
 * few configurations are allowed. The same seed, asks and tells give the same configurations. */
kiln_status search_create(search **search, arena *arena, const search_space *space, const char *strategy,
                          size_t assured, uint64_t seed);

/* The name of the strategy in use. */
const char *search_name(const search *search);

/* Whether its asks depend on its tells, so that few should be outstanding. */
bool search_learns(const search *search);

/* How many configurations are allowed: exact where they are few enough to list, else an estimate from a sample. */
uint64_t search_allowed_count(const search *search);
bool search_count_is_estimate(const search *search);

/* Gives an allowed configuration that was not yet asked for, claimed or told. Many may be awaiting their tells.
 * `*found` is false where none is left, or none could be found. */
kiln_status search_ask(config_id *id, bool *found, search *search);

/* Whether it is sure that no configuration is left. */
bool search_is_spent(const search *search);

/* Counts a configuration that the caller chose as asked for. */
kiln_status search_claim(search *search, config_id id);

/* What a configuration cost: a time, or INFINITY where it failed. It need not have been asked for. */
kiln_status search_tell(search *search, config_id id, double cost);
