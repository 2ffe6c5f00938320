ptxlab_layer(ir ptxlab_base)
