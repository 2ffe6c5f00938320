#include "inject/merge.h"

#include "base/numbers.h"
#include "base/text.h"
#include "inject/complain.h"
#include "ptx/ptx.h"

#include <stdlib.h>

/* What becomes of one of the replacement's names. */
struct fate {
    const struct item *theirs; /* The program's item that it stands for, or NULL if it is copied. */
    const char *name;          /* Its new name, or NULL. */
};

struct merge {
    struct merge_request request;
    const struct outline *ours;
    bool *reached;
    struct fate *fates; /* By the item that outline_find gives. */
    struct arena arena;
};

static struct fate *fate_of(const struct merge *merge, struct span name)
{
    const struct item *item = outline_find(merge->ours, name);
    return item ? &merge->fates[item - merge->ours->items.items] : NULL;
}

static bool next_meaningful(struct tokens *tokens)
{
    while (tokens_next(tokens) && span_is(tokens->token, ".loc"))
        tokens_skip_location(tokens);
    return tokens->token.length;
}

static struct span without_linkage(const struct item *item)
{
    return span_between(item->bare, item_end(item));
}

/* Layout, comments and source lines aside. */
static bool read_the_same(struct span a, struct span b)
{
    struct tokens left = tokens_of(a), right = tokens_of(b);
    bool more;
    do {
        more = next_meaningful(&left);
        next_meaningful(&right);
    } while (more && spans_equal(left.token, right.token));
    return !more && !right.token.length;
}

bool is_compilers_variable(const char *name)
{
    static const char *const prefixes[] = {"$", "__unnamed_", "__const", "__cudart_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (begins_with(name, prefixes[i]))
            return true;
    return false;
}

/* One that the host cannot name, so that a kernel may as well have its own. */
static bool is_private(const struct item *item)
{
    return item->kind != ITEM_VARIABLE || item->is_shared || is_compilers_variable(item->name);
}

static bool give_own_name(struct merge *merge, const struct item *item, struct fate *fate)
{
    struct text name = {0};
    for (unsigned number = 1; !name.failed; number++) {
        name.size = 0;
        text_format(&name, "%s$own%u", item->name, number);
        if (!name.failed && !outline_find(merge->request.program, span_of(name.bytes)) &&
            !outline_find(merge->ours, span_of(name.bytes)))
            break;
    }
    *fate = (struct fate){.name = name.failed ? NULL : arena_copy(&merge->arena, name.bytes, name.size)};
    text_release(&name);
    return fate->name || complain_of_memory();
}

/* False for a declaration that says too little by itself, as that of an array with no size does. */
static bool describe_variable(const struct outline *outline, const struct item *item, struct ir_variable *variable)
{
    struct text text = {0};
    struct ir_module *module = NULL;
    struct diagnostic ignored;
    outline_put_header(outline, &text);
    text_format(&text, "%.*s;", (int)item_heading(item).length, item->bare);
    bool known = !text.failed && !ptx_parse(text.bytes, text.size, &module, &ignored) && module->variables.count == 1;
    if (known)
        *variable = module->variables.items[0];
    ir_module_free(module);
    text_release(&text);
    return known;
}

static bool check_variable(const struct merge *merge, const struct item *ours, const struct item *theirs)
{
    const char *path = merge->request.replacement->path;
    struct ir_variable wanted, found;
    if (describe_variable(merge->ours, ours, &wanted) && describe_variable(merge->request.program, theirs, &found) &&
        (wanted.space != found.space || wanted.size != found.size)) {
        struct diagnostic diagnostic;
        fail_at(&diagnostic, PTXL_ERROR_INPUT, ours->line, 0, "the program declares %s differently: %.*s", ours->name,
                SPAN(item_heading(theirs)));
        return complain_of(&diagnostic, path, &merge->request.replacement->ptx);
    }
    if (ours->body && !(theirs->body && read_the_same(span_between(ours->body, item_end(ours)),
                                                      span_between(theirs->body, item_end(theirs)))))
        report("warning: %s:%u: %s is the program's variable, and keeps the program's initial value", path, ours->line,
               ours->name);
    return true;
}

static const char *variable_name(const void *outline, uint32_t index)
{
    const struct item *item = &((const struct outline *)outline)->items.items[index];
    return item->kind == ITEM_VARIABLE && !is_private(item) ? item->name : NULL;
}

/* An .extern variable may have the plain name of a C++ one. If nothing defines it, ptxas would quietly make it up. */
static bool bind_extern(struct merge *merge, const struct item *item, struct fate *fate)
{
    const struct outline *program = merge->request.program;
    struct diagnostic diagnostic;
    uint32_t index;
    if (name_find(&(struct name_list){"variable", program->items.count, variable_name, program}, item->name, &index,
                  &diagnostic)) {
        diagnostic.line = item->line;
        return merge->request.relocatable ||
               complain_of(&diagnostic, merge->request.replacement->path, &merge->request.replacement->ptx);
    }
    *fate = (struct fate){&program->items.items[index], program->items.items[index].name};
    return check_variable(merge, item, fate->theirs);
}

bool is_same_variable(const char *symbol, const char *other)
{
    char *shown = name_demangle(symbol), *other_shown = name_demangle(other);
    bool same = strcmp(shown ? shown : symbol, other_shown ? other_shown : other) == 0;
    free(shown);
    free(other_shown);
    return same;
}

const struct item *find_program_variable(const struct outline *program, const char *name)
{
    const struct item *theirs = outline_find(program, span_of(name));
    for (uint32_t i = 0; !theirs && i < program->items.count; i++)
        if (variable_name(program, i) && is_same_variable(variable_name(program, i), name))
            theirs = &program->items.items[i];
    return theirs;
}

static bool decide(struct merge *merge, const struct item *item, struct fate *fate)
{
    const struct item *theirs = is_private(item) ? outline_find(merge->request.program, span_of(item->name))
                                                 : find_program_variable(merge->request.program, item->name);
    if (!theirs)
        return !item->is_extern || is_private(item) || bind_extern(merge, item, fate);
    bool only_declared = item->is_extern || (item->kind != ITEM_VARIABLE && !item->body);
    bool alike = theirs->kind == item->kind && theirs->is_shared == item->is_shared;
    if (!alike ||
        (is_private(item) && !only_declared && !read_the_same(without_linkage(item), without_linkage(theirs))))
        return give_own_name(merge, item, fate);
    *fate = (struct fate){theirs, theirs->name};
    return is_private(item) || check_variable(merge, item, theirs);
}

static bool names_a_copy(const struct merge *merge, const struct item *item)
{
    for (struct tokens tokens = tokens_of(item->text); tokens_next(&tokens);) {
        const struct fate *fate = tokens_at_symbol(&tokens) ? fate_of(merge, tokens.token) : NULL;
        if (fate && fate->name && !fate->theirs && fate != &merge->fates[merge->request.entry])
            return true;
    }
    return false;
}

static bool decide_all(struct merge *merge)
{
    const struct item *items = merge->ours->items.items;
    merge->fates[merge->request.entry].name = merge->request.kernel->name;
    for (uint32_t i = 0; i < merge->ours->items.count; i++)
        if (merge->reached[i] && i != merge->request.entry &&
            outline_find(merge->ours, span_of(items[i].name)) == &items[i] &&
            !decide(merge, &items[i], &merge->fates[i]))
            return false;
    /* A function that reads the same is still another if it calls one that differs. */
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t i = 0; i < merge->ours->items.count; i++) {
            if (!merge->fates[i].theirs || !is_private(&items[i]) || !names_a_copy(merge, &items[i]))
                continue;
            if (!give_own_name(merge, &items[i], &merge->fates[i]))
                return false;
            changed = true;
        }
    }
    return true;
}

/* Debugging sections name the labels and variables of the kernel that is gone. */
static void put_debug_section(const struct outline *program, const struct item *section, const struct item *kernel,
                              struct text *text)
{
    struct name_table gone = {0};
    struct tokens tokens = tokens_of(kernel->text);
    while (next_meaningful(&tokens))
        if (tokens_at_symbol(&tokens) && !outline_find(program, tokens.token))
            text->failed |= !name_table_set(&gone, tokens.token.start, tokens.token.length, 0);
    const char *done = section->text.start;
    for (tokens = tokens_of(section->text); tokens_next(&tokens);) {
        if (!name_table_find(&gone, tokens.token.start, tokens.token.length, NULL))
            continue;
        text_append(text, done, (size_t)(tokens.token.start - done));
        text_put(text, "0");
        done = tokens.cursor;
    }
    text_append(text, done, (size_t)(item_end(section) - done));
    name_table_release(&gone);
}

/* The program, with `instead` where the kernel's definition was. It keeps its own target if that is zero. */
static void put_program(const struct outline *program, const struct item *kernel, const struct text *instead,
                        uint32_t version, struct architecture target, struct text *text)
{
    const char *done = program->text.start;
    FOR_EACH_ITEM (item, &program->items) {
        if (item != kernel && item->kind != ITEM_VERSION && item->kind != ITEM_DEBUG &&
            (item->kind != ITEM_TARGET || !target.sm))
            continue;
        text_append(text, done, (size_t)(item->text.start - done));
        done = item_end(item);
        if (item->kind == ITEM_VERSION)
            text_format(text, ".version %u.%u", version / 10, version % 10);
        else if (item->kind == ITEM_TARGET)
            text_format(text, ".target sm_%u%.1s", ARCHITECTURE(target));
        else if (item->kind == ITEM_DEBUG)
            put_debug_section(program, item, kernel, text);
        else if (instead->size)
            text_append(text, instead->bytes, instead->size);
    }
    text_append(text, done, (size_t)(program->text.start + program->text.length - done));
    text_put(text, "\n");
    text->failed |= instead->failed;
}

void merge_stub(const struct outline *program, const struct item *kernel, struct text *merged)
{
    struct text stub = {0};
    text_append(&stub, kernel->text.start, (size_t)(kernel->body - kernel->text.start));
    text_put(&stub, "{ trap; }");
    put_program(program, kernel, &stub, program->version, (struct architecture){0}, merged);
    text_release(&stub);
}

static uint32_t count_lines(const char *start, const char *end)
{
    uint32_t count = 0;
    for (; start < end && (start = memchr(start, '\n', (size_t)(end - start))); start++)
        count++;
    return count;
}

static void put_item(const struct merge *merge, const struct item *item, struct text *text)
{
    const struct item *kernel = merge->request.kernel;
    const char *done = item->is_extern ? item->text.start : item->bare;
    if (fate_of(merge, span_of(item->name)) == &merge->fates[merge->request.entry])
        text_append(text, kernel->text.start, (size_t)(kernel->bare - kernel->text.start));
    for (struct tokens tokens = tokens_of(span_between(done, item_end(item))); tokens_next(&tokens);) {
        const char *start = tokens.token.start;
        const struct fate *fate = tokens_at_symbol(&tokens) ? fate_of(merge, tokens.token) : NULL;
        bool is_location = span_is(tokens.token, ".loc");
        if (is_location)
            tokens_skip_location(&tokens);
        else if (!fate || !fate->name)
            continue;
        text_append(text, done, (size_t)(start - done));
        text_put(text, is_location ? "" : fate->name);
        done = tokens.cursor;
    }
    text_append(text, done, (size_t)(item_end(item) - done));
}

/* Each item keeps its line, counted from where this begins. */
static void put_replacement(const struct merge *merge, struct text *text)
{
    uint32_t line = 1;
    for (uint32_t i = 0; i < merge->ours->items.count && !text->failed; i++) {
        const struct item *item = &merge->ours->items.items[i];
        if (!merge->reached[i] || fate_of(merge, span_of(item->name))->theirs)
            continue;
        for (; line < item->line; line++)
            text_put(text, "\n");
        size_t start = text->size;
        put_item(merge, item, text);
        line += text->failed ? 0 : count_lines(text->bytes + start, text->bytes + text->size);
    }
    text_put(text, "\n");
}

/* `lines` of the text are the program's. */
static bool check(const struct replacement *replacement, const struct text *merged, uint32_t lines)
{
    struct ir_module *module = NULL;
    struct diagnostic diagnostic;
    ptxl_status status = ptx_parse(merged->bytes, merged->size, &module, &diagnostic);
    ir_module_free(module);
    /* What is wrong with the program's own part is for ptxas to say. */
    if (!status || (status == PTXL_ERROR_INPUT && diagnostic.line <= lines))
        return true;
    diagnostic.line -= MIN(diagnostic.line, lines);
    return complain_of(&diagnostic, replacement->path, &replacement->ptx);
}

static bool is_named_elsewhere(const struct outline *program, const struct item *kernel)
{
    FOR_EACH_ITEM (item, &program->items) {
        if (item == kernel || !item->body ||
            !memmem(item->text.start, item->text.length, kernel->name, strlen(kernel->name)))
            continue;
        for (struct tokens tokens = tokens_of(item->text); tokens_next(&tokens);)
            if (span_is(tokens.token, kernel->name) && tokens_at_symbol(&tokens))
                return true;
    }
    return false;
}

/* The replacement goes last, where all that the program declares is in scope. */
static bool write_merged(const struct merge *merge, struct text *merged)
{
    const struct merge_request *request = &merge->request;
    struct text declaration = {0};
    if (is_named_elsewhere(request->program, request->kernel)) {
        const struct item *entry = &merge->ours->items.items[request->entry];
        struct item heading = *entry;
        heading.text = span_between(entry->text.start, entry->body);
        put_item(merge, &heading, &declaration);
        text_put(&declaration, ";");
    }
    bool raises = request->raises_target && !target_fits(merge->ours->target, request->program->target);
    put_program(request->program, request->kernel, &declaration, MAX(request->program->version, merge->ours->version),
                raises ? merge->ours->target : (struct architecture){0}, merged);
    text_release(&declaration);
    if (request->marks_lines)
        put_line_mark(request->replacement->path, merged);
    uint32_t lines = merged->failed ? 0 : count_lines(merged->bytes, merged->bytes + merged->size);
    if (request->lines_before)
        *request->lines_before = lines;
    put_replacement(merge, merged);
    return merged->failed ? complain_of_memory() : check(request->replacement, merged, lines);
}

bool merge_kernel(const struct merge_request *request, struct text *merged)
{
    const struct outline *ours = &request->replacement->outline;
    struct merge merge = {*request,
                          ours,
                          outline_reach(ours, &ours->items.items[request->entry]),
                          calloc(ours->items.count, sizeof *merge.fates),
                          {0}};
    bool done =
        merge.reached && merge.fates ? decide_all(&merge) && write_merged(&merge, merged) : complain_of_memory();
    free(merge.reached);
    free(merge.fates);
    arena_release(&merge.arena);
    return done;
}
