add_compile_definitions(PTXAS="${PTXLAB_PTXAS}")
ptxlab_tests(ptxlab_machine ptxlab_ptx mpfr)

add_test(NAME ops_page_test COMMAND ptxlab-instructions --check docs/instructions.md
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
