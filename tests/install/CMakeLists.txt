# A stranger's program would not link the sanitizers' runtime.
if(NOT PTXLAB_SANITIZERS)
  add_test(NAME install_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${PROJECT_BINARY_DIR} ${PTXLAB_NVCC})
  add_test(NAME install_driver_only COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${PROJECT_BINARY_DIR})
  # Each installation writes its manifest in the build folder.
  set_tests_properties(install_test install_driver_only PROPERTIES RESOURCE_LOCK manifest SKIP_RETURN_CODE 77)
endif()
add_test(NAME make_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make_test.sh ${PROJECT_SOURCE_DIR}/Makefile)
# Only so that clang-tidy knows how to compile it.
add_library(install_consumer OBJECT EXCLUDE_FROM_ALL consumer/main.c)
