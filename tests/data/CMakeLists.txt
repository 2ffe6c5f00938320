ptxlab_tests(ptxlab_data)
