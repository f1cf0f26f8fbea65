#include "compile/advice.h"

#include "compile/system_header.h"
#include "source/computed_include.h"
#include "source/host_names.h"
#include "source/lexer.h"
#include "source/options.h"

static bool is_of_a_host_library(bytes name)
{
    return host_has_function(name) || host_has_type(name) || word_is_among(name, " stdout stderr ");
}

static bool names_the_host_std(bytes line)
{
    token before[4] = {0};
    lexer rest = lexer_of_phrase(line);
    for (token word; (word = lexer_next(&rest)).kind != TOKEN_END; before[0] = word) {
        if (token_is(before[1], "std") && token_is(before[0], "::") && !token_is(before[3], "cuda") &&
            host_has_in_std(word.text))
            return true;
        memmove(before + 1, before, sizeof before - sizeof word);
    }
    return false;
}

const char *advice_host_cause(const message *error, const device_source *device, const nvrtc_input *input)
{
    const char *text = error->text;
    bytes subject = message_subject(error), line = source_line(&device->text, error->file, error->line);
    if (strstr(text, "\"main\""))
        return "main is host code";
    if (!options_find(device->text.options, OPTION_RELOCATABLE) &&
        (bytes_hold(line, "<<<") || strstr(text, "kernel launch") || strstr(text, "__global__ function call")))
        return "a launch with <<<...>>> is host code";
    if ((message_lacks_a_name(error) || strstr(text, "has no member")) && device->leaves_out_host_code &&
        host_code_owns_variable(device->host, subject))
        return "this variable has no __device__ or __constant__, so it is the host's";
    if (strstr(text, "__host__ function") || strstr(text, "host function") || strstr(text, "host variable"))
        return "this declares something for the host";
    if (strstr(text, "exception handling"))
        return "exceptions are for the host";
    if (strstr(text, "open source file"))
        return header_is_for_the_host(subject) || system_header(subject) ? "this header is for the host" : NULL;
    if (!message_says(error, SAYS_NO_SEMICOLON) && names_the_host_std(line))
        return "this uses a library that is for the host";
    if (!message_lacks_a_name(error))
        return strstr(text, "namespace \"thrust\" has no") && input->leaves_out_a_host_header
                   ? "this part of Thrust is for the host"
                   : NULL;
    if (is_of_a_host_library(subject) || bytes_hold(line, "cub::Device"))
        return "this uses what only the host's libraries have";
    bool in_std = string_starts(text, "namespace \"std\"") || bytes_hold(line, "std::");
    bool lacks_a_scope = strstr(text, "must be a class or namespace name");
    if (host_has_in_std(subject) ? in_std || input->leaves_out_a_host_header
                                 : lacks_a_scope && input->leaves_out_a_host_header)
        return "this uses a library that is for the host";
    return NULL;
}

bytes advice_declared_define(const message *error, const source *source, strings defines)
{
    static const char openers[] = " class typename struct int unsigned long short char bool size_t float double auto ";
    lexer lexer = lexer_of_phrase(source_line(source, error->file, error->line));
    for (token before = {0}, name; (name = lexer_next(&lexer)).kind != TOKEN_END; before = name) {
        bool is_declared =
            (before.kind == TOKEN_NAME && word_is_among(before.text, openers)) || token_is(lexer_peek(lexer), "=");
        for (size_t i = 0; i < defines.count && is_declared; i++)
            if (bytes_equal(name.text, define_name(defines.items[i])))
                return name.text;
    }
    return (bytes){0};
}

static const struct {
    const char *words, *cure;
} by_text[] =
    {
        {"includes itself", "Give the headers in this cycle a #pragma once"},
        {"too much shared data", "Declare it extern __shared__ and give its size at the launch, which may pass 48 KiB"},
        {"Unresolved extern function", "Define it in this source or a header, or link the file that does (--link)"},
        {"dynamic initialization is not supported", "Device code uses this variable: give it a constant"},
        {"unrecognized token",
         "Text from a web page may hold a curly quote, a long dash or a no-break space: type it again"},
},
  by_name[] = {
      {" texture surface ",
       "CUDA 12 has no texture or surface references: pass a cudaTextureObject_t or cudaSurfaceObject_t"},
      {" __shfl __shfl_up __shfl_down __shfl_xor __ballot __any __all ",
       "This GPU has only the form that ends in _sync, which takes a mask such as 0xffffffff first"},
      {" half half2 __half __half2 __float2half __half2float ", "Include <cuda_fp16.h>"},
      {" __nv_bfloat16 __nv_bfloat162 nv_bfloat16 ", "Include <cuda_bf16.h>"},
      {" curandState curandState_t curand_init curand_uniform ", "Include <curand_kernel.h>"},
      {" concept requires consteval constinit ", "Give the option -std=c++20"},
};

kiln_status advice_unforeseen_include(const char **text, arena *arena, const message *error)
{
    const char *folder = strstr(error->text, "\"/" INPUT_COMPUTED), *slash = folder ? strchr(folder + 2, '/') : NULL;
    *text = NULL;
    if (!slash)
        return KILN_OK;
    bytes name = {slash + 1, strlen(slash + 1) - string_ends(slash, "\"")};
    const char *why = "needs quotes or angle brackets. In a shell, write -D 'NAME=\"file.h\"'";
    if (strchr("\"<", *name.data))
        NEED(why = arena_format(arena,
                                "is not a header's name that your files, your defines or a contract's `param` or "
                                "`tune` give, among the first %d. Choose among written names with #if",
                                MACROS_MAX_TRIALS));
    NEED(*text = arena_format(arena, "this #include expands to `%.*s%s`, which %s", BYTES_ARGS(name),
                              *name.data == '<' ? ">" : "", why));
    return KILN_OK;
}

const char *advice_cure(const message *error, bool has_toolkit_headers)
{
    if (strstr(error->text, "open source file"))
        return has_toolkit_headers ? "Check its name, and give its folder with -I or include_dirs"
                                   : "Give its folder with -I or include_dirs. If it is the toolkit's, install the "
                                     "toolkit's headers beside NVRTC or set CUDA_HOME";
    for (size_t i = 0; i < COUNT(by_text); i++)
        if (strstr(error->text, by_text[i].words))
            return by_text[i].cure;
    for (size_t i = 0; i < COUNT(by_name) && message_lacks_a_name(error); i++)
        if (word_is_among(message_subject(error), by_name[i].words))
            return by_name[i].cure;
    return NULL;
}
