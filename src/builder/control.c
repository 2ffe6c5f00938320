/* Labels and jumps, and the ifs and loops that are made of them. */
#include "builder/builder.h"

static bool is_sound(const ptxl_builder *b)
{
    return b && !b->mistake.status;
}

static bool accepts_label(ptxl_builder *b, ptxl_label label)
{
    if (is_sound(b) && label.id - 1 >= b->pools.labels.count)
        builder_refuse(b, PTXL_ERROR_ARGUMENT, "a label is not one of this builder's");
    return is_sound(b);
}

ptxl_label ptxl_build_label(ptxl_builder *b)
{
    if (!is_sound(b) || !builder_fits(b, ARRAY_PUSH(&b->pools.labels, (struct ir_label){.instruction = IR_NO_INDEX})))
        return (ptxl_label){0};
    return (ptxl_label){b->pools.labels.count};
}

void ptxl_build_put_label(ptxl_builder *b, ptxl_label label)
{
    if (!accepts_label(b, label))
        return;
    struct ir_label *place = &b->pools.labels.items[label.id - 1];
    if (place->instruction != IR_NO_INDEX)
        builder_refuse(b, PTXL_ERROR_ARGUMENT, "label %u was put in two places", label.id);
    place->instruction = b->pools.instructions.count;
    builder_fits(b, ARRAY_PUSH(&b->placed_labels, label.id - 1));
}

static void jump(ptxl_builder *b, struct guard guard, ptxl_label label)
{
    if (accepts_label(b, label))
        builder_emit(b, builder_opcode(b, b->uniform ? "bra.uni" : "bra", IR_NONE, IR_NONE), guard,
                     &(struct ir_operand){.kind = IR_OPERAND_LABEL, .index = label.id - 1}, 1);
}

void ptxl_build_jump(ptxl_builder *b, ptxl_label label)
{
    jump(b, (struct guard){0}, label);
}

void ptxl_build_jump_if(ptxl_builder *b, ptxl_value condition, ptxl_label label)
{
    if (builder_accepts_as(b, condition, PTXL_BOOL, "a jump"))
        jump(b, (struct guard){.condition = condition}, label);
}

void ptxl_build_switch(ptxl_builder *b, ptxl_value index, const ptxl_label *labels, size_t count)
{
    if (!builder_accepts_as(b, index, PTXL_U32, "switch"))
        return;
    if (!labels || count == 0 || count > MAX_VALUES) {
        builder_refuse(b, PTXL_ERROR_ARGUMENT, "switch needs from 1 to %d labels", MAX_VALUES);
        return;
    }
    uint32_t *targets = ARENA_NEW(&b->arena, uint32_t, count);
    struct ir_operand table = {.kind = IR_OPERAND_TABLE, .index = b->pools.branch_tables.count};
    if (!builder_fits(b, targets && ARRAY_PUSH(&b->pools.branch_tables,
                                               (struct ir_branch_table){.labels = targets, .count = (uint32_t)count})))
        return;
    for (size_t i = 0; i < count && accepts_label(b, labels[i]); i++)
        targets[i] = labels[i].id - 1;
    struct ir_operand operands[] = {builder_operand(builder_in_register(b, index)), table};
    builder_emit(b, builder_opcode(b, b->uniform ? "brx.idx.uni" : "brx.idx", IR_NONE, IR_NONE), (struct guard){0},
                 operands, 2);
}

void ptxl_build_return(ptxl_builder *b)
{
    if (is_sound(b))
        builder_emit(b, builder_opcode(b, "ret", IR_NONE, IR_NONE), (struct guard){0}, NULL, 0);
}

void ptxl_build_if(ptxl_builder *b, ptxl_value condition)
{
    if (!builder_accepts_as(b, condition, PTXL_BOOL, "if"))
        return;
    struct block block = {.kind = BLOCK_IF, .end = ptxl_build_label(b)};
    builder_fits(b, ARRAY_PUSH(&b->blocks, block));
    jump(b, (struct guard){condition, true}, block.end);
}

void ptxl_build_else(ptxl_builder *b)
{
    if (!is_sound(b))
        return;
    if (!b->blocks.count || b->blocks.items[b->blocks.count - 1].kind != BLOCK_IF) {
        builder_refuse(b, PTXL_ERROR_ARGUMENT, "there is no open if for this else");
        return;
    }
    struct block *block = &b->blocks.items[b->blocks.count - 1];
    ptxl_label otherwise = block->end;
    *block = (struct block){.kind = BLOCK_ELSE, .end = ptxl_build_label(b)};
    ptxl_build_jump(b, block->end);
    ptxl_build_put_label(b, otherwise);
}

void ptxl_build_loop(ptxl_builder *b)
{
    if (!is_sound(b))
        return;
    ptxl_label start = ptxl_build_label(b), end = ptxl_build_label(b);
    builder_fits(b, ARRAY_PUSH(&b->blocks, (struct block){BLOCK_LOOP, start, end}));
    ptxl_build_put_label(b, start);
}

void ptxl_build_break_if(ptxl_builder *b, ptxl_value condition)
{
    if (!is_sound(b))
        return;
    uint32_t depth = b->blocks.count;
    while (depth && b->blocks.items[depth - 1].kind != BLOCK_LOOP)
        depth--;
    if (depth)
        ptxl_build_jump_if(b, condition, b->blocks.items[depth - 1].end);
    else
        builder_refuse(b, PTXL_ERROR_ARGUMENT, "there is no open loop to break out of");
}

void ptxl_build_end(ptxl_builder *b)
{
    if (!is_sound(b))
        return;
    if (!b->blocks.count) {
        builder_refuse(b, PTXL_ERROR_ARGUMENT, "there is no open if or loop to end");
        return;
    }
    struct block block = b->blocks.items[--b->blocks.count];
    if (block.kind == BLOCK_LOOP)
        ptxl_build_jump(b, block.start);
    ptxl_build_put_label(b, block.end);
}
