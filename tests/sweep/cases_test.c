/* Runs every row of the cases files: on cpu and quick-cpu, and on the other engines where there is a GPU.
 *
 * row   = mnemonic {value} "->" (value {value} | "error" '"' text '"') ["#" comment]
 * value = a C integer, or for f32 and f64 a decimal, "inf" or "nan"; hexadecimal always gives the bits
 *
 * Sources come in the instruction's order, and then the carry flag; so do results. An atomic's first value, on either
 * side, is what memory holds. */
#include "base/file.h"
#include "base/numbers.h"
#include "machine/arithmetic_parts.h"
#include "sweep.h"

#include <glob.h>
#include <stdlib.h>

struct row {
    const char *file;
    unsigned line;
    struct ir_opcode opcode;
    struct input input;
    struct output expected;
};

struct rows {
    ARRAY(struct row) list;
    unsigned failures;
};

static void complain(struct rows *rows, const struct row *row, const char *what, const char *detail)
{
    printf("%s:%u: %s%s\n", row->file, row->line, what, detail);
    rows->failures++;
}

/* ---- Reading ---- */

static bool read_value(char **cursor, enum ir_type type, uint64_t *value)
{
    char *start = *cursor + strspn(*cursor, " ");
    if (strncmp(start, "0x", 2) != 0 && (type == IR_F32 || type == IR_F64))
        *value = type == IR_F32 ? f32_bits(strtof(start, cursor)) : f64_bits(strtod(start, cursor));
    else
        *value = strtoull(start, cursor, 0);
    if (*start == '-')
        *value = low_bits(*value, ir_types[type].bits);
    return *cursor > start;
}

static bool read_values(char *text, const struct ir_opcode *opcode,
                        enum ir_type (*type_of)(const struct ir_opcode *, unsigned), uint64_t *words, unsigned count)
{
    for (unsigned column = 0; column < count; column++)
        if (type_of(opcode, column) != IR_NONE && !read_value(&text, type_of(opcode, column), &words[column]))
            return false;
    return !text[strspn(text, " ")];
}

static void read_row(struct rows *rows, struct row *row, char *text)
{
    char *arrow = strstr(text, "->"), *error = strstr(text, "-> error \"");
    size_t length = strcspn(text, " ");
    struct diagnostic diagnostic = {0};
    ptxl_status status = ir_opcode_decode(text, length, &row->opcode, &diagnostic);
    if (error) {
        char *wanted = strchr(error, '"') + 1;
        if (status == PTXL_OK || !strstr(diagnostic.message, strsep(&wanted, "\"")))
            complain(rows, row, "not the error expected: ", diagnostic.message);
        return;
    }
    if (arrow)
        *arrow = '\0';
    if (status != PTXL_OK || !arrow ||
        !read_values(text + length, &row->opcode, input_type, row->input.words, INPUT_WORDS) ||
        !read_values(arrow + 2, &row->opcode, output_type, row->expected.words, OUTPUT_WORDS))
        complain(rows, row, "malformed row ", diagnostic.message);
    else
        checked(ARRAY_PUSH(&rows->list, *row) ? rows : NULL);
}

static void read_file(struct rows *rows, const char *path)
{
    struct text text = {0};
    struct row place = {.file = path};
    if (file_read(path, 1 << 20, &text) != 0)
        complain(rows, &place, "cannot read it", "");
    for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n"));) {
        place.line++;
        struct row row = place;
        line[strcspn(line, "#")] = '\0';
        if (*line)
            read_row(rows, &row, line);
    }
    text_release(&text);
}

/* ---- Running ---- */

/* Each row is a probe of one case. */
static void run_rows(struct rows *rows, ptxl_context *context, ptxl_engine engine, unsigned sm)
{
    uint32_t count = 0;
    const struct row **taken = checked(calloc(rows->list.count + 1, sizeof *taken));
    struct probe *probes = checked(calloc(rows->list.count + 1, sizeof *probes));
    struct input *inputs = checked(calloc(rows->list.count + 1, sizeof *inputs));
    for (const struct row *row = rows->list.items; row < rows->list.items + rows->list.count; row++) {
        if (row->opcode.minimum_sm > sm)
            continue;
        taken[count] = row;
        probes[count] = (struct probe){&row->opcode, SHAPE_PLAIN, .cases = 1};
        inputs[count++] = row->input;
    }
    struct output *outputs = batch_run(&(struct batch){probes, count, 1, inputs, 0, NULL}, context, engine);
    rows->failures += !outputs;
    for (uint32_t i = 0; outputs && i < count; i++) {
        if (outputs_agree(&probes[i], &inputs[i], outputs[i], taken[i]->expected))
            continue;
        struct text actual = {0};
        text_format(&actual, " gives ");
        row_write(&actual, probes[i].opcode, &inputs[i], outputs[i]);
        complain(rows, taken[i], ptxl_engine_name(engine), checked(actual.bytes));
        text_release(&actual);
    }
    printf("%s: %u rows\n", ptxl_engine_name(engine), count);
    free(outputs);
    free(inputs);
    free(probes);
    free(taken);
}

/* `--gpu` runs interp, quick and native instead. */
int main(int argc, char **argv)
{
    bool on_gpu = argc > 1 && !strcmp(argv[1], "--gpu");
    ptxl_context *context = context_open(on_gpu ? PTXL_DEVICE_GPU : PTXL_DEVICE_CPU);
    if (!context)
        return on_gpu ? EXIT_SKIPPED : EXIT_FAILURE;
    glob_t files;
    struct rows rows = {0};
    rows.failures += glob("tests/sweep/cases/*.cases", 0, NULL, &files) != 0;
    rows.failures += glob(SAMPLE_FOLDER "/*.cases", GLOB_APPEND, NULL, &files) != 0;
    for (size_t i = 0; i < files.gl_pathc; i++)
        read_file(&rows, files.gl_pathv[i]);

    ptxl_description device = {.size = sizeof device};
    if (on_gpu) {
        ptxl_context_describe(context, &device);
        run_rows(&rows, context, PTXL_ENGINE_NATIVE, device.gpu_sm);
        if (runs_quick(context))
            run_rows(&rows, context, PTXL_ENGINE_QUICK, device.gpu_sm);
        run_rows(&rows, context, PTXL_ENGINE_INTERP, device.gpu_sm);
    } else {
        run_rows(&rows, context, PTXL_ENGINE_CPU, SAMPLE_SM);
        run_rows(&rows, context, PTXL_ENGINE_QUICK_CPU, SAMPLE_SM);
    }
    free(rows.list.items);
    globfree(&files);
    ptxl_context_free(context);
    return rows.failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
