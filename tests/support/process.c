/* Forked children, for tests that kill one, or change its limits or its user. */
#include "support/test.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t test_fork(void)
{
    fflush(NULL);
    pid_t child = fork();
    if (child < 0)
        test_fail("cannot fork: %m");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setenv("CMOCKA_TEST_ABORT", "1", true);
    }
    return child;
}

int test_wait(pid_t child)
{
    int status;
    if (waitpid(child, &status, 0) != child)
        test_fail("cannot wait for process %d: %m", child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
