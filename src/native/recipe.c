#include "native/recipe.h"

#include "native/helper/protocol.h"
#include "splice/splice.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CONSTANT_BANK_BYTES = 64 * 1024 };

ptxl_status architecture_parse(const char *name, struct architecture *architecture, struct diagnostic *diagnostic)
{
    const char *digits = name;
    if (strncmp(name, "sm_", 3) == 0 || strncmp(name, "compute_", 8) == 0)
        digits = strchr(name, '_') + 1;
    char *end;
    unsigned long sm = strtoul(digits, &end, 10);
    if (!isdigit((unsigned char)*digits) || sm < 10 || sm > 999 || (*end && (end[1] || !strchr("af", *end))))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "'%s' is not an architecture; write one like sm_90 or sm_90a",
                    name);
    *architecture = (struct architecture){(uint32_t)sm, *end};
    return PTXL_OK;
}

bool native_resolves(const struct ir_module *module, const struct ir_relocation *relocation)
{
    return relocation->target.kind == IR_OPERAND_FUNCTION ||
           module->variables.items[relocation->target.index].storage == IR_STORAGE_CONST;
}

bool native_takes_engine_addresses(const struct ir_module *ir)
{
    for (uint32_t i = 0; i < ir->functions.count; i++)
        if (ir->functions.items[i].address_taken)
            return true;
    for (uint32_t i = 0; i < ir->opcodes.count; i++)
        if (ir->opcodes.items[i].op == IR_OP_CVTA && ir->opcodes.items[i].space == IR_SPACE_CONST)
            return true;
    for (uint32_t i = 0; i < ir->variables.count; i++)
        for (uint32_t j = 0; j < ir->variables.items[i].relocation_count; j++)
            if (native_resolves(ir, &ir->variables.items[i].relocations[j]))
                return true;
    return false;
}

bool native_needs_tables(const struct ir_module *module)
{
    for (uint32_t i = 0; i < module->variables.count; i++)
        if (module->variables.items[i].storage == IR_STORAGE_GLOBAL || module->variables.items[i].relocation_count)
            return true;
    return false;
}

ptxl_status native_choose_compiler(struct toolchain *toolchain, uint32_t sm, enum native_compiler *compiler,
                                   struct diagnostic *diagnostic)
{
    const struct gpu *gpu = toolchain->gpu && toolchain->gpu->sm == sm ? toolchain->gpu : NULL;
    int result = tool_probe(toolchain, TOOL_PTXAS);
    uint32_t version = result ? 0 : tool_version(toolchain, TOOL_PTXAS);
    /* A driver loads the cubins of every toolkit up to its own major version. */
    bool suits = version && tool_nearest_sm(toolchain, TOOL_PTXAS, sm) == sm &&
                 (!gpu || version / 1000 <= gpu->driver_version / 1000);
    *compiler = suits ? NATIVE_PTXAS : NATIVE_DRIVER;
    if (suits || gpu)
        return PTXL_OK;
    const struct tool *ptxas = tool_find(toolchain, TOOL_PTXAS);
    if (!ptxas)
        return fail(diagnostic, PTXL_ERROR_TOOL,
                    "ptxas was not found: put the CUDA toolkit on PATH, or set CUDA_HOME or PTXLAB_PTXAS");
    if (result)
        return fail_to_run(ptxas->path, result, diagnostic);
    if (!version)
        return fail(diagnostic, PTXL_ERROR_TOOL, "%s does not answer --version as ptxas would", ptxas->path);
    return fail(diagnostic, PTXL_ERROR_TOOL, "ptxas %u.%u (%s) does not compile for sm_%u", version / 1000,
                version % 1000 / 10, ptxas->path, sm);
}

bool native_key(struct toolchain *toolchain, const struct native_unit *unit, enum native_compiler compiler,
                struct digest *key)
{
    const struct tool *ptxas = compiler == NATIVE_PTXAS ? tool_find(toolchain, TOOL_PTXAS) : NULL;
    if (compiler == NATIVE_PTXAS ? !ptxas : !toolchain->gpu)
        return false;
    struct {
        struct digest source;
        struct digest compiler;
        uint32_t choices[6];
    } fields = {
        unit->source,
        ptxas ? ptxas->identity : (struct digest){.low = toolchain->gpu->driver_version},
        {unit->kernel, unit->stand_alone, unit->architecture.sm, (uint32_t)unit->architecture.suffix, unit->fmad,
         unit->max_registers},
    };
    *key = digest_begin("cubin");
    digest_add(key, &fields, sizeof fields);
    digest_add_list(key, unit->ptxas_options);
    return true;
}

ptxl_status recipe_begin(struct toolchain *toolchain, const struct native_unit *unit, struct recipe *recipe,
                         struct diagnostic *diagnostic)
{
    uint32_t sm = unit->architecture.sm;
    if (unit->module->target > sm)
        return fail(diagnostic, PTXL_ERROR_DECLINED, "the PTX has .target sm_%u, which is newer than %ssm_%u",
                    unit->module->target, toolchain->gpu && toolchain->gpu->sm == sm ? "this GPU's " : "", sm);
    ptxl_status status = native_choose_compiler(toolchain, sm, &recipe->compiler, diagnostic);
    if (status)
        return status;
    if (recipe->compiler == NATIVE_DRIVER && unit->ptxas_options && unit->ptxas_options[0])
        return fail(diagnostic, PTXL_ERROR_TOOL,
                    "ptxas options were given, but no ptxas that suits this GPU and its driver was found");
    native_key(toolchain, unit, recipe->compiler, &recipe->key);
    return PTXL_OK;
}

/* CUDA 11.0 brought PTX 7.0, and each release since has added a tenth but for 12.6. */
static uint32_t newest_ptx_version(uint32_t cuda_version)
{
    uint32_t major = cuda_version / 1000;
    uint32_t minor = cuda_version % 1000 / 10;
    return major < 11 ? 0 : (major - 4) * 10 + minor - (major == 12 && minor >= 6);
}

static void print_address_table(const struct ir_module *module, struct text *ptx)
{
    const char *before = ".visible .global .align 8 .u64 " NATIVE_ADDRESS_TABLE "[] = {";
    const char *after = "";
    for (uint32_t i = 0; i < module->variables.count; i++) {
        const struct ir_variable *variable = &module->variables.items[i];
        for (uint32_t j = 0; j < variable->relocation_count; j++) {
            const struct ir_relocation *relocation = &variable->relocations[j];
            if (!native_resolves(module, relocation))
                continue;
            uint32_t index = relocation->target.index;
            if (relocation->target.kind == IR_OPERAND_FUNCTION)
                text_format(ptx, "%s%s", before, module->functions.items[index].name);
            else
                text_format(ptx, relocation->generic ? "%sgeneric(%s)" : "%s%s", before,
                            module->variables.items[index].name);
            before = ", ";
            after = "};\n";
        }
    }
    text_put(ptx, after);
}

static ptxl_status print_unit(const struct native_unit *unit, uint32_t cuda_version, struct text *ptx,
                              struct diagnostic *diagnostic)
{
    const struct ir_module *module = unit->module;
    uint64_t constant_bytes = module->const_bytes + sizeof(uint64_t);
    for (uint32_t i = 0; i < module->variables.count; i++)
        constant_bytes += module->variables.items[i].storage == IR_STORAGE_GLOBAL ? sizeof(uint64_t) : 0;
    struct ptx_print_options options = {
        .kernel = unit->kernel,
        .version_limit = newest_ptx_version(cuda_version),
        .forbid_fusing = !unit->fmad,
        .decline_sass = true,
        .mend_guards = true,
        .global_table = unit->stand_alone ? NULL : NATIVE_GLOBAL_TABLE,
        .table_in_global = constant_bytes > CONSTANT_BANK_BYTES,
    };
    bool splices = unit->architecture.sm == SPLICE_SM && ir_has_inline_sass(module);
    ptxl_status status = (splices ? splice_print : ptx_print)(module, &options, ptx, diagnostic);
    if (!status && !unit->stand_alone)
        print_address_table(module, ptx);
    return !status && ptx->failed ? fail_memory(diagnostic) : status;
}

/* PTX for sm_90a compiles for sm_90a alone, so the suffix of its .target carries over. */
static char suffix_for(const struct native_unit *unit)
{
    const char *target = strstr(unit->module->target_words, "sm_");
    if (unit->architecture.suffix || !target || unit->module->target != unit->architecture.sm)
        return unit->architecture.suffix;
    char suffix = target[3 + strspn(target + 3, "0123456789")];
    return suffix == 'a' || suffix == 'f' ? suffix : '\0';
}

ptxl_status recipe_complete(struct toolchain *toolchain, const struct native_unit *unit, struct recipe *recipe,
                            struct diagnostic *diagnostic)
{
    bool ptxas = recipe->compiler == NATIVE_PTXAS;
    uint32_t version = ptxas ? tool_version(toolchain, TOOL_PTXAS) : toolchain->gpu->driver_version;
    ptxl_status status = print_unit(unit, version, &recipe->ptx, diagnostic);
    const struct tool *program = tool_find(toolchain, ptxas ? TOOL_PTXAS : TOOL_HELPER);
    if (status || !program)
        return status;

    struct command *command = &recipe->command;
    snprintf(recipe->max_registers, sizeof recipe->max_registers, "%u", unit->max_registers);
    if (ptxas) {
        snprintf(recipe->architecture, sizeof recipe->architecture, "sm_%u%c", unit->architecture.sm, suffix_for(unit));
        COMMAND_ADD(command, program->path, "--gpu-name", recipe->architecture, "--output-file", HELPER_CUBIN_PATH);
        if (!unit->fmad)
            COMMAND_ADD(command, "--fmad", "false");
        if (unit->max_registers)
            COMMAND_ADD(command, "--maxrregcount", recipe->max_registers);
        command_add_list(command, unit->ptxas_options);
        COMMAND_ADD(command, HELPER_PTX_PATH);
    } else {
        snprintf(recipe->device, sizeof recipe->device, "%d", toolchain->gpu->device);
        COMMAND_ADD(command, program->path, HELPER_LINK, recipe->device, recipe->max_registers);
    }
    return command->failed ? fail_memory(diagnostic) : PTXL_OK;
}

void recipe_release(struct recipe *recipe)
{
    text_release(&recipe->ptx);
    command_release(&recipe->command);
}

/* A complaint is "ptxas FILE, line 6; error   : why" or "ptxas fatal   : why". */
ptxl_status recipe_explain(const char *log, struct diagnostic *diagnostic)
{
    static const char error_mark[] = "error   : ";
    const char *error = strstr(log, error_mark);
    const char *complaint = error ? error : strstr(log, "fatal   : ");
    if (!complaint) {
        size_t length = strlen(log);
        while (length && log[length - 1] == '\n')
            length--;
        const char *newline = memrchr(log, '\n', length);
        const char *last = newline ? newline + 1 : log;
        return fail(diagnostic, PTXL_ERROR_TOOL, "%.*s", (int)(log + length - last), last);
    }
    const char *start = memrchr(log, '\n', (size_t)(complaint - log));
    const char *place = strstr(start ? start : log, ", line ");
    bool placed = place && place < complaint;
    uint32_t line = placed ? (uint32_t)strtoul(place + strlen(", line "), NULL, 10) : 0;
    const char *reason = complaint + strlen(error_mark);
    return fail_at(diagnostic, error || placed ? PTXL_ERROR_INPUT : PTXL_ERROR_TOOL, line, 0, "ptxas: %.*s",
                   (int)strcspn(reason, "\n"), reason);
}
