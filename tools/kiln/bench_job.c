/* Measuring one job: its buffers, its variants and its ceiling. */
#include "bench_kinds.h"

enum { VECTOR_BYTES = 16, BUFFER_ALIGNMENT = 512 };

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

static work work_create(const bench *bench, bench_job job)
{
    work work = {.bench = bench,
                 .job = job,
                 .input_bytes = (size_t)array_elements(&job.input) * job.input.element_size,
                 .output_bytes = (size_t)array_elements(&job.output) * job.output.element_size};
    size_t output_at = round_up(work.input_bytes, BUFFER_ALIGNMENT),
           index_at = round_up(work.output_bytes, VECTOR_BYTES);
    if (job.kind->has_index)
        work.output_bytes = index_at + (size_t)array_elements(&job.output) * sizeof *work.index;
    check(kiln_memory_alloc(&work.job.input.data, bench->context, output_at + work.output_bytes));
    check(kiln_memory_alloc(&work.wrong, bench->context, sizeof *work.wrong));
    work.job.output.data = (char *)work.job.input.data + output_at;
    if (job.kind->has_index)
        work.index = (int64_t *)((char *)work.job.output.data + index_at);
    work_fill(&work);
    return work;
}

static void queue_ceiling(const void *subject)
{
    const work *work = subject;
    const bench_job *job = &work->job;
    int64_t vectors = (int64_t)(work->input_bytes + work->output_bytes) / VECTOR_BYTES;
    int64_t written = (int64_t)work->output_bytes / VECTOR_BYTES;
    if (job->kind->ceiling == CEILING_COPY)
        check(kiln_memory_copy(work->bench->context, NULL, job->output.data, job->input.data, work->input_bytes));
    else if (job->kind->ceiling == CEILING_READ)
        check(KILN_LAUNCH(bench_tool(work->bench, "read_all"),
                          KILN_LAUNCH_DESC(.threads = {(vectors + 3) / 4}, .block = {TOOL_BLOCK}), job->input.data,
                          vectors, work->wrong));
    else
        check(KILN_LAUNCH(bench_tool(work->bench, "write_all"),
                          KILN_LAUNCH_DESC(.threads = {written}, .block = {TOOL_BLOCK}), job->output.data, written));
}

/* 13 instructions a pair, on every lane at the top clock. */
static double issue_ms(const kiln_device_info *device, double bodies)
{
    double lanes = device->multiprocessors * (device->compute_capability <= 80 ? 64.0 : 128.0);
    return 13 * bodies * bodies / lanes / device->clock_khz;
}

/* A template, with a work's arguments. */
typedef struct contender {
    kiln_template *tpl;
    kiln_arg args[4];
    size_t count;
} contender;

static contender contender_create(const work *work, kiln_tune_level tuning)
{
    const bench_job *job = &work->job;
    const job_kind *kind = job->kind;
    const char *type = format("T=%s", job->type);
    const char *other = kind->axes == ONE_AXIS ? format("AXIS=%d", (int)job->axes[0]) : kind->define;
    contender made = {
        .tpl = open_template(work->bench->context, KILN_TEMPLATE_DESC(.builtin = kind->builtin, .tuning = tuning,
                                                                      .defines = KILN_LIST(type, other)))};
    made.args[made.count++] = (kiln_arg){KILN_SHAPED, KILN_UNKNOWN, sizeof job->output, &job->output, "result"};
    if (job->kind->input)
        made.args[made.count++] =
            (kiln_arg){KILN_SHAPED, KILN_UNKNOWN, sizeof job->input, &job->input, job->kind->input};
    if (kind->axes == SOME_AXES || kind->axes == ALL_AXES)
        made.args[made.count++] = kiln_integers("AXES", job->axes, (size_t)job->axis_count);
    if (kind->has_index)
        made.args[made.count++] = (kiln_arg){KILN_POINTER, KILN_UNKNOWN, sizeof work->index, &work->index, "index"};
    if (kind->softening > 0)
        made.args[made.count++] = (kiln_arg){KILN_F64, KILN_UNKNOWN, sizeof(double), &kind->softening, "softening"};
    return made;
}

static void queue_contender(const void *subject)
{
    const contender *contender = subject;
    check(kiln_template_run(contender->tpl, NULL, contender->args, contender->count));
}

static void free_variant(void *variant)
{
    kiln_variant_info_free(variant);
}

static const kiln_variant_info *contender_variant(const contender *contender)
{
    kiln_variant_info *variant;
    check(kiln_template_prepare(&variant, contender->tpl, contender->args, contender->count));
    at_finish(free_variant, variant);
    return variant;
}

/* The winner of a nearby size is not this row's, and may be slower than its default. */
static void contender_tune(const contender *contender)
{
    if (contender_variant(contender)->basis != KILN_BASIS_RECORD)
        check(kiln_template_tune(NULL, contender->tpl, NULL, KILN_TUNE_DESC(.isolate = true), contender->args,
                                 contender->count));
}

/* False where the job rules that configuration out. */
static bool contender_pin(const contender *contender, words pin)
{
    check(kiln_template_pin(contender->tpl, pin.items));
    kiln_status status = kiln_template_prepare(NULL, contender->tpl, contender->args, contender->count);
    if (status != KILN_ERROR_NO_VARIANT)
        check(status);
    return status == KILN_OK;
}

/* Runs it once, and says which variant that was. */
static const kiln_variant_info *contender_run(const contender *contender, const work *work)
{
    check(kiln_memory_fill(work->bench->context, NULL, work->job.output.data, 0xA5, work->output_bytes));
    queue_contender(contender);
    return contender_variant(contender);
}

const char *variant_text(const kiln_variant_info *variant)
{
    return format("%s %s", variant->section, config_text(variant->config, variant->config_count));
}

static void verify(const work *work, const kiln_variant_info *variant)
{
    int wrong = 0;
    check(kiln_memory_copy(work->bench->context, NULL, work->wrong, &wrong, sizeof wrong));
    work->job.kind->check(work);
    check(kiln_memory_copy(work->bench->context, NULL, &wrong, work->wrong, sizeof wrong));
    if (wrong)
        fail(KILN_ERROR_FAULT, "%s gave a wrong result with %s. Please report this", work->job.name,
             variant_text(variant));
}

static void time_contenders(bench_outcome *outcome, const work *work, const contender *untuned, const contender *tuned)
{
    timed items[3] = {{queue_contender, untuned, 0}};
    size_t count = 1;
    bool is_worked_out = work->job.kind->ceiling == CEILING_ISSUE;
    if (tuned)
        items[count++] = (timed){queue_contender, tuned, 0};
    if (!is_worked_out)
        items[count++] = (timed){queue_ceiling, work, 0};
    bench_time(work->bench, items, count);
    outcome->ceiling_ms =
        is_worked_out ? issue_ms(work->bench->device, (double)work->job.input.shape[0]) : items[count - 1].ms;
    speed *speeds[] = {&outcome->untuned, &outcome->tuned};
    for (size_t i = 0; i < (tuned ? 2 : 1); i++) {
        speeds[i]->ms = items[i].ms;
        speeds[i]->fraction = outcome->ceiling_ms / items[i].ms;
    }
}

bench_outcome job_measure(const bench *bench, bench_job job, kiln_tune_level tuning)
{
    static const char *const ceilings[] = {"copy", "read", "write", "issue"};
    work work = work_create(bench, job);
    bench_outcome outcome = {.bytes = work.input_bytes + work.output_bytes, .ceiling = ceilings[job.kind->ceiling]};
    double start = seconds_now();
    contender untuned = contender_create(&work, KILN_TUNE_OFF), tuned;
    outcome.untuned.variant = contender_run(&untuned, &work);
    outcome.first_call_ms = bench->device->is_emulated ? 0 : (seconds_now() - start) * 1e3;
    verify(&work, outcome.untuned.variant);
    if (bench->pin.count > 0) {
        tuned = contender_create(&work, KILN_TUNE_OFF);
        if (contender_pin(&tuned, bench->pin))
            verify(&work, outcome.tuned.variant = contender_run(&tuned, &work));
    } else if (tuning != KILN_TUNE_OFF) {
        tuned = contender_create(&work, KILN_TUNE_RECORDED);
        if (tuning == KILN_TUNE_FIRST_USE)
            contender_tune(&tuned);
        const kiln_variant_info *variant = contender_run(&tuned, &work);
        if (tuning == KILN_TUNE_FIRST_USE || !is(variant_text(variant), variant_text(outcome.untuned.variant))) {
            verify(&work, variant);
            outcome.tuned.variant = variant;
        }
    }
    if (!bench->device->is_emulated)
        time_contenders(&outcome, &work, &untuned, outcome.tuned.variant ? &tuned : NULL);
    check(kiln_stream_wait(bench->context, NULL));
    check(kiln_memory_free(bench->context, work.job.input.data));
    check(kiln_memory_free(bench->context, work.wrong));
    return outcome;
}

static json_t *figure_json(double figure)
{
    return figure > 0 ? json_real(figure) : json_null();
}

static json_t *speed_json(const speed *speed)
{
    if (!speed->variant)
        return json_null();
    return json_pack("{sosossso}", "ms", figure_json(speed->ms), "fraction", figure_json(speed->fraction), "section",
                     speed->variant->section, "config",
                     config_json(speed->variant->config, speed->variant->config_count));
}

json_t *outcome_json(const bench_job *job, const bench_outcome *outcome)
{
    return json_pack("{sssIsssosososo}", "name", job->name, "bytes", (json_int_t)outcome->bytes, "ceiling",
                     outcome->ceiling, "ceiling_ms", figure_json(outcome->ceiling_ms), "first_call_ms",
                     figure_json(outcome->first_call_ms), "default", speed_json(&outcome->untuned), "tuned",
                     speed_json(&outcome->tuned));
}
