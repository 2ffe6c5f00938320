ptxlab_layer(native ptxlab_splice ptxlab_driver xxhash ${CMAKE_DL_LIBS})

set(installed_helper ${CMAKE_INSTALL_FULL_LIBEXECDIR}/ptxlab-compile)
file(RELATIVE_PATH helper_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${installed_helper})
file(RELATIVE_PATH helper_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${installed_helper})
set_property(SOURCE tools.c PROPERTY COMPILE_DEFINITIONS
  BUILD_TOOLKIT="${PTXLAB_CUDA_ROOT}" INSTALLED_HELPER="${installed_helper}"
  HELPER_FROM_LIBRARY="${helper_from_library}" HELPER_FROM_PROGRAM="${helper_from_program}")
set_property(SOURCE digest.c PROPERTY COMPILE_DEFINITIONS PTXLAB_VERSION="${PROJECT_VERSION}")

add_executable(ptxlab-compile helper/main.c helper/supervise.c)
target_link_libraries(ptxlab-compile PRIVATE ptxlab_native)
install(TARGETS ptxlab-compile DESTINATION ${CMAKE_INSTALL_LIBEXECDIR})
