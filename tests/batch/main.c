/* The kiln command, many times in one process, as opening a GPU takes a second: `kiln-batch run A ";" run B ";"`.
 * What each writes to stderr is followed by its exit status between form feeds. The linker wraps main and exit. */
#include <kiln/kiln.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int command_main(int argc, char **argv) __asm__("__real_main");
int batch_main(int argc, char **argv) __asm__("__wrap_main");
_Noreturn void end_command(int status) __asm__("__wrap_exit");

static jmp_buf ended;

void end_command(int status)
{
    fprintf(stderr, "\f%d\f", status);
    longjmp(ended, 1);
}

static __attribute__((noinline)) void run_command_line(int argc, char **argv)
{
    optind = 1;
    if (!setjmp(ended))
        end_command(command_main(argc, argv));
}

int batch_main(int argc, char **argv)
{
    kiln_context *keeps_device_open;
    if (kiln_context_create(&keeps_device_open, NULL) != KILN_OK) {
        fprintf(stderr, "%s\n", kiln_last_error());
        return 1;
    }
    for (int start = 0, end = 1; end < argc; end++) {
        if (strcmp(argv[end], ";") == 0) {
            run_command_line(end - start, argv + start);
            start = end;
        }
    }
    kiln_context_destroy(keeps_device_open);
    return 0;
}
