ptxlab_layer(ptx ptxlab_ir)
