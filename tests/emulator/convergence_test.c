/* Holds the order in which a warp's threads run, and which of them run together, to traces from a GPU. With `--gpu`
 * it checks the traces against the GPU in hand, and `--record FILE` prints a file of cases with fresh traces. */
#include "base/file.h"
#include "sweep/sweep.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ENTRIES = 255 };

struct entry {
    uint32_t id, lanes, value, unused;
};

static const char prologue[] = ".kernel trace\n.param .u64 out\n.barriers 1\n"
                               "S2R R0, SR_TID.X;\nULDC.64 UR4, global_descriptor;\nLDC.64 R2, out;\nUMOV UR10, 0x0;\n"
                               "ISETP.LT.AND P1, PT, R0, 0x8, PT;\nISETP.LT.AND P2, PT, R0, 0x10, PT;\n"
                               "ISETP.LT.AND P3, PT, R0, 0x18, PT;\nMOV R9, RZ;\nMOV R10, RZ;\nMOV R11, -0x1;\n";

/* The warp shares UR10, so it counts the entries of all paths. */
static void write_statement(const char *statement, struct text *sass)
{
    if (strncmp(statement, "LOG ", 4) != 0) {
        text_format(sass, "%s;\n", statement);
        return;
    }
    char *value;
    unsigned long id = strtoul(statement + 4, &value, 10);
    text_format(sass,
                "%s R6%s;\nMOV R4, %lu;\nVOTE.ANY R5, PT, PT;\nUIADD3 UR10, UR10, 0x10, URZ;\n"
                "IADD3 R12, R2, UR10, RZ;\nMOV R13, R3;\nSTG.E.128 desc[UR4][R12.64], R4;\n",
                strchr(value, 'B') ? "BMOV.32" : "MOV", *value ? value : ", RZ", id);
}

static void write_kernel(const char *code, struct text *sass)
{
    char *copy = checked(strdup(code)), *rest = copy;
    text_put(sass, prologue);
    for (char *statement, *label_end; (statement = strsep(&rest, ";"));) {
        for (; (label_end = strchr(statement, ':')); statement = label_end + 1)
            text_format(sass, "%.*s:\n", (int)(label_end - statement), statement);
        if (*(statement += strspn(statement, " ")))
            write_statement(statement, sass);
    }
    text_put(sass, "EXIT;\n");
    free(copy);
}

static void run(ptxl_context *context, const char *code, struct text *trace)
{
    struct text sass = {0};
    write_kernel(code, &sass);
    struct entry entries[MAX_ENTRIES + 1] = {{0}};
    ptxl_module_options language = {.size = sizeof language, .language = PTXL_LANGUAGE_SASS};
    ptxl_launch_options shape = {.size = sizeof shape, .block = {32}, .timeout_seconds = 10};
    ptxl_module *module = NULL;
    ptxl_error *error = NULL;
    uint64_t out = 0;
    text_put(trace, "->");
    if (ptxl_module_load(context, sass.bytes, sass.size, &language, &module, &error) ||
        ptxl_memory_allocate(context, sizeof entries, &out, &error) ||
        ptxl_memory_write(context, out, entries, sizeof entries, NULL, &error) ||
        ptxl_launch(ptxl_module_kernel(module, 0), &shape, (void *[]){&out}, NULL, &error) ||
        ptxl_memory_read(context, entries, out, sizeof entries, NULL, &error))
        text_format(trace, " %s", ptxl_error_message(error));
    for (const struct entry *entry = entries + 1; entry <= entries + MAX_ENTRIES && entry->lanes; entry++)
        text_format(trace, entry->value ? " %u:%08x=%x" : " %u:%08x", entry->id, entry->lanes, entry->value);
    ptxl_error_free(error);
    ptxl_memory_free(context, out);
    ptxl_module_free(module);
    text_release(&sass);
}

int main(int argc, char **argv)
{
    bool recording = argc == 3 && strcmp(argv[1], "--record") == 0, on_gpu = argc > 1 && argv[1][0] == '-';
    const char *path = argc > 1 + on_gpu ? argv[argc - 1] : "tests/emulator/hardware/convergence.traces";
    ptxl_context *context = context_open(on_gpu ? PTXL_DEVICE_GPU : PTXL_DEVICE_CPU);
    if (!context || (on_gpu && !runs_quick(context))) {
        ptxl_context_free(context);
        return EXIT_SKIPPED;
    }
    struct text file = {0}, trace = {0};
    checked(file_read(path, 1 << 24, &file) ? NULL : &file);
    unsigned cases = 0, wrong = 0;
    for (char *rest = file.bytes, *line, *code = NULL; (line = strsep(&rest, "\n"));) {
        if (strncmp(line, "->", 2) != 0) {
            code = line;
            if (recording && rest)
                puts(line);
            continue;
        }
        trace.size = 0;
        run(context, code ? code : "", &trace);
        cases++;
        if (recording)
            puts(trace.bytes);
        else if (strcmp(trace.bytes, line) != 0 && ++wrong)
            printf("%s\nrecorded %s\nbut here %s\n", code, line, trace.bytes);
    }
    fprintf(stderr, "%u cases, %u wrong\n", cases, wrong);
    text_release(&trace);
    text_release(&file);
    ptxl_context_free(context);
    return cases && !wrong ? EXIT_SUCCESS : EXIT_FAILURE;
}
