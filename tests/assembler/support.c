#include "assembler/support.h"

#include "base/file.h"
#include "base/text.h"

ptxl_cubin *must_read(const void *bytes, size_t size)
{
    ptxl_cubin *cubin;
    ptxl_error *error;
    if (ptxl_cubin_read(bytes, size, NULL, &cubin, &error))
        fail_msg("%s", ptxl_error_text(error));
    return cubin;
}

ptxl_cubin *must_read_file(const char *path)
{
    struct text file = {0};
    assert_int_equal(file_read(path, SIZE_MAX, &file), 0);
    ptxl_cubin *cubin = must_read(file.bytes, file.size);
    text_release(&file);
    return cubin;
}

ptxl_cubin *must_assemble(const char *text)
{
    ptxl_cubin *written;
    ptxl_error *error;
    if (ptxl_cubin_assemble(text, strlen(text), &(ptxl_cubin_options){sizeof(ptxl_cubin_options), .name = "text"},
                            &written, &error))
        fail_msg("%s", ptxl_error_text(error));
    size_t size;
    const void *bytes = ptxl_cubin_bytes(written, &size);
    ptxl_cubin *cubin = must_read(bytes, size);
    ptxl_cubin_free(written);
    return cubin;
}

char *must_disassemble(const ptxl_cubin *cubin, bool omit_control_codes)
{
    ptxl_disassemble_options options = {.size = sizeof options, .omit_control_codes = omit_control_codes};
    ptxl_error *error;
    char *text;
    size_t size;
    if (ptxl_cubin_disassemble(cubin, &options, &text, &size, &error))
        fail_msg("%s", ptxl_error_text(error));
    return text;
}

static bool begins_function(const char *line)
{
    return begins_with(line, ".kernel") || begins_with(line, ".function");
}

char *insert_nops(const char *text, unsigned period)
{
    struct text edited = {0};
    unsigned index = 0;
    for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
        text_append(&edited, text, (size_t)(end - text) + 1);
        if (begins_function(text))
            index = 0;
        if (end > text && end[-1] == ';' && index++ % period == 0)
            text_put(&edited, "    NOP;\n");
    }
    assert_false(edited.failed);
    return edited.bytes;
}

/* Each unit that it passes through undoes another's work, so the stored value is right only if all of them ran. */
static void add_detour(struct text *edited, const char *line)
{
    unsigned number;
    const char *comma = strpbrk(line, ",\n");
    if (!begins_with(line, "    STG.E desc") || !begins_with(comma, ", R") ||
        !(number = (unsigned)strtoul(comma + 3, NULL, 10)))
        return;
    text_format(edited,
                "    NOP;\n    BREV word, R%u;\n    IMAD.WIDE.U32 pair, word, 0x10000, RZ;\n    MOV R%u, RZ;\n"
                "    SHF.R.U64 word, pair, 0x10, pair.hi;\n    BREV word, word;\n    MOV R%u, word;\n",
                number, number, number);
}

static unsigned long register_count(const char *directive)
{
    return strtoul(directive + strlen(".registers"), NULL, 10);
}

static unsigned long most_registers(const char *text)
{
    unsigned long most = 0;
    for (; (text = strstr(text, ".registers")); text++)
        most = MAX(most, register_count(text));
    return most;
}

/* Where functions call each other, the new registers lie above those of them all. */
char *insert_work(const char *text, unsigned period)
{
    enum { NEW_REGISTERS = 5, MOST_REGISTERS = 255 };
    static const char *const chores[] = {"IADD3 word, word, 0x3, RZ;", "IMAD.WIDE pair, word, word, pair;",
                                         "POPC word, pair.hi; FADD word, word, 1;", "DADD pair, pair, pair;",
                                         "LDC word, block_size_x; PRMT word, word, 0x123, RZ;"};
    struct text edited = {0};
    unsigned index = 0;
    unsigned long shared_count = strstr(text, "\n.function") ? most_registers(text) : 0;
    bool has_room = false;
    for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
        has_room &= !begins_function(text);
        if (begins_with(text, ".registers")) {
            unsigned long first = align_up(MAX(register_count(text), shared_count), 2);
            has_room = first + NEW_REGISTERS <= MOST_REGISTERS;
            if (has_room) {
                text_format(&edited, ".registers %lu\n.reg pair=R%lu, word=R%lu\n", first + NEW_REGISTERS, first,
                            first + 2);
                continue;
            }
        }
        if (has_room)
            add_detour(&edited, text);
        if (!begins_with(text, ".max_registers"))
            text_append(&edited, text, (size_t)(end - text) + 1);
        bool may_be_padding = begins_with(text, "    BRA") || begins_with(text, "    NOP");
        if (has_room && !may_be_padding && end > text && end[-1] == ';' && index++ % period == 0)
            text_format(&edited, "    %s\n", chores[index / period % COUNT_OF(chores)]);
    }
    assert_false(edited.failed);
    return edited.bytes;
}
