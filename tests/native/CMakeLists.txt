ptxlab_tests(test_fixture)
