ptxlab_layer(data ptxlab_base m)
