/* The public face of src/formula: it decodes text, makes errors, and takes back an addition that failed. */
#include "formula/programs.h"

#include "ptx/ptx.h"
#include "runtime/error.h"

typedef ptxl_status text_reader(ptxl_programs *programs, const char *text, size_t size, struct diagnostic *diagnostic);

ptxl_status ptxl_programs_create(const char *const *variables, ptxl_programs **programs, ptxl_error **error)
{
    if (!programs)
        return error_report_null(__func__, error);
    struct diagnostic diagnostic;
    return programs_create(variables, programs, &diagnostic) ? error_report(&diagnostic, NULL, NULL, error) : PTXL_OK;
}

static ptxl_status add_text(ptxl_programs *programs, text_reader *read, const char *text, size_t size, const char *name,
                            ptxl_error **error)
{
    struct diagnostic diagnostic;
    struct text source = {0};
    struct programs_mark mark = programs_mark(programs);
    ptxl_status status = size > PTX_MAX_BYTES ? fail(&diagnostic, PTXL_ERROR_LIMIT, "text is limited to 1 GiB")
                                              : ptx_normalize(size ? text : "", size, &source, &diagnostic);
    text_append(&source, "", 0);
    if (!status)
        status = source.failed ? fail_memory(&diagnostic) : read(programs, source.bytes, source.size, &diagnostic);
    if (status) {
        programs_rewind(programs, mark);
        error_report(&diagnostic, name ? name : "<memory>", &source, error);
    }
    text_release(&source);
    return status;
}

ptxl_status ptxl_programs_add_formulas(ptxl_programs *programs, const char *text, size_t size, const char *name,
                                       ptxl_error **error)
{
    if (!programs || (size && !text))
        return error_report_null(__func__, error);
    return add_text(programs, programs_add_formulas, text, size, name, error);
}

ptxl_status ptxl_programs_add_tape(ptxl_programs *programs, const char *text, size_t size, const char *name,
                                   ptxl_error **error)
{
    if (!programs || (size && !text))
        return error_report_null(__func__, error);
    return add_text(programs, programs_add_tape, text, size, name, error);
}

static ptxl_status keep_if_sound(ptxl_programs *programs, struct programs_mark mark, ptxl_status status,
                                 const struct diagnostic *diagnostic, ptxl_error **error)
{
    if (status)
        programs_rewind(programs, mark);
    return status ? error_report(diagnostic, NULL, NULL, error) : PTXL_OK;
}

ptxl_status ptxl_programs_add_constants(ptxl_programs *programs, const double *constants, size_t count,
                                        ptxl_error **error)
{
    if (!programs || (count && !constants))
        return error_report_null(__func__, error);
    struct diagnostic diagnostic;
    struct programs_mark mark = programs_mark(programs);
    return keep_if_sound(programs, mark, programs_add_constants(programs, constants, count, &diagnostic), &diagnostic,
                         error);
}

ptxl_status ptxl_programs_add_tokens(ptxl_programs *programs, const ptxl_token *tokens, size_t count, ptxl_order order,
                                     ptxl_error **error)
{
    if (!programs || (count && !tokens))
        return error_report_null(__func__, error);
    struct diagnostic diagnostic;
    struct programs_mark mark = programs_mark(programs);
    return keep_if_sound(programs, mark, programs_add_tokens(programs, tokens, count, order, &diagnostic), &diagnostic,
                         error);
}
