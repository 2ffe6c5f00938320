ptxlab_layer(driver ptxlab_base ${CMAKE_DL_LIBS})
