/* Instructions that mostly just give words new names: mov, and loads and stores of parameters and constants. */
#include "quick/selector.h"

enum { MAX_WORDS = 8 };

static unsigned element_count(struct ir_operand operand)
{
    return operand.kind == IR_OPERAND_LIST ? operand.count : 1;
}

static void write_element(struct selector *selector, struct ir_operand operand, unsigned index, const term *words)
{
    struct ir_operand element = ir_element(selector->function, operand, index);
    if (element.kind == IR_OPERAND_REGISTER)
        quick_write_register(selector, element.index, words);
}

/* The bytes of `low` up to `at`, then `bytes` of `high`. */
static term insert_bytes(struct selector *selector, term low, term high, unsigned at, unsigned bytes)
{
    uint32_t choice = 0x3210;
    for (unsigned i = 0; i < bytes; i++)
        choice = (choice & ~(0xfU << 4 * (at + i))) | (4 + i) << 4 * (at + i);
    return quick_compute(selector, BUILTIN_PERMUTE, choice, low, high);
}

static void pack(struct selector *selector, struct ir_operand list, unsigned bits, term *words)
{
    for (unsigned i = 0; i < element_count(list); i++) {
        term piece[4], *word = &words[i * bits / 32];
        bool begins_word = i * bits % 32 == 0;
        quick_read(selector, ir_element(selector->function, list, i), begins_word ? word : piece, (bits + 31) / 32);
        if (!begins_word)
            *word = insert_bytes(selector, *word, piece[0], i * bits % 32 / 8, bits / 8);
    }
}

static void unpack(struct selector *selector, struct ir_operand list, unsigned bits, term *words)
{
    unsigned count = element_count(list);
    if (count > 1)
        quick_detach(selector, words, (count * bits + 31) / 32);
    for (unsigned i = 0; i < count; i++) {
        unsigned byte = i * bits % 32 / 8;
        const term *word = &words[i * bits / 32];
        term piece = byte ? quick_compute(selector, BUILTIN_PERMUTE, 0x4400 | (byte + 1) << 4 | byte, *word, 0) : 0;
        write_element(selector, list, i, byte ? &piece : word);
    }
}

/* Every form cuts the same bits into the source's pieces, and then into the destination's. */
void quick_select_move(struct selector *selector)
{
    const struct ir_opcode *opcode = selector->opcode;
    struct ir_operand to = selector->operands[0], from = selector->operands[1];
    term words[MAX_WORDS] = {0};
    if (opcode->type == IR_PRED) {
        quick_read(selector, from, words, 0);
        words[0] ^= opcode->op == IR_OP_NOT ? TERM_NEGATED : 0;
        write_element(selector, to, 0, words);
        return;
    }
    unsigned bits = ir_types[opcode->type].bits * opcode->vector;
    if (to.kind == IR_OPERAND_REGISTER && from.kind != IR_OPERAND_LIST) {
        quick_read(selector, from, words, (bits + 31) / 32);
        quick_write_register(selector, to.index, words);
        return;
    }
    pack(selector, from, bits / element_count(from), words);
    unpack(selector, to, bits / element_count(to), words);
}

/* ---- Parameters and constants ---- */

static bool has_wider_register(const struct selector *selector, struct ir_operand list, unsigned words)
{
    for (unsigned i = 0; i < element_count(list); i++) {
        struct ir_operand element = ir_element(selector->function, list, i);
        if (element.kind == IR_OPERAND_REGISTER && register_words(selector, element.index) > words)
            return true;
    }
    return false;
}

static void load_words(struct selector *selector, term *words)
{
    const struct ir_opcode *opcode = selector->opcode;
    unsigned each = words_of_type(opcode->type);
    bool widens = has_wider_register(selector, selector->operands[0], each);
    if (opcode->vector > 1)
        quick_detach(selector, words, each * opcode->vector);
    for (unsigned i = 0; i < opcode->vector; i++) {
        term element[4] = {0};
        for (unsigned word = 0; word < each; word++)
            element[word] = words[i * each + word];
        if (widens && ir_types[opcode->type].type_class == IR_CLASS_SIGNED)
            for (unsigned word = each; word < 4; word++)
                element[word] =
                    word > each ? element[each] : quick_compute(selector, BUILTIN_SIGN, 0, element[each - 1], 0);
        write_element(selector, selector->operands[0], i, element);
    }
}

static void store_words(struct selector *selector, const term *variables, unsigned count)
{
    term words[MAX_WORDS];
    pack(selector, selector->operands[1], ir_types[selector->opcode->type].bits, words);
    for (unsigned i = 0; i < count; i++)
        quick_copy(selector, variables[i], &words[i], 1, selector->guard);
}

bool quick_select_direct_access(struct selector *selector)
{
    const struct ir_opcode *opcode = selector->opcode;
    bool is_load = opcode->op == IR_OP_LD;
    struct ir_address address = ir_address_of(selector->function, selector->operands[is_load]);
    if (address.base.kind != IR_OPERAND_VARIABLE || ir_types[opcode->type].bits < 32)
        return false;
    const struct ir_variable *variable = &selector->module->variables.items[address.base.index];
    unsigned count = words_of_type(opcode->type) * opcode->vector;
    term words[MAX_WORDS];
    bool is_parameter = variable->storage == IR_STORAGE_PARAMETER;
    if (is_parameter || variable->storage == IR_STORAGE_CONST) {
        uint64_t offset = variable->offset + (uint64_t)address.offset + (is_parameter ? CUBIN_PARAMETER_BASE : 0);
        if (!is_load || offset % 4 || offset > CUBIN_BANK_BYTES - 4 * count)
            return false;
        for (unsigned i = 0; i < count; i++)
            words[i] = bank_term(is_parameter ? 0 : QUICK_CONSTANT_BANK, (uint32_t)offset + 4 * i);
    } else {
        for (unsigned i = 0; i < count; i++)
            if (!(words[i] = quick_parameter_word(selector, address.base.index, (unsigned)(address.offset / 4) + i)))
                return false;
    }
    if (is_load)
        load_words(selector, words);
    else
        store_words(selector, words, count);
    return true;
}
