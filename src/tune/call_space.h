/* The configurations open to a call, as a space to search. */
#pragma once

#include "search/search.h"
#include "variant/choice.h"

/* One of the tests that a requirement joins with &&. */
typedef struct clause {
    uint32_t section;
    const expression *test;
    uint64_t tunes; /* a bit for each that it depends on */
} clause;

typedef struct call_space {
    const call *call;
    search_space searched;
    LIST(clause) clauses;
    bool keeps_outputs; /* each `uncompared` tune stays at its default. Set it before a search is made */
} call_space;

/* With no compiler, only what a bundle has is allowed. The space stays where it is, and the call outlives it. */
kiln_status call_space_create(call_space *space, arena *arena, const call *call);

/* The variant that stands for a configuration. */
kiln_status call_space_choose(variant_choice *choice, const call_space *space, config_id id);

/* Where the contract allows the configuration and the device does not, the limit that it passes; else NULL. */
const char *call_space_limit_passed(const call_space *space, config_id id);

/* Returns `status`. Where that is a failure for want of any allowed configuration, it adds to the diagnostic how many
 * each requirement or limit rules out. */
kiln_status call_space_explain(kiln_status status, const call *call);
