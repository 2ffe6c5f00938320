/* A cubin's sections, symbols, relocations and segments. */
#include "base/numbers.h"
#include "cubin/lines.h"
#include "cubin/writer.h"

#include <stdlib.h>
#include <string.h>

enum {
    FILE_FLAGS = 0x06000004, /* With the SM number in the second byte. */
    TOOL_NOTE = 2000,
    TOOL_NOTE_FLAG = 0x2000000,
    TARGET_NOTE = 1000,
    TARGET_NOTE_FLAG = 0x1000000,
    NOTE_VERSION = 2,
    TOOLKIT_VERSION = 130,
    RESERVED_ALIAS_KIND = 0xa0,
    CODE_ALIGNMENT = 128,
    MOST_SHARED_SECTIONS = 24,
    MOST_SECTIONS_OF_A_FUNCTION = 7,
};

uint32_t writer_string(struct writer *writer, const char *string)
{
    struct text *names = writer_contents(writer, SYMBOL_NAMES);
    size_t offset = names->size;
    text_append(names, string, strlen(string) + 1);
    return (uint32_t)offset;
}

uint32_t writer_symbol(struct writer *writer, const char *name)
{
    uint32_t index = 0;
    if (!name_table_find(&writer->symbols, name, strlen(name), &index) && !writer->status)
        writer->status = fail(writer->diagnostic, PTXL_ERROR_INPUT, "%s is used, but never declared", name);
    return index;
}

static void pad_to(struct text *text, size_t size)
{
    if (size > text->size && text_reserve(text, size - text->size)) {
        memset(text->bytes + text->size, 0, size - text->size + 1);
        text->size = size;
    }
}

static uint32_t add_section(struct writer *writer, const char *prefix, const char *name, Elf64_Shdr header)
{
    struct text *names = writer_contents(writer, SECTION_NAMES);
    header.sh_name = (uint32_t)names->size;
    header.sh_addralign = MAX(header.sh_addralign, 4);
    text_format(names, "%s%s%c", prefix, name, 0);
    writer->sections[writer->section_count].header = header;
    return writer->section_count++;
}

static uint32_t add_memory(struct writer *writer, const char *prefix, const char *name, uint32_t type, uint64_t flags,
                           uint32_t alignment)
{
    return add_section(writer, prefix, name,
                       (Elf64_Shdr){.sh_type = type, .sh_flags = SHF_ALLOC | flags, .sh_addralign = alignment});
}

static uint32_t add_note(struct writer *writer, const char *name, uint32_t type, uint64_t flags, const void *contents,
                         uint32_t size)
{
    static const char owner[] = "NVIDIA Corp";
    uint32_t section = add_section(writer, name, "", (Elf64_Shdr){.sh_type = SHT_NOTE, .sh_flags = flags});
    struct text *note = writer_contents(writer, section);
    text_append(note, &(Elf64_Nhdr){sizeof owner, size, type}, sizeof(Elf64_Nhdr));
    text_append(note, owner, sizeof owner);
    text_append(note, contents, size);
    return section;
}

static void add_descriptions(struct writer *writer)
{
    /* The names are offsets into `strings`: of the source, the tool, its version, its build and its options. */
    static const struct {
        uint32_t version, names[5];
        char strings[8];
    } tool = {NOTE_VERSION, {0, 1}, "\0ptxlab"};
    const struct cubin *cubin = writer->cubin;
    uint16_t target[] = {NOTE_VERSION, (uint16_t)cubin->sm, TOOLKIT_VERSION, 0};
    Elf64_Shdr info = {.sh_type = CUBIN_SECTION_INFO, .sh_link = SYMBOLS};

    /* cuobjdump rejects a file whose notes come straight after the symbols. */
    writer->info = add_section(writer, ".nv.info", "", info);
    if (cubin->files.count) {
        writer->lines = add_section(writer, ".debug_line", "", (Elf64_Shdr){.sh_type = SHT_PROGBITS});
        write_lines(cubin, writer_contents(writer, writer->lines), writer->line_places);
    }
    uint32_t tool_note = add_note(writer, ".note.nv.tkinfo", TOOL_NOTE, TOOL_NOTE_FLAG, &tool, sizeof tool);
    uint32_t target_note =
        add_note(writer, ".note.nv.cuinfo", TARGET_NOTE, TARGET_NOTE_FLAG | SHF_INFO_LINK, target, sizeof target);
    writer->compatibility = add_section(writer, ".nv.compat", "", (Elf64_Shdr){.sh_type = CUBIN_SECTION_COMPATIBILITY});
    writer->sections[target_note].header.sh_link = tool_note;
    writer->sections[target_note].header.sh_info = writer->compatibility;
    for (uint32_t i = 0; i < cubin->functions.count; i++)
        writer->functions[i].info = add_section(writer, ".nv.info.", cubin->functions.items[i].name, info);
    writer->call_graph =
        add_section(writer, ".nv.callgraph", "",
                    (Elf64_Shdr){.sh_type = CUBIN_SECTION_CALL_GRAPH, .sh_link = SYMBOLS, .sh_entsize = 8});
}

static void put_data(struct writer *writer, uint32_t section, uint64_t offset, const struct cubin_data *data)
{
    struct text *contents = writer_contents(writer, section);
    writer->sections[section].header.sh_size = offset + data->size;
    if (writer->sections[section].header.sh_type == SHT_NOBITS || writer->sections[section].borrowed)
        return;
    pad_to(contents, offset);
    if (data->bytes)
        text_append(contents, data->bytes, data->size);
    pad_to(contents, offset + data->size);
}

static uint32_t *section_of(struct writer *writer, const struct cubin_variable *variable)
{
    if (variable->space == CUBIN_SPACE_GLOBAL)
        return variable->data.bytes ? &writer->initialised : &writer->zeroed;
    return variable->space == CUBIN_SPACE_CONST ? &writer->constants : NULL;
}

/* Makes that section, if any variable belongs in it. */
static void place_variables(struct writer *writer, uint32_t *section, const char *name, uint32_t type, uint64_t flags)
{
    for (uint32_t i = 0; i < writer->cubin->variables.count; i++) {
        const struct cubin_variable *variable = &writer->cubin->variables.items[i];
        if (section_of(writer, variable) != section)
            continue;
        if (!*section)
            *section = add_memory(writer, name, "", type, flags, 1);
        Elf64_Shdr *header = &writer->sections[*section].header;
        header->sh_addralign = MAX(header->sh_addralign, variable->alignment);
        writer->variable_offsets[i] =
            variable->space == CUBIN_SPACE_CONST ? variable->offset : align_up(header->sh_size, variable->alignment);
        put_data(writer, *section, writer->variable_offsets[i], &variable->data);
    }
}

/* In the order of the segments: constants, code, writable memory, parameters. */
static void add_memories(struct writer *writer)
{
    const struct cubin *cubin = writer->cubin;
    const struct cubin_function *functions = cubin->functions.items;
    struct function_sections *of = writer->functions;
    if (cubin->addresses.size) {
        writer->addresses = add_memory(writer, ".nv.constant4", "", SHT_PROGBITS, 0, 8);
        put_data(writer, writer->addresses, 0, &cubin->addresses);
    }
    place_variables(writer, &writer->constants, ".nv.constant3", SHT_PROGBITS, 0);
    for (uint32_t i = 0; i < cubin->functions.count; i++)
        if (functions[i].table.size) {
            of[i].table = add_memory(writer, ".nv.constant2.", functions[i].name, SHT_PROGBITS, 0, 8);
            put_data(writer, of[i].table, 0, &functions[i].table);
        }
    for (uint32_t i = 0; i < cubin->functions.count; i++) {
        of[i].code = add_memory(writer, ".text.", functions[i].name, SHT_PROGBITS, SHF_EXECINSTR, CODE_ALIGNMENT);
        writer->sections[of[i].code].borrowed = functions[i].code.bytes;
        put_data(writer, of[i].code, 0, &functions[i].code);
    }
    place_variables(writer, &writer->initialised, ".nv.global.init", SHT_PROGBITS, SHF_WRITE);
    for (uint32_t i = 0; i < cubin->functions.count; i++)
        if (functions[i].shared_bytes) {
            of[i].shared = add_memory(writer, ".nv.shared.", functions[i].name, SHT_NOBITS, SHF_WRITE,
                                      functions[i].shared_alignment);
            put_data(writer, of[i].shared, functions[i].shared_bytes, &(struct cubin_data){0});
        }
    writer->reserved = add_memory(writer, CUBIN_RESERVED_SHARED_SECTION, "", SHT_NOBITS, SHF_WRITE, 1);
    place_variables(writer, &writer->zeroed, ".nv.global", SHT_NOBITS, SHF_WRITE);
    for (uint32_t i = 0; i < cubin->functions.count; i++)
        if (functions[i].is_kernel) {
            of[i].parameters = add_memory(writer, ".nv.constant0.", functions[i].name, SHT_PROGBITS, 0, 4);
            put_data(writer, of[i].parameters, CUBIN_PARAMETER_BASE + cubin_parameter_bytes(&functions[i]),
                     &(struct cubin_data){0});
        }
}

static uint32_t symbol_count(struct writer *writer)
{
    return (uint32_t)(writer_contents(writer, SYMBOLS)->size / sizeof(Elf64_Sym));
}

/* Adds the symbol, if it belongs to the run in hand: ELF wants all local ones first. */
static void add_symbol(struct writer *writer, bool locals, const char *name, enum cubin_binding binding,
                       Elf64_Sym symbol)
{
    static const uint8_t bindings[] = {[CUBIN_GLOBAL] = STB_GLOBAL, [CUBIN_LOCAL] = STB_LOCAL, [CUBIN_WEAK] = STB_WEAK};
    if (locals != (binding == CUBIN_LOCAL))
        return;
    if (!name_table_set(&writer->symbols, name, strlen(name), symbol_count(writer)))
        writer->status = fail_memory(writer->diagnostic);
    symbol.st_name = writer_string(writer, name);
    symbol.st_info = ELF64_ST_INFO(bindings[binding], symbol.st_info);
    text_append(writer_contents(writer, SYMBOLS), &symbol, sizeof symbol);
}

static void add_named_symbols(struct writer *writer, bool locals)
{
    const struct cubin *cubin = writer->cubin;
    add_symbol(writer, locals, CUBIN_RESERVED_SHARED_SYMBOL, CUBIN_WEAK,
               (Elf64_Sym){.st_info = STT_OBJECT, .st_size = 4});
    add_symbol(writer, locals, "__nv_reservedSMEM_offset_0_alias", CUBIN_WEAK,
               (Elf64_Sym){.st_other = RESERVED_ALIAS_KIND, .st_shndx = writer->reserved});
    for (uint32_t i = 0; i < cubin->variables.count; i++) {
        const struct cubin_variable *variable = &cubin->variables.items[i];
        const uint32_t *section = section_of(writer, variable);
        add_symbol(writer, locals, variable->name, variable->binding,
                   (Elf64_Sym){0, variable->space == CUBIN_EXTERN_FUNCTION ? STT_FUNC : STT_OBJECT,
                               variable->managed ? CUBIN_SYMBOL_MANAGED : 0, section ? *section : SHN_UNDEF,
                               writer->variable_offsets[i], variable->data.size});
    }
    for (uint32_t i = 0; i < cubin->functions.count; i++) {
        const struct cubin_function *function = &cubin->functions.items[i];
        uint32_t code = writer->functions[i].code;
        add_symbol(
            writer, locals, function->name, function->binding,
            (Elf64_Sym){0, STT_FUNC, function->is_kernel ? CUBIN_SYMBOL_KERNEL : 0, code, 0, function->code.size});
        for (uint32_t j = 0; j < function->subroutines.count; j++) {
            const struct cubin_subroutine *subroutine = &function->subroutines.items[j];
            uint64_t end = j + 1 < function->subroutines.count ? subroutine[1].offset : function->code.size;
            add_symbol(writer, locals, subroutine->name, subroutine->binding,
                       (Elf64_Sym){0, STT_FUNC, 0, code, subroutine->offset, end - subroutine->offset});
        }
    }
}

static uint32_t add_section_symbol(struct writer *writer, uint32_t section)
{
    const struct text *names = writer_contents(writer, SECTION_NAMES);
    if (!section || names->failed)
        return 0;
    Elf64_Sym symbol = {.st_name = writer_string(writer, names->bytes + writer->sections[section].header.sh_name),
                        .st_info = ELF64_ST_INFO(STB_LOCAL, STT_SECTION),
                        .st_shndx = section};
    text_append(writer_contents(writer, SYMBOLS), &symbol, sizeof symbol);
    return symbol_count(writer) - 1;
}

static void add_symbols(struct writer *writer)
{
    writer_string(writer, "");
    pad_to(writer_contents(writer, SYMBOLS), sizeof(Elf64_Sym));
    uint32_t shared[] = {writer->addresses, writer->constants, writer->initialised,
                         writer->zeroed,    writer->lines,     writer->call_graph};
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        add_section_symbol(writer, shared[i]);
    for (struct function_sections *of = writer->functions; of->code; of++) {
        add_section_symbol(writer, of->code);
        add_section_symbol(writer, of->shared);
        add_section_symbol(writer, of->table);
        of->parameters_symbol = add_section_symbol(writer, of->parameters);
    }
    add_named_symbols(writer, true);
    writer->sections[SYMBOLS].header.sh_info = symbol_count(writer);
    add_named_symbols(writer, false);
}

/* A section's relocations must be added in one run. */
static void add_relocation(struct writer *writer, uint32_t section, uint64_t base, const struct cubin_relocation *entry)
{
    const struct text *names = writer_contents(writer, SECTION_NAMES);
    const Elf64_Shdr *last = &writer->sections[writer->section_count - 1].header;
    if (last->sh_type != SHT_RELA || last->sh_info != section) {
        char *name = names->failed ? NULL : strdup(names->bytes + writer->sections[section].header.sh_name);
        if (!name)
            writer->status = fail_memory(writer->diagnostic);
        add_section(writer, ".rela", name ? name : "",
                    (Elf64_Shdr){.sh_type = SHT_RELA,
                                 .sh_flags = SHF_INFO_LINK,
                                 .sh_link = SYMBOLS,
                                 .sh_info = section,
                                 .sh_addralign = 8,
                                 .sh_entsize = sizeof(Elf64_Rela)});
        free(name);
    }
    Elf64_Rela record = {base + entry->offset, ELF64_R_INFO(writer_symbol(writer, entry->symbol), entry->type),
                         entry->addend};
    text_append(writer_contents(writer, writer->section_count - 1), &record, sizeof record);
}

static void add_relocations(struct writer *writer, uint32_t section, uint64_t base, const struct cubin_data *data)
{
    for (uint32_t i = 0; i < data->relocations.count; i++)
        add_relocation(writer, section, base, &data->relocations.items[i]);
}

static void link_sections(struct writer *writer)
{
    const struct cubin *cubin = writer->cubin;
    for (uint32_t i = 0; i < cubin->functions.count; i++) {
        const struct cubin_function *function = &cubin->functions.items[i];
        const struct function_sections *of = &writer->functions[i];
        uint32_t owned[] = {of->info, of->table, of->shared, of->parameters};
        for (size_t j = 0; j < COUNT_OF(owned); j++)
            if (owned[j]) {
                writer->sections[owned[j]].header.sh_flags |= SHF_INFO_LINK;
                writer->sections[owned[j]].header.sh_info = of->code;
            }
        writer->sections[of->code].header.sh_link = SYMBOLS;
        writer->sections[of->code].header.sh_info = writer_symbol(writer, function->name);
        add_relocations(writer, of->code, 0, &function->code);
        add_relocations(writer, of->table, 0, &function->table);
    }
    for (uint32_t i = 0; i < cubin->functions.count; i++)
        if (writer->line_places[i])
            add_relocation(writer, writer->lines, writer->line_places[i],
                           &(struct cubin_relocation){0, CUBIN_ADDRESS, cubin->functions.items[i].name, 0});
    add_relocations(writer, writer->addresses, 0, &cubin->addresses);
    for (enum cubin_space space = CUBIN_SPACE_GLOBAL; space <= CUBIN_SPACE_CONST; space++)
        for (uint32_t i = 0; i < cubin->variables.count; i++) {
            const struct cubin_variable *variable = &cubin->variables.items[i];
            if (variable->space == space)
                add_relocations(writer, *section_of(writer, variable), writer->variable_offsets[i], &variable->data);
        }
}

/* Each run of sections with the same permissions is a segment. Gives the new count. */
static uint16_t add_to_segments(Elf64_Phdr *segments, uint16_t count, const Elf64_Shdr *section)
{
    uint32_t flags = PF_R | (section->sh_flags & SHF_WRITE ? PF_W : 0) | (section->sh_flags & SHF_EXECINSTR ? PF_X : 0);
    if (!count || segments[count - 1].p_flags != flags)
        segments[count++] =
            (Elf64_Phdr){.p_type = PT_LOAD, .p_flags = flags, .p_offset = section->sh_offset, .p_align = 8};
    Elf64_Phdr *segment = &segments[count - 1];
    if (section->sh_type == SHT_NOBITS)
        segment->p_memsz = align_up(segment->p_memsz, section->sh_addralign) + section->sh_size;
    else
        segment->p_memsz = segment->p_filesz = section->sh_offset + section->sh_size - segment->p_offset;
    return count;
}

static size_t stored_size(const struct output_section *section)
{
    return section->borrowed ? section->header.sh_size : section->contents.size;
}

static void lay_out(struct writer *writer, struct text *file)
{
    enum { TABLE_SEGMENTS = 2, MOST_LOADED = 4 };
    Elf64_Phdr segments[TABLE_SEGMENTS + MOST_LOADED];
    uint16_t loaded = 0;
    size_t room = sizeof(Elf64_Ehdr) + sizeof segments;
    for (uint32_t i = 0; i < writer->section_count; i++)
        room += stored_size(&writer->sections[i]) + CODE_ALIGNMENT + sizeof(Elf64_Shdr);
    text_reserve(file, room); /* Growing it bit by bit would copy it again and again. */
    pad_to(file, sizeof(Elf64_Ehdr));
    for (uint32_t i = 1; i < writer->section_count; i++) {
        struct output_section *section = &writer->sections[i];
        if (section->header.sh_type != SHT_NOBITS) {
            pad_to(file, align_up(file->size, section->header.sh_addralign));
            section->header.sh_size = stored_size(section);
        }
        section->header.sh_offset = file->size;
        text_append(file, section->borrowed ? (const void *)section->borrowed : section->contents.bytes,
                    stored_size(section));
        file->failed |= section->contents.failed;
        if (section->header.sh_flags & SHF_ALLOC && section->header.sh_size)
            loaded = add_to_segments(segments + TABLE_SEGMENTS, loaded, &section->header);
    }
    pad_to(file, align_up(file->size, 8));
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT, CUBIN_OS_ABI,
                    CUBIN_ABI_VERSION},
        .e_type = ET_EXEC,
        .e_machine = EM_CUDA,
        .e_version = EV_CURRENT,
        .e_phoff = file->size + writer->section_count * sizeof(Elf64_Shdr),
        .e_shoff = file->size,
        .e_flags = FILE_FLAGS | writer->cubin->sm << 8,
        .e_ehsize = sizeof header,
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = TABLE_SEGMENTS + loaded,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = writer->section_count,
        .e_shstrndx = SECTION_NAMES,
    };
    for (uint32_t i = 0; i < writer->section_count; i++)
        text_append(file, &writer->sections[i].header, sizeof(Elf64_Shdr));
    size_t table_size = header.e_phnum * sizeof *segments;
    for (int i = 0; i < TABLE_SEGMENTS; i++)
        segments[i] = (Elf64_Phdr){i ? PT_LOAD : PT_PHDR, PF_R, header.e_phoff, 0, 0, table_size, table_size, 8};
    text_append(file, segments, table_size);
    if (!file->failed)
        memcpy(file->bytes, &header, sizeof header);
}

static ptxl_status write_all(struct writer *writer, struct text *file)
{
    writer->section_count = 1;
    pad_to(writer_contents(writer, SECTION_NAMES), 1);
    add_section(writer, ".shstrtab", "", (Elf64_Shdr){.sh_type = SHT_STRTAB});
    add_section(writer, ".strtab", "", (Elf64_Shdr){.sh_type = SHT_STRTAB});
    add_section(
        writer, ".symtab", "",
        (Elf64_Shdr){
            .sh_type = SHT_SYMTAB, .sh_link = SYMBOL_NAMES, .sh_addralign = 8, .sh_entsize = sizeof(Elf64_Sym)});
    add_descriptions(writer);
    add_memories(writer);
    add_symbols(writer);
    link_sections(writer);
    write_info(writer);
    if (writer->section_count >= SHN_LORESERVE)
        return fail(writer->diagnostic, PTXL_ERROR_LIMIT,
                    "%u functions need more than the %d sections that a cubin holds", writer->cubin->functions.count,
                    SHN_LORESERVE - 1);
    if (writer->status)
        return writer->status;
    lay_out(writer, file);
    return file->failed ? fail_memory(writer->diagnostic) : PTXL_OK;
}

ptxl_status cubin_write(const struct cubin *cubin, struct text *file, struct diagnostic *diagnostic)
{
    struct arena arena = {0};
    size_t functions = cubin->functions.count;
    struct writer writer = {
        .cubin = cubin,
        .diagnostic = diagnostic,
        .sections =
            ARENA_NEW(&arena, struct output_section, MOST_SHARED_SECTIONS + MOST_SECTIONS_OF_A_FUNCTION * functions),
        .functions = ARENA_NEW(&arena, struct function_sections, functions + 1),
        .variable_offsets = ARENA_NEW(&arena, uint64_t, cubin->variables.count + 1),
        .line_places = ARENA_NEW(&arena, uint32_t, functions + 1),
    };
    bool ready = writer.sections && writer.functions && writer.variable_offsets && writer.line_places;
    ptxl_status status = ready ? write_all(&writer, file) : fail_memory(diagnostic);
    for (uint32_t i = 0; i < writer.section_count; i++)
        text_release(&writer.sections[i].contents);
    name_table_release(&writer.symbols);
    arena_release(&arena);
    return status;
}
