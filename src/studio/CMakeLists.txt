find_path(PTXLAB_CODEMIRROR lib/codemirror.js PATHS /usr/share/javascript/codemirror /usr/share/nodejs/codemirror
          DOC "The folder of CodeMirror 5")
if(NOT PTXLAB_CODEMIRROR)
  message(FATAL_ERROR "CodeMirror 5 was not found. Run tools/setup to install it, or set PTXLAB_CODEMIRROR.")
endif()

# Adds files of a folder to the binary, to be served under a prefix.
macro(embed folder prefix)
  foreach(name ${ARGN})
    list(LENGTH asset_files number)
    list(APPEND asset_files ${folder}/${name})
    string(APPEND assets "ASSET(${number}, \"${prefix}${name}\", \"${folder}/${name}\")\n")
  endforeach()
endmacro()

set(web ${PROJECT_SOURCE_DIR}/web)
file(GLOB page CONFIGURE_DEPENDS RELATIVE ${web} ${web}/*.html ${web}/*.css ${web}/*.js ${web}/*.svg)
embed(${web} "" ${page})
embed(${PROJECT_SOURCE_DIR}/examples examples/ block_sum.ptx collatz.ptx transpose.ptx saxpy.ptx mandelbrot.cu
      warp_sum.sass)
embed(${PTXLAB_CODEMIRROR} codemirror/ lib/codemirror.js lib/codemirror.css mode/clike/clike.js
      addon/comment/comment.js addon/dialog/dialog.js addon/edit/matchbrackets.js addon/hint/show-hint.js
      addon/search/jump-to-line.js addon/search/search.js addon/search/searchcursor.js)
file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/generated/studio/assets.def CONTENT "${assets}")

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ptxlab_studio STATIC ${sources})
target_include_directories(ptxlab_studio PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(ptxlab_studio PUBLIC ptxlab_runtime ptxlab_data ptxlab_terminal jansson)
set_source_files_properties(assets.c PROPERTIES OBJECT_DEPENDS "${asset_files}")
