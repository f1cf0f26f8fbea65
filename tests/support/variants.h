/* A template's search space, for tests that run all of it. */
#pragma once

#include "support/test.h"

typedef struct test_variant {
    const char *name;          /* the section and its settings */
    const char *const *config; /* for kiln_template_pin */
} test_variant;
typedef LIST(test_variant) test_variants;

/* Every configuration that the contract allows for this call, in that section, or with NULL in each in turn. */
test_variants test_list_variants(kiln_template *tpl, const char *section, const kiln_arg *args, size_t count);

/* On a GPU, all of them. The emulator keeps to one configuration, as each costs a compile: `*sampled` starts as NULL
 * and names it once it is drawn. The result is empty where that one is not among these. */
test_variants test_sample_variants(test_variants variants, const char **sampled, uint64_t *seed);

/* Compiles all of a built-in template's variants for these sizes into the cache, on every core. */
void test_build_variants(const char *builtin, const char *define, const char *const *sizes);

/* How many modules the tests' context has compiled or read from the cache. */
uint64_t test_variants_built(void);
