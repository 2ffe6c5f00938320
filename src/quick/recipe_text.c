/* Reads the text of a recipe. Each name is swapped for a register of its own, so that the assembler can parse the
 * instruction, and the registers then tell which name stands in which operand. */
#include "quick/recipe.h"
#include "sass/program.h"
#include "sass/syntax.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_MENTIONS = 16, REGISTER_SPACING = 8, VOTED_NAME = MAX_NAMES - 1, MAX_STALL = 15 };

struct mention {
    uint16_t word;
    uint8_t name;
    uint8_t words_left; /* In the name, or the element, from that word on. */
    bool is_picked;     /* A suffix chose one word. */
};

struct reader {
    struct compiler *compiler;
    const struct recipe_source *source;
    struct recipe *recipe;
    const char *at;
    struct name names[MAX_NAMES];
    unsigned word_count;
    struct name_table labels;
    ARRAY(struct step) steps;

    struct text statement;
    struct mention mentions[2][MAX_MENTIONS]; /* Registers, then predicates. */
    unsigned mention_counts[2];
};

static size_t word_length(const char *at)
{
    size_t length = 0;
    while (sass_character_classes[(uint8_t)at[length]] & SASS_WORD_CHARACTER)
        length++;
    return length;
}

static void skip_blanks(struct reader *reader)
{
    for (; isspace((uint8_t)*reader->at); reader->at++)
        reader->compiler->line += *reader->at == '\n' && reader->source->is_inline;
}

static bool accept(struct reader *reader, const char *text)
{
    size_t length = strlen(text);
    bool found =
        strncmp(reader->at, text, length) == 0 && !(word_length(text + length - 1) && word_length(reader->at + length));
    reader->at += found ? length : 0;
    return found;
}

static unsigned read_number(struct reader *reader)
{
    char *end;
    unsigned long number = strtoul(reader->at, &end, 10);
    bool found = isdigit((uint8_t)*reader->at);
    reader->at = found ? end : reader->at;
    return found ? (unsigned)MIN(number, UINT16_MAX) : UINT16_MAX;
}

/* ---- Names ---- */

static unsigned temporary_name(struct reader *reader, unsigned kind, unsigned number)
{
    static const uint8_t words[] = {1, 2, 4, 0};
    unsigned index = CARRY_NAME + 1 + kind * TEMPORARIES + number;
    struct name *name = &reader->names[index];
    if (!name->first_word) {
        *name = (struct name){(uint16_t)reader->word_count, {words[kind], 1}, false};
        reader->word_count += MAX(words[kind], 1);
    }
    return index;
}

/* name = "%" number | "cc" | ("t" | "w" | "q" | "p") number. Gives MAX_NAMES if there is none here. */
static unsigned read_bare_name(struct reader *reader)
{
    const char *start = reader->at, *kinds = "twqp", *kind = *start ? strchr(kinds, *start) : NULL;
    if (*start == '%' || (kind && !reader->source->is_inline)) {
        reader->at++;
        unsigned number = read_number(reader);
        if (!word_length(reader->at) && number < (kind ? TEMPORARIES - 1 : reader->source->operand_count))
            return kind ? temporary_name(reader, (unsigned)(kind - kinds), number) : number;
        reader->at = start;
    }
    return !reader->source->is_inline && accept(reader, "cc") ? CARRY_NAME : MAX_NAMES;
}

/* mention = name ["[" number "]"] [".lo" | ".hi" | ".w" number] */
static bool read_mention(struct reader *reader, struct mention *mention)
{
    static const char *const suffixes[] = {".w0", ".w1", ".w2", ".w3", ".lo", ".hi"};
    unsigned index = read_bare_name(reader);
    if (index == MAX_NAMES)
        return false;
    const struct name *name = &reader->names[index];
    unsigned offset = 0, words = MAX(name->size.words, 1);
    if (!reader->source->is_inline && accept(reader, "[")) {
        words /= name->size.elements;
        offset = read_number(reader) * words;
        accept(reader, "]");
    }
    *mention = (struct mention){.name = (uint8_t)index, .words_left = (uint8_t)words};
    for (unsigned i = 0; i < COUNT_OF(suffixes) && !mention->is_picked; i++)
        if ((mention->is_picked = accept(reader, suffixes[i]))) {
            if (i % 4 >= words || !name->size.words)
                quick_decline(reader->compiler, "the register has no part %s", suffixes[i]);
            offset += i % 4;
            mention->words_left = (uint8_t)(words - i % 4);
        }
    if (offset >= MAX(name->size.words, 1))
        quick_decline(reader->compiler, "a recipe names an element that its operand lacks");
    mention->word = (uint16_t)(name->first_word + offset);
    return true;
}

static void substitute(struct reader *reader, struct mention mention)
{
    bool is_predicate = !reader->names[mention.name].size.words;
    unsigned *count = &reader->mention_counts[is_predicate];
    /* BAR has a form whose two registers must be the same. */
    if (!is_predicate && *count && reader->mentions[0][*count - 1].word == mention.word &&
        strstr(reader->statement.bytes, "BAR.")) {
        text_format(&reader->statement, "R%u", (*count - 1) * REGISTER_SPACING);
        return;
    }
    if (*count == (is_predicate ? SASS_PT : MAX_MENTIONS)) {
        quick_decline(reader->compiler, "the instruction has too many registers");
        return;
    }
    text_format(&reader->statement, is_predicate ? "P%u" : "R%u", is_predicate ? *count : *count * REGISTER_SPACING);
    reader->mentions[is_predicate][(*count)++] = mention;
}

static void copy_word(struct reader *reader)
{
    const char *word = reader->at;
    size_t length = MAX(word_length(word), 1);
    bool is_numbered = length > 1 && strspn(word + 1, "0123456789") == length - 1;
    if (is_numbered && (*word == 'R' || *word == 'P'))
        quick_decline(reader->compiler,
                      "inline SASS cannot name %.*s, since the compiler chooses the registers; use a PTX register",
                      (int)length, word);
    /* A suffix or a modifier is never a name. */
    if (*word == '.')
        length += word_length(word + 1);
    text_append(&reader->statement, word, length);
    reader->at += length;
}

/* ---- Statements ---- */

static struct step *add_step(struct reader *reader, struct shape *shape)
{
    struct compiler *compiler = reader->compiler;
    struct step step = {
        .shape = shape, .address = NO_HOLE, .line = compiler->line, .kind = shape ? STEP_INSTRUCTION : STEP_LABEL};
    step.fields = QUICK_NEW(compiler, struct field, SASS_SHAPE_REGISTERS);
    for (unsigned i = 0; step.fields && i < SASS_SHAPE_REGISTERS; i++)
        step.fields[i].word = EMPTY_WORD;
    if (compiler->status || !quick_had_memory(compiler, ARRAY_PUSH(&reader->steps, step)))
        return NULL;
    return &reader->steps.items[reader->steps.count - 1];
}

static struct field field_for(struct mention mention, unsigned signs)
{
    return (struct field){.word = mention.word, .name = mention.name, .signs = (uint8_t)signs};
}

static void check_width(struct reader *reader, struct mention mention, unsigned width, unsigned operand)
{
    const struct name *name = &reader->names[mention.name];
    bool is_too_wide = reader->source->is_inline && !mention.is_picked && name->size.words > width;
    if (width && (width > mention.words_left || (mention.word - name->first_word) % width || is_too_wide))
        quick_decline(reader->compiler, "operand %u takes %u bits, but its register has %u%s", operand + 1, 32 * width,
                      32 * mention.words_left, is_too_wide ? "; pick a word with .lo or .hi" : "");
}

static void fill_fields(struct reader *reader, struct step *step, const struct sass_instruction *instruction)
{
    const struct shape *shape = step->shape;
    for (unsigned i = 0; i < shape->operand_count; i++) {
        unsigned index = shape->machine.uses[i].operand;
        struct sass_operand guard = {.number = instruction->guard, .flags = instruction->guard_negated ? SASS_NOT : 0};
        const struct sass_operand *operand = index == SASS_SHAPE_GUARD ? &guard : &instruction->operands[index];
        struct mention mention = shape->widths[i] ? reader->mentions[0][operand->number / REGISTER_SPACING]
                                                  : reader->mentions[1][operand->number];
        unsigned signs =
            (operand->flags & (SASS_NEGATE | SASS_INVERT | SASS_NOT) && shape->machine.uses[i].signs[0] ? TERM_NEGATED
                                                                                                        : 0) |
            (operand->flags & SASS_ABSOLUTE && shape->machine.uses[i].signs[1] ? TERM_ABSOLUTE : 0);
        check_width(reader, mention, shape->widths[i], index);
        step->fields[i] = field_for(mention, signs);
        step->fields[i].is_address = operand->kind == SASS_MEMORY;
    }
    if (shape->value_operand != SASS_SHAPE_NO_VALUE) {
        const struct sass_operand *operand = &instruction->operands[shape->value_operand];
        step->has_label = operand->symbol;
        step->value = operand->symbol ? operand->symbol - 1 : (uint32_t)operand->value;
    }
}

static bool resolve_label(void *user, const char *name, size_t length, struct sass_operand *operand)
{
    const struct reader *reader = user;
    uint32_t label;
    if (!name_table_find(&reader->labels, name, length, &label)) {
        quick_decline(reader->compiler, "'%.*s' is neither a PTX register nor a label of this sass block", (int)length,
                      name);
        return false;
    }
    *operand = (struct sass_operand){.kind = SASS_TARGET, .symbol = label + 1};
    return true;
}

/* What the hazard check finds wrong whatever the registers and control codes are. */
static void check_alone(struct compiler *compiler, struct sass_instruction instruction)
{
    struct sass_code code = {QUICK_SM, &instruction, 1, .is_kernel = true};
    struct sass_hazards hazards = {0};
    if (!compiler->status)
        compiler->status = sass_check_hazards(&code, &hazards, compiler->diagnostic);
    for (uint32_t i = 0; i < hazards.count; i++)
        if (hazards.items[i].kind == SASS_HAZARD_ILLEGAL || hazards.items[i].kind == SASS_HAZARD_ALIGNMENT)
            quick_decline(compiler, "%s", hazards.items[i].message);
}

/* The compiler's own state lies in these, and a jump can only go to a label of the same block. */
static void check_inline(struct reader *reader, const struct sass_instruction *instruction)
{
    enum { DESCRIPTOR_REGISTERS = 3 << 4 };
    struct sass_registers read, written;
    sass_accesses(instruction, &read, &written);
    const char *mnemonic = sass_mnemonic(instruction);
    if (written.uniform & DESCRIPTOR_REGISTERS)
        quick_decline(reader->compiler, "UR4 and UR5 hold the global descriptor, so inline SASS cannot write them");
    if ((read.barriers | written.barriers) & ~(1 << FUNCTION_BARRIERS))
        quick_decline(reader->compiler, "B%d is the only convergence barrier that inline SASS may use",
                      FUNCTION_BARRIERS);
    if (sass_is(instruction, "CALL") || sass_is(instruction, "RET") || sass_is(instruction, "BRX"))
        quick_decline(reader->compiler, "inline SASS cannot hold %s", mnemonic);
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const struct sass_operand *operand = &instruction->operands[i];
        if (operand->kind == SASS_TARGET && !operand->symbol)
            quick_decline(reader->compiler, "the target of %s must be a label in the same sass block", mnemonic);
        if (operand->symbol && (operand->value || operand->kind == SASS_MEMORY || operand->kind == SASS_CONSTANT))
            quick_decline(reader->compiler, "nothing can be added to a label in a sass block");
        if (operand->kind == SASS_NAME && strstr(operand->suffix, "PR") && !strstr(operand->suffix, "SR"))
            quick_decline(reader->compiler, "inline SASS cannot name %s, since the compiler chooses the predicates",
                          operand->suffix);
    }
    check_alone(reader->compiler, *instruction);
}

/* code = "{" {"stall=" number | "yield" | ("write=" | "read=") number | "wait=" number {"," number}} "}" */
static void read_control(struct reader *reader, struct step *step)
{
    struct sass_control *control = &step->control;
    unsigned stall = UINT16_MAX, scoreboard = 0;
    control->stay = 1;
    for (skip_blanks(reader); scoreboard < SASS_SCOREBOARDS && !accept(reader, "}"); skip_blanks(reader)) {
        if (accept(reader, "stall="))
            stall = read_number(reader);
        else if (accept(reader, "yield"))
            control->stay = 0;
        else if (accept(reader, "write="))
            control->write_scoreboard = (uint8_t)(scoreboard = read_number(reader));
        else if (accept(reader, "read="))
            control->read_scoreboard = (uint8_t)(scoreboard = read_number(reader));
        else if (accept(reader, "wait=") || (control->wait && accept(reader, ",")))
            control->wait |= (uint8_t)(1 << (scoreboard = read_number(reader)) % SASS_SCOREBOARDS);
        else
            scoreboard = SASS_SCOREBOARDS;
    }
    if (stall > MAX_STALL || scoreboard >= SASS_SCOREBOARDS)
        quick_decline(reader->compiler, "a control code has stall=0 to 15, and may have yield, and write=, read= and "
                                        "wait= with scoreboards 0 to 5");
    control->stall = (uint8_t)stall;
    step->is_given = reader->recipe->has_given_codes = true;
}

static bool starts_control(const char *at)
{
    return *at == '{' && isalpha((uint8_t)at[1 + strspn(at + 1, " \t")]);
}

static void read_instruction(struct reader *reader)
{
    struct compiler *compiler = reader->compiler;
    uint32_t lines = 0;
    reader->statement.size = reader->mention_counts[0] = reader->mention_counts[1] = 0;
    while (*reader->at && *reader->at != ';' && !starts_control(reader->at) && !compiler->status) {
        struct mention mention;
        lines += *reader->at == '\n' && reader->source->is_inline;
        if (read_mention(reader, &mention))
            substitute(reader, mention);
        else
            copy_word(reader);
    }
    struct sass_instruction instruction;
    struct diagnostic diagnostic;
    struct sass_names names = {reader, resolve_label, NULL};
    if (compiler->status || !quick_had_memory(compiler, !reader->statement.failed))
        return;
    const char *text = reader->statement.size ? reader->statement.bytes : "";
    if (sass_parse(compiler->architecture, text, reader->statement.size, &names, &instruction, &diagnostic) !=
        PTXL_OK) {
        quick_decline(compiler, "%s", diagnostic.message);
        return;
    }
    if (reader->source->is_inline)
        check_inline(reader, &instruction);
    struct step *step = add_step(reader, quick_shape_of(compiler, text, &instruction));
    if (!step)
        return;
    reader->recipe->traits |= step->shape->is_join && !reader->source->is_inline ? RECIPE_JOINS : 0;
    fill_fields(reader, step, &instruction);
    step->control = instruction.control;
    compiler->line += lines;
    if (accept(reader, "{"))
        read_control(reader, step);
}

/* The lanes call together if the guard holds in any. */
static struct mention add_vote(struct reader *reader, struct mention guard, unsigned signs)
{
    struct mention voted = {.name = (uint8_t)temporary_name(reader, 3, TEMPORARIES - 1)};
    voted.word = reader->names[VOTED_NAME].first_word;
    struct step *step = add_step(reader, (struct shape *)quick_builtin(reader->compiler, BUILTIN_ANY));
    if (step) {
        step->shape->order = ORDER_FREE;
        step->fields[0] = field_for(voted, 0);
        step->fields[1] = field_for(guard, signs);
    }
    return voted;
}

/* call = ["@" ["!"] mention] "ROUTINE" [".DIV"] word "," (mention | "RZ") {"," mention} */
static void read_routine_call(struct reader *reader)
{
    struct compiler *compiler = reader->compiler;
    struct mention mentions[SASS_SHAPE_REGISTERS], guard = {0};
    bool is_guarded = accept(reader, "@"), is_negated = accept(reader, "!");
    if (is_guarded && read_mention(reader, &guard))
        guard = add_vote(reader, guard, is_negated);
    skip_blanks(reader);
    accept(reader, "ROUTINE");
    bool when_split = accept(reader, ".DIV");
    skip_blanks(reader);
    unsigned routine = quick_find_routine(compiler, reader->at, word_length(reader->at)), count = 0;
    reader->at += word_length(reader->at);
    bool has_result = !accept(reader, ", RZ");
    while (count < SASS_SHAPE_REGISTERS - 1 && accept(reader, ", ") && read_mention(reader, &mentions[count]))
        count++;
    struct step *step =
        add_step(reader, quick_new_shape(compiler, SHAPE_ROUTINE, has_result, count - has_result + is_guarded));
    if (!step)
        return;
    for (unsigned i = 0; i < count; i++) {
        step->fields[i] = field_for(mentions[i], 0);
        step->shape->widths[i] = mentions[i].is_picked ? 1 : mentions[i].words_left;
    }
    step->fields[count] = field_for(guard, 0);
    step->shape->widths[count] = 0;
    step->shape->has_guard = is_guarded;
    step->shape->when_split = when_split;
    step->shape->order = reader->source->is_pure ? ORDER_FREE : ORDER_FIXED;
    step->value = routine;
    reader->recipe->routines |= 1ULL << routine;
}

static size_t label_length(const char *at)
{
    size_t dot = *at == '.', length = word_length(at + dot);
    return length && at[dot + length] == ':' ? dot + length : 0;
}

static void find_labels(struct reader *reader)
{
    uint32_t line = reader->compiler->line;
    for (const char *at = reader->source->text; *at; at += MAX(word_length(at), 1)) {
        size_t length = label_length(at);
        line += *at == '\n';
        if (length && name_table_find(&reader->labels, at, length, NULL)) {
            reader->compiler->line = line;
            quick_decline(reader->compiler, "the label %.*s is defined twice", (int)length, at);
        }
        if (length)
            quick_had_memory(reader->compiler,
                             name_table_set(&reader->labels, at, length, reader->recipe->label_count++));
        at += length;
    }
}

static void read_statement(struct reader *reader)
{
    size_t length = label_length(reader->at);
    if (length) {
        struct step *step = add_step(reader, NULL);
        if (step)
            name_table_find(&reader->labels, reader->at, length, &step->value);
        reader->at += length + 1;
        return;
    }
    const char *routine = reader->source->is_inline ? NULL : memmem(reader->at, strcspn(reader->at, ";"), "ROUTINE", 7);
    if (*reader->at == '.')
        quick_decline(reader->compiler, "the only directive in a sass block is .reg");
    else if (routine)
        read_routine_call(reader);
    else
        read_instruction(reader);
    skip_blanks(reader);
    if (!accept(reader, ";"))
        quick_decline(reader->compiler, "expected ';' after the instruction");
}

struct recipe *quick_parse_recipe(struct compiler *compiler, const struct recipe_source *source)
{
    struct reader reader = {compiler, source, QUICK_NEW(compiler, struct recipe, 1), source->text,
                            .word_count = CARRY_WORD + 2};
    if (!reader.recipe)
        return NULL;
    reader.names[CARRY_NAME] = (struct name){CARRY_WORD, {0, 1}, false};
    for (unsigned i = 0; i < source->operand_count; i++)
        reader.names[i] = (struct name){(uint16_t)(i * (source->is_inline ? INLINE_WORDS : OPERAND_WORDS)),
                                        source->operands[i], false};
    find_labels(&reader);
    for (skip_blanks(&reader); *reader.at && !compiler->status; skip_blanks(&reader))
        read_statement(&reader);
    struct recipe *recipe = reader.recipe;
    recipe->traits |= source->traits;
    recipe->is_inline = source->is_inline;
    recipe->step_count = reader.steps.count;
    recipe->steps = QUICK_NEW(compiler, struct step, reader.steps.count + 1);
    if (recipe->steps && reader.steps.count)
        memcpy(recipe->steps, reader.steps.items, reader.steps.count * sizeof *recipe->steps);
    free(reader.steps.items);
    name_table_release(&reader.labels);
    text_release(&reader.statement);
    return compiler->status ? NULL : quick_plan_recipe(compiler, source, recipe, reader.names);
}
