file(GLOB suite_sources CONFIGURE_DEPENDS suite/*.c)
add_library(ptxlab_suite STATIC ${suite_sources})
target_include_directories(ptxlab_suite PUBLIC .)
target_link_libraries(ptxlab_suite PUBLIC ptxlab_base)
