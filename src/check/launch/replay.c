/* A full check only notes that a value was unwritten, from an absent lane or a NaN. Right kernels have such values too,
 * and following them would slow every launch and every compile. So a launch that met one is undone and run again, by a
 * twin that carries taints and is compiled only then. */
#include "check/launch/run.h"

#include "base/lock.h"

static const char *name_suspect(const check_run *run)
{
    const guard_table *table = run->table;
    if (table->read_blank)
        return "read memory that holds no value, and it is not known whether it uses the value";
    if (table->shuffled_absent)
        return "shuffled from an absent lane, and it is not known whether it uses the value";
    if (table->stored_nan && (run->guarded->traits & TRAIT_MAKES_NANS))
        return "stored a NaN, and it is not known whether it made that";
    return NULL;
}

static kiln_status load_replay(const loaded_code **replay, const kiln_kernel *kernel)
{
    kiln_module *module = kernel->module;
    loaded_code *code = (loaded_code *)kernel->code, *made;
    LOCK(&module->mutex);
    if (!code->replay) {
        request request = module->request;
        kiln_origin origin;
        request.checked = CHECK_REPLAY;
        request.kernels = code->instance ? (strings){&code->instance, 1, 1} : request.kernels;
        NEED(made = NEW(&module->arena, loaded_code, 1));
        TRY(lookup_get(&made->artifact, &origin, &module->arena, module->context->lookup, &request));
        TRY(variable_set_load(&made->image, &module->arena, module->variables, made->artifact,
                              request.source->files.items[0].path));
        code->replay = made;
    }
    *replay = code->replay;
    return KILN_OK;
}

/* Each module has its own constant memory. */
static kiln_status copy_constants(const check_run *replay)
{
    for (size_t tag = 0; tag < replay->map.origins.count; tag++) {
        const guard_origin *origin = &replay->map.origins.items[tag];
        CUdeviceptr from, to;
        size_t size;
        if ((origin->space == PTX_CONST || origin->space == PTX_GLOBAL) &&
            kernel_locate_variable(&from, &size, replay->launch->kernel, origin->symbol) &&
            bound_image_locate(&to, &size, &replay->code->image, origin->symbol) && to != from)
            DRIVER(replay->context, cuMemcpyAsync, to, from, size, replay->stream);
    }
    return KILN_OK;
}

static uint64_t count_granules(const check_region *region)
{
    return (region->device.span.end - region->device.span.start) >> region->device.shift;
}

/* Runs a kernel of `helpers` over each region that has a backup. */
static kiln_status use_backups(const check_run *run, const check_run *helpers, const char *kernel)
{
    for (size_t i = 0; i < run->regions.count; i++) {
        check_region *region = &run->regions.items[i];
        CUdeviceptr on_device = run->table->shadow.regions + i * sizeof(guard_region);
        if (region->backup)
            TRY(check_queue_helper(helpers, kernel, count_granules(region), (void *[]){&on_device, &region->backup}));
    }
    return KILN_OK;
}

kiln_status check_save_regions(const check_run *run)
{
    return use_backups(run, run, GUARD_SAVER);
}

static bool is_scratch(const check_run *run, const check_region *region)
{
    for (const check_buffer *buffer = run->buffers.items; buffer < run->buffers.items + run->buffers.count; buffer++)
        if (buffer->bounds->is_scratch && buffer->pointer == region->device.span.start)
            return true;
    return false;
}

static kiln_status sweep_results(check_run *replay)
{
    for (size_t i = 0; i < replay->regions.count; i++) {
        const check_region *region = &replay->regions.items[i];
        CUdeviceptr on_device = replay->table->shadow.regions + i * sizeof(guard_region);
        if (!is_scratch(replay, region))
            TRY(check_queue_helper(replay, GUARD_SWEEPER, count_granules(region),
                                   (void *[]){&replay->device, &on_device}));
    }
    return KILN_OK;
}

/* Nothing is undone until all that the replay needs is at hand. */
static kiln_status prepare(const char **obstacle, check_run *replay, const check_run *run)
{
    if (run->is_late) {
        *obstacle = "its launch has returned";
        return KILN_OK;
    }
    if ((run->guarded->traits & TRAIT_IRREVERSIBLE) || run->table->wrote_elsewhere) {
        *obstacle = "what it does cannot be undone, as with malloc, surfaces or a module that has function pointers";
        return KILN_OK;
    }
    kiln_status status = load_replay(&replay->code, run->launch->kernel);
    if (status == KILN_ERROR_NO_COMPILER) {
        *obstacle = "that needs a compiler";
        return KILN_OK;
    }
    TRY(status);
    TRY(check_prepare(obstacle, replay));
    return *obstacle ? KILN_OK : check_make_shadow(obstacle, replay);
}

kiln_status check_judge_suspects(check_run *run)
{
    const char *suspect = name_suspect(run), *obstacle;
    if (!suspect)
        return KILN_OK;
    check_run replay = {run->arena, run->context, run->launch, run->info, run->stream, run->values, run->bounds};
    replay.stack_bytes = run->stack_bytes;
    TRY(prepare(&obstacle, &replay, run));
    if (obstacle) {
        STATE_ONCE(run, WARNED_OF_NO_REPLAY, (location){0}, "%s %s. To tell, it would have to run again, and %s",
                   run->info->name, suspect, obstacle);
        return KILN_OK;
    }
    log_note(&run->context->settings.logger, KILN_LOG_INFO, "%s %s, so it runs again", run->info->name, suspect);
    TRY(check_upload_table(&replay));
    TRY(use_backups(run, &replay, GUARD_RESTORER));
    TRY(copy_constants(&replay));
    TRY(check_queue_twin(&replay));
    TRY(sweep_results(&replay));
    TRY(check_collect_faults(&replay));
    for (size_t i = 0; i < replay.findings.count; i++)
        NEED(PUSH(run->arena, &run->findings, replay.findings.items[i]));
    return KILN_OK;
}
