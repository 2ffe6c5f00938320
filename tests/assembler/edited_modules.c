/* Stands in for ptxl_module_load_file: the PTX is compiled and disassembled, and what is loaded is the edited text.
 * $EDIT is "inserted" for new instructions among ptxas's, or "stripped" to drop the control codes as well. */
#include "assembler/support.h"

ptxl_status __real_ptxl_module_load_file(ptxl_context *context, const char *path, const ptxl_module_options *options,
                                         ptxl_module **module, ptxl_error **error);
ptxl_status __wrap_ptxl_module_load_file(ptxl_context *context, const char *path, const ptxl_module_options *options,
                                         ptxl_module **module, ptxl_error **error);

static char *edited_text(ptxl_context *context, const char *path)
{
    ptxl_description description = {.size = sizeof description};
    ptxl_context_describe(context, &description);
    if (description.gpu_sm != 90)
        exit(77);
    ptxl_module *module;
    void *bytes;
    size_t size;
    assert_int_equal(__real_ptxl_module_load_file(context, path, NULL, &module, NULL), PTXL_OK);
    assert_int_equal(ptxl_compile(module, PTXL_ENGINE_NATIVE, &bytes, &size, NULL), PTXL_OK);
    const char *edit = getenv("EDIT");
    bool strip = edit && strcmp(edit, "stripped") == 0;
    ptxl_cubin *cubin = must_read(bytes, size);
    char *text = must_disassemble(cubin, strip), *edited = insert_work(text, strip ? 37 : 3);
    ptxl_free(text);
    ptxl_cubin_free(cubin);
    ptxl_free(bytes);
    ptxl_module_free(module);
    return edited;
}

ptxl_status __wrap_ptxl_module_load_file(ptxl_context *context, const char *path, const ptxl_module_options *options,
                                         ptxl_module **module, ptxl_error **error)
{
    static struct {
        char *path, *text;
    } done[64];
    size_t i = 0;
    while (done[i].path && strcmp(done[i].path, path) != 0)
        assert_true(++i < COUNT_OF(done));
    if (!done[i].path) {
        done[i].text = edited_text(context, path);
        done[i].path = strdup(path);
    }
    assert_null(options);
    ptxl_module_options as_text = {.size = sizeof as_text, .name = path, .language = PTXL_LANGUAGE_SASS};
    return ptxl_module_load(context, done[i].text, strlen(done[i].text), &as_text, module, error);
}
