# The examples are built as tests of the two forms of the library.
if(NOT PTXLAB_TESTS)
  return()
endif()

add_executable(example_any_device any_device.c)
target_link_libraries(example_any_device PRIVATE ptxlab_static)
add_test(NAME example_any_device COMMAND example_any_device ${CMAKE_CURRENT_SOURCE_DIR}/scale.ptx)
set_tests_properties(example_any_device PROPERTIES PASS_REGULAR_EXPRESSION "^1.5 3 4.5 6 after 1 launch"
                     ENVIRONMENT PTXLAB_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)

find_library(PTXLAB_CUDART NAMES cudart libcudart.so.13 libcudart.so.12 HINTS ${PTXLAB_CUDA_ROOT}
             PATH_SUFFIXES lib64 lib REQUIRED DOC "The CUDA runtime, for an example")
add_executable(example_own_stream own_stream.c)
target_include_directories(example_own_stream SYSTEM PRIVATE ${PTXLAB_CUDA_ROOT}/include)
target_link_libraries(example_own_stream PRIVATE ptxlab_shared ${PTXLAB_CUDART})
add_test(NAME example_own_stream COMMAND example_own_stream)
set_tests_properties(example_own_stream PROPERTIES PASS_REGULAR_EXPRESSION "= 65032\n" SKIP_RETURN_CODE 77
                     ENVIRONMENT PTXLAB_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)

add_executable(example_integer_machine integer_machine.c)
target_link_libraries(example_integer_machine PRIVATE ptxlab_static)
add_test(NAME example_integer_machine COMMAND example_integer_machine)
set_tests_properties(
  example_integer_machine
  PROPERTIES PASS_REGULAR_EXPRESSION
             "= 94611056096305838013295371573764256526437182762229865607320618320601813254535\n.*step limit"
             ENVIRONMENT PTXLAB_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)

add_executable(example_live_edit live_edit.c)
target_link_libraries(example_live_edit PRIVATE ptxlab_shared)

# As a user builds them, with nvcc alone. It does not link a sanitizer's runtime.
if(NOT PTXLAB_SANITIZERS)
  cmake_path(GET PTXLAB_CUDART PARENT_PATH cudart_folder)
  foreach(name search steer)
    add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/example_${name}
      COMMAND ${PTXLAB_NVCC} -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu -L${cudart_folder}
              -L${PROJECT_BINARY_DIR} -lptxlab -Xlinker=-rpath,${PROJECT_BINARY_DIR} -o ${PROJECT_BINARY_DIR}/example_${name}
      DEPENDS ${name}.cu ptxlab_shared ${PTXLAB_DEVICE_HEADERS} VERBATIM)
    add_custom_target(build_example_${name} ALL DEPENDS ${PROJECT_BINARY_DIR}/example_${name})
  endforeach()
endif()
