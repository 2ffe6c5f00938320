/* PTX's data types. */
#ifndef PTXLAB_IR_TYPES_H
#define PTXLAB_IR_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum ir_class { IR_CLASS_NONE, IR_CLASS_PREDICATE, IR_CLASS_BITS, IR_CLASS_UNSIGNED, IR_CLASS_SIGNED, IR_CLASS_FLOAT };

/* Columns: id, spelling, class, bits in all, elements packed in it. */
#define IR_TYPES(X)                    \
    X(NONE, "", NONE, 0, 0)            \
    X(PRED, "pred", PREDICATE, 1, 1)   \
    X(B8, "b8", BITS, 8, 1)            \
    X(B16, "b16", BITS, 16, 1)         \
    X(B32, "b32", BITS, 32, 1)         \
    X(B64, "b64", BITS, 64, 1)         \
    X(B128, "b128", BITS, 128, 1)      \
    X(U8, "u8", UNSIGNED, 8, 1)        \
    X(U16, "u16", UNSIGNED, 16, 1)     \
    X(U32, "u32", UNSIGNED, 32, 1)     \
    X(U64, "u64", UNSIGNED, 64, 1)     \
    X(S8, "s8", SIGNED, 8, 1)          \
    X(S16, "s16", SIGNED, 16, 1)       \
    X(S32, "s32", SIGNED, 32, 1)       \
    X(S64, "s64", SIGNED, 64, 1)       \
    X(U16X2, "u16x2", UNSIGNED, 32, 2) \
    X(S16X2, "s16x2", SIGNED, 32, 2)   \
    X(F16, "f16", FLOAT, 16, 1)        \
    X(F16X2, "f16x2", FLOAT, 32, 2)    \
    X(BF16, "bf16", FLOAT, 16, 1)      \
    X(BF16X2, "bf16x2", FLOAT, 32, 2)  \
    X(TF32, "tf32", FLOAT, 32, 1)      \
    X(E4M3X2, "e4m3x2", FLOAT, 16, 2)  \
    X(E5M2X2, "e5m2x2", FLOAT, 16, 2)  \
    X(F32, "f32", FLOAT, 32, 1)        \
    X(F64, "f64", FLOAT, 64, 1)        \
    /* Only cvt.pack names these. */   \
    X(U2, "u2", UNSIGNED, 2, 1)        \
    X(S2, "s2", SIGNED, 2, 1)          \
    X(U4, "u4", UNSIGNED, 4, 1)        \
    X(S4, "s4", SIGNED, 4, 1)

#define AS_ENUM(id, ...) IR_##id,
enum ir_type { IR_TYPES(AS_ENUM) IR_TYPE_COUNT };
#undef AS_ENUM

struct ir_type_info {
    const char *name;
    uint8_t type_class; /* enum ir_class */
    uint8_t bits;
    uint8_t elements;
};

extern const struct ir_type_info ir_types[IR_TYPE_COUNT];

static inline bool ir_is_signed(enum ir_type type)
{
    return ir_types[type].type_class == IR_CLASS_SIGNED;
}

static inline bool ir_is_float(enum ir_type type)
{
    return ir_types[type].type_class == IR_CLASS_FLOAT;
}

/* `name` has no leading dot. IR_NONE if it names no type. */
enum ir_type ir_type_find(const char *name, size_t length);

#endif
