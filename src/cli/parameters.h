/* Matching the command line's arguments to a kernel's parameters. */
#ifndef PTXLAB_CLI_PARAMETERS_H
#define PTXLAB_CLI_PARAMETERS_H

#include "cli/argument.h"

/* Gives plain scalars their type and value, and reads structures. A mismatch is reported with the parameter list. */
enum exit_status parameters_match(ptxl_kernel *kernel, struct argument *arguments, size_t count);

#endif
