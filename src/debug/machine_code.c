#include "debug/machine_code.h"

#include "emulator/step.h"
#include "ptx/ptx.h"
#include "runtime/cubin.h"
#include "sass/program.h"

#include <stdlib.h>

struct machine_code {
    struct text listing; /* Unless the module has its own text. */
    struct text name;
};

static ptxl_status find_code(ptxl_debugger *debugger, const struct cubin **cubin,
                             const struct emulator_kernel **emulated, struct diagnostic *diagnostic)
{
    ptxl_kernel *kernel = debugger->kernel;
    ptxl_module *module = kernel->module;
    if (module->context->on_gpu)
        return fail(diagnostic, PTXL_ERROR_DECLINED,
                    "machine code is stepped on the emulator, which needs a CPU context");
    if (module->is_machine_code) {
        *cubin = &module->cubin->contents;
        return emulator_find_kernel(module->emulator, kernel->function->name, emulated, diagnostic);
    }
    struct quick_version *version;
    pthread_mutex_lock(kernel->lock);
    ptxl_status status = quick_prepare(kernel, &debugger->launch, &version, diagnostic);
    pthread_mutex_unlock(kernel->lock);
    if (!status) {
        *cubin = &version->cubin;
        *emulated = version->emulated;
    }
    return status;
}

static void note_origin(void *origins, uint32_t line, const char *file, uint32_t origin_line)
{
    ((struct debug_origin *)origins)[line] = (struct debug_origin){file, origin_line};
}

/* Quick's code names lines of the PTX, which for CUDA the user has never seen. */
static bool trace_to_cuda(struct debug_program *program, const ptxl_module *module)
{
    struct debug_program ptx = {0};
    bool fits = debug_program_start(&ptx, &module->source) &&
                ptx_visit_origins(module->ir, &program->arena, note_origin, ptx.origins);
    for (uint32_t line = 1; fits && line <= program->line_count; line++)
        program->origins[line] = ptx.origins[program->origins[line].line];
    debug_program_release(&ptx);
    return fits;
}

ptxl_status machine_code_open(ptxl_debugger *debugger, struct diagnostic *diagnostic)
{
    const ptxl_module *module = debugger->kernel->module;
    const struct cubin *cubin = NULL;
    const struct emulator_kernel *emulated = NULL;
    if (find_code(debugger, &cubin, &emulated, diagnostic))
        return diagnostic->status;
    struct machine_code *code = debugger->machine_code = calloc(1, sizeof *code);
    if (!code)
        return fail_memory(diagnostic);
    bool has_text = module->is_machine_code && module->source.size;
    text_format(&code->name, has_text ? "%s" : "%s (as SASS)", module->name);
    if ((!has_text && sass_disassemble(cubin, &(struct sass_disassembly){0}, &code->listing, diagnostic)) ||
        debug_program_from_sass(&debugger->program, cubin, &debugger->kernel->view,
                                has_text ? &module->source : &code->listing, diagnostic))
        return diagnostic->status;
    if (code->name.failed || (module->from_cuda && !trace_to_cuda(&debugger->program, module)))
        return fail_memory(diagnostic);
    return emulator_stepper_open(emulated, &debugger->launch, &debugger->stepper, diagnostic);
}

const char *machine_code_name(const struct machine_code *code)
{
    return code->name.bytes;
}

void machine_code_close(struct machine_code *code)
{
    if (!code)
        return;
    text_release(&code->listing);
    text_release(&code->name);
    free(code);
}
