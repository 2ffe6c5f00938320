/* The tops and ends of blocks: jumps, reconvergence, and the moves that make paths agree. */
#include "quick/allocator.h"

#include <stdlib.h>

static bool is_live_at(const struct allocator *allocator, const struct value *value, uint32_t index)
{
    const struct block *blocks = allocator->code->blocks.items;
    return value->end >= blocks[index].first && value->block < index &&
           (value->flags & VALUE_VARIABLE || index < blocks[value->block].dominates_until);
}

static uint32_t label_in(struct allocator *allocator, uint32_t *label)
{
    return *label ? *label : (*label = sass_stream_label(allocator->stream));
}

/* ---- What is where at the top of a block ---- */

static void record_entry(struct allocator *allocator, uint32_t index)
{
    const struct block *block = &allocator->code->blocks.items[index];
    struct entry *entry = &allocator->entries[index];
    bool has_other_edges = block->forward_count > 1 || block->loop_last;
    struct resident residents[REGISTER_COUNT];
    FOR_EACH_RESIDENT(home, allocator)
    {
        const struct value *value = &allocator->values[allocator->owners[home]];
        /* Another path may have changed a variable, and it would be a pity to make that path store it. */
        if (is_live_at(allocator, value, index))
            residents[entry->count++] =
                (struct resident){allocator->owners[home], (uint16_t)home,
                                  allocator->is_saved[home] && !(has_other_edges && value->flags & VALUE_VARIABLE)};
    }
    entry->residents = malloc((entry->count + 1) * sizeof *residents);
    if (quick_had_memory(allocator->compiler, entry->residents))
        __builtin_memcpy(entry->residents, residents, entry->count * sizeof *residents);
    else
        entry->count = 0;
    entry->is_reached = true;
}

static void restore_entry(struct allocator *allocator, const struct entry *entry)
{
    quick_clear_registers(allocator);
    for (const struct resident *resident = entry->residents; resident < entry->residents + entry->count; resident++) {
        occupy(allocator, resident->value, resident->home);
        allocator->is_saved[resident->home] = resident->is_saved;
    }
}

static void release_dead(struct allocator *allocator, uint32_t index)
{
    FOR_EACH_RESIDENT(home, allocator)
    if (!is_live_at(allocator, &allocator->values[allocator->owners[home]], index))
        release(allocator, &allocator->values[allocator->owners[home]]);
}

/* Where a loop needs more registers than there are, what it does not use is stored once, before it. */
static void clear_way_for_loop(struct allocator *allocator, uint32_t header)
{
    const struct block *blocks = allocator->code->blocks.items;
    if (blocks[header].pressure + LINK_REGISTER <= allocator->limit)
        return;
    FOR_EACH_RESIDENT(home, allocator)
    {
        const struct value *value = &allocator->values[allocator->owners[home]];
        if (home < PREDICATE_BASE && is_live_at(allocator, value, header) &&
            value->upcoming >= blocks[blocks[header].loop_last].end)
            quick_spill(allocator, allocator->owners[home]);
    }
}

bool quick_enter_block(struct allocator *allocator, bool falls_in)
{
    uint32_t index = allocator->block;
    const struct block *block = &allocator->code->blocks.items[index];
    struct entry *entry = &allocator->entries[index];
    if (!falls_in && !entry->is_reached)
        return false;
    if (falls_in)
        release_dead(allocator, index);
    else
        restore_entry(allocator, entry);
    if (entry->join_label)
        sass_stream_place(allocator->stream, entry->join_label);
    if (block->converges)
        PUT(allocator, BUILTIN_CONVERGE + block->barrier, 0, 0);
    if (block->converges && block->has_escapes) {
        sass_stream_place(allocator->stream, label_in(allocator, &entry->met_label));
        sass_stream_put_detour(allocator->stream, &quick_builtin(allocator->compiler, BUILTIN_BRANCH)->machine,
                               (uint32_t[]){ESCAPING}, label_in(allocator, &entry->sorting_label));
    } else if (entry->met_label) {
        sass_stream_place(allocator->stream, entry->met_label);
    }
    free(entry->residents);
    entry->residents = NULL;
    /* Backward edges have their own idea of the top, after any storing that only the way in has to do. */
    if (block->loop_last) {
        clear_way_for_loop(allocator, index);
        entry->count = 0;
        record_entry(allocator, index);
        restore_entry(allocator, entry);
    }
    if (block->loop_last)
        sass_stream_place(allocator->stream, label_in(allocator, &entry->body_label));
    if (block->yields)
        PUT(allocator, BUILTIN_YIELD, 0, 0);
    return true;
}

/* ---- Edges ---- */

struct edge {
    uint32_t to;
    struct shuffle shuffle;
    unsigned store_count;
    uint32_t stores[REGISTER_COUNT];
    bool sets_predicates;
};

static void plan_edge(struct allocator *allocator, uint32_t to, struct edge *edge)
{
    const struct entry *entry = &allocator->entries[to];
    edge->to = to;
    edge->store_count = edge->shuffle.move_count = edge->shuffle.load_count = 0;
    edge->sets_predicates = false;
    if (allocator->code->blocks.items[to].only_exits)
        return;
    if (!entry->is_reached) {
        record_entry(allocator, to);
        return;
    }
    struct register_mask kept = {{0}};
    for (const struct resident *resident = entry->residents; resident < entry->residents + entry->count; resident++) {
        const struct value *value = &allocator->values[resident->value];
        bool is_here = is_resident(allocator, resident->value);
        if (is_here && !resident->is_saved)
            mask_add(&kept, value->home, 1);
        if (is_here && value->home == resident->home)
            continue;
        quick_shuffle_in(allocator, &edge->shuffle, resident->home, resident->value << TERM_VALUE_SHIFT, value->width);
        edge->sets_predicates |= resident->home >= PREDICATE_BASE;
    }
    FOR_EACH_RESIDENT(home, allocator)
    if (!allocator->is_saved[home] && !mask_has(&kept, (unsigned)home, 1) &&
        is_live_at(allocator, &allocator->values[allocator->owners[home]], to))
        edge->stores[edge->store_count++] = allocator->owners[home];
}

static bool escapes(const struct allocator *allocator, uint32_t to)
{
    uint32_t region = allocator->code->blocks.items[allocator->block].region;
    return region && to > region;
}

static bool has_work(const struct allocator *allocator, const struct edge *edge)
{
    return edge->store_count || edge->shuffle.move_count || edge->shuffle.load_count || escapes(allocator, edge->to);
}

static void do_edge(struct allocator *allocator, struct edge *edge, uint32_t guard)
{
    allocator->guard = guard;
    for (unsigned i = 0; i < edge->store_count; i++) {
        const struct value *value = &allocator->values[edge->stores[i]];
        quick_store(allocator, quick_slot_of(allocator, edge->stores[i]), value->home, value->width);
    }
    quick_shuffle(allocator, &edge->shuffle);
    allocator->guard = ALWAYS;
}

static uint32_t label_for(struct allocator *allocator, uint32_t to)
{
    struct entry *entry = &allocator->entries[to];
    return label_in(allocator, to > allocator->block ? &entry->join_label : &entry->body_label);
}

static void jump_directly(struct allocator *allocator, uint32_t to, uint32_t guard)
{
    if (allocator->code->blocks.items[to].only_exits)
        quick_put_machine(
            allocator, quick_builtin(allocator->compiler, guard == ALWAYS ? BUILTIN_EXIT : BUILTIN_EXIT_IF), &guard, 0);
    else
        PUT_LABEL(allocator, guard == ALWAYS ? BUILTIN_JUMP : BUILTIN_BRANCH, label_for(allocator, to), guard);
}

/* The registers are as the target wants them already, and nothing at a join touches them. */
static void escape(struct allocator *allocator, uint32_t to, uint32_t guard)
{
    const struct block *blocks = allocator->code->blocks.items;
    uint32_t first = blocks[allocator->block].region, last = first;
    while (blocks[last].outer_region && to > blocks[last].outer_region)
        label_for(allocator, last = blocks[last].outer_region);
    struct escape escape = {to, allocator->entries[last].last_escape};
    if (allocator->entries[to].escaped_from != last &&
        quick_had_memory(allocator->compiler, ARRAY_PUSH(&allocator->escapes, escape))) {
        allocator->entries[to].escaped_from = last;
        allocator->entries[last].last_escape = allocator->escapes.count;
    }
    if (!blocks[to].only_exits)
        label_for(allocator, to);
    PUT(allocator, BUILTIN_SET_IF, to, SCRATCH_REGISTER, guard);
    PUT(allocator, BUILTIN_MOVE_PREDICATE, 0, ESCAPING, guard, ALWAYS);
    jump_directly(allocator, first, guard);
}

static void jump(struct allocator *allocator, uint32_t to, uint32_t guard)
{
    (escapes(allocator, to) ? escape : jump_directly)(allocator, to, guard);
}

void quick_clear_escaping(struct allocator *allocator)
{
    if (!allocator->code->has_escapes)
        return;
    quick_move(allocator, PREDICATE_BASE + ESCAPING, ALWAYS | SASS_FILL_NEGATED);
    mask_add(&allocator->used, PREDICATE_BASE + ESCAPING, 1);
}

void quick_sort_escapes(struct allocator *allocator)
{
    allocator->block = 0;
    for (uint32_t join = 0; allocator->code->has_escapes && join < allocator->code->blocks.count; join++) {
        const struct entry *entry = &allocator->entries[join];
        uint32_t outer = allocator->code->blocks.items[join].outer_region;
        if (!entry->sorting_label)
            continue;
        sass_stream_place(allocator->stream, entry->sorting_label);
        for (uint32_t at = entry->last_escape; at; at = allocator->escapes.items[at - 1].previous) {
            PUT(allocator, BUILTIN_DIFFERS, allocator->escapes.items[at - 1].to, ESCAPING, SCRATCH_REGISTER);
            jump_directly(allocator, allocator->escapes.items[at - 1].to, ESCAPING | SASS_FILL_NEGATED);
        }
        /* Unless some escape passes through the region around it, no thread gets this far. */
        jump_directly(allocator, outer && allocator->entries[outer].join_label ? outer : join, ALWAYS);
    }
}

static void branch(struct allocator *allocator, uint32_t to, uint32_t guard)
{
    struct edge edge;
    plan_edge(allocator, to, &edge);
    if (!edge.sets_predicates) {
        do_edge(allocator, &edge, guard);
        jump(allocator, to, guard);
        return;
    }
    uint32_t otherwise = sass_stream_label(allocator->stream);
    PUT_LABEL(allocator, BUILTIN_BRANCH, otherwise, guard ^ SASS_FILL_NEGATED);
    do_edge(allocator, &edge, ALWAYS);
    jump(allocator, to, ALWAYS);
    sass_stream_place(allocator->stream, otherwise);
}

static bool go_on(struct allocator *allocator, uint32_t to)
{
    const struct block *block = &allocator->code->blocks.items[to];
    struct edge edge;
    bool is_next = to == next_reachable(allocator->code, allocator->block) && !block->only_exits;
    bool carries_on = is_next && !allocator->entries[to].is_reached;
    if (carries_on)
        edge.to = to, edge.store_count = edge.shuffle.move_count = edge.shuffle.load_count = 0;
    else
        plan_edge(allocator, to, &edge);
    do_edge(allocator, &edge, ALWAYS);
    if (!is_next)
        jump(allocator, to, ALWAYS);
    return carries_on;
}

/* An edge that has work to do gets code of its own after the jump. */
static void switch_on(struct allocator *allocator, const struct block *block, uint32_t fill, uint32_t table)
{
    struct compiler *compiler = allocator->compiler;
    uint32_t *targets = QUICK_NEW(compiler, uint32_t, block->successor_count);
    PUT_LABEL(allocator, BUILTIN_SWITCH, 0, fill);
    quick_mark(compiler, CUBIN_BRANCH_TARGETS, targets, block->successor_count);
    for (uint32_t i = 0; targets && i < block->successor_count; i++) {
        struct edge edge;
        uint32_t to = block_successors(allocator->code, block)[i];
        plan_edge(allocator, to, &edge);
        if (has_work(allocator, &edge) || allocator->code->blocks.items[to].only_exits) {
            sass_stream_place(allocator->stream, targets[i] = sass_stream_label(allocator->stream));
            do_edge(allocator, &edge, ALWAYS);
            jump(allocator, to, ALWAYS);
        } else {
            targets[i] = label_for(allocator, to);
        }
        quick_had_memory(compiler, ARRAY_PUSH(&compiler->table_labels, (struct table_label){table + i, targets[i]}));
    }
}

static void open_regions(struct allocator *allocator)
{
    const struct block *blocks = allocator->code->blocks.items;
    for (uint32_t join = blocks[allocator->block].region; join && blocks[join].region_start == allocator->block;
         join = blocks[join].outer_region)
        PUT_LABEL(allocator, BUILTIN_DIVERGE + blocks[join].barrier,
                  label_in(allocator, &allocator->entries[join].met_label), 0);
}

bool quick_leave_block(struct allocator *allocator, uint32_t fill, uint32_t table)
{
    const struct block *block = &allocator->code->blocks.items[allocator->block];
    const uint32_t *successors = block_successors(allocator->code, block);
    open_regions(allocator);
    if (block->ending == ENDS_IN_SWITCH) {
        switch_on(allocator, block, fill, table);
        return false;
    }
    if (block->ending == ENDS_BY_ITSELF)
        return block->successor_count && go_on(allocator, successors[0]);
    bool turns_round = successors[0] == next_reachable(allocator->code, allocator->block);
    branch(allocator, successors[turns_round], fill ^ (turns_round ? SASS_FILL_NEGATED : 0));
    return go_on(allocator, successors[!turns_round]);
}
