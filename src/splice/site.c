/* One copy of a block's markers: which registers they name, and where among them the block can go. */
#include "splice/edit.h"

#include "base/numbers.h"

#include <stdlib.h>

struct site {
    struct editor *editor;
    const struct block *block;
    const struct sass_instruction *code;
    uint32_t begin;
    uint32_t end;
    uint32_t *at; /* For each marker, its instruction. */
    /* From provisional numbers to real ones. */
    uint8_t general[SASS_RZ + 1];
    uint8_t old_general[SASS_RZ + 1]; /* Where the first `old_until` instructions read it instead. */
    uint32_t old_until[SASS_RZ + 1];
    uint8_t predicates[SASS_PT + 1];
    uint8_t uniform;
    uint8_t barrier;
    uint8_t saved_predicates;
    ptxl_status status;
};

unsigned event_mask(const struct sass_instruction *instruction)
{
    return sass_is(instruction, "PMTRIG") ? (unsigned)instruction->operands[instruction->operand_count - 1].value : 0;
}

static ptxl_status refuse(const struct site *site, const char *what)
{
    return decline_block(site->block, site->editor->diagnostic, "the sass block cannot be spliced: %s", what);
}

static unsigned words_of(const struct site *site, uint32_t marker)
{
    uint32_t binding = site->block->markers[marker].binding;
    return binding == IR_NO_INDEX ? 1 : site->block->bindings[binding].words;
}

/* The register that a marker loads or stores. */
static unsigned register_of(const struct site *site, uint32_t marker)
{
    return site->code[site->at[marker]].operands[site->block->markers[marker].kind != MARKER_TAKE].number;
}

static bool is_marker(const struct site *site, const struct sass_instruction *instruction, uint32_t marker)
{
    bool loads = site->block->markers[marker].kind == MARKER_TAKE;
    if (!instruction->form || strcmp(sass_mnemonic(instruction), loads ? "LDS" : "STS") != 0 ||
        instruction->guard != SASS_PT || instruction->guard_negated)
        return false;
    const struct sass_operand *value = &instruction->operands[!loads];
    return instruction->operands[loads].value == MARKER_OFFSET + marker * MARKER_STEP &&
           (value->number == SASS_RZ ? !loads : value->width == words_of(site, marker));
}

static bool leaves_straight_code(const struct sass_instruction *instruction)
{
    static const char *const mnemonics[] = {"BRA", "BRX", "BSYNC", "CALL", "EXIT", "JM", "RET", "WARPSYNC"};
    for (size_t i = 0; i < COUNT_OF(mnemonics); i++)
        if (sass_is(instruction, mnemonics[i]))
            return true;
    return !instruction->form;
}

static ptxl_status find_markers(struct site *site)
{
    const struct places *places = &site->editor->places;
    unsigned closing = event_mask(&site->code[site->begin]) ^ EVENT_BEGIN ^ EVENT_END;
    uint32_t found = 0, fences = 0;
    for (site->end = site->begin + 1; site->end < places->listing.instructions.count; site->end++) {
        const struct sass_instruction *instruction = &site->code[site->end];
        if (places->of.items[site->end].label || places->of.items[site->end].name || leaves_straight_code(instruction))
            return refuse(site, "ptxas put a branch among its markers");
        if (event_mask(instruction))
            break;
        if (found < site->block->marker_count && is_marker(site, instruction, found))
            site->editor->edits[site->at[found++] = site->end].replaced = true;
        site->editor->edits[site->end].replaced |= sass_is(instruction, "NOP");
        if (site->block->orders_memory && sass_is(instruction, "MEMBAR"))
            fences += site->editor->edits[site->end].replaced = true;
    }
    if (found < site->block->marker_count || fences != 2U * site->block->orders_memory ||
        site->end == places->listing.instructions.count || event_mask(&site->code[site->end]) != closing ||
        site->code[site->begin].guard != SASS_PT)
        return refuse(site, "ptxas changed its markers");
    site->editor->edits[site->begin].replaced = site->editor->edits[site->end].replaced = true;
    return PTXL_OK;
}

static bool overlaps(const struct sass_registers *set, unsigned first, unsigned words)
{
    for (unsigned i = 0; first != SASS_RZ && i < words; i++)
        if (registers_hold(set, first + i))
            return true;
    return false;
}

/* Whether an instruction strictly between the two writes the marker's register, or for `alone` even reads it. The other
 * markers count only as writers. */
static bool is_disturbed(const struct site *site, uint32_t marker, uint32_t one, uint32_t other, bool alone)
{
    for (uint32_t i = MIN(one, other) + 1; i < MAX(one, other); i++) {
        struct sass_registers reads, writes;
        sass_accesses(&site->code[i], &reads, &writes);
        if (overlaps(&writes, register_of(site, marker), words_of(site, marker)) ||
            (alone && !site->editor->edits[i].replaced &&
             overlaps(&reads, register_of(site, marker), words_of(site, marker))))
            return true;
    }
    return false;
}

static uint32_t find_marker(const struct block *block, enum marker_kind kind, uint32_t binding)
{
    uint32_t marker = 0;
    while (block->markers[marker].kind != kind || block->markers[marker].binding != binding)
        marker++;
    return marker;
}

/* Whether, at that instruction, every input has its value and no output has been looked at. */
static bool has_room_at(const struct site *site, uint32_t place)
{
    const struct block *block = site->block;
    for (uint32_t i = 0; i < block->marker_count; i++) {
        struct marker marker = block->markers[i];
        if (marker.kind == MARKER_HOLD && is_disturbed(site, i, place, site->at[i], false))
            return false;
        if (marker.kind != MARKER_TAKE)
            continue;
        if (register_of(site, i) != register_of(site, find_marker(block, MARKER_HOLD, marker.binding)) ||
            is_disturbed(site, i, site->at[i], place, true))
            return false;
        if (block->bindings[marker.binding].is_input && is_disturbed(site, i - 1, site->at[i - 1], site->at[i], false))
            return false;
    }
    return true;
}

/* A predicate that the function never uses is free. Any other is put back afterwards, as all are in a callee. */
static void choose_predicates(struct site *site)
{
    unsigned used = site->editor->function->is_kernel ? site->editor->used.predicates : UINT8_MAX, taken = 0;
    site->predicates[SASS_PT] = SASS_PT;
    for (unsigned i = 0; i < SASS_PT; i++) {
        if (!(site->block->named.predicates >> i & 1))
            continue;
        unsigned open = ~taken & ((1U << SASS_PT) - 1);
        site->predicates[i] = (uint8_t)__builtin_ctz(open & ~used ? open & ~used : open);
        taken |= 1U << site->predicates[i];
    }
    site->saved_predicates = (uint8_t)(taken & used);
}

static ptxl_status choose_registers(struct site *site)
{
    enum { CALLEE_SAVED_UNIFORM = 36, BARRIERS = 16 };
    const struct block *block = site->block;
    const struct sass_registers *used = &site->editor->used;
    bool is_kernel = site->editor->function->is_kernel;
    site->general[SASS_RZ] = SASS_RZ;
    for (uint32_t i = 0; i + 1 < block->marker_count; i++) {
        const struct binding *binding = &block->bindings[block->markers[i].binding];
        for (unsigned word = 0; binding->type != IR_PRED && word < binding->words; word++)
            site->general[binding->provisional + word] = (uint8_t)MIN(register_of(site, i) + word, SASS_RZ);
    }
    choose_predicates(site);
    site->uniform = BLOCK_UNIFORM;
    while (site->uniform < SASS_URZ - BLOCK_UNIFORMS && used->uniform >> site->uniform & ((1U << BLOCK_UNIFORMS) - 1))
        site->uniform += BLOCK_UNIFORMS;
    if (block->named.uniform && site->uniform + BLOCK_UNIFORMS > (is_kernel ? SASS_URZ : CALLEE_SAVED_UNIFORM))
        return refuse(site, "no uniform registers are free");
    site->barrier = (uint8_t)__builtin_ctz(~(unsigned)used->barriers);
    if (block->named.barriers && (!is_kernel || site->barrier == BARRIERS))
        return refuse(site, "no convergence barrier is free");
    return PTXL_OK;
}

static uint8_t real_uniform(const struct site *site, uint8_t number)
{
    return number == SASS_URZ ? number : (uint8_t)(number - BLOCK_UNIFORM + site->uniform);
}

static void make_real(const struct site *site, struct sass_instruction *instruction, uint32_t index, uint32_t offset)
{
    if (!instruction->guard_uniform)
        instruction->guard = site->predicates[instruction->guard];
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        struct sass_operand *operand = &instruction->operands[i];
        if (operand->flags & (SASS_ADDS_UNIFORM | SASS_HAS_DESCRIPTOR))
            operand->uniform = real_uniform(site, operand->uniform);
        switch (operand->kind) {
        case SASS_REGISTER:
        case SASS_MEMORY:
        case SASS_CONSTANT: {
            bool is_old = operand->access == SASS_READ && index < site->old_until[operand->number];
            operand->number = (is_old ? site->old_general : site->general)[operand->number];
            break;
        }
        case SASS_UNIFORM:
        case SASS_DESCRIPTOR:
        case SASS_MATRIX_DESCRIPTOR: operand->number = real_uniform(site, operand->number); break;
        case SASS_PREDICATE: operand->number = site->predicates[operand->number]; break;
        case SASS_BARRIER: operand->number = site->barrier; break;
        case SASS_TARGET: operand->value += offset; break;
        default: break;
        }
    }
}

static void add(struct site *site, uint32_t place, const struct sass_instruction *instruction, bool given)
{
    struct editor *editor = site->editor;
    if (!editor->edits[place].count++)
        editor->edits[place].first = editor->added.count;
    if (!ARRAY_PUSH(&editor->added, (struct added_instruction){*instruction, given}))
        site->status = fail_memory(editor->diagnostic);
}

static void add_built(struct site *site, uint32_t place, const char *name, const struct sass_operand *operands,
                      unsigned count)
{
    struct sass_instruction instruction;
    if (!site->status && !(site->status = sass_build(site->editor->architecture, name, operands, count, &instruction,
                                                     site->editor->diagnostic)))
        add(site, place, &instruction, false);
}

#define ADD(site, place, name, ...)                                    \
    add_built(site, place, name, (struct sass_operand[]){__VA_ARGS__}, \
              sizeof((struct sass_operand[]){__VA_ARGS__}) / sizeof(struct sass_operand))

static struct sass_operand general(unsigned number)
{
    return sass_numbered(SASS_REGISTER, MIN(number, SASS_RZ));
}

static struct sass_operand predicate(unsigned number)
{
    return sass_numbered(SASS_PREDICATE, number);
}

/* Turns words into predicates before the block, or predicates into words after it. */
static void convert_predicates(struct site *site, uint32_t place, bool before)
{
    const struct block *block = site->block;
    for (uint32_t i = 0; i < block->binding_count; i++) {
        const struct binding *binding = &block->bindings[i];
        if (binding->type != IR_PRED || !(before ? binding->is_input : binding->is_output))
            continue;
        struct sass_operand word = general(register_of(site, find_marker(block, MARKER_HOLD, i)));
        struct sass_operand truth = predicate(site->predicates[binding->provisional]);
        truth.flags = before ? 0 : SASS_NOT;
        if (before)
            ADD(site, place, "ISETP.NE.AND", truth, predicate(SASS_PT), word, general(SASS_RZ), predicate(SASS_PT));
        else
            ADD(site, place, "SEL", word, general(SASS_RZ), sass_integer(1), truth);
    }
}

static void add_block(struct site *site, uint32_t place)
{
    enum { GLOBAL_DESCRIPTOR = 0x208 };
    const struct block *block = site->block;
    struct sass_operand spare = general(register_of(site, block->marker_count - 1));
    struct sass_operand all = {.kind = SASS_NAME, .suffix = "PR"}, mask = sass_integer(site->saved_predicates);
    if (site->saved_predicates)
        ADD(site, place, "P2R", spare, all, general(SASS_RZ), mask);
    if (block->named.uniform >> BLOCK_UNIFORM & 1)
        ADD(site, place, "ULDC.64", sass_numbered(SASS_UNIFORM, site->uniform), sass_constant(0, GLOBAL_DESCRIPTOR));
    convert_predicates(site, place, true);
    /* The author's control codes know nothing of the surroundings, so the scheduler needs room on either side. */
    bool has_codes = memchr(block->given, true, block->count);
    if (has_codes)
        add_built(site, place, "NOP", NULL, 0);
    uint32_t offset = site->editor->edits[place].count * SASS_WORD_SIZE;
    for (uint32_t i = 0; i < block->count; i++) {
        struct sass_instruction instruction = block->instructions[i];
        make_real(site, &instruction, i, offset);
        add(site, place, &instruction, block->given[i]);
    }
    if (has_codes)
        add_built(site, place, "NOP", NULL, 0);
    convert_predicates(site, place, false);
    if (site->saved_predicates)
        ADD(site, place, "R2P", all, spare, mask);
}

/* An operand that goes in and out may do so in different registers. That needs no move if the old one lasts until the
 * block, and the block replaces the value at one stroke. */
static void add_moves(struct site *site, uint32_t place)
{
    const struct block *block = site->block;
    for (uint32_t i = 0; i < block->marker_count; i++) {
        if (block->markers[i].kind != MARKER_TAKE || !block->bindings[block->markers[i].binding].is_input)
            continue;
        const struct binding *binding = &block->bindings[block->markers[i].binding];
        unsigned from = register_of(site, i - 1), to = register_of(site, i);
        bool reads_old = binding->replaced_after && !is_disturbed(site, i - 1, site->at[i - 1], place, false);
        for (unsigned word = 0; from != to && word < binding->words; word++) {
            if (reads_old) {
                site->old_general[binding->provisional + word] = (uint8_t)MIN(from + word, SASS_RZ);
                site->old_until[binding->provisional + word] = binding->replaced_after;
            } else {
                ADD(site, site->at[i], "MOV", general(to + word), general(from + word));
            }
        }
    }
}

static bool reads_clock(const struct sass_instruction *instruction)
{
    return (sass_is(instruction, "CS2R") || sass_is(instruction, "S2UR")) && instruction->operands[1].suffix &&
           strcmp(instruction->operands[1].suffix, "SR_CLOCKLO") == 0;
}

/* The exchange that makes the base must go. The reading of the clock before it would only waste time. */
static ptxl_status remove_base(struct site *site)
{
    uint32_t at = site->at[0];
    while (--at > site->begin &&
           !(sass_is(&site->code[at], "ATOMS") && site->code[at].operands[1].value == BASE_OFFSET))
        continue;
    if (at == site->begin)
        return refuse(site, "ptxas changed its markers");
    site->editor->edits[at].replaced = true;
    while (--at > site->begin && !reads_clock(&site->code[at]))
        continue;
    site->editor->edits[at].replaced = true;
    return PTXL_OK;
}

static ptxl_status place_block(struct site *site)
{
    const struct block *block = site->block;
    if (find_markers(site) || remove_base(site) || choose_registers(site))
        return site->editor->diagnostic->status;
    for (uint32_t i = 0; i < block->marker_count; i++) {
        if (block->markers[i].kind != MARKER_HOLD || !has_room_at(site, site->at[i]))
            continue;
        add_moves(site, site->at[i]);
        add_block(site, site->at[i]);
        return site->status;
    }
    return refuse(site, "ptxas uses its registers among the markers");
}

ptxl_status edit_site(struct editor *editor, const struct block *block, uint32_t begin)
{
    struct site site = {.editor = editor,
                        .block = block,
                        .code = editor->places.listing.instructions.items,
                        .begin = begin,
                        .at = calloc(block->marker_count, sizeof *site.at)};
    ptxl_status status = site.at ? place_block(&site) : fail_memory(editor->diagnostic);
    free(site.at);
    return status;
}
