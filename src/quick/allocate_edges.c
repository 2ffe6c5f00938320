/* The tops and ends of blocks: jumps, reconvergence, and the moves that make paths agree. */
#include "quick/allocator.h"

#include <string.h>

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
    struct contents *contents = allocator->spare_contents;
    allocator->spare_contents = contents ? contents->next_spare : NULL;
    contents = contents ? contents : QUICK_NEW(allocator->compiler, struct contents, 1);
    if (!contents)
        return;
    *contents = allocator->now;
    allocator->entries[index].contents = contents;
    /* Another path may have changed a variable, and it would be a pity to make that path store it. */
    unsigned unsaved = block->forward_count > 1 || block->loop_last ? VALUE_VARIABLE : 0;
    const struct value *values = allocator->values;
    for (unsigned word = 0; word < MASK_WORDS; word++) {
        uint64_t dead = 0, changing = 0;
        for (uint64_t left = contents->open.words[word] & ~contents->free.words[word]; left;) {
            unsigned bit = (unsigned)__builtin_ctzll(left);
            uint32_t *owner = &contents->owners[64 * word + bit];
            const struct value *value = &values[*owner];
            uint64_t bits = ((1ULL << value->width) - 1) << bit;
            left &= ~bits;
            if (!is_live_at(allocator, value, index) && *owner)
                *owner = 0, dead |= bits;
            else if (value->flags & unsaved)
                changing |= 1ULL << bit;
        }
        contents->free.words[word] |= dead;
        contents->saved.words[word] &= ~changing;
    }
}

enum { GROUP = 8 };

static inline bool are_equal(const uint32_t *first, const uint32_t *second)
{
    uint64_t difference = 0;
    UNROLLED
    for (unsigned i = 0; i < GROUP; i += 2) {
        uint64_t pairs[2];
        memcpy(&pairs[0], first + i, sizeof *pairs);
        memcpy(&pairs[1], second + i, sizeof *pairs);
        difference |= pairs[0] ^ pairs[1];
    }
    return !difference;
}

/* The registers whose owners differ. Few do, so they are compared a group at a time. */
static void list_differences(const struct allocator *allocator, const struct contents *other,
                             struct residents *different)
{
    const uint32_t *first = allocator->now.owners, *second = other->owners;
    unsigned count = 0;
    for (unsigned start = 0, end = allocator->ceiling; start < end;
         start = end < OWNER_COUNT ? PREDICATE_BASE : end, end = OWNER_COUNT)
        for (unsigned home = start; home < end; home += GROUP) {
            if (are_equal(first + home, second + home))
                continue;
            for (unsigned i = home; i < home + GROUP; i++) {
                different->homes[count] = (uint16_t)i;
                count += first[i] != second[i];
            }
        }
    different->count = count;
}

static void restore_entry(struct allocator *allocator, const struct contents *contents)
{
    struct contents *now = &allocator->now;
    struct residents different;
    list_differences(allocator, contents, &different);
    for (unsigned i = 0; i < different.count; i++) {
        uint32_t *owner = &now->owners[different.homes[i]];
        if (allocator->values[*owner].flags & VALUE_HAS_SLOT)
            expect_load(allocator, &allocator->values[*owner]);
        if ((*owner = contents->owners[different.homes[i]]))
            allocator->values[*owner].home = different.homes[i];
    }
    for (unsigned word = 0; word < MASK_WORDS; word++)
        now->free.words[word] = contents->free.words[word] | (now->open.words[word] & ~contents->open.words[word]);
    now->saved = contents->saved;
}

static void forget_entry(struct allocator *allocator, struct entry *entry)
{
    if (!entry->contents)
        return;
    entry->contents->next_spare = allocator->spare_contents;
    allocator->spare_contents = entry->contents;
    entry->contents = NULL;
}

static void release_dead(struct allocator *allocator, uint32_t index)
{
    FOR_EACH_RESIDENT(home, allocator)
    if (!is_live_at(allocator, &allocator->values[allocator->now.owners[home]], index))
        release(allocator, &allocator->values[allocator->now.owners[home]]);
}

/* Where a loop needs more registers than there are, what it does not use is stored once, before it. */
static void clear_way_for_loop(struct allocator *allocator, uint32_t header)
{
    const struct block *blocks = allocator->code->blocks.items;
    if (blocks[header].pressure + LINK_REGISTER <= allocator->limit)
        return;
    FOR_EACH_RESIDENT(home, allocator)
    {
        const struct value *value = &allocator->values[allocator->now.owners[home]];
        if (home < PREDICATE_BASE && is_live_at(allocator, value, header) &&
            value->upcoming >= blocks[blocks[header].loop_last].end)
            quick_spill(allocator, allocator->now.owners[home]);
    }
}

bool quick_enter_block(struct allocator *allocator, bool falls_in)
{
    uint32_t index = allocator->block;
    const struct block *block = &allocator->code->blocks.items[index];
    struct entry *entry = &allocator->entries[index];
    if (!falls_in && !entry->contents)
        return false;
    /* Other values were released at their last use. */
    if (!falls_in)
        restore_entry(allocator, entry->contents);
    else if (allocator->code->blocks.items[block->first_predecessor].loop != block->loop)
        release_dead(allocator, index);
    if (entry->join_label)
        sass_stream_place(allocator->stream, entry->join_label);
    if (block->shares_barrier) {
        quick_put_shared_join(allocator->compiler,
                              quick_builtin(allocator->compiler, BUILTIN_CONVERGE + block->barrier), entry->met_label);
    } else if (block->converges) {
        PUT(allocator, BUILTIN_CONVERGE + block->barrier, 0, 0);
        sass_stream_place(allocator->stream, entry->met_label);
    }
    forget_entry(allocator, entry);
    /* Backward edges have their own idea of the top, after any storing that only the way in has to do. */
    if (block->loop_last) {
        clear_way_for_loop(allocator, index);
        record_entry(allocator, index);
        if (entry->contents)
            restore_entry(allocator, entry->contents);
        sass_stream_place(allocator->stream, label_in(allocator, &entry->body_label));
    }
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
    const struct contents *now = &allocator->now, *wanted = entry->contents;
    if (!wanted) {
        record_entry(allocator, to);
        return;
    }
    /* A value has to be stored unless the target takes it in a register, and does not count on its slot. */
    struct register_mask unsettled;
    for (unsigned word = 0; word < MASK_WORDS; word++)
        unsettled.words[word] = wanted->saved.words[word] & ~now->free.words[word];
    struct residents different;
    list_differences(allocator, wanted, &different);
    for (unsigned i = 0; i < different.count; i++)
        mask_add(&unsettled, different.homes[i], 1);
    for (unsigned i = 0; i < different.count; i++) {
        unsigned home = different.homes[i], index = wanted->owners[home];
        if (!index)
            continue;
        if (is_resident(allocator, index) && !mask_has(&wanted->saved, home, 1))
            mask_remove(&unsettled, allocator->values[index].home, 1);
        quick_shuffle_in(allocator, &edge->shuffle, home, index << TERM_VALUE_SHIFT, allocator->values[index].width);
        edge->sets_predicates |= home >= PREDICATE_BASE;
    }
    for (unsigned word = 0; word < MASK_WORDS; word++)
        for (uint64_t left = unsettled.words[word] & ~now->saved.words[word]; left; left &= left - 1) {
            uint32_t index = now->owners[64 * word + (unsigned)__builtin_ctzll(left)];
            if (index && is_live_at(allocator, &allocator->values[index], to))
                edge->stores[edge->store_count++] = index;
        }
}

/* A barrier does not wait for threads that have exited. */
static bool leaves_region(const struct allocator *allocator, uint32_t region, uint32_t to)
{
    return region && to > region && !allocator->code->blocks.items[to].only_exits;
}

static bool has_work(const struct allocator *allocator, const struct edge *edge)
{
    return edge->store_count || edge->shuffle.move_count || edge->shuffle.load_count ||
           leaves_region(allocator, allocator->code->blocks.items[allocator->block].region, edge->to);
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
    const struct block *blocks = allocator->code->blocks.items;
    for (uint32_t region = blocks[allocator->block].region; leaves_region(allocator, region, edge->to);
         region = blocks[region].outer_region)
        PUT(allocator, BUILTIN_LEAVE + blocks[region].barrier, 0, guard);
}

static uint32_t label_for(struct allocator *allocator, uint32_t to)
{
    struct entry *entry = &allocator->entries[to];
    return label_in(allocator, to > allocator->block ? &entry->join_label : &entry->body_label);
}

static void jump(struct allocator *allocator, uint32_t to, uint32_t guard)
{
    if (allocator->code->blocks.items[to].only_exits)
        quick_put_machine(
            allocator, quick_builtin(allocator->compiler, guard == ALWAYS ? BUILTIN_EXIT : BUILTIN_EXIT_IF), &guard, 0);
    else
        PUT_LABEL(allocator, guard == ALWAYS ? BUILTIN_JUMP : BUILTIN_BRANCH, label_for(allocator, to), guard);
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
    bool carries_on = is_next && !allocator->entries[to].contents;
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
