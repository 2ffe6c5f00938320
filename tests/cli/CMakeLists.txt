set(main ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/main.py $<TARGET_FILE:ptxlab>)

# The command, as its users meet it. Arguments: the engine that `run` is given, then the modules to test.
function(ptxlab_cli_test name)
  add_test(NAME cli_${name} COMMAND ${main} ${ARGN})
  set_tests_properties(cli_${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

foreach(name usage arguments files sources launches tools sass)
  ptxlab_cli_test(${name} cpu ${name}_test)
endforeach()
foreach(engine interp native)
  ptxlab_cli_test(on_${engine} ${engine} arguments_test sources_test launches_test)
  ptxlab_simulated_test(cli_on_${engine} ${main} ${engine} arguments_test sources_test launches_test)
endforeach()
ptxlab_cli_test(quick quick-cpu quick_test)
ptxlab_cli_test(on_quick quick arguments_test sources_test launches_test)
ptxlab_cli_test(live cpu live_test examples_test)
ptxlab_cli_test(on_auto auto gpu_test live_test examples_test)
ptxlab_cli_test(sass_on_gpu auto sass_gpu_test)
set_tests_properties(cli_sass PROPERTIES ENVIRONMENT
                     "NVCC=${PTXLAB_NVCC};NVDISASM=${PTXLAB_NVDISASM};CUOBJDUMP=${PTXLAB_CUOBJDUMP}")
ptxlab_cli_test(eval cpu eval_test)
foreach(engine interp quick)
  ptxlab_cli_test(eval_on_${engine} ${engine} eval_test.Eval.test_values_at_full_precision eval_test.Eval.test_ranking
                  eval_test.Eval.test_image)
endforeach()
ptxlab_cli_test(docs cpu docs_test)
ptxlab_cli_test(docs_on_gpu auto docs_test)
