/* One ARG of the command line, as it is written. */
#ifndef PTXLAB_CLI_ARGUMENT_H
#define PTXLAB_CLI_ARGUMENT_H

#include "data/buffer.h"
#include "terminal/report.h"

enum argument_form {
    ARGUMENT_PLAIN, /* A scalar that takes its parameter's type. */
    ARGUMENT_TYPED,
    ARGUMENT_BYTES,
    ARGUMENT_CHANNEL, /* These two are handles. */
    ARGUMENT_PAGED,
    /* The rest are buffers, passed by address. */
    ARGUMENT_IN,
    ARGUMENT_IOTA,
    ARGUMENT_RAND,
    ARGUMENT_LIST,
    ARGUMENT_OUT,
    ARGUMENT_INOUT,
};

struct argument {
    const char *text;
    size_t number; /* From 1. */
    enum argument_form form;
    const struct element_type *type;
    uint64_t count;
    const char *input;
    const char *output; /* NULL for an `out` that is printed. */
    bool writable;
    uint64_t value; /* A scalar's bits, or a buffer's address. */
    struct buffer buffer;
    size_t size;  /* Of the buffer on the device. */
    char *fields; /* A copy of the text, cut at its separators. */
};

/* Finds every mistake that needs neither the kernel nor the files. Release the argument even after a failure. */
enum exit_status argument_parse(struct argument *argument, size_t number, const char *text);
void argument_release(struct argument *argument);

static inline bool argument_is_buffer(const struct argument *argument)
{
    return argument->form >= ARGUMENT_IN;
}

static inline bool argument_is_handle(const struct argument *argument)
{
    return argument->form == ARGUMENT_CHANNEL || argument->form == ARGUMENT_PAGED;
}

/* Reads or generates the argument's `buffer`. */
enum exit_status argument_fill(struct argument *argument);

#endif
