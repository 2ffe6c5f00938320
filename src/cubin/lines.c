#include "cubin/lines.h"

#include "cubin/reader.h"

#include <stdio.h>
#include <stdlib.h>

enum { EXTENDED, COPY, ADVANCE_ADDRESS, ADVANCE_LINE, SET_FILE, CONSTANT_ADVANCE = 8, FIXED_ADVANCE, FIRST_SPECIAL };
enum { END_SEQUENCE = 1, SET_ADDRESS };

/* Reading past the end gives zeros and sets `overrun`. */
struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool overrun;
};

static struct cursor take_part(struct cursor *cursor, uint64_t size)
{
    if (size > (uint64_t)(cursor->end - cursor->at)) {
        cursor->overrun = true;
        cursor->at = cursor->end;
        size = 0;
    }
    cursor->at += size;
    return (struct cursor){cursor->at - size, cursor->at, false};
}

static uint32_t take_fixed(struct cursor *cursor, size_t size)
{
    uint32_t value = 0;
    struct cursor part = take_part(cursor, size);
    memcpy(&value, part.at, (size_t)(part.end - part.at));
    return value;
}

/* LEB128, modulo 2^32. */
static uint32_t take_number(struct cursor *cursor, bool is_signed)
{
    uint32_t value = 0, scale = 1, byte;
    do {
        byte = take_fixed(cursor, 1);
        value += (byte & 0x7f) * scale;
        scale <<= 7;
    } while (byte & 0x80);
    return is_signed && byte & 0x40 ? value - scale : value;
}

static const char *take_string(struct cursor *cursor)
{
    struct cursor part = take_part(cursor, strnlen((const char *)cursor->at, (size_t)(cursor->end - cursor->at)) + 1);
    return part.at == part.end ? "" : (const char *)part.at;
}

struct line_reader {
    struct reader *reader;
    const struct elf_section *section;
    const struct elf_section *relocations;
    /* From the header of the unit in hand. */
    uint32_t address_step, line_range, first_special, files_before;
    int8_t line_base;
    struct cursor operand_counts;
    struct cubin_function *function;
    struct cubin_line row;
};

static bool add_file(struct cubin *cubin, const char *folder, const char *name)
{
    size_t size = strlen(folder) + strlen(name) + 2;
    char *path = ARENA_NEW(&cubin->arena, char, size);
    if (path)
        snprintf(path, size, "%s%s%s", folder, *folder ? "/" : "", name);
    return path && ARRAY_PUSH(&cubin->files, path);
}

static bool read_files(struct cubin *cubin, struct cursor *header)
{
    ARRAY(const char *) folders = {0};
    bool sound = ARRAY_PUSH(&folders, "");
    for (const char *folder; sound && *(folder = take_string(header));)
        sound = ARRAY_PUSH(&folders, folder);
    for (const char *name; sound && *(name = take_string(header));) {
        uint32_t folder = take_number(header, false);
        take_number(header, false); /* Its time and size. */
        take_number(header, false);
        sound = add_file(cubin, folder < folders.count && *name != '/' ? folders.items[folder] : "", name);
    }
    free(folders.items);
    return sound;
}

static void set_address(struct line_reader *lines, const uint8_t *place)
{
    lines->function = NULL;
    for (size_t at = 0; at + sizeof(Elf64_Rela) <= lines->relocations->size; at += sizeof(Elf64_Rela)) {
        Elf64_Rela entry;
        memcpy(&entry, lines->relocations->bytes + at, sizeof entry);
        const struct reader_symbol *symbol = reader_symbol(lines->reader, ELF64_R_SYM(entry.r_info));
        if (symbol && entry.r_offset == (uint64_t)(place - lines->section->bytes)) {
            lines->function = symbol->function;
            lines->row.offset = (uint32_t)(symbol->value + (uint64_t)entry.r_addend);
        }
    }
}

/* Of several rows for one instruction, as inlining makes, the last stands. */
static bool add_row(struct line_reader *lines)
{
    struct cubin_function *function = lines->function;
    struct cubin_line row = lines->row;
    row.file += lines->files_before;
    if (!function || row.offset >= function->code.size || row.offset % CUBIN_WORD_BYTES ||
        row.file - 1 >= lines->reader->cubin->files.count)
        return true;
    if (function->lines.count && function->lines.items[function->lines.count - 1].offset == row.offset)
        function->lines.count--;
    return ARRAY_PUSH(&function->lines, row);
}

static void run_extended(struct line_reader *lines, struct cursor *program)
{
    struct cursor operands = take_part(program, take_number(program, false));
    uint32_t operation = take_fixed(&operands, 1);
    if (operation == END_SEQUENCE)
        lines->row = (struct cubin_line){0, 1, 1};
    else if (operation == SET_ADDRESS)
        set_address(lines, operands.at);
}

/* Carries out one operation, and says whether it makes a row. */
static bool run_operation(struct line_reader *lines, struct cursor *program)
{
    struct cubin_line *row = &lines->row;
    uint32_t operation = take_fixed(program, 1);
    if (operation >= lines->first_special) {
        row->offset += (operation - lines->first_special) / lines->line_range * lines->address_step;
        row->line += (operation - lines->first_special) % lines->line_range + (uint32_t)lines->line_base;
        return true;
    }
    switch (operation) {
    case EXTENDED: run_extended(lines, program); break;
    case ADVANCE_ADDRESS: row->offset += take_number(program, false) * lines->address_step; break;
    case ADVANCE_LINE: row->line += take_number(program, true); break;
    case SET_FILE: row->file = take_number(program, false); break;
    case CONSTANT_ADVANCE: row->offset += (255 - lines->first_special) / lines->line_range * lines->address_step; break;
    case FIXED_ADVANCE: row->offset += take_fixed(program, 2); break;
    default:
        for (unsigned i = 0; i < lines->operand_counts.at[operation - 1]; i++)
            take_number(program, false);
    }
    return operation == COPY;
}

static ptxl_status read_unit(struct line_reader *lines, struct cursor unit)
{
    struct reader *reader = lines->reader;
    uint32_t version = take_fixed(&unit, 2);
    struct cursor header = take_part(&unit, take_fixed(&unit, 4));
    if (version != 2 && version != 3 && !unit.overrun)
        return reader_unsupported(reader, "a newer version of", lines->section->name);
    lines->address_step = take_fixed(&header, 1);
    take_fixed(&header, 1);
    lines->line_base = (int8_t)take_fixed(&header, 1);
    lines->line_range = take_fixed(&header, 1);
    lines->first_special = take_fixed(&header, 1);
    lines->operand_counts = take_part(&header, lines->first_special - 1);
    lines->files_before = reader->cubin->files.count;
    lines->row = (struct cubin_line){0, 1, 1};
    if (!read_files(reader->cubin, &header))
        return fail_memory(reader->diagnostic);
    unit.overrun |= header.overrun || !lines->line_range;
    while (unit.at < unit.end && !unit.overrun)
        if (run_operation(lines, &unit) && !add_row(lines))
            return fail_memory(reader->diagnostic);
    return unit.overrun ? reader_damaged(reader, "a table is malformed in", lines->section->name) : PTXL_OK;
}

ptxl_status read_lines(struct reader *reader, const struct elf_section *section, const struct elf_section *relocations)
{
    struct line_reader lines = {.reader = reader, .section = section, .relocations = relocations};
    struct cursor all = {section->bytes, section->bytes + section->size, false};
    ptxl_status status = PTXL_OK;
    while (all.at < all.end && !status)
        status = read_unit(&lines, take_part(&all, take_fixed(&all, 4)));
    return status;
}

#define PUT_BYTES(text, ...) text_append(text, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

/* Signed LEB128, which also reads rightly as unsigned. */
static void put_operation(struct text *table, uint8_t operation, int64_t operand)
{
    PUT_BYTES(table, operation);
    for (; operand < -0x40 || operand >= 0x40; operand >>= 7)
        PUT_BYTES(table, 0x80 | (operand & 0x7f));
    PUT_BYTES(table, operand & 0x7f);
}

/* Sets the word at `place` to the number of bytes after it. */
static void close_length(struct text *table, size_t place)
{
    uint32_t length = (uint32_t)(table->size - place - sizeof length);
    if (!table->failed)
        memcpy(table->bytes + place, &length, sizeof length);
}

static void write_sequence(const struct cubin_function *function, struct text *table)
{
    struct cubin_line last = {0, 1, 1};
    for (uint32_t i = 0; i < function->lines.count; last = function->lines.items[i++]) {
        const struct cubin_line *row = &function->lines.items[i];
        if (row->file != last.file)
            put_operation(table, SET_FILE, row->file);
        put_operation(table, ADVANCE_LINE, (int64_t)row->line - last.line);
        put_operation(table, ADVANCE_ADDRESS, row->offset - last.offset);
        PUT_BYTES(table, COPY);
    }
    put_operation(table, ADVANCE_ADDRESS, (int64_t)function->code.size - last.offset);
    PUT_BYTES(table, EXTENDED, 1, END_SEQUENCE);
}

void write_lines(const struct cubin *cubin, struct text *table, uint32_t *places)
{
    enum { VERSION = 2, HEADER_LENGTH_AT = 6, LINE_BASE = 0xfb, LINE_RANGE = 14 };
    PUT_BYTES(table, 0, 0, 0, 0, VERSION, 0, 0, 0, 0, 0, 1, 1, LINE_BASE, LINE_RANGE, FIRST_SPECIAL);
    PUT_BYTES(table, 0, 1, 1, 1, 1, 0, 0, 0, 1); /* How many operands each standard operation has. */
    PUT_BYTES(table, 0);                         /* No folders. */
    for (uint32_t i = 0; i < cubin->files.count; i++) {
        text_put(table, cubin->files.items[i]);
        PUT_BYTES(table, 0, 0, 0, 0);
    }
    PUT_BYTES(table, 0);
    close_length(table, HEADER_LENGTH_AT);
    for (uint32_t i = 0; i < cubin->functions.count; i++) {
        places[i] = 0;
        if (!cubin->functions.items[i].lines.count)
            continue;
        PUT_BYTES(table, EXTENDED, 1 + sizeof(uint64_t), SET_ADDRESS);
        places[i] = (uint32_t)table->size;
        text_append(table, &(uint64_t){0}, sizeof(uint64_t));
        write_sequence(&cubin->functions.items[i], table);
    }
    close_length(table, 0);
}
