file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.c)
add_library(ptxlab_batch_kernels STATIC ${kernel_sources})
target_link_libraries(ptxlab_batch_kernels PUBLIC ptxlab_builder)

add_executable(batch_generator generator/main.c)
target_link_libraries(batch_generator PRIVATE ptxlab_batch_kernels)
set_target_properties(batch_generator PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# sm_90 gets its kernels ready made. Any other GPU compiles them at first use, into the cache.
foreach(stem prepare_f32 prepare_fast prepare_f64 gather_f32 interpret_f32 interpret_fast interpret_f64
             finish_f32 finish_f64)
  string(REPLACE "_" ";" words ${stem})
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${stem})
  add_custom_command(OUTPUT ${path}.ptx
    COMMAND batch_generator ${words} 90 ${path}.new
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${path}.new ${path}.ptx
    DEPENDS batch_generator COMMENT "Generating the batch kernel ${stem}" VERBATIM)
  add_custom_command(OUTPUT ${path}.cubin
    COMMAND ${PTXLAB_PTXAS} -arch=sm_90 ${path}.ptx -o ${path}.cubin
    DEPENDS ${path}.ptx COMMENT "Compiling the batch kernel ${stem}" VERBATIM)
  list(APPEND cubins ${path}.cubin)
  string(APPEND images "IMAGE(${stem}, \"${path}.cubin\")\n")
endforeach()
file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/batch_images.def CONTENT "${images}")

ptxlab_layer(batch ptxlab_batch_kernels)
file(GLOB direct_sources CONFIGURE_DEPENDS direct/*.c)
target_sources(ptxlab_batch PRIVATE ${direct_sources} ${cubins})
target_include_directories(ptxlab_batch PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(images.c PROPERTIES OBJECT_DEPENDS "${cubins}")
