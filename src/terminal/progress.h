/* A line on the terminal that names the work in hand once it has taken half a second. Nothing is shown when standard
 * error is not a terminal. */
#ifndef PTXLAB_TERMINAL_PROGRESS_H
#define PTXLAB_TERMINAL_PROGRESS_H

#include <stdint.h>

/* Replaces the work before it, as in "compiling", "kernel.ptx". Both strings must last until progress_end. */
void progress_begin(const char *verb, const char *object);
/* Adds "(step of steps)" to the line. Cheap enough to call for each launch. */
void progress_step(uint64_t step, uint64_t steps);
/* Wipes the line. */
void progress_end(void);

/* Bracket other output to the terminal, so that it does not mix with the line. */
void progress_hide(void);
void progress_reveal(void);

#endif
