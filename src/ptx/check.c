/* Holds an instruction's operands to its rules, as ptxas does. */
#include "ptx/parser.h"

#include "ptx/specials.h"

/* One operand's place in an instruction. */
struct slot {
    const struct ir_opcode *opcode;
    struct ir_operand_rule rule;
    uint32_t accepted;
};

static struct term item_of(const struct parser *parser, struct ir_operand list, uint32_t i)
{
    return (struct term){POOL_AT(parser, items, list.index + i),
                         parser->item_texts.items[list.index + i - parser->first_item]};
}

static bool is_float(enum ir_type type)
{
    return ir_types[type].type_class == IR_CLASS_FLOAT;
}

static enum ir_type bits_type(unsigned bits)
{
    return bits == 8 ? IR_B8 : bits == 16 ? IR_B16 : bits == 32 ? IR_B32 : bits == 64 ? IR_B64 : IR_NONE;
}

bool check_register(struct parser *parser, struct term term, uint32_t accepted, enum ir_type type, const char *user)
{
    if (term.operand.kind != IR_OPERAND_REGISTER)
        return reject(&parser->lexer, term.text.start, "%s needs a .%s register here, not '%.*s'", user,
                      ir_types[type].name, SPAN(term.text));
    enum ir_type held = POOL_AT(parser, register_types, term.operand.index);
    if (accepted >> held & 1)
        return true;
    const char *advice = type == IR_PRED   ? "; setp makes one"
                         : held == IR_PRED ? "; selp turns it into a number"
                                           : "; cvt converts between types";
    return reject(&parser->lexer, term.text.start, "'%.*s' is a .%s register, and %s needs .%s here%s", SPAN(term.text),
                  ir_types[held].name, user, ir_types[type].name, advice);
}

bool check_constant(struct parser *parser, struct term *term, enum ir_type type, const char *user)
{
    uint64_t *bits = &POOL_AT(parser, constants, term->operand.index);
    struct constant constant = {*bits, term->operand.count};
    if (constant_convert(&constant, type)) {
        *bits = constant.bits;
        term->operand.count = constant.type;
        return true;
    }
    struct lexer *lexer = &parser->lexer;
    const char *at = term->text.start, *name = ir_types[type].name;
    if (type == IR_F32 || type == IR_F64)
        return reject(lexer, at, "'%.*s' is an integer, and %s needs .%s here; did you mean '%lld.0'?",
                      SPAN(term->text), user, name, (long long)constant.bits);
    if (is_float(type))
        return reject(lexer, at, "PTX has no .%s literals; put the bits in a register with mov.b%d", name,
                      ir_types[type].bits);
    return reject(lexer, at, "'%.*s' is a %d-bit floating-point number, and %s needs .%s here", SPAN(term->text),
                  ir_types[constant.type].bits, user, name);
}

/* It stays as written. The ISA does not say how a sign or a float fills 128 bits. */
static bool check_wide_constant(struct parser *parser, struct term term)
{
    if (is_float(term.operand.count) || POOL_AT(parser, constants, term.operand.index) > INT64_MAX)
        mark_native_only(parser, "a negative or floating-point .b128 literal", parser->line);
    return true;
}

static bool check_special(struct parser *parser, struct term term, struct slot slot, bool in_list)
{
    const struct ir_opcode *opcode = slot.opcode;
    bool converts = opcode->op == IR_OP_CVT && !is_float(opcode->type);
    if (!in_list && opcode->op != IR_OP_MOV && !converts)
        return reject(&parser->lexer, term.text.start, "%s cannot read '%.*s'; copy it to a register with mov first",
                      opcode->spelling, SPAN(term.text));
    if (term.operand.kind == IR_OPERAND_NAME)
        return true;
    enum ir_type type = ptx_specials[term.operand.index].type;
    /* These were narrower in early versions of PTX. */
    bool may_be_cut = term.operand.index <= IR_SPECIAL_NCTAID_Z || term.operand.index == IR_SPECIAL_GRIDID || converts;
    if ((in_list ? slot.accepted : registers_for(slot.rule.type, may_be_cut)) >> type & 1)
        return true;
    return reject(&parser->lexer, term.text.start, "'%.*s' is a .%s, and %s needs .%s here", SPAN(term.text),
                  ir_types[type].name, opcode->spelling, ir_types[slot.rule.type].name);
}

static bool check_space(struct parser *parser, struct term base, const struct ir_opcode *opcode)
{
    const struct ir_variable *variable = &parser->module->variables.items[base.operand.index];
    bool in_generic = variable->space != IR_SPACE_CONST && variable->space != IR_SPACE_PARAM;
    if (opcode->op == IR_OP_ST && opcode->space == IR_SPACE_PARAM &&
        parser->variable_states.items[base.operand.index].is_input)
        return reject(&parser->lexer, base.text.start, "'%s' is an input parameter, which cannot be written",
                      variable->name);
    if (opcode->op == IR_OP_CP_ASYNC || variable->space == opcode->space ||
        (opcode->space == IR_SPACE_GENERIC && in_generic))
        return true;
    return reject(&parser->lexer, base.text.start, "'%s' is a .%s variable, which %s cannot reach; use .%s",
                  variable->name, ir_space_names[variable->space], opcode->spelling, ir_space_names[variable->space]);
}

/* A variable, a function or `name+offset`, standing for an address. */
static bool check_address_value(struct parser *parser, struct term *term, struct slot slot)
{
    const struct ir_opcode *opcode = slot.opcode;
    bool has_offset = term->operand.kind == IR_OPERAND_ADDRESS;
    struct term base = has_offset ? item_of(parser, term->operand, 0) : *term;
    if (has_offset && *term->text.start == '[')
        return reject(&parser->lexer, term->text.start,
                      "%s cannot read memory; load '%.*s' into a register with ld first", opcode->spelling,
                      SPAN(term->text));
    if (base.operand.kind == IR_OPERAND_REGISTER) {
        mark_native_only(parser, "a register plus a constant as an operand", parser->line);
        return true;
    }
    bool takes_address = base.operand.kind == IR_OPERAND_FUNCTION || opcode->op == IR_OP_MOV ||
                         opcode->op == IR_OP_ISSPACEP || (opcode->op == IR_OP_CVTA && !ir_has(opcode, IR_MOD_TO));
    if ((!has_offset && !takes_address) || is_float(slot.rule.type) || slot.rule.type == IR_PRED)
        return reject(&parser->lexer, term->text.start,
                      "'%.*s' is not a register; load its value with ld, or take its address with mov.u64",
                      SPAN(term->text));
    term->operand.flags |= has_offset ? IR_OPERAND_BARE : 0;
    return opcode->op != IR_OP_CVTA || base.operand.kind != IR_OPERAND_VARIABLE || check_space(parser, base, opcode);
}

static bool check_sign(struct parser *parser, struct term term, struct slot slot)
{
    if (term.operand.flags & IR_OPERAND_MINUS)
        return reject(&parser->lexer, term.text.start, "an operand cannot be negated in place; use neg or sub");
    if (term.operand.flags & IR_OPERAND_NEGATED &&
        (slot.rule.role != IR_ROLE_SOURCE || !(slot.accepted >> IR_PRED & 1)))
        return reject(&parser->lexer, term.text.start, "'!' stands only before a predicate that is read");
    return true;
}

static bool may_discard(const struct ir_opcode *opcode)
{
    return opcode->op == IR_OP_SETP || opcode->op == IR_OP_ATOM || opcode->op == IR_OP_LOP3 ||
           opcode->op == IR_OP_MBARRIER_ARRIVE || opcode->op == IR_OP_MBARRIER_ARRIVE_DROP ||
           opcode->rules[1].flags & IR_RULE_PAIRED;
}

/* The types of register that ptxas lets through against the ISA. What they mean is left to ptxas. */
static uint32_t tolerated_registers(struct slot slot)
{
    switch (slot.opcode->op) {
    case IR_OP_ISSPACEP: return slot.rule.role == IR_ROLE_SOURCE ? registers_for(IR_U32, false) : 0;
    case IR_OP_CVT_PACK: return registers_for(slot.rule.type, true);
    case IR_OP_FNS: return registers_for(IR_B32, false);
    case IR_OP_SET: return slot.rule.type == IR_BF16 ? registers_for(IR_U16, false) : 0;
    default: return 0;
    }
}

static bool check_scalar(struct parser *parser, struct term *term, struct slot slot, bool in_list)
{
    const struct ir_opcode *opcode = slot.opcode;
    enum ir_operand_kind kind = term->operand.kind;
    if (!check_sign(parser, *term, slot))
        return false;
    if (slot.rule.role == IR_ROLE_CONSTANT && kind != IR_OPERAND_IMMEDIATE)
        return reject(&parser->lexer, term->text.start, "%s needs a constant here, not '%.*s'", opcode->spelling,
                      SPAN(term->text));
    if (slot.rule.role == IR_ROLE_DESTINATION) {
        if (kind == IR_OPERAND_NONE && (in_list || may_discard(opcode)))
            return true;
    } else if (kind == IR_OPERAND_IMMEDIATE) {
        if (slot.rule.type == IR_B128)
            return check_wide_constant(parser, *term);
        return check_constant(parser, term, opcode->op == IR_OP_FNS ? IR_B32 : slot.rule.type, opcode->spelling);
    } else if (kind == IR_OPERAND_SPECIAL || kind == IR_OPERAND_NAME) {
        return check_special(parser, *term, slot, in_list);
    } else if (kind == IR_OPERAND_VARIABLE || kind == IR_OPERAND_FUNCTION || kind == IR_OPERAND_ADDRESS) {
        return check_address_value(parser, term, slot);
    } else if (term->operand.flags & IR_OPERAND_INDEXED) {
        term->operand.flags |= IR_OPERAND_BARE;
        return true;
    }
    if (kind == IR_OPERAND_REGISTER) {
        uint32_t held = 1U << POOL_AT(parser, register_types, term->operand.index);
        if (held == 1U << IR_B128 && !(slot.accepted & held) && slot.rule.flags & IR_RULE_WIDER) {
            mark_native_only(parser, "a .b128 register that holds a narrower value", parser->line);
            return true;
        }
        if (!(slot.accepted & held) && tolerated_registers(slot) & held) {
            mark_native_only(parser, "a register of a type that the ISA does not allow there", parser->line);
            return true;
        }
    }
    return check_register(parser, *term, slot.accepted, slot.rule.type, opcode->spelling);
}

static bool check_elements(struct parser *parser, struct ir_operand list, struct slot slot)
{
    /* ptxas looks only at the sizes of registers in braces. */
    enum ir_type sized = bits_type(ir_types[slot.rule.type].bits);
    slot.accepted |= registers_for(sized ? sized : slot.rule.type, false);
    unsigned sinks = 0;
    for (uint32_t i = 0; i < list.count; i++) {
        struct term element = item_of(parser, list, i);
        sinks += element.operand.kind == IR_OPERAND_NONE;
        if (sinks == list.count)
            return reject(&parser->lexer, element.text.start, "a list needs at least one register");
        struct slot own = slot;
        if (element.operand.kind == IR_OPERAND_IMMEDIATE && slot.opcode->vector == 1 && is_float(element.operand.count))
            own.rule.type = sized == IR_B32 ? IR_F32 : slot.rule.type;
        if (!check_scalar(parser, &element, own, true))
            return false;
        POOL_AT(parser, items, list.index + i) = element.operand;
    }
    return true;
}

/* `mov.b64 d, {a, b}` and its reverse. */
static bool check_packed(struct parser *parser, struct term term, struct slot slot)
{
    const struct ir_type_info *whole = &ir_types[slot.rule.type];
    unsigned count = term.operand.count;
    slot.rule.type = (count == 2 || count == 4) ? bits_type(whole->bits / count) : IR_NONE;
    if (whole->type_class != IR_CLASS_BITS)
        return reject(&parser->lexer, term.text.start, "only a bit type packs and unpacks; did you mean 'mov.b%d'?",
                      MAX(whole->bits, 16));
    if (slot.rule.type == IR_NONE)
        return reject(&parser->lexer, term.text.start, "a .%s does not split into %u parts", whole->name, count);
    if (parser->terms.items[0].operand.kind == IR_OPERAND_LIST && slot.rule.role == IR_ROLE_SOURCE &&
        parser->terms.items[0].operand.count > 1)
        return reject(&parser->lexer, term.text.start, "only one side of %s can be a list", slot.opcode->spelling);
    slot.accepted = 0;
    return check_elements(parser, term.operand, slot);
}

static bool check_value(struct parser *parser, struct term *term, struct slot slot)
{
    const struct ir_opcode *opcode = slot.opcode;
    bool is_list = term->operand.kind == IR_OPERAND_LIST && !(term->operand.flags & ~IR_OPERAND_WHOLE_VECTOR);
    unsigned elements = ir_rule_elements(opcode, slot.rule);
    if (elements > 1) {
        if (!is_list || term->operand.count != elements)
            return reject(&parser->lexer, term->text.start, "%s needs a list of %u here, such as {a, b%s}",
                          opcode->spelling, elements, elements > 2 ? ", ..." : "");
        return check_elements(parser, term->operand, slot);
    }
    if (is_list && term->operand.count == 1) {
        if (!check_elements(parser, term->operand, slot))
            return false;
        term->operand = POOL_AT(parser, items, term->operand.index);
        return true;
    }
    return is_list && opcode->op == IR_OP_MOV ? check_packed(parser, *term, slot)
                                              : check_scalar(parser, term, slot, false);
}

static bool check_address(struct parser *parser, struct term term, struct slot slot)
{
    if (term.operand.flags == IR_OPERAND_INDEXED ||
        (term.operand.flags == IR_OPERAND_SUFFIXED && *term.text.start == '['))
        return true;
    if (term.operand.kind != IR_OPERAND_ADDRESS || term.operand.flags) {
        const char *rest = term.text.start;
        if (slot.opcode->op == IR_OP_ST && rest && rest[strcspn(rest, "[;\n")] == '[')
            return reject(&parser->lexer, term.text.start, "%s takes the address first, and then the value",
                          slot.opcode->spelling);
        return reject(&parser->lexer, term.text.start, "%s needs an address in brackets here, such as [%.*s]",
                      slot.opcode->spelling,
                      SPAN(term.operand.kind == IR_OPERAND_LIST ? ((struct span){"%rd1", 4}) : term.text));
    }
    struct term base = item_of(parser, term.operand, 0);
    if (base.operand.kind == IR_OPERAND_VARIABLE)
        return check_space(parser, base, slot.opcode);
    if (base.operand.kind == IR_OPERAND_NONE)
        return true;
    bool is_short = registers_for(IR_U16, false) >> POOL_AT(parser, register_types, base.operand.index) & 1;
    if (is_short && slot.accepted >> IR_U32 & 1) {
        mark_native_only(parser, "a 16-bit address", parser->line);
        return true;
    }
    return check_register(parser, base, slot.accepted, IR_U64, slot.opcode->spelling);
}

static bool check_operand(struct parser *parser, struct term *term, struct slot slot)
{
    if (slot.rule.role == IR_ROLE_ADDRESS)
        return check_address(parser, *term, slot);
    if (slot.rule.role != IR_ROLE_TARGET)
        return check_value(parser, term, slot);
    if (term->operand.kind == IR_OPERAND_LABEL)
        return PUSH(parser, &parser->label_uses, (struct label_use){term->text, parser->pools.operands.count, NULL});
    return (term->operand.kind == IR_OPERAND_TABLE && !term->operand.flags) ||
           reject(&parser->lexer, term->text.start, "'%.*s' is not a .branchtargets table", SPAN(term->text));
}

/* How many of the optional operands were written. Those after `|` are not counted. */
static bool count_optional(struct parser *parser, const struct ir_opcode *opcode, const char *at, unsigned *extra)
{
    unsigned fewest = 0, most = 0, written = 0;
    for (unsigned i = 0; i < opcode->rule_count; i++) {
        most += !(opcode->rules[i].flags & IR_RULE_PAIRED);
        fewest += !(opcode->rules[i].flags & (IR_RULE_PAIRED | IR_RULE_OPTIONAL));
    }
    for (unsigned i = 0; i < parser->terms.count; i++)
        written += !(parser->terms.items[i].operand.flags & IR_OPERAND_PAIRED);
    *extra = written - fewest;
    if (written >= fewest && written <= most)
        return true;
    if (fewest == most)
        return reject(&parser->lexer, at, "%s takes %u operand%s, not %u", opcode->spelling, most, most == 1 ? "" : "s",
                      written);
    return reject(&parser->lexer, at, "%s takes %u to %u operands, not %u", opcode->spelling, fewest, most, written);
}

bool bind_operands(struct parser *parser, const struct form *form, const char *at)
{
    const struct ir_opcode *opcode = &parser->module->opcodes.items[form->opcode];
    unsigned extra, next = 0;
    if (!count_optional(parser, opcode, at, &extra))
        return false;
    for (unsigned i = 0; i < opcode->rule_count; i++) {
        struct slot slot = {opcode, opcode->rules[i], form->inner[i].accepted};
        struct term term = next < parser->terms.count ? parser->terms.items[next] : (struct term){0};
        bool paired = term.operand.flags & IR_OPERAND_PAIRED, written = true;
        if (slot.rule.flags & IR_RULE_PAIRED) {
            written = paired;
            if (!paired && !(slot.rule.flags & IR_RULE_OPTIONAL))
                return reject(&parser->lexer, at, "%s gives two results, written as 'd|p'", opcode->spelling);
        } else if (paired) {
            break;
        } else if (slot.rule.flags & IR_RULE_OPTIONAL) {
            written = extra > 0;
            extra -= written;
        }
        term.operand.flags &= (uint8_t)~IR_OPERAND_PAIRED;
        next += written;
        if (written && !check_operand(parser, &term, slot))
            return false;
        if (!PUSH(parser, &parser->pools.operands, written ? term.operand : make_operand(IR_OPERAND_NONE, 0)))
            return false;
    }
    return next == parser->terms.count || reject(&parser->lexer, parser->terms.items[next].text.start,
                                                 "%s takes no '|' before this operand", opcode->spelling);
}
