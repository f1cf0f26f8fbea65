/* What went wrong with a texture, a surface or `free`. */
#include "check/launch/report.h"

#define PASS_THE_OBJECT(function) \
    "pass the handle that " function " gave in this context, and keep it and its memory until the launch has ended"

static kiln_status report_invalid(check_run *run, const check_record *record, phrase what, const char *advice)
{
    return check_add_at_site(run, record, (kiln_finding){KILN_ERROR_INVALID_ARGUMENT}, what, "", say("%s", advice));
}

static kiln_status report_beyond(check_run *run, const check_record *record, const char *unit, const char *whole)
{
    kiln_finding finding = {KILN_ERROR_OUT_OF_BOUNDS, .element = (int32_t)record->words[2],
                            .length = (int64_t)(record->words[2] >> 32)};
    return check_add_at_site(
        run, record, finding,
        say("%s %s %" PRId64 " of %s, which has %" PRId64, check_verb(record->site->access), unit, finding.element,
            whole, finding.length),
        "", say("test the coordinates, of which x counts bytes; or give the access cudaBoundaryModeZero or Clamp"));
}

kiln_status check_report_handle(check_run *run, const check_record *record)
{
    uint64_t detail = record->words[2];
    bool is_of_surface = record->words[0] == GUARD_NO_SURFACE;
    if ((is_of_surface || record->words[0] == GUARD_NO_TEXTURE) &&
        check_has_missed_handle(run, (uint32_t)detail, is_of_surface))
        return check_add_at_site(
            run, record, (kiln_finding){KILN_ERROR_LIMIT},
            say("used the handle %" PRIu64 ", which the check had not listed, so that access was skipped", detail), "",
            say("the handle is right. Launch the kernel again, or pass the handle as an argument"));
    switch (record->words[0]) {
    case GUARD_NO_TEXTURE:
        return report_invalid(run, record, say("used %" PRIu64 " as a texture, and there is no such object", detail),
                              PASS_THE_OBJECT("cudaCreateTextureObject"));
    case GUARD_NO_SURFACE:
        return report_invalid(run, record, say("used %" PRIu64 " as a surface, and there is no such object", detail),
                              PASS_THE_OBJECT("cudaCreateSurfaceObject"));
    case GUARD_SURFACE_IS_MISALIGNED:
        return check_add_at_site(run, record, (kiln_finding){KILN_ERROR_MISALIGNED},
                                 say("%s %" PRIu64 " bytes at byte %d of a surface's row",
                                     check_verb(record->site->access), detail >> 32, (int32_t)detail),
                                 "", say("a surface's x counts bytes. Multiply the column by the element's size"));
    case GUARD_BEYOND_ROW:
        return report_beyond(run, record, "at byte", "a surface's row");
    case GUARD_BEYOND_HEIGHT:
        return report_beyond(run, record, "row", "a surface");
    case GUARD_BEYOND_DEPTH:
        return report_beyond(run, record, "layer", "a surface");
    case GUARD_NOT_FROM_MALLOC:
        return report_invalid(
            run, record, say("freed a pointer that did not come from malloc"),
            "a kernel can free only what a kernel's malloc or new gave. The host frees what it allocated");
    case GUARD_NO_BLOCK:
        return report_invalid(run, record, say("freed a pointer that is not to an allocated block"),
                              "an earlier launch may have freed it, or it may point inside a block");
    default:
        return report_invalid(run, record, say("freed a block that had been freed already"),
                              "let one thread free it, once. A block that threads share needs a barrier before that");
    }
}
