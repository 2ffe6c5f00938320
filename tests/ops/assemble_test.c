/* Holds the op table to ptxas: each variant assembles for its first SM, and is refused for the one before. */
#include "base/file.h"
#include "base/numbers.h"
#include "base/process.h"
#include "variants.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#undef fail
#include <cmocka.h>

static const unsigned sms[] = {75, 80, 86, 89, 90};

struct listing {
    unsigned sm; /* Only variants that first appear here are written. */
    unsigned count;
    struct text body; /* One a line. */
};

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
    /* Before sm_90, an arrival may have a count only with .noComplete. */
    bool arrives = opcode->op == IR_OP_MBARRIER_ARRIVE || opcode->op == IR_OP_MBARRIER_ARRIVE_DROP;
    variant_write(&listing->body, opcode, arrives && listing->sm < 90);
}

static struct listing list_variants(unsigned sm)
{
    struct listing listing = {.sm = sm};
    assert_true(variants_visit(write_variant, &listing));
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
                "{ " VARIANT_REGISTERS "table: .branchtargets end; bra end;\n%s"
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
