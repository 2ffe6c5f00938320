add_executable(inject_host host.c)
target_include_directories(inject_host SYSTEM PRIVATE ${PTXLAB_CUDA_ROOT}/include)
target_link_libraries(inject_host PRIVATE fake_driver Threads::Threads ${CMAKE_DL_LIBS})
# It is to find whichever libcuda.so.1 the test gives it.
set_target_properties(inject_host PROPERTIES SKIP_BUILD_RPATH ON)

function(ptxlab_inject_test name)
  add_test(NAME inject_${name}
           COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/main.py $<TARGET_FILE:ptxlab> ${ARGN})
  set(tools NVCC=${PTXLAB_NVCC} NVDISASM=${PTXLAB_NVDISASM} CUOBJDUMP=${PTXLAB_CUOBJDUMP} CMAKE=${CMAKE_COMMAND})
  set_tests_properties(inject_${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 ENVIRONMENT "${tools}")
endfunction()

foreach(name build splice random_splice exec quick)
  ptxlab_inject_test(${name} emulated ${name}_test)
endforeach()
ptxlab_inject_test(on_gpu gpu build_test splice_test random_splice_test exec_test quick_test programs_test)
