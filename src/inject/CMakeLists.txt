ptxlab_layer(inject ptxlab_terminal ptxlab_data)
file(RELATIVE_PATH libexec ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR})
file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(ptxlab_inject PUBLIC LIBEXEC_FROM_PROGRAM="${libexec}" LIB_FROM_PROGRAM="${libraries}")

add_executable(ptxlab-ptxas ptxas/main.c)
file(GLOB step_sources CONFIGURE_DEPENDS step/*.c)
add_executable(ptxlab-step ${step_sources})
file(GLOB preload_sources CONFIGURE_DEPENDS preload/*.c)
add_library(ptxlab-preload MODULE ${preload_sources})
set_source_files_properties(preload/dlsym.c PROPERTIES COMPILE_OPTIONS "-O2;-foptimize-sibling-calls;-fno-sanitize=all")
# A program's own libptxlab must not meet the copy in here.
target_link_options(ptxlab-preload PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic-functions)
foreach(target ptxlab-ptxas ptxlab-step ptxlab-preload)
  target_link_libraries(${target} PRIVATE ptxlab_inject)
endforeach()

install(TARGETS ptxlab-ptxas)
install(TARGETS ptxlab-step DESTINATION ${CMAKE_INSTALL_LIBEXECDIR})
install(TARGETS ptxlab-preload DESTINATION ${CMAKE_INSTALL_LIBDIR})

# The CMake package: one copy for the build folder, and one to install.
set(package ${CMAKE_INSTALL_FULL_LIBDIR}/cmake/ptxlab)
set(program_from_package ptxlab)
configure_file(${PROJECT_SOURCE_DIR}/cmake/ptxlabConfig.cmake.in ${PROJECT_BINARY_DIR}/ptxlabConfig.cmake @ONLY)
file(RELATIVE_PATH program_from_package ${package} ${CMAKE_INSTALL_FULL_BINDIR}/ptxlab)
configure_file(${PROJECT_SOURCE_DIR}/cmake/ptxlabConfig.cmake.in ptxlabConfig.cmake @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ptxlabConfig.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/ptxlab)
