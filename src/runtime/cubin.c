#include "runtime/cubin.h"

#include "base/numbers.h"
#include "ptx/ptx.h"
#include "runtime/error.h"
#include "runtime/names.h"
#include "runtime/sized.h"
#include "sass/program.h"

#include <stdlib.h>
#include <string.h>

struct hazards {
    const ptxl_cubin_options *options;
    const char *name;
    const struct text *source;
    size_t count;
    struct diagnostic first;
};

static void note_hazard(void *user, const struct diagnostic *hazard)
{
    struct hazards *hazards = user;
    if (!hazards->count++)
        hazards->first = *hazard;
    if (hazards->options->hazard) {
        ptxl_error *error;
        error_report(hazard, hazards->name, hazards->source, &error);
        hazards->options->hazard(hazards->options->user, error);
        ptxl_error_free(error);
    }
}

static ptxl_status judge(const struct hazards *hazards, struct diagnostic *diagnostic)
{
    if (!hazards->count || hazards->options->allow_hazards)
        return PTXL_OK;
    if (hazards->options->hazard)
        return fail(diagnostic, PTXL_ERROR_INPUT, "%zu hazard%s found", hazards->count, hazards->count == 1 ? "" : "s");
    *diagnostic = hazards->first;
    return diagnostic->status;
}

ptxl_status cubin_assemble(struct text *source, const ptxl_cubin_options *options, ptxl_cubin *cubin,
                           struct diagnostic *diagnostic)
{
    struct hazards hazards = {.options = options, .name = options->name, .source = source};
    struct sass_listener listener = {note_hazard, &hazards};
    if (cubin_is_one(source->bytes, source->size))
        return fail(diagnostic, PTXL_ERROR_INPUT, "this is a cubin, and not .sass text");
    ptxl_status status = sass_assemble(source, options->hazard || !options->allow_hazards ? &listener : NULL,
                                       &cubin->contents, diagnostic);
    if (!status)
        status = judge(&hazards, diagnostic);
    return status ? status : cubin_write(&cubin->contents, &cubin->file, diagnostic);
}

static void release_parts(ptxl_cubin *cubin)
{
    cubin_release(&cubin->contents);
    text_release(&cubin->file);
    text_release(&cubin->name);
}

void ptxl_cubin_free(ptxl_cubin *cubin)
{
    if (cubin)
        release_parts(cubin);
    free(cubin);
}

/* Moves the cubin to the heap, or after a failure releases it. */
static ptxl_status hand_over(ptxl_cubin *made, ptxl_status status, const char *name, ptxl_cubin **cubin,
                             struct diagnostic *diagnostic)
{
    text_put(&made->name, name ? name : "");
    *cubin = status || made->name.failed ? NULL : malloc(sizeof **cubin);
    if (*cubin) {
        **cubin = *made;
        return PTXL_OK;
    }
    release_parts(made);
    return status ? status : fail_memory(diagnostic);
}

ptxl_status ptxl_cubin_assemble(const void *source, size_t size, const ptxl_cubin_options *options, ptxl_cubin **cubin,
                                ptxl_error **error)
{
    if (!cubin || (size && !source))
        return error_report_null(__func__, error);
    struct diagnostic diagnostic;
    struct text text = {0};
    ptxl_cubin_options chosen;
    ptxl_cubin made = {0};
    ptxl_status status = options_copy(&chosen, sizeof chosen, options, &diagnostic);
    if (!status && !(status = ptx_normalize(source, size, &text, &diagnostic)))
        status = cubin_assemble(&text, &chosen, &made, &diagnostic);
    if ((status = hand_over(&made, status, chosen.name, cubin, &diagnostic)))
        error_report(&diagnostic, chosen.name, &text, error);
    text_release(&text);
    return status;
}

ptxl_status cubin_adopt(struct text file, const char *name, ptxl_cubin **cubin, ptxl_error **error)
{
    struct diagnostic diagnostic;
    ptxl_cubin made = {.file = file};
    ptxl_status status =
        file.failed ? fail_memory(&diagnostic) : cubin_read(file.bytes, file.size, &made.contents, &diagnostic);
    return hand_over(&made, status, name, cubin, &diagnostic) ? error_report(&diagnostic, name, NULL, error) : PTXL_OK;
}

ptxl_status ptxl_cubin_read(const void *bytes, size_t size, const ptxl_cubin_options *options, ptxl_cubin **cubin,
                            ptxl_error **error)
{
    if (!cubin || (size && !bytes))
        return error_report_null(__func__, error);
    *cubin = NULL;
    struct diagnostic diagnostic;
    ptxl_cubin_options chosen;
    if (options_copy(&chosen, sizeof chosen, options, &diagnostic))
        return error_report(&diagnostic, NULL, NULL, error);
    struct text file = {0};
    text_append(&file, size ? bytes : "", size);
    return cubin_adopt(file, chosen.name, cubin, error);
}

const void *ptxl_cubin_bytes(const ptxl_cubin *cubin, size_t *size)
{
    if (size)
        *size = cubin->file.size;
    return cubin->file.bytes;
}

size_t ptxl_cubin_function_count(const ptxl_cubin *cubin)
{
    return cubin->contents.functions.count;
}

void ptxl_cubin_describe_function(const ptxl_cubin *cubin, size_t index, ptxl_function_description *description)
{
    ptxl_function_description all = {0};
    if (index < cubin->contents.functions.count) {
        const struct cubin_function *function = &cubin->contents.functions.items[index];
        all.name = function->name;
        all.code = function->code.bytes;
        all.code_bytes = function->code.size;
        all.is_kernel = function->is_kernel;
        all.registers = function->registers;
        all.shared_bytes = MAX(function->shared_bytes, CUBIN_RESERVED_SHARED_BYTES) - CUBIN_RESERVED_SHARED_BYTES;
        all.parameter_bytes = cubin_parameter_bytes(function);
    }
    result_copy(description, &all, sizeof all);
}

ptxl_status ptxl_cubin_check(const ptxl_cubin *cubin, const ptxl_cubin_options *options, ptxl_error **error)
{
    if (!cubin)
        return error_report_null(__func__, error);
    struct diagnostic diagnostic;
    ptxl_cubin_options chosen;
    ptxl_status status = options_copy(&chosen, sizeof chosen, options, &diagnostic);
    struct hazards hazards = {.options = &chosen, .name = chosen.name ? chosen.name : cubin->name.bytes};
    if (!status)
        status = sass_check_cubin(&cubin->contents, &(struct sass_listener){note_hazard, &hazards}, &diagnostic);
    return status || judge(&hazards, &diagnostic) ? error_report(&diagnostic, hazards.name, NULL, error) : PTXL_OK;
}

static const char *kernel_name_at(const void *cubin, uint32_t index)
{
    const struct cubin_function *function = &((const struct cubin *)cubin)->functions.items[index];
    return function->is_kernel ? function->name : NULL;
}

struct name_list cubin_kernels(const struct cubin *cubin)
{
    return (struct name_list){"kernel", cubin->functions.count, kernel_name_at, cubin};
}

ptxl_status ptxl_cubin_disassemble(const ptxl_cubin *cubin, const ptxl_disassemble_options *options, char **text,
                                   size_t *size, ptxl_error **error)
{
    if (!cubin || !text)
        return error_report_null(__func__, error);
    const struct cubin *contents = &cubin->contents;
    struct diagnostic diagnostic;
    struct text listing = {0};
    ptxl_disassemble_options chosen;
    uint32_t index = 0;
    ptxl_status status = options_copy(&chosen, sizeof chosen, options, &diagnostic);
    struct name_list kernels = cubin_kernels(contents);
    if (!status && chosen.kernel)
        status = name_find(&kernels, chosen.kernel, &index, &diagnostic);
    if (!status) {
        struct sass_disassembly how = {chosen.kernel ? &contents->functions.items[index] : NULL,
                                       chosen.omit_control_codes};
        status = sass_disassemble(contents, &how, &listing, &diagnostic);
    }
    if (status)
        text_release(&listing);
    *text = listing.bytes;
    if (size)
        *size = listing.size;
    return status ? error_report(&diagnostic, cubin->name.bytes, NULL, error) : PTXL_OK;
}
