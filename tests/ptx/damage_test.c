/* Damaged text is refused with a place, or else it is PTX that prints and parses again. */
#include "helpers.h"

#include "base/random.h"
#include "ir/layout.h"

enum { MUTATIONS = 12000 };

/* Compiler-shaped lines, which the handwritten sample has few of. */
static const char generated[] =
    HEADER ".visible .entry k(.param .u64 k_param_0)\n{\n.reg .pred %p<3>;\n.reg .f32 %f<200>;\n.reg .b32 %r<20>;\n"
           ".reg .b64 %rd<12>;\n.reg .f64 %fd<3>;\n"
#define LINES                                                                                                   \
    "\tfma.rn.f32 \t%f101, %f12, 0f3Fa0c0d9, %f90;\n\tadd.s32 %r10, %r1, -17;\n\tsetp.lt.s32 %p1, %r10, 100;\n" \
    "\t@!%p1 bra $L__BB0_1;\n\tld.global.nc.v2.f32 {%f1, %f2}, [%rd10+-8];\n\tst.shared.u32 [%r3], %r19;\n"     \
    "\tmul.f64 %fd1,%fd2,0d3FF0000000000001;\n\tand.b64 %rd1, %rd2, 4294967296;\n\tbar.sync 0;\n"               \
    "\tshfl.sync.down.b32 %r1, %r2, 1, 31, -1;\n\tselp.b32 %r1, 1, 0, %p2;\n\t.loc 1 20 3\n"                    \
    "\t{\n\t.reg .b32 %temp;\n\tmov.b64 {%r1, %temp}, %fd1;\n\tmov.b64 %rd1, {%temp, %r2};\n\t}\n"              \
    "\tmad.lo.u32 %r1, %r2, 0xd87cfd47, 0x1F;\n\tsetp.eq.u32 %p1|%p2, %r1, 0;\n"                                \
    "\tld.param.u64 \t%rd1, [k_param_0];\n\t{\n\t.param .b32 a;\n\tst.param.b32 [a+0], %r00000001;\n\t}\n"      \
    "\tfma.rn.f64 %fd1, 0d3FF0000000000001, 0dBFF000000000000a, %fd2;\n\tor.b64  \t%rd1, %rd2, 1234567890123456;\n"
    LINES "$L__BB0_1:\n" LINES LINES "}\n.file 1 \"k.cu\"\n.section .debug_str { $L__name: .b8 107, 0 }\n";

static bool check_damaged(const char *text, size_t size)
{
    struct ir_module *module;
    struct diagnostic diagnostic;
    if (try_parse(text, size, &module, &diagnostic) != PTXL_OK) {
        assert_true(diagnostic.line > 0 && diagnostic.message[0]);
        return false;
    }
    for (uint32_t i = 0; i < module->functions.count; i++) {
        struct ir_layout layout;
        if (module->functions.items[i].is_kernel && ir_layout_kernel(module, i, &layout, &diagnostic) == PTXL_OK)
            ir_layout_release(&layout);
    }
    struct text once = must_print(module, (struct ptx_print_options){.kernel = IR_NO_INDEX});
    struct text tabled = must_print(module, (struct ptx_print_options){.kernel = IR_NO_INDEX, .global_table = "t"});
    struct text twice = reprint(once.bytes);
    assert_same_text(once.bytes, twice.bytes);
    text_release(&once);
    text_release(&tabled);
    text_release(&twice);
    ir_module_free(module);
    return true;
}

static void check_truncations(const char *text)
{
    int depth = 0;
    for (size_t size = 0; text[size]; size++) {
        if (check_damaged(text, size) && depth > 0)
            fail_msg("the first %zu bytes were accepted", size);
        depth += (text[size] == '{') - (text[size] == '}');
    }
}

static void cut_at_every_byte(void **state)
{
    (void)state;
    struct text sample = read_text(HANDWRITTEN_SAMPLE);
    check_truncations(sample.bytes);
    check_truncations(generated);
    text_release(&sample);
}

static struct text mutate(const char *source, struct random *random)
{
    static const char bytes[] = "{}[]()<>,;:.|!@-+%_\"/*#= \n0189afxU\0\x80\xff";
    size_t size = strlen(source), at = random_next(random) % size, from = random_next(random) % size;
    size_t length = 1 + random_next(random) % 12, kind = random_next(random) % 5;
    struct text text = {0};
    text_append(&text, source, at);
    if (kind < 2)
        text_append(&text, &bytes[random_next(random) % (sizeof bytes - 1)], 1);
    else if (kind < 4)
        text_append(&text, source + from, MIN(length, size - from));
    size_t removed = kind == 1 ? 1 : kind >= 3 ? length : 0;
    text_put(&text, source + MIN(at + removed, size));
    return text;
}

static void mutated(void **state)
{
    (void)state;
    struct text sample = read_text(HANDWRITTEN_SAMPLE);
    struct random random = {1};
    unsigned accepted = 0;
    for (unsigned i = 0; i < MUTATIONS; i++) {
        struct text text = mutate(i % 2 ? sample.bytes : generated, &random);
        accepted += check_damaged(text.bytes, text.size);
        text_release(&text);
    }
    assert_in_range(accepted, MUTATIONS / 50, MUTATIONS / 2);
    text_release(&sample);
}

/* A space before each semicolon sends every instruction the general way. */
static void the_shortcut_changes_nothing(void **state)
{
    (void)state;
    struct random random = {2};
    for (unsigned i = 0; i < MUTATIONS; i++) {
        struct text text = mutate(generated, &random), spaced = {0}, printed[2] = {{0}};
        bool quoted = false;
        for (size_t j = 0; j < text.size; j++) {
            quoted ^= text.bytes[j] == '"';
            text_put(&spaced, text.bytes[j] == ';' && !quoted ? " " : "");
            text_append(&spaced, &text.bytes[j], 1);
        }
        for (int j = 0; j < 2; j++) {
            struct text source = j ? spaced : text;
            struct ir_module *module;
            struct diagnostic diagnostic;
            if (try_parse(source.bytes, source.size, &module, &diagnostic) == PTXL_OK)
                printed[j] = must_print(module, (struct ptx_print_options){.kernel = IR_NO_INDEX});
            else
                text_format(&printed[j], "error on line %u", diagnostic.line);
            ir_module_free(module);
            /* Declarations are printed as written. */
            for (char *gap; (gap = strstr(printed[j].bytes, " ;"));)
                memmove(gap, gap + 1, strlen(gap));
        }
        assert_same_text(printed[0].bytes, printed[1].bytes);
        text_release(&text);
        text_release(&spaced);
        text_release(&printed[0]);
        text_release(&printed[1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cut_at_every_byte),
        cmocka_unit_test(mutated),
        cmocka_unit_test(the_shortcut_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
