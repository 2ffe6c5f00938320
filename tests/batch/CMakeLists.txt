add_executable(batch_evaluation evaluation.c trial.c)
target_link_libraries(batch_evaluation PRIVATE test_support ptxlab_batch ptxlab_suite)

add_executable(batch_vm vm.c)
target_link_libraries(batch_vm PRIVATE test_support ptxlab_batch)

foreach(program batch_evaluation batch_vm)
  foreach(engine cpu native)
    add_test(NAME ${program}_${engine} COMMAND ${program} ${engine})
    set_tests_properties(${program}_${engine} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
  endforeach()
endforeach()

ptxlab_emulated_test(batch_evaluation_native batch_evaluation native "shared*")

ptxlab_tests(test_support failing_allocations ptxlab_batch)
