file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(ptxlab ${sources})
target_include_directories(ptxlab PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(ptxlab PRIVATE ptxlab_bench ptxlab_debug ptxlab_inject ptxlab_studio ptxlab_runtime
                      ptxlab_terminal ptxlab_data jansson)
add_dependencies(ptxlab ptxlab-step ptxlab-preload ptxlab-guest)
target_link_libraries(ptxlab PRIVATE ptxlab_batch png)
install(TARGETS ptxlab)
