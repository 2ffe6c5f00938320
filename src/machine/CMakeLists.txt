ptxlab_layer(machine ptxlab_ir m)
