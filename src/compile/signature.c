#include "compile/signature.h"

#include "base/embedded.h"
#include "base/type.h"
#include "ptx/symbol.h"
#include "source/lexer.h"
#include <stdlib.h>

_Static_assert(KILN_BOOL == 1 && KILN_U64 == 9 && KILN_F16 == 10 && KILN_F32 == 12 && KILN_C64 == 14 &&
                   KILN_STRUCT == 17,
               "signature.cuh has these numbers");
enum { CODE_TYPE = 0xFF, CODE_CONST = 0x100, CODE_POINTER = 0x200, CODE_SIZE_SHIFT = 10, CODE_ALIGNMENT_SHIFT = 42 };

/* These types exist only once the source has included their headers, or templates/reduce/halves.cuh. */
static const char short_floats[] = "#ifdef __CUDA_FP16_TYPES_EXIST__\n"
                                   "__kiln_code<10> __kiln_type(__half **), __kiln_type(__half2 **);\n"
                                   "#endif\n"
                                   "#ifdef __CUDA_BF16_TYPES_EXIST__\n"
                                   "__kiln_code<11> __kiln_type(__nv_bfloat16 **), __kiln_type(__nv_bfloat162 **);\n"
                                   "#endif\n"
                                   "#ifdef __KILN_OWN_HALVES\n"
                                   "__kiln_code<10> __kiln_type(__half **);\n"
                                   "__kiln_code<11> __kiln_type(__nv_bfloat16 **);\n"
                                   "#endif\n";

void probes_write_prelude(builder *out)
{
    builder_string(out, embedded_find("kernel_sources/signature.cuh")->text.data);
}

/* Adds a probe. It is a template, so that if `address` is not valid the compiler picks the second overload and gives no
 * error. */
static kiln_status add_probe(probes *probes, probe probe, const char *address)
{
    NEED(address);
    size_t index = probes->list.count;
    builder_format(&probes->text,
                   "%stemplate <class _Tp> auto __kiln_probe%zu(_Tp __t) -> decltype(__kiln_parameters(__t, %s));\n"
                   "void __kiln_probe%zu(...);\n",
                   index == 0 ? short_floats : "", index, address, index);
    const char *expression;
    NEED(expression = arena_format(probes->arena, "&__kiln_signature<decltype(__kiln_probe%zu(0))>", index));
    probe.expression = probes->expressions.count;
    NEED(PUSH(probes->arena, &probes->list, probe) && PUSH(probes->arena, &probes->expressions, expression));
    return KILN_OK;
}

/* Declares a placeholder for a kernel, so that its probe compiles even if an #if left the kernel out. A qualified name
 * finds the placeholder, through `using`, only if the kernel's own namespace lacks the name. */
static void write_placeholder(builder *out, const outline_kernel *kernel)
{
    for (size_t i = 0; i < kernel->namespaces.count; i++)
        builder_format(out, "namespace %s { ", kernel->namespaces.items[i]);
    builder_format(out, "namespace __kiln_stand_ins { __kiln_absent *%s(); } using namespace __kiln_stand_ins;",
                   kernel->bare_name);
    for (size_t i = 0; i < kernel->namespaces.count; i++)
        builder_string(out, " }");
    builder_string(out, "\n");
}

kiln_status probes_add_outline(probes *probes, const outline *outline)
{
    table asked = {0};
    for (size_t i = 0; i < outline->kernels.count; i++) {
        outline_kernel *kernel = &outline->kernels.items[i];
        if (kernel->is_template || table_find(&asked, bytes_of(kernel->name)))
            continue;
        NEED(table_put(&asked, probes->arena, bytes_of(kernel->name), kernel));
        write_placeholder(&probes->text, kernel);
        TRY(add_probe(probes, (probe){kernel->name, kernel->bare_name},
                      arena_format(probes->arena, "&::%s", kernel->name)));
    }
    return KILN_OK;
}

/* The namespaces that a template's name leaves out. */
static bytes missing_scope(const outline *outline, const char *instance)
{
    bytes name = {instance, strcspn(instance, "< ")}, scope = bytes_of("");
    for (size_t i = 0; i < outline->kernels.count; i++) {
        const outline_kernel *kernel = &outline->kernels.items[i];
        if (bytes_is(name, kernel->name))
            return bytes_of("");
        if (kernel->is_template && bytes_is(name, kernel->bare_name))
            scope = (bytes){kernel->name, strlen(kernel->name) - name.size};
    }
    return scope;
}

kiln_status probes_add_instance(probes *probes, const outline *outline, const char *name)
{
    tokens parts = {0};
    builder out = {.arena = probes->arena};
    bytes address;
    TRY(lexer_collect(&parts, probes->arena, lexer_of_phrase(bytes_of(name))));
    builder_format(&out, "&%.*s", BYTES_ARGS(missing_scope(outline, name)));
    tokens_spell(&out, parts.items, parts.count);
    TRY(builder_finish(&out, &address));
    TRY(add_probe(probes, (probe){address.data + strlen("&"), .is_instance = true}, address.data));
    NEED(PUSH(probes->arena, &probes->expressions, address.data));
    return KILN_OK;
}

kiln_status probes_add_untyped(probes *probes, const artifact *artifact)
{
    for (size_t i = 0; i < artifact->kernels.count; i++) {
        const kiln_kernel_info *info = &artifact->kernels.items[i].info;
        if (info->parameter_count == 0 || info->parameters[0].type != KILN_UNKNOWN)
            continue;
        const char *parameters;
        TRY(symbol_parameters(&parameters, probes->arena, info->symbol));
        if (!parameters)
            write_placeholder(&probes->text, &(outline_kernel){.bare_name = info->symbol});
        TRY(add_probe(probes, (probe){.symbol = info->symbol},
                      arena_format(probes->arena, parameters ? "(void (*)%s)0" : "&::%s",
                                   parameters ? parameters : info->symbol)));
    }
    return KILN_OK;
}

static kiln_parameter decode(unsigned long long code)
{
    kiln_type type = (kiln_type)(code & CODE_TYPE);
    uint32_t size = (uint32_t)(code >> CODE_SIZE_SHIFT);
    if (code & CODE_POINTER)
        return (kiln_parameter){"",   KILN_POINTER,     sizeof(uint64_t), size > 0 ? type : KILN_UNKNOWN,
                                size, code & CODE_CONST};
    if (type_is_number(type) && kiln_type_size(type) == size)
        return (kiln_parameter){"", type, size};
    return (kiln_parameter){"", KILN_STRUCT, size, type == KILN_STRUCT ? KILN_UNKNOWN : type};
}

/* Each code is mangled as "Ly", its digits, "E". An answer that disagrees with the PTX was about something else. */
static kiln_status apply_answer(artifact_kernel *kernel, arena *arena, const char *answer)
{
    kiln_kernel_info *info = &kernel->info;
    kiln_parameter *parameters;
    char *alignments;
    NEED(alignments = NEW(arena, char, info->parameter_count + 1));
    NEED(parameters = NEW(arena, kiln_parameter, info->parameter_count));
    size_t count = 0;
    for (const char *at = answer; (at = strstr(at, "Ly")); at++, count++) {
        unsigned long long code = strtoull(at + strlen("Ly"), NULL, 10);
        kiln_parameter parameter = decode(code);
        if (count == info->parameter_count || parameter.size != info->parameters[count].size)
            return KILN_OK;
        parameters[count] = parameter;
        alignments[count] = (char)(code >> CODE_ALIGNMENT_SHIFT);
    }
    if (count == info->parameter_count) {
        info->parameters = parameters;
        kernel->alignments = (bytes){alignments, count};
    }
    return KILN_OK;
}

static artifact_kernel *kernel_asked_about(artifact *artifact, const char *name, const char *symbol)
{
    artifact_kernel *by_symbol = NULL;
    for (size_t i = 0; i < artifact->kernels.count; i++) {
        artifact_kernel *kernel = &artifact->kernels.items[i];
        if (name && string_is(kernel->info.name, name))
            return kernel;
        if (!by_symbol && string_is(kernel->info.symbol, symbol))
            by_symbol = kernel;
    }
    return by_symbol;
}

kiln_status probes_apply(artifact *artifact, arena *arena, const probes *probes, strings lowered)
{
    ARENA(scratch);
    table renamed = {0};
    for (const probe *probe = probes->list.items; probe < probes->list.items + probes->list.count; probe++) {
        const char *answer = lowered.items[probe->expression];
        artifact_kernel *kernel = probe->is_instance
                                      ? kernel_asked_about(artifact, NULL, lowered.items[probe->expression + 1])
                                      : kernel_asked_about(artifact, probe->name, probe->symbol);
        if (!kernel || (!probe->is_instance && !strstr(answer, "__kiln_list")))
            continue;
        TRY(apply_answer(kernel, arena, answer));
        if (!probe->name || string_is(kernel->info.name, probe->name))
            continue;

        /* It takes the caller's spelling. A second spelling of one instance is listed beside the first. */
        artifact_kernel named = *kernel;
        NEED(named.info.name = arena_string(arena, probe->name));
        if (table_find(&renamed, bytes_of(named.info.symbol)))
            NEED(PUSH(arena, &artifact->kernels, named));
        else
            *kernel = named;
        NEED(table_put(&renamed, &scratch, bytes_of(named.info.symbol), artifact));
    }
    return KILN_OK;
}

/* Where several declarations fit the kernel, only the names that they agree on are known. */
static kiln_status name_parameters(kiln_kernel_info *info, arena *arena, const outline *outline)
{
    bytes name = {info->name, strcspn(info->name, "<(")};
    for (size_t place = 0; place < info->parameter_count; place++) {
        const char *agreed = NULL;
        for (size_t i = 0; i < outline->kernels.count; i++) {
            const outline_kernel *declared = &outline->kernels.items[i];
            if (declared->parameter_names.count != info->parameter_count || !bytes_is(name, declared->name))
                continue;
            const char *given = declared->parameter_names.items[place];
            if (*given)
                agreed = !agreed || string_is(agreed, given) ? given : "";
        }
        if (agreed)
            NEED(((kiln_parameter *)info->parameters)[place].name = arena_string(arena, agreed));
    }
    return KILN_OK;
}

kiln_status signature_add_names(artifact *artifact, arena *arena, const outline *outline)
{
    for (size_t i = 0; i < artifact->kernels.count; i++)
        TRY(name_parameters(&artifact->kernels.items[i].info, arena, outline));
    ARENA(scratch);
    table listed = {0};
    for (size_t i = 0; i < outline->kernels.count; i++) {
        outline_kernel *kernel = &outline->kernels.items[i];
        if (!kernel->is_template || table_find(&listed, bytes_of(kernel->name)))
            continue;
        NEED(table_put(&listed, &scratch, bytes_of(kernel->name), kernel));
        TRY(strings_add(&artifact->templates, arena, KILN_LIST(kernel->name)));
    }
    return KILN_OK;
}
