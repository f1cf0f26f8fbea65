#include "variant/agreement.h"

#include "base/hint.h"
#include "contract/expression.h"

enum { ALL_AXES = 7 };

/* `value other = 0` stands for a buffer that this template does not have. */
static bool is_null_pointer(const symbol *symbol)
{
    return symbol->kind == SYMBOL_VALUE && symbol->formula->operation == OP_NUMBER && symbol->formula->number == 0;
}

/* The compiler does not report a struct's fields. Its alignment shows whether they can be 64-bit integers. */
static bool can_hold_list(const artifact_kernel *kernel, size_t index)
{
    return kernel->info.parameters[index].type == KILN_STRUCT && index < kernel->alignments.size &&
           (size_t)kernel->alignments.data[index] >= sizeof(int64_t);
}

static kiln_status check_parameter(const pass *pass, const pass_argument *argument, const artifact_kernel *kernel)
{
    symbol_kind kind = argument->symbol->kind;
    bool is_buffer = kind == SYMBOL_BUFFER || kind == SYMBOL_SCRATCH;
    size_t position = (size_t)(argument - pass->arguments.items) + 1;
    const kiln_parameter *parameter = &kernel->info.parameters[position - 1];
    if (is_buffer && parameter->type != KILN_POINTER && parameter->type != KILN_UNKNOWN)
        return WRONG(argument->where,
                     "`%s` is a buffer, and parameter %zu of %s (`%s`) is no pointer. List the arguments in the "
                     "kernel's order",
                     argument->name, position, pass->kernel, parameter->name);
    if (argument->symbol->is_list && !can_hold_list(kernel, position - 1))
        return WRONG(argument->where,
                     "`%s` is a list, so parameter %zu of %s (`%s`) must be a struct of `long long`s, such as "
                     "`struct List { long long at[8]; }`",
                     argument->name, position, pass->kernel, parameter->name);
    if (!is_buffer && parameter->type == KILN_POINTER && !is_null_pointer(argument->symbol))
        return WRONG(
            argument->where,
            "parameter %zu of %s (`%s`) is a pointer, and `%s` is written as a number. Give it a direction and "
            "a shape, as in `in %s[n]`, or list the arguments in the kernel's order",
            position, pass->kernel, parameter->name, argument->name, argument->name);
    if (argument->must_fill && parameter->is_const)
        return WRONG(argument->where,
                     "`%s` is `out`, and parameter %zu of %s (`%s`) points to const. Make it `in`, or list the "
                     "arguments in the kernel's order",
                     argument->name, position, pass->kernel, parameter->name);
    return KILN_OK;
}

static kiln_status find_kernel(kiln_kernel **kernel, kiln_module *module, const pass *pass)
{
    kiln_status status = kiln_module_get_kernel(kernel, module, pass->kernel);
    if (status == KILN_ERROR_UNKNOWN_KERNEL || status == KILN_ERROR_AMBIGUOUS_KERNEL) {
        error_set(status, pass->where, "%s", error_text());
        artifact_list_kernels(module->code->artifact);
    }
    TRY(status);
    const kiln_kernel_info *info = kiln_kernel_get_info(*kernel);
    if (info->parameter_count != pass->arguments.count)
        return WRONG(
            pass->where, "%s has %zu parameter%s, and this line lists %zu. List them all, in the kernel's order",
            pass->kernel, info->parameter_count, plural((long long)info->parameter_count), pass->arguments.count);
    for (size_t i = 0; i < info->parameter_count; i++)
        TRY(check_parameter(pass, &pass->arguments.items[i], (*kernel)->compiled));
    return KILN_OK;
}

/* Warns where a line lists two arguments in the opposite order to the kernel's parameters of those names. Only the pass
 * that first names them is checked, since a later one may swap two on purpose. */
static void warn_of_order(template_source *tpl_source, const pass *pass, const kiln_kernel_info *info)
{
    const pass_argument *arguments = pass->arguments.items;
    for (size_t i = 0; i < info->parameter_count; i++)
        for (size_t j = i + 1; j < info->parameter_count; j++)
            if (arguments[i].symbol->first_use == &arguments[i] && arguments[j].symbol->first_use == &arguments[j] &&
                string_is(arguments[i].name, info->parameters[j].name) &&
                string_is(arguments[j].name, info->parameters[i].name))
                template_source_warn(
                    tpl_source, WARNED_OF_ORDER,
                    WRONG(arguments[i].where,
                          "this line has `%s` before `%s`, and %s has them the other way round, so each gets "
                          "the other's value. List the arguments in the kernel's order",
                          arguments[i].name, arguments[j].name, pass->kernel),
                    arguments[i].where);
}

static void warn_of_missing_line(template_source *tpl_source, const pass *pass, const kernel_facts *facts)
{
    bool lacks_block = !pass->block[0] && facts->unread_thread_axes != ALL_AXES;
    if (lacks_block || (!pass->grid[0] && facts->unread_block_axes != ALL_AXES))
        template_source_warn(tpl_source, WARNED_OF_NO_LINE,
                             WRONG(pass->where, "%s has no `%s` line, so it runs as a single %s. Add one", pass->kernel,
                                   lacks_block ? "block" : "grid", lacks_block ? "thread in each block" : "block"),
                             pass->where);
}

/* Refuses a `constant` that the compiled code lacks. With several sections it cannot tell, since the variable may be
 * under another section's #ifdef. */
static kiln_status check_constants(const contract *contract, const artifact *artifact)
{
    for (size_t i = contract->argument_count; i < contract->operands.count && contract->sections.count == 1; i++) {
        const symbol *constant = contract->operands.items[i];
        hint hint = {0};
        bool is_found = false;
        for (size_t j = 0; j < artifact->variables.count; j++) {
            is_found |= string_is(artifact->variables.items[j].name, constant->name);
            hint_offer(&hint, bytes_of(constant->name), artifact->variables.items[j].name);
        }
        if (!is_found)
            return FAIL_AT(KILN_ERROR_UNKNOWN_VARIABLE, constant->where,
                           "the source has no __constant__ or __device__ variable `%s`%s", constant->name,
                           *hint.text ? hint.text : ". Declare it outside any function or namespace");
    }
    return KILN_OK;
}

kiln_status variant_find_kernels(variant *variant, const section *section)
{
    for (size_t i = 0; i < section->passes.count; i++) {
        const pass *pass = &section->passes.items[i];
        TRY(find_kernel(&variant->kernels[i], variant->module, pass));
        warn_of_order(variant->tpl_source, pass, &variant->kernels[i]->compiled->info);
        warn_of_missing_line(variant->tpl_source, pass, &variant->kernels[i]->compiled->facts);
    }
    return check_constants(&variant->tpl_source->contract, variant->module->code->artifact);
}
