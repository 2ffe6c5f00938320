/* Fidget's .vm tapes. Each line is `name op operand...` and names one value; the last is the result. The graph is
 * walked from there, and a value with several users is kept in a slot. */
#include "formula/programs.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

struct node {
    ptxl_token token;
    uint32_t operands[2];
    uint32_t depth; /* Of the stack that it would need, were nothing shared. */
    uint32_t users;
    uint32_t line;
    uint8_t operand_count, operands_visited;
    bool negates_first; /* a - b is computed as -b + a. */
    bool is_computed;
};

struct tape {
    ptxl_programs *programs;
    struct diagnostic *diagnostic;
    ARRAY(struct node) nodes;
    struct name_table names;
    const char *line_start;
    struct word word; /* Its length is 0 at the end of the line. */
};

static struct word next_word(struct tape *tape)
{
    const char *at = tape->word.start + tape->word.length;
    at += strspn(at, " \t");
    tape->word = (struct word){at, *at == '#' ? 0 : strcspn(at, " \t\n"), tape->word.line,
                               (uint32_t)(at - tape->line_start) + 1};
    return tape->word;
}

static ptxl_op find_operator(struct word name)
{
    /* These mean something else in a formula, or nothing. */
    static const struct {
        const char *name;
        ptxl_op op;
    } own[] = {{"round", PTXL_OP_ROUND_AWAY},
               {"not", PTXL_OP_NOT},
               {"recip", PTXL_OP_RECIPROCAL},
               {"rand", PTXL_OP_HASH},
               {"mix", PTXL_OP_HASH_MIX}};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (word_is(name, own[i].name))
            return own[i].op;
    return operator_find(name.start, name.length);
}

static ptxl_status read_constant(struct tape *tape, struct node *node)
{
    struct word number = next_word(tape);
    char *end = NULL;
    double value = number.length ? strtod_l(number.start, &end, tape->programs->numbers) : 0;
    if (end != number.start + number.length)
        return reject_word(tape->diagnostic, number, "const needs a number, not '%.*s'", WORD(number));
    return programs_constant(tape->programs, value, &node->token, tape->diagnostic);
}

static ptxl_status read_operands(struct tape *tape, struct word name, struct node *node)
{
    node->token = find_operator(name);
    if (!node->token) {
        struct suggestion suggestion = suggestion_for(name.start, name.length);
        operator_suggest(&suggestion);
        return reject_word(tape->diagnostic, name, "unknown operation '%.*s'%s", WORD(name),
                           suggestion_phrase(&suggestion));
    }
    node->operand_count = 1 + operator_is_binary(node->token);
    for (unsigned i = 0; i < node->operand_count; i++) {
        struct word operand = next_word(tape);
        if (!operand.length)
            return reject_word(tape->diagnostic, operand, "%.*s takes %s", WORD(name),
                               node->operand_count == 1 ? "one operand" : "two operands");
        if (!name_table_find(&tape->names, operand.start, operand.length, &node->operands[i]))
            return reject_word(tape->diagnostic, operand, "no line before this one defines '%.*s'", WORD(operand));
    }
    return PTXL_OK;
}

/* Computing the deeper operand first keeps the stack shallow. */
static ptxl_status add_node(struct tape *tape, struct node node)
{
    uint32_t depths[2] = {0};
    for (unsigned i = 0; i < node.operand_count; i++)
        depths[i] = tape->nodes.items[node.operands[i]].depth;
    bool commutes = node.token == PTXL_OP_ADD || node.token == PTXL_OP_MUL || node.token == PTXL_OP_MIN ||
                    node.token == PTXL_OP_MAX;
    node.depth = MAX(depths[0], depths[1] + 1);
    if (depths[1] > depths[0] && (commutes || (node.token == PTXL_OP_SUB && depths[1] > 8))) {
        uint32_t first = node.operands[0];
        node.operands[0] = node.operands[1];
        node.operands[1] = first;
        node.depth = depths[1];
        node.negates_first = !commutes;
        node.token = commutes ? node.token : PTXL_OP_ADD;
    }
    if (tape->nodes.count == PTXL_MAX_TOKENS)
        return fail_at(tape->diagnostic, PTXL_ERROR_LIMIT, node.line, 1, "a tape is limited to %d values",
                       PTXL_MAX_TOKENS);
    return ARRAY_PUSH(&tape->nodes, node) ? PTXL_OK : fail_memory(tape->diagnostic);
}

/* Fidget's remainder is never negative. */
static ptxl_status make_euclidean(struct tape *tape, struct node *node)
{
    struct node size = {.token = PTXL_OP_ABS, .operands = {node->operands[1]}, .operand_count = 1, .line = node->line};
    node->operands[1] = tape->nodes.count;
    return add_node(tape, size);
}

static ptxl_status read_line(struct tape *tape, struct word name)
{
    struct word op = next_word(tape);
    struct node node = {.line = op.line};
    ptxl_status status;
    if (!op.length)
        return reject_word(tape->diagnostic, op, "expected an operation after the name '%.*s'", WORD(name));
    if (word_is(op, "const"))
        status = read_constant(tape, &node);
    else if (op.length > 4 && memcmp(op.start, "var-", 4) == 0)
        status = programs_variable(tape->programs, (struct word){op.start + 4, op.length - 4, op.line, op.column + 4},
                                   &node.token, tape->diagnostic);
    else
        status = read_operands(tape, op, &node);
    if (!status && next_word(tape).length)
        return reject_word(tape->diagnostic, tape->word, "too many operands for %.*s", WORD(op));
    if (!status && node.token == PTXL_OP_MOD)
        status = make_euclidean(tape, &node);
    if (!status && !name_table_set(&tape->names, name.start, name.length, tape->nodes.count))
        status = fail_memory(tape->diagnostic);
    return status ? status : add_node(tape, node);
}

static ptxl_status read_lines(struct tape *tape, const char *text, const char *end)
{
    for (uint32_t line = 1; text < end; line++) {
        tape->line_start = text;
        tape->word = (struct word){.start = text, .line = line};
        struct word name = next_word(tape);
        if (name.length && read_line(tape, name))
            return tape->diagnostic->status;
        text = strchrnul(tape->word.start, '\n');
        if (text < end && !*text)
            return fail_at(tape->diagnostic, PTXL_ERROR_INPUT, line, (uint32_t)(text - tape->line_start) + 1,
                           "a tape is text, and this is a zero byte");
        text++;
    }
    return PTXL_OK;
}

static void count_users(struct node *nodes, uint32_t count)
{
    nodes[count - 1].users = 1;
    for (uint32_t i = count; i--;)
        for (unsigned j = 0; nodes[i].users && j < nodes[i].operand_count; j++)
            nodes[nodes[i].operands[j]].users++;
}

static ptxl_status emit(struct tape *tape, const struct node *node, ptxl_token token)
{
    return programs_emit(tape->programs, token, (struct word){.line = node->line, .column = 1}, tape->diagnostic);
}

/* Writes a value whose operands are on the stack, or one that has been computed before. */
static ptxl_status write_node(struct tape *tape, uint32_t index)
{
    struct node *node = &tape->nodes.items[index];
    if (node->is_computed)
        return emit(tape, node, PTXL_TOKEN(PTXL_OP_RECALL, index));
    node->is_computed = node->operand_count && node->users > 1;
    ptxl_status status = emit(tape, node, node->token);
    return status || !node->is_computed ? status : emit(tape, node, PTXL_TOKEN(PTXL_OP_KEEP, index));
}

static ptxl_status write_tokens(struct tape *tape)
{
    if (!tape->nodes.count)
        return fail(tape->diagnostic, PTXL_ERROR_INPUT, "the tape has no values");
    uint32_t *path = malloc(tape->nodes.count * sizeof *path), length = 0;
    if (!path)
        return fail_memory(tape->diagnostic);
    count_users(tape->nodes.items, tape->nodes.count);
    path[length++] = tape->nodes.count - 1;
    ptxl_status status = PTXL_OK;
    while (length && !status) {
        struct node *node = &tape->nodes.items[path[length - 1]];
        if (node->operands_visited == node->operand_count) {
            status = write_node(tape, path[--length]);
            continue;
        }
        if (node->operands_visited && node->negates_first)
            status = emit(tape, node, PTXL_OP_NEG);
        path[length++] = node->operands[node->operands_visited++];
    }
    free(path);
    return status;
}

ptxl_status programs_add_tape(ptxl_programs *programs, const char *text, size_t size, struct diagnostic *diagnostic)
{
    struct tape tape = {.programs = programs, .diagnostic = diagnostic};
    ptxl_status status = ARRAY_RESERVE(&tape.nodes, 1) ? read_lines(&tape, text, text + size) : fail_memory(diagnostic);
    if (!status)
        status = write_tokens(&tape);
    if (!status)
        status = programs_share_slots(programs, tape.nodes.count, diagnostic);
    free(tape.nodes.items);
    name_table_release(&tape.names);
    return status ? status : programs_close(programs, (struct word){0}, diagnostic);
}
