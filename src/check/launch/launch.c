#include "check/launch/launch.h"

#include "base/lock.h"
#include "check/launch/run.h"
#include "runtime/memory.h"

enum { HELPER_THREADS = 256, HELPER_BLOCKS_EACH = 32 };

static kiln_status run_unchecked(const check_run *run, launch_warning warning, const char *reason)
{
    STATE_ONCE(run, warning, (location){0}, "%s runs unchecked: %s", run->info->name, reason);
    TRY(launch_submit(run->launch, run->stream, run->values));
    return check_keep_history(run);
}

/* Preparing. */

/* Blocks that never wait for each other need not all be resident, and the twin's may not fit. */
static bool must_be_resident(const check_run *run)
{
    return run->launch->cooperative && (run->guarded->traits & TRAITS_THAT_AWAIT_BLOCKS);
}

kiln_status check_count_resident(int *resident, const check_run *run, size_t shared_bytes)
{
    const launch *launch = run->launch;
    const kiln_device_info *device = &run->context->device;
    *resident = 0;
    if (shared_bytes + (size_t)run->static_shared > (size_t)device->max_shared_bytes)
        return KILN_OK;
    DRIVER(run->context, cuOccupancyMaxActiveBlocksPerMultiprocessor, resident, run->twin,
           (int)(launch->block[0] * launch->block[1] * launch->block[2]), shared_bytes);
    if (must_be_resident(run) &&
        (int64_t)launch->grid[0] * launch->grid[1] * launch->grid[2] > (int64_t)*resident * device->multiprocessors)
        *resident = 0;
    return KILN_OK;
}

static kiln_status find_twin(const char **obstacle, check_run *run)
{
    kiln_context *context = run->context;
    const launch *launch = run->launch;
    const char *symbol;
    int most_threads, resident = 1;
    NEED(symbol = arena_format(run->arena, GUARD_TWIN_PREFIX "%s", run->info->symbol));
    DRIVER(context, cuModuleGetFunction, &run->twin, run->code->image.handle, symbol);
    DRIVER(context, cuFuncGetAttribute, &most_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, run->twin);
    DRIVER(context, cuFuncGetAttribute, &run->static_shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, run->twin);
    if (launch->shared_bytes > 0 || run->map.level >= CHECK_FULL ||
        guard_watches_jams(run->map.level, run->guarded->traits))
        DRIVER(context, cuFuncSetAttribute, run->twin, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
               context->device.max_shared_bytes - run->static_shared);
    if (must_be_resident(run))
        TRY(check_count_resident(&resident, run, launch->shared_bytes));
    if (resident == 0 || launch->block[0] * launch->block[1] * launch->block[2] > (unsigned)most_threads)
        *obstacle = "its guards take registers, and so many threads no longer fit at once. Check it with a smaller "
                    "grid or block";
    return KILN_OK;
}

static void state_if_open(const check_run *run)
{
    if (run->why_open)
        STATE_ONCE(run, WARNED_OF_UNTRACED, (location){0},
                   "%s has addresses that come from no argument or variable, and %s. They are tested only for being "
                   "null, misaligned or just past a buffer",
                   run->info->name, run->why_open);
}

/* `free` needs it too, but leaves no access untested. Whether a tensor map needs it is known only after the launch. */
static kiln_status find_known_memory(check_run *run)
{
    bool has_untraced = run->guarded->traits & TRAIT_UNTRACED;
    for (size_t i = 0; i < run->buffers.count; i++)
        has_untraced |= run->buffers.items[i].basis == BASIS_NUMBER;
    if (has_untraced || (run->guarded->traits & (TRAIT_TENSOR_MAPS | TRAIT_FREES)))
        TRY(check_find_known(run));
    if (has_untraced)
        state_if_open(run);
    return KILN_OK;
}

kiln_status check_prepare(const char **obstacle, check_run *run)
{
    TRY(guard_map_get(&run->map, run->arena, run->code->artifact->guards));
    run->guarded = guard_map_find_kernel(&run->map, run->info->symbol);
    run->shared_bytes = run->launch->shared_bytes;
    *obstacle = run->guarded ? NULL : run->map.obstacle;
    bool has_tensors = run->guarded && (run->guarded->traits & TRAIT_TENSOR_MAPS);
    if (has_tensors)
        TRY(check_add_tensor_origins(run));
    TRY(check_find_buffers(run));
    TRY(check_conclude(run));
    if (has_tensors)
        TRY(check_list_tensors(run));
    if (!*obstacle)
        TRY(find_twin(obstacle, run));
    if (*obstacle)
        return KILN_OK;
    TRY(find_known_memory(run));
    return run->guarded->traits & TRAIT_HANDLES ? check_list_handles(run) : KILN_OK;
}

/* Running. */

kiln_status check_queue_twin(const check_run *run)
{
    size_t count = run->info->parameter_count;
    launch enlarged = *run->launch;
    CUdeviceptr table = run->device;
    void **values;
    NEED(values = NEW(run->arena, void *, count + 1));
    for (size_t i = 0; i < count; i++)
        values[i] = run->values[i];
    values[count] = &table;
    enlarged.shared_bytes = run->shared_bytes;
    enlarged.early = false;
    enlarged.cooperative = must_be_resident(run);
    return launch_submit_as(&enlarged, run->twin, run->stream, values);
}

kiln_status check_queue_helper(const check_run *run, const char *name, uint64_t items, void **values)
{
    CUfunction helper;
    size_t blocks = MIN(items / HELPER_THREADS + 1, (size_t)run->context->device.multiprocessors * HELPER_BLOCKS_EACH);
    DRIVER(run->context, cuModuleGetFunction, &helper, run->code->image.handle, name);
    DRIVER(run->context, cuLaunchKernel, helper, (unsigned)blocks, 1, 1, HELPER_THREADS, 1, 1, 0, run->stream, values,
           NULL);
    return KILN_OK;
}

kiln_status check_download(void *to, const check_run *run, CUdeviceptr from, size_t size)
{
    NEED(to);
    DRIVER(run->context, cuMemcpyAsync, (CUdeviceptr)to, from, size, run->stream);
    return kiln_stream_wait(run->context, run->stream);
}

/* A download would wait by itself, but inside the driver, where the application cannot interrupt it. */
static kiln_status wait_for_table(const check_run *run)
{
    kiln_status status = run->context->settings.interrupt ? kiln_stream_wait(run->context, run->stream) : KILN_OK;
    status = status ? status : check_download(run->table, run, run->device, run->regions_offset);
    if (status != KILN_ERROR_FAULT)
        return status;
    const char *hazard = checked_hazard(run->launch->kernel);
    const driver *driver = &run->context->driver;
    const char *cause = NULL;
    driver->cuGetErrorName(driver->cuStreamSynchronize(run->stream), &cause);
    return FAIL(status, "%s, or work that was queued before it, faulted: %s%s%s%s", run->info->name,
                cause ? cause : "an unknown error",
                run->context->is_expendable ? "" : ". This process cannot use CUDA again",
                hazard ? ". The check could not prevent that, since " : "", hazard ? hazard : "");
}

kiln_status check_collect_faults(check_run *run)
{
    TRY(wait_for_table(run));
    if (!run->table->has_faults)
        return KILN_OK;
    const guard_site *sites = run->map.sites.items;
    guard_fault *faults = NEW(run->arena, guard_fault, run->map.sites.count);
    TRY(check_download(faults, run, run->device + run->faults_offset, run->map.sites.count * sizeof *faults));
    for (size_t i = 0; i < run->map.sites.count; i++)
        run->has_skipped |= run->map.level != CHECK_REPLAY && sites[i].kind == SITE_ACCESS && faults[i].count > 0;
    run->has_stopped = run->has_skipped && run->table->has_stopped;
    /* A skipped load's zero is the likely cause of a trap, and of threads that part at a barrier. */
    for (size_t i = 0; i < run->map.sites.count; i++)
        if (faults[i].count > 0 && sites[i].kind != SITE_WAIT && (!run->has_skipped || sites[i].kind == SITE_ACCESS))
            TRY(check_report_fault(run, &sites[i], &faults[i]));
    /* And any of those is the likely cause of a wait in vain. */
    bool is_explained = run->findings.count > 0;
    for (size_t i = 0; i < run->map.sites.count && !is_explained; i++)
        if (faults[i].count > 0 && sites[i].kind == SITE_WAIT)
            TRY(check_report_fault(run, &sites[i], &faults[i]));
    return KILN_OK;
}

static void state_limits(const check_run *run)
{
    const guard_kernel *guarded = run->guarded;
    if (*guarded->unguarded.text)
        STATE_ONCE(run, WARNED_OF_UNGUARDED, check_locate(run, &guarded->unguarded),
                   "%s uses %s, which cannot be tested. Its other accesses are%s", run->info->name,
                   guarded->unguarded.text,
                   guarded->traits & TRAIT_HIDDEN_WRITES ? ", but unwritten outputs are not looked for" : "");
}

/* What a copy wrote by a map that could not be followed has no marks, so then none of them count. */
static void allow_for_tensor_maps(check_run *run)
{
    const guard_table *table = run->table;
    if (table->met_stray_map)
        state_if_open(run);
    if (table->wrote_unseen)
        run->outputs.count = 0;
    if (table->unfollowed_site > 0 && table->unfollowed_site <= run->map.sites.count)
        STATE_ONCE(
            run, WARNED_OF_TENSOR_MAP, check_locate(run, &run->map.sites.items[table->unfollowed_site - 1]),
            "%s copies by a tensor map %s, which cannot be tested. Its other accesses are, but %s not looked for",
            run->info->name,
            table->knows_tensor_maps ? "that has packed elements" : "in a format that Kiln does not know",
            table->wrote_unseen ? "unwritten outputs, uninitialised reads and NaNs are"
                                : "uninitialised reads and NaNs are");
}

static void state_limits_met(const check_run *run)
{
    if (run->table->ran_out_of_tallies)
        STATE_ONCE(run, WARNED_OF_TALLIES, (location){0},
                   "%s has more than %u mbarriers in a block, so the counts of some were not tested. Check it with "
                   "fewer blocks",
                   run->info->name, run->shadow.tally_count);
    if (run->table->ran_out_of_time)
        STATE_ONCE(run, WARNED_OF_CLOCKS, (location){0},
                   "%s synchronises more often than the check can count, so its later races were not looked for. Check "
                   "it with fewer blocks or less work",
                   run->info->name);
}

kiln_status check_collect(check_run *run)
{
    TRY(check_collect_faults(run));
    allow_for_tensor_maps(run);
    if (run->table->has_races)
        TRY(check_report_races(run));
    state_limits_met(run);
    /* After a skipped access or a race, values can change from run to run, so a replay would prove nothing. */
    bool is_sound = run->findings.count == 0 && !run->table->unfollowed_site;
    if (!run->table->has_stopped)
        TRY(check_collect_unwritten(run));
    return is_sound && run->has_cells ? check_judge_suspects(run) : KILN_OK;
}

static kiln_status run_guarded(check_run *run)
{
    const char *obstacle;
    bool has_left;
    state_limits(run);
    TRY(check_make_shadow(&obstacle, run));
    if (obstacle)
        STATE_ONCE(run, WARNED_OF_NO_SHADOW, (location){0}, "%s is checked only for bounds: %s", run->info->name,
                   obstacle);
    TRY(check_upload_table(run));
    TRY(check_save_regions(run));
    TRY(check_queue_twin(run));
    TRY(check_queue_counters(run));
    TRY(check_leave_if_waiting(&has_left, run));
    if (has_left)
        return KILN_OK;
    TRY(check_collect(run));
    TRY(check_keep_history(run));
    if (run->may_leave)
        TRY(kiln_stream_wait(run->context, run->stream));
    return check_conclude(run);
}

/* Gives the stack's bytes that a recursion may use, having raised the context's limit from `*limit` if that is not 0.
 * The limit also holds the kernel's own frame, and a margin for the last function's registers and the device code. */
static size_t raise_stack(size_t *limit, const check_run *run)
{
    enum { FACTOR = 8, MARGIN = 2048, LARGEST = 512 << 10 };
    const driver *driver = &run->context->driver;
    int own = 0;
    driver->cuFuncGetAttribute(&own, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, run->twin);
    size_t reserved = MIN((size_t)own + MARGIN, LARGEST);
    if (driver->cuCtxGetLimit(limit, CU_LIMIT_STACK_SIZE) == CUDA_SUCCESS &&
        driver->cuCtxSetLimit(CU_LIMIT_STACK_SIZE, FACTOR * *limit + reserved) == CUDA_SUCCESS)
        return FACTOR * *limit;
    *limit = 0;
    return LARGEST - reserved;
}

/* A twin's frames are several times its function's, and the driver sizes a stack by itself only where nothing recurses.
 * The limit is the context's, so such launches take turns. If the larger stack cannot be had, the old one may do. */
static kiln_status run_with_larger_stack(check_run *run)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    size_t limit;
    LOCK(&mutex);
    run->stack_bytes = raise_stack(&limit, run);
    kiln_status status = run_guarded(run);
    if (limit)
        run->context->driver.cuCtxSetLimit(CU_LIMIT_STACK_SIZE, limit);
    return status;
}

/* A grid that was rounded down to nothing is a mistake only where there is an output to fill. */
static kiln_status run_nothing(check_run *run)
{
    bool has_output = false;
    for (size_t i = 0; run->bounds && i < run->info->parameter_count; i++)
        has_output |= run->bounds[i].must_fill && run->bounds[i].size > 0;
    if (has_output)
        TRY(check_find_buffers(run));
    for (size_t i = 0; i < run->buffers.count; i++)
        if (run->buffers.items[i].must_fill)
            TRY(check_report_untouched(run, &run->buffers.items[i]));
    return check_conclude(run);
}

kiln_status checked_launch(const launch *launch, CUstream stream, void **values, const buffer_bounds *bounds)
{
    const kiln_kernel *kernel = launch->kernel;
    if (!launch->is_empty && context_is_capturing(kernel->context, stream))
        return run_unchecked(
            &(check_run){NULL, kernel->context, launch, &kernel->compiled->info, stream, values}, WARNED_OF_CAPTURE,
            "a graph is capturing it, and a check must wait for its result. Launch it once outside the graph");
    BESIDE_CAPTURE(kernel->context);
    ARENA(scratch);
    check_run run = {&scratch, kernel->context, launch, &kernel->compiled->info, stream, values, bounds, kernel->code};
    if (launch->is_empty)
        return run_nothing(&run);
    const char *obstacle;
    TRY(check_note_if_behind(&run));
    TRY(check_prepare(&obstacle, &run));
    if (obstacle)
        return run_unchecked(&run, WARNED_OF_NO_TWIN, obstacle);
    TRY(check_allow_leaving(&run));
    return run.guarded->traits & TRAIT_RECURSES ? run_with_larger_stack(&run) : run_guarded(&run);
}

/* Hazards. */

static bool may_leave_known_memory(const kiln_kernel *kernel, uint32_t traits)
{
    const kiln_kernel_info *info = &kernel->compiled->info;
    bool may_be_unsearched = traits & TRAIT_HEAP;
    for (size_t i = 0; i < info->parameter_count; i++)
        may_be_unsearched |=
            info->parameters[i].size >= sizeof(CUdeviceptr) && check_may_hold_pointers(&info->parameters[i]);
    return (traits & TRAIT_UNTRACED) && may_be_unsearched;
}

const char *checked_hazard(const kiln_kernel *kernel)
{
    ARENA(scratch);
    guard_map map;
    if (kernel->artifact->guards.size == 0 || guard_map_get(&map, &scratch, kernel->artifact->guards) != KILN_OK)
        return "it has no guards";
    const guard_kernel *guarded = guard_map_find_kernel(&map, kernel->compiled->info.symbol);
    if (!guarded)
        return "it could not be given guards";
    if (*guarded->unguarded.text)
        return "it has an access that cannot be tested, such as one of tcgen05";
    if ((guarded->traits & TRAITS_THAT_CAN_JAM) && !guard_watches_jams(map.level, guarded->traits))
        return "only the full check watches its barriers";
    if (guarded->traits & TRAIT_TENSOR_MAPS)
        return "it copies by a tensor map, and some kinds of those cannot be tested";
    if (guarded->traits & TRAIT_FREES)
        return "it uses `free`, and not every pointer can be tested";
    if (guarded->traits & TRAIT_RECURSES)
        return "it recurses, and may overflow its stack";
    if (guarded->traits & TRAIT_CLUSTER_MEMORY)
        return "it uses the shared memory of other blocks, which may have ended";
    if (may_leave_known_memory(kernel, guarded->traits))
        return "it has addresses that come from no argument or variable";
    return NULL;
}
