/* What the recipes of value instructions share. A `const char *` operand is a name in the recipe's text, such as "%1"
 * or "w0". Temporaries from 20 up belong to these helpers. */
#ifndef PTXLAB_QUICK_RECIPES_VALUES_H
#define PTXLAB_QUICK_RECIPES_VALUES_H

#include "quick/recipes/recipes.h"

/* Each gives a NULL `write` for an opcode outside its family, and is asked only if those above it did. */
struct recipe_writer recipe_for_comparison(const struct ir_opcode *opcode);
struct recipe_writer recipe_for_conversion(const struct ir_opcode *opcode);
struct recipe_writer recipe_for_bits(const struct ir_opcode *opcode);
struct recipe_writer recipe_for_quotient(const struct ir_opcode *opcode);
struct recipe_writer recipe_for_integer(const struct ir_opcode *opcode);
struct recipe_writer recipe_for_rounded(const struct ir_opcode *opcode);
struct recipe_writer recipe_for_float(const struct ir_opcode *opcode);

/* For text with nothing to fill in, where `%` stands for itself. */
#define recipe_put(recipe, string) text_put(&(recipe)->text, string)

/* Powers of two, as float immediates. */
#define TWO_TO_MINUS_126 "1.1754943508222875e-38"
#define TWO_TO_MINUS_125 "2.350988701644575e-38"
#define TWO_TO_MINUS_100 "7.888609052210118e-31"
#define TWO_TO_MINUS_64 "5.421010862427522e-20"
#define TWO_TO_MINUS_62 "2.168404344971009e-19"
#define TWO_TO_MINUS_35 "2.9103830456733704e-11"
#define TWO_TO_MINUS_32 "2.3283064365386963e-10"
#define TWO_TO_52 "4503599627370496.0"
#define TWO_TO_64 "1.8446744073709552e+19"
#define TWO_TO_126 "8.507059173023462e+37"

static inline unsigned bits_of(enum ir_type type)
{
    return ir_types[type].bits;
}

static inline bool is_packed_type(enum ir_type type)
{
    return ir_types[type].elements > 1;
}

static inline bool is_bfloat_type(enum ir_type type)
{
    return type == IR_BF16 || type == IR_BF16X2;
}

static inline bool is_known(const struct recipe_operands *operands, unsigned operand)
{
    return operands->known >> operand & 1;
}

/* ---- SASS modifiers, with their dots ---- */

static inline const char *suffix_if(const struct ir_opcode *opcode, enum ir_modifier modifier, const char *suffix)
{
    return ir_has(opcode, modifier) ? suffix : "";
}

static inline const char *ftz_suffix(const struct ir_opcode *opcode)
{
    return suffix_if(opcode, IR_MOD_FTZ, ".FTZ");
}

static inline const char *unsigned_suffix(enum ir_type type)
{
    return ir_is_signed(type) ? "" : ".U32";
}

static inline const char *bfloat_suffix(enum ir_type type)
{
    return is_bfloat_type(type) ? ".BF16_V2" : "";
}

/* Empty for rounding to nearest. */
const char *rounding_suffix(const struct ir_opcode *opcode);

/* ---- Pieces of recipes ---- */

void put_constant_64(struct recipe_text *recipe, const char *to, uint64_t value);
void put_copy_64(struct recipe_text *recipe, const char *to, const char *from);
void put_select_64(struct recipe_text *recipe, const char *to, const char *a, const char *b, const char *predicate);
/* Extends the type's bits to 32. */
void put_extension(struct recipe_text *recipe, enum ir_type type, const char *to, const char *from);
/* The name that holds the source as at least 32 bits: its own, or else `temporary`. */
const char *put_widened(struct recipe_text *recipe, enum ir_type type, const char *temporary, const char *source);
void put_difference_64(struct recipe_text *recipe, const char *to, const char *a, const char *b);
/* Gives -from if the word `sign` is negative, and otherwise from. */
void put_negation_by_sign_64(struct recipe_text *recipe, const char *to, const char *from, const char *sign);
/* `addend` may be RZ. */
void put_low_product_64(struct recipe_text *recipe, const char *to, const char *a, const char *b, const char *addend);
void put_high_product_64(struct recipe_text *recipe, enum ir_type type, const char *to, const char *a, const char *b);
/* Does .approx.f64 without .ftz, which shares its scaling with the exact square root. */
void write_reciprocal_root_64(struct recipe_text *recipe);

/* Appends the name of the routine that divides any operands as this div or rcp does. */
void put_division_routine_name(struct recipe_text *recipe);

#endif
