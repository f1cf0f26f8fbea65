#include "runtime/context.h"

#include "base/lock.h"
#include "check/rewrite/map.h"

typedef struct attached_part {
    const context_part *part;
    void *state;
    arena arena;
    struct attached_part *older;
} attached_part;

kiln_status context_load_source(source *source, arena *arena, kiln_context *context, const source_desc *desc)
{
    TRY(lookup_load_source(source, arena, context->lookup, desc));
    manifest_log_source(context->manifest_log, source, desc);
    return KILN_OK;
}

static void *find_part(const kiln_context *context, const context_part *part)
{
    for (const attached_part *attached = context->parts; attached; attached = attached->older)
        if (attached->part == part)
            return attached->state;
    return NULL;
}

kiln_status context_get_part(void **state, kiln_context *context, const context_part *part)
{
    if ((*state = find_part(context, part)))
        return KILN_OK;
    LOCK(&context->parts_mutex);
    if ((*state = find_part(context, part)))
        return KILN_OK;
    attached_part *attached;
    NEED(attached = NEW(&context->arena, attached_part, 1));
    kiln_status status = part->create(&attached->state, &attached->arena, context);
    if (status != KILN_OK) {
        arena_free(&attached->arena);
        return status;
    }
    attached->part = part;
    attached->older = context->parts;
    context->parts = attached;
    *state = attached->state;
    return KILN_OK;
}

void context_release_parts(kiln_context *context)
{
    /* Releasing a part waits for its threads, which may attach another meanwhile. */
    for (attached_part *newest, *released = NULL; (newest = context->parts) != released; released = newest)
        for (attached_part *attached = newest; attached != released; attached = attached->older)
            arena_free(&attached->arena);
}

kiln_status context_make_current(const driver **pushed, kiln_context *context)
{
    if (!context->cuda)
        return FAIL(KILN_ERROR_NO_DEVICE,
                    "this context only compiles, for %s. Create one with no `architecture` to use a GPU",
                    context->device.architecture);
    DRIVER(context, cuCtxPushCurrent, context->cuda);
    *pushed = &context->driver;
    return KILN_OK;
}

const driver *context_push(const kiln_context *context)
{
    return context->driver.cuCtxPushCurrent(context->cuda) == CUDA_SUCCESS ? &context->driver : NULL;
}

capture_mode capture_mode_relax(const kiln_context *context)
{
    capture_mode mode = {&context->driver, CU_STREAM_CAPTURE_MODE_RELAXED};
    mode.driver->cuThreadExchangeStreamCaptureMode(&mode.previous);
    return mode;
}

void capture_mode_restore(capture_mode *mode)
{
    mode->driver->cuThreadExchangeStreamCaptureMode(&mode->previous);
}

bool context_is_capturing(const kiln_context *context, CUstream stream)
{
    int status = CU_STREAM_CAPTURE_STATUS_NONE;
    context->driver.cuStreamIsCapturing(stream, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static kiln_status fail_on_fault(kiln_context *context, CUresult result)
{
    LOCK(&context->suspect_mutex);
    const char *suspect = context->suspect;
    const char *cure = result == CUDA_ERROR_ASSERT ? "The assertion's own message has the line"
                       : context->settings.check
                           ? "The fault was in something that could not be checked"
                           : "Run again with KILN_CHECK=1 (or --check) to find the line and the element";
    driver_text cause = driver_describe(&context->driver, result);
    /* The emulator names the kernel, which in a checked launch is the twin. */
    char *twin = strstr(cause.text, GUARD_TWIN_PREFIX);
    if (twin)
        memmove(twin, twin + strlen(GUARD_TWIN_PREFIX), strlen(twin) - strlen(GUARD_TWIN_PREFIX) + 1);
    return FAIL(KILN_ERROR_FAULT, "%s%s%s: %s. %s%s", suspect ? "a kernel faulted, most likely " : "a kernel faulted",
                suspect ? suspect : "", suspect ? ", the last that Kiln launched" : "", cause.text,
                context->is_expendable ? "" : "This process cannot use CUDA again. ", cure);
}

kiln_status context_fail(kiln_context *context, CUresult result, const char *function)
{
    if (driver_is_fault(result))
        return fail_on_fault(context, result);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return FAIL(KILN_ERROR_DEVICE_MEMORY,
                    "the device has no memory left for %s. Free some, or see what holds it with nvidia-smi", function);
    return FAIL(KILN_ERROR_DRIVER, "%s failed: %s%s", function, driver_describe(&context->driver, result).text,
                result == CUDA_ERROR_INVALID_HANDLE
                    ? ". Check that the stream or event still exists, and is of this context's device"
                    : "");
}
