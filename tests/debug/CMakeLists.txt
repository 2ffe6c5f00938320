ptxlab_tests(ptxlab_debug test_support ptxlab_random)
target_link_libraries(debug_scarcity_test PRIVATE failing_allocations)

add_test(NAME debug_random_test_interp COMMAND debug_random_test interp)
ptxlab_simulated_test(debug_random_test_interp debug_random_test interp)

set(main ${Python3_EXECUTABLE} -B ${PROJECT_SOURCE_DIR}/tests/cli/main.py $<TARGET_FILE:ptxlab>)
add_test(NAME debug_commands COMMAND ${main} cpu debug_test debug_checks_test)
add_test(NAME debug_commands_on_gpu COMMAND ${main} interp debug_gpu_test)
ptxlab_simulated_test(debug_commands_on_gpu ${main} interp debug_gpu_test)
set_tests_properties(debug_random_test_interp debug_commands debug_commands_on_gpu
                     PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
