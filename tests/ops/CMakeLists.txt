add_compile_definitions(PTXAS="${PTXLAB_PTXAS}")
add_library(ops_variants STATIC variants.c)
target_link_libraries(ops_variants PUBLIC ptxlab_ir)
ptxlab_tests(ops_variants ptxlab_machine ptxlab_ptx mpfr)
target_link_libraries(ops_quick_test PRIVATE ptxlab_runtime)

add_test(NAME ops_page_test COMMAND ptxlab-instructions --check docs/instructions.md
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
