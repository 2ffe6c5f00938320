/* The routines that divide any floats, in PTX. Each is named for its instruction: div_rn_ftz_f32, rcp_rz_f64. */
#include "quick/recipes/values.h"

#include <string.h>

void put_division_routine_name(struct recipe_text *recipe)
{
    for (const char *letter = recipe->opcode->spelling; *letter; letter++)
        text_append(&recipe->text, *letter == '.' ? "_" : letter, 1);
}

static bool decode_name(const char *name, struct ir_opcode *opcode)
{
    char mnemonic[sizeof "div.rn.ftz.f32"];
    size_t length = strlen(name);
    if (length >= sizeof mnemonic || (strncmp(name, "div_r", 5) != 0 && strncmp(name, "rcp_r", 5) != 0))
        return false;
    for (size_t i = 0; i <= length; i++)
        mnemonic[i] = (char)(name[i] == '_' ? '.' : name[i]);
    struct diagnostic diagnostic = {0};
    return ir_opcode_decode(mnemonic, length, opcode, &diagnostic) == PTXL_OK && !(opcode->properties & IR_NATIVE_ONLY);
}

/* Gives the nearest %quotient of the f64 values %top and %bottom, as the inline sequence does, if nothing on the way
 * leaves the normal range. It also leaves the bare %estimate of the reciprocal, and the divisor's %opposite. */
static const char nearest_quotient[] = ".reg .b64 %estimate, %opposite, %inverse, %error, %quotient;\n"
                                       "rcp.approx.ftz.f64 %estimate, %bottom;\n"
                                       "or.b64 %inverse, %estimate, 0x80000000;\n"
                                       "neg.f64 %opposite, %bottom;\n"
                                       "fma.rn.f64 %error, %opposite, %inverse, 1.0;\n"
                                       "fma.rn.f64 %error, %error, %error, %error;\n"
                                       "fma.rn.f64 %inverse, %inverse, %error, %inverse;\n"
                                       "fma.rn.f64 %error, %opposite, %inverse, 1.0;\n"
                                       "fma.rn.f64 %inverse, %inverse, %error, %inverse;\n"
                                       "mul.rn.f64 %quotient, %top, %inverse;\n"
                                       "fma.rn.f64 %error, %opposite, %quotient, %top;\n"
                                       "fma.rn.f64 %quotient, %error, %inverse, %quotient;\n";

/* In f64 every f32 is far from the ends of the range, and there are enough bits that rounding twice does no harm. A
 * zero, infinite or NaN operand makes the quotient zero or a NaN, and the product with the estimate right. */
static void put_division_32(const struct ir_opcode *opcode, struct text *ptx)
{
    const char *ftz = suffix_if(opcode, IR_MOD_FTZ, ".ftz");
    text_format(ptx, "cvt%s.f64.f32 %%top, %%a;\ncvt%s.f64.f32 %%bottom, %%b;\n", ftz, ftz);
    text_put(ptx, nearest_quotient);
    text_put(ptx, "setp.equ.f64 %p, %quotient, 0.0;\n"
                  "@%p mul.rn.f64 %quotient, %top, %estimate;\n");
    text_format(ptx, "cvt.%s%s.f32.f64 %%result, %%quotient;\n", ir_modifiers[opcode->choice[IR_GROUP_ROUNDING]].name,
                ftz);
    text_put(ptx, "mul.rn.f32 %result, %result, 1.0;\n"); /* Makes a NaN the canonical one. */
}

/* Splits an operand into a significand from 1 to 2 and a biased exponent, and adds to %special if it has none. */
static void put_unpacking(struct text *ptx, const char *operand, const char *significand, const char *exponent)
{
    text_format(ptx, "abs.f64 %%bits, %s;\n", operand);
    text_put(ptx, "setp.equ.or.f64 %special, %bits, 0.0, %special;\n"
                  "setp.eq.or.f64 %special, %bits, 0d7FF0000000000000, %special;\n"
                  "setp.lt.f64 %p, %bits, 0d0010000000000000;\n"
                  "@%p mul.rn.f64 %bits, %bits, 0d43F0000000000000;\n"
                  "shr.u64 %scratch, %bits, 52;\n"
                  "and.b64 %bits, %bits, 0x000fffffffffffff;\n");
    text_format(ptx, "or.b64 %s, %%bits, 0x3ff0000000000000;\ncvt.u32.u64 %s, %%scratch;\n@%%p sub.s32 %s, %s, 64;\n",
                significand, exponent, exponent, exponent);
}

/* Gives %bits the quotient's significand with two more bits, which are odd if anything lies beyond them, and shifted
 * right if the result is subnormal. %exponent is then what the significand's leading bit has to be added to. */
static const char unrounded_bits[] = "fma.rn.f64 %error, %opposite, %quotient, %top;\n"
                                     "and.b64 %bits, %quotient, 0x000fffffffffffff;\n"
                                     "or.b64 %bits, %bits, 0x0010000000000000;\n"
                                     "shl.b64 %bits, %bits, 2;\n"
                                     "setp.gt.f64 %p, %error, 0.0;\n"
                                     "@%p add.u64 %bits, %bits, 1;\n"
                                     "setp.lt.f64 %p, %error, 0.0;\n"
                                     "@%p sub.u64 %bits, %bits, 1;\n"
                                     "neg.s32 %count, %exponent;\n"
                                     "max.s32 %count, %count, 0;\n"
                                     "max.s32 %exponent, %exponent, 0;\n"
                                     "shr.u64 %kept, %bits, %count;\n"
                                     "shl.b64 %scratch, %kept, %count;\n"
                                     "setp.ne.b64 %p, %scratch, %bits;\n"
                                     "selp.b64 %scratch, 1, 0, %p;\n"
                                     "or.b64 %bits, %kept, %scratch;\n";

/* Gives %scratch what rounding adds to %bits, and %kept the magnitude that an overflow gives. */
static void put_rounding(const struct ir_opcode *opcode, struct text *ptx)
{
    switch (opcode->choice[IR_GROUP_ROUNDING]) {
    case IR_MOD_RN:
        text_put(ptx, "shr.u64 %scratch, %bits, 2;\nand.b64 %scratch, %scratch, 1;\nadd.u64 %scratch, %scratch, 1;\n"
                      "mov.b64 %kept, 0x7ff0000000000000;\n");
        break;
    case IR_MOD_RZ: text_put(ptx, "mov.b64 %scratch, 0;\nmov.b64 %kept, 0x7fefffffffffffff;\n"); break;
    default:
        text_format(ptx, "setp.%s.b64 %%p, %%sign, 0;\n", ir_has(opcode, IR_MOD_RP) ? "eq" : "ne");
        text_put(ptx, "selp.b64 %scratch, 3, 0, %p;\nselp.b64 %kept, 0x7ff0000000000000, 0x7fefffffffffffff, %p;\n");
    }
}

/* Multiplies the dividend by what the divisor's reciprocal stands for. The dividend's NaN wins. */
static const char special_quotient[] = "abs.f64 %bits, %b;\n"
                                       "setp.eq.f64 %p, %bits, 0.0;\n"
                                       "selp.f64 %scratch, 0d7FF0000000000000, 1.0, %p;\n"
                                       "setp.eq.f64 %p, %bits, 0d7FF0000000000000;\n"
                                       "selp.f64 %scratch, 0.0, %scratch, %p;\n"
                                       "copysign.f64 %scratch, %b, %scratch;\n"
                                       "setp.num.f64 %p, %a, %a;\n"
                                       "setp.nan.and.f64 %p, %b, %b, %p;\n"
                                       "selp.f64 %scratch, %b, %scratch, %p;\n"
                                       "@%special mul.rn.f64 %result, %a, %scratch;\n";

/* Divides the significands, and does the exponent and the rounding in integers. */
static void put_division_64(const struct ir_opcode *opcode, struct text *ptx)
{
    text_put(ptx, ".reg .pred %special;\n.reg .b32 %exponent, %count;\n.reg .b64 %bits, %kept, %scratch, %sign;\n"
                  "xor.b64 %sign, %a, %b;\nand.b64 %sign, %sign, 0x8000000000000000;\n"
                  "setp.nan.f64 %special, %a, %b;\n");
    put_unpacking(ptx, "%a", "%top", "%exponent");
    put_unpacking(ptx, "%b", "%bottom", "%count");
    text_put(ptx, "sub.s32 %exponent, %exponent, %count;\n"
                  "add.s32 %exponent, %exponent, 1022;\n"
                  "setp.lt.f64 %p, %top, %bottom;\n"
                  "@%p add.rn.f64 %top, %top, %top;\n"
                  "@%p sub.s32 %exponent, %exponent, 1;\n");
    text_put(ptx, nearest_quotient);
    text_put(ptx, unrounded_bits);
    put_rounding(opcode, ptx);
    text_put(ptx, "add.u64 %bits, %bits, %scratch;\n"
                  "shr.u64 %bits, %bits, 2;\n"
                  "cvt.u64.u32 %scratch, %exponent;\n"
                  "shl.b64 %scratch, %scratch, 52;\n"
                  "add.u64 %bits, %bits, %scratch;\n"
                  "min.u64 %bits, %bits, %kept;\n"
                  "or.b64 %result, %bits, %sign;\n");
    text_put(ptx, special_quotient);
}

bool recipe_routine(const char *name, struct text *ptx)
{
    struct ir_opcode opcode;
    if (!decode_name(name, &opcode))
        return recipe_meeting_routine(name, ptx);
    unsigned bits = bits_of(opcode.type);
    text_format(ptx, ".version 8.0\n.target sm_90\n.address_size 64\n.func (.reg .b%u %%result) %s(", bits, name);
    if (opcode.op == IR_OP_DIV)
        text_format(ptx, ".reg .b%u %%a, .reg .b%u %%b)\n{\n", bits, bits);
    else
        text_format(ptx, ".reg .b%u %%b)\n{\n.reg .b%u %%a;\nmov.f%u %%a, 1.0;\n", bits, bits, bits);
    text_put(ptx, ".reg .pred %p;\n.reg .b64 %top, %bottom;\n");
    (bits == 32 ? put_division_32 : put_division_64)(&opcode, ptx);
    text_put(ptx, "ret;\n}\n");
    return true;
}
