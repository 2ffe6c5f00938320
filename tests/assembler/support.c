#include "assembler/support.h"

#include "base/file.h"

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

char *insert_nops(const char *text, unsigned period)
{
    struct text edited = {0};
    unsigned index = 0;
    for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
        text_append(&edited, text, (size_t)(end - text) + 1);
        if (strncmp(text, ".kernel", strlen(".kernel")) == 0 || strncmp(text, ".function", strlen(".function")) == 0)
            index = 0;
        if (end > text && end[-1] == ';' && index++ % period == 0)
            text_put(&edited, "    NOP;\n");
    }
    assert_false(edited.failed);
    return edited.bytes;
}
