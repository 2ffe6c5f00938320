ptxlab_tests(ptxlab_quick)
