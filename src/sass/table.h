/* An architecture's table of forms, as it is held in memory. Only this layer and its tests need this. */
#ifndef PTXLAB_SASS_TABLE_H
#define PTXLAB_SASS_TABLE_H

#include "base/name_table.h"
#include "sass/instruction.h"

typedef unsigned __int128 sass_bits;

enum {
    SASS_OPCODES = 1 << 12,
    SASS_GUARD_BIT = 12,
    SASS_REUSE_BIT = 122,
    SASS_SIGN_COUNT = 4, /* The flags from SASS_NEGATE to SASS_NOT. */
    SASS_UNIFORM_USES = SASS_ADDS_UNIFORM | SASS_HAS_DESCRIPTOR,
    SASS_MAX_RUNS = 10,
    SASS_MAX_MODIFIERS = 12,
    SASS_MAX_TEXT = 63, /* Of one choice. */
};

/* The number (bits, sign-extended if is_signed) << shift ^ base. With no bits it is the constant `base`. */
struct sass_field {
    struct {
        uint8_t start, size;
    } runs[SASS_MAX_RUNS]; /* The least significant first. */
    uint8_t run_count, size, shift;
    bool is_signed;
    int64_t base;
};

struct sass_option {
    const char *text;
    uint16_t value;
    uint8_t length;
    uint8_t number; /* The text as a number, for widths. */
};

/* A field whose values select texts. */
struct sass_choice {
    struct sass_field field;
    struct sass_option *options;
    uint16_t *by_value; /* An option's index plus 1, or 0 for a value that is not valid. */
    unsigned count;
    uint64_t dotted_words; /* A bit for the hash of each word in the texts. */
};

enum sass_float_format { SASS_F32, SASS_F64_HIGH, SASS_F16, SASS_BF16 };

/* Where one operand is kept. */
struct sass_slot {
    uint8_t kind, access, float_format;
    uint8_t fixed_flags;                /* The flags that hold when all of sign_bits are clear. */
    uint8_t sign_bits[SASS_SIGN_COUNT]; /* The bit that toggles each flag; 0 for none. */
    uint8_t reuse;                      /* Its bit in sass_control.reuse, as a mask. */
    bool spaced;                        /* No comma comes before it. */
    bool unsigned_alone;                /* After RZ, its offset is written unsigned. */
    struct sass_field number, uniform, bank, value;
    const struct sass_choice *suffix, *width, *uniform_width; /* NULL for no suffix, and for one register. */
};

struct sass_form {
    sass_bits fixed, fixed_mask;
    sass_bits operand_mask;
    const char *mnemonic;
    const struct sass_form *next_of_mnemonic; /* In the order that assembling tries them. */
    struct sass_form *next_of_opcode;         /* In the order that decoding does: the most fixed bits first. */
    const struct sass_choice *modifiers[SASS_MAX_MODIFIERS];
    const struct sass_slot *slots[SASS_MAX_OPERANDS];
    unsigned index;
    uint8_t modifier_count, slot_count;
    uint8_t reuse;
    bool seen; /* In ptxas's output. Other forms are known only from nvdisasm. */
    bool uniform_guard;
    bool shares_bits; /* Two operands are kept in one field, so they must be equal. */
    bool ambiguous;   /* A text that it prints might assemble to other bits, so decoding must check. */
};

struct sass_architecture {
    unsigned sm;
    unsigned form_count;
    struct sass_form *forms;
    struct sass_form *by_opcode[SASS_OPCODES];
    struct name_table mnemonics; /* The index of each one's first form. */
    struct name_table names;     /* The texts of SASS_NAME operands. */
};

/* The first of the mnemonic's forms, or NULL. */
static inline const struct sass_form *sass_forms_of(const struct sass_architecture *architecture, const char *mnemonic,
                                                    size_t length)
{
    uint32_t index;
    return name_table_find(&architecture->mnemonics, mnemonic, length, &index) ? &architecture->forms[index] : NULL;
}

static inline sass_bits sass_bits_of(struct sass_word word)
{
    return (sass_bits)word.high << 64 | word.low;
}

static inline struct sass_word sass_word_of(sass_bits bits)
{
    return (struct sass_word){(uint64_t)bits, (uint64_t)(bits >> 64)};
}

static inline uint64_t sass_gather(const struct sass_field *field, sass_bits bits)
{
    uint64_t raw = 0;
    for (unsigned i = 0, done = 0; i < field->run_count; done += field->runs[i++].size)
        raw |= ((uint64_t)(bits >> field->runs[i].start) & UINT64_MAX >> (64 - field->runs[i].size)) << done;
    return raw;
}

static inline sass_bits sass_scatter(const struct sass_field *field, uint64_t raw)
{
    sass_bits bits = 0;
    for (unsigned i = 0, done = 0; i < field->run_count; done += field->runs[i++].size)
        bits |= (sass_bits)(raw >> done & UINT64_MAX >> (64 - field->runs[i].size)) << field->runs[i].start;
    return bits;
}

static inline int64_t sass_field_value(const struct sass_field *field, sass_bits bits)
{
    uint64_t raw = sass_gather(field, bits), sign = field->is_signed ? 1ULL << (field->size - 1) : 0;
    return (int64_t)(((raw ^ sign) - sign) << field->shift) ^ field->base;
}

/* NULL if the bits hold a value that is not valid. */
static inline const struct sass_option *sass_chosen(const struct sass_choice *choice, sass_bits bits)
{
    unsigned position = choice->by_value[sass_gather(&choice->field, bits)];
    return position ? &choice->options[position - 1] : NULL;
}

#endif
