#include "base/file.h"

#include "base/clock.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

static kiln_status fail_on(const char *action, const char *path)
{
    int cause = errno;
    error_set(KILN_ERROR_FILE, (location){0}, "cannot %s '%s': %m", action, path);
    errno = cause;
    return KILN_ERROR_FILE;
}

static void close_keeping_errno(const int *descriptor)
{
    int cause = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    errno = cause;
}

static kiln_status fail_too_large(const char *path, size_t limit)
{
    return FAIL(KILN_ERROR_LIMIT, "'%s' is larger than the limit of %zu bytes for such a file", path, limit);
}

kiln_status file_read(bytes *contents, arena *arena, const char *path, size_t limit)
{
    __attribute__((cleanup(close_keeping_errno))) int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return fail_on("read", path);
    size_t expected = S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
    if (expected > limit)
        return fail_too_large(path, limit);

    size_t size = 0, capacity = expected > 0 ? expected + 1 : 4096;
    char *data;
    NEED(data = NEW(arena, char, capacity));
    for (;;) {
        if (!arena_grow(arena, &data, size, &capacity, 1))
            return FAIL(KILN_ERROR_OUT_OF_MEMORY, "the host is out of memory for '%s'", path);
        ssize_t got = read(descriptor, data + size, capacity - size);
        if (got < 0 && errno != EINTR)
            return fail_on("read", path);
        size += got > 0 ? (size_t)got : 0;
        if (size > limit)
            return fail_too_large(path, limit);
        if (got == 0 || (size == expected && size > 0))
            break;
    }
    *contents = (bytes){data, size};
    return KILN_OK;
}

const char *file_peek(char *text, size_t size, const char *path)
{
    __attribute__((cleanup(close_keeping_errno))) int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = descriptor < 0 ? 0 : read(descriptor, text, size - 1);
    text[MAX(got, 0)] = '\0';
    return text;
}

kiln_status file_read_text(bytes *text, arena *arena, const char *path, size_t limit)
{
    bytes raw;
    TRY(file_read(&raw, arena, path, limit));
    return bytes_clean_text(text, arena, raw);
}

static bool write_all(int descriptor, bytes rest)
{
    while (rest.size > 0) {
        ssize_t written = write(descriptor, rest.data, rest.size);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0)
            rest = (bytes){rest.data + written, rest.size - (size_t)written};
    }
    return true;
}

/* A write past the process's limit on the size of a file would end it with SIGXFSZ. */
static bool is_within_limit(int descriptor, const bytes *parts, size_t part_count)
{
    struct rlimit limit;
    struct stat status;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY || fstat(descriptor, &status) != 0 ||
        !S_ISREG(status.st_mode))
        return true;
    rlim_t size = (rlim_t)status.st_size;
    for (size_t i = 0; i < part_count; i++)
        size += parts[i].size;
    errno = EFBIG;
    return size <= limit.rlim_cur;
}

static bool write_and_close(int descriptor, const bytes *parts, size_t part_count, bool durable)
{
    bool written = descriptor >= 0 && is_within_limit(descriptor, parts, part_count);
    for (size_t i = 0; written && i < part_count; i++)
        written = write_all(descriptor, parts[i]);
    if (written && (!durable || fsync(descriptor) == 0))
        return close(descriptor) == 0; /* where NFS reports a full quota */
    close_keeping_errno(&descriptor);
    return false;
}

/* Gives the descriptor, or -1. With `old`, the file is private until it has that one's owner and permissions. */
static int create_like(const char *path, const struct stat *old)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0600 : 0666);
    if (descriptor < 0 || !old ||
        (fchown(descriptor, old->st_uid, old->st_gid) == 0 && fchmod(descriptor, old->st_mode & ALLPERMS) == 0))
        return descriptor;
    close(descriptor);
    unlink(path);
    errno = EPERM;
    return -1;
}

static bool replace(const char *path, const struct stat *old, const bytes *parts, size_t part_count, bool durable)
{
    char temporary[PATH_MAX];
    errno = ENAMETOOLONG;
    if (!path_format(temporary, "%s" FILE_TEMPORARY_MARK "%d-%llx", path, gettid(),
                     (unsigned long long)(clock_seconds() * 1e9)))
        return false;
    int descriptor = create_like(temporary, old);
    if (write_and_close(descriptor, parts, part_count, durable) && rename(temporary, path) == 0)
        return true;
    int cause = errno;
    if (descriptor >= 0)
        unlink(temporary);
    errno = cause;
    return false;
}

kiln_status file_write(const char *path, const bytes *parts, size_t part_count, bool durable)
{
    return replace(path, NULL, parts, part_count, durable) ? KILN_OK : fail_on("write", path);
}

/* A pipe whose reader has gone must not end the application with SIGPIPE. */
static bool write_in_place(const char *path, int mode, const bytes *parts, size_t part_count)
{
    sigset_t broken, previous;
    sigemptyset(&broken);
    sigaddset(&broken, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken, &previous);
    bool written = write_and_close(open(path, O_WRONLY | O_CLOEXEC | mode), parts, part_count, false);
    int cause = errno;
    if (!written && cause == EPIPE)
        sigtimedwait(&broken, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    errno = cause;
    return written;
}

/* Follows symbolic links to their final target, which need not exist. It stops at a link that stands for an open
 * descriptor, as /dev/stdout does. */
static bool follow_links(char target[PATH_MAX], bool *is_descriptor, const char *path)
{
    enum { MOST_LINKS = 40 };
    char link[PATH_MAX], next[PATH_MAX];
    bool fits = path_format(target, "%s", path);
    for (int count = 0; fits && count < MOST_LINKS; count++) {
        ssize_t size = readlink(target, link, sizeof link);
        int folder = (int)(path_name(target) - target);
        struct statfs system;
        *is_descriptor = size > 0 && path_format(next, "%.*s.", folder, target) && statfs(next, &system) == 0 &&
                         system.f_type == PROC_SUPER_MAGIC;
        if (size <= 0 || *is_descriptor)
            return true;
        fits = path_format(next, "%.*s%.*s", *link == '/' ? 0 : folder, target, (int)size, link) &&
               path_format(target, "%s", next);
    }
    errno = fits ? ELOOP : ENAMETOOLONG;
    return false;
}

static bool write_output(const char *path, const bytes *parts, size_t part_count, bool durable)
{
    char target[PATH_MAX];
    bool is_descriptor;
    struct stat old;
    if (!follow_links(target, &is_descriptor, path))
        return false;
    if (stat(path, &old) != 0) /* of `path`, so that the system's rules on following links apply */
        return errno == ENOENT && replace(target, NULL, parts, part_count, durable);
    if (is_descriptor || !S_ISREG(old.st_mode))
        return write_in_place(target, O_APPEND, parts, part_count);
    if (faccessat(AT_FDCWD, target, W_OK, AT_EACCESS) != 0)
        return false;
    if (old.st_nlink == 1 && getxattr(target, "system.posix_acl_access", NULL, 0) <= 0) {
        if (replace(target, &old, parts, part_count, durable))
            return true;
        /* A file that is another user's, is in a read-only folder or is a mount point cannot be replaced, but may still
         * be written. */
        if (errno != EPERM && errno != EACCES && errno != EBUSY)
            return false;
    }
    return write_in_place(target, O_TRUNC, parts, part_count);
}

kiln_status file_write_output(const char *path, const bytes *parts, size_t part_count, bool durable)
{
    return write_output(path, parts, part_count, durable) ? KILN_OK : fail_on("write", path);
}

kiln_status file_append(const char *path, bytes data)
{
    int descriptor = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    return write_and_close(descriptor, &data, 1, false) ? KILN_OK : fail_on("write", path);
}

kiln_status folder_make(const char *path, mode_t mode)
{
    ARENA(scratch);
    char *partial;
    NEED(partial = arena_format(&scratch, "%s/", path));
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (access(partial, F_OK) != 0 && mkdir(partial, mode) != 0 && errno != EEXIST)
            return fail_on("create the folder", partial);
        *slash = '/';
    }
    return KILN_OK;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_folder(arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? arena_copy(arena, path, MAX((size_t)(slash - path), 1)) : arena_string(arena, ".");
}

char *path_absolute(arena *arena, const char *path)
{
    char current[PATH_MAX];
    return *path != '/' && getcwd(current, sizeof current) ? arena_format(arena, "%s/%s", current, path)
                                                           : arena_string(arena, path);
}

bool path_format(char path[PATH_MAX], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    return length < PATH_MAX;
}

bool folder_holds(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return path_format(path, "%s/%s", folder, name) && access(path, R_OK) == 0;
}

const char *folder_for_temporaries(void)
{
    const char *folder = secure_getenv("TMPDIR");
    return folder && *folder ? folder : P_tmpdir;
}
