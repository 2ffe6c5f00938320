/* Barriers and warp operations. The hardware's instructions see only the lanes that run them together, while PTX lets
 * partners arrive apart, even at different instructions. So each recipe first does the work among the active lanes, and
 * checks that its partners were all among them. If not, it calls a routine that holds the same PTX instruction. All
 * callers meet there at one WARPSYNC, with their operands in the same registers. */
#include "base/numbers.h"
#include "quick/recipes/effects.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* A PTX modifier as SASS spells it. */
static struct recipe_name capitals(enum ir_modifier modifier)
{
    struct recipe_name name = {{0}};
    for (unsigned i = 0; i < ir_modifiers[modifier].length; i++)
        name.text[i] = (char)toupper((unsigned char)ir_modifiers[modifier].name[i]);
    return name;
}

/* The usual mask, for which the hardware can tell by itself whether a partner is absent. */
enum { WHOLE_WARP = 1 << 30 };

uint64_t recipe_members_variant(const struct recipe_operands *operands)
{
    unsigned members = ir_members_operand(operands->opcode);
    bool is_known = members < operands->opcode->rule_count && (operands->known >> members & 1);
    return is_known && operands->constants[members] == UINT32_MAX ? WHOLE_WARP : 0;
}

static bool tests_mask(const struct recipe_text *recipe)
{
    return !recipe->in_routine && !(recipe->variant & WHOLE_WARP);
}

/* Waits for the members in a routine. Elsewhere, sets p0 if the mask has a lane that is not active: one that has exited
 * looks absent too, which only costs time. With `lists_active`, the active lanes go in t0. */
static void find_partners(struct recipe_text *recipe, bool lists_active)
{
    unsigned members = ir_members_operand(recipe->opcode);
    if (recipe->in_routine)
        recipe_add(recipe, "WARPSYNC %%%u;", members);
    if (lists_active || tests_mask(recipe))
        recipe_add(recipe, "VOTE.ANY t0, PT, PT;");
    if (tests_mask(recipe))
        recipe_add(recipe, "LOP3.LUT p0, RZ, t0, %%%u, RZ, 0xc, !PT;", members);
}

/* A warp changes paths only at a branch or a wait, so the lanes that ask here are those that did the work. */
static __attribute__((format(printf, 2, 3))) void call_if_apart(struct recipe_text *recipe, const char *format, ...)
{
    if (recipe->in_routine)
        return;
    text_put(&recipe->text, tests_mask(recipe) ? "@p0 ROUTINE " : "ROUTINE.DIV ");
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&recipe->text, format, arguments);
    va_end(arguments);
}

/* ---- shfl ---- */

enum { SHUFFLE_LANE = 3, SHUFFLE_BOUNDS = 4, SHUFFLE_KNOWN = 1 << 24 };

/* The routine takes the lane and the bounds in one word, and here is that word if both are constants. */
uint64_t recipe_shuffle_variant(const struct recipe_operands *operands)
{
    if (!(operands->known >> SHUFFLE_LANE & operands->known >> SHUFFLE_BOUNDS & 1))
        return recipe_members_variant(operands);
    return recipe_members_variant(operands) | SHUFFLE_KNOWN | (operands->constants[SHUFFLE_LANE] & 0x1f) << 16 |
           (operands->constants[SHUFFLE_BOUNDS] & 0x1f1f);
}

/* The predicate depends on a thread's own operands alone, so it is right whoever is active. */
void recipe_shuffle(struct recipe_text *recipe)
{
    enum ir_modifier mode = recipe->opcode->choice[IR_GROUP_MODE];
    bool meets = !(recipe->opcode->properties & IR_UNSYNCED);
    unsigned word = (unsigned)recipe->variant & ~(unsigned)WHOLE_WARP;
    if (meets)
        find_partners(recipe, false);
    recipe_add(recipe, "SHFL.%s %s, %%0, %%2, ", capitals(mode).text, recipe->present & 2 ? "%1" : "PT");
    if (word)
        recipe_add(recipe, "0x%x, 0x%x;", word >> 16 & 0x1f, word & 0xffff);
    else
        recipe_add(recipe, "%%3, %%4;");
    if (!meets || recipe->in_routine)
        return;
    if (word)
        recipe_add(recipe, "MOV t1, 0x%x;", word);
    else
        recipe_add(recipe, "PRMT t1, %%4, 0x5410, %%3;");
    call_if_apart(recipe, "meet_shuffle_%s, %%0, %%2, t1, %%5;", ir_modifiers[mode].name);
}

/* ---- vote, match and elect ---- */

/* Narrows `lanes`, a set of active lanes, to the members, and adds those in the absent members' own sets. */
static void gather_lanes(struct recipe_text *recipe, const char *result, const char *lanes)
{
    unsigned members = ir_members_operand(recipe->opcode);
    recipe_add(recipe, "LOP3.LUT %s, %s, %%%u, RZ, 0xc0, !PT;", result, lanes, members);
    call_if_apart(recipe, "meet_ballot, %s, %s, %%%u;", result, lanes, members);
}

static void vote_among_active(struct recipe_text *recipe, enum ir_modifier mode)
{
    if (mode == IR_MOD_BALLOT)
        recipe_add(recipe, "VOTE.ANY %%0, PT, %%1;");
    else
        recipe_add(recipe, "VOTE.%s %%0, %%1;", mode == IR_MOD_UNI ? "EQ" : capitals(mode).text);
}

static void take_ballot(struct recipe_text *recipe, const char *result, const char *predicate)
{
    find_partners(recipe, false);
    recipe_add(recipe, "VOTE.ANY t1, PT, %s;", predicate);
    gather_lanes(recipe, result, "t1");
}

/* Every mode comes from ballots, so that tiles with different masks can share one instruction. */
void recipe_vote(struct recipe_text *recipe)
{
    enum ir_modifier mode = recipe->opcode->choice[IR_GROUP_MODE];
    if (recipe->opcode->properties & IR_UNSYNCED) {
        vote_among_active(recipe, mode);
        return;
    }
    if (mode != IR_MOD_ALL)
        take_ballot(recipe, mode == IR_MOD_BALLOT ? "%0" : "t3", "%1");
    if (mode == IR_MOD_ALL || mode == IR_MOD_UNI)
        take_ballot(recipe, "t4", "!%1");
    if (mode == IR_MOD_ANY)
        recipe_add(recipe, "ISETP.NE.U32.AND %%0, PT, t3, RZ, PT;");
    else if (mode == IR_MOD_ALL)
        recipe_add(recipe, "ISETP.EQ.U32.AND %%0, PT, t4, RZ, PT;");
    else if (mode == IR_MOD_UNI)
        recipe_add(recipe, "ISETP.EQ.U32.AND p1, PT, t3, RZ, PT; ISETP.EQ.U32.OR %%0, PT, t4, RZ, p1;");
}

void recipe_match(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    unsigned members = ir_members_operand(opcode), value = members - 1, bits = ir_types[opcode->type].bits;
    bool all = ir_has(opcode, IR_MOD_ALL);
    find_partners(recipe, all);
    recipe_add(recipe, "MATCH.ANY%s t1, %%%u; LOP3.LUT %s, t1, %%%u, RZ, 0xc0, !PT;", bits == 64 ? ".U64" : "", value,
               all ? "t2" : "%0", members);
    if (all)
        recipe_add(recipe, "LOP3.LUT p1, RZ, t0, %%%u, t1, 0x40, !PT; SEL %%0, RZ, t2, p1;", members);
    call_if_apart(recipe, "meet_match_%s_b%u, %%0, %%%u, %%%u;", all ? "all" : "any", bits, value, members);
    if (all)
        recipe_add(recipe, "ISETP.NE.U32.AND %%1, PT, %%0, RZ, PT;");
}

/* The lowest member wins. */
void recipe_elect(struct recipe_text *recipe)
{
    find_partners(recipe, true);
    gather_lanes(recipe, "t1", "t0");
    recipe_add(recipe, "IADD3 t2, t1, -0x1, RZ; LOP3.LUT t3, t2, t1, RZ, 0x30, !PT; POPC %%0, t3;"
                       "S2R t4, SR_LTMASK; ISETP.EQ.U32.AND %%1, PT, t3, t4, PT;");
}

/* ---- redux ---- */

static unsigned identity_of(const struct ir_opcode *opcode)
{
    bool is_signed = opcode->type == IR_S32;
    switch (opcode->choice[IR_GROUP_OPERATION]) {
    case IR_MOD_AND: return UINT32_MAX;
    case IR_MOD_MIN: return is_signed ? INT32_MAX : UINT32_MAX;
    case IR_MOD_MAX: return is_signed ? 1U << 31 : 0;
    default: return 0;
    }
}

void recipe_reduce_active(struct recipe_text *recipe, const char *source)
{
    enum ir_modifier operation = recipe->opcode->choice[IR_GROUP_OPERATION];
    recipe_add(recipe, "REDUX");
    if (operation != IR_MOD_AND)
        recipe_add(recipe, ".%s", operation == IR_MOD_ADD ? "SUM" : capitals(operation).text);
    recipe_add(recipe, "%s UR6, %s;", recipe->opcode->type == IR_S32 ? ".S32" : "", source);
}

/* REDUX takes in every active lane, so those must be exactly the members. The routine gives each mask a turn, in which
 * the other lanes stay active and offer the identity. */
void recipe_reduce(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    recipe->traits |= RECIPE_RIGID;
    if (recipe->in_routine) {
        recipe_add(recipe, "WARPSYNC %%2; MOV t0, %%2; L0: REDUX.MAX UR6, t0; ISETP.EQ.U32.AND p0, PT, t0, UR6, PT;");
        recipe_add(recipe, "SEL t1, %%1, 0x%x, p0;", identity_of(opcode));
        recipe_reduce_active(recipe, "t1");
        recipe_add(recipe, "@p0 MOV %%0, UR6; @p0 MOV t0, RZ; ISETP.NE.U32.AND p0, PT, t0, RZ, PT;"
                           "VOTE.ANY p0, p0; @p0 BRA L0;");
        return;
    }
    if (tests_mask(recipe))
        recipe_add(recipe, "VOTE.ANY t0, PT, PT; ISETP.NE.U32.AND p0, PT, t0, %%2, PT;");
    recipe_reduce_active(recipe, "%1");
    recipe_add(recipe, "MOV %%0, UR6;");
    call_if_apart(recipe, "meet_reduce_%s_%s, %%0, %%1, %%2;", ir_modifiers[opcode->choice[IR_GROUP_OPERATION]].name,
                  ir_types[opcode->type].name);
}

/* ---- bar and barrier ---- */

enum { BARRIER_KNOWN = 1 << 4, COUNT_KNOWN = 1 << 5, COUNT_SHIFT = 16, MAX_COUNT = 0xfff };

static unsigned barrier_operand(const struct ir_opcode *opcode)
{
    return ir_has(opcode, IR_MOD_RED) ? 1 : 0;
}

/* The barrier's number and the count of threads, where BAR has them in a register, with a flag for each that is known.
 */
uint64_t recipe_barrier_variant(const struct recipe_operands *operands)
{
    unsigned barrier = barrier_operand(operands->opcode);
    uint64_t variant = 0;
    if (ir_has(operands->opcode, IR_MOD_WARP))
        return recipe_members_variant(operands);
    if (operands->known >> barrier & 1)
        variant |= BARRIER_KNOWN | (operands->constants[barrier] & 0xf);
    if (operands->known >> (barrier + 1) & 1)
        variant |= COUNT_KNOWN | (operands->constants[barrier + 1] & MAX_COUNT) << COUNT_SHIFT;
    return variant;
}

struct barrier {
    struct recipe_name number, count; /* The count is empty for the whole block. */
    const char *kind;                 /* As PTX spells it. */
};

static struct recipe_name barrier_source(bool is_known, unsigned value, unsigned operand)
{
    struct recipe_name name;
    snprintf(name.text, sizeof name.text, is_known ? "0x%x" : "%%%u", is_known ? value : operand);
    return name;
}

static void write_barrier(struct recipe_text *recipe, const struct barrier *barrier, const char *guard)
{
    const struct ir_opcode *opcode = recipe->opcode;
    bool share_register = *barrier->count.text && !(recipe->variant & (BARRIER_KNOWN | COUNT_KNOWN));
    if (share_register)
        recipe_add(recipe, "SHF.L.U32 t1, %s, 0x10, RZ; LOP3.LUT t2, t1, 0xf, %s, 0xf8, !PT;", barrier->count.text,
                   barrier->number.text);
    if (ir_has(opcode, IR_MOD_RED))
        recipe_add(recipe, "%sBAR.RED.%s.DEFER_BLOCKING ", guard, capitals(opcode->choice[IR_GROUP_OPERATION]).text);
    else
        recipe_add(recipe, "%sBAR.%s ", guard, ir_has(opcode, IR_MOD_ARRIVE) ? "ARV" : "SYNC.DEFER_BLOCKING");
    if (share_register)
        recipe_add(recipe, "t2, t2");
    else
        recipe_add(recipe, "%s%s%s", barrier->number.text, *barrier->count.text ? ", " : "", barrier->count.text);
    recipe_add(recipe, ir_has(opcode, IR_MOD_RED) ? ", %%3;" : ";");
}

static void aligned_barrier(struct recipe_text *recipe, const struct barrier *barrier)
{
    recipe_add(recipe, "WARPSYNC.ALL;");
    write_barrier(recipe, barrier, "");
    if (ir_has(recipe->opcode, IR_MOD_RED))
        recipe_add(recipe, recipe->opcode->type == IR_PRED ? "B2R.RESULT RZ, %%0;" : "B2R.RESULT %%0;");
}

/* A count of 0 stands for the whole block. */
static void unaligned_barrier(struct recipe_text *recipe, const struct barrier *barrier)
{
    bool reduces = ir_has(recipe->opcode, IR_MOD_RED), gives_predicate = reduces && recipe->opcode->type == IR_PRED;
    const char *result = !reduces ? "RZ" : gives_predicate ? "t6" : "%0";
    recipe_add(recipe, "VOTE.ANY t0, PT, PT; ISETP.NE.U32.AND p0, PT, t0, -0x1, PT;");
    write_barrier(recipe, barrier, "@!p0 ");
    if (reduces)
        recipe_add(recipe, "%s SEL t5, RZ, 0x1, %%3;",
                   gives_predicate ? "@!p0 B2R.RESULT RZ, p1; SEL t6, RZ, 0x1, !p1;" : "@!p0 B2R.RESULT %0;");
    recipe_add(recipe, "MOV t3, %s; MOV t4, %s;", barrier->number.text,
               *barrier->count.text ? barrier->count.text : "RZ");
    recipe_add(recipe, "@p0 ROUTINE meet_barrier_%s, %s, t3, t4%s;", barrier->kind, result, reduces ? ", t5" : "");
    if (gives_predicate)
        recipe_add(recipe, "ISETP.NE.U32.AND %%0, PT, t6, RZ, PT;");
}

void recipe_barrier(struct recipe_text *recipe)
{
    const struct ir_opcode *opcode = recipe->opcode;
    recipe->traits |= RECIPE_ORDERED;
    if (ir_has(opcode, IR_MOD_WARP)) {
        find_partners(recipe, false);
        call_if_apart(recipe, "meet_warp, RZ, %%0;");
        return;
    }
    unsigned first = barrier_operand(opcode), variant = (unsigned)recipe->variant;
    struct barrier barrier = {
        .number = barrier_source(variant & BARRIER_KNOWN, variant & 0xf, first),
        .kind = first                           ? ir_modifiers[opcode->choice[IR_GROUP_OPERATION]].name
                : ir_has(opcode, IR_MOD_ARRIVE) ? "arrive"
                                                : "sync",
    };
    if (recipe->present >> (first + 1) & 1)
        barrier.count = barrier_source(variant & COUNT_KNOWN, variant >> COUNT_SHIFT, first + 1);
    if (opcode->op == IR_OP_BAR || ir_has(opcode, IR_MOD_ALIGNED))
        aligned_barrier(recipe, &barrier);
    else
        unaligned_barrier(recipe, &barrier);
}

/* ---- The routines ---- */

#define ONE_WORD ".reg .b32 a"
#define TWO_WORDS ".reg .b32 a, .reg .b32 b"
#define THREE_WORDS ".reg .b32 a, .reg .b32 b, .reg .b32 c"
#define SHUFFLE(mode)                                                                                  \
    {                                                                                                  \
        "shuffle_" #mode, THREE_WORDS, "shr.u32 t, b, 16; shfl.sync." #mode ".b32 result, a, t, b, c;" \
    }
#define MATCH(mode, type)                                                                                          \
    {                                                                                                              \
        "match_" #mode "_" #type, ".reg ." #type " a, .reg .b32 b", "match." #mode ".sync." #type " result, a, b;" \
    }
#define REDUCE(operation, type)                                                                        \
    {                                                                                                  \
        "reduce_" #operation "_" #type, TWO_WORDS, "redux.sync." #operation "." #type " result, a, b;" \
    }
#define BARRIER(kind)                                                         \
    {                                                                         \
        "barrier_" #kind, TWO_WORDS, "bar." #kind " a, b; mov.b32 result, 0;" \
    }
#define VOTING_BARRIER(operation)                                          \
    {                                                                      \
        "barrier_" #operation, THREE_WORDS,                                \
            "setp.eq.u32 p, c, 0; bar.red." #operation ".pred p, a, b, p;" \
            "selp.u32 result, 1, 0, p;"                                    \
    }

static const struct {
    const char *name, *parameters, *body;
} routines[] = {
    SHUFFLE(up),
    SHUFFLE(down),
    SHUFFLE(bfly),
    SHUFFLE(idx),
    {"ballot", TWO_WORDS,
     "mov.u32 t, %lanemask_eq; and.b32 t, t, a; setp.ne.u32 p, t, 0; vote.sync.ballot.b32 result, p, b;"},
    MATCH(any, b32),
    MATCH(any, b64),
    MATCH(all, b32),
    MATCH(all, b64),
    REDUCE(add, u32),
    REDUCE(min, u32),
    REDUCE(max, u32),
    REDUCE(add, s32),
    REDUCE(min, s32),
    REDUCE(max, s32),
    REDUCE(and, b32),
    REDUCE(or, b32),
    REDUCE(xor, b32),
    {"warp", ONE_WORD, "bar.warp.sync a; mov.b32 result, 0;"},
    BARRIER(sync),
    BARRIER(arrive),
    VOTING_BARRIER(and),
    VOTING_BARRIER(or),
    {"barrier_popc", THREE_WORDS, "setp.eq.u32 p, c, 0; bar.red.popc.u32 result, a, b, p;"},
};

bool recipe_meeting_routine(const char *name, struct text *ptx)
{
    static const char prefix[] = "meet_";
    if (strncmp(name, prefix, sizeof prefix - 1) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(routines); i++) {
        if (strcmp(name + sizeof prefix - 1, routines[i].name) != 0)
            continue;
        text_format(ptx,
                    ".version 8.0\n.target sm_90\n.address_size 64\n"
                    ".func (.reg .b32 result) %s(%s)\n{\n.reg .b32 t;\n.reg .pred p;\n%s\nret;\n}\n",
                    name, routines[i].parameters, routines[i].body);
        return true;
    }
    return false;
}
