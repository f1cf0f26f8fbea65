/* The functions that a driver provides to kernels: printf, assert, malloc and free. */
#include "emulator/instructions/real.h"

#include <stdio.h>

enum { MAX_FIELD_WIDTH = 1 << 16 };

/* One thread's call. */
typedef struct caller {
    warp *warp;
    const operation *op;
    uint32_t lane;
} caller;

static uint64_t read_number(const caller *caller, ptx_space space, uint64_t address, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, locate(caller->warp, caller->op, caller->lane, space, address, size, false), size);
    return value;
}

static uint64_t argument(const caller *caller, size_t index)
{
    const frame *frame = caller->warp->frame;
    const signature *own = &frame->routine->signature;
    if (own->result_count + index >= own->count)
        return 0;
    stack_item item = own->items[own->result_count + index];
    return read_number(caller, PTX_LOCAL, frame->stack_start + item.offset, MIN(item.size, sizeof(uint64_t)));
}

static void give_result(const caller *caller, uint64_t value)
{
    const frame *frame = caller->warp->frame;
    const signature *own = &frame->routine->signature;
    if (own->result_count > 0)
        memcpy(warp_stack(caller->warp, caller->lane) + frame->stack_start + own->items[0].offset, &value,
               MIN(own->items[0].size, sizeof value));
}

/* The string is whole in the kernel's memory, or this is a fault. */
static const char *string_at(const caller *caller, uint64_t address)
{
    if (!address)
        return "(null)";
    uint64_t size = 1;
    while (read_number(caller, PTX_GENERIC, address + size - 1, 1))
        size++;
    return locate(caller->warp, caller->op, caller->lane, PTX_GENERIC, address, size, false);
}

static uint64_t next_value(const caller *caller, uint64_t *values, size_t size)
{
    *values = align_up(*values, size) + size;
    return read_number(caller, PTX_GENERIC, *values - size, size);
}

/* Reads a width or a precision. */
static int read_field(const caller *caller, const char **format, uint64_t *values)
{
    int64_t field = 0;
    if (**format == '*') {
        field = (int32_t)next_value(caller, values, sizeof(int32_t));
        ++*format;
    }
    for (; **format >= '0' && **format <= '9'; ++*format)
        field = MIN(field * 10 + (**format - '0'), MAX_FIELD_WIDTH);
    return (int)MAX(MIN(field, MAX_FIELD_WIDTH), -MAX_FIELD_WIDTH);
}

/* Prints the conversion that follows a '%'. The host's printf gets a format built here, never the kernel's. */
static bool print_conversion(const caller *caller, const char **format, uint64_t *values)
{
    const char *start = *format, *at = start + strspn(start, "-+ #0");
    int flag_count = (int)MIN(at - start, 8), width = read_field(caller, &at, values), precision = -1;
    if (*at == '.') {
        at++;
        precision = read_field(caller, &at, values);
    }
    size_t modifiers = strspn(at, "hlzjt");
    uint32_t bits = modifiers == 0 ? 32 : *at != 'h' ? 64 : modifiers == 1 ? 16 : 8;
    char kind = at[modifiers], host[24];
    if (!kind || !strchr("diouxXcspeEfFgGaA", kind))
        return false;
    *format = at + modifiers + 1;
    bool integer = strchr("diouxX", kind), wide = integer ? bits == 64 : kind != 'c';
    uint64_t value = next_value(caller, values, wide ? sizeof(uint64_t) : sizeof(uint32_t));
    snprintf(host, sizeof host, "%%%.*s*.*%s%c", flag_count, start, integer ? "ll" : "", kind);
    if (integer)
        printf(host, width, precision, widen(integer_type_sized(bits, strchr("di", kind)), value));
    else if (kind == 'c')
        printf(host, width, -1, (int)value);
    else if (kind == 's')
        printf(host, width, precision, string_at(caller, value));
    else if (kind == 'p')
        printf(host, width, -1, (void *)value);
    else
        printf(host, width, precision, (real_bits){value}.full);
    return true;
}

static void print(warp *warp, const operation *op)
{
    EACH_LANE (lane, warp->enabled) {
        caller caller = {warp, op, lane};
        uint64_t address = argument(&caller, 0), values = argument(&caller, 1), converted = 0;
        for (const char *format = address ? string_at(&caller, address) : ""; *format;) {
            char next = *format++;
            if (next == '%' && print_conversion(&caller, &format, &values)) {
                converted++;
            } else {
                format += next == '%' && *format == '%';
                putchar(next);
            }
        }
        give_result(&caller, address ? converted : UINT64_MAX);
    }
    fflush(stdout);
}

static void fail_assertion(warp *warp, const operation *op)
{
    const uint32_t *block = warp->block->index;
    EACH_LANE (lane, warp->enabled) {
        caller caller = {warp, op, lane};
        fprintf(stderr, "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n",
                string_at(&caller, argument(&caller, 1)), (unsigned)argument(&caller, 2),
                string_at(&caller, argument(&caller, 3)), block[0], block[1], block[2], warp->thread[0][lane],
                warp->thread[1][lane], warp->thread[2][lane], string_at(&caller, argument(&caller, 0)));
    }
    caller first = {warp, op, (uint32_t)__builtin_ctz(warp->enabled)};
    warp_fault(warp, op, first.lane, CUDA_ERROR_ASSERT, "`%s` is false", string_at(&first, argument(&first, 0)));
}

static void allocate(warp *warp, const operation *op)
{
    int device = warp->grid->request.device;
    EACH_LANE (lane, warp->enabled) {
        caller caller = {warp, op, lane};
        uint64_t size = MAX(argument(&caller, 0), 1);
        bool fits = size <= MALLOC_HEAP_BYTES - heap_used(REGION_MALLOC, device);
        const region *made = fits ? heap_allocate(REGION_MALLOC, device, size) : NULL;
        give_result(&caller, made ? made->address : 0);
    }
}

static void release(warp *warp, const operation *op)
{
    EACH_LANE (lane, warp->enabled) {
        uint64_t address = argument(&(caller){warp, op, lane}, 0);
        region *freed = heap_find(address);
        if (freed && freed->kind == REGION_MALLOC && freed->address == address)
            heap_free(freed);
        else if (address)
            warp_fault(warp, op, lane, CUDA_ERROR_ILLEGAL_ADDRESS, "free was given 0x%llx, which malloc did not give",
                       (unsigned long long)address);
    }
}

handler *system_call_named(const char *name)
{
    static const struct {
        const char *name;
        handler *run;
    } calls[] = {{"vprintf", print},
                 {"__assertfail", fail_assertion},
                 {"malloc", allocate},
                 {"__cuda_syscall_aligned_malloc", allocate},
                 {"free", release}};
    for (size_t i = 0; i < COUNT(calls); i++)
        if (string_is(name, calls[i].name))
            return calls[i].run;
    return NULL;
}
