/* A cubin as .sass text. */
#include "base/numbers.h"
#include "cubin/layout.h"
#include "sass/disassemble_places.h"
#include "sass/program_words.h"
#include "sass/syntax.h"

#include <inttypes.h>
#include <string.h>

enum { CONTROL_COLUMN = 60, ELEMENTS_IN_A_LINE = 8 };

struct printer {
    const struct cubin *cubin;
    const struct sass_disassembly *options;
    struct text *text;
    struct places places; /* Its function is NULL until the first one is printed. */
    const char *bad_name; /* One that the format cannot spell. */
    /* How far the instructions printed so far have come through the function's lists. */
    uint32_t subroutine, line, mark, relocation;
};

static bool is_label_of_ours(const char *name)
{
    return strcmp(name, SASS_CALLER_LABEL) == 0 || strcmp(name, SASS_RETURN_LABEL) == 0 ||
           (strncmp(name, ".L", 2) == 0 && name[2] && !name[2 + strspn(name + 2, "0123456789")]);
}

static void put_name(struct printer *printer, const char *name)
{
    if (!*name || is_label_of_ours(name))
        printer->bad_name = name;
    for (const char *at = name; *at; at++)
        if (!sass_is_name_character(*at))
            printer->bad_name = name;
    text_put(printer->text, name);
}

static void put_string(struct text *text, const char *string)
{
    text_put(text, "\"");
    for (const unsigned char *at = (const unsigned char *)string; *at; at++)
        text_format(text, *at < ' ' || *at > '~' || *at == '"' || *at == '\\' ? "\\%02x" : "%c", *at);
    text_put(text, "\"");
}

static void put_binding(struct printer *printer, enum cubin_binding binding)
{
    text_put(printer->text, binding == CUBIN_LOCAL ? " .local " : binding == CUBIN_WEAK ? " .weak " : " ");
}

static void put_place(struct printer *printer, uint32_t symbol)
{
    const struct place *place = symbol >= PLACE_FIRST ? &printer->places.of.items[symbol - PLACE_FIRST] : NULL;
    if (!place || place->name)
        text_put(printer->text, place ? place->name : symbol == PLACE_CALLER ? SASS_CALLER_LABEL : SASS_RETURN_LABEL);
    else
        text_format(printer->text, ".L%u", place->label);
}

static void put_offset(struct printer *printer, uint32_t offset)
{
    put_place(printer, PLACE_FIRST + offset / SASS_WORD_SIZE);
}

static void print_operand(void *printer, const struct sass_operand *operand, struct text *text)
{
    text_put(text, "`(");
    put_place(printer, operand->symbol);
    text_put(text, ")");
}

/* `from` is the index of the instruction that it belongs to, or the number of instructions. */
static void put_relocation(struct printer *printer, const struct cubin_relocation *relocation, uint32_t from)
{
    struct text *text = printer->text;
    switch (relocation->type) {
#define AS_CASE(word, type) \
    case type: text_put(text, word "("); break;
        SASS_RELOCATION_WORDS(AS_CASE)
#undef AS_CASE
    default: text_format(text, "relocation(0x%x, ", relocation->type);
    }
    const struct cubin_function *function = printer->places.function;
    uint32_t symbol = PLACE_NONE;
    if (function && strcmp(relocation->symbol, function->name) == 0)
        symbol = places_symbol(&printer->places, relocation->addend, from);
    if (symbol && relocation->addend) {
        put_place(printer, symbol);
    } else {
        put_name(printer, relocation->symbol);
        if (relocation->addend)
            text_format(text, "%+" PRId64, relocation->addend);
    }
    text_put(text, ")");
}

static unsigned element_bytes(const struct cubin_data *data)
{
    uint64_t bits = data->size;
    for (uint32_t i = 0; i < data->relocations.count; i++)
        bits |= data->relocations.items[i].offset;
    return bits % 4 ? 1 : 4;
}

static void put_hexadecimal(struct text *text, uint32_t value, unsigned digits)
{
    char number[10] = "0x";
    for (unsigned i = 0; i < digits; i++)
        number[1 + digits - i] = "0123456789abcdef"[value >> 4 * i & 15];
    text_append(text, number, 2 + digits);
}

/* `labels`, unless NULL, tells which 4-byte elements are offsets in the code. */
static void put_data(struct printer *printer, const struct cubin_data *data, const bool *labels)
{
    struct text *text = printer->text;
    unsigned width = element_bytes(data);
    uint32_t next = 0;
    text_put(text, "{");
    for (uint64_t at = 0, count = 0; at < data->size; count++) {
        text_put(text, count % ELEMENTS_IN_A_LINE ? ", " : count ? ",\n    " : "\n    ");
        if (next < data->relocations.count && data->relocations.items[next].offset <= at) {
            put_relocation(printer, &data->relocations.items[next++], printer->places.listing.instructions.count);
            at += sizeof(uint64_t);
            continue;
        }
        uint32_t value = 0;
        memcpy(&value, data->bytes + at, width);
        if (labels && width == sizeof value && labels[at / width])
            put_offset(printer, value);
        else
            put_hexadecimal(text, value, 2 * width);
        at += width;
    }
    text_put(text, "\n}");
}

static bool is_all_zero(const struct cubin_data *data)
{
    for (uint64_t i = 0; data->bytes && i < data->size; i++)
        if (data->bytes[i])
            return false;
    return !data->relocations.count;
}

static void print_variable(struct printer *printer, const struct cubin_variable *variable)
{
    static const char *const directives[] = {".global", ".const", ".extern", ".extern_function"};
    struct text *text = printer->text;
    unsigned width = element_bytes(&variable->data);
    if (variable->space == CUBIN_SPACE_CONST)
        text_format(text, ".at 0x%x ", variable->offset);
    text_put(text, directives[variable->space]);
    put_binding(printer, variable->binding);
    text_put(text, variable->managed ? ".managed " : "");
    if (variable->alignment)
        text_format(text, ".align %u ", variable->alignment);
    if (variable->space != CUBIN_EXTERN_FUNCTION)
        text_format(text, ".b%u ", 8 * width);
    put_name(printer, variable->name);
    if (variable->space != CUBIN_EXTERN_FUNCTION)
        text_format(text, "[%" PRIu64 "]", variable->data.size / width);
    if (!is_all_zero(&variable->data)) {
        text_put(text, " = ");
        put_data(printer, &variable->data, NULL);
    }
    text_put(text, "\n");
}

static void print_attributes(struct text *text, const cubin_attributes *attributes, const struct cubin_setting *named,
                             const char *directive)
{
    for (uint32_t i = 0; i < attributes->count; i++) {
        const struct cubin_attribute *attribute = &attributes->items[i];
        const struct cubin_setting *setting = named ? cubin_find_setting(named, attribute->id) : NULL;
        bool has_name = setting && setting->format == attribute->format && setting->count == attribute->count;
        if (has_name)
            text_format(text, ".%s", setting->name);
        else
            text_format(text, "%s 0x%02x, %u", directive, attribute->id, attribute->format);
        for (uint32_t j = 0; j < attribute->count; j++)
            text_format(text, !has_name ? ", 0x%x" : j ? ", %u" : " %u", attribute->values[j]);
        text_put(text, "\n");
    }
}

static void print_parameters(struct text *text, const struct cubin_function *function)
{
    for (uint32_t i = 0, end = 0; i < function->parameters.count; i++) {
        const struct cubin_parameter *parameter = &function->parameters.items[i];
        uint32_t size = parameter->size;
        bool scalar = size <= 8 && !(size & (size - 1)) && parameter->offset % size == 0;
        if (parameter->offset != align_up(end, scalar ? size : 1))
            text_format(text, ".at 0x%x ", CUBIN_PARAMETER_BASE + parameter->offset);
        if (scalar)
            text_format(text, ".param .b%u param%u", 8 * size, i);
        else
            text_format(text, ".param .b8 param%u[%u]", i, size);
        text_format(text, " // c[0x0][0x%x]\n", CUBIN_PARAMETER_BASE + parameter->offset);
        end = parameter->offset + size;
    }
}

static void print_heading(struct printer *printer, const struct cubin_function *function)
{
    static const char *const link_words[] = SASS_LINK_WORDS;
    struct text *text = printer->text;
    text_put(text, function->is_kernel ? "\n.kernel" : "\n.function");
    put_binding(printer, function->binding);
    put_name(printer, function->name);
    text_put(text, "\n");
    print_parameters(text, function);
    if (function->shared_bytes)
        text_format(text, ".shared .align %u .b8 shared[%u]\n", function->shared_alignment,
                    function->shared_bytes - CUBIN_RESERVED_SHARED_BYTES);
    text_format(text, ".registers %u\n", function->registers);
    if (function->barriers)
        text_format(text, ".barriers %u\n", function->barriers);
    if (function->frame_bytes)
        text_format(text, ".frame %u\n", function->frame_bytes);
    bool calls = function->subroutines.count || function->links.count;
    if (function->is_kernel && function->stack_bytes && (calls || function->stack_bytes != function->frame_bytes))
        text_format(text, ".stack %u\n", function->stack_bytes);
    print_attributes(text, &function->attributes, cubin_settings, ".attribute");
    for (uint32_t i = 0; i < function->links.count; i++) {
        const struct cubin_link *link = &function->links.items[i];
        text_format(text, ".%s ", link_words[link->kind]);
        if (cubin_link_names_prototype(link->kind))
            put_string(text, link->target);
        else
            put_name(printer, link->target);
        text_put(text, "\n");
    }
    if (function->table.size) {
        text_format(text, ".table .b%u ", 8 * element_bytes(&function->table));
        put_data(printer, &function->table, printer->places.table_labels.items);
        text_put(text, "\n");
    }
    if (printer->places.pinned)
        text_format(text, "// These instructions must keep their offsets: %s.\n", printer->places.pinned);
}

/* Its words each end with a space. This is most of the text, so it avoids printf. */
static void put_control(struct text *text, struct sass_control control)
{
    char words[64], *at = stpcpy(words, control.stall >= 10 ? "stall=1" : "stall=");
    *at++ = (char)('0' + control.stall % 10);
    if (!control.stay)
        at = stpcpy(at, " yield");
    if (control.write_scoreboard != SASS_NO_SCOREBOARD)
        at = stpcpy(at, " write="), *at++ = (char)('0' + control.write_scoreboard);
    if (control.read_scoreboard != SASS_NO_SCOREBOARD)
        at = stpcpy(at, " read="), *at++ = (char)('0' + control.read_scoreboard);
    for (unsigned i = 0, listed = 0; control.wait >> i; i++)
        if (control.wait >> i & 1)
            at = stpcpy(at, listed++ ? "," : " wait="), *at++ = (char)('0' + i);
    *at++ = ' ';
    text_append(text, words, (size_t)(at - words));
}

static void put_marks(struct printer *printer, uint32_t index)
{
    const struct cubin_function *function = printer->places.function;
    uint32_t offset = index * SASS_WORD_SIZE;
    for (; printer->mark < function->marks.count && function->marks.items[printer->mark].offset == offset;
         printer->mark++) {
        const struct cubin_mark *mark = &function->marks.items[printer->mark];
        if (mark->kind->id == CUBIN_EXITS && sass_is(&printer->places.listing.instructions.items[index], "EXIT"))
            continue;
        text_put(printer->text, mark->kind->name);
        for (uint32_t i = 0; i < mark->count; i++) {
            text_put(printer->text, i ? "," : "=");
            if (mark->kind->id == CUBIN_BRANCH_TARGETS)
                put_offset(printer, mark->values[i]);
            else
                text_format(printer->text, "0x%x", mark->values[i]);
        }
        text_put(printer->text, " ");
    }
    while (printer->relocation < function->code.relocations.count &&
           function->code.relocations.items[printer->relocation].offset == offset) {
        put_relocation(printer, &function->code.relocations.items[printer->relocation++], index);
        text_put(printer->text, " ");
    }
}

static void print_instruction(struct printer *printer, uint32_t index)
{
    static const char spaces[CONTROL_COLUMN + 1] = "                                                            ";
    struct sass_instruction *instruction = &printer->places.listing.instructions.items[index];
    struct text *text = printer->text;
    size_t start = text->size;
    if (printer->places.pinned)
        text_format(text, ".at 0x%04x", index * SASS_WORD_SIZE);
    text_append(text, spaces, 4);
    if (printer->options->omit_control)
        instruction->control.reuse = 0;
    if (instruction->form)
        sass_print(instruction, &(struct sass_names){printer, NULL, print_operand}, text);
    else
        text_format(text, ".raw 0x%016" PRIx64 ", 0x%016" PRIx64, instruction->opcode.low, instruction->opcode.high);

    size_t end = text->size;
    text_append(text, spaces, CONTROL_COLUMN - MIN(end - start, CONTROL_COLUMN - 1));
    text_append(text, "{", 1);
    size_t inside = text->size;
    if (instruction->form && !printer->options->omit_control)
        put_control(text, instruction->control);
    put_marks(printer, index);
    bool empty = text->size == inside;
    text->size = empty ? end : text->size - 1;
    text_put(text, empty ? ";\n" : "};\n");
}

static void print_labels(struct printer *printer, uint32_t index)
{
    const struct cubin_function *function = printer->places.function;
    struct text *text = printer->text;
    for (; printer->subroutine < function->subroutines.count; printer->subroutine++) {
        const struct cubin_subroutine *subroutine = &function->subroutines.items[printer->subroutine];
        if (subroutine->offset != index * SASS_WORD_SIZE)
            break;
        text_put(text, ".subroutine");
        put_binding(printer, subroutine->binding);
        put_name(printer, subroutine->name);
        text_format(text, subroutine->frame_bytes ? "\n.frame %u\n" : "\n", subroutine->frame_bytes);
    }
    if (printer->places.of.items[index].label)
        text_format(text, ".L%u:\n", printer->places.of.items[index].label);
    for (; printer->line < function->lines.count; printer->line++) {
        const struct cubin_line *line = &function->lines.items[printer->line];
        if (line->offset != index * SASS_WORD_SIZE)
            break;
        text_format(text, ".loc %u %u\n", line->file, line->line);
    }
}

static ptxl_status print_function(struct printer *printer, const struct sass_architecture *architecture,
                                  const struct cubin_function *function, struct diagnostic *diagnostic)
{
    if (function->shared_bytes && function->shared_bytes < CUBIN_RESERVED_SHARED_BYTES)
        return fail(diagnostic, PTXL_ERROR_INPUT,
                    "the .sass format cannot hold the shared memory of %s, which lacks the reserved KiB",
                    function->name);
    if (!places_find(&printer->places, architecture, printer->cubin, function))
        return fail_memory(diagnostic);
    printer->subroutine = printer->line = printer->mark = printer->relocation = 0;
    print_heading(printer, function);
    uint32_t count = printer->places.listing.instructions.count;
    for (uint32_t i = 0; i < count; i++) {
        print_labels(printer, i);
        print_instruction(printer, i);
    }
    print_labels(printer, count);
    return PTXL_OK;
}

static void print_preamble(struct printer *printer)
{
    const struct cubin *cubin = printer->cubin;
    struct text *text = printer->text;
    text_format(text, ".version %d\n.target sm_%u%s\n", SASS_FORMAT_VERSION, cubin->sm, cubin->accelerated ? "a" : "");
    print_attributes(text, &cubin->compatibility, NULL, ".compatibility");
    for (uint32_t i = 0; i < cubin->files.count; i++) {
        text_format(text, ".file %u ", i + 1);
        put_string(text, cubin->files.items[i]);
        text_put(text, "\n");
    }
    for (uint32_t i = 0; i < cubin->variables.count; i++)
        print_variable(printer, &cubin->variables.items[i]);
    if (cubin->addresses.size) {
        text_format(text, ".addresses .b%u ", 8 * element_bytes(&cubin->addresses));
        put_data(printer, &cubin->addresses, NULL);
        text_put(text, "\n");
    }
}

ptxl_status sass_disassemble(const struct cubin *cubin, const struct sass_disassembly *options, struct text *text,
                             struct diagnostic *diagnostic)
{
    const struct sass_architecture *architecture = sass_architecture_of(cubin, diagnostic);
    if (!architecture)
        return diagnostic->status;
    if (cubin->unsupported)
        return fail(diagnostic, PTXL_ERROR_INPUT, "the .sass format cannot hold %s", cubin->unsupported);
    struct printer printer = {.cubin = cubin, .options = options, .text = text};
    print_preamble(&printer);
    ptxl_status status = PTXL_OK;
    for (uint32_t i = 0; i < cubin->functions.count && !status; i++) {
        const struct cubin_function *function = &cubin->functions.items[i];
        if (!options->only_kernel || !function->is_kernel || function == options->only_kernel)
            status = print_function(&printer, architecture, function, diagnostic);
    }
    places_release(&printer.places);
    if (!status && printer.bad_name)
        return fail(diagnostic, PTXL_ERROR_INPUT, "the .sass format cannot hold the name '%s'", printer.bad_name);
    return !status && text->failed ? fail_memory(diagnostic) : status;
}
