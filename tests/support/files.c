/* Folders, files and programs for tests. */
#include "support/test.h"

#include "base/file.h"
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

static void remove_folder(void *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *test_folder(void)
{
    char *path = test_format(P_tmpdir "/kiln test-XXXXXX");
    if (!mkdtemp(path) || !arena_defer(&test_arena, remove_folder, path))
        test_fail("cannot make %s: %m", path);
    return path;
}

const char *test_write(const char *folder, const char *name, const char *text)
{
    const char *path = test_format("%s/%s", folder, name);
    bytes contents = bytes_of(text);
    assert_ok(folder_make(path_folder(&test_arena, path), 0755));
    assert_ok(file_write(path, &contents, 1, false));
    return path;
}

bytes test_read(const char *path)
{
    bytes contents;
    assert_ok(file_read(&contents, &test_arena, path, SIZE_MAX));
    return contents;
}

const char *test_source_path(const char *relative)
{
    const char *moved = getenv("KILN_SOURCE_DIR");
    return test_format("%s/%s", moved ? moved : SOURCE_DIR, relative);
}

const char *test_build_path(const char *relative)
{
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        test_fail("cannot find the test program: %m");
    return test_format("%s/%s", path_folder(&test_arena, path_folder(&test_arena, program)), relative);
}

test_output test_run_list(const char *folder, const char *const *words)
{
    strings command = {0};
    assert_ok(strings_add(&command, &test_arena, KILN_LIST("env", "-C", folder ? folder : ".")));
    while (strchr(*words, '='))
        assert_ok(strings_add(&command, &test_arena, KILN_LIST(*words++)));
    if (string_is(*words, "kiln")) {
        assert_ok(strings_add(&command, &test_arena, KILN_LIST(test_build_path("bin/kiln"))));
        words++;
    }
    assert_ok(strings_add(&command, &test_arena, words));
    assert_true(PUSH(&test_arena, &command, NULL));

    const char *logs = test_folder(), *out = test_format("%s/out", logs), *err = test_format("%s/err", logs);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out, O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err, O_WRONLY | O_CREAT, 0600);
    pid_t child;
    int status, failure = posix_spawnp(&child, "env", &actions, NULL, (char *const *)command.items, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure || waitpid(child, &status, 0) != child)
        test_fail("cannot run %s", command.items[3]);
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return (test_output){code, test_read(out).data, test_read(err).data};
}
