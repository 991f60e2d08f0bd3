"""`jit`: stages a function by walking its syntax tree, with stand-ins for what varies."""
