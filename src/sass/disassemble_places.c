#include "sass/disassemble_places.h"

#include <stdlib.h>
#include <string.h>

/* Every instruction that holds an offset has an opcode in this group. */
enum { OPCODE_GROUP_MASK = 0x1e0, CONTROL_FLOW_GROUP = 0x140 };

uint32_t places_symbol(const struct places *places, int64_t offset, uint32_t from)
{
    uint64_t index = (uint64_t)offset / SASS_WORD_SIZE;
    if (offset % SASS_WORD_SIZE || index >= places->of.count)
        return PLACE_NONE;
    return index && index == places->of.items[from].returns ? PLACE_RETURN : PLACE_FIRST + (uint32_t)index;
}

/* As places_symbol, and gives the place a label. From the end, nothing is a return address. */
static uint32_t refer(struct places *places, int64_t offset, uint32_t from)
{
    uint32_t symbol = places_symbol(places, offset, from);
    if (symbol == PLACE_NONE)
        places->pinned = "it refers to an offset at which it has no instruction";
    else if (symbol != PLACE_RETURN)
        places->of.items[symbol - PLACE_FIRST].label = 1;
    return symbol;
}

static uint32_t refer_plainly(struct places *places, int64_t offset)
{
    return refer(places, offset, places->listing.instructions.count);
}

static void find_targets(struct places *places, uint32_t index)
{
    struct sass_instruction *instruction = &places->listing.instructions.items[index];
    if (!instruction->form && (instruction->opcode.low & OPCODE_GROUP_MASK) == CONTROL_FLOW_GROUP)
        places->pinned = "a .raw word may be a branch";
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        struct sass_operand *operand = &instruction->operands[i];
        if (operand->kind == SASS_TARGET)
            operand->symbol = sass_is(instruction, "LEPC") ? refer(places, operand->value, index)
                                                           : refer_plainly(places, operand->value);
        else if (operand->kind == SASS_INTEGER && sass_is(instruction, "BRX"))
            operand->symbol = refer_plainly(places, operand->value + ((int64_t)index + 1) * SASS_WORD_SIZE);
    }
    if (sass_is(instruction, "BRX") && !instruction->operands[instruction->operand_count - 1].symbol)
        places->pinned = "an indirect branch counts from its own address";
    if (sass_is(instruction, "LEPC") && instruction->operand_count < 2)
        places->pinned = "it reads the program counter";
}

static bool has_relocated_return(const struct cubin_function *function, uint32_t call)
{
    for (uint32_t i = 0; i < function->code.relocations.count; i++) {
        const struct cubin_relocation *entry = &function->code.relocations.items[i];
        if (entry->addend == ((int64_t)call + 1) * SASS_WORD_SIZE && strcmp(entry->symbol, function->name) == 0)
            return true;
    }
    return false;
}

struct moves {
    struct sass_operand *last;
    unsigned count;
};

/* Counts the moves of the call's return address in the part of a block that lies before `end`. */
static void find_moves(struct places *places, uint32_t end, uint32_t call, struct moves *found)
{
    for (uint32_t i = end; i > 0 && !places->of.items[i].label; i--) {
        struct sass_instruction *instruction = &places->listing.instructions.items[i - 1];
        if (sass_is(instruction, "CALL"))
            break;
        bool moves =
            sass_is(instruction, "MOV") || (sass_is(instruction, "IMAD") && instruction->operands[1].number == SASS_RZ);
        struct sass_operand *source = &instruction->operands[moves ? instruction->operand_count - 1 : 0];
        if (moves && source->kind == SASS_INTEGER && source->value == ((int64_t)call + 1) * SASS_WORD_SIZE) {
            found->last = source;
            found->count++;
        }
    }
}

/* The index of the instruction that a direct call reaches, or 0. */
static uint32_t callee_of(const struct sass_instruction *call)
{
    uint32_t symbol = sass_is(call, "CALL") ? call->operands[call->operand_count - 1].symbol : PLACE_NONE;
    return symbol >= PLACE_FIRST && !sass_calls_indirectly(call) ? symbol - PLACE_FIRST : 0;
}

/* A subroutine with only one caller may set the address itself, before each of its returns. */
static bool find_returns_in_callee(struct places *places, uint32_t call)
{
    const struct sass_instruction *instructions = places->listing.instructions.items;
    uint32_t count = places->listing.instructions.count, start = callee_of(&instructions[call]), returns = 0;
    for (uint32_t i = 0; i < count; i++)
        if (i != call && callee_of(&instructions[i]) == start)
            return false;
    for (uint32_t i = start; i < count && (i == start || !places->of.items[i].name); i++) {
        struct moves found = {0};
        if (!sass_is(&instructions[i], "RET"))
            continue;
        find_moves(places, i, call, &found);
        if (found.count != 1)
            return false;
        found.last->symbol = PLACE_CALLER;
        returns++;
    }
    return returns > 0;
}

/* The offset to return to is a plain number, which is usually moved into a register in the call's own block. */
static void find_return_address(struct places *places, uint32_t call)
{
    struct moves found = {0};
    find_moves(places, call, call, &found);
    if (found.count == 1)
        found.last->symbol = PLACE_RETURN;
    else if (found.count || !places->function->subroutines.count || !find_returns_in_callee(places, call))
        places->pinned = "the return address of a call was not found";
}

static uint32_t table_word(const struct places *places, uint32_t index)
{
    uint32_t word;
    memcpy(&word, places->function->table.bytes + index * sizeof word, sizeof word);
    return word;
}

/* A jump table holds the targets of its branch, in their order. */
static void find_jump_table(struct places *places, const struct cubin_mark *mark)
{
    const struct cubin_data *table = &places->function->table;
    bool found = table->relocations.count;
    for (uint32_t i = 0; i < mark->count; i++)
        refer_plainly(places, mark->values[i]);
    for (uint32_t start = 0; mark->count && start + mark->count <= places->table_labels.count; start++)
        if (memcmp(table->bytes + start * sizeof(uint32_t), mark->values, mark->count * sizeof(uint32_t)) == 0) {
            memset(places->table_labels.items + start, true, mark->count);
            found = true;
        }
    if (!found)
        places->pinned = "the table of an indirect branch was not found";
}

/* A call through a register takes a subroutine's offset from the table, as 8 bytes. */
static void find_function_table(struct places *places)
{
    bool found = false;
    for (uint32_t i = 0; i + 1 < places->table_labels.count; i += 2) {
        uint32_t symbol = places_symbol(places, table_word(places, i), places->listing.instructions.count);
        if (symbol > PLACE_FIRST && places->of.items[symbol - PLACE_FIRST].name && !table_word(places, i + 1))
            found = places->table_labels.items[i] = true;
    }
    if (!found)
        places->pinned = "the table of an indirect call was not found";
}

/* Quick's code is like this. */
static bool has_unnamed_subroutines(const struct places *places)
{
    const struct sass_instruction *instructions = places->listing.instructions.items;
    for (uint32_t i = 0; !places->function->subroutines.count && i < places->listing.instructions.count; i++)
        if (sass_is(&instructions[i], "RET") && sass_has_modifier(&instructions[i], "REL"))
            return true;
    return false;
}

/* ptxas also uses CALL.REL as a plain jump, to a place that begins no subroutine. */
static void find_calls(struct places *places)
{
    const struct sass_instruction *instructions = places->listing.instructions.items;
    bool indirect = false, all_call = has_unnamed_subroutines(places);
    for (uint32_t i = 0; i < places->listing.instructions.count; i++) {
        if (!sass_is(&instructions[i], "CALL") || !sass_has_modifier(&instructions[i], "REL"))
            continue;
        uint32_t symbol = instructions[i].operands[instructions[i].operand_count - 1].symbol;
        bool calls = all_call || sass_calls_indirectly(&instructions[i]) ||
                     (symbol >= PLACE_FIRST && places->of.items[symbol - PLACE_FIRST].name);
        indirect |= sass_calls_indirectly(&instructions[i]);
        if (calls && !has_relocated_return(places->function, i))
            find_return_address(places, i);
    }
    if (indirect)
        find_function_table(places);
}

/* Whether an address is a number of bytes past a subroutine of the function, or past `name`. */
static bool points_into(const struct cubin_data *data, const struct cubin_function *function, const char *name)
{
    for (uint32_t i = 0; i < data->relocations.count; i++) {
        const struct cubin_relocation *entry = &data->relocations.items[i];
        bool inside = entry->addend && name && strcmp(entry->symbol, name) == 0;
        for (uint32_t j = 0; entry->addend && j < function->subroutines.count; j++)
            inside |= strcmp(entry->symbol, function->subroutines.items[j].name) == 0;
        if (inside)
            return true;
    }
    return false;
}

static void find_relocations(struct places *places, const struct cubin *cubin)
{
    const struct cubin_function *function = places->function;
    const struct cubin_data *own[] = {&function->code, &function->table};
    for (int part = 0; part < 2; part++)
        for (uint32_t i = 0; i < own[part]->relocations.count; i++) {
            const struct cubin_relocation *entry = &own[part]->relocations.items[i];
            if (strcmp(entry->symbol, function->name) == 0 && entry->addend)
                refer(places, entry->addend,
                      part ? places->listing.instructions.count : entry->offset / SASS_WORD_SIZE);
        }
    bool fixed = points_into(&cubin->addresses, function, function->name);
    for (uint32_t i = 0; i < cubin->variables.count; i++)
        fixed |= points_into(&cubin->variables.items[i].data, function, function->name);
    for (uint32_t i = 0; i < cubin->functions.count; i++) {
        const struct cubin_function *other = &cubin->functions.items[i];
        const char *name = other == function ? NULL : function->name;
        fixed |= points_into(&other->code, function, name) || points_into(&other->table, function, name);
    }
    if (fixed)
        places->pinned = "an address that has no label points into it";
}

static void find_unknowns(struct places *places)
{
    const struct cubin_function *function = places->function;
    for (uint32_t i = 0; i < function->attributes.count; i++)
        if (function->attributes.items[i].format == CUBIN_WORDS &&
            !cubin_find_setting(cubin_settings, function->attributes.items[i].id))
            places->pinned = "an unknown .attribute may hold offsets";
    for (uint32_t i = 0; i < places->table_labels.count; i++)
        if (!places->table_labels.items[i] &&
            places_symbol(places, table_word(places, i), places->listing.instructions.count) > PLACE_FIRST)
            places->pinned = "a number in its .table may be an offset";
}

static bool start(struct places *places, const struct sass_architecture *architecture)
{
    const struct cubin_function *function = places->function;
    uint32_t count = (uint32_t)(function->code.size / SASS_WORD_SIZE);
    /* A table of any other size is printed as bytes, which cannot be labels. */
    uint32_t words = function->table.size % 4 ? 0 : (uint32_t)(function->table.size / 4);
    places->of.count = places->table_labels.count = 0;
    if (!sass_listing_decode(&places->listing, architecture, function) || !ARRAY_RESERVE(&places->of, count + 1) ||
        !ARRAY_RESERVE(&places->table_labels, words + 1))
        return false;
    memset(places->of.items, 0, (places->of.count = count + 1) * sizeof *places->of.items);
    memset(places->table_labels.items, false, places->table_labels.count = words);
    for (uint32_t i = count; i-- > 0;)
        places->of.items[i].returns =
            sass_is(&places->listing.instructions.items[i], "CALL") ? i + 1 : places->of.items[i + 1].returns;
    places->of.items[0].name = function->name;
    for (uint32_t i = 0; i < function->subroutines.count; i++)
        places->of.items[function->subroutines.items[i].offset / SASS_WORD_SIZE].name =
            function->subroutines.items[i].name;
    return true;
}

bool places_find(struct places *places, const struct sass_architecture *architecture, const struct cubin *cubin,
                 const struct cubin_function *function)
{
    places->function = function;
    places->pinned = NULL;
    if (!start(places, architecture))
        return false;
    for (uint32_t i = 0; i < places->listing.instructions.count; i++)
        find_targets(places, i);
    for (uint32_t i = 0; i < function->marks.count; i++)
        if (function->marks.items[i].kind->id == CUBIN_BRANCH_TARGETS)
            find_jump_table(places, &function->marks.items[i]);
    find_calls(places);
    find_relocations(places, cubin);
    find_unknowns(places);
    for (uint32_t i = 0, labels = 0; i < places->of.count; i++)
        places->of.items[i].label = places->of.items[i].label && !places->of.items[i].name ? ++labels : 0;
    return true;
}

void places_release(struct places *places)
{
    sass_listing_release(&places->listing);
    free(places->of.items);
    free(places->table_labels.items);
}
