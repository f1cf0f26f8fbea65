#include "compile/precompiled.h"

#include "base/file.h"
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* CUB's block reduction takes 170 MB, and CuTe 270. The heap is address space until it is used, and changing its size
 * would spoil every head. */
#define HEAP_BYTES ((size_t)1 << 30)

static bool has_room(void)
{
    struct statvfs disk;
    struct rlimit file, space, data;
    return statvfs(folder_for_temporaries(), &disk) == 0 && disk.f_bavail * disk.f_frsize >= 2 * HEAP_BYTES &&
           getrlimit(RLIMIT_FSIZE, &file) == 0 && getrlimit(RLIMIT_AS, &space) == 0 &&
           getrlimit(RLIMIT_DATA, &data) == 0 &&
           MIN(file.rlim_cur, MIN(space.rlim_cur, data.rlim_cur)) >= 4 * HEAP_BYTES;
}

static void close_file(precompiled_head *head)
{
    if (head->file)
        close(head->file);
    head->file = 0;
}

void precompiled_give_up(precompiled_head *head)
{
    close_file(head);
    head->is_useless = true;
}

precompiled_head *precompiled_find(precompiled *all, const nvrtc *nvrtc, digest key, bool expects_more)
{
    if (!nvrtc->nvrtcSetPCHHeapSize || !nvrtc->nvrtcGetPCHCreateStatus)
        return NULL;
    precompiled_head *heads = all->heads;
    size_t place = 0;
    while (place + 1 < COUNT(all->heads) && !digest_equal(heads[place].key, key))
        place++;
    bool is_new = !digest_equal(heads[place].key, key);
    if (is_new)
        close_file(&heads[place]);
    precompiled_head found = is_new ? (precompiled_head){key} : heads[place];
    memmove(heads + 1, heads, place * sizeof *heads);
    heads[0] = found;
    if (found.file)
        return heads;
    if (found.is_useless || (is_new && !expects_more) || !has_room())
        return NULL;
    for (size_t i = 1, files = 1; i < COUNT(all->heads); i++)
        if (heads[i].file && ++files > PRECOMPILED_MOST_FILES)
            close_file(&heads[i]);
    all->has_heap = all->has_heap || nvrtc->nvrtcSetPCHHeapSize(HEAP_BYTES) == NVRTC_SUCCESS;
    return all->has_heap ? heads : NULL;
}

typedef struct new_file {
    char *folder, *path;
    int descriptor;
} new_file;

/* NVRTC writes a precompiled head only to a named file. This opens and unlinks that file as soon as it exists, so that
 * a killed worker leaves nothing behind. */
static int take_name_away(void *given, void *unused)
{
    new_file *file = given;
    (void)unused;
    if (file->descriptor < 0 && (file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC)) >= 0) {
        unlink(file->path);
        rmdir(file->folder);
    }
    return 0;
}

static kiln_status run_with(attempt *attempt, arena *arena, attempt_desc desc, const char *option)
{
    desc.options.capacity = desc.options.count; /* so that the caller's list stays as it is */
    NEED(option && PUSH(arena, &desc.options, option));
    return attempt_run(attempt, arena, &desc);
}

kiln_status precompiled_run(attempt *attempt, arena *arena, precompiled_head *head, attempt_desc desc)
{
    if (head->file)
        return run_with(attempt, arena, desc, arena_format(arena, "--use-pch=/proc/self/fd/%d", head->file));
    new_file file = {.descriptor = -1};
    NEED(file.folder = arena_format(arena, "%s/kiln-head-XXXXXX", folder_for_temporaries()));
    NEED(file.path = arena_format(arena, "%s/head.pch", file.folder));
    if (!mkdtemp(file.folder)) {
        precompiled_give_up(head);
        return attempt_run(attempt, arena, &desc);
    }
    memcpy(file.path, file.folder, strlen(file.folder));
    desc.between_stages = take_name_away;
    desc.user = &file;
    kiln_status status = run_with(attempt, arena, desc, arena_format(arena, "--create-pch=%s", file.path));
    take_name_away(&file, NULL);
    rmdir(file.folder);
    head->file = MAX(file.descriptor, 0);
    if (status != KILN_OK || !attempt->has_made_head || !head->file)
        precompiled_give_up(head);
    return status;
}
