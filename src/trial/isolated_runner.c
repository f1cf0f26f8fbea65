#include "trial/isolated_runner.h"

#include "base/clock.h"
#include "compile/checked.h"
#include <math.h>
#include <stdio.h>

enum { PORTION_BYTES = 4 << 20 };

/* For steps that run no candidate, such as creating the CUDA context. */
static const double SETUP_SECONDS = 300;

/* How long to wait for a checked variant to compile, which for a fully unrolled kernel can take minutes. A full check
 * is given up sooner, as a check of bounds can stand in for it. Once one wait was in vain, later ones get only a share.
 */
static const double FULL_COMPILE_SECONDS = 30, BOUNDS_COMPILE_SECONDS = 120, LATER_SHARE = 0.25;

static kiln_context *context_of(const isolated_runner *isolated)
{
    return isolated->snapshot->call.context;
}

static builder message_begin(arena *arena, trial_message kind)
{
    builder out = {.arena = arena};
    put_u32(&out, kind);
    return out;
}

static kiln_status receive(bytes *answer, arena *arena, isolated_runner *isolated, double seconds)
{
    child *worker = &isolated->worker;
    double deadline = clock_seconds() + seconds;
    while (isolated->cancel.check && clock_seconds() < deadline && !channel_has_news(worker->channel, CANCEL_SECONDS)) {
        kiln_status status = cancel_check(isolated->cancel);
        if (status != KILN_OK) {
            child_stop(worker);
            return status;
        }
    }
    if (clock_seconds() < deadline || channel_has_news(worker->channel, 0))
        return child_receive(answer, arena, worker, seconds);
    child_stop(worker);
    return FAIL(KILN_ERROR_LIMIT, "it took more than %.3g s", seconds);
}

static kiln_status ask_worker(run_reply *reply, isolated_runner *isolated, bytes message, bytes attachment,
                              double seconds)
{
    ARENA(scratch);
    child *worker = &isolated->worker;
    reader in = {0};
    kiln_status status = child_send(worker, message);
    if (status == KILN_OK && attachment.data)
        status = child_send(worker, attachment);
    if (status == KILN_OK)
        status = receive(&in.rest, &scratch, isolated, seconds);
    if (status == KILN_ERROR_FAULT)
        return FAIL(status, "the worker %s", error_text());
    TRY(status);
    TRY(status_get(&in));
    get_raw(&in, reply, sizeof *reply);
    return KILN_OK;
}

static kiln_status exchange(run_reply *reply, isolated_runner *isolated, builder *out, bytes attachment, double seconds)
{
    bytes message;
    TRY(builder_finish(out, &message));
    if (!isolated->server)
        return ask_worker(reply, isolated, message, attachment, seconds);
    ENTER(context_of(isolated));
    BESIDE_CAPTURE(context_of(isolated));
    return trial_server_answer(reply, isolated->server, message, attachment.data);
}

static kiln_status tell(isolated_runner *isolated, builder *out, bytes attachment)
{
    run_reply unused;
    return exchange(&unused, isolated, out, attachment, SETUP_SECONDS);
}

typedef struct compile_wait {
    isolated_runner *isolated;
    double deadline;
} compile_wait;

static kiln_status check_wait(const void *user)
{
    const compile_wait *wait = user;
    TRY(cancel_check(wait->isolated->cancel));
    wait->isolated->has_given_up = clock_seconds() > wait->deadline;
    return wait->isolated->has_given_up
               ? FAIL(KILN_ERROR_LIMIT, "its checked variant takes too long to compile. Give a longer timeout")
               : KILN_OK;
}

static kiln_status compile_in_time(const artifact **artifact, arena *arena, isolated_runner *isolated,
                                   const request *request)
{
    digest key;
    double seconds = isolated->compile_seconds > 0    ? isolated->compile_seconds
                     : request->checked == CHECK_FULL ? FULL_COMPILE_SECONDS
                                                      : BOUNDS_COMPILE_SECONDS;
    TRY(request_key(&key, request));
    if (isolated->slow_compile_count > 0)
        seconds *= LATER_SHARE;
    for (size_t i = 0; i < MIN(isolated->slow_compile_count, REMEMBERED_SLOW_COMPILES); i++)
        if (digest_equal(isolated->slow_compiles[i], key))
            seconds = 0;
    compile_wait wait = {isolated, request->checked ? clock_seconds() + seconds : INFINITY};
    kiln_status status = lookup_get_as(artifact, &(kiln_origin){0}, arena, context_of(isolated)->lookup, request,
                                       &(compile_job){{check_wait, &wait}, isolated->interrupt});
    if (isolated->has_given_up && seconds > 0)
        isolated->slow_compiles[isolated->slow_compile_count++ % REMEMBERED_SLOW_COMPILES] = key;
    return status;
}

/* A bundle seldom holds checked variants, but its PTX can be rewritten with no compiler. */
static kiln_status get_artifact(artifact *found, arena *arena, isolated_runner *isolated, const request *request)
{
    lookup *lookup = context_of(isolated)->lookup;
    struct request plain = *request;
    if (!lookup_can_compile(lookup))
        plain.checked = CHECK_NONE;
    const artifact *artifact;
    TRY(compile_in_time(&artifact, arena, isolated, &plain));
    *found = *artifact;
    return plain.checked == request->checked ? KILN_OK : checked_rewrite(found, arena, NULL, request);
}

/* The worker is sent compiled code, so it needs no compiler, cache or bundle. */
static kiln_status send_variant(isolated_runner *isolated, const variant_choice *choice)
{
    if (isolated->has_sent && choice_equal(choice, &isolated->sent))
        return KILN_OK;
    ARENA(scratch);
    request request;
    artifact artifact;
    bytes whole;
    TRY(variant_request(&request, &scratch, &isolated->snapshot->call, choice));
    TRY(get_artifact(&artifact, &scratch, isolated, &request));
    builder stored = {.arena = &scratch}, out = message_begin(&scratch, TRIAL_ARTIFACT);
    artifact_put(&stored, &artifact);
    TRY(builder_finish(&stored, &whole));
    put_bytes(&out, whole);
    request_put(&out, &request);
    TRY(tell(isolated, &out, (bytes){0}));
    isolated->has_sent = true;
    isolated->sent = *choice;
    return KILN_OK;
}

static kiln_status open_device(isolated_runner *isolated, int device)
{
    ARENA(scratch);
    builder out = message_begin(&scratch, TRIAL_OPEN);
    settings_put(&out, &context_of(isolated)->settings);
    put_u32(&out, (uint32_t)device);
    return tell(isolated, &out, (bytes){0});
}

/* Under MPS one client's fault reaches the others. A driver that cannot say is taken to be so. */
static bool is_under_mps(const kiln_context *context)
{
    int is_enabled = 1;
    context->driver.cuDeviceGetAttribute(&is_enabled, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, context->device.ordinal);
    return is_enabled;
}

/* Fails with `worker-error` where this process is the only place to try candidates in. */
static kiln_status start_worker(isolated_runner *isolated)
{
    const kiln_context *context = context_of(isolated);
    if (isolated->snapshot->terms.traits.reads_textures)
        return FAIL(KILN_ERROR_WORKER, "a worker cannot run %s, whose textures belong to this process",
                    isolated->snapshot->call.contract->name);
    if (context->settings.worker && string_is(context->settings.worker, "off"))
        return FAIL(KILN_ERROR_WORKER, "workers are turned off");
    int multiprocessors = 0;
    context->driver.cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                                         context->device.ordinal);
    if (multiprocessors != context->device.multiprocessors)
        return FAIL(KILN_ERROR_WORKER, "a worker would have all of the GPU, and this green context has a part");
    TRY(child_start(&isolated->worker, &context->settings, "try", isolated->interrupt));
    log_note(&context->settings.logger, KILN_LOG_DEBUG, "GPU %d: a worker starts", isolated->device);
    isolated->shares_faults = is_under_mps(context);
    kiln_status status = open_device(isolated, isolated->device);
    if (status == KILN_OK || status == KILN_ERROR_CANCELLED || status == KILN_ERROR_OUT_OF_MEMORY)
        return status;
    return FAIL(KILN_ERROR_WORKER, "a worker cannot use GPU %d: %s", isolated->device, error_text());
}

static kiln_status start_here(isolated_runner *isolated)
{
    if (isolated->snapshot->terms.traits.allocates)
        return FAIL(KILN_ERROR_NOT_TUNABLE,
                    "%s calls malloc, and in this process its candidates would use up the application's heap. Tune it "
                    "in a worker, or with `kiln tune`",
                    isolated->snapshot->call.contract->name);
    if (isolated->snapshot->terms.has_host_pointers)
        return FAIL(KILN_ERROR_NOT_TUNABLE,
                    "%s is given a pointer to host memory, which cannot be copied, and in this process its candidates "
                    "could write there. Pass that memory as a buffer of the contract",
                    isolated->snapshot->call.contract->name);
    isolated->shares_faults = true;
    TRY(trial_server_create(&isolated->server, &isolated->arena));
    return open_device(isolated, 0);
}

static kiln_status start(isolated_runner *isolated)
{
    if (isolated->isolation == ISOLATE_NEVER)
        return start_here(isolated);
    kiln_status status = start_worker(isolated);
    if (status != KILN_ERROR_WORKER)
        return status;
    if (isolated->isolation == ISOLATE_ALWAYS)
        return FAIL(status, "%s. Without `isolate`, candidates would be tried in this process", error_text());
    log_note(&context_of(isolated)->settings.logger, KILN_LOG_INFO,
             "candidates are tried in this process, each checked first: %s", error_text());
    child_stop(&isolated->worker);
    isolated->isolation = ISOLATE_NEVER;
    return start_here(isolated);
}

static kiln_status send_portion(isolated_runner *isolated, portion portion, const char *from, bool is_at_hand)
{
    ARENA(scratch);
    if (!is_at_hand) {
        char *staging;
        NEED(staging = NEW(&scratch, char, portion.size));
        TRY(kiln_memory_copy(context_of(isolated), KILN_STREAM_PER_THREAD, staging, from, portion.size));
        from = staging;
    }
    builder out = message_begin(&scratch, TRIAL_PORTION);
    builder_add(&out, &portion, sizeof portion);
    return tell(isolated, &out, (bytes){from, portion.size});
}

static kiln_status send_data(isolated_runner *isolated, const snapshot_data *data)
{
    if (isolated->server)
        return send_portion(isolated, data->portion, data->from, true);
    for (size_t sent = 0; sent < data->portion.size; sent += PORTION_BYTES) {
        portion part = data->portion;
        part.offset += sent;
        part.size = MIN(part.size - sent, PORTION_BYTES);
        TRY(send_portion(isolated, part, (const char *)data->from + sent, data->is_on_host));
    }
    return KILN_OK;
}

static kiln_status send_base(isolated_runner *isolated)
{
    ARENA(scratch);
    const call_snapshot *base = snapshot_base(isolated->snapshot);
    if (!isolated_runner_is_running(isolated))
        TRY(start(isolated));
    builder out = message_begin(&scratch, TRIAL_SNAPSHOT);
    snapshot_put(&out, base);
    TRY(tell(isolated, &out, (bytes){0}));
    for (size_t i = 0; i < base->data.count; i++)
        TRY(send_data(isolated, &base->data.items[i]));
    isolated->base.has_data = true;
    return KILN_OK;
}

static kiln_status send_variation(isolated_runner *isolated)
{
    ARENA(scratch);
    builder out = message_begin(&scratch, TRIAL_VARIATION);
    builder_add(&out, &isolated->variation, sizeof isolated->variation);
    TRY(tell(isolated, &out, (bytes){0}));
    isolated->varied.has_data = true;
    return KILN_OK;
}

void isolated_runner_select(isolated_runner *isolated, const call_snapshot *snapshot)
{
    bool is_new = snapshot->base && memcmp(&snapshot->variation, &isolated->variation, sizeof isolated->variation) != 0;
    if (is_new) {
        isolated->variation = snapshot->variation;
        isolated->varied = (held_state){0};
    }
    isolated->has_sent &= snapshot == isolated->snapshot && !is_new;
    isolated->snapshot = snapshot;
}

static kiln_status close_if_lost(isolated_runner *isolated, kiln_status status)
{
    if (status == KILN_ERROR_FAULT || !isolated_runner_is_running(isolated))
        isolated_runner_close(isolated);
    return status;
}

kiln_status isolated_runner_open(isolated_runner *isolated)
{
    kiln_status status = isolated->base.has_data ? KILN_OK : send_base(isolated);
    if (status != KILN_OK) {
        isolated_runner_close(isolated);
        return status;
    }
    return isolated_runner_state(isolated)->has_data ? KILN_OK : close_if_lost(isolated, send_variation(isolated));
}

kiln_status isolated_runner_run(run_reply *reply, isolated_runner *isolated, const run_request *run, double seconds)
{
    ARENA(scratch);
    builder out = message_begin(&scratch, TRIAL_RUN);
    isolated->has_given_up = false;
    put_u32(&out, isolated->snapshot->base != NULL);
    builder_add(&out, run, sizeof *run);
    if (run->kind != RUN_REFERENCE || snapshot_runs_reference(isolated->snapshot))
        TRY(close_if_lost(isolated, send_variant(isolated, &run->choice)));
    TRY(close_if_lost(isolated, exchange(reply, isolated, &out, (bytes){0}, seconds)));
    if (reply->has_spoiled)
        isolated->base = isolated->varied = (held_state){0};
    return KILN_OK;
}

/* After a fault in this process every release fails too, and would replace the diagnostic that tells of it. */
void isolated_runner_close(isolated_runner *isolated)
{
    char diagnostic[ERROR_CAPACITY];
    snprintf(diagnostic, sizeof diagnostic, "%s", kiln_last_error());
    child_stop(&isolated->worker);
    arena_free(&isolated->arena);
    error_restore(KILN_OK, diagnostic);
    isolated->server = NULL;
    isolated->base = isolated->varied = (held_state){0};
    isolated->has_sent = false;
}
