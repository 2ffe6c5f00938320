/* mma, ldmatrix and stmatrix. Each needs its whole warp, which a loop that yields may have left split. */
#include "quick/recipes/effects.h"

static const char *shape_name(const struct ir_opcode *opcode)
{
    switch (opcode->choice[IR_GROUP_MODE]) {
    case IR_MOD_M8N8K4: return "8x8x4";
    case IR_MOD_M8N8K16: return "8816";
    case IR_MOD_M16N8K4: return "1684";
    case IR_MOD_M16N8K8: return "1688";
    case IR_MOD_M16N8K16: return "16816";
    default: return "16832";
    }
}

static const char *rounding_name(const struct ir_opcode *opcode)
{
    enum ir_modifier rounding = opcode->choice[IR_GROUP_ROUNDING];
    return rounding == IR_MOD_RZ ? ".RZ" : rounding == IR_MOD_RM ? ".RM" : rounding == IR_MOD_RP ? ".RP" : "";
}

void recipe_multiply_matrices(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    enum ir_type factor = opcode->source_type;
    recipe_add(recipe, "WARPSYNC.ALL;");
    if (opcode->type == IR_S32)
        recipe_add(recipe, "IMMA.%s.%c8.%c8%s %%0, %%1.ROW, %%2.COL, %%3;", shape_name(opcode),
                   factor == IR_S8 ? 'S' : 'U', opcode->third_type == IR_S8 ? 'S' : 'U',
                   ir_has(opcode, IR_MOD_SATFINITE) ? ".SAT" : "");
    else if (opcode->type == IR_F64)
        recipe_add(recipe, "DMMA.%s%s %%0, %%1, %%2, %%3;", shape_name(opcode), rounding_name(opcode));
    else
        recipe_add(recipe, "HMMA.%s.F%d%s %%0, %%1, %%2, %%3;", shape_name(opcode), ir_types[opcode->type].bits,
                   factor == IR_BF16   ? ".BF16"
                   : factor == IR_TF32 ? ".TF32"
                                       : "");
}

/* The low word of a generic address is the shared one. */
void recipe_move_matrices(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    const char *layout = ir_has(opcode, IR_MOD_TRANS) ? "MT88" : "M88";
    const char *count = ir_has(opcode, IR_MOD_X4) ? ".4" : ir_has(opcode, IR_MOD_X2) ? ".2" : "";
    if (opcode->op == IR_OP_LDMATRIX)
        recipe_add(recipe, "WARPSYNC.ALL; LDSM.16.%s%s %%0, [%%1];", layout, count);
    else
        recipe_add(recipe, "WARPSYNC.ALL; STSM.16.%s%s [%%0], %%1;", layout, count);
}
