/* IR to text: one instruction. Recursion follows the nesting of lists, which the parser has bounded. */
#include "ptx/printer.h"

#include "ptx/specials.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define ADDRESS_REGISTER "%%__ptxlab_address"
#define SKIP_LABEL "$__ptxlab_skip"

void print_number(struct text *text, uint64_t number)
{
    char digits[20], *end = digits + sizeof digits, *start = end;
    do
        *--start = (char)('0' + number % 10);
    while (number /= 10);
    text_append(text, start, (size_t)(end - start));
}

static void print_signed(struct text *text, int64_t number)
{
    if (number < 0)
        text_put(text, "-");
    print_number(text, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

static void print_immediate(struct text *text, uint64_t bits, enum ir_type type)
{
    unsigned width = ir_types[type].bits;
    if (ir_types[type].type_class == IR_CLASS_FLOAT) {
        char digits[18] = {'0', type == IR_F32 ? 'f' : 'd'};
        for (unsigned i = 0; i < width / 4; i++)
            digits[2 + i] = "0123456789ABCDEF"[bits >> (width - 4 - 4 * i) & 0xf];
        text_append(text, digits, 2 + width / 4);
    } else if (ir_types[type].type_class == IR_CLASS_SIGNED) {
        print_signed(text, (int64_t)(bits << (64 - width)) >> (64 - width));
    } else {
        print_number(text, bits);
    }
}

static void print_register(struct printer *printer, uint32_t index, bool whole_vector)
{
    const struct ir_register_group *group = ir_register_group_of(printer->function, index);
    text_put(printer->text, group->name);
    if (group->numbered)
        print_number(printer->text, (index - group->first) / group->vector);
    if (group->vector > 1 && !whole_vector)
        text_format(printer->text, ".%c", "xyzw"[(index - group->first) % group->vector % 4]);
}

/* ---- Addresses from the table of .global variables ---- */

/* The table's entry for the variable that an operand is based on, or IR_NO_INDEX. */
static uint32_t table_entry(const struct printer *printer, struct ir_operand operand)
{
    if (operand.kind == IR_OPERAND_ADDRESS || operand.flags & IR_OPERAND_INDEXED)
        operand = printer->function->items.items[operand.index];
    return printer->table_entries && operand.kind == IR_OPERAND_VARIABLE ? printer->table_entries[operand.index]
                                                                         : IR_NO_INDEX;
}

static void add_index(struct printer *printer, const char *address, struct ir_operand element)
{
    const struct ir_function *function = printer->function;
    const struct ir_operand *parts = function->items.items + element.index;
    uint32_t stride = printer->module->variables.items[parts[0].index].element_bytes;
    struct ir_address index =
        parts[1].kind == IR_OPERAND_ADDRESS ? ir_address_of(function, parts[1]) : (struct ir_address){parts[1], 0};
    enum ir_type type = function->register_types.items[index.base.index];
    char sign = ir_types[type].type_class == IR_CLASS_SIGNED ? 's' : 'u';
    text_format(printer->text, "{ .reg .b64 %s_index; cvt.%c64.%c%u %s_index, ", address, sign, sign,
                ir_types[type].bits, address);
    print_register(printer, index.base.index, false);
    text_format(printer->text, "; mad.lo.s64 %s, %s_index, %u, %s; } add.s64 %s, %s, %" PRIu64 "; ", address, address,
                stride, address, address, address, (uint64_t)index.offset * stride);
}

static void load_addresses(struct printer *printer, struct ir_operand operand)
{
    const struct ptx_print_options *options = printer->options;
    uint32_t entry = table_entry(printer, operand);
    if (entry == IR_NO_INDEX) {
        for (unsigned i = 0; operand.kind == IR_OPERAND_LIST && i < operand.count; i++)
            load_addresses(printer, ir_element(printer->function, operand, i));
        return;
    }
    char address[32];
    snprintf(address, sizeof address, ADDRESS_REGISTER "%u", printer->addresses);
    text_format(printer->text, "%s.reg .b64 %s; ld.%s.u64 %s, [%s+%zu]; ", printer->addresses++ ? "" : "{ ", address,
                options->table_in_global ? "global.nc" : "const", address, options->global_table,
                entry * sizeof(uint64_t));
    if (operand.flags & IR_OPERAND_INDEXED)
        add_index(printer, address, operand);
    else if (operand.kind == IR_OPERAND_ADDRESS && ir_address_of(printer->function, operand).offset)
        text_format(printer->text, "add.s64 %s, %s, %" PRId64 "; ", address, address,
                    ir_address_of(printer->function, operand).offset);
}

/* ---- Operands ---- */

static void print_operand(struct printer *printer, struct ir_operand operand);

static void print_elements(struct printer *printer, struct ir_operand list, const char *brackets)
{
    text_append(printer->text, brackets, 1);
    for (unsigned i = 0; i < list.count; i++) {
        struct ir_operand element = ir_element(printer->function, list, i);
        text_put(printer->text, i ? ", " : "");
        print_operand(printer, element);
        if (element.kind == IR_OPERAND_REGISTER && element.flags & IR_OPERAND_WHOLE_VECTOR)
            i += ir_register_group_of(printer->function, element.index)->vector - 1U;
    }
    text_append(printer->text, brackets + 1, 1);
}

static void print_list(struct printer *printer, struct ir_operand list)
{
    const struct ir_operand *parts = printer->function->items.items + list.index;
    if (list.flags & IR_OPERAND_WHOLE_VECTOR && parts[0].kind == IR_OPERAND_REGISTER) {
        print_register(printer, parts[0].index, true);
    } else if (list.flags & IR_OPERAND_WHOLE_VECTOR) {
        const char *first = parts[0].kind == IR_OPERAND_SPECIAL ? ptx_specials[parts[0].index].name
                                                                : printer->module->names.items[parts[0].index];
        text_append(printer->text, first, strcspn(first, "."));
    } else if (list.flags & (IR_OPERAND_SUFFIXED | IR_OPERAND_INDEXED)) {
        print_operand(printer, parts[0]);
        text_put(printer->text, list.flags & IR_OPERAND_INDEXED ? "[" : "");
        print_operand(printer, parts[1]);
        text_put(printer->text, list.flags & IR_OPERAND_INDEXED ? "]" : "");
    } else {
        print_elements(printer, list, list.flags & IR_OPERAND_BRACKETS ? "[]" : "{}");
    }
}

static void print_address(struct printer *printer, struct ir_operand operand)
{
    struct ir_address address = ir_address_of(printer->function, operand);
    bool is_bare = operand.flags & IR_OPERAND_BARE;
    text_put(printer->text, is_bare ? "" : "[");
    if (address.base.kind != IR_OPERAND_NONE)
        print_operand(printer, address.base);
    /* Without optimisation, ptxas makes different code of `[a]` and `[a+0]`. */
    if (printer->function->items.items[operand.index + 1].count != IR_NONE) {
        text_put(printer->text, address.base.kind == IR_OPERAND_NONE ? "" : "+");
        print_signed(printer->text, address.offset);
    }
    text_put(printer->text, is_bare ? "" : "]");
}

static const char *variable_name(const struct printer *printer, uint32_t index)
{
    const struct ir_variable *variable = &printer->module->variables.items[index];
    return printer->table_entries && variable->storage == IR_STORAGE_CONST ? variable->name : variable->source_name;
}

static void print_operand(struct printer *printer, struct ir_operand operand)
{
    const struct ir_function *function = printer->function;
    struct text *text = printer->text;
    if (operand.flags & (IR_OPERAND_NEGATED | IR_OPERAND_MINUS))
        text_put(text, operand.flags & IR_OPERAND_NEGATED ? "!" : "-");
    if (table_entry(printer, operand) != IR_NO_INDEX) {
        bool is_bare = operand.kind == IR_OPERAND_VARIABLE || operand.flags & IR_OPERAND_BARE;
        text_format(text, is_bare ? ADDRESS_REGISTER "%u" : "[" ADDRESS_REGISTER "%u]", printer->addresses++);
        return;
    }
    switch ((enum ir_operand_kind)operand.kind) {
    case IR_OPERAND_NONE: text_put(text, "_"); break;
    case IR_OPERAND_REGISTER: print_register(printer, operand.index, operand.flags & IR_OPERAND_WHOLE_VECTOR); break;
    case IR_OPERAND_IMMEDIATE: print_immediate(text, function->constants.items[operand.index], operand.count); break;
    case IR_OPERAND_SPECIAL: text_put(text, ptx_specials[operand.index].name); break;
    case IR_OPERAND_VARIABLE: text_put(text, variable_name(printer, operand.index)); break;
    case IR_OPERAND_FUNCTION: text_put(text, printer->module->functions.items[operand.index].name); break;
    case IR_OPERAND_LABEL: text_put(text, function->labels.items[operand.index].name); break;
    case IR_OPERAND_TABLE: text_put(text, function->branch_tables.items[operand.index].name); break;
    case IR_OPERAND_ADDRESS: print_address(printer, operand); break;
    case IR_OPERAND_LIST: print_list(printer, operand); break;
    case IR_OPERAND_NAME: text_put(text, printer->module->names.items[operand.index]); break;
    }
}

static void print_call(struct printer *printer, const struct ir_operand *operands)
{
    struct ir_operand prototype = operands[IR_CALL_PROTOTYPE];
    text_put(printer->text, " ");
    if (operands[IR_CALL_RESULTS].count) {
        print_elements(printer, operands[IR_CALL_RESULTS], "()");
        text_put(printer->text, ", ");
    }
    print_operand(printer, operands[IR_CALL_CALLEE]);
    text_put(printer->text, ", ");
    print_elements(printer, operands[IR_CALL_ARGUMENTS], "()");
    if (prototype.kind != IR_OPERAND_NONE)
        text_format(printer->text, ", %s",
                    prototype.kind == IR_OPERAND_NAME ? printer->module->names.items[prototype.index]
                                                      : variable_name(printer, prototype.index));
}

static void print_with_registers(struct printer *printer, const char *text, const struct ir_operand *operands)
{
    for (char *at = (char *)text; *at;) {
        if (*at == '%' && *++at != '%') {
            unsigned place = (unsigned)strtoul(at, &at, 10);
            print_operand(printer, ir_element(printer->function, operands[IR_SASS_REGISTERS], place));
        } else {
            printer->line += *at == '\n';
            text_append(printer->text, at++, 1);
        }
    }
}

static void print_sass(struct printer *printer, const struct ir_operand *operands)
{
    text_put(printer->text, " {");
    print_with_registers(printer, printer->module->names.items[operands[IR_SASS_TEXT].index], operands);
    text_put(printer->text, "}");
}

static void print_operands(struct printer *printer, const struct ir_opcode *opcode, const struct ir_operand *operands,
                           unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        uint8_t rule_flags = i < opcode->rule_count ? opcode->rules[i].flags : 0;
        if (operands[i].kind == IR_OPERAND_NONE && rule_flags & IR_RULE_OPTIONAL)
            continue;
        bool paired = rule_flags & IR_RULE_PAIRED || operands[i].flags & IR_OPERAND_PAIRED;
        text_put(printer->text, i == 0 ? " " : paired ? "|" : ", ");
        bool braced = i < opcode->rule_count && opcode->rules[i].listed == 1;
        text_put(printer->text, braced ? "{" : "");
        print_operand(printer, operands[i]);
        text_put(printer->text, braced ? "}" : "");
    }
}

static void print_mnemonic(struct printer *printer, const struct ir_opcode *opcode)
{
    const char *rest = opcode->spelling;
    if (printer->options->forbid_fusing && opcode->properties & IR_CONTRACTIBLE) {
        rest += strcspn(rest, ".");
        text_append(printer->text, opcode->spelling, (size_t)(rest - opcode->spelling));
        text_put(printer->text, ".rn");
    }
    text_put(printer->text, rest);
}

void print_instruction(struct printer *printer, const struct ir_instruction *instruction)
{
    const struct ir_opcode *opcode = &printer->module->opcodes.items[instruction->opcode];
    const struct ir_operand *operands = ir_operands(printer->function, instruction);
    printer->addresses = 0;
    for (unsigned i = 0; printer->table_entries && opcode->op != IR_OP_CALL && i < instruction->operand_count; i++)
        load_addresses(printer, operands[i]);
    printer->addresses = 0;
    bool is_guarded = instruction->guard != IR_NO_INDEX;
    const struct ptx_print_options *options = printer->options;
    bool stands_in = opcode->op == IR_OP_SASS && options->sass_stand_in;
    bool branches = is_guarded && (stands_in || (options->mend_guards && opcode->properties & IR_GUARD_MISCOMPILED));
    if (is_guarded) {
        text_put(printer->text, branches ? "{ " : "");
        text_put(printer->text, instruction->guard_negated != branches ? "@!" : "@");
        print_register(printer, instruction->guard, false);
        text_put(printer->text, branches ? " bra " SKIP_LABEL "; " : " ");
    }
    if (stands_in) {
        print_with_registers(printer, options->sass_stand_in(options->sass_user, instruction), operands);
        text_put(printer->text, branches ? " " SKIP_LABEL ": }" : "");
        return;
    }
    print_mnemonic(printer, opcode);
    if (opcode->op == IR_OP_CALL)
        print_call(printer, operands);
    else if (opcode->op == IR_OP_SASS)
        print_sass(printer, operands);
    else
        print_operands(printer, opcode, operands, instruction->operand_count);
    text_put(printer->text, branches ? "; " SKIP_LABEL ": }" : ";");
    text_put(printer->text, printer->addresses ? " }" : "");
}
