/* What went wrong with an access that failed its test. */
#include "check/launch/report.h"

#include "cuda/tensor_map.h"

enum { WIDEST_ELEMENT = 16, NEAR_BYTES = 1 << 20, NEAR_ELEMENTS = 1 << 20 };

#define ALIGN_FOR_TENSORS "a tensor map must be aligned to %d bytes, and its box in shared memory to %d. Use alignas"

/* A failed access's words. */
typedef struct failure {
    const check_record *record;
    uint64_t position, size;
    uint32_t tag, flags;
} failure;

static kiln_status add_failure(check_run *run, const failure *failure, kiln_finding finding, phrase what, phrase advice)
{
    const check_record *record = failure->record;
    if (finding.status == KILN_ERROR_OUT_OF_BOUNDS && !(failure->flags & GUARD_WAS_BY_MAP) &&
        string_is(record->site->text, GUARD_SITE_OF_BOX))
        advice = say("the tensor map says that its tensor goes on there. Encode it with the buffer's address, extents "
                     "and element type, the contiguous axis first and the strides in bytes");
    if (string_is(record->site->text, GUARD_SITE_OF_MATRIX))
        advice =
            say("that is a matrix of wgmma. Its descriptor counts the start and both offsets in units of 16 bytes. "
                "Correct those, or give the block more shared memory");
    return check_add_at_site(run, record, finding, say("%s %s", check_verb(record->site->access), what.text), "",
                             advice);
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

/* Replaces advice that is meant for an index past the end, where this one went the other way. */
static phrase advise_on_index(int64_t element, array_view array, phrase for_overrun)
{
    if (array.place < array.start)
        return say("that is before the start. Test the index at its lower edge too, and check it for overflow");
    int64_t unwrapped = element - ((int64_t)1 << 32);
    if (unwrapped < 0 && unwrapped > -NEAR_ELEMENTS && array.end < array.place / 2)
        return say("that is %" PRId64
                   " in unsigned 32-bit arithmetic. Test the index at its lower edge before subtracting",
                   unwrapped);
    return for_overrun;
}

static bool is_bulk(const guard_site *site)
{
    return site->manner == GUARD_BULK_COPY || site->manner == GUARD_BULK_STORE;
}

static kiln_status add_array_failure(check_run *run, const failure *failure, kiln_finding finding, array_view array,
                                     phrase advice)
{
    int64_t size = (int64_t)failure->size, place = array.place;
    size = failure->record->site->type && size > WIDEST_ELEMENT ? ptx_types[failure->record->site->type].size
                                                                : MIN(size, WIDEST_ELEMENT);
    int64_t unit = array.element_size ? (int64_t)array.element_size : place % size || array.end % size ? 1 : size;
    finding.element_size = (size_t)unit;
    finding.length = array.end / unit;
    if (failure->flags & GUARD_WAS_MISALIGNED) {
        finding.status = KILN_ERROR_MISALIGNED;
        finding.element = divide_down(place, unit);
        if (failure->size > WIDEST_ELEMENT && !failure->record->site->type)
            return add_failure(run, failure, finding,
                               say("at byte %" PRId64 " of %s, whose address is not a multiple of %" PRIu64, place,
                                   array.name.text, failure->size),
                               say(ALIGN_FOR_TENSORS, TENSOR_MAP_ALIGNMENT, TENSOR_BOX_ALIGNMENT));
        if (is_bulk(failure->record->site) && size == WIDEST_ELEMENT)
            return add_failure(
                run, failure, finding,
                say("%s by a copy whose address or size is not a multiple of 16", array.name.text),
                say("a bulk copy moves whole, aligned pieces of 16 bytes. Align it, and round its size"));
        return add_failure(run, failure, finding,
                           say("%" PRId64 " bytes at byte %" PRId64
                               " of %s, whose address is not a multiple of %" PRId64,
                               size, place, array.name.text, size),
                           say("a GPU needs each access aligned to its size. Use a narrower type there, or align the "
                               "start and the pitch"));
    }
    if (failure->flags & (GUARD_WAS_INPUT | GUARD_WAS_IN_GAP)) {
        bool is_input = failure->flags & GUARD_WAS_INPUT;
        finding.status = is_input ? KILN_ERROR_INPUT_MODIFIED : KILN_ERROR_OUT_OF_BOUNDS;
        finding.element = place / unit;
        return add_failure(run, failure, finding,
                           say("element %" PRId64 " of %s, which is %s", finding.element, array.name.text,
                               is_input ? "an input" : "in the gap after a row"),
                           advice);
    }
    /* A vector that straddles the end is at fault from there on. */
    finding.element = divide_down(place < array.start ? place : MAX(place, array.end), unit);
    phrase noun = array.element_size ? say("element") : unit == 1 ? say("byte") : say("%" PRId64 "-byte element", unit);
    phrase extent = array.start < 0 && place < array.start
                        ? say("whose allocation starts at %" PRId64, array.start / unit)
                        : say("which has %" PRId64, finding.length);
    return add_failure(run, failure, finding,
                       say("%s %" PRId64 " of %s, %s", noun.text, finding.element, array.name.text, extent.text),
                       advise_on_index(finding.element, array, advice));
}

phrase check_advise_on_gap(const check_run *run, const check_buffer *buffer)
{
    size_t unit = MAX(buffer->element_size, 1);
    return say("the rows of %s have %zu elements, and start %zu apart. Index it with its stride",
               check_recall_buffer(run, buffer).text, buffer->bounds->row / unit, buffer->bounds->pitch / unit);
}

static phrase advise_on_buffer(const check_run *run, const check_buffer *buffer, uint32_t flags, bool is_traced)
{
    if (flags & GUARD_WAS_INPUT)
        return say("the contract marks %s `in`, so its caller keeps using it. Write elsewhere, or mark it `inout`",
                   check_recall_buffer(run, buffer).text);
    if (flags & GUARD_WAS_IN_GAP)
        return check_advise_on_gap(run, buffer);
    if (is_traced)
        return say("%s. Test the index against the length, or pass a larger buffer",
                   check_compare_sizes(run, buffer).text);
    return say("the pointer could not be traced, and %s is the nearest buffer. Test the index against the length",
               check_recall_buffer(run, buffer).text);
}

static kiln_status report_in_buffer(check_run *run, const failure *failure, const check_buffer *buffer, bool is_traced)
{
    kiln_finding finding =
        check_finding_about(run, buffer, buffer->basis ? KILN_ERROR_OUT_OF_BOUNDS : KILN_ERROR_NOT_DEVICE_MEMORY);
    finding.address = failure->position;
    phrase name = check_name_buffer(run, buffer);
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
    return add_array_failure(run, failure, finding, array, advise_on_buffer(run, buffer, failure->flags, is_traced));
}

static phrase advise_on_variable(const check_run *run, const guard_origin *origin, const char *name)
{
    const unsigned *block = run->launch->block;
    unsigned threads = block[0] * block[1] * block[2];
    if (origin->space == PTX_LOCAL)
        return say("a function's local arrays lie together, in %" PRIu64
                   " bytes here. Test the index, or enlarge the array",
                   origin->size);
    if (origin->size == 0)
        return say("the launch gives `%.80s` %u bytes, for a block of %u thread%s. Give more, counting bytes and not "
                   "elements, or test the index",
                   name, run->launch->shared_bytes, threads, plural(threads));
    return say("`%.80s` is declared with %" PRIu64
               " bytes, and the block has %u thread%s. Test the index, or enlarge the array",
               name, origin->size, threads, plural(threads));
}

static kiln_status report_in_variable(check_run *run, const failure *failure, const guard_origin *origin)
{
    kiln_finding finding = {KILN_ERROR_OUT_OF_BOUNDS};
    array_view array = {.place = origin->space == PTX_GLOBAL ? (int64_t)failure->position : (int32_t)failure->position,
                        .end = origin->size ? (int64_t)origin->size : run->launch->shared_bytes};
    TRY(check_name_variable(&array.name, &finding, run, origin));
    phrase advice = advise_on_variable(run, origin, finding.name);
    if (is_bulk(failure->record->site) && failure->size > WIDEST_ELEMENT)
        advice = say("that is a copy of %" PRIu64 " bytes from byte %" PRId64 ", and `%.80s` has %" PRId64
                     ". Copy less, or enlarge the array",
                     failure->size, array.place, finding.name, array.end);
    return add_array_failure(run, failure, finding, array, advice);
}

static kiln_status report_in_parameter(check_run *run, const failure *failure)
{
    if (failure->tag >= run->info->parameter_count || failure->size == 0)
        return check_fail_overwritten(run);
    const kiln_parameter *parameter = &run->info->parameters[failure->tag];
    kiln_finding finding = {KILN_ERROR_OUT_OF_BOUNDS, .argument = (int)failure->tag + 1, .name = parameter->name};
    array_view array = {say("argument %d", finding.argument), (int64_t)failure->position, 0, (int64_t)parameter->size};
    return add_array_failure(
        run, failure, finding, array,
        say("that argument is passed by value, in %u bytes. Test the index, or enlarge its array", parameter->size));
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
    phrase at = say("%" PRIu64 " byte%s at %saddress %#" PRIx64, failure->size, plural((long long)failure->size),
                    is_shared ? "shared " : "", address);
    if (!is_misaligned && (failure->flags & GUARD_WAS_LOCAL))
        return add_failure(
            run, failure, (kiln_finding){KILN_ERROR_OUT_OF_BOUNDS},
            say("%" PRIu64 " byte%s of local memory, %s", failure->size, plural((long long)failure->size),
                failure->record->site->access == KILN_ACCESS_UPDATE ? "which takes no atomics"
                                                                    : "outside its thread's variables"),
            say("the pointer could not be traced to one of them. Test the index, and where the pointer came from"));
    if (!is_misaligned && !is_shared && check_find_allocation(run->context, address).end &&
        !(nearest && address < nearest->span.end))
        return add_failure(run, failure, finding, say("%s, which no argument leads to", at.text),
                           say("that is some other allocation. Test the index; or, if the pointer is right, also pass "
                               "it as an argument"));
    if (nearest)
        return report_in_buffer(run, failure, nearest, false);
    if (is_misaligned)
        return add_failure(run, failure, finding,
                           say("%s, which is not a multiple of %" PRIu64, at.text, failure->size),
                           failure->size > WIDEST_ELEMENT && !failure->record->site->type
                               ? say(ALIGN_FOR_TENSORS, TENSOR_MAP_ALIGNMENT, TENSOR_BOX_ALIGNMENT)
                               : say("a GPU needs each access aligned to its size. Use a narrower type there"));
    if (is_shared)
        return add_failure(run, failure, finding, say("%s, beyond all of the block's", at.text),
                           say("test the index, or give the block more shared memory"));
    if (address >= GUARD_NULL_PAGE_END && !check_is_host_memory(address))
        return add_failure(run, failure, finding, say("%s, which is in no allocation", at.text),
                           say("the pointer could not be traced to an argument. It may be freed or unset, or the index "
                               "may be far too large"));
    finding.status = KILN_ERROR_NOT_DEVICE_MEMORY;
    return add_failure(
        run, failure, finding,
        say("%s, %s", at.text, address < GUARD_NULL_PAGE_END ? "through a null pointer" : "which is host memory"),
        say("each pointer that a kernel follows must be to device memory, those inside structs and buffers too"));
}

static kiln_status report_map(check_run *run, const failure *failure)
{
    const check_record *record = failure->record;
    kiln_finding misplaced = {KILN_ERROR_NOT_DEVICE_MEMORY}, misaligned = {KILN_ERROR_MISALIGNED},
                 invalid = {KILN_ERROR_INVALID_ARGUMENT};
    uint32_t upper = (uint32_t)(failure->size >> 32), lower = (uint32_t)failure->size;
    switch (failure->position) {
    case GUARD_MAP_IS_LOCAL:
    case GUARD_MAP_IS_SHARED:
        return add_failure(
            run, failure, misplaced,
            say("a tensor map in %s memory", failure->position == GUARD_MAP_IS_LOCAL ? "local" : "shared"),
            say("a map must be in global or constant memory, or be a `const __grid_constant__` "
                "parameter. Pass it on by address, and never copy it"));
    case GUARD_MAP_IS_MISALIGNED:
        return add_failure(run, failure, misaligned, say("a tensor map at a misaligned place among its parameters"),
                           say(ALIGN_FOR_TENSORS, TENSOR_MAP_ALIGNMENT, TENSOR_BOX_ALIGNMENT));
    case GUARD_MAP_IS_OF_OTHER_KIND:
        return add_failure(run, failure, invalid,
                           say("a tensor map that cuTensorMapEncode%s did not make", lower ? "Im2col" : "Tiled"),
                           say("test the result of that call, and copy all of the map to where the kernel reads it"));
    case GUARD_MAP_HAS_OTHER_RANK:
        return add_failure(run, failure, invalid,
                           say("a tensor map of rank %u for a copy of rank %u", lower >> 8, lower & 0xFF),
                           say("give the copy a coordinate for each of the map's axes"));
    case GUARD_BOX_IS_MISALIGNED:
        return add_failure(run, failure, misaligned,
                           say("a box whose first coordinate is %d, with %u-byte elements", (int32_t)lower, upper),
                           say("the rows of a box must start at a multiple of %d bytes. Round that coordinate down",
                               TENSOR_ROW_ALIGNMENT));
    case GUARD_PIXEL_IS_OUTSIDE:
        return add_failure(run, failure, (kiln_finding){KILN_ERROR_OUT_OF_BOUNDS},
                           say("from a pixel whose coordinate on axis %u is %d, outside its map's bounding box", upper,
                               (int32_t)lower),
                           say("the first pixel must lie from the lower corner to the tensor's last index plus the "
                               "upper corner. A filter's position goes in the offsets"));
    case GUARD_MAP_HAS_PADDING:
        return add_failure(
            run, failure, invalid, say("by an im2col map whose bounding box is larger than its tensor"),
            say("a map that is stored by needs lower corners of 0 or more, and upper ones of 0 or less"));
    default:
        return check_add_at_site(
            run, record, (kiln_finding){KILN_ERROR_OUT_OF_BOUNDS},
            say("%s a box whose coordinate on axis %u is %d", check_verb(record->site->access), upper, (int32_t)lower),
            "", say("a box that is loaded may start before its tensor, but one that is stored may not"));
    }
}

kiln_status check_report_access(check_run *run, const check_record *record)
{
    failure failure = {record, record->words[0], record->words[2], (uint16_t)record->words[1],
                       (uint8_t)(record->words[1] >> 16)};
    if (string_is(record->site->text, GUARD_SITE_OF_PARAMETER))
        return report_in_parameter(run, &failure);
    if (failure.flags & GUARD_WAS_BY_MAP)
        return report_map(run, &failure);
    if (failure.flags & GUARD_WAS_BY_HANDLE)
        return check_report_handle(run, record);
    if (failure.flags & GUARD_WAS_IN_NO_BLOCK)
        return add_failure(
            run, &failure, (kiln_finding){KILN_ERROR_OUT_OF_BOUNDS},
            say("the shared memory of rank %" PRIu64 ", which its cluster does not have", failure.position),
            say("test the rank, or the multicast's mask, against the cluster's size; or launch larger "
                "clusters"));
    if (failure.tag >= run->map.origins.count || failure.size == 0)
        return check_fail_overwritten(run);
    const guard_origin *origin = &run->map.origins.items[failure.tag];
    const check_buffer *buffer = run->by_tag[failure.tag];
    if (buffer && buffer->basis != BASIS_NUMBER)
        return report_in_buffer(run, &failure, buffer, true);
    bool is_variable = origin->space >= PTX_GLOBAL && origin->space <= PTX_LOCAL;
    return is_variable ? report_in_variable(run, &failure, origin) : report_untraced(run, &failure);
}
