/* The memory model. MEMBAR releases: it waits until the scope can see this thread's accesses. CCTL.IVALL acquires: it
 * waits for the loads before it, and drops the L1 cache, which only a block's own threads keep coherent. */
#include "quick/recipes/effects.h"

/* With no scope stated it is the GPU. A cluster may span several SMs, so it gets the same. */
static const char *scope_name(const struct ir_opcode *opcode, const char *block)
{
    enum ir_modifier scope = opcode->choice[IR_GROUP_SCOPE];
    return scope == IR_MOD_CTA ? block : scope == IR_MOD_SYS ? "SYS" : "GPU";
}

static bool is_within_block(const struct ir_opcode *opcode)
{
    return opcode->choice[IR_GROUP_SCOPE] == IR_MOD_CTA;
}

const char *recipe_strength(const struct ir_opcode *opcode)
{
    if (is_within_block(opcode))
        return ".STRONG.SM";
    return opcode->choice[IR_GROUP_SCOPE] == IR_MOD_SYS ? ".STRONG.SYS" : ".STRONG.GPU";
}

/* Where there are asynchronous copies, ptxas puts up to three loads that never run before each copy and each MEMBAR. */
void recipe_pad_shared_queue(struct recipe_text *recipe)
{
    recipe_add(recipe, "@!PT LDS RZ, [RZ]; @!PT LDS RZ, [RZ]; @!PT LDS RZ, [RZ];");
    recipe->traits |= RECIPE_RIGID;
}

static bool copies_asynchronously(const struct ir_module *module)
{
    for (size_t i = 0; i < module->opcodes.count; i++)
        if (module->opcodes.items[i].op == IR_OP_CP_ASYNC)
            return true;
    return false;
}

static void add_membar(struct recipe_text *recipe, const char *kind, const char *scope)
{
    if (copies_asynchronously(recipe->module))
        recipe_pad_shared_queue(recipe);
    recipe_add(recipe, "MEMBAR.%s.%s;", kind, scope);
    recipe->traits |= RECIPE_ORDERED;
}

void recipe_fence_block(struct recipe_text *recipe)
{
    add_membar(recipe, "ALL", "CTA");
}

static void flush(struct recipe_text *recipe, const char *kind)
{
    add_membar(recipe, kind, scope_name(recipe->opcode, "CTA"));
    if (!is_within_block(recipe->opcode))
        recipe_add(recipe, "ERRBAR; CGAERRBAR;");
}

/* Within a block it is enough that earlier loads have finished, and MEMBAR is the cheapest way to wait for them all. */
static void invalidate(struct recipe_text *recipe)
{
    if (is_within_block(recipe->opcode))
        flush(recipe, "ALL");
    else
        recipe_add(recipe, "CCTL.IVALL;");
    recipe->traits |= RECIPE_ORDERED;
}

void recipe_before_access(struct recipe_text *recipe)
{
    if (ir_has(recipe->opcode, IR_MOD_RELEASE) || ir_has(recipe->opcode, IR_MOD_ACQ_REL))
        flush(recipe, "ALL");
}

void recipe_after_access(struct recipe_text *recipe)
{
    if (ir_has(recipe->opcode, IR_MOD_ACQUIRE) || ir_has(recipe->opcode, IR_MOD_ACQ_REL))
        invalidate(recipe);
}

void recipe_fence(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    bool only_acquires = ir_has(opcode, IR_MOD_ACQUIRE);
    if (!only_acquires)
        flush(recipe, opcode->op == IR_OP_MEMBAR || ir_has(opcode, IR_MOD_SC) ? "SC" : "ALL");
    if (only_acquires || !(ir_has(opcode, IR_MOD_RELEASE) || is_within_block(opcode)))
        invalidate(recipe);
    recipe->traits |= RECIPE_POLLS;
}
