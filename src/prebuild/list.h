/* Turning orders into the list of everything to compile and to pack. */
#pragma once

#include "prebuild/order.h"
#include "variant/variant.h"

enum { PREBUILD_MOST_VARIANTS = 100000 };

typedef struct list_item {
    request request;
    digest key;
    bool may_fail; /* if it does not compile, it is noted and left out, as under --all */
    /* Its section's `when` is false on a typical GPU, so a compile error is ignored. */
    bool is_for_other_gpus;
    LIST(struct listed_default *) defaults; /* the calls whose default it is */
} list_item;

/* The caller sets `arena`, `caller` and `is_for_bundle`, and leaves the rest zero. It all lives in `arena`. */
typedef struct build_list {
    arena *arena;
    kiln_context *caller;
    bool is_for_bundle;

    LIST(kiln_context *) contexts; /* one for each architecture, with no device and no bundle */
    LIST(list_item *) items;
    table items_by_key;
    table texts_by_key;
    bundle bundle; /* all but its artifacts and its records' text */
    record_list records;
    strings uncovered, inputs;
} build_list;

/* A context like the caller's for that architecture. */
kiln_status list_get_context(kiln_context **context, build_list *list, const char *architecture);

/* Each leaves out what is already there. `defines` are those that the request's source was loaded with. */
kiln_status list_add_request(build_list *list, const request *request, bool may_fail);
kiln_status list_add_source(build_list *list, const source *source, const char *const *defines);
kiln_status list_add_text(strings *texts, build_list *list, const char *text);
