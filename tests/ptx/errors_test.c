/* Mistakes that people make get their place and their cause. In each case, ^ marks the place. */
#include "helpers.h"

#define KERNEL(body)                                                                                              \
    HEADER                                                                                                        \
    ".global .u32 table[4];\n.func (.reg .u32 y) twice(.reg .u32 x) { add.u32 y, x, x; }\n"                       \
    ".entry k(.param .u64 output)\n{\n.reg .u32 %r<4>;\n.reg .u64 %rd<4>;\n.reg .f32 %f<4>;\n.reg .pred %p<2>;\n" \
    "add.u32 %r1, %r2, %r3;\n" body "\n" PADDING "}\n"
/* Far from the end of the text, an instruction meets the parser's shortcut first. */
#define PADDING                                                                                              \
    "ret;                                                                                                \n" \
    "ret;                                                                                                \n"

static const struct {
    const char *source;
    const char *cause;
} mistakes[] = {
    {KERNEL("^int i = 0;"), "this is C, not PTX: declare a register"},
    {KERNEL("^for (i = 0; i < 4; i++) {}"), "make a loop from a label"},
    {KERNEL("^if (%r1 > 0) ret;"), "compare with setp"},
    {KERNEL("^%r1 = %r2 + 1;"), "each statement is one instruction"},
    {KERNEL("^%r1++;"), "this is C"},
    {KERNEL("^return;"), "write 'ret;'"},
    {KERNEL("^__syncthreads();"), "bar.sync 0"},
    {KERNEL("mov.u32 %r1, ^threadIdx.x;"), "did you mean '%tid'?"},
    {KERNEL("mov.f32 %f1, 1.5^f;"), "no suffix 'f'; write '1.5'"},
    {KERNEL("add.u32 %r1, ^%r4, %r3;"), "'%r4' is not declared: '%r<4>' on line 8 ends at %r3"},
    {KERNEL("add.u32 %r1, ^%R2, %r3;"), "did you mean '%r2'?"},
    {KERNEL("add.u32 %r1, ^r2, %r3;"), "did you mean '%r2'?"},
    {KERNEL("add.u32 ^%total, %r2, %r3;"), "declare it with .reg"},
    {KERNEL("{ .reg .u32 %t<2>; } add.u32 %r1, %r2, ^%t1;"), "'%t1' is not declared"},
    {KERNEL("mov.u32 %r1, ^%tdi.x;"), "did you mean '%tid'?"},
    {KERNEL("ld.param.u64 %rd1, [^ouptut];"), "did you mean 'output'?"},
    {KERNEL("add.u32 %r1, %r2, ^%f1;"), "'%f1' is a .f32 register, and add.u32 needs .u32"},
    {KERNEL("add.u32 ^%rd1, %r2, %r3;"), "'%rd1' is a .u64 register"},
    {KERNEL("{ .reg .f32 %r2; add.u32 %r1, ^%r2, %r3; }"), "'%r2' is a .f32 register"},
    {KERNEL("@^%r1 add.u32 %r1, %r2, %r3;"), "a guard needs .pred"},
    {KERNEL("add.f32 %f1, %f1, ^2;"), "did you mean '2.0'?"},
    {KERNEL("add.u32 %r1, %r1, ^2.5;"), "floating-point number, and add.u32 needs .u32"},
    {KERNEL("add.u32 ^5, %r1, %r2;"), "needs a .u32 register here"},
    {KERNEL("add.u32 %r1, ^%tid.x, %r2;"), "copy it to a register with mov"},
    {KERNEL("add.u32 %r1, ^-%r1, %r2;"), "use neg or sub"},
    {KERNEL("add.u32 %r1, ^[%rd1], %r2;"), "with ld first"},
    {KERNEL("add.u32 %r1, ^table, %r2;"), "is not a register"},
    {KERNEL("^add.u32 %r1, %r2;"), "takes 3 operands, not 2"},
    {KERNEL("^add.u32 %r1, %r2, %r3, %r3;"), "takes 3 operands, not 4"},
    {KERNEL("add.u32 %r1, %r2 ^%r3;"), "expected ',' or ';', found '%r3'"},
    {KERNEL("add.u32 %r1, %r2, %r3^"), "missing ';'"},
    {KERNEL("mov.u32 %r1, 5^\n%r1;"), "missing ';'"},
    {KERNEL("exit^"), "missing ';'"},
    {KERNEL(".reg .u32 x^"), "missing ';'"},
    {KERNEL("^mvo.u32 %r1, 1;"), "did you mean"},
    {KERNEL("mov.f32 %f1, ^0f3F80;"), "exactly 8 hexadecimal digits"},
    {KERNEL("mov.u32 %r1, 1 ^/ 0;"), "division by zero"},
    {KERNEL("mov.u32 %r1, ^09;"), "is no number"},
    {KERNEL("st.global.u32 ^%r1, [%rd1];"), "takes the address first"},
    {KERNEL("ld.global.u32 %r1, ^%rd1;"), "in brackets here, such as [%rd1]"},
    {KERNEL("ld.global.u32 %r1, [^%r2];"), "needs .u64"},
    {KERNEL("ld.global.u32 %r1, [%rd1^-4];"), "'%rd1+-N'"},
    {KERNEL("ld.global.u32 %r1, [%rd1+^%rd2];"), "an offset must be a constant"},
    {KERNEL("ld.shared.u32 %r1, [^table];"), "is a .global variable"},
    {KERNEL("ld.global.u64 %rd1, [^output];"), "use .param"},
    {KERNEL("st.param.u64 [^output], %rd1;"), "cannot be written"},
    {KERNEL("ld.global.v4.u32 ^{%r1, %r2}, [%rd1];"), "a list of 4"},
    {KERNEL("mov.u64 %rd1, ^{%r1, %r2};"), "did you mean 'mov.b64'?"},
    {KERNEL("again: bra ^agian;"), "did you mean 'again'?"},
    {KERNEL("{ inner: ret; } bra ^inner;"), "inside other braces"},
    {KERNEL("here: ^here:"), "already declared"},
    {KERNEL(".reg .u32 ^%r2;"), "already declared in this scope, on line 8"},
    {KERNEL(".reg .u32 a1; .reg .u32 ^a<2>;"), "already declared"},
    {KERNEL(".reg ^.bf16 h;"), "declare it as .b16"},
    {KERNEL(".reg ^.flt32 x;"), "did you mean '.f32'?"},
    {KERNEL("^.shraed .u32 x;"), "did you mean '.shared'?"},
    {KERNEL(".reg .u32 x^[4];"), "'x<N>' declares N"},
    {KERNEL(".shared .u32 x ^= 1;"), "takes an initial value"},
    {KERNEL("call (%r1), ^twice, (%r1, %r2);"), "takes 1 argument, and this call has 2"},
    {KERNEL("call ^twice, (%r1);"), "gives 1 result"},
    {KERNEL("call (%r1), twice, (^%f1);"), "twice needs .u32"},
    {KERNEL("call (%r1), ^twcie, (%r1);"), "did you mean 'twice'?"},
    {KERNEL(".param .b64 p; call (%r1), twice, (^p);"), "has 8 bytes"},
    {KERNEL("call %rd1, (%r1)^;"), ".callprototype"},
    {KERNEL("call ^k;"), "is a kernel"},
    {KERNEL("^.entry next() { ret; }"), "lacks a '}'"},
    {KERNEL("^/* never closed"), "never closed"},
    {KERNEL("mov.u32^\xc2\xa0%r1, 1;"), "no-break space"},
    {KERNEL("^\033[31mret;"), "colour code"},
    {KERNEL("^#define N 4"), "no preprocessor"},
    {HEADER ".entry k() {\nret;^\n", "the '{' on line 4 has no '}'"},
    {HEADER ".entry k(.param .u64^", "is it cut short?"},
    {HEADER ".entry k(.param .u64 a ^.param .u64 b) {}", "expected ',' or ')'"},
    {HEADER ".entry k() {} .entry ^k() {}", "already defined"},
    {HEADER ".func f(.reg .u32 a); .func ^f() {}", "does not match its declaration"},
    {HEADER "^.reg .u32 x;", "only inside a function"},
    {HEADER ".global .u32 x[2] = {1, 2, ^3};", "too many values"},
    {HEADER ".global .f32 x = ^1;", "no value for a .f32"},
    {HEADER ".global .align ^3 .u32 x;", "power of two"},
    {HEADER "^void f() {}", "this is C"},
    {".version 8.3\n.target sm_90\n.address_size ^32\n", "write '.address_size 64'"},
    {".version 8.3\n.target ^hopper\n", "such as sm_90"},
    {".version 8.3\n^.address_size 64\n", "expected .target"},
    {".version 8.0\n.target sm_75\n.entry k() { ^cp.async.wait_all; }", "needs .target sm_80"},
    {".version 6.4\n.target sm_70\n.entry k() { .reg .pred p; ^vote.any.pred p, p; }", "needs .sync"},
    {"^.verison 8.3\n", "did you mean '.version'?"},
    {"^.target sm_90\n", "begins every PTX module"},
    {"^// nothing\n", "there is no PTX here"},
    {"^#include <cstdio>\n__global__ void k() {}", "looks like CUDA C++"},
    {".version ^1\n.target sm_90\n.kernel k\nEXIT;", "looks like SASS"},
    {"^\177ELF\2\1\1", "ELF file"},
    {"^\x50\xed\x55\xba\1", "fatbin"},
    {"^\x89PNG\r\n", "not ASCII"},
};

static bool is_reported(const char *source, const char *cause)
{
    const char *mark = strchr(source, '^');
    uint32_t line = 1, column = 1;
    for (const char *at = source; at < mark; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + 1;
    }
    struct text text = {0};
    text_format(&text, "%.*s%s", (int)(mark - source), source, mark + 1);
    struct ir_module *module;
    struct diagnostic diagnostic = {0};
    ptxl_status status = try_parse(text.bytes, text.size, &module, &diagnostic);
    bool right = status == PTXL_ERROR_INPUT && !module && diagnostic.line == line && diagnostic.column == column &&
                 strstr(diagnostic.message, cause);
    if (!right)
        print_error("wanted %u:%u: %s\n   got %u:%u: %s\n", line, column, cause, diagnostic.line, diagnostic.column,
                    diagnostic.message);
    ir_module_free(module);
    text_release(&text);
    return right;
}

static void mistakes_get_place_and_cause(void **state)
{
    (void)state;
    ir_module_free(must_parse(KERNEL("")));
    unsigned wrong = 0;
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        wrong += !is_reported(mistakes[i].source, mistakes[i].cause);
    assert_int_equal(wrong, 0);
}

static ptxl_status status_of(const char *before, const char *opener, const char *middle, const char *closer,
                             const char *after, unsigned depth)
{
    struct text text = {0};
    text_format(&text, HEADER "%s", before);
    for (unsigned i = 0; i < depth; i++)
        text_put(&text, opener);
    text_put(&text, middle);
    for (unsigned i = 0; i < depth; i++)
        text_put(&text, closer);
    text_put(&text, after);
    struct ir_module *module;
    struct diagnostic diagnostic;
    ptxl_status status = try_parse(text.bytes, text.size, &module, &diagnostic);
    ir_module_free(module);
    text_release(&text);
    return status;
}

static void nesting_is_limited(void **state)
{
    (void)state;
    assert_int_equal(status_of(".entry k()", "{", "", "}", "", 1000), PTXL_OK);
    assert_int_equal(status_of(".entry k()", "{", "", "}", "", 1001), PTXL_ERROR_LIMIT);
    assert_int_equal(status_of(".global .u32 x = ", "(", "1", ")", ";", 1000), PTXL_OK);
    assert_int_equal(status_of(".global .u32 x = ", "(", "1", ")", ";", 1000000), PTXL_ERROR_LIMIT);
    assert_int_equal(status_of(".global .u32 x = ", "-", "1", "", ";", 1000000), PTXL_ERROR_LIMIT);
    assert_int_equal(status_of(".global .u32 x = ", "1?1:", "1", "", ";", 1000000), PTXL_ERROR_LIMIT);
    assert_int_equal(status_of(".global .u32 x = ", "1+", "1", "", ";", 1000000), PTXL_OK);
    assert_int_equal(status_of(".entry k() { mov.b32 ", "{", "1", "}", ";}", 1000000), PTXL_ERROR_LIMIT);
    assert_int_equal(status_of(".global .u32 a[1]; .entry k() { mov.b32 ", "a[", "1", "]", ";}", 1000000),
                     PTXL_ERROR_LIMIT);
}

static void sizes_are_limited(void **state)
{
    (void)state;
    assert_int_equal(status_of(".entry k() { .reg .b32 r<16777216>; }", "", "", "", "", 0), PTXL_OK);
    assert_int_equal(status_of(".entry k() { .reg .b32 r<16777216>, s; }", "", "", "", "", 0), PTXL_ERROR_LIMIT);
    assert_int_equal(status_of(".entry k() { .reg .b32 r<99999999999>; }", "", "", "", "", 0), PTXL_ERROR_LIMIT);
    assert_int_equal(status_of(".global .b64 x[4000000000][4000000000];", "", "", "", "", 0), PTXL_ERROR_LIMIT);
    assert_int_equal(status_of(".entry k() { .local .b8 x[5000000000]; }", "", "", "", "", 0), PTXL_ERROR_LIMIT);
    assert_int_equal(status_of(".global .u32 x<1000000>;", "", "", "", "", 0), PTXL_ERROR_LIMIT);
    /* The size alone is enough to refuse. */
    struct ir_module *module;
    struct diagnostic diagnostic;
    struct text text = {0};
    assert_int_equal(ptx_parse("", PTX_MAX_BYTES + 1UL, &module, &diagnostic), PTXL_ERROR_LIMIT);
    assert_int_equal(ptx_normalize("", PTX_MAX_BYTES + 1UL, &text, &diagnostic), PTXL_ERROR_LIMIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mistakes_get_place_and_cause),
        cmocka_unit_test(nesting_is_limited),
        cmocka_unit_test(sizes_are_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
