ptxlab_tests(ptxlab_base)
