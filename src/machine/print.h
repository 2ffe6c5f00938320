/* A kernel's printf, formatted as CUDA does it. */
#ifndef PTXLAB_MACHINE_PRINT_H
#define PTXLAB_MACHINE_PRINT_H

#include "base/text.h"

#include <stdint.h>

/* The calling thread's view of memory. `read` takes a generic address, and gives false after reporting a fault. */
struct machine_reader {
    bool (*read)(void *user, uint64_t address, void *destination, uint32_t size);
    void *user;
};

/* Appends the string at `address`, up to `limit` bytes of it. False after a fault. */
bool machine_read_string(struct machine_reader reader, uint64_t address, size_t limit, struct text *text);

/* Appends what vprintf(format, arguments) prints, and gives the number of arguments used. False after a fault. */
bool machine_print(struct machine_reader reader, uint64_t format, uint64_t arguments, struct text *text, int *count);

#endif
