ptxlab_layer(cpu ptxlab_machine)
# Without these the compiler cannot turn square roots and float selections into vector instructions.
set_source_files_properties(fast.c PROPERTIES COMPILE_OPTIONS "-fno-math-errno;-fno-trapping-math")
