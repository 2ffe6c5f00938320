/* Barrier objects, by ordinary accesses to shared memory. The hardware's own unit for them is needed only by bulk
 * copies and clusters, which quick declines. The low word of a generic address is the shared one. */
#include "ir/mbarrier.h"
#include "quick/recipes/effects.h"

enum { COUNT_OPERAND = 2, PENDING_FIELD = (MBARRIER_LIMIT - 1) << MBARRIER_PENDING_SHIFT };

static void fence_unless_relaxed(struct recipe_text *recipe)
{
    recipe->traits |= RECIPE_ORDERED;
    if (!ir_has(recipe->opcode, IR_MOD_RELAXED))
        recipe_fence_block(recipe);
}

void recipe_mbarrier_init(struct recipe_text *recipe)
{
    recipe_add(recipe, "IADD3 t0, -%%1, 0x%x, RZ; SHF.L.U32 w0.lo, t0, 0x%x, RZ; SHF.L.U32 w0.hi, t0, 0x%x, RZ;",
               MBARRIER_LIMIT, MBARRIER_EXPECTED_SHIFT, MBARRIER_PENDING_SHIFT);
    recipe_add(recipe, "STS.64 [%%0], w0;");
}

void recipe_mbarrier_invalidate(struct recipe_text *recipe)
{
    recipe_add(recipe, "NOP;");
}

/* Leaves the state before in w0. The arrival that ends a phase starts the next in the same swap. */
static void arrive(struct recipe_text *recipe, unsigned address, bool has_count)
{
    recipe_add(recipe, has_count ? "MOV t0, %%2;" : "MOV t0, 0x1;");
    recipe_add(recipe, "BSSY B13, L1; L0: LDS.64 w0, [%%%u];", address);
    recipe_add(recipe, "IMAD w1.lo, t0, 0x%x, w0.lo; IMAD w1.hi, t0, 0x%x, w0.hi;",
               recipe->opcode->op == IR_OP_MBARRIER_ARRIVE_DROP ? 1 << MBARRIER_EXPECTED_SHIFT : 0,
               1 << MBARRIER_PENDING_SHIFT);
    recipe_add(recipe, "LOP3.LUT p0, RZ, w1.hi, 0x%x, RZ, 0xc0, !PT; SHF.L.U32 t1, w1.lo, 0x%x, RZ;", PENDING_FIELD,
               MBARRIER_PENDING_SHIFT - MBARRIER_EXPECTED_SHIFT);
    recipe_add(recipe, "@!p0 LOP3.LUT w1.hi, t1, 0x%x, w1.hi, 0xea, !PT;", PENDING_FIELD);
    recipe_add(recipe, "ATOMS.CAST.SPIN.64 w1, [%%%u], w0, w1; ISETP.NE.U32.AND p0, PT, w1.lo, 0x1, PT;", address);
    recipe_add(recipe, "@p0 BRA L0; BSYNC B13; L1:");
}

void recipe_mbarrier_arrive(struct recipe_text *recipe)
{
    fence_unless_relaxed(recipe);
    arrive(recipe, 1, recipe->present >> COUNT_OPERAND & 1);
    if (recipe->present & 1)
        recipe_add(recipe, "MOV %%0.lo, w0.lo; MOV %%0.hi, w0.hi;");
}

/* The thread itself waits for its copies, so raising the pending count until they end would change nothing. */
void recipe_mbarrier_await_copies(struct recipe_text *recipe)
{
    recipe_add(recipe, "LDGDEPBAR; DEPBAR.LE SB0, 0;");
    fence_unless_relaxed(recipe);
    if (ir_has(recipe->opcode, IR_MOD_NOINC))
        arrive(recipe, 0, false);
}

void recipe_mbarrier_test(struct recipe_text *recipe)
{
    if (ir_has(recipe->opcode, IR_MOD_PARITY))
        recipe_add(recipe, "SHF.L.U32 t0, %%2, 0x%x, RZ;", MBARRIER_PHASE_SHIFT);
    else
        recipe_add(recipe, "MOV t0, %%2.hi;");
    recipe_add(recipe, "LDS t1, [%%1+0x4]; LOP3.LUT %%0, RZ, t1, 0x%x, t0, 0x48, !PT;", 1U << MBARRIER_PHASE_SHIFT);
    fence_unless_relaxed(recipe);
    recipe->traits |= RECIPE_POLLS;
}

void recipe_mbarrier_count(struct recipe_text *recipe)
{
    recipe_add(recipe,
               "SHF.R.U32.HI t0, RZ, 0x%x, %%1.hi; LOP3.LUT t1, t0, 0x%x, RZ, 0xc0, !PT; IADD3 %%0, -t1, 0x%x, RZ;",
               MBARRIER_PENDING_SHIFT, MBARRIER_LIMIT - 1, MBARRIER_LIMIT);
}
