/* Every variant that is not plain arithmetic compiles with quick, to code that passes the hazard check. The instruction
 * sweep does more than that for the rest. */
#include "ptxlab/sass.h"
#include "variants.h"

#include <setjmp.h>
#include <stdlib.h>

#undef fail
#include <cmocka.h>

enum { VARIANTS_IN_A_KERNEL = 64 };

struct writer {
    ptxl_context *context;
    const char *guard;
    bool sparsely; /* Then nothing reads the results either. */
    bool old;
    struct text body;
    unsigned count;
};

static void check(ptxl_status status, ptxl_error **error)
{
    if (status != PTXL_OK)
        fail_msg("%s", ptxl_error_text(*error));
}

static void compile(struct writer *writer)
{
    struct text ptx = {0};
    text_format(
        &ptx,
        "%s.address_size 64\n.func callee() { ret; }\n"
        ".func (.param .align 16 .b8 out[16]) variants(.param .align 16 .b8 in[16])\n{\n%s\n"
        "ld.param.u64 r64_0, [in]; ld.param.u32 r32_0, [in+8]; setp.eq.u32 r1_7, r32_0, 0;\n%s\n%send: ret;\n}\n"
        ".entry kernel() { .param .align 16 .b8 a[16], b[16]; call (a), variants, (b); }\n",
        writer->old ? ".version 6.0\n.target sm_60\n" : ".version 9.1\n.target sm_90\n",
        writer->old ? ".reg .pred r1_<8>; .reg .b32 r32_0; .reg .b64 r64_0;" : VARIANT_REGISTERS,
        "table: .branchtargets end;", writer->body.bytes);
    ptxl_module *module;
    ptxl_cubin *cubin;
    ptxl_error *error;
    void *bytes;
    size_t size;
    check(ptxl_module_load(writer->context, ptx.bytes, ptx.size, NULL, &module, &error), &error);
    check(ptxl_compile(module, PTXL_ENGINE_QUICK, &bytes, &size, &error), &error);
    check(ptxl_cubin_read(bytes, size, NULL, &cubin, &error), &error);
    check(ptxl_cubin_check(cubin, NULL, &error), &error);
    ptxl_cubin_free(cubin);
    ptxl_free(bytes);
    ptxl_module_free(module);
    text_release(&ptx);
    writer->body.size = 0;
}

static void keep_results(struct text *body, const struct ir_opcode *opcode)
{
    for (unsigned i = 0; i < opcode->rule_count && opcode->rules[i].role == IR_ROLE_DESTINATION; i++) {
        unsigned bits = ir_types[opcode->rules[i].type].bits;
        for (unsigned element = 0; element < ir_rule_elements(opcode, opcode->rules[i]); element++)
            if (bits == 1)
                text_put(body, "@r1_0 st.u32 [r64_0], 0;\n");
            else
                text_format(body, "st.b%u [r64_0], r%u_%u;\n", bits, bits, element);
    }
}

static void add_variant(void *user, const struct ir_opcode *opcode)
{
    struct writer *writer = user;
    if (opcode->properties & IR_VALUE || writer->old != !!(opcode->properties & IR_UNSYNCED))
        return;
    /* What follows a jump must stay in reach. */
    text_put(&writer->body, opcode->properties & IR_CONTROL ? "@r1_7 " : writer->guard);
    variant_write(&writer->body, opcode, writer->sparsely);
    if (!writer->sparsely)
        keep_results(&writer->body, opcode);
    if (++writer->count % VARIANTS_IN_A_KERNEL == 0)
        compile(writer);
}

static void every_variant_compiles(void **state)
{
    struct writer *writer = *state;
    ptxl_context_options options = {.size = sizeof options, .device = PTXL_DEVICE_CPU, .no_cache = true};
    ptxl_error *error;
    check(ptxl_context_create(&options, &writer->context, &error), &error);
    for (int old = 0; old < 2; old++) {
        writer->old = old;
        writer->count = 0;
        assert_true(variants_visit(add_variant, writer));
        assert_true(writer->count > 0);
        if (writer->body.size)
            compile(writer);
    }
    text_release(&writer->body);
    ptxl_context_free(writer->context);
}

int main(void)
{
    struct writer plain = {.guard = ""}, guarded = {.guard = "@!r1_7 "}, sparse = {.guard = "", .sparsely = true};
    const struct CMUnitTest tests[] = {
        {.name = "with_registers", .test_func = every_variant_compiles, .initial_state = &plain},
        {.name = "under_a_guard", .test_func = every_variant_compiles, .initial_state = &guarded},
        {.name = "with_literals_and_no_results", .test_func = every_variant_compiles, .initial_state = &sparse},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
