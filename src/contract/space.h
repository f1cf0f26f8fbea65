/* The configurations open to a call. They are never listed: a section has `tunes.items[i]->value_count` values along
 * each axis, and any configuration can be tested alone. `call` is a call's scope; it is only read, so threads may share
 * it. */
#pragma once

#include "contract/scope.h"

/* Whether the section's `when` lines hold. */
kiln_status space_is_open(bool *is_open, const scope *call, size_t section);

/* How many configurations the section has before any `require`; it stops at UINT64_MAX. */
uint64_t space_size(const section *section);

static inline bool config_is_reference(const configuration *config, const contract *contract)
{
    return contract->reference == &contract->sections.items[config->section];
}

/* Steps through a section from the zero configuration, the last tune fastest. False, and zero again, after the last. */
bool config_next(configuration *config, const contract *contract);

/* Gives each of the section's tunes a value at random. */
void config_randomise(configuration *config, const contract *contract, uint64_t *seed);

/* Why a configuration cannot serve a call. Equal causes have equal `rule` pointers, so they can be counted. */
typedef struct refusal {
    const char *rule; /* a `when` or `require` as written, or such as "the device's limit on a block"; NULL: allowed */
    location where;
} refusal;

/* Tests `when`, `require`, that the lets and launch lines can be worked out, and the launch against the device's
 * limits. The kernel's own limits show only once it is built. */
refusal config_refusal(const scope *call, const configuration *config, bool is_generic);

/* What one run achieves, by which the tuner divides its time; 1 where there is no `work`, or it cannot be worked out.
 */
double config_work(const scope *call, const configuration *config);

/* A section's defaults, or else its first configuration that meets every `require` and the device's limits. Fails with
 * `no-valid-variant`. */
kiln_status section_default(configuration *config, const scope *call, size_t section);

/* The call's default configuration. It is the default of the first section whose `when` lines hold, taking sections
 * whose `prefer` holds first. One that exceeds the device's limits is chosen only if all do. Conditions that need sizes
 * which the call lacks are passed over. */
kiln_status space_default(configuration *config, const scope *call);

/* The configuration with these settings, the rest at their defaults. `section` may be NULL for the first open one that
 * has them all, taking a preferred one first. Fails with `unknown-parameter`; it does not test the configuration. */
kiln_status config_from_settings(configuration *config, const scope *call, const char *section,
                                 const kiln_setting *settings, size_t count);

/* One setting for each of the section's tunes. */
kiln_status config_settings(kiln_setting **settings, arena *arena, const contract *contract,
                            const configuration *config);

/* "TILE=32 ROWS=8", after the section's name where there are several. */
kiln_status config_format(const char **text, arena *arena, const contract *contract, const configuration *config);
