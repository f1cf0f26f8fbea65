/* Whether a variant fits the device, and what to try where it does not. A contract gives the block and the dynamic
 * shared memory, but registers and static shared memory show only once the variant is compiled. */
#pragma once

#include "variant/variant.h"

/* Whether the thread's failure, which gave `status`, says that a variant needs more than the device has. */
bool fit_failed(kiln_status status);

/* Each fails as the variant's launches would for lack of threads, registers or shared memory. For a partial call, they
 * check what is known. fit_check_artifact is for a context with no device, and loads nothing. */
kiln_status fit_check(const call *call, const variant_choice *choice, const variant *variant);
kiln_status fit_check_artifact(const call *call, const variant_choice *choice, const artifact *artifact);

/* Lists up to `most` allowed configurations of a section, in the order to try them. First comes the default. Then come
 * the default with each tune halved in turn, and with all halved, which repeats until nothing shrinks. Any others
 * follow. The order depends only on the contract, the call and the device. */
typedef LIST(configuration) configurations;
kiln_status fit_list_candidates(configurations *list, arena *arena, const call *call, size_t section, size_t most);
