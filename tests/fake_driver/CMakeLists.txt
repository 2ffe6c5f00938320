# A stand-in for libcuda.so.1 that runs PTX on the cpu engine. See ptxlab_simulated_test in cmake/layers.cmake.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(fake_driver SHARED ${sources})
target_link_libraries(fake_driver PRIVATE ptxlab_cpu ptxlab_emulator ptxlab_ptx)
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fake_driver)
# As in the real driver, calls within it do not reach a preloaded library.
target_link_options(fake_driver PRIVATE LINKER:-Bsymbolic-functions)
