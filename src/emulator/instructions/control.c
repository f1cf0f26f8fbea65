/* Branches, calls and the ends of threads. */
#include "emulator/instructions/instructions.h"

/* Lanes that have polled this many times let the rest of their warp go first: one of those may hold their lock. */
enum { SPINS_BEFORE_DEFERRING = 16 };

static uint32_t first_lane(lane_mask mask)
{
    return (uint32_t)__builtin_ctz(mask);
}

static void end_turn_if_polling(warp *warp)
{
    if (!warp->polled)
        return;
    warp->polled = false;
    warp->yielding = true;
    warp->stop = NULL;
    if (++warp->spins % SPINS_BEFORE_DEFERRING == 0)
        warp->deferred |= warp->enabled;
}

static void jump(warp *warp, const operation *op, lane_mask mask, const operation *target)
{
    if (target <= op)
        end_turn_if_polling(warp);
    if (mask == warp->active) {
        warp->next = target;
    } else {
        warp_park(warp, mask, target);
        warp->stop = MIN(warp->stop, target);
    }
}

void branch(warp *warp, const operation *op)
{
    if (op->slot_count == 0) {
        jump(warp, op, warp->enabled, op->targets[0]);
        return;
    }
    EACH_LANE (lane, warp->enabled) {
        uint32_t index = (uint32_t)input(warp, op, 0)[lane];
        if (index >= op->target_count)
            warp_fault(warp, op, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "a branch has no target %u", index);
        jump(warp, op, 1u << lane, op->targets[index]);
    }
}

/* Copies the parameters into the callee's frame, or the results out of it. */
static void pass(warp *warp, lane_mask mask, const frame *callee, bool results)
{
    const signature *theirs = &callee->routine->signature, *ours = callee->call->call;
    for (size_t i = results ? 0 : ours->result_count; i < (results ? ours->result_count : ours->count); i++)
        EACH_LANE (lane, mask) {
            char *inner = warp_stack(warp, lane) + callee->stack_start + theirs->items[i].offset;
            char *outer = warp_stack(warp, lane) + callee->caller->stack_start + ours->items[i].offset;
            if (warp->stacks)
                memcpy(results ? outer : inner, results ? inner : outer,
                       MIN(theirs->items[i].size, ours->items[i].size));
        }
}

static char *passing_place(warp *warp, const operation *op, uint32_t lane)
{
    return warp_stack(warp, lane) + warp->frame->stack_start + op->addresses[0].offset;
}

void pass_argument(warp *warp, const operation *op)
{
    EACH_LANE (lane, warp->enabled)
        memcpy(passing_place(warp, op, lane), &input(warp, op, 0)[lane], sizeof(uint64_t));
}

void take_result(warp *warp, const operation *op)
{
    EACH_LANE (lane, warp->enabled)
        memcpy(&output(warp, op, 0)[lane], passing_place(warp, op, lane), sizeof(uint64_t));
}

static const routine *callee_at(warp *warp, const operation *op, uint32_t lane, uint64_t address)
{
    const program *program = warp->grid->request.program;
    uint64_t index = address - FUNCTION_WINDOW;
    const routine *callee = index < program->module.functions.count ? &program->routines[index] : NULL;
    if (!callee || callee->source->entry || callee->signature.count != op->call->count ||
        callee->signature.result_count != op->call->result_count)
        warp_fault(warp, op, lane, CUDA_ERROR_INVALID_PC, "0x%llx is not a function that takes these arguments",
                   (unsigned long long)address);
    return callee;
}

static void call(warp *warp, const operation *op)
{
    const uint64_t *addresses = input(warp, op, 0);
    for (lane_mask left = warp->enabled, together; left; left &= ~together) {
        uint32_t leader = first_lane(left);
        together = 0;
        EACH_LANE (lane, left)
            together |= (lane_mask)(addresses[lane] == addresses[leader]) << lane;
        const routine *callee = callee_at(warp, op, leader, addresses[leader]);
        pass(warp, together, warp_enter(warp, together, callee, warp->frame, op), false);
    }
    warp->stop = NULL;
}

static void exit_threads(warp *warp, const operation *op)
{
    (void)op;
    for (frame *frame = warp->frame, *caller; frame; frame = caller) {
        caller = frame->caller;
        warp_leave(warp, warp->enabled, frame);
    }
    warp->alive &= ~warp->enabled;
    warp->active &= ~warp->enabled;
    warp->stop = NULL;
    release_waiters(warp);
}

void leave_function(warp *warp, const operation *op)
{
    frame *callee = warp->frame;
    if (!callee->call) {
        exit_threads(warp, op);
        return;
    }
    pass(warp, warp->enabled, callee, true);
    EACH_LANE (lane, warp->enabled) {
        warp->places[lane].op = callee->call + 1;
        warp->places[lane].frame = callee->caller;
    }
    warp->active &= ~warp->enabled;
    warp_leave(warp, warp->enabled, callee);
}

void trap(warp *warp, const operation *op)
{
    warp_fault(warp, op, first_lane(warp->enabled), CUDA_ERROR_LAUNCH_FAILED, "the kernel trapped");
}

static void sleep_briefly(warp *warp, const operation *op)
{
    enum { LONGEST = 1000000 };
    grid *grid = warp->grid;
    if (!warp->is_waiting)
        warp->slept += MIN((uint32_t)input(warp, op, 0)[first_lane(warp->enabled)], LONGEST);
    if (warp->slept > grid->slept) {
        grid->clock += warp->slept - grid->slept;
        grid->slept = warp->slept;
    }
    warp->polled = true;
}

void no_effect(warp *warp, const operation *op)
{
    (void)warp, (void)op;
}

const form control_forms[] = {
    {"bra [uni]", "l", branch},
    {"brx idx [uni]", "ul", branch},
    {"call [uni]", "c", call},
    {"ret [uni]", "", leave_function},
    {"exit", "", exit_threads},
    {"trap|brkpt", "", trap},
    {"nanosleep u32", "t", sleep_briefly},
    {"griddepcontrol launch_dependents|wait", "", no_effect},
    {0},
};
