/* A cubin's attributes and its call graph. */
#include "cubin/writer.h"

#include <string.h>

enum { IN_CONSTANT_BANK = 0x1f000, SMALL_PARAMETER_BYTES = 0x1100 };

static void put_word(struct text *text, uint32_t word)
{
    text_append(text, &word, sizeof word);
}

static void put_head(struct text *text, uint8_t format, uint8_t id, uint32_t value)
{
    put_word(text, format | (uint32_t)id << 8 | value << 16);
}

static void put_record(struct text *text, const struct cubin_attribute *record)
{
    size_t size = record->count * sizeof *record->values;
    if (record->format != CUBIN_WORDS) {
        put_head(text, record->format, record->id, size ? record->values[0] : 0);
        return;
    }
    put_head(text, record->format, record->id, (uint32_t)size);
    text_append(text, record->values, size);
}

#define PUT_WORDS(text, id, ...)                                                                                      \
    put_record(text, &(struct cubin_attribute){id, CUBIN_WORDS, sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t), \
                                               (uint32_t[]){__VA_ARGS__}})

static void put_settings(struct text *text, const struct cubin_setting *list, const cubin_attributes *given)
{
    for (; list->name; list++)
        if (list->always && !cubin_find_attribute(given, list->id))
            put_record(text, &(struct cubin_attribute){list->id, list->format, list->count,
                                                       (uint32_t[]){list->usual, list->usual}});
    for (uint32_t i = 0; i < given->count; i++)
        put_record(text, &given->items[i]);
}

/* Makes a record of the words, unless there are none, and releases them. */
static void put_list(struct writer *writer, struct text *text, const char *function, uint8_t id, struct text *words)
{
    if (words->size > UINT16_MAX)
        writer->status = fail(writer->diagnostic, PTXL_ERROR_LIMIT,
                              "%s has more exits, jump targets or marked instructions than a cubin can list", function);
    if (words->size) {
        put_head(text, CUBIN_WORDS, id, (uint32_t)words->size);
        text_append(text, words->bytes, words->size);
    }
    text->failed |= words->failed;
    text_release(words);
}

static void put_marks(struct writer *writer, struct text *text, const struct cubin_function *function,
                      const struct cubin_mark_kind *kind)
{
    struct text words = {0}, masks = {0};
    for (uint32_t i = 0; i < function->marks.count; i++) {
        const struct cubin_mark *mark = &function->marks.items[i];
        if (mark->kind != kind)
            continue;
        if (kind->id == CUBIN_ANNOTATIONS)
            put_word(&words, 1);
        put_word(&words, mark->offset);
        if (kind->id == CUBIN_BRANCH_TARGETS)
            text_append(&words, (uint32_t[]){0, mark->count}, 2 * sizeof(uint32_t));
        for (uint32_t j = 0; j < mark->count; j++)
            put_word(kind->id == CUBIN_COOPERATIVE ? &masks : &words, mark->values[j]);
    }
    put_list(writer, text, function->name, CUBIN_COOPERATIVE_MASKS, &masks);
    put_list(writer, text, function->name, kind->id, &words);
}

static void put_parameters(struct text *text, const struct cubin_function *function, uint32_t bank_symbol)
{
    uint32_t bytes = cubin_parameter_bytes(function);
    for (uint32_t i = function->parameters.count; i-- > 0;) {
        const struct cubin_parameter *parameter = &function->parameters.items[i];
        uint32_t place = i | parameter->offset << 16;
        if (bytes > SMALL_PARAMETER_BYTES)
            PUT_WORDS(text, CUBIN_LARGE_PARAMETER, 0, place, parameter->size);
        else
            PUT_WORDS(text, CUBIN_PARAMETER, 0, place,
                      parameter->size << CUBIN_PARAMETER_SIZE_SHIFT | IN_CONSTANT_BANK);
    }
    if (bytes) {
        put_head(text, CUBIN_HALF, CUBIN_PARAMETER_SIZE, bytes);
        PUT_WORDS(text, CUBIN_PARAMETER_BANK, bank_symbol, CUBIN_PARAMETER_BASE | bytes << 16);
    }
}

/* Appends each link's target, after `from` unless that is 0. */
static void put_links(struct writer *writer, struct text *text, const struct cubin_function *function,
                      enum cubin_link_kind kind, uint32_t from)
{
    for (uint32_t i = 0; i < function->links.count; i++) {
        const struct cubin_link *link = &function->links.items[i];
        if (link->kind != kind)
            continue;
        if (from)
            put_word(text, from);
        put_word(text, (cubin_link_names_prototype(kind) ? writer_string : writer_symbol)(writer, link->target));
    }
}

static void write_function(struct writer *writer, const struct cubin_function *function,
                           const struct function_sections *sections)
{
    struct text *shared = writer_contents(writer, writer->info), *own = writer_contents(writer, sections->info);
    uint32_t symbol = writer_symbol(writer, function->name);
    PUT_WORDS(shared, CUBIN_REGISTERS, symbol, function->registers);
    for (uint32_t i = 0; i < function->subroutines.count; i++)
        PUT_WORDS(shared, CUBIN_FRAME_SIZE, writer_symbol(writer, function->subroutines.items[i].name),
                  function->subroutines.items[i].frame_bytes);
    PUT_WORDS(shared, CUBIN_FRAME_SIZE, symbol, function->frame_bytes);
    if (function->is_kernel)
        PUT_WORDS(shared, CUBIN_STACK_SIZE, symbol, function->stack_bytes);

    put_settings(own, cubin_settings, &function->attributes);
    put_parameters(own, function, sections->parameters_symbol);
    if (function->barriers)
        put_head(own, CUBIN_BYTE, CUBIN_BARRIERS, function->barriers);
    struct text imports = {0};
    put_links(writer, &imports, function, CUBIN_IMPORTS, 0);
    put_list(writer, own, function->name, CUBIN_EXTERNS, &imports);
    for (const struct cubin_mark_kind *kind = cubin_mark_kinds; kind->name; kind++)
        put_marks(writer, own, function, kind);
}

void write_info(struct writer *writer)
{
    const struct cubin *cubin = writer->cubin;
    struct text *compatibility = writer_contents(writer, writer->compatibility);
    put_head(compatibility, CUBIN_BYTE, CUBIN_COMPATIBLE_ACCELERATED, cubin->accelerated);
    put_settings(compatibility, cubin_compatibility, &cubin->compatibility);
    for (uint32_t i = 0; i < cubin->functions.count; i++)
        write_function(writer, &cubin->functions.items[i], &writer->functions[i]);

    struct text *graph = writer_contents(writer, writer->call_graph);
    for (uint32_t list = CUBIN_CALLS; list <= CUBIN_TAKES_ADDRESS; list++) {
        put_word(graph, 0);
        put_word(graph, ~list);
        for (uint32_t i = 0; i < cubin->functions.count; i++)
            put_links(writer, graph, &cubin->functions.items[i], list,
                      writer_symbol(writer, cubin->functions.items[i].name));
    }
}
