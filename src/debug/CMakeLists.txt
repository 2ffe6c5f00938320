ptxlab_layer(debug ptxlab_runtime)
