/* What a site recorded, where that is no failed access: traps, barriers, meetings, and a replay's suspect values. */
#include "check/launch/report.h"
#include "source/lexer.h"

#include <math.h>

static check_record decode(const guard_site *site, const guard_fault *fault)
{
    uint64_t order = GUARD_TOP_RANK - fault->rank;
    check_record record = {site, fault->count, order >> 10, order & 1023};
    for (size_t bit = 0; bit < 64 * COUNT(record.words); bit++)
        record.words[bit / 64] |= (fault->parts[bit / GUARD_PART_BITS] >> bit % GUARD_PART_BITS & 1) << bit % 64;
    return record;
}

/* Gives a finding its other site. NULL where the number is of none. */
static const guard_site *name_other(kiln_finding *finding, const check_run *run, uint64_t number)
{
    if (number >= run->map.sites.count)
        return NULL;
    const guard_site *other = &run->map.sites.items[number];
    location where = check_locate(run, other);
    finding->other_file = where.file;
    finding->other_line = where.line;
    return other;
}

static kiln_status report_trap(check_run *run, const check_record *record)
{
    return check_add_at_site(
        run, record, (kiln_finding){KILN_ERROR_ASSERTION}, say("%.400s", record->site->text), "",
        say("the thread was stopped there. Unchecked, this ends the process's use of CUDA%s",
            string_is(record->site->text, GUARD_SITE_OF_OVERFLOW)
                ? ". Test that the recursion ends; if it does, raise CU_LIMIT_STACK_SIZE with cuCtxSetLimit"
                : ""));
}

static kiln_status report_stop(check_run *run, check_record *record, phrase what, const char *rest, const char *advice)
{
    record->count = 1;
    return check_add_at_site(run, record, (kiln_finding){KILN_ERROR_DIVERGENT_BARRIER}, what, rest,
                             say("%s. The threads were stopped there", advice));
}

static phrase show_thread_count(uint64_t count)
{
    return count ? say("%" PRIu64 " threads", count) : say("all threads");
}

/* A barrier that would have hung or faulted. */
static kiln_status report_impassable(check_run *run, check_record *record)
{
    uint64_t count = record->words[1];
    if (string_is(record->site->text, GUARD_SITE_OF_WARPGROUP))
        return report_stop(
            run, record, say("issued a wgmma that the rest of its warpgroup did not"), "",
            "four warps, the first of them at a multiple of 128 threads, must all issue each product and each commit");
    if (string_is(record->site->text, GUARD_SITE_OF_CLUSTER))
        return report_stop(run, record, say("waited at its cluster's barrier"),
                           ", which cannot open, since those that it lacks wait at another",
                           "every thread of the cluster that has not returned must arrive there");
    switch (record->words[0]) {
    case GUARD_BAD_COUNT:
        return report_stop(run, record, say("came to a barrier with the count %" PRIu64, count), "",
                           "a barrier counts threads, in whole warps: a multiple of 32, up to 1024");
    case GUARD_COUNTS_DIFFER:
        return report_stop(run, record, say("came to a barrier for %s", show_thread_count(count).text),
                           say(", at which others had arrived for %s", show_thread_count(record->words[2]).text).text,
                           "all that meet at one barrier must give the same count. Give each group a number of its "
                           "own; __syncthreads has 0");
    case GUARD_BAD_ARRIVALS:
        return report_stop(run, record, say("initialised an mbarrier with the count %" PRIu64, count), "",
                           say("give it the number of arrivals in each phase, from 1 to %d", GUARD_MOST_PENDING).text);
    case GUARD_TOO_MANY_ARRIVALS:
        return report_stop(run, record, say("arrived at an mbarrier"), ", with more arrivals than its phase lacked",
                           "initialise it with the number of threads that arrive in each phase, or let only one "
                           "arrive. None may arrive again before the phase has ended");
    case GUARD_TOO_MANY_BYTES:
        return report_stop(
            run, record, say("left an mbarrier with %" PRIu64 " bytes to account for", count), "",
            say("the bytes that it expects and those that are copied may differ by at most %d", GUARD_MOST_PENDING)
                .text);
    default:
        return report_stop(
            run, record, say("waited at a barrier for %s", show_thread_count(count).text),
            ", which cannot open, since those that it lacks wait at another or have returned",
            "test its number and its count, and that every thread that it counts reaches it before any other barrier");
    }
}

static kiln_status report_barrier(check_run *run, check_record *record)
{
    kiln_finding finding = {KILN_ERROR_DIVERGENT_BARRIER};
    const guard_site *other = name_other(&finding, run, record->words[1]);
    if (!other)
        return check_fail_overwritten(run);
    if (record->words[0] == GUARD_WAITS_ELSEWHERE && string_is(other->text, GUARD_SITE_OF_UNALIGNED) &&
        string_is(record->site->text, GUARD_SITE_OF_UNALIGNED))
        return KILN_OK;
    finding.other_block = check_index_in(run->launch->grid, record->block);
    finding.other_thread = check_index_in(run->launch->block, record->words[2]);
    record->count = 1;
    phrase rest = say(", while thread %s %s %s", check_show_index(run->launch->block, finding.other_thread).text,
                      record->words[0] == GUARD_WAS_SKIPPED ? "skipped it and went on to" : "waited at the one at",
                      check_show_site(run, other).text);
    return check_add_at_site(run, record, finding, say("waited at a barrier"), rest.text,
                             say("every thread of a block that has not returned must reach the same __syncthreads(). "
                                 "Move it out of the branch, or give all threads as many turns of the loop"));
}

static kiln_status report_block_end(check_run *run, const check_record *end)
{
    if (end->words[0] >= run->map.sites.count)
        return check_fail_overwritten(run);
    check_record access = {&run->map.sites.items[end->words[0]], 1, check_block_numbered(run, end->words[1] >> 10),
                           end->words[1] & 1023};
    kiln_finding finding = {KILN_ERROR_DATA_RACE, .other_block = check_index_in(run->launch->grid, end->block)};
    bool is_early = end->words[2];
    phrase rest = say(", and block %s may %s by then", check_show_index(run->launch->grid, finding.other_block).text,
                      is_early ? "not have started" : "have ended");
    return check_add_at_site(run, &access, finding,
                             say("%s the shared memory of another block", check_verb(access.site->access)), rest.text,
                             say("a block's shared memory exists only while it runs. %s",
                                 is_early ? "Begin the kernel with cluster.sync()"
                                          : "End the kernel with cluster.sync(), and let no block return before that"));
}

static kiln_status report_wait(check_run *run, const guard_site *site)
{
    location where = check_locate(run, site);
    kiln_finding finding = {KILN_ERROR_DIVERGENT_BARRIER, .file = where.file, .line = where.line};
    if (string_is(site->text, GUARD_SITE_OF_BLANK_MBARRIER)) {
        finding.status = KILN_ERROR_UNINITIALISED_READ;
        return check_add_finding(
            run, finding, say("%s used an mbarrier that nothing had initialised", run->info->name).text,
            "have one thread run mbarrier.init on it, and put a barrier after that. The threads were stopped there");
    }
    if (string_is(site->text, GUARD_SITE_OF_FLAG))
        return check_add_finding(
            run, finding,
            say("%s waited for shared memory that did not change, and no wait ended for %d s", run->info->name,
                GUARD_PATIENCE_SECONDS)
                .text,
            say("the launch had %s. Test that the barrier, lock or flag is initialised, and that a __syncthreads() "
                "follows that. The threads were stopped there",
                run->table->read_blank ? "read memory that nothing had written" : "raced")
                .text);
    return check_add_finding(
        run, finding,
        say("%s waited at an mbarrier whose phase did not end, and no wait ended for %d s", run->info->name,
            GUARD_PATIENCE_SECONDS)
            .text,
        "a phase needs as many arrivals as its mbarrier was initialised with, and as many bytes as were expected. Test "
        "those, the parity, the rank or mask of each copy, and that a barrier follows the initialisation. The threads "
        "were stopped there");
}

static const char *name_meeting(const guard_site *site)
{
    return string_is(site->text, "shfl")   ? "a shuffle"
           : string_is(site->text, "vote") ? "a vote"
           : string_is(site->text, "bar")  ? "a __syncwarp"
                                           : "an operation of its warp";
}

static kiln_status report_meeting(check_run *run, check_record *record)
{
    kiln_finding finding = {KILN_ERROR_BAD_SHUFFLE};
    phrase what = say("took part in %s with the mask 0x%08" PRIx64, name_meeting(record->site), record->words[1]);
    if (record->words[0] == GUARD_LEFT_OUT)
        return check_add_at_site(run, record, finding, what,
                                 say(", which leaves out its lane %" PRIu64, record->thread % 32).text,
                                 say("a mask names all the lanes that make the call. Widen it, or keep the others out "
                                     "with a branch"));
    return check_add_at_site(run, record, finding, what,
                             say(", while lane %" PRIu64 " waited at a barrier instead", record->words[2]).text,
                             say("every lane of the mask must make the call. Move it out of the branch, or take the "
                                 "mask from __ballot_sync before the branch"));
}

/* Suspect values. */

static kiln_status name_blank(phrase *name, kiln_finding *finding, const check_run *run, const check_record *record,
                              uint32_t tag)
{
    const guard_origin *origin = &run->map.origins.items[tag];
    const check_buffer *buffer = run->by_tag[tag];
    size_t unit = MAX(ptx_types[record->site->type].size, 1);
    phrase memory = say("shared memory");
    if (buffer) {
        *finding = check_finding_about(run, buffer, finding->status);
        finding->address = buffer->span.start + record->words[0];
        memory = check_name_buffer(run, buffer);
    } else if (origin->space >= PTX_GLOBAL && origin->space <= PTX_LOCAL) {
        TRY(check_name_variable(&memory, finding, run, origin));
        finding->element_size = unit;
        finding->length = (int64_t)((origin->size ? origin->size : run->launch->shared_bytes) / unit);
    }
    finding->element = (int64_t)(record->words[0] / MAX(finding->element_size, 1));
    *name = say("%s %" PRId64 " of %s",
                buffer && buffer->element_size ? "element"
                : finding->element_size > 1    ? say("%zu-byte element", unit).text
                                               : "byte",
                finding->element, memory.text);
    return KILN_OK;
}

static const char *advise_on_blank(const check_run *run, uint32_t tag)
{
    const check_buffer *buffer = run->by_tag[tag];
    if (buffer && buffer->bounds->is_scratch)
        return "scratch memory holds what its last user left. Write it in an earlier pass, or mark it `zeroed`";
    if (buffer)
        return "an output holds anything until it is written. Store to it first, or make it `inout` and clear it";
    if (run->map.origins.items[tag].space == PTX_LOCAL)
        return "a local array starts with no values. Initialise it, as with `= {}`";
    return "shared memory starts with no values. Write every element that is read, those past the data's end too";
}

static kiln_status report_use(check_run *run, check_record *record, uint32_t tag)
{
    kiln_finding finding = {record->site->kind == SITE_MEETING ? KILN_ERROR_BAD_SHUFFLE
                                                               : KILN_ERROR_UNINITIALISED_READ};
    phrase name = {""};
    if (tag >= run->map.origins.count)
        return check_fail_overwritten(run);
    if (record->site->kind == SITE_ACCESS)
        TRY(name_blank(&name, &finding, run, record, tag));
    const guard_site *use = name_other(&finding, run, record->words[2]);
    if (!use)
        return check_fail_overwritten(run);
    record->count = 1;
    phrase rest = say(", and the value is used at %s", check_show_site(run, use).text);
    if (record->site->kind == SITE_MEETING)
        return check_add_at_site(run, record, finding,
                                 say("shuffled from lane %" PRIu64 ", which is absent", record->words[0]), rest.text,
                                 say("that lane is outside the mask, has returned, or is past the block's end. Use "
                                     "whole warps, with a neutral value in the idle lanes"));
    if (record->site->kind == SITE_REGISTER)
        return check_add_at_site(run, record, finding, say("read a local variable that nothing had written"), rest.text,
                                 say("a local variable or array starts with no value. Initialise it, as with `= {}`"));
    const check_buffer *buffer = run->by_tag[tag];
    if (buffer && buffer->bounds->pitch > 0 && record->words[0] % buffer->bounds->pitch >= buffer->bounds->row) {
        finding.status = KILN_ERROR_OUT_OF_BOUNDS;
        return check_add_at_site(run, record, finding, say("read %s, which is in the gap after a row", name.text),
                                 rest.text, check_advise_on_gap(run, buffer));
    }
    return check_add_at_site(run, record, finding,
                             say("%s %s, which nothing had written", check_verb(record->site->access), name.text),
                             rest.text, say("%s", advise_on_blank(run, tag)));
}

/* NaNs. */

static double value_of_half(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = exponent == 31 ? INFINITY
                       : exponent     ? ldexp(fraction + 1024, exponent - 25)
                                      : ldexp(fraction, -24);
    return bits >> 15 ? -magnitude : magnitude;
}

static double value_of(ptx_type type, uint64_t bits)
{
    double wide;
    float narrow;
    uint32_t low = (uint32_t)(type == PTX_F32 ? bits : bits << 16);
    memcpy(&wide, &bits, sizeof wide);
    memcpy(&narrow, &low, sizeof narrow);
    return type == PTX_F64 ? wide : type == PTX_F16 || type == PTX_F16X2 ? value_of_half((uint16_t)bits) : narrow;
}

static phrase show_operand(ptx_type type, uint64_t bits)
{
    return type == PTX_F16X2 || type == PTX_BF16X2 ? say("(%g, %g)", value_of(type, bits), value_of(type, bits >> 16))
                                                   : say("%g", value_of(type, bits));
}

static phrase show_arithmetic(const check_record *record)
{
    static const char *const operators[][2] = {{"add", "+"}, {"sub", "-"}, {"mul", "*"}, {"div", "/"}};
    const char *opcode = record->site->text;
    phrase operands[3];
    for (size_t i = 0; i < COUNT(operands); i++)
        operands[i] = show_operand(record->site->type, record->words[i]);
    for (size_t i = 0; i < COUNT(operators); i++)
        if (string_is(opcode, operators[i][0]))
            return say("%s %s %s", operands[0].text, operators[i][1], operands[1].text);
    if (string_is(opcode, "fma") || string_is(opcode, "mad"))
        return say("%s * %s + %s", operands[0].text, operands[1].text, operands[2].text);
    return say("%s(%s)", string_is(opcode, "lg2") ? "log2" : opcode, operands[0].text);
}

static kiln_status report_nan(check_run *run, const check_record *record)
{
    const char *maker = record->site->text;
    if (!word_is_among(bytes_of(maker), " add sub mul mad fma div sqrt rsqrt lg2 sin cos "))
        return check_add_at_site(
            run, record, (kiln_finding){KILN_ERROR_NOT_A_NUMBER}, say("made a NaN in %s", maker),
            ", and an output holds it",
            say("%s", string_starts(maker, "pow")
                          ? "a negative number has no fractional power. Guard against such a base"
                          : "there is no remainder of an infinity, or of a division by zero. Guard "
                            "against those"));
    return check_add_at_site(run, record, (kiln_finding){KILN_ERROR_NOT_A_NUMBER},
                             say("made a NaN of %s", show_arithmetic(record).text), ", and an output holds it",
                             say("no operand was a NaN. Guard against these values; an infinity comes from an overflow "
                                 "or a division by zero before, or from inside a function such as log or acos whose "
                                 "argument is outside its domain"));
}

kiln_status check_report_fault(check_run *run, const guard_site *site, const guard_fault *fault)
{
    check_record record = decode(site, fault);
    if (site->kind == SITE_ARITHMETIC)
        return fault->is_in_result ? report_nan(run, &record) : KILN_OK;
    if (record.words[1] == GUARD_WAS_USED)
        return report_use(run, &record, fault->tag);
    switch (site->kind) {
    case SITE_TRAP:
        return report_trap(run, &record);
    case SITE_WAIT:
        return report_wait(run, site);
    case SITE_BARRIER:
        return record.words[0] >= GUARD_STAYS_SHUT ? report_impassable(run, &record) : report_barrier(run, &record);
    case SITE_BLOCK_END:
        return report_block_end(run, &record);
    case SITE_MEETING:
        return report_meeting(run, &record);
    default:
        return check_report_access(run, &record);
    }
}
