/* ptxlab-ptxas: takes ptxas's command line, and compiles with quick where that can be done. */
#include "inject/assembler.h"
#include "inject/session.h"
#include "terminal/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ACTIVE "PTXLAB_PTXAS_ACTIVE"

/* This program may itself be installed as `ptxas`. PATH comes early, since that is where a caller would have looked. */
static bool find_real_ptxas(char path[PATH_MAX])
{
    const char *chosen = getenv("PTXLAB_PTXAS");
    if (chosen && is_this_program(chosen))
        unsetenv("PTXLAB_PTXAS");
    else if (chosen && *chosen)
        return path_format(path, "%s", chosen);
    if (find_other_program("ptxas", path))
        return true;
    struct toolchain toolchain = {0};
    toolchain_open(&toolchain);
    const struct tool *tool = tool_find(&toolchain, TOOL_PTXAS);
    bool found = tool && !is_this_program(tool->path) && path_format(path, "%s", tool->path);
    toolchain_close(&toolchain);
    return found;
}

/* Callers read the release to choose a PTX version. Some hash the text, so the last line keeps their caches apart. */
static int print_version(const struct assembly *assembly)
{
    int status = assembly->ptxas ? assembly_run(assembly) : EXIT_DONE;
    if (!assembly->ptxas)
        puts("Cuda compilation tools, release 13.0, V13.0.0");
    printf("ptxlab-ptxas %s, a stand-in that uses the quick compiler where it can\n", ptxl_version());
    return status;
}

int main(int count, char **arguments)
{
    if (count < 2)
        return report_usage("no input given; ptxlab-ptxas takes the arguments of ptxas, such as: "
                            "-arch=sm_90 FILE.ptx -o FILE.cubin");
    if (getenv(ACTIVE))
        return report_error(EXIT_FAILED, NULL, "%s leads back to ptxlab-ptxas; set PTXLAB_PTXAS to the real ptxas",
                            getenv(ACTIVE));
    char ptxas[PATH_MAX];
    struct assembly assembly;
    assembly_read(arguments + 1, &assembly);
    assembly.prefers_quick = true;
    assembly.ptxas = find_real_ptxas(ptxas) ? ptxas : NULL;
    assembly.explains = assembly.verbose || !assembly.ptxas;
    if (assembly.ptxas && setenv(ACTIVE, ptxas, true))
        return report_no_memory();
    return assembly.asks_version ? print_version(&assembly) : assembly_run(&assembly);
}
