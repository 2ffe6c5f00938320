/* Other programs, started without a shell and without a fork. */
#ifndef PTXLAB_BASE_PROCESS_H
#define PTXLAB_BASE_PROCESS_H

#include "base/array.h"
#include "base/text.h"

#include <sys/types.h>

/* A program's path and its arguments, all borrowed. Like a text, it remembers having run out of memory. */
struct command {
    ARRAY(const char *) words; /* A NULL follows the last. */
    bool failed;
    const char *directory; /* Where it runs; NULL for the caller's. */
};

/* Adds each word of a list that ends with NULL. Accepts NULL. */
void command_add_list(struct command *command, const char *const *words);
#define COMMAND_ADD(command, ...) command_add_list(command, (const char *const[]){__VA_ARGS__, NULL})
void command_release(struct command *command);

enum { PROCESS_MAX_FILES = 5 };

/* The child's descriptor i is files[i], or /dev/null where that is -1, and it inherits no other. Gives 0 or an errno
 * value. */
int process_start(const struct command *command, const int *files, int file_count, pid_t *process);
/* Gives the status as waitpid does; 0 if the application reaps its children itself. */
int process_wait(pid_t process);
/* Runs the command to its end and appends all that it printed. Gives 0 or an errno value. */
int process_capture(const struct command *command, struct text *output, int *wait_status);

#endif
