#include "cli/parameters.h"

#include <string.h>
#include <unistd.h>

struct parameter {
    const char *type; /* As in PTX: "u32", "f64", "b8". */
    size_t size;
    bool is_array; /* As structures are. */
};

static struct parameter parameter_at(const ptxl_kernel *kernel, size_t index)
{
    const char *type = ptxl_kernel_parameter_type(kernel, index);
    size_t size = ptxl_kernel_parameter_size(kernel, index);
    char bits[24];
    snprintf(bits, sizeof bits, "%zu", size * 8);
    return (struct parameter){type, size, strcmp(type + strcspn(type, "123456789"), bits) != 0};
}

/* Untyped bits: newer compilers declare integers and floats alike so. */
static bool is_untyped(struct parameter parameter)
{
    return parameter.is_array || (parameter.type[0] == 'b' && parameter.type[1] != 'f');
}

static bool is_float(struct parameter parameter)
{
    return !is_untyped(parameter) && parameter.type[0] != 'u' && parameter.type[0] != 's';
}

static void print_parameters(ptxl_kernel *kernel, const struct argument *arguments, size_t count)
{
    for (size_t i = 0; i < ptxl_kernel_parameter_count(kernel); i++) {
        struct parameter parameter = parameter_at(kernel, i);
        char type[48];
        if (parameter.is_array)
            snprintf(type, sizeof type, "%zu bytes", parameter.size);
        else
            snprintf(type, sizeof type, ".%s", parameter.type);
        if (i == 0)
            fprintf(stderr, "The parameters of %s:\n", ptxl_kernel_display_name(kernel));
        fprintf(stderr, "%3zu  %-9s %-16s  %s%s\n", i + 1, type, ptxl_kernel_parameter_name(kernel, i),
                i < count ? "given " : "missing", i < count ? arguments[i].text : "");
    }
}

static const struct element_type *type_of(char letter, size_t size)
{
    char name[24];
    snprintf(name, sizeof name, "%c%zu", letter, size * 8);
    return element_type_find(name);
}

/* PTX does not keep C's signedness (nvcc declares an int as .u32), so an integer may have either. */
static ptxl_status parse_plain(struct argument *argument, struct parameter parameter, struct diagnostic *diagnostic)
{
    const char *text = argument->text;
    const struct element_type *type =
        is_float(parameter) ? element_type_find(parameter.type) : type_of(text[0] == '-' ? 's' : 'u', parameter.size);
    if (parameter.is_array && parameter.size == 2)
        return fail(
            diagnostic, PTXL_ERROR_ARGUMENT,
            "the parameter is a structure of 2 bytes; pass f16:%s for a __half, bf16:%s for a bfloat16, or bytes:FILE",
            text, text);
    if (!type || parameter.is_array)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the parameter is a structure of %zu bytes; pass bytes:FILE",
                    parameter.size);
    if (is_untyped(parameter) && parameter.size >= sizeof(float) && !element_is_integer(text))
        type = type_of('f', parameter.size);
    if (element_parse(type, text, &argument->value, diagnostic) == PTXL_OK)
        return PTXL_OK;
    if (access(text, F_OK) == 0)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "it is not a number; did you mean 'in:%s'?", text);
    return PTXL_ERROR_ARGUMENT;
}

static ptxl_status match_typed(const struct element_type *type, struct parameter parameter,
                               struct diagnostic *diagnostic)
{
    if (type->size != parameter.size)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "%s has %u byte%s, but the parameter has %zu", type->name,
                    type->size, plural(type->size), parameter.size);
    /* A 16-bit float is often declared as an integer. */
    bool takes_any = is_untyped(parameter) || (parameter.size == 2 && !is_float(parameter));
    if (!takes_any && is_float(parameter) != (type->kind == ELEMENT_FLOAT))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "it is %s, but the parameter is .%s", type->name, parameter.type);
    return PTXL_OK;
}

static ptxl_status match(struct argument *argument, struct parameter parameter, struct diagnostic *diagnostic)
{
    if (argument->form == ARGUMENT_PLAIN)
        return parse_plain(argument, parameter, diagnostic);
    if (argument->form == ARGUMENT_TYPED)
        return match_typed(argument->type, parameter, diagnostic);
    if (argument->form == ARGUMENT_BYTES && argument->buffer.size != parameter.size)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the file has %zu byte%s, but the parameter has %zu",
                    argument->buffer.size, plural(argument->buffer.size), parameter.size);
    bool is_handle = argument_is_handle(argument);
    if ((is_handle || argument_is_buffer(argument)) &&
        (parameter.size != sizeof argument->value || is_float(parameter)))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "it is a %s, but the parameter is not a 64-bit address",
                    is_handle ? "handle" : "buffer");
    return PTXL_OK;
}

static enum exit_status match_all(ptxl_kernel *kernel, struct argument *arguments, size_t count)
{
    size_t wanted = ptxl_kernel_parameter_count(kernel);
    if (count != wanted)
        return report_usage("too %s arguments: %s takes %zu, but %zu %s given", count < wanted ? "few" : "many",
                            ptxl_kernel_display_name(kernel), wanted, count, count == 1 ? "was" : "were");
    for (size_t i = 0; i < count; i++) {
        struct diagnostic diagnostic;
        if (arguments[i].form == ARGUMENT_BYTES && argument_fill(&arguments[i]))
            return EXIT_FAILED;
        if (match(&arguments[i], parameter_at(kernel, i), &diagnostic))
            return report_usage("argument %zu (%s): %s", i + 1, arguments[i].text, diagnostic.message);
    }
    return EXIT_DONE;
}

enum exit_status parameters_match(ptxl_kernel *kernel, struct argument *arguments, size_t count)
{
    enum exit_status status = match_all(kernel, arguments, count);
    if (status == EXIT_USAGE)
        print_parameters(kernel, arguments, count);
    return status;
}
