/* One checked launch, as its steps see it. */
#pragma once

#include "check/rewrite/map.h"
#include "runtime/launch.h"

/* From sm_80, the driver puts this many bytes of its own before a block's shared memory. */
enum { RESERVED_SHARED = 1024 };

/* Of each part of the table and of the shadow. */
enum { PART_ALIGNMENT = 16 };

/* How a buffer's bounds are known. */
typedef enum size_basis {
    BASIS_NONE, /* it is not device memory */
    BASIS_SHAPE,
    BASIS_ALLOCATION,
    BASIS_NUMBER, /* it may be no address at all, so what comes from it counts as untraced */
} size_basis;

/* The memory behind a pointer among the arguments. */
typedef struct check_buffer {
    uint32_t parameter, offset; /* the offset is within a struct */
    CUdeviceptr pointer;
    size_basis basis;
    guard_span span, allocation;
    size_t element_size; /* 0 where it is not known */
    bool must_fill;
    const buffer_bounds *bounds; /* never NULL */
} check_buffer;

typedef struct check_output {
    const check_buffer *buffer;
    guard_marks marks;
    size_t marks_offset, marks_size; /* within the device memory that is cleared; whole words */
} check_output;

/* Global memory that has a shadow. */
typedef struct check_region {
    guard_region device; /* whose cells are known once the shadow is allocated */
    guard_usage usage;
    bool needs_backup;
    CUdeviceptr backup; /* its bytes from before the launch, for a replay; or 0 */
} check_region;

typedef struct check_run {
    arena *arena;
    kiln_context *context;
    const launch *launch;
    const kiln_kernel_info *info;
    CUstream stream;
    void **values;
    const buffer_bounds *bounds; /* or NULL */
    const loaded_code *code;     /* the kernel's, or its replay's */
    guard_map map;
    const guard_kernel *guarded;
    CUfunction twin;
    int static_shared;
    size_t stack_bytes; /* for guard_table; 0 where the kernel does not recurse */

    LIST(check_buffer) buffers;
    const check_buffer **by_tag; /* NULL for a variable, and for what is not this kernel's */
    LIST(check_output) outputs;
    LIST(guard_span) known;
    LIST(guard_span) reached;     /* the part of that which pointers lead to */
    const char *why_open;         /* why `known` holds nearly every address, or NULL */
    LIST(guard_span) allocations; /* `known` before it was opened up, where the kernel has `free` */
    LIST(guard_tensor) tensors;
    LIST(guard_handle) handles;
    guard_heap heap;

    guard_shadow shadow; /* zero for none */
    LIST(check_region) regions;
    unsigned cluster[3];   /* as the shadow numbers blocks: all 1 unless they work together */
    unsigned shared_bytes; /* the twin's dynamic shared memory, which may hold a part of the shadow */

    CUdeviceptr device; /* the table, followed by all else that the launch needs but the shadow */
    guard_table *table; /* the host's copy */
    size_t outputs_offset, regions_offset, faults_offset;

    LIST(kiln_finding) findings;

    CUstream given_stream; /* where it `may_leave`, the application's; `stream` is then the check's own */
    bool is_behind; /* its stream may be held up by a kernel that waits for the host, so nothing may wait for that */
    bool may_leave, is_late; /* the launch may return before its kernel ends; it has */

    bool has_cells;   /* without them, a shadow serves only to watch barriers */
    bool has_skipped; /* some access */
    bool has_stopped; /* some thread, for what it did after that */
} check_run;

#define STATE_ONCE(run, warning, where, ...)                                                \
    (launch_is_first_warning((run)->launch->kernel, warning)                                \
         ? log_warning(&(run)->context->settings.logger, "not-checked", where, __VA_ARGS__) \
         : (void)0)

static inline size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

/* Adds a part of `bytes` to some memory that has `*size` so far, and gives the part's offset. */
static inline size_t place_part(size_t *size, uint64_t bytes)
{
    size_t offset = *size;
    *size += round_up(bytes, PART_ALIGNMENT);
    return offset;
}

/* launch.c */

/* Reads `code`'s map, and finds the buffers and the twin. `*obstacle` says why the twin cannot run, or is NULL. */
kiln_status check_prepare(const char **obstacle, check_run *run);

/* How many blocks of the twin fit on a multiprocessor with that much dynamic shared memory; 0 if it cannot run. */
kiln_status check_count_resident(int *resident, const check_run *run, size_t shared_bytes);

kiln_status check_queue_twin(const check_run *run);

/* Queues one of the module's helper kernels, with threads enough for `items`. */
kiln_status check_queue_helper(const check_run *run, const char *name, uint64_t items, void **values);

/* Waits for the stream. `to` is NULL where memory ran out. */
kiln_status check_download(void *to, const check_run *run, CUdeviceptr from, size_t size);

/* Reads the table back, and adds what each site recorded. */
kiln_status check_collect_faults(check_run *run);

/* Waits for the twin, and adds all its findings. */
kiln_status check_collect(check_run *run);

/* late.c */

/* Sets `is_behind`, before anything waits for the stream. */
kiln_status check_note_if_behind(check_run *run);

/* Before the shadow is made, sets `may_leave` if the launch may have to return while its kernel runs. */
kiln_status check_allow_leaving(check_run *run);

/* Once the twin is queued, waits for a while if it may be waiting for the host. Where `*has_left` is set, another
 * thread has taken over the run and its arena. */
kiln_status check_leave_if_waiting(bool *has_left, check_run *run);

/* memo.c */

/* What a context's checked launches learn for the later ones. */
typedef struct check_memo {
    /* A heap that is in use never moves, and its ends are easiest to find before it fills. The second is set last. */
    _Atomic uint64_t heap_start, heap_end;
    atomic_uint missed_handle; /* the highest that a list of textures and surfaces has lacked */
} check_memo;

kiln_status check_get_memo(check_memo **memo, kiln_context *context);

/* table.c */

/* Fills `outputs`, `device` and `table`, and queues all that the twin must find in device memory. */
kiln_status check_upload_table(check_run *run);

/* After the twin: adds the elements that are unwritten, and keeps for later passes which of the scratch are written. */
kiln_status check_queue_counters(const check_run *run);
kiln_status check_collect_unwritten(check_run *run);
kiln_status check_keep_history(const check_run *run);

/* shadow.c */

/* Fills `shadow`, `has_cells`, `regions` and `shared_bytes`, and queues the clearing. Where the shadow cannot be all
 * that the level of checking needs, `*obstacle` says why; else it is NULL. */
kiln_status check_make_shadow(const char **obstacle, check_run *run);

/* The region that holds an address, or NULL. */
const check_region *check_find_region(const check_run *run, CUdeviceptr address);

/* The block that has a number in the shadow's stamps, counted along x, then y, then z. */
uint64_t check_block_numbered(const check_run *run, uint64_t number);

/* shadow_memory.c */

/* Device memory until `run->arena` is freed. Fails with `out-of-device-memory`. */
kiln_status check_take_memory(CUdeviceptr *address, const check_run *run, size_t size);

/* Where the memory is that the context keeps for its next shadow, or 0. The next launch may free that. */
kiln_status check_find_kept(CUdeviceptr *start, kiln_context *context);

/* replay.c */

/* Queues the backups that undoing the launch would need. */
kiln_status check_save_regions(const check_run *run);

/* Where the launch met suspect values, undoes it, runs it again with taints, and adds the findings of that. */
kiln_status check_judge_suspects(check_run *run);

/* buffers.c */

/* Fills `buffers` and `by_tag`. What must not be launched becomes findings. */
kiln_status check_find_buffers(check_run *run);

/* Whether an origin is among this kernel's parameters. */
bool check_is_own_origin(const check_run *run, const guard_origin *origin);

/* The origin of eight bytes among the kernel's parameters, or NULL. */
guard_origin *check_origin_at(const check_run *run, uint32_t parameter, uint32_t offset);

/* The allocation that holds an address, or an empty span. */
guard_span check_find_allocation(const kiln_context *context, CUdeviceptr address);

/* Whether the address is in ordinary memory that the process has used. */
bool check_is_host_memory(CUdeviceptr address);

/* tensors.c */

/* Before the buffers are found, gives an origin to each pointer among the arguments that may be a tensor's. */
kiln_status check_add_tensor_origins(check_run *run);

/* After that, fills `tensors`. */
kiln_status check_list_tensors(check_run *run);

/* Whether the kernel uses tensor maps, and the driver lays them out as cuda/tensor_map.h says. Needs `device`. */
bool check_knows_tensor_maps(const check_run *run);

/* handles.c */

/* Fills `handles`. */
kiln_status check_list_handles(check_run *run);

/* For a handle that a kernel was refused: whether it is that of such an object after all. Later lists then have it. */
bool check_has_missed_handle(const check_run *run, uint32_t value, bool is_surface);

/* heap.c */

/* Fills `heap`, unless neither this kernel nor any before it uses that. */
kiln_status check_find_heap(check_run *run);

/* known_memory.c */

/* Whether a pointer could be among the argument's bytes, or those that it points to. */
bool check_may_hold_pointers(const kiln_parameter *parameter);

/* Fills `known`, `reached` and `allocations`. If some memory may have been missed, `known` is opened up to every
 * address that could be in an allocation, and `why_open` gives the reason. */
kiln_status check_find_known(check_run *run);

/* report.c; each report adds a finding. */

/* Hands the findings on, and fails with them. KILN_OK where there are none. */
kiln_status check_conclude(check_run *run);

location check_locate(const check_run *run, const guard_site *site);

/* report_site.c */

kiln_status check_report_fault(check_run *run, const guard_site *site, const guard_fault *fault);

/* report_race.c */

kiln_status check_report_races(check_run *run);

/* report_unwritten.c */

/* `marks` is a copy of the output's. It adds nothing if only padding is unwritten. */
kiln_status check_report_unwritten(check_run *run, const check_output *output, const unsigned char *marks);

/* For an output of a launch with no blocks. */
kiln_status check_report_untouched(check_run *run, const check_buffer *buffer);
