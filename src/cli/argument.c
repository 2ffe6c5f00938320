#include "cli/argument.h"

#include "base/file.h"
#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct form {
    const char *name;
    const char *syntax;
};

static const struct form forms[] = {
    [ARGUMENT_BYTES] = {"bytes", "bytes:FILE"},       [ARGUMENT_IN] = {"in", "in:FILE"},
    [ARGUMENT_IOTA] = {"iota", "iota:TYPE:COUNT"},    [ARGUMENT_RAND] = {"rand", "rand:TYPE:COUNT"},
    [ARGUMENT_LIST] = {"list", "list:TYPE:1,2,3"},    [ARGUMENT_OUT] = {"out", "out:TYPE:COUNT[:FILE]"},
    [ARGUMENT_INOUT] = {"inout", "inout:FILE:FILE2"}, [ARGUMENT_CHANNEL] = {"channel", "channel"},
    [ARGUMENT_PAGED] = {"paged", "paged:FILE[:rw]"},
};

static enum exit_status report_cause(const struct argument *argument, const char *cause)
{
    return report_usage("argument %zu (%s): %s", argument->number, argument->text, cause);
}

static enum exit_status report_syntax(const struct argument *argument)
{
    return report_usage("argument %zu (%s): expected %s", argument->number, argument->text,
                        forms[argument->form].syntax);
}

/* `name` stands where a TYPE belongs, or the name of a form if `is_prefix`. */
static enum exit_status report_unknown_type(const char *name, bool is_prefix)
{
    static const char *const other_names[][2] = {
        {"float", "f32"},   {"float32", "f32"}, {"double", "f64"},    {"float64", "f64"}, {"half", "f16"},
        {"float16", "f16"}, {"int", "s32"},     {"int32", "s32"},     {"int64", "s64"},   {"uint32", "u32"},
        {"uint64", "u64"},  {"uint8", "u8"},    {"bfloat16", "bf16"}, {"b32", "u32"},     {"b64", "u64"},
    };
    for (size_t i = 0; i < COUNT_OF(other_names); i++)
        if (strcmp(name, other_names[i][0]) == 0)
            return report_usage("unknown type '%s'; did you mean '%s'?", name, other_names[i][1]);
    const char *choices[COUNT_OF(forms) + ELEMENT_TYPE_COUNT + 1] = {0}, **next = choices;
    for (size_t form = ARGUMENT_BYTES; is_prefix && form < COUNT_OF(forms); form++)
        *next++ = forms[form].name;
    for (size_t i = 0; i < ELEMENT_TYPE_COUNT; i++)
        *next++ = element_types[i].name;
    return report_unknown(is_prefix ? "argument prefix" : "type", name, strlen(name), choices);
}

static enum exit_status parse_value(const struct argument *argument, const struct element_type *type, const char *text,
                                    uint64_t *value)
{
    struct diagnostic diagnostic;
    return element_parse(type, text, value, &diagnostic) ? report_cause(argument, diagnostic.message) : EXIT_DONE;
}

static enum exit_status parse_list(struct argument *argument, char *values)
{
    struct diagnostic diagnostic;
    argument->count = 1;
    for (const char *at = values; *at; at++)
        argument->count += *at == ',';
    if (buffer_create(&argument->buffer, argument->type, argument->count, &diagnostic))
        return report_no_memory();
    for (size_t i = 0; values; i++) {
        uint64_t value;
        values += strspn(values, " ");
        enum exit_status status = parse_value(argument, argument->type, strsep(&values, ","), &value);
        if (status)
            return status;
        buffer_set(&argument->buffer, argument->type, i, value);
    }
    return EXIT_DONE;
}

/* TYPE ":" (VALUES | COUNT [":" FILE]) */
static enum exit_status parse_generated(struct argument *argument, char *rest)
{
    const char *type = strsep(&rest, ":");
    if (!rest || !*rest)
        return report_syntax(argument);
    if (!(argument->type = element_type_find(type)))
        return report_unknown_type(type, false);
    if (argument->form == ARGUMENT_LIST)
        return parse_list(argument, rest);
    const char *count = strsep(&rest, ":");
    if (rest && (argument->form != ARGUMENT_OUT || !*rest))
        return report_syntax(argument);
    argument->output = rest;
    struct diagnostic diagnostic;
    if (element_parse(element_type_find("u64"), count, &argument->count, &diagnostic))
        return report_cause(argument, "COUNT must be a whole number, 0 or more");
    return EXIT_DONE;
}

/* Names may hold colons too, so the cut is at the first colon that follows an existing file, else at the first. */
static enum exit_status parse_two_files(struct argument *argument, char *files)
{
    char *cut = strchr(files, ':');
    for (char *colon = cut; colon; colon = strchr(colon + 1, ':')) {
        *colon = '\0';
        bool exists = access(files, F_OK) == 0;
        *colon = ':';
        if (exists) {
            cut = colon;
            break;
        }
    }
    if (!cut || cut == files || !cut[1])
        return report_syntax(argument);
    *cut = '\0';
    argument->input = files;
    argument->output = cut + 1;
    return EXIT_DONE;
}

static enum exit_status parse_form(struct argument *argument, char *rest)
{
    if (argument->form == ARGUMENT_INOUT)
        return parse_two_files(argument, rest);
    if (argument->form == ARGUMENT_CHANNEL)
        return report_syntax(argument);
    char *suffix = strrchr(rest, ':');
    argument->writable = argument->form == ARGUMENT_PAGED && suffix && strcmp(suffix, ":rw") == 0;
    if (argument->writable)
        *suffix = '\0';
    if (argument->form != ARGUMENT_PAGED && argument->form != ARGUMENT_IN && argument->form != ARGUMENT_BYTES)
        return parse_generated(argument, rest);
    argument->input = rest;
    return *rest ? EXIT_DONE : report_syntax(argument);
}

enum exit_status argument_parse(struct argument *argument, size_t number, const char *text)
{
    *argument = (struct argument){.text = text, .number = number, .fields = strdup(text)};
    char *rest = argument->fields;
    if (!rest)
        return report_no_memory();
    const char *prefix = strsep(&rest, ":");
    if (!rest && strcmp(prefix, forms[ARGUMENT_CHANNEL].name) == 0)
        argument->form = ARGUMENT_CHANNEL;
    if (!rest)
        return EXIT_DONE;
    if ((argument->type = element_type_find(prefix))) {
        argument->form = ARGUMENT_TYPED;
        return parse_value(argument, argument->type, rest, &argument->value);
    }
    for (argument->form = ARGUMENT_BYTES; argument->form < COUNT_OF(forms); argument->form++)
        if (strcmp(prefix, forms[argument->form].name) == 0)
            return parse_form(argument, rest);
    return report_unknown_type(prefix, true);
}

void argument_release(struct argument *argument)
{
    buffer_release(&argument->buffer);
    free(argument->fields);
}

static enum exit_status read_input(struct argument *argument)
{
    static const char *const not_decoded[] = {".csv", ".tsv", ".txt", ".json", ".npz", ".pt"};
    struct diagnostic diagnostic;
    if (buffer_load(&argument->buffer, argument->input, &diagnostic))
        return report_error(EXIT_FAILED, argument->input, "%s", diagnostic.message);
    bool is_typed = path_has_extension(argument->input, ".npy");
    for (size_t i = 0; is_typed && !argument->type && i < ELEMENT_TYPE_COUNT; i++)
        if (strcmp(argument->buffer.npy_type, element_types[i].npy_type) == 0)
            argument->type = &element_types[i];
    for (size_t i = 0; i < COUNT_OF(not_decoded); i++)
        if (path_has_extension(argument->input, not_decoded[i]))
            report("note: %s is passed as raw bytes; only .npy files are decoded", argument->input);
    return EXIT_DONE;
}

enum exit_status argument_fill(struct argument *argument)
{
    struct diagnostic diagnostic;
    if (argument->input)
        return read_input(argument);
    if (argument->form == ARGUMENT_LIST)
        return EXIT_DONE;
    if (buffer_create(&argument->buffer, argument->type, argument->count, &diagnostic))
        return report_error(EXIT_FAILED, NULL, "argument %zu (%s): %s", argument->number, argument->text,
                            diagnostic.message);
    if (argument->form == ARGUMENT_IOTA)
        buffer_fill_iota(&argument->buffer, argument->type);
    if (argument->form == ARGUMENT_RAND)
        buffer_fill_random(&argument->buffer, argument->type, argument->number);
    return EXIT_DONE;
}
