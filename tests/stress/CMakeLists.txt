add_executable(stress stress.c chores.c meter.c)
target_link_libraries(stress PRIVATE test_support ptxlab_batch ptxlab_debug)
set_target_properties(stress PROPERTIES ENABLE_EXPORTS ON) # For ThreadSanitizer to find its suppressions.
add_dependencies(stress ptxlab-compile)
foreach(name malloc calloc realloc aligned_alloc strdup pthread_create driver_load)
  target_link_options(stress PRIVATE LINKER:--wrap=${name})
endforeach()
foreach(engine cpu quick-cpu interp quick)
  add_test(NAME stress_${engine} COMMAND stress ${engine})
  set_tests_properties(stress_${engine} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()
ptxlab_emulated_test(stress_quick stress quick)

# A sanitizer needs more address space than the cap allows.
if(NOT PTXLAB_SANITIZERS)
  add_test(NAME stress_limits COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/limits.py $<TARGET_FILE:ptxlab>)
endif()

add_library(stress_capped STATIC capped.c)
target_link_libraries(stress_capped PUBLIC test_support ptxlab_batch ptxlab_debug)
target_compile_definitions(stress_capped PUBLIC IS_SANITIZED=$<BOOL:${PTXLAB_SANITIZERS}>)

# SUBJECT_limits.c, on each of the engines that follow.
function(limits_test subject)
  add_executable(${subject}_limits ${subject}_limits.c)
  target_link_libraries(${subject}_limits PRIVATE stress_capped)
  foreach(engine ${ARGN})
    add_test(NAME stress_${subject}_limits_${engine} COMMAND ${subject}_limits ${engine})
    set_tests_properties(stress_${subject}_limits_${engine} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
  endforeach()
endfunction()

limits_test(batch cpu native)
limits_test(builder cpu)
limits_test(channel cpu native)
limits_test(interp interp)
limits_test(nesting cpu quick-cpu)
ptxlab_simulated_test(stress_interp_limits interp_limits interp)
