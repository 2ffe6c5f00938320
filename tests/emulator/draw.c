/* Instructions for trials, drawn from the table of forms. */
#include "base/numbers.h"
#include "base/random.h"
#include "emulator/trial.h"
#include "encoding/random_word.h"
#include "sass/syntax.h"
#include "sweep/sweep.h"

#include <string.h>

/* These run with some threads left out. */
static const char collectives[] = " ELECT MATCH REDUX R2UR SHFL VOTE VOTEU ";
static const char others[] =
    " BMSK BREV DADD DFMA DMUL DSETP F2F F2FP F2I F2IP FADD FCHK FFMA FLO FMNMX FMUL FRND FSEL FSET FSETP HADD2 HFMA2"
    " HMNMX2 HMUL2 HSET2 HSETP2 I2F I2FP I2I I2IP IABS IADD3 IDP IMAD ISETP LEA LOP3 MOV MUFU P2R PLOP3 POPC PRMT R2P"
    " SEL SGXT SHF UBMSK UFLO UIADD3 UIMAD UISETP ULEA ULOP3 UMOV UP2UR UPLOP3 UPOPC UPRMT UR2UP USEL USGXT USHF"
    " UBREV VABSDIFF VIADD VIADDMNMX VIMNMX VIMNMX3 ";

static bool lists(const char *list, const struct sass_form *form)
{
    char word[32];
    snprintf(word, sizeof word, " %s ", form->mnemonic);
    return strstr(list, word);
}

/* RZ and URZ stay, since some instructions need them. */
static unsigned place_source(const struct sass_operand *operand, unsigned index)
{
    return operand->number == (operand->kind == SASS_REGISTER ? SASS_RZ : SASS_URZ) ? operand->number
                                                                                    : TRIAL_SOURCES + 2 * index;
}

/* Gives the operands the places that a trial has for them. False if it has none for one. */
static bool place_operands(struct sass_instruction *instruction)
{
    unsigned sources = 0, inputs = 0, outputs = TRIAL_PREDICATE_RESULTS;
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        struct sass_operand *operand = &instruction->operands[i];
        bool written = operand->access & SASS_WRITE;
        if (operand->kind == SASS_PREDICATE || operand->kind == SASS_UNIFORM_PREDICATE)
            operand->number = (uint8_t)(written ? outputs++ : inputs++);
        else if (operand->kind == SASS_REGISTER || operand->kind == SASS_UNIFORM)
            operand->number = (uint8_t)(written ? TRIAL_RESULT : place_source(operand, sources++));
        else if (operand->kind == SASS_CONSTANT)
            operand->bank = 0, operand->value = TRIAL_CONSTANTS + 8 * sources++;
        if (operand->flags & SASS_HAS_DESCRIPTOR)
            return false;
    }
    return true;
}

static bool draw(const struct sass_architecture *architecture, const struct sass_form *form, struct random *random,
                 struct trial *trial)
{
    struct sass_instruction instruction;
    if (!sass_decode(architecture, random_word(form, random), 0, &instruction) || !place_operands(&instruction))
        return false;
    instruction.guard = lists(collectives, form) ? SASS_PT - 1 : SASS_PT;
    instruction.guard_negated = false;
    instruction.control.reuse = 0;
    struct text text = {0};
    sass_print(&instruction, NULL, &text);
    bool fits = text.bytes && text.size < sizeof trial->text && !strstr(text.bytes, ".TANH");
    if (fits)
        memcpy(trial->text, text.bytes, text.size + 1);
    text_release(&text);
    return fits;
}

/* More for a form with many modifiers, and fewer for one that ptxas has no use for. */
static unsigned draws_for(const struct sass_form *form)
{
    unsigned draws = 3;
    for (unsigned i = 0; i < form->modifier_count; i++)
        draws += form->modifiers[i]->count - 1;
    return form->seen ? draws : 1 + draws / 4;
}

void trials_draw(trial_list *trials)
{
    struct diagnostic diagnostic;
    const struct sass_architecture *architecture = checked((void *)sass_architecture_find(90, &diagnostic));
    struct random random = {1};
    for (unsigned i = 0; i < sass_form_count(architecture); i++) {
        const struct sass_form *form = sass_form_at(architecture, i);
        for (unsigned count = lists(others, form) || lists(collectives, form) ? draws_for(form) : 0; count > 0;
             count--) {
            struct trial trial = {0};
            if (draw(architecture, form, &random, &trial))
                checked(ARRAY_PUSH(trials, trial) ? trials : NULL);
        }
    }
}
