#include "variant/template_source.h"

#include "base/embedded.h"
#include "variant/constant.h"
#include "variant/macro.h"

const char *kiln_builtin_name(size_t index)
{
    return index < embedded_template_count ? embedded_templates[index] : NULL;
}

static kiln_status find_builtin(source_desc *where, arena *arena, const char *name)
{
    const char *path;
    NEED(path = arena_format(arena, "templates/%s.cu", name));
    const embedded_file *file = embedded_find(path);
    if (file) {
        where->is_builtin = true;
        where->text = file->text.data;
        where->name = file->name + strlen("templates/");
        return KILN_OK;
    }
    const char *names;
    TRY(strings_join(&names, arena, (strings){(const char **)embedded_templates, embedded_template_count}, ", "));
    return FAIL(KILN_ERROR_INVALID_ARGUMENT, "no built-in template is called `%s`. They are %s", name, names);
}

kiln_status template_source_locate_source(source_desc *where, arena *arena, const kiln_template_desc *desc)
{
    if (!!desc->source + !!desc->path + !!desc->builtin != 1)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "a template needs exactly one of `source`, `path` and `builtin`");
    *where = (source_desc){.text = desc->source,
                           .path = desc->path,
                           .name = desc->name,
                           .include_dirs = desc->include_dirs,
                           .options = desc->options,
                           .headers = desc->headers,
                           .defines = desc->defines,
                           .link = desc->link,
                           .lto = desc->lto};
    return desc->builtin ? find_builtin(where, arena, desc->builtin) : KILN_OK;
}

static kiln_status read_source(template_source *tpl_source, arena *arena, const kiln_template_desc *desc,
                               const char *const *choices)
{
    source_desc where;
    TRY(template_source_locate_source(&where, arena, desc));
    where.choices = choices;
    where.awaits_choices = !choices;
    return context_load_source(&tpl_source->source, arena, tpl_source->context, &where);
}

static kiln_status read_separate(template_source *tpl_source, arena *arena, const kiln_template_desc *desc)
{
    if (desc->contract && desc->contract_path)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "a template takes `contract` or `contract_path`, and was given both");
    NEED(tpl_source->separate.name = arena_string(arena, desc->contract_path ? desc->contract_path : "contract"));
    if (desc->contract_path)
        return lookup_read_contract(&tpl_source->separate.text, arena, tpl_source->context->lookup, desc->contract_path,
                                    SOURCE_MAX_BYTES);
    return desc->contract ? bytes_clean_text(&tpl_source->separate.text, arena, bytes_of(desc->contract)) : KILN_OK;
}

static kiln_status digest_with(digest *key, digest first, bytes text)
{
    ARENA(temporary);
    builder out = {.arena = &temporary};
    bytes fields;
    put_bytes(&out, digest_bytes(&first));
    put_bytes(&out, text);
    TRY(builder_finish(&out, &fields));
    *key = digest_of(fields);
    return KILN_OK;
}

/* From the source, the separate contract and the defines. */
static kiln_status read_contract(template_source *tpl_source, arena *arena)
{
    const source_file *file = &tpl_source->source.files.items[0];
    contract *contract = &tpl_source->contract;
    TRY(contract_parse(contract, arena, (named_text){file->path, file->text, file}, tpl_source->separate));
    for (size_t i = 0; i < tpl_source->defines.count; i++)
        TRY(contract_define(contract, arena, tpl_source->defines.items[i]));
    return contract_parameters(&tpl_source->parameters, contract, arena);
}

/* A computed #include may depend on a `param` or `tune`, whose values only the contract has. */
static kiln_status follow_choices(template_source *tpl_source, arena *arena, const kiln_template_desc *desc)
{
    if (!tpl_source->source.follows_macros)
        return KILN_OK;
    ARENA(temporary);
    strings choices = {0};
    TRY(macros_list_choices(&choices, &temporary, &tpl_source->contract));
    NEED(PUSH(&temporary, &choices, NULL));
    source_file first = tpl_source->source.files.items[0];
    TRY(read_source(tpl_source, arena, desc, choices.items));
    if (!bytes_equal(first.text, tpl_source->source.files.items[0].text))
        return FAIL(KILN_ERROR_FILE, "'%s' changed while it was read, or two bundles differ on it", first.path);
    return KILN_OK;
}

static kiln_status complete(template_source *tpl_source, arena *arena)
{
    contract *contract = &tpl_source->contract;
    TRY(macros_clear_way(&tpl_source->compiled, arena, &tpl_source->source, contract));
    TRY(digest_with(&tpl_source->source_key, tpl_source->source.key, tpl_source->separate.text));
    TRY(digest_with(&tpl_source->key, tpl_source->source_key, bytes_of(tpl_source->parameters)));
    NEED(tpl_source->elements = NEW(arena, element, contract->symbols.count));
    tpl_source->blank = (scope){.contract = contract, .device = &tpl_source->context->device, .is_blank = true};
    TRY(scope_allocate(&tpl_source->blank, arena));
    tpl_source->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    strings constants = {0};
    for (size_t i = contract->argument_count; i < contract->operands.count; i++)
        NEED(PUSH(arena, &constants, contract->operands.items[i]->name));
    TRY(variable_set_create(&tpl_source->variables, arena, tpl_source->context, constants));
    NEED(arena_nest(arena, &tpl_source->arena));
    return constants_create(tpl_source, arena);
}

kiln_status template_source_create(template_source **tpl_source, arena *arena, kiln_context *context,
                                   const kiln_template_desc *desc)
{
    struct template_source *made;
    NEED(*tpl_source = made = NEW(arena, struct template_source, 1));
    made->context = context;
    made->check = check_level_of(desc->check, context->settings.check);
    TRY(read_source(made, arena, desc, NULL));
    TRY(read_separate(made, arena, desc));
    TRY(strings_add(&made->defines, arena, desc->defines));
    TRY(read_contract(made, arena));
    TRY(follow_choices(made, arena, desc));
    return complete(made, arena);
}

void template_source_warn(template_source *tpl_source, template_source_warning kind, kiln_status status, location where)
{
    if (!(atomic_fetch_or(&tpl_source->warned, kind) & kind))
        log_warning(&tpl_source->context->settings.logger, kiln_status_id(status), where, "%s", error_text());
}

void template_source_put(builder *out, template_source *tpl_source)
{
    source_put(out, &tpl_source->source);
    put_string(out, tpl_source->separate.name);
    put_bytes(out, tpl_source->separate.text);
    put_strings(out, tpl_source->defines);
    size_t known = tpl_source->is_measured ? tpl_source->contract.symbols.count : 0;
    put_u32(out, (uint32_t)known);
    for (size_t i = 0; i < known; i++) {
        put_u32(out, tpl_source->elements[i].type);
        put_u32(out, (uint32_t)tpl_source->elements[i].size);
    }
    const strings *beside = tpl_source->beside_reference;
    put_strings(out, beside ? *beside : (strings){0});
    constants_put(out, tpl_source);
}

kiln_status template_source_get(template_source **tpl_source, arena *arena, kiln_context *context, reader *in)
{
    struct template_source *made;
    NEED(*tpl_source = made = NEW(arena, struct template_source, 1));
    made->context = context;
    TRY(source_get(&made->source, arena, in));
    made->separate.name = get_string(in);
    bytes separate = get_bytes(in);
    made->separate.text = separate.size > 0 ? separate : (bytes){0};
    TRY(get_strings(&made->defines, arena, in));
    if (!in->failed) {
        TRY(read_contract(made, arena));
        TRY(complete(made, arena));
        size_t known = get_u32(in);
        in->failed |= known > made->contract.symbols.count;
        made->has_elements = known > 0;
        for (size_t i = 0; i < known && !in->failed; i++) {
            made->elements[i].type = get_u32(in);
            made->elements[i].size = get_u32(in);
        }
        strings *beside;
        NEED(beside = NEW(arena, strings, 1));
        TRY(get_strings(beside, arena, in));
        made->beside_reference = beside->count > 0 ? beside : NULL;
        TRY(constants_get(made, in));
    }
    return in->failed ? FAIL(KILN_ERROR_BAD_FORMAT, "a stored template is damaged") : KILN_OK;
}
