/* The text that each pass can leave. Values are v7, a word of one is v7.1, and variables are marked with a star. */
#include "quick/code.h"
#include "sass/encode.h"
#include "sass/syntax.h"

static void dump_operand(const struct code *code, term operand, struct text *text)
{
    const struct value *value = value_of(code, operand);
    text_put(text, operand & TERM_NEGATED ? "-" : "");
    text_put(text, operand & TERM_ABSOLUTE ? "|" : "");
    if (term_value(operand) < FIRST_VALUE)
        text_put(text, term_value(operand) ? "stack" : "_");
    else
        text_format(text, "%c%u%s", value->flags & VALUE_PREDICATE ? 'p' : 'v', term_value(operand),
                    value->flags & VALUE_VARIABLE ? "*" : "");
    if (value->width > 1)
        text_format(text, ".%u", term_part(operand));
    text_put(text, operand & TERM_ABSOLUTE ? "|" : "");
}

static void dump_name(const struct shape *shape, struct text *text)
{
    static const char *const names[] = {
        [SHAPE_COPY] = "copy",           [SHAPE_SEQUENCE] = "sequence", [SHAPE_ROUTINE] = "routine",
        [SHAPE_FRAME_END] = "frame_end", [SHAPE_CALL] = "call",         [SHAPE_ENTRY] = "entry",
        [SHAPE_RETURN] = "return",       [SHAPE_BRANCH] = "branch",     [SHAPE_SWITCH] = "switch"};
    char modifiers[SASS_MODIFIERS_SIZE];
    text_put(text, shape->kind == SHAPE_MACHINE ? sass_mnemonic(shape->model) : names[shape->kind]);
    if (shape->kind == SHAPE_MACHINE)
        text_append(text, modifiers, (size_t)(sass_write_modifiers(modifiers, shape->model) - modifiers));
}

static void dump_instruction(const struct code *code, uint32_t position, bool with_lives, struct text *text)
{
    const struct instruction *instruction = &code->instructions.items[position];
    const struct shape *shape = instruction->shape;
    text_format(text, "%8u  ", position);
    dump_name(shape, text);
    for (unsigned i = 0; i < shape->operand_count; i++) {
        uint32_t at = instruction->first_operand + i;
        bool is_guard = shape->has_guard && i + 1 == shape->operand_count;
        text_put(text, is_guard ? " if " : i && i == shape->write_count ? " <- " : i ? ", " : " ");
        dump_operand(code, code->operands.items[at], text);
        if (with_lives && term_value(code->operands.items[at]) >= FIRST_VALUE)
            text_format(text, code->operands.items[at] & TERM_LAST ? "(last)" : "(%u)", code->next_uses[at]);
    }
    text_format(text, instruction->value ? "  #0x%x\n" : "\n", instruction->value);
}

static void dump_heading(const struct code *code, uint32_t index, bool with_regions, struct text *text)
{
    const struct block *block = &code->blocks.items[index];
    text_format(text, "block %u", index);
    for (uint32_t i = 0; i < block->successor_count; i++)
        text_format(text, "%s%u", i ? ", " : " -> ", block_successors(code, block)[i]);
    if (block->source_end > block->source_first)
        text_format(text, "; line %u", code->function->instructions.items[block->source_first].line);
    if (block->loop_last)
        text_format(text, "; loop to %u%s", block->loop_last, block->yields ? ", which yields" : "");
    if (with_regions && block->converges)
        text_format(text, "; converges on B%u from %u", block->barrier, block->region_start);
    text_put(text, "\n");
}

void quick_dump(const struct code *code, enum quick_dump pass)
{
    struct text *text = code->compiler->request->dump;
    text_format(text, "// %s after %s\n", code->function->name,
                pass == QUICK_DUMP_FLOW     ? "flow"
                : pass == QUICK_DUMP_SELECT ? "select"
                : pass == QUICK_DUMP_ORDER  ? "order"
                                            : "live");
    for (uint32_t index = 0; index < code->blocks.count; index++) {
        const struct block *block = &code->blocks.items[index];
        if (!is_reachable(code, index))
            continue;
        dump_heading(code, index, pass != QUICK_DUMP_SELECT, text);
        for (uint32_t position = block->first; pass != QUICK_DUMP_FLOW && position < block->end; position++)
            dump_instruction(code, position, pass == QUICK_DUMP_LIVE, text);
    }
}

void quick_dump_words(const struct compiler *compiler, const struct sass_word *words, uint32_t count)
{
    struct text *text = compiler->request->dump;
    text_format(text, "// %s after allocate: %u registers, %u bytes of stack\n", compiler->output->name,
                compiler->output->registers, compiler->output->stack_bytes);
    for (uint32_t i = 0; i < count; i++) {
        struct sass_instruction instruction;
        text_format(text, "%8x  ", i * SASS_WORD_SIZE);
        if (sass_decode(compiler->architecture, words[i], (uint64_t)i * SASS_WORD_SIZE, &instruction))
            sass_print(&instruction, NULL, text);
        text_put(text, "\n");
    }
}
