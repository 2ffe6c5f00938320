ptxlab_tests(ptxlab_bench ptxlab_suite jansson)
