ptxlab_layer(machine ptxlab_ir Threads::Threads m)
