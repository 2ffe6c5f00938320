set(folder ${PROJECT_BINARY_DIR}/kernels)
file(MAKE_DIRECTORY ${folder})

# Compiles the named files of cuda/ to kernels/NAME.BUILD.ptx. The builds are listed again in kernels.c.
function(compile_kernels build options)
  foreach(name ${ARGN})
    set(output ${folder}/${name}.${build}.ptx)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${PTXLAB_NVCC} -ptx ${options} ${CMAKE_CURRENT_SOURCE_DIR}/cuda/${name}.cu -o ${output}
      DEPENDS cuda/${name}.cu cuda/sizes.h
      VERBATIM)
    target_sources(kernels_test PRIVATE ${output})
  endforeach()
endfunction()

add_library(kernel_cases STATIC cases.c generators.c integers.c reals.c)
target_include_directories(kernel_cases PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(kernel_cases PUBLIC m)
add_executable(kernels_test kernels.c)
target_link_libraries(kernels_test PRIVATE kernel_cases test_support)

set(files collectives cooperative cub curand halves language libdevice matrices services)
compile_kernels(optimized "-arch=compute_90;-O3" ${files})
compile_kernels(debug "-arch=compute_80;-G" ${files})
compile_kernels(fast "-arch=compute_80;--use_fast_math" curand libdevice matrices)

add_test(NAME kernels_cpu COMMAND kernels_test cpu)
ptxlab_simulated_test(kernels_interp kernels_test interp,cpu)
ptxlab_emulated_test(kernels_native kernels_test native "*.optimized")
add_test(NAME kernels_interp_native COMMAND kernels_test interp,native)
add_test(NAME kernels_quick_cpu COMMAND kernels_test quick-cpu,cpu)
add_test(NAME kernels_quick_native COMMAND kernels_test quick,native)
add_test(NAME kernels_cpu_native COMMAND kernels_test cpu,native)
set_tests_properties(kernels_cpu kernels_quick_cpu kernels_interp_native kernels_quick_native kernels_cpu_native
                     PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
