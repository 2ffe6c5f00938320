set(folder ${PROJECT_BINARY_DIR}/schedule)
file(MAKE_DIRECTORY ${folder})

# ptxas's code for the PTX that tests/kernels builds.
file(GLOB sources CONFIGURE_DEPENDS ../kernels/cuda/*.cu)
set(optimized_option -O3)
set(debug_option -g)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  foreach(build optimized debug)
    set(ptx ${PROJECT_BINARY_DIR}/kernels/${name}.${build}.ptx)
    set(cubin ${folder}/${name}.${build}.cubin)
    add_custom_command(
      OUTPUT ${cubin}
      COMMAND ${PTXLAB_PTXAS} -arch=sm_90 ${${build}_option} --suppress-stack-size-warning ${ptx} -o ${cubin}
      DEPENDS ${ptx}
      VERBATIM)
    list(APPEND cubins ${cubin})
  endforeach()
endforeach()
add_custom_command(
  OUTPUT ${folder}/hopper.optimized.cubin
  COMMAND ${PTXLAB_PTXAS} -arch=sm_90a ${CMAKE_CURRENT_SOURCE_DIR}/hopper.ptx -o ${folder}/hopper.optimized.cubin
  DEPENDS hopper.ptx
  VERBATIM)
add_custom_target(schedule_cubins ALL DEPENDS ${cubins} ${folder}/hopper.optimized.cubin)
add_dependencies(schedule_cubins kernels_test)

add_library(schedule_support STATIC listing.c device.c)
target_include_directories(schedule_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(schedule_support PUBLIC KERNEL_CUBINS="${folder}")
target_link_libraries(schedule_support PUBLIC ptxlab_sass ptxlab_driver test_libraries)

ptxlab_tests(schedule_support kernel_cases)
add_dependencies(schedule_corpus_test schedule_cubins)

add_executable(schedule_distances distances.c)
target_link_libraries(schedule_distances PRIVATE schedule_support)
