#include "store/claim.h"

#include "base/clock.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_PAUSE_NS = 500000, LONGEST_PAUSE_NS = 32000000 };

typedef struct claim {
    const char *path;
    int descriptor;
    bool held;
} claim;

static void release(void *resource)
{
    claim *claim = resource;
    if (claim->held)
        unlink(claim->path);
    /* Closing alone would leave the lock with any child that was forked meanwhile. */
    flock(claim->descriptor, LOCK_UN);
    close(claim->descriptor);
}

/* Whether the lock file has gone since it was opened. A holder that finishes removes it; one that is killed does
 * not. */
static bool was_removed(const claim *claim)
{
    struct stat opened, named;
    return fstat(claim->descriptor, &opened) != 0 || stat(claim->path, &named) != 0 || opened.st_ino != named.st_ino;
}

static claim_result wait_for(claim *claim, double patience_seconds, cancel cancel)
{
    double deadline = clock_seconds() + patience_seconds;
    for (long pause = FIRST_PAUSE_NS;; pause = MIN(pause * 2, LONGEST_PAUSE_NS)) {
        bool locked = flock(claim->descriptor, LOCK_EX | LOCK_NB) == 0;
        if (!locked && errno != EWOULDBLOCK && errno != EINTR) {
            unlink(claim->path);
            return CLAIM_UNAVAILABLE;
        }
        if (was_removed(claim))
            return CLAIM_PASSED;
        if (locked)
            return CLAIM_HELD;
        if (clock_seconds() >= deadline)
            return CLAIM_TIMED_OUT;
        if (cancel_check(cancel) != KILN_OK)
            return CLAIM_CANCELLED;
        nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
    }
}

claim_result claim_take(arena *arena, const char *path, double patience_seconds, cancel cancel)
{
    claim *claim = NEW(arena, struct claim, 1);
    if (!claim || !(claim->path = arena_format(arena, "%s" CLAIM_ENDING, path)))
        return CLAIM_UNAVAILABLE;
    /* NFS locks only a file that is open for writing; another user's file may be open only to readers. */
    claim->descriptor = open(claim->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (claim->descriptor < 0 && errno == EACCES)
        claim->descriptor = open(claim->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (claim->descriptor < 0 || !arena_defer(arena, release, claim))
        return CLAIM_UNAVAILABLE;
    claim_result result = wait_for(claim, patience_seconds, cancel);
    claim->held = result == CLAIM_HELD;
    return result;
}
