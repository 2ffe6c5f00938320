ptxlab_layer(native ptxlab_splice ptxlab_driver xxhash ${CMAKE_DL_LIBS})

set(installed_helper ${PTXLAB_FULL_HELPER_DIR}/ptxlab-compile)
file(RELATIVE_PATH helper_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${installed_helper})
file(RELATIVE_PATH helper_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${installed_helper})
set(own_toolkit ${PTXLAB_CUDA_ROOT})
if(SKBUILD)
  # A wheel is built in temporary folders, whose names anyone could take later. NVIDIA's wheels stand beside it.
  set(installed_helper "")
  set(own_toolkit ../../../../nvidia/cu13)
elseif(PTXLAB_PORTABLE)
  set(own_toolkit "")
elseif(NOT PROJECT_IS_TOP_LEVEL)
  set(installed_helper ${PROJECT_BINARY_DIR}/ptxlab-compile)
endif()
set_property(SOURCE tools.c PROPERTY COMPILE_DEFINITIONS
  OWN_TOOLKIT="${own_toolkit}" INSTALLED_HELPER="${installed_helper}"
  HELPER_FROM_LIBRARY="${helper_from_library}" HELPER_FROM_PROGRAM="${helper_from_program}")
set_property(SOURCE digest.c PROPERTY COMPILE_DEFINITIONS PTXLAB_VERSION="${PROJECT_VERSION}")

add_executable(ptxlab-compile helper/main.c helper/supervise.c)
target_link_libraries(ptxlab-compile PRIVATE ptxlab_native)
