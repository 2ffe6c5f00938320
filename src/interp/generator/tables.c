/* Writes the C tables that tables.h declares. */
#include "base/numbers.h"
#include "interp/generator/catalog.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* An edge of the tree of sequences. Nodes are named by the edge that reaches them, and the root by ROOT. */
struct branch {
    unsigned parent;
    struct form form;
    unsigned handler;
    unsigned node; /* Its row of next_edges, or 0. */
    unsigned step_number;
};

enum { ROOT = UINT16_MAX };

struct tree {
    ARRAY(struct branch) branches;
    unsigned node_count;
};

static unsigned count_fusible(const struct catalog *catalog)
{
    unsigned count = 0;
    for (uint32_t i = 0; i < catalog->steps.count; i++)
        count += catalog->steps.items[i].fusible;
    return count;
}

void write_step_numbers(const struct catalog *catalog, struct text *out)
{
    text_put(out, "/* Generated. */\n#ifndef PTXLAB_INTERP_STEPS_H\n#define PTXLAB_INTERP_STEPS_H\nenum step {\n");
    for (uint32_t i = 0; i < catalog->steps.count; i++) {
        text_put(out, "    STEP_");
        for (const char *at = catalog->steps.items[i].name; *at; at++)
            if (*at != '%')
                text_format(out, "%c", *at == '.' ? '_' : toupper((unsigned char)*at));
        text_format(out, " = %u,\n", catalog->steps.items[i].number);
    }
    text_format(out, "    STEP_COUNT = %u,\n    FUSIBLE_STEPS = %u\n};\n#endif\n", catalog->steps.count,
                count_fusible(catalog));
}

static unsigned find_branch(struct tree *tree, unsigned parent, const struct form *form, unsigned step_number)
{
    for (uint32_t i = 0; i < tree->branches.count; i++)
        if (tree->branches.items[i].parent == parent && tree->branches.items[i].form.step == form->step &&
            strcmp(tree->branches.items[i].form.letters, form->letters) == 0)
            return i;
    if (parent != ROOT && !tree->branches.items[parent].node)
        tree->branches.items[parent].node = tree->node_count++;
    PUSH(&tree->branches, (struct branch){.parent = parent, .form = *form, .step_number = step_number});
    return tree->branches.count - 1;
}

/* Loads cost most, then the store of a result that could have been passed on. */
static unsigned form_cost(const struct form *form)
{
    unsigned cost = 0;
    for (const char *letter = form->letters; *letter; letter++)
        cost += *letter == 's' ? 2 : *letter == 'a';
    return cost;
}

static int compare_branches(const void *left, const void *right)
{
    const struct branch *a = left, *b = right;
    if (a->parent != b->parent)
        return (int)a->parent - (int)b->parent;
    if (a->step_number != b->step_number)
        return (int)a->step_number - (int)b->step_number;
    int cost = (int)form_cost(&a->form) - (int)form_cost(&b->form);
    return cost ? cost : strcmp(a->form.letters, b->form.letters);
}

/* Leaves the branches in the order of `edges`, with `parent` as a row of next_edges. */
static void build_tree(const struct catalog *catalog, struct tree *tree)
{
    tree->node_count = 1;
    for (uint32_t i = 1; i < catalog->handlers.count; i++) {
        const struct handler *handler = &catalog->handlers.items[i];
        unsigned at = ROOT;
        for (unsigned index = 0; index < handler->count; index++)
            at = find_branch(tree, at, &handler->forms[index], catalog->steps.items[handler->forms[index].step].number);
        if (at != ROOT)
            tree->branches.items[at].handler = i;
    }
    if (tree->node_count > UINT8_MAX || !tree->branches.count)
        generator_fail("the sequences do not fit struct edge");
    for (uint32_t i = 0; i < tree->branches.count; i++) {
        struct branch *branch = &tree->branches.items[i];
        branch->parent = branch->parent == ROOT ? 0 : tree->branches.items[branch->parent].node;
    }
    qsort(tree->branches.items, tree->branches.count, sizeof(struct branch), compare_branches);
}

static bool same_run(const struct tree *tree, uint32_t first, uint32_t second)
{
    return first < tree->branches.count && second < tree->branches.count &&
           tree->branches.items[first].parent == tree->branches.items[second].parent &&
           tree->branches.items[first].step_number == tree->branches.items[second].step_number;
}

static bool run_compares(const struct tree *tree, uint32_t first)
{
    for (uint32_t i = first; same_run(tree, first, i); i++)
        if (strpbrk(tree->branches.items[i].form.letters, "rt"))
            return true;
    return false;
}

static unsigned find_plain_edge(const struct tree *tree, uint32_t first)
{
    for (uint32_t i = first; same_run(tree, first, i); i++)
        if (!strchr(tree->branches.items[i].form.letters, 'i'))
            return i - first;
    return 0;
}

static void write_edges(const struct catalog *catalog, const struct tree *tree, struct text *out)
{
    static const char kinds[] = "siaArt"; /* In the order of enum source_kind. */
    text_put(out, "const struct edge edges[] = {\n{0},\n");
    for (uint32_t i = 0; i < tree->branches.count; i++) {
        const struct branch *branch = &tree->branches.items[i];
        const struct step *step = &catalog->steps.items[branch->form.step];
        uint64_t needs = 0;
        unsigned literals = 0, word = count_words(step->results);
        for (unsigned source = 0; step->sources[source]; word += type_words(step->sources[source++])) {
            needs |= (uint64_t)1 << (8 * source + (unsigned)(strchr(kinds, branch->form.letters[source]) - kinds));
            if (branch->form.letters[source] == 'i')
                literals |= (type_words(step->sources[source]) == 2 ? 3U : 1U) << word;
        }
        text_format(out, "{0x%" PRIx64 ", %u, %u, %u, %d, %d},\n", needs, branch->handler, literals, branch->node,
                    !same_run(tree, i, i + 1), run_compares(tree, i));
    }
    text_format(out, "};\nconst uint16_t next_edges[%u] = {\n", tree->node_count * count_fusible(catalog));
    for (uint32_t i = 0; i < tree->branches.count; i++)
        if (tree->branches.items[i].parent && !same_run(tree, i - 1, i))
            text_format(out, "[%u] = %u,\n",
                        tree->branches.items[i].parent * count_fusible(catalog) + tree->branches.items[i].step_number,
                        i + 1);
    text_put(out, "};\n");
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct step *)left)->name, ((const struct step *)right)->name);
}

static void write_steps(const struct catalog *catalog, const struct tree *tree, struct text *out)
{
    struct text names = {0};
    size_t name_offset = 0;
    text_put(out, "const struct step_info step_infos[] = {\n");
    for (uint32_t i = 0; i < tree->branches.count && !tree->branches.items[i].parent; i++) {
        if (same_run(tree, i - 1, i))
            continue;
        const struct step *step = &catalog->steps.items[tree->branches.items[i].form.step];
        unsigned wide = 0, results = count_words(step->results);
        for (unsigned source = 0; step->sources[source]; source++)
            wide |= (type_words(step->sources[source]) - 1) << source;
        text_format(out, "{%zu, %u, %u, %u, %u, %u, %zu, %d, %u},\n", name_offset, step->flags, i + 1, wide, results,
                    results + count_words(step->sources), strlen(step->sources), step->tier, find_plain_edge(tree, i));
        text_format(&names, "\"%s\\0\"\n", step->name);
        name_offset += strlen(step->name) + 1;
    }
    text_format(out, "};\nconst char step_names[] =\n%s;\nconst uint16_t steps_by_name[] = {\n", names.bytes);
    text_release(&names);

    ARRAY(struct step) sorted = {0};
    for (uint32_t i = 0; i < catalog->steps.count; i++)
        PUSH(&sorted, catalog->steps.items[i]);
    if (sorted.count)
        qsort(sorted.items, sorted.count, sizeof(struct step), compare_names);
    for (uint32_t i = 0; i < sorted.count; i++)
        text_format(out, "%u,\n", sorted.items[i].number);
    text_put(out, "};\n");
    free(sorted.items);
}

static void write_handlers(const struct catalog *catalog, struct text *out)
{
    struct text fields = {0};
    unsigned field_count = 0;
    text_put(out, "const struct handler_info handler_infos[] = {\n");
    for (uint32_t i = 0; i < catalog->handlers.count; i++) {
        const struct handler *handler = &catalog->handlers.items[i];
        text_format(out, "{%u, %u, %u},\n", field_count, handler->bytes, (1U << handler->preloads) - 1);
        for (unsigned index = 0; index < handler->count; index++) {
            const struct step *step = &catalog->steps.items[handler->forms[index].step];
            uint64_t words = align_up(count_words(step->results) + count_words(step->sources), FIELD_GROUP);
            for (unsigned word = 0; word < words; word++, field_count++)
                text_format(&fields, "%u,", handler->fields[index][word]);
        }
        text_put(&fields, "\n");
    }
    text_format(out, "};\nconst uint8_t handler_fields[] = {%s};\n", fields.bytes);
    text_release(&fields);
}

void write_tables(const struct catalog *catalog, struct text *out)
{
    struct tree tree = {0};
    build_tree(catalog, &tree);
    text_put(out, "/* Generated. */\n#include \"interp/tables.h\"\n");
    write_steps(catalog, &tree, out);
    write_edges(catalog, &tree, out);
    write_handlers(catalog, out);
    free(tree.branches.items);
}
