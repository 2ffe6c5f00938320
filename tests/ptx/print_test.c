/* Printed text means what its source meant, in ptxas's own judgement. */
#include "helpers.h"

#include "base/text.h"
#include "cubin/elf.h"

#include <elf.h>

static struct elf open_cubin(struct text cubin)
{
    struct elf elf;
    struct diagnostic diagnostic;
    assert_int_equal(elf_open(cubin.bytes, cubin.size, &elf, &diagnostic), PTXL_OK);
    return elf;
}

/* The code, data and attributes in `ours` are those in `theirs`. */
static void assert_same_code(struct text ours, struct text theirs)
{
    struct elf a = open_cubin(ours), b = open_cubin(theirs);
    unsigned compared = 0;
    for (uint32_t i = 0; i < a.section_count; i++) {
        struct elf_section section = elf_section_at(&a, i), other;
        bool matters = begins_with(section.name, ".text.") || begins_with(section.name, ".nv.constant") ||
                       begins_with(section.name, ".nv.global") || begins_with(section.name, ".nv.info");
        if (!matters)
            continue;
        assert_true(elf_find_section(&b, section.name, &other));
        if (section.size != other.size || memcmp(section.bytes, other.bytes, section.size) != 0)
            fail_msg("%s differs", section.name);
        compared += begins_with(section.name, ".text.");
    }
    assert_true(compared > 0);
}

static void check_round_trip(const char *source, const char *option)
{
    struct text once = reprint(source), twice = reprint(once.bytes);
    assert_same_text(once.bytes, twice.bytes);
    struct text ours = assemble(once.bytes, option), theirs = assemble(source, option);
    assert_same_code(ours, theirs);
    assert_same_code(theirs, ours);
    text_release(&once);
    text_release(&twice);
    text_release(&ours);
    text_release(&theirs);
}

/* Each kernel compiles alone, with and without the table, which leaves no .global variable but a call's. */
static void check_parts(const char *source)
{
    struct ir_module *module = must_parse(source);
    for (uint32_t i = 0; i < module->functions.count; i++) {
        for (int table = 0; table < 2 && module->functions.items[i].is_kernel; table++) {
            struct ptx_print_options options = {.kernel = i,
                                                .forbid_fusing = true,
                                                .global_table = table ? "addresses" : NULL,
                                                .table_in_global = i % 2};
            struct text text = must_print(module, options), cubin = assemble(text.bytes, "-O1");
            struct ir_module *part = must_parse(text.bytes);
            for (uint32_t j = 0; j < part->functions.count; j++)
                assert_true(!part->functions.items[j].is_kernel ||
                            strcmp(part->functions.items[j].name, module->functions.items[i].name) == 0);
            for (uint32_t j = 0; j < part->variables.count && table; j++) {
                const struct ir_variable *variable = &part->variables.items[j];
                assert_true(variable->storage != IR_STORAGE_GLOBAL || begins_with(variable->name, "addresses") ||
                            begins_with(variable->name, "operations"));
                assert_true(variable->storage != IR_STORAGE_CONST ||
                            (variable->function == IR_NO_INDEX && !variable->relocation_count));
            }
            ir_module_free(part);
            text_release(&text);
            text_release(&cubin);
        }
    }
    ir_module_free(module);
}

static void handwritten(void **state)
{
    (void)state;
    struct text source = read_text(HANDWRITTEN_SAMPLE);
    check_round_trip(source.bytes, "-O3");
    check_parts(source.bytes);
    text_release(&source);
}

static void check_compiler(const char *const *words, const char *ptxas_option)
{
    struct text cuda = read_text("tests/ptx/samples/kernels.cu"), source = {0};
    run_on_text(words, "cu", cuda.bytes, &source, NULL);
    check_round_trip(source.bytes, ptxas_option);
    check_parts(source.bytes);
    text_release(&cuda);
    text_release(&source);
}

static void from_nvcc(void **state)
{
    (void)state;
    check_compiler(WORDS(NVCC, "-arch=sm_90", "-ptx", "-O3"), "-O3");
    check_compiler(WORDS(NVCC, "-arch=sm_90", "-ptx", "-lineinfo"), "-lineinfo");
    check_compiler(WORDS(NVCC, "-arch=sm_90", "-ptx", "-G"), "-g");
}

static void from_clang(void **state)
{
    (void)state;
#ifdef CLANG
#define CLANG_TO_PTX                                                                                   \
    CLANG, "--cuda-device-only", "--cuda-gpu-arch=sm_75", "-nocudainc", "-nocudalib", "-S", "-Xclang", \
        "-target-feature", "-Xclang", "+ptx70"
    check_compiler(WORDS(CLANG_TO_PTX, "-O2", "-gline-tables-only"), "-O3");
    check_compiler(WORDS(CLANG_TO_PTX, "-O0", "-g"), "-g");
#else
    skip();
#endif
}

static const uint8_t *bytes_of_symbol(const struct elf *elf, const char *name, uint64_t size)
{
    struct elf_section symbols, names;
    assert_true(elf_find_section(elf, ".symtab", &symbols));
    assert_true(elf_find_section(elf, ".strtab", &names));
    for (size_t offset = 0; offset < symbols.size; offset += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, symbols.bytes + offset, sizeof symbol);
        if (strcmp((const char *)names.bytes + symbol.st_name, name) == 0) {
            assert_int_equal(symbol.st_size, size);
            return elf_section_at(elf, symbol.st_shndx).bytes + symbol.st_value;
        }
    }
    fail_msg("the cubin has no %s", name);
    return NULL;
}

static void initial_values_are_those_of_ptxas(void **state)
{
    (void)state;
    static const char *const names[] = {"counts", "total",  "kernel3",  "ragged", "pairs",   "bits32",
                                        "wide",   "folded", "pointers", "pieces", "message", "constant_pointer"};
    struct text source = read_text(HANDWRITTEN_SAMPLE), cubin = assemble(source.bytes, "-O1");
    struct ir_module *module = must_parse(source.bytes);
    struct elf elf = open_cubin(cubin);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct ir_variable *variable = &module->variables.items[variable_named(module, names[i])];
        uint8_t ours[128] = {0};
        memcpy(ours, variable->initial, variable->initial_size);
        assert_memory_equal(ours, bytes_of_symbol(&elf, names[i], variable->size), variable->size);
    }
    ir_module_free(module);
    text_release(&source);
    text_release(&cubin);
}

static void check_printed(const char *source, struct ptx_print_options options, const char *expected)
{
    struct ir_module *module = must_parse(source);
    struct text text = must_print(module, options);
    assert_string_equal(text.bytes, expected);
    text_release(&text);
    ir_module_free(module);
}

static void statements_keep_their_lines(void **state)
{
    (void)state;
    check_printed("// caf\xc3\xa9\n.version 9.7\n.target sm_90\n.address_size 64\n.file 1 \"caf\xc3\xa9.cu\"\n"
                  ".entry k(/* none\nat all */)\n{\n.reg .f32 f;\n\nmul.ftz.f32 f,\n   f, 2.0; add.rz.f32 f,f,f;\n}",
                  (struct ptx_print_options){.kernel = IR_NO_INDEX, .version_limit = 88, .forbid_fusing = true},
                  "\n.version 8.8\n.target sm_90\n.address_size 64\n.file 1 \"caf?"
                  "?.cu\"\n"
                  ".entry k(\n)\n{\n\t.reg .f32 f;\n\n\tmul.rn.ftz.f32 f, f, 0f40000000;\n\tadd.rz.f32 f, f, f;\n}\n");
}

static void globals_come_from_the_table(void **state)
{
    (void)state;
    check_printed(
        HEADER ".global .u32 a;\n.shared .u32 s;\n.global .u32 b[4];\n.entry k() { .reg .pred p;\n@p st.global.u32 "
               "[b+8], 1;\n}",
        (struct ptx_print_options){.kernel = 0, .global_table = "t"},
        ".version 8.3\n.target sm_90\n.address_size 64 .visible .const .align 8 .u64 t[2];\n\n.shared .u32 s;\n\n"
        ".entry k() { .reg .pred p;\n\t{ .reg .b64 %__ptxlab_address0; ld.const.u64 %__ptxlab_address0, [t+8]; "
        "add.s64 %__ptxlab_address0, %__ptxlab_address0, 8; @p st.global.u32 [%__ptxlab_address0], 1; }\n}\n");
}

static void a_constant_declared_twice_is_defined_once(void **state)
{
    (void)state;
    check_printed(HEADER ".global .u32 a;\n.extern .const .u64 c[2];\n.visible .const .u64 c[2] = {a, 3};",
                  (struct ptx_print_options){.kernel = IR_NO_INDEX, .global_table = "t", .table_in_global = true},
                  ".version 8.3\n.target sm_90\n.address_size 64 .visible .global .align 8 .u64 t[1];\n\n"
                  ".const .align 8 .b8 c[16] = {0,0,0,0,0,0,0,0,3,0,0,0,0,0,0,0};\n");
}

static void an_alias_may_come_before_its_function(void **state)
{
    (void)state;
    struct text text =
        reprint(HEADER ".func other();\n.entry k() { call other; }\n.func real() { ret; }\n.alias other, real;\n");
    struct text cubin = assemble(text.bytes, "-O1");
    assert_non_null(strstr(text.bytes, "call real"));
    text_release(&text);
    text_release(&cubin);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(handwritten),
        cmocka_unit_test(from_nvcc),
        cmocka_unit_test(from_clang),
        cmocka_unit_test(initial_values_are_those_of_ptxas),
        cmocka_unit_test(statements_keep_their_lines),
        cmocka_unit_test(globals_come_from_the_table),
        cmocka_unit_test(a_constant_declared_twice_is_defined_once),
        cmocka_unit_test(an_alias_may_come_before_its_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
