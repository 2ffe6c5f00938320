# What is installed, and how other projects find it. No installed file names the prefix, except as a last resort in
# the search for ptxlab-compile, so the tree may be moved. The wheel holds the component `runtime`.

include(CMakePackageConfigHelpers)

# ---- Programs, libraries and headers ----

if(SKBUILD)
  # A wheel cannot hold links, so its library is a file with the name that programs ask for.
  set_target_properties(ptxlab_shared PROPERTIES VERSION ${PROJECT_VERSION_MAJOR})
endif()
install(TARGETS ptxlab ptxlab_shared ptxlab_static EXPORT ptxlab RUNTIME COMPONENT runtime
        LIBRARY COMPONENT runtime NAMELINK_COMPONENT development ARCHIVE COMPONENT development)
install(TARGETS ptxlab-ptxas COMPONENT runtime)
install(TARGETS ptxlab-compile ptxlab-step ptxlab-guest ptxlab-preload DESTINATION ${PTXLAB_HELPER_DIR}
        COMPONENT runtime)
# CUDA sources include the device headers at run time.
install(DIRECTORY include/ptxlab TYPE INCLUDE COMPONENT runtime)

# ---- pkg-config ----

list(TRANSFORM libraries REPLACE "^[^-/].*" "-l\\0" OUTPUT_VARIABLE private_libraries)
list(JOIN private_libraries " " private_libraries)
file(RELATIVE_PATH headers_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/ptxlab.pc.in ptxlab.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ptxlab.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)

# ---- CMake: the same names from an installation, from a build folder and through add_subdirectory ----

set_target_properties(ptxlab PROPERTIES EXPORT_NAME command)
set_target_properties(ptxlab_shared PROPERTIES EXPORT_NAME ptxlab)
set_target_properties(ptxlab_static PROPERTIES EXPORT_NAME static)
add_executable(ptxlab::command ALIAS ptxlab)
add_library(ptxlab::ptxlab ALIAS ptxlab_shared)
add_library(ptxlab::static ALIAS ptxlab_static)
set(PTXLAB_EXECUTABLE ${PROJECT_BINARY_DIR}/ptxlab CACHE INTERNAL "The ptxlab command")
include(cmake/ptxlabKernels.cmake)

configure_file(cmake/ptxlabConfig.cmake . COPYONLY)
configure_file(cmake/ptxlabKernels.cmake . COPYONLY)
write_basic_package_version_file(ptxlabConfigVersion.cmake COMPATIBILITY SameMajorVersion)
export(EXPORT ptxlab NAMESPACE ptxlab:: FILE ptxlabTargets.cmake)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/ptxlab)
install(EXPORT ptxlab NAMESPACE ptxlab:: FILE ptxlabTargets.cmake DESTINATION ${package} COMPONENT development)
install(FILES cmake/ptxlabConfig.cmake cmake/ptxlabKernels.cmake ${PROJECT_BINARY_DIR}/ptxlabConfigVersion.cmake
        DESTINATION ${package} COMPONENT development)

# ---- Documents ----

# One file that tools/manual makes from the command's help, and its place under `share`.
function(ptxlab_manual format file destination)
  set(output ${PROJECT_BINARY_DIR}/manual/${file})
  file(GLOB scripts ${PROJECT_SOURCE_DIR}/tools/manual/*)
  add_custom_command(OUTPUT ${output}
    COMMAND ${PROJECT_SOURCE_DIR}/tools/manual/generate $<TARGET_FILE:ptxlab> ${format} ${output}
    DEPENDS ptxlab ${scripts} ${PROJECT_SOURCE_DIR}/docs/library.md VERBATIM)
  target_sources(ptxlab_manual PRIVATE ${output})
  install(FILES ${output} DESTINATION ${destination} COMPONENT documents)
endfunction()

add_custom_target(ptxlab_manual ALL)
ptxlab_manual(page ptxlab.1 ${CMAKE_INSTALL_MANDIR}/man1)
ptxlab_manual(bash ptxlab ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
ptxlab_manual(fish ptxlab.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
if(CMAKE_INSTALL_PREFIX STREQUAL "/usr" AND EXISTS /etc/debian_version)
  ptxlab_manual(zsh _ptxlab ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
else()
  ptxlab_manual(zsh _ptxlab ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
endif()

set(documents ${CMAKE_INSTALL_DATADIR}/doc/ptxlab)
install(FILES README.md DESTINATION ${documents} COMPONENT documents)
install(DIRECTORY docs examples DESTINATION ${documents} COMPONENT documents PATTERN __pycache__ EXCLUDE
        REGEX "examples/CMakeLists.txt$" EXCLUDE)
install(FILES LICENSE DESTINATION ${documents} RENAME copyright COMPONENT runtime)
# The command has CodeMirror in it.
find_file(PTXLAB_CODEMIRROR_LICENCE NAMES LICENSE copyright NO_DEFAULT_PATH
          PATHS ${PTXLAB_CODEMIRROR} /usr/share/doc/libjs-codemirror DOC "CodeMirror's licence")
if(PTXLAB_CODEMIRROR_LICENCE)
  # A copy, so that a build can be installed on a machine without CodeMirror.
  configure_file(${PTXLAB_CODEMIRROR_LICENCE} copyright.codemirror COPYONLY)
  install(FILES ${PROJECT_BINARY_DIR}/copyright.codemirror DESTINATION ${documents} COMPONENT runtime)
endif()

# ---- The Debian package ----

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The ptxlab maintainers")
  set(CPACK_PACKAGE_DESCRIPTION
      "A command and a C library that run, edit and debug PTX and SASS, with or\nwithout a GPU.")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  # These are loaded when they are first needed, so dpkg-shlibdeps does not see them.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcivetweb1, libedit2, libstdc++6")
  # For linking the static library.
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "liblz4-dev, libxxhash-dev, libzstd-dev")
  include(CPack)
endif()
