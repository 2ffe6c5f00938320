#include "inject/signature.h"

#include "base/numbers.h"
#include "inject/complain.h"
#include "ptx/ptx.h"
#include "runtime/names.h"

#include <stdlib.h>

bool signature_of_ptx(const struct outline *outline, const struct item *kernel, const char *file, signature *result)
{
    enum { HEADER_LINES = 3 };
    struct span heading = item_heading(kernel);
    struct text text = {0};
    struct ir_module *module = NULL;
    struct diagnostic diagnostic;
    outline_put_header(outline, &text);
    text_append(&text, heading.start, heading.length);
    text_put(&text, "{ ret; }");
    ptxl_status status =
        text.failed ? fail_memory(&diagnostic) : ptx_parse(text.bytes, text.size, &module, &diagnostic);
    text_release(&text);
    if (status) {
        diagnostic.line = diagnostic.line > HEADER_LINES ? diagnostic.line - HEADER_LINES - 1 + kernel->line : 0;
        diagnostic.column = 0;
        return complain_of(&diagnostic, file, NULL);
    }
    const struct ir_function *function = &module->functions.items[0];
    bool fits = true;
    for (uint32_t i = 0; i < function->parameters.count && fits; i++) {
        const struct ir_variable *variable = &module->variables.items[function->parameters.items[i].index];
        fits = ARRAY_PUSH(result, (struct signature_parameter){variable->offset, variable->size, variable->alignment});
    }
    ir_module_free(module);
    return fits || complain_of_memory();
}

bool signature_of_code(const struct cubin_function *kernel, signature *result)
{
    for (uint32_t i = 0; i < kernel->parameters.count; i++) {
        const struct cubin_parameter *parameter = &kernel->parameters.items[i];
        if (!ARRAY_PUSH(result, (struct signature_parameter){parameter->offset, parameter->size, 0}))
            return complain_of_memory();
    }
    return true;
}

static bool agree_at(const signature *a, const signature *b, uint32_t index)
{
    if (index >= a->count || index >= b->count)
        return false;
    const struct signature_parameter *left = &a->items[index], *right = &b->items[index];
    return left->offset == right->offset && left->size == right->size &&
           (!left->alignment || !right->alignment || left->alignment == right->alignment);
}

static void put_cell(struct text *table, const signature *list, uint32_t index)
{
    enum { WIDTH = 40 };
    size_t start = table->size;
    if (index < list->count) {
        const struct signature_parameter *parameter = &list->items[index];
        text_format(table, "%u byte%s at %u", parameter->size, plural(parameter->size), parameter->offset);
        if (parameter->alignment)
            text_format(table, ", aligned to %u", parameter->alignment);
    } else {
        text_put(table, "none");
    }
    text_format(table, "%*s", (int)(WIDTH - MIN(table->size - start, WIDTH - 1)), "");
}

bool signature_check(const signature *original, const signature *replacement, const char *kernel, const char *file)
{
    uint32_t count = MAX(original->count, replacement->count), agreeing = 0;
    while (agree_at(original, replacement, agreeing))
        agreeing++;
    if (agreeing == count)
        return true;
    struct text table = {0};
    for (uint32_t i = 0; i < count; i++) {
        text_format(&table, "\n%c %9u  ", agree_at(original, replacement, i) ? ' ' : '>', i + 1);
        put_cell(&table, original, i);
        put_cell(&table, replacement, i);
        while (!table.failed && table.bytes[table.size - 1] == ' ')
            table.bytes[--table.size] = '\0';
    }
    char *shown = name_demangle(kernel);
    report_error(EXIT_FAILED, file,
                 "the parameters differ from those of %s: the original has %u and the replacement %u\n"
                 "  parameter  original                                replacement%s",
                 shown ? shown : kernel, original->count, replacement->count, table.failed ? "" : table.bytes);
    free(shown);
    text_release(&table);
    return false;
}
