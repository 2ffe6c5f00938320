cmake_minimum_required(VERSION 3.22)
project(ptxlab VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_compile_definitions(_GNU_SOURCE)
# The cpu engine's arithmetic must round exactly as written.
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -ffp-contract=off)
include_directories(include src)
find_package(Threads REQUIRED)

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

enable_testing()
file(GLOB parts CONFIGURE_DEPENDS src/*/CMakeLists.txt bench/CMakeLists.txt tools/CMakeLists.txt
     examples/CMakeLists.txt tests/*/CMakeLists.txt)
foreach(part ${parts})
  get_filename_component(folder ${part} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
