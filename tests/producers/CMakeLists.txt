ptxlab_tests(test_libraries ptxlab_quick ptxlab_interp ptxlab_ptx)

find_program(PTXLAB_TEST_PYTHON python HINTS ${PROJECT_SOURCE_DIR}/.tools/venv/bin)
if(PTXLAB_SANITIZERS OR NOT PTXLAB_TEST_PYTHON)
  return()
endif()

file(GLOB preload_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/inject/preload/*.c)
add_library(recorder MODULE recorder.c ${preload_sources})
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/inject/preload/dlsym.c
                            PROPERTIES COMPILE_OPTIONS "-O2;-foptimize-sibling-calls")
target_link_libraries(recorder PRIVATE ptxlab_inject)
target_link_options(recorder PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic-functions
                    LINKER:--wrap=fatbin_list,--wrap=dump_image,--wrap=interpret_is_idle,--wrap=interpret_launch)

function(ptxlab_corpus_test name)
  add_test(NAME producers_${name} COMMAND ${PTXLAB_TEST_PYTHON} -B -m corpus --ptxlab $<TARGET_FILE:ptxlab>
                                          --recorder $<TARGET_FILE:recorder> --nvcc ${PTXLAB_NVCC} ${ARGN}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(
    producers_${name}
    PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1200
               ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/python;PTXLAB_LIBRARY=$<TARGET_FILE:ptxlab_shared>")
endfunction()

# With no GPU only clang and Warp can produce.
ptxlab_corpus_test(cpu --engines cpu,quick-cpu)
ptxlab_corpus_test(gpu)
