/* A context: one device, the compiler and the cache. Everything made from it may be used from many threads.
 *
 * Descriptors begin with their own size and grow only at the end; zero means the default, and so does a NULL
 * descriptor. A field wins over the environment variable named beside it. Kiln copies what it keeps. */
#ifndef KILN_CONTEXT_H
#define KILN_CONTEXT_H

#include <kiln/check.h>

#define KILN_VERSION "0.2.0"

/* The version of the library that is running. */
KILN_API const char *kiln_version(void);

#define KILN_DESC_(type, ...) (&(const type){.size = sizeof(type), __VA_ARGS__})

/* A list of strings for a descriptor: `.defines = KILN_LIST("T=float", "N=16")`. Lists end with NULL. */
#define KILN_LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct kiln_context kiln_context;

/* A setting that is on or off. KILN_BOUNDS_ONLY is for `check` alone: the quick check, of bounds and unwritten outputs.
 */
typedef enum kiln_switch { KILN_DEFAULT, KILN_OFF, KILN_ON, KILN_BOUNDS_ONLY } kiln_switch;

typedef enum kiln_tune_level {
    KILN_TUNE_DEFAULT,   /* $KILN_TUNE, else KILN_TUNE_RECORDED */
    KILN_TUNE_OFF,       /* the contract's defaults */
    KILN_TUNE_RECORDED,  /* the nearest record that suits the call, else the defaults; never tunes */
    KILN_TUNE_FIRST_USE, /* a call that no record serves tunes first */
    KILN_TUNE_ONLINE     /* calls are served with the best so far while a few of them try others */
} kiln_tune_level;

/* Asked about fifty times a second while a call waits for a compile or for the device, on the thread that waits, which
 * may be one of Kiln's. Returning true ends that call with `cancelled`. What the device was given still runs. */
typedef bool kiln_interrupt_fn(void *user);

typedef struct kiln_context_desc {
    size_t size;
    int device;                 /* an ordinal; with 0, the caller's current CUDA context comes first if there is one */
    bool ignore_current;        /* use device 0 even where a context is current */
    const char *architecture;   /* such as "sm_90": load no driver, and compile without launching */
    const char *driver;         /* $KILN_DRIVER: a library, or "emulator" */
    const char *nvrtc;          /* $KILN_NVRTC: a library, or "none" */
    const char *cache_dir;      /* $KILN_CACHE_DIR: a folder, or "off" */
    uint64_t cache_max_size;    /* $KILN_CACHE_MAX_SIZE, in bytes */
    const char *records_dir;    /* $KILN_RECORDS_DIR: a folder, or "off" */
    const char *const *bundles; /* $KILN_BUNDLE: files to look in first */
    const char *capture_dir;    /* $KILN_CAPTURE: where each template's first call is saved, or "off" */
    const char *manifest;       /* $KILN_MANIFEST: a file that lists the variants used, or "off" */
    const char *worker;         /* $KILN_WORKER: the worker program, or "off" to compile in this process */
    int jobs;                   /* $KILN_JOBS: compiles at once; default: the cores that this process may use */
    kiln_switch check;          /* $KILN_CHECK: run every launch checked */
    kiln_tune_level tuning;     /* $KILN_TUNE */
    kiln_log_level log_level;   /* $KILN_LOG */
    kiln_log_fn *log;           /* default: write to stderr */
    void *log_user;
    kiln_finding_fn *on_finding; /* hears what checked launches find */
    void *finding_user;
    kiln_interrupt_fn *interrupt; /* default: a wait cannot be ended */
    void *interrupt_user;
    double compile_seconds;  /* $KILN_COMPILE_SECONDS: the most for one compile; default 600 */
    uint64_t compile_memory; /* $KILN_COMPILE_MEMORY, in bytes; default: half the machine's, and at most 16 GiB */
} kiln_context_desc;
#define KILN_CONTEXT_DESC(...) KILN_DESC_(kiln_context_desc, __VA_ARGS__)

/* No call changes the thread's current CUDA context. A context adopted from the caller must outlive Kiln's. */
KILN_API kiln_status kiln_context_create(kiln_context **context, const kiln_context_desc *desc);

/* Destroy the context's modules, templates, streams and events first. Memory from kiln_memory_alloc is freed
 * with it. Like every destroy function, it takes NULL. */
KILN_API void kiln_context_destroy(kiln_context *context);

/* A device's properties. A context with only an architecture has those of a typical GPU of that kind. */
typedef struct kiln_device_info {
    const char *name;
    const char *architecture; /* "sm_90" */
    int compute_capability;   /* 90 */
    int ordinal;              /* -1 with no device */
    int device_count;         /* on this machine */
    int driver_version;       /* the newest CUDA that the driver runs: 13000 */
    const char *driver;       /* the library in use; "" with no device */
    uint64_t memory_bytes;
    int multiprocessors;
    int clock_khz;
    int l2_bytes;
    int max_threads_per_block;
    int max_threads_per_multiprocessor;
    int max_registers_per_block;
    int max_shared_bytes; /* for one block, static and dynamic together */
    kiln_dim max_block;
    kiln_dim max_grid;
    bool is_emulated; /* its times are then no GPU's */
} kiln_device_info;

/* Info structs belong to their handle, last as long as it does, and grow only at the end. */
KILN_API const kiln_device_info *kiln_context_get_device(const kiln_context *context);

typedef struct kiln_compiler_info {
    const char *nvrtc;        /* the library's path */
    int version;              /* 13000 */
    const char *headers;      /* the toolkit's include folder, or "" where none was found */
    const int *architectures; /* that it compiles for: 75, 80, ... */
    size_t architecture_count;
    const char *mismatch; /* why it does not suit the context's GPU or driver, and the cure; or "" */
} kiln_compiler_info;

/* Loads NVRTC to ask it; `no-compiler` says where Kiln looked and how to get one. */
KILN_API kiln_status kiln_context_get_compiler(const kiln_compiler_info **info, kiln_context *context);

/* Where compiled code came from. */
typedef enum kiln_origin {
    KILN_ORIGIN_MISS, /* compiled by this process or its workers */
    KILN_ORIGIN_HIT,  /* the cache, in memory or on disk */
    KILN_ORIGIN_BUNDLE,
    KILN_ORIGIN_OFF /* compiled with the disk cache off, or given as PTX or cubin */
} kiln_origin;

/* "miss", "hit", "bundle" or "off". */
KILN_API const char *kiln_origin_name(kiln_origin origin);

/* How many times the context has been given code from that origin. */
KILN_API uint64_t kiln_context_count(const kiln_context *context, kiln_origin origin);

#endif
