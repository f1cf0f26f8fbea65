#include "compile/absent_macro.h"

#include "compile/absent_header.h"
#include "compile/header_macros.h"
#include "compile/system_header.h"
#include "source/condition.h"
#include "source/options.h"

/* How the macros start that nvcc has from gcc and the C library, and that Kiln's own C headers lack. */
static const char implicit_macros[] =
    " _GLIBCXX __GLIBC __GNU_LIBRARY__ _GNU_SOURCE _DEFAULT_SOURCE _POSIX _XOPEN __USE_GNU __USE_ISOC __USE_MISC "
    "__USE_POSIX __USE_XOPEN _ASSERT_H _CTYPE_H _FEATURES_H _MATH_H _STDDEF_H _STDIO_H _STDLIB_H _STRING_H _TIME_H "
    "_LP64 __ELF__ __VERSION__ __GXX_ABI __GXX_EXPERIMENTAL __GCC_ __STDC_IEC_ __STDCPP_THREADS__ __SIZEOF_ __FLT_ "
    "__DBL_ __LDBL_ __INT8_ __INT16_ __INT32_ __INT64_ __UINT __INTPTR_ __INTMAX_ __SIZE_MAX__ __PTRDIFF_ __WCHAR_ "
    "__FLOAT_WORD_ORDER __BIGGEST_ALIGNMENT__ __CHANNEL_DESCRIPTOR_H__ __DRIVER_FUNCTIONS_H__ CUDA_IPC_HANDLE_SIZE "
    "CLOCK_MONOTONIC CLOCK_REALTIME FD_SETSIZE FOPEN_MAX HOST_NAME_MAX IOV_MAX MB_LEN_MAX PIPE_BUF TMP_MAX HUGE_VALL "
    "MATH_ERR math_errhandling CHAR_WIDTH INT_WIDTH LONG_WIDTH LLONG_WIDTH M_PIl M_El "
    "LDBL_ WCHAR_M WINT_M SIG_ATOMIC_M SCNd SCNi SCNu SCNx PRIdFAST PRIuFAST PRIdLEAST PRIuLEAST "
#ifdef __x86_64__
    "__amd64 __MMX__ __SSE__ __SSE2__ "
#else
    "__ARM_NEON __ARM_ARCH "
#endif
    ;

/* How the macros of the well-known host headers start, for where those are not installed. */
static const char library_macros[] =
    " __cpp_lib_ EDOM EINVAL ENOMEM ERANGE O_RD O_WR SIGINT SIGKILL PTHREAD_ EXIT_WAIVED COMMON_HELPER_ "
    "checkCudaErrors MPI_ MPICH OMPI_ OPEN_MPI TORCH_ AT_ C10_ CV_ OPENCV_ PY_ PYBIND11_ GL_ GLEW_ GLUT_ MATLAB_ "
    "CUBLAS_ CUDNN_ CUPTI_ CURAND_ CUSOLVER_ CUSPARSE_ NCCL_ NPP_ NVML_ NVTX_ THRUST_ ";

/* How the macros start that the C++ library takes from C's headers, besides those of macro_may_be_the_systems. */
static const char standard_macros[] = " E errno ATOMIC_ CLONE_ CPU_ FE_ LC_ PTHREAD_ SA_ SCHED_ SIG WEOF va_ ";

/* The headers that were left out up to some place in the unit. Those of the toolkit and of the C++ library are large,
 * so they are read only once a name could be theirs. */
typedef struct header_search {
    device_source *device;
    arena *scratch;
    header_macros of_toolkit, of_host;
    strings unread_of_toolkit, unread_of_host, unread_standard;
    const char *unknown;     /* the spelling of the first that is nowhere, and so may define anything */
    const char *uninstalled; /* the name of the first that is well known, and is not on this machine */
} header_search;

/* Where nvcc may get a macro from. */
typedef struct macro_origin {
    const char *reason; /* as in macro_need */
    const char *toolkit_header;
} macro_origin;

static kiln_status note_include(header_search *search, const unit_event *include)
{
    const device_source *device = search->device;
    const char *unknown = absent_header_if_unknown(device, include), *name;
    search->unknown = search->unknown ? search->unknown : unknown;
    if (unknown ||
        (!table_find(&device->absent.names, include->name) && !system_header_replaces_a_library(include->name)))
        return KILN_OK;
    NEED(name = arena_copy(search->scratch, include->name.data, include->name.size));
    strings *unread = header_is_in_the_toolkit(device->toolkit, name) ? &search->unread_of_toolkit
                      : strpbrk(name, "./")                           ? &search->unread_of_host
                                                                      : &search->unread_standard;
    NEED(PUSH(search->scratch, unread, name));
    return KILN_OK;
}

static kiln_status read_headers(header_search *search, header_macros *macros, strings *unread)
{
    for (size_t i = 0; i < unread->count; i++) {
        bool is_found;
        TRY(header_macros_add(&is_found, macros, unread->items[i]));
        if (!is_found && !search->uninstalled)
            search->uninstalled = unread->items[i];
    }
    unread->count = 0;
    return KILN_OK;
}

/* No header of the host's sets these. */
static bool is_the_compilers_or_the_users(bytes name)
{
    return macro_is_a_platforms(name) || bytes_is(name, "NDEBUG") ||
           word_starts_among(name, " KILN_ __CUDACC __CUDA_ARCH __has_ ");
}

/* C's <math.h> has these as macros, and C++ takes them away again. */
static bool is_a_macro_only_in_c(bytes name)
{
    return word_is_among(name, " isinf isnan isfinite isnormal signbit fpclassify ");
}

/* Leaves `origin->reason` NULL where nvcc surely lacks the macro too. */
static kiln_status find_origin(macro_origin *origin, header_search *search, const unit_event *query)
{
    const device_source *device = search->device;
    bytes name = query->name;
    *origin = (macro_origin){0};
    if (options_undefine(device->written.options, name))
        return KILN_OK;
    /* A library that supports NVRTC expects to find no host. */
    if (word_starts_among(name, implicit_macros) && (query->span.file == 0 || !device->knows_nvrtc))
        origin->reason = "nvcc has from the host's compiler or C library. NVRTC lacks it:";
    if (origin->reason || is_the_compilers_or_the_users(name) || is_a_macro_only_in_c(name))
        return KILN_OK;

    if (macro_may_be_the_systems(name)) {
        TRY(read_headers(search, &search->of_toolkit, &search->unread_of_toolkit));
        origin->toolkit_header = table_find(&search->of_toolkit.origins, name);
    }
    if (macro_may_be_the_systems(name) || word_starts_among(name, standard_macros))
        TRY(read_headers(search, &search->of_host, &search->unread_standard));
    TRY(read_headers(search, &search->of_host, &search->unread_of_host));
    const char *header = origin->toolkit_header ? origin->toolkit_header : table_find(&search->of_host.origins, name);
    if (!header && word_starts_among(name, library_macros))
        header = search->uninstalled;
    if (header)
        NEED(origin->reason =
                 arena_format(device->arena, "<%s> may define. That header is left out as the host's:", header));
    else if (search->unknown && !word_starts_among(name, " __CUDA __NV __cpp_ "))
        NEED(origin->reason = arena_format(
                 device->arena, "%s may define. That header cannot be found: give its folder with -I, or else",
                 search->unknown));
    return KILN_OK;
}

/* What identifies a query in every reading of the source. NULL where memory ran out. */
static const char *key_of(arena *arena, const unit_event *query)
{
    return arena_format(arena, "%u %u %.*s", query->span.file, query->span.start, BYTES_ARGS(query->name));
}

/* Puts a macro_origin in `origins` for each query that has one, and adds its name to `defines` as unknown. */
static kiln_status list_origins(table *origins, strings *defines, header_search *search, const unit *unit)
{
    arena *scratch = search->scratch;
    for (const unit_event *event = unit->events.items; event < unit->events.items + unit->events.count; event++) {
        macro_origin origin = {0}, *kept;
        const char *key, *name;
        if (event->kind == EVENT_INCLUDE)
            TRY(note_include(search, event));
        else if (event->kind == EVENT_QUERY)
            TRY(find_origin(&origin, search, event));
        if (!origin.reason)
            continue;
        NEED((key = key_of(scratch, event)) && (kept = arena_copy(scratch, &origin, sizeof origin)));
        NEED(table_put(origins, scratch, bytes_of(key), kept));
        NEED((name = arena_copy(scratch, event->name.data, event->name.size)) && PUSH(scratch, defines, name));
    }
    return KILN_OK;
}

/* Only the toolkit's macros can be supplied: any other header could change with no change in the cache's key. */
static kiln_status supply(header_search *search, const char *header, bytes name)
{
    device_source *device = search->device;
    const char *value, *earlier = table_find(&device->absent.additions, bytes_of(header));
    char *lines;
    TRY(header_macros_find_number(&value, search->scratch, &search->of_toolkit, name));
    if (!value)
        return KILN_OK;
    NEED(lines = arena_format(search->scratch, "#ifndef %.*s\n#define %.*s %s\n#endif\n", BYTES_ARGS(name),
                              BYTES_ARGS(name), value));
    if (earlier && strstr(earlier, lines))
        return KILN_OK;
    NEED(lines = arena_format(device->arena, "%s%s", earlier ? earlier : "", lines));
    NEED(table_put(&device->absent.additions, device->arena, bytes_of(header), lines));
    return KILN_OK;
}

/* A place in a file, from which the line of a place nearby is quickly counted. */
typedef struct line_cursor {
    uint32_t offset;
    int lines_before;
} line_cursor;

static int line_at(line_cursor *cursor, const char *text, uint32_t offset)
{
    const char *from = text + cursor->offset, *to = text + offset;
    cursor->lines_before += to < from ? -count_lines(to, from) : count_lines(from, to);
    cursor->offset = offset;
    return cursor->lines_before + 1;
}

kiln_status absent_macros_find(device_source *device, const unit *unit, strings defines)
{
    ARENA(scratch);
    header_search search = {device, &scratch, {{&scratch}, device->toolkit->include_dirs}, {{&scratch}}};
    table origins = {0};
    for (size_t i = 0; i < device->host_folders.count; i++)
        NEED(PUSH(&scratch, &search.of_host.folders, device->host_folders.items[i]));
    for (size_t i = 0; i < device->toolkit->include_dirs.count; i++) /* for what others have put there */
        NEED(PUSH(&scratch, &search.of_host.folders, device->toolkit->include_dirs.items[i]));
    defines.capacity = defines.count; /* so that the caller's list stays as it is */
    TRY(list_origins(&origins, &defines, &search, unit));
    if (origins.count == 0)
        return KILN_OK;

    /* With those macros unknown, both branches of each such #if are read. */
    struct unit both;
    host_code host;
    unit_queries queries;
    line_cursor *cursors;
    TRY(unit_read(&both, &scratch, &device->written, defines));
    TRY(host_code_read(&host, &scratch, &both));
    TRY(host_code_leave_out(&(source){0}, &host, device->instances));
    TRY(host_code_list_queries(&queries, &scratch, &host));
    NEED(cursors = NEW(&scratch, line_cursor, device->written.files.count));
    for (size_t i = queries.count; i-- > 0;) {
        const unit_event *query = queries.items[i];
        const source_file *file = &device->written.files.items[query->span.file];
        const char *key;
        NEED(key = key_of(&scratch, query));
        const macro_origin *origin = table_find(&origins, bytes_of(key));
        if (!origin)
            continue;
        if (origin->toolkit_header)
            TRY(supply(&search, origin->toolkit_header, query->name));
        int line = line_at(&cursors[query->span.file], file->text.data, query->span.start);
        TRY(macro_needs_add(&device->absent.needs, device->arena, file->name, line, query->name, origin->reason));
    }
    return KILN_OK;
}
