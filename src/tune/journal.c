#include "tune/journal.h"

#include "base/file.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

enum { LARGEST_JOURNAL = 1 << 30 };

kiln_status journal_create(journal *journal, arena *arena, const char *records_folder, digest search)
{
    *journal = (struct journal){search};
    if (records_folder)
        NEED(journal->path = arena_format(arena, "%s/unfinished/%s.jsonl", records_folder, digest_format(search).hex));
    return KILN_OK;
}

kiln_status journal_read(outcomes *read, arena *arena, const journal *journal)
{
    bytes text;
    if (!journal->path || file_read(&text, arena, journal->path, LARGEST_JOURNAL) != KILN_OK)
        return KILN_OK;
    for (size_t start = 0, length; start < text.size; start += length + 1) {
        length = strcspn(text.data + start, "\n");
        outcome outcome;
        if (outcome_parse(&outcome, arena, (bytes){text.data + start, length}, journal->search) == KILN_OK)
            NEED(PUSH(arena, read, outcome));
    }
    return KILN_OK;
}

static int open_for_appending(const char *path, arena *scratch)
{
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, file = open(path, flags, 0666);
    const char *folder = file < 0 && errno == ENOENT ? path_folder(scratch, path) : NULL;
    return folder && folder_make(folder, 0777) == KILN_OK ? open(path, flags, 0666) : file;
}

void journal_append(const journal *journal, const outcome *outcome)
{
    ARENA(scratch);
    const char *line;
    if (!journal->path || outcome_format(&line, &scratch, outcome, journal->search) != KILN_OK)
        return;
    int file = open_for_appending(journal->path, &scratch);
    if (file < 0)
        return;
    /* The newline comes first, so that a line which was cut short does not spoil this one. */
    (void)!writev(file, (struct iovec[]){{"\n", 1}, {(char *)line, strlen(line)}}, 2);
    close(file);
}

void journal_remove(const journal *journal)
{
    ARENA(scratch);
    const char *folder = journal->path && unlink(journal->path) == 0 ? path_folder(&scratch, journal->path) : NULL;
    if (folder)
        rmdir(folder);
}
