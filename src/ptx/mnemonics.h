/* Each distinct mnemonic of a module is decoded once, and then found by its bytes. */
#ifndef PTXLAB_PTX_MNEMONICS_H
#define PTXLAB_PTX_MNEMONICS_H

#include "ir/ir.h"
#include "ptx/symbols.h"

/* How the shortcut reads an operand. */
enum step { STEP_DESTINATION, STEP_SOURCE, STEP_LITERAL, STEP_ADDRESS, STEP_LIST, STEP_LABEL, STEP_END };

/* Where an operand, or a register within one, may stand. */
struct place {
    const struct recent_range *last_range; /* Only a guess: the entry may since have been given to another range. */
    uint32_t accepted;                     /* Bit t is set if a register of type t may stand there. */
    uint8_t step;
    uint8_t type;
    uint8_t position; /* Among the opcode's rules. */
    bool has_partner; /* It may be the `d` of `d|p`. */
};

static inline struct place place_accepting(uint32_t accepted)
{
    static const struct recent_range none;
    return (struct place){.last_range = &none, .accepted = accepted};
}

enum { MNEMONIC_HEAD_BYTES = 16 };

/* A mnemonic as it was written, with what its operands may be. */
struct form {
    uint64_t head[2]; /* Its first bytes, then zeros. */
    uint32_t length;
    uint16_t opcode;
    uint8_t rule_count;
    uint8_t vector;
    bool has_shortcut;
    bool has_gaps;                             /* Some operands are optional. The shortcut leaves those out. */
    uint16_t native_opcode;                    /* Its native-only twin, once one has been needed; else 0. */
    struct place written[IR_MAX_OPERANDS + 1]; /* The others, then STEP_END. Only scalars accept a register. */
    struct place inner[IR_MAX_OPERANDS];       /* By rule: its registers, bare or in braces or brackets. */
    struct place half;                         /* For a mov that packs and unpacks `{a, b}`; else it accepts none. */
    const char *spelling;
};

struct mnemonics {
    struct form **slots;
    uint32_t mask;
    uint32_t count;
    struct arena arena;
};

static inline uint32_t mnemonic_hash(const uint64_t head[2], const char *bytes, uint32_t length)
{
    uint64_t hash = head[0] * 0x9e3779b97f4a7c15 + head[1] * 0xc2b2ae3d27d4eb4f;
    for (uint32_t i = MNEMONIC_HEAD_BYTES; i < length; i += 8) {
        uint64_t word;
        memcpy(&word, bytes + (i + 8 <= length ? i : length - 8), sizeof word);
        hash = (hash ^ hash >> 32 ^ word) * 0x9e3779b97f4a7c15;
    }
    return (uint32_t)(hash >> 44 ^ hash >> 55);
}

/* The slot that holds the mnemonic, or the empty one where it belongs. */
static inline struct form **mnemonic_slot(const struct mnemonics *mnemonics, const uint64_t head[2], const char *bytes,
                                          uint32_t length)
{
    for (uint32_t i = mnemonic_hash(head, bytes, length);; i++) {
        struct form **slot = &mnemonics->slots[i & mnemonics->mask];
        const struct form *form = *slot;
        if (!form || (form->head[0] == head[0] && form->head[1] == head[1] && form->length == length &&
                      (length <= MNEMONIC_HEAD_BYTES || memcmp(form->spelling, bytes, length) == 0)))
            return slot;
    }
}

bool mnemonics_create(struct mnemonics *mnemonics);
void mnemonics_release(struct mnemonics *mnemonics);
/* Decodes it into module->opcodes if it is new. The diagnostic is as for ir_opcode_decode. */
struct form *mnemonics_intern(struct mnemonics *mnemonics, struct ir_module *module, struct span mnemonic,
                              struct diagnostic *diagnostic);
/* Sets form->native_opcode. */
bool mnemonics_add_native_twin(struct ir_module *module, struct form *form, struct diagnostic *diagnostic);

/* The types of register that may hold a value of `type`, as a set of bits. */
uint32_t registers_for(enum ir_type type, bool may_be_wider);

#endif
