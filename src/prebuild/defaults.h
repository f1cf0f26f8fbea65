/* Holds the defaults that a prebuild compiles to their architecture's limits. Where one does not fit, it adds the
 * variant that a call would take in its place, or says that the call cannot run. */
#pragma once

#include "prebuild/list.h"

/* Each marks variants that are already in the list as defaults: the first for one call, which it copies, and the second
 * for each section's generic variant. */
kiln_status defaults_add(build_list *list, const call *call, const configuration *config);
kiln_status defaults_add_generic(build_list *list, const call *blank);

/* Marks those of the item's defaults that do not fit the device. `status` is that of the item's compile, which either
 * gave `artifact` or left its error as the thread's diagnostic. */
kiln_status defaults_check(build_list *list, const list_item *item, kiln_status status, const artifact *artifact);

/* After defaults_check of every item, adds a replacement to the list for each default that does not fit. It compiles as
 * it searches. */
kiln_status defaults_replace(build_list *list);
