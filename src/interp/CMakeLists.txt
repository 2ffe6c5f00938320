set(PTXLAB_INTERP_ARCHITECTURES "75;80;90;100;110;120" CACHE STRING
    "The SMs that get a compiled interpreter. From sm_90 on, the driver compiles one for any other.")
set(interpreters wide narrow complete)
set(newest_text 90)

file(GLOB generator_sources CONFIGURE_DEPENDS generator/*.c)
add_executable(interp_generator ${generator_sources} canonical.c interpreters.c)
target_link_libraries(interp_generator PRIVATE ptxlab_ir zstd)
set_target_properties(interp_generator PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB templates CONFIGURE_DEPENDS device/*)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated/interp)
file(MAKE_DIRECTORY ${generated})

# A file that comes out unchanged keeps its time, so that ptxas does not run again for nothing.
function(generate request file)
  add_custom_command(OUTPUT ${generated}/${file}
    COMMAND interp_generator ${request} ${generated}/new-${file} ${templates}
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${generated}/new-${file} ${generated}/${file}
    COMMAND ${CMAKE_COMMAND} -E rm ${generated}/new-${file}
    DEPENDS interp_generator ${templates} COMMENT "Generating ${file}" VERBATIM)
endfunction()

macro(embed interpreter sm is_text file)
  list(APPEND image_files ${generated}/${file})
  string(APPEND images "IMAGE(${interpreter}, ${sm}, ${is_text}, \"${generated}/${file}\")\n")
endmacro()

macro(embed_text interpreter sm)
  generate(${interpreter}:${sm} ${interpreter}_${sm}.ptx.zst)
  embed(${interpreter} ${sm} 1 ${interpreter}_${sm}.ptx.zst)
endmacro()

macro(embed_cubin interpreter sm)
  set(stem ${interpreter}_${sm})
  generate(${interpreter}:${sm} ${stem}.ptx)
  add_custom_command(OUTPUT ${generated}/${stem}.cubin
    COMMAND ${PTXLAB_PTXAS} -arch=sm_${sm} ${generated}/${stem}.ptx -o ${generated}/${stem}.cubin
    DEPENDS ${generated}/${stem}.ptx COMMENT "Compiling the ${interpreter} interpreter for sm_${sm}" VERBATIM)
  embed(${interpreter} ${sm} 0 ${stem}.cubin)
endmacro()

generate(steps steps.h)
generate(tables tables.c)
foreach(interpreter ${interpreters})
  embed_text(${interpreter} ${newest_text})
  foreach(sm ${PTXLAB_INTERP_ARCHITECTURES})
    embed_cubin(${interpreter} ${sm})
  endforeach()
endforeach()
# Few programs use the resident interpreter, so for most GPUs the driver compiles it.
foreach(sm 75 80 ${newest_text})
  embed_text(resident ${sm})
endforeach()
if(90 IN_LIST PTXLAB_INTERP_ARCHITECTURES)
  embed_cubin(resident 90)
endif()
file(CONFIGURE OUTPUT ${generated}/images.def CONTENT "${images}")

ptxlab_layer(interp ptxlab_ir ptxlab_driver zstd)
target_sources(ptxlab_interp PRIVATE ${generated}/steps.h ${generated}/tables.c ${image_files})
target_include_directories(ptxlab_interp PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/generated)
set_source_files_properties(images.c PROPERTIES OBJECT_DEPENDS "${image_files}")
