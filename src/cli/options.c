#include "cli/options.h"

#include "base/numbers.h"
#include "ptxlab/protocol.h"
#include "studio/protocol.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Stores the option's value in `field`, or reports why not. */
typedef enum exit_status option_reader(const char *name, const char *value, void *field);

static enum exit_status read_flag(const char *name, const char *value, void *field)
{
    if (value)
        return report_usage("%s takes no value", name);
    *(bool *)field = true;
    return EXIT_DONE;
}

static enum exit_status read_string(const char *name, const char *value, void *field)
{
    (void)name;
    *(const char **)field = value;
    return EXIT_DONE;
}

static enum exit_status read_word(const char *name, const char *value, void *field)
{
    (void)name;
    struct words *words = field;
    const char **items = realloc(words->items, (words->count + 2) * sizeof *items);
    if (!items)
        return report_no_memory();
    words->items = items;
    items[words->count++] = value;
    items[words->count] = NULL;
    return EXIT_DONE;
}

static enum exit_status read_pair(const char *name, const char *value, void *field)
{
    enum exit_status status = read_word(NULL, name, field);
    return status ? status : read_word(NULL, value, field);
}

/* Returns the text after the number, or NULL if there is no number from 1 to UINT32_MAX. */
static const char *scan_number(const char *text, uint32_t *number)
{
    char *end;
    unsigned long long value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    *number = (uint32_t)value;
    return isdigit((unsigned char)*text) && value >= 1 && value <= UINT32_MAX ? end : NULL;
}

static enum exit_status read_count(const char *name, const char *value, void *field)
{
    const char *end = scan_number(value, field);
    if (!end || *end)
        return report_usage("%s takes a whole number from 1 to %u, not '%s'", name, UINT32_MAX, value);
    return EXIT_DONE;
}

/* As in 4096, 64K, 512MiB or 2G: always powers of 1,024. */
static enum exit_status read_size(const char *name, const char *value, uint64_t least, uint64_t most, uint64_t *bytes)
{
    static const char units[] = "KMGT";
    char *end;
    uint64_t number = strtoull(value, &end, strncasecmp(value, "0x", 2) == 0 ? 16 : 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    end += unit != NULL;
    bool is_whole = !*end || strcasecmp(end, "B") == 0 || (unit && strcasecmp(end, "iB") == 0);
    if (!isdigit((unsigned char)*value) || !is_whole || number < least || number > most >> shift)
        return report_usage("%s takes a size such as 4096, 64K or 2G, not '%s'", name, value);
    *bytes = number << shift;
    return EXIT_DONE;
}

static enum exit_status read_bytes(const char *name, const char *value, void *field)
{
    return read_size(name, value, 1, INT64_MAX, field);
}

static enum exit_status read_shared_bytes(const char *name, const char *value, void *field)
{
    uint64_t bytes = 0;
    enum exit_status status = read_size(name, value, 0, UINT32_MAX, &bytes);
    *(uint32_t *)field = (uint32_t)bytes;
    return status;
}

static enum exit_status read_page_size(const char *name, const char *value, void *field)
{
    enum exit_status status = read_bytes(name, value, field);
    uint64_t bytes = *(uint64_t *)field;
    if (!status && (bytes < PTXL_MIN_PAGE_BYTES || bytes > PTXL_MAX_PAGE_BYTES || (bytes & (bytes - 1))))
        return report_usage("%s takes a power of two from 512 to 64M, not '%s'", name, value);
    return status;
}

static enum exit_status read_extent(const char *name, const char *value, void *field)
{
    uint32_t *extent = field;
    extent[1] = extent[2] = 1;
    const char *at = scan_number(value, &extent[0]);
    for (int axis = 1; axis < 3 && at && *at == ','; axis++)
        at = scan_number(at + 1, &extent[axis]);
    if (!at || *at)
        return report_usage("%s takes X[,Y[,Z]], each from 1 to %u, not '%s'", name, UINT32_MAX, value);
    return EXIT_DONE;
}

static enum exit_status read_seconds(const char *name, const char *value, void *field)
{
    char *end;
    double seconds = strtod(value, &end);
    if (*end || !isfinite(seconds) || seconds <= 0)
        return report_usage("%s takes a number of seconds above 0, not '%s'", name, value);
    *(double *)field = seconds;
    return EXIT_DONE;
}

static enum exit_status read_engine(const char *name, const char *value, void *field)
{
    (void)name;
    const char *engines[16] = {0};
    for (ptxl_engine engine = 0; engine < COUNT_OF(engines) - 1 && ptxl_engine_name(engine); engine++) {
        engines[engine] = ptxl_engine_name(engine);
        if (strcmp(value, engines[engine]) == 0) {
            *(ptxl_engine *)field = engine;
            return EXIT_DONE;
        }
    }
    /* The nearest spelling, "cpu", would be the worst advice. */
    if (strcasecmp(value, "gpu") == 0)
        return report_usage("unknown engine '%s'; interp, quick and native run on the GPU, and auto chooses", value);
    return report_unknown("engine", value, strlen(value), engines);
}

struct option {
    enum option_group groups;
    const char *name;
    const char *value; /* What the help calls it; NULL for a flag. */
    option_reader *read;
    size_t offset;
    const char *help; /* NULL for another name of the row above. */
};

#define INTO(field, reader) reader, offsetof(struct options, field)

static const struct option table[] = {
    {OPTIONS_LAUNCH, "--kernel", "NAME", INTO(kernel, read_string),
     "plain, mangled or demangled (default: the only kernel)"},
    {OPTIONS_LAUNCH, "--grid", "X[,Y[,Z]]", INTO(grid, read_extent), "blocks in the grid (default: 1)"},
    {OPTIONS_LAUNCH, "--block", "X[,Y[,Z]]", INTO(block, read_extent), "threads in a block (default: 1)"},
    {OPTIONS_LAUNCH, "--shared", "BYTES", INTO(shared_bytes, read_shared_bytes),
     "dynamic shared memory for each block"},
    {OPTIONS_LAUNCH, "--timeout", "SECONDS", INTO(timeout_seconds, read_seconds),
     "fail if a launch runs longer (default: no limit)"},
    {OPTIONS_ANY_ENGINE, "--engine", "ENGINE", INTO(engine, read_engine),
     "auto (default), cpu, interp, quick, native or quick-cpu"},
    {OPTIONS_DEBUG, "--engine", "ENGINE", INTO(engine, read_engine), "cpu, interp or quick-cpu"},
    {OPTIONS_RUN, "--repeat", "N", INTO(repeat, read_count), "launch N times on the same buffers"},
    {OPTIONS_RUN, "--stats", "FILE.json", INTO(stats, read_string), "write the engines used and their timings"},
    {OPTIONS_RUN, "--page-cache", "BYTES", INTO(page_cache_bytes, read_bytes),
     "GPU memory for each paged file (default: up to 1G)"},
    {OPTIONS_RUN, "--page-size", "BYTES", INTO(page_bytes, read_page_size), "what a miss reads (default: 64K)"},
    {OPTIONS_CUBIN | OPTIONS_ASM, "-o", "OUT.cubin", INTO(output, read_string), "the file to write"},
    {OPTIONS_CUBIN | OPTIONS_ASM, "--output", "OUT.cubin", INTO(output, read_string), NULL},
    {OPTIONS_CUBIN, "--engine", "ENGINE", INTO(engine, read_engine),
     "native (default), or quick: sm_90 in milliseconds"},
    {OPTIONS_CUBIN, "--arch", "sm_NN", INTO(architecture, read_string), "the target (default: the GPU's, else sm_90)"},
    {OPTIONS_CUBIN | OPTIONS_LAUNCH, "--maxrregcount", "N", INTO(max_registers, read_count),
     "the most registers for a thread"},
    {OPTIONS_CUBIN, "--dump", "PASS,...", INTO(dump, read_string),
     "print quick's passes: flow, select, live, order, allocate or all"},
    {OPTIONS_ASM, "--allow-hazards", NULL, INTO(allow_hazards, read_flag), "only warn of unsafe control codes"},
    {OPTIONS_DISASM, "-o", "OUT.sass", INTO(output, read_string), "the file to write (default: standard output)"},
    {OPTIONS_DISASM, "--output", "OUT.sass", INTO(output, read_string), NULL},
    {OPTIONS_DISASM, "--kernel", "NAME", INTO(kernel, read_string), "only this kernel: plain, mangled or demangled"},
    {OPTIONS_DISASM, "--cubin", "N", INTO(cubin, read_count), "only the file's Nth cubin for sm_90"},
    {OPTIONS_DISASM, "--no-control", NULL, INTO(no_control, read_flag), "leave the control codes for asm to work out"},
    {OPTIONS_EVAL, "--data", "FILE", INTO(data, read_string),
     "a table whose columns are the variables: CSV, TSV or .npy"},
    {OPTIONS_EVAL, "--target", "COLUMN", INTO(target, read_string),
     "rank the programs by how well they match this column"},
    {OPTIONS_EVAL, "--loss", "mse|mae", INTO(loss, read_string), "mean squared error (default) or mean absolute error"},
    {OPTIONS_EVAL, "--weights", "COLUMN", INTO(weights, read_string), "weigh each row's error by this column"},
    {OPTIONS_EVAL, "--image", "SIZE", INTO(image, read_count),
     "draw where a model is below 0, for x and y from -1 to 1"},
    {OPTIONS_EVAL, "--type", "f32|f64", INTO(type, read_string), "default: f64, but f32 with --image or --fast-math"},
    {OPTIONS_EVAL, "--fast-math", NULL, INTO(fast_math, read_flag), "use the GPU's f32 approximations"},
    {OPTIONS_EVAL, "--engine", "ENGINE", INTO(engine, read_engine),
     "auto (default), cpu, interp, or quick for machine code"},
    {OPTIONS_EVAL, "-o", "OUT", INTO(output, read_string), "the CSV, .npy or PNG file to write"},
    {OPTIONS_EVAL, "--output", "OUT", INTO(output, read_string), NULL},
    {OPTIONS_STUDIO, "--port", "N", INTO(port, read_string), "0 for any (default: the first that is free from 8790)"},
    {OPTIONS_STUDIO, STUDIO_WORKER_OPTION, NULL, INTO(is_worker, read_flag), NULL},
    {OPTIONS_BUILD, "--replace", "KERNEL=FILE", INTO(requests, read_pair),
     "compile in a .ptx, .sass or .cubin; may repeat"},
    {OPTIONS_BUILD, "--extract", "KERNEL=FILE", INTO(requests, read_pair),
     "write the kernel's own .ptx or .sass; may repeat"},
    {OPTIONS_BUILD, "--in", "SOURCE", INTO(requests, read_pair), "the options after this are for that source alone"},
    {OPTIONS_BUILD, "--quick", NULL, INTO(quick, read_flag), "use quick in place of ptxas where it can be"},
    {OPTIONS_EXEC, "--dump", "FOLDER", INTO(dump_folder, read_string), "save each kernel that is loaded"},
    {OPTIONS_EXEC, "--override", "FOLDER", INTO(override_folder, read_string),
     "run these files in place of their kernels"},
    {OPTIONS_EXEC, "--quick", NULL, INTO(quick, read_flag), "compile PTX with quick, not with the driver's JIT"},
    {OPTIONS_EXEC, "--engine", "interp", INTO(engine, read_engine),
     "as --quick, but on interp even where quick would do"},
    {OPTIONS_SOURCE | OPTIONS_EXEC | OPTIONS_EVAL, "--no-cache", NULL, INTO(no_cache, read_flag),
     "neither read nor write compiled code on disk"},
    {OPTIONS_SOURCE | OPTIONS_EXEC, "--fmad", NULL, INTO(fmad, read_flag),
     "let native fuse multiplies and adds, which changes bits"},
    {OPTIONS_SOURCE | OPTIONS_EXEC, "--ptxas-option", "OPTION", INTO(ptxas_options, read_word),
     "pass OPTION to ptxas; may repeat"},
    {OPTIONS_SOURCE, "-I", "FOLDER", INTO(include_directories, read_word), "search FOLDER for a .cu file's includes"},
    {OPTIONS_SOURCE, "-D", "NAME[=VALUE]", INTO(defines, read_word), "define a macro for a .cu file"},
    {OPTIONS_ALL, "--help", NULL, INTO(help, read_flag), "show this text"},
    {OPTIONS_ALL, "-h", NULL, INTO(help, read_flag), NULL},
};

static const struct option *find_option(enum option_group groups, const char *word, size_t length)
{
    for (const struct option *option = table; option < table + COUNT_OF(table); option++)
        if ((option->groups & groups) && strlen(option->name) == length && memcmp(option->name, word, length) == 0)
            return option;
    return NULL;
}

static enum exit_status report_unknown_option(enum option_group groups, const char *command, const char *word)
{
    size_t length = strcspn(word, "="), count = 0;
    if (find_option(OPTIONS_ALL, word, length))
        return report_usage("ptxlab %s takes no %.*s; see 'ptxlab %s --help'", command, (int)length, word, command);
    const char *names[COUNT_OF(table) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (table[i].groups & groups)
            names[count++] = table[i].name;
    return report_unknown("option", word, length, names);
}

/* "-" is standard input, and "-1", "-.5" and "-inf" are scalars. */
static bool is_option(const char *word)
{
    char *end;
    strtod(word, &end);
    return word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]) && *end;
}

/* Reads the option at argv[*index] in any of its forms: --name VALUE, --name=VALUE, -X VALUE, -XVALUE. */
static enum exit_status read_option(struct options *options, enum option_group groups, char **argv, int *index)
{
    const char *word = argv[*index];
    size_t length = word[1] == '-' ? strcspn(word, "=") : 2;
    const struct option *option = find_option(groups, word, length);
    if (!option)
        return report_unknown_option(groups, argv[0], word);
    const char *value = word[length] ? word + length + (word[length] == '=') : NULL;
    if (option->value && !value)
        value = argv[++*index];
    if (option->value && (!value || !*value))
        return report_usage("%s needs a value: %s %s", option->name, option->name, option->value);
    return option->read(option->name, value, (char *)options + option->offset);
}

enum exit_status options_parse(struct options *options, enum option_group groups, int argc, char **argv)
{
    *options = (struct options){.grid = {1, 1, 1}, .block = {1, 1, 1}, .repeat = 1};
    enum exit_status status = EXIT_DONE;
    bool only_operands = false;
    for (int i = 1; i < argc && !status && !options->help; i++) {
        only_operands |= options->operands.count && groups & OPTIONS_WRAPPERS;
        if (only_operands || !is_option(argv[i]))
            status = read_word(NULL, argv[i], &options->operands);
        else if (strcmp(argv[i], "--") == 0)
            only_operands = true;
        else
            status = read_option(options, groups, argv, &i);
    }
    return status;
}

void options_release(struct options *options)
{
    free(options->operands.items);
    free(options->requests.items);
    free(options->ptxas_options.items);
    free(options->include_directories.items);
    free(options->defines.items);
}

void options_print_help(enum option_group groups)
{
    enum { HELP_COLUMN = 26 };
    puts(groups & OPTIONS_WRAPPERS ? "Options:" : "Options, which may stand anywhere:");
    for (const struct option *option = table; option < table + COUNT_OF(table); option++)
        if ((option->groups & groups) && option->help) {
            int width = printf("  %s %s", option->name, option->value ? option->value : "");
            printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
        }
}
