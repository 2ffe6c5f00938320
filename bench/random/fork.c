#include "random/compare.h"

#include "base/process.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

void *shared_allocate(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void shared_free(void *memory, size_t size)
{
    munmap(memory, size);
}

int run_in_fork(int (*function)(void *), void *argument)
{
    fflush(NULL);
    pid_t process = fork();
    if (process == 0)
        _exit(function(argument));
    if (process < 0)
        return -1;
    int status = process_wait(process);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}
