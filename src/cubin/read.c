/* A cubin's header, symbols, data and relocations. */
#include "base/name_table.h"
#include "base/numbers.h"
#include "base/text.h"
#include "cubin/reader.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_ALIGNMENT = 1 << 16, MAX_CODE_BYTES = 1 << 30 };

ptxl_status reader_damaged(struct reader *reader, const char *what, const char *name)
{
    return fail(reader->diagnostic, PTXL_ERROR_INPUT, "the cubin is damaged: %s %s", what, name);
}

ptxl_status reader_unsupported(struct reader *reader, const char *what, const char *name)
{
    char phrase[512];
    snprintf(phrase, sizeof phrase, "%s %s", what, name);
    struct cubin *cubin = reader->cubin;
    if (!cubin->unsupported && !(cubin->unsupported = arena_copy(&cubin->arena, phrase, strlen(phrase))))
        return fail_memory(reader->diagnostic);
    return PTXL_OK;
}

const struct reader_symbol *reader_symbol(const struct reader *reader, uint32_t index)
{
    return index < reader->symbol_count && reader->symbols[index].name ? &reader->symbols[index] : NULL;
}

static struct cubin_function *owner_of(const struct reader *reader, uint32_t section)
{
    return section < reader->elf.section_count ? reader->owners[section] : NULL;
}

static uint32_t alignment_of(const struct elf_section *section, uint64_t offset)
{
    uint64_t bits = MAX(section->alignment, 1) | offset | MAX_ALIGNMENT;
    return (uint32_t)(bits & -bits);
}

static ptxl_status read_header(struct reader *reader)
{
    Elf64_Ehdr header;
    memcpy(&header, reader->elf.bytes, sizeof header);
    if (header.e_machine != EM_CUDA)
        return fail(reader->diagnostic, PTXL_ERROR_INPUT, "this ELF file is not a cubin: it is for machine %u",
                    header.e_machine);
    if (header.e_type != ET_EXEC)
        return fail(reader->diagnostic, PTXL_ERROR_INPUT,
                    "this cubin is not linked; link it with nvcc -dlink, or compile without -rdc");
    if (header.e_phoff > reader->elf.size ||
        (uint64_t)header.e_phnum * sizeof(Elf64_Phdr) > reader->elf.size - header.e_phoff)
        return fail(reader->diagnostic, PTXL_ERROR_INPUT, "the cubin has no whole table of segments; is it cut short?");
    bool old = header.e_ident[EI_ABIVERSION] < CUBIN_ABI_VERSION;
    reader->cubin->sm = (old ? header.e_flags : header.e_flags >> 8) & 0xff;
    reader->cubin->accelerated = old && (header.e_flags & CUBIN_OLD_ACCELERATED_FLAG);
    return PTXL_OK;
}

static ptxl_status list_functions(struct reader *reader)
{
    struct cubin *cubin = reader->cubin;
    uint32_t count = 0;
    for (uint32_t i = 0; i < reader->elf.section_count; i++)
        count += (elf_section_at(&reader->elf, i).flags & SHF_EXECINSTR) != 0;
    reader->owners = ARENA_NEW(&cubin->arena, struct cubin_function *, reader->elf.section_count);
    if (!reader->owners || !ARRAY_RESERVE(&cubin->functions, count))
        return fail_memory(reader->diagnostic);
    for (uint32_t i = 0; i < reader->elf.section_count; i++) {
        struct elf_section section = elf_section_at(&reader->elf, i);
        if (!(section.flags & SHF_EXECINSTR))
            continue;
        if (!section.size || section.size > MAX_CODE_BYTES || section.size % CUBIN_WORD_BYTES)
            return reader_damaged(reader, "there is no whole number of instructions in", section.name);
        reader->owners[i] = &cubin->functions.items[cubin->functions.count++];
        /* Older files keep these two counts in the section's header. */
        *reader->owners[i] = (struct cubin_function){.code = {.bytes = section.bytes, .size = section.size},
                                                     .registers = section.info >> 24,
                                                     .barriers = section.flags >> 20 & 0x1f};
    }
    return PTXL_OK;
}

static enum cubin_binding binding_of(const Elf64_Sym *symbol)
{
    unsigned binding = ELF64_ST_BIND(symbol->st_info);
    return binding == STB_LOCAL ? CUBIN_LOCAL : binding == STB_WEAK ? CUBIN_WEAK : CUBIN_GLOBAL;
}

static ptxl_status add_code_symbol(struct reader *reader, const Elf64_Sym *symbol, const struct reader_symbol *entry)
{
    struct cubin_function *function = entry->function;
    if (symbol->st_value >= function->code.size || symbol->st_value % CUBIN_WORD_BYTES)
        return reader_damaged(reader, "there is no instruction at the symbol", entry->name);
    if (!symbol->st_size && !symbol->st_value && entry->name[0] == '$') /* A helper whose every call was removed. */
        return PTXL_OK;
    if (symbol->st_value == 0 && !function->name) {
        function->name = entry->name;
        function->binding = binding_of(symbol);
        function->is_kernel = symbol->st_other & CUBIN_SYMBOL_KERNEL;
        return PTXL_OK;
    }
    struct cubin_subroutine subroutine = {entry->name, binding_of(symbol), (uint32_t)symbol->st_value, 0};
    if (!ARRAY_PUSH(&function->subroutines, subroutine))
        return fail_memory(reader->diagnostic);
    return symbol->st_value ? PTXL_OK : reader_unsupported(reader, "the alias", entry->name);
}

static ptxl_status add_variable(struct reader *reader, const Elf64_Sym *symbol, struct reader_symbol *entry)
{
    struct cubin_variable variable = {.name = entry->name,
                                      .binding = binding_of(symbol),
                                      .managed = symbol->st_other & CUBIN_SYMBOL_MANAGED,
                                      .data.size = symbol->st_size};
    struct elf_section section = elf_section_at(&reader->elf, symbol->st_shndx);
    if (symbol->st_shndx == SHN_UNDEF) {
        variable.space = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ? CUBIN_EXTERN_FUNCTION : CUBIN_EXTERN_DATA;
        if (strcmp(entry->name, CUBIN_RESERVED_SHARED_SYMBOL) == 0)
            return PTXL_OK;
    } else if (strcmp(section.name, ".nv.constant3") == 0 || begins_with(section.name, ".nv.global")) {
        if (symbol->st_value > section.memory_size || symbol->st_size > section.memory_size - symbol->st_value)
            return reader_damaged(reader, "its section does not hold all of the variable", entry->name);
        variable.space = begins_with(section.name, ".nv.global") ? CUBIN_SPACE_GLOBAL : CUBIN_SPACE_CONST;
        variable.offset = (uint32_t)symbol->st_value;
        variable.alignment = alignment_of(&section, symbol->st_value);
        variable.data.bytes = section.size ? section.bytes + symbol->st_value : NULL;
    } else {
        entry->name = NULL;
        return PTXL_OK;
    }
    return ARRAY_PUSH(&reader->cubin->variables, variable) ? PTXL_OK : fail_memory(reader->diagnostic);
}

/* Linking can bring together local symbols of one name. */
static const char *unique_name(struct reader *reader, struct name_table *seen, const char *name, uint32_t index)
{
    while (name && name_table_find(seen, name, strlen(name), NULL)) {
        size_t size = strlen(name) + sizeof "$4294967295";
        char *longer = ARENA_NEW(&reader->cubin->arena, char, size);
        if (longer)
            snprintf(longer, size, "%s$%u", name, index);
        name = longer;
    }
    return name && name_table_set(seen, name, strlen(name), index) ? name : NULL;
}

static ptxl_status add_symbol(struct reader *reader, struct name_table *seen, const Elf64_Sym *symbol, uint32_t index)
{
    if (symbol->st_name >= reader->strings.size)
        return reader_damaged(reader, "a symbol's name lies outside", reader->strings.name);
    const char *name = (const char *)reader->strings.bytes + symbol->st_name;
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if (!*name || type == STT_SECTION || type == STT_FILE || symbol->st_shndx == SHN_ABS)
        return PTXL_OK;
    if (symbol->st_shndx >= reader->elf.section_count)
        return reader_damaged(reader, "there is no section for the symbol", name);
    struct reader_symbol *entry = &reader->symbols[index];
    *entry = (struct reader_symbol){unique_name(reader, seen, name, index), symbol->st_value,
                                    owner_of(reader, symbol->st_shndx)};
    if (!entry->name)
        return fail_memory(reader->diagnostic);
    return entry->function ? add_code_symbol(reader, symbol, entry) : add_variable(reader, symbol, entry);
}

static ptxl_status read_symbols(struct reader *reader)
{
    struct elf_section table;
    if (!elf_find_section(&reader->elf, ".symtab", &table) || table.link >= reader->elf.section_count ||
        table.size > UINT32_MAX)
        return reader_damaged(reader, "it has no usable", ".symtab");
    reader->strings = elf_section_at(&reader->elf, table.link);
    if (!reader->strings.size || reader->strings.bytes[reader->strings.size - 1])
        return reader_damaged(reader, "the last name does not end in", reader->strings.name);
    reader->symbol_count = (uint32_t)(table.size / sizeof(Elf64_Sym));
    if (!(reader->symbols = ARENA_NEW(&reader->cubin->arena, struct reader_symbol, reader->symbol_count + 1)))
        return fail_memory(reader->diagnostic);
    struct name_table seen = {0};
    ptxl_status status = PTXL_OK;
    /* Global symbols go first, so that they keep their names. */
    for (int local = 0; local < 2; local++)
        for (uint32_t i = 0; i < reader->symbol_count && !status; i++) {
            Elf64_Sym symbol;
            memcpy(&symbol, table.bytes + i * sizeof symbol, sizeof symbol);
            if ((binding_of(&symbol) == CUBIN_LOCAL) == local)
                status = add_symbol(reader, &seen, &symbol, i);
        }
    name_table_release(&seen);
    for (uint32_t i = 0; i < reader->elf.section_count && !status; i++)
        if (reader->owners[i] && !reader->owners[i]->name)
            status = reader_damaged(reader, "no symbol begins", elf_section_at(&reader->elf, i).name);
    return status;
}

/* Variables with contents come first, in the file's order. */
static int compare_variables(const void *left, const void *right)
{
    const struct cubin_variable *a = left, *b = right;
    uintptr_t a_place = (uintptr_t)a->data.bytes - 1, b_place = (uintptr_t)b->data.bytes - 1;
    if (a_place != b_place)
        return a_place < b_place ? -1 : 1;
    return a->data.size != b->data.size ? (a->data.size < b->data.size ? -1 : 1) : strcmp(a->name, b->name);
}

static int compare_place(const void *place, const void *element)
{
    const struct cubin_data *data = &((const struct cubin_variable *)element)->data;
    if (!data->bytes || (const uint8_t *)place < data->bytes)
        return -1;
    return (const uint8_t *)place >= data->bytes + data->size;
}

static struct cubin_data *variable_holding(const struct cubin *cubin, const uint8_t *place)
{
    struct cubin_variable *variable = NULL;
    if (cubin->variables.count)
        variable = bsearch(place, cubin->variables.items, cubin->variables.count, sizeof *variable, compare_place);
    return variable ? &variable->data : NULL;
}

static ptxl_status check_all_named(struct reader *reader, const struct elf_section *section)
{
    for (size_t i = 0; i < section->size; i++) {
        const struct cubin_data *data = section->bytes[i] ? variable_holding(reader->cubin, section->bytes + i) : NULL;
        if (section->bytes[i] && !data)
            return reader_unsupported(reader, "data that belongs to no variable in", section->name);
        if (data)
            i = (size_t)(data->bytes + data->size - section->bytes) - 1;
    }
    return PTXL_OK;
}

static ptxl_status read_section(struct reader *reader, const struct elf_section *section)
{
    struct cubin_function *function = owner_of(reader, section->info);
    struct cubin_data contents = {.bytes = section->bytes, .size = section->size};
    if (section->type == CUBIN_SECTION_INFO)
        return read_info(reader, section, function);
    if (section->type == CUBIN_SECTION_COMPATIBILITY)
        return read_compatibility(reader, section);
    if (section->type == CUBIN_SECTION_CALL_GRAPH)
        return read_call_graph(reader, section);
    if (strcmp(section->name, ".nv.constant3") == 0 || begins_with(section->name, ".nv.global"))
        return check_all_named(reader, section);
    if (strcmp(section->name, ".nv.constant4") == 0) {
        reader->cubin->addresses = contents;
    } else if (function && begins_with(section->name, ".nv.constant2.")) {
        function->table = contents;
    } else if (function && begins_with(section->name, ".nv.shared.")) {
        if (section->memory_size > UINT32_MAX)
            return reader_damaged(reader, "no GPU has room for", section->name);
        function->shared_bytes = (uint32_t)section->memory_size;
        function->shared_alignment = alignment_of(section, 0);
    } else if ((section->flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC && section->memory_size &&
               !begins_with(section->name, ".nv.constant0.") && !begins_with(section->name, ".nv_debug")) {
        return reader_unsupported(reader, "the section", section->name);
    }
    return PTXL_OK;
}

/* What holds that byte of the section, or NULL. */
static struct cubin_data *data_holding(struct reader *reader, uint32_t index, const uint8_t *place)
{
    struct elf_section section = elf_section_at(&reader->elf, index);
    struct cubin_function *function = owner_of(reader, section.info);
    if (reader->owners[index])
        return &reader->owners[index]->code;
    if (function && function->table.bytes == section.bytes && function->table.size == section.size)
        return &function->table;
    if (reader->cubin->addresses.bytes == section.bytes && reader->cubin->addresses.size == section.size)
        return &reader->cubin->addresses;
    return variable_holding(reader->cubin, place);
}

static ptxl_status read_relocations(struct reader *reader, const struct elf_section *section)
{
    if (section->info >= reader->elf.section_count)
        return reader_damaged(reader, "there is no section for", section->name);
    struct elf_section target = elf_section_at(&reader->elf, section->info);
    if (strcmp(target.name, ".debug_line") == 0 && section->type == SHT_RELA)
        return read_lines(reader, &target, section);
    if (!(target.flags & SHF_ALLOC) || !section->size)
        return PTXL_OK;
    if (section->type != SHT_RELA)
        return reader_unsupported(reader, "the section", section->name);
    bool in_code = reader->owners[section->info];
    for (size_t at = 0; at + sizeof(Elf64_Rela) <= section->size; at += sizeof(Elf64_Rela)) {
        Elf64_Rela entry;
        memcpy(&entry, section->bytes + at, sizeof entry);
        if (entry.r_offset >= target.size || ELF64_R_SYM(entry.r_info) >= reader->symbol_count)
            return reader_damaged(reader, "an entry is out of range in", section->name);
        const struct reader_symbol *symbol = reader_symbol(reader, ELF64_R_SYM(entry.r_info));
        struct cubin_data *data = data_holding(reader, section->info, target.bytes + entry.r_offset);
        uint64_t offset = data ? (uint64_t)(target.bytes + entry.r_offset - data->bytes) : 0;
        uint32_t type = ELF64_R_TYPE(entry.r_info);
        bool is_address = type == CUBIN_ADDRESS || type == CUBIN_GENERIC_ADDRESS;
        if (!symbol || !data || offset > UINT32_MAX ||
            (in_code ? offset % CUBIN_WORD_BYTES != 0 : !is_address || offset + sizeof(uint64_t) > data->size))
            return reader_unsupported(reader, "a kind of relocation in", section->name);
        if (!ARRAY_PUSH(&data->relocations, (struct cubin_relocation){offset, type, symbol->name, entry.r_addend}))
            return fail_memory(reader->diagnostic);
    }
    return PTXL_OK;
}

/* `key` is where each element has its offset. */
static int compare_offsets(const void *left, const void *right, void *key)
{
    uint32_t a = load_word((const uint8_t *)left + *(size_t *)key),
             b = load_word((const uint8_t *)right + *(size_t *)key);
    return (a > b) - (a < b);
}

#define SORT_BY_OFFSET(array, type)                                                                                \
    ((array).count                                                                                                 \
         ? qsort_r((array).items, (array).count, sizeof(type), compare_offsets, &(size_t){offsetof(type, offset)}) \
         : (void)0)

static void put_in_order(struct cubin *cubin)
{
    for (uint32_t i = 0; i < cubin->functions.count; i++) {
        struct cubin_function *function = &cubin->functions.items[i];
        SORT_BY_OFFSET(function->code.relocations, struct cubin_relocation);
        SORT_BY_OFFSET(function->table.relocations, struct cubin_relocation);
        SORT_BY_OFFSET(function->parameters, struct cubin_parameter);
        SORT_BY_OFFSET(function->subroutines, struct cubin_subroutine);
        SORT_BY_OFFSET(function->marks, struct cubin_mark);
        SORT_BY_OFFSET(function->lines, struct cubin_line);
    }
    for (uint32_t i = 0; i < cubin->variables.count; i++)
        SORT_BY_OFFSET(cubin->variables.items[i].data.relocations, struct cubin_relocation);
    SORT_BY_OFFSET(cubin->addresses.relocations, struct cubin_relocation);
}

static ptxl_status check_parameters(struct reader *reader, const struct cubin_function *function)
{
    uint64_t end = 0;
    for (uint32_t i = 0; i < function->parameters.count; i++) {
        const struct cubin_parameter *parameter = &function->parameters.items[i];
        if (parameter->offset < end || !parameter->size || parameter->size > CUBIN_BANK_BYTES)
            return reader_damaged(reader, "parameters overlap or have no possible size in", function->name);
        end = parameter->offset + parameter->size;
    }
    return PTXL_OK;
}

ptxl_status cubin_read(const void *bytes, size_t size, struct cubin *cubin, struct diagnostic *diagnostic)
{
    *cubin = (struct cubin){0};
    struct reader reader = {.cubin = cubin, .diagnostic = diagnostic};
    ptxl_status status = elf_open(bytes, size, &reader.elf, diagnostic);
    if (status || (status = read_header(&reader)) || (status = list_functions(&reader)) ||
        (status = read_symbols(&reader)))
        return status;
    if (cubin->variables.count)
        qsort(cubin->variables.items, cubin->variables.count, sizeof *cubin->variables.items, compare_variables);
    for (int relocating = 0; relocating < 2; relocating++)
        for (uint32_t i = 0; i < reader.elf.section_count && !status; i++) {
            struct elf_section section = elf_section_at(&reader.elf, i);
            if ((section.type == SHT_RELA || section.type == SHT_REL) == relocating)
                status = relocating ? read_relocations(&reader, &section) : read_section(&reader, &section);
        }
    put_in_order(cubin);
    for (uint32_t i = 0; i < cubin->functions.count && !status; i++)
        status = check_parameters(&reader, &cubin->functions.items[i]);
    return status;
}
