/* The writers behind recipe_for_effect, and what they share. */
#ifndef PTXLAB_QUICK_RECIPES_EFFECTS_H
#define PTXLAB_QUICK_RECIPES_EFFECTS_H

#include "quick/recipes/recipes.h"

/* effects.c */
void recipe_trap(struct recipe_text *recipe);

/* memory.c */
void recipe_load(struct recipe_text *recipe);
void recipe_store(struct recipe_text *recipe);
void recipe_prefetch(struct recipe_text *recipe);
void recipe_copy_async(struct recipe_text *recipe);
uint64_t recipe_copy_async_variant(const struct recipe_operands *operands);

/* The bytes that one access moves. */
static inline unsigned recipe_access_bytes(const struct ir_opcode *opcode)
{
    return ir_types[opcode->type].bits / 8U * opcode->vector;
}

/* A vector of elements under 32 bits has a register for each, but travels to and from memory packed. */
static inline bool recipe_is_packed(const struct ir_opcode *opcode)
{
    return opcode->vector > 1 && ir_types[opcode->type].bits < 32;
}

/* The name of a temporary, or of an operand, or of one of their words. */
struct recipe_name {
    char text[16];
};

/* Gives the name of a group that holds the operand as memory does. That is temporary 0 if it had to be packed. */
struct recipe_name recipe_pack(struct recipe_text *recipe, unsigned operand);
/* Gives the name to load operand 0 into, which is temporary 1 if recipe_unpack then has work to do. */
struct recipe_name recipe_unpacking_source(const struct ir_opcode *opcode);
void recipe_unpack(struct recipe_text *recipe);

/* ordering.c */
void recipe_fence(struct recipe_text *recipe);
/* What goes before and after an access, by its order and scope. Often that is nothing. */
void recipe_before_access(struct recipe_text *recipe);
void recipe_after_access(struct recipe_text *recipe);
/* Both releases and acquires, for the block's threads. */
void recipe_fence_block(struct recipe_text *recipe);
/* ".STRONG.GPU" or its like, for an access with a scope. */
const char *recipe_strength(const struct ir_opcode *opcode);
void recipe_pad_shared_queue(struct recipe_text *recipe);

/* atomics.c */
void recipe_atomic(struct recipe_text *recipe);
uint64_t recipe_atomic_variant(const struct recipe_operands *operands);

/* matrices.c */
void recipe_multiply_matrices(struct recipe_text *recipe);
void recipe_move_matrices(struct recipe_text *recipe);

/* mbarriers.c */
void recipe_mbarrier_init(struct recipe_text *recipe);
void recipe_mbarrier_invalidate(struct recipe_text *recipe);
void recipe_mbarrier_arrive(struct recipe_text *recipe);
void recipe_mbarrier_test(struct recipe_text *recipe);
void recipe_mbarrier_count(struct recipe_text *recipe);
void recipe_mbarrier_await_copies(struct recipe_text *recipe);

/* spaces.c */
void recipe_convert_address(struct recipe_text *recipe);
void recipe_test_space(struct recipe_text *recipe);
/* For an address in .param: sets p0 if it is a kernel's, and t2 to its offset among the parameters. Otherwise it is a
 * function's, which is a local address. */
void recipe_classify_parameter(struct recipe_text *recipe, const char *address);

/* collectives.c */
uint64_t recipe_members_variant(const struct recipe_operands *operands);
void recipe_barrier(struct recipe_text *recipe);
uint64_t recipe_barrier_variant(const struct recipe_operands *operands);
void recipe_shuffle(struct recipe_text *recipe);
uint64_t recipe_shuffle_variant(const struct recipe_operands *operands);
void recipe_vote(struct recipe_text *recipe);
void recipe_match(struct recipe_text *recipe);
void recipe_reduce(struct recipe_text *recipe);
/* Applies the opcode's operation to a word of each active lane, into UR6. */
void recipe_reduce_active(struct recipe_text *recipe, const char *source);
void recipe_elect(struct recipe_text *recipe);

#endif
