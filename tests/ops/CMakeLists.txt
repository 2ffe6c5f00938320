add_compile_definitions(PTXAS="${PTXLAB_PTXAS}")
ptxlab_tests(ptxlab_machine ptxlab_ptx mpfr)
