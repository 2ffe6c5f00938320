ptxlab_tests(ptxlab_ptx)
