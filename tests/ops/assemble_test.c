/* Holds the op table to ptxas: each variant assembles for its first SM, and is refused for the one before. */
#include "base/file.h"
#include "base/numbers.h"
#include "base/process.h"
#include "ir/ops.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#undef fail
#include <cmocka.h>

static const unsigned sms[] = {75, 80, 86, 89, 90};

/* Variants with an optional hint, which the enumeration leaves out. */
static const char *const hinted[] = {
    "ld.global.nc.L1::no_allocate.L2::128B.v4.f32",
    "ld.shared.cv.u8",
    "ld.acquire.gpu.L1::evict_last.L2::cache_hint.b64",
    "ld.volatile.global.L2::256B.u32",
    "st.weak.global.wt.L2::cache_hint.v2.s16",
    "st.release.sys.L1::evict_first.f64",
    "atom.global.exch.L2::cache_hint.b32",
    "red.add.noftz.L2::cache_hint.v8.bf16",
    "cp.async.ca.shared.global.L2::cache_hint.L2::64B",
    "createpolicy.fractional.L2::evict_first.L2::evict_unchanged.b64",
};

struct listing {
    unsigned sm; /* Only variants that first appear here are written. */
    unsigned count;
    struct text body; /* One a line. */
};

static void write_register(struct text *text, const struct ir_opcode *opcode, struct ir_operand_rule rule)
{
    unsigned count = rule.flags & IR_RULE_VECTOR ? opcode->vector : 1;
    for (unsigned i = 0; i < count; i++)
        text_format(text, "%sr%u_%u", i ? ", " : count > 1 ? "{" : "", ir_types[rule.type].bits, i);
    text_put(text, count > 1 ? "}" : "");
}

static void write_operand(struct text *text, const struct ir_opcode *opcode, struct ir_operand_rule rule)
{
    switch (rule.role) {
    case IR_ROLE_CONSTANT: text_put(text, opcode->op == IR_OP_PMEVENT ? "1" : "16"); break;
    case IR_ROLE_TARGET: text_put(text, opcode->op == IR_OP_BRX ? "table" : "end"); break;
    case IR_ROLE_ADDRESS:
        text_put(text, opcode->space != IR_SPACE_PARAM ? "[r64_0]" : opcode->op == IR_OP_ST ? "[out]" : "[in]");
        break;
    default:
        text_put(text, rule.flags & IR_RULE_NEGATABLE && rule.type == IR_PRED ? "!" : "");
        write_register(text, opcode, rule);
    }
}

/* The first kind needs an older target, and the second a newer ptxas than 13.0. */
static bool is_out_of_reach(const struct ir_opcode *opcode)
{
    return opcode->properties & IR_UNSYNCED || (opcode->space == IR_SPACE_LOCAL && ir_has(opcode, IR_MOD_VOLATILE));
}

static void write_variant(void *user, const struct ir_opcode *opcode)
{
    struct listing *listing = user;
    if (opcode->minimum_sm != listing->sm || is_out_of_reach(opcode))
        return;
    listing->count++;
    text_format(&listing->body, "%s %s", opcode->spelling, opcode->op == IR_OP_CALL ? "callee" : "");
    for (unsigned i = 0; i < opcode->rule_count; i++) {
        text_put(&listing->body, i == 0 ? "" : opcode->rules[i].flags & IR_RULE_PAIRED ? "|" : ", ");
        write_operand(&listing->body, opcode, opcode->rules[i]);
    }
    text_put(&listing->body, ";\n");
}

static struct listing list_variants(unsigned sm)
{
    struct listing listing = {.sm = sm};
    for (int op = 0; op < IR_OP_COUNT; op++)
        ir_opcode_enumerate((enum ir_op)op, write_variant, &listing);
    for (size_t i = 0; i < COUNT_OF(hinted); i++) {
        struct ir_opcode opcode;
        struct diagnostic diagnostic;
        assert_int_equal(ir_opcode_decode(hinted[i], strlen(hinted[i]), &opcode, &diagnostic), PTXL_OK);
        write_variant(&listing, &opcode);
    }
    assert_true(listing.count > 0 && !listing.body.failed);
    return listing;
}

enum { FIRST_LINE = 5 };

/* Gives what ptxas printed, and its wait status. The variants stand where no thread reaches them, so that ptxas checks
 * them all but need not optimise them. */
static int assemble(const struct listing *listing, unsigned sm, struct text *output)
{
    struct text ptx = {0};
    text_format(&ptx,
                ".version 8.7\n.target sm_%u\n.address_size 64\n"
                ".func callee() { ret; } .func (.param .align 16 .b8 out[16]) variants(.param .align 16 .b8 in[16]) "
                "{ .reg .pred r1_<8>; "
                ".reg .b8 r8_<8>; .reg .b16 r16_<8>; .reg .b32 r32_<8>; .reg .b64 r64_<8>; .reg .b128 r128_<8>; "
                "table: .branchtargets end; bra end;\n%s"
                "end: ret; }\n.entry kernel() { .param .align 16 .b8 a[16], b[16]; call (a), variants, (b); }\n",
                sm, listing->body.bytes);
    char path[] = "/tmp/ptxlab-variants-XXXXXX", architecture[32];
    int file = mkstemp(path), status = -1;
    assert_true(file >= 0 && !ptx.failed && file_write_descriptor(file, ptx.bytes, ptx.size) == 0);
    snprintf(architecture, sizeof architecture, "-arch=sm_%u", sm);
    struct command command = {0};
    COMMAND_ADD(&command, PTXAS, architecture, path, "-o", "/dev/null");
    int error = process_capture(&command, output, &status);
    unlink(path);
    close(file);
    command_release(&command);
    text_release(&ptx);
    assert_int_equal(error, 0);
    return status;
}

static void each_variant_assembles_for_its_first_sm(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(sms); i++) {
        struct listing listing = list_variants(sms[i]);
        struct text output = {0};
        if (assemble(&listing, sms[i], &output) != 0)
            fail_msg("sm_%u: %.900s", sms[i], output.bytes);
        text_release(&output);
        text_release(&listing.body);
    }
}

static void each_variant_is_refused_for_the_sm_before(void **state)
{
    (void)state;
    for (size_t i = 1; i < COUNT_OF(sms); i++) {
        struct listing listing = list_variants(sms[i]);
        struct text output = {0};
        assert_int_not_equal(assemble(&listing, sms[i - 1], &output), 0);
        bool *refused = calloc(listing.count, sizeof *refused);
        assert_non_null(refused);
        for (char *rest = output.bytes, *line; (line = strsep(&rest, "\n"));) {
            const char *place = strstr(line, ", line ");
            unsigned long index = place ? strtoul(place + strlen(", line "), NULL, 10) - FIRST_LINE : listing.count;
            if (index < listing.count && strstr(line, "requires .target sm_"))
                refused[index] = true;
        }
        char *rest = listing.body.bytes;
        for (unsigned index = 0; index < listing.count; index++) {
            const char *line = strsep(&rest, "\n");
            if (!refused[index])
                fail_msg("sm_%u already takes %s", sms[i - 1], line);
        }
        free(refused);
        text_release(&output);
        text_release(&listing.body);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_variant_assembles_for_its_first_sm),
        cmocka_unit_test(each_variant_is_refused_for_the_sm_before),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
