add_library(channel_rig STATIC rig.c)
target_link_libraries(channel_rig PUBLIC test_support)
ptxlab_embed_device_code(channel_rig rig.c kernels.cu)

foreach(stem calls paging)
  set(name channel_${stem}_test)
  add_executable(${name} ${stem}_test.c)
  target_link_libraries(${name} PRIVATE channel_rig)
  foreach(engine cpu quick-cpu interp native quick)
    add_test(NAME ${name}_${engine} COMMAND ${name} ${engine})
    set_tests_properties(${name}_${engine} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
  endforeach()
endforeach()

if(PTXLAB_SANITIZERS)
  return()
endif()

find_program(PTXLAB_SPIN spin REQUIRED DOC "The model checker")
add_test(NAME channel_model COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_model.sh ${PTXLAB_SPIN} ${CMAKE_C_COMPILER}
                                    ${CMAKE_CURRENT_SOURCE_DIR}/slot.pml)

# The same tests under ThreadSanitizer. It watches the host's side and the cpu engine's accesses; these objects take the
# place of those in the layers, whose other files need not be built again.
set(watched channel/backing channel/calls channel/channel channel/pager channel/server cpu/accesses runtime/channel
            runtime/paged)
list(TRANSFORM watched REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/\\0.c")
add_library(channel_watched OBJECT ${watched})
target_link_libraries(channel_watched PUBLIC channel_rig)
target_compile_options(channel_watched PUBLIC -fsanitize=thread -O1 -g1 $<$<C_COMPILER_ID:GNU>:-Wno-tsan>)
target_link_options(channel_watched PUBLIC -fsanitize=thread)
foreach(stem calls paging)
  set(name channel_${stem}_races)
  add_executable(${name} ${stem}_test.c)
  target_link_libraries(${name} PRIVATE channel_watched)
  # Older runtimes cannot cope with as much address randomisation as newer kernels use.
  add_test(NAME ${name} COMMAND sh -c "setarch -R true && exec setarch -R \"$0\" || exec \"$0\"" $<TARGET_FILE:${name}>)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT TSAN_OPTIONS=halt_on_error=1)
endforeach()
