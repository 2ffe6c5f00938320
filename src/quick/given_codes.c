/* Inline SASS with control codes of its own, which are put in and checked once the kernel has been written. */
#include "quick/recipe.h"
#include "sass/schedule.h"

#include <stdlib.h>

enum { CLOSING_NOPS = 2, ALL_WAITS = (1 << SASS_SCOREBOARDS) - 1 };

struct stretch {
    struct sass_instruction *instructions;
    bool *is_given;
    struct sass_edge *edges;
    struct sass_code code;
};

static void read_stretch(const struct compiler *compiler, const struct given_code *given, const struct sass_word *words,
                         struct stretch *stretch)
{
    for (uint32_t i = 0; i < stretch->code.count; i++) {
        struct sass_instruction *instruction = &stretch->instructions[i];
        if (!sass_decode(compiler->architecture, words[i], (uint64_t)i * SASS_WORD_SIZE, instruction))
            *instruction = (struct sass_instruction){.control = sass_control_of(words[i])};
        for (unsigned j = 0; j < instruction->operand_count; j++)
            if (instruction->operands[j].kind == SASS_TARGET)
                stretch->edges[stretch->code.edge_count++] =
                    (struct sass_edge){i, (uint32_t)(instruction->operands[j].value / SASS_WORD_SIZE)};
    }
    for (unsigned i = 0; i < given->recipe->step_count; i++)
        if (given->recipe->steps[i].is_given) {
            stretch->instructions[given->indices[i] - given->first].control = given->recipe->steps[i].control;
            stretch->is_given[given->indices[i] - given->first] = true;
        }
}

static void report_hazard(struct compiler *compiler, const struct given_code *given, const struct sass_hazard *hazard)
{
    bool is_after = hazard->instruction + CLOSING_NOPS >= given->end - given->first;
    uint32_t blamed = is_after ? hazard->producer : hazard->instruction;
    unsigned step = 0;
    while (step + 1 < given->recipe->step_count && given->indices[step] < given->first + blamed)
        step++;
    compiler->status =
        fail_at(compiler->diagnostic, PTXL_ERROR_INPUT, given->recipe->steps[step].line, 0, "%s", hazard->message);
}

/* The block lies between NOPs that wait for everything, so the assembler's own scheduler can take it by itself. */
void quick_keep_given_codes(struct compiler *compiler, const struct given_code *given, struct sass_word *words)
{
    uint32_t count = given->end - given->first;
    struct stretch stretch = {calloc(count, sizeof *stretch.instructions),
                              calloc(count, sizeof(bool)),
                              calloc(count, sizeof *stretch.edges),
                              {0}};
    stretch.code = (struct sass_code){QUICK_SM,          stretch.instructions, count, stretch.is_given, stretch.edges,
                                      .is_kernel = true, .is_followed = true};
    struct sass_hazards hazards = {0};
    words += given->first;
    bool has_memory = stretch.instructions && stretch.is_given && stretch.edges;
    if (quick_had_memory(compiler, has_memory)) {
        read_stretch(compiler, given, words, &stretch);
        compiler->status = sass_schedule(&stretch.code, &hazards, compiler->diagnostic);
        for (uint32_t i = count - CLOSING_NOPS; i < count; i++)
            stretch.instructions[i].control =
                (struct sass_control){15, 0, SASS_NO_SCOREBOARD, SASS_NO_SCOREBOARD, i + 1 == count ? ALL_WAITS : 0, 0};
    }
    if (!compiler->status && !hazards.count)
        compiler->status = sass_check_hazards(&stretch.code, &hazards, compiler->diagnostic);
    if (!compiler->status && hazards.count)
        report_hazard(compiler, given, &hazards.items[0]);
    for (uint32_t i = 0; has_memory && i < count && !compiler->status; i++)
        words[i] = sass_with_control(words[i], stretch.instructions[i].control);
    free(stretch.instructions);
    free(stretch.is_given);
    free(stretch.edges);
}
