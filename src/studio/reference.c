/* What the page's completion, hover help and status bar draw on. */
#include "studio/job.h"

#include "ir/ops.h"
#include "ptx/specials.h"
#include "sass/program.h"

#include <stdio.h>
#include <string.h>

static void add_variant(void *payload, const struct ir_opcode *opcode)
{
    text_format(payload, "%s\n", opcode->spelling);
}

/* The payload has a line for each variant. */
void job_list_instructions(struct job *job)
{
    json_t *help = json_object(), *specials = json_array(), *mnemonics = json_object();
    struct diagnostic unused;
    for (enum ir_op op = 0; op < IR_OP_COUNT; op++) {
        json_object_set_new(help, ir_ops[op].name, json_text(ir_ops[op].help));
        ir_opcode_enumerate(op, add_variant, &job->payload);
    }
    for (size_t i = 0; i < IR_SPECIAL_COUNT; i++)
        json_array_append_new(specials, json_string(ptx_specials[i].name));
    const struct sass_architecture *architecture = sass_architecture_find(SASS_PROGRAM_SM, &unused);
    for (unsigned i = 0; architecture && i < sass_form_count(architecture); i++)
        json_object_set_new(mnemonics, sass_form_mnemonic(sass_form_at(architecture, i)), json_true());
    job_give(job, "help", help);
    job_give(job, "specials", specials);
    job_give(job, "mnemonics", mnemonics);
}

static json_t *describe_operand(const struct ir_opcode *opcode, struct ir_operand_rule rule)
{
    static const char *const roles[] = {[IR_ROLE_DESTINATION] = "result",
                                        [IR_ROLE_SOURCE] = "source",
                                        [IR_ROLE_CONSTANT] = "literal",
                                        [IR_ROLE_ADDRESS] = "[address]",
                                        [IR_ROLE_TARGET] = "label"};
    char vector[8] = "";
    bool is_typed = rule.role < IR_ROLE_ADDRESS && rule.type;
    if (ir_rule_elements(opcode, rule) > 1)
        snprintf(vector, sizeof vector, ".v%u", ir_rule_elements(opcode, rule));
    return json_sprintf("%s%s%s%s%s%s", rule.flags & IR_RULE_OPTIONAL ? "optional " : "", roles[rule.role],
                        is_typed ? " " : "", vector, is_typed ? "." : "", is_typed ? ir_types[rule.type].name : "");
}

void job_explain_instruction(struct job *job)
{
    const char *mnemonic = job_string(job, "mnemonic");
    struct diagnostic diagnostic;
    struct ir_opcode opcode;
    if (ir_opcode_decode(mnemonic, strlen(mnemonic), &opcode, &diagnostic))
        return;
    json_t *operands = json_array();
    for (unsigned i = 0; i < opcode.rule_count; i++)
        json_array_append_new(operands, describe_operand(&opcode, opcode.rules[i]));
    job_give(job, "help", json_text(ir_ops[opcode.op].help));
    job_give(job, "operands", operands);
    job_give(job, "sm", json_integer(opcode.minimum_sm > IR_BASELINE_SM ? opcode.minimum_sm : 0));
    job_give(job, "nativeOnly", json_boolean(opcode.properties & IR_NATIVE_ONLY));
}

void job_describe_machine(struct job *job)
{
    ptxl_description found = {.size = sizeof found};
    ptxl_context *context = job_context(job, PTXL_DEVICE_GPU);
    if (!context && !(context = job_context(job, PTXL_DEVICE_CPU)))
        return;
    ptxl_context_describe(context, &found);
    job_give(job, "gpu", json_text(found.gpu_name));
    job_give(job, "sm", json_integer(found.gpu_sm));
    job_give(job, "ptxas", json_integer(found.ptxas_version));
}
