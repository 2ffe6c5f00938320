add_executable(suite_test agreement.c)
target_link_libraries(suite_test PRIVATE test_support ptxlab_suite)

ptxlab_simulated_test(suite_interp suite_test interp,cpu)
add_test(NAME suite_interp_native COMMAND suite_test interp,native)
add_test(NAME suite_quick_cpu COMMAND suite_test quick-cpu,cpu)
add_test(NAME suite_quick_native COMMAND suite_test quick,native)
add_test(NAME suite_cpu_native COMMAND suite_test cpu,native)
set_tests_properties(suite_quick_cpu suite_interp_native suite_quick_native suite_cpu_native
                     PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
