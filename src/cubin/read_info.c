/* A cubin's attributes and its call graph. */
#include "base/numbers.h"
#include "cubin/reader.h"

/* Takes the record at *at, and moves past it. */
static ptxl_status next_record(struct reader *reader, const struct elf_section *section, size_t *at,
                               struct cubin_attribute *record)
{
    uint32_t head = section->size - *at >= sizeof head ? load_word(section->bytes + *at) : 0, value = head >> 16;
    static const uint32_t none;
    *record = (struct cubin_attribute){.format = (uint8_t)head, .id = (uint8_t)(head >> 8), .values = &none};
    *at += sizeof head;
    size_t length = record->format == CUBIN_WORDS ? value : 0;
    if (record->format < CUBIN_FLAG || record->format > CUBIN_WORDS || length > section->size - *at)
        return reader_damaged(reader, "a record is malformed in", section->name);
    record->count = record->format == CUBIN_WORDS ? divide_up(length, sizeof value) : record->format != CUBIN_FLAG;
    uint32_t *values = ARENA_NEW(&reader->cubin->arena, uint32_t, record->count + 1);
    if (!values)
        return fail_memory(reader->diagnostic);
    if (record->format == CUBIN_WORDS)
        memcpy(values, section->bytes + *at, length);
    else
        values[0] = record->format == CUBIN_BYTE ? value & 0xff : value;
    record->values = values;
    *at += align_up(length, sizeof value);
    return PTXL_OK;
}

static ptxl_status keep_unless_usual(struct reader *reader, cubin_attributes *kept, const struct cubin_setting *list,
                                     const struct cubin_attribute *record)
{
    const struct cubin_setting *setting = cubin_find_setting(list, record->id);
    bool usual = setting && setting->always && setting->format == record->format && setting->count == record->count;
    for (uint32_t i = 0; usual && i < record->count; i++)
        usual = record->values[i] == setting->usual;
    return usual || ARRAY_PUSH(kept, *record) ? PTXL_OK : fail_memory(reader->diagnostic);
}

static bool is_instruction(const struct cubin_function *function, uint32_t offset)
{
    return offset < function->code.size && offset % CUBIN_WORD_BYTES == 0;
}

static ptxl_status read_marks(struct reader *reader, struct cubin_function *function,
                              const struct cubin_attribute *record, const struct cubin_attribute *masks)
{
    const struct cubin_mark_kind *kind = cubin_find_mark_kind(record->id);
    for (uint32_t at = 0, left; (left = record->count - at) > 0;) {
        const uint32_t *entry = record->values + at;
        struct cubin_mark mark = {entry[0], kind, kind->values, entry + 1};
        uint64_t length = 1 + kind->values;
        if (kind->id == CUBIN_COOPERATIVE) {
            if (masks->count != record->count)
                return reader_unsupported(reader, "cooperative instructions with no masks in", function->name);
            mark.values = masks->values + at;
            length = 1;
        } else if (kind->id == CUBIN_ANNOTATIONS) {
            if (entry[0] != 1)
                return reader_unsupported(reader, "a kind of annotation in", function->name);
            mark.offset = entry[1];
            length = 2;
        } else if (kind->id == CUBIN_BRANCH_TARGETS) {
            mark.count = left >= 3 ? entry[2] : 0;
            mark.values = entry + MIN(left, 3);
            length = 3 + (uint64_t)mark.count;
        }
        bool sound = length <= left && is_instruction(function, mark.offset);
        for (uint32_t i = 0; sound && kind->id == CUBIN_BRANCH_TARGETS && i < mark.count; i++)
            sound = is_instruction(function, mark.values[i]);
        if (!sound)
            return reader_damaged(reader, "an attribute names no instruction of", function->name);
        if (!ARRAY_PUSH(&function->marks, mark))
            return fail_memory(reader->diagnostic);
        at += (uint32_t)length;
    }
    return PTXL_OK;
}

static ptxl_status add_link(struct reader *reader, struct cubin_function *function, enum cubin_link_kind kind,
                            uint32_t target)
{
    const struct reader_symbol *symbol = reader_symbol(reader, target);
    const char *name = symbol ? symbol->name : NULL;
    if (cubin_link_names_prototype(kind))
        name = target < reader->strings.size ? (const char *)reader->strings.bytes + target : NULL;
    if (!name)
        return reader_damaged(reader, "a symbol is missing that is used by", function->name);
    return ARRAY_PUSH(&function->links, (struct cubin_link){kind, name}) ? PTXL_OK : fail_memory(reader->diagnostic);
}

static ptxl_status read_parameter(struct reader *reader, struct cubin_function *function,
                                  const struct cubin_attribute *record)
{
    if (record->count != 3)
        return reader_damaged(reader, "a parameter is malformed in", function->name);
    uint32_t size = record->values[2];
    struct cubin_parameter parameter = {.offset = record->values[1] >> 16,
                                        .size = record->id == CUBIN_PARAMETER ? size >> CUBIN_PARAMETER_SIZE_SHIFT
                                                                              : size & 0xffff};
    return ARRAY_PUSH(&function->parameters, parameter) ? PTXL_OK : fail_memory(reader->diagnostic);
}

static ptxl_status read_function_record(struct reader *reader, struct cubin_function *function,
                                        const struct cubin_attribute *record, const struct cubin_attribute *masks)
{
    ptxl_status status = PTXL_OK;
    switch (record->id) {
    case CUBIN_PARAMETER:
    case CUBIN_LARGE_PARAMETER: return read_parameter(reader, function, record);
    case CUBIN_COOPERATIVE_MASKS:
    case CUBIN_PARAMETER_SIZE: return PTXL_OK;
    case CUBIN_PARAMETER_BANK:
        if (record->count != 2 || (record->values[1] & 0xffff) != CUBIN_PARAMETER_BASE)
            return reader_unsupported(reader, "parameters in an unusual place in", function->name);
        return PTXL_OK;
    case CUBIN_BARRIERS: function->barriers = record->values[0]; return PTXL_OK;
    case CUBIN_EXTERNS:
        for (uint32_t i = 0; i < record->count && !status; i++)
            status = add_link(reader, function, CUBIN_IMPORTS, record->values[i]);
        return status;
    default:
        if (cubin_find_mark_kind(record->id))
            return read_marks(reader, function, record, masks);
        return keep_unless_usual(reader, &function->attributes, cubin_settings, record);
    }
}

/* These give a symbol and a number. */
static ptxl_status read_cubin_record(struct reader *reader, const struct cubin_attribute *record)
{
    if (record->format != CUBIN_WORDS || record->id == CUBIN_MAX_STACK_SIZE)
        return PTXL_OK;
    if (record->id != CUBIN_REGISTERS && record->id != CUBIN_FRAME_SIZE && record->id != CUBIN_STACK_SIZE)
        return reader_unsupported(reader, "a kind of attribute in", ".nv.info");
    const struct reader_symbol *symbol = record->count == 2 ? reader_symbol(reader, record->values[0]) : NULL;
    if (!symbol || !symbol->function)
        return reader_damaged(reader, "a record names no function in", ".nv.info");
    struct cubin_function *function = symbol->function;
    if (symbol->name == function->name)
        *(record->id == CUBIN_REGISTERS    ? &function->registers
          : record->id == CUBIN_FRAME_SIZE ? &function->frame_bytes
                                           : &function->stack_bytes) = record->values[1];
    for (uint32_t i = 0; i < function->subroutines.count && record->id == CUBIN_FRAME_SIZE; i++)
        if (function->subroutines.items[i].name == symbol->name)
            function->subroutines.items[i].frame_bytes = record->values[1];
    return PTXL_OK;
}

ptxl_status read_info(struct reader *reader, const struct elf_section *section, struct cubin_function *function)
{
    struct cubin_attribute record, masks = {0};
    ptxl_status status = PTXL_OK;
    /* The linker puts the masks after the instructions that they belong to. */
    for (size_t at = 0; function && at < section->size && !status;)
        if (!(status = next_record(reader, section, &at, &record)) && record.id == CUBIN_COOPERATIVE_MASKS)
            masks = record;
    for (size_t at = 0; at < section->size && !status;)
        if (!(status = next_record(reader, section, &at, &record)))
            status =
                function ? read_function_record(reader, function, &record, &masks) : read_cubin_record(reader, &record);
    return status;
}

ptxl_status read_compatibility(struct reader *reader, const struct elf_section *section)
{
    struct cubin_attribute record;
    ptxl_status status = PTXL_OK;
    for (size_t at = 0; at < section->size && !status;) {
        if ((status = next_record(reader, section, &at, &record)))
            break;
        if (record.id == CUBIN_COMPATIBLE_ACCELERATED)
            reader->cubin->accelerated = record.values[0];
        else
            status = keep_unless_usual(reader, &reader->cubin->compatibility, cubin_compatibility, &record);
    }
    return status;
}

/* Pairs of words. A pair that begins with 0 heads a list: -1 the first, -2 the second and so on. */
ptxl_status read_call_graph(struct reader *reader, const struct elf_section *section)
{
    uint32_t list = 0;
    ptxl_status status = PTXL_OK;
    for (size_t at = 0; at + 2 * sizeof list <= section->size && !status; at += 2 * sizeof list) {
        uint32_t from = load_word(section->bytes + at), to = load_word(section->bytes + at + sizeof from);
        const struct reader_symbol *symbol = reader_symbol(reader, from);
        if (!from)
            list = ~to;
        else if (!symbol || !symbol->function || symbol->value || list > CUBIN_TAKES_ADDRESS)
            status = reader_unsupported(reader, "a kind of entry in", section->name);
        else
            status = add_link(reader, symbol->function, list, to);
    }
    return status;
}
