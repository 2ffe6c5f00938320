/* Generic addresses. Shared and local memory lie in windows that the hardware knows. The kernel's parameters are global
 * memory too, and the driver says where. For the constants the image says, so that every engine can share them. */
#include "quick/quick.h"
#include "quick/recipes/effects.h"

/* Offsets of 64-bit generic addresses: the first in QUICK_ADDRESS_BANK, and the rest in bank 0. */
enum { CONSTANT_WINDOW = 0, LOCAL_WINDOW = 0x20, PARAMETER_WINDOW = 0x198, PARAMETER_WINDOW_END = 0x1a0 };

static unsigned bank_of(unsigned window)
{
    return window == CONSTANT_WINDOW ? QUICK_ADDRESS_BANK : 0;
}

void recipe_classify_parameter(struct recipe_text *recipe, const char *address)
{
    recipe_add(recipe, "ISETP.GE.U32.AND p0, PT, %s, 0x%x, PT; IADD3 t2, %s, -0x%x, RZ;", address, IR_PARAMETER_START,
               address, IR_PARAMETER_START);
}

static void add_window(struct recipe_text *recipe, const char *guard, const char *low, const char *high,
                       unsigned window)
{
    recipe_add(recipe, "IADD3 t0, p1, %s, c[0x%x][0x%x], RZ; IADD3.X t1, %s, c[0x%x][0x%x], RZ, p1, !PT;", low,
               bank_of(window), window, high, bank_of(window), window + 4);
    recipe_add(recipe, "%sMOV %%0.lo, t0; %sMOV %%0.hi, t1;", guard, guard);
}

static void to_generic(struct recipe_text *recipe)
{
    switch (recipe->opcode->space) {
    case IR_SPACE_SHARED: recipe_add(recipe, "MOV %%0.lo, %%1.lo; S2R %%0.hi, SR_SWINHI;"); break;
    case IR_SPACE_LOCAL: add_window(recipe, "", "%1.lo", "%1.hi", LOCAL_WINDOW); break;
    case IR_SPACE_CONST: add_window(recipe, "", "%1.lo", "%1.hi", CONSTANT_WINDOW); break;
    default:
        recipe_classify_parameter(recipe, "%1.lo");
        add_window(recipe, "", "%1.lo", "RZ", LOCAL_WINDOW);
        add_window(recipe, "@p0 ", "t2", "RZ", PARAMETER_WINDOW);
        break;
    }
}

static void from_generic(struct recipe_text *recipe)
{
    switch (recipe->opcode->space) {
    case IR_SPACE_SHARED: recipe_add(recipe, "MOV %%0.lo, %%1.lo;"); break;
    case IR_SPACE_LOCAL: recipe_add(recipe, "IADD3 %%0.lo, %%1.lo, -c[0x0][0x%x], RZ;", LOCAL_WINDOW); break;
    case IR_SPACE_CONST:
        recipe_add(recipe, "IADD3 %%0.lo, %%1.lo, -c[0x%x][0x%x], RZ;", QUICK_ADDRESS_BANK, CONSTANT_WINDOW);
        break;
    default:
        recipe_add(recipe, "QSPC.E.L p0, RZ, [%%1]; IADD3 t0, %%1.lo, -c[0x0][0x%x], RZ;", LOCAL_WINDOW);
        recipe_add(recipe, "IADD3 t1, %%1.lo, -c[0x0][0x%x], RZ; IADD3 t2, t1, 0x%x, RZ; SEL %%0.lo, t0, t2, p0;",
                   PARAMETER_WINDOW, IR_PARAMETER_START);
        break;
    }
    recipe_add(recipe, "MOV %%0.hi, RZ;");
}

void recipe_convert_address(struct recipe_text *recipe)
{
    if (recipe->opcode->space == IR_SPACE_GLOBAL)
        recipe_add(recipe, "MOV %%0.lo, %%1.lo; MOV %%0.hi, %%1.hi;");
    else if (ir_has(recipe->opcode, IR_MOD_TO))
        from_generic(recipe);
    else
        to_generic(recipe);
}

/* Sets `result` if the address lies less than t2 bytes into the window. */
static void test_window(struct recipe_text *recipe, const char *result, unsigned window)
{
    recipe_add(recipe, "IADD3 t0, p0, %%1.lo, -c[0x%x][0x%x], RZ; IADD3.X t1, %%1.hi, ~c[0x%x][0x%x], RZ, p0, !PT;",
               bank_of(window), window, bank_of(window), window + 4);
    recipe_add(recipe, "ISETP.LT.U32.AND p1, PT, t0, t2, PT; ISETP.EQ.U32.AND %s, PT, t1, RZ, p1;", result);
}

static void test_constant_window(struct recipe_text *recipe, const char *result)
{
    recipe_add(recipe, "MOV t2, 0x%x;", (unsigned)recipe->module->const_bytes);
    test_window(recipe, result, CONSTANT_WINDOW);
}

void recipe_test_space(struct recipe_text *recipe)
{
    switch (recipe->opcode->space) {
    case IR_SPACE_SHARED: recipe_add(recipe, "QSPC.E.S %%0, RZ, [%%1];"); break;
    case IR_SPACE_LOCAL: recipe_add(recipe, "QSPC.E.L %%0, RZ, [%%1];"); break;
    case IR_SPACE_CONST: test_constant_window(recipe, "%0"); break;
    case IR_SPACE_PARAM:
        recipe_add(recipe, "MOV t3, c[0x0][0x%x]; IADD3 t2, t3, -c[0x0][0x%x], RZ;", PARAMETER_WINDOW_END,
                   PARAMETER_WINDOW);
        test_window(recipe, "%0", PARAMETER_WINDOW);
        break;
    default:
        /* The parameters count as global, but the constants do not. */
        test_constant_window(recipe, "p2");
        recipe_add(recipe, "QSPC.E.G p3, RZ, [%%1]; PLOP3.LUT %%0, PT, p3, p2, PT, 0x20, 0x0;");
        break;
    }
}
