add_executable(numfuse-opt main.cpp)
target_link_libraries(numfuse-opt PRIVATE nf_engine MLIROptLib)
set_target_properties(numfuse-opt PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
