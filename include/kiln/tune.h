/* Tuning a template for one call: each candidate is compiled, checked against a reference and timed, on copies of the
 * call's data, and the winner is recorded. kiln_tune_level has the ways to tune with no call of your own. */
#ifndef KILN_TUNE_H
#define KILN_TUNE_H

#include <kiln/template.h>

typedef enum kiln_verdict {
    KILN_VERDICT_OK,
    KILN_VERDICT_WRONG, /* its output is not the reference's */
    KILN_VERDICT_FAULT,
    KILN_VERDICT_TIMEOUT,
    KILN_VERDICT_COMPILE_ERROR,
    KILN_VERDICT_REFUSED /* it cannot be launched: too many threads, registers or bytes of shared memory */
} kiln_verdict;

/* "ok", "wrong", "fault", "timeout", "compile-error" or "refused". */
KILN_API const char *kiln_verdict_name(kiln_verdict verdict);

typedef struct kiln_candidate {
    const char *section;
    const kiln_setting *config;
    size_t config_count;
    kiln_verdict verdict;
    const char *message;                             /* why it is not ok; else "" */
    double ms;                                       /* of one run of all its passes; 0 unless it is ok */
    double compile_seconds;                          /* or to find it in the cache */
    double found_seconds;                            /* from the start of the search to its verdict */
    int registers, spill_bytes, static_shared_bytes; /* the most that one of its kernels has */
    bool is_finalist;                                /* it was timed again, in turn with the other finalists */
    bool is_resumed;                                 /* an interrupted search tried it */
    bool is_tie;                                     /* a finalist whose time cannot be told from the fastest's */
    double spread_ms;                                /* a finalist's: the range of the middle half of its times */
    const char *sizes;                               /* at which it was tried */
    double work; /* that one run achieves, by the contract's `work` line; the least `ms / work` wins. 0 with no line */
} kiln_candidate;

/* One of the calls at which a search over several sizes tried candidates. A candidate here may be NULL. */
typedef struct kiln_sample_result {
    const int64_t *sizes;         /* one for each of the result's `size_names` */
    const kiln_candidate *served; /* the one that the new records choose for these sizes */
    const kiln_candidate *best, *baseline;
    size_t winner; /* the index in the result's `winners` of the configuration that is served */
} kiln_sample_result;

typedef struct kiln_tune_result {
    const char *name;       /* the template's */
    const char *parameters; /* "T=float AXIS=0" */
    const char *sizes;      /* "rows=2776 cols=2080" */
    const char *device;
    bool is_emulated; /* the times then say nothing of any GPU */
    const char *strategy;
    uint64_t seed;
    uint64_t space_size;                     /* configurations in the sections that are open to the call */
    uint64_t allowed_count;                  /* of those, that the contract allows; see `is_allowed_estimated` */
    size_t planned_count;                    /* the most that this search will try */
    const kiln_candidate *const *candidates; /* those with a verdict, in the order in which the search chose them */
    size_t candidate_count;
    const kiln_candidate *best;     /* NULL where none is ok */
    const kiln_candidate *baseline; /* the default; NULL until it has a verdict */
    double seconds;
    bool is_complete;  /* every allowed configuration was tried */
    double optimum_ms; /* in a replay, the best time of the whole recording; else 0 */
    const char *doubt; /* why a wrong variant could well match the reference on this data; or NULL */
    bool is_recorded;
    const char *const *limits; /* a sentence for each way in which the record serves fewer calls than it might */
    size_t limit_count;

    /* Of a search over several sizes, once it has finished. `best` and `baseline` are then the first sample's. */
    const char *const *size_names;
    size_t size_count;
    const kiln_sample_result *const *samples;
    size_t sample_count;
    const kiln_candidate *const *winners; /* the configurations that were kept: at most eight */
    size_t winner_count;
    double worst_loss; /* over the samples, the largest ratio of the served time to the best time */
    /* An estimate of that ratio for sizes that were not sampled: each sample is served from the other samples' records
     * alone. The mean is geometric. Both are 0 where no size has a range. */
    double mean_unseen_loss, worst_unseen_loss;

    bool is_allowed_estimated;
    const char *work_unit;  /* "FLOP"; NULL where the contract has no `work` line */
    const char *uncompared; /* "STEPS, PAD": the names across whose values outputs were not compared; or NULL */
} kiln_tune_result;

KILN_API void kiln_tune_result_free(kiln_tune_result *result);

/* Reports of a search, for people to read; release each with free(). The text ranks the `shown` fastest candidates and
 * the default, and is empty where none is ok. The page is HTML with plots, no script and nothing to fetch. */
KILN_API kiln_status kiln_tune_result_text(char **text, const kiln_tune_result *result, size_t shown);
KILN_API kiln_status kiln_tune_result_page(char **page, const kiln_tune_result *result);

/* Called on the tuning thread after each verdict, and ten times a second. Return false to cancel. */
typedef bool kiln_progress_fn(void *user, const kiln_tune_result *so_far);

typedef struct kiln_tune_desc {
    size_t size;
    int candidates;       /* the most to try; default 256, or no limit with `seconds` or an exhaustive search */
    double seconds;       /* start no candidate after this long, compiling included; default no limit */
    double timeout;       /* seconds for one candidate to compile, and in a worker to run; default: generous */
    const char *strategy; /* docs/tuning.md lists them; default: exhaustive if the budget allows it */
    uint64_t seed;
    bool isolate;     /* fail where no worker process can run the candidates, rather than run them in this one */
    bool all_devices; /* share the candidates among this machine's GPUs of the same kind; implies `isolate` */
    bool cold_l2;     /* flush L2 before each timed launch */
    bool restart;     /* do not resume an interrupted search */
    const kiln_arg *expected; /* named arrays, on the host or the device, that outputs must equal */
    size_t expected_count;
    kiln_progress_fn *progress;
    void *progress_user;
    kiln_switch worker; /* KILN_OFF runs candidates in this process, each checked first; KILN_ON is `isolate` */
    /* Tunes for these sizes, on the call's data cut short or repeated. An entry is such as "rows=256..16384" or
     * "n=512,1024", or several of those with spaces between. Entries that name the same sizes are alternatives, and
     * others combine. `candidates` is then for one sample, and `seconds` for them all. */
    const char *const *sizes;
} kiln_tune_desc;
#define KILN_TUNE_DESC(...) KILN_DESC_(kiln_tune_desc, __VA_ARGS__)

/* Waits for the stream, tunes, records the winner unless the result has a `doubt`, and then runs the call once as
 * kiln_template_run does: the caller's buffers end as one launch leaves them. After a failure they are untouched;
 * `cancelled` leaves the search to be resumed. `result` may be NULL. Otherwise free it, after a failure too: it holds
 * what was tried, or is NULL, as it is for a call whose outputs are empty. */
KILN_API kiln_status kiln_template_tune(kiln_tune_result **result, kiln_template *tpl, kiln_stream stream,
                                        const kiln_tune_desc *desc, const kiln_arg *args, size_t count);
#define KILN_TUNE(result, tpl, stream, desc, ...) kiln_template_tune(result, tpl, stream, desc, KILN_ARGS(__VA_ARGS__))

/* The same search over the timings in a file of T4 results or a Kernel Tuner cache, with no device. `result` is as
 * kiln_template_tune's; its `seconds` are the search's own. */
KILN_API kiln_status kiln_tune_replay(kiln_tune_result **result, const char *path, const kiln_tune_desc *desc);

/* The same search in steps, so that many processes can share it. Each creates a tuner for the same call on the same
 * kind of device. One asks for candidates, is told their outcomes and finishes; any of them submits candidates and
 * collects outcomes. What passes between them is a number one way and a line of text the other. One thread uses a
 * tuner at a time. The template and the call's data stay as they are until it is destroyed. */
typedef struct kiln_tuner kiln_tuner;

KILN_API kiln_status kiln_tuner_create(kiln_tuner **tuner, kiln_template *tpl, kiln_stream stream,
                                       const kiln_tune_desc *desc, const kiln_arg *args, size_t count);
KILN_API void kiln_tuner_destroy(kiln_tuner *tuner);

#define KILN_NO_CANDIDATE UINT64_MAX

/* The next candidate, or KILN_NO_CANDIDATE. Many may be outstanding; ask again after each tell, since a search over
 * several sizes waits for all of one sample. It has ended once there is none to ask for and none outstanding. */
KILN_API kiln_status kiln_tuner_ask(uint64_t *candidate, kiln_tuner *tuner);

/* Has it compiled, checked and timed here, in the background. One for each core keeps this machine busy. */
KILN_API kiln_status kiln_tuner_submit(kiln_tuner *tuner, uint64_t candidate);

/* The outcome of a submitted candidate, valid until the next collect; NULL where none came within `seconds`. */
KILN_API kiln_status kiln_tuner_collect(const char **outcome, kiln_tuner *tuner, double seconds);

/* An outcome from a tuner for another source, size or device is refused. */
KILN_API kiln_status kiln_tuner_tell(kiln_tuner *tuner, const char *outcome);

/* What has been told so far; valid until the tuner is next used. */
KILN_API const kiln_tune_result *kiln_tuner_get_result(kiln_tuner *tuner);

/* Abandons what is outstanding, times the finalists here and records the winner. It launches nothing on the caller's
 * buffers. `result` is as kiln_template_tune's. The tuner can then only be destroyed. */
KILN_API kiln_status kiln_tuner_finish(kiln_tune_result **result, kiln_tuner *tuner);

#endif
