file(GLOB suite_sources CONFIGURE_DEPENDS suite/*.c)
add_library(ptxlab_suite STATIC ${suite_sources})
target_include_directories(ptxlab_suite PUBLIC .)
target_link_libraries(ptxlab_suite PUBLIC ptxlab_base m)

file(GLOB random_sources CONFIGURE_DEPENDS random/*.c)
list(FILTER random_sources EXCLUDE REGEX "/main.c$")
add_library(ptxlab_random STATIC ${random_sources})
target_include_directories(ptxlab_random PUBLIC .)
target_link_libraries(ptxlab_random PUBLIC ptxlab_runtime ptxlab_terminal)
add_executable(ptxlab-random random/main.c)
target_link_libraries(ptxlab-random PRIVATE ptxlab_random)

file(GLOB bench_sources CONFIGURE_DEPENDS *.c)
add_library(ptxlab_bench STATIC ${bench_sources})
target_link_libraries(ptxlab_bench PRIVATE ptxlab_suite ptxlab_random ptxlab_runtime ptxlab_data ptxlab_terminal jansson xxhash)

target_link_libraries(ptxlab_bench PRIVATE ptxlab_batch)

add_executable(ptxlab-demo demo/demo.c demo/scene.c)
target_link_libraries(ptxlab-demo PRIVATE ptxlab_suite ptxlab_runtime ptxlab_data ptxlab_terminal png)

add_subdirectory(live)
target_link_libraries(ptxlab_bench PRIVATE ptxlab_live)

add_executable(ptxlab-guest guest/main.c)
target_link_libraries(ptxlab-guest PRIVATE ptxlab_suite ptxlab_driver)
target_link_libraries(ptxlab_bench PRIVATE ptxlab_inject)
