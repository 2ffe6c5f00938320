add_library(ptxlab_sweep STATIC judge.c kernel.c operands.c probes.c run.c sample.c series.c)
target_link_libraries(ptxlab_sweep PUBLIC ptxlab_runtime ptxlab_machine xxhash m Threads::Threads)
ptxlab_tests(ptxlab_sweep)

add_test(NAME sweep_cases_gpu_test COMMAND sweep_cases_test --gpu WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME sweep_sequences_gpu_test COMMAND sweep_sequences_test --gpu)
set_tests_properties(sweep_cases_gpu_test sweep_sequences_gpu_test PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
ptxlab_simulated_test(sweep_lowering_test sweep_lowering_test)
ptxlab_emulated_test(sweep_sample_test sweep_sample_test --native 3)
