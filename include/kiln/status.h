/* How Kiln fails and speaks. It never exits or aborts, and prints only through a log callback. */
#ifndef KILN_STATUS_H
#define KILN_STATUS_H

#ifdef __cplusplus
#define KILN_API extern "C" __attribute__((visibility("default")))
#else
#define KILN_API __attribute__((visibility("default")))
#endif

/* Each status, and the id that ends its diagnostic. The list grows only at the end. */
#define KILN_STATUSES(X)                                       \
    X(KILN_OK, "ok")                                           \
    X(KILN_ERROR_INVALID_ARGUMENT, "invalid-argument")         \
    X(KILN_ERROR_OUT_OF_MEMORY, "out-of-memory")               \
    X(KILN_ERROR_FILE, "file-error")                           \
    X(KILN_ERROR_BAD_FORMAT, "bad-format")                     \
    X(KILN_ERROR_NEWER_FORMAT, "newer-format")                 \
    X(KILN_ERROR_LIMIT, "limit-exceeded")                      \
    X(KILN_ERROR_COMPILE, "compile-error")                     \
    X(KILN_ERROR_BAD_CONTRACT, "bad-contract")                 \
    X(KILN_ERROR_HOST_CODE, "host-code")                       \
    X(KILN_ERROR_UNKNOWN_KERNEL, "unknown-kernel")             \
    X(KILN_ERROR_AMBIGUOUS_KERNEL, "ambiguous-kernel")         \
    X(KILN_ERROR_UNKNOWN_PARAMETER, "unknown-parameter")       \
    X(KILN_ERROR_UNKNOWN_VARIABLE, "unknown-variable")         \
    X(KILN_ERROR_UNKNOWN_OPTION, "unknown-option")             \
    X(KILN_ERROR_UNKNOWN_ARCHITECTURE, "unknown-architecture") \
    X(KILN_ERROR_NO_COMPILER, "no-compiler")                   \
    X(KILN_ERROR_NO_DEVICE, "no-device")                       \
    X(KILN_ERROR_DRIVER, "driver-error")                       \
    X(KILN_ERROR_DEVICE_MEMORY, "out-of-device-memory")        \
    X(KILN_ERROR_FAULT, "kernel-fault")                        \
    X(KILN_ERROR_ARGUMENT_COUNT, "argument-count")             \
    X(KILN_ERROR_ARGUMENT_TYPE, "argument-type")               \
    X(KILN_ERROR_SHAPE_MISMATCH, "shape-mismatch")             \
    X(KILN_ERROR_BLOCK_TOO_LARGE, "block-too-large")           \
    X(KILN_ERROR_GRID_TOO_LARGE, "grid-too-large")             \
    X(KILN_ERROR_SHARED_TOO_LARGE, "shared-too-large")         \
    X(KILN_ERROR_UNUSED_DIMENSION, "unused-dimension")         \
    X(KILN_ERROR_NO_SHARED_MEMORY, "no-shared-memory")         \
    X(KILN_ERROR_OUT_OF_BOUNDS, "out-of-bounds")               \
    X(KILN_ERROR_UNWRITTEN_OUTPUT, "unwritten-output")         \
    X(KILN_ERROR_BUFFER_TOO_SMALL, "buffer-too-small")         \
    X(KILN_ERROR_NOT_DEVICE_MEMORY, "not-device-memory")       \
    X(KILN_ERROR_MISALIGNED, "misaligned-access")              \
    X(KILN_ERROR_OVERLAP, "overlapping-buffers")               \
    X(KILN_ERROR_NO_VARIANT, "no-valid-variant")               \
    X(KILN_ERROR_WORKER, "worker-error")                       \
    X(KILN_ERROR_CANCELLED, "cancelled")                       \
    X(KILN_ERROR_STRIDES, "unsupported-strides")               \
    X(KILN_ERROR_READ_ONLY, "read-only-output")                \
    X(KILN_ERROR_COMPILER_DIED, "compiler-died")               \
    X(KILN_ERROR_VARIABLE_MISMATCH, "variable-mismatch")       \
    X(KILN_ERROR_DATA_RACE, "data-race")                       \
    X(KILN_ERROR_DIVERGENT_BARRIER, "divergent-barrier")       \
    X(KILN_ERROR_UNINITIALISED_READ, "uninitialised-read")     \
    X(KILN_ERROR_BAD_SHUFFLE, "bad-shuffle")                   \
    X(KILN_ERROR_NOT_A_NUMBER, "not-a-number")                 \
    X(KILN_ERROR_INPUT_MODIFIED, "input-modified")             \
    X(KILN_ERROR_ASSERTION, "failed-assertion")                \
    X(KILN_ERROR_FORKED, "forked")                             \
    X(KILN_ERROR_NOT_TUNABLE, "not-tunable")                   \
    X(KILN_ERROR_LINK, "link-error")

#define KILN_STATUS_ENUMERATOR_(name, id) name,
typedef enum kiln_status { KILN_STATUSES(KILN_STATUS_ENUMERATOR_) } kiln_status;

/* The status's stable id, such as "block-too-large". */
KILN_API const char *kiln_status_id(kiln_status status);

/* The diagnostic of the call that just failed on this thread, ready to print and with no final newline. As with errno,
 * a later call that returns a status may replace it, even if that call succeeds. The destroy and free functions that
 * return nothing never do, so you may clean up with those first. */
KILN_API const char *kiln_last_error(void);

typedef enum kiln_log_level {
    KILN_LOG_DEFAULT, /* $KILN_LOG, else KILN_LOG_WARN */
    KILN_LOG_ERROR,
    KILN_LOG_WARN,
    KILN_LOG_INFO,
    KILN_LOG_DEBUG
} kiln_log_level;

/* Takes one message, with no final newline. It may be called from any thread, and must not call Kiln. */
typedef void kiln_log_fn(void *user, kiln_log_level level, const char *message);

#endif
