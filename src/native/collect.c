/* The end of a compiler's run, as both the library and the helper judge it. */
#include "base/file.h"
#include "native/helper/protocol.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

bool helper_collect_cubin(int wait_status, int cubin_file, int log_file, struct text *cubin)
{
    bool silent = lseek(log_file, 0, SEEK_END) == 0;
    int result = wait_status ? 0 : file_read_descriptor(cubin_file, SIZE_MAX, cubin);
    if (!wait_status && !result && cubin->size)
        return true;
    text_release(cubin);
    cubin->failed = result == ENOMEM;
    if (WIFSIGNALED(wait_status))
        dprintf(log_file, "\nthe compiler was ended by signal %d%s\n", WTERMSIG(wait_status),
                WTERMSIG(wait_status) == SIGKILL ? ", perhaps for want of memory" : "");
    else if (result)
        dprintf(log_file, "\nthe compiler's output could not be read: %s\n", strerror(result));
    else if (!wait_status)
        dprintf(log_file, "\nthe compiler wrote no cubin\n");
    else if (silent)
        dprintf(log_file, "the compiler failed with status %d\n", WEXITSTATUS(wait_status));
    return false;
}
