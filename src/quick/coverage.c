/* Which variants of the op table quick takes, for docs/instructions.md. */
#include "quick/quick.h"
#include "quick/recipes/recipes.h"

bool quick_takes(const struct ir_opcode *opcode)
{
    if (opcode->properties & IR_NATIVE_ONLY || opcode->minimum_sm > QUICK_SM)
        return false;
    switch (opcode->op) {
    case IR_OP_MOV:
    case IR_OP_BRA:
    case IR_OP_BRX:
    case IR_OP_CALL:
    case IR_OP_RET:
    case IR_OP_EXIT:
    case IR_OP_ALLOCA:
    case IR_OP_STACKSAVE:
    case IR_OP_STACKRESTORE:
    case IR_OP_SASS: return true; /* The selector does these itself. */
    default: return recipe_for_value(opcode).write || recipe_for_effect(opcode).write;
    }
}
