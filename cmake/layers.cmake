# How a folder declares its part of the build.

# One layer of the library: the C files of the calling folder. Arguments: the layers and libraries beneath it.
function(ptxlab_layer name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_library(ptxlab_${name} STATIC ${sources})
  target_link_libraries(ptxlab_${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY PTXLAB_LAYERS ptxlab_${name})
endfunction()

# Each *_test.c of the calling folder is a cmocka program, run from the project's root. Status 77 means skipped.
function(ptxlab_tests)
  file(GLOB sources CONFIGURE_DEPENDS *_test.c)
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  foreach(source ${sources})
    get_filename_component(stem ${source} NAME_WE)
    set(name ${folder}_${stem})
    add_executable(${name} ${source})
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(${name} PRIVATE ${ARGN} cmocka)
    add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
  endforeach()
endfunction()

# Registers NAME_simulated: the command, run from the project's root with tests/fake_driver in place of NVIDIA's driver.
# It shows that the code is right by the cpu engine's account of a GPU, which is no substitute for a run on one.
function(ptxlab_simulated_test name)
  add_test(NAME ${name}_simulated COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(
    ${name}_simulated
    PROPERTIES TIMEOUT 600 LABELS simulated
               ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/fake_driver)
endfunction()

# Registers NAME_emulated: the same, but the stand-in is an sm_90 that runs cubins on the emulator.
function(ptxlab_emulated_test name)
  add_test(NAME ${name}_emulated COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(
    ${name}_emulated
    PROPERTIES TIMEOUT 600 LABELS simulated ENVIRONMENT FAKE_DRIVER_SASS=1
               ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/fake_driver)
endfunction()

file(GLOB_RECURSE PTXLAB_DEVICE_HEADERS CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.cuh)
list(APPEND PTXLAB_DEVICE_HEADERS ${PROJECT_SOURCE_DIR}/include/ptxlab/protocol.h
     ${PROJECT_SOURCE_DIR}/include/ptxlab/detail/layout.h)

# Compiles CUDA that uses the device headers to NAME.ptx in the calling folder's build folder, for `target` to embed
# from `source`, which finds the path in NAME_PATH. Further arguments go to nvcc.
function(ptxlab_embed_device_code target source cuda)
  get_filename_component(stem ${cuda} NAME_WE)
  file(GLOB local_headers *.h)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${stem}.ptx)
  add_custom_command(OUTPUT ${output}
    COMMAND ${PTXLAB_NVCC} -ptx -arch=compute_75 -I${PROJECT_SOURCE_DIR}/include ${ARGN}
            ${CMAKE_CURRENT_SOURCE_DIR}/${cuda} -o ${output}
    DEPENDS ${cuda} ${PTXLAB_DEVICE_HEADERS} ${local_headers} VERBATIM)
  target_sources(${target} PRIVATE ${output})
  string(TOUPPER ${stem} name)
  set_property(SOURCE ${source} APPEND PROPERTY OBJECT_DEPENDS ${output})
  set_property(SOURCE ${source} APPEND PROPERTY COMPILE_DEFINITIONS ${name}_PATH="${output}")
endfunction()
