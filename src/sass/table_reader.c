/* Reads the text that tools/sass_table writes. docs/sass-encodings.md gives the format. */
#include "sass/table_reader.h"

#include "base/array.h"
#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_CHOICE_BITS = 14, FIRST_CONTROL_BIT = 105, LAST_CONTROL_BIT = 121 };

static const char *const kind_names[] = {
    "register", "uniform",  "predicate", "uniform_predicate", "barrier",           "scoreboard", "integer", "float",
    "target",   "constant", "memory",    "descriptor",        "matrix_descriptor", "name",
};
static const char *const access_names[] = {"read", "write"};
static const char *const sign_names[SASS_SIGN_COUNT] = {"negate", "absolute", "invert", "not"};
static const char *const float_names[] = {"f32", "f64", "f16", "bf16"};

struct definitions {
    struct name_table names;
    ARRAY(const void *) list;
};

struct reader {
    struct arena *arena;
    struct sass_architecture *architecture;
    struct definitions choices, slots;
    char *rest; /* Of the line. */
    bool out_of_memory;
};

/* ---- Names ---- */

static bool add_name(struct reader *reader, struct name_table *table, const char *name, uint32_t value)
{
    reader->out_of_memory |= !name_table_set(table, name, strlen(name), value);
    return !reader->out_of_memory;
}

static bool define(struct reader *reader, struct definitions *definitions, const char *name, const void *item)
{
    reader->out_of_memory |= !ARRAY_PUSH(&definitions->list, item);
    return add_name(reader, &definitions->names, name, definitions->list.count - 1);
}

static const void *definition(const struct definitions *definitions, const char *name)
{
    uint32_t index;
    return name_table_find(&definitions->names, name, strlen(name), &index) ? definitions->list.items[index] : NULL;
}

static void release(struct definitions *definitions)
{
    name_table_release(&definitions->names);
    free(definitions->list.items);
}

/* ---- Words and fields ---- */

static void *allocate(struct reader *reader, size_t count, size_t size)
{
    void *memory = arena_allocate(reader->arena, count, size);
    reader->out_of_memory |= !memory;
    return memory;
}

/* "" at the end of the line. */
static char *next_word(struct reader *reader)
{
    char *word = reader->rest;
    reader->rest = strchrnul(word, ' ');
    if (*reader->rest)
        *reader->rest++ = '\0';
    return word;
}

static int position_of(const char *word, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(word, names[i]) == 0)
            return (int)i;
    return -1;
}

/* field = [run {"," run}] ["s"] ["<<" shift] ["^" base];  run = bit ["-" bit] */
static bool read_field(char *text, struct sass_field *field)
{
    while (*text >= '0' && *text <= '9') {
        unsigned long first = strtoul(text, &text, 10), last = *text == '-' ? strtoul(text + 1, &text, 10) : first;
        if (last < first || last >= 128 || field->size + last - first >= 64 || field->run_count == SASS_MAX_RUNS)
            return false;
        field->runs[field->run_count].start = (uint8_t)first;
        field->runs[field->run_count].size = (uint8_t)(last - first + 1);
        field->size += field->runs[field->run_count++].size;
        text += *text == ',';
    }
    field->is_signed = *text == 's' && field->size;
    text += field->is_signed;
    if (text[0] == '<' && text[1] == '<')
        field->shift = (uint8_t)strtoul(text + 2, &text, 10);
    if (*text == '^')
        field->base = strtoll(text + 1, &text, 10);
    return !*text && field->size + field->shift <= 64;
}

static sass_bits mask_of(const struct sass_field *field)
{
    return sass_scatter(field, UINT64_MAX);
}

/* ---- Choices ---- */

static bool make_room(struct reader *reader, struct sass_choice *choice, size_t options)
{
    choice->options = allocate(reader, options, sizeof *choice->options);
    choice->by_value = allocate(reader, (size_t)1 << choice->field.size, sizeof *choice->by_value);
    return choice->options && choice->by_value;
}

static bool add_option(struct sass_choice *choice, unsigned long value, const char *text)
{
    size_t length = strlen(text);
    if (value >> choice->field.size || length > SASS_MAX_TEXT)
        return false;
    choice->options[choice->count++] =
        (struct sass_option){text, (uint16_t)value, (uint8_t)length, (uint8_t)strtoul(text, NULL, 10)};
    choice->by_value[value] = (uint16_t)choice->count;
    while (*text == '.') {
        uint32_t hash = 0;
        while (*++text && *text != '.')
            hash = (hash ^ (uint8_t)*text) * 0x9e3779b1;
        choice->dotted_words |= 1ULL << (hash >> 26);
    }
    return true;
}

/* "choice" name field {value "=" text} */
static bool read_choice(struct reader *reader)
{
    const char *name = next_word(reader);
    struct sass_choice *choice = allocate(reader, 1, sizeof *choice);
    if (!choice || !read_field(next_word(reader), &choice->field) || choice->field.size > MOST_CHOICE_BITS)
        return false;
    size_t options = 1;
    for (const char *at = reader->rest; *at; at++)
        options += *at == ' ';
    if (!make_room(reader, choice, options))
        return false;
    do {
        char *equals;
        unsigned long value = strtoul(next_word(reader), &equals, 10);
        if (*equals != '=' || !add_option(choice, value, equals + 1))
            return false;
    } while (*reader->rest);
    return define(reader, &reader->choices, name, choice);
}

/* A choice's name, or the only text in quotes. */
static const struct sass_choice *choice_named(struct reader *reader, char *word)
{
    if (word[0] != '\'' || !word[1])
        return definition(&reader->choices, word);
    word[strlen(word) - 1] = '\0';
    struct sass_choice *choice = allocate(reader, 1, sizeof *choice);
    return choice && make_room(reader, choice, 1) && add_option(choice, 0, word + 1) ? choice : NULL;
}

/* ---- Operands ---- */

static bool read_marker(struct sass_slot *slot, const char *word)
{
    int format = position_of(word, float_names, COUNT_OF(float_names));
    if (format >= 0)
        slot->float_format = (uint8_t)format;
    else if (strcmp(word, "adds_uniform") == 0)
        slot->fixed_flags |= SASS_ADDS_UNIFORM;
    else if (strcmp(word, "has_descriptor") == 0)
        slot->fixed_flags |= SASS_HAS_DESCRIPTOR;
    else if (strcmp(word, "spaced") == 0)
        slot->spaced = true;
    else if (strcmp(word, "unsigned_alone") == 0)
        slot->unsigned_alone = true;
    else
        return false;
    return true;
}

static bool read_flag(struct sass_slot *slot, const char *key, char *text)
{
    struct sass_field field = {0};
    if (!read_field(text, &field) || field.size > 1)
        return false;
    unsigned bit = field.runs[0].start;
    int sign = position_of(key, sign_names, SASS_SIGN_COUNT);
    if (sign >= 0) {
        slot->sign_bits[sign] = (uint8_t)bit;
        slot->fixed_flags |= (field.base & 1) << sign;
        return true;
    }
    if (strcmp(key, "reuse") != 0 || bit < SASS_REUSE_BIT)
        return false;
    slot->reuse = (uint8_t)(1 << (bit - SASS_REUSE_BIT));
    return true;
}

static bool read_property(struct reader *reader, struct sass_slot *slot, char *key)
{
    static const char *const field_keys[] = {"number", "uniform", "bank", "value"};
    static const char *const choice_keys[] = {"suffix", "width", "uniform_width"};
    struct sass_field *fields[] = {&slot->number, &slot->uniform, &slot->bank, &slot->value};
    const struct sass_choice **choices[] = {&slot->suffix, &slot->width, &slot->uniform_width};
    char *text = strchr(key, '=');
    if (!text)
        return read_marker(slot, key);
    *text++ = '\0';
    int position = position_of(key, field_keys, COUNT_OF(field_keys));
    if (position >= 0)
        return read_field(text, fields[position]);
    position = position_of(key, choice_keys, COUNT_OF(choice_keys));
    if (position < 0)
        return read_flag(slot, key, text);
    *choices[position] = choice_named(reader, text);
    return *choices[position];
}

/* "operand" name kind access {marker | key "=" field | key "=" choice} */
static bool read_slot(struct reader *reader)
{
    const char *name = next_word(reader);
    int kind = position_of(next_word(reader), kind_names, COUNT_OF(kind_names));
    int access = position_of(next_word(reader), access_names, COUNT_OF(access_names));
    struct sass_slot *slot = allocate(reader, 1, sizeof *slot);
    if (kind < 0 || access < 0 || !slot)
        return false;
    slot->kind = (uint8_t)kind;
    slot->access = (uint8_t)(access + SASS_READ);
    while (*reader->rest)
        if (!read_property(reader, slot, next_word(reader)))
            return false;
    for (unsigned i = 0; kind == SASS_NAME && slot->suffix && i < slot->suffix->count; i++)
        if (!add_name(reader, &reader->architecture->names, slot->suffix->options[i].text, 0))
            return false;
    return define(reader, &reader->slots, name, slot);
}

/* ---- Forms ---- */

static void add_slot(struct sass_form *form, const struct sass_slot *slot)
{
    sass_bits mask = mask_of(&slot->number) | mask_of(&slot->uniform) | mask_of(&slot->bank) | mask_of(&slot->value);
    for (unsigned i = 0; i < SASS_SIGN_COUNT; i++)
        mask |= (sass_bits)(slot->sign_bits[i] != 0) << slot->sign_bits[i];
    if (slot->suffix)
        mask |= mask_of(&slot->suffix->field);
    form->shares_bits |= (form->operand_mask & mask) != 0;
    form->operand_mask |= mask;
    form->reuse |= slot->reuse;
    form->slots[form->slot_count++] = slot;
}

static bool have_same_kinds(const struct sass_form *a, const struct sass_form *b)
{
    for (unsigned i = 0; i < a->slot_count && i < b->slot_count; i++)
        if (a->slots[i]->kind != b->slots[i]->kind ||
            (a->slots[i]->fixed_flags ^ b->slots[i]->fixed_flags) & SASS_UNIFORM_USES)
            return false;
    return a->slot_count == b->slot_count;
}

static int count_bits(sass_bits bits)
{
    return __builtin_popcountll((uint64_t)bits) + __builtin_popcountll((uint64_t)(bits >> 64));
}

/* A mnemonic's forms stand together. */
static bool link_form(struct reader *reader, struct sass_form *form)
{
    struct sass_architecture *architecture = reader->architecture;
    sass_bits open = form->operand_mask | 15 << SASS_GUARD_BIT | (sass_bits)form->reuse << SASS_REUSE_BIT;
    open |= ((sass_bits)2 << LAST_CONTROL_BIT) - ((sass_bits)1 << FIRST_CONTROL_BIT);
    uint64_t words = 0;
    for (unsigned i = 0; i < form->modifier_count; i++) {
        open |= mask_of(&form->modifiers[i]->field);
        form->ambiguous |= (words & form->modifiers[i]->dotted_words) != 0;
        words |= form->modifiers[i]->dotted_words;
    }
    form->fixed_mask = ~open;

    if (form->index && strcmp(form[-1].mnemonic, form->mnemonic) == 0) {
        form->mnemonic = form[-1].mnemonic;
        form[-1].next_of_mnemonic = form;
    } else if (name_table_find(&architecture->mnemonics, form->mnemonic, strlen(form->mnemonic), NULL) ||
               !add_name(reader, &architecture->mnemonics, form->mnemonic, form->index)) {
        return false; /* A second run of a mnemonic's forms would hide the first. */
    }
    for (unsigned i = form->index; i-- > 0 && architecture->forms[i].mnemonic == form->mnemonic;)
        form->ambiguous |= have_same_kinds(&architecture->forms[i], form);

    struct sass_form **link = &architecture->by_opcode[form->fixed % SASS_OPCODES];
    while (*link && count_bits((*link)->fixed_mask) >= count_bits(form->fixed_mask))
        link = &(*link)->next_of_opcode;
    form->next_of_opcode = *link;
    *link = form;
    return !(form->fixed & open);
}

static bool read_hexadecimal(const char *text, sass_bits *bits)
{
    for (; (*text >= '0' && *text <= '9') || (*text >= 'a' && *text <= 'f'); text++)
        *bits = *bits << 4 | (unsigned)(*text <= '9' ? *text - '0' : *text - 'a' + 10);
    return !*text;
}

/* "form" mnemonic bits ("seen" | "inferred") ("@P" | "@UP") {choice} ":" {operand} */
static bool read_form(struct reader *reader)
{
    struct sass_form *form = &reader->architecture->forms[reader->architecture->form_count];
    form->index = reader->architecture->form_count++;
    form->mnemonic = next_word(reader);
    if (!read_hexadecimal(next_word(reader), &form->fixed))
        return false;
    form->seen = strcmp(next_word(reader), "seen") == 0;
    form->uniform_guard = strcmp(next_word(reader), "@UP") == 0;
    for (char *word = next_word(reader); strcmp(word, ":") != 0; word = next_word(reader)) {
        const struct sass_choice *choice = choice_named(reader, word);
        if (!choice || form->modifier_count == SASS_MAX_MODIFIERS)
            return false;
        form->modifiers[form->modifier_count++] = choice;
    }
    while (*reader->rest) {
        const struct sass_slot *slot = definition(&reader->slots, next_word(reader));
        if (!slot || form->slot_count == SASS_MAX_OPERANDS)
            return false;
        add_slot(form, slot);
    }
    return link_form(reader, form);
}

static bool read_line(struct reader *reader)
{
    const char *keyword = next_word(reader);
    if (strcmp(keyword, "form") == 0)
        return read_form(reader);
    if (strcmp(keyword, "operand") == 0)
        return read_slot(reader);
    if (strcmp(keyword, "choice") == 0)
        return read_choice(reader);
    if (strcmp(keyword, "format") == 0)
        return strcmp(reader->rest, "1") == 0;
    return keyword[0] == '#' || keyword[0] == '\0';
}

static ptxl_status read_lines(struct reader *reader, char *text, struct diagnostic *diagnostic)
{
    size_t forms = 1;
    for (const char *at = text; (at = strchr(at, '\n'));)
        forms += strncmp(++at, "form", 4) == 0;
    reader->architecture->forms = allocate(reader, forms, sizeof(struct sass_form));
    for (unsigned line = 1; text && !reader->out_of_memory; line++) {
        reader->rest = strsep(&text, "\n");
        *strchrnul(reader->rest, '\r') = '\0';
        if (!read_line(reader) && !reader->out_of_memory)
            return fail(diagnostic, PTXL_ERROR_INPUT, "line %u of the table for sm_%u is damaged", line,
                        reader->architecture->sm);
    }
    return reader->out_of_memory ? fail_memory(diagnostic) : PTXL_OK;
}

ptxl_status sass_table_read(const char *text, size_t size, struct arena *arena, struct sass_architecture *architecture,
                            struct diagnostic *diagnostic)
{
    char *copy = arena_copy(arena, text, size);
    if (!copy)
        return fail_memory(diagnostic);
    struct reader reader = {.arena = arena, .architecture = architecture};
    ptxl_status status = read_lines(&reader, copy, diagnostic);
    release(&reader.choices);
    release(&reader.slots);
    if (status) {
        name_table_release(&architecture->mnemonics);
        name_table_release(&architecture->names);
    }
    return status;
}
