#include "emulator/machine.h"

#include <fenv.h>
#include <stdio.h>

/* Another cluster starts once those that are resident have polled for this many rounds: they may be waiting for it. */
enum { ROUNDS_BEFORE_NEXT_CLUSTER = 256 };

/* A GPU saves registers on the stack. Here they are elsewhere, but deep calls are charged for them, so that a recursion
 * with no end overflows before it has taken the host's memory. */
enum { FREE_CALLS = 16, SAVED_REGISTER_BYTES = 256 };

static const ptx_instruction *instruction_of(const warp *warp, const operation *op)
{
    return op->origin || !warp->frame->call ? op->origin : warp->frame->call->origin;
}

void warp_fault(warp *warp, const operation *op, uint32_t lane, CUresult code, const char *format, ...)
{
    const grid_request *request = &warp->grid->request;
    const ptx_instruction *at = instruction_of(warp, op);
    const char *file = at && at->location ? ptx_file_name(&request->program->module, at->location->file) : NULL;
    int line = file ? (int)at->location->line : at ? ptx_line_of(&request->program->module, at->text.data) : 0;
    char what[FAULT_CAPACITY / 3];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);

    const uint32_t *block = warp->block->index;
    fault *fault = warp->grid->fault;
    fault->code = code;
    snprintf(fault->text, sizeof fault->text, "%s, at %.200s:%d in %.200s, block (%u,%u,%u), thread (%u,%u,%u)", what,
             file ? file : "PTX", line, request->kernel->source->name, block[0], block[1], block[2],
             warp->thread[0][lane], warp->thread[1][lane], warp->thread[2][lane]);
    longjmp(warp->grid->on_fault, 1);
}

static _Noreturn void run_out_of_memory(grid *grid)
{
    *grid->fault = (fault){CUDA_ERROR_LAUNCH_FAILED, "the host has no memory for the emulator's threads"};
    longjmp(grid->on_fault, 1);
}

/* Zeroed memory that lasts as long as the grid. Where there is none, the grid ends. */
static void *grid_alloc(grid *grid, size_t count, size_t size)
{
    void *memory = arena_alloc(&grid->arena, count, size);
    if (!memory)
        run_out_of_memory(grid);
    return memory;
}

void warp_park(warp *warp, lane_mask mask, const operation *op)
{
    EACH_LANE (lane, mask) {
        warp->places[lane].op = op;
        warp->places[lane].frame = warp->frame;
    }
    warp->active &= ~mask;
}

static void grow_stacks(warp *warp, uint32_t needed)
{
    uint32_t capacity = (uint32_t)align_up(MAX(needed, 2 * warp->stack_capacity), sizeof(max_align_t));
    char *stacks = memset(grid_alloc(warp->grid, LANES, capacity), UNWRITTEN_BYTE, (size_t)LANES * capacity);
    for (uint32_t lane = 0; lane < LANES && warp->stacks; lane++)
        memcpy(stacks + (size_t)lane * capacity, warp_stack(warp, lane), warp->stack_capacity);
    warp->stacks = stacks;
    warp->stack_capacity = capacity;
}

frame *warp_enter(warp *warp, lane_mask mask, const routine *routine, frame *caller, const operation *call)
{
    uint64_t used = caller ? caller->stack_end + (caller->depth < FREE_CALLS ? 0 : SAVED_REGISTER_BYTES) : 0;
    uint64_t start = align_up(used, routine->stack_alignment);
    if (caller && start + routine->stack_bytes > MAX_STACK_BYTES)
        warp_fault(warp, call, (uint32_t)__builtin_ctz(mask), CUDA_ERROR_ILLEGAL_ADDRESS,
                   "the stack overflowed, %u calls deep", caller->depth);
    frame **spare = &warp->grid->spare_frames[routine->source->index], *made = *spare;
    if (made)
        *spare = made->caller;
    else
        made = grid_alloc(warp->grid, 1, sizeof *made + routine->slot_count * sizeof(lanes));
    *made = (frame){routine, caller, call, mask, caller ? caller->depth + 1 : 0, (uint32_t)start};
    made->stack_end = made->stack_start + routine->stack_bytes;
    if (made->stack_end > warp->stack_capacity)
        grow_stacks(warp, made->stack_end);
    EACH_LANE (lane, mask) {
        made->registers[SLOT_STACK].of[lane] = start;
        warp->places[lane].op = routine->operations;
        warp->places[lane].frame = made;
    }
    warp->active &= ~mask;
    return made;
}

void warp_leave(warp *warp, lane_mask mask, frame *frame)
{
    frame->inside &= ~mask;
    if (frame->inside)
        return;
    struct frame **spare = &warp->grid->spare_frames[frame->routine->source->index];
    frame->caller = *spare;
    *spare = frame;
}

/* Picks the lanes to run next. False where all wait. */
static bool choose_lanes(warp *warp)
{
    lane_mask ready = warp->alive & ~(warp->meeting | warp->converging | warp->barred | warp->cluster_barred);
    if (!(ready & ~warp->deferred))
        warp->deferred = 0;
    warp->frame = NULL;
    EACH_LANE (lane, ready & ~warp->deferred) {
        frame *frame = warp->places[lane].frame;
        const operation *op = warp->places[lane].op;
        if (frame == warp->frame ? op < warp->next : !warp->frame || frame->depth > warp->frame->depth) {
            warp->frame = frame;
            warp->next = op;
        }
    }
    warp->stop = (const operation *)UINTPTR_MAX;
    EACH_LANE (lane, ready) {
        const operation *op = warp->places[lane].op;
        if (warp->places[lane].frame == warp->frame && op == warp->next)
            warp->active |= 1u << lane;
        else if (warp->places[lane].frame == warp->frame && op > warp->next)
            warp->stop = MIN(warp->stop, op);
    }
    warp->deferred &= ~warp->active;
    return warp->frame != NULL;
}

static lane_mask guarded_lanes(const warp *warp, const operation *op)
{
    const uint64_t *guard = warp->frame->registers[op->guard].of;
    lane_mask holds = 0;
    for (int lane = LANES - 1; lane >= 0; lane--)
        holds = holds << 1 | (guard[lane] & 1);
    return warp->active & (op->guard_negated ? ~holds : holds);
}

static void poll_interrupt(grid *grid)
{
    grid->next_interrupt_poll = grid->clock + INTERRUPT_POLL_NANOSECONDS;
    if ((grid->was_interrupted = grid->request.is_interrupted()))
        longjmp(grid->on_fault, 1);
}

static void run_lanes(warp *warp)
{
    while (warp->active && warp->next < warp->stop) {
        const operation *op = warp->next++;
        if ((warp->grid->clock += warp->is_waiting ? 1 : OPERATION_NANOSECONDS) > warp->grid->next_interrupt_poll)
            poll_interrupt(warp->grid);
        warp->enabled = op->guard == SLOT_SINK ? warp->active : guarded_lanes(warp, op);
        if (!warp->enabled)
            continue;
        if (op->rounding)
            fesetround(op->rounding);
        op->run(warp, op);
        if (op->rounding)
            fesetround(FE_TONEAREST);
    }
    warp_park(warp, warp->active, warp->next);
}

/* Whether the warp did anything. */
static bool take_turn(warp *warp)
{
    bool ran = false;
    warp->failed_wait = NULL;
    for (warp->yielding = false; !warp->yielding && choose_lanes(warp); ran = true)
        run_lanes(warp);
    warp->grid->polling |= warp->yielding;
    warp->is_waiting = warp->failed_wait && warp->yielding;
    if (warp->is_waiting)
        warp->grid->waiter = warp;
    else
        warp->grid->is_moving |= ran;
    return ran;
}

static lane_mask waiting_for_warp(const warp *warp)
{
    return warp->meeting | warp->converging;
}

static _Noreturn void report_deadlock(warp *warp)
{
    uint32_t lane = (uint32_t)__builtin_ctz(waiting_for_warp(warp) ? waiting_for_warp(warp) : warp->alive);
    const operation *op = warp->places[lane].op;
    warp_fault(warp, op, lane, CUDA_ERROR_LAUNCH_TIMEOUT,
               "a barrier can never complete: the threads that '%.*s' waits for are waiting elsewhere",
               BYTES_ARGS(op->origin->name));
}

/* Gives every warp a turn. False once all have ended. */
static bool run_round(const grid *grid, cluster *cluster)
{
    warp *stuck = NULL;
    bool ran = false;
    for (block *block = cluster->blocks; block < cluster->blocks + grid->blocks_per_cluster; block++)
        EACH_LANE (index, block->live_warps) {
            warp *warp = &block->warps[index];
            warp->slept = 0;
            ran |= take_turn(warp);
            if (warp->alive && (!stuck || (waiting_for_warp(warp) && !waiting_for_warp(stuck))))
                stuck = warp;
        }
    if (stuck && !ran)
        report_deadlock(stuck);
    return stuck;
}

static void split(uint32_t parts[3], uint64_t index, uint32_t width, uint32_t height)
{
    parts[0] = (uint32_t)(index % width);
    parts[1] = (uint32_t)(index / width % height);
    parts[2] = (uint32_t)(index / width / height);
}

static void build_warp(warp *warp)
{
    const uint32_t *extents = warp->grid->request.block;
    warp->constants = warp->grid->request.program->constants.items;
    for (uint32_t lane = 0, thread[3]; lane < LANES; lane++) {
        split(thread, warp->index * LANES + lane, extents[0], extents[1]);
        for (int axis = 0; axis < 3; axis++)
            warp->thread[axis][lane] = (uint16_t)thread[axis];
    }
}

static cluster *build_cluster(grid *grid)
{
    cluster *made = grid_alloc(grid, 1, sizeof *made);
    made->blocks = grid_alloc(grid, grid->blocks_per_cluster, sizeof(block));
    for (uint32_t rank = 0; rank < grid->blocks_per_cluster; rank++) {
        block *block = &made->blocks[rank];
        *block =
            (struct block){made, .rank = rank, .shared = grid_alloc(grid, SHARED_RESERVED + grid->shared_bytes, 1)};
        block->warps = grid_alloc(grid, grid->warps_per_block, sizeof(warp));
        for (uint32_t index = 0; index < grid->warps_per_block; index++) {
            block->warps[index] = (warp){grid, block, index};
            build_warp(&block->warps[index]);
        }
    }
    return made;
}

static lane_mask first_lanes(uint32_t count)
{
    return count >= LANES ? UINT32_MAX : (1u << count) - 1;
}

static void start_block(grid *grid, block *block)
{
    const grid_request *request = &grid->request;
    split(block->index, block->rank, request->cluster[0], request->cluster[1]);
    for (int axis = 0; axis < 3; axis++)
        block->index[axis] += block->cluster->index[axis] * request->cluster[axis];
    memset(block->shared, UNWRITTEN_BYTE, SHARED_RESERVED + grid->shared_bytes);
    memset(block->barriers, 0, sizeof block->barriers);
    block->live_warps = first_lanes(grid->warps_per_block);
    for (warp *warp = block->warps; warp < block->warps + grid->warps_per_block; warp++) {
        warp->alive = first_lanes(volume(request->block) - warp->index * LANES);
        warp->cluster_arrived = 0;
        if (warp->stacks)
            memset(warp->stacks, UNWRITTEN_BYTE, (size_t)LANES * warp->stack_capacity);
        warp_enter(warp, warp->alive, request->kernel, NULL, NULL);
    }
}

static void start_cluster(grid *grid, cluster *cluster, uint64_t number)
{
    const grid_request *request = &grid->request;
    split(cluster->index, number, request->grid[0] / request->cluster[0], request->grid[1] / request->cluster[1]);
    cluster->multiprocessor = (uint32_t)(number % (uint64_t)request->program->gpu->multiprocessors);
    for (uint32_t rank = 0; rank < grid->blocks_per_cluster; rank++)
        start_block(grid, &cluster->blocks[rank]);
}

/* While every warp only waits at an mbarrier, time passes quickly, so that a wait with a time limit soon reaches it. If
 * that changes nothing, the launch can never end. */
static void pass_idle_time(grid *grid, uint64_t idle_rounds)
{
    enum { PATIENT_ROUNDS = 2 * ROUNDS_BEFORE_NEXT_CLUSTER, QUICK_ROUNDS = 1000, QUICK_NANOSECONDS = 100000000 };
    if (idle_rounds > PATIENT_ROUNDS)
        grid->clock += QUICK_NANOSECONDS;
    if (idle_rounds > PATIENT_ROUNDS + QUICK_ROUNDS)
        warp_fault(grid->waiter, grid->waiter->failed_wait, (uint32_t)__builtin_ctz(grid->waiter->alive),
                   CUDA_ERROR_LAUNCH_TIMEOUT, "an mbarrier's phase can never end: every thread is waiting");
}

static void run_clusters(grid *grid)
{
    const grid_request *request = &grid->request;
    uint64_t total = (uint64_t)request->grid[0] * request->grid[1] * request->grid[2] / grid->blocks_per_cluster;
    uint64_t started = 0, resident = 0, capacity = request->resident_blocks / grid->blocks_per_cluster;
    cluster *running = NULL, *spare = NULL;
    for (uint64_t rounds = 0, idle_rounds = 0; running || started < total; rounds += grid->polling) {
        grid->polling = grid->is_moving = false;
        grid->slept = 0;
        uint64_t wanted = request->cooperative                   ? total
                          : rounds >= ROUNDS_BEFORE_NEXT_CLUSTER ? MIN(2 * resident, capacity)
                                                                 : 1;
        for (; resident < wanted && started < total; resident++, rounds = 0) {
            cluster *next = spare ? spare : build_cluster(grid);
            spare = next->next;
            next->next = running;
            running = next;
            start_cluster(grid, next, started++);
        }
        for (cluster **link = &running, *current; (current = *link);) {
            if (run_round(grid, current)) {
                link = &current->next;
                continue;
            }
            *link = current->next;
            current->next = spare;
            spare = current;
            resident--;
            rounds = 0;
        }
        idle_rounds = grid->is_moving || !grid->polling ? 0 : idle_rounds + 1;
        pass_idle_time(grid, idle_rounds);
    }
}

/* Cooperative groups keep the grid's barrier in memory that the driver provides. */
static void add_workspace(grid *grid)
{
    region *workspace = heap_allocate(REGION_DEVICE, grid->request.device, sizeof(uint64_t));
    if (!workspace || !arena_defer(&grid->arena, heap_free, workspace))
        run_out_of_memory(grid);
    memset(workspace->host, 0, workspace->size);
    grid->workspace = workspace->address;
}

/* Apart from grid_run, so that no variable of the function that calls setjmp changes. */
static __attribute__((noinline)) void run_until_fault(grid *grid)
{
    if (setjmp(grid->on_fault))
        return;
    grid->spare_frames = grid_alloc(grid, grid->request.program->module.functions.count, sizeof(frame *));
    if (grid->request.cooperative)
        add_workspace(grid);
    run_clusters(grid);
}

bool grid_run(const grid_request *request, uint64_t *clock, fault *fault)
{
    grid grid = {
        .request = *request,
        .warps_per_block = (volume(request->block) + LANES - 1) / LANES,
        .blocks_per_cluster = volume(request->cluster),
        .shared_bytes = request->kernel->shared_bytes + request->dynamic_shared_bytes,
        .clock = *clock,
        .next_interrupt_poll = request->is_interrupted ? *clock + INTERRUPT_POLL_NANOSECONDS : UINT64_MAX,
        .fault = fault,
    };
    /* The application may round in another way, or flush subnormal numbers. */
    fenv_t applications;
    fegetenv(&applications);
    fesetenv(FE_DFL_ENV);
    run_until_fault(&grid);
    fesetenv(&applications);
    arena_free(&grid.arena);
    *clock = grid.clock;
    return !grid.was_interrupted;
}
