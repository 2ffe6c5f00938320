# libptxlab, shared and static. The runtime layer and all beneath it are merged into one object in which only the
# public ptxl_ names stay global, so neither form can clash with a program's own symbols.

# Sorts what `item` needs into `layers` (ours) and `libraries` (the system's), in the caller's scope.
function(ptxlab_collect item)
  if(NOT item MATCHES "^ptxlab_")
    list(APPEND libraries ${item})
  elseif(NOT item IN_LIST layers)
    list(APPEND layers ${item})
    get_property(dependencies TARGET ${item} PROPERTY LINK_LIBRARIES)
    list(FILTER dependencies EXCLUDE REGEX "^::@")
    foreach(dependency ${dependencies})
      ptxlab_collect(${dependency})
    endforeach()
  endif()
  set(layers ${layers} PARENT_SCOPE)
  set(libraries ${libraries} PARENT_SCOPE)
endfunction()

ptxlab_collect(ptxlab_runtime)
ptxlab_collect(ptxlab_debug)
ptxlab_collect(ptxlab_batch)
# A project that links the static form need not know CMake's Threads package.
list(TRANSFORM libraries REPLACE "^Threads::Threads$" "pthread")
list(REMOVE_DUPLICATES libraries)
list(TRANSFORM layers REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)

set(merged ${PROJECT_BINARY_DIR}/libptxlab.o)
add_custom_command(OUTPUT ${merged}
  COMMAND ${CMAKE_LINKER} -r -o ${merged} --whole-archive ${archives}
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=ptxl_* ${merged}
  DEPENDS ${layers} VERBATIM)
add_custom_target(ptxlab_merged DEPENDS ${merged})

foreach(form shared static)
  string(TOUPPER ${form} type)
  add_library(ptxlab_${form} ${type} ${merged})
  add_dependencies(ptxlab_${form} ptxlab_merged ptxlab-compile)
  set_target_properties(ptxlab_${form} PROPERTIES OUTPUT_NAME ptxlab LINKER_LANGUAGE C)
  target_include_directories(ptxlab_${form} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                      $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(ptxlab_${form} PRIVATE ${libraries})
endforeach()
set_target_properties(ptxlab_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
# dlclose must not unmap the code that a context's second thread is running.
target_link_options(ptxlab_shared PRIVATE LINKER:--no-undefined LINKER:-z,nodelete)
