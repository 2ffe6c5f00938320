/* The checker takes every operand that ptxas takes, and few others. Each operand of a share of the op table's variants
 * is replaced in turn by registers of every type and by literals, one instruction a line, and the verdicts are compared
 * line by line. */
#include "helpers.h"

#include "base/random.h"

#include <stdio.h>

#define REGISTERS(type) ".reg ." #type " " #type "_<8>; "
#define PROLOGUE                                                                                                 \
    ".version 9.0 .target sm_120a .address_size 64 .entry k() { " REGISTERS(pred) REGISTERS(b8) REGISTERS(u8)    \
        REGISTERS(b16) REGISTERS(s16) REGISTERS(f16) REGISTERS(b32) REGISTERS(u32) REGISTERS(s32) REGISTERS(f32) \
            REGISTERS(f16x2) REGISTERS(b64) REGISTERS(u64) REGISTERS(f64) REGISTERS(b128) "\n"

/* An error that spares ptxas the making of code. */
#define LAST_STRAW "add.u32 b32_0, b32_0, b64_0;"

#define PLACE "input.ptx, line "

enum { VARIANTS_FOR_EACH_OP = 3 };

static const char *const substitutes[] = {
    "pred_0",  "!pred_0", "b8_0",  "u8_0",  "b16_0", "s16_0", "f16_0",      "b32_0",  "u32_0", "s32_0",  "f32_0",
    "f16x2_0", "b64_0",   "u64_0", "f64_0", "1",     "1.0",   "0f3F800000", "%tid.x", "_",     "b128_0",
};

struct generator {
    struct text lines;
    struct random random;
    uint32_t variant_count;
};

static void write_register(struct text *line, enum ir_type type, unsigned number)
{
    if (type == IR_PRED)
        text_put(line, "pred_0");
    else
        text_format(line, "b%d_%u", ir_types[type].bits, number);
}

static void write_operand(struct text *line, const struct ir_opcode *opcode, struct ir_operand_rule rule,
                          const char *substitute)
{
    unsigned count = ir_rule_elements(opcode, rule);
    text_put(line, count > 1 || rule.listed ? "{" : "");
    for (unsigned i = 0; i < count; i++) {
        text_put(line, i ? ", " : "");
        if (substitute)
            text_put(line, substitute);
        else if (rule.role == IR_ROLE_ADDRESS)
            text_put(line, "[b64_0]");
        else if (rule.role == IR_ROLE_CONSTANT)
            text_put(line, "16");
        else
            write_register(line, rule.type, i);
    }
    text_put(line, count > 1 || rule.listed ? "}" : "");
}

static bool is_worth_asking(struct ir_operand_rule rule, const char *substitute)
{
    if ((rule.type == IR_PRED && strcmp(substitute, "f16x2_0") == 0) || (rule.listed && strstr(substitute, "pred")))
        return false; /* ptxas overlooks these, and its code has no meaning. */
    return !strchr(rule.role == IR_ROLE_DESTINATION ? "!10%" : "_", *substitute);
}

static void count_variant(void *user, const struct ir_opcode *opcode)
{
    (void)opcode;
    ((struct generator *)user)->variant_count++;
}

static void write_variant(void *user, const struct ir_opcode *opcode)
{
    struct generator *generator = user;
    if (random_next(&generator->random) % generator->variant_count >= VARIANTS_FOR_EACH_OP)
        return;
    if (opcode->space == IR_SPACE_LOCAL && ir_has(opcode, IR_MOD_VOLATILE))
        return; /* It is newer than ptxas 13.0. */
    for (unsigned changed = 0; changed < opcode->rule_count; changed++) {
        enum ir_role role = opcode->rules[changed].role;
        for (size_t s = 0; s < COUNT_OF(substitutes) && (role == IR_ROLE_SOURCE || role == IR_ROLE_DESTINATION); s++) {
            if (!is_worth_asking(opcode->rules[changed], substitutes[s]))
                continue;
            text_put(&generator->lines, opcode->spelling);
            for (unsigned i = 0; i < opcode->rule_count; i++) {
                text_put(&generator->lines, i == 0 ? " " : opcode->rules[i].flags & IR_RULE_PAIRED ? "|" : ", ");
                write_operand(&generator->lines, opcode, opcode->rules[i], i == changed ? substitutes[s] : NULL);
            }
            text_put(&generator->lines, ";\n");
        }
    }
}

/* Marks the lines that ptxas finds fault with, leaving out those already marked, and says whether there were any. Some
 * errors stop it early, so it must be asked again until there are none. */
static bool ask_ptxas(const char *lines, bool *refused)
{
    struct text module = {0}, cubin = {0}, messages = {0};
    text_put(&module, PROLOGUE);
    for (size_t i = 0; *lines; i++) {
        size_t length = strcspn(lines, "\n");
        text_format(&module, "%.*s\n", refused[i] ? 0 : (int)length, lines);
        lines += length + 1;
    }
    text_put(&module, LAST_STRAW "}");
    assert_false(run_on_text(WORDS(PTXAS, "-arch=sm_120a"), "ptx", module.bytes, &cubin, &messages));
    size_t errors = 0;
    for (char *at = messages.bytes; (at = strstr(at, PLACE));) {
        unsigned long line = strtoul(at + strlen(PLACE), &at, 10);
        if (strncmp(at, "; warning", 9) != 0 && !refused[line - 2]) {
            refused[line - 2] = true;
            errors++;
        }
    }
    text_release(&module);
    text_release(&messages);
    return errors > 0;
}

/* After one error ptxas no longer checks the instructions that it expands into others. */
static bool ptxas_accepts_alone(const char *line)
{
    struct text module = {0}, cubin = {0}, messages = {0};
    text_format(&module, PROLOGUE "%s }", line);
    bool accepted = run_on_text(WORDS(PTXAS, "-arch=sm_120a"), "ptx", module.bytes, &cubin, &messages);
    text_release(&module);
    text_release(&cubin);
    text_release(&messages);
    return accepted;
}

static bool we_accept(const char *line, struct diagnostic *diagnostic)
{
    struct text text = {0};
    struct ir_module *module;
    text_format(&text, PROLOGUE "%s }", line);
    ptxl_status status = ptx_parse(text.bytes, text.size, &module, diagnostic);
    ir_module_free(module);
    text_release(&text);
    return status == PTXL_OK;
}

static void operands_agree_with_ptxas(void **state)
{
    (void)state;
    size_t total = 0, accepted = 0, too_strict = 0, too_lax = 0;
    for (int op = 0; op < IR_OP_COUNT; op++) {
        struct generator generator = {.random = {(uint64_t)op}};
        ir_opcode_enumerate((enum ir_op)op, count_variant, &generator);
        ir_opcode_enumerate((enum ir_op)op, write_variant, &generator);
        bool *refused = calloc(generator.lines.size + 1, 1);
        if (generator.lines.size && op != IR_OP_BRX) {
            while (ask_ptxas(generator.lines.bytes, refused))
                continue;
            char *rest = generator.lines.bytes;
            for (size_t i = 0; *rest; i++, total++) {
                const char *line = strsep(&rest, "\n");
                struct diagnostic diagnostic;
                bool ours = we_accept(line, &diagnostic);
                accepted += ours;
                too_lax += ours && refused[i];
                if (!ours && !refused[i] && ptxas_accepts_alone(line)) {
                    too_strict++;
                    print_error("%s  %s\n", line, diagnostic.message);
                }
            }
        }
        free(refused);
        text_release(&generator.lines);
    }
    print_message("%zu lines: %zu accepted, of which ptxas refuses %zu\n", total, accepted, too_lax);
    assert_int_equal(too_strict, 0);
    assert_true(accepted > total / 10);
    /* Mostly a float register as a lane mask. Native reports those, in ptxas's words. */
    assert_true(too_lax < accepted / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(operands_agree_with_ptxas)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
