#include "compile/checked.h"

#include "check/rewrite/rewrite.h"
#include "compile/assemble.h"
#include "compile/attempt.h"
#include "compile/check_hints.h"
#include "compile/link.h"

#define PTX_SOURCE_NAME "<PTX>"

static kiln_status guard(artifact *artifact, arena *arena, const kiln_compiler_info *compiler, const request *request)
{
    ARENA(scratch);
    ptx_module module;
    guard_hints hints;
    guard_map map;
    bytes ptx, cubin = bytes_of("");
    TRY(ptx_parse(&module, &scratch, artifact->ptx));
    TRY(link_check_whole(&module, request->source));
    TRY(check_hints_gather(&hints, &scratch, artifact, request->source));
    TRY(guard_rewrite(&ptx, &map, &scratch, &module, &hints, request->checked));
    if (compiler)
        TRY(assemble_ptx(&cubin, &scratch, compiler, request, &module, ptx, map.pointed_to_registers));
    TRY(guard_map_put(&artifact->guards, arena, &map));
    NEED(ptx.data = arena_copy(arena, ptx.data, ptx.size));
    NEED(cubin.data = arena_copy(arena, cubin.data, cubin.size));
    artifact->ptx = ptx;
    artifact->cubin = cubin;
    return KILN_OK;
}

kiln_status checked_rewrite(artifact *artifact, arena *arena, const kiln_compiler_info *compiler,
                            const request *request)
{
    kiln_status status = guard(artifact, arena, compiler, request);
    if (status == KILN_OK || status == KILN_ERROR_OUT_OF_MEMORY)
        return status;
    NEED(!log_blames_memory(error_text()));
    return guard_map_put(&artifact->guards, arena, &(guard_map){.obstacle = error_text()});
}

kiln_status checked_source_from_ptx(source *source, arena *arena, const char *name, bytes ptx)
{
    *source = (struct source){.key = digest_of(ptx)};
    NEED(PUSH(arena, &source->files, (source_file){PTX_SOURCE_NAME, name, ptx}));
    return KILN_OK;
}

bool checked_source_is_ptx(const source *source)
{
    return string_is(source->files.items[0].name, PTX_SOURCE_NAME);
}
