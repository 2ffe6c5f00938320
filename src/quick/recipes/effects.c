/* Which writer takes each op that is not plain arithmetic, and the recipes of a line or two. */
#include "quick/recipes/effects.h"

#include "base/numbers.h"

enum { MAX_PENDING_GROUPS = 63, EVENT_COUNT = 16 };

static uint64_t first_literal(const struct recipe_operands *operands)
{
    return operands->constants[0];
}

/* Accesses ignore their policy, as on the other engines. */
static void create_policy(struct recipe_text *recipe)
{
    recipe_add(recipe, "MOV %%0.lo, RZ; MOV %%0.hi, RZ;");
}

static void active_mask(struct recipe_text *recipe)
{
    recipe_add(recipe, "VOTE.ANY %%0, PT, PT;");
}

/* Scoreboard 0 counts the groups of copies in flight. */
static void group_copies(struct recipe_text *recipe)
{
    enum ir_op op = recipe->opcode->op;
    if (op != IR_OP_CP_ASYNC_WAIT_GROUP)
        recipe_add(recipe, "LDGDEPBAR;");
    if (op != IR_OP_CP_ASYNC_COMMIT_GROUP)
        recipe_add(recipe, "DEPBAR.LE SB0, %u;", (unsigned)MIN(recipe->variant, (uint64_t)MAX_PENDING_GROUPS));
    recipe->traits |= RECIPE_ORDERED;
}

void recipe_trap(struct recipe_text *recipe)
{
    recipe_add(recipe, "BPT.TRAP 0x1;");
}

static void sleep_briefly(struct recipe_text *recipe)
{
    recipe_add(recipe, "NANOSLEEP %%0;");
    recipe->traits |= RECIPE_POLLS;
}

static void signal_event(struct recipe_text *recipe)
{
    unsigned number = (uint16_t)recipe->variant;
    recipe_add(recipe, "PMTRIG 0x%x;", ir_has(recipe->opcode, IR_MOD_MASK) ? number : 1U << number % EVENT_COUNT);
}

static void order_grids(struct recipe_text *recipe)
{
    recipe_add(recipe, ir_has(recipe->opcode, IR_MOD_WAIT) ? "ACQBULK;" : "PREEXIT;");
}

struct recipe_writer recipe_for_effect(const struct ir_opcode *opcode)
{
    static const struct recipe_writer writers[IR_OP_COUNT] = {
        [IR_OP_CVTA] = {recipe_convert_address, NULL},
        [IR_OP_ISSPACEP] = {recipe_test_space, NULL},
        [IR_OP_CREATEPOLICY] = {create_policy, NULL},
        [IR_OP_ACTIVEMASK] = {active_mask, NULL},
        [IR_OP_LD] = {recipe_load, NULL},
        [IR_OP_LDU] = {recipe_load, NULL},
        [IR_OP_ST] = {recipe_store, NULL},
        [IR_OP_ATOM] = {recipe_atomic, recipe_atomic_variant},
        [IR_OP_RED] = {recipe_atomic, recipe_atomic_variant},
        [IR_OP_PREFETCH] = {recipe_prefetch, NULL},
        [IR_OP_PREFETCHU] = {recipe_prefetch, NULL},
        [IR_OP_MEMBAR] = {recipe_fence, NULL},
        [IR_OP_FENCE] = {recipe_fence, NULL},
        [IR_OP_CP_ASYNC] = {recipe_copy_async, recipe_copy_async_variant},
        [IR_OP_CP_ASYNC_COMMIT_GROUP] = {group_copies, NULL},
        [IR_OP_CP_ASYNC_WAIT_GROUP] = {group_copies, first_literal},
        [IR_OP_CP_ASYNC_WAIT_ALL] = {group_copies, NULL},
        [IR_OP_TRAP] = {recipe_trap, NULL},
        [IR_OP_BRKPT] = {recipe_trap, NULL},
        [IR_OP_NANOSLEEP] = {sleep_briefly, NULL},
        [IR_OP_PMEVENT] = {signal_event, first_literal},
        [IR_OP_BAR] = {recipe_barrier, recipe_barrier_variant},
        [IR_OP_BARRIER] = {recipe_barrier, recipe_barrier_variant},
        [IR_OP_SHFL] = {recipe_shuffle, recipe_shuffle_variant},
        [IR_OP_VOTE] = {recipe_vote, recipe_members_variant},
        [IR_OP_MATCH] = {recipe_match, recipe_members_variant},
        [IR_OP_REDUX] = {recipe_reduce, recipe_members_variant},
        [IR_OP_ELECT] = {recipe_elect, recipe_members_variant},
        [IR_OP_GRIDDEPCONTROL] = {order_grids, NULL},
        [IR_OP_MMA] = {recipe_multiply_matrices, NULL},
        [IR_OP_LDMATRIX] = {recipe_move_matrices, NULL},
        [IR_OP_STMATRIX] = {recipe_move_matrices, NULL},
        [IR_OP_MBARRIER_INIT] = {recipe_mbarrier_init, NULL},
        [IR_OP_MBARRIER_INVAL] = {recipe_mbarrier_invalidate, NULL},
        [IR_OP_MBARRIER_ARRIVE] = {recipe_mbarrier_arrive, NULL},
        [IR_OP_MBARRIER_ARRIVE_DROP] = {recipe_mbarrier_arrive, NULL},
        [IR_OP_MBARRIER_TEST_WAIT] = {recipe_mbarrier_test, NULL},
        [IR_OP_MBARRIER_TRY_WAIT] = {recipe_mbarrier_test, NULL},
        [IR_OP_MBARRIER_PENDING_COUNT] = {recipe_mbarrier_count, NULL},
        [IR_OP_CP_ASYNC_MBARRIER] = {recipe_mbarrier_await_copies, NULL},
    };
    return opcode->properties & IR_NATIVE_ONLY ? (struct recipe_writer){0} : writers[opcode->op];
}
