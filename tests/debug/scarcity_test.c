/* Every allocation of a debugging session may fail. */
#include "ptxlab/debug.h"
#include "support/failing_allocations.h"
#include "support/harness.h"

static const char source[] = ".version 8.0\n.target sm_75\n.address_size 64\n"
                             ".file 1 \"race.cu\"\n"
                             ".entry race() { .reg .b32 %t, %v; .shared .b32 cell;\n"
                             "    .loc 1 7 1\n"
                             "    mov.u32 %t, %tid.x;\n"
                             "    st.shared.u32 [cell], %t;\n"
                             "LAST: add.u32 %t, %t, %v;\n"
                             "    ret; }\n";

static ptxl_status debug(void *kernel)
{
    ptxl_launch_options options = {.size = sizeof options, .grid = {2}, .block = {33}};
    ptxl_debug_value value = {.size = sizeof value};
    ptxl_debugger *debugger;
    ptxl_status status = ptxl_debugger_create(kernel, &options, NULL, &debugger, NULL);
    if (status)
        return status;
    if (!(status = ptxl_debug_break(debugger, "LAST", "%t > 3", NULL, NULL)) &&
        !(status = ptxl_debug_move(debugger, PTXL_DEBUG_CONTINUE, PTXL_SCOPE_LAUNCH, NULL)) &&
        !(status = ptxl_debug_watch(debugger, "%t", NULL, NULL)) &&
        !(status = ptxl_debug_choose(debugger, 1, 32, NULL)) &&
        !(status = ptxl_debug_assign(debugger, "%v", "%t + 1", NULL)) &&
        !(status = ptxl_debug_move(debugger, PTXL_DEBUG_STEP, PTXL_SCOPE_LAUNCH, NULL)) &&
        !(status = ptxl_debug_move(debugger, PTXL_DEBUG_BACK, PTXL_SCOPE_LAUNCH, NULL)) &&
        !(status = ptxl_debug_evaluate(debugger, "%v", &value, NULL))) {
        assert_int_equal(value.bits[0], 33);
        status = ptxl_debug_registers(debugger, 10) ? PTXL_OK : PTXL_ERROR_MEMORY;
    }
    ptxl_debugger_free(debugger);
    return status;
}

static void a_session_survives_each_failure(void **state)
{
    ptxl_module *module = harness_load(*state, source);
    assert_true(fail_each_allocation(debug, ptxl_module_kernel(module, 0)) > 50);
    ptxl_module_free(module);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_session_survives_each_failure)};
    return harness_main(argc, argv, tests, sizeof tests / sizeof *tests);
}
