/* The PTX that stands for a block. ptxas never puts a performance event under a guard, so the markers stay together in
 * straight code, and fences keep the program's own memory accesses out.
 *
 * Their base comes from an atomic exchange at a reading of the clock. ptxas can neither fold nor share that, and must
 * take it to differ between threads. Otherwise it would take the block's outputs to be the same across a warp. */
#include "splice/block.h"

/* Each operand crosses in registers of its own, $sassK and for 128 bits $sassKh. */
static void put_copy(const struct binding *binding, uint32_t index, bool inward, struct text *ptx)
{
    unsigned bits = ir_types[binding->type].bits;
    if (binding->type == IR_PRED && inward)
        text_format(ptx, " selp.b32 $sass%u, 1, 0, %%%u;", index, index);
    else if (binding->type == IR_PRED)
        text_format(ptx, " setp.ne.b32 %%%u, $sass%u, 0;", index, index);
    else if (bits < 32 && inward)
        text_format(ptx, bits == 16 ? " mov.b32 $sass%u, {%%%u, 0};" : " cvt.u32.u8 $sass%u, %%%u;", index, index);
    else if (bits < 32)
        text_format(ptx, bits == 16 ? " mov.b32 {%%%u, _}, $sass%u;" : " cvt.u8.u32 %%%u, $sass%u;", index, index);
    else if (bits == 128)
        text_format(ptx, inward ? " mov.b128 {$sass%u, $sass%uh}, %%%u;" : " mov.b128 %%%u, {$sass%u, $sass%uh};",
                    index, index, index);
    else
        text_format(ptx, inward ? " mov.b%u $sass%u, %%%u;" : " mov.b%u %%%u, $sass%u;", bits, index, index);
}

static void put_value(const struct block *block, uint32_t binding, struct text *ptx)
{
    if (binding == IR_NO_INDEX)
        text_put(ptx, "$sass");
    else
        text_format(ptx, block->bindings[binding].words == 4 ? "{$sass%u, $sass%uh}" : "$sass%u", binding, binding);
}

static void put_marker(const struct block *block, uint32_t index, struct text *ptx)
{
    struct marker marker = block->markers[index];
    unsigned words = marker.binding == IR_NO_INDEX ? 1 : block->bindings[marker.binding].words;
    unsigned offset = MARKER_OFFSET + index * MARKER_STEP;
    const char *type = words == 1 ? "b32" : words == 2 ? "b64" : "v2.b64";
    if (marker.kind == MARKER_TAKE) {
        text_format(ptx, " ld.volatile.shared.%s ", type);
        put_value(block, marker.binding, ptx);
        text_format(ptx, ", [$sass+%u];", offset);
    } else {
        text_format(ptx, " st.volatile.shared.%s [$sass+%u], ", type, offset);
        put_value(block, marker.binding, ptx);
        text_put(ptx, ";");
    }
}

void block_put_markers(const struct block *block, uint32_t number, struct text *ptx)
{
    text_put(ptx, "{ .reg .b32 $sass;");
    for (uint32_t i = 0; i < block->binding_count; i++) {
        text_format(ptx, " .reg .b%u $sass%u, $sass%uh;", block->bindings[i].words == 1 ? 32 : 64, i, i);
        if (block->bindings[i].is_input)
            put_copy(&block->bindings[i], i, true, ptx);
    }
    text_format(ptx, " pmevent.mask %u; mov.u32 $sass, %%%%clock;", EVENT_BEGIN | number);
    text_format(ptx, " atom.shared.exch.b32 $sass, [$sass+%u], 0;", BASE_OFFSET);
    text_put(ptx, block->orders_memory ? " fence.acq_rel.cta;" : "");
    for (uint32_t i = 0; i < block->marker_count; i++)
        put_marker(block, i, ptx);
    text_put(ptx, block->orders_memory ? " fence.acq_rel.cta;" : "");
    text_format(ptx, " pmevent.mask %u;", EVENT_END | number);
    for (uint32_t i = 0; i < block->binding_count; i++)
        if (block->bindings[i].is_output)
            put_copy(&block->bindings[i], i, false, ptx);
    text_put(ptx, " }");
}
