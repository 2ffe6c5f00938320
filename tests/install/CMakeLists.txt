# A stranger's program would not link the sanitizers' runtime.
if(NOT PTXLAB_SANITIZERS)
  add_test(NAME install_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${PROJECT_BINARY_DIR} ${PTXLAB_NVCC})
endif()
add_test(NAME make_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make_test.sh ${PROJECT_SOURCE_DIR}/Makefile)
# Only so that clang-tidy knows how to compile it.
add_library(install_consumer OBJECT EXCLUDE_FROM_ALL consumer/main.c)
