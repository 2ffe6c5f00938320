#include "base/numbers.h"
#include "bench/bench.h"
#include "cli/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct command {
    const char *name;
    const char *operands;
    const char *summary;
    /* One of these two is set. A command with its own `main` reads its own options and prints its own help. */
    enum exit_status (*execute)(const struct options *options);
    int (*main)(int argc, char **argv);
    enum option_group groups;
    size_t least_operands;
    size_t most_operands;
    const char *details;
};

static const char run_details[] =
    "FILE is PTX, or CUDA C++ if it ends in .cu, or machine code if it ends in .sass or .cubin.\n"
    "Give one ARG for each of the kernel's parameters:\n"
    "  42  -1.5  u64:0x10      a scalar; with no prefix it takes the parameter's type\n"
    "  in:FILE                 a buffer read from a file: .npy, else raw bytes\n"
    "  iota:TYPE:COUNT         a buffer of 0, 1, 2 and so on\n"
    "  rand:TYPE:COUNT         a buffer of random values, the same in every run\n"
    "  list:TYPE:1,2,3         a buffer of these values\n"
    "  out:TYPE:COUNT[:FILE]   a zeroed buffer, written to FILE afterwards, or else printed\n"
    "  inout:FILE:FILE2        a buffer read from FILE and written to FILE2\n"
    "  bytes:FILE              a structure passed by value\n"
    "  paged:FILE[:rw]         a handle to a file of any size, paged as the kernel reads and writes it\n"
    "  channel                 a handle for live printf and progress, and for lines from standard input\n"
    "TYPE is u8 s8 u16 s16 u32 s32 u64 s64 f16 bf16 f32 or f64.\n"
    "\n"
    "Example:\n"
    "  ptxlab run examples/saxpy.ptx --block 4 4 2.5 iota:f32:4 list:f32:1,1,1,1 out:f32:4\n";

static const char build_details[] =
    "KERNEL is plain, mangled or demangled. Inline SASS, under #ifdef PTXLAB_INLINE_SASS, needs no option.\n"
    "The result is an ordinary program or object. The exit status is nvcc's.\n"
    "\n"
    "Example:\n"
    "  ptxlab build --extract vectorAdd=mine.ptx -- nvcc vector_add.cu -o app\n"
    "  ptxlab build --replace vectorAdd=mine.ptx -- nvcc vector_add.cu -o app\n";

static const char exec_details[] = "The program is not changed. The exit status is its own.\n"
                                   "\n"
                                   "Example:\n"
                                   "  ptxlab exec --dump kernels -- ./app\n"
                                   "  ptxlab exec --override kernels -- ./app\n";

static const struct command commands[] = {
    {"run", "FILE [OPTION]... ARG...", "Launch a kernel, on the GPU if there is one", command_run, NULL,
     OPTIONS_LAUNCH | OPTIONS_ANY_ENGINE | OPTIONS_RUN | OPTIONS_SOURCE, 1, SIZE_MAX, run_details},
    {"check", "FILE...", "Check PTX or CUDA files, or find hazards in .sass and .cubin files", command_check, NULL,
     OPTIONS_SOURCE, 1, SIZE_MAX, "Needs no GPU. Every file is checked, even after one fails.\n"},
    {"compile", "FILE -o OUT.cubin", "Compile PTX or CUDA to a cubin", command_compile, NULL,
     OPTIONS_CUBIN | OPTIONS_SOURCE, 1, 1, "Needs no GPU. Any program can load the cubin with cuModuleLoad.\n"},
    {"disasm", "FILE [-o OUT.sass]", "Turn sm_90 machine code into text that can be edited", command_disasm, NULL,
     OPTIONS_DISASM, 1, 1, "Needs no GPU. FILE is a cubin, a fatbin, or a program or library with code in it.\n"},
    {"asm", "FILE.sass -o OUT.cubin", "Assemble sm_90 machine code", command_asm, NULL, OPTIONS_ASM, 1, 1,
     "Needs no GPU. Works out the control codes that are absent, and checks them all for hazards.\n"},
    {"debug", "FILE [OPTION]... ARG...", "Step through a launch, forwards and backwards", command_debug, NULL,
     OPTIONS_LAUNCH | OPTIONS_DEBUG | OPTIONS_SOURCE, 1, SIZE_MAX,
     "FILE and the ARGs are those of 'ptxlab run'. Commands come from the terminal or a pipe; 'help' lists them.\n"
     "The cpu engine is the default. --engine interp finds breakpoints on the GPU, and quick-cpu steps quick's "
     "SASS.\n"},
    {"studio", "[FILE] [--port N]", "Edit, run and debug in a browser, beside the machine code", command_studio, NULL,
     OPTIONS_STUDIO, 0, 1,
     "Prints a URL that works on this machine, or through ssh -L. Only files under this folder are touched.\n"},
    {"build", "[OPTION]... -- nvcc ARG...", "Build a CUDA program with your own PTX or SASS in it", command_build, NULL,
     OPTIONS_BUILD, 0, SIZE_MAX, build_details},
    {"exec", "[OPTION]... -- PROGRAM ARG...", "Dump, override or quickly compile the kernels of any program",
     command_exec, NULL, OPTIONS_EXEC, 0, SIZE_MAX, exec_details},
    {"eval", "PROGRAMS (--data FILE [--target COLUMN] | --image SIZE)",
     "Evaluate many formulas over a table, or draw one", command_eval, NULL, OPTIONS_EVAL, 1, 1,
     "PROGRAMS has one formula a line, as Python writes them, or is a Fidget .vm tape.\n"
     "The result is CSV with a column for each program, or with --target a ranking of their losses.\n\n"
     "Example:\n"
     "  ptxlab eval examples/laws.txt --data examples/planets.csv --target period\n"},
    {"bench", "[GROUP]... [--json FILE]", "Measure the engines against NVIDIA's compilers", .main = bench_main},
    {"doctor", "", "Show what was found on this machine, what is missing and how to mend it", command_doctor, NULL,
     OPTIONS_NONE, 0, 0, "Only reports: the exit status is 0 even when something is missing.\n"},
};

static void print_overview(FILE *stream)
{
    fputs("Usage: ptxlab COMMAND ...\n\nRun NVIDIA PTX without waiting for the compiler.\n\nCommands:\n", stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("\nSee 'ptxlab COMMAND --help' for more, and 'ptxlab --version' for the version.\n"
          "Exit status: 0 done, 1 bad input or a kernel fault, 2 wrong usage,\n"
          "3 the engine named declined the kernel or has no GPU.\n",
          stream);
}

static enum exit_status execute(const struct command *command, const struct options *options)
{
    if (options->help) {
        printf("Usage: ptxlab %s %s\n\n%s.\n%s\n", command->name, command->operands, command->summary,
               command->details);
        options_print_help(command->groups);
        return EXIT_DONE;
    }
    if (options->operands.count < command->least_operands)
        return report_usage("no FILE given; usage: ptxlab %s %s", command->name, command->operands);
    if (options->operands.count > command->most_operands)
        return report_usage("unexpected '%s'; usage: ptxlab %s %s", options->operands.items[command->most_operands],
                            command->name, command->operands);
    return command->execute(options);
}

static enum exit_status report_unknown_command(const char *name)
{
    if (name[0] == '-')
        return report_unknown("option", name, strlen(name), (const char *[]){"--help", "--version", NULL});
    if (strchr(name, '.'))
        return report_usage("a command must come first; did you mean 'ptxlab run %s'?", name);
    const char *names[COUNT_OF(commands) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        names[i] = commands[i].name;
    return report_unknown("command", name, strlen(name), names);
}

/* argv[0] names the command. */
static int dispatch(int argc, char **argv)
{
    for (const struct command *command = commands; command < commands + COUNT_OF(commands); command++) {
        if (strcmp(argv[0], command->name) != 0)
            continue;
        if (command->main)
            return command->main(argc, argv);
        struct options options;
        enum exit_status status = options_parse(&options, command->groups, argc, argv);
        if (!status)
            status = execute(command, &options);
        options_release(&options);
        return status;
    }
    return report_unknown_command(argv[0]);
}

static int start(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    bool help = strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0;
    if (help && argc > 2)
        return dispatch(2, (char *[]){argv[2], "--help", NULL});
    if (help)
        print_overview(stdout);
    else if (strcmp(argv[1], "--version") == 0)
        printf("ptxlab %s\n", ptxl_version());
    else
        return dispatch(argc - 1, argv + 1);
    return EXIT_DONE;
}

int main(int argc, char **argv)
{
    /* Past a file size limit, a write should fail and be cleaned up like any other. */
    signal(SIGXFSZ, SIG_IGN);
    /* Otherwise the first file opened would pass for a closed stream, and messages would be written into it. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
    int status = start(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        return report_error(EXIT_FAILED, NULL, "cannot write to standard output: %s", strerror(errno));
    return status;
}
