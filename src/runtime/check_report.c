/* Findings, as data and as words. Each message is an error, then a note that says what to do. */
#include "runtime/check_run.h"

#include "compile/checked.h"
#include "ptx/symbol.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { RANGES_SHOWN = 6, FINDINGS_SHOWN = 16, NEAR_BYTES = 1 << 20 };

typedef struct phrase {
    char text[512];
} phrase;

PRINTF(1) static phrase say(const char *format, ...)
{
    phrase out;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out.text, sizeof out.text, format, arguments);
    va_end(arguments);
    return out;
}

static kiln_status add_finding(check_run *run, kiln_finding finding, const char *error, const char *advice)
{
    char *line;
    NEED(line = NEW(run->arena, char, ERROR_CAPACITY));
    diagnostic_format(line, (location){finding.file, finding.line}, "error", error, kiln_status_id(finding.status));
    NEED(finding.message = arena_format(run->arena, "%s\nnote: %s", line, advice));
    finding.kernel = run->info->name;
    finding.name = finding.name ? finding.name : "";
    finding.file = finding.file ? finding.file : "";
    NEED(PUSH(run->arena, &run->findings, finding));
    return KILN_OK;
}

location check_locate(const check_run *run, const guard_site *site)
{
    const source *source = run->launch->kernel->module->request.source;
    const char *path = source ? source_path_of(source, bytes_of(site->file)) : NULL;
    if (!path && !*site->file)
        path = source && checked_source_is_ptx(source) ? source->files.items[0].path : "<PTX>";
    return (location){path ? path : site->file, (int)site->line};
}

/* Arguments. */

static const char *contract_name(const check_run *run, const check_buffer *buffer)
{
    return run->bounds ? run->bounds[buffer->parameter].name : NULL;
}

static const char *name_of(const check_run *run, const check_buffer *buffer)
{
    return contract_name(run, buffer) ? contract_name(run, buffer) : run->info->parameters[buffer->parameter].name;
}

static phrase name_buffer(const check_run *run, const check_buffer *buffer)
{
    const kiln_parameter *parameter = &run->info->parameters[buffer->parameter];
    phrase argument = contract_name(run, buffer)
                          ? say("argument %u (`%.80s`)", buffer->parameter + 1, name_of(run, buffer))
                          : say("argument %u", buffer->parameter + 1);
    bool is_member = parameter->type == KILN_STRUCT || parameter->size > sizeof(CUdeviceptr);
    return is_member ? say("the pointer at byte %u of %s", buffer->offset, argument.text) : argument;
}

/* How a note calls it, once the error has given its number. */
static phrase recall_buffer(const check_run *run, const check_buffer *buffer)
{
    const char *name = name_of(run, buffer);
    return *name && run->info->parameters[buffer->parameter].type != KILN_STRUCT ? say("`%.80s`", name)
                                                                                 : say("that buffer");
}

static kiln_finding finding_about(const check_run *run, const check_buffer *buffer, kiln_status status)
{
    size_t unit = MAX(buffer->element_size, 1);
    uint64_t size = buffer->span.end > buffer->pointer ? buffer->span.end - buffer->pointer : 0;
    return (kiln_finding){status, .argument = (int)buffer->parameter + 1, .name = name_of(run, buffer),
                          .element_size = unit, .length = (int64_t)(size / unit)};
}

#define COPY_TO_DEVICE                                                                                          \
    "copy the data to device memory first (kiln_memory_alloc and kiln_memory_copy), or pass a host array with " \
    "KILN_IN, KILN_OUT or KILN_INOUT"

kiln_status check_report_host_pointer(check_run *run, const check_buffer *buffer)
{
    kiln_finding finding = finding_about(run, buffer, KILN_ERROR_NOT_DEVICE_MEMORY);
    finding.address = buffer->pointer;
    phrase subject = say("%s of %.200s", name_buffer(run, buffer).text, run->info->name);
    if (!buffer->pointer)
        return add_finding(run, finding, say("%s is NULL, and its shape is not empty", subject.text).text,
                           "allocate it before the launch");
    if (check_is_host_memory(buffer->pointer))
        return add_finding(run, finding, say("%s is %#llx, which is host memory", subject.text, buffer->pointer).text,
                           COPY_TO_DEVICE);
    return add_finding(run, finding, say("%s is %#llx, which is not device memory", subject.text, buffer->pointer).text,
                       "it may have been freed. If it is the host's, " COPY_TO_DEVICE);
}

kiln_status check_report_too_small(check_run *run, const check_buffer *buffer, size_t needed)
{
    kiln_finding finding = finding_about(run, buffer, KILN_ERROR_BUFFER_TOO_SMALL);
    finding.element = finding.length;
    finding.count = (int64_t)(needed / finding.element_size) - finding.length;
    finding.address = buffer->pointer;
    return add_finding(
        run, finding,
        say("%s of %.200s needs %zu bytes, and its allocation has %" PRIu64 " from that address",
            name_buffer(run, buffer).text, run->info->name, needed, (uint64_t)(buffer->span.end - buffer->pointer))
            .text,
        "allocate more, or correct the shape. An allocation's size is in bytes, and a shape's in elements");
}

/* Accesses. */

typedef struct failure {
    const guard_site *site;
    uint64_t count, block, thread, position;
    uint32_t tag, size, flags;
} failure;

static failure decode(const guard_site *site, const guard_fault *fault)
{
    __extension__ unsigned __int128 bits = 0;
    for (size_t i = COUNT(fault->parts); i > 0; i--)
        bits = bits << GUARD_PART_BITS | (fault->parts[i - 1] & ((1u << GUARD_PART_BITS) - 1));
    uint64_t order = GUARD_TOP_RANK - fault->rank;
    return (failure){site,           fault->count,           order >> 10,           order & 1023,
                     (uint64_t)bits, (uint16_t)(bits >> 64), (uint8_t)(bits >> 80), (uint8_t)(bits >> 88)};
}

static kiln_dim index_in(const unsigned extents[3], uint64_t linear)
{
    int64_t at = (int64_t)linear;
    return (kiln_dim){at % extents[0], at / extents[0] % extents[1], at / extents[0] / extents[1]};
}

static phrase show_index(const unsigned extents[3], kiln_dim index)
{
    if (extents[2] > 1)
        return say("(%" PRId64 ", %" PRId64 ", %" PRId64 ")", index.x, index.y, index.z);
    return extents[1] > 1 ? say("(%" PRId64 ", %" PRId64 ")", index.x, index.y) : say("%" PRId64, index.x);
}

/* "KERNEL read WHAT (block 0, thread 0; 15 more)". */
static kiln_status add_failure(check_run *run, const failure *failure, kiln_finding finding, phrase what, phrase advice)
{
    static const char *const verbs[] = {"touched", "read", "wrote", "updated"};
    const launch *launch = run->launch;
    location where = check_locate(run, failure->site);
    finding.access = failure->site->access;
    finding.file = where.file;
    finding.line = where.line;
    finding.count = (int64_t)failure->count;
    finding.block = index_in(launch->grid, failure->block);
    finding.thread = index_in(launch->block, failure->thread);
    const char *error;
    NEED(error = arena_format(run->arena, "%s %s %s (block %s, thread %s%s)", run->info->name, verbs[finding.access],
                              what.text, show_index(launch->grid, finding.block).text,
                              show_index(launch->block, finding.thread).text,
                              failure->count > 1 ? say("; %" PRIu64 " more", failure->count - 1).text : ""));
    return add_finding(run, finding, error, advice.text);
}

static int64_t divide_down(int64_t value, int64_t unit)
{
    return value / unit - (value % unit < 0);
}

/* An array as a failed access met it. Places are in bytes from its first element. */
typedef struct array_view {
    phrase name;
    int64_t place, start, end;
    size_t element_size; /* 0: count in the access's size, where that fits */
} array_view;

static kiln_status add_array_failure(check_run *run, const failure *failure, kiln_finding finding, array_view array,
                                     phrase advice)
{
    int64_t size = failure->size, place = array.place;
    int64_t unit = array.element_size ? (int64_t)array.element_size : place % size || array.end % size ? 1 : size;
    finding.element_size = (size_t)unit;
    finding.length = array.end / unit;
    if (failure->flags & GUARD_WAS_MISALIGNED) {
        finding.status = KILN_ERROR_MISALIGNED;
        finding.element = divide_down(place, unit);
        return add_failure(run, failure, finding,
                           say("%" PRId64 " bytes at byte %" PRId64
                               " of %s, whose address is not a multiple of %" PRId64,
                               size, place, array.name.text, size),
                           say("a GPU needs each access aligned to its size. Use a narrower type there, or align the "
                               "start and the pitch"));
    }
    /* A vector that straddles the end is at fault from there on. */
    finding.element = divide_down(place < array.start ? place : MAX(place, array.end), unit);
    phrase noun = array.element_size ? say("element") : unit == 1 ? say("byte") : say("%" PRId64 "-byte element", unit);
    phrase extent = array.start < 0 && place < array.start
                        ? say("whose allocation starts at %" PRId64, array.start / unit)
                        : say("which has %" PRId64, finding.length);
    return add_failure(run, failure, finding,
                       say("%s %" PRId64 " of %s, %s", noun.text, finding.element, array.name.text, extent.text),
                       advice);
}

/* "64x32", as a grid that was rounded up shows there. */
static phrase show_threads(const launch *launch)
{
    phrase sides = {""};
    for (int axis = 0; axis < 3; axis++) {
        uint64_t side = (uint64_t)launch->grid[axis] * launch->block[axis];
        if (axis == 0 || side > 1 || (axis == 1 && launch->grid[2] * launch->block[2] > 1))
            sides = say("%s%s%" PRIu64, sides.text, axis ? "x" : "", side);
    }
    return say("%s thread%s", sides.text, string_is(sides.text, "1") ? "" : "s");
}

static phrase advise_on_buffer(const check_run *run, const check_buffer *buffer, array_view array, bool is_traced)
{
    phrase recalled = recall_buffer(run, buffer);
    if (!is_traced)
        return say("the pointer could not be traced, and %s is the nearest buffer. Test the index against the length",
                   recalled.text);
    if (array.place < array.start)
        return say("that is before the start of %s. Test the index at its lower edge too, and check it for overflow",
                   recalled.text);
    return say(
        "the launch has %s, and %s ends where its %s does. Test the index against the length, or pass a larger buffer",
        show_threads(run->launch).text, recalled.text, buffer->basis == BASIS_SHAPE ? "shape" : "allocation");
}

static kiln_status report_in_buffer(check_run *run, const failure *failure, const check_buffer *buffer, bool is_traced)
{
    kiln_finding finding =
        finding_about(run, buffer, buffer->basis ? KILN_ERROR_OUT_OF_BOUNDS : KILN_ERROR_NOT_DEVICE_MEMORY);
    finding.address = failure->position;
    phrase name = name_buffer(run, buffer);
    if (!buffer->basis && !buffer->pointer)
        return add_failure(run, failure, finding, say("through %s, which is NULL", name.text),
                           say("pass a buffer, or test for NULL in the kernel"));
    if (!buffer->basis)
        return add_failure(
            run, failure, finding, say("through %s, which is host memory", name.text),
            say("each pointer that a kernel follows must be to device memory. Copy the data there first"));
    array_view array = {name, (int64_t)(failure->position - buffer->pointer),
                        (int64_t)(buffer->span.start - buffer->pointer), (int64_t)(buffer->span.end - buffer->pointer),
                        buffer->element_size};
    return add_array_failure(run, failure, finding, array, advise_on_buffer(run, buffer, array, is_traced));
}

static kiln_status report_in_variable(check_run *run, const failure *failure, const guard_origin *origin)
{
    static const char *const kinds[] = {
        [PTX_GLOBAL] = "__device__", [PTX_CONST] = "__constant__", [PTX_SHARED] = "__shared__"};
    const unsigned *block = run->launch->block;
    bytes name = symbol_own_name(origin->symbol);
    kiln_finding finding = {KILN_ERROR_OUT_OF_BOUNDS};
    if (origin->space != PTX_LOCAL)
        NEED(finding.name = arena_copy(run->arena, name.data, name.size));
    array_view array = {.place = origin->space == PTX_GLOBAL ? (int64_t)failure->position : (int32_t)failure->position,
                        .end = origin->size ? (int64_t)origin->size : run->launch->shared_bytes};
    array.name = finding.name ? say("%s `%.80s`", kinds[origin->space], finding.name) : say("its local memory");
    phrase advice = !finding.name   ? say("a function's local arrays lie together, in %" PRId64
                                          " bytes here. Test the index, or enlarge the array",
                                          array.end)
                    : !origin->size ? say("the launch gives `%.80s` %" PRId64
                                          " bytes. Give more, counting bytes and not elements, or test the index",
                                          finding.name, array.end)
                                    : say("`%.80s` is declared with %" PRId64
                                          " bytes, and the block has %u thread%s. Test the index, or enlarge the array",
                                          finding.name, array.end, block[0] * block[1] * block[2],
                                          plural((long long)block[0] * block[1] * block[2]));
    return add_array_failure(run, failure, finding, array, advice);
}

static const check_buffer *nearest_buffer(const check_run *run, uint64_t address)
{
    const check_buffer *nearest = NULL;
    uint64_t least = NEAR_BYTES;
    for (const check_buffer *buffer = run->buffers.items; buffer < run->buffers.items + run->buffers.count; buffer++) {
        /* Overruns are far commoner than underruns. */
        uint64_t distance = address < buffer->span.start ? 16 * MIN(buffer->span.start - address, NEAR_BYTES)
                                                         : address - MIN(address, buffer->span.end);
        if (buffer->allocation.end && distance < least) {
            least = distance;
            nearest = buffer;
        }
    }
    return nearest;
}

static kiln_status report_untraced(check_run *run, const failure *failure)
{
    uint64_t address = failure->position;
    bool is_shared = failure->flags & GUARD_WAS_SHARED, is_misaligned = failure->flags & GUARD_WAS_MISALIGNED;
    const check_buffer *nearest = is_shared ? NULL : nearest_buffer(run, address);
    kiln_finding finding = {is_misaligned ? KILN_ERROR_MISALIGNED : KILN_ERROR_OUT_OF_BOUNDS,
                            .address = is_shared ? 0 : address};
    phrase at = say("%u byte%s at %saddress %#" PRIx64, failure->size, plural(failure->size),
                    is_shared ? "shared " : "", address);
    if (!is_misaligned && !is_shared && check_find_allocation(run->context, address).end &&
        !(nearest && address < nearest->span.end))
        return add_failure(run, failure, finding, say("%s, which no argument leads to", at.text),
                           say("that is some other allocation. Test the index; or, if the pointer is right, also pass "
                               "it as an argument"));
    if (nearest)
        return report_in_buffer(run, failure, nearest, false);
    if (is_misaligned)
        return add_failure(run, failure, finding, say("%s, which is not a multiple of %u", at.text, failure->size),
                           say("a GPU needs each access aligned to its size. Use a narrower type there"));
    if (is_shared)
        return add_failure(run, failure, finding, say("%s, beyond all of the block's", at.text),
                           say("test the index, or give the block more shared memory"));
    if (address >= NULL_PAGE_END && !check_is_host_memory(address))
        return add_failure(run, failure, finding, say("%s, which is in no allocation", at.text),
                           say("the pointer could not be traced to an argument. It may be freed or unset, or the index "
                               "may be far too large"));
    finding.status = KILN_ERROR_NOT_DEVICE_MEMORY;
    return add_failure(
        run, failure, finding,
        say("%s, %s", at.text, address < NULL_PAGE_END ? "through a null pointer" : "which is host memory"),
        say("each pointer that a kernel follows must be to device memory, those inside structs and buffers too"));
}

kiln_status check_report_fault(check_run *run, const guard_site *site, const guard_fault *fault)
{
    failure failure = decode(site, fault);
    if (failure.tag >= run->map.origins.count || failure.size == 0)
        return FAIL(KILN_ERROR_FAULT, "%s overwrote the record of its checks, through an access that has no guard",
                    run->info->name);
    const guard_origin *origin = &run->map.origins.items[failure.tag];
    const check_buffer *buffer = run->by_tag[failure.tag];
    if (buffer && buffer->basis != BASIS_NUMBER)
        return report_in_buffer(run, &failure, buffer, true);
    bool is_variable = origin->space >= PTX_GLOBAL && origin->space <= PTX_LOCAL;
    return is_variable ? report_in_variable(run, &failure, origin) : report_untraced(run, &failure);
}

/* Outputs. */

static bool has_mark(const unsigned char *marks, size_t count)
{
    return count == 1 ? *marks : memchr(marks, 0xFF, count) != NULL;
}

static phrase list_ranges(const kiln_range *ranges, size_t total)
{
    phrase list = {""};
    for (size_t i = 0; i < MIN(total, RANGES_SHOWN); i++)
        list = say("%s%s%" PRId64 "%s", list.text, i ? ", " : "", ranges[i].first,
                   ranges[i].count > 1 ? say(" to %" PRId64, ranges[i].first + ranges[i].count - 1).text : "");
    return total > RANGES_SHOWN ? say("%s and %zu more run%s", list.text, total - RANGES_SHOWN,
                                      plural((long long)(total - RANGES_SHOWN)))
                                : list;
}

kiln_status check_report_unwritten(check_run *run, const check_output *output, const unsigned char *marks)
{
    const check_buffer *buffer = output->buffer;
    kiln_finding finding = finding_about(run, buffer, KILN_ERROR_UNWRITTEN_OUTPUT);
    size_t each = finding.element_size >> output->marks.shift, total = 0;
    kiln_range *ranges;
    NEED(ranges = NEW(run->arena, kiln_range, KILN_MAX_RANGES));
    marks += (buffer->pointer >> output->marks.shift) % 16;
    bool in_run = false;
    for (int64_t element = 0; element < finding.length; element++, marks += each) {
        bool is_unwritten = !has_mark(marks, each);
        if (is_unwritten && !in_run && ++total <= KILN_MAX_RANGES)
            ranges[total - 1].first = element;
        if (is_unwritten && total <= KILN_MAX_RANGES)
            ranges[total - 1].count++;
        finding.count += is_unwritten;
        in_run = is_unwritten;
    }
    if (total == 0)
        return KILN_OK;
    finding.element = ranges[0].first;
    finding.ranges = ranges;
    finding.range_count = MIN(total, KILN_MAX_RANGES);
    finding.address = buffer->pointer;
    return add_finding(run, finding,
                       say("%.200s left %" PRId64 " of the %" PRId64 " %s%s of %s unwritten: %s", run->info->name,
                           finding.count, finding.length, buffer->element_size ? "element" : "byte",
                           plural(finding.length), name_buffer(run, buffer).text, list_ranges(ranges, total).text)
                           .text,
                       say("the launch has %s. Check that the index reaches every element of %s, and that every path "
                           "stores. A buffer that is written only in part is `inout`",
                           show_threads(run->launch).text, recall_buffer(run, buffer).text)
                           .text);
}

/* The diagnostic. */

static int by_line(const void *a, const void *b)
{
    const kiln_finding *left = *(const kiln_finding *const *)a, *right = *(const kiln_finding *const *)b;
    int order = !left->line - !right->line;
    order = order ? order : strcmp(left->file, right->file);
    order = order ? order : left->line - right->line;
    return order ? order : (left > right) - (left < right);
}

kiln_status check_conclude(check_run *run)
{
    const settings *settings = &run->context->settings;
    size_t count = run->findings.count;
    if (count == 0)
        return KILN_OK;
    const kiln_finding **sorted;
    NEED(sorted = NEW(run->arena, const kiln_finding *, count));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &run->findings.items[i];
    qsort(sorted, count, sizeof *sorted, by_line);

    for (size_t i = 0; i < count && settings->on_finding; i++)
        settings->on_finding(settings->finding_user, sorted[i]);
    kiln_status status = error_restore(sorted[0]->status, sorted[0]->message);
    for (size_t i = 1; i < MIN(count, FINDINGS_SHOWN); i++)
        error_append("%s", sorted[i]->message);
    if (count > FINDINGS_SHOWN)
        error_append("note: %zu more finding%s not shown", count - FINDINGS_SHOWN,
                     count == FINDINGS_SHOWN + 1 ? " is" : "s are");
    if (run->has_stopped)
        error_append(
            "note: a skipped load gives zero. A thread that then trapped, or failed 65536 times, was stopped, so "
            "there may be more to find");
    if (settings->check_is_imposed && !settings->on_finding)
        log_verbatim(&settings->logger, KILN_LOG_ERROR, kiln_last_error());
    return status;
}
