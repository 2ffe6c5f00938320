ptxlab_layer(formula ptxlab_base)
