/* Decides the handlers from device/macros.txt, and lays out their instructions. */
#include "base/numbers.h"
#include "interp/generator/catalog.h"

#include <stdlib.h>
#include <string.h>

struct group {
    const char *name;
    ARRAY(struct form) forms;
};

struct planner {
    struct catalog *catalog;
    ARRAY(struct group) groups;
};

static bool is_form(const char *word)
{
    return word[strspn(word, "siaArt")] == '\0';
}

static unsigned find_step(const struct catalog *catalog, const char *name)
{
    for (uint32_t i = 0; i < catalog->steps.count; i++)
        if (strcmp(catalog->steps.items[i].name, name) == 0)
            return i;
    generator_fail("there is no step `%s`", name);
}

static struct form make_form(struct catalog *catalog, const char *name, const char *letters)
{
    struct form form = {.step = find_step(catalog, name)};
    struct step *step = &catalog->steps.items[form.step];
    if (strlen(letters) != strlen(step->sources))
        generator_fail("`%s` does not fit the sources of %s", letters, name);
    for (unsigned i = 0; letters[i]; i++) {
        if (step->sources[i] == 'W' && letters[i] != 'i')
            generator_fail("source %u of %s must be a literal", i + 1, name);
        form.letters[i] = letters[i];
    }
    if (step->from_op_table)
        step->tier = TIER_INDEPENDENT;
    return form;
}

static void read_group(struct planner *planner, const struct section *section)
{
    struct group group = {.name = section->heading.items[1]};
    char *lines = generator_copy(section->body.bytes), *next_line = NULL;
    for (char *line = strtok_r(lines, "\n", &next_line); line; line = strtok_r(NULL, "\n", &next_line)) {
        ARRAY(char *) words = {0};
        for (char *word = strtok(line, " "); word; word = strtok(NULL, " "))
            PUSH(&words, word);
        for (uint32_t name = 0; name < words.count && !is_form(words.items[name]); name++)
            for (uint32_t form = name + 1; form < words.count; form++)
                if (is_form(words.items[form]))
                    PUSH(&group.forms, make_form(planner->catalog, words.items[name], words.items[form]));
        free(words.items);
    }
    free(lines);
    PUSH(&planner->groups, group);
}

static void add_handler(struct catalog *catalog, struct handler handler)
{
    for (uint32_t i = 0; i < catalog->handlers.count; i++)
        if (catalog->handlers.items[i].count == handler.count &&
            memcmp(catalog->handlers.items[i].forms, handler.forms, handler.count * sizeof(struct form)) == 0)
            return;
    for (unsigned i = 0; i < handler.count; i++) {
        struct step *step = &catalog->steps.items[handler.forms[i].step];
        if ((step->flags & STEP_IS_CONTROL) && i + 1 < handler.count)
            generator_fail("%s must come last in a handler", step->name);
        step->fusible |= i > 0;
        handler.tier = MAX(handler.tier, step->tier);
    }
    handler.order = catalog->handlers.count;
    PUSH(&catalog->handlers, handler);
}

static bool lists_name(const char *names, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = names; at; at = strchr(at, '|') ? strchr(at, '|') + 1 : NULL)
        if (strncmp(at, name, length) == 0 && (at[length] == '|' || at[length] == '\0'))
            return true;
    return false;
}

static void add_sequences(const struct planner *planner, const struct section *section, struct handler handler)
{
    if (handler.count + 1 == section->heading.count) {
        add_handler(planner->catalog, handler);
        return;
    }
    if (handler.count == CODE_MAX_STEPS)
        generator_fail("a handler has too many steps");
    const char *names = section->heading.items[++handler.count];
    bool found = false;
    for (uint32_t i = 0; i < planner->groups.count; i++) {
        const struct group *group = &planner->groups.items[i];
        for (uint32_t form = 0; lists_name(names, group->name) && form < group->forms.count; form++) {
            handler.forms[handler.count - 1] = group->forms.items[form];
            add_sequences(planner, section, handler);
            found = true;
        }
    }
    if (!found)
        generator_fail("there is no group `%s`", names);
}

/* Any step of a macro-operation can also stand alone, with slots in place of what it took from its neighbour. */
static void add_single(struct catalog *catalog, struct form form)
{
    for (unsigned i = 0; i < STEP_MAX_SOURCES && form.letters[i]; i++)
        form.letters[i] = form.letters[i] == 'i' ? 'i' : 's';
    add_handler(catalog, (struct handler){.forms = {form}, .count = 1});
}

static void add_plain_form(struct catalog *catalog, unsigned step)
{
    struct form form = {.step = step};
    const char *sources = catalog->steps.items[step].sources;
    for (unsigned i = 0; i < STEP_MAX_SOURCES && sources[i]; i++)
        form.letters[i] = sources[i] == 'W' ? 'i' : 's';
    add_single(catalog, form);
}

/* Gives `size` bytes to each source word that is obtained as `letter`, or to each stored result word if that is 0. */
static void place_fields(const struct catalog *catalog, struct handler *handler, char letter, unsigned size)
{
    for (unsigned i = 0; i < handler->count; i++) {
        const struct step *step = &catalog->steps.items[handler->forms[i].step];
        char letters[STEP_MAX_WORDS] = {0};
        unsigned words = count_words(step->results);
        if (i + 1 < handler->count && strchr(handler->forms[i + 1].letters, 'A'))
            memset(letters, 'A', words);
        for (unsigned source = 0; step->sources[source]; source++)
            for (unsigned half = 0; half < type_words(step->sources[source]); half++)
                letters[words++] = handler->forms[i].letters[source];
        for (unsigned word = 0; word < words; word++) {
            if (letters[word] == letter) {
                handler->fields[i][word] = (uint8_t)align_up(handler->bytes, size);
                handler->bytes = handler->fields[i][word] + size;
            }
        }
    }
}

static void lay_out(const struct catalog *catalog, struct handler *handler)
{
    handler->bytes = CODE_FIRST_FIELD;
    place_fields(catalog, handler, 's', 1);
    handler->preloads = MIN(handler->bytes - CODE_FIRST_FIELD, (unsigned)CODE_PRELOADS);
    place_fields(catalog, handler, '\0', 1);
    place_fields(catalog, handler, 'i', 4);
    handler->bytes = (unsigned)align_up(handler->bytes, CODE_WORD_BYTES);
}

static int compare_handlers(const void *left, const void *right)
{
    const struct handler *a = left, *b = right;
    return a->tier != b->tier ? (int)a->tier - (int)b->tier : (int)a->order - (int)b->order;
}

static void number_steps(struct catalog *catalog)
{
    unsigned number = 0;
    for (int fusible = 1; fusible >= 0; fusible--)
        for (uint32_t i = 0; i < catalog->steps.count; i++)
            if (catalog->steps.items[i].fusible == fusible)
                catalog->steps.items[i].number = number++;
}

void catalog_add_handlers(struct catalog *catalog)
{
    struct planner planner = {.catalog = catalog};
    const struct section *sections = catalog->templates.sections.items;
    for (uint32_t i = 0; i < catalog->templates.sections.count; i++)
        if (strcmp(sections[i].heading.items[0], "group") == 0)
            read_group(&planner, &sections[i]);

    add_handler(catalog, (struct handler){0});
    for (uint32_t i = 0; i < catalog->templates.sections.count; i++)
        if (strcmp(sections[i].heading.items[0], "fuse") == 0)
            add_sequences(&planner, &sections[i], (struct handler){0});
    for (uint32_t i = planner.groups.count; i-- > 0;) {
        for (uint32_t form = 0; form < planner.groups.items[i].forms.count; form++)
            add_single(catalog, planner.groups.items[i].forms.items[form]);
        free(planner.groups.items[i].forms.items);
    }
    free(planner.groups.items);
    for (uint32_t step = 0; step < catalog->steps.count; step++)
        add_plain_form(catalog, step);

    qsort(catalog->handlers.items, catalog->handlers.count, sizeof(struct handler), compare_handlers);
    for (uint32_t i = 0; i < catalog->handlers.count; i++)
        lay_out(catalog, &catalog->handlers.items[i]);
    number_steps(catalog);
}
