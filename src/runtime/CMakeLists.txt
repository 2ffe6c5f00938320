ptxlab_layer(runtime ptxlab_native ptxlab_cpu ptxlab_interp ptxlab_quick ptxlab_emulator ptxlab_sass ptxlab_channel)
set_property(SOURCE context.c PROPERTY COMPILE_DEFINITIONS PTXLAB_VERSION="${PROJECT_VERSION}")
