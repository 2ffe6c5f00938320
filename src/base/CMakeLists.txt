ptxlab_layer(base Threads::Threads m)
