#include "worker/serve.h"

#include "compile/compiler.h"
#include <math.h>

static void keep_warning(void *user, kiln_log_level level, const char *message)
{
    (void)level;
    builder *warnings = user;
    builder_format(warnings, "%s%s", warnings->size ? "\n" : "", message);
}

static kiln_status compile_one(builder *stored, kiln_origin *origin, compiler *compiler, bytes message)
{
    request request;
    const artifact *artifact;
    TRY(request_get(&request, stored->arena, &(reader){.rest = message}));
    TRY(compiler_get(&artifact, origin, stored->arena, compiler, &request));
    artifact_put(stored, artifact);
    NEED(!stored->failed);
    return KILN_OK;
}

static kiln_status answer_compile(channel parent, compiler *compiler, builder *warnings)
{
    ARENA(scratch);
    bytes message;
    TRY(channel_receive(&message, &scratch, parent, INFINITY));
    builder stored = {.arena = &scratch}, out = {.arena = &scratch};
    kiln_origin origin = KILN_ORIGIN_MISS;
    kiln_status status = compile_one(&stored, &origin, compiler, message);

    put_bytes(&out, (bytes){warnings->data, warnings->size});
    warnings->size = 0;
    status_put(&out, status);
    put_u32(&out, origin);
    put_bytes(&out, (bytes){stored.data, stored.size});
    TRY(builder_finish(&out, &message));
    return channel_send(parent, message, INFINITY);
}

kiln_status serve_compiles(channel parent)
{
    ARENA(own);
    bytes message;
    TRY(channel_receive(&message, &own, parent, INFINITY));
    builder warnings = {.arena = &own};
    kiln_context_desc desc = settings_get(&(reader){.rest = message});
    desc.log = keep_warning;
    desc.log_user = &warnings;

    settings *settings;
    compiler *compiler;
    NEED(settings = NEW(&own, struct settings, 1));
    TRY(settings_read(settings, &own, &desc));
    settings->manifest = NULL;
    TRY(compiler_create(&compiler, &own, settings));
    for (;;)
        TRY(answer_compile(parent, compiler, &warnings));
}
