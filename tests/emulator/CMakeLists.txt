add_library(emulator_trials STATIC draw.c trial.c)
target_include_directories(emulator_trials PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(emulator_trials PUBLIC ptxlab_sweep)
ptxlab_tests(emulator_trials test_support)
# A cubin whose kernel the driver refuses must give an error.
ptxlab_emulated_test(emulator_refusal emulator_reports_test native a_hazard_is_declined)

foreach(name convergence instructions)
  add_test(NAME emulator_${name}_gpu_test COMMAND emulator_${name}_test --gpu WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(emulator_${name}_gpu_test PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()
