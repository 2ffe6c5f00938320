/* The functions of select_common.c give just the steps that the general families give. */
#include "interp/select.h"
#include "ptx/ptx.h"
#include "random/program.h"

#undef fail
#include "support/harness.h"

enum { PROGRAMS = 300 };

struct side {
    struct arena arena;
    struct selection selection;
    struct diagnostic diagnostic;
};

static void prepare(struct side *side, const struct engine_kernel *kernel, bool is_plain)
{
    const struct ir_module *module = kernel->module;
    side->selection = (struct selection){
        .kernel = kernel,
        .sm = 90,
        .is_plain = is_plain,
        .diagnostic = &side->diagnostic,
        .methods = ARENA_NEW(&side->arena, struct method, module->opcodes.count),
        .variable_places = ARENA_NEW(&side->arena, uint32_t, module->variables.count),
        .frame_alignment = FRAME_GRANULE,
    };
    prepare_methods(module, side->selection.methods);
}

#define assert_same_items(a, b)                                                   \
    do {                                                                          \
        assert_int_equal((a).count, (b).count);                                   \
        assert_memory_equal((a).items, (b).items, (a).count * sizeof *(a).items); \
    } while (0)

static void compare_function(struct side *sides, uint32_t function)
{
    struct routine routines[2] = {0};
    for (int i = 0; i < 2; i++)
        assert_int_equal(select_function(&sides[i].selection, function, &routines[i]), PTXL_OK);
    assert_same_items(routines[0].operations, routines[1].operations);
    assert_same_items(routines[0].operands, routines[1].operands);
    for (int i = 0; i < 2; i++)
        routine_release(&routines[i]);
}

/* Returns how many opcodes were specialised. */
static unsigned compare_kernel(const struct ir_module *module, uint32_t function)
{
    struct ir_layout layout;
    struct side sides[2] = {0};
    assert_int_equal(ir_layout_kernel(module, function, &layout, &sides[0].diagnostic), PTXL_OK);
    struct engine_kernel kernel = {module, function, &layout,
                                   ARENA_NEW(&sides[0].arena, uint64_t, module->variables.count), 0};
    for (int i = 0; i < 2; i++)
        prepare(&sides[i], &kernel, i);
    for (uint32_t i = 0; i < layout.functions.count; i++)
        if (module->functions.items[layout.functions.items[i]].is_defined)
            compare_function(sides, layout.functions.items[i]);
    unsigned specialised = 0;
    for (uint32_t i = 0; i < module->opcodes.count; i++)
        specialised += sides[0].selection.methods[i].select != sides[1].selection.methods[i].select;
    for (int i = 0; i < 2; i++)
        arena_release(&sides[i].arena);
    ir_layout_release(&layout);
    return specialised;
}

static void specialising_changes_nothing(void **state)
{
    (void)state;
    unsigned specialised = 0;
    for (uint64_t seed = 0; seed < PROGRAMS; seed++) {
        struct random_program program = random_program_write(seed, NULL);
        struct ir_module *module;
        struct diagnostic diagnostic;
        assert_int_equal(ptx_parse(program.ptx.bytes, program.ptx.size, &module, &diagnostic), PTXL_OK);
        for (uint32_t i = 0; i < module->functions.count; i++)
            if (module->functions.items[i].is_kernel)
                specialised += compare_kernel(module, i);
        ir_module_free(module);
        text_release(&program.ptx);
    }
    assert_true(specialised > 5 * PROGRAMS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(specialising_changes_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
