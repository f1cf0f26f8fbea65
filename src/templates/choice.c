#include "templates/choice.h"

#include "base/lock.h"
#include "tune/recorded.h"
#include "tune/tuner.h"

typedef struct chooser {
    pthread_mutex_t first_use_mutex; /* one search at a time, so that threads with one call tune it once */
} chooser;

kiln_status chooser_create(kiln_template *tpl)
{
    NEED(tpl->chooser = NEW(&tpl->arena, chooser, 1));
    *tpl->chooser = (chooser){PTHREAD_MUTEX_INITIALIZER};
    return KILN_OK;
}

static kiln_status tune_call(kiln_template *tpl, const call *call, arguments given, CUstream stream)
{
    tuner tuner;
    ARENA(scratch);
    TRY(tuner_create(
        &tuner, &scratch, call, given, stream, tpl->tag,
        KILN_TUNE_DESC(.candidates = tpl->tune_candidates, .seconds = tpl->tune_seconds, .isolate = true)));
    TRY(tuner_search(&tuner));
    return tuner_finish(&tuner);
}

static kiln_status tune_at_first_use(choice *choice, kiln_template *tpl, const call *call, const arguments *given,
                                     CUstream stream)
{
    choice->is_provisional = !given;
    if (choice->is_provisional)
        return KILN_OK;
    LOCK(&tpl->chooser->first_use_mutex);
    TRY(tune_call(tpl, call, *given, stream));
    return recorded_find(&choice->point, &(double){0}, call, tpl->tag);
}

kiln_status choice_make(choice *choice, kiln_template *tpl, const call *call, const arguments *given, CUstream stream)
{
    if (choice->is_pinned || tpl->tuning == KILN_TUNE_OFF)
        return KILN_OK;
    double distance;
    TRY(recorded_find(&choice->point, &distance, call, tpl->tag));
    if (tpl->tuning == KILN_TUNE_FIRST_USE && distance > RECORD_REACH)
        return tune_at_first_use(choice, tpl, call, given, stream);
    return KILN_OK;
}

kiln_status choice_run(struct watch *watch, const plan *plan, CUstream stream, arguments given)
{
    (void)watch;
    return plan_run(plan, stream, given);
}
