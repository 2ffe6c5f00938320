#include "formula/programs.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_COLUMNS_LISTED = 24 };

static uint32_t open_start(const ptxl_programs *programs)
{
    return programs->starts.items[programs->texts.count];
}

/* ---- Variables and constants ---- */

bool programs_find_variable(const ptxl_programs *programs, struct word name, uint32_t *index)
{
    return name_table_find(&programs->variable_numbers, name.start, name.length, index) &&
           *index < programs->variables.count && word_is(name, programs->variables.items[*index]);
}

static ptxl_status add_variable(ptxl_programs *programs, struct word name, struct diagnostic *diagnostic)
{
    if (programs->variables.count == PTXL_MAX_VARIABLES)
        return fail_at(diagnostic, PTXL_ERROR_LIMIT, name.line, name.column, "programs are limited to %d variables",
                       PTXL_MAX_VARIABLES);
    const char *copy = arena_copy(&programs->arena, name.start, name.length);
    return copy && name_table_set(&programs->variable_numbers, copy, name.length, programs->variables.count) &&
                   ARRAY_PUSH(&programs->variables, copy)
               ? PTXL_OK
               : fail_memory(diagnostic);
}

static ptxl_status reject_variable(const ptxl_programs *programs, struct word name, struct diagnostic *diagnostic)
{
    struct text columns = {0};
    struct suggestion suggestion = suggestion_for(name.start, name.length);
    for (uint32_t i = 0; i < programs->variables.count; i++) {
        const char *column = programs->variables.items[i], *quote = column[strcspn(column, " -+*/().,%")] ? "`" : "";
        suggestion_offer(&suggestion, column, strlen(column));
        if (i < MOST_COLUMNS_LISTED)
            text_format(&columns, "%s%s%.60s%s", i ? ", " : "the columns are ", quote, column, quote);
    }
    if (programs->variables.count > MOST_COLUMNS_LISTED)
        text_format(&columns, " and %u more", programs->variables.count - MOST_COLUMNS_LISTED);
    if (columns.failed)
        fail_memory(diagnostic);
    else
        reject_word(diagnostic, name, "unknown variable '%.*s'; %s%s", WORD(name),
                    columns.size ? columns.bytes : "there are no columns",
                    name.length > 2 ? suggestion_phrase(&suggestion) : "");
    text_release(&columns);
    return diagnostic->status;
}

ptxl_status programs_variable(ptxl_programs *programs, struct word name, ptxl_token *token,
                              struct diagnostic *diagnostic)
{
    uint32_t index;
    bool known = programs_find_variable(programs, name, &index);
    *token = PTXL_TOKEN(PTXL_OP_VARIABLE, known ? index : programs->variables.count);
    if (known)
        return PTXL_OK;
    return programs->variables_are_fixed ? reject_variable(programs, name, diagnostic)
                                         : add_variable(programs, name, diagnostic);
}

ptxl_status programs_add_constants(ptxl_programs *programs, const double *values, size_t count,
                                   struct diagnostic *diagnostic)
{
    uint32_t held = programs->constants.count;
    if (count > PTXL_MAX_CONSTANTS - held)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "a set of programs is limited to %d constants", PTXL_MAX_CONSTANTS);
    /* The values may be borrowed from this very set, which is about to move. */
    size_t own = ((uintptr_t)values - (uintptr_t)programs->constants.items) / sizeof *values;
    if (!ARRAY_RESERVE(&programs->constants, count))
        return fail_memory(diagnostic);
    for (size_t i = 0; i < count; i++)
        programs->constants.items[programs->constants.count++] =
            own < held ? programs->constants.items[own + i] : values[i];
    return PTXL_OK;
}

ptxl_status programs_constant(ptxl_programs *programs, double value, ptxl_token *token, struct diagnostic *diagnostic)
{
    *token = PTXL_TOKEN(PTXL_OP_CONSTANT, programs->constants.count);
    return programs_add_constants(programs, &value, 1, diagnostic);
}

/* ---- The program being read ---- */

ptxl_status programs_emit(ptxl_programs *programs, ptxl_token token, struct word place, struct diagnostic *diagnostic)
{
    if (programs->tokens.count - open_start(programs) == PTXL_MAX_TOKENS)
        return fail_at(diagnostic, PTXL_ERROR_LIMIT, place.line, place.column, "a program is limited to %d tokens",
                       PTXL_MAX_TOKENS);
    return ARRAY_PUSH(&programs->tokens, token) ? PTXL_OK : fail_memory(diagnostic);
}

ptxl_status programs_share_slots(ptxl_programs *programs, uint32_t slot_count, struct diagnostic *diagnostic)
{
    if (!slot_count)
        return PTXL_OK;
    uint32_t *recalls = calloc((size_t)slot_count * 3, sizeof *recalls);
    if (!recalls)
        return fail_memory(diagnostic);
    uint32_t *homes = recalls + slot_count, *vacant = homes + slot_count, vacant_count = 0, used = 0;
    ptxl_token *first = programs->tokens.items + open_start(programs);
    ptxl_token *end = programs->tokens.items + programs->tokens.count;
    for (ptxl_token *token = first; token < end; token++)
        if (PTXL_TOKEN_OP(*token) == PTXL_OP_RECALL)
            recalls[PTXL_TOKEN_INDEX(*token)]++;
    for (ptxl_token *token = first; token < end; token++) {
        ptxl_op op = PTXL_TOKEN_OP(*token);
        uint32_t slot = PTXL_TOKEN_INDEX(*token);
        if (op == PTXL_OP_KEEP)
            homes[slot] = vacant_count ? vacant[--vacant_count] : used++;
        else if (op != PTXL_OP_RECALL)
            continue;
        else if (--recalls[slot] == 0)
            vacant[vacant_count++] = homes[slot];
        *token = PTXL_TOKEN(op, homes[slot]);
    }
    free(recalls);
    if (used > PTXL_MAX_SLOTS)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "the program needs %u shared values at once, and the limit is %d",
                    used, PTXL_MAX_SLOTS);
    return PTXL_OK;
}

ptxl_status programs_close(ptxl_programs *programs, struct word text, struct diagnostic *diagnostic)
{
    size_t position, count = programs->tokens.count - open_start(programs);
    if (tokens_check(programs->tokens.items + open_start(programs), count, PTXL_ORDER_POSTFIX,
                     programs->variables.count, programs->constants.count, &position))
        return fail_at(diagnostic, PTXL_ERROR_LIMIT, text.line, text.column,
                       "the program needs a stack deeper than the limit of %d", PTXL_MAX_DEPTH);
    const char *copy = text.length ? arena_copy(&programs->arena, text.start, text.length) : "";
    return copy && ARRAY_PUSH(&programs->starts, programs->tokens.count) && ARRAY_PUSH(&programs->texts, copy)
               ? PTXL_OK
               : fail_memory(diagnostic);
}

struct programs_mark programs_mark(const ptxl_programs *programs)
{
    return (struct programs_mark){programs->texts.count, programs->constants.count, programs->variables.count};
}

void programs_rewind(ptxl_programs *programs, struct programs_mark mark)
{
    programs->texts.count = mark.programs;
    programs->starts.count = mark.programs + 1;
    programs->tokens.count = open_start(programs);
    programs->constants.count = mark.constants;
    programs->variables.count = mark.variables;
}

/* ---- The set ---- */

static ptxl_status fix_variables(ptxl_programs *programs, const char *const *variables, struct diagnostic *diagnostic)
{
    programs->variables_are_fixed = true;
    for (; *variables; variables++) {
        struct word name = {.start = *variables, .length = strlen(*variables)};
        uint32_t index;
        if (programs_find_variable(programs, name, &index))
            return fail(diagnostic, PTXL_ERROR_ARGUMENT, "two variables are named '%.*s'", WORD(name));
        if (add_variable(programs, name, diagnostic))
            return diagnostic->status;
    }
    return PTXL_OK;
}

ptxl_status programs_create(const char *const *variables, ptxl_programs **programs, struct diagnostic *diagnostic)
{
    ptxl_programs *created = calloc(1, sizeof *created);
    ptxl_status status = PTXL_OK;
    if (!created || !ARRAY_PUSH(&created->starts, 0) || !ARRAY_RESERVE(&created->tokens, 1) ||
        !(created->numbers = newlocale(LC_ALL_MASK, "C", NULL)))
        status = fail_memory(diagnostic);
    else if (variables)
        status = fix_variables(created, variables, diagnostic);
    if (status)
        ptxl_programs_free(created);
    *programs = status ? NULL : created;
    return status;
}

void ptxl_programs_free(ptxl_programs *programs)
{
    if (!programs)
        return;
    free(programs->tokens.items);
    free(programs->starts.items);
    free(programs->texts.items);
    free(programs->constants.items);
    free(programs->variables.items);
    name_table_release(&programs->variable_numbers);
    arena_release(&programs->arena);
    if (programs->numbers)
        freelocale(programs->numbers);
    free(programs);
}

size_t ptxl_programs_count(const ptxl_programs *programs)
{
    return programs->texts.count;
}

const ptxl_token *ptxl_programs_tokens(const ptxl_programs *programs, size_t index, size_t *count)
{
    bool exists = index < programs->texts.count;
    *count = exists ? programs->starts.items[index + 1] - programs->starts.items[index] : 0;
    return exists ? programs->tokens.items + programs->starts.items[index] : NULL;
}

const char *ptxl_programs_text(const ptxl_programs *programs, size_t index)
{
    return index < programs->texts.count ? programs->texts.items[index] : NULL;
}

const char *ptxl_programs_variable(const ptxl_programs *programs, size_t index)
{
    return index < programs->variables.count ? programs->variables.items[index] : NULL;
}

double *ptxl_programs_constants(ptxl_programs *programs, size_t *count)
{
    *count = programs->constants.count;
    return programs->constants.items;
}
