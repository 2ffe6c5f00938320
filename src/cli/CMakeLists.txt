# All but main is an archive, from which the studio's fuzzer takes that command's jobs.
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main.c$")
add_library(ptxlab_commands STATIC ${sources})
target_include_directories(ptxlab_commands PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(ptxlab_commands PUBLIC ptxlab_debug ptxlab_inject ptxlab_studio ptxlab_terminal ptxlab_data jansson)

add_executable(ptxlab main.c)
target_link_libraries(ptxlab PRIVATE ptxlab_commands ptxlab_bench ptxlab_inject ptxlab_batch png)
add_dependencies(ptxlab ptxlab-compile ptxlab-step ptxlab-preload ptxlab-guest)
