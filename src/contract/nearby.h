/* Finding an allowed configuration that is much like another. */
#pragma once

#include "contract/space.h"

/* Leaves `config` allowed, by changing as few tunes as it can, up to three, and none that has a bit in `kept`. It
 * changes later tunes first, and by little first. False, with nothing changed, where it finds none. */
bool config_mend(configuration *config, const scope *call, uint32_t kept);

/* Whether each of its `uncompared` tunes has its default, so that it gives the default's outputs. */
bool config_keeps_outputs(const scope *call, const configuration *config);

/* The configuration whose outputs a candidate's must match: the one nearest to `reference` whose `uncompared` tunes
 * have the candidate's values. If the reference's section lacks those tunes, it comes from the candidate's section. */
configuration config_counterpart(const scope *call, const configuration *reference, const configuration *candidate);
