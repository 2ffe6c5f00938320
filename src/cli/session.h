/* What the commands share: a context and a module made from the options, and care for the files to be written. */
#ifndef PTXLAB_CLI_SESSION_H
#define PTXLAB_CLI_SESSION_H

#include "cli/options.h"

enum exit_status session_open(const struct options *options, ptxl_device device, ptxl_context **context);

/* A `path` of "-" is standard input. */
enum exit_status session_load(const struct options *options, ptxl_context *context, const char *path,
                              ptxl_module **module);

/* Refuses, before any work, an output that cannot be written or that would replace the source file. */
enum exit_status session_check_output(const char *path, const char *source);
enum exit_status session_write(const char *path, const void *bytes, size_t size);

#endif
