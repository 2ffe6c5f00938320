/* The second reading of a function: from its instructions' text to its code. */
#include "base/numbers.h"
#include "sass/assembler.h"
#include "sass/syntax.h"

#include <string.h>

enum { MAX_STALL = 15, ALL_BARRIERS = 16, CODE_BLOCK_WORDS = 8, RESERVED_REGISTERS = 2, LEAST_REGISTERS = 4 };

/* Moves an error of the instruction's parser or encoder to its place in the file. */
static bool fail_in_instruction(struct assembler *assembler, uint32_t index)
{
    struct diagnostic *diagnostic = assembler->scanner.diagnostic;
    scan_locate(&assembler->scanner, assembler->statements.items[index].start + MAX(diagnostic->column, 1) - 1,
                diagnostic);
    return false;
}

static bool add_mark(struct assembler *assembler, const struct cubin_mark_kind *kind, const uint32_t *values,
                     uint32_t count)
{
    struct cubin_mark mark = {assembler->current * SASS_WORD_SIZE, kind, count, values};
    return ARRAY_PUSH(&assembler->function->marks, mark) || scan_fail_memory(&assembler->scanner);
}

/* ["=" value {"," value}] */
static bool parse_mark(struct assembler *assembler, const struct cubin_mark_kind *kind)
{
    struct scanner *scanner = &assembler->scanner;
    bool labels = kind->id == CUBIN_BRANCH_TARGETS;
    size_t room = labels ? strcspn(scanner->at, ";") : kind->values;
    uint32_t *values = ARENA_NEW(&assembler->cubin->arena, uint32_t, room + 1), count = 0;
    if (!values)
        return scan_fail_memory(scanner);
    for (; labels ? !count || scan_peek(scanner) == ',' : count < kind->values; count++)
        if (!scan_expect(scanner, count ? ',' : '=') ||
            !(labels ? asm_expect_label(assembler, &values[count])
                     : scan_expect_number(scanner, "a number", UINT32_MAX, &values[count])))
            return false;
    return add_mark(assembler, kind, values, count);
}

static bool parse_field(struct scanner *scanner, char before, const char *what, uint32_t most, uint8_t *field)
{
    uint32_t value = 0;
    bool sound = scan_expect(scanner, before) && scan_expect_number(scanner, what, most, &value);
    *field = (uint8_t)value;
    return sound;
}

static bool parse_waits(struct scanner *scanner, uint8_t *mask)
{
    for (char before = '='; before == '=' || scan_peek(scanner) == ','; before = ',') {
        uint8_t scoreboard;
        if (!parse_field(scanner, before, "a scoreboard", SASS_SCOREBOARDS - 1, &scoreboard))
            return false;
        *mask |= 1 << scoreboard;
    }
    return true;
}

static bool parse_other_note(struct assembler *assembler, struct span word)
{
    if (asm_is_relocation(word))
        return asm_parse_relocation(assembler, word, assembler->current * SASS_WORD_SIZE, &assembler->function->code);
    for (const struct cubin_mark_kind *kind = cubin_mark_kinds; kind->name; kind++)
        if (span_is(word, kind->name))
            return parse_mark(assembler, kind);
    assembler->scanner.at = word.bytes;
    return scan_fail_expecting(&assembler->scanner, "stall, yield, write, read, wait, a mark or '}'");
}

/* What stands in braces after an instruction. */
static bool parse_new_notes(struct assembler *assembler, struct sass_instruction *instruction, bool *given)
{
    struct scanner *scanner = &assembler->scanner;
    const char *start = scanner->at - 1;
    /* It is filled in place, since copying bytes that were just stored one by one holds the processor up. */
    struct sass_control spare = {0}, *control = *given ? &spare : &instruction->control;
    bool yields = false, has_other = false;
    bool sound = true, has_stall = false;
    while (sound && !scan_accept(scanner, '}')) {
        struct span word = scan_name(scanner);
        if (span_is(word, "stall"))
            sound = has_stall = parse_field(scanner, '=', "a stall", MAX_STALL, &control->stall);
        else if (span_is(word, "yield"))
            yields = true;
        else if (span_is(word, "wait"))
            sound = has_other = parse_waits(scanner, &control->wait);
        else if (span_is(word, "write") || span_is(word, "read"))
            sound = has_other =
                parse_field(scanner, '=', "a scoreboard", SASS_SCOREBOARDS - 1,
                            *word.bytes == 'w' ? &control->write_scoreboard : &control->read_scoreboard);
        else
            sound = parse_other_note(assembler, word);
    }
    if (!sound || !(has_stall || yields || has_other))
        return sound;
    if (!has_stall || *given)
        return scan_fail(scanner, start,
                         !*given ? "a control code needs its stall=N; leave it all out to have it worked out"
                                 : "a .raw word holds its own control code");
    control->stay = !yields;
    return *given = true;
}

/* Braces that hold only a control code are remembered. */
static bool parse_notes(struct assembler *assembler, const struct statement *statement,
                        struct sass_instruction *instruction, bool *given)
{
    struct span text = {statement->end, statement->notes_length};
    struct memo_code *code = *given ? NULL : memo_code_for(&assembler->memo, text);
    if (code && code->length == text.length && memcmp(code->text, text.bytes, text.length) == 0) {
        memcpy(&instruction->control, &code->control, offsetof(struct sass_control, reuse));
        assembler->scanner.at = text.bytes + text.length;
        return *given = true;
    }
    const struct cubin_function *function = assembler->function;
    uint32_t others = function->marks.count + function->code.relocations.count;
    if (!parse_new_notes(assembler, instruction, given))
        return false;
    if (code && *given && others == function->marks.count + function->code.relocations.count &&
        assembler->scanner.at == text.bytes + text.length) {
        memcpy(code->text, text.bytes, text.length);
        code->length = (uint8_t)text.length;
        code->control = instruction->control;
    }
    return true;
}

/* A word that is known counts as its instruction, so that its registers, exit or barrier are not missed. */
static bool parse_raw(struct assembler *assembler, struct sass_instruction *instruction)
{
    struct scanner *scanner = &assembler->scanner;
    struct sass_word word;
    if (!scan_expect_wide(scanner, "the low 64 bits", UINT64_MAX, &word.low) || !scan_expect(scanner, ',') ||
        !scan_expect_wide(scanner, "the high 64 bits", UINT64_MAX, &word.high))
        return false;
    if (!sass_decode(assembler->architecture, word, (uint64_t)assembler->current * SASS_WORD_SIZE, instruction))
        *instruction = (struct sass_instruction){.opcode = word, .guard = SASS_PT, .control = sass_control_of(word)};
    return true;
}

static bool has_target(const struct sass_instruction *instruction)
{
    for (unsigned i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == SASS_TARGET)
            return true;
    return false;
}

static bool fail_parsing(struct assembler *assembler)
{
    if (assembler->lacks_word.length)
        return scan_fail(&assembler->scanner, assembler->lacks_word.bytes, "%.*s lies past the end of its name",
                         SPAN_ARGUMENTS(assembler->lacks_word));
    if (assembler->leaves_slot.length)
        return scan_fail(&assembler->scanner, assembler->leaves_slot.bytes,
                         "%.*s names the constant that holds its address; load that, and add the offset in the access",
                         SPAN_ARGUMENTS(assembler->leaves_slot));
    return assembler->unknown.length ? asm_fail_undefined(assembler, assembler->unknown)
                                     : fail_in_instruction(assembler, assembler->current);
}

static bool parse_new_text(struct assembler *assembler, struct statement *statement,
                           struct sass_instruction *instruction)
{
    struct span text = {statement->start, statement->length};
    assembler->unknown.length = assembler->lacks_word.length = assembler->leaves_slot.length = 0;
    assembler->named = false;
    if (sass_parse_word(assembler->architecture, text.bytes, text.length,
                        &(struct sass_names){assembler, asm_resolve_name, NULL}, instruction, &statement->word,
                        assembler->scanner.diagnostic))
        return fail_parsing(assembler);
    statement->encoded = !has_target(instruction) && !sass_is(instruction, "BRX");
    if (statement->encoded && !assembler->named)
        memo_add(&assembler->memo, text, statement->hash, instruction, statement->word);
    return true;
}

static bool parse_text(struct assembler *assembler, struct statement *statement, struct sass_instruction *instruction)
{
    struct span text = {statement->start, statement->length};
    assembler->scanner.at = statement->end;
    statement->encoded = memo_find(&assembler->memo, text, statement->hash, instruction, &statement->word);
    if (!statement->encoded && !parse_new_text(assembler, statement, instruction))
        return false;
    /* nvdisasm shows the base of an indirect branch as a distance, and not as an address. */
    for (unsigned i = 0; sass_is(instruction, "BRX") && i < instruction->operand_count; i++)
        if (instruction->operands[i].symbol && instruction->operands[i].kind == SASS_INTEGER)
            instruction->operands[i].value -= ((int64_t)assembler->current + 1) * SASS_WORD_SIZE;
    return true;
}

static bool is_raw(struct assembler *assembler, const struct statement *statement)
{
    assembler->scanner.at = statement->start;
    return *statement->start == '.' && scan_accept_word(&assembler->scanner, ".raw");
}

bool asm_try_instruction(struct assembler *assembler, struct sass_instruction *instruction)
{
    struct statement statement = assembler->statements.items[assembler->current];
    return is_raw(assembler, &statement) ? parse_raw(assembler, instruction)
                                         : parse_text(assembler, &statement, instruction);
}

static bool has_mark(const struct cubin_function *function, uint32_t first, uint8_t id)
{
    for (uint32_t i = first; i < function->marks.count; i++)
        if (function->marks.items[i].kind->id == id)
            return true;
    return false;
}

static bool parse_instruction(struct assembler *assembler)
{
    struct scanner *scanner = &assembler->scanner;
    struct statement *statement = &assembler->statements.items[assembler->current];
    struct sass_instruction *instruction = &assembler->listing.instructions.items[assembler->current];
    bool *given = &assembler->given.items[assembler->current];
    uint32_t marks = assembler->function->marks.count;
    *given = is_raw(assembler, statement);
    if (!(*given ? parse_raw(assembler, instruction) : parse_text(assembler, statement, instruction)) ||
        (scan_accept(scanner, '{') && !parse_notes(assembler, statement, instruction, given)) ||
        !scan_expect(scanner, ';'))
        return false;
    if (sass_is(instruction, "EXIT") && !has_mark(assembler->function, marks, CUBIN_EXITS))
        return add_mark(assembler, cubin_find_mark_kind(CUBIN_EXITS), NULL, 0);
    return !sass_is(instruction, "BRX") || has_mark(assembler->function, marks, CUBIN_BRANCH_TARGETS) ||
           scan_fail(scanner, statement->start,
                     "an indirect branch must list where it can go: add {targets=LABEL,LABEL}");
}

static void count_barriers(struct cubin_function *function, const struct sass_instruction *instruction,
                           uint32_t declared)
{
    if (!sass_is(instruction, "BAR") || !instruction->operand_count)
        return;
    if (instruction->operands[0].kind == SASS_INTEGER)
        function->barriers = MAX(function->barriers, (uint32_t)instruction->operands[0].value + 1);
    else if (!declared)
        function->barriers = ALL_BARRIERS;
}

static bool parse_instructions(struct assembler *assembler)
{
    uint32_t count = assembler->statements.count;
    struct statement *statements = assembler->statements.items;
    if (!count)
        return scan_fail(&assembler->scanner, assembler->function_places.items[assembler->function_places.count - 1],
                         "%s has no instructions", assembler->function->name);
    assembler->listing.instructions.count = 0;
    if (!ARRAY_RESERVE(&assembler->listing.instructions, count) || !ARRAY_RESERVE(&assembler->given, count))
        return scan_fail_memory(&assembler->scanner);
    assembler->listing.instructions.count = count;
    for (uint32_t i = count - 1; i-- > 0;)
        if (!statements[i].returns)
            statements[i].returns = statements[i + 1].returns;
    if (!asm_number_registers(assembler))
        return false;
    uint32_t declared_barriers = assembler->function->barriers;
    for (assembler->current = 0; assembler->current < count; assembler->current++) {
        uint32_t far = MIN(assembler->current + 2 * SASS_LOOKAHEAD, count - 1);
        uint32_t near = MIN(assembler->current + SASS_LOOKAHEAD, count - 1);
        memo_prefetch(&assembler->memo, statements[far].hash, statements[near].hash);
        sass_prefetch(assembler->listing.instructions.items, assembler->current, count);
        __builtin_prefetch(statements[near].start);
        __builtin_prefetch(statements[near].end);
        if (!parse_instruction(assembler))
            return false;
        count_barriers(assembler->function, &assembler->listing.instructions.items[assembler->current],
                       declared_barriers);
    }
    assembler->scanner.at = assembler->table_place;
    return !assembler->table_place || asm_parse_table(assembler);
}

static bool count_registers(struct assembler *assembler)
{
    uint32_t used = 0;
    for (uint32_t i = 0; i < assembler->statements.count; i++) {
        const struct sass_instruction *instruction = &assembler->listing.instructions.items[i];
        const char *place = assembler->statements.items[i].start;
        if (!instruction->form || (sass_is(instruction, "CALL") && sass_has_modifier(instruction, "ABS")))
            return scan_fail(&assembler->scanner, place,
                             "the registers that this uses are not known, so the function needs .registers N");
        struct sass_registers read, written;
        sass_accesses(instruction, &read, &written);
        for (unsigned j = 0; j < COUNT_OF(read.general); j++)
            if (read.general[j] | written.general[j])
                used = MAX(used, 64 * (j + 1) - (unsigned)__builtin_clzll(read.general[j] | written.general[j]));
        if (used + RESERVED_REGISTERS > SASS_RZ)
            return scan_fail(&assembler->scanner, place, "R%d is the highest register that code can use",
                             SASS_RZ - RESERVED_REGISTERS - 1);
    }
    assembler->function->registers = MAX(used + RESERVED_REGISTERS, LEAST_REGISTERS);
    return true;
}

static void describe(const struct assembler *assembler, const struct sass_hazard *hazard, struct diagnostic *report)
{
    scan_locate(&assembler->scanner, assembler->statements.items[hazard->producer].start, report);
    fail(report, PTXL_ERROR_INPUT, hazard->producer == hazard->instruction ? "%s" : "%s (see line %u)", hazard->message,
         report->line);
    scan_locate(&assembler->scanner, assembler->statements.items[hazard->instruction].start, report);
}

static bool settle_control(struct assembler *assembler)
{
    struct diagnostic *diagnostic = assembler->scanner.diagnostic;
    struct sass_code *code = &assembler->listing.code;
    struct sass_hazards hazards = {0};
    if (!sass_listing_connect(&assembler->listing, assembler->function))
        return scan_fail_memory(&assembler->scanner);
    code->given = assembler->given.items;
    if (memchr(code->given, false, code->count) && sass_schedule(code, &hazards, diagnostic))
        return false;
    if (hazards.count) {
        describe(assembler, &hazards.items[0], diagnostic);
        return false;
    }
    if (assembler->listener && sass_check_hazards(code, &hazards, diagnostic))
        return false;
    for (uint32_t i = 0; assembler->listener && i < hazards.count; i++) {
        struct diagnostic report;
        describe(assembler, &hazards.items[i], &report);
        assembler->listener->hazard(assembler->listener->user, &report);
    }
    return true;
}

static bool check_jump(struct assembler *assembler, uint32_t from, uint64_t to, uint32_t last)
{
    return (to % SASS_WORD_SIZE == 0 && to / SASS_WORD_SIZE <= last) ||
           scan_fail(&assembler->scanner, assembler->statements.items[from].start,
                     to % SASS_WORD_SIZE ? "this leads into the middle of an instruction"
                                         : "this leads past the last instruction");
}

static bool check_jumps(struct assembler *assembler, uint32_t last)
{
    bool sound = true;
    for (uint32_t i = 0; i < assembler->statements.count && sound; i++) {
        if (assembler->statements.items[i].encoded)
            continue;
        const struct sass_instruction *branch = &assembler->listing.instructions.items[i];
        const struct sass_operand *target = &branch->operands[MAX(branch->operand_count, 1) - 1];
        if (target->kind == SASS_TARGET && (sass_is(branch, "BRA") || sass_is(branch, "CALL")))
            sound = check_jump(assembler, i, (uint64_t)target->value, last);
    }
    for (uint32_t i = 0; i < assembler->function->marks.count; i++) {
        const struct cubin_mark *mark = &assembler->function->marks.items[i];
        for (uint32_t j = 0; mark->kind->id == CUBIN_BRANCH_TARGETS && j < mark->count && sound; j++)
            sound = check_jump(assembler, mark->offset / SASS_WORD_SIZE, mark->values[j], last);
    }
    return sound;
}

static bool is_conditional(const struct sass_instruction *instruction)
{
    enum sass_operand_kind first = instruction->operand_count ? instruction->operands[0].kind : SASS_TARGET;
    return instruction->guard != SASS_PT || instruction->guard_negated || first == SASS_PREDICATE ||
           first == SASS_UNIFORM_PREDICATE || sass_has_modifier(instruction, "DIV") ||
           sass_has_modifier(instruction, "CONV");
}

/* Refuses code that can run past its last instruction, and tells whether that is a branch to itself. */
static bool check_end(struct assembler *assembler, bool *closed)
{
    static const char *const ends[] = {"BRA", "BRX", "EXIT", "RET", "JMP", "JMX", "BPT"};
    const struct sass_listing *listing = &assembler->listing;
    const struct cubin_function *function = assembler->function;
    uint32_t index = listing->instructions.count - 1;
    while (index && sass_is(&listing->instructions.items[index], "NOP"))
        index--;
    const struct sass_instruction *last = &listing->instructions.items[index];
    bool stops = *closed = !last->form;
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        stops |= sass_is(last, ends[i]) && !is_conditional(last);
    *closed |= sass_is(last, "BRA") && last->operands[0].value == (int64_t)index * SASS_WORD_SIZE;
    if (!stops)
        return scan_fail(&assembler->scanner, assembler->statements.items[index].start,
                         "the code can run past this last instruction; end it with EXIT, RET or BRA");
    if (!check_jumps(assembler, index))
        return false;
    uint32_t subroutines = function->subroutines.count;
    return !subroutines || function->subroutines.items[subroutines - 1].offset <= index * SASS_WORD_SIZE ||
           scan_fail(&assembler->scanner, assembler->statements.items[index].start,
                     "the subroutine after this has no instructions");
}

/* Like ptxas, ends the code with a branch to itself and NOPs, since the GPU fetches ahead. */
static bool pad(struct assembler *assembler, struct sass_word *words, uint32_t count, bool closed)
{
    struct diagnostic *diagnostic = assembler->scanner.diagnostic;
    for (uint32_t i = assembler->statements.count; i < count; i++, closed = true) {
        struct sass_operand self = {.kind = SASS_TARGET, .value = (int64_t)i * SASS_WORD_SIZE};
        struct sass_instruction filler;
        if (sass_build(assembler->architecture, closed ? "NOP" : "BRA", &self, !closed, &filler, diagnostic))
            return false;
        filler.control =
            (struct sass_control){.write_scoreboard = SASS_NO_SCOREBOARD, .read_scoreboard = SASS_NO_SCOREBOARD};
        if (sass_encode(&filler, (uint64_t)self.value, &words[i], diagnostic))
            return false;
    }
    return true;
}

static bool encode(struct assembler *assembler, bool closed)
{
    uint32_t written = assembler->statements.count;
    uint32_t count = (uint32_t)align_up(written + (closed ? 0 : 1 + CODE_BLOCK_WORDS), CODE_BLOCK_WORDS);
    struct sass_word *words = ARENA_NEW(&assembler->cubin->arena, struct sass_word, count);
    uint32_t *text_offsets = ARENA_NEW(&assembler->cubin->arena, uint32_t, count);
    if (!words || !text_offsets)
        return scan_fail_memory(&assembler->scanner);
    assembler->function->text_offsets = text_offsets;
    assembler->function->code.bytes = (const uint8_t *)words;
    assembler->function->code.size = count * sizeof *words;
    for (uint32_t i = 0; i < written; i++) {
        const struct sass_instruction *instruction = &assembler->listing.instructions.items[i];
        const struct statement *statement = &assembler->statements.items[i];
        sass_prefetch(assembler->listing.instructions.items, i, written);
        text_offsets[i] = (uint32_t)(statement->start - assembler->scanner.start);
        words[i] = statement->encoded ? sass_with_control(statement->word, instruction->control) : instruction->opcode;
        if (!statement->encoded && instruction->form &&
            sass_encode(instruction, i * sizeof *words, &words[i], assembler->scanner.diagnostic))
            return fail_in_instruction(assembler, i);
    }
    return pad(assembler, words, count, closed);
}

bool asm_finish_function(struct assembler *assembler)
{
    struct cubin_function *function = assembler->function;
    const char *resume = assembler->scanner.at;
    bool closed = false;
    if (!function)
        return true;
    if (!parse_instructions(assembler) || !check_end(assembler, &closed) ||
        (!function->registers && !count_registers(assembler)) || !settle_control(assembler) ||
        !encode(assembler, closed))
        return false;
    assembler->scanner.at = resume;
    assembler->function = NULL;
    return true;
}
