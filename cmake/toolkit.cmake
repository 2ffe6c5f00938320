# Finds NVIDIA's tools: in .tools/cuda, which tools/setup fills only on a machine without a toolkit, then under
# CUDA_HOME or CUDA_PATH, on PATH, and in /usr/local/cuda.
find_program(PTXLAB_NVCC nvcc HINTS ${PROJECT_SOURCE_DIR}/.tools/cuda ENV CUDA_HOME ENV CUDA_PATH
             PATHS /usr/local/cuda PATH_SUFFIXES bin nvidia/cu13/bin DOC "NVIDIA's CUDA compiler")
if(NOT PTXLAB_NVCC)
  message(FATAL_ERROR "nvcc was not found. Run tools/setup to fetch it, or set CUDA_HOME.")
endif()

file(REAL_PATH ${PTXLAB_NVCC} nvcc)
cmake_path(GET nvcc PARENT_PATH nvcc_folder)
find_program(PTXLAB_PTXAS ptxas HINTS ${nvcc_folder} REQUIRED DOC "NVIDIA's PTX assembler")
# The folder that holds the toolkit's bin, include, and lib or lib64.
cmake_path(GET nvcc_folder PARENT_PATH PTXLAB_CUDA_ROOT)

# Only tests and benchmarks use these, and not every toolkit has them. tools/setup fetches them.
find_program(PTXLAB_NVDISASM nvdisasm HINTS ${PROJECT_SOURCE_DIR}/.tools/binary-utilities/bin ${nvcc_folder}
             DOC "NVIDIA's disassembler")
find_program(PTXLAB_CUOBJDUMP cuobjdump HINTS ${PROJECT_SOURCE_DIR}/.tools/binary-utilities/bin ${nvcc_folder}
             DOC "NVIDIA's lister of cubins")
