#include "prebuild/select.h"

#include "prebuild/defaults.h"
#include "tune/call_records.h"

/* Past this, even testing each configuration against the contract takes long. */
enum { MOST_CONFIGS = 10000000 };

static kiln_status add_variant(build_list *list, const call *call, variant_choice choice, bool may_fail)
{
    request request;
    kiln_status status = variant_request(&request, list->arena, call, &choice);
    /* A let with no `else` has no value without its sizes. */
    if (status == KILN_ERROR_ARGUMENT_COUNT && may_fail)
        return KILN_OK;
    TRY(status);
    return list_add_request(list, &request, may_fail);
}

static kiln_status add_every_config(build_list *list, const call *call)
{
    const contract *contract = call->contract;
    for (uint32_t i = 0; i < contract->sections.count; i++) {
        const section *section = &contract->sections.items[i];
        configuration config = {.section = i};
        if (space_size(section) > MOST_CONFIGS)
            return FAIL(KILN_ERROR_LIMIT,
                        "%s has more than %d configurations, too many to build them all. Fix some tunable "
                        "parameters with -D",
                        section->name, MOST_CONFIGS);
        do {
            if (!config_refusal(&call->scope, &config, false).rule)
                TRY(add_variant(list, call, (variant_choice){config}, true));
        } while (config_next(&config, contract));
        if (section == contract->reference && section_default(&config, &call->scope, i) == KILN_OK)
            TRY(add_variant(list, call, (variant_choice){config}, true));
    }
    return KILN_OK;
}

/* The records of every device that the template source's architecture serves, at all sizes. */
static kiln_status find_records(record_list *found, record_key *key, build_list *list, const call *call,
                                const char *tag)
{
    record_list all;
    TRY(call_record_key(key, list->arena, call, tag));
    TRY(records_find_group(&all, list->arena, list->caller->records, key));
    *found = (record_list){0};
    for (size_t i = 0; i < all.count; i++)
        if (architecture_fit(key->architecture, all.items[i].key.architecture) == FIT_CUBIN)
            NEED(PUSH(list->arena, found, all.items[i]));
    return KILN_OK;
}

static kiln_status add_nearest_winner(build_list *list, const call *call, const record_key *key)
{
    recorded_winner found;
    TRY(call_records_find(&found, list->caller->records, call, key, NULL));
    if (found.basis == KILN_BASIS_DEFAULT)
        return KILN_OK;
    NEED(PUSH(list->arena, &list->records, found.record));
    return add_variant(list, call, (variant_choice){found.config}, call->is_partial);
}

static kiln_status add_each_devices_winner(build_list *list, const call *call, const char *tag)
{
    record_key key;
    record_list known;
    TRY(find_records(&known, &key, list, call, tag));
    for (size_t i = 0; i < known.count; i++) {
        const record_key *other = &known.items[i].key;
        if (i > 0 && record_same_device(&key, other))
            continue;
        key.device = other->device;
        key.architecture = other->architecture;
        key.emulated = other->emulated;
        TRY(add_nearest_winner(list, call, &key));
    }
    return KILN_OK;
}

/* Warns that prebuilding into the cache without sizes is of little use: where there is a compiler, a call compiles its
 * special variant even if the generic one is cached. A logged manifest lists the special variants itself. */
static kiln_status note_lack_of_sizes(build_list *list, const order *order, const contract *contract)
{
    for (size_t i = 0; !list->is_for_bundle && !order->is_from_manifest && i < contract->symbols.count; i++) {
        const symbol *let = contract->symbols.items[i];
        if (let->generic)
            return list_add_text(&list->uncovered, list,
                                 arena_format(list->arena,
                                              "%s is specialised on its sizes (`let %s`), so a first call may still "
                                              "compile. Give all its sizes, as NAME=VALUE",
                                              contract->name, let->name));
    }
    return KILN_OK;
}

kiln_status select_for_sizes(build_list *list, const order *order, template_source *tpl_source, const kiln_arg *sizes,
                             size_t count)
{
    ARENA(scratch);
    call call;
    configuration config;
    TRY(call_bind_sizes(&call, &scratch, tpl_source, sizes, count));
    if (call.is_empty)
        return KILN_OK;
    if (call.is_partial)
        TRY(note_lack_of_sizes(list, order, &tpl_source->contract));
    TRY(space_default(&config, &call.scope));
    TRY(add_variant(list, &call, (variant_choice){config}, false));
    TRY(defaults_add(list, &call, &config));
    TRY(add_each_devices_winner(list, &call, order->desc.tag));
    return order->all_variants ? add_every_config(list, &call) : KILN_OK;
}

/* A record's sizes as named arguments. A record stores a list item by item, as `shape[0]`, `shape[1]` and so on. */
static kiln_status read_sizes(kiln_arg **sizes, size_t *count, arena *arena, const contract *contract,
                              const record_key *key)
{
    NEED(*sizes = NEW(arena, kiln_arg, contract->argument_count));
    *count = 0;
    for (size_t i = 0; i < contract->argument_count; i++) {
        const symbol *operand = contract->operands.items[i];
        int_list *found;
        NEED(found = NEW(arena, int_list, 1));
        for (int item = 0; item == found->count && item < (operand->is_list ? LIST_MAX_ITEMS : 1); item++)
            for (size_t k = 0; k < key->sizes.count && item == found->count; k++)
                if (string_is(key->sizes.items[k].name, operand->is_list ? operand->item_names[item] : operand->name))
                    found->at[found->count++] = key->sizes.items[k].value;
        if (found->count > 0)
            (*sizes)[(*count)++] = operand->is_list ? kiln_integers(operand->name, found->at, (size_t)found->count)
                                                    : (kiln_arg){KILN_I64, .size = sizeof *found->at,
                                                                 .value = found->at, .name = operand->name};
    }
    return KILN_OK;
}

static kiln_status add_winner(build_list *list, const call *blank, const record *record)
{
    ARENA(scratch);
    kiln_arg *sizes;
    size_t count;
    TRY(read_sizes(&sizes, &count, &scratch, blank->contract, &record->key));
    /* Sizes alone do not always make a call, as where a check asks for an array's rank. */
    call sized;
    kiln_status status = call_bind_sizes(&sized, &scratch, blank->tpl_source, sizes, count);
    if (status == KILN_ERROR_OUT_OF_MEMORY)
        return status;
    const call *call = status == KILN_OK ? &sized : blank;
    configuration config;
    bool is_allowed;
    TRY(call_record_winner(&config, &is_allowed, call, record));
    if (!is_allowed)
        return KILN_OK;
    NEED(PUSH(list->arena, &list->records, *record));
    TRY(add_variant(list, call, (variant_choice){config}, true));
    bool serves_other_sizes = record->reach >= REACH_NEARBY || call->is_partial;
    return serves_other_sizes ? add_variant(list, call, (variant_choice){config, .is_generic = true}, true) : KILN_OK;
}

kiln_status select_for_any_sizes(build_list *list, const order *order, template_source *tpl_source, bool has_no_sizes)
{
    requests generic = {0};
    strings uncovered = {0};
    TRY(variant_list_generic(&generic, &uncovered, list->arena, tpl_source));
    for (size_t i = 0; i < generic.count; i++)
        TRY(list_add_request(list, &generic.items[i], false));
    for (size_t i = 0; i < uncovered.count; i++)
        TRY(list_add_text(&list->uncovered, list,
                          arena_format(list->arena, "%s. At sizes that were not built, %s", uncovered.items[i],
                                       uncovered.count < tpl_source->contract.sections.count
                                           ? "a call takes another section if one allows it"
                                           : "a call needs a compiler")));
    TRY(note_lack_of_sizes(list, order, &tpl_source->contract));

    ARENA(scratch);
    call blank;
    record_key key;
    record_list known;
    TRY(call_bind_sizes(&blank, &scratch, tpl_source, NULL, 0));
    TRY(defaults_add_generic(list, &blank));
    TRY(find_records(&known, &key, list, &blank, order->desc.tag));
    for (size_t i = 0; i < known.count; i++)
        TRY(add_winner(list, &blank, &known.items[i]));
    return order->all_variants && has_no_sizes ? add_every_config(list, &blank) : KILN_OK;
}
