/* IR to text: the module, its declarations and the order of its statements. */
#include "ptx/printer.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct function_plan {
    bool kept;
    bool declared;
    const char *heading;
};

struct module_printer {
    struct printer printer;
    struct function_plan *plans;
    bool is_whole;
};

/* Statements that share a source line share a printed one. */
static void move_to_line(struct printer *printer, uint32_t line, bool indented)
{
    static const char newlines[] = "\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n";
    if (line <= printer->line) {
        text_put(printer->text, line > 1 || printer->text->size ? " " : "");
        return;
    }
    while (printer->line < line) {
        uint32_t count = MIN(line - printer->line, sizeof newlines - 1);
        text_append(printer->text, newlines, count);
        printer->line += count;
    }
    if (indented)
        text_append(printer->text, "\t", 1);
}

static void print_text(struct printer *printer, const struct ir_note *note, const char *ending)
{
    const char *text = printer->module->texts.items + note->text;
    move_to_line(printer, note->line, printer->function && *text == '.');
    text_put(printer->text, text);
    text_put(printer->text, ending);
    for (; (text = strchr(text, '\n')); text++)
        printer->line++;
}

/* A .const variable with zeros for its addresses, and with the name that is its own in the whole module. */
static void print_as_bytes(struct printer *printer, const struct ir_variable *variable)
{
    text_format(printer->text, ".const .align %u .b8 %s[%" PRIu64 "]", variable->alignment, variable->name,
                MAX(variable->size, 1));
    for (uint64_t i = 0; i < variable->initial_size; i++) {
        text_put(printer->text, i ? "," : " = {");
        print_number(printer->text, variable->initial[i]);
    }
    text_put(printer->text, variable->initial_size ? "};" : ";");
}

static void print_variable(struct printer *printer, const struct ir_note *note)
{
    const struct ir_variable *variable = &printer->module->variables.items[note->subject];
    bool is_constant = variable->storage == IR_STORAGE_CONST;
    /* An .extern declaration may come before the definition. */
    bool is_first_mention = note->subject >= printer->variables_seen;
    printer->variables_seen = MAX(printer->variables_seen, note->subject + 1);
    if (printer->table_entries) {
        if ((variable->storage == IR_STORAGE_GLOBAL && !variable->is_call_table) || (is_constant && printer->function))
            return;
        if (is_constant && variable->relocation_count && !variable->is_call_table) {
            if (is_first_mention) {
                move_to_line(printer, note->line, false);
                print_as_bytes(printer, variable);
            }
            return;
        }
    }
    print_text(printer, note, ";");
}

/* Code names the function behind an alias, so that must be declared no later than the alias. */
static void declare_early(struct module_printer *state, uint32_t function)
{
    struct function_plan *plan = &state->plans[function];
    if (plan->declared)
        return;
    plan->declared = true;
    text_put(state->printer.text, " ");
    for (const char *at = plan->heading; *at; at++)
        text_append(state->printer.text, *at == '\n' ? " " : at, 1);
    text_put(state->printer.text, ";");
}

static void print_note(struct module_printer *state, const struct ir_note *note)
{
    struct printer *printer = &state->printer;
    if (note->kind == IR_NOTE_TEXT || (note->kind == IR_NOTE_DWARF && state->is_whole)) {
        print_text(printer, note, "");
    } else if (note->kind == IR_NOTE_VARIABLE) {
        print_variable(printer, note);
    } else if (note->kind != IR_NOTE_DWARF) {
        uint32_t alias_of = printer->module->functions.items[note->subject].alias_of;
        if (!state->plans[alias_of == IR_NO_INDEX ? note->subject : alias_of].kept)
            return;
        if (alias_of != IR_NO_INDEX && state->plans[alias_of].heading)
            declare_early(state, alias_of);
        state->plans[note->subject].declared = true;
        print_text(printer, note, note->kind == IR_NOTE_DECLARATION ? ";" : "");
    }
}

static void print_inner_note(struct module_printer *state, const struct ir_function *function,
                             const struct ir_note *note)
{
    if (note->kind != IR_NOTE_LABEL) {
        print_note(state, note);
        return;
    }
    move_to_line(&state->printer, note->line, false);
    text_put(state->printer.text, function->labels.items[note->subject].name);
    text_put(state->printer.text, ":");
}

static void print_body(struct module_printer *state, const struct ir_function *function)
{
    struct printer *printer = &state->printer;
    const struct ptx_print_options *options = printer->options;
    printer->function = function;
    const struct ir_note *note = function->notes.items, *end = note + function->notes.count;
    for (uint32_t i = 0; i < function->instructions.count - function->ret_added; i++) {
        for (; note < end && note->instruction == i; note++)
            print_inner_note(state, function, note);
        move_to_line(printer, function->instructions.items[i].line, true);
        if (options->annotate)
            options->annotate(options->user, function, i, false, printer->text);
        print_instruction(printer, &function->instructions.items[i]);
        if (options->annotate)
            options->annotate(options->user, function, i, true, printer->text);
    }
    for (; note < end; note++)
        print_inner_note(state, function, note);
    printer->function = NULL;
}

static void print_table(struct printer *printer)
{
    const struct ir_module *module = printer->module;
    uint32_t count = 0;
    for (uint32_t i = 0; i < module->variables.count; i++) {
        const struct ir_variable *variable = &module->variables.items[i];
        printer->table_entries[i] = variable->storage == IR_STORAGE_GLOBAL ? count++ : IR_NO_INDEX;
        /* The driver finds only variables of the module's own scope. */
        if (variable->storage == IR_STORAGE_CONST && variable->function != IR_NO_INDEX) {
            text_put(printer->text, " ");
            print_as_bytes(printer, variable);
        }
    }
    if (count)
        text_format(printer->text, " .visible .%s .align 8 .u64 %s[%u];",
                    printer->options->table_in_global ? "global" : "const", printer->options->global_table, count);
}

static void print_header(struct module_printer *state)
{
    struct printer *printer = &state->printer;
    const struct ir_module *module = printer->module;
    uint32_t limit = printer->options->version_limit;
    uint32_t version = limit ? MIN(module->version, limit) : module->version;
    bool has_room = module->notes.count == 0 || module->notes.items[0].line > module->version_line + 2;
    move_to_line(printer, module->version_line, false);
    text_format(printer->text, ".version %u.%u", version / 10, version % 10);
    move_to_line(printer, printer->line + has_room, false);
    text_format(printer->text, ".target %s%s", module->target_words,
                module->is_debug && state->is_whole ? ", debug" : "");
    move_to_line(printer, printer->line + has_room, false);
    text_put(printer->text, ".address_size 64");
    if (printer->table_entries)
        print_table(printer);
}

/* Keeps the kernel, every function that a pointer may lead to, and all that those name. */
static bool choose_functions(struct module_printer *state)
{
    const struct ir_module *module = state->printer.module;
    uint32_t kernel = state->printer.options->kernel, count = 0;
    uint32_t *pending = calloc((size_t)module->functions.count + 1, sizeof *pending);
    if (!pending)
        return false;
    for (uint32_t i = 0; i < module->functions.count; i++) {
        state->plans[i].kept = kernel == IR_NO_INDEX || i == kernel || module->functions.items[i].address_taken;
        if (state->plans[i].kept)
            pending[count++] = i;
    }
    while (count) {
        const struct ir_function *function = &module->functions.items[pending[--count]];
        for (uint32_t i = 0; i < function->references.count; i++) {
            struct ir_operand reference = function->references.items[i];
            if (reference.kind == IR_OPERAND_FUNCTION && !state->plans[reference.index].kept) {
                state->plans[reference.index].kept = true;
                pending[count++] = reference.index;
            }
        }
    }
    free(pending);
    return true;
}

static void print_module(struct module_printer *state)
{
    const struct ir_module *module = state->printer.module;
    const struct ir_note *notes = module->notes.items;
    for (uint32_t i = 0; i < module->notes.count; i++)
        if (notes[i].kind == IR_NOTE_DEFINITION)
            state->plans[notes[i].subject].heading = module->texts.items + notes[i].text;
    print_header(state);
    for (uint32_t i = 0; i < module->notes.count; i++) {
        print_note(state, &notes[i]);
        if (notes[i].kind == IR_NOTE_DEFINITION && state->plans[notes[i].subject].kept)
            print_body(state, &module->functions.items[notes[i].subject]);
    }
    text_put(state->printer.text, "\n");
}

ptxl_status ptx_print(const struct ir_module *module, const struct ptx_print_options *options, struct text *text,
                      struct diagnostic *diagnostic)
{
    struct module_printer state = {
        .printer = {.module = module, .options = options, .text = text, .line = 1},
        .plans = calloc((size_t)module->functions.count + 1, sizeof *state.plans),
        .is_whole = options->kernel == IR_NO_INDEX && !options->global_table,
    };
    if (options->global_table)
        state.printer.table_entries = calloc((size_t)module->variables.count + 1, sizeof(uint32_t));
    bool fits = state.plans && (!options->global_table || state.printer.table_entries) && choose_functions(&state);
    uint32_t sass_line = 0;
    for (uint32_t i = 0; fits && options->decline_sass && i < module->functions.count && !sass_line; i++)
        sass_line = state.plans[i].kept ? module->functions.items[i].sass_line : 0;
    if (fits && !sass_line)
        print_module(&state);
    free(state.plans);
    free(state.printer.table_entries);
    if (sass_line)
        return fail_at(diagnostic, PTXL_ERROR_DECLINED, sass_line, 0, "inline SASS compiles only for sm_90");
    return fits && !text->failed ? PTXL_OK : fail_memory(diagnostic);
}
