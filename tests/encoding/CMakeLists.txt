add_compile_definitions(NVDISASM="${PTXLAB_NVDISASM}")

add_library(encoding_test_helpers STATIC helpers.c)
target_link_libraries(encoding_test_helpers PUBLIC ptxlab_sass cmocka)
ptxlab_tests(encoding_test_helpers test_libraries)
target_link_options(encoding_table_test PRIVATE LINKER:--wrap=calloc)

add_executable(encoding_write_sweep write_sweep.c)
target_include_directories(encoding_write_sweep PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(encoding_write_sweep PRIVATE ptxlab_sweep)
