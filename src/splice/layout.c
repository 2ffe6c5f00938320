/* Making the edits. Where code may move, all that counts offsets in it follows. Otherwise a marker becomes a NOP, and a
 * block lies past the end, between a jump there and a jump back. */
#include "splice/edit.h"

#include "base/numbers.h"

#include <stdlib.h>

enum { CODE_BLOCK_WORDS = 8 };

struct layout {
    struct editor *editor;
    uint32_t *places; /* For each old instruction, and the end, its new index. */
    struct sass_listing listing;
    ARRAY(bool) given;
    ptxl_status status;
};

static uint32_t next_offset(const struct layout *layout)
{
    return layout->listing.instructions.count * SASS_WORD_SIZE;
}

static void put(struct layout *layout, struct sass_instruction instruction, bool given)
{
    if (!given && instruction.form)
        instruction.control.reuse = 0;
    if (!ARRAY_PUSH(&layout->listing.instructions, instruction) || !ARRAY_PUSH(&layout->given, given))
        layout->status = fail_memory(layout->editor->diagnostic);
}

/* A negative target gives a NOP. */
static struct sass_instruction jump(struct layout *layout, int64_t target)
{
    struct sass_instruction instruction = {0};
    if (sass_build(layout->editor->architecture, target < 0 ? "NOP" : "BRA",
                   &(struct sass_operand){.kind = SASS_TARGET, .value = target}, target >= 0, &instruction,
                   layout->editor->diagnostic))
        layout->status = layout->editor->diagnostic->status;
    return instruction;
}

static void put_added(struct layout *layout, struct edit edit)
{
    uint32_t origin = next_offset(layout);
    for (uint32_t i = edit.first; i < edit.first + edit.count; i++) {
        struct added_instruction added = layout->editor->added.items[i];
        for (unsigned j = 0; j < added.instruction.operand_count; j++)
            added.instruction.operands[j].value += added.instruction.operands[j].kind == SASS_TARGET ? origin : 0;
        put(layout, added.instruction, added.given);
    }
}

static bool needs_detour(const struct editor *editor, struct edit edit)
{
    return edit.count > 1 || (edit.count && sass_is(&editor->added.items[edit.first].instruction, "BRA"));
}

static void lay_out_in_place(struct layout *layout)
{
    const struct editor *editor = layout->editor;
    uint32_t count = editor->places.listing.instructions.count;
    for (uint32_t i = 0; i < count; i++) {
        if (!editor->edits[i].replaced)
            put(layout, editor->places.listing.instructions.items[i], false);
        else if (editor->edits[i].count && !needs_detour(editor, editor->edits[i]))
            put_added(layout, editor->edits[i]);
        else
            put(layout, jump(layout, -1), false);
    }
    for (uint32_t i = 0; i < count && !layout->status; i++) {
        if (!needs_detour(editor, editor->edits[i]))
            continue;
        layout->listing.instructions.items[i] = jump(layout, next_offset(layout));
        put_added(layout, editor->edits[i]);
        put(layout, jump(layout, ((int64_t)i + 1) * SASS_WORD_SIZE), false);
    }
    /* The GPU fetches ahead of the last jump. */
    for (unsigned i = 0; i < CODE_BLOCK_WORDS && layout->listing.instructions.count > count; i++)
        put(layout, jump(layout, -1), false);
}

static uint32_t moved(const struct layout *layout, uint64_t offset)
{
    return layout->places[offset / SASS_WORD_SIZE] * SASS_WORD_SIZE;
}

static void put_moved(struct layout *layout, uint32_t index)
{
    struct sass_instruction instruction = layout->editor->places.listing.instructions.items[index];
    for (unsigned i = 0; i < instruction.operand_count; i++) {
        struct sass_operand *operand = &instruction.operands[i];
        if (operand->symbol == PLACE_NONE)
            continue;
        bool is_relative = operand->kind == SASS_INTEGER && sass_is(&instruction, "BRX");
        int64_t from = is_relative ? ((int64_t)index + 1) * SASS_WORD_SIZE : 0;
        operand->value = moved(layout, (uint64_t)(operand->value + from));
        operand->value -= is_relative ? next_offset(layout) + SASS_WORD_SIZE : 0;
    }
    put(layout, instruction, false);
}

static void move_relocations(const struct layout *layout, struct cubin_data *data)
{
    const struct cubin_function *function = layout->editor->function;
    for (uint32_t i = 0; i < data->relocations.count; i++) {
        struct cubin_relocation *relocation = &data->relocations.items[i];
        if (data == &function->code)
            relocation->offset = moved(layout, relocation->offset);
        if (strcmp(relocation->symbol, function->name) == 0)
            relocation->addend = moved(layout, (uint64_t)relocation->addend);
    }
}

static bool move_marks(const struct layout *layout)
{
    struct editor *editor = layout->editor;
    struct cubin_function *function = editor->function;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < function->marks.count; i++) {
        struct cubin_mark mark = function->marks.items[i];
        if (editor->edits[mark.offset / SASS_WORD_SIZE].replaced)
            continue;
        if (mark.kind->id == CUBIN_BRANCH_TARGETS && mark.count) {
            uint32_t *targets = ARENA_NEW(&editor->cubin->arena, uint32_t, mark.count);
            if (!targets)
                return false;
            for (uint32_t j = 0; j < mark.count; j++)
                targets[j] = moved(layout, mark.values[j]);
            mark.values = targets;
        }
        mark.offset = moved(layout, mark.offset);
        function->marks.items[kept++] = mark;
    }
    function->marks.count = kept;
    return true;
}

static bool move_descriptions(const struct layout *layout)
{
    struct editor *editor = layout->editor;
    struct cubin_function *function = editor->function;
    for (uint32_t i = 0; i < function->subroutines.count; i++)
        function->subroutines.items[i].offset = moved(layout, function->subroutines.items[i].offset);
    for (uint32_t i = 0; i < function->lines.count; i++)
        function->lines.items[i].offset = moved(layout, MIN(function->lines.items[i].offset, function->code.size));
    move_relocations(layout, &function->code);
    move_relocations(layout, &function->table);
    if (function->table.size) {
        uint32_t *table = arena_copy(&editor->cubin->arena, function->table.bytes, function->table.size);
        if (!table)
            return false;
        for (uint32_t i = 0; i < editor->places.table_labels.count; i++)
            table[i] = editor->places.table_labels.items[i] ? moved(layout, table[i]) : table[i];
        function->table.bytes = (const uint8_t *)table;
    }
    return move_marks(layout);
}

static void lay_out_afresh(struct layout *layout)
{
    const struct editor *editor = layout->editor;
    uint32_t count = editor->places.listing.instructions.count;
    layout->places = calloc((size_t)count + 1, sizeof *layout->places);
    for (uint32_t i = 0; layout->places && i < count; i++)
        layout->places[i + 1] = layout->places[i] + (editor->edits[i].replaced ? editor->edits[i].count : 1);
    if (!layout->places || !move_descriptions(layout))
        layout->status = fail_memory(editor->diagnostic);
    for (uint32_t i = 0; i < count && !layout->status; i++) {
        if (editor->edits[i].replaced)
            put_added(layout, editor->edits[i]);
        else
            put_moved(layout, i);
    }
}

static int compare_marks(const void *left, const void *right)
{
    const struct cubin_mark *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* A block may bring exits and barriers of its own. */
static bool describe_additions(const struct layout *layout)
{
    enum { BARRIERS = 16 };
    struct cubin_function *function = layout->editor->function;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < function->marks.count; i++)
        if (function->marks.items[i].kind->id != CUBIN_EXITS)
            function->marks.items[kept++] = function->marks.items[i];
    function->marks.count = kept;
    for (uint32_t i = 0; i < layout->listing.instructions.count; i++)
        if (sass_is(&layout->listing.instructions.items[i], "EXIT") &&
            !ARRAY_PUSH(&function->marks,
                        (struct cubin_mark){i * SASS_WORD_SIZE, cubin_find_mark_kind(CUBIN_EXITS), 0, NULL}))
            return false;
    if (function->marks.count)
        qsort(function->marks.items, function->marks.count, sizeof *function->marks.items, compare_marks);
    for (uint32_t i = 0; i < layout->editor->added.count; i++) {
        const struct sass_instruction *added = &layout->editor->added.items[i].instruction;
        if (sass_is(added, "BAR"))
            function->barriers = MAX(function->barriers,
                                     added->operands[0].kind == SASS_INTEGER ? added->operands[0].value + 1 : BARRIERS);
    }
    return true;
}

static ptxl_status schedule(struct layout *layout)
{
    struct diagnostic *diagnostic = layout->editor->diagnostic;
    struct sass_hazards hazards = {0};
    if (!describe_additions(layout) || !sass_listing_connect(&layout->listing, layout->editor->function))
        return fail_memory(diagnostic);
    layout->listing.code.given = layout->given.items;
    if (sass_schedule(&layout->listing.code, &hazards, diagnostic) ||
        (!hazards.count && sass_check_hazards(&layout->listing.code, &hazards, diagnostic)))
        return diagnostic->status;
    return hazards.count ? fail(diagnostic, PTXL_ERROR_DECLINED, "the sass block cannot be spliced safely: %s",
                                hazards.items[0].message)
                         : PTXL_OK;
}

static ptxl_status encode(const struct layout *layout)
{
    struct editor *editor = layout->editor;
    uint32_t count = layout->listing.instructions.count;
    struct sass_word *words = ARENA_NEW(&editor->cubin->arena, struct sass_word, count);
    if (!words)
        return fail_memory(editor->diagnostic);
    for (uint32_t i = 0; i < count; i++) {
        const struct sass_instruction *instruction = &layout->listing.instructions.items[i];
        words[i] = instruction->opcode;
        if (instruction->form && sass_encode(instruction, i * sizeof *words, &words[i], editor->diagnostic))
            return editor->diagnostic->status = PTXL_ERROR_DECLINED;
    }
    editor->function->code.bytes = (const uint8_t *)words;
    editor->function->code.size = count * sizeof *words;
    return PTXL_OK;
}

ptxl_status edit_finish(struct editor *editor)
{
    struct layout layout = {.editor = editor};
    if (editor->may_move)
        lay_out_afresh(&layout);
    else
        lay_out_in_place(&layout);
    while (!layout.status && layout.listing.instructions.count % CODE_BLOCK_WORDS)
        put(&layout, jump(&layout, -1), false);
    ptxl_status status = layout.status;
    if (!status && !(status = schedule(&layout)))
        status = encode(&layout);
    sass_listing_release(&layout.listing);
    free(layout.given.items);
    free(layout.places);
    return status;
}
