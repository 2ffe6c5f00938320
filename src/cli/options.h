/* The command line after the command's name. */
#ifndef PTXLAB_CLI_OPTIONS_H
#define PTXLAB_CLI_OPTIONS_H

#include "terminal/report.h"

#include <stdbool.h>

/* A command takes the options of the groups that it names. */
enum option_group {
    OPTIONS_NONE = 1 << 0, /* Only --help. */
    OPTIONS_LAUNCH = 1 << 1,
    OPTIONS_RUN = 1 << 2,
    OPTIONS_CUBIN = 1 << 3,
    OPTIONS_SOURCE = 1 << 4,
    OPTIONS_ASM = 1 << 5,
    OPTIONS_DISASM = 1 << 6,
    OPTIONS_BUILD = 1 << 7,
    OPTIONS_EXEC = 1 << 8,
    OPTIONS_WRAPPERS = OPTIONS_BUILD | OPTIONS_EXEC, /* From their first operand on, all is another program's. */
    OPTIONS_ANY_ENGINE = 1 << 9,
    OPTIONS_DEBUG = 1 << 10,
    OPTIONS_EVAL = 1 << 12,
    OPTIONS_STUDIO = 1 << 13,
    OPTIONS_ALL = ~0,
};

/* Borrows its strings from argv. items[count] is NULL. */
struct words {
    const char **items;
    size_t count;
};

struct options {
    struct words operands;
    bool help;

    const char *kernel;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t shared_bytes;
    double timeout_seconds;
    ptxl_engine engine;

    uint32_t repeat;
    const char *stats;
    uint64_t page_cache_bytes;
    uint64_t page_bytes;

    const char *output;
    const char *architecture;
    uint32_t max_registers;
    const char *dump;

    bool allow_hazards;
    bool no_control;
    uint32_t cubin;

    struct words requests; /* The name and the value of each --replace, --extract and --in. */
    bool quick;
    const char *dump_folder;
    const char *override_folder;
    const char *port;
    bool is_worker;

    const char *data, *target, *weights, *loss, *type;
    uint32_t image;
    bool fast_math;

    bool no_cache;
    bool fmad;
    struct words ptxas_options;
    struct words include_directories;
    struct words defines;
};

/* argv[0] is the command's name. Release the options even after a failure. */
enum exit_status options_parse(struct options *options, enum option_group groups, int argc, char **argv);
void options_release(struct options *options);

void options_print_help(enum option_group groups);

#endif
