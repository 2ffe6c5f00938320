ptxlab_layer(terminal ptxlab_runtime)
