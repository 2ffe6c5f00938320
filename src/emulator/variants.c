/* From a mnemonic and its modifiers to what runs it. Most modifiers are PTX's own words, so a variant is described as a
 * PTX instruction would be, and the machine's arithmetic serves both. */
#include "base/numbers.h"
#include "emulator/program.h"
#include "sass/encode.h"

#include <ctype.h>
#include <string.h>

struct known_variant {
    struct known_variant *next;
    const struct sass_form *form;
    struct sass_word opcode;
    bool modelled;
    struct variant variant;
};

static bool lists(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = list; at && (at = strstr(at, word)); at++)
        if ((at == list || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

static const struct mnemonic *find_mnemonic(const char *name)
{
    static const struct mnemonic *const families[] = {
        emulator_integers, emulator_floats,      emulator_conversions, emulator_functions, emulator_accesses,
        emulator_branches, emulator_collectives, emulator_specials,    emulator_matrices,
    };
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const struct mnemonic *mnemonic = families[i]; mnemonic->names; mnemonic++)
            if (lists(mnemonic->names, name))
                return mnemonic;
    return NULL;
}

void emulator_add_modifier(struct variant *variant, enum ir_modifier modifier)
{
    variant->opcode.modifiers[modifier / 64] |= UINT64_C(1) << modifier % 64;
    variant->opcode.choice[ir_modifiers[modifier].group] = (uint8_t)modifier;
}

/* Gives the word in PTX's spelling, and notes how many of that type make up a vector. */
static const char *in_ptx(const char *word, char *lower, struct variant *variant)
{
    static const struct {
        const char *sass, *ptx;
        uint8_t vector;
    } others[] = {
        {"FLOOR", "rmi", 1},     {"CEIL", "rpi", 1},    {"TRUNC", "rzi", 1},      {"W", "wrap", 1},
        {"SH", "shiftamt", 1},   {"SUM", "add", 1},     {"32", "b32", 1},         {"64", "b64", 1},
        {"128", "b128", 1},      {"16x2", "u16x2", 1},  {"BF16_V2", "bf16x2", 1}, {"E4M3", "e4m3x2", 1},
        {"E5M2", "e5m2x2", 1},   {"F16x4", "f16x2", 2}, {"F16x8", "f16x2", 4},    {"BF16x4", "bf16x2", 2},
        {"BF16x8", "bf16x2", 4}, {"F32x2", "f32", 2},   {"F32x4", "f32", 4},
    };
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (strcmp(word, others[i].sass) == 0) {
            variant->opcode.vector *= others[i].vector;
            return others[i].ptx;
        }
    }
    for (size_t i = 0; i == 0 || word[i - 1]; i++)
        lower[i] = (char)tolower(word[i]);
    return lower;
}

static void add_word(struct variant *variant, const char *word, enum ir_type written[2])
{
#define AS_NAME(name) #name,
    static const char *const traits[TRAIT_COUNT] = {TRAITS(AS_NAME)};
#undef AS_NAME
    /* By the set of outcomes for which each holds. */
    static const char *const comparisons[] = {"F",   "LT",  "EQ",  "LE",  "GT",  "NE",  "GE",  "NUM",
                                              "NAN", "LTU", "EQU", "LEU", "GTU", "NEU", "GEU", "T"};
    for (unsigned trait = 0; trait < TRAIT_COUNT; trait++)
        variant->traits |= (uint32_t)(strcmp(word, traits[trait]) == 0) << trait;
    for (unsigned i = 0; i < COUNT_OF(comparisons); i++)
        if (strcmp(word, comparisons[i]) == 0)
            variant->holds_for = (uint8_t)i;

    char lower[SASS_MAX_TEXT + 1];
    const char *name = in_ptx(word, lower, variant);
    enum ir_type type = ir_type_find(name, strlen(name));
    if (type)
        written[written[0] != IR_NONE] = type;
    for (int modifier = IR_MOD_NONE + 1; modifier < IR_MODIFIER_COUNT; modifier++)
        if (strcasecmp(name, ir_modifiers[modifier].name) == 0)
            emulator_add_modifier(variant, (enum ir_modifier)modifier);
}

static bool describe(const struct sass_instruction *instruction, struct variant *variant)
{
    const struct mnemonic *mnemonic = find_mnemonic(sass_mnemonic(instruction));
    if (!mnemonic)
        return false;
    *variant = (struct variant){
        .run = mnemonic->run, .arithmetic = mnemonic->arithmetic, .opcode = {.op = mnemonic->op, .vector = 1}};
    char modifiers[SASS_MODIFIERS_SIZE], *rest = modifiers;
    *sass_write_modifiers(modifiers, instruction) = '\0';
    enum ir_type written[2] = {IR_NONE, IR_NONE};
    for (const char *word; (word = strsep(&rest, "."));) {
        if (*word && lists(mnemonic->declined, word))
            return false;
        if (*word)
            add_word(variant, word, written);
    }

    struct ir_opcode *opcode = &variant->opcode;
    opcode->type = written[0] ? written[0] : mnemonic->type;
    opcode->source_type = written[1] ? written[1] : opcode->type;
    opcode->properties = ir_ops[opcode->op].properties;
    if (mnemonic->refine && !mnemonic->refine(variant, instruction, written))
        return false;
    opcode->rules[0].type = opcode->op == IR_OP_CVT_PACK ? IR_U32 : opcode->type;
    if (variant->arithmetic)
        variant->function = arithmetic_select(opcode);
    return true;
}

bool emulator_find_variant(struct emulator_module *module, const struct sass_instruction *instruction,
                           const struct variant **variant)
{
    struct sass_word opcode = instruction->opcode;
    uint64_t hash = (opcode.low * 31 + opcode.high) * UINT64_C(0x9e3779b97f4a7c15);
    struct known_variant **bucket = &module->variants[(hash >> 56) % VARIANT_BUCKETS], *known = *bucket;
    while (known &&
           (known->form != instruction->form || known->opcode.low != opcode.low || known->opcode.high != opcode.high))
        known = known->next;
    if (!known) {
        if (!(known = ARENA_NEW(&module->arena, struct known_variant, 1)))
            return false;
        *known = (struct known_variant){.next = *bucket, .form = instruction->form, .opcode = opcode};
        known->modelled = describe(instruction, &known->variant);
        *bucket = known;
    }
    *variant = known->modelled ? &known->variant : NULL;
    return true;
}
