#include "splice/block.h"

#include "base/numbers.h"
#include "ptx/lexer.h"

#include <stdlib.h>

enum { FIRST_PROVISIONAL = 4, PROVISIONAL_LIMIT = 252 };

/* The block as a program of its own, with one statement or label on each line. */
struct program {
    struct block *block;
    struct text text;
    ARRAY(uint32_t) lines; /* For each of its lines, the source's. */
    ARRAY(bool) given;
    struct diagnostic *diagnostic;
};

static ptxl_status bind_registers(struct block *block, struct ir_operand list, struct diagnostic *diagnostic)
{
    unsigned next = FIRST_PROVISIONAL, predicates = 0;
    for (uint32_t i = 0; i < block->binding_count; i++) {
        struct binding *binding = &block->bindings[i];
        binding->type = block->function->register_types.items[ir_element(block->function, list, i).index];
        binding->words = (uint8_t)divide_up(ir_types[binding->type].bits, 32);
        if (binding->type == IR_PRED) {
            binding->provisional = (uint8_t)predicates++;
        } else {
            binding->provisional = (uint8_t)(next = (unsigned)align_up(next, binding->words));
            next += binding->words;
        }
        if (next > PROVISIONAL_LIMIT || predicates > SASS_PT)
            return decline_block(block, diagnostic, "the sass block names more registers than a thread has");
    }
    return PTXL_OK;
}

/* Writes `%K`, with a suffix that picks a word, as a register. Gives what follows it, or NULL. */
static const char *put_register(struct program *program, const char *at, uint32_t line)
{
    static const char *const suffixes[] = {".w0", ".w1", ".w2", ".w3", ".lo", ".hi"};
    char *end;
    const struct binding *binding = &program->block->bindings[strtoul(at + 1, &end, 10)];
    unsigned word = 0;
    for (unsigned i = 0; i < COUNT_OF(suffixes) && *end == '.'; i++) {
        if (!span_is(word_at(end), suffixes[i]))
            continue;
        if ((word = i % 4) >= binding->words || binding->type == IR_PRED) {
            fail_at(program->diagnostic, PTXL_ERROR_INPUT, line, 0, "a .%s register has no %s",
                    ir_types[binding->type].name, suffixes[i]);
            return NULL;
        }
        end += strlen(suffixes[i]);
        break;
    }
    text_format(&program->text, "%c%u", binding->type == IR_PRED ? 'P' : 'R', binding->provisional + word);
    return end;
}

static bool is_numbered(struct span word, const char *prefix)
{
    size_t length = strlen(prefix);
    return word.length > length && memcmp(word.start, prefix, length) == 0 &&
           strspn(word.start + length, "0123456789") == word.length - length;
}

static const char *put_word(struct program *program, const char *at, uint32_t line)
{
    struct span word = word_at(at);
    if (is_numbered(word, "R") || is_numbered(word, "P") || span_is(word, "PR") || span_is(word, "UPR") ||
        span_is(word, ".raw")) {
        fail_at(program->diagnostic, PTXL_ERROR_DECLINED, line, 0,
                "a sass block cannot be spliced if it names %.*s; use a PTX register", SPAN(word));
        return NULL;
    }
    text_append(&program->text, word.start, word.length);
    return at + word.length;
}

static ptxl_status write_program(struct program *program, const char *at)
{
    uint32_t line = program->block->statement->line;
    bool fits = ARRAY_PUSH(&program->lines, line), open = false, given = false;
    text_put(&program->text, ".kernel block\n");
    while (at && *at && fits) {
        char first = *at;
        line += first == '\n';
        if (first == '\n' || first == ' ' || (first == ';' && !open)) {
            text_put(&program->text, " ");
            at++;
            continue;
        }
        fits = open || ARRAY_PUSH(&program->lines, line);
        given |= open && strncmp(at, "stall", 5) == 0 && at[5 + strspn(at + 5, " ")] == '=';
        if (first == '%')
            at = put_register(program, at, line);
        else if (first == '.' || is_class(first, CHARACTER_WORD))
            at = put_word(program, at, line);
        else
            text_append(&program->text, at++, 1);
        fits = fits && (first != ';' || ARRAY_PUSH(&program->given, given));
        open = first != ';' && first != ':';
        given &= open;
        text_put(&program->text, open ? "" : "\n");
    }
    if (!at)
        return program->diagnostic->status;
    text_put(&program->text, open ? ";\nEXIT;\n" : "EXIT;\n");
    fits = fits && (!open || ARRAY_PUSH(&program->given, given));
    return fits && !program->text.failed ? PTXL_OK : fail_memory(program->diagnostic);
}

static ptxl_status take_code(struct program *program, const struct cubin *cubin, struct arena *arena)
{
    struct block *block = program->block;
    const struct sass_architecture *architecture = sass_architecture_of(cubin, program->diagnostic);
    const struct cubin_function *function = &cubin->functions.items[0];
    block->count = program->given.count;
    struct sass_instruction *instructions = ARENA_NEW(arena, struct sass_instruction, block->count + 1);
    block->given = arena_copy(arena, block->count ? (const void *)program->given.items : "", block->count);
    if (!architecture || !instructions || !block->given)
        return fail_memory(program->diagnostic);
    for (uint32_t i = 0; i < block->count; i++) {
        struct sass_word word;
        memcpy(&word, function->code.bytes + i * sizeof word, sizeof word);
        if (!sass_decode(architecture, word, i * sizeof word, &instructions[i]))
            return decline_block(block, program->diagnostic, "the sass block has an instruction that cannot be moved");
    }
    block->instructions = instructions;
    return PTXL_OK;
}

static ptxl_status assemble(struct block *block, const char *source, struct arena *arena, struct diagnostic *diagnostic)
{
    struct program program = {.block = block, .diagnostic = diagnostic};
    struct cubin cubin = {0};
    ptxl_status status = write_program(&program, source);
    if (!status && (status = sass_assemble(&program.text, NULL, &cubin, diagnostic))) {
        diagnostic->line = program.lines.items[MIN(MAX(diagnostic->line, 1), program.lines.count) - 1];
        diagnostic->column = 0;
    }
    if (!status)
        status = take_code(&program, &cubin, arena);
    cubin_release(&cubin);
    text_release(&program.text);
    free(program.lines.items);
    free(program.given.items);
    return status;
}

static const struct binding *owner_of(const struct block *block, unsigned general)
{
    for (const struct binding *binding = block->bindings; binding < block->bindings + block->binding_count; binding++)
        if (binding->type != IR_PRED && general - binding->provisional < binding->words)
            return binding;
    return NULL;
}

static ptxl_status check_instruction(const struct block *block, const struct sass_instruction *instruction,
                                     struct diagnostic *diagnostic)
{
    static const char *const unmovable[] = {"CALL", "RET", "BRX", "JM", "LEPC"};
    for (size_t i = 0; i < COUNT_OF(unmovable); i++)
        if (sass_is(instruction, unmovable[i]))
            return decline_block(block, diagnostic, "a sass block with %s cannot be spliced",
                                 sass_mnemonic(instruction));
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const struct sass_operand *operand = &instruction->operands[i];
        bool general = operand->kind == SASS_REGISTER || operand->kind == SASS_MEMORY || operand->kind == SASS_CONSTANT;
        if (general && operand->number != SASS_RZ && operand->width > 1 &&
            owner_of(block, operand->number) != owner_of(block, operand->number + operand->width - 1U))
            return fail_at(diagnostic, PTXL_ERROR_INPUT, block->statement->line, 0,
                           "operand %u of %s has %u bits, but its register has fewer", i + 1,
                           sass_mnemonic(instruction), 32U * operand->width);
    }
    return PTXL_OK;
}

void registers_add(struct sass_registers *set, const struct sass_registers *more)
{
    for (size_t i = 0; i < COUNT_OF(set->general); i++)
        set->general[i] |= more->general[i];
    set->uniform |= more->uniform;
    set->predicates |= more->predicates;
    set->uniform_predicates |= more->uniform_predicates;
    set->barriers |= more->barriers;
}

/* A bit for each of the binding's words that is in the set. */
static unsigned words_in(const struct sass_registers *set, const struct binding *binding)
{
    if (binding->type == IR_PRED)
        return set->predicates >> binding->provisional & 1;
    unsigned words = 0;
    for (unsigned i = 0; i < binding->words; i++)
        words |= (unsigned)registers_hold(set, binding->provisional + i) << i;
    return words;
}

static bool replaces_whole(const struct sass_instruction *instruction, const struct binding *binding)
{
    for (unsigned i = 0; binding->type != IR_PRED && i < instruction->operand_count; i++) {
        const struct sass_operand *operand = &instruction->operands[i];
        if (operand->kind == SASS_REGISTER && operand->number == binding->provisional && operand->access == SASS_WRITE)
            return operand->width == binding->words;
    }
    return false;
}

/* An output is an input too if the block may read its old value, or may leave some of that in place. */
static ptxl_status find_directions(struct block *block, struct ir_operand list, const uint32_t *mentions,
                                   struct diagnostic *diagnostic)
{
    struct sass_registers replaced = {0}, written = {0};
    bool straight = true;
    for (const struct sass_instruction *at = block->instructions; at < block->instructions + block->count; at++) {
        struct sass_registers reads, writes;
        if (check_instruction(block, at, diagnostic))
            return diagnostic->status;
        sass_accesses(at, &reads, &writes);
        straight &= !sass_is(at, "BRA");
        bool always = straight && sass_always_writes(at);
        for (struct binding *binding = block->bindings; binding < block->bindings + block->binding_count; binding++) {
            binding->is_input |= (words_in(&reads, binding) & ~words_in(&replaced, binding)) != 0;
            if (always && !words_in(&written, binding) && replaces_whole(at, binding))
                binding->replaced_after = (uint32_t)(at - block->instructions) + 1;
        }
        if (always)
            registers_add(&replaced, &writes);
        registers_add(&written, &writes);
        registers_add(&block->named, &reads);
    }
    registers_add(&block->named, &written);
    for (uint32_t i = 0; i < block->binding_count; i++) {
        struct binding *binding = &block->bindings[i];
        bool lasts = binding->is_input || mentions[ir_element(block->function, list, i).index] > 1;
        bool changes = words_in(&written, binding);
        binding->replaced_after = straight ? binding->replaced_after : 0;
        binding->is_input |= changes && lasts && words_in(&replaced, binding) != (1U << binding->words) - 1;
        binding->is_output = changes && (lasts || binding->type != IR_PRED);
    }
    if (block->named.uniform & ~(((1U << BLOCK_UNIFORMS) - 1) << BLOCK_UNIFORM) || block->named.uniform_predicates ||
        block->named.barriers & ~(1U << BLOCK_BARRIER))
        return decline_block(block, diagnostic,
                             "a sass block cannot be spliced if it names a register other than UR4 to UR7 and B13");
    return PTXL_OK;
}

static bool has_local_variables(const struct ir_module *module)
{
    for (uint32_t i = 0; i < module->variables.count; i++)
        if (module->variables.items[i].space == IR_SPACE_LOCAL)
            return true;
    return false;
}

/* ptxas takes a fence to concern only memory that other threads can reach. */
static ptxl_status find_memory_effects(const struct ir_module *module, struct block *block,
                                       struct diagnostic *diagnostic)
{
    static const char *const ordering[] = {"BAR",   "BPT",    "CCTL",  "DEPBAR",  "EXIT",
                                           "FENCE", "MEMBAR", "SYNCS", "WARPSYNC"};
    static const char *const reaching_the_stack[] = {"LD", "ST", "ATOM", "LDL", "STL"};
    for (const struct sass_instruction *at = block->instructions; at < block->instructions + block->count; at++) {
        for (unsigned i = 0; i < at->operand_count; i++)
            block->orders_memory |= at->operands[i].kind == SASS_MEMORY;
        for (size_t i = 0; i < COUNT_OF(ordering); i++)
            block->orders_memory |= sass_is(at, ordering[i]);
        for (size_t i = 0; i < COUNT_OF(reaching_the_stack); i++)
            if (strcmp(sass_mnemonic(at), reaching_the_stack[i]) == 0 && has_local_variables(module))
                return decline_block(block, diagnostic,
                                     "a sass block cannot be spliced if its %s may reach a .local variable",
                                     sass_mnemonic(at));
    }
    return PTXL_OK;
}

static void list_markers(struct block *block)
{
    struct marker *next = block->markers;
    for (int outputs = 0; outputs < 2; outputs++)
        for (uint32_t i = 0; i < block->binding_count; i++) {
            if (block->bindings[i].is_input && block->bindings[i].is_output == outputs)
                *next++ = (struct marker){MARKER_GIVE, i};
            if (block->bindings[i].is_output && outputs)
                *next++ = (struct marker){MARKER_TAKE, i};
        }
    for (uint32_t i = 0; i < block->binding_count; i++)
        if (block->bindings[i].is_input || block->bindings[i].is_output)
            *next++ = (struct marker){MARKER_HOLD, i};
    *next++ = (struct marker){MARKER_HOLD, IR_NO_INDEX};
    block->marker_count = (uint32_t)(next - block->markers);
}

ptxl_status block_assemble(const struct ir_module *module, const uint32_t *mentions, struct block *block,
                           struct arena *arena, struct diagnostic *diagnostic)
{
    const struct ir_operand *operands = ir_operands(block->function, block->statement);
    struct ir_operand list = operands[IR_SASS_REGISTERS];
    block->binding_count = list.count;
    block->bindings = ARENA_NEW(arena, struct binding, list.count + 1U);
    block->markers = ARENA_NEW(arena, struct marker, 3U * list.count + 1);
    if (!block->bindings || !block->markers)
        return fail_memory(diagnostic);
    if (bind_registers(block, list, diagnostic) ||
        assemble(block, module->names.items[operands[IR_SASS_TEXT].index], arena, diagnostic) ||
        find_directions(block, list, mentions, diagnostic) || find_memory_effects(module, block, diagnostic)) {
        block->instructions = NULL;
        return diagnostic->status;
    }
    list_markers(block);
    return PTXL_OK;
}
