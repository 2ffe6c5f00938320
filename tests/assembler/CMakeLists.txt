set(folder ${PROJECT_BINARY_DIR}/assembler)
file(MAKE_DIRECTORY ${folder})
set(optimized_option -lineinfo)
set(debug_option -G)
set(linked_option -rdc=true -dlink -Xnvlink=--suppress-stack-size-warning)
foreach(build optimized debug linked)
  add_custom_command(
    OUTPUT ${folder}/features.${build}.cubin
    COMMAND ${PTXLAB_NVCC} -cubin -arch=sm_90 -Xptxas=--suppress-stack-size-warning ${${build}_option} ${CMAKE_CURRENT_SOURCE_DIR}/features.cu
            -o ${folder}/features.${build}.cubin
    DEPENDS features.cu
    VERBATIM)
  list(APPEND cubins ${folder}/features.${build}.cubin)
endforeach()

add_library(assembler_support STATIC support.c ${cubins})
target_include_directories(assembler_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(assembler_support PUBLIC FEATURES="${folder}/features")
target_link_libraries(assembler_support PUBLIC ptxlab_runtime test_libraries cmocka)
ptxlab_tests(assembler_support)
target_link_options(assembler_damage_test PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)

# The tests of ordinary kernels, with each module passed through disasm, an edit and asm on its way to the GPU.
add_executable(assembler_kernels edited_modules.c ../kernels/kernels.c)
target_link_libraries(assembler_kernels PRIVATE assembler_support kernel_cases test_support)
target_link_options(assembler_kernels PRIVATE LINKER:--wrap=ptxl_module_load_file)
add_dependencies(assembler_kernels kernels_test)
foreach(edit inserted stripped)
  add_test(NAME assembler_kernels_${edit} COMMAND assembler_kernels native)
  set_tests_properties(assembler_kernels_${edit} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 ENVIRONMENT EDIT=${edit})
endforeach()
