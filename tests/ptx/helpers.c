#include "helpers.h"

#include "base/file.h"

#include <stdio.h>
#include <unistd.h>

struct text read_text(const char *path)
{
    struct text text = {0};
    assert_int_equal(file_read(path, PTX_MAX_BYTES, &text), 0);
    return text;
}

ptxl_status try_parse(const char *text, size_t size, struct ir_module **module, struct diagnostic *diagnostic)
{
    char *copy = malloc(size + 1);
    if (!copy)
        abort();
    memcpy(copy, text, size);
    copy[size] = '\0';
    ptxl_status status = ptx_parse(copy, size, module, diagnostic);
    free(copy);
    return status;
}

struct ir_module *must_parse(const char *text)
{
    struct ir_module *module;
    struct diagnostic diagnostic;
    if (try_parse(text, strlen(text), &module, &diagnostic))
        fail_msg("%u:%u: %s", diagnostic.line, diagnostic.column, diagnostic.message);
    return module;
}

struct text must_print(const struct ir_module *module, struct ptx_print_options options)
{
    struct text text = {0};
    struct diagnostic diagnostic;
    assert_int_equal(ptx_print(module, &options, &text, &diagnostic), PTXL_OK);
    return text;
}

struct text reprint(const char *text)
{
    struct ir_module *module = must_parse(text);
    struct text printed = must_print(module, (struct ptx_print_options){.kernel = IR_NO_INDEX});
    ir_module_free(module);
    return printed;
}

void assert_same_text(const char *a, const char *b)
{
    size_t line = 0;
    for (size_t i = 0; a[i] || b[i]; i++) {
        if (a[i] != b[i])
            fail_msg("'%.*s' is not '%.*s'", (int)strcspn(a + line, "\n"), a + line, (int)strcspn(b + line, "\n"),
                     b + line);
        line = a[i] == '\n' ? i + 1 : line;
    }
}

uint32_t function_named(const struct ir_module *module, const char *name)
{
    for (uint32_t i = 0; i < module->functions.count; i++)
        if (strcmp(module->functions.items[i].name, name) == 0)
            return i;
    fail_msg("there is no function %s", name);
    return 0;
}

uint32_t variable_named(const struct ir_module *module, const char *name)
{
    for (uint32_t i = 0; i < module->variables.count; i++)
        if (strcmp(module->variables.items[i].source_name, name) == 0)
            return i;
    fail_msg("there is no variable %s", name);
    return 0;
}

bool run_on_text(const char *const *words, const char *suffix, const char *input, struct text *output,
                 struct text *messages)
{
    char folder[PATH_MAX], name[32], input_path[PATH_MAX], output_path[PATH_MAX];
    assert_true(path_format(folder, "%s/ptxlab-test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp"));
    assert_non_null(mkdtemp(folder));
    snprintf(name, sizeof name, "input.%s", suffix);
    assert_true(path_format(input_path, "%s/%s", folder, name) && path_format(output_path, "%s/output", folder));
    assert_int_equal(file_write(input_path, input, strlen(input)), 0);
    struct command command = {.directory = folder};
    command_add_list(&command, words);
    COMMAND_ADD(&command, name, "-o", "output");
    struct text said = {0};
    int status;
    assert_int_equal(process_capture(&command, messages ? messages : &said, &status), 0);
    if (status == 0)
        *output = read_text(output_path);
    unlink(input_path);
    unlink(output_path);
    rmdir(folder);
    if (status != 0 && !messages)
        fail_msg("%s failed: %s", words[0], said.bytes);
    text_release(&said);
    command_release(&command);
    return status == 0;
}

struct text assemble(const char *ptx, const char *option)
{
    struct text cubin = {0};
    run_on_text(WORDS(PTXAS, "-arch=sm_90", option), "ptx", ptx, &cubin, NULL);
    return cubin;
}
