#ifndef PTXLAB_CLI_COMMANDS_H
#define PTXLAB_CLI_COMMANDS_H

#include "cli/options.h"

/* main has checked the number of operands against its table. */
enum exit_status command_run(const struct options *options);
enum exit_status command_check(const struct options *options);
enum exit_status command_compile(const struct options *options);
enum exit_status command_asm(const struct options *options);
enum exit_status command_disasm(const struct options *options);
enum exit_status command_debug(const struct options *options);
enum exit_status command_eval(const struct options *options);
enum exit_status command_studio(const struct options *options);
/* These two pass on the status of the program that they run. */
enum exit_status command_build(const struct options *options);
enum exit_status command_exec(const struct options *options);
enum exit_status command_doctor(const struct options *options);

/* Whether the file is named as .sass text or a cubin. */
bool is_machine_code(const char *path);
enum exit_status check_machine_code(const struct options *options, const char *path);

#endif
